"""Whether a patient's missing values are low ones, as those of a protein that was too faint to quantify.

They may also be missing at random, by the patient's depth, or in a whole plex of TMT.
"""

from dataclasses import dataclass

import numpy as np

from .._blocks import Block, dense
from .loading import medians

MOST_ROWS = 500  # that are judged
_FEWEST_FEATURES = 20
_SURE = 3  # standard errors
_LARGEST_PLEX = 18
_FEWEST_PLEXES = 5  # fewer blocks of patients may as well be subtypes, unless their gaps are all the same
_ALIKE = 0.3  # the correlation of two features' gaps, or of two patients'
_COMPANIONS = 3
_MOST_COMPANIONS = 2000
_SHALLOW = 0.1  # a share of the features
_LONGEST_ODDS = 2
_LOWER = 0.25  # standard deviations


@dataclass(frozen=True)
class Gaps:
    """A sample `x` of patients' logarithms whose missing values follow low abundance.

    `order` lists the features that have values, from the faintest. `limit` is the least that is quantified.
    """

    x: np.ndarray
    order: np.ndarray
    limit: float

    @classmethod
    def of(cls, x: np.ndarray, n_obs: int) -> "Gaps | None":
        """From a sample of `n_obs` patients. `None` unless gaps are low, and not set by plexes."""
        order = np.flatnonzero((~np.isnan(x)).sum(axis=0) > 1)
        if len(order) < _FEWEST_FEATURES:
            return None
        means = np.nanmean(x[:, order], axis=0)
        if means.std() < np.median(np.nanstd(x[:, order], axis=0)) / 2:  # ratios have lost their abundance
            return None
        order = order[np.argsort(means, kind="stable")]
        missing = np.isnan(x[:, order])
        if not _follows_abundance(missing) or _by_plex(missing, len(x) / n_obs):
            return None
        return cls(x, order, float(np.median(np.nanmin(x, axis=1))))

    def absent(self) -> np.ndarray:
        """Which features are absent from a group of patients, who lack some others too."""
        x, absent = self.x[:, self.order], np.zeros(self.x.shape[1], bool)
        missing, n_rows = np.isnan(x), len(x)
        tried = np.flatnonzero((missing.sum(axis=0) >= max(4, n_rows / 50)) & ~_led_by_depth(missing))
        others = tried[:: 1 + len(tried) // _MOST_COMPANIONS]
        raw = _standardized(missing[:, tried])
        at = np.searchsorted(tried, others)
        alike = np.vstack(
            [
                raw[:, part].T @ raw[:, at] > max(_ALIKE, (_SURE + 1) / np.sqrt(n_rows))
                for part in np.array_split(np.arange(len(tried)), 1 + len(tried) // 1000)
            ]
        ).astype(np.float32)
        alike[at, np.arange(len(at))] = 0
        number = alike.sum(axis=1)
        # The values that a feature has where its companions lack theirs.
        left = (raw[:, at] @ alike[at].T > 0) & ~missing[:, others]
        z = _standardized(x[:, others]) * np.sqrt((~missing[:, others]).sum(axis=0))
        low = are_low(alike @ (z * left).sum(axis=0), alike @ left.sum(axis=0))
        absent[self.order[tried]] = (number >= _COMPANIONS) & (alike @ low[at] > number / 2)
        return absent

    def fills(self) -> np.ndarray | None:
        """Two rows, NaN elsewhere: the `absent` features' low values; their medians, and the bright ones'."""
        if not (absent := self.absent()).any():
            return None
        fills = np.full((2, len(absent)), np.nan, np.float32)
        known = np.union1d(np.flatnonzero(absent), self.order[len(self.order) // 2 :])
        fills[1, known] = medians(self.x[:, known].T)
        fills[0, absent] = np.minimum(self.limit, fills[1, absent] - 2 * np.nanstd(self.x[:, absent], axis=0))
        return fills


def are_low(total: np.ndarray, n_values: np.ndarray) -> np.ndarray:
    """Whether patients who mostly lack some features are low in them, by the `total` of their z-values.

    Where a batch that mostly fails to identify a protein does identify it, the value is as usual.
    """
    return total < -np.maximum(_SURE * np.sqrt(n_values), _LOWER * n_values)


def filled(block: Block, fills: np.ndarray | None) -> Block:
    """Rows with the low values of `fills` in their gaps.

    A row that lacks bright features lacks as many of these by chance, so its other values make up for it.
    """
    if fills is None:
        return block
    x, (low, usual) = dense(block), fills
    missing, bright = np.isnan(x), np.isnan(low) & ~np.isnan(usual)
    lacked = missing[:, bright].sum(axis=1, keepdims=True, dtype=np.float32)
    odds = np.minimum(lacked / (int(bright.sum()) + 1 - lacked), _LONGEST_ODDS)
    return np.where(missing, low, x + odds * np.nan_to_num(usual - low))


def _follows_abundance(missing: np.ndarray) -> bool:
    """Whether the faintest features, which come first, lack more values."""
    n_vars = missing.shape[1]
    faintness = -np.log((np.arange(n_vars) + 0.5) / n_vars)
    scores = _standardized(np.column_stack([faintness, np.sqrt(missing.mean(axis=0))]))
    return bool(scores[:, 0] @ scores[:, 1] * np.sqrt(n_vars) > _SURE)


def _by_plex(missing: np.ndarray, sampled: float) -> bool:
    """Whether a typical patient has its gaps in common with a few others. `sampled` is the rows' share."""
    if len({row.tobytes() for row in missing}) < len(missing) / 3:
        return True
    lacked = missing.mean(axis=1)
    depth = np.linalg.qr(np.vander(lacked - lacked.mean(), 3, increasing=True))[0].astype(np.float32)
    rest = missing[:, missing.any(axis=0)].astype(np.float32)
    rest -= depth @ (depth.T @ rest)
    rest = _standardized(rest.T)
    alike = rest.T @ rest - np.eye(len(missing))
    nearest = alike.max(axis=1, keepdims=True)
    size = 1 + np.median((alike > nearest / 2).sum(axis=1)) / sampled
    small = size < _LARGEST_PLEX + 1 / sampled and _FEWEST_PLEXES * size <= len(missing) / sampled
    return bool(small and np.median(nearest) > max(_ALIKE, (_SURE + 1) / np.sqrt(len(rest))))


def _led_by_depth(missing: np.ndarray) -> np.ndarray:
    """Which features are missing in patients who lack more of the fainter ones, but not the brighter."""
    excess = missing - missing.mean(axis=0, dtype=np.float32)
    before, place = excess.cumsum(axis=1) - excess, np.arange(missing.shape[1])
    after = excess.sum(axis=1, keepdims=True) - before - excess
    tilt = before / (place + 1) - after / (len(place) - place)
    return (tilt * missing).sum(axis=0) > _SHALLOW * missing.sum(axis=0)


def _standardized(x: np.ndarray) -> np.ndarray:
    """Centered columns of length 1, with 0 for NaN."""
    x = np.nan_to_num(x - np.nanmean(x, axis=0)).astype(np.float32)
    return x / (np.linalg.norm(x, axis=0) + 1e-12)
