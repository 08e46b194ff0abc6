"""Predicting a modality at the spots that lack it."""

import numpy as np
import torch

from .._numerics.regression import cross_predict
from .._numerics.rows import with_constant
from .fitting import Model
from .inputs import Sample, apply_inputs
from .settings import Settings
from .space import members_of
from .tissue import with_count

_PATCH_HOPS = 30


@torch.no_grad()
def predict(model: Model, settings: Settings, sample: Sample, z: np.ndarray, name: str) -> np.ndarray:
    """The features of the modality `name` at every spot.

    Where the tissue has the modality beside others, it is regressed on those: their values at the spot, and
    their encodings at three scales. What that misses at measured spots nearby is added back.
    Anywhere else, the model's decoder predicts it from the embedding `z`.
    """
    branches, mod = list(model.mods.values()), list(model.mods).index(name)
    tissue = apply_inputs([branch.scaler for branch in branches], sample, torch.device("cpu"))
    reach, decoder = settings.reach, branches[mod].decoder
    assert reach is not None and decoder is not None
    others, sources = [other for other in range(len(branches)) if other != mod], []
    for other in others:
        x, seen = tissue.inputs[other], tissue.present[other]
        h = branches[other].encoder(x)
        scales = [tissue.smooth(h, seen, hops) for hops in (1, reach, 4 * reach)]
        sources.append(torch.cat([x, *scales], 1).numpy())
    known = sample.present[mod]
    target = np.zeros((len(known), sample.features[mod].shape[1]), np.float32)
    target[known] = sample.features[mod]
    scaler, aligned = branches[mod].scaler, target.copy()
    # What the inputs do not explain of the features is each batch's shift, which no source can predict.
    shifts = target - (tissue.inputs[mod] @ scaler.whitening.inverse() @ scaler.axes.T).numpy()
    usual = shifts[known].sum(axis=0) / max(1, int(known.sum()))
    for rows in members_of(sample.batches):
        if len(rows := rows[known[rows]]):
            aligned[rows] -= shifts[rows].mean(axis=0) - usual
    predicted = cross_predict(aligned, known, sources, sample.present[others])
    undecided = np.isnan(predicted[:, 0])
    predicted[undecided] = (with_constant(torch.from_numpy(z[undecided])) @ decoder).numpy()
    missed = with_count(torch.from_numpy(target - predicted), tissue.present[mod])
    sums = tissue.space.walk(missed, _PATCH_HOPS)
    # The constant lets the correction fade with the distance from the nearest measurement.
    return predicted + (sums[:, :-1] / (sums[:, -1:] + 0.1)).numpy()
