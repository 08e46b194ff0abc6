"""What a matrix holds is settled once, for components, markers and figures."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from objects import lone, section

import muweave as mw
from muweave._data import build_mudata
from muweave._features.modality import declare

# Five markers among 500 features are too few for the test of clusters.
pytestmark = pytest.mark.filterwarnings("ignore:The data show no clusters")


@pytest.fixture
def fourfold():
    """Deep counts, in which group "a" has four times as much of the first five features."""
    rng = np.random.default_rng(0)
    fold = np.where((np.arange(100) < 50)[:, None] & (np.arange(500) < 5), 4, 1)
    obs = pd.DataFrame({"g": np.repeat(["a", "b"], 50)}, [f"p{i}" for i in range(100)])
    return AnnData(rng.poisson(rng.lognormal(6, 0.5, 500) * fold).astype(np.float32), obs=obs)


def log2fc(data, groupby="g"):
    mw.tl.markers(data, groupby)
    return data.uns[f"{groupby}_markers"]["log2fc"].iloc[0]


@pytest.mark.parametrize("name", ["cite_rna", "protein_coding", "chip_2", "mutant", "methanol"])
def test_part_of_a_name_decides_nothing(name):
    rna = section()["rna"]
    both = mw.pp.features(build_mudata({"rna": rna, name: rna.copy()}), copy=True)
    np.testing.assert_array_equal(both[name].obsm["X_features"], both["rna"].obsm["X_features"])


@pytest.mark.parametrize("key", ["xy", "X_spatial"])
def test_coordinates_under_any_key_make_spots(key):
    usual, renamed = lone(section()), lone(section())
    renamed.obsm[key] = renamed.obsm.pop("spatial")
    assert log2fc(renamed, "truth") == log2fc(usual, "truth")


def test_embeddings_and_components_leave_patients_patients(fourfold):
    expected = log2fc(fourfold)
    fourfold.obsm["X_umap"] = np.ones((100, 2))
    mw.pp.features(fourfold, n_comps=2)
    assert log2fc(fourfold) == expected


def test_a_modality_taken_out_of_a_fitted_section_stays_spots():
    tissue = section()
    mw.tl.praga(tissue, epochs=0, mods="rna")
    rna = tissue["rna"].copy()
    rna.obs["truth"] = tissue.obs["truth"]
    assert "spatial" not in rna.obsm and log2fc(rna, "truth") == log2fc(lone(section()), "truth")


@pytest.mark.parametrize("base", [None, 2, 10])
@pytest.mark.parametrize("slot", ["log1p", "reading"])
def test_the_base_of_logarithms_is_believed(fourfold, base, slot):
    fourfold.X = np.log1p(fourfold.X) / np.log(base or np.e)
    fourfold.uns[slot] = {"base": base} if slot == "log1p" else {"log_base": base or np.e}
    assert log2fc(fourfold) == pytest.approx(2, abs=0.1)


def test_a_note_of_log1p_on_counts_is_left_over(fourfold):
    fourfold.uns["log1p"] = {"base": None}
    assert log2fc(fourfold) == pytest.approx(2, abs=0.1)


def test_a_declared_scale_holds_until_the_values_are_transformed(fourfold):
    fourfold.X /= 300
    assert log2fc(fourfold) > 3  # taken for logarithms
    fourfold.uns["reading"] = {"scale": "linear"}
    mw.pp.features(fourfold)
    assert fourfold.uns["features"]["values"] == "linear"
    assert log2fc(fourfold) == pytest.approx(2, abs=0.1)
    fourfold.X = (fourfold.X - fourfold.X.mean(0)) / fourfold.X.std(0) + 1e-3
    assert np.isnan(log2fc(fourfold))


@pytest.mark.parametrize("scale", ["counts", "linear", "discrete"])
def test_what_a_file_declared_is_void_after_a_logarithm(fourfold, scale):
    if scale == "linear":
        declare(fourfold, scale=scale)
    else:
        fourfold.uns["reading"] = {"scale": scale}
    fourfold.X = np.log2(1 + fourfold.X)
    assert log2fc(fourfold) == pytest.approx(2, abs=0.1)


@pytest.mark.filterwarnings("ignore:The data show no clusters")
def test_a_kind_that_was_given_is_remembered(fourfold):
    mw.tl.mbslc(fourfold, n_subtypes=2, kinds="continuous")
    assert np.isnan(log2fc(fourfold))


def test_zeros_that_are_declared_missing_are_left_out(fourfold):
    fourfold.X = np.log2(fourfold.X)
    fourfold.X[:20, :5] = 0
    fourfold.uns["reading"] = {"zeros": "missing"}
    assert log2fc(fourfold) == pytest.approx(2, abs=0.1)


@pytest.mark.filterwarnings("ignore:The data show no clusters")
def test_new_patients_are_brought_to_the_references_base(fourfold):
    reference, new = fourfold.copy(), fourfold[:3].copy()
    reference.X, reference.uns["log1p"] = np.log2(1 + reference.X), {"base": 2}
    new.X, new.uns["log1p"] = np.log1p(new.X), {"base": None}
    mw.tl.mbslc(reference, n_subtypes=2)
    mw.tl.ingest(new, reference)
    np.testing.assert_allclose(new.obs["mbslc_confidence"], reference.obs["mbslc_confidence"][:3], atol=0.05)


@pytest.mark.parametrize("reading", ["log", {"base": 10}])
def test_a_misspelt_declaration_is_not_ignored(fourfold, reading):
    fourfold.uns["reading"] = reading
    with pytest.raises(ValueError, match="log_base"):
        log2fc(fourfold)


def test_a_wrong_declaration_is_named(fourfold):
    fourfold.uns["reading"] = {"scale": "tpm"}
    with pytest.raises(ValueError, match=r"uns\['reading'\]\['scale'\]"):
        mw.pp.features(fourfold)
