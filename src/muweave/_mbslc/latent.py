"""The latent space of the cross-omics graph."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg as la
import scipy.sparse as sp

_MAX_EXACT = 300  # side of the largest matrix that is decomposed directly
_SPARE = 4  # vectors that are iterated beside the wanted ones
_DEPTH = 7
_MAX_RESTARTS = 20
_TOLERANCE = 1e-3  # of the residual; the eigenvalues are good to about its square
_STEPS = 3


@dataclass(frozen=True)
class Spectrum:
    """Singular values of B D^-1/2, falling from 1, and `axes` that take B to the left singular vectors."""

    values: np.ndarray
    axes: np.ndarray

    def diffusion_axes(self, n_latent: int) -> np.ndarray:
        """The first axes, shortened as a random walk of three steps from patient to patient would."""
        values = self.values[:n_latent]
        strongest = max(self.values[min(1, len(self.values) - 1)], 1e-12)
        return self.axes[:, :n_latent] * np.minimum(values / strongest, 1) ** (2 * _STEPS)


def embed(graph: sp.csr_array, axes: np.ndarray) -> np.ndarray:
    """Patients' latent coordinates, from their anchor weights. Rows have length 1, whatever their omics."""
    latent = graph @ axes
    return latent / np.maximum(np.linalg.norm(latent, axis=1, keepdims=True), 1e-300)


def decompose(graph: sp.csr_array, count: int, rng: np.random.Generator) -> Spectrum:
    """The `count` leading singular triplets of a bipartite graph whose rows sum to 1."""
    degree = graph.sum(axis=0)
    scale = np.divide(1, np.sqrt(degree), out=np.zeros_like(degree), where=degree > 0)
    normal = sp.csr_array((graph.data * scale[graph.indices], graph.indices, graph.indptr), graph.shape)
    by_patient = normal.shape[0] <= normal.shape[1]
    squares, vectors = _leading(sp.csr_array(normal.T) if by_patient else normal, count, rng)
    values = np.sqrt(squares.clip(0, 1))
    inverse = np.divide(1, values, out=np.zeros_like(values), where=values > 1e-6)
    right = normal.T @ vectors * inverse if by_patient else vectors
    right = right * np.where((right**2 * right).sum(axis=0) < 0, -1, 1)
    return Spectrum(values, right * scale[:, None] * inverse)


def _leading(x: sp.csr_array, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The largest eigenpairs of x.T @ x.

    Well-separated subtypes repeat the eigenvalue 1, whose copies a one-vector Lanczos run can miss, so large
    problems take a restarted block Krylov iteration.
    """
    size, width = x.shape[1], count + _SPARE
    if size <= max(_MAX_EXACT, 2 * _DEPTH * width):
        dense = x.toarray() if x.shape[0] <= 20 * size else x
        gram = dense.T @ dense
        wanted = (max(size - count, 0), size - 1)
        values, vectors = la.eigh(gram.toarray() if sp.issparse(gram) else gram, subset_by_index=wanted)
        return values[::-1], vectors[:, ::-1]
    x = x.astype(np.float32)
    transposed, block = x.T, rng.standard_normal((size, width), dtype=np.float32)
    basis, images = np.empty((2, size, _DEPTH * width), np.float32)
    for _ in range(_MAX_RESTARTS):
        for start in range(0, _DEPTH * width, width):
            block = basis[:, start : start + width] = _orthonormal(block, basis[:, :start])
            block = images[:, start : start + width] = transposed @ (x @ block)
        values, mixing = la.eigh(basis.T @ images, driver="evd", check_finite=False)
        values, mixing = values[: -width - 1 : -1], mixing[:, : -width - 1 : -1]
        block = basis @ mixing
        if np.linalg.norm(images @ mixing - block * values, axis=0)[:count].max() < _TOLERANCE:
            break
    return values[:count].astype(np.float64), block[:, :count].astype(np.float64)


def _orthonormal(block: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Orthonormal columns that span what `block` adds to the orthonormal `basis`."""
    for _ in range(2):  # once is not enough to stay orthogonal
        block = block - basis @ (basis.T @ block)
    frame, triangle = la.qr(block, mode="economic", check_finite=False)
    if np.abs(triangle.diagonal()).min() > 1e-2:
        return frame
    # Where a vector has converged, the frame is made of rounding errors, which need not avoid the basis.
    return la.qr(frame - basis @ (basis.T @ frame), mode="economic", check_finite=False)[0]
