import mudata
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
import scipy.sparse as sp
import statsmodels.api as sm
from anndata import AnnData
from objects import assert_equal, contents, reopened
from scipy.stats import ttest_ind, ttest_rel

import muweave as mw
from muweave._data import build_mudata
from muweave._stats.pseudobulk import compare_counts, compare_shares
from muweave._stats.replicates import Contrast, moderated_test

SHARES = np.array([0.3, 0.3, 0.2, 0.1, 0.1])
CALL = {"condition": "arm", "sample_key": "patient"}


def study(arms="aaaabbbb", patients=None, grows=1, rises=1, between=0.15, cells=300, rng=1):
    """Simulated cells. In arm "b", group "g0" `grows`, and within "g1" gene 0 `rises`."""
    rng, obs, x = np.random.default_rng(rng), [], []
    patients = range(len(arms)) if patients is None else patients
    own = {patient: rng.lognormal(0, between, 45) for patient in patients}
    for arm, patient in zip(arms, patients, strict=True):
        shares = SHARES * own[patient][:5] * [grows if arm == "b" else 1, 1, 1, 1, 1]
        group = rng.choice(5, cells, p=shares / shares.sum())
        rates = np.tile(own[patient][5:], (cells, 1))
        rates[group == 1, 0] *= rises if arm == "b" else 1
        x.append(rng.poisson(rates))
        obs.append(pd.DataFrame({"g": [f"g{i}" for i in group], "arm": arm, "patient": f"p{patient}"}))
    obs = pd.concat(obs, ignore_index=True).astype("category").rename(index=str)
    var = pd.DataFrame(index=[f"gene{i}" for i in range(40)])
    return AnnData(sp.csr_matrix(np.vstack(x), dtype=np.float32), obs=obs, var=var)


def compared(data, **options):
    mw.tl.compare(data, "g", **CALL | options)
    return data.uns["g_compare"]


def called(table, *columns):
    return {" ".join(row) for row in table[table["fdr"] < 0.05][list(columns)].astype(str).to_numpy()}


def unpaired(n_reference, n_other, covariates=None):
    unit = np.arange(n_reference + n_other)
    covariates = np.zeros((len(unit), 0)) if covariates is None else covariates
    return Contrast.of(
        np.where(unit < n_reference, unit, -1), np.where(unit < n_reference, -1, unit), covariates
    )


def test_one_feature_gets_the_classical_tests():
    rng = np.random.default_rng(0)
    y, age = rng.normal(size=(10, 1)), rng.normal(size=(10, 1))
    assert moderated_test(y, unpaired(5, 5)).pvalue == pytest.approx(ttest_ind(y[5:], y[:5]).pvalue)
    pairs = Contrast.of(np.arange(5), np.arange(5, 10), age[:, :0])
    assert moderated_test(y, pairs).pvalue == pytest.approx(ttest_rel(y[5:], y[:5]).pvalue)
    for wider in (0.2, 5):
        model = sm.OLS(
            y * np.repeat([1, wider], [7, 3])[:, None], np.c_[np.ones(10), age, np.arange(10) >= 7]
        )
        ours, plain = moderated_test(model.endog[:, None], unpaired(7, 3, age)), model.fit()
        assert ours.estimate == pytest.approx(plain.params[-1])
        assert ours.error == pytest.approx(max(plain.bse[-1], plain.HC2_se[-1]))


def test_the_prior_is_recovered():
    rng = np.random.default_rng(0)
    y = rng.normal(size=(8, 20_000)) * np.sqrt(5 / rng.chisquare(5, 20_000))
    effects = moderated_test(y, unpaired(4, 4))
    assert effects.df == pytest.approx(6 + 5, abs=0.4)
    assert (effects.pvalue < 0.01).mean() == pytest.approx(0.01, abs=0.003)


def test_one_odd_patient_makes_no_call_among_genes_of_pure_counting_noise():
    counts = np.random.default_rng(0).poisson(20, (8, 5000))
    counts[7, 0], counts[6, 0] = 200, 60
    assert compare_counts(counts, np.ones(8), unpaired(4, 4))[1].pvalue[0] > 1e-4


def test_only_the_true_changes_are_called_although_all_shares_move():
    data = study(grows=4, rises=4)
    result = compared(data)
    abundance = result["abundance"].set_index("group")
    assert called(result["abundance"], "group") == {"g0"}
    assert abundance.loc["g0", "log2fc"] == pytest.approx(2, abs=0.4)
    shares = pd.crosstab([data.obs["arm"], data.obs["patient"]], data.obs["g"], normalize="index")
    np.testing.assert_allclose(abundance["share"].sort_index(), shares.loc["b"].mean())
    assert (abundance["share"] < 0.7 * abundance["share_reference"]).sum() == 4
    assert called(result["expression"], "group", "feature") == {"g1 gene0"}
    first = result["expression"].iloc[0]
    assert first["effect"] == pytest.approx(2, abs=0.5) and first["unit"] == "log2 fold change"


