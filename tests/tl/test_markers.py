import anndata
import mudata
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
import scipy.sparse as sp
from anndata import AnnData
from numpy.testing import assert_allclose
from scipy import stats

import muweave as mw
from muweave._data import build_mudata
from muweave._stats.exact import fisher

NUMBERS = ["mean", "mean_reference", "log2fc", "effect_size", "statistic", "pvalue", "fdr"]


def markers(data, **options):
    mw.tl.markers(data, "truth", **options)
    return data.uns["truth_markers"]


def by_name(table):
    keys = ["group", "feature"]
    return table.astype(dict.fromkeys(keys, str)).set_index(keys).sort_index()[NUMBERS]


def lone(cohort, mod):
    adata = cohort[mod].copy()
    adata.obs["truth"] = cohort.obs["truth"]
    return adata


@pytest.mark.parametrize("reference", ["rest", "C"])
def test_tests_are_those_of_scipy(cohort, reference):
    adata = lone(cohort, "meth")
    adata.X[np.random.default_rng(0).random(adata.shape) < 0.05] = np.nan
    adata.obs.loc[adata.obs_names[:9], "truth"] = np.nan
    table = by_name(markers(adata, reference=reference)).loc["A"]
    x, truth = adata.X.astype(float), adata.obs["truth"]
    sides = x[truth == "A"], x[truth.isin(["B", "C"] if reference == "rest" else ["C"])]
    welch, student = (stats.ttest_ind(*sides, equal_var=equal, nan_policy="omit") for equal in (False, True))
    t = np.where(abs(welch.statistic) < abs(student.statistic), welch.statistic, student.statistic)
    assert_allclose(table["statistic"], t, rtol=1e-6)
    assert_allclose(table["pvalue"], 2 * stats.t.sf(abs(t), welch.df), rtol=1e-6)
    assert_allclose(table["fdr"], stats.false_discovery_control(table["pvalue"]))
    n1, n2 = (np.isfinite(side).sum(axis=0) for side in sides)
    assert_allclose(table["effect_size"], student.statistic * np.sqrt(1 / n1 + 1 / n2), rtol=1e-6)
    assert table["log2fc"].isna().all()


@pytest.mark.parametrize("spatial", [False, True])
def test_depth_is_no_marker_and_a_fourfold_gene_has_log2fc_two(spatial):
    rate = np.full((400, 200), 50.0)
    rate[:200] *= 3
    rate[:200, 0] *= 4
    adata = AnnData(np.random.default_rng(0).poisson(rate))
    adata.obs["truth"] = np.repeat(["deep", "shallow"], 200)
    if spatial:
        adata.obsm["spatial"] = np.zeros((400, 2))
    table = markers(adata).query("group == 'deep'")
    assert table["feature"].iloc[0] == "0" and table["log2fc"].iloc[0] == pytest.approx(2, abs=0.1)
    assert table["log2fc"].iloc[1:].abs().max() < 0.1


@pytest.mark.parametrize("mod", ["rna", "prot"])
def test_storage_and_order_do_not_matter(cohort, mod, tmp_path, monkeypatch):
    adata = lone(cohort, mod)
    clean, before = by_name(markers(adata)), adata.X.copy()
    monkeypatch.setattr("muweave._blocks.BLOCK_VALUES", 3000)
    variants = [adata[::-1, ::-1].copy()]
    for i, convert in enumerate([sp.csr_matrix, sp.csc_matrix, np.float64]):
        variants.append(AnnData(convert(before), obs=adata.obs.copy(), var=adata.var.copy()))
        variants[-1].write_h5ad(tmp_path / f"{i}.h5ad")
        variants.append(anndata.read_h5ad(tmp_path / f"{i}.h5ad", backed="r"))
    chunked = pytest.importorskip("dask.array").from_array(before, chunks=(50, 40))
    variants.append(AnnData(chunked, obs=adata.obs.copy(), var=adata.var.copy()))
    for variant in variants:
        pd.testing.assert_frame_equal(by_name(markers(variant)), clean, rtol=1e-3, atol=1e-4)
    assert (before == adata.X).all()


