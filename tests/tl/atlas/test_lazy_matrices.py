"""Backed and Dask matrices give the in-memory result, from counts to labels."""

import mudata
import numpy as np
import pytest
import scipy.sparse as sp

import muweave as mw

# These tests compare two routes to one result, however well a short fit suits a small section.
pytestmark = pytest.mark.filterwarnings("ignore:.*unlike those of the reference")


@pytest.fixture(params=["backed", "dense dask", "sparse dask"])
def lazy(request, tmp_path):
    opened = []

    def convert(mdata):
        mdata = mdata.copy()
        if request.param == "backed":
            mdata.write_h5mu(path := tmp_path / f"{len(opened)}.h5mu")
            opened.append(mudata.read_h5mu(path, backed="r"))
            return opened[-1]
        form = np.asarray if request.param == "dense dask" else sp.csr_matrix
        for adata in mdata.mod.values():
            x = pytest.importorskip("dask.array").from_array(sp.csr_matrix(adata.X).toarray(), (128, -1))
            adata.X = x.map_blocks(form, dtype=x.dtype)
        return mdata

    yield convert
    for mdata in opened:
        mdata.file.close()


@pytest.fixture(scope="module", params=[None, "X"])
def loaded(request, sections):
    """Options, a study, its fit in memory, and a new section with labels from that."""
    options = {"library_key": "section", "n_domains": 4, "epochs": 1, "use_rep": request.param}
    study = mw.pp.concat({name: sections[name] for name in "ab"})
    expected = mw.tl.praga(study, copy=True, **options)
    return options, study, expected, mw.tl.ingest(sections["c"], expected, copy=True)


def test_fit_and_ingest(lazy, loaded, sections):
    options, study, *expected = loaded
    fitted, new = lazy(study), lazy(sections["c"])
    mw.tl.praga(fitted, **options)
    mw.tl.ingest(new, fitted)
    for ours, theirs in zip((fitted, new), expected, strict=True):
        assert mw.metrics.agreement(theirs.obs["praga"], ours.obs["praga"])["ARI"] > 0.99
        assert not sp.issparse(ours["rna"].X)
        assert not isinstance(ours["rna"].X, np.ndarray)


def test_concat(lazy, sections):
    joined = mw.pp.concat({name: lazy(sections[name]) for name in "ab"})
    expected = sp.vstack([sections[name]["rna"].X for name in "ab"])
    assert (sp.csr_matrix(joined["rna"].X) != expected).nnz == 0