def test_the_level_holds_when_one_condition_is_shallow_or_varies_more():
    rng = np.random.default_rng(0)
    for n, depth, spread in ((12, 0.1, 1), (4, 1, 2)):
        sizes, sd = np.repeat([1, depth], [12, n])[:, None], np.repeat([0.3, 0.3 * spread], [12, n])[:, None]
        rates = rng.lognormal(2, 1.5, 5000) * rng.lognormal(0, sd, (12 + n, 5000))
        _, effects = compare_counts(rng.poisson(sizes * rates), sizes.ravel(), unpaired(12, n))
        assert 0.025 < (effects.pvalue < 0.05).mean() < 0.065
    amounts = 500 * SHARES * rng.lognormal(0, 0.4, (300, 8, 5))
    pvalues = [compare_shares(counts, unpaired(4, 4))[1].pvalue for counts in rng.poisson(amounts)]
    assert 0.02 < (np.array(pvalues) < 0.05).mean() < 0.07


def test_more_cells_are_no_more_replicates():
    assert not called(compared(study("aaabbb", between=0.5, cells=4000))["expression"], "feature")


def test_patients_in_both_conditions_are_paired():
    data = study("aaaaabbbbb", [*range(5)] * 2, grows=2, rises=2, between=1, cells=1000)
    result = compared(data)
    assert result["abundance"]["paired"].all() and "g0" in called(result["abundance"], "group")
    assert "g1 gene0" in called(result["expression"], "group", "feature")
    data.obs["biopsy"] = data.obs["patient"].astype(str) + data.obs["arm"].astype(str)
    blocked = compared(data, sample_key="biopsy", covariates="patient")["abundance"]
    np.testing.assert_allclose(blocked["log2fc"], result["abundance"]["log2fc"], atol=1e-9)
    with pytest.warns(UserWarning, match="sample_key='patient'"):
        assert_equal(compared(data, sample_key="biopsy"), result)


@pytest.mark.parametrize("scale", [False, True])
def test_normalised_cells_are_compared_on_their_counts(scale):
    data = study(rises=2)
    shallow = np.repeat(np.where(data.obs["arm"] == "b", 0.3, 1), np.diff(data.X.indptr))
    data.X.data = np.random.default_rng(0).binomial(data.X.data.astype(int), shallow).astype(np.float32)
    data.uns["reading"] = {"kind": "rna"}
    wanted = compared(data)["expression"].set_index(["group", "feature"])["effect"].sort_index()
    data.X = data.X.toarray()
    sc.pp.normalize_total(data)
    sc.pp.log1p(data)
    if scale:
        sc.pp.scale(data)
    found = compared(data)["expression"]
    assert called(found, "group", "feature") == {"g1 gene0"}
    np.testing.assert_allclose(
        found.set_index(["group", "feature"])["effect"].sort_index(), wanted, atol=0.02
    )


@pytest.mark.parametrize(
    ("patients", "paired", "sizes"),
    [([0, 1, 2, 3, 0, 1, 2], True, [3, 3]), ([0, 1, 2, 3, 0, 5, 6], False, [3, 3])],
)
def test_a_partly_paired_study_uses_each_patient_once(patients, paired, sizes):
    with pytest.warns(UserWarning, match="Only some samples have both"):
        first = compared(study("aaaabbb", patients))["abundance"].iloc[0]
    assert first["paired"] == paired and [first["n"], first["n_reference"]] == sizes


def test_a_covariate_takes_the_blame():
    data = study("aaaaaabbbbbb", grows=4, rises=4, cells=1000)
    data.obs["batch"] = data.obs["arm"]
    swapped = data.obs["patient"].isin(["p0", "p6"])
    data.obs["arm"] = np.where((data.obs["batch"] == "b") ^ swapped, "b", "a")
    assert compared(data)["abundance"].set_index("group").loc["g0", "log2fc"] > 1
    result = compared(data, covariates="batch")
    assert abs(result["abundance"].set_index("group").loc["g0", "log2fc"]) < 0.6
    assert not called(result["expression"], "feature")


def test_three_conditions():
    data = study("aaabbbccc", grows=5)
    assert called(compared(data)["abundance"], "group", "condition", "reference_condition") == {
        "g0 b a",
        "g0 c b",
    }
    table = compared(data, reference="c")["abundance"]
    assert len(table) == 10 and called(table, "group", "condition", "reference_condition") == {"g0 b c"}
    assert table["log2fc"].iloc[0] > 0


def test_logged_values_and_a_layer():
    data = study(rises=4)
    expected = compared(data)["expression"]
    data.layers["raw"], data.X = (
        data.X,
        np.log1p(data.X.toarray() + np.random.default_rng(0).random(data.shape)),
    )
    first = compared(data)["expression"].iloc[0]
    assert (first["group"], first["feature"], first["unit"]) == ("g1", "gene0", "difference of means")
    assert first["effect"] == pytest.approx(first["mean"] - first["mean_reference"], abs=0.02)
    pd.testing.assert_frame_equal(compared(data, layer="raw")["expression"], expected)


