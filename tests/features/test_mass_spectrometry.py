"""Simulated proteomes: 0 for "not quantified", and uneven loading. Other data stay as they are."""

import numpy as np
import pandas as pd
import pytest
from objects import tpm
from scipy.stats import fisher_exact
from sklearn.metrics import adjusted_rand_score

import muweave as mw
from muweave._features.loading import medians

TRUTH = np.arange(120) % 3


def proteome(form, seed=0, loading=1.0):
    biology, rng = np.random.default_rng(0), np.random.default_rng(seed + 1)
    means = biology.normal(24, 2, 500)
    logs = means + biology.normal(0, 0.4, (3, 500))[TRUTH] + rng.normal(0, 0.7, (120, 500))
    logs += rng.normal(0, loading, (120, 1))
    missing = rng.random(logs.shape) < rng.uniform(0.05, 0.35, (120, 1))
    return {
        "logs": logs,
        "logs with zeros": np.where(missing, 0, logs),
        "logs with NaN": np.where(missing, np.nan, logs),
        "log ratios": logs - means,
        "intensities": np.where(missing, 0, 2**logs),
        "rounded intensities": np.where(missing, 0, 2 ** (logs - 10)).round(),
        "faint ones missing": np.where(logs + rng.normal(size=logs.shape) < 22.5, 0, 2**logs),
    }[form]


@pytest.fixture
def cohort_of(build):
    return lambda x, name="prot": build({name: pd.DataFrame(x, [f"p{i:03d}" for i in range(len(x))])})


@pytest.mark.parametrize(
    ("form", "name", "loading"),
    [
        ("logs", "prot", 0.15),
        ("logs", "lfq", 1),
        ("log ratios", "prot", 1),
        ("log ratios", "phospho", 1),
        ("logs with zeros", "lfq", 1),
        ("intensities", "prot", 0),
        ("rounded intensities", "lfq", 1),
        ("faint ones missing", "prot", 1),
    ],
)
def test_subtypes_are_found_and_given_to_new_patients(cohort_of, form, name, loading):
    reference, new = (cohort_of(proteome(form, seed, loading), name) for seed in (0, 1))
    mw.tl.mbslc(reference)
    mw.tl.ingest(new, reference)
    assert adjusted_rand_score(TRUTH, reference.obs["mbslc"]) > 0.95
    assert (new.obs["mbslc"] == reference.obs["mbslc"]).mean() > 0.97


def test_zeros_give_what_nan_gives(run):
    with_zeros, with_nan = (
        run(proteome(f"logs with {gap}"), "prot", bulk=True)[1] for gap in ("zeros", "NaN")
    )
    np.testing.assert_allclose(with_zeros, with_nan, atol=1e-3)


def test_loading_makes_no_markers(cohort_of):
    heavy = np.arange(120) < 60
    cohort = cohort_of(proteome("logs", loading=0) + heavy[:, None])
    cohort.obs["loading"] = pd.Categorical(np.where(heavy, "heavy", "light"))
    mw.tl.markers(cohort, "loading")
    assert (cohort.uns["loading_markers"]["fdr"] < 0.05).mean() < 0.01


@pytest.mark.parametrize(("name", "depth"), [("rna", 1e5), ("prot", 1e3), ("other", 1e3), ("other", 1e5)])
@pytest.mark.parametrize("prepare", [np.asarray, tpm, lambda x: np.log2(1 + tpm(x))])
def test_a_count_of_zero_is_measured(run, counts, name, prepare, depth):
    x = counts(60, 300, depth)
    x[::2, :60] = 0
    assert run(prepare(x), name, bulk=True)[0].reading.zeros == "measured"


def test_spots_and_continuous_values_are_left_alone(run):
    spots = run(proteome("logs with zeros"), "prot")[0]
    assert spots.reading.zeros == "measured" and spots.profile is None
    assert run(proteome("logs"), "prot", bulk=True, kind="continuous")[0].profile is None


def test_even_loading_is_not_leveled(run, counts):
    assert run(proteome("logs", loading=0), "prot", bulk=True)[0].profile is None
    assert run(counts(100, 300, 1e6), bulk=True)[0].profile is None
    assert run(np.log2(1 + tpm(counts(100, 300, 300))), "other", bulk=True)[0].profile is None


def test_medians_are_numpys():
    x = proteome("logs with NaN")
    np.testing.assert_allclose(medians(x), np.nanmedian(x, axis=1))
    assert np.isnan(medians(np.full((1, 3), np.nan))).all()


