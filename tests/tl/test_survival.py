from itertools import combinations

import anndata
import mudata
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import muweave as mw
from muweave._stats.cox import concordance
from muweave._stats.curves import FollowUp
from muweave._stats.logrank import logrank, permutation_test


def survival(data, groupby="truth", **options):
    mw.tl.survival(data, groupby, **{"n_permutations": 199} | options)
    return data.uns[f"{groupby}_survival"]


def assert_same(ours, theirs):
    assert ours.keys() == theirs.keys()
    for name in ours.keys() - {"params"}:
        if isinstance(ours[name], pd.DataFrame):
            pd.testing.assert_frame_equal(ours[name], theirs[name], check_dtype=False, check_index_type=False)
        else:
            assert ours[name] == pytest.approx(theirs[name], nan_ok=True)


def test_statistics_are_those_of_r(from_r):
    data, r = from_r
    result = survival(data, "group", covariates=["age", "sex"])
    hazards = result["hazards"].query("not is_reference")
    ours = {name: result[name] for name in ("statistic", "pvalue_chi2", "c_index", "c_index_adjusted")}
    ours |= dict(result["groups"].filter(regex="expected|median").items())
    ours |= dict(hazards[["hazard_ratio", "lower", "upper", "pvalue"]].items())
    ours["pairwise"] = result["pairwise"]["statistic"]
    for name, values in ours.items():
        assert_allclose(values, r[name], rtol=1e-6, err_msg=name)
    assert_allclose(result["pairwise"]["fdr"], stats.false_discovery_control(result["pairwise"]["pvalue"]))


@given(st.lists(st.tuples(st.integers(0, 6), st.booleans(), st.integers(0, 9)), min_size=2, max_size=40))
def test_concordance_counts_pairs(rows):
    scores = [
        (risk > other_risk) + (risk == other_risk) / 2
        for time, event, risk in rows
        for other_time, other_event, other_risk in rows
        if event and (other_time > time or (other_time == time and not other_event))
    ]
    time, event, risk = map(np.array, zip(*rows, strict=True))
    assert_allclose(concordance(FollowUp(time, event, 0 * time), risk), np.mean(scores) if scores else np.nan)


def test_without_censoring_the_pvalue_is_that_of_all_relabellings(patients):
    time = np.array([1, 2, 5, 3, 4, 5, 7, 8, 9, 12])
    z = [
        abs(stats.logrank(time[list(few)], np.delete(time, few)).statistic)
        for few in combinations(range(10), 3)
    ]
    exact = np.mean(np.array(z) >= z[0] - 1e-9)
    data = patients(truth=list("aaabbbbbbb"), os_time=time, os_event=1)
    drawn = [survival(data, n_permutations=19_999, rng=seed)["pvalue"] for seed in range(10)]
    assert np.mean(drawn) == pytest.approx(exact, rel=0.06)


def test_a_group_of_three_keeps_the_level_that_chi_square_loses():
    rng, group = np.random.default_rng(0), np.repeat([0, 1], [3, 40])
    pvalues = []
    for _ in range(1000):
        death, seen = rng.exponential(1, 43), rng.uniform(0, 4, 43)
        data = FollowUp(np.minimum(death, seen), death <= seen, group)
        pvalues.append((permutation_test(data, 99, rng).pvalue, logrank(data).pvalue))
    ours, chi_square = (np.array(pvalues) <= 0.02).mean(axis=0)
    assert 0.008 < ours < 0.032 < chi_square


def test_draws_stop_early_without_evidence_and_give_a_bound_with_plenty(patients):
    time = np.arange(1.0, 101)
    null = survival(patients(truth=["a", "b"] * 50, os_time=time, os_event=1), n_permutations=None)
    assert null["pvalue"] > 0.5 and null["n_permutations"] < 500 and not null["is_bound"]
    clear = survival(patients(truth=np.repeat(["a", "b"], 50), os_time=time, os_event=1), n_permutations=None)
    assert clear["pvalue"] == 1 / 20_000 and clear["is_bound"]
    assert clear["pairwise"]["pvalue"].item() == clear["pvalue"]


@pytest.mark.parametrize(
    "words",
    [
        (False, True),
        (0.0, 1.0),
        ("0", "1"),
        ("Alive", "Dead"),
        (" alive", "DEAD "),
        ("0:LIVING", "1:deceased"),
        ("FALSE", "true"),
    ],
)
def test_spellings_of_the_event(cohort, words):
    clean = survival(cohort)
    cohort.obs["os_event"] = pd.Categorical.from_codes(cohort.obs["os_event"], words)
    cohort.obs["os_time"] = cohort.obs["os_time"].astype(str)
    assert_same(survival(cohort), clean)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"time": "os_event", "event": "os_time"}, r"'os_time' holds '\d+.*swapped"),
        ({"os_event": lambda obs: obs["os_event"] + 1}, {}, "'os_event' holds '2', '1'.*subtract 1"),
        ({"os_time": "long"}, {}, "'os_time' holds 'long'"),
        ({"os_time": np.inf}, {}, "'os_time' holds 'inf'"),
        ({"os_time": pd.Timestamp("2020")}, {}, "'os_time' holds '2020"),
        ({"os_time": np.nan}, {}, "No patient has all"),
        ({"os_event": 0}, {}, "no events"),
        ({"truth": "A"}, {}, "takes two groups"),
        ({"truth": [f"g{i}" for i in range(120)]}, {}, "at most 50"),
        ({}, {"time": "pfs"}, "no column 'pfs'.*`time=`"),
        ({}, {"time": "os_event"}, "both name"),
        ({}, {"max_time": -1}, "max_time"),
        ({}, {"n_permutations": 0}, "n_permutations"),
        ({}, {"reference": "Z"}, "`reference` must be"),
        ({"same": 1}, {"covariates": "same"}, "'same' does not vary"),
        (
            {"twin": lambda obs: obs["truth"] == "B"},
            {"covariates": ["age", "twin"]},
            "'truth', 'twin' cannot",
        ),
    ],
)
def test_bad_input_is_named_and_changes_nothing(cohort, change, options, message):
    cohort.obs = cohort.obs.assign(**change)
    before = cohort.obs.copy()
    with pytest.raises(ValueError, match=message):
        survival(cohort, **options)
    assert list(cohort.uns) == ["gene_sets"] and cohort.obs.equals(before)


