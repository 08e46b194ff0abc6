"""Fitting a projection: normalise, select, scale, decompose."""

from collections.abc import Iterable

import numpy as np
import scipy.sparse as sp

from .._blocks import Block, dense, row_blocks, row_sizes, stack
from .._checks import Seed, whole_or_none
from .._log import logger
from .._threads import in_threads
from .artifacts import lone
from .depth import fit_panel
from .gaps import filled
from .loading import leveled
from .pca import principal_axes
from .projection import Projection, drift, size_limits
from .scaling import Scaling, fit_scaling
from .selection import select
from .table import MAX_FIT, moments
from .values import Values

_N_COMPS = 50
_N_COMPS_BULK = 30
_MAX_FIT_LONG = 20_000  # observations, where each has many values
_SPARSE_BELOW = 0.25  # share of non-zero values
_TRACKS_DEPTH = 0.75  # correlation


def fit(values: Values, *, n_comps: int | None = None, rng: Seed = 0) -> tuple[Projection, np.ndarray]:
    """Fit a projection, and return it with the scores of all rows.

    There are fewer than `n_comps` components where the data have a lower rank. Rows that hold only NaN
    play no part, and score exactly 0.
    """
    n_comps = whole_or_none("n_comps", n_comps, 1)
    table, reading, recipe = values.table, values.reading, values.recipe
    summary, kind, bulk = table.summary, reading.kind, reading.bulk
    rows = table.measured(
        table.sample(_MAX_FIT_LONG if bulk or kind == "chromatin" else MAX_FIT, np.random.default_rng(rng))
    )

    fills = None if values.gaps is None else values.gaps.fills()
    untouched = not recipe.base and values.profile is None and fills is None and len(rows) == table.n_obs
    normalized = values.blocks(rows) if reading.bulk else in_threads(recipe.apply, table.blocks(rows))
    stats = table.raw if untouched else moments(filled(block, fills) for block in normalized)
    columns = select(table, stats, reading)
    lsi = kind == "chromatin" and bool(recipe.base) and not bulk
    weights = np.asarray(len(rows) / stats.seen[columns] if lsi else [], dtype=np.float32)

    # From here on names set the order and the values set the storage, so neither affects the rounding.
    order = table.name_order(rows)
    sparse = not bulk and summary.density < _SPARSE_BELOW
    profile = None if values.profile is None else values.profile[columns]
    fills = None if fills is None else fills[:, columns]
    low = np.zeros(len(columns), bool) if fills is None else ~np.isnan(fills[0])
    parts = in_threads(
        lambda b: filled(leveled(recipe.apply(b, columns, weights), profile), fills), table.blocks(rows)
    )
    matrix = _gather(parts, order, len(columns), sparse=sparse)
    common = lsi or reading.calls or reading.scale == "embedding"
    scaling = fit_scaling(matrix, robust=bulk, common=common)
    matrix, offset = _standardized(matrix, scaling)
    mean = (matrix.sum(axis=0, dtype=np.float64) / len(rows)).astype(np.float32)

    wanted = n_comps or (
        len(columns) if reading.scale == "embedding" else _N_COMPS_BULK if bulk else _N_COMPS
    )
    loadings, variances = principal_axes(matrix, mean, wanted + lsi, rough=bulk)
    whole = len(rows) == table.n_obs
    scores = matrix @ loadings - mean @ loadings if whole or lsi else np.empty(0)
    sizes = np.concatenate([*in_threads(lambda block: row_sizes(block, -mean), row_blocks(matrix))])
    kept = np.arange(len(variances))
    if lsi:
        kept = _without_depth(scores, summary.totals[rows[order]])[:wanted]

    nonempty = summary.peaks > 0
    own = moments(row_blocks(matrix)).variance.astype(np.float64) if bulk and reading.calls else None
    projection = Projection(
        name=table.name,
        reading=reading,
        recipe=recipe,
        var_names=table.var_names[columns],
        columns=table.columns[columns],
        n_vars=len(table.var_names),
        panel=fit_panel(table, reading, recipe),
        aliased=table.names if table.names.aliases else None,
        n_obs=len(rows),
        layout=table.layout,
        excluded=table.all_names[~table.usable],
        gaps=(stats.known[columns] < len(rows)) | low,
        weights=weights,
        scaling=scaling,
        common=common,
        mean=mean + offset,
        axes=loadings,
        axis_variances=variances,
        kept=kept,
        noise=_noise(sizes, variances / len(columns)),
        size_limits=size_limits(sizes),
        whole=float(summary.whole_rows[nonempty].mean()) if nonempty.any() else 1.0,
        signed=summary.minimum < 0,
        peaks=np.array([summary.peaks[nonempty].min(initial=summary.maximum), summary.maximum]),
        drift_limits=size_limits(drift(dense(matrix), mean, scaling.center)) if bulk else None,
        profile=profile,
        fills=fills,
        lone=None if own is None else lone(own, len(rows), loadings, variances),
    )
    logger.info(projection.describe())
    if summary.n_missing:
        dropped = int((stats.known < stats.known.max() / 2).sum())
        n_filled = int((len(rows) - stats.known[columns]).sum())
        logger.info(
            f"{table.name}: {summary.n_missing:,} values are missing; dropped {dropped:,} mostly missing "
            f"features and filled {n_filled:,} values with their feature's mean. "
            f"Those of {low.sum():,} features that groups of patients lack count as low."
        )
    if not whole:
        return projection, projection.score_table(table, columns)
    return projection, np.ascontiguousarray(scores[np.argsort(order)][:, kept], dtype=np.float32)


def _gather(parts: Iterable[Block], order: np.ndarray, width: int, *, sparse: bool) -> Block:
    """Blocks of rows as one new matrix, with its rows in `order`."""
    if sparse:
        matrix = stack([sp.csr_array(part) for part in parts])[order]
        matrix.sort_indices()
        return matrix
    matrix, places = np.empty((len(order), width), np.float32), np.argsort(order)
    for part in parts:
        matrix[places[: part.shape[0]]], places = dense(part), places[part.shape[0] :]
    return matrix


def _standardized(matrix: Block, scaling: Scaling) -> tuple[Block, np.ndarray]:
    """`scaling.split`, block by block; a dense matrix is overwritten."""
    if isinstance(matrix, np.ndarray):
        for block in row_blocks(matrix):
            block[:] = scaling.standardize(block)
        return matrix, np.zeros_like(scaling.center)
    parts = list(in_threads(scaling.split, row_blocks(matrix)))
    return stack([part for part, _ in parts]), parts[0][1]


def _noise(sizes: np.ndarray, explained: np.ndarray) -> float:
    """The variance per feature that the axes will miss in new rows, which is more than in the fitted ones."""
    n_obs, total = len(sizes), np.mean(sizes**2)
    left_over = max(total - explained.sum() * (1 - 1 / n_obs), 0)
    return float(min(total, left_over * (n_obs + len(explained)) / (n_obs - len(explained))))


def _without_depth(scores: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Component numbers, less the one that tracks sequencing depth, if any does."""
    depth = np.log1p(totals) - np.log1p(totals).mean()
    likeness = np.abs(depth @ scores) / (np.linalg.norm(scores, axis=0) * np.linalg.norm(depth) + 1e-12)
    components = np.arange(scores.shape[1])
    if len(components) > 1 and likeness.max() > _TRACKS_DEPTH:
        return np.delete(components, likeness.argmax())
    return components
