"""Joining the annotations and matrices of several sections."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeAlias

import anndata
import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData
from mudata import MuData

from .._data import Data, Dataset, Modality, build_mudata, slots, unlisted
from .._data.building import quiet_mudata
from .._data.dataset import in_memory
from .._data.frames import stack
from .._data.ledger import entries
from .._features.modality import names_of
from .._log import logger, some, warn

_Parts: TypeAlias = dict[str, tuple[AnnData, pd.Index]]  # by section: a modality, and its features' names
_SPATIAL_GRAPHS = ("spatial_connectivities", "spatial_distances")
_MIN_SHARED = 0.05  # of the smallest section's features; fewer are equal by chance, as peak names can be


@dataclass(frozen=True)
class _Notes:
    """A section's annotations. Making an AnnData of each would take most of the time for many sections."""

    obs: pd.DataFrame
    obsm: dict[str, Any]
    obsp: dict[str, Any]
    uns: dict[str, Any]


def join_sections(sections: Mapping[str, Dataset], library_key: str, join: str) -> MuData:
    """One MuData with the sections one after the other."""
    mods = {
        mod: _join_modality(mod, parts, library_key, join)
        for mod, parts in _joinable(_by_modality(sections), join).items()
    }
    whole = {name: _annotations(name, section.data, library_key) for name, section in sections.items()}
    for name, section in sections.items():
        _lift_coordinates(whole[name], section)
    obs = stack([part.obs for part in whole.values()])
    # mudata lists rows as it meets them, so the widest modality goes first.
    mdata = build_mudata(dict(sorted(mods.items(), key=lambda item: -item[1].n_obs)), obs=obs)
    order = obs.index[obs.index.isin(mdata.obs_names)]
    if not mdata.obs_names.equals(order):
        with quiet_mudata():
            mdata = mdata[order].copy()
    _join_slots(mdata, whole)
    if images := _images(sections):
        mdata.uns["spatial"] = images
    if len(units := {section.data.uns.get(slots.MICRONS) for section in sections.values()}) == 1 and all(
        units
    ):
        mdata.uns[slots.MICRONS] = units.pop()
    return mdata


def _by_modality(sections: Mapping[str, Dataset]) -> dict[str, _Parts]:
    """Each modality's sections, with features spelled as in the first.

    An AnnData joins the modality with which it shares most features.
    """
    named = [mod for s in sections.values() if isinstance(s.data, MuData) for mod in s.mods.values()]
    grouped: dict[str, dict[str, Modality]] = {}
    for name, section in sections.items():
        held = {mod: section.only(mod).mods[mod] for mod in getattr(section.data, "mod", section.mods)}
        if isinstance(section.data, AnnData):
            lone = held.pop(slots.LONE_MODALITY)
            count, mod = max(((names_of(lone).n_shared(names_of(m)), m.name) for m in named), default=(0, ""))
            held = {mod if count else slots.LONE_MODALITY: lone}
        for mod, own in held.items():
            grouped.setdefault(mod, {})[name] = own
    return {mod: _respelled(parts) for mod, parts in grouped.items()}


def _respelled(parts: Mapping[str, Modality]) -> _Parts:
    first = next(iter(parts.values()))
    known, same = names_of(first), first.adata.var_names
    return {
        name: (
            mod.adata,
            same if mod.adata.var_names.equals(same) else pd.Index(names_of(mod).respelled(known)),
        )
        for name, mod in parts.items()
    }


