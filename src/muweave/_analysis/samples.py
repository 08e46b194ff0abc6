"""The samples of a study, and what the cells of each add up to."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from .._checks import fits_in_memory
from .._data import Dataset, Modality
from .._features.values import Values
from .._stats.differential import Sums, group_sums
from .unscaled import depends_on_depth, unscaled_cells

_MOST_GROUPS = 500
_MOST_TYPES = 200


def present_groups(dataset: Dataset, name: str) -> pd.Categorical:
    """A column of labels, without those that no observation has."""
    groups = dataset.groups(name, used=True)
    if not 1 <= len(groups.categories) <= _MOST_GROUPS:
        raise ValueError(
            f"Column {name!r} has {len(groups.categories):,} different values. "
            f"Name a column of 1 to {_MOST_GROUPS} labels."
        )
    return groups


def samples_of(dataset: Dataset, sample_key: str) -> pd.Categorical:
    """Each observation's sample, with the samples in order of name."""
    samples = dataset.groups(sample_key, used=True)
    if not 1 <= len(samples.categories) <= dataset.n_obs / 2:
        raise ValueError(
            f"`sample_key={sample_key!r}` has {len(samples.categories):,} values among {dataset.n_obs:,} "
            "observations. Name the column of patients or animals, each of which has many cells or spots."
        )
    return samples.reorder_categories(sorted(samples.categories))


def joint_codes(first: np.ndarray, second: np.ndarray, n_second: int) -> np.ndarray:
    """One number for each pair of codes, or -1 where either is -1."""
    return np.where((first >= 0) & (second >= 0), first.astype(np.intp) * n_second + second, -1)


def cross_counts(first: np.ndarray, second: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """How many observations have each pair of codes."""
    codes = joint_codes(first, second, shape[1])
    return np.bincount(codes[codes >= 0], minlength=shape[0] * shape[1]).reshape(shape)


def by_sample(column: pd.Series, codes: np.ndarray, n_samples: int) -> pd.Series | None:
    """Each sample's value, or `None` if the column has two in any sample. Missing values do not count."""
    values = pd.factorize(column)[0]
    rows = np.flatnonzero((codes >= 0) & (values >= 0))
    example = np.full(n_samples, -1)
    example[codes[rows]] = rows
    if (values[rows] != values[example[codes[rows]]]).any():
        return None
    return pd.Series(pd.Series(column.array).array.take(example, allow_fill=True))


def summed_counts(sums: Sums) -> np.ndarray:
    """The totals, made up for cells in which a feature was not measured; NaN if it was in none."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.rint(sums.total * (sums.n.max(axis=-1, keepdims=True) / sums.n))


def pseudobulks(dataset: Dataset, layer: str | None) -> Iterator["Pseudobulk"]:
    """Each modality that holds values. A table of cells may have none, only annotations."""
    for mod in dataset.mods.values():
        held = (
            (layer is not None and layer in mod.adata.layers) or mod.adata.isbacked or mod.adata.X is not None
        )
        if held and 0 not in mod.adata.shape:
            source = Pseudobulk.of(mod, layer)
            if not source.values.table.summary.blank_rows.all():
                yield source


@dataclass(frozen=True)
class Pseudobulk:
    """A modality, to be added up over the observations of each sample and group."""

    mod: Modality
    values: Values

    @classmethod
    def of(cls, mod: Modality, layer: str | None = None) -> "Pseudobulk":
        """The modality's `.X`, or `layer` if it has that. Its rows are cells, with or without coordinates."""
        return cls(mod, unscaled_cells(mod, layer))

    @cached_property
    def holds(self) -> str:
        """What it holds: "shares" that sum to 1 in each row, as cell types do, "counts", or "values"."""
        table = self.values.table
        totals = table.summary.totals[table.summary.totals != 0]
        few = table.summary.whole or len(table.var_names) <= _MOST_TYPES
        if few and len(table.var_names) > 1 and table.summary.minimum >= 0 and np.allclose(totals, 1, 1e-2):
            return "shares"
        recovered = depends_on_depth(self.values) and self.values.has_counts
        return "counts" if recovered or self.values.reading.scale == "counts" else "values"

    def sums(self, codes: np.ndarray, shape: tuple[int, int]) -> Sums:
        """Samples x groups x features. Shares and counts are added as they are, the rest once normalised."""
        n_bins, n_features = shape[0] * shape[1], len(self.values.table.var_names)
        fits_in_memory(
            40.0 * n_bins * n_features,
            f"Adding up {n_features:,} features in {n_bins:,} groups of cells",
            "Choose modalities with `mods=`.",
        )
        codes = codes[self.mod.rows]
        rows = np.flatnonzero(codes >= 0)
        raw = {"shares": self.values.table.blocks, "counts": self.values.counts}.get(self.holds)
        blocks = raw(rows) if raw else self.values.blocks(rows, fenced=True)
        sums = np.zeros((4, n_bins, n_features))
        for block in blocks if len(rows) else []:
            bins, own = np.unique(codes[rows[: block.shape[0]]], return_inverse=True)
            part, rows = group_sums([block], own, len(bins), n_features), rows[block.shape[0] :]
            for whole, added in zip(sums, vars(part).values(), strict=True):
                whole[bins] += added
        return Sums(*sums.reshape(4, *shape, n_features))
