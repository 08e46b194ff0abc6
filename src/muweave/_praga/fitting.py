"""Fitting a model, and applying one."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from .._numerics.neighbors import Search, neighbor_table
from .._numerics.rows import MANY, principal_directions, spaced, with_constant
from .clumps import Compression
from .factors import Factors, choose_reach, encoder_of
from .graph import Graph
from .inputs import Sample, Scaler, apply_inputs, fit_inputs, is_categorical, part_of
from .losses import decoder
from .model import Weights, encode, feature_graphs, find_edges, forward
from .scales import Platform, Scales
from .settings import Settings
from .space import is_scattered, tiles
from .tissue import Tissue
from .training import train

_TRAINING_SPOTS = 2_000
_WIDTH = 21  # of each of the embedding's three scales


@dataclass(frozen=True)
class Branch:
    """The part of a model that belongs to one modality."""

    scaler: Scaler
    encoder: Factors
    start: Factors | None = None  # another encoder for the starting graph
    decoder: Tensor | None = None  # from the embedding and a constant 1 to the modality's features


@dataclass(frozen=True)
class Model:
    """All that is needed to embed a tissue. The first one sets the last four parts."""

    mods: dict[str, Branch]
    weights: Weights
    scales: Scales
    moment: Tensor | None = None
    axes: Tensor | None = None
    compression: Compression | None = None  # for cell types alone
    center: Tensor | None = None


@dataclass(frozen=True)
class Embedded:
    """A tissue under a model: its embedding, its graphs, and each modality's share in each spot."""

    z: Tensor
    space: Graph
    candidates: Graph
    graphs: Tensor  # modalities x candidates
    shares: Tensor


@dataclass(frozen=True)
class Trained:
    """A model that has yet to embed its own tissue. It holds no wide matrix, so the sample can be let go."""

    model: Model
    settings: Settings  # with the reach that was chosen
    history: np.ndarray
    encoded: Tissue
    targets: list[Tensor]  # some rows of each modality's features, for its decoder
    types: bool

    def embed(self, search: Search = neighbor_table) -> tuple[Model, Embedded]:
        """The whole model, and the tissue under it, with the edges that `search` finds."""
        model, embedded = _embed(self.model, self.settings, self.encoded, [], search, compress=self.types)
        mods = dict(model.mods)
        for name, present, target in zip(mods, self.encoded.present, self.targets, strict=True):
            source = embedded.z[spaced(present.nonzero()[:, 0], MANY)]
            mods[name] = replace(mods[name], decoder=decoder(with_constant(source), target))
        return replace(model, mods=mods), embedded


def fit(
    sample: Sample, names: list[str], settings: Settings, device: torch.device, rng: np.random.Generator
) -> Trained:
    """Train on tiles of the tissue, or on all of a small one."""
    scalers, tissue = fit_inputs(sample, device)
    rows = tiles(sample.coordinates, sample.sections, sample.present, _TRAINING_SPOTS)
    encoders, signals = zip(*(encoder_of(tissue, *each) for each in enumerate(sample.depths)), strict=True)
    branches = [Branch(*parts) for parts in zip(scalers, encoders, strict=True)]
    part, h = part_of(tissue, sample, rows), encode(encoders, tissue)
    platform = Platform(
        size=int(np.median(np.bincount(sample.sections))),
        cells=is_scattered(sample.coordinates[rows], sample.sections[rows]),
        types=all(map(is_categorical, sample.features)),
    )
    reach = settings.reach or max(choose_reach(tissue, h), platform.least_reach)
    settings = replace(settings, reach=reach)
    weights, history = train(part, encode(encoders, part), settings, rng)
    scales = Scales.of(reach, platform, has_signal=any(signals))
    model = Model(dict(zip(names, branches, strict=True)), weights, scales)
    targets = [spaced(torch.from_numpy(features), MANY).to(device) for features in sample.features]
    return Trained(model, settings, history, replace(tissue, inputs=h), targets, platform.types)


@torch.no_grad()
def apply(model: Model, settings: Settings, sample: Sample) -> Embedded:
    """Embed new sections, with no training."""
    branches = model.mods.values()
    tissue = apply_inputs([branch.scaler for branch in branches], sample, model.weights.mixing.device)
    start = [branch.start(x) for branch, x in zip(branches, tissue.inputs, strict=True) if branch.start]
    tissue = replace(tissue, inputs=encode([branch.encoder for branch in branches], tissue))
    return _embed(model, settings, tissue, start, neighbor_table)[1]


@torch.no_grad()
def _embed(
    model: Model,
    settings: Settings,
    tissue: Tissue,
    start: list[Tensor],
    search: Search,
    *,
    compress: bool = False,
) -> tuple[Model, Embedded]:
    """Embed a tissue whose inputs are encoded, and complete the model if it is the first."""
    h, reach = tissue.inputs, settings.reach
    assert reach is not None
    edges = find_edges(tissue, h, reach, settings.n_neighbors, start=start, search=search)
    graphs, candidates, known = feature_graphs(model.weights, edges), edges.candidates, edges.known
    del edges  # its lengths are as large as the graphs
    encoded = forward(model.weights, tissue, candidates, known, h, graphs, reach, moment=model.moment)
    axes = principal_directions(encoded.z)[1][:, :_WIDTH].float() if model.axes is None else model.axes
    z, shares, moment = encoded.z @ axes, _shares(tissue, encoded.parts), encoded.moment
    del encoded
    compression = Compression.of(z) if compress else model.compression
    z = model.scales(compression(z) if compression else z, tissue.space)
    center = z.mean(0) if model.center is None else model.center
    embedded = Embedded(z.sub_(center), tissue.space, candidates, graphs, shares)
    return replace(model, moment=moment, axes=axes, compression=compression, center=center), embedded


def _shares(tissue: Tissue, parts: list[Tensor]) -> Tensor:
    """Each modality's share of the signal. A spot with little of any takes the usual shares."""
    signal = torch.stack([tissue.space.walk(part, 2).square().sum(1) for part in parts]) * tissue.present
    usual = signal.sum(1, keepdim=True) / tissue.present.sum(1, keepdim=True).clamp(min=1)
    signal = (signal + 0.25 * usual + 1e-12) * tissue.present
    return (signal / signal.sum(0)).T
