"""The settings of a fit."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    """What `tl.praga` lets users set."""

    reach: float | None = None
    n_neighbors: int = 10
    n_prototypes: int = 10
    epochs: int = 10
    learn_graphs: bool = True
    reconstruction_weight: float = 1.0
    homogeneity_weight: float = 0.005
    prototype_weight: float = 0.01
