"""The Mutation Annotation Format, as a matrix of samples by genes."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from .._log import logger, some
from .._stats.column_names import find_column
from ._barcodes import describe
from ._names import respelled, summaries, text_index
from ._text import Sheet, first_lines, has_columns
from ._variant_classes import NOT_COUNTED, by_severity, standard

# Each column's name in MAF, and then in Xena's lists of mutations.
_REQUIRED = {
    "gene": ("Hugo_Symbol", "gene"),
    "sample": ("Tumor_Sample_Barcode", "sample", "Sample_ID"),
    "class": ("Variant_Classification", "Consequence", "effect"),
}
_OPTIONAL = {
    "listed": ("sample",),  # Xena keeps a row for a sample with no call, and so with no aliquot
    "entrez": ("Entrez_Gene_Id",),
    "type": ("Variant_Type",),
    "status": ("Mutation_Status",),
    "validation": ("Validation_Status",),
    "start": ("Start_Position", "start"),
    "allele": ("Tumor_Seq_Allele2", "alt"),
}


def is_maf(path: Path, lines: list[str]) -> bool:
    """Whether a file's name or header says that it lists mutations."""
    return (
        ".maf" in map(str.lower, path.suffixes[-2:])
        or any(has_columns(lines, "Tumor_Sample_Barcode", name) for name in ("Hugo_Symbol", "Start_Position"))
        or has_columns(lines, "Hugo_Symbol", "Variant_Classification")
        or has_columns(lines, "gene", "effect", "alt")
    )


def read_maf(
    paths: Sequence[Path],
    variant_classes: Sequence[str] | None,
    *,
    sequenced: Iterable[str] = (),
    left_out: Iterable[str] | None = None,
    sample_of: Mapping[Path, str] | None = None,
) -> AnnData:
    """1 where a sample has a counted call in a gene. `sequenced` lists samples that may have none.

    A call counts if it is in `variant_classes`, or else if it is not in `left_out`, a study's own filter.
    `sample_of` names the sample of a whole file, whose calls may name only its aliquot.
    """
    tables = {path: _calls(path) for path in paths}
    tables |= {path: tables[path].assign(sample=name) for path, name in (sample_of or {}).items()}
    calls = pd.concat([table.astype(object) for table in tables.values()], ignore_index=True)
    stated = [
        line.split(":", 1)[1] for line in first_lines(paths[0]) if line.startswith("#sequenced_samples:")
    ]
    listed = [*sequenced, *" ".join(stated).split()]
    samples, row = _samples(listed, list(calls["sample"].unique()), repr(paths[0].name))
    classes = by_severity(calls["class"])
    counted = _counted(calls, classes, variant_classes, left_out)
    logger.info("%r: left out %d of %d calls.", paths[0].name, (~counted).sum(), len(calls))
    calls = calls[counted].assign(row=row[calls["sample"][counted]].to_numpy())
    calls = calls[~calls.duplicated(["row", "gene", "start", "allele", "class"]) | (calls["start"] == "")]
    calls = calls.assign(code=text_index(classes).get_indexer(calls["class"]) + 1)
    worst = calls.sort_values("code").drop_duplicates(["row", "gene"])
    genes = text_index(sorted(set(worst["gene"])))
    codes = np.zeros((len(samples), len(genes)), np.min_scalar_type(-len(classes) - 1))
    codes[worst["row"], genes.get_indexer(worst["gene"])] = worst["code"]
    counts = np.bincount(calls["row"], minlength=len(samples))
    return AnnData(
        (codes > 0).astype(np.float32),
        obs=pd.DataFrame({"mutation_count": counts}, samples),
        var=pd.DataFrame(index=genes),
        layers={"variant_class": codes},
        uns={"variant_classes": classes, "reading": {"kind": "continuous", "scale": "binary"}},
    )


