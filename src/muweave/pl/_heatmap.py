"""A heatmap of each group's markers in all modalities."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.image import AxesImage

from .._analysis.chosen_features import Chosen, Features, chosen_features
from .._data import Data, Dataset
from ._calls import Calls
from ._format import fitted, height
from ._panel import finish, font, is_small
from ._style import MISSING, axes
from ._tracks import Tracks, draw_key, name_rows, ordered_groups, paint, track_variables

_MOST_COLUMNS = 1000
_LIMIT = 2.5  # standard deviations at the ends of the colour scale
_GAP = 0.5  # rows between blocks


def heatmap(
    mdata: Data,
    groupby: str,
    *,
    features: Features | None = None,
    n_markers: int | None = None,
    tracks: str | Iterable[str] | None = None,
    mods: str | Iterable[str] | None = None,
    layer: str | None = None,
    table_key: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each group's top markers in every modality, below tracks for the group and clinical variables.

    Rows are z-scores of the normalised values, but mutations and copy number calls are drawn as calls.
    Columns are observations, sorted by group. Beyond 1,000, each is the mean of several from one group, with
    the tracks and calls of the first. What was not measured is grey.

    Parameters
    ----------
    mdata
        A MuData, an AnnData or a SpatialData. If :func:`muweave.tl.markers` has not run, its default tests
        are drawn.
    groupby
        The column of `.obs` with the groups.
    features
        Draw these instead of the markers: a list, or a mapping of lists. A name is drawn for each modality
        that has it, unless it is written like "rna:TP53".
    n_markers
        The number of raised features for each group and modality. By default as many as fit.
    tracks
        Columns of `.obs` to draw above. By default, for patients, the three clinical variables that follow
        the groups most closely, or one in a small panel.
    mods
        The modalities to show. By default all.
    layer
        Use this layer, as in :func:`muweave.tl.markers`. By default the values are those that it tests.
    table_key
        The table of a SpatialData that has several.
    ax
        The axes to draw on.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> cohort = mw.datasets.simulate_cohort(100)
    >>> mw.tl.markers(cohort, "truth")
    >>> ax = mw.pl.heatmap(cohort, "truth", tracks=["age", "stage"])
    >>> ax = mw.pl.heatmap(cohort, "truth", features=["GENE1", "GENE3", "PROT7"])
    """
    dataset, own_figure = Dataset(mdata, mods, table_key=table_key), ax is None
    groups, small = ordered_groups(dataset, groupby), ax is not None and is_small(axes(ax))
    variables = track_variables(dataset, groupby, tracks, 1 if small else 3)
    room = 50 if ax is None else int(height(ax) / (7 if small else 10)) - len(variables) - 2
    blocks = chosen_features(dataset, groupby, groups, features, n_markers, layer, room)
    column, firsts = _columns(dataset, groups)
    top = Tracks.of(dataset, groupby, variables, firsts)

    n_rows = len(top.strips) + sum(_GAP + len(block.names) for block in blocks)
    ax = axes(ax, (7, 1 + float(np.clip(0.13 * n_rows, 2, 14))))
    labels, keys, has_gaps = top.paint(ax), dict(top.keys), top.has_gaps
    y, image = float(len(top.strips)), None
    for block in blocks:
        y += _GAP
        if block.are_calls:
            calls = Calls.of(block, dataset.n_obs)
            paint(ax, calls.colors(firsts), y)
            keys["Calls"] = keys.get("Calls", {}) | calls.shown(firsts)
            has_gaps |= bool((calls.codes[:, firsts] < 0).any())
        else:
            z = _z_scores(block, column)
            image, has_gaps = _paint_z(ax, z, y), has_gaps | bool(np.isnan(z).any())
        if len(dataset.mods) > 1:
            _name_block(ax, block, y, height(ax) / n_rows)
        labels |= {y + row + 0.5: name for row, name in enumerate(block.names)}
        y += len(block.names)
    ax.vlines(np.flatnonzero(np.diff(groups.codes[firsts])) + 1, 0, y, "white", lw=1.5)
    name_rows(ax, labels, len(firsts), 0, y)
    if image is not None:
        thickness = 5 / height(ax)
        bar = ax.figure.colorbar(
            image,
            ax.inset_axes((0.7, -2 * thickness, 0.3, thickness)),
            orientation="horizontal",
            ticks=[-2, 2] if small else [-2, 0, 2],
        )
        bar.ax.tick_params(labelsize=8, length=2)
        bar.ax.set_ylabel("z-score", rotation=0, ha="right", va="center", fontsize=8)
    draw_key(ax, keys | {"": {"Missing": MISSING} if has_gaps else {}}, 4 + 11 * (len(dataset.mods) > 1))
    return finish(ax, own_figure=own_figure)


def _columns(dataset: Dataset, groups: pd.Categorical) -> tuple[np.ndarray, np.ndarray]:
    """Each observation's column, or -1 if it has no group, and each column's first observation."""
    lacks = np.ones((len(dataset.mods), dataset.n_obs), bool)
    for row, mod in zip(lacks, dataset.mods.values(), strict=True):
        row[mod.rows] = False
    order = np.lexsort((np.argsort(dataset.by_name), *lacks, groups.codes))
    order = order[groups.codes[order] >= 0]
    step = -(-len(order) // _MOST_COLUMNS)
    starts = (np.arange(len(order)) % step == 0) | (np.diff(groups.codes[order], prepend=-1) != 0)
    column = np.full(dataset.n_obs, -1)
    column[order] = np.cumsum(starts) - 1
    return column, order[starts]


def _z_scores(block: Chosen, column: np.ndarray) -> np.ndarray:
    """A row for each feature, and a column for each of the figure's."""
    sums = block.sums(column, column.max() + 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        mean, deviations = sums.pooled().moments()
        return (
            (sums.total / sums.n - mean) / np.where(deviations > 0, np.sqrt(deviations / sums.pooled().n), 1)
        ).T


def _paint_z(ax: Axes, z: np.ndarray, top: float) -> AxesImage:
    scale, extent = colormaps["RdBu_r"].with_extremes(bad=MISSING), (0, z.shape[1], top + len(z), top)
    return ax.imshow(z, scale, vmin=-_LIMIT, vmax=_LIMIT, extent=extent, aspect="auto", interpolation="none")


def _name_block(ax: Axes, block: Chosen, top: float, row_height: float) -> None:
    """Write the modality's name down its right side, cut to the length that it has there."""
    size, n_rows = font(ax, 8), len(block.names)
    letters = int(np.clip((n_rows + _GAP) * row_height / (0.6 * size), 4, 16))
    size = min(size, (n_rows + _GAP) * row_height / (0.6 * min(letters, len(block.mod.name))))
    name, beside = fitted(block.mod.name, letters), ax.get_yaxis_transform()
    ax.text(1.005, top + n_rows / 2, name, fontsize=size, transform=beside, rotation=-90, va="center")
