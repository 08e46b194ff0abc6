"""Projecting new data as a whole in a reference's terms: which features, which transform, whose statistics.

This is for sections, and for a cohort with the reference's mix of subtypes. `single` takes other patients.
"""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from .._blocks import Block, dense, row_sizes, stack, take_columns
from .._log import logger, some, warn
from .depth import match_depth, normalized_base, unlog
from .gaps import filled
from .loading import leveled
from .names import Names
from .normalize import Recipe, choose_recipe
from .projection import Projection
from .reading import Reading, declared, is_logged, read
from .scaling import Scaling, fit_scaling
from .table import Table, moments

MIN_OVERLAP = 0.2
MIN_COHORT = 8  # fewer observations than this cannot give a feature's mean and spread
_MAX_VALUES = 2 * 10**7  # in the sample that is compared with the reference


@dataclass(frozen=True)
class Projected:
    """New observations in a projection's space.

    `overlap` is the share of the projection's features that they have. `rescaled` says that they are centered
    on their own means. `misfit` is each row's distance from the components' span, about 1 in the reference.
    `refused` marks the patients whose scores are not to be used.
    """

    scores: np.ndarray
    misfit: np.ndarray
    overlap: float
    reading: Reading
    rescaled: bool
    refused: np.ndarray | None = None


@dataclass(frozen=True)
class _Route:
    """How to get z-values of the reference's features `shared` from the `columns` of a new `table`."""

    table: Table
    shared: np.ndarray
    columns: np.ndarray
    reading: Reading
    base: float  # of a logarithm to undo first, or 0
    recipe: Recipe
    weights: np.ndarray
    profile: np.ndarray | None
    fills: np.ndarray | None
    scaling: Scaling
    rescaled: bool

    def normalize(self, block: Block) -> Block:
        """The shared features of a raw block, on the analysis scale."""
        block = self.recipe.apply(unlog(block, self.base), self.columns, self.weights)
        return filled(leveled(block, self.profile), self.fills)


def project(reference: Projection, table: Table, *, rescale: bool = False) -> Projected:
    """The scores of new observations, standardised anew if they are on another scale or if `rescale`."""
    route = _route(reference, table, rescale)
    axes, overlap = reference.axes[route.shared], len(route.shared) / len(reference.var_names)
    products, sizes = [], []
    for block in route.table.blocks():
        matrix, offset = route.scaling.split(route.normalize(block))
        offset = offset - reference.mean[route.shared]
        products.append(matrix @ axes + offset @ axes)
        sizes.append(row_sizes(matrix, offset))
    product = np.concatenate(products)
    product[route.table.summary.blank_rows] = 0
    scores, misfit = reference.place(product, np.concatenate(sizes), route.shared)
    logger.info(
        f"{table.name}: has {len(axes):,} of the reference's {len(reference.var_names):,} features "
        f"({overlap:.0%}); values read as {route.reading.scale}; transform: {route.recipe}"
        f"{'; standardised anew' if route.rescaled else ''}."
    )
    return Projected(scores, misfit, overlap, route.reading, route.rescaled)


def standardize(reference: Projection, table: Table) -> np.ndarray:
    """Dense, centered z-values of the reference's selected features; 0 for those that the table lacks."""
    route = _route(reference, table)
    known = np.concatenate([route.scaling.standardize(route.normalize(b)) for b in route.table.blocks()])
    z = np.zeros((table.n_obs, len(reference.var_names)), np.float32)
    z[:, route.shared] = known - reference.mean[route.shared]
    return z


def respelled(reference: Projection, table: Table) -> Table:
    """The table under the reference's names, without the features that it left out of its depth."""
    names = table.names.respelled(reference.names)
    known, controls = set(reference.panel.var_names), set(reference.excluded) - set(reference.var_names)
    by_panel = not known.isdisjoint(names)
    exclude = np.array([name not in known if by_panel else name in controls for name in names])
    return Table(table.x, Names(names), table.name, table.obs_names, exclude, table.notes)


