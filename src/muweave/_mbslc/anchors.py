"""Choosing the patients that all others are compared with."""

from collections.abc import Sequence

import numpy as np

from .kmeans import kmeans
from .omic import Joined, Omic

STRATEGIES = ("dea", "kmeans", "random", "all")
_MIN_PER_OMIC = 50


def choose_anchors(
    omics: Sequence[Omic], n_obs: int, count: int, strategy: str, rng: np.random.Generator
) -> np.ndarray:
    """The ascending numbers of `count` patients, and of more if a rarely measured omic would have too few."""
    if strategy == "all" or count >= n_obs:
        return np.arange(n_obs)
    joined = Joined(omics, n_obs)
    # `dea` amplifies rounding errors, so it gets ranks: on the variances, machines would pick differently.
    ranks = 1 + ((joined.x**2).sum(axis=1) / joined.has.sum(axis=1)).argsort(kind="stable").argsort()

    def pick(among: np.ndarray, count: int) -> np.ndarray:
        if strategy == "dea":
            return among[dea(ranks[among], count)]
        if strategy == "kmeans":
            return among[_near_centers(joined.x[among], count, rng)]
        return rng.choice(among, count, replace=False)

    chosen = np.zeros(n_obs, dtype=bool)
    chosen[pick(np.arange(n_obs), count)] = True
    for measured in joined.has.T:
        lacking = min(_MIN_PER_OMIC, count, measured.sum()) - (chosen & measured).sum()
        if lacking > 0:
            chosen[pick(np.flatnonzero(measured & ~chosen), lacking)] = True
    return np.flatnonzero(chosen)


def dea(spread: np.ndarray, count: int) -> np.ndarray:
    """The paper's alternating sampling: take the highest score, then lower the scores that are close to it.

    A step multiplies a score by 1 - 1 / (1 + r), where r is the root of its distance from the highest. Scores
    that tie with the highest, or underflow, reach 0, and the original scores are restored when all have.
    """
    picks = np.empty(count, dtype=np.intp)
    free = np.ones(len(spread), dtype=bool)
    score, root, ones = np.zeros(len(spread)), np.empty(len(spread)), np.ones(len(spread))
    for step in range(count):
        if score[best := score.argmax()] <= 0:
            score = np.where(free, spread + 1e-12, 0)
            best = score.argmax()
        picks[step], free[best] = best, False
        score /= score[best]
        np.sqrt(np.subtract(ones, score, out=root), out=root)
        root /= ones + root
        score *= root
    return picks


def _near_centers(x: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """A different row for each k-means center: the nearest that is still free."""
    lengths = (x**2).sum(axis=1)
    picks = np.empty(count, dtype=np.intp)
    for step, center in enumerate(kmeans(x, count, rng, n_starts=1)):
        picks[step] = (lengths - 2 * (x @ center)).argmin()
        lengths[picks[step]] = np.inf
    return picks
