"""However the same section is stored or ordered, every spatial tool gives the same result."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from objects import (
    QUICK,
    agreement,
    assert_equal,
    contents,
    lone,
    read_only,
    rebuilt,
    reopened,
    section,
    weights,
)

import muweave as mw

COLUMNS = {"domains": "praga", "stability": "praga_stability", "mapped": "mapped"}


def analyse(mdata, reference=None, **options):
    """What each tool says about each observation, sorted by name."""
    mw.tl.praga(mdata, **QUICK | options)
    found = {"praga": mdata.obs["praga"].copy(), "weights": weights(mdata).sort_index(axis=1)}
    mw.tl.domains(mdata, n_domains=3)
    mw.tl.stability(mdata, "praga", n_resamples=2)
    mw.tl.ingest(mdata, mdata if reference is None else reference, key_added="mapped")
    found |= {name: mdata.obs[column] for name, column in COLUMNS.items()}
    found["imputed"] = mw.tl.impute(mdata, found["weights"].columns[0]).to_df().sort_index(axis=1)
    found["coherence"] = mw.metrics.spatial_coherence(mdata)
    return {name: table.sort_index() for name, table in found.items()}


def assert_same(found, expected):
    for name in ("praga", "domains", "mapped"):
        assert agreement(found[name], expected[name]) >= 0.99, name
    for name in ("weights", "stability", "imputed", "coherence"):
        assert np.abs(found[name].to_numpy() - expected[name].to_numpy()).mean() < 0.03, name


def incomplete():
    """A section in which a strip lacks protein."""
    mdata = section()
    return rebuilt(mdata, prot=mdata["prot"][:240])


@cache
def clean():
    return analyse(mdata := incomplete()), mdata


MATRICES = {
    "dense": lambda x: x.toarray(),
    "csc array": sp.csc_array,
    "uint16": lambda x: x.astype(np.uint16),
    "float64 in column order": lambda x: x.toarray("F").astype(np.float64),
    "read-only": lambda x: read_only(x.toarray().astype(np.float32)),
    "read-only sparse": lambda x: read_only(x.astype(np.float32)),
}


@pytest.mark.parametrize("form", MATRICES)
def test_any_form_of_matrix(form):
    mdata, (expected, reference) = incomplete(), clean()
    for adata in mdata.mod.values():
        adata.X = MATRICES[form](adata.X)
    assert_same(analyse(mdata, reference), expected)


COORDINATES = {
    "metres": lambda xy, names: xy * 1e-6,
    "nanometres, far from the origin": lambda xy, names: xy * 1e3 + 1e9,
    "table": lambda xy, names: pd.DataFrame(xy, names, ["x", "y"]),
    "sparse": lambda xy, names: sp.csr_matrix(xy),
    "read-only float32": lambda xy, names: read_only(xy.astype(np.float32)),
    "flat in 3D": lambda xy, names: np.c_[xy, np.full(len(xy), 7)],
}


@pytest.mark.parametrize("form", COORDINATES)
def test_any_form_of_coordinates(form):
    mdata, (expected, reference) = incomplete(), clean()
    mdata.obsm["spatial"] = COORDINATES[form](mdata.obsm["spatial"], mdata.obs_names)
    assert_same(analyse(mdata, reference), expected)
    assert mw.pl.neighbors(mdata).has_data()


def test_coordinates_only_in_a_shuffled_modality():
    mdata, (expected, reference) = incomplete(), clean()
    mdata = rebuilt(mdata, rna=lone(mdata)[::-1])
    del mdata.obsm["spatial"]
    assert_same(analyse(mdata, reference), expected)


@pytest.mark.parametrize("seed", range(3))
def test_any_order_of_observations_features_and_modalities(seed):
    mdata, (expected, reference), rng = incomplete(), clean(), np.random.default_rng(seed)
    mods = {
        name: mdata[name][rng.permutation(mdata[name].n_obs), rng.permutation(mdata[name].n_vars)]
        for name in (["prot", "rna"], ["rna", "prot"])[seed % 2]
    }
    shuffled = rebuilt(mdata, mods)
    assert not shuffled.obs_names.equals(mdata.obs_names)
    assert_same(analyse(shuffled, reference), expected)
    order = shuffled.obs_names.get_indexer(reference.obs_names)
    for name in ("rna", "prot", "spatial"):
        key = f"praga_{name}_connectivities"
        assert abs(shuffled.obsp[key][order][:, order] - reference.obsp[key]).sum() < 0.01 * len(order)


def test_a_backed_object(tmp_path):
    expected, reference = clean()
    backed = reopened(incomplete(), tmp_path / "section.h5mu", backed="r")
    assert_same(analyse(backed, reference), expected)
    assert mw.pl.neighbors(backed).has_data()
    with pytest.raises(ValueError, match="copy=False"):
        mw.tl.domains(backed, copy=True)


def test_rows_of_nan_are_a_missing_modality():
    mdata, (expected, reference) = section(), clean()
    x = mdata["prot"].X.toarray().astype(float)
    x[240:] = np.nan
    mdata["prot"].X = x
    assert_same(analyse(mdata, reference), expected)


@pytest.mark.parametrize("backed", [None, "r"])
def test_an_anndata_is_one_modality(tissue, tmp_path, backed):
    adata = reopened(lone(tissue), tmp_path / "rna.h5ad", backed=backed)
    expected = analyse(tissue, mods="rna")
    assert_same(analyse(adata, tissue), expected)


@pytest.mark.parametrize("form", ["sparse", "table", "layer"])
def test_any_form_of_representation(fitted, form):
    results = []
    for how in ("array", form):
        mdata = rebuilt(fitted, {name: adata[:, :8] for name, adata in fitted.mod.items()})
        for adata in mdata.mod.values():
            x = adata.obsm.pop("X_features")[:, :8]
            forms = {"sparse": sp.csr_matrix(x), "table": pd.DataFrame(x, adata.obs_names)}
            adata.var_names = [f"{adata.var_names[0]} {i}" for i in range(8)]
            (adata.layers if how == "layer" else adata.obsm)["own"] = forms.get(how, read_only(x))
        results.append(analyse(mdata, use_rep="own"))
    assert_same(*results)


def test_features_may_be_computed_first(tissue, fitted):
    mw.pp.features(tissue)
    mw.tl.praga(tissue, **QUICK)
    assert_equal(contents(tissue), contents(fitted))


@pytest.mark.filterwarnings("ignore:Variable names are not unique")  # anndata's, on the imputed object
def test_repeated_feature_names():
    mdata, (expected, _) = incomplete(), clean()
    # Names, and then means, set the order of the sums. These keep it, since rounding can flip a near tie.
    totals = mdata["rna"].to_df().sum().sort_index()
    first, second = totals.index[(rise := totals.diff().argmax()) - 1 : rise + 1]
    mdata["rna"].var_names = [first if name == second else name for name in mdata["rna"].var_names]
    mdata["prot"].var_names = [
        first if n == min(mdata["prot"].var_names) else n for n in mdata["prot"].var_names
    ]
    found = analyse(mdata)
    assert first in found["imputed"]
    assert_same(found | {"imputed": expected["imputed"]}, expected)


def test_the_order_of_sections_does_not_matter():
    first, second = section(), section(rng=1)
    labels = []
    for sections in ({"a": first, "b": second}, {"b": second, "a": first}):
        study = mw.pp.concat(sections)
        mw.tl.praga(study, **QUICK, library_key="section")
        labels.append(study.obs["praga"])
    assert agreement(*labels) >= 0.99


@pytest.mark.parametrize("seed", range(2))
def test_any_order_of_patients(subtyped, seed):
    rng = np.random.default_rng(seed)
    mods = {
        name: adata[rng.permutation(adata.n_obs), rng.permutation(adata.n_vars)]
        for name, adata in reversed(subtyped.mod.items())
    }
    shuffled = rebuilt(subtyped, mods)
    mw.tl.ingest(shuffled, subtyped, key="mbslc")
    assert agreement(shuffled.obs["mbslc"], subtyped.obs["mbslc"]) == 1
    mw.tl.mbslc(shuffled)
    found, expected = (mw.tl.impute(data, "prot", key="mbslc").to_df() for data in (shuffled, subtyped))
    np.testing.assert_allclose(found.reindex_like(expected), expected, atol=0.01)
