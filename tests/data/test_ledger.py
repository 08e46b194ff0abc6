"""No stored result is used for data that it does not describe, and nothing of the user's is overwritten."""

import anndata
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from objects import QUICK, assert_equal, contents, lone, reopened, section

import muweave as mw


def one_value(adata):
    adata.X[3, 3] += 1
    return adata


def rows_swapped(adata):
    adata.X[[0, 1]] = adata.X[[1, 0]]
    return adata


def genes_swapped(adata):
    adata.var_names = adata.var_names[::-1]
    return adata


def declared(adata):
    adata.uns["reading"] = {"kind": "protein"}
    return adata


VALUES = [one_value, rows_swapped, genes_swapped, declared, lambda adata: adata[:, ::2].copy()]
CHANGES = [*VALUES, lambda adata: adata[30:].copy()]


@pytest.fixture
def rna():
    adata = lone(section())
    adata.X = adata.X.toarray()
    return adata


@pytest.mark.parametrize("change", CHANGES)
def test_features_follow_the_data_and_keep_their_settings(rna, change):
    fresh = change(rna.copy())
    mw.pp.features(rna, n_comps=7)
    mw.pp.features(fresh, n_comps=7)
    found = mw.tl.praga(change(rna), **QUICK, copy=True)
    np.testing.assert_array_equal(found.obsm["X_features"], fresh.obsm["X_features"])


def test_unchanged_features_are_not_computed_again(rna, tmp_path, monkeypatch):
    mw.pp.features(rna)
    same = reopened(rna[::-1, ::-1].copy(), tmp_path / "same.h5ad")
    same.X = sp.csc_matrix(same.X.astype(np.float64))
    monkeypatch.delattr("muweave._features.stored.fit")
    mw.tl.praga(same, **QUICK)
    assert same.obs["praga"].nunique() == 4


@pytest.mark.parametrize("change", CHANGES)
def test_tables_are_refused_after_a_change(rna, change):
    mw.tl.praga(rna, **QUICK)
    mw.tl.markers(rna, "praga")
    mw.tl.enrich(rna, "praga", gene_sets=section().uns["gene_sets"], max_fdr=1)
    mw.tl.stability(rna, "praga", n_resamples=2)
    rna = change(rna)
    for plot in (mw.pl.volcano, mw.pl.heatmap, mw.pl.enrichment, mw.pl.stability):
        with pytest.raises(ValueError, match="changed after"):
            plot(rna, "praga")


@pytest.mark.parametrize("change", VALUES)
def test_a_fit_serves_a_subset_but_not_other_values(rna, change):
    mw.tl.praga(rna, **QUICK)
    assert mw.tl.domains(rna[30:].copy(), n_domains=3, copy=True).obs["praga"].nunique() == 3
    rna = change(rna)
    for call in (
        mw.tl.domains,
        mw.pl.neighbors,
        lambda x: mw.tl.impute(x, "X"),
        lambda x: mw.tl.stability(x, "praga"),
    ):
        with pytest.raises(ValueError, match=r"changed after `mw\.tl\.praga`"):
            call(rna)
    assert mw.tl.ingest(lone(section()), rna, copy=True).obs["praga"].notna().all()


@pytest.mark.parametrize(("column", "plot"), [("os_time", mw.pl.kaplan_meier), ("age", mw.pl.clinical)])
def test_figures_use_a_stored_p_value_only_while_it_holds(cohort, column, plot):
    mw.tl.survival(cohort, "truth", n_permutations=99)
    mw.tl.clinical(cohort, "truth", variables="age", n_permutations=99)
    cohort.uns["truth_survival"] |= {"pvalue": 0.77, "is_bound": False}
    cohort.uns["truth_clinical"][["pvalue_adj", "is_bound"]] = 0.77, False

    def shows_it():
        return any("0.77" in text.get_text() for text in plot(cohort, "truth").texts)

    assert shows_it()
    cohort.obs[column] = cohort.obs[column].to_numpy()[::-1]
    assert not shows_it()


