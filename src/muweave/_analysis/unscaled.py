"""Spots' values as they were before they were scaled, which hides their depth and their zeros."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from anndata import AnnData

from .._blocks import dense, row_blocks
from .._data import Dataset, Modality, slots
from .._features.modality import table_of, values_of
from .._features.reading import read
from .._features.scaling import undone
from .._features.table import Table
from .._features.values import Values
from .._log import logger

_COUNTS = "counts"  # the layer in which scanpy's users keep them
_FEWEST_FEATURES = 100  # from which a matrix of no known kind is taken as sequenced
_DEPTHS = ["total_counts", "n_counts", "nCount_RNA", "nCount_Spatial", "nCount_ATAC"]
_MOSTLY = 0.75  # the share of negative values that only former zeros make


def depends_on_depth(values: Values) -> bool:
    """Whether these may be genes or peaks of spots, in whatever form."""
    return _is_sequenced(values) and values.reading.scale not in ("embedding", "beta", "discrete")


def _is_sequenced(values: Values) -> bool:
    reading, many = values.reading, len(values.table.var_names) >= _FEWEST_FEATURES
    return not reading.bulk and (
        reading.kind in ("rna", "chromatin") or (reading.kind == "continuous" and many)
    )


def unscaled_values(dataset: Dataset, mod: Modality, layer: str | None) -> Values:
    """The values of `layer` or `.X`; but for spots whose counts are lost there, what is nearest them."""
    return _unscaled(mod, values_of(dataset, mod, layer), layer)


def unscaled_cells(mod: Modality, layer: str | None) -> Values:
    """The same, for rows that are known to be cells or spots, with or without coordinates."""
    return _unscaled(mod, _of_spots(mod, layer), layer)


def _of_spots(mod: Modality, layer: str | None = None) -> Values:
    return Values(table := table_of(mod, layer), read(table, "spots"))


def _unscaled(mod: Modality, values: Values, layer: str | None) -> Values:
    # A scaled panel of genes that hardly correlate passes for an embedding.
    scaled = not values.reading.bulk and values.reading.scale in ("z-scores", "continuous", "embedding")
    if not (scaled or depends_on_depth(values)) or values.has_counts:
        return values
    if layer is None and _COUNTS in mod.adata.layers:
        found = _of_spots(mod, _COUNTS)
        if scaled or found.has_counts:
            logger.info("%s: using the layer %r in place of `.X`.", mod.name, _COUNTS)
            return found
    if layer is None and mod.has_raw and (found := _instead(mod, mod.matrix(slots.RAW))).has_counts:
        logger.info("%s: using `.raw` in place of `.X`.", mod.name)
        return found
    if (x := undone(mod.adata.var, values.table)) is not None:
        found = _instead(mod, x)
        if found.has_counts or (_is_sequenced(values) and found.table.summary.density < 1):
            logger.info("%s: using the values as they were before they were scaled.", mod.name)
            return found
    if _is_sequenced(values) and (x := _above_floor(values.table)) is not None:
        logger.info("%s: the values are scaled, so each feature's least is taken as 0.", mod.name)
        return _instead(mod, x, scale="continuous")
    return values


def require_known_depth(mod: Modality, values: Values) -> None:
    """Refuse residuals of counts. Their zeros have become a function of depth, which no test can undo."""
    are_genes = depends_on_depth(values) or (_is_sequenced(values) and "std" in mod.adata.var)
    if values.table.summary.minimum >= 0 or not are_genes:
        return
    if mod.adata.obs.columns.isin(_DEPTHS).any() or np.mean(values.table.probe(100) < 0) > _MOSTLY:
        raise ValueError(
            f"`.X` of modality {mod.name!r} holds residuals of counts, as after `regress_out`, in which "
            "sequencing depth passes for markers. Put the counts or their normalised values in a layer, and "
            "name it with `layer=`. Whatever layer you name is tested; `mods=` leaves the modality out."
        )


def _instead(mod: Modality, x: Any, **stated: str) -> Values:
    uns = {key: mod.adata.uns[key] for key in ["log1p"] if key in mod.adata.uns}
    kind = {key: kind for key, kind in mod.adata.uns.get(slots.READING, {}).items() if key == "kind"}
    uns[slots.READING] = {**kind, **stated}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*names are not unique")
        adata = AnnData(x, obs=mod.adata.obs[[]], var=mod.adata.var.copy(), uns=uns)
    return _of_spots(replace(mod, adata=adata, used=set()))


def _above_floor(table: Table) -> sp.csr_array | None:
    """The values less each feature's least, if so many lie there that it stands for "not detected"."""
    if table.summary.minimum >= 0:
        return None
    floor = np.fmin.reduce([np.fmin.reduce(dense(block)) for block in row_blocks(table.x)])
    if np.mean(table.probe(100) == floor[table.columns]) < 0.1 + 1 / table.n_obs:
        return None
    return sp.vstack([sp.csr_array(dense(block) - floor) for block in row_blocks(table.x)], format="csr")
