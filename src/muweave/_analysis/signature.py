"""Making a signature's table from a cohort, with its accuracy by cross-validation."""

import re
from dataclasses import astuple

import numpy as np
import pandas as pd

from .._blocks import dense
from .._data import Dataset, Modality
from .._features.modality import names_of, values_of
from .._features.names import Names
from .._features.reading import declared
from .._features.values import Values
from .._log import logger, some
from .._stats.differential import Sums, group_sums
from .._stats.signature import N_FOLDS, Classifier, eliminate, folds, shortlist, spread
from .markers import require_layer
from .replicates import comparable

WEIGHT = "weight_"  # before a group's name, in the table's columns
LEVELS, Z_SCORES = "levels", "z-scores"
FEWEST_FEATURES = 4
_FEWEST_IN_GROUP = 3
_MOST_GROUPS = 100
_MIRNA = re.compile(r"(?<![a-z])(mi(cro)?[\W_]?rnas?|mirs?|mimat|let-7)(seq)?(?![a-z])", re.I)
_MOST_IN_GROUP = 2000  # observations; more would add time and no accuracy


def signature_table(
    dataset: Dataset,
    groupby: str,
    n_features: int,
    features: list[str] | None,
    layer: str | None,
    rng: np.random.Generator,
    *,
    standardize: bool,
) -> pd.DataFrame:
    """The table that `tl.signature` returns."""
    groups = dataset.groups(groupby, used=True)
    groups = comparable(dataset, groupby, groups) if len(groups.categories) <= _MOST_GROUPS else groups
    mod, values = expression(dataset, layer)
    groups = groups[mod.rows]
    rows = values.table.measured(np.flatnonzero(groups.notna()))
    rows = _capped(rows[values.table.name_order(rows)], groups.codes)
    groups = _checked(groups[rows].remove_unused_categories(), groupby, mod.name)
    names, group, by_name = groups.categories, groups.codes.astype(int), values.table.name_order(rows)
    fold = folds(group[by_name], rng)[np.argsort(by_name)]

    # One pass gives every fold's sums, from which each training set picks its own features.
    columns, cell, n_cells = _candidates(values, features), fold * len(names) + group, N_FOLDS * len(names)
    sums = group_sums(values.blocks(rows, columns, fenced=True), cell, n_cells, len(columns))
    by_fold = np.array(astuple(sums)).reshape(-1, N_FOLDS, len(names), len(columns))
    panels = [
        shortlist(
            Sums(*by_fold[:, np.arange(N_FOLDS) != held].sum(axis=1)),
            np.bincount(group[fold != held]),
            n_features,
        )
        for held in range(N_FOLDS + 1)  # the last holds out nothing
    ]
    if (fewest := min(map(len, panels))) < FEWEST_FEATURES:
        raise ValueError(
            f"Only {fewest} features of {mod.name!r} vary and are measured in most of each group, and a "
            f"signature needs {FEWEST_FEATURES}. Choose another `mod` or more `features`."
        )
    used = np.unique(np.concatenate([panel["column"] for panel in panels]))
    x = panel_values(values, columns[used], rows, standardize=standardize)[by_name]
    group, fold, scores = group[by_name], fold[by_name], np.zeros((len(rows), len(names)))
    for held, panel in enumerate(panels):
        own, train = x[:, np.searchsorted(used, panel["column"])], fold != held
        kept = eliminate(own[train], group[train], n_features)
        own, panel = own[:, kept], panel.iloc[kept]
        model = Classifier.fit(own[train], group[train])
        scores[fold == held] = model.scores(own[fold == held])
    called = scores.argmax(axis=1)
    recall = np.bincount(group, called == group) / np.bincount(group)
    logger.info(
        "A signature of %r, with a cross-validated balanced accuracy of %.2f.", mod.name, recall.mean()
    )

    centered = values.reading.scale == "z-scores" or (is_signed(values) and model.levels(own)[1] < 0.5)
    chosen, known = values.table.columns[columns[panel["column"]]], names_of(mod)
    table = pd.DataFrame(
        {
            "feature": known.own[chosen],
            **{name: column[chosen] for name, column in known.aliases.items()},
            "group": names[panel["group"]],
            "direction": np.where(panel["raised"], "up", "down"),
            "center": model.center,
            **{WEIGHT + name: weights for name, weights in zip(names, model.weights.T, strict=True)},
            "modality": mod.name,
            "scale": Z_SCORES if standardize or centered else LEVELS,
            **({"spread": round(spread(scores), 3)} if standardize or centered else {}),
            "cv_balanced_accuracy": round(recall.mean(), 3),
        }
    )
    table = table.iloc[np.lexsort((~panel["raised"], panel["group"]))].reset_index(drop=True)
    table.attrs = {
        "accuracy": float(np.mean(called == group)),
        "balanced_accuracy": float(recall.mean()),
        "recall": dict(zip(names, recall.tolist(), strict=True)),
    }
    return table