@pytest.mark.parametrize("slot", ["mine", "mine_confidence", "mine_anchor", "X_mine"])
def test_the_users_columns_and_arrays_are_not_overwritten(cohort, slot):
    (cohort.obsm if slot.startswith("X_") else cohort.obs)[slot] = np.ones(cohort.n_obs)
    before = contents(cohort)
    with pytest.raises(ValueError, match=f"'{slot}'.*not overwritten"):
        mw.tl.mbslc(cohort, key_added="mine")
    assert_equal(contents(cohort), before)


def test_the_users_stability_column_is_neither_overwritten_nor_removed(cohort):
    cohort.obs["mbslc_stability"] = pd.Series("mine", cohort.obs_names)
    mw.tl.mbslc(cohort)
    with pytest.raises(ValueError, match="mbslc_stability"):
        mw.tl.stability(cohort, n_resamples=2)
    assert (cohort.obs["mbslc_stability"] == "mine").all()


def by_hand(labels):
    return labels.mask(np.arange(len(labels)) == 7, labels[labels != labels.iloc[7]].iloc[0])


@pytest.mark.parametrize(
    ("column", "edit"),
    [
        ("mbslc", lambda labels: labels.array[::-1]),
        ("mbslc", lambda labels: np.linspace(0, 1, len(labels))),
        ("mbslc", by_hand),
        ("mbslc_confidence", lambda confidence: confidence / 2),
        ("mbslc_confidence", lambda confidence: "high"),
    ],
)
def test_our_column_with_the_users_data_is_not_overwritten(cohort, column, edit, tmp_path):
    mw.tl.mbslc(cohort, n_subtypes=3)
    cohort.obs[column] = edit(cohort.obs[column])
    cohort = reopened(cohort[cohort.obs_names[:4:-1]].copy(), tmp_path / "edited.h5mu")
    before = contents(cohort)
    with pytest.raises(ValueError, match=f"'{column}'.*edited or replaced"):
        mw.tl.mbslc(cohort, n_subtypes=3)
    assert_equal(contents(cohort), before)


@pytest.mark.parametrize(
    "edit",
    [
        lambda labels: labels.map({"0": "a", "1": "b", "2": "a"}),
        lambda labels: labels.astype(int),
        lambda labels: labels.where(np.arange(len(labels)) % 3 > 0),
    ],
)
def test_renamed_merged_or_blanked_labels_are_replaced(cohort, edit):
    mw.tl.mbslc(cohort, n_subtypes=3)
    cohort.obs["mbslc"] = edit(cohort.obs["mbslc"])
    cohort = cohort[cohort.obs_names[:4:-1]].copy()
    mw.tl.mbslc(cohort, n_subtypes=2)
    assert set(cohort.obs["mbslc"]) == {"0", "1"}


def test_new_labels_do_not_remove_a_column_that_the_user_took_over(cohort):
    mw.tl.mbslc(cohort, n_subtypes=3)
    mw.tl.stability(cohort, n_resamples=2, max_subtypes=None)
    cohort.obs["mbslc_stability"] = mine = np.linspace(2, 3, cohort.n_obs)
    mw.tl.mbslc(cohort, n_subtypes=2)
    assert "mbslc_stability" not in cohort.uns and (cohort.obs["mbslc_stability"] == mine).all()


@pytest.fixture(scope="module")
def _fitted():
    return mw.tl.praga(section(), copy=True, **QUICK)


@pytest.fixture
def fitted(_fitted):
    return _fitted.copy()


@pytest.mark.parametrize(
    ("attr", "slot", "edit"),
    [
        ("obsm", "X_praga", lambda x: x[::-1].copy()),
        ("obsm", "X_praga", lambda x: np.c_[x, x[:, :1]]),
        ("obsm", "praga_weights", lambda x: np.full(x.shape, "text")),
        ("obsp", "praga_rna_connectivities", lambda x: 2 * x),
        ("obsp", "praga_spatial_connectivities", lambda x: (x @ x > 0).astype(x.dtype)),
    ],
)
def test_our_array_with_the_users_data_is_not_overwritten(fitted, attr, slot, edit, tmp_path):
    getattr(fitted, attr)[slot] = edit(getattr(fitted, attr)[slot])
    part = reopened(fitted[50:].copy(), tmp_path / "part.h5mu")
    before = contents(part)
    with pytest.raises(ValueError, match=rf"{attr}\['{slot}'\]` was edited"):
        mw.tl.praga(part, **QUICK)
    assert_equal(contents(part), before)


