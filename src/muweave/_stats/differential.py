"""Each group's sums, which one pass over blocks of rows gives, and the t-test and effect sizes from them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.special import stdtr

from .._blocks import Block, entries

_FEW_GROUPS = 16  # up to which a dense product is the faster


@dataclass(frozen=True)
class Sums:
    """By group and feature: the number of known values, their sum and sum of squares, and those not 0."""

    n: np.ndarray
    total: np.ndarray
    squares: np.ndarray
    detected: np.ndarray

    def __getitem__(self, group: int) -> "Sums":
        return Sums(*(part[group] for part in vars(self).values()))

    def pooled(self) -> "Sums":
        """All groups together."""
        return Sums(*(part.sum(axis=0) for part in vars(self).values()))

    def __sub__(self, other: "Sums") -> "Sums":
        return Sums(*map(np.subtract, vars(self).values(), vars(other).values()))

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean, and the sum of squared deviations from it."""
        mean = self.total / self.n
        deviations = self.squares - self.total * mean
        return mean, np.where(deviations > 1e-11 * self.squares, deviations, 0)


def by_group(
    blocks: Iterable[Block], group: np.ndarray, n_groups: int
) -> Iterator[tuple[Block, np.ndarray, Callable[..., np.ndarray]]]:
    """Each block, its rows' groups, and a function that sums values like its entries by group and feature."""
    for block in blocks:
        own, group = np.split(group, [block.shape[0]])
        yield block, own, _adder(block, own, n_groups)


def _adder(block: Block, group: np.ndarray, n_groups: int) -> Callable[..., np.ndarray]:
    """The function also takes a weight for each row."""
    n_rows, width = block.shape
    if isinstance(block, np.ndarray):

        def add(values: np.ndarray, weights: np.ndarray | float = 1.0) -> np.ndarray:
            members = sp.csr_array(
                (weights * np.ones(n_rows), (group, np.arange(n_rows))), (n_groups, n_rows)
            )
            return (members.toarray() if n_groups <= _FEW_GROUPS else members) @ values.astype(
                float, copy=False
            )

        return add
    # Each group gets columns of its own, which one product with a vector then sums.
    index = np.int32 if n_groups * width < 2**31 and block.indptr.dtype == np.int32 else np.int64
    cells = np.repeat(group.astype(index) * width, np.diff(block.indptr))
    cells += block.indices
    apart = sp.csc_array((block.data, cells, block.indptr), (n_groups * width, n_rows))

    def add_entries(values: np.ndarray, weights: np.ndarray | float = 1.0) -> np.ndarray:
        apart.data = values.astype(float, copy=False)
        return (apart @ (weights * np.ones(n_rows))).reshape(n_groups, width)

    return add_entries


def group_sums(blocks: Iterable[Block], group: np.ndarray, n_groups: int, n_features: int) -> Sums:
    """Add up blocks whose rows, one after another, belong to `group`. NaN is skipped."""
    n, total, squares, detected = np.zeros((4, n_groups, n_features))
    n += np.bincount(group, minlength=n_groups)[:, None]
    for block, _, add in by_group(blocks, group, n_groups):
        values = entries(block).astype(np.float64)
        if np.isnan(own := add(values)).any():
            values[unknown := np.isnan(values)] = 0
            n -= add(unknown)
            own = add(values)
        total += own
        detected += add(values != 0)
        squares += add(np.square(values, out=values))
    return Sums(n, total, squares, detected)


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def effects(ours: Sums, theirs: Sums, log_base: float | None, *, of_means: bool) -> dict[str, np.ndarray]:
    """Means, detection rates and effect sizes; the last are NaN with under two values on either side.

    `of_means` compares the means taken back from log(1 + x), as scanpy does for sparse counts. Otherwise
    the fold change is the difference of the mean logarithms, as in limma.
    """
    mean1, mean2 = ours.total / ours.n, theirs.total / theirs.n
    difference, pooled = _difference(ours, theirs)
    log2fc = difference * np.log2(log_base or np.nan)
    if log_base and of_means:
        floor = 1 / np.minimum(ours.n, theirs.n)
        log2fc = np.log2((log_base**mean1 - 1 + floor) / (log_base**mean2 - 1 + floor))
    return {
        "mean": mean1,
        "mean_reference": mean2,
        "fraction": ours.detected / ours.n,
        "fraction_reference": theirs.detected / theirs.n,
        "log2fc": log2fc,
        "effect_size": difference / np.sqrt(pooled),
    }


@np.errstate(divide="ignore", invalid="ignore")
def t_test(
    ours: Sums, theirs: Sums, null: tuple[np.ndarray, np.ndarray] | None = None
) -> dict[str, np.ndarray]:
    """Welch's statistic and p-value, with a standard error that is never below the pooled one.

    A few observations that happen to agree would otherwise pass for certainty. `null` is a range of effect
    sizes that count as none.
    """
    n1, n2, (difference, pooled) = ours.n, theirs.n, _difference(ours, theirs)
    if null is not None:
        difference = difference - np.clip(difference, *(end * np.sqrt(pooled) for end in null))
    error1, error2 = (side.moments()[1] / (side.n - 1) / side.n for side in (ours, theirs))
    welch = (error1 + error2) ** 2 / (error1**2 / (n1 - 1) + error2**2 / (n2 - 1))
    statistic = difference / np.sqrt(np.maximum(error1 + error2, pooled * (1 / n1 + 1 / n2)))
    df = np.where(error1 + error2 == 0, n1 + n2 - 2, welch)
    return {"statistic": statistic, "pvalue": 2 * stdtr(df, -np.abs(statistic))}


def _difference(ours: Sums, theirs: Sums) -> tuple[np.ndarray, np.ndarray]:
    """The difference of the means, and the pooled variance."""
    (mean1, spread1), (mean2, spread2) = ours.moments(), theirs.moments()
    difference = np.where((ours.n > 1) & (theirs.n > 1), mean1 - mean2, np.nan)
    difference[np.abs(difference) < 1e-9 * np.abs(mean1)] = 0
    # Where neither side varies, count it as if one observation had taken the other side's value.
    spread = np.where(spread1 + spread2 == 0, np.where(difference == 0, 1, difference**2), spread1 + spread2)
    return difference, spread / (ours.n + theirs.n - 2)
