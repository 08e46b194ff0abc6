"""Batch effects: one shift of each batch's features.

Centering each batch is right for patients, and wrong for cores that hold different parts of one tissue. So
a batch's mean is divided between the two. What lies along directions in which tissue varies within batches
may be its make-up. What lies elsewhere is an effect, and the more of that there is, the more of the rest is
taken for one too.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import entr
from torch import Tensor

from .._numerics.kmeans import kmeans
from .._numerics.rows import FEW, MANY, means_of, spaced

_MAKE_UP = 2.0  # how many times the variance within batches their make-up may explain
_CENTERS = 30


@dataclass(frozen=True)
class Alignment:
    """What a new batch is matched to. Without landmarks, nothing is shifted but by the first of `shifts`."""

    shifts: Tensor  # one row a fitted batch
    landmarks: Tensor  # k-means centers of the shifted tissue
    means: Tensor  # of each fitted batch, by which it is known again
    within: Tensor  # the covariance of tissue within a batch

    def shift(self, x: Tensor) -> Tensor:
        """A new batch's shift: a fitted one or that of its mean, unless a search finds a clearly better."""
        if not len(self.landmarks):
            return self.shifts[0]
        mean, usual = x.mean(0, keepdim=True), self.shifts.mean(0)
        if (same := (self.means - mean).norm(dim=1) < 1e-4 * self.landmarks.norm(dim=1).mean()).any():
            return self.shifts[same.int().argmax()]
        known = self.shifts
        if len(self.means):
            guess = usual + _effects(mean - self.means.mean(0), self.within, x.new_ones(1))
            known = torch.cat([known, guess])
        return _search(*_summary(x, _CENTERS), self.landmarks, known)


def align(x: Tensor, batches: Tensor, *, fixed: bool) -> Alignment:
    """The shifts of spatial averages `x`: the same for all batches if `fixed`, as cell types are."""
    means, within, like = _spread(x, batches)
    offsets = means - means.mean(0)
    if like is not None:
        within = within + (offsets.T @ offsets[like] + offsets[like].T @ offsets) / (2 * len(offsets))
    sizes = torch.bincount(batches)
    shifts = _effects(offsets, within, sizes) * (not fixed)
    shifts += sizes / len(x) @ (means - shifts)
    aligned = spaced(x, FEW) - shifts[spaced(batches, FEW)]
    landmarks = x[:0] if fixed else _summary(aligned, _CENTERS * min(len(means), 4))[0]
    return Alignment(shifts, landmarks, means, within)


def likeness(x: Tensor, batches: Tensor) -> Tensor | None:
    """The batch that each is most like, if `align` would take what they have in common for tissue."""
    return _spread(x, batches)[2]


def _spread(x: Tensor, batches: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
    """The batches' means, the covariance within them, and `likeness`.

    Cores of one kind of tissue each vary little inside, but have a like core. Patients have none.
    """
    means = means_of(x, batches)
    residuals = spaced(x, MANY) - means[spaced(batches, MANY)]
    offsets, within = means - means.mean(0), residuals.T @ residuals / len(residuals)
    like = torch.cdist(offsets, offsets).fill_diagonal_(torch.inf).argmin(1)
    return means, within, like if (offsets * offsets[like]).sum(1).mean() > within.trace() else None


def mixing(batches: np.ndarray, labels: np.ndarray) -> float:
    """1 if all batches have the same shares of the domains, and 0 if either tells the other.

    It is 1 less their mutual information over the lesser of their entropies.
    """
    of_batches, of_labels, joint = (
        entr(np.bincount(codes) / len(codes)).sum()
        for codes in (batches, labels, batches * (labels.max() + 1) + labels)
    )
    return float(np.clip(1 - (of_batches + of_labels - joint) / max(min(of_batches, of_labels), 1e-6), 0, 1))


def _effects(offsets: Tensor, within: Tensor, sizes: Tensor) -> Tensor:
    """The part of each offset that is a batch effect, whose variance is what make-up cannot explain."""
    variances, axes = (part.float() for part in torch.linalg.eigh(within.double()))
    variances, along = variances.clamp(min=1e-9), offsets @ axes
    weights = sizes.clamp(max=100).float()  # the mean of a few spots is mostly noise
    unexplained = (weights @ along.square() / weights.sum() - _MAKE_UP * variances).clamp(min=0)
    effect = unexplained.sum() / min(along.shape)  # n batches' effects lie in n directions
    return (along * effect / (effect + variances)) @ axes.T


def _summary(x: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """K-means centers and their shares."""
    x = spaced(x, MANY)
    centers, sizes = kmeans(x, max(1, min(count, len(x) // 25)), 1, np.random.default_rng(0), steps=10)
    return centers[sizes > 0], sizes[sizes > 0] / sizes.sum()


def _search(centers: Tensor, shares: Tensor, landmarks: Tensor, known: Tensor) -> Tensor:
    """Move centers until those that have a counterpart among the landmarks lie on it."""

    def match(shifts: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For each shift: the residuals, their squared lengths, and the geometric mean of those."""
        moved = centers - shifts[:, None]
        residuals = moved - landmarks[torch.cdist(moved, landmarks[None]).argmin(2)]
        gaps = residuals.square().sum(2) + 1e-6 * landmarks.square().mean() + 1e-12
        return residuals, gaps, (gaps.log() @ shares).exp()

    # Matching each center to each of a few landmarks gives starts that do not depend on the make-up.
    pairs = (centers[shares.topk(min(4, len(shares))).indices, None] - spaced(landmarks, 15)).flatten(0, 1)
    shifts = torch.cat([known, (shares @ centers - landmarks.mean(0))[None], pairs])
    for _ in range(40):
        residuals, gaps, usual = match(shifts)
        weights = shares / (1 + gaps / usual[:, None]) ** 2
        shifts = shifts + (weights[..., None] * residuals).sum(1) / weights.sum(1, keepdim=True)
    costs, stay = match(shifts)[2], match(known)[2]
    spread = float(landmarks.var(0, correction=0).sum())
    variety = shares @ (centers - shares @ centers).square().sum(1)
    # A section of one kind of tissue could be moved onto any domain, so it takes variety to shift one.
    if stay.min() - costs.min() < 0.03 * spread or variety < 0.3 * spread:
        return known[stay.argmin()]
    near_best = shifts[costs <= costs.min() + 0.01 * spread]
    return near_best[(near_best - known[stay.argmin()]).square().sum(1).argmin()]
