"""Means of several similar patients, which stand in for any one of them."""

import numpy as np

POOL_SIZE = 10


def pools(x: np.ndarray) -> np.ndarray:
    """Groups of 10 to 20 similar rows, by halving across the longest axis; two groups at least.

    Each row of the result lists a group. Those that are one member short end in -1.
    """
    groups = np.arange(len(x))[None]
    while (groups[-1] >= 0).sum() >= 2 * POOL_SIZE or len(groups) == 1 < len(x):
        held = groups >= 0
        along = _along((x[groups] - means(x, groups)[:, None]) * held[..., None])
        ordered = np.take_along_axis(groups, np.where(held, along, np.inf).argsort(axis=1), axis=1)
        half, places = (held.sum(axis=1, keepdims=True) + 1) // 2, np.arange((groups.shape[1] + 1) // 2)
        second = np.take_along_axis(np.c_[ordered, np.full(len(groups), -1)], half + places, axis=1)
        first = np.where(places < half, ordered[:, places], -1)
        groups = np.hstack([first, second]).reshape(-1, len(places))
    return groups


def means(x: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The mean row of each group."""
    held = groups[:, None] >= 0
    return (held / held.sum(axis=2, keepdims=True) @ x[groups])[:, 0]


def _along(x: np.ndarray) -> np.ndarray:
    """In each centered group, the rows' places on its longest axis: two power steps from the farthest row."""
    along = x @ x[np.arange(len(x)), np.einsum("ijk,ijk->ij", x, x).argmax(axis=1), :, None]
    for _ in range(2):
        along = x @ (x.swapaxes(1, 2) @ along)
    return along[..., 0]
