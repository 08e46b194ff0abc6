"""Filling in the modalities that a spot lacks, from those that it has."""

import torch
from torch import Tensor

_STEPS = 8


def complete(z: Tensor, known: Tensor, moment: Tensor) -> Tensor:
    """Replace the unknown entries of each row by their least-squares prediction from the known ones."""
    return z if known.all() else _complete(z, known, moment)[0]


def second_moment(z: Tensor, known: Tensor) -> Tensor:
    """E[z zᵀ], by expectation-maximisation where some entries are unknown."""
    z = z.detach() * known
    moment = z.T @ z / len(z)
    if not known.all():
        moment = torch.diag(moment.diag() / known.float().mean(0).clamp(min=1e-6))
        for _ in range(_STEPS):
            filled, unexplained = _complete(z, known, moment)
            moment = (filled.T @ filled + unexplained) / len(z)
    return moment


def _complete(z: Tensor, known: Tensor, moment: Tensor) -> tuple[Tensor, Tensor]:
    unexplained = torch.zeros_like(moment)
    ridge = 1e-3 * moment.diag().mean() * torch.eye(len(moment), device=z.device)
    left = ~known.all(1)
    while left.any():
        pattern = known[left.int().argmax()]
        rows = (known == pattern).all(1)
        slopes = torch.linalg.solve((moment + ridge)[pattern][:, pattern], moment[pattern])
        z = torch.where(rows[:, None] & ~pattern, z[:, pattern] @ slopes, z)
        unexplained += rows.sum() * (moment - moment[:, pattern] @ slopes) * (~pattern * ~pattern[:, None])
        left &= ~rows
    return z, unexplained
