"""Names and colours follow their groups."""

import matplotlib.pyplot as plt
import pandas as pd
import pytest
from objects import assert_equal, contents, reopened

import muweave as mw

NAMES = {"0": "1", "1": "basal", "2": "0"}


@pytest.fixture(scope="module")
def _analysed():
    cohort = fresh()
    mw.tl.mbslc(cohort, n_subtypes=3)
    cohort.uns["mbslc_colors"] = ["red", "green", "blue"]
    mw.tl.markers(cohort, "mbslc", reference="1")
    mw.tl.enrich(cohort, "mbslc", gene_sets=cohort.uns["gene_sets"], max_fdr=1)
    mw.tl.survival(cohort, "mbslc", reference="2", n_permutations=99)
    mw.tl.stability(cohort, n_resamples=2)
    return cohort


@pytest.fixture
def analysed(_analysed):
    return _analysed.copy()


def by_pandas(data, key, names):
    data.obs[key] = data.obs[key].astype(str).replace(names).astype("category")
    del data.uns[f"{key}_colors"]


def fresh():
    return mw.datasets.simulate_cohort(120, n_subtypes=3, n_features=150)


def test_stored_tables_are_renamed_and_otherwise_the_same(analysed, tmp_path):
    named = reopened(mw.tl.rename(analysed, "mbslc", NAMES, copy=True), tmp_path / "named.h5mu")
    old, new = ({**data.uns, **data.uns["mbslc_survival"]} for data in (analysed, named))
    columns = {
        "mbslc_markers": "group reference",
        "mbslc_enrich": "group",
        "pairwise": "group1 group2",
        "hazards": "level",
    }
    for table, own in columns.items():
        expected = (
            old[table].astype(dict.fromkeys(own.split(), str)).replace(dict.fromkeys(own.split(), NAMES))
        )
        assert new[table].astype(str).to_numpy().tolist() == expected.astype(str).to_numpy().tolist()
    assert list(new["groups"].index) == list(new["mbslc_stability"]["groups"].index) == ["1", "basal", "0"]
    assert new["params"]["reference"] == "0" and list(new["mbslc_colors"]) == ["red", "green", "blue"]


@pytest.mark.parametrize("rename", [mw.tl.rename, by_pandas])
def test_figures_take_the_names_without_computing(analysed, rename, monkeypatch):
    rename(analysed, "mbslc", NAMES)
    monkeypatch.delattr("muweave._analysis.markers.marker_table")
    monkeypatch.delattr("muweave.pl._kaplan_meier.overall_test")
    for plot in (mw.pl.volcano, mw.pl.heatmap, mw.pl.stability, mw.pl.kaplan_meier):
        assert any("basal" in text.get_text() for text in plot(analysed, "mbslc").figure.findobj(plt.Text))


@pytest.mark.parametrize("rename", [mw.tl.rename, by_pandas])
@pytest.mark.parametrize("names", [NAMES, {"0": "both", "2": "both"}])
def test_new_patients_take_the_names_and_colours(analysed, rename, names):
    expected = mw.tl.ingest(fresh(), analysed, copy=True).obs["mbslc"].astype(str).replace(names)
    rename(analysed, "mbslc", names)
    new = mw.tl.ingest(fresh(), analysed, copy=True)
    assert list(new.obs["mbslc"]) == list(expected)
    assert list(new.obs["mbslc"].cat.categories) == list(analysed.obs["mbslc"].cat.categories)
    if rename is mw.tl.rename:
        assert list(new.uns["mbslc_colors"]) == ["red", "green", "blue"][: expected.nunique()]


def test_a_group_that_was_dropped_from_the_reference_is_not_taken_for_another(analysed):
    by_pandas(analysed, "mbslc", {"0": "1", "1": "2", "2": "3"})
    new = mw.tl.ingest(fresh(), analysed[analysed.obs["mbslc"] != "2"].copy(), copy=True)
    assert pd.crosstab(new.obs["mbslc"], analysed.obs["mbslc"]).idxmax().tolist() == [
        "1",
        "1 (old name)",
        "3",
    ]


def test_a_column_whose_name_starts_alike_keeps_its_own_names(cohort):
    cohort.obs["k"], cohort.obs["k_fine"] = cohort.obs["truth"], cohort.obs["truth"].to_numpy()[::-1]
    mw.tl.composition(cohort, "k_fine", of="k")
    mw.tl.rename(cohort, "k", {"A": "named"})
    table = cohort.uns["k_fine_composition"]
    assert set(table["group"]) == set("ABC") and "named" in set(table["level"])


def test_a_merge_removes_what_described_the_parts(analysed):
    mw.tl.rename(analysed, "mbslc", {"1": "2"})
    assert {key for key in analysed.uns if key.startswith("mbslc")} == {"mbslc", "mbslc_colors"}
    assert "mbslc_stability" not in analysed.obs


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")  # scanpy calls what matplotlib retires
def test_a_scanpy_plot_keeps_the_colours():
    import scanpy as sc

    rna = mw.tl.mbslc(mw.datasets.simulate_cohort(120, signal=2)["rna"], n_subtypes=3, copy=True)
    before = [line.get_color() for line in mw.pl.anchors(rna).get_legend().get_lines()]
    sc.pl.embedding(rna, "X_mbslc", color="mbslc", show=False)
    assert [line.get_color() for line in mw.pl.anchors(rna).get_legend().get_lines()] == before


@pytest.mark.parametrize(
    ("names", "message"), [({"9": "x"}, "no groups '9'"), (["a"], "must map"), ({"0": None}, "not empty")]
)
def test_bad_names_change_nothing(analysed, names, message):
    before = contents(analysed)
    with pytest.raises(ValueError, match=message):
        mw.tl.rename(analysed, "mbslc", names)
    assert_equal(contents(analysed), before)
