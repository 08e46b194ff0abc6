"""Refusing tests that would count the spots of one section as replicates of its condition."""

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from .. import _fits
from .._data import Dataset
from .._data.spots import section_column
from .._data.units import FIELDS, PATIENTS, RUNS, SECTIONS, named_as
from .._features.modality import observations
from .._log import some

_MANY = 10  # observations a sample, from which they are spots or cells


def sample_columns(dataset: Dataset) -> list[str]:
    """The columns that divide the observations into sections, images or patients."""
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
    return [name for name in fewest_first if (2 if spots else 4) <= counts[name] <= dataset.n_obs / _MANY]


def constant_within(dataset: Dataset, name: str, samples: list[str]) -> str | None:
    """One of the `samples` columns within which a column is constant, unless it is a sample's own name."""
    if name in samples or name in _fits.keys(dataset):
        return None
    codes = dataset.groups(name).codes.astype(np.int64) if samples else np.zeros(0)
    for column in samples:
        pairs = pd.DataFrame({"sample": dataset.groups(column).codes, "value": codes})
        pairs = pairs[(pairs >= 0).all(axis=1)].drop_duplicates()
        if pairs["sample"].is_unique and pairs["value"].nunique() > 1:
            return column
    return None


def require_shared_samples(dataset: Dataset, name: str, reference: str) -> None:
    """Refuse to compare groups that divide the samples among them, as "cortex_sick" and "cortex_well" do."""
    samples = sample_columns(dataset)
    for column in () if name in samples or name in _fits.keys(dataset) else samples:
        met = pd.crosstab(dataset.groups(name), dataset.groups(column)) > 0
        piece = pd.Series(connected_components((met @ met.T).to_numpy())[1], met.index)
        if apart := list(piece.index[piece != piece.get(reference, piece)]):
            raise ValueError(
                f"{some(apart)} of `obs[{name!r}]` lie in other values of {column!r} than {reference!r} "
                "does, and spots or cells are no replicates of a difference between samples. Test it with "
                f"`mw.tl.compare(mdata, groupby, condition=..., sample_key={column!r})`."
            )


def require_replicates(dataset: Dataset, name: str) -> None:
    """Refuse to test a column that describes whole samples on their spots."""
    if column := constant_within(dataset, name, sample_columns(dataset)):
        raise ValueError(
            f"`obs[{name!r}]` is constant within each {column!r}, whose spots or cells are no replicates of "
            "it: any split of the samples would come out significant. Test it by sample, with "
            f"`mw.tl.compare(mdata, groupby, condition={name!r}, sample_key={column!r})`, or on the cohort "
            "that `mw.pp.aggregate` makes."
        )


def _n_groups(dataset: Dataset, name: str) -> int:
    try:
        return len(dataset.groups(name).unique().dropna())
    except ValueError:  # it is gone, or the modalities disagree on it
        return 0
