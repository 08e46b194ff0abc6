"""Tests of counts that hold their level when groups are sequenced to different depths.

The mean of log-normalised counts rises with depth, since shallow observations have more zeros. Both ways
here use only quantities whose mean does not.
"""

from collections.abc import Iterable

import numpy as np
from scipy.special import stdtr, xlogy

from .._blocks import Block, by_row, entries, reduce_rows, with_entries
from .differential import by_group

_IN_CACHE = 2**15  # values
_STEP = 4  # the ratio between the depths at which `thinned_log` looks


def count_sums(
    blocks: Iterable[Block], group: np.ndarray, n_groups: int, n_features: int
) -> tuple[np.ndarray, np.ndarray]:
    """Groups x 6 x features: sums of 1, d, d², x, x² and xd over the known counts x at depths d; and d."""
    sums, all_depths = np.zeros((6, n_groups, n_features)), []
    for block, own, add in by_group(blocks, group, n_groups):
        x, unknown = entries(block).astype(np.float64), None
        if np.isnan(depths := reduce_rows(block, x)).any():
            x[unknown := np.isnan(x)] = 0
            depths = reduce_rows(block, x)
        all_depths.append(depths)
        powers = (depths > 0, depths, depths**2)
        sums[:3] += np.array([np.bincount(own, power, n_groups) for power in powers])[..., None]
        if unknown is not None:
            sums[:3] -= [add(unknown, power) for power in powers]
        sums[3] += add(x)
        sums[5] += add(x, depths)
        sums[4] += add(np.square(x, out=x))
    return sums.swapaxes(0, 1), np.concatenate(all_depths)


@np.errstate(divide="ignore", invalid="ignore")
def quasi_poisson(ours: np.ndarray, theirs: np.ndarray) -> dict[str, np.ndarray]:
    """The test for equal shares of all counts, and the log2 ratio of these, from each side's `count_sums`.

    Were the shares equal, our side would have the same part f of a feature's counts as of the depth. The
    statistic is the root of the binomial deviance from that, after the counts are divided by their
    over-dispersion and corrected by a half for continuity. So fifty counts in one spot weigh about as one
    does. A side's over-dispersion is the larger of its own and the other's at its depth: a small group that
    lacks a patchy gene does not show that it is patchy.
    """
    n, depth, depth2, total, squares, products = np.stack([ours, theirs], axis=1)
    share, typical = total / depth, depth2 / depth
    residual = (squares - 2 * share * products + share**2 * depth2) / np.maximum(1 - typical / depth, 1e-6)
    excess = np.fmax(residual / total - 1, 0) / typical
    dispersions, f = 1 + excess.max(axis=0) * typical, depth[0] / depth.sum(axis=0)
    seen, both = np.array([total[0], total.sum(axis=0)]) / ((1 - f) * dispersions[0] + f * dispersions[1])
    sign = np.sign(seen - f * both)
    x = seen - sign * np.minimum(np.abs(seen - f * both), 0.5)
    deviance = xlogy(x, x / (f * both)) + xlogy(both - x, (both - x) / ((1 - f) * both))
    statistic = np.nan_to_num(sign * np.sqrt(2 * np.fmax(deviance, 0)))
    prior = 0.5 / depth.min(axis=0)  # half a count on the side with less depth
    return {
        "log2fc": np.nan_to_num(np.log2((share[0] + prior) / (share[1] + prior))),
        "statistic": statistic,
        "pvalue": 2 * stdtr(np.maximum(n.sum(axis=0) - 2, 1), -np.abs(statistic)),
    }


@np.errstate(divide="ignore", invalid="ignore")
def expected_counts(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """The mean count on the shallower side, were each feature's share the same on both."""
    n, depth, _, total, *_ = np.stack([ours, theirs], axis=1)
    return total.sum(axis=0) / depth.sum(axis=0) * (depth / n).min(axis=0)


def thinned_log(block: Block, depths: np.ndarray, depth: float) -> Block:
    """About log(1 + x) at this low `depth`, with a mean that is the same however deeply a row was sequenced.

    It adds up the chances that a feature is still seen when the row is thinned to that depth, to a quarter
    of it, to a sixteenth, and so on. Each is 1 - (1 - q)^x, where q is the share of counts that is kept.
    """
    x, kept = entries(block), np.minimum(depth / np.maximum(depths, 1e-9), 1 - 1e-9)
    n_steps = int(np.log(max(depth, 1)) / np.log(_STEP)) + 1
    rates = [by_row(block, np.log1p(-kept / _STEP**step).astype(np.float32)) for step in range(n_steps)]
    total, step = np.full_like(x, n_steps), max(1, _IN_CACHE * len(x) // max(x.size, 1))
    for part in (slice(start, start + step) for start in range(0, len(x), step)):
        for rate in rates:
            total[part] -= np.exp(x[part] * rate[part])
    return with_entries(block, total)
