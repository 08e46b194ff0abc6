"""A dot plot of features by group."""

from collections.abc import Iterable

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from .._analysis.chosen_features import Features, chosen_features
from .._data import Data, Dataset
from ._format import FAINT, INK, fitted, height, words
from ._panel import finish, font, is_small
from ._style import axes, legend
from ._tracks import ordered_groups

_MOST_GROUPS = 100


def dotplot(
    mdata: Data,
    groupby: str,
    *,
    features: Features | None = None,
    n_markers: int | None = None,
    mods: str | Iterable[str] | None = None,
    layer: str | None = None,
    table_key: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each group's top markers in every modality as dots, with a row for each feature.

    A dot's area is the share of the group in which the feature is detected, that is, not 0. Its colour is the
    group's mean normalised value, from the feature's lowest group to its highest.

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
    >>> tissue = mw.datasets.simulate_tissue(500, mods=["rna", "prot"])
    >>> ax = mw.pl.dotplot(tissue, "truth", n_markers=2)
    """
    dataset, own_figure = Dataset(mdata, mods, table_key=table_key), ax is None
    groups = ordered_groups(dataset, groupby)
    if (n_groups := len(groups.categories)) > _MOST_GROUPS:
        raise ValueError(
            f"{groupby!r} has {n_groups} groups, and {_MOST_GROUPS} fit. Pass a column of labels."
        )
    small = ax is not None and is_small(axes(ax))
    ticks = [fitted(name, 16 if small else 24) for name in groups.categories]
    below = (
        0 if ax is None else 0.6 * font(ax) * max(map(len, ticks))
    )  # points that the groups' names may take
    room = 40 if ax is None else int((height(ax) - below) / 8)
    blocks = chosen_features(dataset, groupby, groups, features, n_markers, layer, room)
    sums = [block.sums(groups.codes, n_groups) for block in blocks]
    n, total, detected = (
        np.hstack([getattr(own, part) for own in sums]) for part in ("n", "total", "detected")
    )
    n = np.where(n > 0, n, np.nan)
    mean = total / n - np.fmin.reduce(total / n)
    shade = mean / np.where(np.fmax.reduce(mean) > 0, np.fmax.reduce(mean), 1)
    names = [
        fitted(name, 24) + f" ({fitted(b.mod.name, 10)})" * (len(blocks) > 1)
        for b in blocks
        for name in b.names
    ]

    ax = axes(ax, (max(4, 1.6 + 0.3 * n_groups), 1.1 + float(np.clip(0.19 * len(names), 1.6, 14))))
    step = ax.bbox.width * 72 / ax.figure.dpi * 0.55 / n_groups
    largest, scale = min(11.0, 0.85 * max(height(ax) - below, 20) / len(names), step), colormaps["Reds"]
    x, y = np.nonzero(np.isfinite(n))
    ax.scatter(
        x, y, largest**2 * (detected / n)[x, y], shade[x, y], cmap=scale, vmin=0, vmax=1, ec=INK, lw=0.3
    )
    for edge in np.cumsum([len(block.names) for block in blocks])[:-1]:
        ax.axhline(edge - 0.5, color=FAINT, lw=0.6)
    size = min(font(ax), step)
    ax.set_xticks(
        range(n_groups), ticks, fontsize=size, rotation=90 * (0.6 * size * max(map(len, ticks)) > step)
    )
    ax.set_yticks(
        range(len(names)), names, fontsize=min(font(ax, 8), 0.85 * max(height(ax) - below, 20) / len(names))
    )
    ax.set(xlim=(-0.6, n_groups - 0.4), ylim=(len(names) - 0.4, -0.6), xlabel=fitted(words(groupby), 30))
    ax.tick_params(length=0)
    dots = {
        f"{share:.0%}": Line2D([], [], ls="", marker="o", ms=largest * share**0.5, color="0.5", mew=0)
        for share in (0.25, 0.5, 1)
    }
    shades = {name: Patch(fc=scale(at), ec=INK, lw=0.3) for name, at in (("Lowest", 0.0), ("Highest", 1.0))}
    legend(
        ax,
        {"Detected in": "none", **dots, "Mean": "none", **shades},
        fontsize=font(ax, 8),
        handlelength=1.2,
        labelspacing=0.6,
    )
    return finish(ax, own_figure=own_figure)
