import io

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from anndata import AnnData
from objects import reopened
from scipy.stats import rankdata, zscore
from sklearn.linear_model import LogisticRegression

import muweave as mw
from muweave._data import build_mudata


def arrays(seed=0, n=90, effect=2.0, names=("0", "NA", "b/c")):
    """Simulated log intensities, in which each gene has a level of its own."""
    biology, rng = np.random.default_rng(0), np.random.default_rng(seed + 1)
    changes = biology.normal(0, effect, (3, 200)) * (biology.random((3, 200)) < 0.15)
    group = np.arange(n) % 3
    x = biology.uniform(6, 13, 200) + changes[group] + rng.normal(0, 0.7, (n, 200))
    obs = pd.DataFrame({"truth": np.array(names)[group]}, [f"p{seed}-{i}" for i in range(n)])
    return AnnData(x, obs=obs, var=pd.DataFrame(index=[f"G{i}" for i in range(200)]))


def scaled(data):
    return AnnData(zscore(data.X), obs=data.obs, var=data.var)


def called(data, panel, **options):
    return mw.tl.classify(data, panel, copy=True, **options).obs[["signature", "signature_confidence"]]


def accuracy(data, panel, **options):
    return np.mean(called(data, panel, **options)["signature"].astype(object) == data.obs["truth"])


@pytest.fixture(scope="module")
def panel():
    return mw.tl.signature(arrays(), "truth", n_features=30)


def test_it_is_logistic_regression_on_ranks(panel):
    train, new = arrays(), arrays(1)
    old, ranks = ((rankdata(d[:, panel["feature"]].X, axis=1) - 0.5) / 30 for d in (train, new))
    model = LogisticRegression(fit_intercept=False).fit(old - old.mean(0), train.obs["truth"], 100 / 90)
    found = called(new, panel)
    assert len(panel) == 30 and list(found["signature"]) == list(model.predict(ranks - old.mean(0)))
    expected = model.predict_proba(ranks - old.mean(0)).max(axis=1)
    np.testing.assert_allclose(found["signature_confidence"], expected, atol=0.005)


@pytest.mark.parametrize(("index", "index_col"), [(True, None), (True, 0), (False, None), (False, 0)])
def test_the_table_survives_a_csv_file(panel, tmp_path, index, index_col):
    text, expected = panel.to_csv(index=index), called(arrays(1), panel)
    (tmp_path / "panel.csv").write_text(text)
    for saved in (pd.read_csv(io.StringIO(text), index_col=index_col), tmp_path / "panel.csv"):
        pd.testing.assert_frame_equal(called(arrays(1), saved), expected)


def test_a_label_depends_on_nobody_else(panel):
    new = arrays(1)
    new.X = np.round(2**new.X * np.random.default_rng(0).uniform(0.1, 3, (90, 1)))
    together = called(new, panel)
    for rows in ([0], [7], slice(0, None, 3)):
        pd.testing.assert_frame_equal(called(new[rows].copy(), panel), together.iloc[rows], check_exact=True)


def test_another_platform_with_other_names_and_half_the_genes(panel):
    new, rng = arrays(1), np.random.default_rng(0)
    new.X = sp.csr_matrix(rng.poisson(2 ** (new.X + rng.normal(0, 0.7, 200) - 4)).astype(np.float32))
    new = new[:, rng.permutation(200)[:110]].copy()
    new.var["gene_symbols"], new.var_names = new.var_names.str.lower(), [f"ENSG{i}" for i in range(110)]
    assert accuracy(new, panel) > 0.9


def test_an_absent_gene_is_a_missing_value(panel):
    new, gone = arrays(1), panel["feature"][::3]
    without = called(new[:, ~new.var_names.isin(gone)].copy(), panel)
    new.X[:, new.var_names.isin(gone)] = np.nan
    pd.testing.assert_frame_equal(called(new, panel), without)
    new.X[0], new.X[1] = np.nan, 0
    with pytest.warns(UserWarning, match="2 of 90 observations get no label"):
        assert called(new, panel)["signature"].isna().tolist()[:3] == [True, True, False]


def test_no_call_only_on_request(panel):
    new = arrays(1)
    new.X[:10] = (new.X[:10] + new.X[1:11]) / 2
    found = called(new, panel, min_confidence=0.7)
    assert called(new, panel)["signature"].notna().all()
    assert found["signature"].isna().equals(found["signature_confidence"] < 0.7)
    assert found["signature"][:10].isna().all() and found["signature"][10:].notna().mean() > 0.9


def test_genes_are_chosen_inside_the_folds(panel):
    noise = AnnData(np.random.default_rng(0).normal(8, 1, (60, 3000)), obs=arrays(n=60).obs)
    chance = mw.tl.signature(noise, "truth")
    assert chance.attrs["balanced_accuracy"] < 0.5 and accuracy(noise, chance) > 0.95
    assert panel["cv_balanced_accuracy"][0] > 0.95


