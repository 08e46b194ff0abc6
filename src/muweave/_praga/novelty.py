"""How far the labels of new spots can be trusted."""

import numpy as np
import torch
from torch import Tensor

from .._numerics.mixture import Mixture
from .._numerics.rows import MANY, means_of, spaced
from .domains import Assigned, Domains

_LEAST_VARIETY = 0.3


def typicality(
    z: Tensor, domains: Domains, assigned: Assigned, sections: np.ndarray, *, rescaled: bool
) -> np.ndarray:
    """How far new spots can be trusted to be the domains that they were given, from 0 to 1.

    A spot loses trust for lying further from its domain than the fitted spots do. So do all of a section's
    spots of one domain, if on average they lie as near to the next domain as to its center: that is where
    tissue with none of the reference's patterns ends up. Features that were `rescaled` lie amid the reference
    whatever the tissue, so these must also vary as the reference's did.
    """
    mixture, limit = domains.mixture, domains.distance_limit
    k, labels = len(mixture.means), torch.from_numpy(assigned.labels).to(z.device)
    gaps = mixture.means[:, None] - mixture.means
    to_border = (gaps @ mixture.precision * gaps).sum(2).fill_diagonal_(torch.inf).amin(1) / 4
    groups = torch.from_numpy(sections).to(z.device) * k + labels
    means = means_of(z, groups)
    domain = torch.arange(len(means), device=z.device) % k
    residuals = means.double() - mixture.means[domain]
    # Only the part of a residual that leads toward other domains can mislead. The k means of a centered
    # embedding span k - 1 directions, and the tolerance drops the last, which is rounding error.
    toward = torch.linalg.pinv(mixture.means @ mixture.precision @ mixture.means.T, rtol=1e-9, hermitian=True)
    along = residuals @ mixture.precision @ mixture.means.T
    together = 1 / (1 + ((along @ toward * along).sum(1) / to_border[domain]) ** 2)
    varied = min(1.0, _variety(z, mixture) / _LEAST_VARIETY) if rescaled else 1.0
    return together[groups].cpu().numpy() * (varied * np.minimum(limit / (assigned.distance + 1e-9), 1)) ** 2


def _variety(z: Tensor, mixture: Mixture) -> float:
    """How much these spots differ in the ways that the domains do, relative to the fitted spots."""
    slopes = mixture.means @ mixture.precision
    fitted = (mixture.log_shares.exp() @ (mixture.means @ slopes.T).square()).sum() + (
        mixture.means * slopes
    ).sum()
    return float((spaced(z, MANY).double() @ slopes.T).var(0, correction=0).sum() / fitted.clamp(min=1e-12))
