"""Sparse graphs against SciPy, in several blocks of rows, and other searches for neighbours."""

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from objects import agreement, rebuilt, reopened, section
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsTransformer, RadiusNeighborsTransformer

import muweave as mw
from muweave._praga import graph as graphs
from muweave._praga.assembly import to_scipy, union
from muweave._praga.graph import Graph
from muweave._praga.space import spatial_graph

N = 300


@pytest.fixture
def joined(monkeypatch):
    """Three tables, one of them of some rows only, and their symmetric matrices."""
    monkeypatch.setattr(graphs, "at_a_time", lambda _: 2000)
    rng = np.random.default_rng(0)
    rows = [np.arange(N - 5), np.arange(N - 5), np.arange(40, 90)]
    found = [(own[:, None] + rng.integers(1, 30, (len(own), 4))) % (N - 5) for own in rows]
    matrices = np.zeros((3, N, N), bool)
    for matrix, own, others in zip(matrices, rows, found, strict=True):
        matrix[own[:, None], others] = matrix[others, own[:, None]] = True
    tables = [(torch.tensor(own), torch.tensor(others)) for own, others in zip(rows, found, strict=True)]
    return *union(N, tables), matrices


def test_a_union_holds_each_edge_once_and_knows_its_tables(joined):
    graph, held, matrices = joined
    rows, columns = matrices.any(0).nonzero()
    assert np.array_equal(graph.rows, rows) and np.array_equal(graph.columns, columns)
    assert np.array_equal(held, matrices[:, rows, columns])


def test_lengths_and_masks_of_edges(joined):
    graph, x = joined[0], torch.tensor(np.random.default_rng(0).normal(size=(N, 5))).float()
    lengths = graph.squared_lengths(x, out=torch.empty(len(graph.columns)))
    torch.testing.assert_close(lengths, (x[graph.rows] - x[graph.columns]).square().sum(1))
    assert torch.equal(graph.joins(x[:, 0] > 0), (x[graph.rows, 0] > 0) & (x[graph.columns, 0] > 0))


def test_graphs_come_back_in_the_objects_order(joined):
    graph, held, matrices = joined
    numbers = np.random.default_rng(0).permutation(N + 20)[:N]
    weights = held * (1.0 + graph.rows * graph.columns)
    for found, matrix in zip(to_scipy(graph, weights, numbers, N + 20), matrices, strict=True):
        expected = np.zeros((N + 20, N + 20))
        expected[np.ix_(numbers, numbers)] = matrix * (1 + np.outer(range(N), range(N)))
        assert found.has_canonical_format and found.data.all() and np.array_equal(found.toarray(), expected)


def test_a_blur_is_a_power_of_the_averaging_matrix():
    rng, hops = np.random.default_rng(0), [0, 1, 4, 25, 124]
    edges, x = spatial_graph(rng.random((N, 2)), np.zeros(N, int)), rng.uniform(-1, 1, (N, 3))
    looped = (edges + sp.eye_array(N)).toarray()
    blurred = Graph.from_scipy(edges, torch.device("cpu")).blur(torch.tensor(x).float(), hops)
    for found, n in zip(blurred, hops, strict=True):
        expected = np.linalg.matrix_power(looped / looped.sum(1, keepdims=True), n) @ x
        np.testing.assert_allclose(found, expected, atol=1e-3 if n > 10 else 1e-6)


def fitted(**arguments):
    data = section()
    data = rebuilt(data, prot=data["prot"][40:])
    return mw.tl.praga(data, n_domains=3, epochs=0, copy=True, **arguments)


@pytest.mark.parametrize("transformer", ["sklearn", KNeighborsTransformer(n_neighbors=7)])
def test_an_exact_transformer_gives_our_own_exact_graph(transformer, tmp_path):
    ours, theirs = fitted(n_neighbors=10 if transformer == "sklearn" else 7), fitted(transformer=transformer)
    for mod in ours.mod:
        first, second = (one.obsp[f"praga_{mod}_connectivities"] for one in (ours, theirs))
        assert (first != second).nnz < 0.01 * first.nnz
    again = mw.tl.ingest(ours, reopened(theirs, tmp_path / "fit.h5mu"), copy=True)
    assert agreement(again.obs["praga"], ours.obs["praga"]) > 0.95


def test_a_transformers_own_metric_and_ragged_rows_are_taken():
    ours = fitted().obsp["praga_rna_connectivities"]
    by_angle = fitted(transformer=KNeighborsTransformer(n_neighbors=10, metric="cosine"))
    assert (by_angle.obsp["praga_rna_connectivities"] != ours).nnz > 0.1 * ours.nnz
    within = fitted(transformer=RadiusNeighborsTransformer(radius=0.02)).obsp["praga_rna_connectivities"]
    assert 0 < within.nnz < ours.nnz and within.multiply(ours).nnz > 0.99 * within.nnz


@pytest.mark.parametrize("transformer", ["annoy", KNeighborsTransformer, 3, PCA()])
def test_what_is_no_neighbours_transformer_is_refused(transformer):
    data = section()
    with pytest.raises(ValueError, match="KNeighborsTransformer"):
        mw.tl.praga(data, transformer=transformer, epochs=0)
    assert "praga" not in data.obs
