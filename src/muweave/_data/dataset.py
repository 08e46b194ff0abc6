"""Reading from a MuData, an AnnData or a SpatialData's table, with every row aligned by name."""

from collections.abc import Hashable, Iterable
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData
from mudata import MuData

from .._blocks import row_blocks, stack
from .._checks import fits_in_memory, listed
from .._log import some
from . import slots
from .elements import Elements
from .feature_types import parts

Data: TypeAlias = MuData | AnnData  # public functions also take a SpatialData, which is never imported
Source: TypeAlias = tuple[str, ...]  # what was read, as in ("groups", "praga") or ("matrix", "rna", "X")


@dataclass(frozen=True)
class Modality:
    """One modality, and where each of its rows lies in the whole object."""

    name: str
    adata: AnnData
    rows: np.ndarray
    used: set[Source]
    cache: dict[tuple, np.ndarray]

    @property
    def var_names(self) -> np.ndarray:
        """Feature names, as text."""
        return np.asarray(self.adata.var_names, dtype=object)

    @property
    def controls(self) -> np.ndarray:
        """Which features are isotype controls, as the reader flagged them."""
        if (flags := self.adata.var.get("isotype_control")) is None:
            return np.zeros(self.adata.n_vars, dtype=bool)
        return flags.isin([True, "True"]).to_numpy(dtype=bool)

    @property
    def has_raw(self) -> bool:
        """Whether `.raw` holds each of the features."""
        return self._raw_columns() is not None

    def _raw_columns(self) -> np.ndarray | None:
        if (raw := self.adata.raw) is None:
            return None
        if raw.var_names.equals(self.adata.var_names):
            return np.arange(self.adata.n_vars)
        columns = raw.var_names.get_indexer(self.adata.var_names) if raw.var_names.is_unique else None
        return None if columns is None or (columns < 0).any() else columns

    def alone(self) -> "Dataset":
        """The modality as an object of its own, whose `.X` was read, for results that are stored on it."""
        dataset = Dataset(self.adata, cache=self.cache)
        dataset.used.add(("matrix", slots.LONE_MODALITY, "X"))
        return dataset

    def matrix(self, rep: str = "X") -> Any:
        """`.X`, a layer or an `.obsm` entry, in its own row order: dense, sparse, backed or Dask."""
        if not isinstance(rep, str):
            raise ValueError(f"`use_rep` and `layer` take one name for all modalities, not {rep!r}.")
        if rep == "X":
            x = self.adata.X
        elif rep == slots.RAW and (columns := self._raw_columns()) is not None:
            x = self.adata.raw.X
            x = (
                x
                if np.array_equal(columns, np.arange(x.shape[1]))
                else stack(list(row_blocks(x, None, columns)))
            )
        elif rep in self.adata.obsm:
            x = self.adata.obsm[rep]
        elif rep in self.adata.layers:
            x = self.adata.layers[rep]
        else:
            held = [name for name in [*self.adata.obsm, *self.adata.layers] if name is not None]
            raise ValueError(f"Modality {self.name!r} has no {rep!r}. Choose from {some(['X', *held], 20)}.")
        if x is None or 0 in x.shape:
            raise ValueError(f"Modality {self.name!r} holds no values in {rep!r}. Leave it out with `mods=`.")
        x = x.to_numpy() if isinstance(x, pd.DataFrame) else x
        if x.dtype.kind not in "biuf":
            raise ValueError(
                f"{rep!r} of modality {self.name!r} holds {x.dtype} values. Convert it to numbers."
            )
        self.used.add(("matrix", self.name, rep))
        return x

    def dense(self, rep: str) -> np.ndarray:
        """A thin matrix, such as an embedding, as a finite float32 array."""
        x = self.matrix(rep)
        fits_in_memory(
            12 * np.prod(x.shape, dtype=float),
            f"{rep!r} of modality {self.name!r}, with {x.shape[-1]:,} dense columns,",
            "Leave `use_rep` at its default, which reduces it first.",
        )
        x = in_memory(x)
        x = np.asarray(x.toarray() if sp.issparse(x) else x, dtype=np.float32).reshape(len(self.rows), -1)
        require_finite(x, self.adata.obs_names, f"{rep!r} of modality {self.name!r}")
        return x


def in_memory(x: Any) -> Any:
    """Load a backed or Dask matrix."""
    if sp.issparse(x) or isinstance(x, np.ndarray):
        return x
    return x.compute() if hasattr(x, "compute") else x[:]


def require_finite(x: np.ndarray, names: pd.Index, what: str) -> None:
    """Refuse NaN and infinite values, naming their rows."""
    if not np.isfinite(x).all():
        bad = ~np.isfinite(x).all(axis=1)
        raise ValueError(
            f"{what} has NaN or infinite values in {bad.sum()} rows: {some(names[bad])}. "
            "Correct or remove these observations."
        )


