"""Whether the patients form clusters, or one cloud without a valley."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtr

from .kmeans import kmeans_each
from .omic import Joined, Omic, n_reliable, principal_axes, to_unit_size
from .valleys import survey, valley_pvalue

LEVEL = 0.02

_TESTED_COUNTS = (4, 8)
_TESTED_PATIENTS = 500
_TESTED_COMPS = 10
_DRAWS = 12
_DRAWN_ROWS = 1200  # a small cohort gets more clouds, which add power and cost little
_LEAST_GAIN = 0.005  # less than this, in log variance, is within the scatter of k-means itself
_BENT = 0.7  # share of an axis's variance that is a curve of the first axis
_CURVED = 0.2  # the like, beyond chance, for a curve of the first two or three
_MIXED = 0.6  # length, over the first's, from which principal axes are turned by chance


def cluster_pvalue(omics: Sequence[Omic], rng: np.random.Generator, *, uneven: bool = False) -> float:
    """Test for valleys along the first axis and the clear ones, and whether k-means explains less of clouds.

    Clouds are drawn among the patients who have the same omics. The p-value is corrected for the number of
    tests, and is returned as soon as one settles it. If depth or burden is `uneven`, so is the patients'
    noise, and then the clouds' is too.
    """
    if not omics:
        return 1.0
    present = np.unique(np.concatenate([omic.rows for omic in omics]))
    patients = Joined([omic.among(present) for omic in omics], len(present))
    n_comps = min(_TESTED_COMPS, n_reliable(len(present) // 2))
    kept = np.zeros(len(present), dtype=bool)
    kept[rng.permutation(len(kept))[:_TESTED_PATIENTS]] = True
    x = patients.x[kept]
    axes = to_unit_size(x, principal_axes(x)[0][:, :n_comps])
    complete = max((rows for rows, _, _ in patients.groups), key=len)
    pvalue = min(1.0, 3 * valley_pvalue(patients.x[complete] @ axes[:, 0], peaked=uneven))
    if pvalue <= LEVEL:
        return pvalue
    parts = [patients.x[rows[kept[rows]]] @ axes for rows, _, _ in patients.groups if kept[rows].any()]
    clear = [(part, _clear_axes(part)) for part in map(_unbent, parts)]
    n_clear = sum(leading.size > 0 for _, leading in clear)
    factor = 1.5 * (len(_TESTED_COUNTS) + (n_clear > 0))  # they share the other two thirds of the level
    n_draws, drawn = max(_DRAWS, _DRAWN_ROWS // len(x)), []
    for part, leading in clear:
        of_valley, filled = survey(leading, rng)
        pvalue = min(pvalue, factor * max(n_clear, 1) * of_valley)
        if pvalue <= LEVEL:
            return pvalue
        drawn.append(np.concatenate([part[None], _clouds(part, n_draws, filled * leading.shape[1], rng)]))
    stacked = np.concatenate([_as_noisy(own) if uneven else own for own in drawn], axis=1)
    clouds = Omic(np.arange(len(x)), stacked).directions().x
    total = len(x) * clouds.var(axis=1).sum(axis=1)
    for k in _TESTED_COUNTS:
        if 2 * k <= len(x) and pvalue > LEVEL:
            own, *null = np.log((kmeans_each(clouds, k, rng, 4)[1] + 1e-9) / (total + 1e-9))
            spread = np.std(null, ddof=1) * np.sqrt(1 + 1 / n_draws) + 1e-9
            gain = np.mean(null) - own - _LEAST_GAIN
            pvalue = min(pvalue, factor * float(stdtr(n_draws - 1, -gain / spread)))
    return pvalue


def _unbent(x: np.ndarray) -> np.ndarray:
    """Rows on principal axes, less what later axes owe to a curve of the first two or three.

    Mixtures of a few tissues fill a triangle or a pyramid, which logarithms bend. K-means explains more of a
    bent sheet than of any cloud, while clusters still show in the axes that the curve is a function of.
    """
    x, left, n_free = x.copy(), _less_curve(x, x[:, :2]), 2
    for axis in range(2, x.shape[1]):
        n_terms = (n_free + 1) * (n_free + 2) / 2
        if left[:, axis].var() < (1 - _CURVED - 3 * n_terms / len(x)) * x[:, axis].var():
            x[:, axis] = left[:, axis]
        elif n_free == 2:
            left, n_free = _less_curve(x, x[:, [0, 1, axis]]), 3
    return x


def _less_curve(x: np.ndarray, free: np.ndarray) -> np.ndarray:
    """What a quadratic of the `free` columns leaves of each column of `x`."""
    terms = np.c_[np.ones(len(x)), free]
    terms = np.multiply(*(terms[:, side] for side in np.triu_indices(terms.shape[1])))
    return x - terms @ np.linalg.lstsq(terms, x, rcond=None)[0]


def _clear_axes(x: np.ndarray) -> np.ndarray:
    """The rows on their longest principal axes if the next is much shorter, and else on none."""
    u, lengths, _ = np.linalg.svd(x, full_matrices=False)
    d = int((lengths > _MIXED * lengths[0]).sum())
    clear = 0 < d < len(lengths) and lengths[d] < _MIXED * lengths[d - 1]
    return (u * lengths)[:, : d * clear]


def _as_noisy(stacked: np.ndarray) -> np.ndarray:
    """Clouds whose rows lie as unevenly far from the first axis as those of the first cloud."""
    far = np.linalg.norm(stacked[..., 1:], axis=2)
    stacked[..., 1:] *= (np.sort(far[0])[far.argsort(axis=1).argsort(axis=1)] / (far + 1e-12))[..., None]
    return stacked


def _clouds(x: np.ndarray, n_draws: int, n_filled: int, rng: np.random.Generator) -> np.ndarray:
    """Draws x rows x columns: clouds that spread as `x` does, and have no valley.

    Each principal axis is an even gradient plus Gaussian noise, mixed so as to be as flat as it is in `x`.
    If another axis is a curve of the first, as along a gradient that saturates, the clouds follow that curve.
    Mixtures of tissues fill a pyramid, whose corners k-means takes for clusters. So the first `n_filled`
    axes, which are known to have no valley, come from rows of `x`.
    """
    n, (u, lengths, axes) = len(x), np.linalg.svd(x, full_matrices=False)
    shape, back = (n_draws, *u.shape), lengths[:, None] * axes
    place = np.vander(u[:, 0].argsort().argsort() / n, 4)
    curve = np.linalg.lstsq(place, u, rcond=None)[0]
    left = u - place @ curve
    if (1 - (left**2).sum(axis=0))[1:].max(initial=0) > _BENT + 4 / n:
        along = rng.random((n_draws, n, 1)) ** np.arange(3, -1, -1) @ curve
        return (along + _orthonormal(rng.standard_normal(shape)) @ np.linalg.qr(left, mode="r")) @ back
    even = np.sqrt(np.clip(-_excess_kurtosis(u, lengths) / 1.2, 0, 1))  # that of an even spread is -1.2
    draws = np.sqrt(3 * even) * rng.uniform(-1, 1, shape) + np.sqrt(1 - even) * rng.standard_normal(shape)
    if n_filled:
        draws[..., :n_filled] = u[rng.integers(n, size=shape[:2]), :n_filled]
    return _orthonormal(draws) @ back


def _excess_kurtosis(u: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """That of each orthonormal axis, or of the gradients that the longest axes are mixtures of.

    An even square looks less flat along its diagonals. The sum of an axis's cumulants with itself and the
    other mixed axes is the same however the square is turned.
    """
    own, mixed = np.eye(len(lengths), dtype=bool), lengths > _MIXED * lengths[0]
    cumulants = len(u) * (u**2).T @ u**2 - 1 - 2 * own
    return (cumulants * (own | np.outer(mixed, mixed))).sum(axis=0)


def _orthonormal(draws: np.ndarray) -> np.ndarray:
    frames, triangles = np.linalg.qr(draws)
    return frames * np.sign(np.diagonal(triangles, axis1=1, axis2=2))[:, None]
