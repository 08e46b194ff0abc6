"""Each step against a literal version of its equations."""

import numpy as np
import pytest
import scipy.linalg as la
import scipy.sparse as sp
from scipy.stats import multivariate_normal
from sklearn.cluster import KMeans

from muweave._mbslc import Omic
from muweave._mbslc.anchors import dea
from muweave._mbslc.batches import batch_offsets
from muweave._mbslc.classifier import estimate
from muweave._mbslc.graph import anchor_weights, join
from muweave._mbslc.kmeans import kmeans, kmeans_each, nearest
from muweave._mbslc.latent import decompose
from muweave._mbslc.omic import Joined
from muweave._mbslc.pooling import means, pools
from muweave._numerics.consensus import consensus, pairwise


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_dea_follows_the_paper(rng):
    spread = rng.gamma(3, size=200)
    s, expected = spread / spread.max(), []
    for _ in range(25):
        expected.append(a := s.argmax())
        s = s * (1 - 1 / (1 + np.abs(s[a] - s) ** 0.5))
        s /= s.max()
    assert list(dea(spread, 25)) == expected


@pytest.mark.parametrize("spread", [np.ones(50), np.zeros(50), np.arange(50) % 3, np.logspace(-300, 0, 50)])
def test_dea_never_repeats_a_patient(spread):
    assert sorted(dea(spread, 50)) == list(range(50))


@pytest.mark.parametrize("k", [1, 5, 19])
def test_anchor_weights_follow_the_paper(rng, k):
    x, anchors = rng.normal(size=(30, 4)), rng.normal(size=(20, 4))
    expected = np.zeros((30, 20))
    for i, row in enumerate(x):
        distances = ((anchors - row) ** 2).sum(axis=1)
        d, order = np.sort(distances), np.argsort(distances)
        expected[i, order[:k]] = (d[k] - d[:k]) / (k * d[k] - d[:k].sum())
    np.testing.assert_allclose(anchor_weights(x, anchors, k).toarray(), expected, atol=1e-12)


@pytest.mark.parametrize("k", [3, 11])
@pytest.mark.parametrize("spread", [0, 1])
def test_no_patient_is_its_own_anchor(rng, k, spread):
    x = spread * rng.normal(size=(12, 3))
    graph = anchor_weights(x, x, k, np.arange(12)).toarray()
    assert not graph.diagonal().any()
    np.testing.assert_allclose(graph.sum(axis=1), 1)


@pytest.mark.parametrize(("n", "m", "k"), [(60, 25, 24), (200, 20, 5), (500, 250, 10), (700, 200, 10)])
def test_latent_space_is_that_of_the_full_laplacian(rng, n, m, k):
    truth = np.arange(n) % 4
    omics = [Omic(np.arange(n), 2.5 * np.eye(6)[truth] + rng.normal(size=(n, 6))) for _ in range(2)]
    graph = join([anchor_weights(o.x, o.x[:m], k) for o in omics], omics, np.array([0.7, 0.3]), n)
    b = graph.toarray()
    b = b[:, b.any(axis=0)]
    w = np.block([[np.zeros((n, n)), b], [b.T, np.zeros((b.shape[1],) * 2)]])
    laplacian = np.eye(len(w)) - w / np.sqrt(np.outer(w.sum(axis=1), w.sum(axis=1)))
    values, vectors = la.eigh(laplacian, subset_by_index=(0, 3))

    spectrum = decompose(graph, 11, rng)
    np.testing.assert_allclose(spectrum.values[:4], 1 - values, atol=1e-5)
    np.testing.assert_allclose(np.abs(graph @ spectrum.axes[:, :4]), np.abs(vectors[:n]) * 2**0.5, atol=1e-3)


def test_every_disconnected_subtype_is_found(rng):
    blocks = [sp.csr_array(rng.dirichlet(np.ones(80), 100)) for _ in range(7)]
    values = decompose(sp.block_diag(blocks, format="csr"), 11, rng).values
    assert (values > 0.9999).sum() == 7


