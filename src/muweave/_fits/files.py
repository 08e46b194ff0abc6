"""References that are objects, whole files, or files with a model alone."""

from os import PathLike
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from anndata import AnnData
from mudata import MuData

from .. import _praga as kernel
from .._checks import File, Seed, existing
from .._data import Data, Dataset, Results, build_mudata
from .._data.elements import is_spatialdata
from .._data.stores import read_all, suffix_of
from . import Fit, PragaFit, load
from .fit import numbered
from .maps import fit_key_of, with_maps
from .praga_format import DOMAINS

_PLACEHOLDER = "muweave_model"  # the one modality of a model's file, with one row and no values


def holder(fit: Fit) -> MuData:
    """An object that holds nothing but the fit."""
    return build_mudata({_PLACEHOLDER: AnnData(obs=pd.DataFrame(index=["model"]))}, uns=fit.as_results())


def is_model_file(path: Path) -> bool:
    """Whether the file was written from a `holder`."""
    if not path.is_file() or not h5py.is_hdf5(path):
        return False
    with h5py.File(path) as file:
        return list(file.get("mod", [])) == [_PLACEHOLDER]


def reference_fit(reference: Data | File, key: str | None) -> Fit:
    """The fit of an object or a file, under the names that its groups have there."""
    if isinstance(reference, str | PathLike):
        if not suffix_of(path := existing(reference)):
            raise ValueError(
                f"The reference {str(path)!r} is no h5mu or h5ad file. `mw.write.model` makes one."
            )
        try:
            reference = read_all(path)
        except ValueError as error:
            raise ValueError(f"The reference {str(path)!r}: {error}") from error
    if is_spatialdata(reference) and len(getattr(reference, "tables", ())) > 1:
        raise ValueError("The reference has several tables. Give the fitted one, as in `sdata['table']`.")
    return as_reference(Dataset(reference), key)


def as_reference(dataset: Dataset, key: str | None) -> Fit:
    """The fit `key`, or that of the map `key`, with the names and the maps that the object has now."""
    return with_maps(load(dataset, fit_key_of(dataset, key)).named_as(dataset), dataset)


def divided_as(
    spread: np.ndarray, fit: PragaFit, dataset: Dataset, n_domains: int | None, rng: Seed
) -> Results:
    """New domains for a sample, found in the embedding of other spots that are `spread` over its files."""
    domains, _ = fit._divide(spread, n_domains, np.random.default_rng(rng))
    spots, z = fit.embedding(dataset)
    with kernel.plain_torch():
        assigned, found = domains.assign(kernel.onto("cpu")(z)), len(domains.mixture.means)
    params = {**fit.params, "n_domains": found}
    fit = fit._with(params=params, domains=DOMAINS.dump(domains), **numbered(found))
    return fit._spots_labelled(dataset, spots, assigned.labels, assigned.confidence, amends=True)
