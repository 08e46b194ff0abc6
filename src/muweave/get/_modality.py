"""One modality, as scanpy and squidpy take it."""

from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from anndata import AnnData

from .. import _fits
from .._analysis.groups import colors
from .._blocks import row_blocks, stack, take_columns
from .._checks import flag, one_of
from .._data import Data, Dataset, Modality, slots
from .._data.building import quiet_mudata
from .._data.copies import annotations
from .._data.dataset import in_memory
from .._data.ledger import entries
from .._features.modality import values_of
from .._log import some

_GRAPH = "spatial_connectivities"  # where squidpy looks
_READING = ("log1p", slots.READING)


def modality(
    mdata: Data,
    mod: str | None = None,
    *,
    layer: str | None = None,
    normalize: bool = True,
    table_key: str | None = None,
) -> AnnData:
    """Copy one modality, with the whole object's labels, colours, embeddings and coordinates.

    scanpy's plots and tests, and squidpy's statistics of features, take an AnnData with logarithmic values.
    This makes one. Changes to it do not reach `mdata`.

    Parameters
    ----------
    mdata
        A MuData, an AnnData or a SpatialData.
    mod
        The modality, if there are several.
    layer
        The layer to take in place of `.X`.
    normalize
        Transform counts as :func:`muweave.tl.markers` does: RNA and chromatin to the median depth and logged,
        and protein to the centered log ratio. Other values, and all if this is `False`, stay as they are.
    table_key
        The table of a SpatialData that has several.

    Returns
    -------
    An AnnData of the observations that have the modality, in the modality's order.

    `.X`, `.layers["counts"]`
        The values and, if they were normalised and there is no such layer yet, the original ones.
    `.obs`, `.obsm`, `.obsp`
        The entries of the whole object and of the modality. Where both have one, it is the whole object's.
    `.obsp["spatial_connectivities"]`
        The object's own, or else the spatial graph of :func:`muweave.tl.praga`.
    `.uns`
        Colours, images and other tools' entries. Fitted models and our tables stay behind.

    Examples
    --------
    >>> mdata = mw.datasets.simulate_tissue(n_obs=500)
    >>> rna = mw.get.modality(mdata, "rna")
    >>> "truth" in rna.obs, rna.obsm["spatial"].shape
    (True, (500, 2))
    """
    dataset = Dataset(mdata, mod, table_key=table_key)
    if len(dataset.mods) > 1:
        raise ValueError(f"Name one of the modalities {some(dataset.mods, 20)}.")
    (own,) = dataset.mods.values()
    layers = {key: x for key, x in own.adata.layers.items() if key is not None}
    one_of("layer", layer, [None, *layers])
    adata, x = _annotated(dataset, own), own.matrix(layer or "X")
    if flag("normalize", normalize) and (values := values_of(dataset, own, layer)).recipe.base:
        recipe, measured = values.recipe, values.table.columns
        layers.setdefault("counts", x)
        x = stack(
            [
                recipe.apply(
                    b, depths=recipe.depths(take_columns(b, measured)) if own.controls.any() else None
                )
                for b in row_blocks(x)
            ]
        )
        x = sp.csr_matrix(x) if sp.issparse(x) else x
        adata.uns["log1p"] = {"base": None if recipe.base == np.e else recipe.base}
        adata.uns[slots.READING] = {"kind": values.reading.kind}
    else:
        x = in_memory(x).copy()
        adata.uns |= {
            key: deepcopy(own.adata.uns[key]) for key in _READING if key in own.adata.uns and not layer
        }
    with quiet_mudata():
        return AnnData(
            x,
            var=own.adata.var.copy(),
            varm=deepcopy(dict(own.adata.varm)),
            layers={key: in_memory(x).copy() for key, x in layers.items()},
            **{attr: getattr(adata, attr) for attr in ("obs", "obsm", "obsp", "uns")},
        )


def _annotated(dataset: Dataset, mod: Modality) -> AnnData:
    """A copy of the annotations of the modality's rows, without groups that it lacks."""
    held, own = annotations(dataset), mod.adata
    ours = {name for data in (dataset.data, own) for e in entries(data).values() for _, name in e.slots}
    uns: dict[str, Any] = {
        key: x
        for key, x in {**own.uns, **held["uns"]}.items()
        if key.endswith("_colors") or key not in (*ours, *_READING, slots.LEDGER, slots.PARTS)
    }
    # Later calls on the copy may then replace what earlier ones wrote.
    if listed := {
        name: replace(entry, slots=kept, sources={}).record()
        for name, entry in (entries(own) | entries(dataset.data)).items()
        if (kept := [slot for slot in entry.slots if slot[0] != "uns" or slot[1].endswith("_colors")])
    }:
        uns[slots.LEDGER] = listed
    for key in _fits.keys(dataset):
        if key in dataset.data.obs:
            uns[slots.of(key, "colors")] = list(colors(dataset, key).values())
        if (graph := slots.connectivities(key, "spatial")) in held["obsp"] and _GRAPH not in own.obsp:
            held["obsp"].setdefault(_GRAPH, held["obsp"][graph])
    whole = AnnData(obs=dataset.data.obs.copy(), obsm=held["obsm"], obsp=held["obsp"], uns=deepcopy(uns))
    adata = whole[mod.rows].copy()
    adata.obs = adata.obs.drop(columns=[f"{mod.name}:{name}" for name in own.obs], errors="ignore")
    for attr in ("obs", "obsm", "obsp"):
        for key, x in getattr(own, attr).items():
            if key not in getattr(adata, attr):
                getattr(adata, attr)[key] = x.copy()
    return adata
