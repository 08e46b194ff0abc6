"""Niches of cell types: a dense clump of a niche's own cells is still that niche."""

from dataclasses import dataclass

from torch import Tensor

from .._numerics.rows import MANY, spaced


@dataclass(frozen=True)
class Compression:
    """Shortens each row's departure from the usual mix of types, and keeps its direction."""

    middle: Tensor
    limit: float  # the length that no departure reaches

    @classmethod
    def of(cls, z: Tensor) -> "Compression":
        """The usual mix is the interquartile mean, and the limit the root mean square departure from it.

        A median would side with one of two equally large niches, and the other would spread into it.
        """
        z = spaced(z, MANY)
        middle = z.sort(0).values[len(z) // 4 : len(z) - len(z) // 4].mean(0)
        return cls(middle, float((z - middle).square().sum(1).mean().sqrt()) + 1e-12)

    def __call__(self, z: Tensor) -> Tensor:
        z = z - self.middle
        return z.mul_((1 + (z.norm(dim=1, keepdim=True) / self.limit).square()).rsqrt())
