"""Markers that a group lacks, where missing values were too faint to quantify."""

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.special import ndtri

from .._features.gaps import Gaps, are_low
from .._stats.differential import Sums, effects, t_test
from .._stats.exact import fisher

_MARGIN = 2  # on the difference in detection that features of like abundance have
_SHARE = 0.1  # of the level that the test of detection gets; the test of values has the rest
_TELLING = 0.005
_FEW = 5  # features, which are no batch's doing
_FAINT = 0.4  # a quantile of the features' means, below which a batch mostly fails to identify them


@np.errstate(divide="ignore", invalid="ignore")
def with_absence(
    test: dict[str, np.ndarray], sides: tuple[Sums, Sums], sizes: tuple[int, int], gaps: Gaps, base: float
) -> dict[str, np.ndarray]:
    """A `test` of the known values, but of their detection for the features where that says more.

    Their effects then count each missing value as the least that can be quantified.
    """
    if min(sizes) < 2:
        return test
    gapped = sides[0].n + sides[1].n < sum(sizes)
    usual = [_of_like_abundance(side.n / n, gaps.order) for side, n in zip(sides, sizes, strict=True)]
    bias = _raised(usual[0]) - _raised(usual[1])
    fair = t_test(*sides, (np.minimum(bias, 0), np.maximum(bias, 0)))
    test = test | {name: np.where(gapped, x, test[name]) for name, x in fair.items()}
    seen = _detection(sides, sizes, _MARGIN * (usual[0] - usual[1]))
    lacked = seen["pvalue"] < _TELLING
    if lacked.sum() > _FEW and not _unlike_a_batch(lacked, np.sign(seen["statistic"]), sides, test, gaps):
        return test
    means = np.nan_to_num([side.total / side.n for side in sides], nan=np.inf)
    low = np.minimum(gaps.limit, means.min(axis=0))
    ours, theirs = (
        Sums(0 * own.n + n, own.total + (n - own.n) * low, own.squares + (n - own.n) * low**2, own.detected)
        for own, n in zip(sides, sizes, strict=True)
    )
    lacking = effects(ours, theirs, base, of_means=False) | seen
    lacking["pvalue"] = np.minimum(seen["pvalue"] / _SHARE, 1)
    test["pvalue"] = np.minimum(test["pvalue"] / (1 - _SHARE * gapped), 1)
    untested = np.isnan(test["effect_size"]) & (sides[0].n + sides[1].n > 1)
    better = untested | (lacked & (lacking["pvalue"] < test["pvalue"]))
    rates = {name: lacking[name] for name in ("fraction", "fraction_reference")}
    return {name: np.where(better, lacking[name], x) for name, x in test.items()} | rates


def _of_like_abundance(rates: np.ndarray, order: np.ndarray) -> np.ndarray:
    """The mean rate of detection of each feature's neighbours in `order`."""
    usual, width = np.ones_like(rates), max(25, len(order) // 20) | 1
    usual[order] = (width * uniform_filter1d(rates[order], width, mode="mirror") - rates[order]) / (width - 1)
    return usual.clip(1e-3, 1)


def _raised(share: np.ndarray) -> np.ndarray:
    """By how many standard deviations the mean of normal values rises if only their top `share` is seen."""
    return np.exp(-(ndtri(share) ** 2) / 2) / (np.sqrt(2 * np.pi) * share)


def _unlike_a_batch(
    lacked: np.ndarray, signs: np.ndarray, sides: tuple[Sums, Sums], test: dict[str, np.ndarray], gaps: Gaps
) -> bool:
    """Whether the features that one side or the other has `lacked` are unlike those that a batch lacks."""
    effect = -signs * test["effect_size"]
    n_values = np.where(signs < 0, sides[0].n, sides[1].n) * (lacked & np.isfinite(effect))
    levels, number = np.flatnonzero(lacked[gaps.order]).sum() / len(gaps.order), lacked.sum()
    bright = levels > _FAINT * number - np.sqrt(number / 12)  # less one standard error
    return bool(bright or are_low(n_values @ np.nan_to_num(effect), n_values.sum()))


def _detection(sides: tuple[Sums, Sums], sizes: tuple[int, int], usual: np.ndarray) -> dict[str, np.ndarray]:
    """Fisher's test of having a value, beyond the `usual` difference that one side's depth can make."""
    difference = sides[0].n / sizes[0] - sides[1].n / sizes[1]
    explained = np.clip(difference, np.minimum(usual, 0), np.maximum(usual, 0))
    hits = [
        np.rint(side.n + n * np.maximum(sign * explained, 0))[None]
        for side, n, sign in zip(sides, sizes, (-1, 1), strict=True)
    ]
    return fisher(hits, [np.full(len(difference), float(n)) for n in sizes], np.ones(1))