class Dataset:
    """A checked, read-only window on the user's object.

    Whatever it returns follows the order of `obs_names`, except the matrices of a `Modality`. Modalities
    are sorted by name, so that their order in the object has no effect. `used` notes what was read, for
    the ledger, and `cache` keeps its hashes. `whole` is the object as it was given, and `data` is what holds
    annotations and results: the same, or the table of a SpatialData.
    """

    def __init__(
        self,
        data: Data,
        mods: str | Iterable[str] | None = None,
        cache: dict | None = None,
        *,
        table_key: str | None = None,
    ) -> None:
        self.whole, self.elements = data, Elements.of(data, table_key)
        data = self.elements.table if self.elements else data
        if not isinstance(data, MuData | AnnData):
            raise TypeError(
                f"Expected a SpatialData, a MuData or an AnnData, not {type(data).__name__}. "
                "The functions in `mw.read` make one from files."
            )
        self.data = data
        self.used: set[Source] = set()
        self.cache = {} if cache is None else cache
        self.obs_names: pd.Index = data.obs_names
        self.n_obs = len(self.obs_names)
        self.parts = {} if isinstance(data, MuData) else parts(data, divide=bool(self.elements))
        held = dict(data.mod) if isinstance(data, MuData) else self.parts or {slots.LONE_MODALITY: data}
        if not self.n_obs or not held:
            raise ValueError("The object has no observations. Check the step that filtered it.")
        for name, adata in held.items():
            _require_unique(adata.obs_names, f"Modality {name!r}" if adata is not data else "The object")
        _require_unique(self.obs_names, "The object")
        self.all_mods = {name: self._align(name, held[name]) for name in sorted(held)}
        if mods is None:  # a section taken from a study keeps, empty, the modalities of the others
            mods = [name for name, adata in held.items() if adata.n_obs] or list(held)
        self.mods = self._chosen(mods)

    def _chosen(self, mods: str | Iterable[str]) -> dict[str, Modality]:
        if not (chosen := listed(mods)) or any(name not in self.all_mods for name in chosen):
            raise ValueError(
                f"Asked for the modalities {chosen}, but the object has {some(self.all_mods, 20)}."
            )
        return {name: mod for name, mod in self.all_mods.items() if name in chosen}

    def only(self, mods: str | Iterable[str]) -> "Dataset":
        """The same window on some of the modalities."""
        narrow = copy(self)
        narrow.mods = self._chosen(mods)
        return narrow

    def _align(self, name: str, adata: AnnData) -> Modality:
        if adata.obs_names.equals(self.obs_names):
            return Modality(name, adata, np.arange(self.n_obs), self.used, self.cache)
        rows = self.obs_names.get_indexer(adata.obs_names)
        if (rows < 0).any():
            raise ValueError(
                f"Modality {name!r} has observations that the MuData does not list: "
                f"{some(adata.obs_names[rows < 0])}. Call `mdata.update()` first."
            )
        return Modality(name, adata, rows, self.used, self.cache)

    @property
    def library_key(self) -> str | None:
        """The column of sections, if the object itself declares one, as a table of several regions does."""
        key = self.elements.library_key if self.elements else self.data.uns.get(slots.SECTIONS)
        return key if key in self.data.obs else None

    @cached_property
    def by_name(self) -> np.ndarray:
        """Row numbers sorted by observation name: working in this order makes row order irrelevant."""
        return np.argsort(np.asarray(self.obs_names, dtype=str), kind="stable")

    @property
    def holders(self) -> list[Data]:
        """Where to look for a slot: the object, and then its modalities."""
        return [self.data, *(mod.adata for mod in self.mods.values())]

    def require_overlap(self) -> None:
        """Refuse modalities that cannot be joined, because one shares no observation with the others."""
        mods = [mod for mod in self.mods.values() if len(mod.rows)]
        count = np.bincount(np.concatenate([[0], *(mod.rows + 1 for mod in mods)]).astype(int))[1:]
        if len(mods) > 1 and any(count[mod.rows].max() == 1 for mod in mods):
            examples = ", ".join(f"{mod.adata.obs_names[0]!r} in {mod.name!r}" for mod in mods)
            raise ValueError(
                f"A modality shares no observation name with the others ({examples}). Spell `obs_names` "
                "the same way in each and build the MuData again, or choose modalities with `mods=`."
            )

    def column(self, name: str) -> pd.Series:
        """A column of the object's `.obs`, or else of a modality's (`"column"` or `"mod:column"`)."""
        column = self._column(name)
        self.used.add(("column", name))
        return column

    def _column(self, name: str) -> pd.Series:
        if not isinstance(name, Hashable):
            raise ValueError(f"Give the name of a column of `.obs`, not a {type(name).__name__}.")
        if name in self.data.obs.columns:
            return self.data.obs[name]
        found = [
            mod.adata.obs[own].reindex(self.obs_names)
            for mod in self.all_mods.values()
            if (own := str(name).removeprefix(f"{mod.name}:")) in mod.adata.obs.columns
        ]
        if not found:
            fix = f"It has {some(self.data.obs.columns, 20)}."
            if name in ("praga", "mbslc"):
                fix = f"Run `mw.tl.{name}` first, or name another column. {fix}"
            raise ValueError(f"There is no column {name!r} in `.obs`. {fix}")
        merged = found[0]
        for other in found[1:]:
            ours, theirs = merged.astype(object), other.astype(object)
            both = ours.notna() & theirs.notna()
            if (ours[both] != theirs[both]).any():
                raise ValueError(f"The modalities disagree on column {name!r}. Name one, as in 'mod:{name}'.")
            if (ours.isna() & theirs.notna()).any():
                merged = ours.where(ours.notna(), theirs).infer_objects()
        return merged.rename(name)

    def has_column(self, name: str) -> bool:
        """Whether `column` can find this name."""
        return name in self.data.obs.columns or any(
            str(name).removeprefix(f"{mod.name}:") in mod.adata.obs.columns for mod in self.all_mods.values()
        )

    def groups(self, name: str, *, used: bool = False) -> pd.Categorical:
        """A column as a categorical of text, with all categories, as stored colours are, or those `used`."""
        groups = pd.Categorical(self._column(name))
        self.used.add(("groups", name))
        if used:
            held = np.bincount(groups.codes.astype(np.intp) + 1, minlength=len(groups.categories) + 1)[1:] > 0
            groups = groups if held.all() else groups.set_categories(groups.categories[held])
        return groups.rename_categories([str(category) for category in groups.categories])

    def has_coordinates(self, key: str = "spatial") -> bool:
        """Whether `coordinates` can find this name."""
        holders = [self.data, *(mod.adata for mod in self.all_mods.values())]
        return any(key in holder.obsm for holder in holders) or bool(self.elements and self.elements.regions)

    def coordinates(self, key: str = "spatial") -> np.ndarray:
        """Finite coordinates, from elements, the object or its modalities; NaN for a row that none holds."""
        if self.elements and self.elements.places(key):
            if ("coordinates", key) not in self.cache:
                self.cache["coordinates", key] = self.elements.coordinates(key)
            self.used.add(("coordinates", key))
            return self.cache["coordinates", key].copy()
        sources = [(f"`obsm[{key!r}]`", self.data, np.arange(self.n_obs))]
        if key not in self.data.obsm or key in self.all_mods:
            sources = [
                (f"`obsm[{key!r}]` of modality {mod.name!r}", mod.adata, mod.rows)
                for mod in self.all_mods.values()
                if key in mod.adata.obsm
            ]
        if not sources:
            raise ValueError(
                f"There are no coordinates in `obsm[{key!r}]` of the object or of any modality. "
                "Put them there, or name their place with `spatial_key=`."
            )
        coords = np.empty((self.n_obs, 0))
        for what, holder, rows in reversed(sources):
            xy = holder.obsm[key]
            try:
                xy = np.asarray(xy.toarray() if sp.issparse(xy) else xy, dtype=np.float64)
            except (TypeError, ValueError) as error:
                raise ValueError(f"{what} holds more than numbers ({error}). Keep only x and y.") from None
            if xy.ndim != 2 or xy.shape[1] not in (2, 3) or coords.shape[1] not in (0, xy.shape[1]):
                raise ValueError(f"{what} has shape {xy.shape}. Give 2 or 3 columns, the same everywhere.")
            require_finite(xy, holder.obs_names, what)
            if not coords.size:
                coords = np.full((self.n_obs, xy.shape[1]), np.nan)
            coords[rows] = xy
        self.used.add(("coordinates", key))
        return coords

    def has_graph(self, key: str) -> bool:
        """Whether `edges` can find this graph."""
        return key in self.data.obsp or any(key in mod.adata.obsp for mod in self.all_mods.values())

    def edges(self, key: str) -> np.ndarray:
        """2 x edges: the rows that a graph in `.obsp` joins, from the object or else from its modalities."""
        held = [(mod.adata.obsp[key], mod.rows) for mod in self.all_mods.values() if key in mod.adata.obsp]
        if key in self.data.obsp or not held:
            held = [(self.slot("obsp", key, "squidpy.gr.spatial_neighbors"), np.arange(self.n_obs))]
        return np.hstack([rows[np.array((graph > 0).nonzero())] for graph, rows in held])

    def slot(self, attr: str, name: str, made_by: str) -> Any:
        """An entry of `.obsm`, `.obsp` or `.uns`, which the call `made_by` stores."""
        if name not in getattr(self.data, attr):
            raise ValueError(f"There is no `{attr}[{name!r}]`. Run `{made_by}` first.")
        return getattr(self.data, attr)[name]


def _require_unique(names: pd.Index, what: str) -> None:
    if not names.is_unique:
        raise ValueError(
            f"{what} repeats observation names, such as {some(names[names.duplicated()].unique())}. "
            "Join sections with `mw.pp.concat`, which keeps them apart, or make the names unique."
        )
