"""The data layer aligns by name, and writes all or nothing."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from anndata import AnnData
from hypothesis import given
from hypothesis import strategies as st
from objects import assert_equal, contents

from muweave._data import Dataset, Results, build_mudata, editable, store
from muweave._data.spots import spots_of

subsets = st.lists(st.integers(0, 11), min_size=1, unique=True)


def modality(ids, name):
    """Every value tells which observation it belongs to."""
    ids = np.array(ids)
    obs = pd.DataFrame({"id": ids, name: ids}, index=[f"o{i}" for i in ids])
    return AnnData(ids[:, None] * 1.0, obs=obs, var=pd.DataFrame(index=[name]), obsm={"xy": np.c_[ids, -ids]})


def build(first=(0, 1, 2), second=(3, 2, 1)):
    return build_mudata({"b": modality(second, "b"), "a": modality(first, "a")})


@given(subsets, subsets)
def test_everything_is_aligned_by_name(first, second):
    dataset = Dataset(build(first, second))
    ids = np.array([int(name[1:]) for name in dataset.obs_names])
    assert list(dataset.mods) == ["a", "b"]
    for mod in dataset.mods.values():
        np.testing.assert_array_equal(ids[mod.rows], mod.dense("X")[:, 0])
    np.testing.assert_array_equal(dataset.coordinates("xy"), np.c_[ids, -ids])
    np.testing.assert_array_equal(dataset.column("id"), ids)
    np.testing.assert_array_equal(dataset.column("a:id"), np.where(np.isin(ids, first), ids, np.nan))
    assert list(dataset.obs_names[dataset.by_name]) == sorted(dataset.obs_names)
    if set(first) & set(second):
        dataset.require_overlap()
    else:
        with pytest.raises(ValueError, match=f"'o{first[0]}' in 'a', 'o{second[0]}' in 'b'"):
            dataset.require_overlap()


def test_a_column_on_which_modalities_disagree_needs_its_modality():
    mdata = build()
    mdata["b"].obs["id"] += 1
    with pytest.raises(ValueError, match="disagree"):
        Dataset(mdata).column("id")
    assert Dataset(mdata).column("b:id")["o2"] == 3
    mdata.obs["id"] = 7
    assert (Dataset(mdata).column("id") == 7).all()


def test_groups_are_text_and_keep_their_order():
    adata = modality([0, 1, 2], "a")
    adata.obs["group"] = pd.Categorical([10, None, 2], categories=[10, 5, 2])
    groups = Dataset(adata).groups("group")
    assert list(groups.categories) == ["10", "5", "2"] and list(groups.codes) == [0, -1, 2]


@pytest.mark.parametrize("first", [np.zeros((3, 1)), np.zeros((3, 3)), np.zeros((3, 4))])
def test_coordinates_of_the_wrong_shape(first):
    mdata = build()
    mdata["a"].obsm["xy"] = first
    with pytest.raises(ValueError, match="2 or 3 columns"):
        Dataset(mdata).coordinates("xy")


def test_matrices_that_are_no_numbers():
    adata = modality([0, 1], "a")
    adata.obsm["text"] = np.array([["x"], ["y"]])
    adata.X = None
    mod = Dataset(adata).mods["X"]
    for rep, message in {"text": "numbers", "X": "no values", "pca": "'xy', 'text'"}.items():
        with pytest.raises(ValueError, match=message):
            mod.matrix(rep)


def test_an_empty_modality_is_left_out_unless_it_is_named():
    mdata = build()[["o0"]].copy()
    assert list(Dataset(mdata).mods) == ["a"]
    with pytest.raises(ValueError, match="'b' holds no values"):
        Dataset(mdata, "b").mods["b"].matrix()


@pytest.mark.parametrize("failing", ["obs", "obsm", "obsp"])
def test_a_write_that_fails_midway_is_undone(failing):
    mdata = build()
    mdata.obs = pd.DataFrame({"first": 1}, mdata.obs_names)
    store(
        Dataset(mdata),
        Results("fit", {"fit": "old"}, {"X_fit": np.ones((4, 2))}, uns={"fit_colors": ["red"]}),
    )
    (dataset := Dataset(mdata)).groups("fit")
    store(dataset, Results("fit_stability", {"fit_stability": 0.5}))
    mdata.obs["last"] = 2
    before = contents(mdata)
    parts = {"obs": {"fit": list("abcd")}, "obsm": {"X_fit": np.eye(4)}, "obsp": {"graph": sp.eye(4).tocsr()}}
    parts[failing]["too long"] = np.zeros(9) if failing == "obs" else np.eye(9)
    own = {"a": Results(obsm={"xy": np.eye(3), "new": np.eye(3)})}
    with pytest.raises(ValueError):
        store(editable(mdata, copy=False), Results("fit", **parts, mods=own))
    assert_equal(contents(mdata), before)


def test_a_copy_leaves_the_original_alone():
    mdata = build()
    before = contents(mdata)
    dataset = editable(mdata, copy=True, mods="a")
    store(dataset, Results(uns={"new": 1}, mods={"a": Results(obs={"new": [1, 2, 3]})}))
    assert list(dataset.data["a"].obs["new"]) == [1, 2, 3] and dataset.data.uns["new"] == 1
    assert_equal(contents(mdata), before)


@pytest.mark.parametrize("column", ["Patient_ID", "rna:specimen", "field of view"])
def test_patients_or_sections_on_top_of_each_other_are_refused(column):
    adata = AnnData(np.ones((200, 2)), obsm={"spatial": np.random.default_rng(0).random((200, 2))})
    adata.obs[column] = np.arange(200) // 100
    with pytest.raises(ValueError, match=f"{column}.*overlap in space"):
        spots_of(Dataset(adata), [], "spatial", None)


@pytest.mark.parametrize(("n_cells", "across"), [(1000, 6.03), (60_000, 25)])
@pytest.mark.parametrize("library_key", [None, "mouse"])
def test_many_fields_and_slivers_that_tile_a_section_do_not_overlap(n_cells, across, library_key):
    xy = np.random.default_rng(0).random((n_cells, 2)) * across
    adata = AnnData(np.ones((n_cells, 1)), obsm={"spatial": xy})
    adata.obs["fov"], adata.obs["mouse"] = xy.astype(int) @ [100, 1], "a"
    assert len(spots_of(Dataset(adata), [np.arange(n_cells)], "spatial", library_key)) == n_cells


@pytest.mark.parametrize("local", [2, 50])
def test_two_of_many_fields_on_top_of_each_other_are_refused_as_all_are(local):
    fields = np.arange(6000) // 120
    xy = np.random.default_rng(0).random((6000, 2)) + np.where(fields < local, 0, fields)[:, None]
    adata = AnnData(np.ones((6000, 1)), obsm={"spatial": xy})
    adata.obs["fov"] = fields
    with pytest.raises(ValueError, match=r"fov.*overlap in space"):
        spots_of(Dataset(adata), [], "spatial", None)


@pytest.mark.parametrize("n_axes", [2, 3])
def test_spots_are_ordered_by_section_position_and_name(n_axes):
    rng = np.random.default_rng(0)
    adata = AnnData(np.ones((300, 2)), obsm={"spatial": rng.integers(5, size=(300, n_axes))})
    adata.obs["part"] = rng.choice(list("cab"), 300)
    rows = np.flatnonzero(adata.obs["part"] != "b")
    spots = spots_of(Dataset(adata), [rows], "spatial", "part")
    keys = [(adata.obs["part"].iloc[i], *adata.obsm["spatial"][i, ::-1], str(i)) for i in range(300)]
    assert spots.rows.tolist() == sorted(rows, key=keys.__getitem__)
    assert (spots.sections == (adata.obs["part"].iloc[spots.rows] == "c")).all()
