import io

import matplotlib.pyplot as plt
import mudata
import numpy as np
import pytest
from matplotlib.colors import to_hex

import muweave as mw

PLOTS = ("anchors", "n_clusters", "stability")


@pytest.fixture(scope="module")
def _resampled(_fitted_cohort):
    mw.tl.stability(fitted := _fitted_cohort.copy(), "mbslc", n_resamples=6)
    return fitted


@pytest.fixture
def resampled(_resampled):
    return _resampled.copy()


def test_true_subtypes_are_stable_and_forced_ones_are_not(resampled):
    assert resampled.uns["mbslc_stability"]["groups"]["jaccard"].min() > 0.9
    assert resampled.obs["mbslc_stability"].mean() > 0.95
    mw.tl.mbslc(resampled, n_subtypes=8)
    mw.tl.stability(resampled, "mbslc", n_resamples=6)
    assert resampled.uns["mbslc_stability"]["groups"]["jaccard"].min() < 0.6


def test_stability_is_the_same_after_a_round_trip_and_in_another_order(tmp_path):
    cohort = mw.datasets.simulate_cohort(120, signal=0.7)
    mw.tl.mbslc(cohort, n_subtypes=5, batch_key="batch")
    cohort.write_h5mu(tmp_path / "a.h5mu")
    other = mudata.read_h5mu(tmp_path / "a.h5mu")[::-1].copy()
    for mdata in (cohort, other):
        mw.tl.stability(mdata, "mbslc", n_resamples=4)
    np.testing.assert_allclose(other.obs["mbslc_stability"][cohort.obs_names], cohort.obs["mbslc_stability"])


def test_stability_of_spatial_domains():
    tissue = mw.datasets.simulate_tissue(n_obs=600)
    mw.tl.praga(tissue, n_domains=4, epochs=0)
    mw.tl.stability(tissue, "praga", n_resamples=4)
    assert tissue.obs["praga_stability"].mean() > 0.6
    assert mw.pl.stability(tissue, "praga").images[0].get_array().shape[0] < 410


def test_messages(cohort):
    with pytest.raises(ValueError, match=r"mw\.tl\.mbslc"):
        mw.tl.stability(cohort, "mbslc")
    for name in PLOTS:
        with pytest.raises(ValueError, match=r"Run `mw\.tl\."):
            getattr(mw.pl, name)(cohort, "mbslc")
    mw.tl.mbslc(cohort)
    with pytest.raises(ValueError, match="fraction"):
        mw.tl.stability(cohort, "mbslc", fraction=80)


@pytest.mark.parametrize("name", PLOTS)
def test_plots_use_the_given_axes_after_a_round_trip(resampled, tmp_path, name):
    resampled.write_h5mu(tmp_path / "a.h5mu")
    figure, ax = plt.subplots()
    assert getattr(mw.pl, name)(mudata.read_h5mu(tmp_path / "a.h5mu"), "mbslc", ax=ax) is ax
    assert plt.get_fignums() == [figure.number]
    assert ax.has_data()


def test_anchors_are_marked_in_the_stored_colours(fitted):
    fitted.uns["mbslc_colors"] = colours = ["#ff0000", "#00ff00", "#0000ff", "#123456"]
    others, anchors = mw.pl.anchors(fitted).collections
    codes = fitted.obs["mbslc"].cat.codes[fitted.obs["mbslc_anchor"]]
    assert [to_hex(colour) for colour in anchors.get_facecolors()] == [colours[code] for code in codes]
    assert len(others.get_offsets()) == 40


def test_the_tallest_bar_is_the_choice(fitted):
    ax = mw.pl.n_clusters(fitted)
    assert max(ax.patches, key=lambda bar: bar.get_height()).get_center()[0] == pytest.approx(4)
    assert "4 subtypes, at the gap" in ax.get_title()


def test_no_clusters_is_shown():
    cohort = mw.datasets.simulate_cohort(150, n_subtypes=1)
    with pytest.warns(UserWarning, match="no clusters"):
        mw.tl.mbslc(cohort)
    assert "No evidence of clusters" in mw.pl.n_clusters(cohort).get_title()
    assert len(mw.pl.anchors(cohort).get_legend().get_texts()) == 2
    with pytest.raises(ValueError, match="fewer than two groups"):
        mw.tl.stability(cohort, "mbslc")


@pytest.mark.filterwarnings("ignore:.*have no label")
def test_many_groups_odd_names_and_missing_labels(cohort):
    mw.tl.mbslc(cohort, n_subtypes=30, mods="rna", key_added="$a$")
    cohort.obs["$a$"] = cohort.obs["$a$"].cat.rename_categories(lambda c: rf"_$\nope$ Жλ/{c}")
    mw.tl.stability(cohort, "$a$", n_resamples=2)
    for name in PLOTS:
        ax = getattr(mw.pl, name)(cohort, "$a$")
        ax.figure.savefig(io.BytesIO())
    assert len(ax.get_legend().get_texts()) == 30


def test_stability_follows_renamed_groups_and_refuses_merged_ones(resampled):
    before = mw.pl.stability(resampled)
    resampled.obs["mbslc"] = resampled.obs["mbslc"].cat.rename_categories(lambda name: f"type {name}")
    after = mw.pl.stability(resampled)
    for old, new in zip(before.get_legend().get_texts(), after.get_legend().get_texts(), strict=True):
        assert new.get_text() == f"type {old.get_text()}"
    assert [p.get_facecolor() for p in after.patches] == [p.get_facecolor() for p in before.patches]
    resampled.obs["mbslc"] = np.where(resampled.obs["mbslc"] == "type 0", "one", "other")
    with pytest.raises(ValueError, match="changed after"):
        mw.pl.stability(resampled)


def test_weights_of_a_cohort_are_bars(fitted):
    ax = mw.pl.weights(fitted, key="mbslc")
    drawn = {
        name.get_text(): bar.get_width() for name, bar in zip(ax.get_yticklabels(), ax.patches, strict=True)
    }
    assert drawn == pytest.approx(fitted.uns["mbslc"]["weights"])


@pytest.mark.parametrize("n_new", [1, 40])
def test_ingested_patients_are_drawn_without_anchors(fitted, n_new):
    new = fitted["rna"][:n_new].copy()
    mw.tl.ingest(new, fitted, key="mbslc")
    ax = mw.pl.anchors(new)
    assert [len(points.get_offsets()) for points in ax.collections] == [n_new, 0]
    assert {text.get_text() for text in ax.get_legend().get_texts()} == set(new.obs["mbslc"])
