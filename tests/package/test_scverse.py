"""Results go into scanpy and squidpy, and their graphs come into `tl.praga`."""

import warnings

import numpy as np
import pytest
from objects import agreement, reopened, stripes
from sklearn.metrics import homogeneity_score

import muweave as mw


@pytest.fixture(scope="module")
def sq():
    with warnings.catch_warnings(action="ignore"):
        return pytest.importorskip("squidpy")


# Their own deprecations and notices are not ours to hold.
pytestmark = pytest.mark.filterwarnings(
    *(f"ignore::{kind}Warning" for kind in ("Future", "Deprecation", "PendingDeprecation"))
)


@pytest.mark.filterwarnings("ignore:No data for colormapping")
@pytest.mark.parametrize("saved", [False, True])
def test_scanpy_and_squidpy_take_the_result(striped, sq, saved, tmp_path):
    import quick_umap  # noqa: F401
    import scanpy as sc

    mdata = reopened(striped.copy(), tmp_path / "fit.h5mu") if saved else striped.copy()
    sc.pp.neighbors(mdata, use_rep="X_praga")
    sc.tl.umap(mdata, maxiter=20, init_pos="random")
    assert np.isfinite(mdata.obsm["X_umap"]).all()
    leiden = {"flavor": "igraph", "n_iterations": 2, "resolution": 0.1}
    sc.tl.leiden(mdata, **leiden)
    sc.tl.leiden(mdata, adjacency=mdata.obsp["praga_rna_connectivities"], key_added="learned", **leiden)
    for key in ("leiden", "learned"):  # Leiden may divide a band, but must not mix bands
        assert homogeneity_score(mdata.obs["truth"], mdata.obs[key]) > 0.9
        assert mdata.obs[key].nunique() < 15

    sq.gr.nhood_enrichment(
        mdata, "praga", connectivity_key="praga_spatial", n_perms=20, show_progress_bar=False
    )
    assert (np.diag(mdata.uns["praga_nhood_enrichment"]["zscore"]) > 3).all()
    theirs = sq.pl.spatial_scatter(mdata, color="praga", shape=None, return_ax=True)
    assert len(theirs.collections[0].get_offsets()) == mdata.n_obs
    ours = mw.pl.spatial(mdata).get_legend().legend_handles
    assert len(ours) == len(mdata.uns["praga_colors"]) == 3

    mw.tl.domains(mdata, n_domains=2)
    assert "praga_nhood_enrichment" not in mdata.uns and len(mdata.uns["praga_colors"]) == 2


def test_a_squidpy_graph_is_used(sq):
    mdata = stripes()
    sq.gr.spatial_neighbors_knn(mdata, n_neighs=4)
    mw.tl.praga(mdata, n_domains=3, epochs=3, connectivity_key="spatial_connectivities")
    theirs, ours = (mdata.obsp[f"{prefix}spatial_connectivities"].toarray() > 0 for prefix in ("", "praga_"))
    np.fill_diagonal(ours, False)
    np.testing.assert_array_equal(ours, theirs | theirs.T)
    assert agreement(mdata.obs["praga"], mdata.obs["truth"]) > 0.9
