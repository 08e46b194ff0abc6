"""Simulated amounts that are as small as logarithms are told from them."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from objects import table

import muweave as mw
from muweave._features.reading import read

TRUTH = np.arange(120) % 3


def scale(x, name="X", observations="patients"):
    names = [f"g{i}" for i in range(x.shape[1])]
    return read(table(x.astype(np.float32), names, name, None), observations).scale


def amounts(form, noise=0.5):
    """In the first group, the first five features are doubled."""
    rng = np.random.default_rng(0)
    x = rng.lognormal(0, 1, 60) * rng.lognormal(0, noise, (120, 60))
    x[TRUTH == 0, :5] *= 2
    return {
        "panel": x * 20 / np.median(x.max(axis=1)),
        "about 1": x / np.median(x),
        "ratios": x / x.mean(axis=0),
        "below 1": x / x.max(),
        "percent of the mean": np.tile(100 * x / x.mean(axis=0), 4),
    }[form]


def cells(n_types, bright):
    """Counts of markers that are each on in one type of cell."""
    rng = np.random.default_rng(0)
    on = np.arange(36) % n_types == rng.integers(n_types, size=(500, 1))
    return rng.poisson(np.where(on, bright, 1.5) * rng.lognormal(0, 0.6, on.shape))


@pytest.mark.parametrize("noise", [0.25, 0.8])
@pytest.mark.parametrize("form", ["panel", "about 1", "ratios", "below 1"])
def test_fold_changes_are_those_of_the_logarithms(build, form, noise):
    x = amounts(form, noise)
    cohort = build({"rna": pd.DataFrame(x, [f"p{i:03d}" for i in range(120)])})
    cohort.obs["g"] = pd.Categorical(np.where(TRUTH == 0, "a", "b"))
    mw.tl.markers(cohort, "g")
    found = cohort.uns["g_markers"].query("group == 'a'").set_index("feature")["log2fc"]
    expected = np.log2(x[TRUTH == 0]).mean(axis=0) - np.log2(x[TRUTH > 0]).mean(axis=0)
    np.testing.assert_allclose(found[cohort["rna"].var_names], expected, atol=0.03)


def test_proteins_scaled_to_a_mean_of_100_are_amounts():
    assert scale(amounts("percent of the mean", 0.25), "prot") == "linear"


@pytest.mark.parametrize("form", ["panel", "about 1", "ratios"])
@pytest.mark.parametrize("log", [np.log1p, np.arcsinh, lambda x: np.log2(1 + 100 * x)])
def test_their_logarithms_stay_logarithms(form, log):
    x = amounts(form)
    assert scale(log(x * (10 if form == "ratios" else 1))) == "log"


@pytest.mark.parametrize("size", [3, 500])
def test_counts_over_volumes_are_amounts(counts, size):
    x = counts(300, 100, 60) / np.random.default_rng(0).lognormal(np.log(size), 0.3, (300, 1))
    assert scale(x, observations="spots") == "linear"


@pytest.mark.parametrize("bright", [15, 600])
@pytest.mark.parametrize("n_types", [3, 25])
def test_stains_are_amounts_until_they_are_transformed(n_types, bright):
    x = cells(n_types, bright)
    means = x * np.random.default_rng(1).lognormal(0, 0.1, x.shape)
    assert scale(means * 10 / np.median(means.max(axis=1)), "prot", "spots") == "linear"
    ratios = [np.log1p(x / np.exp(np.log1p(x).mean(axis, keepdims=True))) for axis in (0, 1)]
    for logs in (np.log1p(x), np.arcsinh(means / 5), *ratios):
        assert scale(logs, "prot", "spots") == "log"


@pytest.mark.parametrize("depth", [30, 300, 1e5])
@pytest.mark.parametrize("observations", ["spots", "patients"])
def test_logged_counts_stay_logarithms(counts, depth, observations):
    x = counts(200, 300, depth)
    normalised = x / x.sum(axis=1, keepdims=True) * depth
    for logs in (np.log2(1 + x), np.log1p(normalised), np.log2(1 + normalised).round(1)):
        assert scale(logs, "rna", observations) == "log"


def test_skewed_shares_stay_beta_values():
    assert scale(amounts("below 1")) == scale(amounts("below 1"), "meth") == "beta"


@pytest.mark.parametrize("name", ["prot", "lfq"])
def test_the_unit_of_intensities_with_gaps_has_no_effect(run, name):
    rng = np.random.default_rng(0)
    x = rng.lognormal(0, 1.5, 300) * rng.lognormal(0, 0.5, (120, 300)) * (rng.random((120, 300)) > 0.2)
    small, large = (run(x * unit, name, bulk=True, n_comps=3) for unit in (0.2, 1e7))
    assert small[0].reading.zeros == "missing"
    np.testing.assert_allclose(small[1], large[1], atol=0.1)


def test_one_new_patient_is_read_as_the_reference_was():
    x = amounts("about 1")
    x[TRUTH == 1, 5:25] *= 3
    reference = AnnData(x.astype(np.float32))
    new = reference[:1].copy()
    mw.tl.mbslc(reference, n_subtypes=2)
    mw.tl.ingest(new, reference)
    assert new.obs["mbslc"].iloc[0] == reference.obs["mbslc"].iloc[0]
    assert new.obs["mbslc_confidence"].iloc[0] > 0.8
