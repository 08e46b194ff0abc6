"""Permutation tests of groups against clinical variables."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import repeat

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.special import chdtrc
from scipy.stats import random_table, rankdata

from .permutation import FEWEST_EXPECTED, affordable, estimate

_BATCH = 30_000
_SIDE = 16


@dataclass(frozen=True)
class Association:
    """One variable's test, before any draw. `draw` gives a batch of statistics under shuffled groups."""

    test: str
    n_used: int
    statistic: float
    df: int
    effect_size: float
    cost: int
    draw: Callable[[np.random.Generator], np.ndarray]
    fewest: float  # patients that a group or a cell is expected to hold


def associate(group: np.ndarray, values: pd.Series) -> Association | None:
    """The test that fits a variable; None if it, or the group, is the same for all who have both."""
    rows = (group >= 0) & values.notna().to_numpy()
    group, values = np.unique(group[rows], return_inverse=True)[1], values[rows]
    if values.nunique() < 2 or not group.any():
        return None
    if isinstance(values.dtype, pd.CategoricalDtype):
        return _chi_square(group, np.unique(values.cat.codes, return_inverse=True)[1])
    return _kruskal_wallis(group, values.to_numpy())


def _batch_size(cost: int) -> int:
    return int(np.clip(_BATCH // cost, 1, 500))


def _chi_square(group: np.ndarray, level: np.ndarray) -> Association:
    table = np.zeros((group.max() + 1, level.max() + 1), dtype=np.int64)
    np.add.at(table, (group, level), 1)
    margins = table.sum(axis=1), table.sum(axis=0)
    expected = np.outer(*margins) / len(group)

    def statistic(tables: np.ndarray) -> np.ndarray:
        return ((tables - expected) ** 2 / expected).sum(axis=(-2, -1))

    def draw(rng: np.random.Generator) -> np.ndarray:
        # Tables with the same margins are what shuffling gives, at a cost that does not grow with patients.
        return statistic(random_table.rvs(*margins, size=_batch_size(table.size), random_state=rng))

    observed = float(statistic(table))
    cramers_v = np.sqrt(observed / len(group) / (min(table.shape) - 1))
    return Association(
        "chi-square",
        len(group),
        observed,
        int(np.prod(np.subtract(table.shape, 1))),
        cramers_v,
        10 * table.size,
        draw,
        expected.min(),
    )


def _kruskal_wallis(group: np.ndarray, values: np.ndarray) -> Association:
    ranks = rankdata(values)
    ranks = (ranks - ranks.mean()) / ranks.std(ddof=1)
    sizes = np.bincount(group)
    ordered = np.sort(ranks)

    def draw(rng: np.random.Generator) -> np.ndarray:
        # Crossing two sets of shuffles gives permutations of which any two are independent, for few shuffles.
        shuffled = rng.permuted(np.tile(ordered, (_SIDE, 1)), axis=1).T.copy()
        groups = rng.permuted(np.tile(np.sort(group), (_SIDE, 1)), axis=1)
        ones, rows = np.ones(len(group)), np.arange(len(group) + 1)
        sums = np.array(
            [sp.csc_array((ones, own, rows), (len(sizes), len(group))) @ shuffled for own in groups]
        )
        return (sums**2 / sizes[:, None]).sum(axis=1).ravel()

    observed = float((np.bincount(group, ranks) ** 2 / sizes).sum())
    # Mostly tied values, as of a rare event, are a table in effect.
    fewest = sizes.min() * (1 - np.unique(ranks, return_counts=True)[1].max() / len(ranks))
    epsilon = np.sqrt(observed / (len(group) - 1))
    return Association(
        "Kruskal-Wallis", len(group), observed, len(sizes) - 1, epsilon, len(group), draw, fewest
    )


def association_table(
    tests: Mapping[str, Association], cap: int | None, rng: np.random.Generator
) -> pd.DataFrame:
    """Each variable's permutation p-value, with Bonferroni's correction, strongest evidence first."""
    rows = {}
    seed = rng.integers(2**63)
    for name, test in tests.items():
        # Every variable starts from the same seed, so its p-value does not depend on which others are tested.
        null = map(test.draw, repeat(np.random.default_rng(seed)))
        # There are always enough draws for the corrected p-value to reach 0.02.
        drawn = estimate(test.statistic, null, cap or max(affordable(test.cost, 2.2e7), 50 * len(tests) - 1))
        adjusted = min(drawn.pvalue * len(tests), 1.0)
        rows[name] = (
            test.test,
            test.n_used,
            test.statistic,
            test.effect_size,
            drawn.pvalue,
            adjusted,
            drawn.is_bound,
            chdtrc(test.df, test.statistic),
            test.fewest < FEWEST_EXPECTED,
        )
    columns = [
        "test",
        "n_used",
        "statistic",
        "effect_size",
        "pvalue",
        "pvalue_adj",
        "is_bound",
        "pvalue_chi2",
        "is_sparse",
    ]
    table = pd.DataFrame.from_dict(rows, orient="index", columns=columns).rename_axis("variable")
    # Bounds differ only by the number of draws, so they rank as one.
    return table.iloc[np.lexsort((-table["effect_size"], table["pvalue"].mask(table["is_bound"], 0)))]
