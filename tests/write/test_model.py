"""A model's file labels as its reference does, and holds nothing of any one observation."""

import mudata
import numpy as np
import pytest
from objects import QUICK, contents, section

import muweave as mw

MAKE = {
    "mbslc": lambda rng: mw.datasets.simulate_cohort(217, rng=rng),
    "praga": lambda rng: section(317, rng),
}


@pytest.fixture(scope="module", params=MAKE)
def key(request):
    return request.param


@pytest.fixture(scope="module")
def _reference(key):
    fitted = getattr(mw.tl, key)(MAKE[key](0), **QUICK if key == "praga" else {}, copy=True)
    return mw.tl.rename(fitted, key, {"1": "named"}, copy=True)


@pytest.fixture
def reference(_reference):
    return _reference.copy()


def test_the_file_gives_the_references_labels_confidence_and_colours(reference, key, tmp_path):
    mw.write.model(reference, path := tmp_path / "model.h5mu")
    first, second = (mw.tl.ingest(MAKE[key](1), own, copy=True) for own in (reference, path))
    assert first.obs.equals(second.obs) and "named" in second.obs[key].cat.categories
    assert list(second.uns[f"{key}_colors"]) == list(reference.uns[f"{key}_colors"])
    assert np.corrcoef(first.obsm[f"X_{key}"].ravel(), second.obsm[f"X_{key}"].ravel())[0, 1] > 0.95


def test_the_file_has_no_name_and_no_row_of_an_observation(reference, key, tmp_path):
    mw.write.model(reference, path := tmp_path / "model.h5mu")
    raw = path.read_bytes()
    assert not any(name.encode() in raw for name in reference.obs_names)
    omics = reference.uns[key]["model"].get("omics", {}).values()
    counts = {
        reference.n_obs,
        *(mod.n_obs for mod in reference.mod.values()),
        *(len(o["anchors"]) for o in omics),
    }
    stored = contents(mudata.read_h5mu(path).uns)
    assert not [name for name, array in stored.items() if counts & set(array.shape)]
    for anchors in (omic["anchors"] for omic in omics):
        for array in (a for a in stored.values() if a.shape[1:] == anchors.shape[1:]):
            assert np.linalg.norm(anchors[:, None] - array, axis=2).min() > 0.1


def test_only_a_model_is_overwritten(reference, tmp_path):
    for _ in range(2):
        mw.write.model(reference, tmp_path / "model.h5mu")
    reference.write_h5mu(path := tmp_path / "data.h5mu")
    before = path.read_bytes()
    with pytest.raises(ValueError, match="not overwritten"):
        mw.write.model(reference, path)
    assert path.read_bytes() == before and len(list(tmp_path.iterdir())) == 2


def test_of_several_fits_one_must_be_named(cohort, tmp_path):
    for name in ("first", "second"):
        mw.tl.mbslc(cohort, key_added=name)
    with pytest.raises(ValueError, match="several fits"):
        mw.write.model(cohort, tmp_path / "model.h5mu")


@pytest.mark.filterwarnings("ignore:The data show no clusters")
def test_a_cohort_too_small_to_hide_anyone_is_refused(tmp_path):
    with pytest.raises(ValueError, match="too few patients"):
        mw.write.model(mw.tl.mbslc(mw.datasets.simulate_cohort(15), copy=True), tmp_path / "model.h5mu")
