"""What the spatial suites share: their inputs, the choice of methods, and a row of scores."""

import warnings

import mudata
import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

import muweave as mw
from muweave._data import Dataset
from muweave._data.rows import Rows
from muweave._fits.spots import first_features

from .methods import METHODS
from .runner import Task

STUDIES = {
    "spots": {
        "brain": ["brain_atac"],
        "lymph node": ["lymph_node"],
        "DLPFC": ["dlpfc", "dlpfc_151673", "dlpfc_151674"],
        "bulb": ["bulb_11"],
        "breast": ["breast", "breast_a1", "breast_d1", "breast_f1"],
    },
    "cells": {
        "STARmap": ["starmap_bz5", "starmap_bz9"],
        "MERFISH": [f"merfish_{level:02d}" for level in range(4, 25, 5)],
        "CODEX": ["codex_spleen_1"],
    },
}
LABELLED = tuple(name for studies in STUDIES.values() for names in studies.values() for name in names)
EMBEDDED = ("brain_atac",)  # these hold components, not counts


def read_section(data, name, folder="spatial"):
    path = data / folder / f"{name}.h5mu"
    if not path.exists():
        raise SystemExit(f"There is no {path}. Name the folder of data sets with --data.")
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        return mudata.read_h5mu(path)


def as_task(mdata, truth, *, embedded=False):
    """The features that every method is given, in name order. muweave's lose the effect of depth."""
    names, evened = mdata.obs_names.sort_values(), None
    rows = mdata.obs_names.get_indexer(names)
    if not embedded:
        mw.pp.features(mdata)
        own = first_features(dataset := Dataset(mdata), None, None)[1]
        evened = [Rows(own[mod].rows, dataset.n_obs).scatter(own[mod].values, 0)[rows] for mod in sorted(own)]
    features = []
    for mod in sorted(mdata.mod):
        x = mdata[mod].X if embedded else mdata[mod].obsm["X_features"]
        features.append(np.asarray(x, dtype=np.float32)[mdata[mod].obs_names.get_indexer(names)])
    codes, known = pd.factorize(mdata.obs[truth], sort=True)
    coords = np.asarray(mdata.obsm["spatial"], dtype=float)
    return Task(features, coords[rows], len(known), codes[rows], evened)


def section_task(data, name):
    return as_task(read_section(data, name), "annotation", embedded=name in EMBEDDED)


def chosen_methods(options, among=tuple(METHODS)):
    """Ours and the baseline, and the peers that `--peers` names. Other suites' peers are ignored."""
    wanted = None if options.peers is None else [name.lower() for name in options.peers]
    return [name for name in among if not METHODS[name].peer or wanted is None or name in wanted]


def region_f1(truth, labels):
    """Each annotated region's F1 with the domain that it is matched to, one to one; 0 if it gets none."""
    table = pd.crosstab(np.asarray(truth), np.asarray(labels))
    f1 = 2 * table.to_numpy() / np.add.outer(table.sum(axis=1).to_numpy(), table.sum(axis=0).to_numpy())
    regions, domains = linear_sum_assignment(f1, maximize=True)
    return pd.Series(f1[regions, domains], table.index[regions]).reindex(table.index, fill_value=0.0)


def by_study(table):
    """From a column a section to one a study, and the means over studies. A missing section leaves a gap."""
    columns = {}
    for platform, studies in STUDIES.items():
        means = {
            study: table.reindex(columns=names).mean(axis=1, skipna=False) for study, names in studies.items()
        }
        columns |= {**means, platform: pd.DataFrame(means).mean(axis=1, skipna=False)}
    return pd.DataFrame(columns).join(table.drop(columns=list(LABELLED), errors="ignore"))


def scores(task, measurement):
    """Mean scores and median seconds over the seeds that finished."""
    runs, known = measurement.runs, task.truth >= 0
    if not runs:
        missing = (
            "ari",
            "ari_sd",
            "f1",
            "nmi",
            "seconds",
            "peak_gib",
            "import_seconds",
            "first_call_seconds",
        )
        return {"seeds": 0, **dict.fromkeys(missing, np.nan), "problem": measurement.problem}
    ari = pd.Series([adjusted_rand_score(task.truth[known], run.labels[known]) for run in runs])
    return {
        "seeds": len(runs),
        "ari": ari.mean(),
        "ari_sd": ari.std(),
        "f1": np.mean([region_f1(task.truth[known], run.labels[known]).mean() for run in runs]),
        "nmi": np.mean([normalized_mutual_info_score(task.truth[known], run.labels[known]) for run in runs]),
        "seconds": np.median([run.seconds for run in runs]),
        "peak_gib": runs[0].peak_gib,
        "import_seconds": runs[0].import_seconds,
        "first_call_seconds": runs[0].first_call_seconds,
        "problem": measurement.problem,
    }


def report(name, method, row):
    """Say that a measurement is done, since a suite takes long."""
    outcome = f"ARI {row['ari']:.3f}, {row['seconds']:.1f} s {row['problem']}"
    print(f"{name}, {method}: {outcome.strip()}", flush=True)