def test_incomplete_patients_are_left_out_and_counted(cohort, patients):
    obs = cohort.obs.astype({"truth": object, "os_time": object, "os_event": "Int64"})
    for row, (name, value) in enumerate(
        [
            ("truth", None),
            ("truth", "[Not Available]"),
            ("os_time", "'--"),
            ("os_time", -3),
            ("os_event", pd.NA),
        ]
    ):
        obs.loc[obs.index[row], name] = value
    result = survival(patients(obs))
    assert (result["n_used"], result["n_dropped"]) == (115, 5)
    assert_same(result, survival(patients(cohort.obs[5:])) | {"n_dropped": 5})


def test_a_cap_censors_and_drops_nobody(cohort, patients):
    obs = cohort.obs
    cap = obs["os_time"][obs["os_event"] == 1].quantile(0.5, "lower")
    by_hand = obs.assign(
        os_time=obs["os_time"].clip(upper=cap), os_event=obs["os_event"] * (obs["os_time"] <= cap)
    )
    assert_same(survival(cohort, max_time=cap), survival(patients(by_hand)))
    assert cohort.uns["truth_survival"]["n_used"] == 120


def test_a_group_censored_before_the_first_event_adds_nothing(patients):
    obs = pd.DataFrame({"truth": list("aabcbcbcbc"), "os_time": np.arange(10), "os_event": [0, 0] + [1] * 8})
    result, without = survival(patients(obs)), survival(patients(obs[2:]))
    assert (result["df"], result["statistic"]) == (1, pytest.approx(without["statistic"]))
    assert_allclose(result["hazards"]["hazard_ratio"], [np.nan, *without["hazards"]["hazard_ratio"]])
    alone = survival(patients(obs[obs["truth"] != "c"]))
    assert alone["pvalue"] == alone["pvalue_chi2"] == 1


def test_a_group_without_events_has_no_interval_and_leaves_the_others_alone(cohort, patients):
    obs = cohort.obs.assign(os_event=cohort.obs["os_event"] * (cohort.obs["truth"] != "A"))
    hazards = survival(patients(obs))["hazards"].set_index("level")
    assert hazards.loc["B", "is_reference"] and hazards.loc["A", "hazard_ratio"] == 0
    assert np.isnan(hazards.loc["A", "upper"])
    without = survival(patients(obs[obs["truth"] != "A"]))["hazards"]
    assert_allclose(hazards.iloc[2, -4:].astype(float), without.iloc[1, -4:].astype(float), rtol=1e-5)


def test_a_missing_covariate_affects_only_the_hazard_ratios(cohort):
    cohort.obs.loc[cohort.obs_names[:7], "age"] = np.nan
    with pytest.warns(UserWarning, match="7 of 120 patients lack a covariate"):
        result = survival(cohort, covariates="age", reference="C")
    assert result["n_used"] == 120 and result["hazards"]["n"].iloc[-1] == 113
    assert result["hazards"].query("is_reference")["level"].item() == "C"


def test_stages_as_groups_are_folded(patients):
    stage = ["Stage IA", "stagei", "Stage IIIA", "Stage IIIB", "Stage X", "[Not Available]"]
    result = survival(patients(stage=stage, os_time=[5, 2, 3, 1, 1, 1], os_event=1), "stage")
    assert result["groups"]["n"].to_dict() == {"Stage I": 2, "Stage III": 2}


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 5), st.booleans()), min_size=1, max_size=12))
def test_any_small_cohort_gives_a_result_or_a_reason(patients, rows):
    obs = pd.DataFrame(rows, columns=["truth", "os_time", "os_event"])
    if obs["truth"].nunique() < 2 or not obs["os_event"].any():
        with pytest.raises(ValueError, match=r"two groups|no events"):
            survival(patients(obs))
    else:
        result = survival(patients(obs))
        assert 0 < result["pvalue"] <= 1 and 0 <= result["pvalue_chi2"] <= 1
        assert_same(survival(patients(obs[::-1])), result)


def test_copy_and_files(cohort, patients, tmp_path):
    copied = mw.tl.survival(cohort, "truth", covariates=["age"], max_time=2000, n_permutations=99, copy=True)
    assert "truth_survival" not in cohort.uns
    copied.write_h5mu(tmp_path / "a.h5mu")
    assert_same(mudata.read_h5mu(tmp_path / "a.h5mu").uns["truth_survival"], copied.uns["truth_survival"])
    lone = patients(cohort.obs)
    survival(lone)
    lone.write_h5ad(tmp_path / "a.h5ad")
    assert_same(anndata.read_h5ad(tmp_path / "a.h5ad").uns["truth_survival"], lone.uns["truth_survival"])


def test_a_time_that_only_the_dead_have_is_refused(cohort):
    cohort.obs["os_time"] = cohort.obs["os_time"].where(cohort.obs["os_event"] == 1)
    for call in (mw.tl.survival, mw.pl.kaplan_meier):
        with pytest.raises(ValueError, match=r"missing for .* without the event.*`time=`"):
            call(cohort, "truth")
