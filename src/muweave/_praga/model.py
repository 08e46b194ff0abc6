"""The model: learned graphs, encoders and their fusion.

For each modality m, with inputs F, the spatial graph S and the learned feature graph A:

    H_m = saturated(F_m Wenc_m)
    Z_m = (wS_m S^r + wF_m A_m) H_m            (the paper's equations 2 and 3)
    Z   = C + MLP(C),  C = [Z_1, ..., Z_M]     (4)

No parameter belongs to a spot or an edge, so a model fitted on some tiles applies to any tissue.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from .._numerics.neighbors import Search, neighbor_table
from .._numerics.rows import MANY, at_a_time, spaced
from .assembly import union
from .factors import Factors
from .graph import Graph
from .missing import complete, second_moment
from .tissue import Tissue, mean_of, with_count

_HIDDEN = 32
_ENOUGH = 0.25  # a modality counts as known where this share of a spot's neighbourhood has it


@dataclass(frozen=True)
class Weights:
    """The parameters that training sets."""

    mixing: Tensor  # for each modality, the logit of wS; wF = 1 - wS
    metric: Tensor  # modalities x modalities: how fast an edge's weight falls with its length in each
    opening: Tensor  # the gate of the edges that a kNN graph lacks, from 0 to 1
    strength: Tensor  # for each modality, the log weight of an edge of length 0, relative to a self loop
    hidden: Tensor
    hidden_bias: Tensor
    output: Tensor

    @classmethod
    def initial(cls, n_mods: int, width: int, rng: np.random.Generator, device: torch.device) -> "Weights":
        """The untrained start: plain kNN graphs, and a fusion that only concatenates."""
        parts = (
            np.ones(n_mods),
            np.zeros((n_mods, n_mods)),
            np.zeros(1),
            np.zeros(n_mods),
            rng.normal(scale=width**-0.5, size=(width, _HIDDEN)),
            np.zeros(_HIDDEN),
            np.zeros((_HIDDEN, width)),
        )
        return cls(*(torch.tensor(part, dtype=torch.float32, device=device) for part in parts))


@dataclass(frozen=True)
class Edges:
    """The edges that the feature graphs may use, and what their weights are computed from."""

    known: Tensor  # modalities x spots: measured there, or close by
    candidates: Graph
    own: Tensor  # modalities x candidates: in that modality's kNN graph
    new: Tensor  # the same shape: not in it, though both ends have the modality
    lengths: Tensor  # the same shape: squared length there, relative to the usual


@dataclass(frozen=True)
class Encoded:
    """The result of a forward pass."""

    z: Tensor
    parts: list[Tensor]
    moment: Tensor


@torch.no_grad()
def find_edges(
    tissue: Tissue,
    h: list[Tensor],
    reach: float,
    k: int,
    *,
    start: Sequence[Tensor] = (),
    visible: Tensor | None = None,
    search: Search = neighbor_table,
) -> Edges:
    """Gather the candidate edges and measure them, from the values of the `visible` spots alone.

    The candidates are the `k` nearest neighbours in each modality of `h`, or of `start` if that is given, and
    in all of `h` together. All are searched on spatial averages, since raw features would link cells of one
    type across domains.
    """
    space, hops = tissue.space, max(reach, 1)
    seen = tissue.present if visible is None else tissue.present & visible
    views = [tissue.smooth(x, rows, hops) for x, rows in zip(h, seen, strict=True)]
    known = tissue.present | (space.walk(tissue.present.T.float(), hops).T > _ENOUGH)

    def tables() -> Iterator[tuple[Tensor, Tensor]]:
        for mod, present in enumerate(tissue.present):
            view = tissue.smooth(start[mod], seen[mod], hops) if start else views[mod]
            if present.all():
                yield search(view, k)
            else:
                rows, (own, found) = present.nonzero()[:, 0], search(view[present], k)
                yield rows[own], rows[found]
        if len(h) > 1 or start:
            yield search(_fill(views, known, None)[0], k)

    candidates, held = union(space.n, list(tables()))
    own, measured = held[: len(h)], torch.stack([candidates.joins(rows) for rows in tissue.present])
    lengths = torch.empty(own.shape, device=known.device)
    for mod, view in enumerate(views):
        length = candidates.squared_lengths(view, out=lengths[mod]).mul_(measured[mod])
        length.div_(_usual(length)).clamp_(max=10).masked_fill_(~measured[mod], 1.0)
    return Edges(known, candidates, own, measured & ~own, lengths)


def _usual(lengths: Tensor) -> Tensor:
    """The median length, without those between equal spots, which are 0 but for rounding."""
    sample = lengths[:: 1 + 2 * (len(lengths) // 400_000)]
    return sample[sample > 1e-3 * sample.mean()].median().nan_to_num(1.0)


def feature_graphs(weights: Weights, edges: Edges) -> Tensor:
    """A_m for each modality: the weight of each candidate edge."""
    graphs = torch.empty_like(edges.lengths)
    for first in range(0, graphs.shape[1], step := at_a_time(graphs)):
        part = slice(first, first + step)
        exponent = weights.strength[:, None]
        for rates, length in zip(weights.metric.T, edges.lengths[:, part], strict=True):
            exponent = exponent - rates[:, None] * length
        gate = edges.new[:, part] * weights.opening + edges.own[:, part]
        graphs[:, part] = gate * exponent.clamp(min=-20).exp()
    return graphs


def forward(
    weights: Weights,
    tissue: Tissue,
    candidates: Graph,
    known: Tensor,
    h: list[Tensor],
    graphs: Tensor,
    reach: float,
    *,
    visible: Tensor | None = None,
    moment: Tensor | None = None,
) -> Encoded:
    """Aggregate and fuse the encoded modalities `h`, using only the `visible` spots."""
    parts = []
    for x, present, graph, share in zip(h, tissue.present, graphs, weights.mixing.sigmoid(), strict=True):
        x = with_count(x, present if visible is None else present & visible)
        spatial, similar = tissue.space.walk(x, reach), candidates.average(graph, x)
        parts.append(mean_of(similar.lerp(spatial, share)))
    joined, moment = _fill(parts, known, moment)
    z = joined + torch.tanh(joined @ weights.hidden + weights.hidden_bias) @ weights.output
    return Encoded(z, parts, moment)


def _fill(parts: list[Tensor], known: Tensor, moment: Tensor | None) -> tuple[Tensor, Tensor]:
    joined = torch.cat(parts, 1)
    widths = torch.tensor([part.shape[1] for part in parts], device=known.device)
    known = known.T.repeat_interleave(widths, dim=1)
    moment = second_moment(spaced(joined, MANY), spaced(known, MANY)) if moment is None else moment
    return complete(joined, known, moment), moment


def encode(factors: Sequence[Factors], tissue: Tissue) -> list[Tensor]:
    """H_m for each modality."""
    return [encoder(x) for encoder, x in zip(factors, tissue.inputs, strict=True)]
