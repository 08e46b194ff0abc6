"""Strips of colour above a figure whose columns are observations, and one legend for them all."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgba_array
from matplotlib.patches import Patch
from matplotlib.transforms import offset_copy

from .._analysis.clinical import clinical_variables, counting_order, named_variables
from .._analysis.groups import colors
from .._data import Dataset
from .._features.modality import observations
from .._stats.association import associate
from ._format import fitted, height, level_colors, number_text, words
from ._panel import font, is_small
from ._style import MISSING

_RAMPS = ("Purples", "YlGn", "YlOrBr", "RdPu")


def ordered_groups(dataset: Dataset, groupby: str) -> pd.Categorical:
    """The groups that have observations, as people count them."""
    groups = dataset.groups(groupby, used=True)
    if not len(groups.categories):
        raise ValueError(f"Column {groupby!r} has no labels, so there is nothing to draw.")
    return groups.reorder_categories(counting_order(groups))


def track_variables(
    dataset: Dataset, groupby: str | None, tracks: str | Iterable[str] | None, n_default: int
) -> dict[str, pd.Series]:
    """The named variables, or for patients those that follow the groups most closely."""
    if tracks is not None:
        return named_variables(dataset, tracks)
    if not (groupby and n_default) or any(
        observations(dataset, mod) == "spots" for mod in dataset.mods.values()
    ):
        return {}
    found, codes = (
        clinical_variables(dataset, groupby),
        dataset.groups(groupby, used=True).codes,
    )
    sizes = {
        name: test.effect_size
        for name, variable in found.items()
        if (variable.dtype.kind == "f" or variable.nunique() <= 8)
        and variable.count() > dataset.n_obs / 2
        and (test := associate(codes, variable))
    }
    return {name: found[name] for name in sorted(sizes, key=sizes.__getitem__, reverse=True)[:n_default]}


@dataclass(frozen=True)
class Tracks:
    """By each track's label: its colour in each column, and its key."""

    strips: dict[str, list[str]]
    keys: dict[str, dict[str, str]]

    @classmethod
    def of(
        cls, dataset: Dataset, groupby: str | None, variables: dict[str, pd.Series], rows: np.ndarray
    ) -> "Tracks":
        """The groups and the variables, with a column for each of `rows`."""
        strips, keys = {}, {}
        if groupby is not None:
            groups, tones = ordered_groups(dataset, groupby), colors(dataset, groupby)
            strips[words(groupby)] = [tones[name] for name in groups[rows]]
            keys[words(groupby)] = {name: tones[name] for name in groups.categories}
        for i, (name, variable) in enumerate(variables.items()):
            label = name if words(name) in strips else words(name)
            strips[label], keys[label] = _track(dataset, name, variable, rows, _RAMPS[i % len(_RAMPS)])
        return cls(strips, keys)

    @property
    def has_gaps(self) -> bool:
        """Whether any value is missing."""
        return any(MISSING in strip for strip in self.strips.values())

    def paint(self, ax: Axes) -> dict[float, str]:
        """Draw them from the top, a unit of height each, and give each one's label by its height."""
        if self.strips:
            image = np.stack([to_rgba_array(strip) for strip in self.strips.values()])
            paint(ax, image, 0)
            ax.hlines(range(1, len(image)), 0, image.shape[1], "white", lw=1)
        return {row + 0.5: name for row, name in enumerate(self.strips)}


def paint(ax: Axes, image: np.ndarray, top: float) -> None:
    """Draw an image with a unit to each row and column."""
    ax.imshow(image, extent=(0, image.shape[1], top + len(image), top), aspect="auto", interpolation="none")


def name_rows(ax: Axes, labels: dict[float, str], width: int, top: float, bottom: float) -> float:
    """Frame the rows from `top` to `bottom`, write their labels in type that fits, and give its size."""
    size = float(np.clip(0.85 * height(ax) / (bottom - top), 2, font(ax, 8)))
    ax.set(xlim=(0, width), ylim=(bottom, top), xticks=[])
    ax.set_yticks(
        list(labels), [fitted(name, 18 if is_small(ax) else 30) for name in labels.values()], fontsize=size
    )
    ax.tick_params(length=0)
    ax.set_frame_on(False)
    ax.grid(False)
    return size


def draw_key(ax: Axes, keys: dict[str, dict[str, str]], gap: float) -> None:
    """One legend for all tracks, `gap` points right of the axes, with each one's name above its colours."""
    size, width = (5.5, 18) if is_small(ax) else (8, 36)
    room, columns = max(8, int(height(ax) / (1.3 * size))), [list[tuple[str, str]]()]
    for name, key in keys.items():
        entries = [(fitted(label, width), tone) for label, tone in [(name, "none"), *key.items()]] * bool(key)
        for start in range(0, len(entries), room):  # a key is divided only if no column could hold it
            if len(columns[-1]) + len(part := entries[start : start + room]) > room:
                columns.append([])
            columns[-1] += part
    rows = [row for own in columns for row in own + [("", "none")] * (max(map(len, columns)) - len(own))]
    box = ax.legend(
        [Patch(color=tone) for _, tone in rows],
        [label for label, _ in rows],
        loc="upper left",
        bbox_to_anchor=(1, 1),
        bbox_transform=offset_copy(ax.transAxes, ax.get_figure(root=True), gap, units="points"),
        borderaxespad=0,
        borderpad=0,
        ncols=len(columns),
        frameon=False,
        fontsize=size,
        handlelength=1,
        handletextpad=0.5,
        columnspacing=0.8,
        labelspacing=0.3,
    )
    for text, (_, tone) in zip(box.get_texts(), rows, strict=True):
        text.set_fontweight("bold" if tone == "none" else "normal")


def _track(
    dataset: Dataset, name: str, variable: pd.Series, rows: np.ndarray, ramp: str
) -> tuple[list[str], dict[str, str]]:
    """The colour of each of `rows`, and the key to these colours."""
    if isinstance(variable.dtype, pd.CategoricalDtype):
        key = level_colors(dataset, name, variable, ramp)
        return [key.get(level, MISSING) for level in variable.iloc[rows]], key
    low, high = variable.min(), variable.max()
    shares = (np.append(variable.iloc[rows].to_numpy(float), [low, high]) - low) / (high - low or 1)
    shades, shade = np.unique(
        colormaps[ramp](0.25 + 0.7 * np.nan_to_num(shares)), axis=0, return_inverse=True
    )
    tones = np.where(np.isnan(shares), MISSING, np.array(list(map(to_hex, shades)))[shade.ravel()]).tolist()
    return tones[:-2], {number_text(low): tones[-2], number_text(high): tones[-1]}
