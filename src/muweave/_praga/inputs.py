"""From a modality's features to the model's inputs: at most 64 components, aligned and softly whitened."""

from contextlib import nullcontext
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from .._features.pca import principal_axes
from .._features.scaling import fences
from .._numerics.rows import MANY, at_a_time, principal_directions, spaced
from .._threads import one_thread
from .batches import Alignment, align, likeness
from .graph import Graph
from .space import members_of
from .tissue import Tissue, placed

_WIDTH = 64
_HOPS = 4
# Whitening divides by the root of a component's variance plus this share of the mean variance. Without that
# term, a faint component would count as much as the strongest.
_SOFTNESS = 1.5
_RICH = 10  # independent features; a modality with fewer counts for less
_TWO_LEVELS = 1.4  # the kurtosis less squared skewness of two equal groups, six standard deviations apart


@dataclass(frozen=True)
class Sample:
    """What is known of some spots. A modality's `features` are the rows of the spots that have it."""

    features: list[np.ndarray]
    present: np.ndarray  # modalities x spots
    space: sp.csr_array
    sections: np.ndarray
    coordinates: np.ndarray
    batches: np.ndarray
    depths: list[tuple[np.ndarray, float] | None]  # z-scores of log depth, and how much it looks like a bias
    images: list[bool]  # which modalities describe a picture of the tissue


@dataclass(frozen=True)
class Scaler:
    """One modality's way to the inputs: `((features - mean) @ axes - shift) @ whitening`."""

    limits: Tensor  # the least and the greatest value of each feature, to which it is clipped first
    mean: Tensor
    axes: Tensor
    alignment: Alignment
    whitening: Tensor


def fit_inputs(sample: Sample, device: torch.device) -> tuple[list[Scaler], Tissue]:
    """Fit a scaler for each modality, and apply it."""
    tissue, scalers, richness = _blank(sample, device), [], []
    for mod, features in enumerate(sample.features):
        limits, mean, axes = _basis(features, device)
        x, averages, batches = _components(sample, tissue, mod, limits, mean, axes)
        alignment = align(averages, batches, fixed=is_categorical(features))
        x -= torch.index_select(alignment.shifts, 0, batches, out=averages)
        variances, rotation = principal_directions(x)
        whitening = (rotation / (variances + _SOFTNESS * variances.mean()).sqrt()).float()
        scalers.append(Scaler(limits, mean, axes, alignment, whitening))
        tissue.inputs.append(placed(torch.mm(x, whitening, out=averages), tissue.present[mod]))
        independent = float(torch.special.entr(variances / variances.sum()).sum().exp())
        richness.append(1 if sample.images[mod] else min(_RICH, independent))
    # A few smooth features would otherwise count as much as a transcriptome. So would an image, in all of
    # whose features the same uneven staining shows. What is plainly of two kinds is no such shading.
    for scaler, x, present, own in zip(scalers, tissue.inputs, tissue.present, richness, strict=True):
        if own < max(richness):
            plain = _has_two_levels(x[spaced(present.nonzero()[:, 0], MANY)])
            weights = torch.where(plain, 1, (own / max(richness)) ** 0.5)
            scaler.whitening.mul_(weights)
            x.mul_(weights)
    return scalers, tissue


def _has_two_levels(x: Tensor) -> Tensor:
    """For each column. Kurtosis less squared skewness is 1 for two values in any shares, and 3 for a bell."""
    z = (x - x.mean(0)) / x.std(0)
    return z.pow(4).mean(0) - z.pow(3).mean(0).square() < _TWO_LEVELS


def apply_inputs(scalers: list[Scaler], sample: Sample, device: torch.device) -> Tissue:
    """The inputs of new batches, each shifted onto the fitted ones."""
    tissue = _blank(sample, device)
    for mod, scaler in enumerate(scalers):
        x, averages, batches = _components(sample, tissue, mod, scaler.limits, scaler.mean, scaler.axes)
        for members in filter(len, members_of(batches.cpu().numpy())):
            rows = torch.from_numpy(members).to(device)
            x[rows] -= scaler.alignment.shift(averages[rows])
        tissue.inputs.append(placed(x @ scaler.whitening, tissue.present[mod]))
    return tissue


def like_batches(sample: Sample, device: torch.device) -> np.ndarray:
    """Pairs of batches whose likeness in some modality would be taken for tissue, and not for an effect."""
    tissue, pairs = _blank(sample, device), [np.empty((0, 2), np.intp)]
    for mod, features in enumerate(sample.features):
        if not is_categorical(features):
            like = likeness(*_components(sample, tissue, mod, *_basis(features, device))[1:])
            numbers = np.unique(sample.batches[sample.present[mod]])
            pairs += [] if like is None else [np.c_[numbers, numbers[like.cpu().numpy()]]]
    return np.concatenate(pairs)


def is_categorical(features: np.ndarray) -> bool:
    """Whether the same few rows recur, as those of cell types do."""
    probes = features[:: 1 + len(features) // 2_000]
    return len(np.unique((probes @ np.linspace(1, 2, probes.shape[1]) ** 0.5).round(3))) <= len(probes) / 10


def part_of(tissue: Tissue, sample: Sample, rows: np.ndarray) -> Tissue:
    """The tissue of these spots alone."""
    if len(rows) == tissue.space.n:
        return tissue
    device = tissue.present.device
    chosen = torch.from_numpy(rows).to(device)
    space = Graph.from_scipy(sample.space[rows][:, rows].sorted_indices(), device)
    return replace(
        tissue, inputs=[x[chosen] for x in tissue.inputs], present=tissue.present[:, chosen], space=space
    )


def _basis(features: np.ndarray, device: torch.device) -> list[Tensor]:
    """Limits beyond which a value is an outlier, mean and principal axes."""
    features = spaced(torch.from_numpy(features), MANY).numpy()
    limits = np.array(fences(features, margin=1, few=min(max(1, len(features) // 200), 20)), np.float32)
    features = features.clip(*limits)
    mean = features.mean(0, dtype=np.float64).astype(np.float32)
    # Once woken, BLAS's threads spin against torch's for longer than narrow features take to decompose.
    with one_thread() if features.shape[1] <= 4 * _WIDTH else nullcontext():
        parts = limits, mean, principal_axes(features, mean, _WIDTH)[0]
    return [torch.from_numpy(part).to(device) for part in parts]


def _blank(sample: Sample, device: torch.device) -> Tissue:
    return Tissue([], torch.from_numpy(sample.present).to(device), Graph.from_scipy(sample.space, device))


def _components(
    sample: Sample, tissue: Tissue, mod: int, limits: Tensor, mean: Tensor, axes: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """For the spots that have the modality: components, their spatial averages, and batches numbered anew."""
    present, device = tissue.present[mod], axes.device
    x = axes.new_empty(len(features := torch.from_numpy(sample.features[mod])), axes.shape[1])
    for block, out in zip(features.split(step := 1 + at_a_time(x) // len(axes)), x.split(step), strict=True):
        torch.mm(block.to(device).clamp(*limits).sub_(mean), axes, out=out)
    batches = np.unique(sample.batches[sample.present[mod]], return_inverse=True)[1]
    averages = tissue.smooth(placed(x, present), present, _HOPS)
    return x, averages if present.all() else averages[present], torch.from_numpy(batches).to(device)
