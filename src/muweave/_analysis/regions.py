"""Regions from a user's labels and markers."""

import re
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from .._blocks import dense, stack
from .._checks import listed
from .._data import Dataset
from .._features.modality import names_of, values_of
from .._features.names import Names
from .._log import some, warn

_MOST_REGIONS = 200
_NOT_KNOWN = re.compile(r"\?|unknown|(un|not[ _]?)(assigned|annotated|labell?ed|classified)", re.I)


def given_regions(dataset: Dataset, labels: str | None, marked: Iterable[str]) -> pd.Categorical:
    """The column `labels` without blanks, whose categories are the regions that have labels or markers."""
    groups = pd.Categorical([None] * dataset.n_obs, categories=pd.Index([], dtype=object))
    if labels is not None:
        groups = dataset.groups(labels, used=True)
        groups = groups.remove_categories([name for name in groups.categories if _is_blank(name)])
        own = dataset.groups(labels).categories  # pandas sorts what remains
        groups = groups.reorder_categories(own[own.isin(groups.categories)])
    groups = groups.add_categories([name for name in marked if name not in groups.categories])
    if not 2 <= (count := len(groups.categories)) <= _MOST_REGIONS:
        raise ValueError(
            f"It takes 2 to {_MOST_REGIONS} regions, and `labels` and `markers` name {count:,}: "
            f"{some(groups.categories)}. To find one region, also label some spots outside it."
        )
    if labels is not None and (commonest := groups.value_counts().max()) > 0.9 * dataset.n_obs:
        warn(
            f"{commonest:,} of {dataset.n_obs:,} spots are labelled {groups.value_counts().idxmax()!r}, and "
            "keep that label. If it means that their region is not known, make it a missing value."
        )
    return groups


def marker_scores(dataset: Dataset, markers: Mapping[str, Iterable[str] | str]) -> pd.DataFrame:
    """Observations x regions: the mean z-score of each region's markers. Absent values count as 0."""
    wanted = {region: [str(name) for name in listed(names)] for region, names in markers.items()}
    everything = list(dict.fromkeys(name for names in wanted.values() for name in names))
    found: dict[str, list[np.ndarray]] = {}
    for mod in dataset.mods.values() if everything else ():
        asked = [name.removeprefix(f"{mod.name}:") for name in everything]
        own = names_of(mod).as_in(Names.of(list(dict.fromkeys(asked))))
        if not (held := pd.Index(own).isin(asked) & ~mod.controls).any():
            continue
        values = values_of(dataset, mod)
        columns = np.searchsorted(values.table.columns, np.flatnonzero(held))
        x = pd.DataFrame(dense(stack(list(values.blocks(columns=columns)))), mod.rows, own[held])
        x = ((x - x.mean()) / x.std()).reindex(range(dataset.n_obs)).fillna(0)
        for name, spelled in zip(everything, asked, strict=True):
            if spelled in x:
                found.setdefault(name, []).append(x[[spelled]].mean(axis=1).to_numpy())
    if empty := [region for region, names in wanted.items() if not found.keys() & set(names)]:
        examples = some(name for mod in dataset.mods.values() for name in mod.var_names[:2])
        raise ValueError(f"No marker of {some(empty)} is among the features. Spell them as in {examples}.")
    if absent := [name for name in everything if name not in found]:
        warn(f"The markers {some(absent, 10)} are not among the features, and are left out.")
    return pd.DataFrame(
        {
            region: np.mean([x for name in names for x in found.get(name, [])], axis=0)
            for region, names in wanted.items()
        }
    )


def _is_blank(name: str) -> bool:
    """Whether this is what a missing value becomes as text, or a word for one."""
    return name.strip() in ("", "nan", "NaN", "None", "<NA>") or bool(_NOT_KNOWN.fullmatch(name.strip()))