def _route(reference: Projection, table: Table, rescale: bool = False) -> _Route:
    table, shared, candidates = matched(reference, table)
    require_overlap(reference, table, len(shared))
    fitted, reading = reference.reading, _reading(reference, table)
    table, recipe, base = table.with_zeros(reading.zeros), reference.recipe, 0.0
    if reading.scale == "log" and recipe.depth == "total":
        base = normalized_base(table) or reading.log_base
    if reading.scale == fitted.scale == "log" and 0 < reading.log_base != fitted.log_base > 0:
        recipe, base = Recipe(base=fitted.log_base), reading.log_base
    elif reading.scale != fitted.scale and not base:
        recipe = choose_recipe(table, replace(reading, log_base=fitted.log_base))
    recipe = match_depth(reference.panel, reference.recipe, table, recipe)

    rows = table.measured(table.sample(max(500, min(5000, _MAX_VALUES // len(shared)))))
    wanted = np.unique(np.concatenate(candidates))
    blocks = (unlog(block, base) for block in table.blocks(rows))
    parts = [(take_columns(block, wanted), recipe.depths(block)) for block in blocks]
    raw, depths = stack([part for part, _ in parts]), np.concatenate([depth for _, depth in parts])
    repeated = any(len(own) > 1 for own in candidates)  # the means matter only then
    stats = moments([recipe.apply(raw, depths=depths) if repeated else raw])
    columns = _pair(reference, shared, candidates, dict(zip(wanted, stats.mean, strict=True)))
    # A column of NaN is how a joined table lacks a feature, unless the reference too had gaps there.
    measured = (columns >= 0) & ((stats.known[np.searchsorted(wanted, columns)] > 0) | reference.gaps[shared])
    shared, columns = shared[measured], columns[measured]
    require_overlap(reference, table, len(shared))

    raw = take_columns(raw, np.searchsorted(wanted, columns))
    weights = reference.weights[shared] if len(reference.weights) else reference.weights
    profile = None if reference.profile is None else reference.profile[shared]
    sample = leveled(recipe.apply(raw, weights=weights, depths=depths), profile)
    fills = None if reference.fills is None else reference.fills[:, shared]
    if fills is not None and rescale:  # on the cohort's own level
        fills = fills + np.nanmedian(dense(sample) - fills[1])
    sample = filled(sample, fills)

    scaling, rescale = reference.scaling[shared], rescale or _on_another_scale(reference, shared, sample)
    if rescaled := rescale and len(rows) >= MIN_COHORT:
        sample = dense(sample) if fitted.bulk else sample
        scaling = fit_scaling(sample, robust=fitted.bulk, common=reference.common)
    elif rescale:
        warn(
            f"The values of modality {table.name!r} lie outside the reference's range, and {table.n_obs} "
            f"observations are too few to rescale. If they come from another platform, pass at least "
            f"{MIN_COHORT} together."
        )
    return _Route(table, shared, columns, reading, base, recipe, weights, profile, fills, scaling, rescaled)


def matched(reference: Projection, table: Table) -> tuple[Table, np.ndarray, list[list[int]]]:
    """The table under the reference's names, the features that they share, and the columns of each."""
    table = respelled(reference, table)
    if table.layout == reference.layout and table.usable[reference.columns].all():
        positions = np.searchsorted(table.columns, reference.columns)
        return table, np.arange(len(positions)), [[position] for position in positions]
    where = defaultdict(list)
    for column, name in enumerate(table.var_names):
        where[name].append(column)
    shared = np.flatnonzero([name in where for name in reference.var_names])
    return table, shared, [where[name] for name in reference.var_names[shared]]


def _pair(
    reference: Projection, shared: np.ndarray, candidates: list[list[int]], means: dict[int, float]
) -> np.ndarray:
    """One column for each feature, or -1. Features of one name are paired by their means."""
    columns, taken = np.full(len(shared), -1), set()
    centers = reference.scaling.center[shared]
    pairs = [(abs(means[c] - centers[i]), i, c) for i, options in enumerate(candidates) for c in options]
    for _, feature, column in sorted(pairs):
        if columns[feature] < 0 and column not in taken:
            columns[feature] = column
            taken.add(column)
    return columns


def least_shared(reference: Projection) -> float:
    """How many of the reference's features new data must have."""
    return max(MIN_OVERLAP * len(reference.var_names), min(3, len(reference.var_names)))


def require_overlap(reference: Projection, table: Table, n_shared: int) -> None:
    """Refuse a table that has too few of the reference's features."""
    n_needed = len(reference.var_names)
    if n_shared < least_shared(reference):
        raise ValueError(
            f"Modality {table.name!r} shares only {n_shared:,} of the {n_needed:,} features that the "
            f"reference uses, and the overlap must be at least {MIN_OVERLAP:.0%}. It has names such as "
            f"{some(reference.var_names, 3)}, and the new data {some(table.var_names, 3)}. Use the same "
            "identifiers in both, or fit the reference on the features that they share."
        )


def _reading(reference: Projection, table: Table) -> Reading:
    """The reference's reading for values that could be its own; else the table's own."""
    fitted = reference.reading
    summary = table.summary
    familiar = (
        (reference.whole > 0 if summary.whole else reference.whole < 1)
        and (reference.signed or summary.minimum >= 0)
        and reference.peaks[0] <= summary.maximum <= reference.peaks[1]
    )
    stated = is_logged(table) or declared(table).keys() & {"scale", "log_base", "zeros"}
    if not stated and (familiar or not summary.density or fitted.scale == "embedding"):
        return fitted
    guessed = fitted.kind == "continuous" and fitted.scale == "z-scores"
    return read(table, fitted.observations, None if guessed else fitted.kind)


def _on_another_scale(reference: Projection, shared: np.ndarray, sample: Block) -> bool:
    """Whether no group of as many reference rows, however lopsided, could look like the sample."""
    matrix, offset = reference.scaling[shared].split(sample)
    offset = offset - reference.mean[shared]
    n_rows, n_fitted, (counts, *limits) = sample.shape[0], reference.n_obs, reference.size_limits
    least, most = (np.interp(n_rows, counts, side) for side in limits)
    shift = matrix.sum(axis=0, dtype=np.float64) / n_rows + offset
    # Another mix of groups moves the mean along the axes. Off them, it moves by no more than noise does.
    axes = reference.axes[shared]
    stray = shift - axes @ reference.solve(shift @ axes, shared)
    chance = reference.axis_variances[-1] * n_fitted / (n_rows * len(reference.var_names))
    # Spots also vary with sequencing depth.
    margin = 1.2 if reference.reading.bulk and n_rows >= MIN_COHORT else 1.5
    return bool(
        not least / margin - 1e-3 <= row_sizes(matrix, offset).mean() <= most * margin
        or np.sqrt(np.mean(shift**2)) > most * 1.2
        or np.mean(stray**2) > 0.25 + max(chance, most**2 / n_rows)
    )
