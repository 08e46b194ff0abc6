"""Removing batches from an omic's scores: a known one, or one that shows in who has which omics."""

from collections.abc import Sequence

import numpy as np

from .omic import Omic, presence, principal_axes, whitener

_MIN_SIDE = 10


def batch_offsets(x: np.ndarray, batches: np.ndarray, n_batches: int, groups: np.ndarray) -> np.ndarray:
    """Batches x components: what centers the scores and evens out the batches within each group.

    The shifts are random effects, so a small batch, or a component on which the batches differ no more than
    by chance, is hardly moved.
    """
    mean = x.mean(axis=0)
    if n_batches == 1:
        return mean[None]
    design, member = np.eye(n_batches)[batches], np.eye(groups.max() + 1)[groups]
    average = (member / np.maximum(member.sum(axis=0), 1)).T
    design, x = design - member @ (average @ design), x - member @ (average @ x)
    information, contrasts = np.linalg.eigh(design.T @ design)
    known = information > 1e-6
    if not known.any():
        return np.tile(mean, (n_batches, 1))
    information, contrasts = information[known, None], contrasts[:, known]
    effects = contrasts.T @ (design.T @ x) / information
    between = (information * effects**2).sum(axis=0)
    freedom = max(len(x) - known.sum() - member.shape[1], 1)
    noise = np.maximum((x**2).sum(axis=0) - between, 0) / freedom + 1e-12
    variance = np.maximum(between - known.sum() * noise, 0) / information.sum()
    shifts = contrasts @ (effects * variance / (variance + noise / information))
    return mean + shifts - shifts[batches].mean(axis=0)


def hidden_batches(omics: Sequence[Omic], n_obs: int) -> tuple[list[np.ndarray], list[tuple[int, int]]]:
    """For each omic a projection that removes hidden batches, and these as (omic, the omic that some lack).

    Patients who lack an omic were often measured at another time, on another machine. A difference between
    them and the rest counts as a batch if it outweighs all other variation along it, in one omic only.
    """
    projections, found = [np.eye(omic.x.shape[1]) for omic in omics], []
    for lacked, has in enumerate(presence(omics, n_obs).T):
        removals = {
            number: removal
            for number, omic in enumerate(omics)
            if (removal := _removal(omic.x @ projections[number], has[omic.rows])) is not None
        }
        if len(removals) == 1:
            number, removal = removals.popitem()
            projections[number] = projections[number] @ removal
            found.append((number, lacked))
    return projections, found


def _removal(x: np.ndarray, side: np.ndarray) -> np.ndarray | None:
    """The projection that regresses out the predicted side, if `x` explains most of its variance."""
    if min(side.sum(), (~side).sum()) < _MIN_SIDE:
        return None
    axes = whitener(x)
    slopes = (x @ axes).T @ (side - side.mean()) / (len(x) * side.std())
    chance = axes.shape[1] / len(x)
    # The margin of two standard errors keeps small cohorts from passing by luck.
    if axes.shape[1] < 2 or (slopes @ slopes - chance) / (1 - chance) < 0.5 + 1.5 / np.sqrt(len(x)):
        return None
    # A batch is as varied as the other patients. A subtype of its own would be more uniform.
    leading = x @ principal_axes(x[side] - x[side].mean(axis=0))[0][:, :3]
    if leading[~side].var(axis=0).sum() < 0.5 * leading[side].var(axis=0).sum():
        return None
    direction = axes @ slopes / np.linalg.norm(slopes)
    return np.eye(x.shape[1]) - np.outer(direction, x.T @ (x @ direction) / len(x))
