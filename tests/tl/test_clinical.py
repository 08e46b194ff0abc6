import mudata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import muweave as mw
from muweave._stats.columns import drop_markers, fold_stage


def clinical(data, groupby="truth", **options):
    mw.tl.clinical(data, groupby, **{"n_permutations": 999} | options)
    return data.uns[f"{groupby}_clinical"]


def test_statistics_are_those_of_scipy(cohort):
    obs, table = cohort.obs, clinical(cohort, n_permutations=9999)
    ages = stats.kruskal(*(part for _, part in obs["age"].groupby(obs["truth"], observed=True)))
    counts = pd.crosstab(obs["truth"], obs["sex"])
    sexes = stats.chi2_contingency(counts)
    assert table.loc[["age", "sex"], "test"].tolist() == ["Kruskal-Wallis", "chi-square"]
    assert_allclose(table.loc[["age", "sex"], "statistic"], [ages.statistic, sexes.statistic])
    assert_allclose(table.loc[["age", "sex"], "pvalue"], [ages.pvalue, sexes.pvalue], rtol=0.2, atol=1e-3)
    assert table.loc["sex", "effect_size"] == pytest.approx(stats.contingency.association(counts.to_numpy()))
    assert_allclose(table["pvalue_adj"], np.minimum(4 * table["pvalue"], 1))
    assert_allclose(table.loc[["age", "sex"], "pvalue_chi2"], [ages.pvalue, sexes.pvalue])


def test_small_samples_get_the_exact_pvalue(patients):
    data = patients(truth=list("aaabbb"), dose=[1.0, 2, 3, 4, 5, 6], smoker=list("yyynnn"))
    # Two of the twenty ways to split six patients are as extreme.
    assert_allclose(clinical(data, n_permutations=None)["pvalue"], 0.1, rtol=0.15)


@pytest.mark.parametrize(
    ("name", "written", "meant"),
    [
        (
            "x",
            ["Stage IIIA", "stageiii", "STAGE IB1", "stage 4", "Stage X"],
            ["Stage III", "Stage III", "Stage I", "Stage IV", None],
        ),
        ("figo_stage", ["IIb", "IV", "'--", "I/II NOS"], ["Stage II", "Stage IV", None, "I/II NOS"]),
        ("x", ["T2b", "t1b1", "pT3", "Tis", "TX", "[Not Available]"], ["T2", "T1", "T3", "Tis", None, None]),
        ("x", ["N0 (i+)", "N1mi", "NX"], ["N0", "N1", None]),
        ("x", ["CM0 (i+)", "M1b", "MX"], ["M0", "M1", None]),
        ("grade", ["G2", "GX", "High Grade"], ["G2", None, "High Grade"]),
        ("state", ["TX", "CA", "MA"], ["TX", "CA", "MA"]),
        ("cluster", ["I", "II", "X"], ["I", "II", "X"]),
    ],
)
def test_stages_are_folded(name, written, meant):
    assert [None if pd.isna(x) else x for x in fold_stage(pd.Series(written, name=name))] == meant


def test_answers_that_look_like_missing_values_stay():
    assert drop_markers(pd.Series(["+", "-", "None", "completed", "[Completed]"])).count() == 4
    assert drop_markers(pd.Series(["3", "-"])).count() == 1


def test_columns_as_portals_write_them_give_the_same(cohort, patients):
    obs = cohort.obs[["truth", "age", "stage"]].copy()
    obs.loc[obs.index[:6], ["age", "stage"]] = np.nan
    written = obs.assign(
        age=obs["age"]
        .astype(object)
        .where(obs["age"].notna(), "[Not Available]")
        .astype(str)
        .astype("category"),
        stage=(obs["stage"].astype(object) + np.array(["A", "b", ""] * 40, object)).where(
            obs["stage"].notna(), "'--"
        ),
    )
    pd.testing.assert_frame_equal(clinical(patients(written[::-1])), clinical(patients(obs)))
    assert clinical(patients(written))["n_used"].tolist() == [114, 114]


