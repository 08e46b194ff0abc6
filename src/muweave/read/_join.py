"""Joining modalities and annotations by name."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from anndata import AnnData

from .._log import logger, some, warn
from ._barcodes import NOT_TUMOUR, one_tumour_each
from ._names import respelled, text_index


def _renamed(adata: AnnData, kept: pd.DataFrame) -> AnnData:
    """The rows that `kept`, a part of `describe`'s table, lists, under their patients' names."""
    if len(kept) < adata.n_obs:
        adata = adata[kept.index.to_numpy()].copy()
    if (kept["name"] != kept["patient"]).any():
        adata.obs["sample_id"] = kept["name"].to_numpy()
        adata.obs_names = text_index(kept["patient"])
    return adata


def by_patient(
    mods: Mapping[str, AnnData], samples: Mapping[str, pd.DataFrame]
) -> tuple[dict[str, AnnData], pd.DataFrame]:
    """One tumour sample a patient in each modality, and columns for `.obs` if a patient's samples differ.

    `samples` describes each modality's rows. A tumour that has all of a patient's omics comes first, then
    the primary one, then the one with most omics.
    """
    tumours = pd.concat(samples, names=["mod", "row"]).reset_index()
    tumours = tumours[(tumours["rank"] < NOT_TUMOUR) & (tumours["sample"] != tumours["patient"])]
    n_mods = {key: tumours.groupby(key)["mod"].transform("nunique") for key in ("sample", "patient")}
    tumours = tumours.assign(partial=n_mods["sample"] < n_mods["patient"], fewer=-n_mods["sample"])
    order = tumours.sort_values(["partial", "rank", "fewer", "sample"])["sample"].unique()
    place = pd.Series(np.arange(len(order)) - len(order), order)
    kept = {
        mod: one_tumour_each(
            own.assign(rank=own["sample"].map(place).fillna(own["rank"])), f"Modality {mod!r}"
        )
        for mod, own in samples.items()
    }
    return {mod: _renamed(adata, kept[mod]) for mod, adata in mods.items()}, _mixed_samples(kept)


def _mixed_samples(kept: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """`same_sample` and each modality's sample, or nothing if every patient's omics are of one tumour."""
    named = {mod: own[own["sample"] != own["patient"]].set_index("patient") for mod, own in kept.items()}
    samples = pd.DataFrame({mod: own["sample"] for mod, own in named.items() if len(own)})
    same = samples.stack().groupby(level=0).nunique() <= 1 if samples.shape[1] > 1 else pd.Series(dtype=bool)
    if same.all():
        return pd.DataFrame()
    warn(
        f"No one tumour sample has all the omics of {(~same).sum()} patients ({some(same.index[~same], 3)}), "
        "so theirs come from several. `.obs['same_sample']` is False for them."
    )
    table = pd.DataFrame({f"{mod}_sample_id": named[mod]["name"] for mod in samples})
    table = table.reindex(pd.concat(kept.values())["patient"].unique())
    return table.assign(same_sample=same.reindex(table.index, fill_value=True))


def match_modalities(mods: Mapping[str, AnnData]) -> pd.Index:
    """Give the modalities one spelling of each name, and list all names. Refuse one that matches no other."""
    known = text_index([])
    for mod, adata in mods.items():
        adata.obs_names = respelled(adata.obs_names, known, f"Modality {mod!r}")
        known = known.append(adata.obs_names[~adata.obs_names.isin(known)])
    held = {mod: known.isin(adata.obs_names) for mod, adata in mods.items()}
    count = np.sum(list(held.values()), axis=0)
    if len(mods) > 1 and any(count[rows].max() == 1 for rows in held.values()):
        examples = ", ".join(f"{adata.obs_names[0]!r} in {mod!r}" for mod, adata in mods.items())
        raise ValueError(
            f"A modality shares no sample with the others ({examples}). Spell the names the same way in each "
            "file, and check which way each matrix lies (`samples_in=`)."
        )
    for mod, adata in mods.items():
        logger.info("Modality %r: %d samples x %d features.", mod, *adata.shape)
    logger.info("%d of %d samples have every modality.", (count == len(mods)).sum(), len(known))
    return known


def matched(table: pd.DataFrame, known: pd.Index, source: str, consequence: str | None) -> pd.DataFrame:
    """The rows of an annotation table for the samples in `known`. Gaps warn of their `consequence`."""
    table = table.set_axis(respelled(table.index, known, source))
    lacking = known[~known.isin(table.index)]
    if len(lacking) == len(known):
        raise ValueError(
            f"{source} names no sample of the matrices: it has {some(table.index, 3)}, and they have "
            f"{some(known, 3)}. Spell the names the same way."
        )
    if len(lacking) and consequence:
        warn(f"{source} lacks {len(lacking)} of {len(known)} samples ({some(lacking, 3)}): {consequence}.")
    used = table.index.isin(known)
    logger.info("%s: matched %d rows, and dropped %d that no matrix has.", source, used.sum(), (~used).sum())
    return table[used]
