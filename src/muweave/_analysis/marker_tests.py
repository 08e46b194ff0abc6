"""The test that suits a modality's values."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from .._blocks import Block, dense
from .._features.reading import known_kind
from .._features.values import Values
from .._stats.counts import count_sums, expected_counts, quasi_poisson, thinned_log
from .._stats.detection import at_one_depth, explained_by_depth
from .._stats.differential import Sums, group_sums, t_test
from .._stats.exact import fisher, level_sums
from .unscaled import depends_on_depth

Test: TypeAlias = Callable[
    [int, int | None], dict[str, np.ndarray]
]  # of a group, and a reference or the rest

_MOST_LEVELS = 8  # on each side of 0; values further out count as the last
_DENSE = 0.9  # the share of values that are not 0, from which their zeros do not show the depth
_RARE = 2  # counts an observation, below which a group's many zeros mislead the t-test
_SMALLEST_PANEL = 5  # features
_LEANING = 2.5  # two standard errors of the median of z-scores, times the root of their number
_SHALLOW = 0.02  # the quantile of each group's depths that counts are thinned to, at most


class ByGroup:
    """Sums whose first axis is the group."""

    def __init__(self, each: Any) -> None:
        self.each, self.pooled = each, each.pooled() if isinstance(each, Sums) else each.sum(axis=0)

    def sides(self, group: int, reference: int | None) -> tuple[Any, Any]:
        """Those of this group, and of the reference or else the rest."""
        return self.each[group], self.pooled - self.each[group] if reference is None else self.each[reference]


def choose_test(values: Values, rows: np.ndarray, group: np.ndarray, sums: ByGroup) -> tuple[str, Test]:
    """The test's name, and a function that gives its columns. `sums` are of `values`."""
    reading, summary, shape = values.reading, values.table.summary, sums.each.n.shape
    sequenced = depends_on_depth(values)
    if sequenced and _was_binarised(values):
        return "Fisher's, at one depth,", lambda *pair: _detections(*sums.sides(*pair))
    if _may_be_a_panel(values) and _was_binarised(values):
        return "Fisher's, at one depth if it differs,", lambda *pair: _of_a_panel(*sums.sides(*pair))
    if reading.calls:
        levels = np.arange(
            max(int(summary.minimum), -_MOST_LEVELS), min(max(summary.maximum, 1), _MOST_LEVELS) + 1
        )
        levels = levels[levels != 0]
        calls, n = (
            ByGroup(level_sums(values.table.blocks(rows), group, shape[0], levels)),
            ByGroup(sums.each.n),
        )
        return "Fisher", lambda *pair: fisher(calls.sides(*pair), n.sides(*pair), levels)
    if values.has_counts:
        return _of_counts(values, rows, group, shape)
    if sequenced and summary.minimum >= 0 and summary.density < _DENSE:
        return "t or Fisher's, at one depth,", lambda *pair: _beyond_depth(*sums.sides(*pair))
    return "t", lambda *pair: _t_or_fisher(*sums.sides(*pair))


def _may_be_a_panel(values: Values) -> bool:
    """Whether these are spots' 0/1 values of no known kind, and enough features to show a depth."""
    reading, table = values.reading, values.table
    enough = len(table.var_names) >= _SMALLEST_PANEL
    return not reading.bulk and reading.scale == "binary" and enough and known_kind(table) is None


def _was_binarised(values: Values) -> bool:
    """Whether values are 0 and 1, or were before TF-IDF: then they follow the number that a row detects."""
    summary = values.table.summary
    if summary.minimum < 0 or summary.whole or summary.density > _DENSE:
        return summary.minimum >= 0 and summary.whole and summary.maximum <= 1 < summary.totals.max()
    x = values.table.probe(100)
    x = x[np.argsort((x > 0).sum(axis=1), kind="stable")][:, np.argsort((x > 0).sum(axis=0))[-20:]]
    steps = np.concatenate([np.diff(own[own > 0]) for own in x.T])
    return bool((steps < 0).sum() > 50 * (1 + (steps > 0).sum()))


def _detections(ours: Sums, theirs: Sums) -> dict[str, np.ndarray]:
    hits, sizes = at_one_depth(ours, theirs)
    return fisher([own[None] for own in hits], sizes, np.ones(1))


def _of_a_panel(ours: Sums, theirs: Sums) -> dict[str, np.ndarray]:
    """Few features show the depth poorly, so it is allowed for only if the typical one leans to a side."""
    test = fisher([ours.detected[None], theirs.detected[None]], [ours.n, theirs.n], np.ones(1))
    z = test["statistic"][ours.detected + theirs.detected > 0]
    leans = len(z) and abs(np.median(z)) * np.sqrt(len(z)) > _LEANING
    return _detections(ours, theirs) if leans else test


def _beyond_depth(ours: Sums, theirs: Sums) -> dict[str, np.ndarray]:
    """The better of the tests of detections and of values, with twice its p-value."""
    seen, sized = _detections(ours, theirs), t_test(ours, theirs, explained_by_depth(ours, theirs))
    best = {name: np.where(sized["pvalue"] < seen["pvalue"], sized[name], seen[name]) for name in seen}
    return best | {"pvalue": np.minimum(2 * best["pvalue"], 1)}


def _of_counts(
    values: Values, rows: np.ndarray, group: np.ndarray, shape: tuple[int, ...]
) -> tuple[str, Test]:
    totals, depths = count_sums(values.counts(rows), group, *shape)
    counts = ByGroup(totals)
    if not values.reading.bulk and values.reading.kind != "protein":
        return "quasi-Poisson", lambda *pair: quasi_poisson(*counts.sides(*pair))
    thinned = ByGroup(group_sums(_thinned(values, rows, group, depths), group, *shape))

    def by_abundance(*pair: Any) -> dict[str, np.ndarray]:
        sides = counts.sides(*pair)
        rare, of_counts = expected_counts(*sides) < _RARE, quasi_poisson(*sides)
        return {name: np.where(rare, of_counts[name], x) for name, x in t_test(*thinned.sides(*pair)).items()}

    return "t or quasi-Poisson", by_abundance


def _t_or_fisher(ours: Sums, theirs: Sums) -> dict[str, np.ndarray]:
    """The t-test, but the exact one for any 0/1 features among the others."""
    test = t_test(ours, theirs)
    calls = np.all(
        [(side.total == side.detected) & (side.squares == side.total) for side in (ours, theirs)], axis=0
    )
    if calls.any():
        counts, sizes = (ours.total[None, calls], theirs.total[None, calls]), (ours.n[calls], theirs.n[calls])
        for name, column in fisher(counts, sizes, np.ones(1)).items():
            test[name][calls] = column
    return test


def _thinned(values: Values, rows: np.ndarray, group: np.ndarray, depths: np.ndarray) -> Iterator[Block]:
    depth = pd.Series(depths).where(depths > 0).groupby(group).quantile(_SHALLOW).min()
    for block in values.counts(rows):
        own, depths = np.split(depths, [block.shape[0]])
        logs = dense(thinned_log(block, own, depth))
        logs[own == 0] = np.nan
        if not values.reading.bulk:  # the centered log ratio
            logs -= np.nansum(logs, axis=1, keepdims=True) / logs.shape[1]
        yield logs
