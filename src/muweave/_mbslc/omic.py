"""An omic's patients as points."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

PATIENTS_PER_COMP = 4
_SOFTNESS = 0.1


@dataclass(frozen=True)
class Omic:
    """The coordinates `x` of the patients numbered `rows`, which ascend.

    Of calls, `lone` marks the components that owe their variance to single features, such as one mutation.
    """

    rows: np.ndarray
    x: np.ndarray
    lone: np.ndarray | None = None

    def __matmul__(self, axes: np.ndarray) -> "Omic":
        return Omic(self.rows, self.x @ axes)

    @cached_property
    def principal(self) -> tuple[np.ndarray, np.ndarray]:
        """The `principal_axes` of centered coordinates."""
        return principal_axes(self.x)

    def among(self, patients: np.ndarray) -> "Omic":
        """The part that covers the ascending `patients`, who are numbered anew from 0."""
        _, rows, own = np.intersect1d(patients, self.rows, assume_unique=True, return_indices=True)
        return Omic(rows, self.x[own], self.lone)

    def directions(self) -> "Omic":
        """Rows of typical length 1, drawn toward the unit sphere.

        Distances become nearly cosine distances, so a strong and a faint case of one pattern are neighbours.
        Rows near the origin, whose direction is noise, stay near it.
        """
        return Omic(self.rows, self.x / np.sqrt((self.x**2).sum(axis=-1, keepdims=True) + _SOFTNESS))


def presence(omics: Sequence[Omic], n_obs: int) -> np.ndarray:
    """Patients x omics: who has which."""
    has = np.zeros((n_obs, len(omics)), dtype=bool)
    for column, omic in enumerate(omics):
        has[omic.rows, column] = True
    return has


class Joined:
    """All omics side by side in `x`, with 0 for a missing one. `owner` is the omic of each column.

    `groups` has, for each set of omics that occurs, its patients, its columns and their values.
    """

    def __init__(self, omics: Sequence[Omic], n_obs: int) -> None:
        self.has = presence(omics, n_obs)
        self.owner = np.repeat(np.arange(len(omics)), [omic.x.shape[1] for omic in omics])
        self.x = np.zeros((n_obs, len(self.owner)))
        pattern = np.zeros(n_obs, dtype=np.intp)
        for column, omic in enumerate(omics):
            start = np.searchsorted(self.owner, column)
            self.x[omic.rows, start : start + omic.x.shape[1]] = omic.x
            pattern = np.unique(2 * pattern + self.has[:, column], return_inverse=True)[1]
        self.groups = []
        for number in range(pattern.max() + 1):
            rows = np.flatnonzero(pattern == number)
            columns = np.flatnonzero(self.has[rows[0], self.owner])
            self.groups.append((rows, columns, self.x[rows].take(columns, axis=1)))


def principal_axes(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The axes of centered rows and the falling variances along them, as far as the rank goes."""
    variances, axes = np.linalg.eigh(x.T @ x / len(x))
    rank = max(1, int((variances > 1e-9 * variances[-1]).sum()))
    return axes[:, ::-1][:, :rank], np.maximum(variances[::-1][:rank], 1e-12)


def n_reliable(n_obs: int) -> int:
    """How many components this many patients can support."""
    return max(2, n_obs // PATIENTS_PER_COMP)


def whitener(x: np.ndarray, principal: tuple[np.ndarray, np.ndarray] | None = None) -> np.ndarray:
    """The reliable axes of centered rows, scaled to unit variance. Their `principal` axes may be known."""
    axes, variances = principal or principal_axes(x)
    return (axes / np.sqrt(variances))[:, : n_reliable(len(x))]


def to_unit_size(x: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """`axes`, scaled so that the rows of `x @ axes` have a mean square length of 1."""
    return axes / max(np.sqrt(((x @ axes) ** 2).sum() / len(x)), 1e-12)
