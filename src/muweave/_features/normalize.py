"""Bringing raw values to the scale on which they are analysed."""

from dataclasses import dataclass

import numpy as np

from .._blocks import Block, by_column, by_row, entries, reduce_rows, take_columns, with_entries
from .reading import MAX_LOG, Reading
from .table import Table

_CLEAR_OF_ONE = 64


@dataclass(frozen=True)
class Recipe:
    """A transform of each row: log(1 + `target` x / depth) to the base `base`, or none if `base` is 0.

    `depth` is the row's "total", its "geometric" mean (the centered log ratio), or "none".
    """

    depth: str = "none"
    target: float = 1.0
    base: float = 0.0

    def __str__(self) -> str:
        if not self.base:
            return "none"
        log = "log2(1 + x)" if self.base == 2 else "log1p"
        steps = {
            "none": log if self.target == 1 else f"times {self.target:g}, {log}",
            "total": f"depth to {self.target:g}, {log}",
            "geometric": "centered log ratio",
        }
        return steps[self.depth]

    def depths(self, block: Block) -> np.ndarray:
        """What each row is divided by."""
        if self.depth == "none":
            return np.ones(block.shape[0])
        values = np.fmax(entries(block), 0)
        if self.depth == "geometric":
            return np.exp(reduce_rows(block, _log1p(values)) / block.shape[1])
        totals = reduce_rows(block, values)
        return np.where(totals > 0, totals, 1)

    def apply(
        self,
        block: Block,
        columns: np.ndarray | None = None,
        weights: np.ndarray | None = None,
        depths: np.ndarray | None = None,
    ) -> Block:
        """Transform a block and keep `columns`, whose `weights` multiply them before the logarithm."""
        part = block if columns is None else take_columns(block, columns)
        if not self.base:
            return part
        factors = self.target / (self.depths(block) if depths is None else depths)
        values = entries(part) * by_row(part, factors.astype(np.float32))
        if weights is not None and len(weights):
            values *= by_column(part, weights)
        values = _log1p(values)
        if self.base != np.e:
            values *= np.float32(1 / np.log(self.base))
        return with_entries(part, values)


def _log1p(x: np.ndarray) -> np.ndarray:
    """`np.log1p`, which is several times slower than `np.log` on most processors. `x` is overwritten."""
    total = x + 1
    x -= total - 1  # what the sum has lost to rounding
    x /= total
    x += np.log(total, out=total)
    return x


def choose_recipe(table: Table, reading: Reading) -> Recipe:
    """Counts and other linear amounts are normalised and logged; all else stays as it is."""
    scale, base, bulk, summary = reading.scale, reading.base, reading.bulk, table.summary
    if scale not in ("counts", "linear"):
        return Recipe()
    if reading.kind == "protein" and not bulk:
        return Recipe("geometric", 1.0, base)
    totals = summary.totals[summary.totals > 0]
    if not len(totals) or len(table.var_names) == 1:
        return Recipe("none", 1.0, base)
    typical, unit = float(np.float32(np.median(totals))), _unit(table, reading) if scale == "linear" else 1.0
    if not bulk:
        return Recipe("total", typical * unit, base)
    # Bulk TPM, FPKM and intensities come normalised. Estimated counts do not, and their totals show it.
    if scale == "linear" and (summary.peak <= MAX_LOG or np.median(np.abs(np.log(totals / typical))) < 0.2):
        return Recipe("none", unit, base)
    return Recipe("total", typical * unit if scale == "linear" else min(typical, 1e6), base)


def _unit(table: Table, reading: Reading) -> float:
    """The power of 2 to multiply small amounts by, since log(1 + x) leaves values far below 1 as they are.

    The least values become like one count; in patients far more, if no measured 0 needs the 1.
    """
    peak, intensities = table.summary.peak, reading.kind == "protein" or reading.zeros == "missing"
    if peak > MAX_LOG and not intensities:
        return 1.0
    x = table.probe(30)
    if not (x > 0).any():
        return 1.0
    if reading.bulk:
        measured = reading.zeros == "measured" and (x == 0).any()
        short = (1 if measured else _CLEAR_OF_ONE) / np.quantile(x[x > 0], 0.01)
    else:
        short = min(MAX_LOG / peak, 1 / np.median(np.where(x > 0, x, np.inf).min(axis=1).clip(max=peak)))
    return float(2 ** max(np.floor(np.log2(short)), 0))
