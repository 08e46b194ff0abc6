"""Clinical columns as portals and people write them."""

import re
from unicodedata import normalize

import numpy as np
import pandas as pd

from .._log import some

# Lower case, and without the square brackets that TCGA puts around them.
MISSING_MARKERS = frozenset(
    {
        *("", "-", "--", "'--", "---", ".", "?", "na", "n/a", "#n/a", "<na>", "nan", "null"),
        *("missing", "unknown", "unk", "not known", "not available", "not applicable", "not evaluated"),
        *("not reported", "not allowed to collect", "discrepancy", "pending", "completed"),
        # A spreadsheet's error cells, in English, German, French and Spanish
        *("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!", "#error!"),
        *("#wert!", "#bezug!", "#zahl!", "#nv", "#valeur!", "#nom?", "#nombre!", "#n/d"),
        *("#¡div/0!", "#¡valor!", "#¡ref!", "#¡num!", "#¿nombre?"),
        *(f"err:{code}" for code in range(501, 541)),  # LibreOffice's
    }
)
# These are answers when they stand bare, as in "treatment: completed".
_ONLY_IN_BRACKETS = frozenset({"completed"})
# Nobody calls a group so: these are GDC's, and what pandas makes of a missing value as text.
_NEVER_GROUPS = frozenset({"", "--", "'--", "---", "not reported", "not allowed to collect", "nan", "<na>"})
_REGIONS = frozenset({"EU", "EMEA", "APAC", "LATAM", "ROW"})

# Each endpoint's name, by the prefix of its columns, as in `dfs_time` and `dfs_event`.
ENDPOINTS = {
    "os": "Overall survival",
    "dss": "Disease-specific survival",
    "dfs": "Disease-free survival",
    "pfs": "Progression-free survival",
    "rfs": "Relapse-free survival",
    "efs": "Event-free survival",
    "mfs": "Metastasis-free survival",
    "dmfs": "Distant metastasis-free survival",
    "drfs": "Distant relapse-free survival",
    "dfi": "Disease-free interval",
    "pfi": "Progression-free interval",
}
_ALSO_CALLED = {"dss": ["css", "bcss"], "pfs": ["progress free"], "rfs": ["recurrence free"]}
# What the names of each endpoint's columns are made from. "Overall" alone could be anything.
ENDPOINT_STEMS = {
    prefix: (prefix, name.lower().removesuffix(" survival"), *_ALSO_CALLED.get(prefix, []))
    for prefix, name in ENDPOINTS.items()
} | {"os": ("os", "overall survival")}


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text.lower())


def _words(words: str, code: float) -> dict[str, float]:
    return dict.fromkeys(map(_letters, words.split(",")), code)


_OF_RELAPSE = _words(
    "recurred, recurrence, recurrent, progressed, recurred/progressed, progression, progressive, relapse, "
    "relapsed, progressive disease, with tumor, second malignant neoplasm, induction failure",
    1.0,
) | _words(
    "disease free, progression free, relapse free, recurrence free, event free, not recurred, no recurrence, "
    "not progressed, no progression, no relapse, tumor free",
    0.0,
)
_EVENT_WORDS = (
    _OF_RELAPSE
    | _words("true, t, yes, y, event, dead, deceased, died, death, expired, death without remission", 1.0)
    | _words("dod, died of disease, dead of disease, dead with tumor, dead with disease, died of cancer", 1.0)
    | _words("false, f, no, n, no event, censored, censor, alive, living, lost to follow-up", 0.0)
    | _words(
        "alive or censored, alive or dead tumor free, ned, no evidence of disease, alive tumor free", 0.0
    )
)
# These say how a patient is, and what that means depends on the endpoint.
_ILL = "awd, alive with disease, alive with tumor"
_OTHER_DEATH = "doc, died of other causes, died of other cause, dead of other causes, dead tumor free"
_WORDS_BY_ENDPOINT = {
    "os": _words(_ILL, 0.0) | _words(f"{_OTHER_DEATH}, duk, died of unknown cause", 1.0),
    "dss": _words(f"{_ILL}, {_OTHER_DEATH}", 0.0),
    "efs": _words("none", 0.0) | _words("induction death, smn, other", 1.0),  # TARGET's first event
}
_CODE_AND_WORD = re.compile(r"([01])(?:\.0*)?(?:\s*:.*)?")
_YES_OR_NO = re.compile(r"[01](\.0*)?|true|false|t|f|yes|no|y|n")
# In a column named so, 1 may mean that there was no event, unless the name has a legend.
_OPPOSITE = re.compile(
    r"censor|cnsr|(disease|relapse|recurrence|progression|event).?free$|^(is)?\W*_?(alive|living)$"
    r"|^survived|(alive|living)\s*[=:]\s*1|1\s*[=:]\s*(alive|living)|0\s*[=:]\s*dead|dead\s*[=:]\s*0"
)
_LEGEND = re.compile(r"(dead|death|event)[^\w,;]*1|1\W*(dead|death|event)|0[^\w,;]*censor|censor\w*\W*=\W*0")

