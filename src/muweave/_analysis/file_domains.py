"""Domains of a whole atlas, with a model that was trained on tiles of it.

A tile's spots lack the tissue beyond its edge, and few tiles miss a section's make-up. Neither does much to
the model, but both would move the domains. So these are found after whole sections have been embedded.
"""

import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from mudata import MuData

from .._checks import Seed
from .._data import Dataset, Results, slots, store
from .._data.spots import spots_of
from .._fits import Fit, PragaFit, load
from .._fits.files import divided_as, holder
from .file_sections import Section, for_each


def divide_whole(
    sample: MuData,
    key: str,
    sections: Mapping[str, Section],
    ingest: Callable[..., Any],
    n_domains: int | None,
    step: int,
    client: Any,
    rng: Seed,
) -> None:
    """Give the sample its embedding within whole sections, and the domains of each `step`-th spot."""
    fit = load(dataset := Dataset(sample), key, PragaFit)
    codes = dataset.groups(fit.params["library_key"]).codes
    members = {name: np.flatnonzero(codes == code) for code, name in enumerate(sections)}
    arguments = {
        name: (section, sample.obs_names[members[name]].str.removesuffix(f":{section.file}"))
        for name, section in sorted(sections.items())
    }
    found = for_each(partial(_embed, ingest=ingest, fit=fit, step=step), arguments, client)
    z = np.full_like(sample.obsm[slots.embedding(key)], np.nan)
    for name, (own, _) in found.items():
        z[members[name]] = own
    spread = np.concatenate([found.pop(name)[1] for name in list(found)])
    store(dataset, Results(key, obsm={slots.embedding(key): z}, by_row=True, amends=True))
    store(dataset, divided_as(spread, fit, dataset, n_domains, rng))


def _embed(
    section: Section, sampled: pd.Index, *, ingest: Callable[..., Any], fit: Fit, step: int
) -> tuple[np.ndarray, np.ndarray]:
    """The embedding of the `sampled` spots, and of each `step`-th spot by position."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # labelling will show them
        ingest(data := section.read(), holder(fit))
    z, params = data.obsm[slots.embedding(fit.key)], load(dataset := Dataset(data), fit.key).params
    embedded = np.flatnonzero(np.isfinite(z[:, 0]))
    spots = spots_of(dataset, [embedded], params["spatial_key"], params.get("library_key"))
    return z[data.obs_names.get_indexer(sampled)], z[spots.rows[::step]]
