"""Some rows of an object in an h5ad or h5mu file or a zarr store. All three have one layout."""

import warnings
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, TypeAlias
from uuid import uuid4

import h5py
import mudata
import numpy as np
import pandas as pd
import zarr
from anndata import AnnData
from anndata.io import read_elem, sparse_dataset

from .._blocks import take_rows
from .._log import some
from . import slots
from .building import build_mudata, quiet_mudata
from .dataset import Data, Dataset
from .files import READERS, read_whole, write_whole

# Sorted row numbers in a file: of the object under `None`, and of each modality under its name.
Picked: TypeAlias = Mapping[str | None, np.ndarray]
# The object's own annotations and its modalities, likewise. A MuData itself cannot be sent from a worker.
Parts: TypeAlias = Mapping[str | None, AnnData]

ZARR = ".zarr"


def suffix_of(path: Path) -> str | None:
    """The suffix of the path's format, if that is one of the three. A store may have any name."""
    if path.is_dir():
        return ZARR if (path / "zarr.json").exists() or (path / ".zgroup").exists() else None
    return path.suffix.lower() if path.suffix.lower() in READERS else None


def read_all(path: Path) -> Data:
    """The whole object, in memory."""
    if suffix_of(path) != ZARR:
        return read_whole(path)
    with _opened(path), quiet_mudata():
        return mudata.read_zarr(path)


