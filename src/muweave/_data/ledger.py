"""Which results are ours, and whether they still describe the data.

A `Dataset` notes each source that a call reads. `store` enters their fingerprints, and the slots that it
wrote, in `uns["muweave"]`. So no function lists what its result depends on.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from . import slots, unlisted
from .columns import array_snapshot, is_array_replaced, is_replaced, snapshot
from .dataset import Data, Dataset, Source
from .fingerprints import fingerprint

_GROUP_COLUMNS = ("group", "group1", "group2", "reference")
_CHANGED = {"matrix": "values or observations of modality", "groups": "groups in", "column": "values in"}


@dataclass(frozen=True)
class Entry:
    """A result's slots, as (attribute, name), and its sources' fingerprints.

    A result that is `by_row`, such as a fit, also holds for any subset of the observations. `columns` are
    the snapshots of what it wrote to `.obs`, and `arrays` of that in `.obsm` and `.obsp`.
    """

    slots: list[tuple[str, str]]
    sources: dict[Source, Mapping[str, np.ndarray]]
    by_row: bool = False
    columns: Mapping[str, Mapping[str, np.ndarray]] = field(default_factory=dict)
    arrays: Mapping[str, Mapping[str, np.ndarray]] = field(default_factory=dict)

    @classmethod
    def of(cls, dataset: Dataset, written: Iterable[tuple[str, str]], *, by_row: bool) -> "Entry":
        """The entry of a result that came from what was read of `dataset`."""
        used = sorted((source for source in dataset.used if source[0] == "matrix" or not by_row), key=str)
        return cls([], {s: fingerprint(dataset, s, by_row=by_row) for s in used}, by_row).plus(
            dataset, written
        )

    def plus(self, dataset: Dataset, written: Iterable[tuple[str, str]]) -> "Entry":
        """The entry with these slots too, as they are now."""
        written = list(written)
        columns = {
            name: snapshot(dataset, name)
            for attr, name in written
            if attr == "obs" and name in dataset.data.obs
        }
        arrays = {
            f"{attr} {name}": array_snapshot(dataset, (attr, name))
            for attr, name in written
            if attr in ("obsm", "obsp") and name in getattr(dataset.data, attr)
        }
        return replace(
            self,
            slots=list(dict.fromkeys([*self.slots, *written])),
            columns={**self.columns, **columns},
            arrays={**self.arrays, **arrays},
        )

    def lost(self, dataset: Dataset, slot: tuple[str, str]) -> bool:
        """Whether this is a slot that we wrote, and that the user has since filled with their own data."""
        attr, name = slot
        if (then := self.arrays.get(f"{attr} {name}")) and name in getattr(dataset.data, attr):
            return is_array_replaced(dataset, slot, then)
        held = attr == "obs" and name in self.columns and name in dataset.data.obs
        return held and is_replaced(dataset, name, self.columns[name])

    def record(self) -> dict[str, Any]:
        """The entry as `.uns` can save it."""
        sources = {str(i): {"source": json.dumps(s), **self.sources[s]} for i, s in enumerate(self.sources)}
        return {
            "slots": json.dumps(self.slots),
            "sources": sources,
            "by_row": self.by_row,
            "columns": dict(self.columns),
            "arrays": dict(self.arrays),
        }

    def change(self, dataset: Dataset) -> str | None:
        """What is no longer as it was, in words, if anything."""
        for source, then in self.sources.items():
            try:
                now = fingerprint(dataset, source, by_row=self.by_row)["hashes"]
            except ValueError:  # it is gone
                now = np.zeros(0)
            if not np.isin(now, then["hashes"]).all() or not (self.by_row or len(now) == len(then["hashes"])):
                return f"The {_CHANGED.get(source[0], source[0])} {source[1]!r}"
        return None

    def groupby(self, name: str) -> str | None:
        """The column that the result `name` is about. `k_fine_markers` is about `k_fine`, if it read that."""
        read = [source[1] for source in self.sources if source[0] in ("groups", "column")]
        return max((key for key in read if name.startswith(slots.of(key, ""))), key=len, default=None)

    def renamed(self, dataset: Dataset, name: str, value: Any) -> tuple["Entry", Any]:
        """The entry and the result `uns[name]` with the names that their groups have now."""
        sources = dict(self.sources)
        for source, then in self.sources.items():
            if source[0] == "groups" and dataset.has_column(key := source[1]):
                now = fingerprint(dataset, source)
                name_of = dict(zip(now["hashes"], now["names"], strict=True))
                names = dict(zip(then["names"], map(name_of.get, then["hashes"]), strict=True))
                if set(name_of) == set(then["hashes"]) and list(names) != list(names.values()):
                    own = _GROUP_COLUMNS if key == self.groupby(name) else ()
                    sources[source], value = now, _with_names(value, key, (key, *own), names)
        return replace(self, sources=sources), value


def entries(data: Data) -> dict[str, Entry]:
    """Each of our results by name, with the fits that came without an entry."""
    found = {key: Entry(own, {}, True) for key, own in unlisted.fits(data).items()}
    for name, record in data.uns.get(slots.LEDGER, {}).items():
        sources = {tuple(json.loads(own["source"])): own for own in record["sources"].values()}
        written = [tuple(slot) for slot in json.loads(record["slots"])]
        snapshots = record.get("columns", {}), record.get("arrays", {})
        found[name] = Entry(written, sources, bool(record["by_row"]), *snapshots)
    return found


def current(dataset: Dataset, groupby: str, part: str) -> Any:
    """`uns["<groupby>_<part>"]` under the groups' present names; `None` if it is absent or stale."""
    dataset.used.add(("result", name := slots.of(groupby, part)))
    if (value := dataset.data.uns.get(name)) is None:
        return None
    if (entry := entries(dataset.data).get(name)) is None:
        names = unlisted.group_names(dataset, groupby, part)
        return None if names is None else _with_names(value, groupby, _GROUP_COLUMNS, names)
    return None if entry.change(dataset) else entry.renamed(dataset, name, value)[1]


def required(dataset: Dataset, groupby: str, part: str, call: str) -> Any:
    """The same, with an error that names the `call` to run if it is absent or stale."""
    if (value := current(dataset, groupby, part)) is None:
        dataset.slot("uns", name := slots.of(groupby, part), call)
        require_current(dataset, name, call)
        raise ValueError(f"The groups in {groupby!r} changed after `{call}` was run. Run it again.")
    return value


def require_current(dataset: Dataset, name: str, call: str) -> None:
    """Refuse to go on from a result whose data have changed."""
    if (entry := entries(dataset.data).get(name)) and (change := entry.change(dataset)):
        raise ValueError(f"{change} changed after `{call}` was run. Run it again.")


def _with_names(value: Any, key: str, columns: tuple[str, ...], names: Mapping[str, Any]) -> Any:
    """A result with other names in these columns, indexes and entries, and in the `level`s of `key`."""

    def name(old: Any) -> Any:
        return names.get(old, old)

    if isinstance(value, Mapping):
        return {
            k: name(v) if k in columns and isinstance(v, str) else _with_names(v, key, columns, names)
            for k, v in value.items()
        }
    if not isinstance(value, pd.DataFrame):
        return value
    table = value.rename(index=name) if value.index.name in columns else value.copy()
    for column in table.columns.intersection(columns):
        table[column] = table[column].map(name, na_action="ignore")
    if {"variable", "level"} <= set(table):
        table["level"] = [
            name(old) if of == key else old for of, old in table[["variable", "level"]].to_numpy()
        ]
    return table
