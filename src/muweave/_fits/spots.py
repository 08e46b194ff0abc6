"""Gathering spots, their features and their spatial graph for PRAGA's kernels."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .. import _praga as kernel
from .._blocks import entries, reduce_rows, row_blocks
from .._checks import whole
from .._data import Dataset, Modality, Results, slots
from .._data.rows import Rows
from .._data.spots import Spots, require_few_sections, spots_of
from .._data.units import PATIENTS, RUNS, SECTIONS, named_as
from .._features import stored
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
            sources[name], features[name] = Source(projection), Features.of(mod, scores)
        else:
            sources[name], features[name] = Source.as_it_is(mod, use_rep or slots.FEATURES)
        features[name] = with_counts(mod, sources[name], features[name])
    return sources, features, computed


def with_counts(mod: Modality, source: Source, features: Features) -> Features:
    """The features of the rows that have any counts, with their depth.

    A row without counts lacks the modality. Logarithms of few counts come out too low in every feature alike,
    whereas tissue that happens to be sequenced deeper has more of some features and less of others.
    """
    if source.matrix and features.values.min() >= 0 and features.values.max() > 1:
        counted = features.values.any(axis=1)
        return replace(features, rows=features.rows[counted], values=features.values[counted])
    if not source.projection or (scale := source.projection.reading.scale) not in ("counts", "linear", "log"):
        return features
    # Normalised values have lost their totals, but not the number of features that were detected.
    amount = np.abs if scale == "counts" else lambda x: np.abs(x) > 0
    totals = np.concatenate(
        [reduce_rows(b, np.fmax(amount(entries(b)), 0)) for b in row_blocks(mod.matrix())]
    )
    if len(features.rows) < len(totals):
        totals = totals[np.isin(mod.rows, features.rows)]
    if not (counted := totals > 0).all():
        features = replace(features, rows=features.rows[counted], values=features.values[counted])
    if len(depth := np.log(totals[counted])) < 2 or not np.ptp(depth):
        return features
    depth = ((depth - depth.mean()) / depth.std()).astype(np.float32)
    slopes = source.projection.loadings @ (depth @ features.values)
    bias = slopes.sum() / max(float(np.linalg.norm(slopes)) * len(slopes) ** 0.5, 1e-9)
    return replace(features, depth=depth, depth_bias=float(bias))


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
    return spots, kernel.Sample(
        ordered, np.array(present), space, spots.sections, spots.coordinates, batches, depths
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
