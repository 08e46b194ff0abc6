"""What each part of `tl.praga` adds, how steady its result is, and what depth or a modality does to it."""

import warnings
from functools import partial

import anndata
import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import roc_auc_score

import muweave as mw
from muweave._data import Dataset
from muweave._data.copies import as_mudata

from .tasks import EMBEDDED, LABELLED, by_study, read_section, region_f1

VARIANTS = {
    "default": {},
    "untrained": {"epochs": 0},
    "fixed graph": {"learn_graphs": False},
    "no reconstruction loss": {"reconstruction_weight": 0},
    "no homogeneity loss": {"homogeneity_weight": 0},
    "no prototype loss": {"prototype_weight": 0},
    "the paper's reach": {"reach": 1},
}
SIMULATED = {
    "sharp": {},
    "graded": {"border": 1.5},
    "uneven depth": {"depth_gradient": 10},
    "single cells": {"layout": "cells"},
}


def run(options):
    """`--only` names the parts to run."""
    with warnings.catch_warnings(action="ignore"):
        data = {name: read_section(options.data, name) for name in (*LABELLED, "simulation")}
        for name, settings in SIMULATED.items():
            data[name] = mw.datasets.simulate_tissue(mods=["rna", "prot"], **settings)
            data[name].obs["annotation"] = data[name].obs["truth"]
        for part in (variants, steadiness, depth, modalities):
            if not options.only or part.__name__ in options.only:
                columns = {}
                for name, mdata in data.items():
                    call = partial(fit, use_rep="X" if name in EMBEDDED else None)
                    rows = [part(mdata, partial(call, rng=seed), seed) for seed in range(options.seeds)]
                    columns[name] = pd.DataFrame(rows).mean()
                table = pd.DataFrame(columns).dropna(axis=1, how="all")
                yield part.__name__, table if part is modalities else by_study(table)


def fit(mdata, **settings):
    """Fit in place, which keeps the features for the next call, and give the annotated spots' results."""
    mw.tl.praga(mdata, **{"n_domains": mdata.obs["annotation"].nunique(), **settings})
    return mdata.obs[["annotation", "praga", "praga_confidence"]].dropna()


def ari(obs):
    return mw.metrics.agreement(obs["annotation"], obs["praga"])["ARI"]


def variants(mdata, fit, seed):
    fits = {name: fit(mdata, **settings) for name, settings in VARIANTS.items()}
    f1 = {f"F1, {name}": region_f1(obs["annotation"], obs["praga"]).mean() for name, obs in fits.items()}
    return {f"ARI, {name}": ari(obs) for name, obs in fits.items()} | f1


def matches(labels, other):
    """Where two labellings agree, once their groups are matched one to one."""
    table = pd.crosstab(labels, other := other.reindex(labels.index))
    rows, columns = linear_sum_assignment(table, maximize=True)
    return labels.astype(object).map(
        dict(zip(table.index[rows], table.columns[columns], strict=True))
    ) == other.astype(object)


def auc(happened, confidence):
    return roc_auc_score(happened, confidence) if happened.nunique() > 1 else np.nan


def thinned(mdata, seed, share=0.5):
    """A copy with a `share` of each spot's counts, or as it is where the values are no counts."""
    mdata, rng = mdata.copy(), np.random.default_rng(seed)
    for mod in mdata.mod.values():
        if mod.uns.get("features", {}).get("values") == "counts":
            shares = pd.Series(share, mdata.obs_names)[mod.obs_names].repeat(np.diff(mod.X.indptr))
            mod.X.data = rng.binomial(mod.X.data.astype(int), shares).astype(np.float32)
    return mdata


def steadiness(mdata, fit, seed):
    free, obs = fit(mdata, n_domains=None), fit(mdata)
    reach, confidence = mdata.uns["praga"]["params"]["reach"], obs["praga_confidence"]
    again = [
        fit(mdata, rng=seed + 100),
        fit(mdata, reach=2 * reach),
        fit(thinned(mdata, seed), rng=seed + 200),
    ]
    holds = pd.DataFrame({i: matches(obs["praga"], other["praga"]) for i, other in enumerate(again)})
    return {
        "reach": reach,
        "annotated domains": obs["annotation"].nunique(),
        "automatic number": free["praga"].nunique(),
        "ARI at that number": ari(free),
        "labels that hold": holds.to_numpy().mean(),
        "mean confidence": confidence.mean(),
        "AUC for holding": auc(holds.all(axis=1), confidence),
        "AUC for being right": auc(matches(obs["praga"], obs["annotation"]), confidence),
    }


def depth(mdata, fit, seed):
    """The ARI when the left or the lower half of the section has a quarter of its counts."""
    scores, xy = {"ARI": ari(fit(mdata))}, mdata.obsm["spatial"]
    halves = [thinned(mdata, seed, np.where(x > np.median(x), 1, 0.25)) for x in xy.T[:2]]
    return scores | {"ARI, half shallow": np.mean([ari(fit(half)) for half in halves])}


def modalities(mdata, fit, seed):
    """The change in ARI from one more modality, where the section has one to add."""
    more = {}
    if "spatial" in mdata.uns:
        more["stains"] = mw.pp.histology(mdata)
    if "cell_type" in mdata.obs and list(mdata.mod) == ["rna"]:
        more["cell types"] = mw.pp.cell_types(mdata, "cell_type")
    both = ari(fit(mdata)) if more or "atac" in mdata.mod else None
    if more:
        counts = np.random.default_rng(seed).poisson(2.0, (mdata.n_obs, 200)).astype(np.float32)
        more["noise"] = as_mudata(Dataset(mdata), noise=anndata.AnnData(counts, obs=mdata.obs[[]]))
    found = {name: ari(fit(other)) - both for name, other in more.items()}
    if "atac" in mdata.mod:
        found |= {name: both - ari(fit(mdata, mods=set(mdata.mod) - {name})) for name in mdata.mod}
    return found
