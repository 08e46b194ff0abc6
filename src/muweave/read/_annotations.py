"""Tables that describe patients, samples or spots."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .._checks import File, existing
from .._data.frames import saveable
from .._log import logger, some, warn
from .._stats.column_names import find_column, simplified
from .._stats.columns import drop_markers, fold_stage, one_spelling, parse_time
from .._stats.endpoints import SURVIVAL_NAMES
from ._barcodes import NOT_TUMOUR, barcode_share, describe, preferring, with_types
from ._formats import samples_in_matrix
from ._names import made_unique, overlap, summaries, text_index
from ._survival import Choice, survival, with_last_contact
from ._text import Sheet

_IDENTIFIERS = (
    *("bcr_patient_barcode", "case_submitter_id", "submitter_id", "_PATIENT", "PATIENT_ID", "patient"),
    *("Patient Identifier", "subject_id", "subject", "case_id", "SAMPLE_ID", "sample", "barcode", "cell_id"),
    *("spot_id", "spot", "submitter_donor_id", "icgc_donor_id", "ID"),
)
_SIDEWAYS_CORNERS = ("attrib_name", "Hybridization REF")  # LinkedOmics, Firehose
# Second headers of biotab files, Firehose and LinkedOmics
_SUBHEADERS = r"(?:CDE_ID:.*|bcr_patient_barcode|Composite.Element.REF|data_type)$"
_PRIMARY = {"diagnosis_is_primary_disease": "true", "classification_of_tumor": "primary"}  # GDC


@dataclass(frozen=True)
class Annotations:
    """A table of patients, samples or spots, as text."""

    sheet: Sheet
    text: pd.DataFrame
    key: str | None = None  # the column of names, if the format says which it is

    @classmethod
    def read(cls, file: File, decimal: str | None, samples: Iterable[pd.Index] = ()) -> "Annotations":
        """Read a table with patients in rows or in columns. `samples` lists names that it may hold."""
        if declared := samples_in_matrix(existing(file), decimal):
            sheet, text = declared
            return cls(
                sheet, text.set_axis(made_unique(text.columns, sheet.path.name), axis=1), text.columns[0]
            )
        sheet = Sheet.open(file, decimal)
        text = sheet.frame()
        if _is_sideways(text, samples):
            text = text[~text.iloc[:, 0].str.match(_SUBHEADERS) | (text.iloc[:, 0] == "bcr_patient_barcode")]
            cells = np.vstack([np.asarray(text.columns, dtype=object), text.to_numpy()]).T
            text = pd.DataFrame(cells[1:], columns=["patient", *cells[0, 1:]], dtype=object)
        elif _is_values(sheet.header):
            raise ValueError(f"{sheet.path.name!r} starts with {some(sheet.header)}. Add a header row.")
        subheader = text.iloc[:2].apply(lambda column: column.str.match(_SUBHEADERS)).any(axis=1)
        text = text.drop(index=subheader.index[subheader]).reset_index(drop=True)
        text.columns = made_unique((name or "unnamed" for name in text.columns), sheet.path.name)
        if text.empty:
            raise ValueError(f"{sheet.path.name!r} has a header and no rows below it.")
        return cls(sheet, text)

    @property
    def source(self) -> str:
        """The file, for messages."""
        return repr(self.sheet.path.name)

    def identifier(self) -> str:
        """The column that names patients: a portal's barcodes, a known name, or else the first."""
        if self.key:
            return self.key
        shares = {name: barcode_share(column[:200]) for name, column in self.text.items()}
        if (best := max(shares.values())) > 0.5:
            barcodes = [name for name, share in shares.items() if share == best]
            return max(barcodes, key=lambda name: len(self.text[name].iloc[0]))  # samples before patients
        if known := find_column(self.text, _IDENTIFIERS):
            return known
        first, *others = self.text.columns
        if simplified(first) in SURVIVAL_NAMES:
            raise ValueError(
                f"No column of {self.source} is known to name patients. Pass `patient=` to "
                f"`mw.read.clinical`, with one of {some(self.text.columns, 20)}."
            )
        names_follow = others and self.text[others[0]].is_unique and self.numbers(others[0]) is None
        return others[0] if self._is_numbered() and names_follow else first

    def _is_numbered(self) -> bool:
        """Whether the first column holds the row numbers that R and pandas write."""
        return self.text.columns[0] == "unnamed" and self.text["unnamed"].str.fullmatch(r"0|[1-9]\d*").all()

    def numbers(self, name: str) -> np.ndarray | None:
        """A column as floats, or None if it holds text."""
        numbers, is_text = self.sheet.numbers(pa.array(self.text[name].to_numpy(), pa.string()))
        return None if is_text.any() else numbers

    def typed(self, *, clinical: bool) -> pd.DataFrame:
        """Numbers as numbers, and missing values as NaN. Outside a clinical table, 'unknown' is a label."""
        columns = {}
        for name, text in self.text.items():
            is_name = bool(find_column([name], _IDENTIFIERS))
            numbers = None if is_name else self.numbers(name)
            if numbers is not None and not np.isnan(numbers).all() and not _is_coded(name, text):
                columns[name] = pd.Series(numbers, text.index)
            else:
                words = drop_markers(text) if clinical else text.where(~text.isin(["", "NA", "NaN", "nan"]))
                columns[name] = one_spelling(words) if numbers is None and not is_name else words
        return pd.DataFrame(columns)

    def describe(self, names: pd.Series) -> pd.DataFrame:
        """`describe` for the table's rows. Barcodes of samples are ranked by the table's sample types."""
        samples, types = describe(names), find_column(self.text, ["sample_type"])
        if types and (not samples["patient"].is_unique or (samples["sample"] != samples["patient"]).any()):
            return with_types(samples, self.text[types][names.index])
        return samples

    def by_patient(
        self,
        names: pd.Series,
        choice: Choice | None = None,
        *,
        measured: Iterable[str] = (),
        fold_stages: bool = True,
    ) -> pd.DataFrame:
        """One row for each patient that `names` lists, from the `measured` or else the primary tumour.

        Survival that cannot be read is an error if there is a `choice`, and otherwise a warning.
        """
        named = ((names != "") & ~(names.str.startswith("#") & drop_markers(names).isna())).to_numpy()
        if not named.any():
            raise ValueError(
                f"Column {names.name!r} of {self.source} is empty. Name another with `patient=`."
            )
        if not named.all():
            warn(f"Dropped {(~named).sum()} rows of {self.source} that have no name in {names.name!r}.")
        named = named & ~summaries(names, self.source)
        samples = preferring(self.describe(names[named]), measured)
        table = self.typed(clinical=True)[named].drop(columns=[names.name], errors="ignore")
        table.index = text_index(samples["patient"])
        if "unnamed" in table and self._is_numbered():
            table = table.drop(columns="unnamed")
        outcome = survival(table, choice or Choice(), required=choice is not None)
        stale = ["os_endpoint"] if choice and choice.time not in (None, "os_time") else []
        table = table.drop(columns=[*outcome.columns, *stale], errors="ignore").dropna(axis=1, how="all")
        if not table.index.is_unique or (samples["rank"] == NOT_TUMOUR).any():
            table = _merge_rows(table, samples["rank"].to_numpy(), self.source)
            outcome = _merge_outcomes(outcome, self.source)
        outcome = self._with_visits(outcome)
        columns = {name: fold_stage(column) if fold_stages else column for name, column in table.items()}
        logger.info(
            "%s: %d patients in %d rows, named by %r.", self.source, len(table), len(names), names.name
        )
        return saveable(pd.DataFrame({**dict(outcome.items()), **columns}, index=table.index))

    def _with_visits(self, outcome: pd.DataFrame) -> pd.DataFrame:
        """Add the last visits from `follow_up.tsv`, which GDC's download has beside `clinical.tsv`."""
        file = self.sheet.path.with_name(self.sheet.path.name.replace("clinical", "follow_up"))
        if file == self.sheet.path or not file.is_file() or "cases.submitter_id" not in self.text:
            return outcome
        sheet, names = Sheet.open(file), ["cases.submitter_id", "follow_ups.days_to_follow_up"]
        if not set(names) <= set(sheet.header):
            return outcome
        logger.info("%s: the last visits are read from %r.", self.source, file.name)
        case, day = (column for _, column in sheet.columns(names).items())
        last = parse_time(day).groupby(describe(case)["patient"].to_numpy()).max()
        return with_last_contact(outcome, last)


