"""A matrix's normalised values, for components, marker tests and figures alike."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from .._blocks import Block, by_column, by_row, dense, entries, stack, take_columns, with_entries
from .amounts import are_whole
from .depth import with_least
from .gaps import MOST_ROWS, Gaps
from .loading import leveled, median_profile
from .normalize import choose_recipe
from .reading import UNNORMALIZED, Reading
from .scaling import MAX_FENCED, fences
from .table import Table


class Values:
    """A `table` with its `reading`, and the `recipe` that this calls for."""

    def __init__(self, table: Table, reading: Reading) -> None:
        self.table, self.reading = table.with_zeros(reading.zeros), reading
        self.recipe = choose_recipe(self.table, reading)
        # The base of the normalised values, if they are logarithms of amounts.
        self.log_base = reading.base if self.recipe.base or reading.scale == "log" else None

    @cached_property
    def profile(self) -> np.ndarray | None:
        """What patients are leveled to if they were loaded unevenly. Proteins' log ratios count as logs."""
        reading = self.reading
        protein = reading.kind == "protein" or reading.zeros == "missing"
        logged = self.log_base is not None or (protein and reading.scale in ("z-scores", "continuous"))
        return median_profile(self.table, self.recipe, protein=protein) if reading.bulk and logged else None

    @cached_property
    def gaps(self) -> Gaps | None:
        """Patients' missing values, if they follow low abundance."""
        table = self.table
        if not (self.reading.bulk and self.log_base and table.summary.n_missing):
            return None
        rows = table.measured(table.sample(MOST_ROWS))
        x = np.concatenate([dense(block) for block in self.blocks(rows)])[table.name_order(rows)]
        return Gaps.of(x, int((~table.summary.blank_rows).sum()))

    def blocks(
        self, rows: np.ndarray | None = None, columns: np.ndarray | None = None, *, fenced: bool = False
    ) -> Iterator[Block]:
        """Blocks of the sorted `rows`, of all features or `columns`. If `fenced`, outliers are clipped."""
        for block in self.table.blocks(rows):
            if self.profile is None:
                block = self.recipe.apply(block, columns)
            else:
                block = leveled(self.recipe.apply(block), self.profile)
                block = block if columns is None else take_columns(block, columns)
            if fenced and self.reading.scale in ("z-scores", "continuous"):
                limits = self._fences if columns is None else take_columns(self._fences, columns)
                low, high = (by_column(block, limit) for limit in limits)
                block = with_entries(block, np.clip(entries(block), low, high))
            yield block

    def counts(self, rows: np.ndarray) -> Iterator[Block]:
        """Blocks of counts. Normalised or logged ones are taken back: a row's least value was one count."""
        for block in self.table.blocks(rows):
            if self.reading.scale != "counts":
                block, least = with_least(block, self.reading)
                block = with_entries(
                    block, entries(block) / by_row(block, np.where(least > 0, least, 1).astype(np.float32))
                )
            yield block

    @cached_property
    def has_counts(self) -> bool:
        """Whether `counts` gives whole numbers whose total is a sequencing depth."""
        reading, table = self.reading, self.table
        if reading.kind in UNNORMALIZED or len(table.var_names) < 2 or table.summary.minimum < 0:
            return False
        if reading.scale not in ("linear", "log"):
            return reading.scale == "counts"
        return are_whole(np.concatenate([entries(block).ravel() for block in self.counts(table.sample(200))]))

    @cached_property
    def _fences(self) -> np.ndarray:
        """Z-scores of unlogged amounts reach thousands. Zero stays inside, so that sparse zeros agree."""
        rows = self.table.sample(max(100, min(MAX_FENCED, 2 * 10**7 // len(self.table.var_names))))
        low, high = fences(dense(stack(list(self.table.blocks(rows)))))
        return np.array([np.minimum(low, 0), np.maximum(high, 0)], np.float32)
