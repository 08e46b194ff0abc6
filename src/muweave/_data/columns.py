"""What we wrote into columns of `.obs`, so as to tell when the user has put their own data there."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from .dataset import Dataset
from .fingerprints import name_hashes


def snapshot(dataset: Dataset, name: str) -> dict[str, np.ndarray]:
    """A column's numbers, or the codes of its labels, beside a hash of each row's name."""
    column = dataset.data.obs[name]
    values = column.to_numpy(np.float32) if column.dtype.kind == "f" else pd.Categorical(column).codes.copy()
    return {"rows": name_hashes(dataset), "values": values}


def is_replaced(dataset: Dataset, name: str, then: Mapping[str, np.ndarray]) -> bool:
    """Whether a column holds anything new. Renaming, merging or blanking labels adds nothing."""
    rows, column = name_hashes(dataset), dataset.data.obs[name]
    same = np.array_equal(rows, then["rows"])
    at = np.arange(len(rows)) if same else pd.Index(then["rows"]).get_indexer(rows)
    known = (at >= 0) & column.notna().to_numpy()
    old, new = then["values"][at[known]], column[known]
    if old.dtype.kind == "f":
        return not np.allclose(old, pd.to_numeric(new.to_numpy(), errors="coerce"), rtol=1e-4, atol=1e-6)
    codes = pd.factorize(new)[0]
    name_of = np.zeros(int(old.max(initial=0)) + 2, codes.dtype)
    name_of[old] = codes
    return bool((name_of[old] != codes).any())
