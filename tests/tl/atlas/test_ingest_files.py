"""`tl.ingest_files` in this process."""

import pickle
import shutil
import sys

import anndata
import mudata
import numpy as np
import pandas as pd
import pytest
import zarr

import muweave as mw
from muweave import _cluster

pytest.importorskip("distributed")
# These tests compare two routes to one result, however well a short fit suits a small section.
pytestmark = pytest.mark.filterwarnings("ignore:.*unlike those of the reference")


def test_without_a_cluster(files, reference, assert_as_in_memory, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    assert_as_in_memory(mw.tl.ingest_files((f"in/{name}.h5mu" for name in "fc"), reference), "fc")
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_saved_files_hold_all_that_ingest_stores(files, reference, in_memory, tmp_path):
    table = mw.tl.ingest_files({"Schnitt 3.1 α": files[2]}, reference, out=tmp_path / "new" / "out")
    assert list(table["section"].cat.categories) == ["Schnitt 3.1 α"]
    saved = mudata.read_h5mu(tmp_path / "new" / "out" / "Schnitt 3.1 α.h5mu")
    for attr in ("obs", "obsm", "obsp", "uns"):
        assert set(getattr(saved, attr)) >= set(getattr(in_memory["c"], attr))
    assert list(saved.uns["praga_colors"]) == reference.uns["praga_colors"]
    rest = mw.tl.ingest_files(files[3], tmp_path / "new" / "out" / "Schnitt 3.1 α.h5mu")
    assert list(rest["label"]) == list(in_memory["d"].obs["praga"])


def test_an_h5ad_file(sections, reference, in_memory, tmp_path):
    adata = sections["f"]["rna"].copy()
    adata.obsm["xy"] = sections["f"].obsm["spatial"]
    adata.write_h5ad(tmp_path / "f.h5ad")
    table = mw.tl.ingest_files(tmp_path / "f.h5ad", reference, spatial_key="xy", out=tmp_path / "out")
    saved = anndata.read_h5ad(tmp_path / "out" / "f.h5ad")
    assert list(table["label"]) == list(saved.obs["praga"]) == list(in_memory["f"].obs["praga"])


def test_patients(tmp_path):
    cohort, new = (mw.datasets.simulate_cohort(120, rng=seed) for seed in (0, 1))
    mw.tl.mbslc(cohort, n_subtypes=4)
    new.write_h5mu(tmp_path / "new.h5mu")
    table = mw.tl.ingest_files([tmp_path / "new.h5mu"], cohort, key="mbslc")
    mw.tl.ingest(new, cohort, key="mbslc")
    assert list(table["label"]) == list(new.obs["mbslc"])


def test_only_the_shareable_model_travels(monkeypatch, tmp_path):
    cohort, sent = mw.datasets.simulate_cohort(200), []
    cohort.write_h5mu(tmp_path / "new.h5mu")
    mw.tl.mbslc(cohort)

    def run_each(job, arguments, client):
        sent.append(pickle.dumps(job))
        return _cluster.run_each(job, arguments, client)

    monkeypatch.setattr("muweave._analysis.file_labels.run_each", run_each)
    mw.tl.ingest_files([tmp_path / "new.h5mu"], cohort)
    assert any(name.encode() in pickle.dumps(cohort.uns["mbslc"]) for name in cohort.obs_names)
    assert not any(name.encode() in sent[0] for name in cohort.obs_names)


def test_warnings_name_their_section(sections, reference, tmp_path):
    section = sections["f"].copy()
    section.obs["section"] = pd.Categorical([None] * 3 + ["f"] * 597)
    section.write_h5mu(tmp_path / "f.h5mu")
    with pytest.warns(UserWarning) as caught:
        table = mw.tl.ingest_files([tmp_path / "f.h5mu"], reference)
    assert any("Section 'f': 3 of 600 observations have no label" in str(note.message) for note in caught)
    assert list(np.flatnonzero(table["label"].isna())) == [0, 1, 2]


def test_every_failure_is_reported_with_its_cause(files, sections, reference, tmp_path):
    files[0].write_text("gene,count\n")
    adata = sections["f"]["rna"].copy()
    adata.obsm.pop("spatial", None)
    adata.write_h5ad(tmp_path / "lost.h5ad")
    with pytest.raises(ValueError, match=r"a\.h5mu': Cannot read.*\n.*lost\.h5ad': There are no coordinates"):
        mw.tl.ingest_files([files[0], tmp_path / "lost.h5ad", files[2]], reference, out=tmp_path / "out")
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["c.h5mu"]


def test_an_interrupted_write_leaves_nothing(files, reference, tmp_path, monkeypatch):
    def interrupted(self, path):
        path.write_bytes(b"MuData")
        raise KeyboardInterrupt

    monkeypatch.setattr(mudata.MuData, "write_h5mu", interrupted)
    with pytest.raises(KeyboardInterrupt):
        mw.tl.ingest_files(files, reference, out=tmp_path / "out")
    assert not list((tmp_path / "out").iterdir())


def test_bad_requests_are_refused_before_any_work(files, sections, reference, tmp_path):
    before, out = [path.read_bytes() for path in files], tmp_path / "out"
    twin = shutil.copy(files[0], tmp_path / "A.h5mu")
    for error, message, paths, options in [
        (ValueError, "is empty", tmp_path.glob("*.none"), {}),
        (FileNotFoundError, "gone.h5mu", [files[0], tmp_path / "gone.h5mu"], {}),
        (ValueError, "Expected h5mu or h5ad", files[0].parent, {}),
        (ValueError, "sections of one name", [*files, twin], {}),
        (ValueError, "without '/'", {"left/a": files[0]}, {}),
        (ValueError, "no file is overwritten", files, {"out": files[0].parent}),
        (ValueError, r"no `uns\['other'\]`", files, {"key": "other"}),
        (TypeError, "paths of files", [sections["a"]], {}),
        (TypeError, "must be a `dask.distributed.Client`", files, {"client": 4}),
    ]:
        with pytest.raises(error, match=message):
            mw.tl.ingest_files(paths, reference, **{"out": out, **options})
    assert not out.exists()
    assert [path.read_bytes() for path in files] == before


def test_only_a_client_takes_dask(files, reference, assert_as_in_memory, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert_as_in_memory(mw.tl.ingest_files(files[2], reference), "c")
    with pytest.raises(ImportError, match=r'pip install "\.\[dask\]"'):
        mw.tl.ingest_files(files, reference, client="a client")


@pytest.mark.filterwarnings("ignore:.*zarr")
def test_zarr_stores(sections, reference, in_memory, assert_as_in_memory, tmp_path):
    adata = sections["f"]["rna"].copy()
    adata.obsm["spatial"] = sections["f"].obsm["spatial"]
    adata.write_zarr(tmp_path / "f")
    sections["c"].copy().write_zarr(tmp_path / "c.zarr")
    assert_as_in_memory(mw.tl.ingest_files(tmp_path / "c.zarr", reference), "c")
    mw.tl.ingest_files(tmp_path / "f", reference, out=tmp_path / "out")
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["f.zarr"]
    saved = anndata.io.read_elem(zarr.open_group(tmp_path / "out" / "f.zarr", mode="r")["obs"])
    assert list(saved["praga"]) == list(in_memory["f"].obs["praga"])


def test_a_file_of_several_sections_is_labelled_by_section(sections, reference, tmp_path):
    study = mw.pp.concat({name: sections[name] for name in "cf"})
    study = study[np.random.default_rng(0).permutation(study.n_obs)].copy()
    study.obs.loc[study.obs_names[:1], "section"] = None
    study.write_h5mu(tmp_path / "study.h5mu")
    with pytest.warns(UserWarning, match="1 observations of 'study' have no label"):
        table = mw.tl.ingest_files(tmp_path / "study.h5mu", reference, out=tmp_path / "out")
    assert list(table["obs_name"]) == list(study.obs_names)
    assert list(table.index) == [f"{name}:study" for name in study.obs_names]
    assert table["label"].isna().tolist() == table["section"].isna().tolist() == [True] + [False] * 1199
    for name in "cf":
        own = table[table["section"] == name].set_index("obs_name")["label"]
        saved = mudata.read_h5mu(tmp_path / "out" / f"{name}.h5mu").obs["praga"]
        assert own.to_dict() == saved.to_dict()
        alone = mw.tl.ingest(study[own.index].copy(), reference, copy=True)
        assert own.to_dict() == alone.obs["praga"].to_dict()


def test_named_regions_come_with_the_labels(files, sections, reference):
    named = reference.copy()
    named.obs["known"] = named.obs["truth"].where(named.obs.groupby("truth", observed=True).cumcount() < 10)
    mw.tl.annotate(named, "known")
    table = mw.tl.ingest_files(files[2], named)
    assert list(table["region"]) == list(mw.tl.ingest(sections["c"], named, copy=True).obs["region"])
