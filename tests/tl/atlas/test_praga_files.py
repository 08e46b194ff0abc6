"""`tl.praga_files`, against `tl.praga` in memory and the simulated truth."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.neighbors import kneighbors_graph

import muweave as mw
from muweave._analysis.file_sample import equal_share, tiles

pytestmark = pytest.mark.filterwarnings("ignore:.*unlike those of the reference")


def ari(first, second):
    return mw.metrics.agreement(np.asarray(first), np.asarray(second))["ARI"]


def test_a_sample_gives_the_domains_of_the_whole(tmp_path):
    options = {"mods": ["rna", "prot"], "section_effect": 0.3}
    sections = {name: mw.datasets.simulate_tissue(2500, rng=i, **options) for i, name in enumerate("abc")}
    for name, section in sections.items():
        section.write_h5mu(tmp_path / f"{name}.h5mu")
    paths, study = sorted(tmp_path.iterdir()), mw.pp.concat(sections)
    labels, reference = mw.tl.praga_files(paths, n_domains=6, sample_size=3600, epochs=2)
    mw.tl.praga(study, n_domains=6, library_key="section", epochs=2)
    assert list(labels.index) == list(study.obs_names)
    assert ari(study.obs["truth"], labels["label"]) > ari(study.obs["truth"], study.obs["praga"]) - 0.05 > 0.7

    assert reference.obs["section"].value_counts().to_dict() == dict.fromkeys("abc", 1200)
    assert list(reference.obs["praga"]) == list(labels.loc[reference.obs_names, "label"])
    assert (reference["rna"].X != study["rna"][reference["rna"].obs_names].X).nnz == 0
    mw.tl.markers(reference, "praga")
    mw.write.model(reference, tmp_path / "model.h5mu")
    mw.tl.ingest(sections["b"], tmp_path / "model.h5mu")
    assert list(sections["b"].obs["praga"]) == list(labels.loc[labels["section"] == "b", "label"])


def test_one_file_in_any_order_is_as_many_files(files, sections, tmp_path):
    options = {"n_domains": 4, "epochs": 1, "sample_size": 800}
    expected, _ = mw.tl.praga_files([files[5], files[0]], **options)
    study = mw.pp.concat({name: sections[name] for name in "af"}, library_key="core")
    study = study[np.random.default_rng(0).permutation(study.n_obs)].copy()
    study.write_h5mu(tmp_path / "study.h5mu")
    labels, reference = mw.tl.praga_files(tmp_path / "study.h5mu", library_key="core", **options)
    assert list(labels["obs_name"]) == list(study.obs_names)
    assert list(labels["section"]) == list(study.obs["core"])
    assert ari(labels["label"], expected.loc[labels["obs_name"], "label"]) > 0.99
    assert reference["prot"].obs["core"].value_counts().to_dict() == {"a": 400, "f": 0}


def test_slides_of_cores_with_their_own_graph(sections, tmp_path):
    for name in "ab":
        adata = sections[name]["rna"].copy()
        adata.obsm["xy"] = xy = sections[name].obsm["spatial"]
        adata.obs["core"] = np.r_[["stray"], np.where(xy[1:, 0] < np.median(xy[:, 0]), "left", "right")]
        adata.obs["slide"], adata.obsp["near"] = name, kneighbors_graph(xy, 4)
        adata.write_h5ad(tmp_path / f"{name}.h5ad")
    keys = {"spatial_key": "xy", "library_key": "core", "batch_key": "slide", "connectivity_key": "near"}
    paths = sorted(tmp_path.iterdir())
    labels, reference = mw.tl.praga_files(paths, n_domains=3, epochs=1, sample_size=1000, **keys)
    assert list(labels["section"].cat.categories) == [
        f"{s}_{c}" for s in "ab" for c in ("left", "right", "stray")
    ]
    assert labels["label"].notna().all()
    held = adata.obs_names.get_indexer(labels.loc[reference.obs_names, "obs_name"])
    last = np.flatnonzero(reference.obs["slide"] == "b")
    assert (reference.obsp["near"][last][:, last] != adata.obsp["near"][held[last]][:, held[last]]).nnz == 0


def test_files_need_no_matrix_beside_their_features(sections, tmp_path):
    section, options = sections["a"].copy(), {"n_domains": 3, "epochs": 1, "use_rep": "own"}
    for adata in section.mod.values():
        adata.obsm["own"] = np.log1p(sp.csr_array(adata.X)[:, :20].toarray())
    section.write_h5mu(tmp_path / "whole.h5mu")
    for adata in section.mod.values():
        adata.X = None
    section.write_h5mu(tmp_path / "bare.h5mu")
    whole, bare = (mw.tl.praga_files(tmp_path / f"{name}.h5mu", **options)[0] for name in ("whole", "bare"))
    assert list(bare["label"]) == list(whole["label"])


def test_tiles_are_compact_and_favour_no_place():
    rng = np.random.default_rng(0)
    xy = rng.uniform(size=(20_000, 2))
    draws = [tiles(xy, 4000, rng) for _ in range(40)]
    assert all(len(set(rows)) == len(rows) == 4000 for rows in draws)
    graph = sp.csr_array(kneighbors_graph(xy, 6))
    assert graph[draws[0]][:, draws[0]].sum() > 0.9 * 6 * 4000
    rim = np.abs(xy - 0.5).max(axis=1) > 0.45
    assert rim[np.concatenate(draws)].mean() == pytest.approx(rim.mean(), abs=0.04)


@pytest.mark.parametrize(("total", "share"), [(30, 10), (100, 45), (410, 300), (610, 500), (5000, 500)])
def test_small_sections_leave_their_share_to_the_others(total, share):
    assert equal_share(np.array([500, 10, 100]), total) == share


def test_bad_requests_are_refused(files, sections, tmp_path):
    mw.pp.concat({name: sections[name] for name in "ab"}).write_h5mu(study := tmp_path / "study.h5mu")
    (broken := tmp_path / "broken.h5mu").write_text("gene,count\n")
    twice = sections["f"]["rna"].copy()
    twice.obs_names = pd.Index(["spot"] * twice.n_obs)
    twice.write_h5ad(tmp_path / "twice.h5ad")
    for message, paths, options in [
        ("Raise `sample_size` to at least 200", files[:2], {"sample_size": 150}),
        (r"a\.h5mu' has no column 'core'", files[:1], {"library_key": "core"}),
        (r"a\.h5mu': There are no coordinates", files[:1], {"spatial_key": "xy"}),
        (r"broken\.h5mu': Cannot read it", [broken], {}),
        ("repeats observation names", tmp_path / "twice.h5ad", {}),
        ("Pass `library_key='section'`", study, {}),
        ("no file is overwritten", files[:1], {"out": files[0].parent}),
    ]:
        with pytest.raises(ValueError, match=message):
            mw.tl.praga_files(paths, **options)


def test_features_that_no_two_files_share_are_refused(sections, tmp_path):
    for name in "ab":
        section = sections[name].copy()
        section["prot"].var_names = section["prot"].var_names + name
        section.update()
        section.write_h5mu(tmp_path / f"{name}.h5mu")
    with pytest.warns(UserWarning, match="share 0"), pytest.raises(ValueError, match="others with `mods=`"):
        mw.tl.praga_files(sorted(tmp_path.iterdir()))
