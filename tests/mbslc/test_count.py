"""The automatic number: subtypes are found where there are some, and only there. Simulated unless real."""

import warnings

import mudata
import numpy as np
import pandas as pd
import pytest
from objects import tpm
from scipy.special import expit
from scipy.stats import poisson
from sklearn.metrics import adjusted_rand_score

import muweave as mw
from muweave._features.artifacts import expected_log
from muweave._mbslc.cloud import LEVEL, cluster_pvalue
from muweave._mbslc.count import effective_count, plain_gap
from muweave._mbslc.omic import Omic
from muweave._mbslc.valleys import survey, valley_pvalue

FREQUENCIES = np.r_[0.4, 0.3, 0.2, [0.03] * 200]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def subtype(build):
    def labels(**matrices):
        names = [f"p{i:04d}" for i in range(len(next(iter(matrices.values()))))]
        mdata = build({name: pd.DataFrame(np.asarray(x, float), names) for name, x in matrices.items()})
        mw.tl.mbslc(mdata)
        return mdata.obs["mbslc"][names]

    return labels


def groups(truth, rng, effect=0.7, width=400):
    return effect * rng.normal(size=(truth.max() + 1, width))[truth] + rng.normal(size=(len(truth), width))


def sequenced(truth, depths, rng):
    amounts = rng.lognormal(2, 1, 400) * rng.lognormal(0, 0.25, (truth.max() + 1, 400))[truth]
    return rng.poisson(amounts * depths[:, None])


def arms(rates, rng):
    signs = np.where(rng.random((len(rates), 40)) < rng.beta(0.4, 0.4, 40), 1, -1)
    return np.repeat(signs * (rng.random(signs.shape) < rates), 5, axis=1)


@pytest.mark.parametrize(("k", "n"), [(11, 330), (20, 200), (40, 800)])
def test_many_plain_subtypes(subtype, rng, k, n):
    truth = np.arange(n) % k
    assert adjusted_rand_score(truth, subtype(a=groups(truth, rng))) > 0.97


def test_an_omic_of_noise_does_not_outweigh_many_subtypes(subtype, rng):
    truth = np.arange(400) % 20
    assert adjusted_rand_score(truth, subtype(a=groups(truth, rng), b=rng.normal(size=(400, 300)))) > 0.97


NO_SUBTYPES = {
    "independent mutations": lambda rng: {"mut": rng.random((300, 203)) < FREQUENCIES},
    "a few drivers": lambda rng: {"mut": rng.random((200, 8)) < 0.3},
    "uneven burden": lambda rng: {
        "mut": rng.random((300, 203)) < FREQUENCIES * rng.lognormal(0, 0.4, (300, 1))
    },
    "copy number": lambda rng: {
        "cnv": rng.integers(-2, 3, (300, 60)) * (np.arange(60) < 3 + rng.poisson(1, 60))
    },
    "mutations and noise": lambda rng: {
        "mut": rng.random((300, 203)) < FREQUENCIES,
        "rna": rng.normal(size=(300, 400)),
    },
    "even gradient": lambda rng: {
        name: np.outer(np.linspace(-2, 2, 400), rng.normal(size=200)) + rng.normal(size=(400, 200))
        for name in "ab"
    },
    "gradient that saturates": lambda rng: {
        "meth": expit(np.outer(rng.uniform(-2, 2, 300), rng.normal(size=300)) + rng.normal(0, 2, 300))
        + rng.uniform(0, 0.1, (300, 300))
    },
    "mixture of two tissues": lambda rng: {
        "rna": rng.poisson(rng.dirichlet([1, 1], 300) @ rng.lognormal(5, 1, (2, 300)))
    },
    "mixture of three tissues": lambda rng: {
        "rna": rng.poisson(rng.dirichlet([3, 3, 3], 300) @ rng.lognormal(5, 1, (3, 300)))
    },
    "mixture of four tissues": lambda rng: {
        "rna": rng.dirichlet([2] * 4, 300) @ rng.lognormal(5, 1, (4, 300)) * rng.gamma(25, 0.04, (300, 300))
    },
    "skewed gradients": lambda rng: {
        name: places @ rng.normal(size=(3, 300)) + rng.normal(size=(300, 300))
        for places in [rng.gamma(1.5, 0.2, (300, 3))]
        for name in "ab"
    },
    "uneven numbers of altered arms": lambda rng: {"cnv": arms(rng.beta(1.2, 4, (250, 1)), rng)},
    "very uneven burden": lambda rng: {
        "mut": rng.random((300, 203)) < FREQUENCIES * rng.lognormal(0, 1, (300, 1))
    },
    "very uneven depth": lambda rng: {"rna": sequenced(np.zeros(200, int), rng.lognormal(0, 1, 200), rng)},
    "two depths, logged": lambda rng: {
        "rna": np.log2(1 + tpm(sequenced(np.zeros(200, int), np.tile([0.2, 2], 100), rng)))
    },
    "an outlier": lambda rng: {"a": rng.normal(size=(200, 400)) * np.r_[4, np.ones(199)][:, None]},
}


