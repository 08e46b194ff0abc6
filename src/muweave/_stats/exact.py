"""Fisher's exact test, for mutations, copy number and other features with a few whole values."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.special import gammaln, ndtri

from .._blocks import Block, entries
from .differential import by_group

_TERMS = 16  # of a tail that are added at a time


def level_sums(blocks: Iterable[Block], group: np.ndarray, n_groups: int, levels: np.ndarray) -> np.ndarray:
    """Groups x levels x features: how many values lie at each level or further from 0."""
    sums = np.zeros(1)
    for block, _, add in by_group(blocks, group, n_groups):
        sums = sums + np.stack([add(entries(block) * np.sign(v) >= abs(v)) for v in levels], axis=1)
    return sums


def fisher(
    counts: Sequence[np.ndarray], sizes: Sequence[np.ndarray], levels: np.ndarray
) -> dict[str, np.ndarray]:
    """The two-sided p-value of each feature's most telling level, times the number of levels that it has.

    `counts` are each side's `level_sums`. The statistic is the z-score of the p-value, with its direction.
    """
    ours, n_ours, hits, n = counts[0], sizes[0], counts[0] + counts[1], sizes[0] + sizes[1]
    cases = np.stack(np.broadcast_arrays(ours, n, hits, n_ours)).reshape(4, -1)
    cases, case = np.unique(cases, axis=1, return_inverse=True)
    pvalues = _two_sided(*cases)[case.ravel()].reshape(hits.shape)
    further = [hits[levels == level + np.sign(level)].sum(axis=0) for level in levels]
    n_levels = np.maximum(((hits > further) & (hits < n)).sum(axis=0), 1)
    best = pvalues.argmin(axis=0), np.arange(hits.shape[1])
    sign = np.sign((ours * n - hits * n_ours) * levels[:, None])[best]
    pvalue = np.minimum(pvalues[best] * n_levels, 1)
    return {"statistic": -sign * ndtri(np.maximum(pvalue, 1e-300) / 2), "pvalue": pvalue}


def _two_sided(k: np.ndarray, n: np.ndarray, hits: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    """The chance of all tables that are no more likely than this one."""
    k, hits = np.where(above := k * n > hits * drawn, drawn - k, k), np.where(above, n - hits, hits)

    def unlikeliness(x: np.ndarray) -> np.ndarray:
        return gammaln(np.stack([x, hits - x, drawn - x, n - hits - drawn + x]) + 1).sum(axis=0)

    # Now k lies in the lower tail. Bisect for the first count in the upper one that is as unlikely.
    low, high = np.maximum(k, (hits + 1) * (drawn + 1) // (n + 2) - 1), np.minimum(hits, drawn) + 1
    limit = unlikeliness(k) - 1e-7
    while (high - low > 1).any():
        middle = np.ceil((low + high) / 2)
        beyond = (middle == high) | (unlikeliness(middle) >= limit)
        low, high = np.where(beyond, low, middle), np.where(beyond, middle, high)
    return np.fmin(_lower_tail(k, n, hits, drawn) + _lower_tail(drawn - high, n, n - hits, drawn), 1)


def _lower_tail(k: np.ndarray, n: np.ndarray, hits: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    """The hypergeometric chance of at most `k`, for `k` up to the mode. SciPy's takes longer as `n` grows."""
    cells = np.stack([k, n - hits - drawn + k, hits - k, drawn - k])
    total, rows = np.zeros(len(k)), np.flatnonzero(cells.min(axis=0) >= 0)
    margins = gammaln(np.stack([hits, n - hits, drawn, n - drawn]) + 1).sum(axis=0) - gammaln(n + 1)
    term = np.exp(margins[rows] - gammaln(cells[:, rows] + 1).sum(axis=0))
    while len(rows):
        a, d, b, c = cells[:, rows]
        steps = np.arange(_TERMS)[:, None]
        terms = term * np.cumprod(
            np.maximum(a - steps, 0) * (d - steps) / ((b + steps + 1) * (c + steps + 1)), axis=0
        )
        total[rows] += term + terms[:-1].sum(axis=0)
        cells[:, rows] += _TERMS * np.array([[-1], [-1], [1], [1]])
        rows, term = rows[going := terms[-1] > 1e-13 * total[rows]], terms[-1][going]
    return total
