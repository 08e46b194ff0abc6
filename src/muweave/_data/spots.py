"""Which observations can be placed in space, and in which section each lies."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from .._log import some
from .dataset import Dataset
from .rows import Rows
from .units import FIELDS, PATIENTS, RUNS, SECTIONS, named_as

_MOST_SECTIONS = 2000
_PROBES = 100  # of each group
_LARGE = 100  # points in a group
_A_CROWD = 10  # fewer cells can share a point when coordinates are rounded


@dataclass(frozen=True)
class Spots(Rows):
    """Observations by section and position. Kernels see them in this order, whatever the object's own."""

    coordinates: np.ndarray
    sections: np.ndarray

    def within(self, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of edges between rows of the object, the two ends of those that lie within a section."""
        first, second = self.place[edges]
        keep = (first >= 0) & (second >= 0) & (self.sections[first] == self.sections[second])
        return first[keep], second[keep]

    def require_spread(self) -> None:
        """Refuse a section whose spots all lie on one point, where neighbours would be arbitrary."""
        sizes = np.bincount(self.sections)
        ends = np.cumsum(sizes)
        collapsed = (self.coordinates[ends - sizes] == self.coordinates[ends - 1]).all(axis=1)
        if (collapsed := collapsed & (sizes >= _A_CROWD)).any():
            raise ValueError(
                f"All {sizes[collapsed][0]:,} spots of a section lie on one point. Check its coordinates."
            )


def spots_of(
    dataset: Dataset, rows: Iterable[np.ndarray], spatial_key: str, library_key: str | None
) -> Spots:
    """Those observations in any of `rows` that have coordinates and, if sections are named, a section."""
    library_key = library_key or dataset.library_key
    if (key := (id(dataset.data), "spots", spatial_key, library_key)) not in dataset.cache:
        dataset.cache[key] = _placed(dataset, spatial_key, library_key)
    order, coordinates, sections = dataset.cache[key]
    wanted = np.zeros(dataset.n_obs, dtype=bool)
    for part in rows:
        wanted[part] = True
    chosen = order[wanted[order]]
    return Spots(chosen, dataset.n_obs, coordinates.take(chosen, axis=0), _ranks_of_sorted(sections[chosen]))


def _placed(
    dataset: Dataset, spatial_key: str, library_key: str | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows that have a place, by section and position; and every row's coordinates and section."""
    coordinates, sections = dataset.coordinates(spatial_key), np.zeros(dataset.n_obs, dtype=np.intp)
    places = _places(coordinates)
    if library_key is None:
        require_one_section(dataset, coordinates, places)
    else:
        groups = dataset.groups(library_key, used=True)
        require_few_sections(library_key, len(groups.categories), max(1, dataset.n_obs / 2))
        sections = groups.reorder_categories(sorted(groups.categories)).codes.astype(np.intp)
        _require_one_field(dataset, coordinates, sections, library_key)
    keys = sections * dataset.n_obs + places
    order = np.flatnonzero(np.isfinite(coordinates[:, 0]) & (sections >= 0))
    order = order[np.argsort(keys[order])]
    shared = np.flatnonzero(np.diff(keys[order]) == 0)
    shared = np.union1d(shared, shared + 1)  # names settle the order on a shared point
    names = np.asarray(dataset.obs_names[order[shared]], dtype=str)
    order[shared] = order[shared][np.lexsort((names, keys[order[shared]]))]
    return order, coordinates, sections


def _places(coordinates: np.ndarray) -> np.ndarray:
    """Each row's rank among the distinct points, by the last coordinate and then by the others."""
    levels, places = np.unique(coordinates[:, -1], return_inverse=True)
    for values in coordinates.T[-2::-1]:
        if len(levels) < len(places):
            own, ranks = np.unique(values, return_inverse=True)
            levels, places = np.unique(places * len(own) + ranks, return_inverse=True)
    return places


def _ranks_of_sorted(values: np.ndarray) -> np.ndarray:
    return np.cumsum(np.diff(values, prepend=values[:1]) > 0)


def require_one_section(dataset: Dataset, coordinates: np.ndarray, places: np.ndarray | None = None) -> None:
    """Refuse sections that evidently lie on top of each other, which would make neighbours of strangers."""
    placed = np.isfinite(coordinates[:, 0])
    columns = named_as(dataset.data.obs.columns, SECTIONS, RUNS, FIELDS, PATIENTS)
    columns += [name for name in [section_column(dataset)] if name is not None]
    for name in columns:
        groups = dataset.groups(name)
        named = placed & (groups.codes >= 0)  # a modality's column is empty at the spots that lack it
        if _overlap(coordinates[named], groups.codes[named]):
            raise ValueError(
                f"The sections {some(groups.categories)} of `obs[{name!r}]` overlap in space. "
                f"Pass `library_key={name!r}`, or drop the column if it is one section."
            )
    # Cells that share points do so from the first rows on. A second section repeats the first, long after.
    points = pd.Index((_places(coordinates) if places is None else places)[placed])
    first = int(points.duplicated().argmax()) if len(points) else 0
    if first >= max(50, len(points) / 100) and points.duplicated(keep=False)[:first].mean() > 0.5:
        raise ValueError(
            f"From row {first:,} on, earlier coordinates come again, as when sections are joined. "
            "Name the column of sections with `library_key=`; `mw.pp.concat` makes one."
        )


def _require_one_field(
    dataset: Dataset, coordinates: np.ndarray, sections: np.ndarray, library_key: str
) -> None:
    """Refuse fields of view that lie on top of each other within a section."""
    for name in named_as(dataset.data.obs.columns, FIELDS):
        if name != library_key:
            codes = pd.factorize(dataset.data.obs[name])[0]
            named = np.isfinite(coordinates[:, 0]) & (codes >= 0) & (sections >= 0)
            points = coordinates[named]
            if named.any() and _overlap(np.c_[points, 2 * np.ptp(points) * sections[named]], codes[named]):
                raise ValueError(
                    f"The fields of `obs[{name!r}]` overlap in space within `obs[{library_key!r}]`. Pass a "
                    f"column with a name for each field as `library_key`, and `batch_key={library_key!r}`."
                )


def _overlap(points: np.ndarray, codes: np.ndarray) -> bool:
    """Whether over a third of the neighbours are of another group, in a large group or in all together.

    A small one is not judged alone: where fields tile a section, one at its edge may hold only a sliver.
    """
    sizes = np.bincount(codes)
    if not 1 < np.count_nonzero(sizes) <= len(codes) / 10:
        return False
    own, other = _neighbouring(points, codes)
    foreign = np.bincount(own, own != other, len(sizes)) / np.bincount(own, minlength=len(sizes)).clip(1)
    large = sizes >= min(_LARGE, len(codes) / 20)
    return bool(max(foreign[large].max(initial=0), np.average(foreign, weights=sizes)) > 1 / 3)


def _neighbouring(points: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The groups at the two ends of the edges from some points of each group to their four nearest."""
    probes = np.flatnonzero(np.random.default_rng(0).random(len(codes)) * np.bincount(codes)[codes] < _PROBES)
    around = KDTree(points, balanced_tree=False).query(points[probes], 5)[1]
    is_other = around != probes[:, None]
    return np.broadcast_to(codes[probes, None], around.shape)[is_other], codes[around[is_other]]


def tiles_sections(dataset: Dataset, name: str, library_key: str | None) -> bool:
    """Whether a column's fields adjoin to make up each section, unlike cores or images that stand alone."""
    try:
        coordinates = dataset.coordinates()
    except ValueError:  # there are none to use
        return False
    fields = dataset.groups(name).codes.astype(np.intp)
    sections = np.zeros_like(fields) if library_key is None else dataset.groups(library_key).codes
    named = np.isfinite(coordinates[:, 0]) & (fields >= 0) & (sections >= 0)
    if named.sum() < _A_CROWD:
        return False
    points, fields, sections = coordinates[named], fields[named], sections[named].astype(np.intp)
    points = np.c_[points, 2 * np.ptp(points) * sections]
    codes, tiles = pd.factorize(sections * (fields.max() + 1) + fields)
    own, other = _neighbouring(points, codes)
    piece = connected_components(coo_matrix((np.ones(len(own)), (own, other)), (len(tiles),) * 2))[1]
    sizes = pd.Series(np.bincount(codes)).groupby([tiles // (fields.max() + 1), piece]).sum()
    joined = sizes.groupby(level=0).max().sum() > 0.9 * len(codes)
    return bool(joined) and len(tiles) > len(sizes) and not _overlap(points, codes)


def require_few_sections(column: str, count: int, most: float, *, argument: str = "library_key") -> None:
    """Refuse a column with too many values to be that of the sections."""
    if count > min(most, _MOST_SECTIONS):
        raise ValueError(f"`{argument}={column!r}` has {count:,} values. Name the column of sections.")


def section_column(dataset: Dataset, images: Iterable[str] = ()) -> str | None:
    """The column whose values end the observation names, as after `pp.concat`, or name the images."""
    if dataset.library_key:
        return dataset.library_key
    probes = np.linspace(0, dataset.n_obs - 1, 20).astype(int)
    names = dataset.obs_names[probes]
    for column, values in dataset.data.obs.items():
        if not pd.api.types.is_numeric_dtype(values):
            probed = [str(value) for value in values.iloc[probes]]
            ends = all(str(name).endswith(f":{value}") for name, value in zip(names, probed, strict=True))
            if (ends and values.nunique() <= dataset.n_obs / 10) or set(images) & set(probed):
                return column
    return None
