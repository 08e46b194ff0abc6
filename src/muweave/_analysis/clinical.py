"""Groups and clinical variables, read from `.obs`."""

import re
from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd
from natsort import natsorted

from .._checks import listed
from .._data import Dataset, slots
from .._data.ledger import entries
from .._log import logger, some
from .._stats.columns import ENDPOINTS, as_numbers, drop_markers, group_names, main_stages, names_a_stage

MOST_GROUPS = 50
MOST_LEVELS = 100
FEW_VALUES = 10

# Each is matched against a column's words, in lower case and joined by "_".
_OUTCOME = re.compile(
    rf"(^|_)({'|'.join(ENDPOINTS)}|event|vital|dead|death|deceased|censor(ed)?|surviv[a-z]*"
    r"|follow_?up|fu|futime|fustat|last_(contact|known))(_|$)|^(time|status|days|months)$|^days_to_(?!birth)"
)
_IDENTIFIER = re.compile(r"(^|_)(id|uuid|barcode|date)$|^(patient|sample|case|name|index)$")
_TECHNICAL = re.compile(
    r"(^|_)(batch|platform|plate|sequencer|instrument|cent(er|re)|source_site|tss|chip|lane|run)\d*(_|$)"
)
_QUANTITY = re.compile(
    r"(^|_)(age|(year|month|week|day|hour|count|node|cycle|pack|mutation|lesion)s?|number|num|total|size"
    r"|diameter|length|depth|thickness|volume|weight|height|bmi|score|index|dose|percent(age)?|pct|fraction"
    r"|ratio|rate|purity|ploidy|burden|mitoses|metastases|duration|time|mm|cm|mg|kg|gy)(_|$)|^nr?_(?!stage)"
)
_CODE = re.compile(
    r"(^|_)(cohort|site|hospital|study|trial|cluster|group|class|(sub)?type|arm|code|category|region|country)"
    r"(_(number|num|no))?$"
)


def _words(name: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(name)).lower()))


def is_technical(name: str) -> bool:
    """Whether a column's name says that it records a batch rather than something about the patient."""
    return bool(_TECHNICAL.search(_words(name)))


def counting_order(groups: pd.Categorical) -> list:
    """The categories in the user's order. If that is merely the alphabet's, "2" comes before "10"."""
    names = list(groups.categories)
    is_alphabetical = all(isinstance(name, str) for name in names) and names == sorted(names)
    return natsorted(names) if is_alphabetical and not groups.ordered else names


def _in_order(values: pd.Series, original: pd.Series, *, ranked: bool = False) -> pd.Series:
    """Cleaned values as a categorical of text, in the order of the original's categories."""
    text, given = values.astype(object).map(str, na_action="ignore"), pd.Categorical(original)
    order = np.argsort(given.reorder_categories(counting_order(given)).codes, kind="stable")
    levels = list(text.iloc[order].dropna().unique())
    return text.astype(pd.CategoricalDtype(levels, ordered=ranked or given.ordered))


def patient_groups(dataset: Dataset, groupby: str) -> pd.Categorical:
    """The groups that have patients. A portal's missing-value marker is no group, and stages are folded."""
    given = pd.Series(dataset.groups(groupby), name=groupby)
    stages = main_stages(given) if names_a_stage(groupby) else None
    groups = _in_order(group_names(given) if stages is None else stages, given).array
    if len(groups.categories) > MOST_GROUPS:
        raise ValueError(
            f"Column {groupby!r} has {len(groups.categories)} different values, and at most {MOST_GROUPS} "
            "groups can be compared. Bin it first, with `pandas.qcut` for instance."
        )
    if len(groups.categories) < given.nunique():
        logger.info("Read the groups of %r as %s.", groupby, some(groups.categories, 10))
    return groups


def our_columns(dataset: Dataset) -> set[str]:
    """The columns of `.obs` that hold our own results."""
    return {name for entry in entries(dataset.data).values() for attr, name in entry.slots if attr == "obs"}


def is_numbered(name: str, numbers: pd.Series, *, as_groups: bool = False) -> bool:
    """Whether numbers are only codes for categories, as for cohorts 1 to 5.

    Whole numbers that repeat are, if they are few or count up from 0 or 1, unless the name says otherwise.
    Given `as_groups`, any that repeat are.
    """
    levels = np.sort(numbers.dropna().unique())
    if not len(levels) or (levels % 1).any() or len(levels) > MOST_GROUPS:
        return False
    if _CODE.search(_words(name)):
        return True
    counts_up = levels[0] in (0, 1) and levels[-1] <= 1.25 * len(levels)  # a subset leaves gaps
    repeats = numbers.count() >= 2 * len(levels)
    return (
        repeats
        and (as_groups or counts_up or len(levels) <= FEW_VALUES)
        and not _QUANTITY.search(_words(name))
    )


