"""What few counts do to a spot's components, which is no tissue.

The mean logarithm of a gene falls with the depth, although the counts were normalised. That fall is predicted
and not regressed out, so tissue that happens to be sequenced more deeply keeps its own genes.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from .._blocks import Block, entries, reduce_rows
from .adapt import respelled
from .artifacts import expected_log
from .depth import with_least
from .projection import Projection
from .reading import Reading
from .table import Table

_DEEP = 1e7  # counts, at which no gene is short of them


@dataclass(frozen=True)
class DepthEffect:
    """The components of the average spot, as it is sequenced to each of several depths."""

    log_depths: np.ndarray
    scores: np.ndarray

    @classmethod
    def of(cls, projection: Projection, depths: np.ndarray) -> "DepthEffect | None":
        """The effect in spots of these `depths`, if the values are or may have been counts of RNA."""
        panel, scaling, log_base = projection.panel, projection.scaling, np.log(projection.reading.base)
        if projection.reading.kind != "rna" or len(panel.levels) < 2:
            return None
        levels = panel.levels[panel.places(projection.var_names)].astype(np.float64) + 1e-6
        log_depths = np.linspace(0, np.log(_DEEP), 50)
        one = panel.levels.sum(dtype=np.float64) / np.exp(log_depths)[:, None]  # a count, once normalised
        shares = _interpolation(np.log(depths), log_depths).mean(axis=0)
        logs = _mean_logs(levels, one, shares, scaling.center * log_base)
        chance = np.exp(-(expected := levels / one))
        for count in (1, 2):  # of a rare gene, these lie beyond its clip
            chance *= expected / count
            logs -= chance * np.maximum(np.log1p(count * one) - scaling.upper * log_base, 0)
        scores = (logs - shares @ logs) / (log_base * scaling.scale) @ projection.loadings
        return cls(log_depths, scores.astype(np.float32))

    def at(self, depths: np.ndarray) -> np.ndarray:
        """The effect at each depth."""
        return _interpolation(np.log(depths), self.log_depths) @ self.scores


def _mean_logs(levels: np.ndarray, one: np.ndarray, shares: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """Depths x genes. A gene takes the dispersion that gives its `observed` mean at the depths' `shares`."""
    knots = np.linspace(np.log(levels.min()), np.log(2 * levels.max()), 30)
    tables = np.array([expected_log(np.exp(knots), one, each) for each in np.geomspace(0.02, 50, 12)])
    between = _interpolation(np.log(levels), knots)
    falls, logs = tables - np.log1p(np.exp(knots)), np.tile(np.log1p(levels), (len(one), 1))
    best = np.abs(between @ (shares @ falls).T + (logs[0] - observed)[:, None]).argmin(axis=1)
    for choice, fall in enumerate(falls):
        logs[:, best == choice] += fall @ between[best == choice].T
    return logs


def _interpolation(x: np.ndarray, knots: np.ndarray) -> sp.csr_array:
    """The matrix that takes values at the `knots` to values at `x`."""
    place = np.interp(x, knots, np.arange(len(knots)))
    below = np.minimum(place.astype(np.int32), len(knots) - 2)
    weights, columns = np.c_[below + 1 - place, place - below].astype(np.float32), np.c_[below, below + 1]
    return sp.csr_array((weights.ravel(), columns.ravel(), 2 * np.arange(len(x) + 1)), (len(x), len(knots)))


def depths_of(projection: Projection, table: Table, reading: Reading) -> np.ndarray:
    """Each row's counts, if it had all of the projection's features.

    Among normalised values, the least in a row that has zeros stands for one count.
    """
    panel, covered = projection.panel, 1.0
    if table.layout != projection.layout and panel.levels.any():
        table = respelled(projection, table)
        covered = panel.shared_with(table).sum() / panel.levels.sum()

    def of(block: Block) -> np.ndarray:
        if reading.scale == "counts":
            return reduce_rows(block, np.fmax(entries(block), 0))
        block, least = with_least(block, reading)
        totals = reduce_rows(block, np.fmax(entries(block), 0))
        least[reduce_rows(block, entries(block) > 0) == block.shape[1]] = 0
        return np.divide(totals, least, out=_DEEP * (totals > 0), where=least > 0)

    return np.concatenate([of(block) for block in table.blocks()]) / covered
