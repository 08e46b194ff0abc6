"""K-means and Ward's merging in torch. Tensors with a leading axis hold one entry a start."""

import numpy as np
import torch
from torch import Tensor

from .rows import with_constant


def kmeans(z: Tensor, k: int, starts: int, rng: np.random.Generator, steps: int = 5) -> tuple[Tensor, Tensor]:
    """Centers and their sizes, from several k-means++ starts."""
    rows, norms = with_constant(z), z.square().sum(1)
    draws = torch.as_tensor(rng.random((k, starts, 1)), dtype=z.dtype, device=z.device)
    gaps, seeds, columns = z.new_ones(starts, len(z)), list[Tensor](), rows.T.contiguous()
    for draw in draws:
        running = gaps.cumsum(1)
        seed = z[torch.searchsorted(running, draw * running[:, -1:]).clamp_(max=len(z) - 1)[:, 0]]
        distances = torch.addmm(norms, _planes(seed), columns, alpha=-2).clamp_(min=0)
        gaps = torch.minimum(gaps, distances) if seeds else distances
        seeds.append(seed)
    centers = torch.stack(seeds, 1)
    for _ in range(steps):
        sums, sizes = (_highest(_planes(centers) @ columns) @ rows).split([z.shape[1], 1], 2)
        centers = torch.where(sizes > 0, sums / sizes, centers)
    return centers, sizes[..., 0]


def memberships(z: Tensor, centers: Tensor) -> Tensor:
    """Starts x centers x rows: 1 where the center is the row's nearest, and else 0."""
    return _highest(_planes(centers) @ with_constant(z).T)


def _planes(centers: Tensor) -> Tensor:
    """Their products with a row and a constant are greatest for the nearest center."""
    return torch.cat([centers, -0.5 * centers.square().sum(-1, keepdim=True)], -1)


def _highest(closeness: Tensor) -> Tensor:
    return closeness.eq_(closeness.amax(1, keepdim=True))


def ward(centers: Tensor, sizes: Tensor, k: int) -> Tensor:
    """Merge each start's clusters by Ward's rule, down to `k` centers."""
    centers, sizes = centers.clone(), sizes + 1e-6
    starts, n = sizes.shape
    each = torch.arange(starts, device=sizes.device)
    for left in range(n, k, -1):
        c, s = centers[:, :left], sizes[:, :left]
        cost = torch.cdist(c, c).square() * s[:, None] * s[..., None] / (s[:, None] + s[..., None])
        pair = (
            cost.masked_fill_(torch.ones_like(cost, dtype=torch.bool).tril(), torch.inf).flatten(1).argmin(1)
        )
        i, j = pair // left, pair % left
        merged = s[each, i] + s[each, j]
        c[each, i] += (c[each, j] - c[each, i]) * (s[each, j] / merged)[:, None]
        s[each, i] = merged
        c[each, j], s[each, j] = c[:, -1].clone(), s[:, -1].clone()
    return centers[:, :k]