_ROMAN = {"1": "I", "2": "II", "3": "III", "4": "IV"}
_SUBSTAGE = r"(?:[a-es]\d?(?:i{1,2})?)?"
_STAGE = re.compile(rf"(?:figo\s*)?(?P<word>stage)?[\s_]*(?P<main>iv|i{{1,3}}|[0-4x])\s*(?:is|{_SUBSTAGE})")
_TNM = re.compile(r"(?:y?[cp])?(?P<axis>[tnm])(?P<main>is|[0-4xa])\s*(?:mic?|[a-e]\d?i{0,2})?\s*(?:\(.*\))?")
_GRADE = re.compile(r"g(?P<main>[1-4xb])")


def _is_marker(value: object) -> bool:
    if not isinstance(value, str):
        return False
    text = value.strip().lower()
    return text.strip("[]") in MISSING_MARKERS and text not in _ONLY_IN_BRACKETS


def _recode(values: pd.Series, table: dict, dtype: type) -> pd.Series:
    codes, levels = pd.factorize(values)
    new: np.ndarray = np.fromiter((*(table.get(level, np.nan) for level in levels), np.nan), dtype)
    return pd.Series(new[codes], values.index, dtype, values.name)


def drop_markers(column: pd.Series) -> pd.Series:
    """The column with NaN for "[Not Available]", "'--" and their kin. Text comes back stripped."""
    if column.dtype.kind in "biufmM":
        return column
    clean = {
        value: np.nan if _is_marker(value) else value.strip() if isinstance(value, str) else value
        for value in column.dropna().unique()
    }
    if "+" in clean.values():  # then "-" means negative
        clean |= {value: "-" for value in clean if str(value).strip() == "-"}
    if _REGIONS & set(clean.values()) and "NA" in clean:  # then it is North America
        clean["NA"] = "NA"
    return _recode(column, clean, object)


def group_names(column: pd.Series) -> pd.Series:
    """Text that names groups, stripped. Any word is a name, "NA" too, but a portal's marker is missing."""
    names = {name: name.strip() for name in column.dropna().unique()}
    return _recode(
        column,
        {
            name: text
            for name, text in names.items()
            if not (_is_marker(text) and (text.lower() in _NEVER_GROUPS or text[0] in "[#"))
        },
        object,
    )


def as_numbers(column: pd.Series) -> pd.Series | None:
    """The column as floats, or None if it holds text that is neither a number nor a missing-value marker."""
    if column.dtype.kind in "mM":
        return None
    if column.dtype.kind in "biuf":
        return column.astype("float64")
    codes, levels = pd.factorize(drop_markers(column))
    numbers = pd.to_numeric(pd.Series(levels), errors="coerce").to_numpy("float64")
    return (
        None
        if np.isnan(numbers).any()
        else pd.Series(np.append(numbers, np.nan)[codes], column.index, name=column.name)
    )


def one_spelling(column: pd.Series) -> pd.Series:
    """Give levels that differ only in letter case, spacing or a full stop their commonest spelling."""
    counts = column.value_counts(sort=False)
    keys = {
        value: " ".join(normalize("NFKC", value).casefold().rstrip(".").split()) for value in counts.index
    }
    is_genotype = all(len(key) == 2 and key[0] == key[1] for key in keys.values())  # AA, Aa and aa
    if len(set(keys.values())) == len(keys) or is_genotype:
        return column
    usual = {
        keys[value]: value
        for value in sorted(keys, key=lambda value: (counts[value], value.istitle(), value))
    }
    return _recode(column, {value: usual[key] for value, key in keys.items()}, object)


def speaks_of_relapse(column: pd.Series) -> bool:
    """Whether an event column's words are about the disease's return, and not about death alone."""
    return any(_letters(str(value)).lstrip("01") in _OF_RELAPSE for value in column.dropna().unique())


def _named_endpoint(name: str) -> str:
    """The prefix of the endpoint that a column's name starts with; overall survival if there is none."""
    words = " ".join(re.findall(r"[a-z]+", name.lower())) + " "
    starts = {stem.replace("-", " ") + " ": p for p, stems in ENDPOINT_STEMS.items() for stem in stems}
    return next((prefix for start, prefix in starts.items() if words.startswith(start)), "os")