def test_order_has_no_effect_and_features_restrict(panel):
    rng = np.random.default_rng(0)
    shuffled = arrays()[rng.permutation(90)][:, rng.permutation(200)].copy()
    pd.testing.assert_frame_equal(mw.tl.signature(shuffled, "truth", n_features=30), panel)
    few = mw.tl.signature(shuffled, "truth", features=[f"g{i}" for i in range(12)])
    assert set(few["feature"]) == {f"G{i}" for i in range(12)}


def test_levels_and_z_scores_are_never_mixed(panel):
    new, z_panel = arrays(1), mw.tl.signature(scaled(arrays()), "truth", n_features=30)
    assert (panel["scale"][0], z_panel["scale"][0]) == ("levels", "z-scores")
    shares = AnnData((new.X - new.X.min(0)) / np.ptp(new.X, axis=0), var=new.var)
    for relative in (scaled(new), shares, *(scaled(new)[[i]].copy() for i in range(10))):
        with pytest.raises(ValueError, match="seems to hold z-scores"):
            called(relative, panel)
    centered = AnnData(new.X - 9, obs=new.obs, var=new.var)  # signed, but with the genes' own levels
    for levels in (new, new[:1].copy(), centered):
        with pytest.raises(ValueError, match="standardize=True"):
            called(levels, z_panel)
    assert accuracy(centered, panel) == accuracy(scaled(new)[:1].copy(), z_panel) == 1
    assert accuracy(new, z_panel, standardize=True) > 0.95
    assert accuracy(scaled(new), mw.tl.signature(arrays(), "truth", standardize=True)) > 0.95


def test_expression_is_used_among_omics_that_share_symbols(panel, tmp_path):
    new = arrays(1)
    calls = AnnData((new.X > 12).astype(float), obs=new.obs[[]], var=new.var)
    cohort = build_mudata({"mut": calls, "expr": AnnData(new.X, obs=new.obs[[]], var=new.var)}, obs=new.obs)
    mw.tl.classify(cohort, panel)
    cohort = reopened(cohort, tmp_path / "cohort.h5mu")
    mw.tl.classify(cohort, panel)
    assert list(cohort.obs["signature"]) == list(called(new, panel)["signature"])
    assert mw.tl.signature(cohort, "signature", n_features=6)["modality"][0] == "expr"


def test_refusals(panel):
    data = arrays()
    data.obs["rare"] = ["a", "b"] * 44 + ["c"] * 2
    for call, message in [
        (lambda: mw.tl.signature(data, "rare"), "'c' have fewer than 3"),
        (lambda: mw.tl.signature(data, "truth", features=["TP53"]), "Only 0 of `features`"),
        (lambda: called(data[:, panel["feature"][:9]].copy(), panel), "Only 9 of the signature's 30"),
        (lambda: called(data, panel.drop(columns="center")), "must be the table"),
        (lambda: called(data, panel.assign(center=np.nan)), "numbers for its center"),
        (lambda: called(data, panel, standardize=True), "would remove"),
        (lambda: mw.tl.classify(data, panel, key_added="truth"), "not overwritten"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    assert list(data.obs) == ["truth", "rare"] and not data.uns


@pytest.mark.parametrize(("other", "prefix"), [("miRNA_seq", "G"), ("small", "hsa-miR-")])
def test_genes_are_preferred_to_micro_rnas_whatever_their_modality_is_called(other, prefix):
    genes, small = arrays(), arrays()
    small.var_names = [f"{prefix}{i}" for i in range(200)]
    cohort = build_mudata({"microarray": genes, other: small}, obs=genes.obs)
    assert set(mw.tl.signature(cohort, "truth", n_features=5)["modality"]) == {"microarray"}


def test_one_group_that_was_z_scored_among_itself_is_refused(tmp_path):
    mw.tl.signature(scaled(arrays()), "truth", n_features=30).to_csv(path := tmp_path / "panel.csv")
    new = arrays(1)
    one = new.obs["truth"] == "0"
    with pytest.raises(ValueError, match=r"differ far less.*standardize=True"):
        called(scaled(new[one]), path)
    assert accuracy(scaled(new)[one].copy(), path) == 1
    assert accuracy(scaled(new)[:, ::2].copy(), path) > 0.9


def test_one_of_groups_that_overlap_is_refused_too():
    panel = mw.tl.signature(scaled(arrays(n=600, effect=0.25)), "truth", n_features=30)
    new = arrays(1, n=600, effect=0.25)
    with pytest.raises(ValueError, match="differ far less"):
        called(scaled(new[new.obs["truth"] == "0"]), panel)
    assert accuracy(scaled(new[:200]), panel) > 0.7