def test_modalities_are_joined_by_name(cohort):
    clean = markers(cohort)
    shuffled = build_mudata({name: adata[::-1].copy() for name, adata in cohort.mod.items()}, obs=cohort.obs)
    pd.testing.assert_frame_equal(by_name(markers(shuffled)), by_name(clean), rtol=1e-4)
    assert (
        clean.query("modality == 'rna' and group == 'B'")["n_group"].iloc[0]
        == (lone(cohort, "rna").obs["truth"] == "B").sum()
    )


def test_a_layer_of_counts_replaces_scaled_values(cohort):
    clean = markers(cohort)
    cohort["rna"].layers["counts"] = cohort["rna"].X.copy()
    cohort["rna"].X = stats.zscore(cohort["rna"].X)
    pd.testing.assert_frame_equal(markers(cohort, layer="counts"), clean)


def test_three_zero_counts_are_no_evidence():
    adata = AnnData(np.random.default_rng(0).poisson(0.3, (2000, 300)))
    adata.obs["truth"] = np.repeat(["few", "many"], [3, 1997])
    assert markers(adata)["fdr"].min() > 0.05


def spots(counts, n_few):
    adata = AnnData(counts, obsm={"spatial": np.zeros((counts.shape[0], 2))})
    adata.obs["truth"] = np.where(np.arange(counts.shape[0]) < n_few, "few", "many")
    return adata


def test_a_domain_of_eight_spots_has_its_marker():
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.lognormal(-1, 1.5, 5000), (400, 5000))
    counts[:, 0] = rng.poisson(0.1, 400)
    counts[:8, 0] = [1, 2, 2, 3, 5, 6, 9, 14]
    assert markers(spots(counts, 8)).query("group == 'few' and fdr <= 0.05")["feature"].tolist() == ["0"]


@pytest.mark.parametrize("size", [3, 6, 10, 30])
def test_random_groups_of_spots_have_no_markers(size):
    rng = np.random.default_rng(0)
    adata = spots(rng.poisson(rng.lognormal(-2, 1.5, 500), (100 * size, 500)), 0)
    adata.obs["truth"] = (np.arange(adata.n_obs) // size).astype(str)
    assert (markers(adata).groupby("group", observed=True)["fdr"].min() <= 0.05).mean() <= 0.05


def logged(counts):
    return np.log1p(1e4 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))


@pytest.mark.parametrize("prepare", [np.asarray, logged, lambda x: sp.csr_matrix(np.expm1(logged(x)))])
@pytest.mark.parametrize("reading", [{}, {"kind": "protein"}, {"observations": "patients", "log_base": np.e}])
def test_thinning_makes_no_markers_and_hides_none(prepare, reading):
    rng = np.random.default_rng(0)
    rates = rng.lognormal(-0.5, 1.5, 300) * rng.gamma(2, 0.5, (1200, 300)) * rng.lognormal(0, 0.4, (1200, 1))
    rates[:, 0] = np.repeat([2, 1], 600)
    counts = rng.poisson(rates * np.repeat([0.3, 1], 600)[:, None])
    adata = spots(prepare(counts), 600)
    adata.uns["reading"] = reading
    table = markers(adata).query("group == 'few'")
    assert table["feature"].iloc[0] == "0" and table["fdr"].iloc[0] < 1e-4
    assert (table["fdr"] < 0.05).sum() <= 3 and (table["pvalue"] < 0.05).mean() < 0.09
    assert_allclose(
        by_name(table.assign(mean=table["fraction"]))["mean"].sum(), (counts[:600] > 0).mean(0).sum()
    )


def scaled_by_scanpy(adata, **options):
    adata.X = logged(adata.X)
    sc.pp.scale(adata, max_value=10, **options)


def regressed(adata):
    adata.obs["total_counts"] = adata.X.sum(axis=1)
    x, design = logged(adata.X), np.c_[np.ones(adata.n_obs), adata.obs["total_counts"]]
    adata.X = stats.zscore(x - design @ np.linalg.lstsq(design, x)[0])


def regressed_with_layer(adata):
    adata.layers["counts"] = adata.X.copy()
    regressed(adata)


def regressed_with_raw(adata):
    adata.raw = AnnData(logged(adata.X)[:, ::-1], var=adata.var[::-1])
    regressed(adata)


