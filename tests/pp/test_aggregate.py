import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from objects import agreement, assert_equal, contents, reopened, stripes

import muweave as mw
from muweave._data import build_mudata


@pytest.fixture(scope="module")
def _study():
    """24 simulated patients, every other one ill. The first has no follicles."""
    sections = {
        f"p{i:02d}": mw.datasets.simulate_tissue(800, mods="rna", disease=i % 2, section_effect=0.1, rng=i)
        for i in range(24)
    }
    study = mw.pp.concat(sections, library_key="patient")
    number = study.obs["patient"].cat.codes.astype(int)
    study.obs["ill"], study.obs["os_event"] = number % 2 == 1, 1
    study.obs["os_time"] = (number + np.where(number % 2, 10, 30)).where(number != 3)
    return study[(number > 0) | (study.obs["truth"] != "follicle")].copy()


@pytest.fixture
def study(_study):
    return _study.copy()


def test_shares_pseudobulk_and_annotations(study, tmp_path):
    before = contents(study)
    cohort = mw.pp.aggregate(study, "truth", sample_key="patient")
    assert_equal(contents(study), before)
    shares = pd.crosstab(study.obs["patient"], study.obs["truth"], normalize="index")
    np.testing.assert_allclose(cohort["shares"].X, shares, 1e-6)
    inside = study.obs["truth"] == "follicle"
    sums = study["rna"].to_df()[inside].groupby(study.obs["patient"], observed=True).sum()
    np.testing.assert_array_equal(cohort["rna_follicle"].X, sums)
    assert list(cohort["rna_follicle"].obs_names) == list(cohort.obs_names[1:])
    assert (
        cohort["rna_follicle"].uns["reading"].items()
        >= {"scale": "counts", "observations": "patients"}.items()
    )
    assert list(cohort["contacts"].to_df()["cortex | follicle"].isna()) == [True] + [False] * 23
    assert set(cohort.obs) == {"patient", "ill", "os_time", "os_event"}
    assert cohort.obs["ill"].dtype == bool and list(cohort.obs["os_time"].fillna(0)[:4]) == [30, 11, 32, 0]
    assert_equal(contents(reopened(cohort, tmp_path / "f").mod), contents(cohort.mod))
    shuffled = study[np.random.default_rng(0).permutation(study.n_obs)].copy()
    assert_equal(contents(mw.pp.aggregate(shuffled, "truth", sample_key="patient")), contents(cohort))


def test_it_goes_into_subtypes_survival_and_clinical(study):
    cohort = mw.pp.aggregate(study, "truth", sample_key="patient")
    mw.tl.mbslc(cohort)
    assert agreement(cohort.obs["mbslc"], cohort.obs["ill"]) == 1
    mw.tl.survival(cohort, "mbslc", n_permutations=999)
    mw.tl.clinical(cohort, "mbslc", n_permutations=999)
    assert cohort.uns["mbslc_survival"]["pvalue"] < 0.01 and cohort.uns["mbslc_clinical"].index[0] == "ill"


def test_contacts_are_counted_within_images():
    """Patient k has two images that lie on each other: three stripes, and those moved sideways by k."""
    xy, band = stripes().obsm["spatial"], stripes().obs["truth"].cat.codes.to_numpy().reshape(20, 20)
    images = [(k, i, np.roll(band, k * i, axis=1)) for k in range(3) for i in range(2)]
    obs = pd.concat([pd.DataFrame({"patient": k, "image": i, "d": d.ravel()}) for k, i, d in images])
    obs.index = np.arange(len(obs)).astype(str)
    types = AnnData(pd.get_dummies(obs["d"].astype(str), dtype=np.float32))
    data = build_mudata(
        {"cell_type": types}, obs=obs, obsm={"spatial": pd.DataFrame(np.tile(xy, (6, 1)), obs.index)}
    )
    cohort = mw.pp.aggregate(data, "d", sample_key="patient")
    assert list(cohort.mod) == ["shares", "contacts"]  # a cell type holds only itself
    ends = 2 * 19 * np.array([8, 7, 5]) + 20 * np.array([15, 14, 9])
    expected = {
        "0 | 1": (20, ends[0] * ends[1]),
        "0 | 2": (0, ends[0] * ends[2]),
        "2 | 2": (175, ends[2] ** 2 / 2),
    }
    for pair, (observed, product) in expected.items():
        ratio = (2 * observed + 1) / (2 * product / ends.sum() + 1)
        assert cohort["contacts"].to_df().loc["0", pair] == pytest.approx(np.log2(ratio), rel=1e-5)
    del data.obsm["spatial"]
    assert list(mw.pp.aggregate(data, "d", sample_key="patient", contacts=False).mod) == ["shares"]


def test_logged_values_are_averaged_unless_they_were_counts(study):
    summed = mw.pp.aggregate(study, "truth", sample_key="patient")["rna_cortex"].X
    study["rna"].X = study["rna"].X.log1p()
    np.testing.assert_allclose(mw.pp.aggregate(study, "truth", sample_key="patient")["rna_cortex"].X, summed)
    study["rna"].X.data *= np.random.default_rng(0).uniform(0.5, 1.5, study["rna"].X.nnz)
    cortex = mw.pp.aggregate(study, "truth", sample_key="patient")["rna_cortex"]
    inside = study["rna"].to_df()[study.obs["truth"] == "cortex"]
    np.testing.assert_allclose(cortex.X, inside.groupby(study.obs["patient"], observed=True).mean(), 1e-4)
    assert cortex.uns["reading"]["scale"] == "log" and cortex.uns["reading"]["log_base"] == np.e
