"""Summaries of a matrix with many rows."""

import numpy as np
import torch
from torch import Tensor

FEW = 3_000  # rows among which groups are searched for
MANY = 20_000  # rows from which anything is estimated


def at_a_time(like: Tensor) -> int:
    """Values in a block of work. A CPU keeps them in its cache, and a GPU spends its time on launching."""
    return 2**19 if like.is_cpu else 2**26


def spaced(z: Tensor, most: int) -> Tensor:
    """At most `most` rows, spread over all of them without a period that a grid of spots could match."""
    if len(z) <= most:
        return z
    steps = np.arange(most)
    rows = ((steps + steps * 0.6180339887 % 1) * (len(z) / max(most, 1))).astype(np.int64)
    return z[torch.as_tensor(rows, device=z.device)]


def principal_directions(z: Tensor) -> tuple[Tensor, Tensor]:
    """Variances and axes in float64, largest first, with signs that are the same on every device."""
    z = spaced(z, MANY).double()
    z = z - z.mean(0)
    variances, axes = (part.flip(-1) for part in torch.linalg.eigh(z.T @ z / len(z)))
    return variances.clamp(min=0), torch.where(axes.pow(3).sum(0) < 0, -axes, axes)


def whitened(z: Tensor) -> Tensor:
    """Principal components, of which the strong are brought to like variance and the faint stay faint."""
    variances, axes = principal_directions(z)
    return z @ (axes / (variances + variances.mean() + 1e-30).sqrt()).to(z.dtype)


def with_constant(x: Tensor) -> Tensor:
    """Add a column of ones."""
    return torch.nn.functional.pad(x, (0, 1), value=1.0)


def means_of(z: Tensor, groups: Tensor) -> Tensor:
    """The mean of each group's rows, for groups numbered from 0. It is 0 for a group without rows."""
    sizes = torch.bincount(groups)
    return z.new_zeros(len(sizes), z.shape[1]).index_add_(0, groups, z) / sizes.clamp(min=1)[:, None]