def _is_coded(name: str, text: pd.Series) -> bool:
    """Whether cells that pass for numbers are true and false, or codes such as 007."""
    pattern = "^(true|false)$" if simplified(name) in SURVIVAL_NAMES else r"^(true|false|0\d+)$"
    return (
        pc.match_substring_regex(pa.array(text.to_numpy(), pa.string()), pattern, ignore_case=True).true_count
        > 0
    )


def _is_values(header: list[str]) -> bool:
    """Whether the first row holds values, so that the header is missing. pandas' 0, 1, ... is a header."""
    numbers = pd.to_numeric(pd.Series(header[1:]), errors="coerce")
    numbered = not header[0] or numbers.tolist() == list(range(len(numbers)))
    return bool(barcode_share(header[:1]) or (numbers.notna().all() and not numbered))


def _is_sideways(text: pd.DataFrame, samples: Iterable[pd.Index]) -> bool:
    """Whether patients are in columns."""
    across, down = text.columns[1:], text.iloc[:, 0]
    if find_column(text.columns[:1], _SIDEWAYS_CORNERS) or barcode_share(across) > 0.5:
        return barcode_share(down) < 0.5
    known = [len(SURVIVAL_NAMES & set(map(simplified, names))) for names in (across, down[:1000])]
    if any(known):
        return known[1] > max(known[0], 1)
    return any(overlap(across, names) > 0.5 and overlap(down, names) == 0 for names in samples)


