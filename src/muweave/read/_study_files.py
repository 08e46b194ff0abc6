"""Which file of a cBioPortal study holds what: by its meta file, or else by its usual name."""

import re
from dataclasses import dataclass
from pathlib import Path

from .._files import open_text
from .._log import logger, some
from ._text import Sheet

# For each kind of file: its usual name, and its `genetic_alteration_type:datatype:stable_id`.
_KINDS = {
    "patients": ("^data_clinical_patient", "CLINICAL:PATIENT_ATTRIBUTES"),
    "samples": ("^data_clinical(_sample|.txt)", "CLINICAL:(SAMPLE_ATTRIBUTES|CLINICAL|MIXED_ATTRIBUTES)"),
    "panels": ("^data_gene_(panel_)?matrix", "GENE_PANEL_MATRIX:"),
    "seg": (r"\.seg(\.|$)", "COPY_NUMBER_ALTERATION:SEG"),
    "mirna": ("^data_.*(mirna|microrna)", "MRNA_EXPRESSION:.*:MIRNA|MICRO_RNA_EXPRESSION:"),
    "prot": ("^data_(.*rppa|protein)", "PROTEIN_LEVEL:"),
    "rna": ("^data_.*(mrna|expression|rna_seq)", "MRNA_EXPRESSION:"),
    "meth": ("^data_.*methylation", "METHYLATION:"),
    "cna": (
        r"^data_((linear|log2)_?)?cna(_discrete|_continuous)?\.",
        "COPY_NUMBER_ALTERATION:(DISCRETE|DISCRETE_LONG|CONTINUOUS|LOG2-VALUE):",
    ),
    "mut": (r"^data_mutations(_extended|_mskcc)?\.", "MUTATION_EXTENDED:"),
}
TABLES = ("patients", "samples", "panels")  # the kinds that are no modality
_MEASURES = {"MRNA_EXPRESSION": "rna", "PROTEIN_LEVEL": "protein", "COPY_NUMBER_ALTERATION": "continuous"}
_SCALES = {"Z-SCORE": "z-scores", "LOG2-VALUE": "log", "DISCRETE": "discrete", "DISCRETE_LONG": "discrete"}
_NEARLY_ALL = 0.8  # the share of the largest table's samples that a preferred platform must have


def fields(path: Path) -> dict[str, str]:
    """The `key: value` lines of a meta file, a case list or a gene panel."""
    with open_text(path) as stream:
        return {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in stream)}


def visible(folder: Path, pattern: str) -> list[Path]:
    """The files that match, without hidden ones."""
    return sorted(file for file in folder.glob(pattern) if file.is_file() and not file.name.startswith("."))


@dataclass(frozen=True)
class StudyFile:
    """A data file, and the fields of its meta file if it has one."""

    path: Path
    meta: dict[str, str]

    @property
    def datatype(self) -> str:
        """Such as "Z-SCORE", or "" without a meta file."""
        return self.meta.get("datatype", "").upper()

    @property
    def kind(self) -> str | None:
        """The key of `_KINDS`, if we read such files."""
        name = self.path.name.lower()
        if re.search("_normals|(?<!_ref)_normal_samples", name):
            return None
        if not (measure := self.meta.get("genetic_alteration_type")):
            return next((kind for kind, (usual, _) in _KINDS.items() if re.search(usual, name)), None)
        if measure == "GENERIC_ASSAY" and self.meta.get("generic_assay_type") == "METHYLATION":
            return "meth"
        stable_id = self.meta.get("stable_id") or name.removeprefix("data_").removeprefix("expression_")
        stated = f"{measure}:{self.datatype}:{stable_id}".upper()
        return next((kind for kind, (_, meta) in _KINDS.items() if re.match(meta, stated)), None)

    @property
    def reading(self) -> dict[str, str | float]:
        """What the meta file declares of the values. CONTINUOUS says nothing of their scale."""
        kind, scale = _MEASURES.get(self.meta.get("genetic_alteration_type", "")), _SCALES.get(self.datatype)
        declared: dict[str, str | float | None] = {"kind": kind, "scale": scale}
        declared["log_base"] = 2.0 if scale == "log" else None
        return {key: value for key, value in declared.items() if value}

    @property
    def is_derived(self) -> bool:
        """Whether it holds z-scores, calls of outlying expression or modified sites, and not abundances."""
        named = bool(re.search("z[-_]?score|phospho|acetyl|glyco|ubiquit", self.path.name.lower()))
        return named or self.datatype == "Z-SCORE" or (self.datatype == "DISCRETE" and self.kind != "cna")

    @property
    def platform_rank(self) -> tuple[bool, ...]:
        """Lowest for sequencing or the larger array, and for discrete copy number."""
        words = f"{self.path.name} {self.meta.get('stable_id', '')}".lower()
        discrete = (
            self.datatype.startswith("DISCRETE") if self.datatype else not re.search("linear|log2", words)
        )
        return (
            not re.search("seq|450|epic", words),
            bool(re.search("microarray|agilent|u133", words)),
            self.kind == "cna" and not discrete,
        )

    def n_samples(self) -> float:
        """The columns of a matrix, less those that name the genes."""
        if self.datatype == "DISCRETE_LONG":
            return Sheet.open(self.path).columns(["Sample_Id"])["Sample_Id"].nunique()
        try:
            return len(set(Sheet.open(self.path).header[1:]) - {"Entrez_Gene_Id", "Hugo_Symbol", "Cytoband"})
        except ValueError:  # an empty file, or a pointer left by Git LFS
            return 0


def study_files(folder: Path) -> dict[str, StudyFile]:
    """Every file of the study, by name."""
    metas = [fields(file) for file in visible(folder, "*meta*.txt") if not file.name.startswith("data")]
    stated = {meta["data_filename"]: meta for meta in metas if meta.get("data_filename")}
    files = {file.name: file for file in visible(folder, "*")} | {name: folder / name for name in stated}
    return {
        name: StudyFile(file, stated.get(name.removesuffix(".gz"), stated.get(name, {})))
        for name, file in files.items()
        if file.is_file()
    }


def best_files(files: dict[str, StudyFile]) -> dict[str, StudyFile]:
    """The best file of each kind, with expression first."""
    best = {}
    for kind in sorted(_KINDS, key=lambda kind: (kind != "rna", kind == "seg")):
        options = [file for file in files.values() if file.kind == kind]
        options = [file for file in options if not file.is_derived] or options
        if len(options) > 1 and kind not in (*TABLES, "mut", "seg"):
            sizes = {file.path: file.n_samples() for file in options}
            options = [file for file in options if sizes[file.path] >= _NEARLY_ALL * max(sizes.values())]
            options.sort(key=lambda file: (not file.meta, file.platform_rank, -sizes[file.path]))
        else:
            options.sort(key=lambda file: not file.meta)
        if options:
            best[kind] = options[0]
    if unread := [name for name, file in files.items() if "data_" in name and file not in best.values()]:
        logger.info("Not read as a modality: %s.", some(unread, 30))
    return best


def sequenced_samples(folder: Path) -> list[str]:
    """The samples of the case list for mutations, which is known by its fields whatever the file's name."""
    for file in visible(folder / "case_lists", "*"):
        cases = fields(file)
        by_id = cases.get("stable_id", file.stem).endswith("_sequenced")
        if by_id or cases.get("case_list_category") == "all_cases_with_mutation_data":
            return cases.get("case_list_ids", "").split()
    return []
