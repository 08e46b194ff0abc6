"""Sequencing depth, which must not become a domain: spots without counts, and the effect of few."""

from dataclasses import replace

import numpy as np

from .._data import Modality
from .._features.depth import fit_panel
from .._features.modality import table_of
from .._features.projection import Projection
from .._features.reading import Reading, read
from .._features.scaling import Scaling, undone
from .._features.shallow import DepthEffect, depths_of
from .._features.table import Table
from .source import Features, Source


def with_counts(
    mod: Modality, source: Source, features: Features, *, fitting: bool = False
) -> tuple[Source, Features]:
    """The features of the rows that have any counts, without the effect of depth, which `fitting` predicts.

    A row without counts lacks the modality.
    """
    if source.matrix and features.values.min() >= 0 and features.values.max() > 1:
        return source, _only(features, features.values.max(axis=1) > 0)
    if not (projection := source.projection) or not (reading := features.reading):
        return source, features
    table = table_of(mod)
    if scaled := reading.scale not in ("counts", "linear", "log"):
        if not (found := _logs_before_scaling(mod, table)):
            return source, features
        table, reading = found
    depths = depths_of(projection, table, reading)
    if len(features.rows) < len(depths):
        depths = depths[np.isin(mod.rows, features.rows)]
    features, depths = _only(features, depths > 0), depths[depths > 0]
    if not len(depths):
        return source, features
    if fitting:
        of_logs = _of_logs(projection, mod, table, reading) if scaled else projection
        source = replace(source, depth_effect=DepthEffect.of(of_logs, depths))
    if source.depth_effect:
        effect = source.depth_effect.at(depths)
        effect -= effect.mean(axis=0) if features.rescaled else 0
        features = replace(features, values=np.subtract(features.values, effect, out=effect))
    return source, _with_bias(features, np.log(depths), projection.loadings) if fitting else features


def _only(features: Features, rows: np.ndarray) -> Features:
    return (
        features if rows.all() else replace(features, rows=features.rows[rows], values=features.values[rows])
    )


def _with_bias(features: Features, depth: np.ndarray, loadings: np.ndarray) -> Features:
    """Measure what is left of depth. It moves every feature alike, and tissue some up and others down."""
    if not np.ptp(depth):
        return features
    depth = ((depth - depth.mean()) / depth.std()).astype(np.float32)
    slopes = loadings @ (depth @ features.values)
    bias = abs(slopes.sum()) / max(float(np.linalg.norm(slopes)) * len(slopes) ** 0.5, 1e-9)
    return replace(features, depth=depth, depth_bias=float(bias))


def _logs_before_scaling(mod: Modality, table: Table) -> tuple[Table, Reading] | None:
    var = mod.adata.var
    if "std" not in var or table.summary.minimum >= 0 or (x := undone(var, table)) is None:
        return None
    notes = {key: note for key, note in table.notes.items() if key not in ("scale", "settled")}
    table = Table(x, table.names, table.name, table.obs_names, ~table.usable, notes)
    return (table, reading) if (reading := read(table, "spots")).scale == "log" else None


def _of_logs(projection: Projection, mod: Modality, logs: Table, reading: Reading) -> Projection:
    """The projection of scaled values, as one of the `logs` that they were."""
    panel, own = fit_panel(logs, reading, projection.recipe), projection.scaling
    var = mod.adata.var.iloc[logs.columns[panel.places(projection.var_names)]]
    mean, spread = var["mean"].to_numpy(), var["std"].to_numpy()
    lower, upper, center = (z * spread + mean for z in (own.lower, own.upper, own.center))
    scaling = Scaling(lower, upper, center, own.scale * spread)
    return replace(projection, reading=reading, scaling=scaling, panel=panel)
