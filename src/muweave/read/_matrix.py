"""Matrices of measurements, from text."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from anndata import AnnData

from .._data.frames import saveable
from .._log import logger, some
from .._stats.column_names import find_column, simplified
from ._descriptors import are_quantities, describes_features, describes_samples, doubtful, is_feature
from ._names import made_unique, summaries, text_index
from ._text import Sheet

_FRACTION = re.compile(r"-?\d+[.,]\d+")
# Headers of a column of row names. Such a column holds names even if they are numbers, as masses are.
_NAMING = re.compile("(^|id|name|no|number|sample|patient|subject|case|gene|probe|ref|units?|mz|mass)$")
_PLACE = re.compile("chr|chrom|chromosome|seqnames|(chrom)?(start|end)(position)?")
_NAMES_NOTHING = re.compile(f"{_PLACE.pattern}|strand|length|width|cytoband|(gene)?(bio)?type|fov")


@dataclass(frozen=True)
class Matrix:
    """A table of numbers whose samples may be its rows or its columns."""

    source: str
    values: np.ndarray
    rows: pd.Index
    columns: pd.Index
    corner: str  # the header above the row names
    notes: pd.DataFrame  # further columns that describe the rows
    samples_in: str | None = None  # where the format has them, if it says so
    apart: Sequence[str] = ()  # columns of numbers that descriptions part from the largest block

    def to_anndata(self, samples_in: str) -> AnnData:
        """Samples by features. Numbers that describe either go to `.obs` or `.var`."""
        notes, blank = saveable(self.notes), pd.DataFrame(index=range(len(self.columns)))
        if samples_in == "rows":
            x, samples, features, obs, var = self.values, self.rows, self.columns, notes, blank
        else:
            x, samples, features, obs, var = self.values.T, self.columns, self.rows, blank, notes
        obs, var = obs.set_axis(samples), var.set_axis(features)
        if not self.samples_in:
            x, var, obs = self._without(describes_samples(features), x, var, obs)
            x, obs, var = self._without(describes_features(samples), x.T, obs, var)
            x = x.T
        if (obs.index == "").any():
            raise ValueError(f"{self.source} has values for a sample with no name. Name it or remove it.")
        require_unique(obs.index, self.source)
        features = made_unique((name or "unnamed" for name in var.index), self.source)
        return AnnData(np.ascontiguousarray(x), obs=obs, var=var.set_axis(features))

    def _without(
        self, moved: np.ndarray, x: np.ndarray, columns: pd.DataFrame, rows: pd.DataFrame
    ) -> tuple[np.ndarray, pd.DataFrame, pd.DataFrame]:
        """Move some columns of `x` to the table of its rows, unless they are all that was measured."""
        if not moved.any() or moved.all():
            return x, columns, rows
        logger.info("%s: %s are annotations, and not values.", self.source, some(columns.index[moved], 20))
        added = pd.DataFrame(x[:, moved].astype(np.float64), rows.index, columns.index[moved])
        return x[:, ~moved], columns[~moved], saveable(pd.concat([rows, added], axis=1))

    def require_clear_columns(self, samples_in: str, known: Iterable[pd.Index]) -> None:
        """Refuse a column that may describe the rows. `known` lists names that other files give samples."""
        if self.samples_in:
            return
        are_samples = samples_in == "columns"
        named = describes_features(self.columns) if are_samples else describes_samples(self.columns)
        odd = doubtful(self.columns[~named], self.values[:2000, ~named], self.apart, are_samples=are_samples)
        for names in known if are_samples else ():
            odd = odd[~odd.isin(names)]
        if len(odd):
            raise ValueError(
                f"Cannot tell whether the columns {some(odd, 30)} of {self.source} are "
                f"{'samples' if are_samples else 'features'} like the others. List those that describe the "
                "rows or hold another measure in `annotation_columns=`, or pass `annotation_columns=[]`."
            )


def require_unique(samples: pd.Index, source: str) -> None:
    """Refuse a sample that occurs twice."""
    if not samples.is_unique:
        raise ValueError(
            f"{source} repeats the samples {some(samples[samples.duplicated()].unique())}. Keep one set of "
            "values for each; read sections one by one and join them with `mw.pp.concat`."
        )


def read_values(
    sheet: Sheet, blocks: Iterable[pa.Array], is_note: np.ndarray
) -> tuple[np.ndarray, pd.DataFrame]:
    """The numbers, and as text the columns that `is_note` marks."""
    source, header = repr(sheet.path.name), np.array(sheet.header, dtype=object)
    parts, texts = [np.empty((0, (~is_note).sum()), np.float32)], [np.empty((0, is_note.sum()), object)]
    for cells in blocks:
        mask = np.tile(is_note, len(cells) // len(header))
        text = pc.utf8_trim_whitespace(cells.filter(mask)).to_numpy(zero_copy_only=False)
        texts.append(text.reshape(-1, is_note.sum()))
        cells = cells.filter(~mask)
        numbers, is_text = sheet.numbers(cells)
        if is_text.any():
            row, column = divmod(int(is_text.argmax()), int((~is_note).sum()))
            raise ValueError(
                f"{source} holds {cells[int(is_text.argmax())].as_py()!r} in row {texts[-1][row, 0]!r}, "
                f"column {header[~is_note][column]!r}. Write a number there, or NA if the value is missing."
            )
        parts.append(numbers.astype(np.float32).reshape(len(texts[-1]), -1))
    notes = pd.DataFrame(np.concatenate(texts), columns=made_unique(header[is_note], source), dtype=object)
    return np.concatenate(parts), notes


def read_matrix(sheet: Sheet, annotation_columns: Sequence[str] | None = None) -> Matrix:
    """Read a table with one header row, names in a column, and numbers."""
    source, header = repr(sheet.path.name), np.array(sheet.header, dtype=object)
    blocks = sheet.blocks()
    first = _without_subheaders(next(blocks, pa.array([], pa.string())), sheet)
    is_note = _note_columns(first, sheet) | np.isin(header, list(annotation_columns or []))
    if is_note.all():
        raise ValueError(f"{source} holds no column of numbers. Give a table of annotations as `obs=`.")
    columns = text_index(header[~is_note])
    counts_first = (is_feature(header[0]) or header[0] == "N_unmapped") and columns.str.isdigit().all()
    if counts_first or (_mostly_fractions(columns) and not _NAMING.search(simplified(header[0]))):
        raise ValueError(f"{source} starts with the values {some(columns)}. Add a header row.")
    if are_quantities(columns):
        raise ValueError(
            f"{source} holds {some(columns)} of one sample. Join the samples' files into a matrix with one "
            "column a sample."
        )
    values, notes = read_values(sheet, chain([first], blocks), is_note)
    corner, rows = _row_names(notes, are_first=is_note[0])
    if _mostly_fractions(rows) and not _NAMING.search(simplified(corner)):
        raise ValueError(f"The rows of {source} start with the values {some(rows)}. Add a column of names.")
    notes = notes.drop(columns=corner).where(lambda table: table != "").dropna(axis=1, how="all")
    if len(notes.columns):
        logger.info("%s: %s describe the rows, and are not values.", source, some(notes.columns))
    if not any(rows):
        raise ValueError(f"The rows of {source} have no names. Add a column of names.")
    keep_rows, keep_columns = _measured(rows, values, source), _measured(columns, values.T, source)
    if not (keep_rows.all() and keep_columns.all()):
        values = values[np.ix_(keep_rows, keep_columns)]
    if not values.size:
        raise ValueError(f"{source} holds no values. Check that it was downloaded or saved whole.")
    block = np.cumsum(is_note & (header != corner))[~is_note]
    apart = list(columns[block != np.bincount(block).argmax()])
    return Matrix(
        source, values, rows[keep_rows], columns[keep_columns], corner, notes[keep_rows], None, apart
    )


def _measured(names: pd.Index, values: np.ndarray, source: str) -> np.ndarray:
    """Which rows of `values` are neither totals, nor wholly blank."""
    blank = np.array(names == "")
    blank[blank] = np.isnan(values[blank]).all(axis=1)
    return ~(blank | summaries(names, source))


def _mostly_fractions(names: Sequence[str] | np.ndarray) -> bool:
    return 2 * sum(bool(_FRACTION.fullmatch(name)) for name in names[:100]) > len(names[:100])


def _kinds(cells: pa.Array, sheet: Sheet) -> tuple[np.ndarray, np.ndarray]:
    """Which cells hold a number, and which hold text, in the first rows of a block."""
    width = len(sheet.header)
    numbers, is_text = sheet.numbers(cells[: max(20, 50_000 // width) * width])
    return ~np.isnan(numbers).reshape(-1, width), is_text.reshape(-1, width)


def _without_subheaders(cells: pa.Array, sheet: Sheet) -> pa.Array:
    """Skip rows of text below the header, such as Firehose's 'Composite Element REF'."""
    if not len(cells):
        raise ValueError(f"{sheet.path.name!r} has a header and no rows below it.")
    is_number, is_text = _kinds(cells, sheet)
    names = [simplified(name) for name in cells[:: len(sheet.header)][: len(is_number)].to_pylist()]
    subheader = np.array([bool(_NAMING.search(name)) for name in names]) & ~is_number.any(axis=1)
    subheader &= is_text[:, 1:][:, is_number[:, 1:].any(axis=0)].any(axis=1)
    count = int(subheader.argmin())
    if count:
        logger.info("%s: skipped %d rows of text below the header.", sheet.path.name, count)
    return cells[count * len(sheet.header) :]


