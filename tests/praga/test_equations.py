"""The sparse model against a literal dense version of its equations."""

import numpy as np
import pytest
import scipy.stats
import torch
from scipy.spatial.distance import cdist

from muweave._praga import losses
from muweave._praga.factors import Covariances
from muweave._praga.graph import Graph
from muweave._praga.missing import complete, second_moment
from muweave._praga.model import Weights, encode, feature_graphs, find_edges, forward
from muweave._praga.prototypes import Prior, first_prototypes, split_and_merge
from muweave._praga.space import spatial_graph
from muweave._praga.tissue import Tissue

N, REACH, CPU = 90, 2, torch.device("cpu")


def dense(graph, values):
    matrix = torch.zeros(graph.n, graph.n, dtype=values.dtype)
    return matrix.index_put((graph.rows.long(), graph.columns.long()), values)


def normalised(weights):
    looped = weights + torch.eye(len(weights))
    return looped / looped.sum(1, keepdim=True)


def tissue_of(n_mods, rng):
    xy = rng.random((N, 2))
    waves = np.sin(6 * xy @ rng.normal(size=(2, 7)))
    inputs = [torch.tensor(0.4 * (waves + rng.normal(size=waves.shape))).float() for _ in range(n_mods)]
    space = Graph.from_scipy(spatial_graph(xy, np.zeros(N, int)), CPU)
    return Tissue([x - x.mean(0) for x in inputs], torch.ones(n_mods, N, dtype=torch.bool), space)


@pytest.mark.parametrize("n_mods", [1, 2, 3])
def test_outputs_losses_and_gradients_match_the_dense_equations(n_mods):
    rng, mods = np.random.default_rng(n_mods), range(n_mods)
    tissue = tissue_of(n_mods, rng)
    start = Weights.initial(n_mods, 3 * n_mods, rng, CPU)
    weights = Weights(
        *(
            torch.tensor(rng.uniform(0.1, 0.6, part.shape)).float().requires_grad_()
            for part in vars(start).values()
        )
    )
    h = encode([Covariances.of(tissue, mod, None).factors() for mod in mods], tissue)
    h = [3 * x[:, -3:] for x in h]
    edges = find_edges(tissue, h, REACH, 4, start=[x[:, :2] for x in h])
    hidden = torch.tensor(rng.random(N) < 0.4)
    prototypes = torch.tensor(rng.normal(size=(4, 3 * n_mods))).float()
    reference = edges.own.float()

    graphs = feature_graphs(weights, edges)
    z = forward(weights, tissue, edges.candidates, edges.known, h, graphs, REACH, visible=~hidden).z
    ours = [
        losses.reconstruction(z, tissue, hidden),
        losses.homogeneity(graphs, reference),
        losses.prototype(z, prototypes),
    ]

    s, seen = normalised(dense(tissue.space, tissue.space.ones)), (~hidden).float()[:, None]
    lengths = torch.stack([dense(edges.candidates, length) for length in edges.lengths])
    parts, drifts = [], []
    for mod in mods:
        own, new = (dense(edges.candidates, mask[mod].float()) for mask in (edges.own, edges.new))
        a = (own + weights.opening * new) * torch.exp(
            weights.strength[mod] - torch.einsum("v,vij->ij", weights.metric[mod], lengths)
        )
        assert torch.equal(a > 0, (a > 0).T) and torch.allclose(a, a.T) and not a.diag().any()
        share = weights.mixing[mod].sigmoid()
        a_hat = share * torch.linalg.matrix_power(s, REACH) + (1 - share) * normalised(a)
        parts.append(a_hat @ (h[mod] * seen) / (a_hat @ seen))
        drifts.append(torch.linalg.matrix_norm(a - own) / len(edges.candidates.columns) ** 0.5)
    joined = torch.cat(parts, 1)
    dense_z = joined + torch.tanh(joined @ weights.hidden + weights.hidden_bias) @ weights.output
    source, errors = (s @ dense_z)[hidden], []
    for x in tissue.inputs:
        gram = (source.T @ source).detach()
        decoder = torch.linalg.solve(
            gram + 1e-4 * gram.diag().mean() * torch.eye(len(gram)), source.detach().T @ x[hidden]
        )
        errors.append((x[hidden] - source @ decoder).square().sum(1).mean())
    scores = torch.exp(dense_z @ prototypes.T / 2)
    nearest = cdist(dense_z.detach(), prototypes).argmin(1)
    theirs = [
        sum(errors) / n_mods,
        sum(drifts) / n_mods,
        -torch.log(scores[range(N), nearest] / scores.sum(1)).mean(),
    ]

    torch.testing.assert_close(z, dense_z, rtol=1e-4, atol=1e-5)
    parameters = list(vars(weights).values())
    for one, other in zip(ours, theirs, strict=True):
        torch.testing.assert_close(one, other, rtol=1e-4, atol=1e-5)
        found, expected = (
            torch.autograd.grad(loss, parameters, retain_graph=True, materialize_grads=True)
            for loss in (one, other)
        )
        assert sum(part.abs().sum() for part in expected) > 0.01
        torch.testing.assert_close(found, expected, rtol=1e-2, atol=2e-4)