def test_degree_does_not_show_how_many_omics_a_patient_has(rng):
    omics = [Omic(rows, rng.normal(size=(len(rows), 3))) for rows in (np.arange(30), np.arange(20, 50))]
    graph = join([anchor_weights(o.x, o.x[:15], 4) for o in omics], omics, np.array([0.8, 0.2]), 50)
    np.testing.assert_allclose(graph.sum(axis=1), 1)
    np.testing.assert_allclose(graph[20:30, :15].sum(axis=1), 0.8)


def test_kmeans_is_as_good_as_scikit_learn(rng):
    x = rng.normal(size=(6, 4))[np.arange(400) % 6] * 3 + rng.normal(size=(400, 4))
    centers = kmeans(x, 6, rng)
    assert ((x - centers[nearest(x, centers)]) ** 2).sum() < 1.005 * KMeans(6, n_init=20, random_state=0).fit(
        x
    ).inertia_


@pytest.mark.parametrize("n", [2, 19, 39, 40, 157])
def test_pools_are_runs_of_a_line(rng, n):
    x = np.outer(place := rng.permutation(n), [1.0, -2.0])
    groups = [place[rows[rows >= 0]] for rows in pools(x)]
    assert sorted(np.concatenate(groups)) == list(range(n))
    assert all(np.ptp(own) == len(own) - 1 and min(10, n // 2) <= len(own) <= 20 for own in groups)
    np.testing.assert_allclose(means(x, pools(x))[:, 0], [own.mean() for own in groups])


def test_a_missing_omic_is_marginalised(rng):
    labels = np.arange(90) % 3
    rows = (np.arange(90), np.arange(30, 90))
    patients = Joined([Omic(r, np.eye(3)[labels[r]] + rng.normal(size=(len(r), 3))) for r in rows], 90)
    model = estimate(patients, np.eye(3)[labels])
    np.testing.assert_allclose(model.means[0, 3:], patients.x[30::3, 3:].mean(axis=0), atol=1e-6)
    for patient, held in ((0, slice(3)), (50, slice(6))):
        x, covariance = patients.x[patient, held], model.covariance[held, held]
        odds = model.shares * np.sqrt([multivariate_normal(m[held], covariance).pdf(x) for m in model.means])
        np.testing.assert_allclose(model.posterior(patients)[patient], odds / odds.sum())


def test_batch_offsets_leave_a_difference_in_make_up(rng):
    batches = np.arange(2000) % 2
    groups = (rng.random(2000) < 0.1 + 0.8 * batches).astype(int)
    x = np.column_stack([5 * groups, 3 * batches]) + rng.normal(size=(2000, 2))
    np.testing.assert_allclose(np.diff(batch_offsets(x, batches, 2, groups), axis=0), [[0, 3]], atol=0.2)


def test_consensus_is_that_of_the_full_matrix(rng):
    groups, together, drawn = np.arange(40) % 3, np.zeros((40, 40)), np.zeros((40, 40))

    def cluster(rows):
        found = np.where(rng.random(len(rows)) < 0.3, rng.integers(4, size=len(rows)), groups[rows])
        together[np.ix_(rows, rows)] += found[:, None] == found
        drawn[np.ix_(rows, rows)] += 1
        return found

    result = consensus(groups, cluster, 20, 0.8, rng)
    np.testing.assert_allclose(pairwise(result.draws), (together / drawn)[np.ix_(result.shown, result.shown)])
    mates = (groups[:, None] == groups) & ~np.eye(40, dtype=bool)
    np.testing.assert_allclose(result.own, (together * mates).sum(axis=1) / (drawn * mates).sum(axis=1))
    across = np.ix_(groups == 0, groups == 1)
    assert result.between[0, 1] == pytest.approx(together[across].sum() / drawn[across].sum())


def test_k_means_on_a_stack_is_k_means_on_each():
    stack = np.random.default_rng(0).normal(size=(5, 150, 4)) * np.arange(1, 6)[:, None, None]
    centers, left = kmeans_each(stack, 4, np.random.default_rng(1), 3)
    rng = np.random.default_rng(1)
    np.testing.assert_allclose(centers, [kmeans(x, 4, rng, 3) for x in stack], atol=1e-4)
    squares = ((stack[:, :, None] - centers[:, None]) ** 2).sum(axis=3)
    np.testing.assert_allclose(left, squares.min(axis=2).sum(axis=1), rtol=1e-4)
