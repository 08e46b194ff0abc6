"""Fitting the graphs and the fusion on a tissue small enough to take whole at each step."""

import math

import numpy as np
import torch
from torch import Tensor
from tqdm import trange

from .._numerics.rows import means_of
from . import losses
from .model import Weights, feature_graphs, find_edges, forward
from .prototypes import first_prototypes, split_and_merge
from .settings import Settings
from .tissue import Tissue

HISTORY = ("total", "reconstruction", "homogeneity", "prototype", "n_prototypes")
_REFERENCE_MEMORY = 0.9  # the paper's α
_RATE = 0.1
_HIDDEN_SHARE = 0.6
_SPLITS = 5  # epochs between rounds of splitting and merging


def train(
    tissue: Tissue, h: list[Tensor], settings: Settings, rng: np.random.Generator
) -> tuple[Weights, np.ndarray]:
    """Minimise the three losses (equation 14). Also returns one row of `HISTORY` an epoch.

    Spots are reconstructed while they are hidden from the model. The edges are found without them too:
    otherwise a spot's own noise would choose its neighbours, and they would hand it back. So half of the
    spots find the edges, and those that are hidden come from the other half.
    """
    device, reach = tissue.present.device, settings.reach
    assert reach is not None

    def random_spots(share: float) -> Tensor:
        return torch.as_tensor(rng.random(tissue.space.n) < share, device=device)

    weights = Weights.initial(len(h), sum(x.shape[1] for x in h), rng, device)
    if not settings.epochs:
        return weights, np.empty((0, len(HISTORY)))
    weights.opening.fill_(settings.learn_graphs)
    optimiser = _optimiser(weights, settings)
    scales = [settings.reconstruction_weight, settings.homogeneity_weight, settings.prototype_weight]
    history, labels, half = [], None, random_spots(0.5)
    edges = find_edges(tissue, h, reach, settings.n_neighbors, visible=~half)
    reference = edges.own.float()
    for epoch in trange(settings.epochs, desc="Training", unit="epoch", delay=5, leave=False):
        graphs = feature_graphs(weights, edges)
        hidden = half & random_spots(_HIDDEN_SHARE)
        z = forward(weights, tissue, edges.candidates, edges.known, h, graphs, reach, visible=~hidden).z
        if labels is None:
            labels = first_prototypes(z.detach(), settings.n_prototypes, rng)
        elif epoch % _SPLITS == 0:
            labels = split_and_merge(z.detach(), labels)
        terms = [
            losses.reconstruction(z, tissue, hidden),
            losses.homogeneity(graphs, reference),
            losses.prototype(z, means_of(z.detach(), labels)),
        ]
        total = torch.stack([scale * term for scale, term in zip(scales, terms, strict=True)]).sum()
        optimiser.step(total, pace=0.5 + 0.5 * math.cos(math.pi * epoch / settings.epochs))
        with torch.no_grad():
            weights.metric.clamp_(min=0)
            reference.lerp_(graphs, 1 - _REFERENCE_MEMORY)
            history.append(torch.stack([total, *terms, labels.max() + 1.0]).tolist())
    optimiser.release()
    return weights, np.array(history)


def _optimiser(weights: Weights, settings: Settings) -> "NormalizedMomentum":
    graph_rate = _RATE * settings.learn_graphs
    fusion = (weights.hidden, weights.hidden_bias, weights.output)
    return NormalizedMomentum(
        [(weights.mixing, _RATE), (weights.metric, graph_rate), (weights.strength, 2 * graph_rate)]
        + [(part, 0.03 * _RATE) for part in fusion]
    )


class NormalizedMomentum:
    """Momentum, divided by the running root mean square of the whole tensor's gradient.

    Adam divides each entry by its own, which would move the faint entries as far as the strong ones.
    """

    def __init__(self, rates: list[tuple[Tensor, float]]) -> None:
        self.rates = rates
        self.state = [(torch.zeros_like(p.requires_grad_()), p.new_zeros(())) for p, _ in rates]
        self.steps = 0

    def step(self, loss: Tensor, pace: float) -> None:
        """Move every parameter down the gradient of `loss`, at `pace` times its rate."""
        gradients = torch.autograd.grad(loss, [parameter for parameter, _ in self.rates])
        self.steps += 1
        with torch.no_grad():
            for (parameter, rate), (mean, square), gradient in zip(
                self.rates, self.state, gradients, strict=True
            ):
                mean.lerp_(gradient, 0.3 / (1 - 0.7**self.steps))
                square.lerp_(gradient.square().mean(), 0.1 / (1 - 0.9**self.steps))
                parameter -= pace * rate * mean / (square.sqrt() + 1e-9)

    def release(self) -> None:
        """Stop recording gradients."""
        for parameter, _ in self.rates:
            parameter.requires_grad_(False)
