"""Writing results: all of them or none."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from . import slots, unlisted
from .building import quiet_mudata
from .dataset import Data, Dataset
from .feature_types import kept_on_table
from .ledger import Entry, entries


@dataclass(frozen=True)
class Results:
    """What a call stores on one object, whose `obs_names` the rows follow, and on its modalities.

    `name` is the result's own, under which the ledger lists it. It replaces an earlier one of that name.
    """

    name: str | None = None
    obs: Mapping[str, Any] = field(default_factory=dict)
    obsm: Mapping[str, Any] = field(default_factory=dict)
    obsp: Mapping[str, Any] = field(default_factory=dict)
    uns: Mapping[str, Any] = field(default_factory=dict)
    mods: Mapping[str, "Results"] = field(default_factory=dict)
    by_row: bool = False  # it also holds for a subset of the observations, as labels do
    amends: bool = False  # the earlier result's other slots, and its sources, stay
    renames: bool = False  # its columns hold the same groups as before

    @classmethod
    def about(cls, groupby: str, part: str, value: Any) -> "Results":
        """A result that lies in `uns["<groupby>_<part>"]` alone."""
        return cls(name := slots.of(groupby, part), uns={name: value})

    def items(self) -> dict[tuple[str, str], Any]:
        """Each slot, as (attribute, name), with its value."""
        return {(a, name): x for a in ("obs", "obsm", "obsp", "uns") for name, x in getattr(self, a).items()}


def editable(data: Data, *, copy: bool, mods: Any = None, table_key: str | None = None) -> Dataset:
    """The dataset that a `pp` or `tl` call will write to: the user's object, or a copy of it."""
    dataset = Dataset(data, mods, table_key=table_key)
    if copy:
        if dataset.data.isbacked:
            raise ValueError("A backed object cannot be copied. Leave `copy=False`, or read it into memory.")
        with quiet_mudata():
            return Dataset((dataset.elements or data).copy(), list(dataset.mods), table_key=table_key)
    if dataset.data.is_view:
        raise ValueError(
            "The object is a view, so results written to it would be lost. "
            "Make it an object of its own first, as in `part = mdata[mask].copy()`, or pass `copy=True`."
        )
    return dataset


def require_free(dataset: Dataset, name: str, wanted: Iterable[tuple[str, str]]) -> None:
    """Refuse to write over a column or an array that is not part of our result `name`."""
    entry = entries(dataset.data).get(name, Entry([], {}))
    for attr, slot in wanted:
        if entry.lost(dataset, (attr, slot)):
            raise ValueError(
                f"`{attr}[{slot!r}]` was edited or replaced since this call wrote it, so it is not "
                "overwritten. Rename or drop it, or choose another `key_added` if the call takes one."
            )
        earlier = (
            (attr, slot) in entry.slots
            or slot == slots.FEATURES
            or (slot == name and name in dataset.data.uns)
        )
        if attr != "uns" and slot in getattr(dataset.data, attr) and not earlier:
            raise ValueError(
                f"`{attr}[{slot!r}]` is not from an earlier run of this call, so it is not overwritten. "
                "Rename or drop it, or choose another `key_added` if the call takes one."
            )


def store(dataset: Dataset, results: Results, *further: Results) -> None:
    """Write results, and remove what they make stale. On any failure, Ctrl-C included, nothing changes."""
    undo: list[tuple[Any, ...]] = []
    columns = list(dataset.data.obs.columns)
    try:
        for name, own in results.mods.items():
            _write(dataset.mods[name].alone(), own, undo)
        if dataset.parts and results.mods:
            _write(dataset, Results(**kept_on_table(dataset.parts)), undo)
        for own in (results, *further):
            _write(dataset, own, undo)
    except BaseException:
        for change in reversed(undo):
            _assign(*change)
        for name in columns:
            dataset.data.obs[name] = dataset.data.obs.pop(name)
        raise


def _write(dataset: Dataset, results: Results, undo: list[tuple[Any, ...]]) -> None:
    def put(attr: str, slot: str, value: Any) -> None:
        undo.append((dataset.data, attr, slot, getattr(dataset.data, attr).get(slot)))
        _assign(dataset.data, attr, slot, value)

    name, written, ledger = results.name, results.items(), entries(dataset.data)
    if name is not None:
        require_free(dataset, name, written)
    owners = {slot: entry for entry in ledger.values() for slot in entry.slots}
    earlier = ledger.pop(name or "", Entry([], {}))
    removed = [] if results.amends else list(earlier.slots)
    if not results.renames:
        removed += [slot for key in results.obs for slot in unlisted.about_labels(dataset.data, key)]
        removed += _stale(ledger, [*written, *removed])
    removed = [s for s in removed if s in written or not (s in owners and owners[s].lost(dataset, s))]
    for slot, value in (dict.fromkeys(removed) | written).items():
        put(*slot, value)
    if name is not None and results.amends:
        ledger[name] = replace(earlier.plus(dataset, written), by_row=results.by_row)
    elif name is not None:
        own = [slot for slot in written if slot != ("uns", slots.READING)]
        ledger[name] = Entry.of(dataset, own, by_row=results.by_row)
    for other, entry in ledger.items():
        if other in dataset.data.uns and any(source[0] == "groups" for source in entry.sources):
            ledger[other], value = entry.renamed(dataset, other, dataset.data.uns[other])
            put("uns", other, value)
    put("uns", slots.LEDGER, {other: entry.record() for other, entry in ledger.items()} or None)


def _stale(ledger: dict[str, Entry], changed: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Take the results that came from the `changed` slots out of the ledger, and give their slots.

    Labels stay, since the user may have worked on them.
    """
    attr_of = {"groups": "obs", "column": "obs", "result": "uns"}
    stale = [
        name
        for name, entry in ledger.items()
        if not entry.by_row
        and any((attr_of.get(source[0]), source[1]) in changed for source in entry.sources)
    ]
    removed = [slot for name in stale for slot in ledger.pop(name).slots]
    return removed + _stale(ledger, removed) if removed else []


def _assign(holder: Data, attr: str, name: str, value: Any) -> None:
    place = getattr(holder, attr)
    if value is not None:
        place[name] = value
    elif name in place:
        del place[name]
