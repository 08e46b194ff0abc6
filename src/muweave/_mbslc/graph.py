"""Bipartite graphs from patients to anchors."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from .omic import Omic, presence

_BLOCK = 2**17  # distances held at once, few enough to stay in the processor's cache
_FAR = 1e300
_SAME_POINT = 1e-7  # squared distance


def anchor_weights(
    x: np.ndarray, anchors: np.ndarray, n_neighbors: int, own: np.ndarray | None = None
) -> sp.csr_array:
    """Weights from the rows of `x` to their nearest anchors, which sum to 1 in each row.

    With squared distances d_1 <= d_2 <= ..., anchor j <= k gets d_(k+1) - d_j, before the row is scaled. No
    patient is joined to itself: `own` is each row's number among the anchors, or -1. Without `own`, a row is
    taken to be the anchor that it coincides with.
    """
    k = max(1, min(n_neighbors, len(anchors) - 1))
    step = max(1, _BLOCK // len(anchors))
    lengths, across = (anchors**2).sum(axis=1), -2 * anchors.T.astype(np.float64)
    weights, columns = np.empty((len(x), k)), np.empty((len(x), k), dtype=np.int32)
    for start in range(0, len(x), step):
        block = slice(start, start + step)
        distances = x[block] @ across
        distances += lengths
        if own is None:
            same = distances.min(axis=1) + (x[block] ** 2).sum(axis=1) < _SAME_POINT
            itself = np.where(same, distances.argmin(axis=1), -1)
        else:
            itself = own[block]
        rows = np.flatnonzero(itself >= 0)
        distances[rows, itself[rows]] = _FAR
        weights[block], columns[block] = _nearest(distances, k)
    starts = np.arange(len(x) + 1) * k
    graph = sp.csr_array((weights.ravel(), columns.ravel(), starts), shape=(len(x), len(anchors)))
    graph.eliminate_zeros()
    return graph


def _nearest(distances: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Weights and columns of each row's `k` least distances.

    A distance's last bits make way for its column: `partition` is faster than `argpartition`, and no two tie.
    """
    bits, spare = distances.view(np.int64), 2 ** distances.shape[1].bit_length() - 1
    bits &= ~spare
    bits |= np.arange(distances.shape[1])
    distances.partition(k, axis=1)
    columns, near = bits[:, :k] & spare, (bits[:, : k + 1] & ~spare).view(np.float64)
    # In a dense graph an anchor's last distance is the one to itself, and the one before takes its place.
    limit = np.where(near[:, k] > _FAR / 2, near[:, :k].max(axis=1), near[:, k])
    weights = limit[:, None] - near[:, :k]
    weights[weights.sum(axis=1) < 1e-9] = 1
    return weights / weights.sum(axis=1, keepdims=True), columns


def knn_distance(x: np.ndarray, anchors: np.ndarray, rank: int) -> np.ndarray:
    """Each row's squared distance to the anchor of this rank, from 0 for the nearest."""
    rank, lengths = min(rank, len(anchors) - 1), (anchors**2).sum(axis=1)
    blocks = np.array_split(x, 1 + len(x) * len(anchors) // _BLOCK)
    near = [np.partition(lengths - 2 * block @ anchors.T, rank, axis=1)[:, rank].copy() for block in blocks]
    return np.maximum(np.concatenate(near) + (x**2).sum(axis=1), 0)


def spread_rows(graph: sp.csr_array, rows: np.ndarray, n_obs: int) -> sp.csr_array:
    """A graph of `n_obs` rows, in which the given one fills the ascending `rows` and the rest are empty."""
    counts = np.zeros(n_obs + 1, dtype=graph.indptr.dtype)
    counts[rows + 1] = np.diff(graph.indptr)
    return sp.csr_array((graph.data, graph.indices, counts.cumsum()), shape=(n_obs, graph.shape[1]))


def join(
    graphs: Sequence[sp.csr_array], omics: Sequence[Omic], weights: np.ndarray, n_obs: int
) -> sp.csr_array:
    """The graphs side by side. Each patient's omics share a degree of 1, in proportion to their weights."""
    shares = presence(omics, n_obs) * weights
    shares /= shares.sum(axis=1, keepdims=True)
    parts = [spread_rows(graph, omic.rows, n_obs) for graph, omic in zip(graphs, omics, strict=True)]
    for part, share in zip(parts, shares.T, strict=True):
        part.data = part.data * np.repeat(share, np.diff(part.indptr))
    return sp.hstack(parts, format="csr")
