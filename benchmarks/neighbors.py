"""Our search for neighbours beside pynndescent's, on what `tl.praga` searches, and the fits that follow."""

import numpy as np
import pandas as pd
import torch
from pynndescent import PyNNDescentTransformer
from sklearn.neighbors import NearestNeighbors

import muweave as mw
from muweave._praga import search_by

from .tasks import EMBEDDED, read_section
from .worker import timed

K = 10
SEARCHES = {
    "muweave": lambda: None,
    "pynndescent": lambda: "pynndescent",
    "pynndescent, 4 trees": lambda: PyNNDescentTransformer(
        K, n_trees=4, n_iters=3, random_state=0, n_jobs=-1
    ),
}


class Recorder(PyNNDescentTransformer):
    """Keeps the rows that it is given."""

    def fit_transform(self, x):
        self.seen = [*getattr(self, "seen", []), x.copy()]
        return super().fit_transform(x)


def run(options):
    small = mw.datasets.simulate_tissue(500)
    compiling = timed(mw.tl.praga, small, transformer="pynndescent")[1]
    rows = {}
    for name in options.only or ("brain_atac", "codex_spleen_1", "100000"):
        if name.isdigit():
            mdata = mw.datasets.simulate_tissue(int(name), mods=["rna", "prot"])
            mdata.obs["annotation"] = mdata.obs["truth"]
        else:
            mdata = read_section(options.data, name)
        settings = {
            "n_domains": mdata.obs["annotation"].nunique(),
            "use_rep": "X" if name in EMBEDDED else None,
        }
        mw.tl.praga(mdata, transformer=(recorder := Recorder(K, n_trees=1, n_iters=1)), **settings)
        for search, make in SEARCHES.items():
            seconds = timed(mw.tl.praga, mdata, transformer=make(), **settings)[1]
            ari = mw.metrics.agreement(mdata.obs["annotation"], mdata.obs["praga"])["ARI"]
            searches = pd.DataFrame([searched(make(), x) for x in recorder.seen])
            first_use = compiling * (search != "muweave")
            rows[name, search] = {
                **searches.mean(),
                "fit_seconds": seconds,
                "ari": ari,
                "first_use": first_use,
            }
    yield "searches", pd.DataFrame.from_dict(rows, orient="index").rename_axis(["data", "search"])


def searched(transformer, x):
    """The time of one search, and the share of 1,000 rows' neighbours that are as near as the true tenth."""
    (rows, found), seconds = timed(search_by(transformer, K, 0), torch.from_numpy(x), K)
    rows, found, step = rows.numpy().repeat(found.shape[1]), found.numpy().ravel(), max(1, len(x) // 1000)
    tenth = (
        NearestNeighbors(n_neighbors=K + 1, algorithm="brute").fit(x.astype(float)).kneighbors(x[::step])[0]
    )
    rows, found = rows[rows % step == 0], found[rows % step == 0]
    near = np.linalg.norm(x[rows] - x[found], axis=1) <= 1.0001 * tenth[rows // step, -1] + 1e-7
    return {"search_seconds": seconds, "recall": near.sum() / (K * len(tenth))}
