"""Symmetric sparse graphs whose edge weights can be differentiated in linear memory."""

import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from .._numerics.rows import at_a_time

_NEGLIGIBLE = 1e-3


@dataclass(frozen=True)
class Graph:
    """The edges of an undirected graph without self loops, each listed in both directions, in CSR order.

    Weights are kept apart, one for each listed edge, and must be equal in the two directions.
    """

    starts: Tensor
    columns: Tensor

    @classmethod
    def from_scipy(cls, matrix: sp.csr_array, device: torch.device) -> "Graph":
        """The edges of a symmetric matrix with sorted indices."""
        starts, columns = (
            torch.tensor(a, dtype=torch.int32, device=device) for a in (matrix.indptr, matrix.indices)
        )
        return cls(starts, columns)

    @property
    def n(self) -> int:
        """The number of nodes."""
        return len(self.starts) - 1

    @cached_property
    def rows(self) -> Tensor:
        """The node that each edge leaves."""
        return torch.repeat_interleave(self.starts.diff(), output_size=len(self.columns))

    def matrix(self, weights: Tensor) -> Tensor:
        """The weights as a sparse CSR tensor."""
        return _csr(self.starts, self.columns, weights, self.n)

    @cached_property
    def ones(self) -> Tensor:
        """A weight of 1 for each edge."""
        return torch.ones(len(self.columns), device=self.columns.device)

    @cached_property
    def hop(self) -> Tensor:
        """S, the sparse matrix that replaces each row by the mean of itself and its neighbours."""
        sizes, rows = self.starts.diff() + 1, self.rows
        columns = torch.repeat_interleave(sizes, output_size=len(rows) + self.n)
        weights = sizes.reciprocal().index_select(0, columns)
        columns[torch.arange(len(rows), device=rows.device) + rows + (self.columns > rows)] = self.columns
        starts = self.starts + torch.arange(self.n + 1, dtype=torch.int32, device=rows.device)
        return _csr(starts, columns, weights, self.n)

    def walk(self, x: Tensor, hops: float) -> Tensor:
        """Replace each row by the mean of itself and its neighbours `hops` times, the last part way."""
        return _Walk.apply(self, x, hops)

    def blur(self, x: Tensor, hops: Sequence[int]) -> list[Tensor]:
        """`walk` for each number of hops, to a thousandth, in about three times its root of products.

        Sⁿ is the mean of the Chebyshev polynomials T_|j|(S) over sums j of n signs, of which few are large.
        """
        series = [_chebyshev(n) for n in hops]
        sums = [x * terms[0] for terms in series]
        before, term = x.clone(memory_format=torch.contiguous_format), self.hop @ x.contiguous()
        for degree in range(1, most := max(map(len, series))):
            for total, terms in zip(sums, series, strict=True):
                if degree < len(terms) and terms[degree]:
                    total.add_(term, alpha=terms[degree])
            if degree + 1 < most:
                before, term = term, torch.addmm(before, self.hop, term, beta=-1, alpha=2, out=before)
        return sums

    def average(self, weights: Tensor, x: Tensor) -> Tensor:
        """D⁻¹(W + I) x: a weighted mean over each node and its neighbours."""
        return (_Product.apply(self, weights, x) + x) / (1 + self.degrees(weights))[:, None]

    def degrees(self, weights: Tensor) -> Tensor:
        """The sum of each node's edge weights."""
        return _RowSum.apply(self, weights)

    def dots(self, left: Tensor, right: Tensor) -> Tensor:
        """`left[i] · right[j]` for each edge (i, j)."""
        zeros = _csr(self.starts, self.columns, left.new_zeros(len(self.columns)), len(right))
        return torch.sparse.sampled_addmm(zeros, left.contiguous(), right.contiguous().T).values()

    def squared_lengths(self, x: Tensor, out: Tensor) -> Tensor:
        """The squared distance between the rows of `x` at the two ends of each edge."""
        norms = x.square().sum(1)
        for rows, edges, part in self._parts():
            ends = norms[rows].index_select(0, part.rows).add_(norms.index_select(0, part.columns))
            out[edges] = ends.sub_(part.dots(x[rows], x), alpha=2).clamp_(min=0)
        return out

    def joins(self, nodes: Tensor) -> Tensor:
        """Whether both ends of each edge are among the masked nodes."""
        both = nodes.new_ones(len(self.columns))
        for rows, edges, part in () if nodes.all() else self._parts():
            both[edges] = nodes[rows].index_select(0, part.rows) & nodes.index_select(0, part.columns)
        return both

    def _parts(self) -> Iterator[tuple[slice, slice, "Graph"]]:
        """Runs of rows, and their edges. A part numbers its rows from 0, and keeps its columns' numbers."""
        for rows, edges in spans(self.starts):
            yield (
                rows,
                edges,
                Graph(self.starts[rows.start : rows.stop + 1] - edges.start, self.columns[edges]),
            )