def test_rounded_converted_or_cut_results_are_replaced(fitted):
    fitted.obs["praga_confidence"] = fitted.obs["praga_confidence"].round(2)
    fitted.obsm["X_praga"] = fitted.obsm["X_praga"][:, :3].astype(np.float16)
    fitted.obsm["praga_weights"] = pd.DataFrame(fitted.obsm["praga_weights"], fitted.obs_names).round(1)
    fitted.obsp["praga_rna_connectivities"] = fitted.obsp["praga_rna_connectivities"].tocsc()
    part = fitted[np.random.default_rng(0).permutation(300)[:200]].copy()
    mw.tl.praga(part, **QUICK)
    assert part.obsm["X_praga"].shape[1] > 3


@pytest.mark.parametrize("earlier", [True, False])
def test_the_users_features_are_used_and_kept(earlier):
    rna = lone(section())
    if earlier:
        mw.pp.features(rna)
    own = np.random.default_rng(0).normal(size=(300, 50)) + rna.obs["truth"].cat.codes.to_numpy()[:, None]
    rna.obsm["X_features"] = rna.obsm["own"] = own = own.astype(np.float32)
    rna = rna[20:, 5:].copy()
    mw.tl.praga(rna, **QUICK)
    mw.tl.praga(rna, use_rep="own", key_added="same", **QUICK)
    np.testing.assert_array_equal(rna.obsm["X_praga"], rna.obsm["X_same"])
    with pytest.raises(ValueError, match="features of your own"):
        mw.pp.features(rna)
    np.testing.assert_array_equal(rna.obsm["X_features"], own[20:])


@pytest.mark.parametrize("dropped", [0, 250])
def test_components_stay_ours_when_the_rows_are_numbered_anew(dropped):
    rna = lone(section())
    rna.obs = rna.obs.reset_index(drop=True).rename(index=str)
    mw.pp.features(rna)
    rna = rna[np.arange(300) != dropped].copy()
    rna.obs = rna.obs.reset_index(drop=True).rename(index=str)
    edited = rna.copy()
    edited.obsm["X_features"] = edited.obsm["X_features"] + 1
    with pytest.raises(ValueError, match="features of your own"):
        mw.pp.features(edited)
    fresh = lone(section())[np.arange(300) != dropped].copy()
    fresh.obs_names = rna.obs_names
    for data in (rna, fresh):
        mw.tl.praga(data, **QUICK)
    np.testing.assert_array_equal(rna.obsm["X_praga"], fresh.obsm["X_praga"])


def test_components_that_were_joined_and_filtered_can_be_made_anew():
    parts = [mw.pp.features(lone(section(rng=seed)), copy=True) for seed in (0, 1)]
    joined = anndata.concat(parts, index_unique="-")[100:].copy()
    mw.pp.features(joined, n_comps=5)
    assert joined.obsm["X_features"].shape == (500, 5)


def test_a_copied_modality_takes_new_labels(fitted):
    mw.tl.annotate(fitted, labels="truth")
    rna = mw.get.modality(fitted, "rna")
    mw.tl.ingest(rna, fitted)
    assert rna.uns["praga"]["params"]["ingested"] and "praga_prot_connectivities" in fitted.obsp
    assert (rna.obs["region"] == fitted.obs["region"]).mean() > 0.7
    edited = mw.get.modality(fitted, "rna")
    edited.obsm["X_praga"] = -edited.obsm["X_praga"]
    with pytest.raises(ValueError, match="was edited"):
        mw.tl.ingest(edited, fitted)
