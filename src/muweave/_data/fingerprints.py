"""Fingerprints of what a call read. Row order, storage and the names of groups have no effect on them."""

from typing import Any

import numpy as np
import pandas as pd

from .._blocks import entries, row_blocks, with_entries
from . import slots
from .dataset import Dataset, Modality, Source


def fingerprint(dataset: Dataset, source: Source, *, by_row: bool = False) -> dict[str, np.ndarray]:
    """The `hashes` of a source: one in all, one `by_row`, or one for each group, with the groups' `names`."""
    rows, (kind, name, *rest) = name_hashes(dataset), source
    if kind == "groups":
        groups = dataset.groups(name)
        hashes = np.zeros(len(groups.categories) + 1, np.uint64)
        np.add.at(hashes, groups.codes, rows)
        return {"hashes": hashes[hashes > 0], "names": np.array([*groups.categories, ""], object)[hashes > 0]}
    if kind == "matrix":
        mod = dataset.only(name).mods[name]
        rows = rows[mod.rows] + _matrix(mod, *rest)
    elif kind == "column":
        column = dataset.column(name)
        values = column.astype(float) if column.dtype.kind in "biuf" else column.astype(object).map(str)
        rows = rows + _hash(values.to_numpy()) * column.notna().to_numpy()
    elif kind == "coordinates":
        rows = (
            rows + pd.util.hash_pandas_object(pd.DataFrame(dataset.coordinates(name)), index=False).to_numpy()
        )
    else:
        rows = rows[:0]  # another result, whose own sources stand for it
    return {"hashes": _hash(rows).astype(np.uint32) if by_row else _hash(rows).sum(keepdims=True)}


def name_hashes(dataset: Dataset) -> np.ndarray:
    """A hash of each observation's name."""
    if (key := (id(dataset.data), None)) not in dataset.cache:
        dataset.cache[key] = _hash(np.asarray(dataset.obs_names, dtype=object))
    return dataset.cache[key]


def _matrix(mod: Modality, rep: str) -> np.ndarray:
    """Each row's sum of its values' bits times their features' hashes: the same on any machine."""
    x, adata = mod.matrix(rep), mod.adata
    named = rep == "X" or rep not in adata.obsm
    weights = _hash(mod.var_names if named else np.arange(x.shape[1])) | np.uint64(1)
    if (key := (id(adata), rep)) not in mod.cache:
        blocks = (with_entries(block, entries(block).view(np.uint32)) for block in row_blocks(x))
        sums = [
            np.einsum("ij,j->i", b, weights) if isinstance(b, np.ndarray) else b @ weights for b in blocks
        ]
        mod.cache[key] = np.concatenate(sums)
    declared = sorted(
        (key, str(v)) for key, v in adata.uns.get(slots.READING, {}).items() if key != "settled"
    )
    base = adata.uns["log1p"].get("base") or np.e if "log1p" in adata.uns else 0
    about = f"{declared} {float(base)} {sorted(mod.var_names[mod.controls])}" if named else ""
    return mod.cache[key] + weights.sum() + _hash(np.array([about], object))


def _hash(values: Any) -> np.ndarray:
    return pd.util.hash_array(values, categorize=False)
