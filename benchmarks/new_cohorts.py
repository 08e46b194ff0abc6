"""New patients on another scale, each labelled alone or standardised as a cohort."""

import warnings

import mudata
import numpy as np
import pandas as pd
from scipy.stats import zscore

import muweave as mw

REFERENCES = {"cesc": "bulk", "expo": "arrays", "phillips": "arrays", "brca": "bulk"}


def _biased(x):
    """Each gene moved by about its own spread, as between platforms."""
    return 0.7 * (x + np.random.default_rng(0).normal(0, np.median(x.std(axis=0)), x.shape[1])) + 3


MOVES = {
    "2x + 5": lambda x: 2 * x + 5,
    "compressed, over a floor": lambda x: np.log2(2 ** (0.6 * x.clip(max=25)) + 8),
    "half a standard deviation up": lambda x: x + np.median(x.std(axis=0)) / 2,
    "a bias for each gene": _biased,
}


def run(options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # low confidence, and mudata's notes on its next release
        rna = {name: _rna(options.data / folder / f"{name}.h5mu") for name, folder in REFERENCES.items()}
        scales = pd.DataFrame({name: _moved(adata) for name, adata in rna.items()})
        scaled = {
            name: _rna(options.data / "bulk" / f"{name}.h5mu") for name in ("blca", "brca", "lgg", "lusc")
        }
        within = pd.DataFrame({name: _scaled_within(adata) for name, adata in scaled.items()})
    yield "scales", scales
    yield "within", within


def _rna(path):
    return mudata.read_h5mu(path)["rna"].copy()


def _halves(adata):
    """A reference of three subtypes, and the other half of the patients with their labels."""
    reference, new = adata[::2].copy(), adata[1::2].copy()
    mw.tl.mbslc(reference, n_subtypes=3)
    mw.tl.ingest(new, reference)
    return reference, new


def _kept(new, reference, move, **options):
    """The shares who keep their label once moved, and who get none."""
    moved = new.copy()
    moved.X = move(moved.X)
    try:
        mw.tl.ingest(moved, reference, **options)
    except ValueError:
        return 0, 1
    labels = moved.obs["mbslc"]
    return (labels.astype(str) == new.obs["mbslc"].astype(str)).mean(), labels.isna().mean()


def _moved(adata):
    reference, new = _halves(adata)
    subtypes = [new[new.obs["mbslc"] == label].copy() for label in "012"]

    def one_at_a_time(move, **options):
        kept = [_kept(part, reference, move, **options) for part in subtypes]
        return np.average(kept, axis=0, weights=[part.n_obs for part in subtypes])

    rows = {name: one_at_a_time(move) for name, move in MOVES.items()} | {
        "same_mix, one subtype": one_at_a_time(_biased, same_mix=True),
        "same_mix, all subtypes": _kept(new, reference, _biased, same_mix=True),
    }
    return {
        f"{name}: {what}": row[i] for name, row in rows.items() for i, what in enumerate(("kept", "none"))
    }


def _scaled_within(adata):
    reference, new = _halves(adata)
    rng, labels = np.random.default_rng(0), new.obs["mbslc"]

    def refused(rows):
        return _kept(new[rows], reference, lambda x: np.nan_to_num(zscore(x)))[1] == 1

    return {
        "subtypes refused, of 3": sum(refused(labels == label) for label in "012"),
        "random thirds refused, of 20": sum(refused(rng.random(len(labels)) < 1 / 3) for _ in range(20)),
    }
