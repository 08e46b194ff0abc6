"""A Gaussian mixture with one shared covariance (mclust's EEE), with many starts fitted at once.

Tensors with a leading axis hold one entry a start. Responsibilities are starts x components x rows.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from .kmeans import kmeans, memberships, ward
from .rows import MANY, spaced, whitened, with_constant

_STARTS = (7, 14, 7)  # of three kinds, of which the second most often holds the best


@dataclass(frozen=True)
class Mixture:
    """Component means, the inverse of their shared covariance, and the log of their shares."""

    means: Tensor
    precision: Tensor
    log_shares: Tensor

    def __getitem__(self, start: int | slice | Tensor) -> "Mixture":
        return Mixture(self.means[start], self.precision[start], self.log_shares[start])

    def linear(self) -> tuple[Tensor, Tensor]:
        """The slopes and offsets of the log posteriors."""
        slopes = self.means @ self.precision
        return slopes, self.log_shares - 0.5 * (slopes * self.means).sum(-1)

    def logits(self, z: Tensor) -> Tensor:
        """Log posteriors, components by rows, up to a constant for each row."""
        slopes, offsets = self.linear()
        return (slopes.to(z.dtype) @ z.T).add_(offsets.to(z.dtype)[..., None])

    def distances(self, z: Tensor, labels: Tensor) -> Tensor:
        """Each row's squared Mahalanobis distance from the mean of its component."""
        residuals = z - self.means.to(z.dtype)[labels]
        return (residuals @ self.precision.to(z.dtype) * residuals).sum(1)


def ridge_of(z: Tensor) -> float:
    """What to add to a covariance's diagonal: more for few rows, which cannot support a full one."""
    z = spaced(z, MANY)
    return 4 * float(z.var(0).sum()) / len(z) + 1e-12


def search(z: Tensor, k: int, ridge: float, rng: np.random.Generator, sharp: int) -> Mixture:
    """Optima of `k` components from many starts, the likeliest first.

    Each start is k-means with too many clusters, merged down to `k`. They work on `z` as it is, which finds
    the large groups; on partly whitened columns, which finds the faint ones; and on the first `sharp`
    columns, which finds the small ones if the others are blurred. Searching on from there raises the
    likelihood, but by spending components on a few odd rows.

    An optimum scores its likelihood, plus a fifth of that of its groups in the sharp columns alone. A blurred
    band along a border can look like a group, and this tells against it.
    """
    views = [z, whitened(z), z * (torch.arange(z.shape[1], device=z.device) < sharp)]
    surplus = min(4 * k, k + 50, len(z))
    starts = (kmeans(view, surplus, count, rng) for view, count in zip(views, _STARTS, strict=True))
    centers, sizes = zip(*starts, strict=True)
    merged = ward(torch.cat(centers), torch.cat(sizes), k).split(list(_STARTS))
    fits, scores = expectation_maximisation(z, torch.cat(list(map(memberships, views, merged))), ridge)
    groups = fits.logits(z).softmax(1)
    scores += 0.2 * expectation_maximisation(z[:, :sharp], groups, ridge, steps=1)[1].clamp(min=-1e6)
    return fits[scores.argsort(descending=True, stable=True)]


def expectation_maximisation(
    z: Tensor, members: Tensor, ridge: float, *, steps: int = 25, tolerance: float = 2e-3
) -> tuple[Mixture, Tensor]:
    """Improve each start's groups, and give its mean log-likelihood, less a penalty and a constant.

    `ridge` is added to the diagonal of the covariance. A start stops early rather than lose a component. One
    that would lose it at once scores -inf, and gives each row to the nearest mean.

    Where the second moment is the identity, the covariance is I - MᵀPM for means M and shares P. So a step
    solves k equations, whatever the number of columns.
    """
    (n, d), k = z.shape, members.shape[1]
    identity = partial(torch.eye, dtype=torch.float64, device=z.device)
    moment = z.double().T @ z.double() / n + ridge * identity(d)
    root = torch.linalg.cholesky(moment)
    rows = with_constant(z @ root.inverse().T.to(z.dtype))
    best = sums = (members @ rows).double()
    scores = torch.full((len(members),), -torch.inf, dtype=torch.float64, device=z.device)
    running = torch.arange(len(members), device=z.device)
    for _ in range(steps):
        shares, means = _shares_and_means(sums, n)
        within = identity(k) - means @ means.mT * shares[:, None]
        slopes = torch.linalg.solve(within, means)
        lengths = (slopes * means).sum(2)
        logits = torch.cat([slopes, (shares.log() - lengths / 2)[..., None]], 2).to(z.dtype) @ rows.T
        top = logits.amax(1, keepdim=True)
        whole = (logits.sub_(top).amax(2) == 0).all(1)
        # The floor keeps denormal numbers, which are very slow, out of the products.
        total = logits.clamp_(min=-30).exp_().sum(1, keepdim=True)
        score = (top + total.log()).mean((1, 2), dtype=torch.float64)
        score -= (within.logdet() + (shares * lengths).sum(1)) / 2
        going = whole & ((score - scores[running]).abs() > tolerance)
        scores[running[whole]], best[running[whole]] = score[whole], sums[whole]
        if not going.any():
            break
        running, sums = running[going], (logits.div_(total) @ rows)[going].double()
    (shares, means), failed = _shares_and_means(best, n), ~scores.isfinite()
    means = means @ root.T
    covariance = moment - (means.mT * shares[:, None]) @ means
    covariance[failed], shares[failed] = ridge * identity(d), 1 / k
    return Mixture(means, covariance.inverse(), shares.log()), scores


def _shares_and_means(sums: Tensor, n: int) -> tuple[Tensor, Tensor]:
    sizes = sums[..., -1].clamp(min=1e-6)
    return sizes / n, sums[..., :-1] / sizes[..., None]
