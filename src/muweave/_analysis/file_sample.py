"""A sample of an atlas: compact tiles from every section, so that spots keep their neighbours."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from mudata import MuData

from .._data import Dataset, slots
from .._data.spots import spots_of
from .._data.stores import Parts, Picked, assembled, pick, read_rows
from .._log import logger, some
from .file_sections import Contents, Section, for_each
from .sections import join_sections

_TILE = 400  # spots. A few large tiles miss more of a section than many small ones lose at their edges
_FEWEST = 100  # spots of a section, below which next to all lie at the edge of their tile


def draw(
    sections: Mapping[str, Section], contents: Mapping[str, Contents], size: int, rng: np.random.Generator
) -> dict[str, Picked]:
    """The rows of each file that make a sample of about `size` spots, with as many from each section."""
    members, placed = {file: own.members() for file, own in contents.items()}, {}
    for name, section in sorted(sections.items()):
        rows = members[section.file][section.library]
        placed[name] = rows[np.isfinite(contents[section.file].coordinates[rows, 0])]
    share = equal_share(sizes := np.array([len(rows) for rows in placed.values()]), size)
    if share < min(_FEWEST, sizes.max()):
        raise ValueError(
            f"A sample of {size:,} spots leaves {share} for each of {len(sizes):,} sections. "
            f"Raise `sample_size` to at least {np.minimum(sizes, _FEWEST).sum():,}."
        )
    chosen: dict[str, list[np.ndarray]] = {file: [] for file in contents}
    for name, rows in placed.items():
        file = sections[name].file
        chosen[file].append(rows[tiles(contents[file].coordinates[rows], share, rng)])
    logger.info(f"Sampling up to {share:,} spots of each of {len(sizes):,} sections.")
    return {file: pick(contents[file].places, np.concatenate(rows)) for file, rows in chosen.items()}


def read_sample(
    sections: Mapping[str, Section],
    contents: Mapping[str, Contents],
    picked: Mapping[str, Picked],
    space: Mapping[str, Any],
    mods: list[str],
    join: str,
    client: Any,
) -> MuData:
    """The picked rows as one object. `space` has the keys of `tl.praga` that describe space."""
    paths = {own.file: own.path for own in sections.values()}
    names: dict[str, dict[str | None, str]] = {file: {} for file in picked}
    for name, section in sections.items():
        names[section.file][section.library] = name
    read = for_each(read_rows, {file: (paths[file], rows) for file, rows in picked.items()}, client)
    arguments = {file: (paths[file], read.pop(file), contents[file].library_key) for file in picked}
    parts = for_each(lambda _, own, key: _checked(own, {**space, "library_key": key}), arguments, None)
    sample = join_sections(parts, space["library_key"], join)
    known = {slots.LONE_MODALITY}.union(*(part.all_mods for part in parts.values()))
    if apart := [name for name in sample.mod if name not in known and (not mods or name in mods)]:
        raise ValueError(
            f"The modalities {some(apart)} have their own features in each file, so one model cannot label "
            "all files by them. Count the same features in each file, or choose the others with `mods=`."
        )
    column = pd.concat([_named(file, parts[file], contents[file], names[file]) for file in parts])
    for holder in (sample, *sample.mod.values()):
        holder.obs[space["library_key"]] = pd.Categorical(column.reindex(holder.obs_names), list(sections))
    if key := space["connectivity_key"]:
        graph = sp.block_diag([part.data.obsp[key] for part in parts.values()], format="csr")
        rows = column.index.get_indexer(sample.obs_names)
        sample.obsp[key] = graph[rows][:, rows]
    return sample


def equal_share(sizes: np.ndarray, total: int) -> int:
    """The most that each section may give for `total` in all, where smaller ones give all they have."""
    ordered = np.sort(sizes)
    shares = (total - (ordered.cumsum() - ordered)) // np.arange(len(ordered), 0, -1)
    return int(shares[shares < ordered][0] if (shares < ordered).any() else ordered[-1])


def tiles(coordinates: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` rows or a few more, in tiles that are spread over the section. No part of it is favoured.

    The section is cut into equally large regions, and each region gives one tile, from a random place.
    """
    if len(coordinates) <= count:
        return np.arange(len(coordinates))
    chosen, n_tiles = [], max(1, round(count / _TILE))
    for region in _cut(np.lexsort(coordinates.T), coordinates, n_tiles):
        chosen.append(_tile(region, coordinates, -(-count // n_tiles), rng))
    return np.concatenate(chosen)


def _tile(rows: np.ndarray, coordinates: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Go into one side of a cut at random, by its share of the rows, until `size` rows are left."""
    while (n_tiles := len(rows) // size) > 1:
        sides = _sides(rows, coordinates, (n_tiles // 2) / n_tiles)
        rows = sides[int(rng.integers(len(rows)) >= len(sides[0]))]
    return _along(rows, coordinates)[:: rng.choice([-1, 1])][:size]


def _cut(rows: np.ndarray, coordinates: np.ndarray, n_parts: int) -> list[np.ndarray]:
    """Equally large, compact parts."""
    if n_parts == 1:
        return [rows]
    first, second = _sides(rows, coordinates, (half := n_parts // 2) / n_parts)
    return _cut(first, coordinates, half) + _cut(second, coordinates, n_parts - half)


def _sides(rows: np.ndarray, coordinates: np.ndarray, share: float) -> list[np.ndarray]:
    return np.split(_along(rows, coordinates), [round(share * len(rows))])


def _along(rows: np.ndarray, coordinates: np.ndarray) -> np.ndarray:
    """The rows in order along their longest side."""
    points = coordinates[rows]
    return rows[np.argsort(points[:, np.ptp(points, axis=0).argmax()], kind="stable")]


def _checked(parts: Parts, space: Mapping[str, Any]) -> Dataset:
    """A file's part of the sample, with its coordinates and graph on the object itself."""
    dataset = Dataset(data := assembled(parts))
    spots_of(dataset, [], space["spatial_key"], space["library_key"])  # refuses sections that overlap
    data.obsm[space["spatial_key"]] = dataset.coordinates(space["spatial_key"])
    if key := space["connectivity_key"]:
        ends = dataset.edges(key)
        data.obsp[key] = sp.csr_matrix((np.ones(ends.shape[1], np.float32), ends), (data.n_obs,) * 2)
    data.uns.pop(slots.SECTIONS, None)
    return Dataset(data)


def _named(file: str, part: Dataset, contents: Contents, names: Mapping[str | None, str]) -> pd.Series:
    """The section of each of a file's sampled rows, under the name that the row has once it is joined."""
    own: Any = names.get(None) or part.groups(str(contents.library_key)).rename_categories(names)
    return pd.Series(own, part.obs_names + f":{file}", dtype=object)
