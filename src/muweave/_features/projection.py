"""A fitted projection: all that is needed to turn raw values into scores, and back."""

from dataclasses import dataclass

import numpy as np

from .._blocks import Block
from .._threads import in_threads
from .depth import Panel
from .gaps import filled
from .loading import leveled
from .names import Names
from .normalize import Recipe
from .reading import Reading
from .scaling import Scaling
from .table import Table


@dataclass(frozen=True)
class Projection:
    """Arrays with one entry a feature follow `var_names`."""

    name: str
    reading: Reading
    recipe: Recipe
    var_names: np.ndarray  # the selected features, sorted
    columns: np.ndarray  # their positions in the fitted matrix
    n_vars: int  # the features that they were chosen from
    n_obs: int  # the rows that were fitted
    panel: Panel
    layout: int  # a checksum of the fitted matrix's feature names, in order
    excluded: np.ndarray  # names of control features
    gaps: np.ndarray  # which of the features had missing values
    weights: np.ndarray  # inverse document frequencies, for chromatin only
    scaling: Scaling
    common: bool  # whether all features share one scale
    mean: np.ndarray  # of the z-values, which clipping moves off zero
    axes: np.ndarray  # features x principal axes
    axis_variances: np.ndarray
    kept: np.ndarray  # the axes that are components: all but one that tracks depth
    noise: float  # variance per feature outside the axes
    size_limits: np.ndarray  # see the function of that name
    whole: float  # the share of rows whose raw values were whole numbers
    signed: bool  # whether any raw value was negative
    peaks: np.ndarray  # the least and the greatest of the rows' largest raw values
    drift_limits: np.ndarray | None = None  # the like for patients' `drift`
    profile: np.ndarray | None = None  # what patients are leveled to, if they were loaded unevenly
    fills: np.ndarray | None = None  # see `gaps.filled`
    lone: np.ndarray | None = None  # of calls: the components that owe their variance to single features
    aliased: Names | None = None  # all of the fitted matrix's features, if they had other names too

    @property
    def loadings(self) -> np.ndarray:
        """Features x components."""
        return self.axes[:, self.kept]

    @property
    def variances(self) -> np.ndarray:
        """The variance of each component."""
        return self.axis_variances[self.kept]

    @property
    def names(self) -> Names:
        """The features that are known by name."""
        return self.aliased or Names(np.concatenate([self.var_names, self.panel.var_names, self.excluded]))

    @property
    def transform(self) -> str:
        """The normalisation, in words."""
        if self.profile is not None:
            return f"{self.recipe}, " * bool(self.recipe.base) + "less each patient's median level"
        return f"TF-IDF ({self.recipe})" if len(self.weights) else str(self.recipe)

    def describe(self) -> str:
        """The choices made, in one line."""
        return (
            f"{self.name}: {self.reading.kind}, values read as {self.reading.scale}; "
            f"{'0 is missing; ' if self.reading.zeros == 'missing' else ''}"
            f"transform: {self.transform}; {len(self.var_names):,} of {self.n_vars:,} features; "
            f"{len(self.kept)} components."
        )

    def inverse(self, scores: np.ndarray) -> np.ndarray:
        """The normalised values of `var_names` that scores stand for."""
        z = np.asarray(scores, dtype=np.float32) @ self.loadings.T + self.mean
        return z * self.scaling.scale + self.scaling.center

    def solve(self, products: np.ndarray, shared: np.ndarray) -> np.ndarray:
        """Scores on all axes from `z @ axes[shared]`: least squares, damped as features go missing."""
        if len(shared) == len(self.var_names):
            return products
        axes = self.axes[shared].astype(np.float64)
        noise = max(self.noise, 0.01 * self.axis_variances[-1]) * (1 - len(shared) / len(self.var_names))
        return np.linalg.solve(axes.T @ axes + np.diag(noise / self.axis_variances), products.T).T

    def place(
        self, products: np.ndarray, sizes: np.ndarray, shared: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Components, and each row's distance from their span, which is about 1 in the reference."""
        axes, scores = self.axes[shared], self.solve(products, shared)
        explained = ((2 * products - scores @ (axes.T @ axes)) * scores).sum(axis=1) / len(axes)
        misfit = np.sqrt((np.maximum(sizes**2 - explained, 0) + 0.05) / (self.noise + 0.05))
        return np.ascontiguousarray(scores[:, self.kept], dtype=np.float32), misfit.astype(np.float32)

    def score_table(self, table: Table, columns: np.ndarray) -> np.ndarray:
        """The scores of every row of the fitted table itself."""
        order = np.argsort(columns)  # in the table's own order, sparse rows need no sorting
        loadings, scaling, mean = self.loadings[order], self.scaling[order], self.mean[order]
        weights = self.weights[order] if len(self.weights) else None
        profile = None if self.profile is None else self.profile[order]
        fills = None if self.fills is None else self.fills[:, order]
        chosen = columns[order] if len(columns) < len(table.columns) else None

        def score(block: Block) -> np.ndarray:
            block = filled(leveled(self.recipe.apply(block, chosen, weights), profile), fills)
            matrix, offset = scaling.split(block)
            return matrix @ loadings + (offset - mean) @ loadings

        scores, start = np.empty((table.n_obs, loadings.shape[1]), np.float32), 0
        for part in in_threads(score, table.blocks()):
            scores[start : (start := start + len(part))] = part
        scores[table.summary.blank_rows] = 0
        return scores


def drift(z: np.ndarray, mean: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """How far each row of `z - mean` is shifted as a whole, or stretched along the features' `centers`."""
    tilt = (centers - centers.mean()) / (centers.std() + 1e-12)
    ways = np.column_stack([np.ones_like(tilt), tilt]) / len(tilt)
    return np.linalg.norm(z @ ways - mean @ ways, axis=1)


def size_limits(sizes: np.ndarray) -> np.ndarray:
    """Three rows: numbers of observations up to a tenth, and the least and greatest mean size of as many.

    An observation's size is the root mean square of its z-values.
    """
    ordered, counts = (
        np.sort(sizes),
        np.unique(np.geomspace(1, max(1, len(sizes) // 10), 12).round()).astype(int),
    )
    return np.array([counts, *(np.cumsum(side)[counts - 1] / counts for side in (ordered, ordered[::-1]))])
