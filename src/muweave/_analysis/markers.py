"""The table of marker tests."""

import numpy as np
import pandas as pd

from .._checks import fits_in_memory, one_of
from .._data import Dataset, Modality, slots
from .._data.ledger import required
from .._log import logger, some, warn
from .._stats.differential import effects, group_sums
from .._stats.permutation import false_discovery_rate
from .absence import with_absence
from .marker_tests import ByGroup, choose_test
from .replicates import comparable
from .unscaled import require_known_depth, unscaled_values

REST = "rest"
_MOST_GROUPS = 500


def current_markers(dataset: Dataset, groupby: str, layer: str | None = None) -> pd.DataFrame:
    """The table that `tl.markers` stored, or else that of each group against the rest."""
    if (name := slots.of(groupby, "markers")) not in dataset.data.uns:
        dataset.used.add(("result", name))  # markers that are stored later take the place of these
        return marker_table(dataset, groupby, layer=layer)
    table = required(dataset, groupby, "markers", call := f"mw.tl.markers(mdata, {groupby!r})")
    table = table[table["modality"].isin(list(dataset.mods))]
    if table.empty:
        raise ValueError(f"No markers are stored for {some(dataset.mods)}. Run `{call}` on all modalities.")
    return table


def require_layer(dataset: Dataset, layer: str | None) -> None:
    """Refuse a layer that no modality has."""
    if layer is not None and not any(layer in mod.adata.layers for mod in dataset.mods.values()):
        raise ValueError(f"None of the modalities {some(dataset.mods, 20)} has a layer {layer!r}.")


def marker_table(
    dataset: Dataset, groupby: str, reference: str = REST, layer: str | None = None
) -> pd.DataFrame:
    """The table that `tl.markers` stores."""
    groups = dataset.groups(groupby, used=True)
    if not 2 <= len(groups.categories) <= _MOST_GROUPS:
        raise ValueError(
            f"Markers compare 2 to {_MOST_GROUPS} groups, and {groupby!r} has {len(groups.categories)}. "
            "Pass a column of labels."
        )
    one_of("reference", reference, [REST, *groups.categories])
    require_layer(dataset, layer)
    groups = comparable(dataset, groupby, groups, None if reference == REST else reference)
    n_rows = len(groups.categories) * sum(mod.adata.n_vars for mod in dataset.mods.values())
    fits_in_memory(250 * n_rows, f"A table of {n_rows:,} tests", "Choose modalities with `mods=`.")

    parts, skipped = [], []
    for mod in dataset.mods.values():
        sizes = _group_sizes(groups, mod)
        others = sizes.sum() - sizes if reference == REST else 0 * sizes.drop(reference) + sizes[reference]
        testable = (sizes[others.index] > 1) & (others > 1)
        skipped += [f"{group} in {mod.name}" for group in others.index[~testable]]
        if testable.any():
            parts.append(_test(dataset, mod, groups, others[testable], reference, layer))
    problem = f"Too few observations to test {some(skipped)}: each side of a comparison needs two."
    if not parts:
        raise ValueError(f"{problem} Check the groups in {groupby!r}.")
    if skipped:
        warn(problem)
    names = ("modality", "group", "feature", "reference")
    labels = {name: pd.api.types.union_categoricals([part.pop(name) for part in parts]) for name in names}
    return pd.concat([pd.DataFrame(labels), pd.concat(parts, ignore_index=True)], axis=1)


def _group_sizes(groups: pd.Categorical, mod: Modality) -> pd.Series:
    """How many observations of each group the modality has."""
    codes = groups.codes[mod.rows]
    return pd.Series(np.bincount(codes[codes >= 0], minlength=len(groups.categories)), groups.categories)


def _test(
    dataset: Dataset,
    mod: Modality,
    groups: pd.Categorical,
    n_reference: pd.Series,
    reference: str,
    layer: str | None,
) -> pd.DataFrame:
    """One modality's rows, for the groups in the index of `n_reference`."""
    source = unscaled_values(dataset, mod, layer)
    if layer is None:
        require_known_depth(mod, source)
    codes = groups.codes[mod.rows]
    rows, shape = np.flatnonzero(codes >= 0), (len(groups.categories), len(source.table.var_names))
    sums = ByGroup(group_sums(source.blocks(rows, fenced=True), codes[rows], *shape))
    method, run = choose_test(source, rows, codes[rows], sums)
    logger.info(
        "Markers of %r: %s values, transform: %s; %s test.",
        mod.name,
        source.reading.scale,
        source.recipe,
        method,
    )
    of_means = not source.reading.bulk and source.table.summary.minimum >= 0
    against = None if reference == REST else groups.categories.get_loc(reference)
    sizes, parts = _group_sizes(groups, mod), []
    measured = ByGroup(np.bincount(codes[source.table.measured(rows)], minlength=shape[0]))
    for group, n_other in n_reference.items():
        sides = sums.sides(code := groups.categories.get_loc(group), against)
        test = effects(*sides, source.log_base, of_means=of_means) | run(code, against)
        if source.gaps and source.log_base:
            test = with_absence(test, sides, measured.sides(code, against), source.gaps, source.log_base)
        tested = np.isfinite(test["effect_size"])
        test["statistic"] = np.where(tested, np.nan_to_num(test["statistic"]), np.nan)
        test["pvalue"] = np.where(tested, np.nan_to_num(test["pvalue"], nan=1), np.nan)
        with np.errstate(divide="ignore", invalid="ignore"):
            constant = (test["effect_size"] == 0) & (sum(side.moments()[1] for side in sides) == 0)
        test["fdr"] = np.where(constant, 1, false_discovery_rate(np.where(constant, np.nan, test["pvalue"])))
        order = np.lexsort((-test["effect_size"], -test["statistic"]))[: tested.sum()]
        labels = {"group": code, "feature": order, "n_group": sizes[group], "n_reference": n_other}
        parts.append(pd.DataFrame(labels | {name: column[order] for name, column in test.items()}))
    table = pd.concat(parts, ignore_index=True)
    name_of, names = pd.factorize(source.table.var_names)
    first = np.zeros(len(table), np.int8)
    return table.assign(
        modality=pd.Categorical.from_codes(first, [mod.name]),
        group=pd.Categorical.from_codes(table["group"], groups.categories),
        feature=pd.Categorical.from_codes(name_of[table["feature"]], names),
        reference=pd.Categorical.from_codes(first, [reference]),
    )