def scaled_by_hand(adata):
    adata.X = stats.zscore(logged(adata.X))


def binarised(adata):
    adata.X = sp.csr_matrix(adata.X > 0, dtype=np.float32)


def binarised_peaks(adata):
    binarised(adata)
    adata.uns["reading"] = {"kind": "chromatin"}


def tf_idf(adata):
    adata.X = logged(adata.X > 0) * np.log1p(adata.n_obs / (adata.X > 0).sum(axis=0))


def thinned_half(share=0.3):
    """Depth also goes with biology. Gene 0 is raised in the thinned half, and gene 1 in the other."""
    rng = np.random.default_rng(0)
    rates = rng.lognormal(-1, 1.2, 300) * rng.gamma(2, 0.5, (1200, 300))
    rates[:, 0], rates[:, 1] = np.repeat([0.6, 0.15], 600), np.repeat([0.15, 0.6], 600)
    rates[::3, 2:30] *= 8
    rates[::3] *= 0.25
    return spots(rng.poisson(rates * np.repeat([share, 1], 600)[:, None]).astype(float), 600)


@pytest.mark.parametrize(
    "prepare",
    [
        scaled_by_scanpy,
        regressed_with_layer,
        regressed_with_raw,
        scaled_by_hand,
        binarised,
        binarised_peaks,
        tf_idf,
    ],
)
def test_depth_makes_no_markers_of_scaled_or_binarised_spots(prepare):
    prepare(adata := thinned_half())
    table = markers(adata).query("group == 'few'")
    assert table.query("fdr < 0.05")["feature"].tolist() == ["0", "1"]
    assert_allclose(
        by_name(table.assign(mean=table["fraction"])).loc[("few", "5"), "mean"],
        (thinned_half().X[:600, 5] > 0).mean(),
    )


@pytest.mark.parametrize("n_features", [12, 60])
@pytest.mark.parametrize("share", [0.3, 1])
def test_depth_makes_no_markers_in_a_small_binarised_panel(n_features, share):
    adata = thinned_half(share)[:, np.r_[0, 30 : 29 + n_features]].copy()
    binarised(adata)
    table = markers(adata).query("group == 'few' and fdr < 0.05")
    assert set(table["feature"]) <= {"0"} and (len(table) or share < 1)
    adata.uns["reading"] = {"kind": "continuous"}  # such as the mutations of a clone
    assert share == 1 or len(markers(adata).query("group == 'few' and fdr < 0.05")) > n_features / 2


@pytest.mark.parametrize("zero_center", [True, False])
def test_scaling_by_scanpy_is_undone_for_tests_and_figures(zero_center):
    counts, adata = thinned_half(), thinned_half()
    scaled_by_scanpy(adata, zero_center=zero_center)
    found, wanted = (by_name(markers(own))["statistic"] for own in (adata, counts))
    assert np.median(abs(found - wanted)) < 0.05
    dots = [
        mw.pl.dotplot(own, "truth", features=["0", "1"]).collections[0].get_sizes() for own in (adata, counts)
    ]
    assert_allclose(*dots)


@pytest.mark.parametrize("prepare", [scaled_by_scanpy, scaled_by_hand])
def test_a_scaled_panel_of_unrelated_genes_is_no_embedding(prepare):
    rng = np.random.default_rng(0)
    rates = rng.lognormal(-1, 1, 120) * np.repeat([0.3, 1], 200)[:, None]
    rates[:200, 0] = 1.5
    prepare(adata := spots(rng.poisson(rates).astype(float), 200))
    assert markers(adata).query("group == 'few' and fdr < 0.05")["feature"].tolist() == ["0"]


def test_residuals_without_their_counts_are_refused_and_a_change_of_raw_is_noticed():
    regressed_with_raw(adata := thinned_half())
    markers(adata)
    adata.raw = None
    with pytest.raises(ValueError, match="changed after"):
        mw.pl.volcano(adata, "truth")
    with pytest.raises(ValueError, match=r"residuals.*`layer=`"):
        markers(adata)


