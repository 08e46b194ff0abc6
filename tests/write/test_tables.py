import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from objects import reopened

import muweave as mw
from muweave._data import Dataset, Results, store

ODD = ["=1+1", "MARCH1", "-2+3"]


@pytest.fixture(scope="module")
def _analysed():
    data = mw.datasets.simulate_cohort(120, n_subtypes=3, n_features=40, signal=2)
    data.obs["dfs_time"], data.obs["dfs_event"] = data.obs["os_time"] / 2, 1
    mw.tl.mbslc(data, n_subtypes=3)
    mw.tl.stability(data, "mbslc", n_resamples=2)
    mw.tl.markers(data, "mbslc")
    mw.tl.enrich(data, "mbslc", gene_sets={"set": list(data["rna"].var_names[:10])}, max_fdr=1)
    mw.tl.clinical(data, "mbslc", variables=["age", "sex"], n_permutations=19)
    mw.tl.survival(data, "mbslc", time="dfs_time", strata="sex", n_permutations=19)
    mw.tl.survival(data, "mbslc", covariates="age", n_permutations=19)
    return data


@pytest.fixture
def analysed(_analysed):
    return _analysed.copy()


def test_a_workbook_has_every_table_and_text_stays_text(analysed, tmp_path):
    data = reopened(analysed, tmp_path / "saved.h5mu")
    data.obs["mbslc"] = data.obs["mbslc"].cat.rename_categories(ODD)
    mw.write.tables(data, "mbslc", path := tmp_path / "supplement.xlsx")
    sheets = pd.read_excel(path, None)
    assert {"labels", "clinical", "enrich", "stability_consensus", "survival_dfs_hazards"} <= set(sheets)
    assert set(sheets["markers"]["group"]) == set(ODD)
    np.testing.assert_allclose(sheets["markers"]["pvalue"], data.uns["mbslc_markers"]["pvalue"], rtol=1e-6)
    assert sheets["survival_os"].set_index("name")["value"]["n_used"] == 120
    women = data.obs["sex"][data.obs["mbslc"] == "MARCH1"] == "female"
    cell = sheets["table1"].set_index("level").loc["female", f"MARCH1 (n = {len(women)})"]
    assert cell == f"{women.sum()} ({women.mean():.1%})"
    book = openpyxl.load_workbook(path)
    assert {cell.data_type for sheet in book for row in sheet for cell in row} == {"s", "n", "b"}
    text, *references = (row[0].value for row in book["methods"])
    for phrase in (f"muweave {mw.__version__}", "n_subtypes = 3", "adjusted for age", "stratified by sex"):
        assert phrase in text
    assert any("10.3934/era.2024279" in line for line in references) and "PRAGA" not in str(references)


def test_the_methods_of_named_regions_describe_their_fit(tmp_path):
    data = mw.datasets.simulate_tissue(n_obs=600, mods=["prot"])
    mw.tl.praga(data, n_domains=2, epochs=0)
    mw.tl.annotate(data, labels="praga")
    mw.tl.markers(data, "region")
    mw.write.tables(data, "region", tmp_path)
    text = (tmp_path / "region_methods.txt").read_text(encoding="utf-8")
    for phrase in (
        "epochs = 0",
        "kept fixed",
        "Gaussian mixture",
        "from labelled spots,",
        "aaai.v39i1.32010",
    ):
        assert phrase in text


def test_csv_files_start_no_formula(analysed, tmp_path):
    mw.tl.rename(analysed, "mbslc", dict(zip("012", ODD, strict=True)))
    mw.write.tables(analysed, "mbslc", tmp_path)
    assert set(pd.read_csv(tmp_path / "mbslc_markers.csv")["group"]) == {"'=1+1", "MARCH1", "'-2+3"}
    assert pd.read_csv(tmp_path / "mbslc_markers.csv")["statistic"].min() < 0
    assert pd.read_csv(tmp_path / "mbslc_table1.csv").columns[3].startswith("'=1+1")


def test_any_result_in_the_ledger_comes_along_but_not_another_groupings(analysed, tmp_path):
    analysed.obs["mbslc_old"] = analysed.obs["truth"]
    mw.tl.clinical(analysed, "mbslc_old", variables=["mbslc"], n_permutations=9)
    (dataset := Dataset(analysed)).groups("mbslc")
    result = {"sizes": pd.DataFrame({"group": ["0"], "n": [7]}), "params": {"depth": 2}}
    store(dataset, Results.about("mbslc", "novel", result))
    mw.write.tables(analysed, "mbslc", tmp_path)
    assert pd.read_csv(tmp_path / "mbslc_novel_sizes.csv")["n"].item() == 7
    assert "depth = 2" in (tmp_path / "mbslc_methods.txt").read_text(encoding="utf-8")
    assert not list(tmp_path.glob("*old*"))


def test_a_stale_table_is_neither_written_nor_left_behind(analysed, tmp_path):
    mw.write.tables(analysed, "mbslc", tmp_path)
    analysed.obs["dfs_event"] = np.arange(120) % 2
    with pytest.warns(UserWarning, match="Left out 'mbslc_survival_dfs', since"):
        mw.write.tables(analysed, "mbslc", tmp_path)
    assert not list(tmp_path.glob("*dfs*")) and (tmp_path / "mbslc_survival_os.csv").exists()
    with pytest.raises(ValueError, match="The data changed"):
        mw.write.tables(analysed[:60], "mbslc", tmp_path)


def test_only_our_own_unchanged_files_are_replaced(analysed, tmp_path):
    book, folder = tmp_path / "a.xlsx", tmp_path / "tables"
    for path in (book, book, folder, folder):
        mw.write.tables(analysed, "mbslc", path)
    openpyxl.load_workbook(book).save(book)
    (folder / "mbslc_clinical.csv").write_text("my notes")
    (tmp_path / "b.xlsx").write_text("mine")
    (tmp_path / "plain").write_text("mine")
    (tmp_path / ".mbslc.muweave.json").write_text(json.dumps(["mine"]))
    before = {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}
    for path in (book, folder, tmp_path / "b.xlsx", tmp_path / "plain", tmp_path):
        with pytest.raises(ValueError, match="not overwritten"):
            mw.write.tables(analysed, "mbslc", path)
    assert {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()} == before


@pytest.mark.parametrize(
    ("groupby", "name", "message"),
    [
        ("mbslc", "a.csv", "xlsx"),
        ("mbslc", "a/b.xlsx", "exists"),
        ("sex", "a", "No tables"),
        ("x", "a", "no column"),
    ],
)
def test_bad_arguments_write_nothing(_analysed, tmp_path, groupby, name, message):
    with pytest.raises(ValueError, match=message):
        mw.write.tables(_analysed, groupby, tmp_path / name)
    assert not list(tmp_path.iterdir())
