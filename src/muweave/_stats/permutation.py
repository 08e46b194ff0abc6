"""Monte Carlo p-values that stop once they are precise, and the correction for many tests."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.stats import false_discovery_control

MOST_DRAWS = 19_999
FEWEST_DRAWS = 499

FEWEST_EXPECTED = 5  # in any cell or group, below which an asymptotic p-value is too small


@dataclass(frozen=True)
class Estimate:
    """How many of the draws were at least as extreme as the data."""

    hits: int
    draws: int

    @property
    def pvalue(self) -> float:
        """The p-value, which is never zero."""
        return (self.hits + 1) / (self.draws + 1)

    @property
    def is_bound(self) -> bool:
        """Whether no draw reached the data, so that the p-value reads "p < ..."."""
        return self.hits == 0


def affordable(cost: float, budget: float) -> int:
    """The cap on draws that keeps draws times `cost` near `budget`, one short of a round number."""
    caps = (MOST_DRAWS, 9_999, 4_999, 1_999, 999)
    return next((cap for cap in caps if cap * cost <= budget), FEWEST_DRAWS)


def estimate(observed: float, null: Iterator[np.ndarray], cap: int, precision: float = 0.05) -> Estimate:
    """Take batches from `null` until the p-value's relative standard error is `precision`, or `cap` draws."""
    hits = draws = 0
    while draws < cap and (draws < 100 or hits * precision**2 < 1 - hits / draws):
        batch = next(null)[: cap - draws]
        # A tie counts as a hit, and rounding must not break it.
        hits += int((batch >= observed * (1 - 1e-7) - 1e-12).sum())
        draws += len(batch)
    return Estimate(hits, draws)


def false_discovery_rate(pvalues: np.ndarray) -> np.ndarray:
    """Benjamini-Hochberg adjusted p-values; a NaN stays, and does not count as a test."""
    adjusted, tested = np.full(len(pvalues), np.nan), np.isfinite(pvalues)
    adjusted[tested] = false_discovery_control(pvalues[tested].clip(0, 1))
    return adjusted
