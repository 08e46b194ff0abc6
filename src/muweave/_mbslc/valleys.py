"""Whether rows thin out between centers.

The tests count rows in three equal bins: one around each of two centers, and one between them. In a normal,
even or any other log-concave density, the middle holds at least the others' geometric mean.
"""

from itertools import combinations

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.special import betainc

from .kmeans import best_cut, kmeans

_EDGES = np.linspace(-0.25, 1.25, 4)  # the centers are at 0 and 1
_MANY = 8  # centers, for groups that outnumber the dimensions
_DOUBT = 0.05  # a p-value that leaves open whether there is a valley


def valley_pvalue(x: np.ndarray, *, peaked: bool = False) -> float:
    """A binomial test for a valley between the two k-means centers of the values `x`.

    If their density may be `peaked`, the middle holds at least the lesser of the others. One or two outliers
    make no hump.
    """
    if len(x) < 2:
        return 1.0
    x = np.sort(x)
    cut = best_cut(x)[0]
    low, high = x[:cut].mean(), x[cut:].mean()
    left, middle, right = np.diff(np.searchsorted(x, low + (high - low) * _EDGES))
    least = min(left, right) if peaked else np.sqrt(left * right)
    return float(_thinner(middle, least)) if min(left, right) > 2 else 1.0


def survey(x: np.ndarray, rng: np.random.Generator) -> tuple[float, bool]:
    """For rows in a few dimensions: the p-value of a valley, and whether they are shown to have none.

    They have none if no pair of k-means centers hints at one. With about as many centers as a pyramid has
    corners, all pairs together must not either, and must rule out valleys of half the density, as there are
    between Gaussians 4 standard deviations apart.
    """
    d, pvalues, filled = x.shape[1], [], True
    if not d or len(x) < 2 * max(_MANY, d + 1):
        return 1.0, False
    for k in sorted({max(2, d), d + 1, _MANY}):
        centers = kmeans(x, k, rng, n_starts=4)
        left, middle, right = _bins(x, centers)
        ends, least = np.sqrt(left * right), np.minimum(left, right)
        pvalues += list(np.where(least > 2, _thinner(middle, least), 1)[_adjacent(centers)])
        filled &= len(ends) * _thinner(middle, ends).min() > _DOUBT
        if k - d in (0, 1):
            between, around = middle.sum(), ends.sum()
            filled &= _thinner(between, around) > _DOUBT > betainc(between + 1e-9, 2 * around + 1, 1 / 5)
    return min(1.0, len(pvalues) * float(min(pvalues))), bool(filled)


def _thinner(middle: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The chance of so few rows in the middle bin, if it is as dense as two that hold `ends` each."""
    return betainc(2 * ends + 1e-9, middle + 1, 2 / 3)


def _adjacent(centers: np.ndarray) -> np.ndarray:
    """Which pairs the shortest tree through the centers joins. Others may cut across a gradient's bend."""
    lengths = np.triu(1 + np.linalg.norm(centers[:, None] - centers, axis=2), 1)  # 0 would mean no edge
    return minimum_spanning_tree(lengths).toarray()[np.triu_indices(len(centers), 1)] > 0


def _bins(x: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """3 x pairs of centers: the counts along each pair's line, of the rows that no third center claims.

    One that lies between the two claims the rows whose squared distance to it is below the mean of theirs.
    The rest fill a convex region, within which a log-concave density is still log-concave along the line.
    """
    squares = ((np.vstack([centers, x])[:, None] - centers) ** 2).sum(axis=2).T
    k, counts = len(centers), []
    for a, b in combinations(range(k), 2):
        along = 0.5 + (squares[a] - squares[b]) / (2 * squares[a, b] + 1e-12)
        between = (np.abs(along[:k] - 0.5) < 0.5) & (squares[a, :k] > 0) & (squares[b, :k] > 0)
        own = squares[a] + squares[b] <= 2 * squares[between].min(axis=0, initial=np.inf)
        counts.append(np.diff(np.searchsorted(np.sort(along[k:][own[k:]]), _EDGES)))
    return np.array(counts).T
