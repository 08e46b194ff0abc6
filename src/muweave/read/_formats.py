"""Which reader a file goes to. A format that declares itself is read by its specification."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from anndata import AnnData, read_h5ad

from .._checks import File, existing
from ._barcodes import describe
from ._gct import gct_samples, is_gct, read_gct
from ._gdc import by_own_name, is_sample_sheet, is_star_counts, read_download, read_star_counts
from ._geo import geo_samples, is_series_matrix, read_series_matrix
from ._maf import is_maf, read_maf
from ._matrix import Matrix, read_matrix, require_unique
from ._names import made_unique
from ._seg import is_seg, read_seg
from ._text import Sheet, first_lines, suffix, unpacked

_BINARY = (".h5ad", ".h5mu", ".h5", ".parquet")


def read_modality(
    source: File | AnnData,
    decimal: str | None,
    variant_classes: Sequence[str] | None,
    annotation_columns: Sequence[str] | None,
) -> tuple[Matrix | AnnData, pd.DataFrame]:
    """A modality's values, and the rows of `describe` for the samples that a download's own sheet lists."""
    if isinstance(source, pd.DataFrame):
        raise ValueError("Give a matrix in memory as `anndata.AnnData(frame)`, with samples in rows.")
    if isinstance(source, AnnData):
        return _read_anndata(source), describe([])
    path = existing(source)
    if path.is_dir() or (suffix(path) not in _BINARY and is_sample_sheet(first_lines(path))):
        return read_download(path, variant_classes)
    return _read_file(path, decimal, variant_classes, annotation_columns), describe([])


def _read_file(
    path: Path,
    decimal: str | None,
    variant_classes: Sequence[str] | None,
    annotation_columns: Sequence[str] | None,
) -> Matrix | AnnData:
    """A matrix as the file has it, or samples by features where the format says which is which."""
    if suffix(path) == ".h5ad":
        return _read_anndata(path)
    if suffix(path) == ".h5mu":
        raise ValueError(f"{path.name!r} is a MuData already. Open it with `mudata.read_h5mu`.")
    if suffix(path) in _BINARY:
        raise ValueError(f"{path.name!r} is no text or h5ad file. `mw.read.visium` reads 10x matrices.")
    lines = first_lines(path)
    if is_gct(lines):
        return read_gct(path, decimal)
    if is_series_matrix(lines):
        return read_series_matrix(path, decimal)
    if is_maf(path, lines):
        return read_maf([path], variant_classes)
    if is_seg(path, lines):
        return read_seg(path, decimal)
    if is_star_counts(lines):
        return read_star_counts(by_own_name([path]))
    return read_matrix(Sheet.open(path, decimal), annotation_columns)


def samples_in_matrix(path: Path, decimal: str | None) -> tuple[Sheet, pd.DataFrame] | None:
    """The annotations of the samples that a GCT file or a series matrix holds above its values."""
    lines = first_lines(path)
    if is_gct(lines):
        return gct_samples(path, decimal)
    return geo_samples(path, decimal) if is_series_matrix(lines) else None


def _read_anndata(source: Path | AnnData) -> AnnData:
    what = "An AnnData" if isinstance(source, AnnData) else repr(source.name)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* names are not unique")
        try:
            if isinstance(source, AnnData):
                adata = source.to_memory(copy=True)
            else:
                with unpacked(source) as file:
                    adata = read_h5ad(file)
        except OSError as error:
            raise ValueError(f"Cannot read {what} ({error}). Check that it is a whole h5ad file.") from error
    require_unique(adata.obs_names, what)
    if not adata.var_names.is_unique:
        adata.var_names = made_unique(adata.var_names, what)
    return adata