def test_default_variables_are_the_clinical_ones(cohort):
    noise = np.random.default_rng(0).random(120)
    cohort.obsm["X_fit"] = np.eye(120)
    cohort.obs = cohort.obs.assign(
        **dict.fromkeys(["fit_confidence", "OS_MONTHS", "days_to_death", "PFI.time", "patient_id"], noise),
        **dict.fromkeys(["fit", "fit_anchor", "vital_status", "ER_status"], noise > 0.5),
        notes=[f"note {i}" for i in range(120)],
        site="brain",
        drugs=[["a", "b"]] * 120,
    )
    cohort["rna"].obs["sequencer"] = np.arange(cohort["rna"].n_obs) % 3
    table = clinical(cohort)
    assert set(table.index) == {"age", "sex", "stage", "batch", "ER_status", "rna:sequencer"}
    assert set(table.index[table["is_batch"]]) == {"batch", "rna:sequencer"}
    assert table.loc["rna:sequencer", "test"] == "chi-square"


def test_groups_that_follow_a_batch_are_pointed_out(cohort):
    cohort.obs["mirna_platform"] = np.where(cohort.obs["truth"] == "A", "HiSeq", "GA")
    with pytest.warns(UserWarning, match="follow 'mirna_platform'.*batch_key='mirna_platform'"):
        assert clinical(cohort).index[0] == "mirna_platform"


def test_variables_that_cannot_be_tested(cohort):
    cohort.obs = cohort.obs.assign(site="brain", name=cohort.obs_names, size=np.inf)
    for variables, message in [
        ("site", "no variable"),
        ("name", "120 different"),
        ("size", "infinite"),
        ("x", "no column"),
    ]:
        with pytest.raises(ValueError, match=message):
            clinical(cohort, variables=variables)
    assert "truth_clinical" not in cohort.uns
    with pytest.warns(UserWarning, match="Did not test 'site'"):
        assert list(clinical(cohort, variables=["site", "age"]).index) == ["age"]


def test_the_table_survives_a_file(cohort, tmp_path):
    table = clinical(cohort)
    cohort.write_h5mu(tmp_path / "a.h5mu")
    read = mudata.read_h5mu(tmp_path / "a.h5mu")
    assert read.uns["truth_clinical"].to_dict() == table.to_dict() == clinical(read).to_dict()


def test_table_one_counts_and_quartiles(patients):
    data = patients(
        truth=[*"aaaabbbb", None],
        age=[40, 50, 60, None, 61, 62, 63, 70, 99],
        sex=["f", "f", "m", "f", "m", "[Not Available]", "m", "m", "x"],
    )
    clinical(data)
    mw.tl.rename(data, "truth", {"b": "basal"})
    table = data.uns["truth_table1"]
    assert table[["variable", "level", "group", "summary", "overall"]].to_numpy().tolist() == [
        ["age", "median (IQR)", "a", "50.0 (45.0–55.0)", "61.0 (55.0–62.5)"],
        ["age", "median (IQR)", "basal", "62.5 (61.8–64.8)", "61.0 (55.0–62.5)"],
        ["age", "(missing)", "a", "1", "1"],
        ["age", "(missing)", "basal", "0", "1"],
        ["sex", "f", "a", "3 (75.0%)", "3 (42.9%)"],
        ["sex", "f", "basal", "0 (0.0%)", "3 (42.9%)"],
        ["sex", "m", "a", "1 (25.0%)", "4 (57.1%)"],
        ["sex", "m", "basal", "3 (100.0%)", "4 (57.1%)"],
        ["sex", "(missing)", "a", "0", "1"],
        ["sex", "(missing)", "basal", "1", "1"],
    ]
    assert table["q3"][1] == 64.75 and table["percent"][4] == 75


def test_numbers_are_quantities_only_with_a_sign_of_it(patients):
    codes = np.arange(120) % 5 + 1.0
    categories = {"COHORT": codes, "x": codes, "hospital": np.arange(120) % 15 * 7, "cohort_number": codes}
    quantities = {"positive_nodes": codes, "halves": codes / 2, "y": np.arange(120) % 40 + 30, "grade": codes}
    data = patients(truth=["a", "b", "c"] * 40, **categories, **quantities)
    table = clinical(data, quantities="grade")
    assert set(table.index[table["test"] == "chi-square"]) == set(categories)
    assert set(table.index) == {*categories, *quantities}
    assert mw.pl.clinical(data, "truth", variable="grade").get_title().startswith("Kruskal")


def test_a_column_named_like_a_modality_is_tested():
    data = mw.datasets.simulate_cohort(40, n_features=20)
    data.obs["rna"] = ["fresh", "frozen"] * 20
    mw.tl.clinical(data, "truth", n_permutations=19)
    assert data.uns["truth_clinical"].loc["rna", "n_used"] == 40