def test_detections_at_one_depth_get_fishers_test():
    rng = np.random.default_rng(0)
    x = np.tile(rng.random((50, 120)) < rng.random(120) / 2, (4, 1))
    x[:50, -2:], x[50:, -2:] = np.arange(50)[:, None] < [40, 25], np.arange(150)[:, None] < [75, 120]
    table = by_name(markers(spots(x.astype(float), 50))).loc["few"]
    assert table.loc["118", "pvalue"] == pytest.approx(
        stats.fisher_exact([[40, 10], [75, 75]]).pvalue, rel=0.5
    )
    assert (table["pvalue"] < 0.5).sum() == 2


def test_rare_genes_of_shallow_patients_are_no_markers():
    rng = np.random.default_rng(0)
    rates = rng.lognormal(1, 2, 3000) * rng.gamma(2, 0.5, (100, 3000)) * np.repeat([0.1, 1], 50)[:, None]
    adata = AnnData(rng.poisson(rates))
    adata.obs["truth"] = np.repeat(["shallow", "deep"], 50)
    assert markers(adata)["fdr"].min() > 0.05


def test_poisson_counts_get_the_binomial_test():
    counts = np.full((400, 50), 2)
    counts[:, 0] = np.arange(400) % 10 == 0
    counts[:40, 0] = np.arange(40) % 3 == 0
    found = by_name(markers(spots(counts, 40))).loc[("few", "0")]
    ours, f = counts[:40, 0].sum(), counts[:40].sum() / counts.sum()
    assert found["pvalue"] == pytest.approx(2 * stats.binom.sf(ours - 1, counts[:, 0].sum(), f), rel=0.35)
    assert found["log2fc"] == pytest.approx(np.log2((ours + 0.5) / 40 / (0.1 + 0.5 / 40)), abs=0.02)


def test_one_spot_with_many_counts_is_no_marker():
    counts = np.random.default_rng(0).poisson(1, (1000, 50))
    counts[:, 0], counts[0, 0] = 0, 60
    assert by_name(markers(spots(counts, 30))).loc[("few", "0"), "pvalue"] > 0.02


@pytest.mark.filterwarnings("ignore:.*var_names")
def test_thinned_real_spots_and_a_small_real_region(real_data):
    rna = mudata.read_h5mu(real_data / "spatial" / "breast.h5mu")
    counts, fat = (
        rna["rna"][rna.obs_names].X.toarray().astype(int),
        (rna.obs["annotation"] == "adipose tissue").to_numpy(),
    )
    rng = np.random.default_rng(0)
    shuffled = rng.permutation(counts)
    shuffled[:300] = rng.binomial(shuffled[:300], 0.2)
    assert markers(spots(sp.csr_matrix(shuffled), 300))["fdr"].min() > 0.05
    counts = np.r_[counts[fat][:39], counts[~fat]]
    for x in (sp.csr_matrix(counts), sp.csr_matrix(counts > 0), z_scores(logged(counts))):
        adata = spots(x, 39)
        adata.var_names = rna["rna"].var_names
        found = markers(adata).query("group == 'few' and fdr < 0.05 and statistic > 0")["feature"]
        assert {"ADIPOQ", "PLIN1"} <= set(found)


def z_scores(x):
    return (x - x.mean(axis=0)) / np.maximum(x.std(axis=0), 1e-9)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("among_numbers", [False, True])
def test_mutations_get_fishers_test(form, among_numbers):
    rng, first = np.random.default_rng(0), np.arange(83) < 17
    x = (rng.random((83, 60)) < np.where(first[:, None], rng.random(60), rng.random(60)) ** 2).astype(float)
    x[rng.random(x.shape) < 0.1] = np.nan
    adata = AnnData(form(np.c_[x, rng.normal(size=(83, 5 * among_numbers))]))
    adata.obs["truth"] = np.where(first, "a", "b")
    table = by_name(markers(adata)).loc["a"].loc[[str(i) for i in range(60)]]
    exact = [
        stats.fisher_exact([[(c[side] == v).sum() for v in (1, 0)] for side in (first, ~first)]) for c in x.T
    ]
    assert_allclose(table["pvalue"], [test.pvalue for test in exact], rtol=1e-6)
    assert all(table["statistic"] * (table["mean"] - table["mean_reference"]) >= 0)