def _joinable(grouped: dict[str, _Parts], join: str) -> dict[str, _Parts]:
    """Split, by section, a modality whose sections have next to no feature in common."""
    joinable, apart = {}, {}
    for mod, parts in grouped.items():
        shared = reduce(pd.Index.intersection, (names for _, names in parts.values()))
        smallest = min(names.nunique() for _, names in parts.values())
        if join == "outer" or len(shared) >= _MIN_SHARED * smallest:
            joinable[mod] = parts
            continue
        examples = ", ".join(f"{names[0]!r} in {name!r}" for name, (_, names) in parts.items())
        apart[mod] = f"The sections share {len(shared)} features of modality {mod!r} ({examples})."
        joinable |= {f"{mod}_{name}": {name: part} for name, part in parts.items()}
    if apart and all(len(parts) == 1 for parts in joinable.values()):
        raise ValueError(f"{' '.join(apart.values())} Name the features the same way in every section.")
    for mod, problem in apart.items():
        warn(f"{problem} Each section keeps its own, as the modality '{mod}_<section>'.")
    return joinable


def _join_modality(mod: str, named: _Parts, library_key: str, join: str) -> AnnData:
    parts = {name: adata for name, (adata, _) in named.items()}
    first = next(iter(parts.values()))
    same_features = all(names.equals(first.var_names) for _, names in named.values())
    layers = [k for k in first.layers if k is not None and all(k in a.layers for a in parts.values())]
    if lost := {k for adata in parts.values() for k in adata.layers} - {None, *layers}:
        warn(f"Left out the layers {some(sorted(lost))} of modality {mod!r}, which some sections lack.")
    pieces, notes, numbers = {}, {}, pd.RangeIndex(first.n_vars).astype(str)
    for name, (adata, names) in named.items():
        notes[name] = _annotations(name, adata, library_key)
        var = adata.var.set_axis(numbers if same_features else anndata.utils.make_index_unique(names))
        pieces[name] = AnnData(
            None if adata.X is None else in_memory(adata.X),
            obs=notes[name].obs[[]],
            var=var,
            layers={key: in_memory(adata.layers[key]) for key in layers},
            uns=notes[name].uns,
        )
    _require_one_scale(mod, pieces)
    joined = anndata.concat(list(pieces.values()), join=join, merge="same", uns_merge="same", fill_value=0)
    if same_features:
        joined.var_names = first.var_names.copy()
    elif join == "outer":
        measured = {name: joined.var_names.isin(piece.var_names) for name, piece in pieces.items()}
        joined.varm["measured"] = pd.DataFrame(measured, index=joined.var_names)
    else:
        _report_left_out(mod, joined.n_vars, {name: p.n_vars - joined.n_vars for name, p in pieces.items()})
    joined.obs = stack([part.obs for part in notes.values()])
    _join_slots(joined, notes)
    logger.info("Modality %r: %d x %d, from %s.", mod, joined.n_obs, joined.n_vars, some(parts))
    return joined


def _report_left_out(mod: str, n_kept: int, left: Mapping[str, int]) -> None:
    if counts := ", ".join(f"{count} of {name!r}" for name, count in left.items() if count):
        warn(
            f"Modality {mod!r} keeps the {n_kept} features that all its sections measured, and leaves out "
            f"{counts}. If an absent feature means a count of zero, pass `join='outer'`."
        )


def _require_one_scale(mod: str, pieces: Mapping[str, AnnData]) -> None:
    """Counts beside transformed values would make the sections the strongest signal."""
    scales = {}
    for name, piece in pieces.items():
        head: Any = np.zeros(0) if piece.X is None else piece.X[:200]
        if (x := head.data if sp.issparse(head) else head[np.isfinite(head)]).any():
            logs = (
                f"logarithms to base {piece.uns['log1p'].get('base') or 'e'}"
                if "log1p" in piece.uns
                else "fractions"
            )
            scales[name] = logs if (x % 1).any() else "whole numbers"
    found = set(scales.values())
    if len(found - {"fractions"}) > 1 or found > {"whole numbers"}:
        examples = ", and ".join({scale: f"{scale} in {name!r}" for name, scale in scales.items()}.values())
        raise ValueError(
            f"Modality {mod!r} holds {examples}, so the sections would differ by their scale. Join raw "
            "counts, or values that went through the same transform."
        )