def test_one_hot_cell_types(tmp_path):
    obs = study(grows=4).obs.assign(niche=lambda obs: np.arange(len(obs)) % 2, whole="all")
    data = build_mudata({"cell_type": AnnData(pd.get_dummies(obs["g"], dtype=np.float32))}, obs=obs)
    result = compared(data)
    assert result["expression"].empty and {"group", "effect", "pvalue", "fdr"} <= set(result["expression"])
    assert_equal(contents(reopened(data, tmp_path / "f").uns["g_compare"]), contents(result))
    mw.tl.compare(data, "niche", **CALL)
    assert called(data.uns["niche_compare"]["expression"], "group", "feature") == {"0 g0", "1 g0"}
    mw.tl.compare(data, "whole", **CALL)
    np.testing.assert_allclose(
        data.uns["whole_compare"]["expression"]["pvalue"], result["abundance"]["pvalue"]
    )


def test_a_group_that_one_condition_lacks():
    data = study()
    result = compared(data[(data.obs["g"] != "g4") | (data.obs["arm"] == "a")].copy())
    first = result["abundance"].iloc[0]
    assert (first["group"], first["share"]) == ("g4", 0) and first["log2fc"] < -4 and first["fdr"] < 1e-4
    assert set(result["expression"]["group"]) == {"g0", "g1", "g2", "g3"}


def test_a_feature_that_was_not_measured_is_no_zero():
    data = study()
    data.X, ill = data.X.toarray(), (data.obs["arm"] == "b").to_numpy()
    data.X[ill, 0] = np.nan
    data.X[ill & (np.arange(data.n_obs) % 4 > 0), 1] = np.nan
    table = compared(data)["expression"]
    assert "gene0" not in set(table["feature"]) and len(table) == 5 * 39
    assert abs(table.query("feature == 'gene1'")["effect"].mean()) < 0.5


def test_annotations_alone_give_abundance():
    data = study(grows=4)
    bare = AnnData(obs=data.obs)
    pd.testing.assert_frame_equal(compared(bare)["abundance"], compared(data)["abundance"])
    assert list(mw.pp.aggregate(bare, "g", sample_key="patient", contacts=False).mod) == ["shares"]


def test_row_order_and_storage_have_no_effect():
    data = study(grows=2)
    other = data[np.random.default_rng(0).permutation(data.n_obs)].copy()
    other.X = other.X.toarray()
    assert_equal(contents(compared(other)), contents(compared(data)), rtol=1e-6)


def test_results_follow_names_and_are_never_stale():
    data = study(grows=4)
    data.obs["g"] = data.obs["g"].cat.rename_categories({"g0": "a"})  # as a condition is called
    compared(data)
    mw.tl.rename(data, "g", {"a": "tumour"})
    assert called(data.uns["g_compare"]["abundance"], "group", "reference_condition") == {"tumour a"}
    data.obs["arm"] = data.obs["arm"].to_numpy()[::-1]
    with pytest.raises(ValueError, match="'arm' changed"):
        mw.pl.compare(data, "g")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sample_key": "arm"}, "different columns"),
        ({"sample_key": "copy"}, "each condition needs two"),
        ({"sample_key": "cell"}, "patients or animals"),
        ({"condition": "cell"}, "bin a quantity"),
        ({"condition": "g"}, "cannot be 'g'"),
        ({"covariates": "copy"}, "confounded"),
        ({"covariates": "cell"}, "varies within a sample"),
        ({"reference": "z"}, "must be one of 'a', 'b'"),
        ({"layer": "z"}, "has a layer"),
    ],
)
@pytest.mark.filterwarnings("ignore:Several samples")
def test_refusals(options, message):
    data = study(cells=30)
    data.obs["copy"], data.obs["cell"] = data.obs["arm"], np.arange(data.n_obs)
    with pytest.raises(ValueError, match=message):
        compared(data, **options)
    assert not data.uns


def test_missing_values_are_left_out_with_a_warning():
    data = study()
    data.obs["age"] = data.obs["patient"].map({f"p{i}": 50.0 + i % 3 for i in range(7)}).astype(float)
    with pytest.warns(UserWarning, match="samples 'p7'"):
        assert set(compared(data, covariates="age")["abundance"]["n"]) == {3}
    data.obs.loc[data.obs["patient"] == "p0", "arm"] = np.nan
    with pytest.warns(UserWarning, match="300 observations"):
        assert set(compared(data)["abundance"]["n_reference"]) == {3}


def test_beta_cells_are_lost_in_diabetes(real_data):
    data = mudata.read_h5mu(real_data / "studies/imc_diabetes.h5mu")
    mw.tl.compare(data, "cell_type", condition="condition", sample_key="patient", reference="Non-diabetic")
    first = data.uns["cell_type_compare"]["abundance"].iloc[0]
    assert (first["group"], first["condition"]) == ("beta", "Long-duration")
    assert first["log2fc"] < -5 and first["fdr"] < 1e-4
