"""K-means with all restarts in one array. It is in numpy, so that subtyping never loads torch."""

import numpy as np

_MAX_ROUNDS = 50
_MAX_ROWS = 4000


def kmeans(x: np.ndarray, k: int, rng: np.random.Generator, n_starts: int = 12) -> np.ndarray:
    """The `k` centers of the best of several k-means++ runs."""
    if len(x) > max(_MAX_ROWS, 2 * k):
        x = x[rng.choice(len(x), max(_MAX_ROWS, 2 * k), replace=False)]
    mean = x.mean(axis=0)
    x = (x - mean).astype(np.float32)
    centers = _seed(x, k, rng, n_starts)
    # A last coordinate of 1 brings the centers' lengths into the distances, and the sizes into the sums.
    rows = np.c_[x, np.ones(len(x), np.float32)]
    columns, costs, moving = rows.T.copy(), np.empty(n_starts), np.arange(n_starts)
    for _ in range(_MAX_ROUNDS):
        before = centers[moving]
        terms = np.concatenate([-2 * before, (before**2).sum(axis=2, keepdims=True)], axis=2)
        distances = (terms.reshape(-1, len(columns)) @ columns).reshape(len(moving), k, -1)
        least = distances.min(axis=1, keepdims=True)
        costs[moving] = least.sum(axis=(1, 2), dtype=np.float64)
        sums = (distances == least).astype(np.float32) @ rows
        after = np.where(sums[..., -1:] > 0, sums[..., :-1] / np.maximum(sums[..., -1:], 1), before)
        centers[moving] = after
        if not len(moving := moving[(after != before).any(axis=(1, 2))]):
            break
    return centers[costs.argmin()] + mean


def nearest(x: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """The number of each row's nearest center."""
    return ((centers**2).sum(axis=1) - 2 * x @ centers.T).argmin(axis=1)


def best_cut(ordered: np.ndarray) -> tuple[int, float]:
    """Two-means of sorted values, exactly: the size of the lower part, and the variance between the parts."""
    sizes = np.arange(1, len(ordered))
    between = np.cumsum(ordered - ordered.mean())[:-1] ** 2 / (sizes * sizes[::-1])
    return int(between.argmax()) + 1, float(between.max())


def _seed(x: np.ndarray, k: int, rng: np.random.Generator, n_starts: int) -> np.ndarray:
    lengths = (x**2).sum(axis=1)
    picks = np.empty((n_starts, k), dtype=np.intp)
    gaps = np.full((n_starts, len(x)), 4 * lengths.max(), dtype=np.float64)
    for step in range(k):
        total = gaps.cumsum(axis=1)
        pick = picks[:, step] = (total < rng.random((n_starts, 1)) * total[:, -1:]).sum(axis=1)
        gaps = np.minimum(gaps, np.maximum(lengths - 2 * x[pick] @ x.T + lengths[pick, None], 0))
    return x[picks]
