"""Matching identifiers between files."""

import warnings
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
import pandas as pd
from anndata.utils import make_index_unique

from .._log import logger, some
from ._barcodes import describe

_ONE_SEPARATOR = str.maketrans("._ ", "---")
# What spreadsheets, HTSeq and STAR add to a table
_SUMMARIES = frozenset(
    {
        *("total", "totals", "grand total", "sum", "mean", "average", "median", "stdev", "stddev"),
        *("__no_feature", "__ambiguous", "__too_low_aqual", "__not_aligned", "__alignment_not_unique"),
        *("n_unmapped", "n_multimapping", "n_nofeature", "n_ambiguous"),
    }
)


def text_index(names: Iterable[object]) -> pd.Index:
    """Names as an index of text."""
    return pd.Index([str(name) for name in names])


def summaries(names: pd.Index | pd.Series, source: str) -> np.ndarray:
    """Which names stand for a total or an average, and not for a sample or a feature."""
    found = np.asarray(
        names.isin([name for name in names.unique() if name.lower().rstrip(":") in _SUMMARIES])
    )
    if found.any():
        logger.info("%s: dropped the summaries %s.", source, some(names[found]))
    return found


def loosely(names: Iterable[str]) -> pd.Index:
    """Names to compare: in lower case, with one separator, and without the X that R puts before a digit."""
    plain = (name.casefold().translate(_ONE_SEPARATOR) for name in names)
    return pd.Index([name[1:] if name[:1] == "x" and name[1:2].isdecimal() else name for name in plain])


def overlap(ours: Iterable[str], theirs: Iterable[str]) -> float:
    """The share of the shorter list that is also in the other, however patients are spelled."""
    a, b = (_patients(tuple(names)) for names in (ours, theirs))
    return len(a & b) / max(min(len(a), len(b)), 1)


@lru_cache(maxsize=8)  # each axis of each matrix is held against many columns
def _patients(names: tuple[str, ...]) -> frozenset[str]:
    return frozenset(loosely(describe(names)["patient"])) - {""}


def respelled(names: pd.Index, known: pd.Index, what: str) -> pd.Index:
    """The names, spelled as in `known` where just one known name is another spelling of them."""
    new, unclaimed = ~names.isin(known), known[~known.isin(names)]
    if not new.any() or unclaimed.empty:
        return names
    spelling = pd.Series(np.asarray(unclaimed), loosely(unclaimed))
    spelling = spelling[~spelling.index.duplicated(keep=False)]
    own = names[new].unique()
    keys = loosely(own)
    found = pd.Series(spelling.reindex(keys).to_numpy(), own)[~keys.duplicated(keep=False)].dropna()
    if len(found):
        logger.info("%s: matched %d names such as %r to %r.", what, len(found), found.index[0], found.iloc[0])
    changes = found.to_dict()
    return text_index(changes.get(name, name) for name in names)


def made_unique(names: Iterable[str], what: str) -> pd.Index:
    """Feature names in which repeats get '-1', '-2', ..., as in scanpy, so that none is lost."""
    index = text_index(names)
    if not index.is_unique:
        logger.info("%s: numbered %d repeated names.", what, index.duplicated().sum())
    with warnings.catch_warnings(action="ignore"):  # about names that end in '-1' already
        return make_index_unique(index)
