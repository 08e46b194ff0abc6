"""Patient subtypes on TCGA cohorts, beside NEMO and SNF. `--only` takes parts, cohorts, or both."""

import time
import warnings
from functools import cache

import anndata
import mudata
import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

import muweave as mw
from muweave._data import build_mudata

from . import no_subtypes
from .nemo import nemo
from .similarity import z_scores
from .snf import snf

COHORTS = ("acc", "blca", "brca", "cesc", "coad", "gbm", "kirc", "lgg", "lusc", "uvm")
PEERS = {"nemo": nemo, "snf": snf}
CLINICAL = ("age", "gender", "pathologic_T", "pathologic_N", "pathologic_M", "pathologic_stage")
BATCH = "mirna_platform"
ABLATIONS = {
    "defaults": {},
    "k-means anchors": {"anchors": "kmeans"},
    "random anchors": {"anchors": "random"},
    "all patients as anchors": {"anchors": "all"},
    "dense weights": {"n_neighbors": "all"},
    "not weighted": {"weighted": False},
    "not refined": {"refine": False},
    "not weighted or refined": {"weighted": False, "refine": False},
    "all the paper's options": {"weighted": False, "refine": False, "n_neighbors": "all", "n_latent": 10},
}


class Bench:
    """The parts of the suite: each method that `PARTS` names returns one table."""

    def __init__(self, options):
        self.options, self.seeds = options, range(options.seeds)
        self.cohorts = [name for name in COHORTS if name in (options.only or ())] or COHORTS
        asked = PEERS if options.peers is None else [peer.lower() for peer in options.peers]
        self.methods = ["muweave", *(peer for peer in PEERS if peer in asked)]
        self.cohort, self.labels = cache(self._cohort), cache(self._labels)

    def _cohort(self, name, complete):
        mdata = mudata.read_h5mu(self.options.data / "bulk" / f"{name}.h5mu")
        count = sum(mdata.obs_names.isin(adata.obs_names) for adata in mdata.mod.values())
        return subset(mdata, mdata.obs_names[count >= (len(mdata.mod) if complete else 1)])

    def _labels(self, method, name, complete, own_k, seed):
        mdata = self.cohort(name, complete)
        return subtype(method, mdata, None if own_k else n_known(mdata), seed)

    def by_cohort(self, rows):
        """A table from {row: function of a cohort's name}, with the mean over cohorts."""
        table = pd.DataFrame(
            {name: {row: score(name) for row, score in rows.items()} for name in self.cohorts}
        )
        return table.assign(mean=table.mean(axis=1))

    def ari(self, method, complete, own_k):
        def score(name):
            truth = self.cohort(name, complete).obs["known_subtype"]
            return np.mean(
                [ari(truth, self.labels(method, name, complete, own_k, s)) for s in self.seeds_of(method)]
            )

        return score

    def seeds_of(self, method):
        """The peers' only random step is the best of ten k-means runs, so one seed stands for all."""
        return self.seeds if method == "muweave" else range(1)

    def accuracy(self):
        tasks = {"complete": (True, False), "all patients": (False, False), "own k": (True, True)}
        return self.by_cohort(
            {
                f"{task}: {method}": self.ari(method, *how)
                for task, how in tasks.items()
                for method in self.methods
                if how[0] or method != "snf"
            }
        )

    def steadiness(self):
        """How often the complete patients, less a random 2%, get the number of subtypes that all get."""

        def score(method, name):
            mdata, rng = self.cohort(name, True), np.random.default_rng(0)
            whole, dropped = self.labels(method, name, True, True, 0).max(), round(0.02 * mdata.n_obs)
            draws = (mdata.obs_names[rng.permutation(mdata.n_obs) >= dropped] for _ in range(20))
            return np.mean([subtype(method, subset(mdata, kept), None, 0).max() == whole for kept in draws])

        methods = [method for method in self.methods if method != "snf"]
        return self.by_cohort({method: lambda name, method=method: score(method, name) for method in methods})

    def nulls(self):
        return no_subtypes.table()

    def outcomes(self):
        """At each method's own k, on complete patients, with seed 0."""

        @cache
        def measure(method, name):
            obs = self.cohort(name, True).obs
            holder = anndata.AnnData(
                obs=obs.assign(found=pd.Categorical(self.labels(method, name, True, True, 0)))
            )
            mw.tl.survival(holder, "found")
            mw.tl.clinical(holder, "found", variables=[column for column in CLINICAL if column in obs])
            return {
                "k": holder.obs["found"].nunique(),
                "-log10 p": -np.log10(holder.uns["found_survival"]["pvalue"]),
                "clinical": (holder.uns["found_clinical"]["pvalue_adj"] < 0.05).sum(),
            }

        return self.by_cohort(
            {
                f"{what}: {method}": lambda name, method=method, what=what: measure(method, name)[what]
                for what in ("k", "-log10 p", "clinical")
                for method in self.methods
            }
        )

    def ablation(self):
        def score(name, settings):
            mdata = self.cohort(name, True)
            found = (subtype("muweave", mdata, n_known(mdata), seed, **settings) for seed in self.seeds[:2])
            return np.mean([ari(mdata.obs["known_subtype"], labels) for labels in found])

        return self.by_cohort({row: lambda name, how=how: score(name, how) for row, how in ABLATIONS.items()})

    def ingest(self):
        """Five folds: how often a held-out patient gets the label that all of its omics give it."""

        @cache
        def measure(name):
            mdata, parts = self.cohort(name, True), []
            whole = pd.Series(self.labels("muweave", name, True, False, 0), mdata.obs_names)
            folds = np.random.default_rng(0).permutation(mdata.n_obs) % 5
            for fold in range(5):
                held_out = mdata.obs_names[folds == fold]
                reference = subset(mdata, mdata.obs_names[folds != fold])
                mw.tl.mbslc(reference, n_subtypes=n_known(mdata))
                full, rna = subset(mdata, held_out), subset(mdata, held_out, ["rna"])
                own = subset(mdata, reference.obs_names)
                for new in (full, rna, own):
                    mw.tl.ingest(new, reference, key="mbslc")
                commonest = whole.groupby(reference.obs["mbslc"], observed=True).agg(lambda x: x.mode()[0])
                parts.append(
                    {
                        "RNA alone = all omics": same(rna.obs["mbslc"], full.obs["mbslc"]),
                        "RNA alone = whole-cohort fit": same(rna.obs["mbslc"].map(commonest), whole),
                        "reference = own labels": same(own.obs["mbslc"], reference.obs["mbslc"]),
                        "confidence, RNA alone": rna.obs["mbslc_confidence"].mean(),
                        "confidence, genes shuffled": shuffled_confidence(rna, reference),
                    }
                )
            return pd.DataFrame(parts).mean()

        rows = measure(self.cohorts[0]).index
        return self.by_cohort({row: lambda name, row=row: measure(name)[row] for row in rows})

    def batches(self):
        """miRNA alone, where the sequencer shows most, and all omics; on cohorts that used two sequencers."""
        rows = {}
        for name in self.cohorts:
            mdata = self.cohort(name, False)
            if BATCH not in mdata.obs or mdata.obs[BATCH].nunique() < 2:
                continue
            for omics, mods in (("miRNA", ["mirna"]), ("all", None)):
                for state, key in (("kept", None), ("removed", BATCH)):
                    labels = subtype("muweave", mdata, n_known(mdata), 0, mods=mods, batch_key=key)
                    for what, column in (("sequencer", BATCH), ("subtype", "known_subtype")):
                        row = rows.setdefault(f"{omics}, batch {state}: ARI with {what}", {})
                        row[name] = ari(mdata.obs[column], labels)
        table = pd.DataFrame(rows).T
        return table.assign(mean=table.mean(axis=1))

    def seconds(self):
        """From the matrices to labels on complete patients, each choosing its k: the best of three runs."""

        def timed(method):
            repeats = range(1 if method == "snf" else 3)
            return lambda name: min(stopwatch(method, self.cohort(name, True), None)[0] for _ in repeats)

        return self.by_cohort({method: timed(method) for method in self.methods})

    def scale(self):
        """Simulated, with 3 omics of 2,000 features. At 100,000, each of NEMO's matrices would be 37 GiB."""
        rows = {}
        for size in [size for size in SIZES if size in (self.options.only or ())] or SIZES:
            mdata = mw.datasets.simulate_cohort(int(size), n_features=2000, missing=0, signal=0.4)
            mdata["rna"].X = np.log1p(mdata["rna"].X)
            for method in self.methods:
                if method == "muweave" or (method == "nemo" and int(size) <= 10_000):
                    seconds, labels = stopwatch(method, mdata, 4)
                    rows[f"{size}: {method}"] = {"seconds": seconds, "ARI": ari(mdata.obs["truth"], labels)}
        return pd.DataFrame(rows).T


