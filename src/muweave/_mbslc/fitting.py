"""From each omic's scores to subtypes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from .batches import batch_offsets
from .classifier import Classifier, estimate, refine
from .cloud import LEVEL, cluster_pvalue
from .count import Selection, gaps
from .division import count_at_gap, divide
from .latent import embed
from .model import Model, Placed
from .omic import Joined, Omic
from .settings import Settings
from .space import Space, build

_MAX_REFITTED = 2000


@dataclass(frozen=True)
class Subtypes:
    """A model and its own patients in it."""

    model: Model
    placed: Placed
    space: Space
    selection: Selection


def fit(
    scores: Mapping[str, Omic],
    n_obs: int,
    settings: Settings,
    rng: np.random.Generator,
    *,
    batches: np.ndarray | None = None,
    test: bool = True,
    uneven: bool = False,
) -> Subtypes:
    """Subtype patients who each have at least one omic. `batches` numbers each patient's batch.

    `uneven` says that some patients are much noisier than others, which the `test` for clusters allows for.
    """
    batches = np.zeros(n_obs, np.intp) if batches is None else batches
    n_batches, groups = batches.max() + 1, np.zeros(n_obs, np.intp)
    # Batches may differ in their mix of subtypes, so later rounds compare them within the subtypes so far.
    for _ in range(3 if n_batches > 1 else 1):
        offsets = [batch_offsets(o.x, batches[o.rows], n_batches, groups[o.rows]) for o in scores.values()]
        space = build(scores, offsets, batches, settings, rng)
        patients = Joined([omic.directions() for omic in space.own], n_obs)
        model, placed = _describe(space, patients, divide(space, patients, settings, rng), settings)
        groups = placed.labels
    heaviest = max(scores, key=lambda name: space.parts[name].weight)
    uneven = uneven or scores[heaviest].lone is not None  # a patient with more calls is noisier
    pvalue = cluster_pvalue(space.evidence, rng, uneven=uneven) if test else np.nan
    if pvalue > LEVEL and settings.n_subtypes is None:
        model, placed = _describe(space, patients, np.zeros(n_obs, np.intp), settings)
    values, automatic = space.spectrum.values, settings.n_subtypes is None
    selection = Selection(automatic, not pvalue > LEVEL, pvalue, values, gaps(values), count_at_gap(space))
    return Subtypes(model, placed, space, selection)


def refit(
    scores: Mapping[str, Omic],
    patients: np.ndarray,
    settings: Settings,
    batches: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """The labels of the ascending `patients`, from a new fit to them, or to a sample if they are many."""
    fitted, result = _fit_sample(scores, patients, settings, batches, rng)
    if np.isin(patients, fitted).all():
        return result.placed.labels[np.searchsorted(fitted, patients)]
    model, known = result.model, np.where(np.isin(batches, batches[fitted]), batches, -1)[patients]
    drawn = {name: model.without_batch(name, omic.among(patients), known) for name, omic in scores.items()}
    return model.place(drawn, len(patients)).labels


def sweep(
    scores: Mapping[str, Omic],
    patients: np.ndarray,
    settings: Settings,
    batches: np.ndarray,
    numbers: range,
    rng: np.random.Generator,
) -> np.ndarray:
    """Numbers x `patients`: their labels at each number of subtypes, from one new graph; -1 if not drawn."""
    fitted, result = _fit_sample(scores, patients, replace(settings, n_subtypes=numbers[-1]), batches, rng)
    space, labels = result.space, np.full((len(numbers), len(batches)), -1)
    joined = Joined([omic.directions() for omic in space.own], len(fitted))
    for row, own in enumerate(replace(settings, n_subtypes=k) for k in numbers[:-1]):
        labels[row, fitted] = _describe(space, joined, divide(space, joined, own, rng), own)[1].labels
    labels[-1, fitted] = result.placed.labels
    return labels[:, patients]


def _fit_sample(
    scores: Mapping[str, Omic],
    patients: np.ndarray,
    settings: Settings,
    batches: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, Subtypes]:
    chosen = np.zeros(len(batches), dtype=bool)
    chosen[rng.permutation(patients)[:_MAX_REFITTED]] = True
    for omic in scores.values():  # a rarely measured omic still needs a few patients
        if chosen[omic.rows].sum() < 3:
            chosen[rng.permutation(omic.rows)[:3]] = True
    fitted = np.flatnonzero(chosen)
    subset = {name: omic.among(fitted) for name, omic in scores.items()}
    return fitted, fit(subset, len(fitted), settings, rng, batches=batches[fitted], test=False)


def _describe(space: Space, patients: Joined, labels: np.ndarray, settings: Settings) -> tuple[Model, Placed]:
    """The model of these subtypes, numbered from the largest, and the patients as that model labels them."""
    k = labels.max() + 1
    axes = space.spectrum.diffusion_axes(settings.latent_count(k))
    latent, membership = embed(space.graph, axes), np.eye(k)[labels]
    centers = membership.T @ latent / membership.sum(axis=0)[:, None]
    refined = refine(patients, membership) if settings.refine else None
    found = refined or estimate(patients, membership)
    placed = Model(space.parts, axes, centers, found, refined is not None).label(latent, patients)
    order = np.argsort(-np.bincount(placed.labels, minlength=k), kind="stable")
    classifier = Classifier(found.means[order], found.covariance, found.shares[order])
    model = Model(space.parts, axes, centers[order], classifier, refined is not None)
    return model, Placed(latent, np.argsort(order)[placed.labels], placed.confidence)