def _note_columns(cells: pa.Array, sheet: Sheet) -> np.ndarray:
    """Which columns hold names and descriptions."""
    is_number, is_text = _kinds(cells, sheet)
    is_note = is_text.any(axis=0) & ~is_number.any(axis=0)
    # GC is a gene too, so it waits until we know that the columns are samples.
    is_note |= describes_features(sheet.header) & np.array([name.lower() != "gc" for name in sheet.header])
    # The first column holds the names, unless it holds plain numbers and another column can name the rows.
    first, *texts = (cells[at :: len(sheet.header)][:100].to_pylist() for at in [0, *np.flatnonzero(is_note)])
    measured = not is_text[:, 0].any() and not _NAMING.search(simplified(sheet.header[0]))
    is_note[0] |= not (measured and any(len(set(text)) == len(text) for text in texts))
    if not any(first) and not is_note[1]:
        is_note[1] = not sheet.header[0]  # the table starts in the second column
    return is_note


def _row_names(notes: pd.DataFrame, *, are_first: bool) -> tuple[str, pd.Index]:
    """The column that names the rows, and its names; where one is blank, the next identifier stands in."""
    held = [name for name in notes.columns if (notes[name] != "").any()] or list(notes.columns)
    counts_rows = notes[held[0]].tolist() in ([str(i + base) for i in range(len(notes))] for base in (0, 1))
    if len(held) > 1 and counts_rows and not held[0]:
        held = held[1:]
    naming = [name for name in held if not _NAMES_NOTHING.fullmatch(simplified(name))]
    place = [name for name in held if _PLACE.fullmatch(simplified(name))]
    if not naming and len(place) == 3:  # as in a BED file
        chromosome, start, end = (notes[name] for name in place)
        return place[0], text_index(chromosome + ":" + start + "-" + end)
    if not are_first:  # descriptions after the values start with anything, as Perseus's do
        naming.sort(key=lambda name: -notes[name][notes[name].str.contains("[A-Za-z]{2}|^[A-Z]")].nunique())
    corner = find_column(held, ["Hugo_Symbol"]) or (naming or held)[0]
    names = notes[corner]
    if entrez := find_column(held, ["Entrez_Gene_Id"]):
        names = names.where(~names.isin(["", "NA"]) | (notes[entrez] == ""), notes[entrez])
    return corner, text_index(names)