def _annotations(name: str, holder: Data, library_key: str) -> _Notes:
    """A section's annotations under its new observation names, without what was fitted to it alone."""
    obs = holder.obs.copy()
    obs.index = pd.Index([f"{barcode}:{name}" for barcode in holder.obs_names])
    if library_key in obs and (obs[library_key].astype(str) != name).any():
        obs[f"{library_key}_original"] = obs[library_key]
    obs[library_key] = pd.Categorical.from_codes(np.zeros(len(obs), np.int8), [name])
    ours = entries(holder)
    dropped = [slot for entry in ours.values() for slot in entry.slots]
    dropped += [slot for column in holder.obs for slot in unlisted.about_labels(holder, column)]
    for key in (key for key, entry in ours.items() if entry.by_row and key in obs):
        logger.info("Left out the fit %r of section %r: it holds for that section alone.", key, name)
        obs[slots.of(key, "per_section")] = (
            obs[key].astype("category").cat.rename_categories(lambda c: f"{c}:{name}")
        )
    if columns := [slot for attr, slot in dropped if attr == "obs"]:
        obs = obs.drop(columns=columns, errors="ignore")
    skip = {
        slots.FEATURES,
        slots.PROJECTION,
        slots.LEDGER,
        *getattr(holder, "mod", ()),
        *(slot for _, slot in dropped),
    }
    return _Notes(
        obs=obs,
        obsm={
            key: value.set_axis(obs.index) if isinstance(value, pd.DataFrame) else value
            for key, value in holder.obsm.items()
            if key not in skip
        },
        obsp={key: holder.obsp[key] for key in _SPATIAL_GRAPHS if key in holder.obsp},
        uns={key: value for key, value in holder.uns.items() if key not in skip and key != "spatial"},
    )


def _lift_coordinates(notes: _Notes, section: Dataset) -> None:
    if any("spatial" in holder.obsm for holder in section.holders):
        notes.obsm["spatial"] = section.coordinates()


def _join_slots(joined: Data, notes: Mapping[str, _Notes]) -> None:
    """Stack each `.obsm` entry and spatial graph that every section has."""
    parts = list(notes.values())
    rows = pd.Index(np.concatenate([part.obs.index for part in parts])).get_indexer(joined.obs_names)
    for key in dict.fromkeys(key for part in parts for key in part.obsm):
        if all(key in part.obsm for part in parts) and len({p.obsm[key].shape[1:] for p in parts}) == 1:
            joined.obsm[key] = _stacked(parts, key, rows)
        elif isinstance(joined, MuData) or key != "spatial":
            shapes = {
                name: part.obsm[key].shape if key in part.obsm else None for name, part in notes.items()
            }
            warn(f"Left out `obsm[{key!r}]`, which the sections do not all hold in one shape: {shapes}.")
    for key in _SPATIAL_GRAPHS:
        if all(key in part.obsp for part in parts):
            joined.obsp[key] = sp.block_diag([part.obsp[key] for part in parts], format="csr")[rows][:, rows]


def _stacked(parts: list[_Notes], key: str, rows: np.ndarray) -> Any:
    if all(isinstance(part.obsm[key], np.ndarray) for part in parts):
        return np.concatenate([np.asarray(part.obsm[key]) for part in parts])[rows]
    alone = [AnnData(obs=part.obs[[]], obsm={key: part.obsm[key]}) for part in parts]
    return anndata.concat(alone, join="outer")[rows].copy().obsm[key]


def _images(sections: Mapping[str, Dataset]) -> dict[str, Any]:
    images = {}
    for name, section in sections.items():
        held: Any = next((holder.uns["spatial"] for holder in section.holders if "spatial" in holder.uns), {})
        libraries = {key: value for key, value in held.items() if isinstance(value, Mapping)}
        for key, library in libraries.items():
            images[name if len(libraries) == 1 else f"{key}:{name}"] = deepcopy(library)
    return images
