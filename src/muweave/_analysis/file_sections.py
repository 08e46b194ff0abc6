"""Which sections lie in some files, and where."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from .._checks import File, existing
from .._cluster import cause, run_each
from .._data import Data
from .._data.spots import require_few_sections
from .._data.stores import Picked, assembled, outline, pick, read_all, read_rows, suffix_of
from .._log import some

Paths: TypeAlias = File | Iterable[File] | Mapping[str, File]


@dataclass(frozen=True)
class Section:
    """A whole file, or the `picked` rows of one that have the same `library`."""

    file: str
    path: Path
    library: str | None = None
    picked: Picked | None = None

    def __str__(self) -> str:
        return f"{self.library!r} of " * (self.library is not None) + repr(str(self.path))

    def read(self, *, image: bool = False) -> Data:
        """The section in memory. One of several in a file has its `image` only on request."""
        if self.picked is None:
            return read_all(self.path)
        return assembled(read_rows(self.path, self.picked, image=self.library if image else None))


@dataclass(frozen=True)
class Contents:
    """A file's rows: where they lie in it, their sections, and their coordinates if these were asked for."""

    places: Picked
    library_key: str | None
    libraries: pd.Categorical | None
    coordinates: np.ndarray

    def members(self) -> dict[str | None, np.ndarray]:
        """The rows of each library, or all of them under `None` if the file is one section."""
        if self.libraries is None or len(self.libraries.categories) < 2:
            return {None: np.arange(len(self.places[None]))}
        rows = pd.Series(self.libraries.codes).groupby(self.libraries.codes).indices
        return {name: rows[code] for code, name in enumerate(self.libraries.categories)}


def named_files(paths: Paths) -> dict[str, Path]:
    """Each file by its name. Paths are absolute, since a worker may run in another folder."""
    if isinstance(paths, Mapping):
        named = [(str(name), path) for name, path in paths.items()]
    else:
        listed = [paths] if isinstance(paths, str | PathLike) else list(paths)
        if not all(isinstance(path, str | PathLike) for path in listed):
            raise TypeError(
                "`paths` must be paths of files. `mw.tl.praga` and `mw.tl.ingest` take an object in memory."
            )
        named = [(Path(path).stem, path) for path in listed]
    if not named:
        raise ValueError("`paths` is empty. Check the pattern that listed the files.")
    files = {name: existing(path).absolute() for name, path in named}
    if others := [path for path in files.values() if not suffix_of(path)]:
        raise ValueError(
            f"Expected h5mu or h5ad files or zarr stores, not {some(others)}. List a folder's files with "
            "`Path(folder).glob('*.h5mu')`, and save other formats as h5mu with `mw.read` first."
        )
    folded = pd.Index([name.casefold() for name, _ in named])  # as some file systems do
    if not folded.is_unique:
        alike = [path for (_, path), same in zip(named, folded.duplicated(keep=False), strict=True) if same]
        raise ValueError(
            f"The files {some(alike)} give sections of one name. Name each, as in `{{'A1': path, ...}}`."
        )
    return files


def survey(path: Path, *, library_key: str | None, spatial_key: str | None = None) -> Contents:
    """What a file holds, without its values. It need not have the column `library_key`."""
    (dataset, places), libraries = outline(path, library_key, spatial_key), None
    if not (library_key and dataset.has_column(library_key)):
        library_key = dataset.library_key
    if library_key:
        libraries = dataset.groups(library_key).remove_unused_categories()
        require_few_sections(library_key, len(libraries.categories), max(1, dataset.n_obs / 2))
    coordinates = np.empty((0, 2)) if spatial_key is None else dataset.coordinates(spatial_key)
    return Contents(places, library_key, libraries, coordinates)


def for_each(job: Callable[..., Any], arguments: Mapping[str, tuple], client: Any) -> dict[str, Any]:
    """`job` on each path or section, which is its first argument. The first failure stops them all."""
    found = {}
    with closing(run_each(job, arguments, client)) as outcomes:
        for name, outcome in outcomes:
            if isinstance(outcome, Exception):
                what = own if isinstance(own := arguments[name][0], Section) else repr(str(own))
                raise ValueError(f"Could not use {what}: {cause(outcome)}") from outcome
            found[name] = outcome
    return {name: found[name] for name in arguments}


def sections_of(files: Mapping[str, Path], contents: Mapping[str, Contents]) -> dict[str, Section]:
    """Each section under its file's name or its library's, or under both where those recur."""
    found = []
    for file, path in files.items():
        for library, rows in (contents[file].members() if file in contents else {None: None}).items():
            picked = None if library is None or rows is None else pick(contents[file].places, rows)
            found.append(Section(file, path, library, picked))
    names = [own.file if own.library is None else own.library for own in found]
    if len(set(names)) < len(names):
        names = [own.file if own.library is None else f"{own.file}_{own.library}" for own in found]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"Several sections are named {some(repeated)}. Rename files, as in `{{'A': path}}`.")
    return dict(zip(names, found, strict=True))
