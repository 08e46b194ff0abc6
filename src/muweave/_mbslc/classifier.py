"""Subtypes as Gaussians with one covariance: it refines their borders, gives confidence, labels newcomers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.linalg as la
from scipy.special import softmax

from .omic import Joined

_SHRINKAGE = 0.5
_TEMPERATURE = 2
_ROUNDS = 4


@dataclass(frozen=True)
class Classifier:
    """The subtypes' `means` and common `covariance` over all omics side by side, and their `shares`."""

    means: np.ndarray
    covariance: np.ndarray
    shares: np.ndarray

    def distances(self, x: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Squared Mahalanobis distances to the nearest mean, from rows that have only these columns."""
        inverse = la.inv(self.covariance[_square(columns)], check_finite=False)
        return (x @ inverse * x).sum(axis=1) - 2 * self._discriminants(x, columns).max(axis=1)

    def spread(self, x: np.ndarray, columns: np.ndarray) -> float:
        """The least variance of these rows along an axis that parts the subtypes, over the reference's."""
        means = self.means[:, columns] - self.shares @ self.means[:, columns]
        between, within = means.T * self.shares @ means, self.covariance[_square(columns)]
        ratios, axes = la.eigh(between, within, check_finite=False)
        parting = ratios > 1
        return float(((x @ axes[:, parting]).var(axis=0) / (1 + ratios[parting])).min(initial=1))

    def posterior(self, patients: Joined) -> np.ndarray:
        """Each subtype's probability given a patient's omics, tempered since subtypes are not Gaussian."""
        scores = np.empty((len(patients.x), len(self.means)))
        for rows, columns, x in patients.groups:
            scores[rows] = self._discriminants(x, columns)
        return softmax(np.log(self.shares) + scores / _TEMPERATURE, axis=1)

    def _discriminants(self, x: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Log likelihoods, less the part that is the same for all subtypes."""
        means = self.means[:, columns].T
        slopes = np.linalg.solve(self.covariance[_square(columns)], means)
        return x @ slopes - (means * slopes).sum(axis=0) / 2


def estimate(patients: Joined, membership: np.ndarray) -> Classifier:
    """The classifier for patients x subtypes `membership`, whose rows sum to 1."""
    owner = patients.owner
    means = membership.T @ patients.x / ((membership.T @ patients.has)[:, owner] + 1e-6)
    scatter = np.zeros((len(owner), len(owner)))
    for rows, columns, x in patients.groups:
        residuals = x - membership[rows] @ means[:, columns]
        scatter[_square(columns)] += residuals.T @ residuals
    counts = patients.has.sum(axis=0)[owner]
    covariance = scatter / np.sqrt(np.outer(counts, counts))
    sphere = (np.bincount(owner, np.diag(covariance)) / np.bincount(owner))[owner] + 1e-6
    covariance = (1 - _SHRINKAGE) * covariance + _SHRINKAGE * np.diag(sphere)
    return Classifier(means, covariance, (membership.sum(axis=0) + 1) / (len(membership) + len(means)))


def refine(patients: Joined, membership: np.ndarray) -> Classifier | None:
    """A few rounds of expectation-maximisation, stopped before a subtype empties; None if one does at once.

    Running on to convergence would forget the graph, and drift toward whatever one omic sees most strongly.
    """
    kept = None
    for _ in range(_ROUNDS + 1):
        classifier = estimate(patients, membership)
        membership = classifier.posterior(patients)
        if not np.bincount(membership.argmax(axis=1), minlength=membership.shape[1]).all():
            break
        kept = classifier
    return kept


def _square(columns: np.ndarray) -> tuple[Any, Any]:
    """The index of these ascending rows and columns; slices, which copy nothing, if there is no gap."""
    span = slice(columns[0], columns[-1] + 1)
    return (span, span) if span.stop - span.start == len(columns) else (columns[:, None], columns)
