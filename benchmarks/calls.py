"""The seconds that each public function takes on simulated data, at a usual size and at ten times that."""

import io
import subprocess
import sys
import tracemalloc
import warnings
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import h5py
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp
from anndata import AnnData
from pyarrow import csv

import muweave as mw
from muweave._data import build_mudata

SPOTS, PATIENTS, LARGE = 5_000, 500, 500_000
GENES, BULK_FEATURES = 18_000, 5_000
STARTS = {
    "import muweave": "import muweave",
    "import mudata, for scale": "import mudata",
    "ready for tl.mbslc": "import muweave; muweave.tl.mbslc",
    "ready for tl.praga": "import muweave; muweave.tl.praga",
    "ready for pl.spatial": "import muweave; muweave.pl.spatial",
}


def run(options):
    plt.switch_backend("Agg")
    jobs = {
        "start": start_times,
        "tissue": partial(at_two_sizes, tissue_calls, SPOTS),
        "cohort": partial(at_two_sizes, cohort_calls, PATIENTS),
        "large": large_counts,
    }
    for name, job in jobs.items():
        if not options.only or name in options.only:
            yield name, job()


def timed(call, *args, **options):
    """Seconds for a call. A plot is also drawn and saved as a PNG."""
    start = perf_counter()
    result = call(*args, **options)
    if plt.get_fignums():
        np.ravel(result)[0].figure.savefig(io.BytesIO(), format="png")
    seconds = perf_counter() - start
    plt.close("all")
    return seconds


def start_times():
    script = "from time import perf_counter as now; start = now(); {}; print(now() - start)"
    seconds = {
        name: min(float(subprocess.check_output([sys.executable, "-c", script.format(code)])) for _ in "12")
        for name, code in STARTS.items()
    }
    return pd.Series(seconds, name="seconds").rename_axis("fresh process").to_frame()


