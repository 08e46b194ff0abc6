"""Clipping, centering and scaling each feature."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp

from .._blocks import Block, by_column, dense, row_blocks, with_entries
from .table import Table, in_cache, moments

MAX_FENCED = 2000  # rows that are enough to tell where outliers begin
_ROUNDING = 1e-3
_CLIP_BULK = 3
_CLIP_SPATIAL = 10  # a marker of a rare domain lies far from its mean


@dataclass(frozen=True)
class Scaling:
    """Per feature: z = (clip(value, `lower`, `upper`) - `center`) / `scale`, and 0 where it is missing."""

    lower: np.ndarray
    upper: np.ndarray
    center: np.ndarray
    scale: np.ndarray

    def __getitem__(self, features: np.ndarray) -> "Scaling":
        return Scaling(
            self.lower[features], self.upper[features], self.center[features], self.scale[features]
        )

    def standardize(self, block: Block) -> np.ndarray:
        """Dense z-values."""
        z = np.maximum(dense(block), self.lower)
        np.minimum(z, self.upper, out=z)
        z -= self.center
        z /= self.scale
        if np.isnan(z.max(initial=0)):
            z[np.isnan(z)] = 0
        return z

    def split(self, block: Block) -> tuple[Block, np.ndarray]:
        """Z-values as a matrix, sparse if the block is, plus one row that is added to each of its rows."""
        if isinstance(block, np.ndarray):
            return self.standardize(block), np.zeros_like(self.center)
        at_zero = np.clip(0, self.lower, self.upper)
        values = np.minimum(block.data, by_column(block, self.upper))
        if at_zero.any() or block.data.min(initial=0) != 0:
            np.maximum(values, by_column(block, self.lower), out=values)
            values = np.where(np.isnan(values), by_column(block, self.center), values)
            values -= by_column(block, at_zero)
        values /= by_column(block, self.scale)
        return with_entries(block, values), (at_zero - self.center) / self.scale


def fit_scaling(x: Block, *, robust: bool, common: bool) -> Scaling:
    """Scale to unit variance, each feature alone or, if `common`, all by one factor.

    `robust` first clips outliers, so that they do not set the scale, and then clips more tightly.
    """
    unfenced = np.array(-np.inf, np.float32), np.array(np.inf, np.float32)
    floor, ceiling = fences(dense(x)[:: 1 + x.shape[0] // MAX_FENCED]) if robust else unfenced
    stats = moments(_clipped(x, floor, ceiling) if robust else row_blocks(x))
    spread = np.sqrt(stats.variance)
    scale = np.full_like(spread, np.sqrt(stats.variance.mean(dtype=np.float64))) if common else spread
    reach = np.maximum(spread, scale) * (_CLIP_BULK if robust and not common else _CLIP_SPATIAL)
    lower, upper = np.maximum(stats.mean - reach, floor), np.minimum(stats.mean + reach, ceiling)
    return Scaling(lower, upper, stats.mean, np.where(scale > 0, scale, 1))


def _clipped(x: Block, floor: np.ndarray, ceiling: np.ndarray) -> Iterator[np.ndarray]:
    for block in row_blocks(x):
        for part in in_cache(block):
            yield np.minimum(raised := np.maximum(dense(part), floor), ceiling, out=raised)


def fences(x: np.ndarray, margin: float = 2, few: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Where outliers begin: `margin` ranges beyond all but a `few` values at each end, by default 2.5%.

    A column in which that range is 0 has none.
    """
    ordered = x.T.copy()
    ordered.sort(axis=1)
    last = np.full(len(ordered), len(x) - 1)
    if np.isnan(ordered[:, -1]).any():
        last = np.maximum(last - np.isnan(ordered).sum(axis=1), 0)
    tail = np.where(last >= 4, few or np.ceil(0.025 * last), 0).astype(int)
    low, high = (ordered[np.arange(len(ordered)), rank] for rank in (tail, last - tail))
    reach = np.where(high > low, margin * (high - low), np.inf)
    return np.nan_to_num(low) - reach, np.nan_to_num(high) + reach


def undone(var: pd.DataFrame, table: Table) -> sp.csr_array | None:
    """The inverse of `scanpy.pp.scale`, which notes each feature's mean and spread, if these still hold."""
    summary = table.summary
    if not {"mean", "std"} <= set(var) or var["mean"].dtype.kind != "f" or var["std"].dtype.kind != "f":
        return None
    spread, mean = var["std"].to_numpy(np.float32), var["mean"].to_numpy(np.float32) * (summary.minimum < 0)
    parts, unnoted = [], ~np.isfinite(spread + mean)  # as are features that were joined on since
    for z in map(dense, row_blocks(table.x)):
        if not np.isnan(z[:, unnoted & table.usable]).all():
            return None
        x = z * spread + mean
        if (x < -_ROUNDING).any():
            return None
        x[x < _ROUNDING] = 0
        # What was clipped from above was at least one count, which is the row's least other value.
        clipped = z >= np.float32(summary.maximum)
        least = np.where(clipped | (x == 0), np.inf, x).min(axis=1, keepdims=True)
        parts.append(sp.csr_array(np.where(clipped & np.isfinite(least), np.maximum(x, least), x)))
    return sp.vstack(parts, format="csr")
