"""The number of domains: how much each further one explains, against what its border costs."""

import numpy as np
import torch
from torch import Tensor

from .._numerics.kmeans import kmeans, memberships
from .._numerics.mixture import Mixture, ridge_of
from .._numerics.rows import FEW, principal_directions, spaced, whitened
from .scales import Scales

_MOST = 40
_DIMENSIONS = 12
_BLUR = 0.08  # the share of any direction's variance that no division explains, since borders are blurred
_BORDER = 0.45
_CROWDING = 0.005  # real tissue can always be divided further, so each domain past the sixth costs more
_GROUP = 0.012  # a fixed cost, against groups of a few odd spots


def evidence(z: Tensor, scales: Scales, rng: np.random.Generator) -> np.ndarray:
    """The evidence of the finest scale for 1, 2, ... domains over that for one, in nats a spot.

    It is the log-likelihood of groups with a shared covariance, less a cost for each group that grows as a
    border's length does, with the root of its share. Averaged spots are not independent, so the usual
    criteria would divide without end, and a fixed cost alone would miss what is small but plain. Many groups
    are merged, the best pair first, and the better of two runs counts.
    """
    z = z[:, : z.shape[1] // len(scales.hops)]
    z, ridge = spaced(z, FEW), ridge_of(z)
    variances, axes = principal_directions(z)
    z = (z - z.mean(0)) @ axes[:, :_DIMENSIONS].float()
    moment = torch.diag((1 + _BLUR) * variances[:_DIMENSIONS] + scales.floor * variances.sum() + ridge)
    view, found = whitened(z), np.full(max(2, min(_MOST, len(z) // 10)), -np.inf)
    for members in memberships(view, kmeans(view, len(found), 2, rng)[0]):
        while True:
            members, fit = _settled(z, members, moment)
            shares, k = fit.log_shares.exp(), len(members)
            found[k - 1] = max(found[k - 1], float(fit.precision.logdet() / 2 + _worth(shares).sum()))
            if k == 1:
                break
            gaps, joined = fit.means[:, None] - fit.means, shares[:, None] + shares
            spread = (gaps @ fit.precision * gaps).sum(2) * shares[:, None] * shares / joined
            gains = _worth(joined) - _worth(shares)[:, None] - _worth(shares) - spread.log1p() / 2
            i, j = divmod(int(gains.fill_diagonal_(-torch.inf).argmax()), k)
            members[i] += members[j]
            members[j] = 0
    found -= _CROWDING * (np.arange(1, len(found) + 1) - 6).clip(min=0) ** 2
    return np.where(np.isfinite(found), found - found[0], np.nan)


def _worth(shares: Tensor) -> Tensor:
    return shares * shares.log() - _BORDER * shares.sqrt() - _GROUP


def _settled(z: Tensor, members: Tensor, moment: Tensor) -> tuple[Tensor, Mixture]:
    """The groups after each row has moved to its likeliest, and their mixture."""

    def fitted(members: Tensor) -> tuple[Tensor, Mixture]:
        members = members[members.any(1)]
        shares = members.mean(1).double()
        means = (members @ z).double() / len(z) / shares[:, None]
        return members, Mixture(means, torch.linalg.inv(moment - means.T * shares @ means), shares.log())

    logits = fitted(members)[1].logits(z)
    return fitted(torch.zeros_like(logits).scatter_(0, logits.max(0).indices[None], 1))