def _samples(listed: list[str], called: list[str], source: str) -> tuple[pd.Index, pd.Series]:
    """The sequenced samples, and which of them each name among the calls stands for.

    A case list names a sample, where a MAF file may name its aliquots or just its patient.
    """
    known = describe(listed).drop_duplicates("sample")
    own = describe(respelled(text_index(called), text_index(known["name"]), source))
    first = known.sort_values(["rank", "name"]).drop_duplicates("patient").set_index("patient")["sample"]
    own["sample"] = own["sample"].map(first).fillna(own["sample"]) if len(first) else own["sample"]
    if listed and called and not own["patient"].isin(known["patient"]).any():
        raise ValueError(
            f"{source} has calls for {some(called, 3)}, and the sequenced samples are {some(listed, 3)}. "
            "Spell the names the same way."
        )
    known = known[~known["sample"].isin(own["patient"]) | known["sample"].isin(own["sample"])]
    both = pd.concat([table for table in (known, own) if len(table)] or [own]).drop_duplicates("sample")
    return text_index(both["name"]), pd.Series(text_index(both["sample"]).get_indexer(own["sample"]), called)


def _calls(path: Path) -> pd.DataFrame:
    """One row a call, with the columns of `_REQUIRED` and `_OPTIONAL`."""
    sheet = Sheet.open(path, ".")
    held = {role: find_column(sheet.header, names) for role, names in (_REQUIRED | _OPTIONAL).items()}
    if lacking := [names[0] for role, names in _REQUIRED.items() if not held[role]]:
        raise ValueError(f"{path.name!r} lacks the columns {some(lacking)}. Give an annotated MAF file.")
    columns = {role: name for role, name in held.items() if name}
    calls = sheet.columns(list(columns.values()), [columns[role] for role in _REQUIRED])
    calls = calls.set_axis(list(columns), axis=1).reindex(columns=list(held), fill_value="").astype(object)
    calls = calls[~summaries(calls["gene"], repr(path.name)) | (calls["sample"] != "")].copy()
    calls["sample"] = calls["sample"].mask(calls["sample"] == "", calls["listed"])
    if (calls["sample"] == "").any():
        raise ValueError(f"{path.name!r} has calls with no {columns['sample']!r}. Fill it in or remove them.")
    unnamed = calls["gene"].isin(["", "Unknown", "NA", "."])
    calls["gene"] = calls["gene"].mask(unnamed, calls["entrez"].mask(calls["entrez"].isin(["0", "NA"]), ""))
    calls["class"] = calls["class"].map({word: standard(word) for word in calls["class"].unique()})
    for kind, name in {"DEL": "Frame_Shift_Del", "INS": "Frame_Shift_Ins"}.items():
        calls["class"] = calls["class"].mask(
            (calls["class"] == "Frame_Shift") & (calls["type"] == kind), name
        )
    return calls


def _counted(
    calls: pd.DataFrame, classes: list[str], wanted: Sequence[str] | None, left_out: Iterable[str] | None
) -> np.ndarray:
    """Which calls count. By default, those that cBioPortal loads."""
    if wanted is not None:
        if not wanted or (unknown := [name for name in wanted if standard(name) not in classes]):
            raise ValueError(
                f"`variant_classes` must list some of {some(classes, 40)}, not {unknown if wanted else []}."
            )
        chosen = set(map(standard, wanted))
        if "Frame_Shift" in chosen:
            chosen |= {"Frame_Shift_Del", "Frame_Shift_Ins"}
        counted = calls["class"].isin(chosen)
    elif left_out is not None:
        counted = ~calls["class"].isin(list(map(standard, left_out)))
    else:
        promoter = (calls["gene"] == "TERT") & (calls["class"] == "5'Flank")
        counted = ~calls["class"].isin(NOT_COUNTED) | promoter
    withdrawn = calls["status"].map(str.lower).isin(["none", "loh", "wildtype"])
    withdrawn |= calls["validation"].map(str.lower) == "redacted"
    return (counted & ~withdrawn & (calls["gene"] != "")).to_numpy(dtype=bool)