def spans(starts: Tensor) -> Iterator[tuple[slice, slice]]:
    """Runs of CSR rows, with their entries. On a large tissue, fresh memory costs more than the sums."""
    n = len(starts) - 1
    step = max(1, n * (at_a_time(starts) // 4) // max(1, int(starts[-1])))
    for first, last in pairwise([*range(0, n, step), n]):
        yield slice(first, last), slice(int(starts[first]), int(starts[last]))


def _csr(starts: Tensor, columns: Tensor, weights: Tensor, width: int) -> Tensor:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant checks)")
        return torch.sparse_csr_tensor(
            starts, columns, weights, (len(starts) - 1, width), device=weights.device, check_invariants=False
        )


def _chebyshev(n: int) -> list[float]:
    """The coefficients of xⁿ in Chebyshev polynomials, without the negligible ones at the end."""
    terms = np.bincount(abs(n - 2 * np.arange(n + 1)), [math.comb(n, j) / 2**n for j in range(n + 1)])
    terms = terms[terms[::-1].cumsum()[::-1] > _NEGLIGIBLE]
    return (terms / terms.sum()).tolist()


class _Product(torch.autograd.Function):
    """W x. Torch's own backward pass builds an N x N matrix for the gradient of the weights."""

    @staticmethod
    def forward(ctx: Any, graph: Graph, weights: Tensor, x: Tensor) -> Tensor:
        ctx.graph = graph
        ctx.save_for_backward(weights, x)
        return graph.matrix(weights) @ x.contiguous()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor, Tensor]:
        weights, x = ctx.saved_tensors
        return None, ctx.graph.dots(grad, x), ctx.graph.matrix(weights) @ grad.contiguous()


class _Walk(torch.autograd.Function):
    """Many hops between two buffers: on a large tissue, fresh memory costs more than the sums."""

    @staticmethod
    def forward(ctx: Any, graph: Graph, x: Tensor, hops: float) -> Tensor:
        ctx.graph, ctx.hops = graph, hops
        x, buffers = x.contiguous(), list[Tensor]()
        for done in range(math.ceil(hops)):
            # A backend may scale the buffer by `beta`, and 0 times NaN is NaN.
            out = buffers.pop(0) if done > 1 else torch.zeros_like(x)
            torch.addmm(out, graph.hop, x, beta=0, out=out)
            x = out if done + 1 <= hops else out.lerp_(x, done + 1 - hops)
            buffers.append(x)
        return x if buffers else x.clone()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor, None]:
        # The graph is symmetric, so the transposed walk is the same one between two scalings.
        sizes = 1.0 + ctx.graph.starts.diff()[:, None]
        return None, ctx.graph.walk(grad / sizes, ctx.hops) * sizes, None


class _RowSum(torch.autograd.Function):
    """W 1, several times faster than a scatter."""

    @staticmethod
    def forward(ctx: Any, graph: Graph, weights: Tensor) -> Tensor:
        ctx.graph = graph
        return graph.matrix(weights) @ weights.new_ones(graph.n)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor]:
        return None, grad.index_select(0, ctx.graph.rows)
