"""Rows read from a file are those that anndata and mudata take in memory."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from anndata import AnnData

from muweave import _blocks
from muweave._data import build_mudata
from muweave._data.stores import assembled, outline, pick, read_rows

pytestmark = pytest.mark.filterwarnings("ignore:.*zarr")


@pytest.fixture
def adata(monkeypatch):
    monkeypatch.setattr(_blocks, "_FILE_VALUES", 16)
    rng, names = np.random.default_rng(0), pd.Index([f"cell é{i}" for i in range(30)], name="barcode")
    counts = rng.poisson(1, (30, 4)).astype(np.int32)
    obs = {
        "type": pd.Categorical(rng.choice(["B", "T", None], 30), ["T", "B"], ordered=True),
        "text": [f"note {i}" for i in range(30)],
        "count": pd.array([None if i % 3 else i for i in range(30)], "Int32"),
        "flag": pd.array([None if i % 2 else i > 9 for i in range(30)], "boolean"),
    }
    return AnnData(
        sp.csr_matrix(counts),
        obs=pd.DataFrame(obs, index=names),
        layers={"dense": counts * 0.5, "by_column": sp.csc_matrix(counts)},
        obsm={"spatial": rng.normal(size=(30, 2)), "table": pd.DataFrame({"x": range(30)}, index=names)},
        obsp={"graph": sp.random(30, 30, 0.3, "csr", random_state=0)},
        uns={"note": "kept"},
    )


@pytest.mark.parametrize("suffix", ["h5ad", "zarr"])
def test_an_anndata(adata, suffix, tmp_path):
    getattr(adata, f"write_{suffix}")(path := tmp_path / f"cells.{suffix}")
    rows = np.array([0, 3, 4, 17, 18, 29])
    expected, found = adata[rows].copy(), assembled(read_rows(path, {None: rows}))
    for column, values in expected.obs.items():
        pd.testing.assert_series_equal(
            found.obs[column], values, check_index_type=False, check_dtype=column != "text"
        )
    for layer in (None, "dense", "by_column"):
        assert found.to_df(layer).dtypes.equals(expected.to_df(layer).dtypes)
        np.testing.assert_array_equal(found.to_df(layer), expected.to_df(layer))
    for key, x in expected.obsm.items():
        np.testing.assert_array_equal(found.obsm[key], x)
    assert (found.obsp["graph"] != expected.obsp["graph"]).nnz == 0
    assert found.uns == {"note": "kept"}


@pytest.mark.parametrize("suffix", ["h5mu", "zarr"])
def test_modalities_in_their_own_order_or_absent(adata, suffix, tmp_path):
    mods = {
        "rna": AnnData(adata.X, obs=adata.obs[[]]),
        "prot": AnnData(adata.X[:9:-1], obs=adata.obs[[]][:9:-1]),
    }
    mods["prot"].var_names = list("abcd")
    mdata = build_mudata(
        mods, obs=adata.obs[["type"]], obsm={"spatial": pd.DataFrame(adata.obsm["spatial"], adata.obs_names)}
    )
    getattr(mdata, f"write_{suffix}")(path := tmp_path / f"cells.{suffix}")
    dataset, places = outline(path, "type", "spatial")
    for rows in (np.array([2, 11, 25]), np.array([1, 2])):
        found, names = assembled(read_rows(path, pick(places, rows))), dataset.obs_names[rows]
        assert list(found.obs_names) == list(names)
        np.testing.assert_array_equal(found.obsm["spatial"], adata[names].obsm["spatial"])
        assert list(found["prot"].obs_names) == [name for name in mods["prot"].obs_names if name in names]
        for mod in found.mod.values():
            assert (mod.X != adata[mod.obs_names].X).nnz == 0
