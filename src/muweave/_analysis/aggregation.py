"""A spatial study as a cohort: each sample's domain shares, contacts, pseudobulk and annotations."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._data import Dataset
from .._data.ledger import entries
from .._data.units import FIELDS, RUNS, SECTIONS, named_as
from .._log import logger, some
from .._stats.adjacency import contacts, sections_of, touching
from .samples import Pseudobulk, by_sample, cross_counts, joint_codes, summed_counts

_CONTINUOUS = {"kind": "continuous", "scale": "continuous"}
_FEWEST_SAMPLES = 3


@dataclass(frozen=True)
class Omic:
    """Samples x features, and what they hold."""

    values: pd.DataFrame
    reading: dict[str, Any]

    @property
    def informative(self) -> bool:
        """Whether a feature that most of its samples have varies among them, as subtyping requires."""
        known = self.values.loc[:, self.values.count() >= max(_FEWEST_SAMPLES, len(self.values) / 2)]
        return bool((known.max() > known.min()).any())


@dataclass(frozen=True)
class Study:
    """The `groups` and `samples` of a dataset. A group of under `min_obs` observations counts as absent."""

    dataset: Dataset
    groups: pd.Categorical
    samples: pd.Categorical
    min_obs: int

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of samples and of groups."""
        return len(self.samples.categories), len(self.groups.categories)

    @cached_property
    def counts(self) -> np.ndarray:
        """The observations of each sample and group."""
        return cross_counts(self.samples.codes, self.groups.codes, self.shape)

    def _omic(self, values: np.ndarray, names: Any, reading: dict[str, Any], n_obs: np.ndarray) -> Omic:
        """The samples that have observations and any value."""
        kept = (n_obs > 0) & ~np.isnan(values).all(axis=1)
        table = pd.DataFrame(values.astype(np.float32), self.samples.categories, pd.Index(names).map(str))
        return Omic(table[kept], {**reading, "observations": "patients", "zeros": "measured"})

    def shares(self) -> Omic:
        """Each group's share of a sample."""
        sizes = self.counts.sum(axis=1)
        return self._omic(self.counts / sizes.clip(1)[:, None], self.groups.categories, _CONTINUOUS, sizes)

    def contacts(self, spatial_key: str, library_key: str | None) -> Omic:
        """For each two groups, log2 of how much more often they touch than by chance in their sections."""
        dataset, n_groups = self.dataset, self.shape[1]
        # Dividing a section loses a few contacts at the cut, while joining two would make false ones.
        keys = [library_key] if library_key else named_as(dataset.data.obs, SECTIONS, RUNS, FIELDS)
        logger.info("Counting contacts within each sample%s.", f" and each of {some(keys)}" * bool(keys))
        parts = [self.samples.codes, *(pd.factorize(dataset.column(key))[0] for key in keys)]
        sections = pd.DataFrame(parts[0]).groupby(parts).ngroup().to_numpy()
        points = dataset.coordinates(spatial_key)
        rows = dataset.by_name[((self.samples.codes >= 0) & np.isfinite(points[:, 0]))[dataset.by_name]]
        rows = rows[np.argsort(sections[rows], kind="stable")]
        found = np.zeros((self.shape[0], 2, n_groups, n_groups))
        for own in (rows[section] for section in sections_of(sections[rows])):
            labels, edges = self.groups.codes[own].astype(np.intp), touching(points[own], 0 * own)
            edges = edges[:, (labels[edges] >= 0).all(axis=0)]
            found[self.samples.codes[own[0]]] += contacts(labels, edges, n_groups)
        first, second = np.triu_indices(n_groups)
        observed, expected = found[:, 0, first, second], found[:, 1, first, second]
        present = self.counts >= self.min_obs
        known = present[:, first] & present[:, second] & (expected > 0)
        names = self.groups.categories[first] + " | " + self.groups.categories[second]
        values = np.where(known, np.log2((observed + 1) / (expected + 1)), np.nan)
        return self._omic(values, names, _CONTINUOUS, self.counts.sum(axis=1))

    def by_group(self, source: Pseudobulk) -> Iterator[tuple[str, Omic]]:
        """For each group, the modality's summed counts, or else its means, in the samples that have it."""
        sums = source.sums(joint_codes(self.samples.codes, self.groups.codes, self.shape[1]), self.shape)
        reading = dict[str, Any](_CONTINUOUS)
        if source.holds == "counts":
            reading = {"kind": source.values.reading.kind, "scale": "counts"}
        elif source.holds == "values" and (base := source.values.log_base):
            reading = {"kind": source.values.reading.kind, "scale": "log", "log_base": float(base)}
        counts = summed_counts(sums)
        for code, group in enumerate(self.groups.categories):
            n, total = sums.n[:, code], sums.total[:, code]
            with np.errstate(invalid="ignore"):
                values = counts[:, code] if source.holds == "counts" else total / n
            sizes = n.max(axis=1).astype(int)
            yield (
                group,
                self._omic(values, source.values.table.var_names, reading, sizes * (sizes >= self.min_obs)),
            )

    def _columns(self) -> Iterator[tuple[str, pd.Series]]:
        """The object's own columns and then its modalities', without the prefix that mudata may give them."""
        obs, mods = self.dataset.data.obs, self.dataset.mods.values()
        pulled = {f"{mod.name}:{name}" for mod in mods for name in mod.adata.obs}
        yield from ((name, column) for name, column in obs.items() if name not in pulled)
        for mod in mods:
            for name in mod.adata.obs.columns.difference(obs.columns):
                yield name, mod.adata.obs[name].reindex(self.dataset.obs_names)

    def annotations(self, groupby: str) -> pd.DataFrame:
        """The columns of `.obs` that are constant within samples, but for our own results."""
        ours = {name for entry in entries(self.dataset.data).values() for _, name in entry.slots}
        columns = {}
        for name, column in self._columns():
            if name != groupby and name not in ours and name not in columns:
                values = by_sample(column, self.samples.codes, self.shape[0])
                if values is not None and values.notna().any():
                    columns[name] = values.infer_objects()
        return pd.DataFrame(columns, index=range(self.shape[0])).set_axis(self.samples.categories)
