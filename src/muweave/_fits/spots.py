"""Gathering spots, their features and their spatial graph for PRAGA's kernels."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .. import _praga as kernel
from .._checks import whole
from .._data import Dataset, Results, slots
from .._data.rows import Rows
from .._data.spots import Spots, require_few_sections, spots_of
from .._data.units import PATIENTS, RUNS, SECTIONS, named_as
from .._features import stored
from .._features.modality import is_image
from .depth import with_counts
from .source import Features, Source

_MOST_DOMAINS = 200
_FEWEST_SPOTS = 10


def check_n_domains(n_domains: int | None, n_spots: int) -> int | None:
    """Refuse more domains than the spots allow."""
    if n_domains is not None and whole("n_domains", n_domains, 1) > (
        most := min(_MOST_DOMAINS, n_spots // 2)
    ):
        raise ValueError(
            f"{n_spots:,} spots allow at most {most} domains, not {n_domains}. Lower `n_domains`."
        )
    return None if n_domains is None else int(n_domains)


def first_features(
    dataset: Dataset, use_rep: str | None, library_key: str | None
) -> tuple[dict[str, Source], dict[str, Features], dict[str, Results]]:
    """By modality: where a new fit's features come from, the features, and what to store if they are new."""
    sources, features, computed = {}, {}, {}
    sections = None if library_key is None else dataset.groups(library_key).codes
    for name, mod in dataset.mods.items():
        projection = None
        if use_rep is None or (use_rep == slots.FEATURES and use_rep in mod.adata.obsm):
            scores, projection, computed[name] = stored.of_spots(mod, sections)
        if projection:
            source, own = Source(projection), Features.of(mod, scores, projection.reading)
        else:
            source, own = Source.as_it_is(mod, use_rep or slots.FEATURES)
        sources[name], features[name] = with_counts(
            mod, source, replace(own, image=is_image(mod)), fitting=True
        )
    return sources, features, computed


def batches_of(dataset: Dataset, spots: Spots, batch_key: str | None) -> np.ndarray:
    """Each spot's batch, numbered in the spots' order. By default each section is one."""
    if batch_key is None:
        return spots.sections
    codes = dataset.groups(batch_key).codes[spots.rows]
    if (codes < 0).any():
        raise ValueError(
            f"`obs[{batch_key!r}]` is missing for {(codes < 0).sum():,} spots. Give each a batch."
        )
    codes, found = pd.factorize(codes)
    require_few_sections(batch_key, len(found), max(1, len(spots) / 2), argument="batch_key")
    return codes


def evident_batch_key(dataset: Dataset, spots: Spots, sample: kernel.Sample, device: Any) -> str | None:
    """The column of patients or slides, if sections are alike mainly for having one in common.

    Like sections are otherwise taken to hold the same tissue, and patients would become domains.
    """
    shares, pairs = {}, None
    for name in named_as(dataset.data.obs.columns, PATIENTS, RUNS, SECTIONS) if spots.sections.any() else ():
        codes = pd.factorize(dataset.data.obs[name])[0][spots.rows]
        of_section = codes[np.unique(spots.sections, return_index=True)[1]]
        if codes.min() < 0 or (of_section[spots.sections] != codes).any():
            continue
        if 1 < len(sizes := np.unique(of_section, return_counts=True)[1]) < len(of_section):
            pairs = kernel.like_batches(sample, device) if pairs is None else pairs
            chance = sizes @ (sizes - 1) / (len(of_section) * (len(of_section) - 1))
            same = np.equal(*of_section[pairs].T).sum() / max(len(pairs), 1)
            shares[name] = (same - chance) / (1 - chance)
    return max(shares, key=shares.__getitem__) if max(shares.values(), default=0) > 0.5 else None


def gather(
    dataset: Dataset, features: Mapping[str, Features], params: Mapping[str, Any]
) -> tuple[Spots, kernel.Sample]:
    """The spots that have any of these features, in the space that `params` describes."""
    rows = [own.rows for own in features.values()]
    spots = spots_of(dataset, rows, params["spatial_key"], params.get("library_key"))
    if not len(spots):
        raise ValueError("No observation has both values and coordinates. Check `mods` and `spatial_key`.")
    spots.require_spread()
    if key := params.get("connectivity_key"):
        space = kernel.undirected(*spots.within(dataset.edges(key)), len(spots))
    else:
        space = kernel.spatial_graph(spots.coordinates, spots.sections)
    present, ordered, depths = [], [], []
    for own in features.values():
        source = Rows(own.rows, dataset.n_obs).place[spots.rows]
        present.append(source >= 0)
        ordered.append(own.values[source[source >= 0]])
        depths.append(None if own.depth is None else (own.depth[source[source >= 0]], own.depth_bias))
    batches = batches_of(dataset, spots, params.get("batch_key"))
    images = [own.image for own in features.values()]
    return spots, kernel.Sample(
        ordered, np.array(present), space, spots.sections, spots.coordinates, batches, depths, images
    )


def require_usable(sample: kernel.Sample, names: list[str]) -> None:
    """Refuse a sample that nothing can be fitted to."""
    for name, values in zip(names, sample.features, strict=True):
        fix = "Leave it out with `mods=`." if len(names) > 1 else "Check the step that read or filtered it."
        if len(values) < _FEWEST_SPOTS:
            raise ValueError(
                f"Modality {name!r} has {len(values)} spots to use, and it takes {_FEWEST_SPOTS}. {fix}"
            )
        if not (values != values[0]).any():
            raise ValueError(f"Modality {name!r} has the same values at every spot. {fix}")
    if not sample.space.nnz:
        raise ValueError("No spot has a neighbour. Check the coordinates, the sections and the graph.")
