import gc
import os
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from hypothesis import settings

import muweave as mw
from muweave._data import build_mudata

matplotlib.use("Agg")
gc.set_threshold(20_000)  # a full collection walks the millions of objects that the libraries hold
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    """What has been imported stays, so the garbage collector need not look at it again."""
    gc.freeze()


def pytest_xdist_setupnodes():
    """Workers share the cores, and oversubscribed thread pools are many times slower. They inherit these."""
    os.environ.update({f"{pool}_NUM_THREADS": "1" for pool in ("OMP", "OPENBLAS", "MKL", "NUMBA")})


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data sets, for tests that need them."""
    if not os.environ.get("MUWEAVE_DATA"):
        pytest.skip("MUWEAVE_DATA is not set")
    return Path(os.environ["MUWEAVE_DATA"])


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")


@pytest.fixture(scope="session")
def _tissue():
    return mw.datasets.simulate_tissue(n_obs=300, mods=["rna", "prot"])


@pytest.fixture
def tissue(_tissue):
    return _tissue.copy()


@pytest.fixture(scope="session")
def patients():
    """Makes an AnnData that holds only the given columns."""

    def make(table=None, **columns):
        obs = pd.DataFrame(columns) if table is None else table.copy()
        obs.index = [f"p{i}" for i in range(len(obs))]
        return AnnData(np.zeros((len(obs), 1), np.float32), obs=obs)

    return make


@pytest.fixture
def cohort():
    return mw.datasets.simulate_cohort(120, n_subtypes=3, n_features=150)


@pytest.fixture(params=["plain", "tied", "halves"])
def from_r(request, patients):
    """A cohort that `r/reference.R` simulated, and what R's survival 3.5 made of it."""
    folder = Path(__file__).parent / "r"
    table = pd.read_csv(folder / "cohorts.csv", index_col="cohort").loc[request.param]
    results = pd.read_csv(folder / "results.csv", index_col=["cohort", "name"])["values"][request.param]
    return patients(table), {k: np.array(v.replace("NA", "nan").split(), float) for k, v in results.items()}


@pytest.fixture(scope="session")
def counts():
    """Over-dispersed counts of three groups, with depths that vary."""

    def draw(n_obs=200, n_vars=300, depth=1000, rng=0, groups=None):
        biology, rng = np.random.default_rng(n_vars), np.random.default_rng(rng)
        changes = biology.normal(0, 1, (3, n_vars)) * (biology.random((3, n_vars)) < 0.3)
        profiles = np.exp(biology.normal(0, 1.2, n_vars) + changes)
        profiles /= profiles.sum(axis=1, keepdims=True)
        groups = np.arange(n_obs) % 3 if groups is None else groups
        rates = profiles[groups] * depth * rng.lognormal(0, 0.4, (n_obs, 1))
        return rng.poisson(rates * rng.gamma(8, 1 / 8, rates.shape))

    return draw


@pytest.fixture(scope="session")
def names():
    return lambda prefix, n: np.array([f"{prefix}{i}" for i in range(n)], dtype=object)


def _build(matrices, obs=None):
    """A MuData from {omic: DataFrame of patients x features}."""
    mods = {
        name: AnnData(
            x.to_numpy(copy=True), obs=x[[]], var=pd.DataFrame(index=[f"{name}{c}" for c in x.columns])
        )
        for name, x in matrices.items()
    }
    return build_mudata(mods, obs=obs)


def _planted(sees, n=200, shares=None, effect=1.1, nuisance=0.25, seed=0):
    """Simulated Gaussian omics. `sees` says, for each omic, which pattern each subtype has in it."""
    rng = np.random.default_rng(seed)
    truth = rng.choice(len(sees[0]), n, p=shares)
    names, matrices = [f"p{i:04d}" for i in range(n)], {}
    for name, pattern, width in zip("abc", sees, (400, 250, 150), strict=False):
        means = rng.normal(0, effect, (len(pattern), width)) * (rng.random((len(pattern), width)) < 0.3)
        own = nuisance * rng.normal(size=(n, 3)) @ rng.normal(size=(3, width))
        matrices[name] = pd.DataFrame(
            means[np.array(pattern)[truth]] + own + rng.normal(size=(n, width)), names
        )
    return matrices, pd.Series(truth, names)


@pytest.fixture
def build():
    return _build


@pytest.fixture
def planted():
    return _planted
