import pandas as pd
import pytest

import muweave as mw
from muweave._data import build_mudata


@pytest.fixture
def part():
    """A function that copies some patients and omics of a cohort, without any result."""

    def take(mdata, patients=None, mods=None):
        patients = mdata.obs_names if patients is None else pd.Index(patients)
        held = {name: mdata[name] for name in mods or mdata.mod}
        held = {name: adata[patients[patients.isin(adata.obs_names)]].copy() for name, adata in held.items()}
        return build_mudata(held, obs=mdata.obs.loc[:, ~mdata.obs.columns.str.startswith("mbslc")])

    return take


@pytest.fixture
def cohort():
    return mw.datasets.simulate_cohort(200)


@pytest.fixture(scope="session")
def _fitted_cohort():
    mw.tl.mbslc(cohort := mw.datasets.simulate_cohort(200))
    return cohort


@pytest.fixture
def fitted(_fitted_cohort):
    return _fitted_cohort.copy()