def variable(dataset: Dataset, name: str, *, quantity: bool = False) -> pd.Series:
    """A clinical column as floats if it is a `quantity` or looks like one, and otherwise as a categorical."""
    column = dataset.column(name)
    if column.dtype.kind in "mM":
        column = (column - column.min() if column.dtype.kind == "M" else column) / pd.Timedelta(days=1)
    numbers = None if column.dtype.kind == "b" else as_numbers(column)
    if quantity and numbers is None:
        raise ValueError(f"`quantities` names {name!r}, which holds more than numbers.")
    if isinstance(column.dtype, pd.CategoricalDtype) and not quantity and name in our_columns(dataset):
        return _in_order(column, column)
    if numbers is None:
        stages = main_stages(column)
        values = drop_markers(column) if stages is None else stages
        return _in_order(values, column, ranked=stages is not None)
    if np.isinf(numbers).any():
        raise ValueError(
            f"Column {name!r} is infinite for {some(column.index[np.isinf(numbers)])}. Correct it."
        )
    # Text becomes categorical when a file is saved, so a categorical of many numbers is still a quantity.
    codes = isinstance(column.dtype, pd.CategoricalDtype) and numbers.nunique() <= FEW_VALUES
    if not quantity and (codes or is_technical(name) or is_numbered(name, numbers)):
        return numbered(numbers, ranked=names_a_stage(name) or bool(getattr(column.dtype, "ordered", False)))
    return numbers


def numbered(numbers: pd.Series, *, ranked: bool = False) -> pd.Series:
    """Numbers as a categorical of text."""
    return _in_order(numbers.map("{:.15g}".format, na_action="ignore"), numbers, ranked=ranked)


def is_free_text(values: pd.Series) -> bool:
    """Whether a categorical has so many levels that it holds names or notes."""
    if not isinstance(values.dtype, pd.CategoricalDtype):
        return False
    return (
        values.nunique() > min(max(values.count() / 3, 4), MOST_LEVELS)
        or values.nunique() == values.count() > 2
    )


def named_variables(
    dataset: Dataset, names: str | Iterable[str], quantities: Collection[str] = ()
) -> dict[str, pd.Series]:
    """The variables that the user asked for."""
    found = {name: variable(dataset, name, quantity=name in quantities) for name in listed(names)}
    for name, values in found.items():
        if isinstance(values.dtype, pd.CategoricalDtype) and values.nunique() > MOST_LEVELS:
            raise ValueError(
                f"Column {name!r} holds {values.nunique()} different words, such as "
                f"{some(values.cat.categories[::-1], 3)}. A variable must hold only numbers, or at most "
                f"{MOST_LEVELS} categories."
            )
    return found


def clinical_variables(
    dataset: Dataset, groupby: str, quantities: Collection[str] = ()
) -> dict[str, pd.Series]:
    """Every column but the groups, our own results, outcomes, identifiers and free text."""
    skipped = our_columns(dataset)
    skipped |= {groupby, *(slots.of(key, "stability") for key in skipped)}
    skipped |= {survival_params(dataset, groupby).get(role, "") for role in ("time", "event", "entry")}
    names = dict.fromkeys(dataset.data.obs.columns)
    for mod in dataset.mods.values():
        if mod.adata is not dataset.data:
            names |= {f"{mod.name}:{own}": None for own in mod.adata.obs if own not in dataset.data.obs}
    found: dict[str, pd.Series] = {}
    for name in names:
        prefix, _, own = str(name).partition(":")
        own = own if own and prefix in dataset.mods else name
        if {name, own} & skipped or _OUTCOME.search(_words(own)) or _IDENTIFIER.search(_words(own)):
            continue
        if str(own).endswith("_time") and dataset.has_column(f"{own.removesuffix('_time')}_event"):
            continue
        try:
            values = variable(dataset, name, quantity=name in quantities)
        except (TypeError, ValueError) as error:
            logger.info("Skipped column %r: %s", name, error)
            continue
        repeats = (values.equals(other) for key, other in found.items() if key.split(":")[-1] == own)
        if is_free_text(values):
            logger.info("Skipped column %r, which holds %d different words.", name, values.nunique())
        elif not any(repeats):
            found[str(name)] = values
    return found


def survival_params(dataset: Dataset, groupby: str, part: str = "survival") -> dict:
    """The arguments of the last `tl.survival` on these groups, or of the one stored as `part`."""
    return dict(dataset.data.uns.get(slots.of(groupby, part), {}).get("params", {}))
