"""The portals' barcodes, which name a patient and one of their samples."""

import re
from collections.abc import Iterable

import pandas as pd

from .._log import logger, some

# Each pattern has the patient and then, optionally, the sample's code. Names are matched in upper case and
# with "-" for every separator.
_TYPE_CODE = r"(?:-(\d\d)[A-Z]?(?:-[A-Z0-9]+)*)?"
_PATTERNS = (
    rf"(TCGA-[A-Z0-9]{{2}}-[A-Z0-9]{{4}}){_TYPE_CODE}",
    rf"(TARGET-\d\d-[A-Z0-9]{{6,}}){_TYPE_CODE}",
    rf"((?:BLGSP|HTMCP)-\d\d-\d\d-\d{{5}}){_TYPE_CODE}",  # CGCI
    rf"(HCM-[A-Z]{{4}}-\d{{4}}-[CD]\d\d){_TYPE_CODE}",  # HCMI
    r"(C3[LN]-\d{5})(?:-(T|A|N|NAT|TUMOR|NORMAL|\d\d))?",  # CPTAC
    r"((?:GENIE-MSK-)?P-\d{7})(?:-([TN]\d\d)(?:-[A-Z]{2}\d)?)?",  # MSK-IMPACT
    r"(MMRF-\d{4})(?:-(\d+-(?:BM|PB))(?:-[A-Z0-9]+)*)?",  # CoMMpass: the visit, then marrow or blood
)
_BARCODE = re.compile("|".join(_PATTERNS))
# The type codes of tumours, which TCGA, TARGET, CGCI and HCMI share: primary, recurrent, metastatic, and
# after treatment.
_TUMOURS = ("01", "03", "09", "05", "02", "04", "40", "06", "07", "08", "41", "42")
_UNTYPED = len(_TUMOURS)  # the rank of a name that does not say what the sample is
NOT_TUMOUR = 100


def _parts(name: str) -> tuple[str, str] | None:
    """A barcode's patient, and its sample's code or ""."""
    if not (found := _BARCODE.fullmatch(name.upper().replace(".", "-").replace("_", "-"))):
        return None
    patient, code, *_ = *filter(None, found.groups()), ""
    return patient.replace("MMRF-", "MMRF_"), code


def _rank(patient: str, code: str) -> int:
    if code.startswith(("N", "A")) or (patient.startswith("MMRF") and code.endswith("PB")):
        return NOT_TUMOUR
    if not code.isdigit() or patient.startswith("C3"):
        return _UNTYPED
    return _TUMOURS.index(code) if code in _TUMOURS else NOT_TUMOUR


def barcode_share(names: Iterable[str]) -> float:
    """The share of names that are a portal's barcodes."""
    found = [_parts(name) is not None for name in names]
    return sum(found) / max(len(found), 1)


def names_a_sample(name: str) -> bool:
    """Whether a name is a sample's barcode, and not a patient's."""
    return bool((parts := _parts(name)) and parts[1])


def describe(names: Iterable[str]) -> pd.DataFrame:
    """For each `name`: its `patient`, its `sample` whatever the aliquot, and a `rank`, lowest if primary.

    A name that is no barcode is its own patient. Where a name is a patient's, `sample` equals `patient`.
    """
    rows = []
    for name in names:
        patient, code = _parts(name) or (name, "")
        rows.append((name, patient, f"{patient}-{code}" if code else patient, _rank(patient, code)))
    samples = pd.DataFrame(rows, columns=["name", "patient", "sample", "rank"])
    # CPTAC numbers tumour and normal specimens alike, so none can be chosen among a patient's several.
    numbered = samples[samples["sample"].astype(str).str.fullmatch(r"C3[LN]-\d{5}-\d\d")]
    if numbered["sample"].nunique() > numbered["patient"].nunique():
        samples.loc[numbered.index, "patient"] = numbered["sample"]
    return samples


def with_types(samples: pd.DataFrame, types: Iterable[str]) -> pd.DataFrame:
    """The rows of `describe`, ranked first by a table's words for them, such as "Primary Tumor"."""
    words = pd.Series(list(types), samples.index, dtype=object).fillna("").astype(str).str.lower()
    later = words.str.contains("recur|relaps") + 2 * words.str.contains("metasta")
    rank = samples["rank"] + (_UNTYPED + 1) * (later + ~words.str.contains("primary"))
    is_normal = words.str.contains("normal|non.?tumou?r") & ~words.str.contains("tumou?r,|, .*tumou?r")
    return samples.assign(rank=rank.mask(is_normal | (samples["rank"] >= NOT_TUMOUR), NOT_TUMOUR))


def as_listed(names: pd.Index, samples: pd.DataFrame) -> pd.DataFrame:
    """The rows of `describe`, with the patient and rank that the table of samples gives."""
    own = describe(names)
    for key in ("sample", "name") if len(samples) else ():  # an exact name outranks another aliquot's
        at = pd.Index((unique := samples.drop_duplicates(key))[key]).get_indexer(own[key])
        for column in ("patient", "rank"):
            own.loc[at >= 0, column] = unique[column].to_numpy()[at[at >= 0]]
    # One of a patient's several samples may go by the patient's own name, and is still just one of them.
    is_one = own["name"].isin(samples["name"][samples.duplicated("patient", keep=False)])
    return own.assign(
        sample=own["sample"].mask(is_one & (own["sample"] == own["patient"]), own["name"] + "-")
    )


def preferring(samples: pd.DataFrame, measured: Iterable[str]) -> pd.DataFrame:
    """The rows of `describe`, with the samples that stand for their patients in the matrices ranked first."""
    used = samples["sample"].isin(describe(measured)["sample"]) & (samples["sample"] != samples["patient"])
    return samples.assign(rank=samples["rank"].mask(used, -1))


def one_tumour_each(samples: pd.DataFrame, what: str) -> pd.DataFrame:
    """The rows of `describe` that hold each patient's first tumour sample, in their order."""
    tumours = samples[samples["rank"] < NOT_TUMOUR]
    if tumours.empty:
        raise ValueError(f"{what} holds no tumour sample, only {some(samples['name'])}.")
    kept = tumours.sort_values(["rank", "name"]).drop_duplicates("patient").sort_index()
    for why, dropped in [
        ("normal or control samples", samples.drop(tumours.index)),
        ("further samples of a patient", tumours.drop(kept.index)),
    ]:
        if len(dropped):
            logger.info("%s: dropped %d %s: %s.", what, len(dropped), why, some(dropped["name"]))
    return kept
