"""Time and memory from features to labels: a real section, large simulated ones, and many small ones."""

import warnings

import numpy as np
import pandas as pd

import muweave as mw

from .runner import measure
from .tasks import as_task, chosen_methods, read_section, report, scores, section_task
from .worker import timed

FAST = ("muweave", "smoothed-mixture", "cellcharter", "cellcharter-10", "banksy")
# For each size: its methods, the most seeds, and the seconds after which a method is stopped.
SIZES = {
    "brain_atac": ((*FAST, "banksy-rotated", "smart"), 5, 600),
    "100000": (FAST, 3, 600),
    "1000000": (("muweave",), 1, 1800),
}


def run(options):
    rows = {}
    for size, (methods, most_seeds, limit) in SIZES.items():
        if options.only and size not in options.only:
            continue
        task = simulated(int(size)) if size.isdigit() else section_task(options.data, size)
        name = f"simulated {int(size):,}" if size.isdigit() else size
        for method in chosen_methods(options, methods):
            row = scores(task, measure(method, task, range(min(options.seeds, most_seeds)), limit=limit))
            ours = rows.get((name, "muweave"), row)
            rows[name, method] = {"times_ours": row["seconds"] / ours["seconds"], **row}
            report(name, method, row)
    if rows:
        table = pd.DataFrame.from_dict(rows, orient="index").rename_axis(["data", "method"])
        yield "runs", table.drop(columns=["ari_sd", "nmi"]).assign(threads=options.threads)
    if not options.only or "sections" in options.only:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            table = sections(options)
        yield "sections", table


def sections(options):
    """The median seconds of three calls: a simulated tissue whole and as 256 cores, and a real study."""
    tissue = mw.datasets.simulate_tissue(120_000, mods=["rna", "prot"])
    xy = tissue.obsm["spatial"]
    tissue.obs["core"] = pd.Categorical(((xy - xy.min(0)) / np.ptp(xy, axis=0) * 15.999 // 1) @ [16, 1])
    lung = read_section(options.data, "lung", folder="studies")
    mw.pp.features(tissue)
    calls = {
        "120,000 spots, one section": (tissue, {"n_domains": 6}),
        "120,000 spots, 256 cores": (tissue, {"n_domains": 6, "library_key": "core"}),
        "lung, from cell types": (lung, {"library_key": "sample"}),
    }
    seconds = {
        name: np.median([timed(mw.tl.praga, data.copy(), **arguments)[1] for _ in range(3)])
        for name, (data, arguments) in calls.items()
    }
    return pd.Series(seconds).to_frame("seconds")


def simulated(n_obs):
    return as_task(mw.datasets.simulate_tissue(n_obs, mods=["rna", "prot"]), "truth")
