"""Neighbours, mixtures, regression and the spatial graph, against scikit-learn and brute force."""

import numpy as np
import pytest
import torch
from sklearn.linear_model import LinearRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import NearestNeighbors

from muweave._numerics.mixture import expectation_maximisation, search
from muweave._numerics.neighbors import EXACT_UP_TO, knn
from muweave._numerics.regression import cross_predict
from muweave._numerics.rows import spaced
from muweave._numerics.sorting import smallest
from muweave._praga.space import spatial_graph, tiles


def blobs(n, d, k, apart):
    rng = np.random.default_rng(0)
    truth = rng.integers(k, size=n)
    x = (apart * rng.normal(size=(k, d))[truth] + rng.normal(size=(n, d))) @ rng.normal(size=(d, d))
    return (x - x.mean(0)).astype(np.float32), truth


@pytest.mark.parametrize(("n", "least"), [(12, 1), (700, 0.999), (EXACT_UP_TO, 0.999), (30_001, 0.8)])
def test_neighbours(n, least):
    x = blobs(n, 8, 5, 2)[0]
    found = knn(torch.from_numpy(x), 10).numpy()
    assert (found < n).all() and np.diff(np.sort(np.c_[found, np.arange(n)])).all()
    found = found[:700]
    expected = NearestNeighbors(n_neighbors=11, algorithm="brute").fit(x).kneighbors(x[:700])[1][:, 1:]
    assert (found[:, :, None] == expected[:, None]).any(2).mean() >= least


@pytest.mark.parametrize("n", [50, 8000])
def test_a_point_with_twins_is_not_its_own_neighbour(n):
    x = torch.arange(n).remainder(3).float()[:, None].expand(-1, 4)
    found = knn(x, 5)
    assert (found != torch.arange(n)[:, None]).all()
    assert (found % 3 == torch.arange(n)[:, None] % 3).all()


class Remote(torch.Tensor):
    """Takes the way of a tensor on a GPU."""

    is_cpu = False


@pytest.mark.parametrize("kind", [torch.Tensor, Remote])
@pytest.mark.parametrize("width", [1, 33, 4096, 5000])
def test_the_smallest_values_are_those_of_a_full_sort(width, kind):
    x = np.random.default_rng(0).exponential(size=(20, width)).astype(np.float32)
    found = np.take_along_axis(x, smallest(torch.tensor(x).as_subclass(kind), 7).numpy(), 1)
    np.testing.assert_allclose(found, np.sort(x)[:, :7], rtol=1e-3)


def test_the_mixture_is_scikit_learns_tied_one():
    x, truth = blobs(2000, 5, 4, 1.5)
    optima = search(torch.from_numpy(x), 4, 0.05, np.random.default_rng(0), 5)
    members = optima[:1].logits(torch.from_numpy(x)).softmax(1)
    fit = expectation_maximisation(torch.from_numpy(x), members, 0.05, tolerance=3e-4)[0][0]
    oracle = GaussianMixture(
        4, covariance_type="tied", reg_covar=0.05, means_init=fit.means, tol=1e-6, random_state=0
    )
    oracle.set_params(
        weights_init=fit.log_shares.exp() / fit.log_shares.exp().sum(), precisions_init=fit.precision.numpy()
    ).fit(x.astype(float))
    posterior = fit.logits(torch.from_numpy(x)).softmax(0).T.numpy()
    assert np.abs(posterior - oracle.predict_proba(x)).mean() < 0.005
    assert adjusted_rand_score(truth, posterior.argmax(1)) > 0.8


def test_a_spaced_sample_has_no_repeats_and_no_period():
    rows = spaced(torch.arange(10_000), 1000)
    assert len(rows.unique()) == 1000
    assert torch.bincount(rows % 10).min() > 50


def test_each_row_is_predicted_from_the_sources_that_it_has():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 3000, 3)).astype(np.float32)
    target = a + 2 * b + 5 + 0.01 * rng.normal(size=a.shape)
    has, known = np.ones((2, 3000), bool), np.arange(3000) >= 300
    has[1, :200] = has[0, :100] = False
    predicted = cross_predict(target, known, [a, b], has)
    assert np.isnan(predicted[:100]).all()
    np.testing.assert_allclose(
        predicted[100:200], LinearRegression().fit(a[known], target[known]).predict(a[100:200]), atol=0.1
    )
    np.testing.assert_allclose(predicted[200:300], target[200:300], atol=0.1)


def test_a_square_grid_gets_all_eight_neighbours():
    xy = np.indices((9, 9)).reshape(2, -1).T * 0.1
    graph = spatial_graph(xy, np.zeros(81, int))
    assert graph[[40]].indices.tolist() == [30, 31, 32, 39, 41, 48, 49, 50]


def test_tiles_cover_every_section_and_a_rare_modality():
    rng = np.random.default_rng(0)
    xy, sections = rng.random((60_000, 2)), np.repeat([0, 1, 2], [50_000, 9_000, 1_000])
    present = np.stack([np.ones(60_000, bool), (xy[:, 0] < 0.02) & (sections == 0)])
    rows = tiles(xy, sections, present, 4000)
    assert len(rows) < 6000
    assert np.bincount(sections[rows]).min() >= 400
    assert present[1, rows].sum() >= 400
