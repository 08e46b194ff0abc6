import matplotlib.pyplot as plt
import mudata
import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import kneighbors_graph

import muweave as mw
from muweave._data import build_mudata

PLOTS = [mw.pl.neighbors, mw.pl.weights, mw.pl.training]


@pytest.fixture
def fitted(tissue):
    """Results with known contents, on modalities that differ in their rows and in the order of them."""
    rng = np.random.default_rng(0)
    mods = {"rna": tissue["rna"], "_$prot$": tissue["prot"][rng.permutation(np.arange(50, 300))].copy()}
    mdata = build_mudata(mods, obs=tissue.obs)
    mdata.obsm["spatial"] = tissue.obsm["spatial"]
    for adata in mods.values():
        adata.obsm["X_features"] = (
            rng.normal(size=(adata.n_obs, 5)) + adata.obs_names.str[4:].astype(int).to_numpy()[:, None] / 30
        )
    mw.tl.praga(mdata, n_domains=2, n_neighbors=12, epochs=0)
    del mdata.obsm["praga_codes"], mdata.uns["praga_colors"]
    mdata.obs["praga"] = mdata.obs["truth"].where(np.arange(300) != 299)
    mdata.obsp["praga_spatial_connectivities"] = kneighbors_graph(mdata.obsm["spatial"], 7, include_self=True)
    for name in mods:
        mdata.obsp[f"praga_{name}_connectivities"] = kneighbors_graph(
            rng.random((300, 3)), 9, mode="distance"
        )
    weights = pd.DataFrame(rng.dirichlet([2, 5], 300), index=mdata.obs_names, columns=list(mods))
    mdata.obsm["praga_weights"] = weights.where(mdata.obs["praga"].notna())
    losses = pd.DataFrame(rng.random((4, 4)), columns=["total", "reconstruction", "homogeneity", "prototype"])
    mdata.uns["praga"]["history"] = losses.assign(n_prototypes=[10, 10, 8, 7])
    return mdata


def marked(ax, label):
    (marks,) = (collection for collection in ax.collections if collection.get_label() == label)
    return {tuple(xy) for xy in np.ma.filled(marks.get_offsets(), np.nan) if np.isfinite(xy).all()}


def places(mdata, names):
    return {tuple(xy) for xy in mdata.obsm["spatial"][mdata.obs_names.get_indexer(names)]}


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("mod", ["rna", "_$prot$"])
def test_neighbors_marks_each_graph(fitted, mod):
    ax = mw.pl.neighbors(fitted, spot="spot160", mod=mod)
    names, own = fitted.obs_names, fitted[mod].obs_names
    nearest = kneighbors_graph(fitted[mod].obsm["X_features"], 12)[own.get_loc("spot160")].indices
    assert marked(ax, "nearest in features") == places(fitted, own[nearest])
    assert marked(ax, "learned") == places(
        fitted, names[fitted.obsp[f"praga_{mod}_connectivities"][160].indices]
    )
    touching = np.isclose(np.hypot(*(fitted.obsm["spatial"] - fitted.obsm["spatial"][160]).T), 100)
    assert marked(ax, "spatial") == places(fitted, names[touching])
    ax.figure.canvas.draw()


def test_neighbors_counts_those_in_other_sections(fitted):
    fitted.obs["half"] = np.where(np.arange(300) % 2, "odd", "even")
    fitted.uns["praga"]["params"]["library_key"] = "half"
    ax = mw.pl.neighbors(fitted, spot="spot160", mod="rna")
    odd = (fitted.obsp["praga_rna_connectivities"][160].indices % 2).sum()
    assert f"learned (9, {odd} in other sections)" in legend_of(ax)
    assert len(marked(ax, "learned")) == 9 - odd


def test_neighbors_needs_no_matrix_beside_the_features(fitted):
    wanted = marked(mw.pl.neighbors(fitted, spot="spot160", mod="rna"), "nearest in features")
    fitted["rna"].X = None
    assert marked(mw.pl.neighbors(fitted, spot="spot160", mod="rna"), "nearest in features") == wanted


