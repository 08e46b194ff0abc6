"""Placing new patients in a fit of `tl.mbslc`, and saying which of them do not suit it."""

import numpy as np

from .._features.adapt import MIN_COHORT, project
from .._features.projection import Projection
from .._features.single import project_each
from .._features.table import Table
from .._log import some, warn
from .._mbslc import Model, Omic, Placed
from .._mbslc.novelty import Limits, strength
from .patients import Patients


class Newcomers:
    """New patients, whose omics are added one by one and then weighed as in the `model`."""

    def __init__(self, model: Model, patients: Patients, batches: np.ndarray, *, same_mix: bool) -> None:
        self._model, self._patients, self._batches, self._same_mix = model, patients, batches, same_mix
        self._scores: dict[str, Omic] = {}
        self._refused: dict[str, np.ndarray] = {}  # which of an omic's patients are on another scale
        self._causes: list[str] = []
        self._narrow: list[str] = []
        # For each patient, the weight of all its omics, of those refused, and of each by its typicality.
        self._weight, self._lost, self._typical = np.zeros((3, len(patients)))

    def add(self, name: str, table: Table, projection: Projection, limits: Limits) -> None:
        """Project one omic."""
        model, patients, part = self._model, self._patients, self._model.omics[name]
        together = self._same_mix and len(patients.members(name)) >= MIN_COHORT
        new = project(projection, table, rescale=True) if together else project_each(projection, table)
        omic = self._scores[name] = model.without_batch(name, patients.omic(name, new.scores), self._batches)
        refused = np.zeros(table.n_obs) if new.refused is None else new.refused
        refused = self._refused[name] = patients.omic(name, refused).x > 0
        signs = strength(omic.x, projection.variances), part.position(omic), patients.omic(name, new.misfit).x
        self._weight[omic.rows] += part.weight
        self._lost[omic.rows] += part.weight * refused
        self._typical[omic.rows] += part.weight * limits.typicality(*signs) * ~refused
        if refused.any():
            self._causes.append(f"{name!r}, where the reference is on the scale {projection.reading.scale!r}")
        if new.rescaled and model.is_narrow(name, omic):
            self._narrow.append(name)

    def place(self) -> tuple[Placed, str]:
        """The patients in the model, and why some have the label -1: half of their weight was refused."""
        lost, typical, n_obs = 2 * self._lost >= self._weight, self._typical / self._weight, len(self._lost)
        why = (
            f"their values are on another scale, or mostly missing, in {', and in '.join(self._causes)}, and "
            "no single patient shows how to convert them. Process them as the reference was, and check that "
            f"they have the same disease. Or, if these are {MIN_COHORT} or more patients with about the "
            "reference's mix of subtypes, pass `same_mix=True` to standardise them by their own means"
        )
        if lost.mean() > 0.5:  # the few that pass are then likely to be on that scale too
            raise ValueError(f"{lost.sum()} of {n_obs} patients cannot be labelled: {why}.")
        self._check_mix()
        if partly := int((~lost & (self._lost > 0)).sum()):
            warn(
                f"{partly} of {n_obs} patients are unlike those of the reference in an omic, and are "
                f"labelled from their other omics: {why}."
            )
        if (unlike := int((typical[~lost] < 0.5).sum())) > 0.2 * n_obs:
            warn(
                f"{unlike} of {n_obs} patients are unlike those of the reference, and get low confidence. "
                "Check that they have the same disease and that their features are named rightly."
            )
        scores = {}
        for name, omic in self._scores.items():
            used = lost[omic.rows] | ~self._refused[name]  # the model cannot place a patient without omics
            scores[name] = Omic(omic.rows[used], omic.x[used])
        placed = self._model.place(scores, n_obs)
        placed.latent[lost], placed.labels[lost] = np.nan, -1
        return Placed(placed.latent, placed.labels, placed.confidence * typical * ~lost), why * bool(
            lost.any()
        )

    def _check_mix(self) -> None:
        weights = {name: self._model.omics[name].weight for name in self._scores}
        if 2 * sum(weights[name] for name in self._narrow) <= sum(weights.values()):
            return
        finding = (
            f"The values of {some(self._narrow)} are scaled or centered within this cohort, and vary much "
            "less along the axes of the subtypes than the reference does. That is how a cohort of one "
            "subtype looks once it has lost its means, and its patients are then spread over all subtypes."
        )
        if not self._same_mix:
            raise ValueError(
                f"{finding} Scale them together with the reference's patients, or fit and ingest values that "
                "are not centered. If the cohort does have the reference's mix, pass `same_mix=True`."
            )
        warn(f"{finding} Check that it has the reference's mix, as `same_mix=True` assumes.")
