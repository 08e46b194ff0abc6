"""Results that the ledger does not list: those of format 1, which had none, and squidpy's."""

import numpy as np
import pandas as pd

from . import slots
from .dataset import Data, Dataset

_ABOUT_LABELS = (
    *("survival", "clinical", "markers", "enrich", "checksums", "stability", "colors"),
    *("nhood_enrichment", "co_occurrence", "centrality_scores", "interactions"),
)


def about_labels(data: Data, key: str) -> list[tuple[str, str]]:
    """The slots that may describe the labels in `obs[key]`."""
    own = [("obs", slots.of(key, "stability"))] * (slots.of(key, "stability") in data.uns)
    return [*own, *(("uns", slots.of(key, part)) for part in _ABOUT_LABELS)]


def fits(data: Data) -> dict[str, list[tuple[str, str]]]:
    """The slots of each fit, known by a confidence beside its embedding or its numbered labels."""
    found = {}
    mods = list(getattr(data, "mod", [slots.LONE_MODALITY]))
    for key in (name.removesuffix("_confidence") for name in data.obs if str(name).endswith("_confidence")):
        labels = getattr(data.obs.dtypes.get(key), "categories", ["none"])
        if f"X_{key}" in data.obsm or all(isinstance(label, str) and label.isdigit() for label in labels):
            found[key] = [
                *(("obs", name) for name in (key, slots.of(key, "confidence"), slots.of(key, "anchor"))),
                *(("obsm", name) for name in (f"X_{key}", slots.of(key, "weights"), slots.of(key, "codes"))),
                *(("obsm", slots.anchor_graph(key, mod)) for mod in mods),
                *(("obsp", slots.connectivities(key, mod)) for mod in [*mods, "spatial"]),
                ("uns", key),
            ]
    return found


def group_names(dataset: Dataset, groupby: str, part: str) -> dict[str, str] | None:
    """The present names of the groups of a format 1 result, or `None` unless its own check passes."""
    uns, groups = dataset.data.uns, dataset.groups(groupby, used=True)
    if part == "stability":
        then, now = uns[slots.of(groupby, part)]["groups"]["n"], groups.value_counts()
        now = now[then.index] if set(now.index) == set(then.index) else now
        return dict(zip(then.index, now.index, strict=True)) if np.array_equal(then, now) else None
    if part not in ("markers", "enrich") or not (sums := uns.get(slots.of(groupby, "checksums"))):
        return None
    names, labels = (
        pd.util.hash_array(np.asarray(text, dtype=object), categorize=False)
        for text in (dataset.obs_names, groups.categories)
    )
    pairs = names * np.append(labels, np.uint64(0))[groups.codes]
    now = {name: int(pairs[mod.rows].sum()) >> 1 for name, mod in dataset.mods.items()}
    return {} if all(sums.get(name, own) == own for name, own in now.items()) else None
