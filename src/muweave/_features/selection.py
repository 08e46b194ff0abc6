"""Choosing the features to use."""

import numpy as np

from .reading import UNNORMALIZED, Reading
from .scaling import fit_scaling
from .table import Moments, Table

_N_BULK = 2000
_N_SPATIAL = 5000
_N_PEAKS = 100_000


def select(table: Table, stats: Moments, reading: Reading) -> np.ndarray:
    """Positions of the chosen features among the table's, sorted by name."""
    n_obs, kind, bulk = stats.known.max(), reading.kind, reading.bulk
    usable = (stats.variance > 0) & (stats.known >= n_obs / 2)
    if not usable.any():
        raise ValueError(
            f"No feature of modality {table.name!r} varies between observations. Leave it out with `mods=`."
        )
    common = usable & (stats.seen >= (max(2, 0.02 * n_obs) if bulk else min(10, 0.05 * n_obs)))
    chosen = np.flatnonzero(common if common.sum() >= min(usable.sum(), 5) else usable)
    limit = _N_BULK if bulk else _N_PEAKS if kind == "chromatin" else _N_SPATIAL
    if len(chosen) > limit:
        if reading.scale == "z-scores":
            merit = _shared_variance(table, chosen)
        elif bulk or kind in UNNORMALIZED:
            merit = stats.variance[chosen]
        elif kind == "chromatin":
            merit = stats.seen[chosen]
        else:
            merit = _excess_variance(stats.mean[chosen], stats.variance[chosen])
        contenders = merit >= np.partition(merit, -limit)[-limit]
        chosen, merit = chosen[contenders], merit[contenders]
        chosen = chosen[np.lexsort((table.var_names[chosen].astype(str), -merit))[:limit]]
    return chosen[
        np.lexsort((stats.variance[chosen], stats.mean[chosen], table.var_names[chosen].astype(str)))
    ]


def _excess_variance(mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Log variance above that of features with a like mean.

    The trend joins lower quartiles, so it cannot fail to fit, and many markers of one level do not lift it.
    """
    level, spread = np.log(np.abs(mean) + 1e-12), np.log(variance)
    bins = np.array_split(np.lexsort((spread, level)), np.clip(len(mean) // 150, 1, 30))
    knots = np.array([[np.median(level[members]), np.quantile(spread[members], 0.25)] for members in bins])
    return spread - np.interp(level, *knots.T)


def _shared_variance(table: Table, columns: np.ndarray) -> np.ndarray:
    """Each feature's summed squared correlation with all others: what is left to rank z-scores by."""
    z = table.probe(int(np.clip(5e7 // len(table.var_names), 50, 500))).take(columns, axis=1)
    z = fit_scaling(z, robust=True, common=False).standardize(z)
    gram = np.zeros((len(z), len(z)))
    strips = np.array_split(z, -(-z.shape[1] // 4096), axis=1)
    for strip in strips:
        strip = strip.astype(np.float64)
        gram += strip @ strip.T
    return np.concatenate([((gram @ strip) * strip).sum(axis=0) for strip in strips]).astype(np.float32)
