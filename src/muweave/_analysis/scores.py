"""Each observation's score for each gene set."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import scipy.sparse as sp

from .._blocks import Block, dense
from .._checks import extra, fits_in_memory
from .._data import Dataset
from .._data.rows import Rows
from .._features.modality import values_of
from .._features.table import moments
from .._log import some, warn
from .._stats.gene_sets import slopes
from .gene_sets import background_of, genes_of

_MOST_SETS = 3000  # an h5mu file cannot hold a much wider table
_BATCH = 2**24  # values that are made dense at once


def score_table(
    dataset: Dataset, pairs: pd.DataFrame, method: str, layer: str | None, sizes: tuple[int, float]
) -> pd.DataFrame:
    """The table that `tl.scores` stores."""
    if method != "ulm" and (pairs["weight"] < 0).any():
        raise ValueError(f"`method={method!r}` ignores weights, and some are negative. Use `method='ulm'`.")
    score = slopes if method == "ulm" else partial(_aucell, extra("decoupler", "decoupler").mt.aucell.func)
    name, genes = genes_of(dataset, pairs)
    values = values_of(dataset, mod := dataset.mods[name], layer)
    rows = values.table.measured(np.arange(len(mod.rows)))
    has_gaps = values.table.summary.n_missing > 0
    known = moments(values.blocks(rows, fenced=True) if has_gaps else values.table.blocks(rows))
    columns = np.flatnonzero(known.seen)
    gene = genes.reindex(values.table.var_names[columns]).to_numpy(object)
    background = background_of(gene, pairs, (sizes[0], min(sizes[1], len(set(gene)) - 1)), name)
    if (n_sets := len(background.terms)) > _MOST_SETS:
        raise ValueError(
            f"{n_sets:,} gene sets are more than the {_MOST_SETS:,} that can be stored. Pass fewer, such as "
            "those that `mw.tl.enrich` finds, or raise `min_size`."
        )
    if (terms := background.terms.str.replace("/", "_")).has_duplicates:  # an h5mu file cannot hold a "/"
        raise ValueError(
            f"Without '/', several sets are called {some(terms[terms.duplicated()])}. Rename one."
        )
    n_genes = len(background.genes)
    fits_in_memory(24 * n_sets * (n_genes + dataset.n_obs), "These scores", "Pass fewer gene sets.")

    # Features of one gene are averaged. The genes are shuffled, since a method of ranks breaks ties by order.
    order = background.genes[np.random.default_rng(0).permutation(n_genes)]
    place, members = order.get_indexer(gene), background.among(order)
    merge = sp.csr_array((1 / np.bincount(place)[place], (columns, place)), (len(known.seen), n_genes))
    is_merged, parts = n_genes < len(columns), []
    for block in values.blocks(rows, fenced=True):
        if has_gaps:
            block = np.where(np.isnan(block := dense(block)), known.mean, block)
        if is_merged or sp.issparse(block):
            parts.append(score(block @ merge, members))
        else:
            parts.append(score(block.take(columns[np.argsort(place)], axis=1), members))
    table = Rows(mod.rows[rows], dataset.n_obs).scatter(np.vstack(parts).astype(np.float32), np.nan)
    if n_left := np.isnan(table).all(axis=1).sum():
        warn(f"{n_left} of {dataset.n_obs} observations get no scores: they have no values in {name!r}.")
    return pd.DataFrame(table, dataset.obs_names, terms)


def _aucell(kernel: Callable, block: Block, members: sp.csr_array) -> np.ndarray:
    sets = [a.astype(np.int64) for a in (members.indices, members.indptr[:-1], np.diff(members.indptr))]
    step, parts = max(1, _BATCH // block.shape[1]), []
    for start in range(0, block.shape[0], step):
        x = np.ascontiguousarray(dense(block[start : start + step]), np.float64)
        with np.errstate(divide="ignore", invalid="ignore"):
            parts.append(np.where(np.ptp(x, axis=1, keepdims=True) > 0, kernel(x, *sets)[0], np.nan))
    return np.vstack(parts)
