"""The layout of a text table: its separator, and its header below any titles."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeAlias

import numpy as np

from .._stats.columns import MISSING_MARKERS

Row: TypeAlias = list[str]

SEPARATORS = "\t;,| "  # in order of preference
COMMENT = ("#", "!", '"#', '"!')  # GEO uses "!"
_NUMERIC = re.compile(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")


def split(lines: Iterable[str], sep: str, path: Path) -> Iterator[tuple[Row, int]]:
    """Each row that is not empty, and the number of its last line."""
    own: list[str] = []  # the lines of the current row

    def remembered(line: str) -> str:
        own.append(line)
        return line.strip() if sep == " " else line

    reader = csv.reader(map(remembered, lines), delimiter=sep, skipinitialspace=True)
    try:
        for row in reader:
            # A stray mark can also be closed by another, some rows further down: their tabs show it.
            if len(own) > 1 and ("".join(own).count('"') % 2 or any({*"\t\n"} <= {*cell} for cell in row)):
                raise csv.Error("a quotation mark is not closed")
            own.clear()
            if any(cell.strip().strip("\x1a") for cell in row):
                yield row, reader.line_num
    except csv.Error as error:
        raise ValueError(f"Cannot read {path.name!r} from {own[0][:60]!r} on: {error}.") from error


def find_separator(lines: list[str], path: Path) -> str:
    """The character that cuts most rows into the same number of cells."""
    lines = [re.sub('"[^"]*"', "_", line).strip(" \n") for line in lines if not line.startswith(COMMENT)]
    lines = [re.sub(" +", " ", line) for line in lines if line.strip()]
    scores = {}
    for sep in SEPARATORS:
        widths = [line.count(sep) + 1 for line in lines]
        if several := [width for width in widths if width > 1]:
            width, count = Counter(several).most_common(1)[0]
            first = widths.index(width)
            short_header = first > 0 and widths[first - 1] == width - 1 > 1
            if sep == "\t" and 2 * len(several) > len(widths):
                return sep
            scores[sep] = count + short_header if 3 * len(several) > len(widths) else 0
    if not any(scores.values()):
        raise ValueError(
            f"{path.name!r} has one column. Rows are joined by name, never by position: add a header and a "
            "column of identifiers, and separate columns with tabs, commas or semicolons."
        )
    return max(scores, key=scores.__getitem__)


def _is_marker(cell: str) -> bool:
    return cell.lower().strip("[]") in MISSING_MARKERS


def _numbers(row: Row) -> list[bool]:
    return [bool(_NUMERIC.fullmatch(cell)) for cell in row[1:300]]


def _heads_numbers(row: Row, below: list[Row]) -> bool:
    """Whether `row` has a word above a column of numbers."""
    columns = zip(*(_numbers(other) for other in below[:10]), strict=False)
    return any(
        all(column) and not is_number and not _is_marker(cell)
        for cell, is_number, column in zip(row[1:], _numbers(row), columns, strict=False)
    )


def _used(row: Row) -> int:
    """The length of a row without the empty cells at its end."""
    return next(len(row) - back for back, cell in enumerate(reversed(row)) if cell)


def _filled(row: Row) -> int:
    return len(row) - row.count("")


def find_header(rows: list[Row], path: Path, *, is_first: bool) -> tuple[int, Row]:
    """Which row is the header, below any comments and titles, and the name of each column."""
    if is_first:
        return 0, rows[0][: _used(rows[0])]
    plain = [index for index, row in enumerate(rows) if not row[0].startswith(("#", "!"))]
    if not plain:
        raise ValueError(f"{path.name!r} holds nothing but comments.")
    usual = int(np.median([_filled(rows[index]) for index in plain]) + 0.5)
    plain = [index for index in plain if 2 * _filled(rows[index]) >= usual]
    while len(plain) > 1 and _is_title(rows[plain[0]], rows[plain[1]], [rows[index] for index in plain[2:]]):
        plain = plain[1:]
    position, header = plain[0], rows[plain[0]]
    above = rows[position - 1] if position else [""]
    if above[0].startswith("#") and _looks_like_values(header, above):
        position, header = position - 1, [above[0].lstrip("# "), *above[1:]]
    body = [rows[index] for index in plain if index > position]
    if 2 * sum(len(row) == len(header) + 1 for row in body) > len(body) and any(row[-1] for row in body):
        return position, ["", *header]  # R writes no name above the row names
    return position, header[: max(map(_used, [header, *body]))]


def _is_title(row: Row, following: Row, rest: list[Row]) -> bool:
    """Whether `row` is a title, and the row that follows it is the header."""
    if not rest:
        return False
    gaps = _filled(following) - _filled(row)
    if gaps < 0 or (gaps == 0 and _used(row) >= _used(following)):
        prose = len(row) > len(following) or (" " in row[0] and following[0].isidentifier())
        return prose and len(set(following)) == len(following) and _heads_numbers(following, rest)
    if gaps == 1 and not row[0] and row[-1]:
        return False  # a header with no name above the row names
    if _heads_numbers(following, rest):
        return True
    if any(_numbers(following)):
        return gaps > 1 and len(set(following)) == len(following) and 2 * _filled(row) <= _filled(following)
    recurs = any(a and a == b for other in rest for a, b in zip(following, other, strict=False))
    return not recurs and not all(map(_is_marker, following[1:]))


def _looks_like_values(row: Row, commented: Row) -> bool:
    """Whether the real header is the comment above `row`, as in '#gene  S1  S2'."""
    named = len(commented) == len(row) and all(commented[1:]) and " " not in commented[0].lstrip("# ")
    return named and commented[0] != "#" and _heads_numbers(commented, [row])
