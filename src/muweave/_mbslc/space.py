"""From each omic's scores to the cross-omics graph and its spectrum."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from .anchors import choose_anchors
from .batches import hidden_batches
from .count import FLOOR
from .graph import anchor_weights, join, spread_rows
from .latent import Spectrum, decompose
from .model import OmicModel
from .omic import Omic, n_reliable, to_unit_size
from .settings import Settings
from .sharing import Sharing, weigh

_FIRST_COUNT = 12  # singular values; it is doubled until they have fallen too low to stand for subtypes


@dataclass(frozen=True)
class Space:
    """The patients before they are divided into subtypes. Lists follow the omics."""

    parts: Mapping[str, OmicModel]
    own: list[Omic]  # principal components
    weighted: list[Omic]  # the coordinates that the graphs are built in
    shared: np.ndarray
    informative: np.ndarray  # the numbers of the omics that have more than lone components
    only_calls: bool  # whether all omics hold mutations or the like
    hidden: list[tuple[int, int]]
    anchors: np.ndarray
    graphs: list[sp.csr_array]  # patients x anchors
    graph: sp.csr_array  # patients x every omic's anchors
    spectrum: Spectrum

    @property
    def evidence(self) -> list[Omic]:
        """The informative omics, as the graph weighs them."""
        parts, omics = list(self.parts.values()), self.weighted
        return [Omic(omics[i].rows, omics[i].x * np.sqrt(parts[i].weight)) for i in self.informative]


def build(
    scores: Mapping[str, Omic],
    offsets: list[np.ndarray],
    batches: np.ndarray,
    settings: Settings,
    rng: np.random.Generator,
) -> Space:
    """Weigh the omics, choose the anchors, and join the patients to them."""
    n_obs = len(batches)
    raw = [
        Omic(o.rows, o.x - shift[batches[o.rows]]) for o, shift in zip(scores.values(), offsets, strict=True)
    ]
    lone = [np.zeros(o.x.shape[1], bool) if o.lone is None else o.lone for o in scores.values()]
    informative = np.flatnonzero([not own.all() for own in lone])
    cleaners = [_without_lone(omic, own) for omic, own in zip(raw, lone, strict=True)]
    hidden: list[tuple[int, int]] = []
    if settings.weighted:
        removals, hidden = hidden_batches([o @ c for o, c in zip(raw, cleaners, strict=True)], n_obs)
        cleaners = [cleaner @ removal for cleaner, removal in zip(cleaners, removals, strict=True)]
    omics = [omic @ cleaner for omic, cleaner in zip(raw, cleaners, strict=True)]
    to_own = [to_unit_size(o.x, o.principal[0][:, : n_reliable(len(o.x))]) for o in omics]
    own = [omic @ axes for omic, axes in zip(omics, to_own, strict=True)]
    equal = Sharing(to_own, np.full(len(omics), 1 / len(omics)), np.full(len(omics), np.nan))
    sharing = weigh(omics, informative) if settings.weighted else equal
    anchors = choose_anchors(own, n_obs, settings.anchor_count(n_obs), settings.anchors, rng)

    parts, weighted, compact, graphs = {}, [], [], []
    for i, (name, omic) in enumerate(zip(scores, omics, strict=True)):
        to_graph = to_unit_size(omic.x, sharing.maps[i])
        weighted.append(omic @ to_graph)
        x = weighted[i].directions().x
        _, columns, rows = np.intersect1d(anchors, omic.rows, assume_unique=True, return_indices=True)
        itself = np.full(len(x), -1)
        itself[rows] = np.arange(len(rows))
        k = settings.neighbor_count(len(rows))
        compact.append(edges := anchor_weights(x, x[rows], k, itself))
        edges = sp.csr_array((edges.data, columns[edges.indices], edges.indptr), (len(x), len(anchors)))
        graphs.append(spread_rows(edges, omic.rows, n_obs))
        parts[name] = OmicModel(
            offsets[i], cleaners[i] @ to_graph, cleaners[i] @ to_own[i], x[rows], k, float(sharing.weights[i])
        )
    graph = join(compact, omics, sharing.weights, n_obs)
    count = max(_FIRST_COUNT, (settings.n_subtypes or 0) + 1, settings.n_latent or 0)
    spectrum = decompose(graph, count, rng)
    while settings.n_subtypes is None and len(spectrum.values) == count and spectrum.values[-1] > FLOOR:
        spectrum = decompose(graph, count := 2 * count, rng)
    calls = all(omic.lone is not None for omic in scores.values())
    return Space(
        parts, own, weighted, sharing.shared, informative, calls, hidden, anchors, graphs, graph, spectrum
    )


def _without_lone(omic: Omic, lone: np.ndarray) -> np.ndarray:
    """The map that shrinks the `lone` components almost to the faintest one. Their order stays."""
    variances = omic.x.var(axis=0) + 1e-12
    return np.diag(np.where(lone, (variances.min() / variances) ** 0.49, 1))
