"""The features that a figure shows: those that the user names, or each group's top markers."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

from .._blocks import dense
from .._checks import listed, whole_or_none
from .._data import Dataset, Modality
from .._features.values import Values
from .._log import some, warn
from .._stats.differential import Sums, group_sums
from .markers import current_markers, require_layer
from .one_feature import locate
from .unscaled import unscaled_values

Features: TypeAlias = str | Iterable[str] | Mapping[str, Iterable[str]]
MOST_FEATURES = 500


@dataclass(frozen=True)
class Chosen:
    """Some `columns` of a modality's `values`, with the `names` to show."""

    mod: Modality
    values: Values
    columns: np.ndarray
    names: list[str]

    @property
    def are_calls(self) -> bool:
        """Whether the values are mutations, copy number calls or the like."""
        return self.values.reading.calls

    def sums(self, codes: np.ndarray, n_groups: int) -> Sums:
        """Sums by group. `codes` has one for each row of the whole object, or -1 to leave it out."""
        rows = np.flatnonzero(codes[self.mod.rows] >= 0)
        blocks = map(dense, self.values.blocks(rows, self.columns, fenced=True))
        return group_sums(blocks, codes[self.mod.rows][rows], n_groups, len(self.columns))


def chosen_features(
    dataset: Dataset,
    groupby: str,
    groups: pd.Categorical,
    features: Features | None,
    n_markers: int | None,
    layer: str | None,
    room: int,
) -> list[Chosen]:
    """One entry a modality. By default there are about `room` markers in all, in the order of `groups`."""
    require_layer(dataset, layer)
    if features is not None:
        if n_markers is not None:
            raise ValueError("Pass either `features` or `n_markers`.")
        return named_features(dataset, features, layer)
    n_markers, table = whole_or_none("n_markers", n_markers, 1), current_markers(dataset, groupby, layer)
    sources = {
        name: unscaled_values(dataset, dataset.mods[name], layer) for name in table["modality"].unique()
    }
    calls = [name for name, values in sources.items() if values.reading.calls]
    # A loss marks the group that has it, and calls in a few patients mark nothing.
    is_call, has_more = table["modality"].isin(calls), table["mean"].abs() > table["mean_reference"].abs()
    table = table[np.where(is_call, has_more & (table["pvalue"] <= 0.01), table["statistic"] > 0)]
    if table.empty:
        raise ValueError(f"No feature is raised in any group of {groupby!r}, so there is nothing to draw.")
    place = groups.categories.get_indexer(table["group"])
    by_group = table.iloc[np.lexsort((-table["statistic"].abs(), place))].groupby(
        ["modality", "group"], observed=True
    )
    best = by_group.head(n_markers or min(10, max(1, room // by_group.ngroups)))
    if n_markers is None and len(best) > room:  # each group keeps its strongest modalities
        turn = best["statistic"].abs().groupby(best["group"], observed=True).rank("first", ascending=False)
        best = best[turn <= max(1, room // len(groups.categories))]
    return [
        _markers(dataset.mods[name], sources[name], own.drop_duplicates("feature"), groups)
        for name, own in best.groupby("modality", observed=True)
    ]


def feature_names(features: Features) -> list[str]:
    """The names in a list or in a mapping of lists, each once."""
    lists = features.values() if isinstance(features, Mapping) else [features]
    return list(dict.fromkeys(str(name) for own in lists for name in listed(own)))


def named_features(dataset: Dataset, features: Features, layer: str | None) -> list[Chosen]:
    """Each name in every modality that has it, or in the one that it names, as in "rna:TP53"."""
    names = feature_names(features)
    if not 1 <= len(names) <= MOST_FEATURES:
        raise ValueError(f"`features` must name 1 to {MOST_FEATURES} features, not {len(names):,}.")
    found: dict[str, dict[int, str]] = {}
    absent = []
    for name in names:
        bare, held = locate(dataset, name)
        held = {own: at for own, at in held.items() if not dataset.mods[own].controls[at[0]]}
        absent += [name] * (not held)
        for own, columns in held.items():
            found.setdefault(own, {}).setdefault(columns[0], bare)
    problem = f"The features {some(absent)} are not in {some(dataset.mods)}"
    if not found:
        first = next(iter(dataset.mods.values()))
        raise ValueError(f"{problem}. Features are named like {some(first.var_names, 3)}.")
    if absent:
        warn(f"{problem}, and are left out.")
    chosen = []
    for own, shown in found.items():
        values = unscaled_values(dataset, mod := dataset.mods[own], layer)
        chosen.append(
            Chosen(mod, values, np.searchsorted(values.table.columns, list(shown)), [*shown.values()])
        )
    return chosen


def _markers(mod: Modality, values: Values, markers: pd.DataFrame, groups: pd.Categorical) -> Chosen:
    names = pd.Index(values.table.var_names)
    if not (held := markers["feature"].isin(names)).all():
        gone = markers["feature"][~held].iloc[0]
        raise ValueError(
            f"Modality {mod.name!r} no longer has the marker {gone!r}. Run `mw.tl.markers` again."
        )
    candidates = np.flatnonzero(names.isin(markers["feature"]))
    mean = np.zeros(len(candidates))
    if len(candidates) > len(markers):
        # Of features that share a name, the marker is the one whose mean the table records.
        sums = Chosen(mod, values, candidates, []).sums(np.minimum(groups.codes, 0), 1)
        mean = sums.total[0] / np.maximum(sums.n[0], 1)
    overall = np.average(
        markers[["mean", "mean_reference"]], axis=1, weights=markers[["n_group", "n_reference"]]
    )
    picks = [
        np.where(names[candidates] == name, np.abs(mean - level), np.inf).argmin()
        for name, level in zip(markers["feature"], overall, strict=True)
    ]
    return Chosen(mod, values, candidates[picks], _symbols(values, candidates[picks]))


def _symbols(values: Values, columns: np.ndarray) -> list[str]:
    """Names as readers know them: "TP53" for "TP53|7157", and for its Ensembl ID if `.var` has symbols."""
    at, names = values.table.columns[columns], values.table.names
    shown = [name if name.startswith("?") else name.partition("|")[0] for name in map(str, names.own[at])]
    for other in names.aliases.values():
        shown = [
            new if old.startswith("ENS") and old[-1].isdigit() and new not in ("", "nan", "None") else old
            for old, new in zip(shown, other[at], strict=True)
        ]
    return shown