PARTS = ("accuracy", "steadiness", "nulls", "outcomes", "ablation", "ingest", "batches", "seconds", "scale")
SIZES = ("10000", "100000")


def run(options):
    bench, only = Bench(options), set(options.only or PARTS)
    parts = [part for part in PARTS if part in only or (part == "scale" and only & set(SIZES))]
    for part in parts or ([p for p in PARTS if p not in ("nulls", "scale")] if only & set(COHORTS) else ()):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # unlabelled patients, and mudata's notes on its next release
            table = getattr(bench, part)()
        yield part, table


def subtype(method, mdata, k, seed, **settings):
    """Each patient's group number, or -1."""
    if method == "muweave":
        mw.tl.mbslc(mdata, n_subtypes=k, rng=seed, **settings)
        return mdata.obs["mbslc"].cat.codes.to_numpy()
    omics = [(mdata.obs_names.get_indexer(a.obs_names), z_scores(a.X)) for a in mdata.mod.values()]
    return PEERS[method](omics, mdata.n_obs, k, seed)


def stopwatch(method, mdata, k):
    start = time.perf_counter()
    labels = subtype(method, mdata, k, 0)
    return time.perf_counter() - start, labels


def subset(mdata, patients, mods=None):
    held = {name: mdata[name] for name in mods or mdata.mod}
    parts = {name: adata[patients[patients.isin(adata.obs_names)]].copy() for name, adata in held.items()}
    return build_mudata(parts, obs=mdata.obs.loc[:, ~mdata.obs.columns.str.startswith("mbslc")])


def shuffled_confidence(rna, reference):
    """Patients whose every gene comes from a different patient: ordinary values, and no pattern."""
    rna["rna"].X = np.random.default_rng(0).permuted(rna["rna"].X, axis=0)
    mw.tl.ingest(rna, reference, key="mbslc")
    return rna.obs["mbslc_confidence"].mean()


def n_known(mdata):
    return mdata.obs["known_subtype"].nunique()


def ari(truth, labels):
    known = truth.notna().to_numpy() & (labels >= 0)
    return adjusted_rand_score(truth[known], labels[known])


def same(labels, others):
    return (labels.astype(object) == others.reindex(labels.index).astype(object)).mean()
