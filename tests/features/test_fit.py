import logging
import tracemalloc

import numpy as np
import pytest
import scanpy as sc
import scipy.sparse as sp
from anndata import AnnData
from objects import table, tpm
from scipy.spatial.distance import pdist
from scipy.stats import zscore
from sklearn.decomposition import PCA
from threadpoolctl import threadpool_limits

from muweave import _blocks
from muweave._features import fitting, pca, selection
from muweave._features.adapt import project
from muweave._features.normalize import Recipe


def assert_same_up_to_sign(found, expected, atol=2e-3):
    np.testing.assert_allclose(found * np.sign((found * expected).sum(axis=0)), expected, atol=atol)


def principal_components(x, n_comps):
    return PCA(n_comps, svd_solver="full").fit_transform(x)


def separation(scores):
    """The share of the first two components' variance that lies between the three groups."""
    means = np.array([scores[group::3, :2].mean(axis=0) for group in range(3)])
    return means.var(axis=0).sum() / scores[:, :2].var(axis=0).sum()


def test_rna_agrees_with_scanpy(counts, run):
    x = counts(depth=20_000)
    adata = AnnData(x.astype(float))
    sc.pp.normalize_total(adata)
    projection, scores = run(x, n_comps=5)
    assert_same_up_to_sign(scores, principal_components(zscore(np.log1p(adata.X)), 5))
    np.testing.assert_allclose(projection.variances, scores.var(axis=0, ddof=1), rtol=1e-4)


def test_protein_gets_the_centered_log_ratio(counts, run):
    x = counts(n_vars=25)
    ratios = np.log1p(x / np.exp(np.log1p(x).mean(axis=1, keepdims=True)))
    assert_same_up_to_sign(run(x, "adt", n_comps=5)[1], principal_components(zscore(ratios), 5))


def test_chromatin_gets_lsi_without_the_depth_component(counts, run):
    x = np.minimum(counts(300, 1000, depth=300), 1)
    x = x[:, x.sum(axis=0) >= 10]
    depth = x.sum(axis=1)
    weighted = np.log1p(x / depth[:, None] * np.median(depth) * len(x) / x.sum(axis=0))
    expected = principal_components(weighted / np.sqrt(weighted.var(axis=0).mean()), 5)
    tracking = np.abs(np.corrcoef(np.log(depth), expected.T)[0, 1:])
    assert tracking.max() > 0.75
    scores = run(sp.csr_array(x), "atac", n_comps=4)[1]
    assert_same_up_to_sign(scores, np.delete(expected, tracking.argmax(), axis=1))


@pytest.mark.parametrize("shape", [(700, 400), (400, 700)])
@pytest.mark.parametrize("rank", [3, 400])
def test_iteration_finds_the_exact_axes(shape, rank, monkeypatch):
    monkeypatch.setattr(pca, "_MAX_EXACT_SPARSE", 10)
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(shape[0], rank)) / np.arange(1, rank + 1) ** 0.3) @ rng.normal(
        size=(rank, shape[1])
    )
    x = x.astype(np.float32) + 1
    axes, variances = pca.principal_axes(sp.csr_array(x), x.mean(axis=0), 10)
    exact = PCA(min(rank, 10), svd_solver="full").fit(x)
    np.testing.assert_allclose(variances, exact.explained_variance_, rtol=1e-4)
    assert_same_up_to_sign(axes, exact.components_.T)


VALUES = {
    "counts": lambda x: x,
    "linear": tpm,
    "log": lambda x: np.log2(tpm(x) + 1),
    "z-scores": lambda x: zscore(np.log2(tpm(x) + 1)),
    "beta": lambda x: tpm(x) / (tpm(x) + 1000),
    "binary": lambda x: zscore(tpm(x)) > 0.5,
    "discrete": lambda x: np.clip(np.rint(zscore(tpm(x))), -2, 2),
    "continuous": lambda x: 100 * tpm(x) / (tpm(x) + 1000),
    "embedding": lambda x: principal_components(np.log1p(tpm(x)), 20),
}