@pytest.mark.parametrize("design", NO_SUBTYPES)
def test_one_subtype_where_there_are_none(subtype, rng, design):
    with pytest.warns(UserWarning, match="no clusters"):
        assert subtype(**NO_SUBTYPES[design](rng)).nunique() == 1


@pytest.mark.parametrize("confounded", [False, True])
def test_depth_neither_splits_subtypes_nor_hides_them(subtype, rng, confounded):
    truth = np.arange(210) % 3
    depths = np.array([0.3, 1, 3])[truth] if confounded else rng.lognormal(0, 1, 210)
    assert adjusted_rand_score(truth, subtype(rna=sequenced(truth, depths, rng))) > 0.97


def test_a_subtype_with_more_mutations_of_its_own_is_no_burden(subtype, rng):
    truth = np.arange(200) % 2
    rates = 0.05 + 0.45 * np.outer(truth, np.arange(100) < 20)
    assert adjusted_rand_score(truth, subtype(mut=rng.random(rates.shape) < rates)) > 0.9


def test_the_expected_log_of_a_count():
    amounts, ones, k = np.array([1e-3, 0.5, 4, 300]), np.array([[0.05], [1], [40]]), np.arange(9000)
    expected = [[poisson.pmf(k, amount / one) @ np.log1p(one * k) for amount in amounts] for (one,) in ones]
    np.testing.assert_allclose(expected_log(amounts, ones), expected, atol=2e-3)


@pytest.mark.parametrize("spread", [0, 1.2])
def test_independent_mutations_do_not_split_subtypes(subtype, rng, spread):
    truth, burden = np.arange(300) % 3, rng.lognormal(0, spread, (300, 1))
    found = subtype(rna=groups(truth, rng, 0.4), mut=rng.random((300, 203)) < FREQUENCIES * burden)
    assert adjusted_rand_score(truth, found) > 0.97


def test_mutations_that_go_together_are_subtypes(subtype, rng):
    truth = np.arange(300) % 3
    rates = np.c_[0.02 + 0.4 * np.repeat(np.eye(3)[truth], 10, axis=1), np.full((300, 200), 0.03)]
    assert adjusted_rand_score(truth, subtype(mut=rng.random(rates.shape) < rates)) > 0.9


@pytest.mark.parametrize("omics", ["a", "ab"])
def test_a_gradient_through_the_subtypes_does_not_multiply_them(subtype, rng, omics):
    truth, purity = np.arange(360) % 3, rng.uniform(-1, 1, (360, 1))
    found = subtype(**{name: groups(truth, rng, 0.5) + purity * rng.normal(size=400) for name in omics})
    assert adjusted_rand_score(truth, found) > 0.97


@pytest.mark.parametrize("first", ["normal", "uniform", "exponential"])
def test_the_test_for_clusters_holds_its_level(rng, first):
    clouds = (np.c_[getattr(rng, first)(size=80), rng.normal(0, 0.1, (80, 5))] for _ in range(60))
    pvalues = [cluster_pvalue([Omic(np.arange(80), x - x.mean(axis=0))], rng) for x in clouds]
    assert np.mean(np.array(pvalues) <= LEVEL) <= 0.05


