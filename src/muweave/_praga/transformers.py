"""Nearest neighbours by a scikit-learn transformer, as `scanpy.pp.neighbors` takes one."""

from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from .._numerics.neighbors import Search, neighbor_table


def search_by(transformer: Any, k: int, seed: int) -> Search:
    """The search of `transformer`: an instance, a name, or `None` for our own."""
    if transformer is None:
        return neighbor_table
    if transformer == "pynndescent":
        from pynndescent import PyNNDescentTransformer

        transformer = PyNNDescentTransformer(n_neighbors=k, random_state=seed, n_jobs=torch.get_num_threads())
    elif transformer == "sklearn":
        from sklearn.neighbors import KNeighborsTransformer

        transformer = KNeighborsTransformer(n_neighbors=k, algorithm="brute")
    if isinstance(transformer, type) or not hasattr(transformer, "fit_transform"):
        raise ValueError(
            "`transformer` must be 'pynndescent', 'sklearn', or an instance of a neighbours transformer "
            f"such as `KNeighborsTransformer()`, not {transformer!r}."
        )
    return partial(_search, transformer)


def _search(transformer: Any, points: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Of the others that it lists for each point, the nearest `k`."""
    n = len(points)
    if n <= k + 1:
        return neighbor_table(points, k)
    graph = transformer.fit_transform(points.cpu().numpy())
    if not sp.issparse(graph) or graph.shape != (n, n):
        raise ValueError(
            f"`transformer={transformer!r}` does not give a sparse graph of distances. Pass a neighbours "
            "transformer such as `KNeighborsTransformer()`."
        )
    graph = graph.tocoo()
    listed = np.lexsort((graph.data, graph.row))
    rows, found = (part[listed[(graph.row != graph.col)[listed]]] for part in (graph.row, graph.col))
    near = np.arange(len(rows)) - np.searchsorted(rows, rows) < k
    rows, found = (torch.tensor(part[near], dtype=torch.long, device=points.device) for part in (rows, found))
    return rows, found[:, None]
