"""Simulated cohorts in which depth, burden or a mixture of tissues could pass for subtypes."""

import warnings

import numpy as np
import pandas as pd
from anndata import AnnData
from sklearn.metrics import adjusted_rand_score

import muweave as mw
from muweave._data import build_mudata

FREQUENCIES = np.r_[0.4, 0.3, 0.2, [0.03] * 200]


def _counts(rng, n_genes=1500, k=1, depths=None):
    depths = _depths(rng) if depths is None else depths
    levels = depths * rng.lognormal(2, 1.5, n_genes)
    effects = rng.lognormal(0, 0.2 * (k > 1), (k, n_genes))[np.arange(150) % k]
    return rng.poisson(levels * effects * rng.gamma(10, 0.1, (150, n_genes)))


def _depths(rng):
    return 10 ** rng.uniform(-1, 1, (150, 1))


def _logged(rng):
    x = _counts(rng)
    return {"rna": np.log2(1 + 1e6 * x / x.sum(axis=1, keepdims=True))}


def _shared_depth(rng):
    depths = _depths(rng)
    return {"rna": _counts(rng, depths=depths), "mirna": _counts(rng, 400, depths=depths)}


def _hypermutated(rng):
    draws, burden = rng.random((300, 203)), np.where(rng.random((300, 1)) < 0.1, 15, 1)
    return {"mut": draws < 1 - (1 - FREQUENCIES) ** burden}


def _burden(rng):
    rna, draws = rng.normal(size=(300, 400)), rng.random((300, 500))
    return {"rna": rna, "mut": draws < 1 - (1 - rng.beta(1, 25, 500)) ** rng.gamma(1, 1, (300, 1))}


def _instability(rng):
    signs, draws = rng.choice([-1, 1], 200), rng.random((300, 200))
    return {"cnv": signs * (draws < rng.uniform(0.05, 0.3, 200) * rng.gamma(2, 0.5, (300, 1)))}


def _mixed(shares, rng):
    amounts = shares @ rng.lognormal(5, 1, (shares.shape[1], 400))
    return rng.poisson(amounts * rng.lognormal(0, 0.2, amounts.shape))


def _four_tissues(rng):
    shares = rng.dirichlet([2] * 4, 300)
    rna, meth = _mixed(shares, rng), shares @ rng.beta(0.5, 0.5, (4, 300))
    return {"rna": rna, "meth": np.clip(meth + rng.normal(0, 0.05, meth.shape), 0, 1)}


def _unequal_tissues(rng):
    shares = rng.dirichlet([6, 3, 2, 1, 1], 250)
    return {"rna": _mixed(shares, rng), "mirna": _mixed(shares, rng)[:, :200]}


def _with_programs(rng, signal, strengths):
    """Two omics that share the `signal` and normally distributed programs of these `strengths`."""
    shared = np.c_[signal, rng.normal(size=(len(signal), len(strengths))) * strengths]
    return {
        name: shared @ rng.normal(size=(shared.shape[1], 400)) + rng.normal(size=(len(shared), 400))
        for name in ("rna", "protein")
    }


def _tissues_and_programs(rng):
    return _with_programs(rng, 2 * rng.dirichlet([1] * 4, 300), np.geomspace(0.12, 0.04, 8))


def _skewed(rng):
    return _with_programs(rng, 0.2 * rng.gamma(1.5, 1, (300, 3)), [])


def _arms(rng):
    """Each patient alters its own share of 40 arms, which have 5 genes each and a usual direction."""
    altered = rng.random((250, 40)) < rng.beta(1.2, 4, (250, 1))
    arms = altered * np.where(rng.random((250, 40)) < rng.beta(0.4, 0.4, 40), 1, -1)
    return {"cnv": np.repeat(arms, 5, axis=1) * (rng.random((250, 200)) < 0.9)}


def _bordering(rng, distance):
    places = distance / np.sqrt(2) * np.eye(4)[np.arange(240) % 4] + rng.normal(size=(240, 4))
    return _with_programs(rng, 0.2 * places, [])


def _levels(rng):
    return _with_programs(rng, rng.normal(np.arange(180) % 3, 0.12), [])


def _mutated(rng):
    own = np.repeat(np.eye(3)[np.arange(300) % 3], 10, axis=1)
    rates = np.c_[0.02 + 0.4 * own, np.full((300, 200), 0.03)]
    return {"mut": rng.random(rates.shape) < 1 - (1 - rates) ** rng.gamma(2, 0.5, (300, 1))}


def _diluted(rng):
    purity, levels = rng.uniform(0.4, 1, (240, 1)), rng.lognormal(5, 1, 400)
    tumour = purity * levels * rng.lognormal(0, 0.5, (3, 400))[np.arange(240) % 3]
    amounts = tumour + (1 - purity) * levels * rng.lognormal(0, 0.7, 400)
    return {"rna": rng.poisson(amounts * rng.lognormal(0, 0.3, amounts.shape))}


DESIGNS = {  # the number of subtypes, which the patients take in turn, and the omics
    "depth": (1, lambda rng: {"rna": _counts(rng)}),
    "depth, logged": (1, _logged),
    "shared depth": (1, _shared_depth),
    "hypermutated": (1, _hypermutated),
    "burden beside noise": (1, _burden),
    "copy number calls": (1, _instability),
    "three tissues": (1, lambda rng: {"rna": _mixed(rng.dirichlet([1] * 3, 120), rng)}),
    "four tissues": (1, _four_tissues),
    "five unequal tissues": (1, _unequal_tissues),
    "skewed gradients": (1, _skewed),
    "altered arms": (1, _arms),
    "four tissues and programs": (1, _tissues_and_programs),
    "subtypes under depth": (4, lambda rng: {"rna": _counts(rng, k=4)}),
    "subtypes under burden": (3, _mutated),
    "diluted subtypes": (3, _diluted),
    "levels of one program": (3, _levels),
    "subtypes 4 apart": (4, lambda rng: _bordering(rng, 4)),
    "subtypes 3 apart": (4, lambda rng: _bordering(rng, 3)),
}


def table():
    """For each design, how many of 20 cohorts get one subtype, and the ARI if it has several."""
    rows = {}
    for name, (k, draw) in DESIGNS.items():
        found = [_labels(draw(np.random.default_rng(seed))) for seed in range(100, 120)]
        scores = [adjusted_rand_score(np.arange(len(labels)) % k, labels) for labels in found]
        one = sum(labels.nunique() == 1 for labels in found)
        rows[name] = {"one subtype, of 20": one, "ARI": np.mean(scores) if k > 1 else np.nan}
    return pd.DataFrame(rows).T


def _labels(omics):
    def omic(name, x):
        rows, columns = [f"p{i:04d}" for i in range(len(x))], [f"{name}{i}" for i in range(x.shape[1])]
        return AnnData(pd.DataFrame(x, rows, columns, dtype=np.float32))

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # no clusters
        mdata = build_mudata({name: omic(name, x) for name, x in omics.items()})
        mw.tl.mbslc(mdata)
    return mdata.obs["mbslc"].sort_index()