@pytest.mark.parametrize("n_gradients", [2, 3])
def test_several_even_gradients_are_no_clusters(rng, n_gradients):
    clouds = (np.c_[rng.uniform(-2, 2, (200, n_gradients)), rng.normal(0, 0.15, (200, 6))] for _ in range(20))
    pvalues = [cluster_pvalue([Omic(np.arange(200), x - x.mean(axis=0))], rng) for x in clouds]
    assert np.sum(np.array(pvalues) <= LEVEL) <= 2


def test_a_valley_is_told_from_an_even_spread(rng):
    even = [valley_pvalue(rng.random(200)) for _ in range(400)]
    apart = [valley_pvalue(rng.normal(4.0 * (np.arange(200) % 2))) for _ in range(100)]
    assert np.mean(np.array(even) < 0.01) < 0.03 and np.mean(np.array(apart) < 0.01) > 0.9


@pytest.mark.parametrize("k", [3, 4, 6])
def test_a_filled_pyramid_is_told_from_groups_at_its_corners(rng, k):
    def filled(x):
        return survey(np.linalg.svd(x - x.mean(axis=0), full_matrices=False)[0][:, : k - 1], rng)[1]

    corners = 4 / np.sqrt(2) * np.eye(k)[np.arange(300) % k]
    assert sum(filled(rng.dirichlet([2] * k, 300)) for _ in range(20)) >= 18
    assert not any(filled(rng.normal(corners)) for _ in range(20))
    assert sum(filled(rng.dirichlet([2] * k, 16)) for _ in range(20)) <= 2  # too few to show it


def test_a_filled_gradient_does_not_hide_fainter_clusters(rng):
    x = np.c_[rng.uniform(-8, 8, 300), rng.normal(4.0 * np.eye(3)[np.arange(300) % 3], 0.5)]
    assert cluster_pvalue([Omic(np.arange(300), x - x.mean(axis=0))], rng) <= LEVEL


def test_subtypes_with_arms_of_their_own_are_no_burden(subtype, rng):
    truth = np.arange(240) % 3
    rates = rng.beta(1.2, 6, (240, 1)) + 0.8 * (np.arange(40) // 8 == truth[:, None])
    assert adjusted_rand_score(truth, subtype(cnv=arms(rates, rng))) > 0.6


@pytest.mark.parametrize("shape", [(3,), (3, 3)])
def test_subtypes_that_are_levels_of_a_program(subtype, rng, shape):
    truth = np.arange(270) % np.prod(shape)
    levels = np.transpose(np.unravel_index(truth, shape))
    found = subtype(
        a=rng.normal(levels, 0.08) @ rng.normal(size=(len(shape), 400)) + rng.normal(size=(270, 400))
    )
    assert adjusted_rand_score(truth, found) > 0.9


@pytest.mark.parametrize("k", [3, 4, 5, 6])
def test_groups_in_a_row_are_clusters(rng, k):
    x = rng.normal(size=(240, 8)) + np.outer(np.arange(240) % k, 10 * np.eye(8)[0])
    assert cluster_pvalue([Omic(np.arange(240), x - x.mean(axis=0))], rng) <= LEVEL


def test_a_gap_is_plain_only_if_the_values_then_level_off():
    assert plain_gap(np.array([1, 0.99, 0.97, 0.7, 0.68, 0.67, 0.65]), 2, 7) == 3
    assert plain_gap(np.array([1, 0.95, 0.87, 0.8, 0.74, 0.68, 0.63]), 2, 7) == 0


def test_without_a_gap_values_count_by_their_height():
    half = np.sqrt((0.9**2 + 0.65**2) / 2)
    assert effective_count(np.array([1, 0.9, 0.9, half, half, half, 0.6])) == 5  # 1 + 3.5, rounded up


@pytest.mark.parametrize("name", ["acc", "blca", "kirc"])
def test_the_number_of_a_real_cohort_is_steady(real_data, rng, name):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        mdata, counts = mudata.read_h5mu(real_data / "bulk" / f"{name}.h5mu"), []
        for _ in range(10):
            part = mdata[rng.permutation(mdata.n_obs) >= 0.02 * mdata.n_obs].copy()
            mw.tl.mbslc(part)
            counts.append(part.obs["mbslc"].nunique())
    assert np.bincount(counts).max() >= 9
