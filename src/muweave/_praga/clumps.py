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
        """The usual mix is the median, and the limit the root mean square departure from it."""
        middle = (z := spaced(z, MANY)).median(0).values
        return cls(middle, float((z - middle).square().sum(1).mean().sqrt()) + 1e-12)

    def __call__(self, z: Tensor) -> Tensor:
        z = z - self.middle
        return z.mul_((1 + (z.norm(dim=1, keepdim=True) / self.limit).square()).rsqrt())
