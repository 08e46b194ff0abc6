"""Nearest neighbours on the CPU or a GPU, in linear memory and with nothing to compile."""

import math
from collections.abc import Callable
from typing import TypeAlias

import torch
from torch import Tensor

from .rows import at_a_time, spaced
from .sorting import smallest

# From points and k to some of the points, and the same number of near others for each. A point may recur.
Search: TypeAlias = Callable[[Tensor, int], tuple[Tensor, Tensor]]

EXACT_UP_TO = 5_000
_LEAF = 64
_CANDIDATES = 64  # for each neighbour that is sought
_FAR = 1e30


def neighbor_table(points: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """`knn` as a `Search`."""
    return torch.arange(len(points), device=points.device), knn(points, k)


def knn(points: Tensor, k: int) -> Tensor:
    """Each point's `k` nearest other points: exact up to `EXACT_UP_TO` rows, and approximate beyond.

    The approximate search cuts space into leaves of equal size, and compares each with its nearest leaves.
    """
    n = len(points)
    if n < 2:
        return points.new_zeros(n, 0, dtype=torch.long)
    if n <= max(EXACT_UP_TO, 2 * _CANDIDATES * k):
        queries, keys = _queries(points), _keys(points)
        blocks = queries.split(max(64, at_a_time(points) // n))
        return _without_self(torch.cat([_nearest(block, keys, min(k + 1, n)) for block in blocks]))
    depth = math.ceil(math.log2(n / _LEAF))
    points = torch.cat([points, spaced(points, -n % 2**depth)])  # copies fill the leaves, and are never found
    leaves = _leaves(points, depth)
    size, inside = leaves.shape[1], points[leaves]
    own = torch.arange(len(leaves), device=points.device)
    near = torch.cat([own[:, None], knn(inside.mean(1), _CANDIDATES * max(k, 10) // size)], 1)
    keys, found = _keys(inside), leaves.new_empty(len(points), k + 1)
    keys[..., -2].masked_fill_(leaves >= n, _FAR)
    step = max(1, at_a_time(points) // (near.shape[1] * size**2))
    for rows, queries, searched in zip(leaves.split(step), inside.split(step), near.split(step), strict=True):
        candidates = keys.index_select(0, searched.flatten()).view(len(rows), -1, keys.shape[2])
        best = _nearest(_queries(queries), candidates, k + 1)
        found[rows.flatten()] = leaves[searched].flatten(1).gather(1, best.flatten(1)).view(-1, k + 1)
    return _without_self(found[:n])


def _queries(points: Tensor) -> Tensor:
    """Rows whose products with `_keys` are squared distances."""
    norms = points.square().sum(-1, keepdim=True)
    return torch.cat([-2 * points, torch.ones_like(norms), norms], -1)


def _keys(points: Tensor) -> Tensor:
    norms = points.square().sum(-1, keepdim=True)
    return torch.cat([points, norms, torch.ones_like(norms)], -1)


def _nearest(queries: Tensor, keys: Tensor, k: int) -> Tensor:
    """The positions of each query's `k` nearest keys, nearest first.

    Selection costs more than the distances. The k best keys lie in the k groups with the best minima, and a
    minimum is a cheap vectorised pass.
    """
    n = keys.shape[-2]
    n_groups = 32 * math.ceil(math.sqrt(n * k) / 32)
    group = -(-n // n_groups)
    keys = torch.nn.functional.pad(keys, (0, 0, 0, group * n_groups - n))
    keys[..., n:, -2] = _FAR
    distances = (queries @ keys.mT).unflatten(-1, (group, n_groups))
    groups = smallest(distances.amin(-2), k)
    best = smallest(
        distances.gather(-1, groups.unsqueeze(-2).expand(*groups.shape[:-1], group, k)).flatten(-2), k
    )
    members = best.int().div_(k, rounding_mode="trunc")
    return groups.gather(-1, best.sub_(members, alpha=k)).add_(members, alpha=n_groups)


def _leaves(points: Tensor, depth: int) -> Tensor:
    """Leaves x rows, by halving each node across its longest axis `depth` times."""
    rows, moved = torch.arange(len(points), device=points.device)[None], torch.empty_like(points)
    for _ in range(depth):
        inside = torch.index_select(points, 0, rows.flatten(), out=moved).view(*rows.shape, -1)
        sample = inside[:, :: rows.shape[1] // 32]
        sample = sample - sample.mean(1, keepdim=True)
        axis = sample[:, :1]
        for _ in range(2):
            axis = torch.nn.functional.normalize(axis, dim=2) @ sample.mT @ sample
        along = (axis @ inside.mT)[:, 0]
        order = smallest(along.sub_(along.amin(1, keepdim=True)), rows.shape[1])
        rows = rows.gather(1, order).view(2 * len(rows), -1)
    return rows


def _without_self(found: Tensor) -> Tensor:
    """A point that has exact twins need not come first in its own list."""
    is_self = found == torch.arange(len(found), device=found.device)[:, None]
    return torch.where(is_self[:, 1:], found[:, :1], found[:, 1:])
