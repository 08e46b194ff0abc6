"""GDC's downloads of one file a sample: STAR counts and masked MAF files."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from anndata import AnnData

from .._log import some, warn
from .._stats.column_names import find_column
from ._barcodes import NOT_TUMOUR, describe, with_types
from ._maf import read_maf
from ._names import made_unique, summaries, text_index
from ._text import Sheet, has_columns

_STAR = ("gene_id", "gene_name", "gene_type", "unstranded")


def is_star_counts(lines: list[str]) -> bool:
    """Whether the header is that of one sample's counts."""
    return has_columns(lines, "gene_id", "gene_name", "unstranded")


def is_sample_sheet(lines: list[str]) -> bool:
    """Whether the header is that of the sheet which names the sample of each file in a cart."""
    return has_columns(lines, "File Name", "Sample ID")


def read_download(path: Path, variant_classes: Sequence[str] | None) -> tuple[AnnData, pd.DataFrame]:
    """The STAR counts, or else the MAF files, below a folder or a sample sheet's folder.

    With them come the rows of `describe` for their samples, as the sample sheets give them.
    """
    folder = path if path.is_dir() else path.parent
    counts, mafs = (
        sorted(file for file in folder.rglob(pattern) if file.is_file() and not file.name.startswith("."))
        for pattern in ("*star_gene_counts.tsv*", "*.maf*")
    )
    counts, mafs = ([file for file in files if file.suffix != ".parcel"] for files in (counts, mafs))
    if path.is_dir() and bool(counts) == bool(mafs):
        raise ValueError(
            f"The folder {path.name!r} must hold either GDC's STAR counts or its MAF files. Otherwise give a "
            "text or h5ad file. `mw.read.visium` reads 10x matrices."
        )
    sheets = [path] if path.is_file() else _sample_sheets(folder)
    if len(samples := _listed(counts, sheets)):
        if n_unlisted := len(counts) - samples["file"].nunique():
            warn(f"Left out {n_unlisted} files of counts that {sheets[0].name!r} does not list.")
        named = _tumours(samples).drop_duplicates("name")
        if named.empty:
            raise ValueError(f"The STAR counts hold no tumour sample, only {some(samples['name'])}.")
        return read_star_counts(dict(zip(named["name"], named["file"], strict=True))), samples
    if len(samples := _listed(mafs, sheets)) or (mafs and path.is_dir()):
        files = mafs if path.is_dir() else sorted(set(samples["file"]))
        # Older releases have one file for a whole project, whose calls name their own samples.
        own = samples.groupby("file")["patient"].transform("nunique") == 1
        tumours = dict(_tumours(samples[own])[["file", "name"]].to_numpy())
        sequenced = [*tumours.values(), *samples["name"][~own]]
        return read_maf(files, variant_classes, sequenced=sequenced, sample_of=tumours), samples[own]
    if sheets:
        raise ValueError(
            f"No file of STAR counts or MAF file that {sheets[0].name!r} lists is there. Unpack the download."
        )
    return read_star_counts(by_own_name(counts)), samples


def by_own_name(files: Sequence[Path]) -> dict[str, Path]:
    """Without a sample sheet, a file's name is its sample's."""
    names = text_index(file.name.split(".")[0] for file in files)
    if not names.is_unique:
        repeated = some(names[names.duplicated()].unique())
        raise ValueError(f"Several files would be named {repeated}. Put GDC's sample sheet in their folder.")
    return dict(zip(names, files, strict=True))


def _sample_sheets(folder: Path) -> list[Path]:
    """Those in the folder, or else beside it."""
    found = (sorted(place.glob("gdc_sample_sheet*.tsv")) for place in (folder, folder.absolute().parent))
    return next(filter(None, found), [])


def _listed(files: Sequence[Path], sheets: Sequence[Path]) -> pd.DataFrame:
    """The rows of `describe`, and their `file`, for each sample that the sheets list for these files."""
    by_name, rows = {file.name.removesuffix(".gz"): file for file in files}, []
    for sheet in sheets:
        table = Sheet.open(sheet, ".").frame()
        needed = {name: find_column(table, [name]) for name in ("File Name", "Sample ID", "Case ID")}
        if not (needed["File Name"] and needed["Sample ID"]):
            raise ValueError(f"{sheet.name!r} must have the columns {some(needed)} of GDC's sample sheet.")
        words = [find_column(table, [name]) for name in ("Sample Type", "Tissue Type", "Tumor Descriptor")]
        columns = [name or needed["Sample ID"] for name in needed.values()] + list(filter(None, words))
        for name, *cells in table[columns].to_numpy():
            if file := by_name.get(name.removesuffix(".gz")):
                # A tumour and its normal, or a pool of samples, are listed in one order in each cell.
                lists = [[part.strip() for part in cell.split(",")] for cell in cells]
                for at in range(len(lists[0])):
                    sample, case, *types = (parts[min(at, len(parts) - 1)] for parts in lists)
                    rows.append((file, sample, case, " ".join(types)))
    listed = pd.DataFrame(rows, columns=["file", "sample", "case", "type"])
    samples = describe(listed["sample"]).assign(patient=describe(listed["case"])["patient"])
    return with_types(samples, listed["type"]).assign(file=listed["file"])


def _tumours(samples: pd.DataFrame) -> pd.DataFrame:
    """The first tumour sample of each file."""
    tumours = samples[samples["rank"] < NOT_TUMOUR].sort_values(["rank", "name", "file"])
    return tumours.drop_duplicates("file").sort_values("file")


def read_star_counts(files: Mapping[str, Path]) -> AnnData:
    """Each sample's unstranded counts, from which GDC computes its own TPM and FPKM."""
    genes, rows = None, []
    for file in files.values():
        table, counts = _counts(file)
        genes = table if genes is None else genes
        if not table["gene_id"].equals(genes["gene_id"]):
            raise ValueError(
                f"{file.name!r} lists other genes than the first file. Check that the files are whole, and "
                "of one GDC release."
            )
        rows.append(counts)
    assert genes is not None
    symbols = genes.pop("gene_name")
    var = genes.set_axis(made_unique(symbols.where(symbols != "", genes["gene_id"]), "The STAR counts"))
    return AnnData(
        np.array(rows),
        obs=pd.DataFrame(index=text_index(files)),
        var=var.rename(columns={"gene_id": "gene_ids"}),
        uns={"reading": {"kind": "rna", "scale": "counts"}},
    )


def _counts(file: Path) -> tuple[pd.DataFrame, np.ndarray]:
    """One file's genes and their counts, without STAR's rows for the reads that fit no gene."""
    sheet = Sheet.open(file)
    held = {name: column for name in _STAR if (column := find_column(sheet.header, [name]))}
    if not {"gene_id", "gene_name", "unstranded"} <= set(held):
        raise ValueError(f"{file.name!r} must have the columns {some(_STAR)} of GDC's STAR counts.")
    table = sheet.columns(list(held.values())).set_axis(list(held), axis=1)
    table = table[~summaries(table["gene_id"], repr(file.name))].reset_index(drop=True)
    counts, _ = sheet.numbers(pa.array(table.pop("unstranded"), pa.string()))
    if not (counts % 1 == 0).all():
        raise ValueError(
            f"'unstranded' in {file.name!r} must hold whole numbers. Use the file as GDC gives it."
        )
    return table, counts.astype(np.float32)
