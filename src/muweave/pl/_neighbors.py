"""One spot's neighbours in each graph."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array

from .. import _fits
from .._analysis.slides import slides
from .._checks import Seed, one_of
from .._data import Data, Dataset, Modality, slots
from .._data.colors import palette
from ._spots import draw_spots, tallness
from ._style import axes, legend, literal, make_room, with_fonts

_TISSUE, _DOMAIN = "#ececec", "#c4c4c4"


def neighbors(
    mdata: Data,
    *,
    spot: str | None = None,
    mod: str | None = None,
    key: str = "praga",
    rng: Seed = 0,
    table_key: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Show one spot's spatial, nearest and learned neighbours, as in Figure 1 of the PRAGA paper.

    The spot's own domain is shaded. Rings mark the spots with the most similar features. Dots mark its
    neighbours in the learned graph, with an area that follows the edge's weight. A dot with no ring is a
    neighbour that the features alone would miss, and a ring with no dot is one that the model does not use.

    Parameters
    ----------
    mdata
        Data on which :func:`muweave.tl.praga` has run.
    spot
        The name of an observation. By default one is drawn at random. Its section alone is shown, and the
        legend counts the neighbours that lie in other sections.
    mod
        The modality whose graph to show. By default the first of the fit that the spot has.
    key
        The `key_added` of the fit.
    rng
        A seed or a generator, for drawing the spot.
    table_key
        The table of a SpatialData that has several.
    ax
        Axes to draw on.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> mdata = mw.datasets.simulate_tissue(n_obs=1500)
    >>> mw.tl.praga(mdata)
    >>> ax = mw.pl.neighbors(mdata, spot="spot0750", mod="rna")
    """
    dataset = Dataset(mdata, table_key=table_key)
    fit = _fits.load(dataset, key, _fits.PragaFit)
    fit.require_current(dataset)
    if mod is not None:
        one_of("mod", mod, fit.mods)
    labels = dataset.groups(key).codes
    candidates = {name: own for name, own in fit.matching(dataset).items() if mod in (None, name)}
    mod, features, row = _choose_spot(dataset, fit, candidates, spot, labels >= 0, rng)

    made_by = "mw.tl.praga"
    near, _ = _edges(dataset.slot("obsp", slots.connectivities(key, "spatial"), made_by), row)
    learned, weight = _edges(dataset.slot("obsp", slots.connectivities(key, mod), made_by), row)
    distances = np.square(features.values - features.values[features.rows == row]).sum(axis=1)
    similar = features.rows[np.argsort(distances, kind="stable")]
    similar = similar[similar != row][: fit.settings.n_neighbors]

    slide = next(slide for slide in slides(dataset, key) if row in slide.rows)
    xy = np.full((dataset.n_obs, 2), np.nan)
    xy[slide.rows] = slide.coords[:, :2]
    panel = axes(ax, (4.5, 4.2 * tallness(slide.coords) + 0.3))
    in_domain = labels[slide.rows] == labels[row]
    draw_spots(panel, slide.coords, to_rgba_array([_TISSUE, _DOMAIN])[in_domain.astype(int)])

    blue, orange, green = palette(3)
    area = 6 + 30 * weight / weight.max(initial=1e-12)
    marks: dict[str, tuple[np.ndarray, dict[str, Any]]] = {
        "spatial": (near, {"s": 10, "color": green, "marker": "s", "linewidths": 0, "zorder": 2}),
        "nearest in features": (similar, {"s": 60, "facecolors": "none", "edgecolors": orange}),
        "learned": (learned, {"s": area, "color": blue, "linewidths": 0}),
    }
    entries: dict[str, Artist | str] = {"its domain": _DOMAIN}
    for name, (rows, style) in marks.items():
        elsewhere = int(np.isnan(xy[rows, 0]).sum())
        count = f"{len(rows)}, {elsewhere} in other sections" if elsewhere else len(rows)
        entries[f"{name} ({count})"] = panel.scatter(*xy[rows].T, label=name, **style)
    star = panel.scatter(
        xy[row, 0], xy[row, 1], s=110, marker="*", color="black", edgecolors="white", linewidths=0.5
    )
    star.set_zorder(3)
    legend(panel, {"the spot": star} | entries)
    panel.set_title(literal(f"Neighbours of {dataset.obs_names[row]} in {mod}"))
    with_fonts(panel)
    if ax is None:
        make_room(panel)
    return panel


def _choose_spot(
    dataset: Dataset,
    fit: _fits.PragaFit,
    mods: Mapping[str, Modality],
    spot: str | None,
    labelled: np.ndarray,
    rng: Seed,
) -> tuple[str, _fits.Features, int]:
    """A labelled spot, after the first modality that has it and that modality's features."""
    if spot is not None:
        if spot not in dataset.obs_names:
            raise ValueError(
                f"There is no observation {spot!r}. Give a name such as {dataset.obs_names[0]!r}."
            )
        labelled = labelled & (dataset.obs_names == spot)
    for name, mod in mods.items():
        features = fit.features({name: mod})[name]
        if len(rows := features.rows[labelled[features.rows]]):
            return name, features, int(np.random.default_rng(rng).choice(rows))
    who = "No spot has" if spot is None else f"{spot!r} lacks"
    raise ValueError(
        f"{who} a label or values in {list(mods) or 'that modality'}. Choose another `spot` or `mod`."
    )


def _edges(graph: Any, row: int) -> tuple[np.ndarray, np.ndarray]:
    """The other ends of a spot's edges, and their weights."""
    edges = sp.coo_matrix(graph[[row]])
    real = (edges.col != row) & (edges.data > 0)
    return edges.col[real], edges.data[real]
