"""From the embedding to domains."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from .._numerics.mixture import Mixture, expectation_maximisation, ridge_of, search
from .._numerics.rows import FEW, MANY, at_a_time, spaced
from .confidence import Voters, voters
from .count import evidence
from .scales import Scales


@dataclass(frozen=True)
class Assigned:
    """Each spot's domain, how far that would hold, and the squared distance from its center."""

    labels: np.ndarray
    confidence: np.ndarray
    distance: np.ndarray


@dataclass(frozen=True)
class Domains:
    """A mixture, and the squared distance from its centers within which nearly all fitted spots lie."""

    mixture: Mixture
    voters: Voters
    distance_limit: float = np.inf
    evidence: np.ndarray | None = None  # for each number of domains, if the number was chosen by it

    def assign(self, z: Tensor) -> Assigned:
        """Label spots."""
        parts = []
        for block in z.split(at_a_time(z) // max(z.shape[1], self.voters.offsets.numel())):
            labels = self.mixture.logits(block).max(0).indices
            parts.append((labels, self.voters.support(block, labels), self.mixture.distances(block, labels)))
        return Assigned(*(torch.cat(part).cpu().numpy() for part in zip(*parts, strict=True)))


@torch.no_grad()
def find_domains(z: Tensor, k: int | None, scales: Scales, seed: int) -> tuple[Domains, Assigned]:
    """`k` domains, largest first. By default, one if there is no signal, and else the most evident number."""
    found, n_scales = None, len(scales.hops)
    if k is None:
        found = evidence(z, scales, np.random.default_rng(seed))
        k = 2 + int(np.nan_to_num(found[1:], nan=-np.inf).argmax()) if scales.has_signal else 1
    finest = z.shape[1] // n_scales
    sample, ridge = spaced(z, FEW), ridge_of(z[:, :finest])
    optima = search(sample, k, ridge, np.random.default_rng(seed), finest)
    many = spaced(z, MANY)
    best = expectation_maximisation(many, optima[:1].logits(many).softmax(1), ridge, tolerance=3e-4)[0][0]
    sizes = torch.bincount(best.logits(z).max(0).indices, minlength=k)
    if not sizes.all():
        raise ValueError(f"The spots are too few or too alike for {k} domains. Lower `n_domains`.")
    order = sizes.argsort(descending=True, stable=True)
    mixture = Mixture(best.means[order], best.precision, best.log_shares[order])
    domains = Domains(
        mixture, voters(sample, mixture, optima[: len(optima.means) // 3], n_scales, ridge), evidence=found
    )
    assigned = domains.assign(z)
    return replace(domains, distance_limit=float(np.quantile(assigned.distance, 0.99))), assigned
