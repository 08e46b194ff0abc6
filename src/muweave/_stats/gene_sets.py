"""Tests of gene sets: over-representation, and the activity of sets with signed weights."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.special import stdtr
from scipy.stats import hypergeom

from .._blocks import Block, dense, entries, reduce_rows, with_entries
from .._log import some
from .permutation import false_discovery_rate


@np.errstate(divide="ignore", invalid="ignore")
def slopes(x: Block, members: sp.csr_array) -> np.ndarray:
    """Rows x sets: the t-value of the slope when a row is regressed on a set's weights; NaN if it is flat."""
    n, weights = x.shape[1], members.sum(axis=1)
    x = with_entries(x, values := entries(x).astype(np.float64, copy=False))
    total, squares = reduce_rows(x, values), reduce_rows(x, values * values)
    own, spread = squares - total**2 / n, members.power(2).sum(axis=1) - weights**2 / n
    scale = np.outer(np.where(own > 1e-12 * squares, own, np.nan), np.where(spread > 0, spread, np.inf))
    r = (dense(x @ members.T) - np.outer(total, weights) / n) / np.sqrt(scale)
    return r * np.sqrt(max(n - 2, 0) / np.maximum(1 - r**2, 1e-15))


@dataclass(frozen=True)
class Background:
    """The measured genes, and their weights in each set that holds them."""

    genes: pd.Index
    terms: pd.Index
    members: sp.csr_array

    @classmethod
    def of(cls, genes: Iterable[str], pairs: pd.DataFrame, min_size: int, max_size: float) -> "Background":
        """Keep the sets that have between `min_size` and `max_size` of the measured `genes`."""
        measured = pd.Index(sorted(set(genes)))
        column = measured.get_indexer(pairs["target"])
        row, terms = pd.factorize(pairs["source"][column >= 0], sort=True)
        cells, shape = (row, column[column >= 0]), (len(terms), len(measured))
        members = sp.csr_array((pairs["weight"].to_numpy()[column >= 0], cells), shape)
        members.data /= sp.csr_array((np.ones(len(row)), cells), shape).data  # a repeat's mean weight
        members.eliminate_zeros()
        sizes = np.diff(members.indptr)
        kept = np.flatnonzero((sizes >= min_size) & (sizes <= max_size))
        if not len(kept):
            raise ValueError(
                f"No gene set has from {min_size} to {max_size:g} of the {len(measured)} measured genes; the "
                f"sets have {some(np.unique(sizes)[::-1])}. Change `min_size` or `max_size`."
            )
        return cls(measured, terms[kept], members[kept])

    @property
    def sizes(self) -> np.ndarray:
        """The number of measured genes in each set."""
        return np.diff(self.members.indptr)

    def among(self, genes: pd.Index) -> sp.csr_array:
        """The sets' weights for these genes, in their order."""
        return self.members[:, self.genes.get_indexer(genes)].sorted_indices()

    def over_representation(self, markers: pd.Series) -> pd.DataFrame:
        """The hypergeometric test of each set; `markers` maps distinct genes to the names to show."""
        found, n = self.among(markers.index), len(self.genes)
        hits = np.diff(found.indptr)
        cases, case = np.unique(np.stack([hits, self.sizes]), axis=1, return_inverse=True)
        pvalue = hypergeom.sf(cases[0] - 1, n, cases[1], len(markers))[case.ravel()]
        shown = markers.to_numpy(object)[found.indices].tolist()
        table = pd.DataFrame(
            {
                "term": self.terms,
                "n_hits": hits,
                "n_markers": len(markers),
                "set_size": self.sizes,
                "n_background": n,
                "fold_enrichment": hits / max(len(markers), 1) / (self.sizes / n),
                "pvalue": pvalue,
                "fdr": false_discovery_rate(pvalue),
                "genes": [", ".join(shown[a:b]) for a, b in pairwise(found.indptr)],
            }
        )
        return table.sort_values("pvalue", kind="stable")

    def activity(self, statistic: np.ndarray, markers: pd.Series) -> pd.DataFrame:
        """The t-value of the slope when all genes' `statistic` is regressed on each set's weights.

        The hits are those of the `markers` that moved as the sign of the slope says.
        """
        n, score = len(self.genes), np.nan_to_num(slopes(statistic[None], self.members)[0])
        found, names = self.among(markers.index), markers.to_numpy(object)
        moved = found.data * statistic[self.genes.get_indexer(markers.index)][found.indices]
        hits = [
            names[found.indices[a:b][moved[a:b] * own > 0]]
            for own, (a, b) in zip(score, pairwise(found.indptr), strict=True)
        ]
        return self.scored(score, 2 * stdtr(max(n - 2, 1), -np.abs(score)), hits)

    def scored(self, score: np.ndarray, pvalue: np.ndarray, hits: list[np.ndarray]) -> pd.DataFrame:
        """The table of a test that has a sign, strongest first."""
        table = pd.DataFrame(
            {
                "term": self.terms,
                "score": score,
                "n_hits": [len(own) for own in hits],
                "set_size": self.sizes,
                "n_background": len(self.genes),
                "pvalue": pvalue,
                "fdr": false_discovery_rate(pvalue),
                "genes": [", ".join(own) for own in hits],
                "direction": np.where(score < 0, "down", "up"),
            }
        )
        return table.iloc[np.lexsort((-np.abs(score), pvalue))]
