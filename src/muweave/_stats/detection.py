"""Allowing for depth where the counts are lost, and values show only what was detected.

Less depth lowers a feature's rate of detection, and most if its counts are spread evenly: a patchy feature
is still seen where it was seen. Such values cannot show which it is, so a test takes whichever effect of
depth, between the two, comes nearest to the difference that it finds.
"""

from dataclasses import dataclass

import numpy as np

from .differential import Sums

_PATCHIEST = 0.1  # the size parameter of a negative binomial
_BINS = 10  # of features, by their rate of detection
_COMMON = 0.7  # the rate of detection beyond which depth acts on the values, and no longer on the zeros
_MARGIN = 1.2  # on the log ratio of depths, which even rare features understate


@dataclass(frozen=True)
class Thinning:
    """Which side is the `deep` one, and the `least` and `most` of each feature's hazard that the other keeps.

    A hazard is -log(1 - rate of detection): the mean count, were the counts Poisson.
    """

    deep: int
    least: np.ndarray
    most: np.ndarray

    @classmethod
    @np.errstate(divide="ignore", invalid="ignore")
    def between(cls, *sides: Sums) -> "Thinning":
        """From the features themselves: rare ones show the ratio of depths, since they do not saturate."""
        hazards = np.array([_hazard(side) for side in sides])
        pooled = np.nan_to_num(sum(side.detected for side in sides) / sum(side.n for side in sides))
        # Each bin has an equal part of the detections, so that none is noisy. Ties stay together.
        rates, rank, sizes = np.unique(pooled, return_inverse=True, return_counts=True)
        part = np.cumsum(rates * sizes) / pooled.sum()
        bins = (
            np.nan_to_num(_BINS * (part - part[part > 0].min(initial=1))).clip(0, _BINS - 1).astype(int)[rank]
        )
        totals = np.array([np.bincount(bins, own, _BINS) for own in hazards]) + 1 / sum(
            s.n.max() for s in sides
        )
        rare = np.log(totals[:, : _BINS // 3].sum(axis=1))
        deep = int(rare.argmax())
        share, typical = np.exp(-np.ptp(rare)), (totals[1 - deep] / totals[deep])[bins]
        scaled = np.clip(hazards.max(axis=0) / _PATCHIEST, 1e-9, 100)
        patchy = np.log1p(share * np.expm1(scaled)) / scaled
        return cls(deep, np.minimum(share**_MARGIN, typical), np.maximum(patchy, typical))


def _hazard(side: Sums) -> np.ndarray:
    return -np.log1p(-side.detected / (side.n + 0.5))


@np.errstate(divide="ignore", invalid="ignore")
def at_one_depth(*sides: Sums) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Each side's detections and size, with the deep side thinned, at the size that keeps its precision."""
    thinning = Thinning.between(*sides)
    hits, sizes, deep = [side.detected for side in sides], [side.n for side in sides], thinning.deep
    hazard = _hazard(sides[deep])
    kept = np.clip(np.nan_to_num(_hazard(sides[1 - deep]) / hazard, nan=1), thinning.least, thinning.most)
    hazard = np.maximum(hazard, 1e-9)
    size = sizes[deep] * np.expm1(kept * hazard) / (kept**2 * np.expm1(hazard))
    sizes[deep] = np.rint(size)
    hits[deep] = np.rint((size + 0.5) * -np.expm1(-kept * hazard)).clip(0, sizes[deep])
    return hits, sizes


@np.errstate(divide="ignore", invalid="ignore")
def explained_by_depth(*sides: Sums) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest effect size that depth alone can give normalised values that keep zeros.

    A mean can fall by as many standard deviations as the rate of detection can, at most.
    """
    thinning = Thinning.between(*sides)
    deep = np.clip(sides[thinning.deep].detected / sides[thinning.deep].n, 1e-9, _COMMON)
    shallow = 1 - (1 - deep) ** np.minimum(thinning.least, 1)
    most = (deep - shallow) / np.sqrt((deep * (1 - deep) + shallow * (1 - shallow)) / 2)
    return (0 * most, most) if thinning.deep == 0 else (-most, 0 * most)
