"""Telling amounts from logarithms where they are as small: FPKM of a panel, ratios, counts over volumes.

A logarithm draws in large values, so that they lie evenly about their feature's mean, with a spread that no
longer grows with it. Below about 3, log(1 + x) does too little of that to show.
"""

import numpy as np

from .table import Table

_ROWS = 200
_FEWEST_ROWS = 8
_FLAT = 3  # the value from which log(1 + x) and arcsinh are plain logarithms
_FAR = 2  # as a logarithm, at least fourfold
_EVEN = 0.08  # the spread of the rows' largest values, over their median
_SKEWED = 0.5
_STEADY = 0.7  # spread over mean
_PROPORTIONAL = 0.85  # the power of the mean that the spread follows: 1 in amounts, 0.5 in counts


def are_amounts(table: Table, *, bulk: bool, shares: bool) -> bool:
    """Whether fractional values from 0 up show that they are unlogged. `shares` can be as skewed."""
    peaks = table.summary.peaks[table.summary.peaks > 0]
    if 2 * _FLAT < table.summary.peak < 100 and peaks.std() < _EVEN * table.summary.peak:
        return False  # as most logarithms show at no cost
    x = table.probe(_ROWS).astype(np.float64)
    x = x[(x > 0).any(axis=1)]
    if len(x) < _FEWEST_ROWS:
        return False
    if _are_multiples(x):
        return True
    x = x[:, (x > 0).sum(axis=0) >= _FEWEST_ROWS]
    if shares or x.shape[1] < 3:
        return False
    mean = np.nanmean(x, axis=0)
    order = np.argsort(-mean, kind="stable")
    highest, usual = order[: np.clip(len(order) // 10, 3, 30)], order[len(order) // 3 : 2 * len(order) // 3]
    if (skew := _skew(x[:, highest])) <= 0:
        return False
    if (skew > _SKEWED and _have_a_long_tail(table.summary.peaks)) or (
        bulk and _are_ratios(x[:, order[:: 1 + len(order) // 300]])
    ):
        return True
    high, low = np.median(mean[highest]), np.median(mean[usual])
    wide, narrow = (np.median(np.nanstd(x[:, own], axis=0)) for own in (highest, usual))
    # Logarithms of a marker that is on or off also vary by as much as their mean.
    telling = table.summary.peak <= 1 or (mean.max() > _FLAT and wide < _STEADY * high)
    return bool(telling and high > 3 * low and wide > narrow * (high / low) ** _PROPORTIONAL)


def _are_multiples(x: np.ndarray) -> bool:
    """Whether each row holds multiples of a value of its own, as counts do that were divided by a size."""
    least = np.where(x > 0, x, np.inf).min(axis=1, keepdims=True)
    return len(np.unique(least)) > len(x) / 4 and are_whole(x / least)


def are_whole(counts: np.ndarray) -> bool:
    """Whether values in units of a single count are whole. Only small ones can show it."""
    x = counts[(counts > 1.001) & (counts < 100)]
    return bool(len(x) > 100 and np.mean(np.abs(x - x.round()) < 0.02) > 0.9)


def _skew(x: np.ndarray) -> float:
    """The typical skewness of a feature's values above 0."""
    x = np.where(x > 0, x, np.nan)
    x -= np.nanmean(x, axis=0)
    return float(np.median(np.nanmean(x**3, axis=0) / (np.nanstd(x, axis=0) ** 3 + 1e-30)))


def _have_a_long_tail(peaks: np.ndarray) -> bool:
    """Whether the top tenth of the rows' largest values lies further above the rest than logarithms would."""
    top = np.sort(peaks)[-max(3, len(peaks) // 10) - 1 :]
    return bool(top[1:].mean() - top[0] > _FAR * (1 + (len(top) - 1) ** -0.5))  # with its standard error


def _are_ratios(x: np.ndarray) -> bool:
    """Whether every feature lies about 1, as after dividing by a pooled sample or by its own mean."""
    logs = np.log(np.where(x > 0, x, np.nan))
    centered = np.abs(np.nanmean(logs, axis=0)) < 0.6 * np.nanstd(logs, axis=0)
    # In sparse counts, the logarithm of a single read is about 1 too.
    return bool(np.mean(centered & ((x == 0).mean(axis=0) < 0.4)) > 0.75)