def at_two_sizes(calls, usual):
    columns = {}
    for n_obs in (usual // 10, usual, 10 * usual):  # the first pass pays for imports and fonts
        with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            columns[f"{n_obs:,}"] = dict(calls(n_obs, Path(folder)))
    table = pd.DataFrame(columns).iloc[:, 1:].rename_axis("call")
    return table.assign(growth=table.iloc[:, 1] / table.iloc[:, 0])


def tissue_calls(n_obs, folder):
    yield "datasets.simulate_tissue", timed(mw.datasets.simulate_tissue, n_obs)
    mdata, new = wide_tissue(n_obs, rng=0), wide_tissue(n_obs, rng=1)
    write_tenx(mdata, folder)
    yield "read.visium", timed(mw.read.visium, folder / "visium")
    yield "read.xenium", timed(mw.read.xenium, folder / "xenium")
    yield "pp.concat", timed(mw.pp.concat, {"a": mdata, "b": new})
    picture = np.broadcast_to(np.uint8(200), (*mdata.obsm["spatial"].max(axis=0).astype(int)[::-1] + 1, 3))
    yield "pp.cell_types", timed(mw.pp.cell_types, mdata, "truth")
    yield "pp.histology", timed(mw.pp.histology, mdata, image=picture)
    yield "pp.features", timed(mw.pp.features, mdata)
    yield "tl.praga", timed(mw.tl.praga, mdata)
    yield "tl.domains", timed(mw.tl.domains, mdata, n_domains=6)
    yield "tl.stability", timed(mw.tl.stability, mdata, "praga")
    new.write_h5mu(folder / "new.h5mu")
    yield "tl.ingest", timed(mw.tl.ingest, new, mdata)
    yield "tl.ingest_files", timed(mw.tl.ingest_files, folder / "new.h5mu", mdata)
    yield "tl.praga_files", timed(mw.tl.praga_files, folder / "new.h5mu", sample_size=n_obs // 2)
    new.mod["prot"] = new["prot"][: n_obs * 2 // 3].copy()
    yield "tl.impute", timed(mw.tl.impute, new, "prot")
    yield "metrics.agreement", timed(mw.metrics.agreement, mdata.obs["truth"], mdata.obs["praga"])
    yield "metrics.spatial_coherence", timed(mw.metrics.spatial_coherence, mdata)
    yield "pl.spatial, domains", timed(mw.pl.spatial, mdata)
    yield "pl.spatial, a gene", timed(mw.pl.spatial, mdata, color="GENE1")
    for plot in ("neighbors", "weights", "training"):
        yield f"pl.{plot}", timed(getattr(mw.pl, plot), mdata)
    yield "pl.stability", timed(mw.pl.stability, mdata, "praga")
    yield from marker_calls(mdata, "praga")
    mdata.obs["known"] = mdata.obs["truth"].where(mdata.obs.groupby("truth", observed=True).cumcount() < 10)
    yield "tl.annotate", timed(mw.tl.annotate, mdata, "known")
    yield from study_calls(mdata)
    yield "get.modality", timed(mw.get.modality, mdata, "rna")
    yield "tl.rename", timed(mw.tl.rename, mdata, "praga", {"0": "first"})
    yield "write.model", timed(mw.write.model, mdata, folder / "domains.h5mu")


def study_calls(mdata):
    """The spots are dealt out to eight patients, in two conditions."""
    mdata.obs["case"] = np.arange(mdata.n_obs) % 8
    mdata.obs["ill"] = mdata.obs["case"] < 4
    yield "tl.composition", timed(mw.tl.composition, mdata, "praga", of="truth")
    yield "tl.compare", timed(mw.tl.compare, mdata, "praga", condition="ill", sample_key="case")
    yield "tl.borders", timed(mw.tl.borders, mdata, "praga")
    yield "pp.aggregate", timed(mw.pp.aggregate, mdata, "praga", sample_key="case")
    for plot in ("composition", "compare", "gradient"):
        yield f"pl.{plot}", timed(getattr(mw.pl, plot), mdata, "praga")


def cohort_calls(n_obs, folder):
    simulate = partial(mw.datasets.simulate_cohort, n_obs, n_features=BULK_FEATURES)
    yield "datasets.simulate_cohort", timed(simulate)
    cohort, new = simulate(), simulate(rng=1)
    matrix, clinical = write_study(cohort, folder)
    yield "read.tables", timed(mw.read.tables, {"rna": matrix}, obs=clinical)
    yield "read.clinical", timed(mw.read.clinical, clinical)
    yield "read.cbioportal", timed(mw.read.cbioportal, folder)
    yield "tl.mbslc", timed(mw.tl.mbslc, cohort)
    yield "tl.ingest", timed(mw.tl.ingest, new, cohort, key="mbslc")
    yield "tl.impute", timed(mw.tl.impute, cohort, "prot", key="mbslc")
    for tool in ("stability", "survival", "clinical"):
        yield f"tl.{tool}", timed(getattr(mw.tl, tool), cohort, "mbslc")
    for plot in ("kaplan_meier", "hazards", "clinical", "anchors", "n_clusters", "stability"):
        yield f"pl.{plot}", timed(getattr(mw.pl, plot), cohort, "mbslc")
    yield "pl.oncoprint", timed(mw.pl.oncoprint, simulate(mutations=True), "truth")
    yield "tl.signature", timed(mw.tl.signature, cohort, "truth")
    yield "tl.classify", timed(mw.tl.classify, new, mw.tl.signature(cohort, "truth"))
    yield "metrics.contingency", timed(mw.metrics.contingency, cohort.obs["mbslc"], cohort.obs["truth"])
    yield "pl.alluvial", timed(mw.pl.alluvial, cohort, "mbslc", of="truth")
    yield from marker_calls(cohort, "mbslc")
    yield "write.tables", timed(mw.write.tables, cohort, "mbslc", folder / "supplement.xlsx")
    yield "write.model", timed(mw.write.model, cohort, folder / "subtypes.h5mu")


def marker_calls(mdata, key):
    rng, genes = np.random.default_rng(0), mdata["rna"].var_names.to_numpy()
    sets = {f"set {i}": list(rng.choice(genes, 100, replace=False)) for i in range(2000)}
    planted = mdata.uns["gene_sets"]
    sets |= dict(planted.groupby("source")["target"].agg(list) if "target" in planted else planted)
    yield "tl.markers", timed(mw.tl.markers, mdata, key)
    yield "tl.enrich", timed(mw.tl.enrich, mdata, key, gene_sets=sets)
    few = dict(list(sets.items())[-50:])
    yield "tl.scores, 50 sets", timed(mw.tl.scores, mdata, gene_sets=few)
    for plot in ("volcano", "heatmap", "dotplot", "enrichment"):
        yield f"pl.{plot}", timed(getattr(mw.pl, plot), mdata, key)


def large_counts():
    adata = widened(mw.datasets.simulate_tissue(LARGE, mods="rna")["rna"], 350, rng=0)
    tracemalloc.start()
    seconds = timed(mw.pp.features, adata)
    extra = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    x = adata.X
    row = {
        "million_counts": x.nnz / 1e6,
        "input_gib": (x.data.nbytes + x.indices.nbytes) / 2**30,
        "extra_gib": extra / 2**30,
        "seconds": seconds,
    }
    return pd.DataFrame([row], index=pd.Index([f"pp.features, {LARGE:,} x {GENES:,}"], name="call"))


def wide_tissue(n_obs, rng):
    mdata = mw.datasets.simulate_tissue(n_obs, mods=["rna", "prot"], rng=rng)
    coordinates = {"spatial": pd.DataFrame(mdata.obsm["spatial"], mdata.obs_names)}
    mods = {"rna": widened(mdata["rna"], 875, rng), "prot": mdata["prot"]}
    return build_mudata(mods, obs=mdata.obs, obsm=coordinates, uns=mdata.uns)


def widened(adata, n_counts, rng):
    """Add genes of pure noise, up to a whole transcriptome. Each spot gets `n_counts` of them."""
    n_added = GENES - adata.n_vars
    width = n_added // n_counts
    columns = np.random.default_rng(rng).integers(width, size=(adata.n_obs, n_counts), dtype=np.int32)
    columns += np.arange(n_counts, dtype=np.int32) * width
    starts = np.arange(adata.n_obs + 1, dtype=np.int32) * n_counts
    noise = sp.csr_matrix(
        (np.ones(columns.size, np.float32), columns.ravel(), starts), (adata.n_obs, n_added)
    )
    names = [*adata.var_names, *(f"NOISE{i}" for i in range(n_added))]
    x = sp.hstack([adata.X.astype(np.float32), noise], format="csr")
    return AnnData(x, obs=adata.obs, var=pd.DataFrame(index=names))


def write_tenx(mdata, folder):
    """A Visium folder with every gene, and a Xenium folder with a panel of 500."""
    x, y = mdata.obsm["spatial"].T
    (folder / "visium/spatial").mkdir(parents=True)
    (folder / "xenium").mkdir()
    parts = {"Gene Expression": mdata["rna"], "Antibody Capture": mdata["prot"]}
    write_h5(folder / "visium/filtered_feature_bc_matrix.h5", parts)
    parts = {"Gene Expression": mdata["rna"][:, :500], "Protein Expression": mdata["prot"]}
    write_h5(folder / "xenium/cell_feature_matrix.h5", parts)
    spots = {"barcode": mdata.obs_names, "in_tissue": 1, "array_row": 0, "array_col": 0}
    spots |= {"pxl_row_in_fullres": y, "pxl_col_in_fullres": x}
    pd.DataFrame(spots).to_csv(folder / "visium/spatial/tissue_positions.csv", index=False)
    cells = {"cell_id": mdata.obs_names, "x_centroid": x, "y_centroid": y}
    pd.DataFrame(cells).to_parquet(folder / "xenium/cells.parquet")


def write_h5(path, parts):
    x = sp.hstack([adata.X for adata in parts.values()], format="csr", dtype=np.int32)
    names = [name for adata in parts.values() for name in adata.var_names]
    texts = {
        "barcodes": parts["Gene Expression"].obs_names,
        "features/id": names,
        "features/name": names,
        "features/feature_type": [kind for kind, adata in parts.items() for _ in range(adata.n_vars)],
    }
    with h5py.File(path, "w") as file:
        file.attrs["protein_scaling_factor"] = 10
        file["matrix/shape"] = x.shape[::-1]
        for name in ("data", "indices", "indptr"):
            file.create_dataset(f"matrix/{name}", data=getattr(x, name), compression=1, shuffle=True)
        for name, text in texts.items():
            file[f"matrix/{name}"] = np.array(text, "S")


def write_study(cohort, folder):
    """RNA and clinical data, as cBioPortal has them."""
    matrix, clinical = folder / "data_mrna_seq_v2_rsem.txt", folder / "data_clinical_patient.txt"
    rna = cohort["rna"].to_df().T.round(4).reset_index(names="Hugo_Symbol")
    csv.write_csv(pa.Table.from_pandas(rna), matrix, csv.WriteOptions(delimiter="\t"))
    table = cohort.obs.drop(columns=["os_time", "os_event"]).rename(columns=str.upper)
    table["OS_MONTHS"] = cohort.obs["os_time"] / 30.44
    table["OS_STATUS"] = np.where(cohort.obs["os_event"] == 1, "1:DECEASED", "0:LIVING")
    table.to_csv(clinical, sep="\t", index_label="PATIENT_ID")
    return matrix, clinical