def expression(dataset: Dataset, layer: str | None) -> tuple[Modality, Values]:
    """The only modality whose values can be ranked, or else the only one of gene expression."""
    if layer is not None:
        require_layer(dataset, layer)
        dataset = dataset.only([name for name, mod in dataset.mods.items() if layer in mod.adata.layers])
    found = {name: values_of(dataset, mod, layer) for name, mod in dataset.mods.items()}
    found = {n: v for n, v in found.items() if not v.reading.calls and v.reading.scale != "embedding"}
    if not found:
        raise ValueError(
            f"A signature ranks measured amounts, and {some(dataset.mods)} holds calls or components. Name "
            "another modality with `mod=`."
        )
    genes = [n for n, v in found.items() if v.reading.kind == "rna" and not _is_mirna(v)]
    if len(names := genes or list(found)) > 1:
        raise ValueError(f"A signature uses one modality. Name one of {some(names, 20)} with `mod=`.")
    return dataset.mods[names[0]], found[names[0]]


def _is_mirna(values: Values) -> bool:
    """Whether the modality, or most of its features, are named as microRNAs are."""
    names = values.table.var_names[:: 1 + len(values.table.var_names) // 200]
    return bool(
        _MIRNA.search(values.table.name) or np.mean([bool(_MIRNA.search(str(n))) for n in names]) > 0.5
    )


def panel_values(
    values: Values, columns: np.ndarray, rows: np.ndarray | None = None, *, standardize: bool
) -> np.ndarray:
    """A few columns. Normalising keeps a row's order, so only z-scores need it."""
    if not standardize:
        # Whether zeros look like gaps depends on the other rows, so only a declaration makes them that.
        table = values.table.with_zeros(declared(values.table).get("zeros", "measured"))
        return np.vstack([dense(block[:, columns]) for block in table.blocks(rows)])
    x = pd.DataFrame(np.vstack([dense(block) for block in values.blocks(rows, columns, fenced=True)]))
    x = x.astype(float)
    return ((x - x.mean()) / x.std().where(x.std() > 0)).to_numpy()


def is_signed(values: Values) -> bool:
    """Whether a fair share of the values are negative, as about half are among z-scores."""
    if values.table.summary.minimum >= 0:
        return False
    probe = values.table.probe(200)
    return bool((probe < 0).sum() > 0.1 * np.isfinite(probe).sum())


def _capped(rows: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The rows, sorted, with a fixed sample in place of a very large group."""
    rows = np.random.default_rng(0).permutation(rows)
    return np.sort(rows[pd.Series(rows).groupby(codes[rows]).cumcount() < _MOST_IN_GROUP])


def _checked(groups: pd.Categorical, groupby: str, mod: str) -> pd.Categorical:
    sizes = groups.value_counts()
    if not 2 <= len(sizes) <= _MOST_GROUPS:
        raise ValueError(
            f"A signature tells 2 to {_MOST_GROUPS} groups apart, and {groupby!r} has {len(sizes)} in "
            f"{mod!r}. Pass a column of labels."
        )
    if (sizes < _FEWEST_IN_GROUP).any():
        raise ValueError(
            f"The groups {some(sizes.index[sizes < _FEWEST_IN_GROUP])} have fewer than {_FEWEST_IN_GROUP} "
            f"observations in {mod!r}. Merge them with others, or set their labels to missing."
        )
    return groups


def _candidates(values: Values, features: list[str] | None) -> np.ndarray:
    """The columns that may be chosen, by name, so that their order has no effect. A name counts once."""
    table = values.table
    allowed = ~pd.Index(table.var_names).duplicated()
    if features is not None:
        allowed &= pd.notna(table.names.as_in(Names.of(features)))[table.columns]
        if allowed.sum() < FEWEST_FEATURES:
            raise ValueError(
                f"Only {allowed.sum()} of `features` ({some(features, 3)}) are in {table.name!r}, which has "
                f"{some(table.var_names, 3)}. Name genes the same way in both."
            )
    return np.flatnonzero(allowed)[np.argsort(table.var_names[allowed].astype(str))]
