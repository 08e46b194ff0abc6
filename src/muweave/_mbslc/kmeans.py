"""K-means with all restarts in one array. It is in numpy, so that subtyping never loads torch."""

import numpy as np

_MAX_ROUNDS = 50
_MAX_ROWS = 4000


def kmeans(x: np.ndarray, k: int, rng: np.random.Generator, n_starts: int = 12) -> np.ndarray:
    """The `k` centers of the best of several k-means++ runs."""
    if len(x) > max(_MAX_ROWS, 2 * k):
        x = x[rng.choice(len(x), max(_MAX_ROWS, 2 * k), replace=False)]
    return kmeans_each(x[None], k, rng, n_starts)[0][0]


def kmeans_each(
    x: np.ndarray, k: int, rng: np.random.Generator, n_starts: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each of a stack of matrices, the best run's centers and the sum of squares that they leave."""
    mean = x.mean(axis=1, keepdims=True)
    x = (x - mean).astype(np.float32)
    lengths = np.einsum("ijk,ijk->ij", x, x)
    centers = _seed(x, lengths, k, rng, n_starts)
    # A last coordinate of 1 brings the centers' lengths into the distances, and the sizes into the sums.
    rows = np.concatenate([x, np.ones_like(x[..., :1])], axis=2)
    columns, costs, stack = rows.swapaxes(1, 2).copy(), np.empty(centers.shape[:2]), np.arange(len(x))
    which, starts = stack[:, None], np.tile(np.arange(n_starts), (len(x), 1))
    for _ in range(_MAX_ROUNDS):
        before = centers[which, starts]
        terms = np.concatenate([-2 * before, (before**2).sum(axis=3, keepdims=True)], axis=3)
        distances = (terms.reshape(len(rows), -1, rows.shape[2]) @ columns).reshape(*before.shape[:3], -1)
        least = distances.min(axis=2, keepdims=True)
        costs[which, starts] = least.sum(axis=(2, 3), dtype=np.float64)
        members = (distances == least).astype(np.float32).reshape(len(rows), -1, rows.shape[1])
        sums = (members @ rows).reshape(terms.shape)
        after = np.where(sums[..., -1:] > 0, sums[..., :-1] / np.maximum(sums[..., -1:], 1), before)
        centers[which, starts] = after
        settled = (after == before).all(axis=(2, 3))
        if settled.all():
            break
        if not (busy := ~settled.all(axis=1)).all():
            rows, columns, which, starts, settled = (a[busy] for a in (rows, columns, which, starts, settled))
        if spare := settled.sum(axis=1).min():  # so many runs of every matrix can be dropped
            starts = np.take_along_axis(starts, settled.argsort(axis=1, kind="stable")[:, :-spare], axis=1)
    left = costs.min(axis=1) + lengths.sum(axis=1, dtype=np.float64)
    return centers[stack, costs.argmin(axis=1)] + mean, np.maximum(left, 0)


def nearest(x: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """The number of each row's nearest center."""
    return ((centers**2).sum(axis=1) - 2 * x @ centers.T).argmin(axis=1)


def best_cut(ordered: np.ndarray) -> tuple[int, float]:
    """Two-means of sorted values, exactly: the size of the lower part, and the variance between the parts."""
    sizes = np.arange(1, len(ordered))
    between = np.cumsum(ordered - ordered.mean())[:-1] ** 2 / (sizes * sizes[::-1])
    return int(between.argmax()) + 1, float(between.max())


def _seed(x: np.ndarray, lengths: np.ndarray, k: int, rng: np.random.Generator, n_starts: int) -> np.ndarray:
    """Matrices x starts x `k` rows, each drawn in proportion to its squared distance from those before."""
    stack, draws = np.arange(len(x))[:, None], rng.random((len(x), k, n_starts, 1))
    picks = np.empty((len(x), n_starts, k), dtype=np.intp)
    gaps = np.full((len(x), n_starts, x.shape[1]), 4 * lengths.max(), dtype=np.float64)
    for step in range(k):
        total = gaps.cumsum(axis=2)
        pick = picks[..., step] = (total < draws[:, step] * total[..., -1:]).sum(axis=2)
        squares = lengths[:, None] - 2 * x[stack, pick] @ x.swapaxes(1, 2) + lengths[stack, pick, None]
        gaps = np.minimum(gaps, np.maximum(squares, 0))
    return x[stack[..., None], picks]
