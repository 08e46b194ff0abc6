"""Text tables: opening them, and cutting their rows into cells."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, groupby, islice
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryDirectory
from typing import TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .._checks import File, existing, one_of
from .._files import open_text
from .._log import logger, warn
from .._stats.column_names import simplified
from ._layout import COMMENT, SEPARATORS, Row, find_header, find_separator, split
from ._numbers import decimal_mark, to_numbers

_BLOCK = 2**18  # cells converted at a time


def suffix(path: Path) -> str:
    """A file's ending, in lower case and without '.gz'."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """A binary file, as a temporary copy if it is compressed, as GEO does to every file."""
    if path.suffix != ".gz":
        yield path
        return
    with TemporaryDirectory() as folder:
        copy = Path(folder, path.stem)
        try:
            with pa.input_stream(str(path)) as source, copy.open("wb") as target:
                copyfileobj(source, target)
        except OSError as error:
            raise ValueError(f"Cannot unpack {path.name!r} ({error}). Download it again.") from error
        yield copy


@dataclass(frozen=True)
class Sheet:
    """A text table whose layout is known."""

    path: Path
    sep: str
    decimal: str | None
    header: Row
    start: int  # lines before the first row of values

    @classmethod
    def open(cls, file: File, decimal: str | None = None, *, header_line: int = 0) -> "Sheet":
        """Work out the layout from the first lines. A format may give the header's line, counted from 0."""
        one_of("decimal", decimal, [None, ".", ","])
        path = existing(file)
        # A MAF's list of samples is a comment, and can be longer than `csv` lets a cell be.
        lines = ["\n" if line.startswith("#sequenced") else line for line in first_lines(path, header_line)]
        sep = find_separator(lines, path)
        rows = [([cell.strip() for cell in row], end) for row, end in split(lines, sep, path)]
        position, header = find_header([row for row, _ in rows], path, is_first=header_line > 0)
        if position:
            logger.info("%s: skipped %d rows above the header.", path.name, position)
        cells = [cell for row, _ in rows[position + 1 :] for cell in row[1:300]]
        decimal = decimal or decimal_mark(pa.array(cells, pa.string()), sep)
        return cls(path, sep, decimal, header, header_line + rows[position][1])

    def numbers(self, cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        """Floats, with NaN where missing, and a mask of the cells that hold text."""
        return to_numbers(cells, self.sep, self.decimal, repr(self.path.name))

    def blocks(self, least: int | None = None) -> Iterator[pa.Array]:
        """The cells below the header, in blocks of whole rows. A row of `least` cells is filled up."""
        with open_text(self.path) as stream:
            rows = self._lines_or_rows(self._body(stream), len(self.header) if least is None else least)
            while block := list(islice(rows, max(20, _BLOCK // len(self.header)))):
                parts = [
                    pc.split_pattern(pa.array(list(same), pa.string()), self.sep).values
                    if kind is str
                    else pa.array(list(chain.from_iterable(same)), pa.string())
                    for kind, same in groupby(block, type)
                ]
                yield parts[0] if len(parts) == 1 else pa.concat_arrays(parts)

    def _lines_or_rows(self, lines: Iterator[str], least: int) -> Iterator[str | Row]:
        """Each row; but a line that only needs cutting stays whole, since Arrow cuts it far faster."""
        sep, quoted_name = self.sep, re.compile(rf'"([^"{self.sep}]*)"(?=[{self.sep}])')
        for line in lines:
            text = line.removesuffix("\n")
            if name := quoted_name.match(text):
                text = name[1] + text[name.end() :]
            is_plain = sep != " " and '"' not in text and text.count(sep) == len(self.header) - 1
            if is_plain and f"{sep} " not in text and text[0] != " " and text.strip(f"{sep} \t\x1a"):
                yield text
            else:
                yield from islice(self._rows(chain([line], lines), least), 1)

    def frame(self) -> pd.DataFrame:
        """The whole table, as text; rows may leave out their last cells."""
        table = self._cells(range(len(self.header)), 0)
        return table.loc[:, (table.columns != "") | (table != "").any().to_numpy()]

    def columns(self, names: Sequence[str], required: Sequence[str] = ()) -> pd.DataFrame:
        """Some columns of a long table, as text. No row may end before the `required` ones, or else all."""
        places = [self.header.index(name) for name in names]
        least = max(map(self.header.index, required or names)) + 1
        return self._cells(places, least)

    def _cells(self, places: Sequence[int], least: int) -> pd.DataFrame:
        """The stripped cells of the columns at these places."""
        parts = [np.empty(0, object)]
        for cells in self.blocks(least):
            wanted = np.add.outer(np.arange(0, len(cells), len(self.header)), places).ravel()
            coded = cells.take(wanted).dictionary_encode()  # so that a word that recurs is one object
            words = pc.utf8_trim_whitespace(coded.dictionary).to_numpy(zero_copy_only=False)
            parts.append(words[coded.indices.to_numpy()])
        names = pd.Index([self.header[place] for place in places], dtype=object)
        return pd.DataFrame(np.concatenate(parts).reshape(-1, len(names)), columns=names, dtype=object)

    def first_rows(self, count: int) -> list[Row]:
        """Some rows below the header, filled up to its width."""
        with open_text(self.path) as stream:
            return list(islice(self._rows(self._body(stream), 0), count))

    def _rows(self, lines: Iterator[str], least: int) -> Iterator[Row]:
        """Rows that are as wide as the header."""
        width = len(self.header)
        for row, _ in split(lines, self.sep, self.path):
            if len(row) == width:
                yield row
            elif len(row) == 1 and width > 2:
                warn(f"Skipped the line {row[0][:60]!r} of {self.path.name!r}, which holds no values.")
            elif "".join(row[width:]).strip() or len(row) < least:
                raise ValueError(
                    f"The row {row[0][:60]!r} of {self.path.name!r} has {len(row)} cells, and the header "
                    f"has {width}. Check that the file is complete, and quote any cell that holds "
                    f"{self.sep!r}."
                )
            else:
                yield (row + [""] * width)[:width]

    def _body(self, stream: TextIO) -> Iterator[str]:
        """The lines below the header, without comments and repeats of the header."""
        header = list(islice(stream, self.start))[-1:]
        for line in stream:
            if line.startswith(COMMENT):
                # A name may start with '#' too, but then a whole row of values follows it.
                cells = line.split(self.sep)
                if len(cells) < len(self.header) or not "".join(cells[1:]).strip() or self.sep == " ":
                    continue
            if [line] != header:
                yield line


def first_lines(path: Path, skip: int = 0) -> list[str]:
    """Enough lines to tell a table's layout."""
    lines, count, size = [], 0, 0
    with open_text(path) as stream:
        for line in islice(stream, skip, None):
            lines.append(line)
            if line.strip(f"{SEPARATORS}\n") and not line.startswith(COMMENT):
                count, size = count + 1, size + len(line)
            if count >= 200 or (count >= 10 and size > 2**19):
                break
    if not count:
        raise ValueError(f"{path.name!r} holds no table. Check that it was downloaded or saved whole.")
    return lines


def has_columns(lines: list[str], *names: str) -> bool:
    """Whether one of a file's first lines has all these names among its first cells."""
    wanted = set(map(simplified, names))
    headers = [line[:5000] for line in lines if not line.startswith(COMMENT)][:5]
    return any(wanted <= set(map(simplified, re.split("[\t,;]", line))) for line in headers)
