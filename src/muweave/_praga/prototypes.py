"""Prototypes that split and merge as the evidence asks (the paper's equations 9 to 12)."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from .._numerics.kmeans import kmeans, memberships
from .._numerics.rows import means_of, principal_directions, with_constant

_OBSERVATIONS = 400
_DIMENSIONS = 6
_MOST = 40


@dataclass(frozen=True)
class Prior:
    """A Normal-inverse-Wishart prior with its mean at the origin."""

    kappa: float
    nu: float
    psi: Tensor

    def log_marginal(self, moments: Tensor) -> Tensor:
        """Log L of clusters, each given as the weighted sum of [z, 1] [z, 1]ᵀ over its points."""
        d = len(self.psi)
        n, total = moments[..., -1, -1], moments[..., :-1, -1:]
        psi_n = self.psi + moments[..., :-1, :-1] - total @ total.mT / (self.kappa + n)[..., None, None]
        gammas = [torch.special.multigammaln((self.nu + count) / 2, d) for count in (n, n * 0)]
        return (
            -n * d / 2 * math.log(math.pi)
            + gammas[0]
            - gammas[1]
            + self.nu / 2 * self.psi.logdet()
            - (self.nu + n) / 2 * psi_n.logdet()
            + d / 2 * torch.log(self.kappa / (self.kappa + n))
        )

    def evidence(self, moments: Tensor) -> Tensor:
        """Log Γ(N) L(Z), the quantity that a split or a merge must raise."""
        return torch.lgamma(moments[..., -1, -1].clamp(min=1)) + self.log_marginal(moments)


def first_prototypes(z: Tensor, count: int, rng: np.random.Generator) -> Tensor:
    """Each row's prototype, by k-means."""
    return memberships(z, kmeans(z, min(count, len(z)), 1, rng)[0])[0].argmax(0)


def split_and_merge(z: Tensor, labels: Tensor) -> Tensor:
    """Relabel by one turn of splitting, merging and reassigning.

    Averaged spots are not independent, and counting each as an observation would split without end.
    """
    worth = min(1, _OBSERVATIONS / len(z))
    z = (z - z.mean(0)).double()
    variances, axes = (part[..., :_DIMENSIONS] for part in principal_directions(z))
    z, variances = z @ axes, variances + 1e-9
    prior = Prior(0.1, z.shape[1] + 2, torch.diag(0.22 * (variances + variances.mean())))
    points = with_constant(z) * math.sqrt(worth)
    return _merge(points, _reassign(z, _split(z, points, _reassign(z, labels), prior)), prior)


def _reassign(z: Tensor, labels: Tensor, steps: int = 4) -> Tensor:
    for _ in range(steps):
        means = means_of(z, labels)
        labels = (z @ means.T - 0.5 * means.square().sum(1)).argmax(1)
    return labels.unique(return_inverse=True)[1]


def _moments(points: Tensor, labels: Tensor, k: int) -> Tensor:
    return torch.stack([(own := points[labels == c]).T @ own for c in range(k)])


def _split(z: Tensor, points: Tensor, labels: Tensor, prior: Prior) -> Tensor:
    """Cut each cluster across its longest axis, settle the two halves, and keep the cuts that pay."""
    k = int(labels.max()) + 1
    residuals = z - means_of(z, labels)[labels]
    longest = torch.linalg.eigh(_moments(residuals, labels, k)).eigenvectors[..., -1]
    side = (residuals * longest[labels]).sum(1) > 0
    for _ in range(4):
        means = means_of(z, 2 * labels + side)
        halves = torch.nn.functional.pad(means, (0, 0, 0, 2 * k - len(means)))
        side = (z[:, None] - halves.view(k, 2, -1)[labels]).square().sum(2).diff()[:, 0] < 0
    moments = _moments(points, 2 * labels + side, 2 * k).view(k, 2, *[points.shape[1]] * 2)
    pays = (prior.evidence(moments).sum(1) > prior.evidence(moments.sum(1))) & (k < _MOST)
    return (2 * labels + (side & pays[labels])).unique(return_inverse=True)[1]


def _merge(points: Tensor, labels: Tensor, prior: Prior) -> Tensor:
    """Merge the pair that gains most, for as long as one gains."""
    moments = _moments(points, labels, int(labels.max()) + 1)
    while len(moments) > 1:
        first, second = torch.triu_indices(len(moments), len(moments), 1, device=labels.device)
        alone = prior.evidence(moments)
        gain, pair = (prior.evidence(moments[first] + moments[second]) - alone[first] - alone[second]).max(0)
        if gain <= 0:
            break
        i, j = int(first[pair]), int(second[pair])
        moments[i] += moments[j]
        moments = torch.cat([moments[:j], moments[j + 1 :]])
        labels = torch.where(labels == j, i, labels - (labels > j).long())
    return labels
