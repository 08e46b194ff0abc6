"""A modality's matrix with its names, and the summaries that one pass over it gives."""

import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._blocks import Block, dense, entries, reduce_rows, row_blocks, stack, sum_columns, with_entries
from .._log import some
from .names import Names

MAX_FIT = 50_000  # observations that statistics and loadings come from
_CACHED_VALUES = 2**17


@dataclass(frozen=True)
class Summary:
    """What the raw values look like. `totals` and `peaks` are each row's sum and largest value.

    `minimum` is at most 0, and `peaks` at least 0, so that a sparse matrix's zeros need no visit.
    """

    minimum: float
    density: float
    n_missing: int
    totals: np.ndarray
    peaks: np.ndarray
    whole_rows: np.ndarray
    blank_rows: np.ndarray  # those that hold only NaN

    @property
    def whole(self) -> bool:
        """Whether every value is a whole number."""
        return bool(self.whole_rows.all())

    @cached_property
    def peak(self) -> float:
        """A typical row's largest value, which one outlier cannot move."""
        filled = self.peaks[self.peaks > 0]
        return float(np.median(filled)) if len(filled) else 0.0

    @property
    def maximum(self) -> float:
        """The largest value."""
        return float(self.peaks.max())


@dataclass(frozen=True)
class Moments:
    """For each feature: mean and variance without NaN, and the numbers of known and of non-zero values."""

    mean: np.ndarray
    variance: np.ndarray
    known: np.ndarray
    seen: np.ndarray


