"""What we wrote into `.obs`, `.obsm` and `.obsp`, to tell when the user has put their own data there."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from . import slots
from .dataset import Dataset
from .fingerprints import name_hashes

_ROWS = 128  # of an array, which is replaced as a whole
_ODD = np.uint64(0x9E3779B97F4A7C15)


def snapshot(dataset: Dataset, name: str) -> dict[str, np.ndarray]:
    """A column's numbers, or the codes of its labels, beside a hash of each row's name."""
    column = dataset.data.obs[name]
    values = column.to_numpy(np.float32) if column.dtype.kind == "f" else pd.Categorical(column).codes.copy()
    return {"rows": name_hashes(dataset), "values": values}


def is_replaced(dataset: Dataset, name: str, then: Mapping[str, np.ndarray]) -> bool:
    """Whether a column holds anything new. Rounding adds nothing, nor do renamed, merged or blank labels."""
    rows, column = name_hashes(dataset), dataset.data.obs[name]
    same = np.array_equal(rows, then["rows"])
    at = np.arange(len(rows)) if same else pd.Index(then["rows"]).get_indexer(rows)
    known = (at >= 0) & column.notna().to_numpy()
    old, new = then["values"][at[known]], column[known]
    if old.dtype.kind == "f":
        return not _same_or_rounded(old, pd.to_numeric(new.to_numpy(), errors="coerce").astype(float))
    codes = pd.factorize(new)[0]
    name_of = np.zeros(int(old.max(initial=0)) + 2, codes.dtype)
    name_of[old] = codes
    return bool((name_of[old] != codes).any())


def array_snapshot(dataset: Dataset, slot: tuple[str, str]) -> dict[str, np.ndarray]:
    """Some `rows` of an array or a graph, by the hashes of their names, with their `cells` and `values`."""
    hashes = name_hashes(dataset)
    rows = np.sort(np.partition(hashes, min(_ROWS, len(hashes)) - 1)[:_ROWS])
    return {"rows": rows, **_cells(dataset, slot, rows)}


def is_array_replaced(dataset: Dataset, slot: tuple[str, str], then: Mapping[str, np.ndarray]) -> bool:
    """Whether an array holds anything new. Dropping rows, edges or the last columns adds nothing."""
    try:
        now = _cells(dataset, slot, then["rows"])
    except (TypeError, ValueError):  # it holds more than numbers
        return True
    at = pd.Index(then["cells"]).get_indexer(now["cells"])
    if (at >= 0).all() and _same_or_rounded(then["values"][at], now["values"]):
        return False
    # Components that passed for the user's would be used without a word, however stale.
    return slot != ("obsm", slots.FEATURES) or not _renumbered(dataset, dataset.data.obsm[slot[1]], then)


def _renumbered(dataset: Dataset, x: Any, then: Mapping[str, np.ndarray]) -> bool:
    """Whether one of our rows now stands under another name, as after filtering and `reset_index`."""
    if not isinstance(x, np.ndarray) or x.ndim != 2 or x.dtype.kind != "f" or x.shape[1] < 2:
        return False
    cells = then["rows"][:, None] * _ODD + np.arange(x.shape[1], dtype=np.uint64)
    old = np.append(then["values"], np.nan)[pd.Index(then["cells"]).get_indexer(cells.ravel())]
    old = old.reshape(cells.shape)
    rows = np.flatnonzero(np.isin(x[:, 0], old[:, 0]))
    found = (name_hashes(dataset)[rows[(x[rows] == own).all(axis=1)]] for own in old)
    return any(len(now) == 1 and now[0] != name for now, name in zip(found, then["rows"], strict=True))


def _cells(dataset: Dataset, slot: tuple[str, str], wanted: np.ndarray) -> dict[str, np.ndarray]:
    """The numbers other than 0 in the `wanted` rows. A graph's columns go by name too."""
    (attr, name), hashes = slot, name_hashes(dataset)
    rows, x = np.flatnonzero(pd.Index(hashes).isin(wanted)), getattr(dataset.data, attr)[name]
    if sp.issparse(x):
        part = sp.coo_array(x.tocsr()[rows])
        part.sum_duplicates()
    else:
        values = np.asarray(x.iloc[rows] if isinstance(x, pd.DataFrame) else x[rows], np.float32)
        part = sp.coo_array(values.reshape(len(rows), int(np.prod(x.shape[1:]))))
    # `MuData.update` gives the edges of new observations -1 or NaN.
    known = part.data > 0 if attr == "obsp" else np.isfinite(part.data) & (part.data != 0)
    columns = hashes[part.col] if attr == "obsp" else part.col.astype(np.uint64)
    cells = (hashes[rows][part.row] * _ODD + columns)[known]
    return {"cells": np.sort(cells), "values": part.data[known][np.argsort(cells)].astype(np.float32)}


def _same_or_rounded(old: np.ndarray, new: np.ndarray) -> bool:
    """Whether numbers differ by no more than half precision, or rounding to some decimals, makes them."""
    step = next((10.0**-d for d in range(6) if np.allclose(new, new.round(d), rtol=1e-6, atol=0)), 0)
    return np.allclose(old, new, rtol=1e-3, atol=1e-6 + step / 2)
