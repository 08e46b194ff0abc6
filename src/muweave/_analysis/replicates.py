"""Refusing tests that would count the spots of one section as replicates of its condition."""

import re

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from .. import _fits
from .._data import Dataset
from .._data.spots import section_column, tiles_sections
from .._data.units import FIELDS, PATIENTS, RUNS, SECTIONS, named_as
from .._features.modality import observations
from .._log import some, warn
from .samples import by_sample, cross_counts

_MOST_CONDITIONS = 20
_WORD = r"(?<![^\W_])({})(?![^\W_])"
_MANY = 10  # observations a sample, from which they are spots or cells


def sample_columns(dataset: Dataset) -> list[str]:
    """The columns that divide the observations into sections, images or patients.

    Fields of view that adjoin are parts of one piece of tissue, and no samples.
    """
    if (key := (id(dataset.data), "samples", *dataset.mods)) not in dataset.cache:
        dataset.cache[key] = _sample_columns(dataset)
    return dataset.cache[key]


def _sample_columns(dataset: Dataset) -> list[str]:
    known = {observations(dataset, mod) for mod in dataset.mods.values()}
    if not (spots := "spots" in known) and "patients" in known:
        return []
    units = [PATIENTS, SECTIONS, FIELDS, *[RUNS] * spots]
    fits = [_fits.load(dataset, key).params for key in _fits.keys(dataset, _fits.PragaFit)]
    columns = [params.get("library_key") for params in fits] + [section_column(dataset) if spots else None]
    columns += named_as([name for holder in dataset.holders for name in holder.obs], *units)
    counts = {name: _n_groups(dataset, name) for name in columns if name is not None}
    # In what may be a cohort, a `sample` of two or three values is the type of sample.
    fewest_first = sorted(counts, key=counts.__getitem__)  # so that a patient is named before their images
    found = [name for name in fewest_first if (2 if spots else 4) <= counts[name] <= dataset.n_obs / _MANY]
    fields = named_as(found, FIELDS)
    sections = next((name for name in reversed(found) if name not in fields), None)
    # Through a dataset of its own, or the ledger would take the coordinates for a source of the result.
    tiles = [name for name in fields if tiles_sections(Dataset(dataset.data), name, sections)]
    return [name for name in found if name not in tiles]


def constant_within(dataset: Dataset, name: str) -> str | None:
    """A column of samples within which this one is constant, unless it is a sample's own name."""
    if not (columns := _other_samples(dataset, name)):
        return None
    # Through a dataset of its own, or the ledger would take the groups' names for data.
    values = Dataset(dataset.data).column(name)
    for column in columns:
        samples = dataset.groups(column)
        own = by_sample(values, samples.codes, len(samples.categories))
        if own is not None and own.nunique() > 1:
            return column
    return None


def _other_samples(dataset: Dataset, name: str) -> list[str]:
    """The columns of samples, unless `name` is one of them or a fit's labels."""
    samples = sample_columns(dataset)
    return [] if name in samples or name in _fits.keys(dataset) else samples


def comparable(
    dataset: Dataset, name: str, groups: pd.Categorical, reference: str | None = None
) -> pd.Categorical:
    """The groups, less those that share no sample with the `reference`, or else with any other group.

    Groups that divide the samples among them, as "cortex_sick" and "cortex_well" do, are refused.
    """
    require_replicates(dataset, name)
    for column in _other_samples(dataset, name):
        samples, names = dataset.groups(column), groups.categories
        held = np.sign(
            cross_counts(groups.codes, samples.codes, (len(names), len(samples.categories)))
        ).astype(float)
        met, placed = held @ held.T > 0, held.any(axis=1)
        if met[placed][:, placed].all():
            continue
        piece = connected_components(met)[1]
        alone = np.bincount(piece)[piece] == 1
        firsts = np.unique(piece[~alone], return_index=True)[1]
        apart = placed & (alone if reference is None else ~met[names.get_loc(reference)])
        split = (
            list(names[~alone][firsts]) if len(firsts) > 1 else _by_condition(dataset, names, met, samples)
        )
        fix = (
            "and spots or cells are no replicates of a difference between samples. Test that with "
            f"`mw.tl.compare(mdata, groupby, condition=..., sample_key={column!r})`"
        )
        if split or (placed & ~apart).sum() < 2:
            raise ValueError(
                f"{some(split or names[apart])} of `obs[{name!r}]` lie in different values of {column!r}, "
                f"{fix}. For the markers of regions, leave the condition out of their names, or take a "
                "subset of the samples."
            )
        if apart.any():
            other = "any other group" if reference is None else repr(reference)
            warn(f"Left out {some(names[apart])}, which share no {column!r} with {other}, {fix}.")
            groups = groups.remove_categories(names[apart])
    return groups


def _by_condition(dataset: Dataset, names: pd.Index, met: np.ndarray, samples: pd.Categorical) -> list[str]:
    """Groups that share no sample, and whose names differ only by the values of a sample's condition."""
    for _, column in dataset.data.obs.items():
        own = None if column.dtype.kind == "f" else by_sample(column, samples.codes, len(samples.categories))
        if own is not None and 1 < own.nunique() <= _MOST_CONDITIONS:
            words = sorted(map(str, own.dropna().unique()), key=len, reverse=True)
            pattern = re.compile(_WORD.format("|".join(map(re.escape, words))), re.I)
            stems = pd.Series([pattern.sub("", n) if pattern.search(n) else "" for n in names])
            for stem, at in stems.groupby(stems).indices.items():
                if stem and len(at) > 1 and met[at][:, at].sum() == len(at):
                    return list(names[at])
    return []


def require_replicates(dataset: Dataset, name: str) -> None:
    """Refuse to test a column that describes whole samples on their spots."""
    if column := constant_within(dataset, name):
        raise ValueError(
            f"`obs[{name!r}]` is constant within each {column!r}, whose spots or cells are no replicates of "
            "it: any split of the samples would come out significant. Test it by sample, with "
            f"`mw.tl.compare(mdata, groupby, condition={name!r}, sample_key={column!r})`, or on the cohort "
            "that `mw.pp.aggregate` makes."
        )


def _n_groups(dataset: Dataset, name: str) -> int:
    try:
        return len(dataset.groups(name, used=True).categories)
    except ValueError:  # it is gone, or the modalities disagree on it
        return 0