def parse_event(column: pd.Series, endpoint: str | None = None, event_value: object = None) -> pd.Series:
    """An event column as 1.0 (the event happened), 0.0 (censored) or NaN.

    `endpoint` is a key of `ENDPOINTS`, by default from the column's name. `event_value` is the value, or a
    list of the values, that mean the event; without it the usual codes and words are understood.
    """
    values, name = drop_markers(column).astype(object), str(column.name).lower()
    texts = {value: str(value).lower().removesuffix(".0") for value in values.dropna().unique()}
    if event_value is not None:
        wanted = {str(value).lower().removesuffix(".0") for value in np.ravel(np.array(event_value, object))}
        if not wanted <= set(texts.values()) and len(texts) > 1:
            raise ValueError(f"`event_value` is {event_value!r}, and {column.name!r} holds {some(texts)}.")
        return _recode(values, {value: float(text in wanted) for value, text in texts.items()}, np.float64)
    if _OPPOSITE.search(name) and not _LEGEND.search(name) and any(map(_YES_OR_NO.fullmatch, texts.values())):
        raise ValueError(
            f"In a column named {column.name!r}, 1 or 'yes' may mean a censored patient or the event. Give a "
            "column named as an event, with 1 for the event: if 1 means censored, take 1 minus this one."
        )
    words = _EVENT_WORDS | _WORDS_BY_ENDPOINT.get(endpoint or _named_endpoint(name), {})
    codes = {}
    for value, text in texts.items():
        coded = _CODE_AND_WORD.fullmatch(text)
        codes[value] = float(coded[1]) if coded else words.get(_letters(text).replace("tumour", "tumor"))
        if coded and (endpoint or _named_endpoint(name)) == "os":  # the word decides in "0:DECEASED"
            codes[value] = words.get(_letters(text.partition(":")[2]), codes[value])
    if None in codes.values():
        odd_first = sorted(codes, key=lambda value: codes[value] is not None)
        hint = "Check that it is the event column, and that time and event are not swapped."
        if {str(value).removesuffix(".0") for value in codes} <= {"1", "2"}:
            hint = "If 1 means censored and 2 means the event, subtract 1."
        raise ValueError(
            f"The event column {column.name!r} holds {some(odd_first)}. It must hold 0/1, True/False or "
            f"words such as 'Alive'/'Dead', with 1 for the event. {hint}"
        )
    return _recode(values, codes, np.float64)


def parse_time(column: pd.Series) -> pd.Series:
    """A follow-up column as floats; durations become days."""
    if column.dtype.kind == "m":
        return column / pd.Timedelta(days=1)
    numbers = as_numbers(column)
    if numbers is None or np.isinf(numbers).any():
        values = drop_markers(column).dropna().astype(str)
        odd = values[~np.isfinite(pd.to_numeric(values, errors="coerce").astype("float64"))]
        raise ValueError(
            f"The time column {column.name!r} holds {some(odd.unique())}. It must hold the length of "
            "follow-up, as finite numbers. Check that time and event are not swapped."
        )
    return numbers


def _main_stage(text: str, named_stage: bool) -> str | float | None:
    """The main stage, such as "Stage III" for "stageiiia"; NaN for "TX"; None for other text."""
    if found := _TNM.fullmatch(text):
        return np.nan if found["main"] == "x" else found["axis"].upper() + found["main"]
    if found := _GRADE.fullmatch(text):
        return np.nan if found["main"] in "xb" else text.upper()
    if (found := _STAGE.fullmatch(text)) and (found["word"] or named_stage):
        main = found["main"]
        return np.nan if main == "x" else f"Stage {_ROMAN.get(main, main.upper())}"
    return None


def names_a_stage(name: str) -> bool:
    """Whether a column's name says that it holds a stage or a grade."""
    return bool(re.search(r"stag|figo|grade|patholog|tnm|^[cp]?[tnm]$", name.lower()))


def main_stages(column: pd.Series) -> pd.Series | None:
    """Fold "Stage IIIA" to "Stage III" and "T2b" to "T2"; "TX", "GX" and missing-value markers become NaN.

    A column that holds no stages gives None. Labels such as "M2a" or "T1" need not be stages, so a column
    whose name does not say that it is one must consist of stages alone, on a single axis.
    """
    values = drop_markers(column)
    if values.dtype != object:
        return None
    name = str(column.name).lower()
    named_stage = "stag" in name or "figo" in name
    folded = {value: _main_stage(str(value).lower(), named_stage) for value in values.dropna().unique()}
    known = [stage for stage in folded.values() if stage is not None]
    n_axes = len({stage[0] for stage in known if isinstance(stage, str)})
    if not (
        2 * len(known) > len(folded) if names_a_stage(name) else len(known) == len(folded) and n_axes <= 1
    ):
        return None
    folded = {value: value if stage is None else stage for value, stage in folded.items()}
    return _recode(values, folded, object)


def fold_stage(column: pd.Series) -> pd.Series:
    """A column's main stages. Any other column only loses its markers."""
    return drop_markers(column) if (stages := main_stages(column)) is None else stages