def with_gaps(cause, seed=0, absent=20):
    """Logs in which three groups differ only in `absent` proteins each. Other gaps have a `cause`."""
    biology, rng = np.random.default_rng(0), np.random.default_rng(seed + 1)
    means = biology.normal(24, 2, 600)
    lacked = np.arange(600) // max(absent, 1) == np.where(absent, TRUTH, -1)[:, None]
    logs = means + rng.normal(0, 0.7, (120, 600)) - 6 * lacked
    faint = logs + rng.normal(0, 0.5, logs.shape) < 21.5
    unidentified, plex = rng.random((12, 600)) < 1 / (1 + np.exp(means - 22)), np.arange(120) // 10
    by_chance = rng.random(logs.shape) < np.linspace(0.05, 0.35, 120)[:, None]
    missing = {
        "faint": faint,
        "depth": logs + rng.normal(0, 0.5, logs.shape) < np.linspace(20, 23, 120)[:, None],
        "faint or random": faint | by_chance,
        "random": by_chance,
        "plex": unidentified[plex],
        "faint or any plex": faint | (rng.random((12, 600)) < 0.2)[plex],
        "faint or batch": faint | unidentified[plex // 6],
        "faint or any batch": faint | (rng.random((2, 600)) < 0.04)[plex // 6],
    }[cause]
    return np.where(missing, np.nan, logs)


@pytest.mark.parametrize("cause", ["faint", "depth", "faint or random"])
@pytest.mark.parametrize("saved", [np.asarray, lambda x: np.nan_to_num(2**x)])
def test_absent_proteins_make_subtypes_and_markers(cohort_of, cause, saved):
    reference, new = (cohort_of(saved(with_gaps(cause, seed))) for seed in (0, 1))
    mw.tl.mbslc(reference)
    assert adjusted_rand_score(TRUTH, reference.obs["mbslc"]) > 0.95
    few = mw.tl.ingest(new[TRUTH == 0].copy(), reference, copy=True)
    for same_mix in (True, False):
        mw.tl.ingest(new, reference, same_mix=same_mix)
        assert (new.obs["mbslc"] == reference.obs["mbslc"]).mean() > 0.97
    np.testing.assert_allclose(few.obsm["X_mbslc"], new.obsm["X_mbslc"][TRUTH == 0], atol=1e-4)

    mw.tl.markers(reference, "mbslc")
    table = reference.uns["mbslc_markers"]
    found = table[(table["group"] == reference.obs["mbslc"].iloc[0]) & (table["fdr"] < 0.01)]
    lacked = found[found["log2fc"] < 0]
    places = reference["prot"].var_names.get_indexer(lacked["feature"])
    assert (places < 20).sum() >= 17 and (places >= 20).sum() <= 1
    assert lacked["fraction"].median() == 0 and lacked["fraction_reference"].median() > 0.7
    mw.pl.heatmap(reference, "mbslc")
    mw.pl.dotplot(reference, "mbslc")


def test_one_absent_protein_is_a_marker_by_fishers_test(cohort_of):
    x = with_gaps("faint", absent=0)
    x[:6, bright := np.nansum(x, axis=0).argmax()] = np.nan
    cohort = cohort_of(x)
    cohort.obs["g"] = pd.Categorical(np.where(np.arange(120) < 6, "knocked out", "other"))
    mw.tl.markers(cohort, "g")
    best = cohort.uns["g_markers"].query("group == 'other'").iloc[0]
    assert best["feature"] == cohort["prot"].var_names[bright] and best["log2fc"] > 5
    assert best["pvalue"] == pytest.approx(10 * fisher_exact([[0, 6], [114, 0]]).pvalue)


@pytest.mark.parametrize(
    "cause", ["faint", "depth", "faint or random", "random", "plex", "faint or any plex", "faint or batch"]
)
def test_other_gaps_make_neither(cohort_of, run, cause):
    x = with_gaps(cause, absent=0)
    fills = run(x, "prot", bulk=True)[0].fills
    assert fills is None or np.isfinite(fills[0]).mean() < 0.02
    cohort = cohort_of(x)
    cohort.obs["half"] = pd.Categorical(np.where(np.arange(120) < 60, "first", "second"))
    mw.tl.markers(cohort, "half")
    assert (cohort.uns["half_markers"]["fdr"] < 0.05).mean() < 0.01


def test_two_batches_that_lack_bright_proteins_are_one_subtype(cohort_of):
    cohort = cohort_of(with_gaps("faint or any batch", absent=0))
    with pytest.warns(UserWarning, match="one subtype"):
        mw.tl.mbslc(cohort)
    assert cohort.obs["mbslc"].nunique() == 1


@pytest.mark.filterwarnings("ignore:.*unlike those of the reference, and get low confidence")
def test_a_shallow_run_does_not_join_the_subtype_that_lacks_proteins(cohort_of):
    reference, new = with_gaps("faint", absent=40), with_gaps("faint", 1, absent=40)
    reference, new = reference[:, np.r_[:40, 120:600]], new[:, np.r_[:40, 120:600]]
    new[np.random.default_rng(0).random(new.shape) < 0.5] = np.nan
    reference, new = cohort_of(reference), cohort_of(new)
    mw.tl.mbslc(reference, n_subtypes=2)
    mw.tl.ingest(new, reference)
    assert adjusted_rand_score(TRUTH == 0, reference.obs["mbslc"]) == 1
    assert (new.obs["mbslc"] == reference.obs["mbslc"]).mean() > 0.95
