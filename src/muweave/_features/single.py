"""Projecting new patients one by one, so that what a patient gets does not depend on who else is there."""

from collections import Counter

import numpy as np
from scipy.special import ndtri

from .._blocks import dense
from .._log import logger
from .adapt import MIN_COHORT, Projected, least_shared, matched, require_overlap
from .depth import match_depth, unlog
from .gaps import filled
from .loading import MIN_FEATURES, leveled
from .normalize import Recipe
from .projection import Projection, drift
from .reading import MAX_LOG, declared, is_logged
from .table import Table, moments

_MARGIN = 1.5  # by which a patient may exceed the reference's drift, or fall short of its size
_LARGEST = 1.2  # times the reference's greatest size
_STRAY = 5  # standard deviations of drift outside the components
_MAPPED_MISFIT = 1.5  # more is left if each feature has its own bias, as between platforms
_LITTLE_DRIFT = 0.65  # of the tenth of the reference that drifts most
_LIKE_PROFILE = 0.5  # rank correlation
_MAX_CHECKED = 2000  # patients


def project_each(reference: Projection, table: Table) -> Projected:
    """The scores of new patients, and who is refused: one whose own values cannot bridge its scale."""
    table, shared, candidates = matched(reference, table)
    stated = declared(table)
    base = table.notes["log1p_base"] if is_logged(table) else stated.get("log_base", 0.0)
    table = table.with_zeros(stated.get("zeros", reference.reading.zeros))
    # If the reference has several features of one name and the table fewer, it is open which these are.
    repeats = Counter(reference.var_names)
    clear = [
        len(own) >= repeats[name] for name, own in zip(reference.var_names[shared], candidates, strict=True)
    ]
    shared, candidates = shared[clear], [own for own, kept in zip(candidates, clear, strict=True) if kept]
    require_overlap(reference, table, len(shared))
    blank = table.summary.blank_rows  # this also refuses infinite values

    parts, known = [], np.zeros(len(shared), bool)
    sample: list[np.ndarray] = []
    scarce: list[np.ndarray] = []
    for block in table.blocks():
        x = _paired(reference, shared, candidates, _normalized(reference, table, dense(block), base))
        has = ~np.isnan(x) | reference.gaps[shared]  # where the reference had gaps too, NaN is filled in
        known |= has.any(axis=0)
        scarce.append(has.sum(axis=1) < least_shared(reference))
        parts.append(_placed(reference, shared, x, has))
        if sum(len(rows) for rows in sample) < _MAX_CHECKED:
            sample.append(x[~np.isnan(x).all(axis=1)])
    require_overlap(reference, table, int(known.sum()))
    scores, misfit, strange, mapped = map(np.concatenate, zip(*parts, strict=True))
    scores[blank] = 0
    refused = (strange | np.concatenate(scarce)) & ~blank
    logger.info(
        f"{table.name}: has {known.sum():,} of the reference's {len(reference.var_names):,} features; "
        f"{mapped.sum():,} patients were on another scale, and got the reference's values by rank."
    )
    centered = reference.signed and _self_centered(np.concatenate(sample).compress(known, axis=1))
    overlap = known.sum() / len(reference.var_names)
    return Projected(scores, misfit, overlap, reference.reading, centered, refused)


def _normalized(reference: Projection, table: Table, x: np.ndarray, base: float) -> np.ndarray:
    """All features on the analysis scale. A row's largest value tells amounts from their logarithms.

    `base` is that of logarithms that are declared as such, or 0.
    """
    fitted, recipe, peaks = reference.reading, reference.recipe, np.fmax.reduce(x, axis=1, keepdims=True)
    if recipe.base:
        if (base or reference.peaks[0] > MAX_LOG) and (peaks <= MAX_LOG).any():
            x = np.where(peaks <= MAX_LOG, unlog(x, base or fitted.base), x)
        return dense(match_depth(reference.panel, recipe, table, recipe).apply(np.maximum(x, 0)))
    if fitted.scale != "log":
        return x
    if base and fitted.log_base:
        return x * np.float32(np.log(base) / np.log(fitted.log_base))
    if not (amounts := peaks > max(MAX_LOG, reference.peaks[1])).any():
        return x
    recipe = match_depth(reference.panel, recipe, table, Recipe("total", 1e6, fitted.base))
    return np.where(amounts, recipe.apply(np.maximum(x, 0)), x)


def _paired(
    reference: Projection, shared: np.ndarray, candidates: list[list[int]], x: np.ndarray
) -> np.ndarray:
    """The shared features. Of several columns with its name, a feature takes the value nearest its mean."""
    paired = x.take([own[0] for own in candidates], axis=1)
    for feature, own in enumerate(candidates):
        if len(own) > 1:
            distances = np.nan_to_num(abs(x[:, own] - reference.scaling.center[shared[feature]]), nan=np.inf)
            paired[:, feature] = x[np.arange(len(x)), np.take(own, distances.argmin(axis=1))]
    return paired


