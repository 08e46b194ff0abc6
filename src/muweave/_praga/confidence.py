"""How far a label would hold: the vote of mixtures from other starts and of each scale alone."""

from dataclasses import dataclass

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from .._numerics.mixture import Mixture, expectation_maximisation

# A posterior takes the embedding as exact, but other counts of the same tissue would move it.
_TEMPERATURE = 1.5


@dataclass(frozen=True)
class Voters:
    """Linear classifiers whose classes are the domains."""

    slopes: Tensor  # voters x domains x columns
    offsets: Tensor  # voters x domains

    def support(self, z: Tensor, labels: Tensor) -> Tensor:
        """The mean probability that they give to each row's label."""
        logits = (self.slopes.to(z.dtype) @ z.T).add_(self.offsets.to(z.dtype)[..., None])
        odds = logits.sub_(logits.amax(1, keepdim=True)).clamp_(min=-30).exp_()
        return (odds.gather(1, labels.expand(len(odds), 1, -1))[:, 0] / odds.sum(1)).mean(0)


def voters(z: Tensor, mixture: Mixture, rivals: Mixture, n_scales: int, ridge: float) -> Voters:
    """The `rivals`, and the mixture fitted again to each scale, with their components in its order."""
    members = mixture.logits(z).softmax(0)
    found = list(zip(*rivals.linear(), strict=True))
    for columns in torch.arange(z.shape[1], device=z.device).chunk(n_scales):
        slopes, offsets = expectation_maximisation(z[:, columns], members[None], ridge, steps=10)[0][
            0
        ].linear()
        found.append((torch.zeros_like(mixture.means).index_copy_(1, columns, slopes), offsets))
    matched = []
    for slopes, offsets in found:
        overlap = members @ (z @ slopes.T.to(z.dtype) + offsets.to(z.dtype)).softmax(1)
        order = torch.from_numpy(linear_sum_assignment(overlap.cpu().numpy(), maximize=True)[1]).to(z.device)
        matched.append((slopes[order], offsets[order]))
    return Voters(*(torch.stack(part) / _TEMPERATURE for part in zip(*matched, strict=True)))
