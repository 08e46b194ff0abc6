"""Niches of cell types: a dense clump of one type counts for little more than its presence."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .._numerics.rows import FEW, spaced


@dataclass(frozen=True)
class Compression:
    """A logarithm of abundances, as in compositional analysis, along the axes on which types clump."""

    rotation: Tensor
    middle: Tensor
    knee: float  # the distance from the middle up to which it is linear

    @classmethod
    def of(cls, z: Tensor) -> "Compression":
        """The axes are the varimax rotation of `z`, and the knee is half of its spread."""
        z = spaced(z, FEW)
        centered, rotation = z - z.mean(0), torch.eye(z.shape[1], device=z.device)
        for _ in range(30):
            rotated = centered @ rotation
            left, _, right = torch.linalg.svd(centered.T @ (rotated**3 - rotated * rotated.square().mean(0)))
            rotation = left @ right
        return cls(rotation, (z @ rotation).median(0).values, float(z.var(0).sum().sqrt()) / 2 + 1e-12)

    def __call__(self, z: Tensor) -> Tensor:
        return (z @ self.rotation).sub_(self.middle).div_(self.knee).asinh_().mul_(self.knee)
