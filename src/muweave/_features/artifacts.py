"""What uneven sequencing depth and mutation burden do to patients' components, which is no subtype.

Both effects are predicted, and not regressed out, so that a subtype stays whose patients happen to be
sequenced more deeply, or that has mutations of its own.
"""

from dataclasses import replace

import numpy as np

from .._blocks import dense
from .._log import logger
from .loading import MIN_FEATURES
from .pca import principal_axes
from .projection import Projection
from .reading import MAX_LOG
from .values import Values

_TOLERATED = 0.1  # share of a direction's variance
_TOGETHER = 0.45  # share of a variance; two genes that always go together have a half
_DEPTH_ROWS = 200
_DEPTHS = 12  # at which the effect is computed
_MAX_ROWS = 5000


def without_artifacts(
    values: Values, projection: Projection, scores: np.ndarray
) -> tuple[Projection, np.ndarray]:
    """The projection and its scores, without the directions in which depth or burden shows, if any does."""
    columns, calls = np.searchsorted(values.table.columns, projection.columns), values.reading.calls
    effect = _of_burden(values, columns) if calls else _of_depth(values, projection, columns)
    if effect is None or len(columns) < MIN_FEATURES:
        return projection, scores
    effect = (effect - effect.mean(axis=0)) / projection.scaling.scale
    if not _turn(effect @ projection.axes, projection.axis_variances)[1]:
        return projection, scores
    z = _evened(values, projection, columns)
    axes, variances = principal_axes(z, z.mean(axis=0), len(projection.kept), rough=True)
    turn, n = _turn(effect @ axes, variances)
    if not 0 < n < len(turn):
        return projection, scores
    axes, variances = (axes @ turn).astype(np.float32), (variances @ turn**2).astype(np.float32)
    projection = replace(
        projection,
        axes=axes,
        axis_variances=variances,
        kept=np.arange(n, len(turn)),
        lone=lone(z.var(axis=0), len(z), axes[:, n:], variances[n:]) if calls else None,
    )
    cause = "mutation burden" if calls else "sequencing depth"
    logger.info(f"{projection.name}: left out {n} of the components, for uneven {cause}.")
    return projection, projection.score_table(values.table, columns)


def lone(own: np.ndarray, n_obs: int, loadings: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Which components owe their variance to single features, and not to features that vary together.

    Calls share one scale, so a common mutation makes a component of its own, with two humps. `chance` bounds
    what independent features add to their `own` variances: the largest eigenvalue of their covariance matrix
    without its diagonal is about the first term plus twice the root.
    """
    chance = own.sum() / n_obs + 3 * np.sqrt((own**2).sum() / n_obs)
    return variances - own @ loadings**2 <= np.maximum(chance, _TOGETHER * variances)


def expected_log(amount: np.ndarray, one: np.ndarray, dispersion: float = 1e-9) -> np.ndarray:
    """The mean of log(1 + `one` K), where K is a negative binomial count with the mean `amount` / `one`.

    By default K is Poisson. log(1 + x) is the integral of exp(-s) (1 - exp(-s x)) over log s, and the
    mean of exp(-s x) is known.
    """
    s = np.exp(np.arange(-30.0, 4.0))[:, None, None]
    log_means = np.log1p(-dispersion * amount / one * np.expm1(-s * one)) / -dispersion
    return -(np.exp(-s) * np.expm1(log_means)).sum(axis=0)


def _of_depth(values: Values, projection: Projection, columns: np.ndarray) -> np.ndarray | None:
    """Depths x features: by how much the average patient's logs fall as fewer counts are drawn."""
    table, recipe, base = values.table, values.recipe, values.reading.base
    if not len(projection.panel.levels) or table.summary.density == 1 or table.zeros == "missing":
        return None
    # In a row that has zeros, the least value stands for one count. Without zeros, depth does little.
    rows, least = table.measured(table.sample(_DEPTH_ROWS)), []
    for x in map(dense, table.blocks(rows)):
        least.append(np.where((x == 0).any(axis=1), np.where(x > 0, x, np.inf).min(axis=1), 0))
    one = np.nan_to_num(np.concatenate(least), posinf=0).astype(np.float64)
    if not recipe.base:
        one = base ** np.minimum(one, MAX_LOG) - 1
    elif recipe.depth == "total":
        one *= recipe.target / np.maximum(table.summary.totals[rows], 1e-12)
    one = np.array([[part.mean()] for part in np.array_split(np.sort(one), min(_DEPTHS, len(one)))])
    amounts = np.log(projection.panel.levels[columns].astype(np.float64) + 1e-6)
    knots = np.linspace(amounts.min(), amounts.max(), 30)
    falls = expected_log(np.exp(knots), one + 1e-6) - np.log1p(np.exp(knots))
    return np.array([np.interp(amounts, knots, fall) for fall in falls]) / np.log(base)


def _of_burden(values: Values, columns: np.ndarray) -> np.ndarray | None:
    """Two rows: each gene's change at one standard deviation less and more burden."""
    if values.table.summary.minimum < 0:  # levels of copy number
        return None
    x = np.nan_to_num(_sample(values, columns))
    usual, totals = x.mean(axis=0, dtype=np.float64), x.sum(axis=1, dtype=np.float64)
    if not totals.std():
        return None
    with_rest = (totals - totals.mean()) @ x / len(x) - x.var(axis=0)
    # Burden raises all genes in proportion, and a subtype only its own, which are among the commoner ones.
    rare = usual <= np.median(usual)
    typical = with_rest[rare].sum() / (usual[rare].sum() + 1e-12)
    if typical <= max(with_rest.sum() / usual.sum() / 2, 0):
        return None
    rise = np.clip(with_rest, 0, 2 * typical * usual) / totals.std()
    return np.array([-rise, rise])


def _turn(effect: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, int]:
    """New axes in terms of the old, and how many of the first owe too much variance to the `effect`."""
    predicted, turn = np.linalg.eigh(effect.T @ effect / len(effect))
    removed = predicted > _TOLERATED * (variances @ turn**2)
    rest = turn[:, ~removed]
    principal = np.linalg.eigh(rest.T * variances @ rest)[1][:, ::-1]
    return np.c_[turn[:, removed], rest @ principal], int(removed.sum())


def _evened(values: Values, projection: Projection, columns: np.ndarray) -> np.ndarray:
    """Centered z-values in which no patient outweighs a typical one.

    A patient with few counts or many mutations is noisier, and would otherwise get a component of its own.
    """
    z = projection.scaling.standardize(_sample(values, columns)) - projection.mean
    sizes = np.linalg.norm(z, axis=1, keepdims=True)
    return z / np.maximum(sizes / (np.median(sizes) + 1e-6), 1)


def _sample(values: Values, columns: np.ndarray) -> np.ndarray:
    rows = values.table.measured(values.table.sample(_MAX_ROWS))
    return np.concatenate([dense(block) for block in values.blocks(rows, columns)])[
        values.table.name_order(rows)
    ]