@pytest.mark.parametrize("values", VALUES)
def test_each_type_of_values_is_recognised_and_logged(values, counts, run, caplog):
    with caplog.at_level(logging.INFO, "muweave"):
        projection, scores = run(VALUES[values](counts(depth=100_000)), "assay", bulk=True)
    assert projection.reading.scale == values
    assert (str(projection.recipe) == "none") == (values not in ("counts", "linear"))
    assert f"values read as {values}" in caplog.text
    assert separation(scores) > 0.9


@pytest.mark.parametrize("depth", [60, 1000])
def test_nothing_is_logged_twice(depth, counts, run):
    x = counts(depth=depth)
    normalised = x / x.sum(axis=1, keepdims=True) * np.median(x.sum(axis=1))
    for prepared in (normalised, np.log1p(normalised)):
        np.testing.assert_allclose(run(prepared, n_comps=4)[1], run(x, n_comps=4)[1], atol=2e-3)


@pytest.mark.parametrize(
    ("name", "feature", "kind"),
    [
        ("GEX", "g{}", "rna"),
        ("protein_expression", "g{}", "protein"),
        ("H3K27ac", "g{}", "chromatin"),
        ("X", "chr1:{0}00-{0}50", "chromatin"),
        ("X", "Mouse-CD{}", "protein"),
        ("X", "g{}", "rna"),
        ("methylation", "g{}", "continuous"),
    ],
)
def test_kind_follows_the_names_unless_given(name, feature, kind, counts, run):
    x, features = counts(40, 30), [feature.format(i) for i in range(30)]
    assert run(x, name, features)[0].reading.kind == kind
    assert run(x, name, features, kind="protein")[0].reading.kind == "protein"


@pytest.mark.parametrize("prefix", ["PC_", "f"])
def test_an_embedding_keeps_its_geometry(prefix, counts, run, names):
    embedding = principal_components(np.log1p(counts(400)), 50)[:300]
    scores = run(embedding, var_names=names(prefix, 50))[1]
    expected = principal_components(embedding, 50)
    assert_same_up_to_sign(scores * expected.std() / scores.std(), expected, atol=0.01)


@pytest.mark.parametrize("values", ["z-scores", "log", "beta"])
def test_one_wild_value_changes_little(values, counts, run):
    x = VALUES[values](counts(60, depth=100_000))
    wild = x.copy()
    wild[7, 11] = 14_000
    (clean, expected), (projection, scores) = run(x, bulk=True), run(wild, bulk=True)
    assert projection.reading.scale == values
    np.testing.assert_allclose(pdist(scores[:, :2]), pdist(expected[:, :2]), atol=0.5)
    assert (projection.scaling.scale < 2 * clean.scaling.scale).all()


@pytest.mark.parametrize("values", ["counts", "log", "z-scores"])
@pytest.mark.parametrize("bulk", [False, True])
def test_informative_features_are_selected(values, bulk, run, monkeypatch):
    monkeypatch.setattr(selection, "_N_BULK", 60)
    monkeypatch.setattr(selection, "_N_SPATIAL", 60)
    rng = np.random.default_rng(0)
    rates = np.tile(rng.lognormal(3, 0.5, 600), (120, 1))
    rates[::2, :25] *= 4
    rates[1::2, 25:50] *= 4
    projection = run(VALUES[values](rng.poisson(rates)), bulk=bulk)[0]
    assert len(projection.columns) == 60
    assert set(projection.columns) >= set(range(50))


def test_missing_values_are_dropped_or_filled_and_counted(counts, run, caplog):
    x = VALUES["log"](counts(100, 50, depth=100_000))
    gappy = x.copy()
    gappy[:60, :3] = gappy[5, 10:17] = np.nan
    filled = np.where(np.isnan(gappy), np.nanmean(gappy, axis=0), gappy)[:, 3:]
    with caplog.at_level(logging.INFO, "muweave"):
        projection, scores = run(gappy, bulk=True, n_comps=2)
    assert set(projection.columns) == set(range(3, 50))
    assert "dropped 3 mostly missing features and filled 7 values" in caplog.text
    assert_same_up_to_sign(scores, run(filled, bulk=True, n_comps=2)[1], atol=0.02)


