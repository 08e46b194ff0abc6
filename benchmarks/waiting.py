"""What a user waits for: a fresh process, from a file of raw counts to labels, with its imports.

The peer is scanpy's usual preprocessing and then CellCharter on 10 components, its fastest setting. Each runs
the script `from_counts.py`, and the faster of `--seeds` runs counts, up to three on the small sections.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from anndata import AnnData
from sklearn.metrics import adjusted_rand_score

import muweave as mw

from .calls import widened
from .runner import peers_python
from .tasks import read_section
from .watching import watch

REAL = ("dlpfc_151673", "merfish_04")
SIMULATED = ("panel_100000", "whole_100000", "panel_500000", "whole_500000")
PEER = "cellcharter-10"
NOISE_COUNTS = 350  # a spot's counts among the genes that widen the panel to a whole transcriptome


def run(options):
    rows, labels = {}, options.out.absolute() / "waiting_labels.npy"
    peers = [PEER] * (options.peers is None or PEER in options.peers)
    for name in (name for name in (*REAL, *SIMULATED) if not options.only or name in options.only):
        path, truth = written(name, options)
        for method in ("muweave", *peers):
            python = sys.executable if method == "muweave" else peers_python()
            command = [python, "-m", "benchmarks.from_counts", method, path, truth.max() + 1, labels]
            runs = [watch(command) for _ in range(min(options.seeds, 3 if name in REAL else 1))]
            best = min(runs, key=lambda done: done.seconds)
            ari = adjusted_rand_score(truth[truth >= 0], np.load(labels)[truth >= 0])
            ours = rows.get((name, "muweave"), vars(best))
            rows[name, method] = {"times_ours": best.seconds / ours["seconds"], **vars(best), "ari": ari}
            print(f"{name}, {method}: {best.seconds:.1f} s, ARI {ari:.3f}", flush=True)
        path.unlink()
    if rows:
        yield "runs", pd.DataFrame.from_dict(rows, orient="index").rename_axis(["data", "method"])


def written(name, options):
    """An h5ad file of counts and coordinates, and each spot's region or -1."""
    if name in REAL:
        mdata = read_section(options.data, name)
        truth = mdata.obs["annotation"]
    else:
        mdata = mw.datasets.simulate_tissue(int(name.partition("_")[2]), mods="rna")
        truth = mdata.obs["truth"].astype(str).replace("follicle", "cortex")  # RNA cannot tell them apart
    rna = mdata["rna"][mdata.obs_names].copy()
    rna = widened(rna, NOISE_COUNTS, rng=0) if name.startswith("whole") else rna
    adata = AnnData(rna.X, obs=rna.obs[[]], var=rna.var[[]], obsm={"spatial": mdata.obsm["spatial"]})
    with warnings.catch_warnings(action="ignore"):
        adata.write_h5ad(path := options.out.absolute() / "waiting.h5ad")
    return path, pd.factorize(truth)[0]