def write_all(data: Data, path: Path, staging: Path) -> None:
    """Write in `staging` and then rename, so that `path` is either whole or absent."""
    if path.suffix != ZARR:
        write_whole(data, path, staging)
        return
    with quiet_mudata(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*zarr")  # about the format of later releases
        mudata.write_zarr(draft := staging / uuid4().hex, data)
    if not path.exists():  # it does if a worker died after this step, and the job is done again
        draft.replace(path)


def obs_names(path: Path) -> pd.Index:
    """The names of the object's rows."""
    with _opened(path) as root:
        return _frame(root["obs"], None, []).index


def outline(path: Path, column: str | None, spatial_key: str | None) -> tuple[Dataset, Picked]:
    """The object with nothing but its coordinates and its column of sections, and its rows' `places`.

    These are each row's number in the file's object and in each of its modalities, or -1.
    """
    with _opened(path) as root:
        uns = {key: read_elem(x) for key, x in _entries(root, "uns", [slots.SECTIONS]).items()}
        columns = {own for name in [column, *uns.values()] if name for own in (name, name.partition(":")[2])}
        frames, obsm = {}, {}
        for name, group in _holders(root).items():
            frames[name] = _frame(group["obs"], None, columns)
            obsm[name] = {key: read_elem(x) for key, x in _entries(group, "obsm", [spatial_key]).items()}
            if frames[name].index.equals(frames[None].index):  # one copy of millions of names will do
                frames[name].index = frames[None].index
    for frame in frames.values():
        if not frame.index.is_unique:
            repeated = some(frame.index[frame.index.duplicated()].unique())
            raise ValueError(f"It repeats observation names, such as {repeated}. Make the names unique.")
    parts = {name: AnnData(obs=frames[name], obsm=obsm[name], uns=uns) for name in frames}
    dataset = Dataset(assembled(parts))
    return dataset, {name: frame.index.get_indexer(dataset.obs_names) for name, frame in frames.items()}


def pick(places: Picked, rows: np.ndarray) -> Picked:
    """Where some rows of an `outline` with these `places` lie in its file."""
    return {name: np.sort(own[rows][own[rows] >= 0]) for name, own in places.items()}


def read_rows(path: Path, picked: Picked, *, image: str | None = None) -> Parts:
    """Some rows with all that is stored of them but `.raw`. Of `uns["spatial"]`, only `image` is read."""
    with _opened(path) as root:
        return {name: _part(group, picked[name], image) for name, group in _holders(root).items()}


def assembled(parts: Parts) -> Data:
    """The object that the parts make."""
    whole, mods = parts[None], {name: part for name, part in parts.items() if name is not None}
    if not mods:
        return whole
    mdata = build_mudata(mods, obs=whole.obs, uns=whole.uns)
    if not mdata.obs_names.equals(whole.obs_names):
        whole = whole[mdata.obs_names].copy()
    for slot in ("obsm", "obsp"):
        for key, x in getattr(whole, slot).items():
            getattr(mdata, slot)[key] = x
    return mdata


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with nullcontext(zarr.open_group(path, mode="r")) if path.is_dir() else h5py.File(path) as root:
            if "tables" in root and "obs" not in root:
                raise KeyError("it holds a SpatialData, whose table lies at `<store>/tables/<name>`")
            yield root
    except (OSError, ValueError, KeyError, TypeError) as error:
        kind = "zarr store of a MuData or an AnnData" if path.is_dir() else f"{path.suffix} file"
        raise ValueError(f"Cannot read it ({error}). Check that it is a whole {kind}.") from error


def _holders(root: Any) -> dict[str | None, Any]:
    if "mod" not in root:
        return {None: root}
    mods = root["mod"]
    order = [name for name in mods.attrs.get("mod-order", []) if name in mods]
    return {None: root, **{name: mods[name] for name in dict.fromkeys([*order, *mods])}}


def _entries(group: Any, slot: str, keys: Collection[str | None] | None = None) -> dict[str, Any]:
    if slot not in group:
        return {}
    return {key: group[slot][key] for key in group[slot] if keys is None or key in keys}


def _part(group: Any, rows: np.ndarray, image: str | None) -> AnnData:
    uns = {key: read_elem(element) for key, element in _entries(group, "uns").items() if key != "spatial"}
    if image is not None and "uns" in group and (images := _entries(group["uns"], "spatial", [image])):
        uns["spatial"] = {image: read_elem(images[image])}
    obs, obsm = _frame(group["obs"], rows), {k: _rows(x, rows) for k, x in _entries(group, "obsm").items()}
    obsp = {key: _rows(x, rows)[:, rows] for key, x in _entries(group, "obsp").items()}
    if "mod" in group:  # `obsm` has a mask for each modality, which mudata makes anew
        obsm = {key: x for key, x in obsm.items() if key not in group["mod"]}
        return AnnData(obs=obs, obsm=obsm, obsp=obsp, uns=uns)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Variable names are not unique")
        return AnnData(
            _rows(group["X"], rows) if "X" in group else None,
            obs=obs,
            obsm=obsm,
            obsp=obsp,
            uns=uns,
            layers={key: _rows(x, rows) for key, x in _entries(group, "layers").items()},
            **{slot: read_elem(group[slot]) for slot in ("var", "varm", "varp") if slot in group},
        )


def _frame(element: Any, rows: np.ndarray | None, columns: Collection[str] | None = None) -> pd.DataFrame:
    if (
        element.attrs.get("encoding-version") != "0.2.0"
    ):  # before anndata 0.8, columns could not be read alone
        return read_elem(element).iloc[slice(None) if rows is None else rows]
    index = element.attrs["_index"]
    names = [name for name in element.attrs["column-order"] if columns is None or name in columns]
    read = {name: _rows(element[name], rows) for name in (index, *names)}
    labels = pd.Index(np.asarray(read[index], dtype=object), name=None if index == "_index" else index)
    return pd.DataFrame({name: read[name] for name in names}, index=labels)


def _rows(element: Any, rows: np.ndarray | None) -> Any:
    """Rows of an element, by its encoding in anndata's specification of the format."""
    if rows is None:
        return read_elem(element)
    match element.attrs.get("encoding-type", "array"):
        case "null":  # such as a missing `.X`
            return None
        case "array":
            return take_rows(element, rows)
        case "csr_matrix" | "csc_matrix":
            return take_rows(sparse_dataset(element), rows)
        case "dataframe":
            return _frame(element, rows)
        case "string-array":
            text = element.asstr() if isinstance(element, h5py.Dataset) else element
            return take_rows(text, rows).astype(object)
        case "categorical":
            levels, ordered = read_elem(element["categories"]), bool(element.attrs["ordered"])
            return pd.Categorical.from_codes(take_rows(element["codes"], rows), levels, ordered=ordered)
        case "nullable-integer" | "nullable-boolean" | "nullable-string-array":
            values = pd.array(_rows(element["values"], rows))
            values[take_rows(element["mask"], rows)] = None
            return values
    return read_elem(element)[rows]
