"""The embedding's three scales: Z for borders, beside its means over two wider neighbourhoods for context."""

from dataclasses import dataclass
from itertools import accumulate

import torch
from torch import Tensor

from .graph import Graph

# A walk's spread grows as the root of its hops, and a section's width as that of its spots.
_SPOTS_A_HOP = 100
_CELL_REACH = 5


@dataclass(frozen=True)
class Platform:
    """What the observations are, as far as that decides how they are averaged."""

    size: int  # of the median section
    cells: bool
    types: bool  # whether all that is known of them is a category

    @property
    def least_reach(self) -> int:
        """A spot already averages cells, but a cell's own profile is its type, and like types clump."""
        return min(_CELL_REACH, self.size // _SPOTS_A_HOP) * (self.cells or self.types)


@dataclass(frozen=True)
class Scales:
    """How the scales are made, with one entry a scale, and how finely they can be divided."""

    hops: list[int]  # from Z to the first, and from each to the next
    emphasis: list[float]
    has_signal: bool  # whether neighbours were more alike than chance and depth would make them
    floor: float  # the share of the variance below which a difference makes no further domain

    @classmethod
    def of(cls, reach: float, platform: Platform, *, has_signal: bool) -> "Scales":
        """The scales for this reach.

        The widest keeps to a part of a section. Spots that need less than a hop need little context. Types
        are averaged once more, lest a cell's own decide its niche, and their clumps call for a floor.
        """
        first, floor = (2, 0.025) if platform.types else (0, 0.0)
        hops = [first, min(round(6 * reach), 24), min(round(30 * reach), 100, platform.size // _SPOTS_A_HOP)]
        context = min(reach, 1.0)
        return cls(hops, [1.0, context / 2, 2 * context], has_signal, floor)

    def __call__(self, z: Tensor, space: Graph) -> Tensor:
        """The scales side by side."""
        blurred = space.blur(z, list(accumulate(map(int, self.hops))))
        return torch.cat([x.mul_(float(w)) for x, w in zip(blurred, self.emphasis, strict=True)], 1)
