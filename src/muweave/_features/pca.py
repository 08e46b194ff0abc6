"""Principal axes of a dense or sparse matrix, which is centered implicitly."""

import math
from functools import partial, reduce
from operator import iadd

import numpy as np
import scipy.linalg as la

from .._blocks import Block, dense, row_parts
from .._threads import in_threads

# The side of the largest matrix that is decomposed directly. Iterating on sparse data pays off sooner.
_MAX_EXACT_DENSE = 3000
_MAX_EXACT_SPARSE = 1200
_MAX_EXACT_ROUGH = 500
_ROUGH_ROUNDS = 4
_PART_VALUES = 2**19  # of a sparse matrix, for one thread to multiply


def principal_axes(
    x: Block, mean: np.ndarray, n_comps: int, *, rough: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Loadings (features x components) and variances of `x - mean`, without components of no variance.

    If `rough`, a large matrix gets a short iteration: enough for components that stand out from the noise.
    """
    n_obs, n_vars = x.shape
    n_comps = min(n_comps, n_obs - 1, n_vars)
    limit = _MAX_EXACT_DENSE if isinstance(x, np.ndarray) else _MAX_EXACT_SPARSE
    exact = min(x.shape) <= max(limit, math.prod(_krylov_shape(n_comps)))
    if rough and min(x.shape) > max(_MAX_EXACT_ROUGH, 2 * _ROUGH_ROUNDS * n_comps):
        scatter, axes = _iterate(x, np.ones(n_obs, np.float32), mean, n_comps, _ROUGH_ROUNDS)
    elif n_vars <= n_obs and exact:
        scatter, axes = _top(_scatter(x, np.ones(n_obs, np.float32), mean), n_comps)
    elif n_vars <= n_obs:
        scatter, axes = _iterate(x, np.ones(n_obs, np.float32), mean, n_comps)
    else:
        tall = (x.T if isinstance(x, np.ndarray) else x.T.tocsr(), mean, np.ones(n_obs, np.float32))
        _, left = _top(_scatter(*tall), n_comps) if exact else _iterate(*tall, n_comps)
        left = left.astype(np.float32)
        axes, singular, _ = la.svd(tall[0] @ left - np.outer(mean, left.sum(axis=0)), full_matrices=False)
        scatter = singular**2
    axes = axes * np.where((axes.astype(np.float64) ** 2 * axes).sum(axis=0) < 0, -1, 1)
    return np.ascontiguousarray(axes, dtype=np.float32), (scatter / (n_obs - 1)).astype(np.float32)


def _scatter(x: Block, column: np.ndarray, row: np.ndarray) -> np.ndarray:
    """The lower triangle of C'C, where C is the tall matrix `x - outer(column, row)`."""
    dtype = np.float64 if x.shape[1] <= 256 else np.float32
    scatter = np.zeros((x.shape[1],) * 2, dtype, order="F")
    add = la.get_blas_funcs("syrk", dtype=dtype)
    for start in range(0, x.shape[0], 1024):
        rows = slice(start, start + 1024)
        centered = np.subtract(dense(x[rows]), np.outer(column[rows], row), dtype=dtype, order="C")
        scatter = add(1.0, centered.T, beta=1.0, c=scatter, lower=True, overwrite_c=True)
    return scatter


def _top(scatter: np.ndarray, n_comps: int) -> tuple[np.ndarray, np.ndarray]:
    """The largest eigenpairs, from the lower triangle."""
    size = len(scatter)
    values, vectors = la.eigh(
        scatter, subset_by_index=(max(size - n_comps, 0), size - 1), overwrite_a=True, check_finite=False
    )
    real = np.flatnonzero(values > values[-1] * (1e-11 if scatter.dtype == np.float64 else 2e-6))[::-1]
    return values[real], vectors[:, real]


def _krylov_shape(n_comps: int) -> tuple[int, int]:
    """The width of a block and the number of rounds. Wide blocks need fewer.

    Six settle the components that stand out from the noise, and find 98% of the variance of the best 50.
    """
    width = n_comps + 2
    return width, min(max(320 // width, 6), 16)


def _iterate(
    x: Block, column: np.ndarray, row: np.ndarray, n_comps: int, rounds: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The largest eigenpairs of the same C'C, by block Krylov iteration from a fixed start."""
    width, usual = _krylov_shape(n_comps)
    block = np.random.default_rng(0).standard_normal((x.shape[1], width))
    basis, images = np.empty((x.shape[1], 0), np.float32 if rounds else np.float64), []
    parts = [(slice(None), x)] if isinstance(x, np.ndarray) else row_parts(x, _PART_VALUES)

    def image(part: tuple[slice, Block], block: np.ndarray, shift: np.ndarray) -> np.ndarray:
        """Some rows' share of C'C `block`, before the last row, times `row`, is taken from the others."""
        rows, own = part
        inner = own @ block
        inner -= np.outer(column[rows], shift)
        return np.vstack([own.T @ inner, np.einsum("i,ij", column[rows], inner)])

    for _ in range(rounds or usual):
        block = block.astype(basis.dtype)
        for _ in range(2):  # once is not enough to stay orthogonal
            block = la.qr(block - basis @ (basis.T @ block), mode="economic", check_finite=False)[0]
        basis = np.hstack([basis, block])
        block = np.ascontiguousarray(block, dtype=np.float32)
        total = reduce(iadd, in_threads(partial(image, block=block, shift=row @ block), parts))
        block = total[:-1] - np.outer(row, total[-1])
        images.append(block)
    values, mixing = _top((basis.T @ np.hstack(images)).astype(np.float32), n_comps)
    return values, basis @ mixing
