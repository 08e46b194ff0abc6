import mudata
import numpy as np
import pytest
from objects import accuracy

import muweave as mw


@pytest.fixture
def new():
    return mw.datasets.simulate_cohort(80, missing=0, rng=1)


@pytest.mark.parametrize("options", [{}, {"refine": False}, {"batch_key": "batch"}, {"n_neighbors": "all"}])
def test_the_reference_gets_its_own_result_after_a_round_trip(part, tmp_path, options):
    cohort = mw.datasets.simulate_cohort(200, signal=0.6, batch_effect=0.1)
    mw.tl.mbslc(cohort, n_subtypes=4, **options)
    cohort.write_h5mu(tmp_path / "reference.h5mu")
    again = part(cohort)
    mw.tl.ingest(again, mudata.read_h5mu(tmp_path / "reference.h5mu"), key="mbslc")
    rows = again.obs_names.get_indexer(cohort.obs_names)
    assert list(again.obs["mbslc"].iloc[rows]) == list(cohort.obs["mbslc"])
    np.testing.assert_allclose(again.obsm["X_mbslc"][rows], cohort.obsm["X_mbslc"], atol=1e-3)


@pytest.mark.parametrize("mods", [["rna", "meth", "prot"], ["rna"], ["meth", "prot"]])
def test_any_subset_of_the_omics(fitted, new, part, mods):
    new = part(new, mods=mods)
    mw.tl.ingest(new, fitted, key="mbslc")
    assert accuracy(new, fitted) > 0.9
    assert new.obs["mbslc_confidence"].mean() > 0.8


def test_a_single_patient(fitted, new, part):
    mw.tl.ingest(new, fitted, key="mbslc")
    for patient in new.obs_names[:5]:
        alone = part(new, [patient])
        mw.tl.ingest(alone, fitted, key="mbslc")
        assert alone.obs["mbslc"][patient] == new.obs["mbslc"][patient]


def test_another_platform_with_fewer_genes(fitted, new, part):
    rna, rng = new["rna"][:, np.random.default_rng(0).permutation(600)[:400]].copy(), np.random.default_rng(1)
    logged = np.log2(1 + 1e6 * rna.X / rna.X.sum(axis=1, keepdims=True))
    rna.X = logged * rng.uniform(0.4, 0.8, 400) + rng.normal(2, 1, 400)
    rna.obs["truth"] = new.obs["truth"]
    mw.tl.ingest(rna, fitted, same_mix=True)
    assert accuracy(rna, fitted) > 0.85


def test_one_omic_of_three_on_another_scale_is_left_out(fitted, new, part):
    without = mw.tl.ingest(part(new, mods=["rna", "meth"]), fitted, copy=True)
    new["prot"].X = 2 * new["prot"].X + 5
    with pytest.warns(UserWarning, match="80 of 80 .* from their other omics.*another scale.*'prot'"):
        mw.tl.ingest(new, fitted)
    np.testing.assert_allclose(new.obsm["X_mbslc"], without[new.obs_names].obsm["X_mbslc"], atol=1e-5)
    assert (new.obs["mbslc_confidence"] < without.obs["mbslc_confidence"][new.obs_names]).all()


def test_patients_without_the_patterns_get_low_confidence(fitted, new):
    for adata in new.mod.values():
        adata.X = np.random.default_rng(0).permuted(adata.X, axis=0)
    with pytest.warns(UserWarning, match="unlike those of the reference"):
        mw.tl.ingest(new, fitted, key="mbslc")
    assert new.obs["mbslc_confidence"].mean() < 0.3


@pytest.mark.filterwarnings("ignore:.*unlike those of the reference")
def test_a_new_subtype_gets_low_confidence(cohort, new, part):
    reference = part(cohort, cohort.obs_names[cohort.obs["truth"] != "D"])
    mw.tl.mbslc(reference)
    mw.tl.ingest(new, reference, key="mbslc")
    confidence = new.obs["mbslc_confidence"].groupby(new.obs["truth"] == "D").mean()
    assert confidence[True] < 0.5 < 0.85 < confidence[False]


@pytest.mark.parametrize("named", [True, False])
def test_new_patients_lose_their_batch_too(named):
    reference, new = (mw.datasets.simulate_cohort(200, batch_effect=1, rng=seed) for seed in (0, 1))
    mw.tl.mbslc(reference, batch_key="batch")
    if not named:
        del new.obs["batch"]
    mw.tl.ingest(new, reference, key="mbslc")
    assert accuracy(new, reference) > 0.9