def _merge_rows(table: pd.DataFrame, ranks: np.ndarray, source: str) -> pd.DataFrame:
    """Each patient's values for the primary tumour; a value on which such rows differ becomes missing."""
    rank = 2 * pd.Series(ranks, table.index)
    flags = [
        table[name].str.lower() == yes for key, yes in _PRIMARY.items() if (name := find_column(table, [key]))
    ]
    if flags:
        rank += ~flags[0].to_numpy(dtype=bool)
    patients = table.index.unique()
    # A column on which no patient's rows differ describes the patient, and can come from any row.
    of_patient = (table.groupby(level=0).nunique() <= 1).all()
    of_patient &= ~table.columns.str.contains("sample|tissue_type", case=False)
    best = (rank == rank.groupby(level=0).transform("min")) & (rank < 2 * NOT_TUMOUR)
    rows = table[best.to_numpy()].groupby(level=0)
    differ = rows.nunique() > 1
    if differ.any(axis=None):
        logger.info(
            "%s: left missing where a patient's rows differ: %s.", source, some(table.columns[differ.any()])
        )
    logger.info("%s: set aside %d rows on normal tissue or on other tumours.", source, (~best).sum())
    merged = rows.first().mask(differ).reindex(patients)
    shared = table.loc[:, of_patient].groupby(level=0).first().reindex(patients)
    return pd.DataFrame({name: (shared if name in shared else merged)[name] for name in table}, patients)


def _merge_outcomes(outcome: pd.DataFrame, source: str) -> pd.DataFrame:
    """One row a patient. An endpoint on which a patient's rows conflict becomes missing."""
    if outcome.columns.empty:
        return outcome.iloc[~outcome.index.duplicated()]
    rows = outcome.groupby(level=0, sort=False)
    merged, differ = rows.first(), rows.nunique() > 1
    for prefix in [name.removesuffix("_time") for name in outcome if name.endswith("_time")]:
        both = [f"{prefix}_time", f"{prefix}_event"]
        if (conflict := differ[both].any(axis=1)).any():
            warn(
                f"`{prefix}_time` is left missing for {conflict.sum()} patients whose rows in {source} "
                f"conflict: {some(conflict.index[conflict])}. Keep the right row of each in the file."
            )
            merged.loc[conflict, both] = np.nan
    return merged
