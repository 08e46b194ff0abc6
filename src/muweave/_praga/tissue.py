"""A section as the model sees it."""

from dataclasses import dataclass

from torch import Tensor

from .._numerics.rows import with_constant
from .graph import Graph


@dataclass(frozen=True)
class Tissue:
    """Each modality's inputs (zero where it was not measured), who has which, and the spatial edges."""

    inputs: list[Tensor]
    present: Tensor  # modalities x spots
    space: Graph

    def smooth(self, x: Tensor, seen: Tensor, hops: float) -> Tensor:
        """The mean of `x` over the `seen` spots within `hops` of each spot."""
        if seen.all():
            return self.space.walk(x, hops)
        return mean_of(self.space.walk(with_count(x, seen), hops))


def with_count(x: Tensor, seen: Tensor) -> Tensor:
    """The `seen` rows of `x`, with a last column that will add up how much of an average was seen."""
    return with_constant(x) * seen[:, None]


def mean_of(sums: Tensor) -> Tensor:
    """Undo `with_count` after averaging."""
    return sums[:, :-1] / sums[:, -1:].clamp(min=1e-4)


def placed(x: Tensor, present: Tensor) -> Tensor:
    """A row for every spot, of zeros where it is not `present`."""
    return x if present.all() else x.new_zeros(len(present), x.shape[1]).index_put_((present,), x)
