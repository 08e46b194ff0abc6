"""Dividing the patients of a graph into subtypes."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from .classifier import refine
from .cloud import LEVEL, cluster_pvalue
from .count import FLOOR, effective_count, gaps, plain_gap
from .kmeans import kmeans, nearest
from .latent import embed
from .omic import Joined, Omic
from .settings import Settings
from .space import Space
from .splits import split_plain

_LITTLE_SHARED = 0.25
_MIN_TESTED = 20  # fewer patients could not show clusters
_CUT_OFF = 0.01  # the chance that a walk from patient to anchor to patient goes from one group to another


def count_at_gap(space: Space) -> int:
    """The count at a plain gap, or 0. A weak graph, as that of unrelated omics is, gives its largest gap."""
    values = space.spectrum.values
    most = _spanned(space) if space.only_calls else len(values)  # patients with the same calls form clumps
    weak = _unrelated(space) or values[1] <= FLOOR
    largest = int(gaps(values)[: most - 1].argmax()) + 2 if len(values) > 2 else 2
    return plain_gap(values, len(space.informative), most) or (largest if weak else 0)


def divide(space: Space, patients: Joined, settings: Settings, rng: np.random.Generator) -> np.ndarray:
    """Spectral clustering, then plain divisions that only one omic sees, which the graph plays down."""

    def spectral(k: int) -> np.ndarray:
        latent = embed(space.graph, space.spectrum.diffusion_axes(settings.latent_count(k)))
        return np.unique(nearest(latent, kmeans(latent, k, rng)), return_inverse=True)[1]

    def split(labels: np.ndarray, *, crossed: bool) -> np.ndarray:
        omics = [space.own[i] for i in space.informative]
        return split_plain(omics, _settled(patients, labels), crossed=crossed) if settings.refine else labels

    at_gap, wanted = count_at_gap(space), settings.n_subtypes
    if wanted is None:
        k = at_gap or min(effective_count(space.spectrum.values), _spanned(space))
        labels = _join_clouds(space, spectral(k), rng)
        # Without a gap the groups are cut at arbitrary places, and whether one has a valley turns on those.
        return split(labels, crossed=_unrelated(space)) if at_gap or labels.max() + 1 < k else labels
    if settings.refine and 0 < at_gap < wanted:
        labels = split(spectral(at_gap), crossed=True)
        if labels.max() + 1 == wanted:
            return labels
    return spectral(wanted)


def _spanned(space: Space) -> int:
    """One more than the dimensions that the patients fill. A graph would cut even a line into many pieces."""
    x = Joined(space.evidence or space.weighted, space.graph.shape[0]).x
    scatter = x.T @ x  # its trace is the sum of the principal variances, and its squares sum to theirs
    return 1 + max(1, round(np.trace(scatter) ** 2 / ((scatter**2).sum() + 1e-24)))


def _unrelated(space: Space) -> bool:
    return len(space.informative) > 1 and space.shared.max() < _LITTLE_SHARED


def _join_clouds(space: Space, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Labels in which each island of the graph is one subtype, if its own patients show no clusters.

    Where a gradient such as purity runs through subtypes that lie far apart, the spectrum counts its pieces.
    """
    edges = space.graph.T @ np.eye(labels.max() + 1)[labels]
    walks = (edges / np.maximum(edges.sum(axis=1, keepdims=True), 1e-12)).T @ edges
    n_islands, island = connected_components(walks > _CUT_OFF * walks.sum(axis=0), directed=False)
    for number in np.flatnonzero(np.bincount(island) > 1) if n_islands > 1 else ():
        members = np.flatnonzero(island[labels] == number)
        omics = [omic.among(members) for omic in space.evidence]
        omics = [Omic(o.rows, o.x - o.x.mean(axis=0)) for o in omics if len(o.x)]
        if len(members) >= _MIN_TESTED and cluster_pvalue(omics, rng) > LEVEL:
            labels[members] = labels[members[0]]
    return np.unique(labels, return_inverse=True)[1]


def _settled(patients: Joined, labels: np.ndarray) -> np.ndarray:
    """Labels after refinement, so that patients who were misplaced do not pass for a subtype."""
    classifier = refine(patients, np.eye(labels.max() + 1)[labels])
    return labels if classifier is None else classifier.posterior(patients).argmax(axis=1)
