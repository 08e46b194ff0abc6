"""`tl.praga_files` on simulated cells in 50 sections, and how evenly `tl.ingest_files` uses a cluster.

It also holds the labels from a quarter of the cells against those of `tl.praga` on all of them.
`--only` takes `accuracy`, `spread`, and numbers of cells. The sections are written once, under `--out`.
"""

import sys
import time
import warnings
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd

from .watching import watch

CELLS, SECTIONS, DOMAINS = 5_000_000, 50, 5  # RNA cannot tell the follicles from the cortex
SPREAD_CELLS = 20_000


def run(options):
    wanted = options.only or [str(CELLS), "accuracy", "spread"]
    for n_cells in (int(size) for size in wanted if size.isdigit()):
        folder = written(options.out, n_cells // SECTIONS, SECTIONS)
        rows = {name: measured(folder, n) for name, n in {"one process": 0, "Dask": options.threads}.items()}
        yield f"{n_cells}_cells", pd.DataFrame(rows).T
    if "accuracy" in wanted:
        with warnings.catch_warnings(action="ignore"):
            yield "accuracy", accuracy(options)
    if "spread" in wanted:
        yield "spread", spread(sorted(written(options.out, SPREAD_CELLS, 3).glob("*.h5mu")))


def written(out, n_cells, n_sections):
    """A folder of sections of single cells with a panel of 500 genes, each with an effect of its own."""
    import muweave as mw

    (folder := out.absolute() / f"atlas_{n_sections}_of_{n_cells}").mkdir(exist_ok=True)
    for seed in range(n_sections):
        if not (path := folder / f"section{seed:02d}.h5mu").exists():
            tissue = mw.datasets.simulate_tissue(
                n_cells, mods="rna", layout="cells", section_effect=0.2, rng=seed
            )
            with warnings.catch_warnings(action="ignore", category=FutureWarning):
                tissue.write_h5mu(folder / "draft")
            (folder / "draft").rename(path)
    return folder


def measured(folder, n_workers):
    """One call in a fresh process, with its start. The memory is that of the process and its workers."""
    from anndata.io import read_elem
    from h5py import File
    from sklearn.metrics import adjusted_rand_score

    done = watch([sys.executable, "-m", "benchmarks.atlas", folder, n_workers])
    truth = []
    for path in sorted(folder.glob("*.h5mu")):
        with File(path) as file:
            truth.append(pd.Series(read_elem(file["obs/truth"])).astype(str).replace("follicle", "cortex"))
    labels, truth = np.load(folder / "labels.npy"), pd.concat(truth).factorize()[0]
    scores = {"ari": adjusted_rand_score(truth, labels), "peak_gib": done.peak_gib}
    return {"workers": n_workers, "seconds": done.seconds, "cpu_seconds": done.cpu_seconds, **scores}


def accuracy(options):
    """The mean ARI with the annotation. The pancreas has none, so its fit in memory with seed 0 stands in."""
    import mudata

    import muweave as mw

    simulated, real = written(options.out, 15_000, 4), options.data / "spatial"
    images = {"library_key": "sample", "batch_key": "patient"}
    studies = {
        "simulated": (simulated.glob("*.h5mu"), "truth", {"n_domains": 6}),
        "MERFISH": (real.glob("merfish_*.h5mu"), "annotation", {"n_domains": 8}),
        "CODEX": ([real / "codex_spleen_1.h5mu"], "annotation", {"n_domains": 4}),
        "pancreas": ([options.data / "studies/imc_diabetes.h5mu"], None, images),
    }
    rows = []
    for name, (paths, column, settings) in studies.items():
        paths = sorted(paths)
        study = mw.pp.concat({path.stem: mudata.read_h5mu(path) for path in paths})
        truth = study.obs[column] if column else None
        for seed in range(min(options.seeds, 3)):
            mw.tl.praga(study, rng=seed, **{"library_key": "section", **settings})
            truth = study.obs["praga"].copy() if truth is None else truth
            labels, _ = mw.tl.praga_files(paths, sample_size=study.n_obs // 4, rng=seed, **settings)
            found = {"in_memory": study.obs["praga"], "from_a_quarter": labels["label"]}
            rows.append(
                {"study": name, **{k: mw.metrics.agreement(truth, x)["ARI"] for k, x in found.items()}}
            )
            print(rows[-1], flush=True)
    return pd.DataFrame(rows).groupby("study", sort=False).agg(["mean", "min"])


def cluster(n_workers, n_threads):
    from distributed import Client

    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    return Client(n_workers=n_workers, threads_per_worker=n_threads, host="127.0.0.1", **quiet)


def spread(paths, repeats=3):
    """Three files on three workers of four threads, against sending one to each worker by hand."""
    import mudata
    from distributed import get_task_stream

    import muweave as mw

    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        reference = mudata.read_h5mu(paths[0])
    mw.tl.praga(reference, n_domains=DOMAINS)
    mw.write.model(reference, model := paths[0].parent.with_name("atlas_model.h5mu"))

    def by_hand():
        pairs = zip(paths, client.nthreads(), strict=True)
        client.gather([client.submit(label_one, path, model, workers=own, pure=False) for path, own in pairs])

    calls = {"by hand": by_hand, "tl.ingest_files": lambda: mw.tl.ingest_files(paths, model, client=client)}
    rows = []
    with cluster(3, 4) as client:
        by_hand()  # imports
        for name, call in list(calls.items()) * repeats:
            with get_task_stream(client) as stream:
                start = time.perf_counter()
                call()
                seconds = time.perf_counter() - start
            busy = {task["worker"] for task in stream.data if "loads" not in str(task["key"])}
            rows.append({"call": name, "seconds": seconds, "workers_used": len(busy)})
    model.unlink()
    table = pd.DataFrame(rows).groupby("call").agg({"seconds": "median", "workers_used": "min"})
    return table.assign(times_by_hand=table["seconds"] / table.loc["by hand", "seconds"])


def label_one(path, model):
    import mudata
    import torch
    from threadpoolctl import threadpool_limits

    import muweave as mw

    with threadpool_limits(4), warnings.catch_warnings(action="ignore"):
        torch.set_num_threads(4)
        mw.tl.ingest(section := mudata.read_h5mu(path), model)
    return section.obs["praga"]


def main(folder, n_workers):
    import muweave as mw

    with cluster(n_workers, 1) if n_workers else nullcontext() as client:
        labels, _ = mw.tl.praga_files(sorted(folder.glob("*.h5mu")), n_domains=DOMAINS, client=client)
    np.save(folder / "labels.npy", labels["label"].cat.codes)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
