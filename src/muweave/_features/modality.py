"""A modality of the user's object, as a table and as normalised values."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields
from typing import Any, TypeVar

import numpy as np

from .._blocks import entries, reduce_rows, row_blocks
from .._data import Data, Dataset, Modality, Results, slots
from .._data.records import Layout
from .._log import some
from .names import ALIASES, Names
from .reading import Reading, appearance, declared, kind_called, read
from .table import Table
from .values import Values

READING = Layout(Reading, "kind scale observations log_base zeros")
_EMBEDDINGS = ("umap", "tsne", "pca", "diffmap", "draw_graph", "mofa", "features")
_T = TypeVar("_T")


def names_of(mod: Modality) -> Names:
    """The features' names, with the columns of `.var` that name them too."""
    var = mod.adata.var
    aliases = {name: var[name] for name in var if str(name).lower() in ALIASES}
    return Names(mod.var_names, {name: Names.of(column).own for name, column in aliases.items()})


def _noted(mod: Modality) -> dict[str, Any]:
    """A copy of `uns["reading"]`. A misspelt key is refused, or else it would be ignored."""
    notes, keys = mod.adata.uns.get(slots.READING, {}), [field.name for field in fields(Reading)]
    if not isinstance(notes, Mapping) or notes.keys() - {*keys, "settled"}:
        raise ValueError(
            f"`uns['reading']` of modality {mod.name!r} must be a dict with some of the keys {some(keys)}, "
            f"and has {some(notes if isinstance(notes, Mapping) else [notes], 10)}."
        )
    return dict(notes)


def table_of(mod: Modality, layer: str | None = None, **given: Any) -> Table:
    """`.X`, or `layer` if the modality has it, with what the object and the call say that it holds."""
    uns, rep = mod.adata.uns, layer if layer is not None and layer in mod.adata.layers else "X"
    notes = _noted(mod)
    if slots.READING not in uns and "kind" in uns.get(slots.PROJECTION, {}):  # format 1 kept it there
        notes["kind"] = uns[slots.PROJECTION]["kind"]
    if rep != "X":
        notes = {key: notes[key] for key in ("kind", "observations") if key in notes}
    if "log1p" in uns:
        notes |= {"log1p_base": float(uns["log1p"].get("base") or np.e), "logged": rep == "X"}
    if "feature_types" in mod.adata.var and len(types := mod.adata.var["feature_types"].unique()) == 1:
        notes["feature_type"] = types[0]
    notes |= {key: value for key, value in given.items() if value is not None}
    return Table(mod.matrix(rep), names_of(mod), mod.name, mod.adata.obs_names, mod.controls, notes)


def is_image(mod: Modality) -> bool:
    """Whether it is declared or named as the features of a picture, with or without an `.X`."""
    return (_noted(mod).get("kind") or kind_called(mod.name)) == "image"


def values_of(dataset: Dataset, mod: Modality, layer: str | None = None) -> Values:
    """A modality's normalised values. Its rows are patients unless something shows them to be spots."""
    table = table_of(mod, layer)
    return Values(table, read(table, observations(dataset, mod) or "patients"))


def observations(dataset: Dataset, mod: Modality) -> str | None:
    """Whether the rows are "spots" or "patients", if the user, an earlier call or coordinates settle it."""
    stored = _noted(mod)
    if found := stored.get("observations") or stored.get("settled", {}).get("observations"):
        return str(found)
    if dataset.elements:
        return "spots"
    for holder in (dataset.data, mod.adata):
        for key, array in holder.obsm.items():
            own = key.removeprefix("X_")
            embedded = own.lower().startswith(_EMBEDDINGS) or slots.of(own, "confidence") in holder.obs
            if array.shape[1:] in ((2,), (3,)) and not embedded and not key.endswith("_graph"):
                return "spots"
    return None


def settled(values: Values, *, assumed: bool = False) -> Results:
    """`uns["reading"]`: what was declared, and the reading that was used, less `assumed` observations."""
    used = READING.dump(values.reading) | {"appearance": appearance(values.table)}
    if assumed:
        del used["observations"]
    return Results(uns={slots.READING: {**declared(values.table), "settled": used}})


def declare(adata: Data, **stated: Any) -> None:
    """Note what a file says that its values are. The note lapses when they are transformed."""
    adata.uns[slots.READING] = stated
    with suppress(ValueError):  # such as infinite values, which the user can mend once the file is read
        table = table_of(Dataset(adata).mods[slots.LONE_MODALITY])
        adata.uns[slots.READING] = {**stated, "settled": {**stated, "appearance": appearance(table)}}


def unmeasured(mod: Modality) -> np.ndarray:
    """Which rows hold only NaN, which is how a joined table says that an observation lacks a modality."""
    x = mod.matrix()
    return np.concatenate([reduce_rows(b, np.isnan(entries(b))) == x.shape[1] for b in row_blocks(x)])


def with_values(mods: Mapping[str, Modality]) -> dict[str, Modality]:
    """The modalities that any observation has. A subset can leave one empty, or all NaN."""

    def any_value(mod: Modality) -> bool:
        return any(np.isnan(entries(b)).sum() < np.prod(b.shape) for b in row_blocks(mod.matrix()))

    return {name: mod for name, mod in mods.items() if len(mod.rows) and any_value(mod)}


def by_modality(argument: str, value: _T | Mapping[str, _T] | None, dataset: Dataset) -> Mapping[str, _T]:
    """An argument that is given for all modalities or by modality, as a mapping."""
    if not isinstance(value, Mapping):
        return {} if value is None else dict.fromkeys(dataset.mods, value)
    held = dataset.all_mods
    if unknown := [name for name in value if name not in held]:
        raise ValueError(f"`{argument}` names {some(unknown)}, but the modalities are {some(held, 20)}.")
    return value
