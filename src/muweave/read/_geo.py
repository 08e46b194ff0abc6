"""A GEO series matrix: lines about the samples that start with '!', and then a table of values."""

import re
from collections import deque
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

import pandas as pd

from .._files import open_text
from ._layout import split
from ._matrix import Matrix, read_matrix
from ._text import Sheet

_BEGIN, _END = "!series_matrix_table_begin", "!series_matrix_table_end"
_FIELD = re.compile(r"!Sample_(geo_accession|title|platform_id|(source_name|characteristics)_ch(\d))$")
_NOT_IN_BRACKETS = r"(?![^()]*\))"  # a tag can hold a legend, as in "status (0: alive; 1: dead): 1"


def is_series_matrix(lines: list[str]) -> bool:
    """Whether the first lines are GEO's."""
    return any(line.lstrip('"').startswith((_BEGIN, "!Sample_geo_accession")) for line in lines)


def _preamble(path: Path) -> list[str]:
    with open_text(path) as stream:
        return list(takewhile(lambda line: _BEGIN not in line, stream))


def read_series_matrix(path: Path, decimal: str | None) -> Matrix:
    """The table of values."""
    start = len(_preamble(path)) + 1
    with open_text(path) as stream:
        last = deque((pair for pair in enumerate(stream) if pair[1].strip(" \t\n,;")), maxlen=1)[0]
    if _END not in last[1]:
        raise ValueError(f"{path.name!r} lacks the line {_END!r}, so it is cut short. Download it again.")
    if last[0] <= start + 1:
        raise ValueError(
            f"{path.name!r} holds no values, as is usual for sequencing. Give the series' supplementary "
            "matrix instead, and this file as `obs=`."
        )
    return replace(read_matrix(Sheet.open(path, decimal, header_line=start)), samples_in="columns")


def geo_samples(path: Path, decimal: str | None) -> tuple[Sheet, pd.DataFrame]:
    """Each sample's accession, title, source and characteristics, as text.

    A line of characteristics can hold another tag for each sample, so each cell is filed by its own tag.
    """
    lines = [line for line in _preamble(path) if line.lstrip('"').startswith("!Sample_")]
    sep = next((char for char in "".join(lines[:1]) if char in "\t,;"), "\t")
    # GEO puts each cell in quotes, and leaves those inside it as they are.
    quoted = ([re.sub('^"(.*)"$', r"\1", cell) for cell in line.rstrip("\n").split("\t")] for line in lines)
    columns: dict[str, dict[int, list[str]]] = {"geo_accession": {}}
    spellings: dict[str, str] = {}
    for field, *cells in quoted if sep == "\t" else (row for row, _ in split(lines, sep, path)):
        if not (found := _FIELD.match(field)):
            continue
        for sample, cell in enumerate(cells):
            pairs = _tagged(cell, found[1], found[3]) if found[2] == "characteristics" else [(found[1], cell)]
            for tag, value in pairs:
                if value.strip():
                    tag = spellings.setdefault(tag.casefold().replace("_", " "), tag)
                    columns.setdefault(tag, {}).setdefault(sample, []).append(value.strip())
    joined = {
        tag: {at: "; ".join(dict.fromkeys(v)) for at, v in held.items()} for tag, held in columns.items()
    }
    text = pd.DataFrame(joined, dtype=object).sort_index().dropna(subset="geo_accession")
    # On two-colour arrays the tumour may be in the second channel, and the reference has few tags.
    text = text.rename(columns=lambda tag: tag if (own := tag.removesuffix("_ch2")) in text else own)
    return Sheet(path, "\t", decimal, [], 0), text.where(text.notna(), "")


def _tagged(cell: str, field: str, channel: str) -> list[tuple[str, str]]:
    """The `tag: value` pairs of a cell. Older series put several in one, between semicolons."""
    parts = [part for part in re.split(f";{_NOT_IN_BRACKETS}", cell) if part.strip()]
    parts = parts if all(": " in part for part in parts) else [cell]
    suffix = "" if channel == "1" else f"_ch{channel}"
    pairs = [re.split((": " if ": " in part else ":") + _NOT_IN_BRACKETS, part, maxsplit=1) for part in parts]
    return [(pair[0].strip() + suffix, pair[1]) if len(pair) == 2 else (field, cell) for pair in pairs]