def test_copy_number_is_tested_at_each_threshold():
    x = np.zeros((80, 3))
    x[:9, 0], x[70:, 0], x[:, 1], x[5:12, 2] = -2, 1, 1, 2
    x[40, 0] = -1.5  # as MSK-IMPACT writes a deletion
    adata = AnnData(x)
    adata.obs["truth"] = np.where(np.arange(80) < 15, "a", "b")
    table = by_name(markers(adata)).loc["a"]
    deep, gain = (stats.fisher_exact([[k, 15 - k], [0, 65]]).pvalue for k in (9, 7))
    assert_allclose(table["pvalue"], [3 * deep, 1, gain])
    assert np.sign(table["statistic"]).tolist() == [-1, 0, 1]


@pytest.mark.parametrize("column", ["section", "donor_id", "rna:sample"])
def test_what_whole_sections_share_is_not_tested_on_spots(column):
    sections = {name: mw.datasets.simulate_tissue(100, mods="rna", rng=i) for i, name in enumerate("abcd")}
    study = mw.pp.concat(sections, library_key="piece")
    pieces = study.obs["piece"]
    if column != "section":  # not as `pp.concat` left it
        rna = AnnData(
            study["rna"].X, obs=pd.DataFrame({column.split(":")[-1]: pieces.array}, map(str, range(400)))
        )
        study = build_mudata({"rna": rna}, obs=study.obs[["truth"]].set_axis(rna.obs_names))
    study.obs["condition"] = pd.Categorical(np.where(pieces.isin(["a", "c"]), "sick", "well"))
    study.obs["os_time"], study.obs["os_event"], study.obs["noise"] = (
        pieces.cat.codes.to_numpy() + 1.0,
        1,
        np.arange(400) % 7,
    )
    for call in (
        lambda: mw.tl.markers(study, "condition"),
        lambda: mw.pl.volcano(study, "condition"),
        lambda: mw.tl.signature(study, "condition"),
        lambda: mw.tl.clinical(study, "truth", variables="condition"),
        lambda: mw.tl.clinical(study, "condition"),
        lambda: mw.tl.survival(study, "truth"),
    ):
        with pytest.raises(ValueError, match=r"no replicates.*tl\.compare"):
            call()
    with pytest.warns(UserWarning, match="'condition'.*whole samples"):
        mw.tl.clinical(study, "truth", n_permutations=99)
    assert "condition" not in study.uns["truth_clinical"].index
    assert set(markers(study)["group"]) == set(study.obs["truth"])


@pytest.fixture
def study():
    study = mw.pp.concat(
        {n: mw.datasets.simulate_tissue(100, mods="rna", rng=i) for i, n in enumerate("abcd")}
    )
    study.obs["state"] = np.where(study.obs["section"].isin(["a", "c"]), "sick", "well")
    study.obs["region"] = np.array(["cortex", "medulla", "capsule", "hilum"])[np.arange(400) % 4]
    return study


@pytest.mark.parametrize("divided", [["cortex", "medulla", "capsule", "hilum"], ["cortex"]])
def test_a_region_is_not_compared_between_conditions_on_spots(study, divided):
    regions = study.obs["region"]
    study.obs["crossed"] = regions.mask(regions.isin(divided), regions + "_" + study.obs["state"])
    for call in (
        lambda: mw.tl.markers(study, "crossed"),
        lambda: mw.tl.markers(study, "crossed", reference="cortex_well"),
        lambda: mw.tl.signature(study, "crossed"),
        lambda: mw.tl.clinical(study, "crossed", variables="truth"),
    ):
        with pytest.raises(ValueError, match=r"_sick.*_well.*no replicates.*tl\.compare"):
            call()


def test_regions_that_only_some_sections_have_are_tested_where_they_meet(study):
    regions, sections = study.obs["region"], study.obs["section"]
    regions = regions.mask((regions == "cortex") & (sections == "a"), "tumour").mask(sections == "d", "fat")
    study.obs["truth"] = regions
    with pytest.warns(UserWarning, match="Left out 'fat', which share no 'section' with any other"):
        table = markers(study)
    assert set(table["group"]) == set(regions) - {"fat"}
    assert (table["n_group"] + table["n_reference"] == 300).all()
    with pytest.warns(UserWarning, match="Left out 'fat', 'tumour', which share no 'section' with 'cortex'"):
        assert set(markers(study, reference="cortex")["group"]) == {"medulla", "capsule", "hilum"}