@pytest.mark.parametrize("name", ["rna", "prot", "atac", "meth"])
@pytest.mark.parametrize("bulk", [False, True])
@pytest.mark.parametrize("shape", [(30, 5), (30, 400), (3, 40), (50, 3), (50, 2)])
def test_empty_rows_and_constant_features_are_harmless(name, bulk, shape, counts, run, names):
    x = counts(*shape, depth=50)
    x[0], x[:, 0], x[1:, 1] = 0, 0, 3
    projection, scores = run(sp.csr_array(x), name, bulk=bulk)
    assert 0 not in projection.columns
    assert (scores.std(axis=0) > 0).all()
    np.testing.assert_allclose(project(projection, table(x, names("g", shape[1]))).scores, scores, atol=1e-3)


@pytest.mark.parametrize("value", [0, 2.5, np.nan])
def test_a_modality_that_never_varies_is_refused(value, run):
    with pytest.raises(ValueError, match="No feature of modality 'rna' varies"):
        run(np.full((20, 5), value))


@pytest.mark.parametrize("store", [np.asarray, sp.csc_array])
def test_infinite_values_are_refused_by_row(store, counts, run):
    x = counts().astype(float)
    x[3, 4], x[3, 5], x[17, 2], x[20, 2] = np.inf, -np.inf, -np.inf, np.nan
    with pytest.raises(ValueError, match=r"'rna' has infinite values in 2 rows: 'o3', 'o17'\."):
        run(store(x))


def test_a_single_feature_is_its_own_component(run):
    x = np.random.default_rng(0).uniform(2, 9, (40, 1))
    np.testing.assert_allclose(run(x, bulk=True)[1], zscore(x), atol=1e-5)


def test_a_sample_of_rows_stands_for_all(counts, run, names, monkeypatch):
    x = sp.csr_array(counts(900, depth=300))
    whole = run(x, n_comps=2)[1]
    monkeypatch.setattr(fitting, "MAX_FIT", 400)
    projection, scores = run(x, n_comps=2)
    assert projection.n_obs == 400 and scores.dtype == np.float32
    design = np.c_[scores, np.ones(900)]
    assert np.linalg.lstsq(design, whole)[1].sum() < 0.01 * (whole**2).sum()
    order = np.random.default_rng(0).permutation(900)
    shuffled = run(x[order], obs_names=names("o", 900)[order], n_comps=2)[1]
    np.testing.assert_allclose(shuffled, scores[order], atol=1e-5)


@pytest.mark.parametrize("name", ["rna", "atac"])
def test_sparse_counts_are_not_densified(name, run):
    x = sp.random_array((10_000, 10_000), density=0.003, format="csr", rng=0).ceil()
    tracemalloc.start()
    run(x, name, n_comps=5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.1 * 4 * 10_000**2


def test_threads_and_the_order_of_features_change_nothing(counts, run, names, monkeypatch):
    monkeypatch.setattr(fitting, "MAX_FIT", 400)
    monkeypatch.setattr(pca, "_MAX_EXACT_SPARSE", 10)
    monkeypatch.setattr(pca, "_PART_VALUES", 2000)
    monkeypatch.setattr(_blocks, "BLOCK_VALUES", 5000)
    x = sp.csr_array(counts(600, 300, depth=40))
    genes, order, found = names("g", 300), np.random.default_rng(0).permutation(300), []
    for n_threads in (1, 2):
        with threadpool_limits(n_threads):
            found.append(run(x, var_names=genes, n_comps=2)[1])
    np.testing.assert_allclose(*found, atol=1e-4)
    np.testing.assert_allclose(run(x[:, order], var_names=genes[order], n_comps=2)[1], found[0], atol=1e-4)


def test_logarithms_are_exact_for_tiny_and_huge_amounts():
    x = np.r_[0, np.geomspace(1e-20, 1e30, 999)].astype(np.float32)[None]
    np.testing.assert_allclose(Recipe(base=np.e).apply(x), np.log1p(x.astype(float)), rtol=1e-6)