def test_a_fraction_of_a_hop_goes_part_way():
    tissue = tissue_of(1, np.random.default_rng(0))
    s, x = normalised(dense(tissue.space, tissue.space.ones)), tissue.inputs[0]
    torch.testing.assert_close(tissue.space.walk(x, 1.25), (0.75 * s + 0.25 * s @ s) @ x)


def test_edges_do_not_depend_on_hidden_spots():
    rng = np.random.default_rng(0)
    tissue, visible = tissue_of(2, rng), torch.tensor(rng.random(N) < 0.5)
    changed = [torch.where(visible[:, None], x, 5 - x) for x in tissue.inputs]
    one, other = (find_edges(tissue, x, REACH, 10, visible=visible) for x in (tissue.inputs, changed))
    for part in ("own", "lengths"):
        torch.testing.assert_close(getattr(one, part), getattr(other, part))


def test_marginal_likelihood_is_the_product_of_student_t_predictions():
    points = np.random.default_rng(0).normal(1, 2, size=(12, 3))
    kappa, nu, psi, mean = 0.3, 6.0, np.array([[2, 0.3, 0], [0.3, 1, 0.1], [0, 0.1, 0.5]]), np.zeros(3)
    padded = torch.tensor(np.c_[points, np.ones(12)])
    found = Prior(kappa, nu, torch.tensor(psi)).log_marginal(padded.T @ padded)
    expected = 0
    for point in points:
        df = nu - 3 + 1
        expected += scipy.stats.multivariate_t(mean, psi * (kappa + 1) / (kappa * df), df=df).logpdf(point)
        psi = psi + kappa / (kappa + 1) * np.outer(point - mean, point - mean)
        mean, kappa, nu = (kappa * mean + point) / (kappa + 1), kappa + 1, nu + 1
    assert found.item() == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(("true", "start"), [(1, 10), (3, 1), (3, 15), (7, 2), (7, 15)])
def test_prototypes_split_and_merge_to_the_true_number(true, start):
    rng = np.random.default_rng(0)
    z = 8 * np.eye(8)[np.arange(3000) % true] + rng.normal(size=(3000, 8))
    z = torch.tensor(z).float()
    runs = [first_prototypes(z, start, rng) for _ in range(5)]
    for _ in range(5):
        runs = [split_and_merge(z, labels) for labels in runs]
    assert np.median([len(labels.unique()) for labels in runs]) == true


def test_missing_entries_get_their_conditional_mean():
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(4, 4))
    z, true = torch.tensor(rng.normal(size=(20_000, 4)) @ mixing).float(), mixing.T @ mixing
    known = torch.ones(z.shape, dtype=torch.bool)
    known[::2, 2:] = False
    filled = complete(z * known, known, second_moment(z, known))
    expected = z[::2, :2].numpy() @ np.linalg.solve(true[:2, :2], true[:2, 2:])
    assert np.abs(filled[::2, 2:].numpy() - expected).mean() < 0.05 * expected.std()
    assert torch.equal(filled[known], z[known])


def test_calibration_ranks_directions_by_spatial_signal_and_not_by_variance():
    rng = np.random.default_rng(0)
    xy = np.indices((50, 50)).reshape(2, -1).T.astype(float)
    x = np.c_[np.sin(xy[:, 0] / 2) + 0.5 * rng.normal(size=2500), 0.9 * rng.normal(size=2500)]
    space = Graph.from_scipy(spatial_graph(xy, np.zeros(2500, int)), CPU)
    tissue = Tissue([torch.tensor(x).float()], torch.ones(1, 2500, dtype=torch.bool), space)
    noise, signal = Covariances.of(tissue, 0, None).factors()(tissue.inputs[0]).T
    assert signal.std() > 8 * noise.std() and abs(np.corrcoef(signal, x[:, 0])[0, 1]) > 0.99
