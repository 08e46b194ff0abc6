"""Weighting each omic's directions by how well the other omics confirm them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from .omic import PATIENTS_PER_COMP, Omic, n_reliable, whitener

N_COMPS = 30
MIN_OVERLAP = 3 * PATIENTS_PER_COMP
_OWN = 0.3  # the length of a direction that no other omic sees, where a fully shared one has 1
_MIN_STRENGTH = 0.02


@dataclass(frozen=True)
class Sharing:
    """For each omic: the map from scores to weighted coordinates, its weight, and how much it shares.

    `shared` counts directions, each by the part of its squared correlation that is beyond chance.
    """

    maps: Sequence[np.ndarray]
    weights: np.ndarray
    shared: np.ndarray


def weigh(omics: Sequence[Omic], informative: np.ndarray) -> Sharing:
    """Compare each pair of centered omics on the patients who have both.

    Those that are not among the `informative` ones weigh as little as noise.
    """
    whiteners = [whitener(omic.x, omic.principal) for omic in omics]
    white = [omic @ axes for omic, axes in zip(omics, whiteners, strict=True)]
    confirmed = [np.zeros((axes.shape[1],) * 2) for axes in whiteners]
    for pair in combinations(range(len(omics)), 2):
        for side, part in zip(pair, _confirmed(white[pair[0]], white[pair[1]]), strict=True):
            confirmed[side][: len(part), : len(part)] += part / (len(omics) - 1)

    maps, strengths = [], []
    for number, (omic, axes, part) in enumerate(zip(omics, whiteners, confirmed, strict=True)):
        variances = omic.principal[1]
        # The last variance estimates the noise. With few components it holds signal too, so it counts less.
        noise = variances[-1] * min(len(variances), N_COMPS) / (N_COMPS + 1)
        signal = 1 - noise / variances[: len(part)]
        trusted = np.maximum(signal, 0.5)  # a faint component is no noise if other omics confirm it
        lengths, turn = np.linalg.eigh(part * np.outer(trusted, trusted) + np.diag((_OWN * signal) ** 2))
        maps.append(axes @ (turn * np.sqrt(lengths.clip(0))) @ turn.T)
        strengths.append(_strength(variances) if number in informative else _MIN_STRENGTH)
    shared = np.array([np.trace(part) for part in confirmed])
    weights = np.array(strengths) * (1 + np.sqrt(shared / max(shared.max(), 1)))
    return Sharing(maps, weights / weights.sum(), shared)


def _confirmed(a: Omic, b: Omic) -> list[np.ndarray]:
    """For each of two whitened omics, its canonical directions weighted by their correlation, as a metric."""
    _, in_a, in_b = np.intersect1d(a.rows, b.rows, assume_unique=True, return_indices=True)
    n_both = len(in_a)
    if n_both < MIN_OVERLAP:
        return [np.zeros((0, 0))] * 2
    both = [x[:, : n_reliable(n_both)] for x in (a.x[in_a], b.x[in_b])]
    both = [x - x.mean(axis=0) for x in both]
    u, v = (x if len(own.x) == n_both else x @ whitener(x) for x, own in zip(both, (a, b), strict=True))
    left, rho, right = np.linalg.svd(u.T @ v / n_both, full_matrices=False)
    # The largest squared correlation that unrelated data of this shape show (Wachter 1980).
    p, q = u.shape[1] / (n_both - 1), v.shape[1] / (n_both - 1)
    chance = (np.sqrt(p * (1 - q)) + np.sqrt(q * (1 - p))) ** 2
    weight = np.clip((rho**2 - chance) / (1 - chance), 0, 1)
    # Loadings, unlike canonical coefficients, are small along whatever does not vary among these patients.
    loadings = [both[0].T @ (u @ left), both[1].T @ (v @ right.T)]
    return [(axes * weight / np.maximum((axes**2).sum(axis=0), 1e-12)) @ axes.T for axes in loadings]


def _strength(variances: np.ndarray) -> float:
    """The share of the first component's variance that noise cannot explain.

    The j-th variance of noise falls as j^(2/3) (Onatski 2010), so the later half tells where noise starts.
    Many subtypes reach into that half, and then a sudden fall tells it.
    """
    if len(variances) < N_COMPS // 3:
        return 1.0
    later = np.arange(len(variances) // 2, len(variances))
    edge = np.polyfit((later + 0.5) ** (2 / 3), variances[later], 1)[1]
    fall = 1 - (variances[later] / variances[later - 1]).min()
    return float(max(1 - edge / variances[0], fall, _MIN_STRENGTH))
