"""GCT 1.2 and 1.3, whose second line counts the rows and columns of values and of annotations."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ._matrix import Matrix, read_values
from ._names import text_index
from ._text import Sheet, first_lines

_MISSING = ["-666", "-666.0", "na"]  # the Connectivity Map's


def is_gct(lines: list[str]) -> bool:
    """Whether the first line is GCT's version."""
    return bool(re.fullmatch(r'"?#1\.[23]"?[\s,;]*', lines[0]))


def _layout(path: Path, decimal: str | None) -> tuple[Sheet, int, int, int]:
    """The sheet, and how many features, columns of annotations and rows of annotations it declares."""
    version, counts = [*first_lines(path), ""][:2]
    sizes = [int(size) for size in re.findall(r"\d+", counts)]
    sizes += [1, 0] if "1.2" in version else []
    if len(sizes) != 4:
        raise ValueError(
            f"The second line of {path.name!r} must give the GCT's size, and is {counts[:60]!r}."
        )
    n_features, n_samples, n_columns, n_rows = sizes
    sheet = Sheet.open(path, decimal, header_line=2)
    if len(sheet.header) != 1 + n_columns + n_samples:
        raise ValueError(
            f"{path.name!r} declares {n_samples} samples, and its header has "
            f"{len(sheet.header) - 1 - n_columns}. Correct its second line, or get the whole file."
        )
    return sheet, n_features, n_columns, n_rows


def read_gct(path: Path, decimal: str | None) -> Matrix:
    """The values, with the annotations of the features."""
    sheet, n_features, n_columns, n_rows = _layout(path, decimal)
    is_note = np.arange(len(sheet.header)) <= n_columns
    blocks = replace(sheet, start=sheet.start + n_rows).blocks()
    values, notes = read_values(sheet, blocks, is_note)
    if len(values) != n_features:
        raise ValueError(
            f"{path.name!r} declares {n_features} rows, and has {len(values)}. Correct its second line, or "
            "get the whole file."
        )
    values[values == -666] = np.nan
    # GTEx numbers the rows in `id`, and names them in `Name`.
    corner = "Name" if "Name" in notes and notes.iloc[:, 0].str.isdigit().all() else notes.columns[0]
    rows, columns = text_index(notes.pop(corner)), text_index(sheet.header[n_columns + 1 :])
    notes = notes.mask(notes.isin(["", *_MISSING])).dropna(axis=1, how="all")
    return Matrix(repr(path.name), values, rows, columns, corner, notes, "columns")


def gct_samples(path: Path, decimal: str | None) -> tuple[Sheet, pd.DataFrame]:
    """The annotations of the samples, as text, with their names in the first column."""
    sheet, _, n_columns, n_rows = _layout(path, decimal)
    rows = [sheet.header, *sheet.first_rows(n_rows)]
    cells = [[cell.strip() for cell in row[n_columns + 1 :]] for row in rows]
    text = pd.DataFrame(cells, ["id", *(row[0].strip() for row in rows[1:])], dtype=object).T
    return sheet, text.mask(text.isin(_MISSING), "")