class Table:
    """The usable columns of a matrix, which is read in blocks and never changed.

    `notes` are what the user's object says about the values, for `reading.read`.
    """

    def __init__(
        self,
        x: Any,
        names: Names,
        name: str,
        obs_names: Any,
        exclude: Any = None,
        notes: Mapping | None = None,
    ) -> None:
        self.x = x.tocsr() if sp.issparse(x) else x  # once, since rows are read several times
        self.names, self.name, self.obs_names, self.notes = names, name, obs_names, notes or {}
        self.n_obs, self.all_names, self.zeros = x.shape[0], names.own, "measured"
        self.usable = np.ones(x.shape[1], bool) if exclude is None else ~np.asarray(exclude, dtype=bool)
        self.columns = np.flatnonzero(self.usable)
        self.var_names = self.all_names[self.columns]
        if not len(self.columns):
            raise ValueError(f"Modality {name!r} holds only controls. Leave it out with `mods=`.")

    def with_zeros(self, zeros: str) -> "Table":
        """The table in which a 0 is "measured", or "missing" and so read as NaN."""
        if zeros == self.zeros:
            return self
        table = Table(self.x, self.names, self.name, self.obs_names, ~self.usable, self.notes)
        table.zeros = zeros
        return table

    def blocks(self, rows: np.ndarray | None = None) -> Iterator[Block]:
        """Blocks of all rows, or of the sorted `rows`."""
        rows = None if rows is None or len(rows) == self.n_obs else rows
        blocks = row_blocks(self.x, rows, None if self.usable.all() else self.columns)
        return (
            blocks if self.zeros == "measured" else (np.where(b == 0, np.nan, b) for b in map(dense, blocks))
        )

    @cached_property
    def by_name(self) -> np.ndarray:
        """Row numbers, sorted by observation name."""
        return np.argsort(np.asarray(self.obs_names, dtype=str), kind="stable")

    def sample(self, size: int, rng: np.random.Generator | None = None) -> np.ndarray:
        """At most `size` sorted row numbers, which pick the same observations in any row order."""
        if size >= self.n_obs:
            return np.arange(self.n_obs)
        return np.sort(
            self.by_name[(rng or np.random.default_rng(0)).choice(self.n_obs, size, replace=False)]
        )

    def measured(self, rows: np.ndarray) -> np.ndarray:
        """Those of `rows` that hold more than NaN; all of them if none does."""
        blank = self.summary.blank_rows[rows]
        return rows if blank.all() else rows[~blank]

    def name_order(self, rows: np.ndarray) -> np.ndarray:
        """The permutation that sorts `rows` by observation name."""
        return np.argsort(np.argsort(self.by_name)[rows])

    def probe(self, size: int) -> np.ndarray:
        """A few raw rows, dense and in name order."""
        rows = self.sample(size)
        return stack([dense(block) for block in self.blocks(rows)])[self.name_order(rows)]

    @cached_property
    def layout(self) -> int:
        """A checksum of the feature names, in their order."""
        return zlib.crc32("\n".join(map(str, self.all_names)).encode())

    @cached_property
    def raw(self) -> Moments:
        """The moments of the raw values."""
        return moments(self.blocks(self.sample(MAX_FIT)))

    @cached_property
    def summary(self) -> Summary:
        """Look at every value once, and refuse infinite ones."""
        minimum, n_nonzero, n_missing = 0.0, 0, 0
        totals, peaks, whole, blank, infinite = [], [], [], [], []
        for block in self.blocks():
            values = entries(block)
            with np.errstate(invalid="ignore"):
                total = reduce_rows(block, values)
            infinite.append(np.zeros(len(total), bool))
            blank.append(np.zeros(len(total), bool))
            if not np.isfinite(total).all():
                infinite[-1] = reduce_rows(block, np.isinf(values)) > 0
                gaps = reduce_rows(block, np.isnan(values))
                blank[-1], n_missing = gaps == block.shape[1], n_missing + int(gaps.sum())
                values = np.where(np.isfinite(values), values, 0)
                total = reduce_rows(block, values)
            totals.append(total)
            peaks.append(np.maximum(reduce_rows(block, values, np.maximum), 0))
            minimum = min(minimum, values.min(initial=0))
            whole.append(reduce_rows(block, values != np.rint(values), np.logical_or) == 0)
            n_nonzero += int(np.count_nonzero(values != 0))
        if (bad := np.concatenate(infinite)).any():
            raise ValueError(
                f"Modality {self.name!r} has infinite values in {bad.sum()} rows: "
                f"{some(np.asarray(self.obs_names)[bad])}. Replace them with NaN or remove these "
                "observations; the logarithm of zero is the usual cause."
            )
        by_row = [np.concatenate(parts) for parts in (totals, peaks, whole, blank)]
        density = n_nonzero / (max(int((~by_row[-1]).sum()), 1) * len(self.columns))
        return Summary(float(minimum), density, n_missing, *by_row)


def in_cache(block: Block) -> Iterator[Block]:
    """A dense block in parts so small that several passes over one cost little more than the first."""
    if not isinstance(block, np.ndarray):
        return iter([block])
    step = max(32, _CACHED_VALUES // max(block.shape[1], 1))
    return (block[start : start + step] for start in range(0, len(block), step))


def moments(blocks: Iterable[Block]) -> Moments:
    """Accumulate the moments of each column."""
    n_rows, sums = 0, np.zeros((4, 1))
    for block in blocks:
        n_rows += block.shape[0]
        for part in in_cache(block):
            values, ones = entries(part).astype(np.float64), np.ones(part.shape[0])
            total = ones @ with_entries(part, values)
            missing = np.zeros_like(total)
            if np.isnan(total).any():
                gaps = np.isnan(values)
                values[gaps] = 0
                total, missing = sum_columns(part, values), sum_columns(part, gaps)
            seen = sum_columns(part, values != 0)
            squares = ones @ with_entries(part, np.square(values, out=values))
            sums = sums + np.array([total, squares, missing, seen])
    known = n_rows - sums[2]
    mean, square = sums[:2] / np.maximum(known, 1)
    variance = square - mean**2
    variance[variance <= 1e-12 * square] = 0  # rounding error of a constant
    # Single precision hides the order of summation, so that ties stay ties.
    return Moments(mean.astype(np.float32), variance.astype(np.float32), known, sums[3])