def test_neighbors_takes_a_modality_that_the_spot_has(fitted):
    assert mw.pl.neighbors(fitted, spot="spot010").get_title().endswith("in rna")


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"spot": "AAAC"}, "such as 'spot000'"),
        ({"spot": "spot299"}, "lacks a label"),
        ({"spot": "spot010", "mod": "_$prot$"}, "another `spot` or `mod`"),
        ({"mod": "atac"}, "`mod` must be one of"),
    ],
)
def test_neighbors_names_what_is_wrong(fitted, bad, message):
    with pytest.raises(ValueError, match=message):
        mw.pl.neighbors(fitted, **bad)


@pytest.mark.parametrize("groupby", [None, "many"])
def test_weights_shows_each_groups_median(fitted, groupby):
    fitted.obs["many"] = [f"_группа {i % 30}" for i in range(300)]
    ax = mw.pl.weights(fitted, groupby=groupby)
    labels, table = fitted.obs[groupby or "praga"], fitted.obsm["praga_weights"]
    ticks = [tick.get_text() for tick in ax.get_yticklabels()]
    assert sorted(ticks) == sorted(labels.dropna().unique())
    for line, mod in zip(ax.lines[1:], table, strict=True):
        np.testing.assert_allclose(line.get_xdata(), [np.nanmedian(table[mod][labels == t]) for t in ticks])
    assert legend_of(ax) == ["rna", r"_\$prot\$"]
    ax.figure.canvas.draw()


def test_training_shows_the_history(fitted):
    ax = mw.pl.training(fitted)
    losses = fitted.uns["praga"]["history"].iloc[:, :4]
    drawn = {line.get_label(): list(line.get_ydata()) for line in ax.lines}
    assert drawn == (losses - losses.iloc[0]).to_dict("list")
    assert legend_of(ax)[0] == f"total, from {losses['total'][0]:.3g}"
    assert list(ax.figure.axes[1].lines[0].get_ydata()) == [10, 10, 8, 7]


def test_training_without_epochs_says_so(fitted):
    fitted.uns["praga"]["history"] = fitted.uns["praga"]["history"][:0]
    with pytest.raises(ValueError, match="epochs"):
        mw.pl.training(fitted)


@pytest.mark.parametrize("plot", PLOTS)
def test_asks_for_a_fit(tissue, plot):
    with pytest.raises(ValueError, match=r"mw\.tl\.praga"):
        plot(tissue)
    assert not plt.get_fignums()


@pytest.mark.parametrize("lone", [False, True])
def test_a_real_fit_plots_from_its_file_on_the_users_axes(tissue, tmp_path, lone):
    data = tissue["rna"] if lone else tissue
    data.obsm["spatial"] = tissue.obsm["spatial"]
    mw.tl.praga(data, n_domains=4, key_added="mine")
    data.write(path := tmp_path / ("fit.h5ad" if lone else "fit.h5mu"))
    data = mudata.read(path)
    figure, given = plt.subplots(1, 4, figsize=(16, 4))
    drawn = [plot(data, key="mine", ax=ax) for plot, ax in zip(PLOTS, given, strict=False)]
    assert [*drawn, mw.pl.spatial(data, color="mine", ax=given[3])] == list(given)
    assert marked(given[0], "learned") and legend_of(given[3]) == ["0", "1", "2", "3"]
    assert plt.get_fignums() == [figure.number] and figure.get_figwidth() == 16
    figure.canvas.draw()


def test_spots_that_lack_a_modality_do_not_pull_its_weight_down(fitted):
    fitted.obsm["praga_weights"] = pd.DataFrame(
        np.tile([[0.3, 0.7], [1, 0], [1, 0]], (100, 1)), index=fitted.obs_names, columns=["rna", "prot"]
    )
    np.testing.assert_allclose(mw.pl.weights(fitted).lines[-1].get_xdata(), 0.7)
