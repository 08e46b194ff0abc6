"""A modality's components as they are stored: `obsm["X_features"]`, and the projection that made them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._checks import Seed
from .._data import Modality, Results, slots
from .._data.ledger import entries
from .._data.records import Layout, given
from .depth import Panel
from .fitting import fit
from .modality import READING, settled, table_of
from .names import Names
from .normalize import Recipe
from .projection import Projection, size_limits
from .reading import read
from .scaling import Scaling
from .table import MAX_FIT
from .values import Values

_SLOT = ("obsm", slots.FEATURES)
PROJECTION = Layout(
    Projection,
    """name var_names columns n_vars n_obs layout excluded gaps weights common mean axes axis_variances kept
    noise size_limits whole signed peaks drift_limits profile fills lone""",
    reading=READING,
    recipe=Layout(Recipe, "depth target base"),
    panel=Layout(Panel, "var_names levels"),
    scaling=Layout(Scaling, "lower upper center scale"),
    aliased=Layout(Names, "own aliases"),
)


def upgraded(record: Mapping[str, Any]) -> Mapping[str, Any]:
    """A projection's record in the present format. Format 1 had a number for each observation."""
    if "reading" in record:
        return record
    observations = "patients" if record["bulk"] else "spots"
    reading = {"kind": record["kind"], "scale": record["values"], "observations": observations}
    kept = {key: value for key, value in record.items() if key not in ("bulk", "sizes")}
    sizes = {"n_obs": len(record["sizes"]), "size_limits": size_limits(record["sizes"])}
    sizes["drift_limits"] = sizes["size_limits"]  # no row drifts by more than its size
    return {**kept, **sizes, "reading": reading, "n_comps": len(record["kept"])}


def compute(
    mod: Modality,
    observations: str | None,
    *,
    kind: str | None = None,
    n_comps: int | None = None,
    rng: Seed = 0,
) -> Results:
    """A modality's components, to be stored on it. Its rows are taken as spots unless they are known."""
    if slots.FEATURES in mod.adata.obsm and not _may_replace(mod):
        raise ValueError(
            f"`obsm[{slots.FEATURES!r}]` of modality {mod.name!r} holds features of your own, so it is not "
            "overwritten. Rename or drop it, or leave the modality out with `mods=`."
        )
    table = table_of(mod, kind=kind)
    values = Values(table, read(table, observations or "spots"))
    projection, scores = fit(values, n_comps=n_comps, rng=rng)
    summary = {"kind": values.reading.kind, "values": values.reading.scale, "transform": projection.transform}
    record = PROJECTION.dump(projection) | summary | given({"n_comps": n_comps})
    reading = settled(values, assumed=observations is None)
    uns = {**reading.uns, slots.PROJECTION: record}
    return replace(reading, name=slots.PROJECTION, obsm={slots.FEATURES: scores}, uns=uns)


def of_spots(mod: Modality, sections: np.ndarray | None) -> tuple[np.ndarray, Projection | None, Results]:
    """The stored components with their projection, and what to store if they had to be made anew.

    They are made anew if the data have changed since. Those that we did not write are used as they are.
    """
    alone, record = mod.alone(), mod.adata.uns.get(slots.PROJECTION)
    record = upgraded(record) if record is not None and "axes" in record else {}
    if slots.FEATURES in mod.adata.obsm:
        scores, entry = (
            alone.mods[slots.LONE_MODALITY].dense(slots.FEATURES),
            entries(mod.adata).get(slots.PROJECTION),
        )
        ours = len(record.get("kept", ())) == scores.shape[1] and not (entry and entry.lost(alone, _SLOT))
        if not ours and (sections is None or not _reduced_apart(scores, sections[mod.rows])):
            return scores, None, Results()
        if ours and entry and not entry.change(alone) and record["reading"]["observations"] == "spots":
            mod.matrix()  # the source that the components stand for
            return scores, PROJECTION.load(record), Results()
    # With the default seed, the result is the same whether or not `pp.features` was called first.
    results = compute(mod, "spots", n_comps=record.get("n_comps"))
    return results.obsm[slots.FEATURES], PROJECTION.load(results.uns[slots.PROJECTION]), results


def _may_replace(mod: Modality) -> bool:
    """Whether the stored components are ours.

    `anndata.concat` drops what says so, which leaves their look: principal components, the widest first.
    """
    entry, x = entries(mod.adata).get(slots.PROJECTION), mod.adata.obsm[slots.FEATURES]
    if entry and entry.arrays:
        return not entry.lost(mod.alone(), _SLOT)
    if not isinstance(x, np.ndarray) or x.ndim != 2 or x.dtype != np.float32:
        return False
    if len(mod.adata.uns.get(slots.PROJECTION, {}).get("kept", ())) == x.shape[1]:
        return True
    spread = x[:: 1 + len(x) // MAX_FIT].std(axis=0)
    return bool(np.triu(spread[:, None] < spread).sum() < 0.1 * len(spread) ** 2)


def _reduced_apart(values: np.ndarray, sections: np.ndarray) -> bool:
    """Whether several sections hold principal components of their own, whose columns do not correspond.

    `anndata.concat` joins them without a word. They show by being centered and uncorrelated in each section.
    """
    n_own = 0
    for section in np.unique(sections):
        part = values[sections == section].astype(np.float64)
        part = np.c_[np.ones(len(part)), part[:, :10]]
        sizes = np.linalg.norm(part, axis=0)
        n_own += sizes.all() and np.abs(np.triu(part.T @ part / np.outer(sizes, sizes), 1)).max() < 1e-4
    return bool(n_own > 1)