@pytest.mark.parametrize("n_sections", [1, 2])
def test_fields_that_tile_a_section_are_no_samples_but_cores_are(n_sections):
    rng = np.random.default_rng(0)
    xy = rng.random((1200, 2)) * [6, 2]
    adata = AnnData(rng.poisson(3, (1200, 12)).astype(np.float32), obsm={"spatial": xy})
    adata.obs["section"] = np.arange(1200) % n_sections
    adata.obs["fov"] = xy.astype(int) @ [2, 1] + 100 * adata.obs["section"]
    adata.obs["truth"] = np.array(["outer", "middle", "inner"])[xy[:, 0].astype(int) // 2]
    assert set(markers(adata, reference="outer")["group"]) == {"middle", "inner"}
    adata.obsm["spatial"] = xy + 3 * xy.astype(int)
    with pytest.raises(ValueError, match="constant within each 'fov'"):
        markers(adata)


def test_one_wild_z_score_does_not_hide_a_marker(cohort):
    adata = lone(cohort, "prot")
    best = markers(adata).iloc[0]
    adata.X[
        np.flatnonzero(adata.obs["truth"] != best["group"])[0], adata.var_names.get_loc(best["feature"])
    ] = 14_000
    assert by_name(markers(adata)).loc[(best["group"], best["feature"]), "statistic"] > best["statistic"] / 2


def test_constant_features_controls_and_separated_groups(cohort):
    adata = lone(cohort, "meth")
    adata.X[:, :2] = [0, 0.3]
    adata.X[:, 2] = adata.obs["truth"] == "A"
    adata.var["isotype_control"] = np.arange(adata.n_vars) == 3
    table = by_name(markers(adata)).drop(columns="log2fc")
    assert np.isfinite(table).all(axis=None) and len(table) == 3 * 149
    assert table.loc["A", "fdr"].iloc[:2].tolist() == [1, 1]
    assert table.loc["A", "statistic"].idxmax() == adata.var_names[2]


def test_groups_that_are_too_small(cohort):
    cohort.obs["truth"] = cohort.obs["truth"].cat.add_categories(["alone", "empty"])
    cohort.obs.loc[cohort["rna"].obs_names[0], "truth"] = "alone"
    with pytest.warns(UserWarning, match="Too few observations to test 'alone in rna'"):
        assert set(markers(cohort, mods="rna")["group"]) == {"A", "B", "C"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference": "Z"}, "`reference` must be"),
        ({"layer": "raw"}, "layer 'raw'"),
        ({}, "'rna' has infinite"),
    ],
)
def test_bad_input_changes_nothing(cohort, options, message):
    cohort["rna"].X[0, 0] = np.inf
    with pytest.raises(ValueError, match=message):
        markers(cohort, **options)
    assert list(cohort.uns) == ["gene_sets"]


def test_results_survive_a_file_and_new_markers_remove_old_enrichment(cohort, tmp_path):
    markers(cohort)
    mw.tl.enrich(cohort, "truth", gene_sets=cohort.uns["gene_sets"])
    cohort.write_h5mu(tmp_path / "a.h5mu")
    read = mudata.read_h5mu(tmp_path / "a.h5mu")
    for slot in ("truth_markers", "truth_enrich"):
        assert read.uns[slot].to_csv() == cohort.uns[slot].to_csv()
    mw.pl.enrichment(read, "truth")
    markers(read, reference="A")
    assert "truth_enrich" not in read.uns


@pytest.mark.parametrize("n", [2, 30, 200_000])
def test_the_exact_test_is_that_of_scipy_at_any_size(n):
    rng = np.random.default_rng(0)
    hits, drawn = rng.integers(n + 1, size=(2, 12))
    k = rng.hypergeometric(hits, n - hits, drawn)
    found = fisher([1.0 * k[None], 1.0 * (hits - k)[None]], [drawn, n - drawn], np.ones(1))["pvalue"]
    tables = np.array([[k, drawn - k], [hits - k, n - hits - drawn + k]]).T
    assert_allclose(found, [stats.fisher_exact(table).pvalue for table in tables], rtol=1e-6)
