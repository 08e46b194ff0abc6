"""Normalising new counts to a reference's depth, although they cover other features."""

from dataclasses import dataclass, replace

import numpy as np

from .._blocks import Block, entries, reduce_rows, sum_columns, with_entries
from .names import numbered
from .normalize import Recipe
from .reading import Reading
from .table import Table

_MAX_ROWS = 2000


@dataclass(frozen=True)
class Panel:
    """All of a reference's features, and the mean part that each has in a row's depth.

    It is empty where the reference's values say nothing about depth.
    """

    var_names: np.ndarray
    levels: np.ndarray

    def shared_with(self, table: Table) -> np.ndarray:
        """The levels of those of its features that `table` has."""
        theirs = set(table.var_names)
        return self.levels[np.array([name in theirs for name in self.var_names], bool)]

    def places(self, names: np.ndarray) -> np.ndarray:
        """Where some of its features are. Those of one name come in the order of their levels."""
        order = np.argsort(self.levels, kind="stable")
        return order[numbered(self.var_names[order]).get_indexer(numbered(names))]


def fit_panel(table: Table, reading: Reading, recipe: Recipe) -> Panel:
    """Measure the panel of a reference."""
    if not recipe.base and (reading.scale != "log" or table.summary.minimum < 0):
        return Panel(table.var_names[:0], np.zeros(0, np.float32))
    rows, levels = table.sample(_MAX_ROWS), np.zeros(len(table.var_names))
    for block in table.blocks(rows):
        if recipe.depth == "geometric":
            parts = np.log1p(entries(block))
        else:
            parts = _unlogged(entries(recipe.apply(block)), reading.base)
        levels += sum_columns(block, np.fmax(parts, 0))
    return Panel(table.var_names, (levels / len(rows)).astype(np.float32))


def match_depth(panel: Panel, fitted: Recipe, table: Table, recipe: Recipe) -> Recipe:
    """`recipe` with a target that allows for the panel's features that `table` lacks."""
    geometric = recipe.depth == "geometric"
    if recipe.depth == "none" or geometric != (fitted.depth == "geometric"):
        return recipe
    common = panel.shared_with(table).astype(np.float64)
    if not common.any():
        return recipe
    if geometric:
        target = np.exp(common.mean() - panel.levels.mean(dtype=np.float64))
    elif fitted.depth == "total":
        target = fitted.target * common.sum() / panel.levels.sum(dtype=np.float64)
    else:
        target = common.sum()
    return replace(recipe, target=float(target), base=fitted.base or recipe.base)


def normalized_base(table: Table) -> float:
    """The base, if the table holds logs of depth-normalised amounts, which can be undone; otherwise 0."""
    if table.n_obs < 3 or table.summary.minimum < 0:
        return 0
    for base in (np.e, 2.0):
        blocks = table.blocks(table.sample(200))
        totals = np.concatenate([reduce_rows(b, np.fmax(_unlogged(entries(b), base), 0)) for b in blocks])
        if (totals := totals[totals > 0]).size and totals.std() < 0.02 * totals.mean():
            return base
    return 0


def with_least(block: Block, reading: Reading) -> tuple[Block, np.ndarray]:
    """Normalised or logged values as amounts, and each row's least above 0, which stands for one count."""
    block = unlog(block, reading.base if reading.scale == "log" else 0)
    return block, reduce_rows(block, np.where(entries(block) > 0, entries(block), np.inf), np.minimum)


def unlog(block: Block, base: float) -> Block:
    """Undo log(1 + x), unless `base` is 0."""
    return with_entries(block, _unlogged(entries(block), base)) if base else block


def _unlogged(values: np.ndarray, base: float) -> np.ndarray:
    return np.expm1(np.minimum(values, 40) * np.float32(np.log(base)))