def _placed(
    reference: Projection, shared: np.ndarray, x: np.ndarray, has: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Scores, misfit, who is left on another scale, and who was mapped. `x` gets the values used."""
    scores, misfit = np.zeros((len(x), len(reference.kept)), np.float32), np.ones(len(x), np.float32)
    (far, odd, mapped), familiar = np.zeros((3, len(x)), bool), _same_calls(reference, x)
    alike: dict[bytes, list[int]] = {}
    for row in np.flatnonzero(has.any(axis=1)):
        alike.setdefault(has[row].tobytes(), []).append(int(row))
    for rows in alike.values():
        own = has[rows[0]]
        features, values = shared[own], _completed(reference, shared, x[rows]).compress(own, axis=1)
        scaling, mean = reference.scaling[features], reference.mean[features]
        z = scaling.standardize(values) - mean
        if not reference.common and len(features) >= MIN_FEATURES:
            drifting, far[rows] = _drifts(reference, features, z)
            for i in np.flatnonzero(drifting):
                if (by_rank := _by_rank(reference, shared, x[rows[i]])) is not None:
                    values[i], mapped[rows[i]] = _completed(reference, shared, by_rank[None])[0, own], True
                    z[i] = scaling.standardize(values[i]) - mean
        x[np.ix_(rows, own) if len(features) < len(own) else rows] = values
        sizes = np.sqrt(np.einsum("ij,ij->i", z, z, dtype=np.float64) / len(features))
        least, most = reference.size_limits[1:, 0]
        odd[rows] = (sizes < least / _MARGIN - 1e-3) | (sizes > most * _LARGEST)
        scores[rows], misfit[rows] = reference.place(z @ reference.axes[features], sizes, features)
    return scores, misfit, (odd | np.where(mapped, misfit > _MAPPED_MISFIT, far)) & ~familiar, mapped


def _completed(reference: Projection, shared: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Rows at the reference's level, with low values in the gaps that stand for them."""
    profile = None if reference.profile is None else reference.profile[shared]
    return dense(filled(leveled(x, profile), None if reference.fills is None else reference.fills[:, shared]))


def _drifts(reference: Projection, features: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which centered rows are shifted or stretched beyond the reference, and which too far to be used so.

    A smaller drift shows outside the components, where the reference varies less than in the last of them.
    """
    axes, centers = reference.axes[features], reference.scaling.center[features]
    # With some of the features, the drift also varies by chance.
    chance = 1e-3 + 3 * np.sqrt(1 / len(features) - 1 / len(reference.var_names))
    drifts, most = drift(z, np.zeros_like(centers), centers) - chance, _most_drift(reference, 1)
    frame = np.linalg.qr(np.c_[axes, np.ones_like(centers), centers])[0]
    along = np.square(z @ frame)
    left = (np.einsum("ij,ij->i", z, z) - along.sum(axis=1)) / len(features)
    variance = reference.axis_variances[-1] * np.maximum(left / (reference.noise + 0.05), 1)  # if noisier
    stray = along[:, -2:].sum(axis=1) > _STRAY**2 * variance
    return stray | (drifts > most), stray | (drifts > _MARGIN * most)


def _most_drift(reference: Projection, n_obs: int) -> float:
    """The greatest mean drift of this many of the reference's patients, or of a tenth of them."""
    assert reference.drift_limits is not None
    counts, _, most = reference.drift_limits
    return float(np.interp(n_obs, counts, most))


def _by_rank(reference: Projection, features: np.ndarray, row: np.ndarray) -> np.ndarray | None:
    """A row with the values that the reference has at the same ranks, which undoes any monotone transform.

    That takes features whose means differ, which z-scores lack, and a reference whose patients drift little.
    Where they drift much, as in methylation, subtypes differ in the level that this would even out.
    """
    if _most_drift(reference, reference.n_obs) > _LITTLE_DRIFT:
        return None
    known = ~np.isnan(row)
    scaling, ordered = reference.scaling[features[known]], np.sort(row[known])
    if len(ordered) < MIN_FEATURES or ordered[0] == ordered[-1] or not scaling.center.std():
        return None
    ranks = (np.searchsorted(ordered, row[known]) + np.searchsorted(ordered, row[known], "right")) / 2
    if np.corrcoef(ranks, scaling.center.argsort().argsort())[0, 1] <= _LIKE_PROFILE:
        return None
    spread = ndtri(np.linspace(0.05, 0.95, 9))
    pooled = scaling.center[:, None] + scaling.scale[:, None] * (spread / spread.std())
    usual = np.sort(pooled if reference.signed else np.maximum(pooled, 0), axis=None)
    mapped = row.copy()
    mapped[known] = usual[(ranks * len(spread)).astype(int)]
    return mapped


def _same_calls(reference: Projection, x: np.ndarray) -> np.ndarray:
    """Which rows hold calls, such as mutations, in the reference's code: a patient may have any number."""
    if not reference.reading.calls:
        return np.zeros(len(x), bool)
    x = np.nan_to_num(x)
    return ((x == np.rint(x)) & (x <= 2 * reference.peaks[1]) & (reference.signed | (x >= 0))).all(axis=1)


def _self_centered(x: np.ndarray) -> bool:
    """Whether the features' means, or medians, are nearer to 0 than those of any sample would be."""
    if len(x) < MIN_COHORT:
        return False
    stats = moments([x])
    by_mean = np.abs(stats.mean) < 0.1 * np.sqrt(stats.variance / len(x))
    by_median = (np.abs(np.nansum(np.sign(x), axis=0)) <= 1) & (stats.variance > 0)
    return bool(by_mean.mean() > 0.5 or by_median.mean() > 0.9)
