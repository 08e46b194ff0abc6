"""The feature-barcode matrices of 10x Genomics."""

import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData
from mudata import MuData
from scipy.io import mmread

from .._data import build_mudata
from .._data.feature_types import columns_by_modality, isotypes
from .._data.frames import saveable
from .._files import open_text
from .._log import logger, some
from ._coordinates import split_coordinates
from ._layout import split
from ._names import made_unique, text_index
from ._text import unpacked


def find(folder: Path, endings: Iterable[str]) -> Path | None:
    """The entry with the earliest of these names, which may carry a prefix, as downloads from GEO do."""
    held = [path for path in folder.glob("*") if not path.name.startswith(".") and path.exists()]
    for ending in endings:
        found = [path for path in held if path.name == ending]
        found = found or [path for path in held if path.name.removesuffix(".gz").endswith(ending)]
        if len({path.name.removesuffix(".gz") for path in found}) > 1:
            raise ValueError(
                f"{str(folder)!r} holds several sections: {some(sorted(path.name for path in found))}. "
                "Give each a folder of its own, and join them with `mw.pp.concat`."
            )
        if found:
            return min(found)
    return None


def read_counts(path: Path) -> AnnData:
    """Every feature of an h5 file or an mtx folder, as sparse float32."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Variable names are not unique")
        adata = _read_mtx(path) if path.is_dir() else _read_h5(path)
    adata.X = sp.csr_matrix(adata.X, dtype=np.float32)
    if "feature_types" not in adata.var:
        adata.var["feature_types"] = "Gene Expression"
    return adata


def _read_h5(path: Path) -> AnnData:
    """An h5 file, as scanpy reads it. Importing scanpy takes longer than reading a section."""
    try:
        with unpacked(path) as name, h5py.File(name) as file:
            # Before Cell Ranger 3, each genome had a matrix of its own.
            if len(groups := [file["matrix"]] if "matrix" in file else list(file.values())) != 1:
                raise ValueError(f"it holds {some(file)} in place of one matrix")
            held = groups[0]
            index = np.int32 if held["data"].size < 2**31 else np.int64
            types = {"data": np.float32, "indices": index, "indptr": index}
            x = sp.csr_matrix(
                tuple(held[key].astype(kind)[:] for key, kind in types.items()), tuple(held["shape"][:][::-1])
            )
            obs = pd.DataFrame(index=text_index(held["barcodes"].asstr("utf-8")[:]))
            return AnnData(x, obs=obs, var=_features(held))
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise ValueError(
            f"Cannot read {path.name!r} as a 10x matrix ({error}). Download it again."
        ) from error


def _features(matrix: h5py.Group) -> pd.DataFrame:
    if "features" not in matrix:
        fields = {"name": matrix["gene_names"], "id": matrix["genes"]}
    else:
        fields = {
            key: x
            for key, x in matrix["features"].items()
            if isinstance(x, h5py.Dataset) and key != "_all_tag_keys"
        }
    var = pd.DataFrame(
        {key: x.asstr("utf-8")[:] if h5py.check_string_dtype(x.dtype) else x[:] for key, x in fields.items()}
    )
    var.index = text_index(var.pop("name"))
    ids = "probe_ids" if "gene_id" in var else "gene_ids"
    var = var.rename(columns={"id": ids, "gene_id": "gene_ids", "feature_type": "feature_types"})
    return var[sorted(var, key=lambda key: (key != "gene_ids", key != "feature_types"))]


def _read_mtx(folder: Path) -> AnnData:
    """An mtx folder. scanpy 1.11 refuses uncompressed files, and reads a gene called NA as missing."""
    matrix, barcodes, features = (
        find(folder, names) for names in (["matrix.mtx"], ["barcodes.tsv"], ["features.tsv", "genes.tsv"])
    )
    if not (matrix and barcodes and features):
        raise ValueError(f"{str(folder)!r} must hold matrix.mtx, barcodes.tsv and features.tsv.")
    with open_text(barcodes) as stream:
        obs = pd.DataFrame(index=text_index(stream.read().split()))
    with open_text(features) as stream:
        var = pd.DataFrame([row[:3] for row, _ in split(stream, "\t", features)])
    var.index = text_index(var.iloc[:, min(1, var.shape[1] - 1)])
    var = var.drop(columns=1, errors="ignore").rename(columns={0: "gene_ids", 2: "feature_types"})
    try:
        x = mmread(matrix, spmatrix=True).T
    except (ValueError, EOFError, OSError) as error:
        raise ValueError(f"Cannot read {matrix.name!r} ({error}). Download it again.") from error
    if x.shape != (len(obs), len(var)):
        raise ValueError(
            f"{matrix.name!r} has {x.shape[0]} barcodes and {x.shape[1]} features, but the files beside "
            f"it list {len(obs)} and {len(var)}. Use the three files of one run."
        )
    return AnnData(sp.csr_matrix(x, dtype=np.float32), obs=obs, var=var)


def flag_isotypes(adata: AnnData) -> None:
    """Set `var["isotype_control"]` from Space Ranger's tag, or else from the antibodies' names."""
    adata.var["isotype_control"] = flags = isotypes(adata.var)
    if flags.any():
        logger.info("Flagged the isotype controls %s.", some(adata.var_names[flags], 10))


def by_feature_type(adata: AnnData) -> dict[str, AnnData]:
    """One modality for each type of feature, without Xenium's controls."""
    columns = columns_by_modality(types := adata.var["feature_types"])
    if (is_control := ~np.any([np.zeros(adata.n_vars, bool), *columns.values()], axis=0)).any():
        logger.info("Dropped %d controls: %s.", is_control.sum(), some(types[is_control].unique()))
    mods = {}
    for mod, chosen in columns.items():
        var = adata.var[chosen].set_axis(made_unique(adata.var_names[chosen], f"Modality {mod!r}"))
        var = var.loc[:, (var != "").any()]
        x = adata.X if chosen.all() else adata.X[:, chosen]
        mods[mod] = AnnData(x, obs=adata.obs[[]], var=var.copy())
        if mod == "prot":
            flag_isotypes(mods[mod])
        logger.info("Modality %r: %d x %d.", mod, *x.shape)
    return mods


def placed(barcodes: pd.Index, positions: pd.DataFrame, path: Path) -> pd.DataFrame:
    """The rows of `positions` for these barcodes."""
    rows = positions.index.get_indexer(barcodes)
    if (rows < 0).any():
        raise ValueError(
            f"{(rows < 0).sum()} of {len(rows)} barcodes, such as {some(barcodes[rows < 0], 3)}, are not in "
            f"{path.name!r}, which has {some(positions.index, 3)}. Use the matrix and positions of one run."
        )
    return positions.iloc[rows]


def as_section(
    mods: Mapping[str, AnnData], positions: pd.DataFrame, path: Path, uns: Mapping[str, Any]
) -> MuData:
    """A MuData with the coordinates and the other columns of `positions`."""
    coordinates, obs = split_coordinates(positions, repr(path.name))
    return build_mudata(mods, obs=saveable(obs), obsm={"spatial": coordinates}, uns=uns)
