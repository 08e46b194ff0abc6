"""Four figures on the width of a journal's page."""

import io
import re
from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.text import Text

import muweave as mw


@pytest.fixture(scope="module")
def study():
    data = mw.datasets.simulate_cohort(300, n_subtypes=6, n_features=120, signal=2, mutations=True)
    mw.tl.mbslc(data, n_subtypes=6, mods=["rna", "meth", "prot"])
    mw.tl.stability(data, "mbslc", n_resamples=2)
    mw.tl.rename(data, "mbslc", {"0": "Mesenchymal-like", "1": "Immune-hot"})
    rng = np.random.default_rng(0)
    data.obs["os_time"] = 2000 * rng.weibull(np.where(data.obs["mbslc"] == "2", 0.5, 2))
    data.obs["MUTATION_COUNT"] = rng.lognormal(9, 1, 300).round()
    mw.tl.survival(data, "mbslc", covariates=["age", "sex"], n_permutations=19)
    mw.tl.clinical(data, "mbslc", n_permutations=19)
    mw.tl.markers(data, "mbslc")
    mw.tl.enrich(data, "mbslc", gene_sets=data.uns["gene_sets"], min_size=3)
    return data


def drawn_text(figure, monkeypatch):
    """The text that is really drawn, with its boxes."""
    found, draw = {}, Text.draw

    def noting(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text().strip():
            found[id(text)] = text.get_text(), Text.get_window_extent(text, renderer), text.get_fontsize()

    with monkeypatch.context() as patch:
        patch.setattr(Text, "draw", noting)
        figure.canvas.draw()
    return list(found.values())


def assert_readable(figure, monkeypatch):
    texts = drawn_text(figure, monkeypatch)
    page = figure.bbox.padded(1)
    assert [(a[0], b[0]) for a, b in combinations(texts, 2) if a[1].padded(-0.5).overlaps(b[1])] == []
    assert [text for text, box, _ in texts if not (page.contains(*box.min) and page.contains(*box.max))] == []
    assert [text for text, *_ in texts if re.search(r"\de[+-]?\d|_|mbslc", text)] == []
    assert min(size for *_, size in texts) >= 5


PAGES = {
    "outcome": [("kaplan_meier", {}), ("hazards", {}), ("anchors", {}), ("clinical", {"variable": "stage"})],
    "evidence": [
        ("stability", {}),
        ("clinical", {}),
        ("clinical", {"variable": "MUTATION_COUNT"}),
        ("alluvial", {"of": "truth"}),
    ],
    "markers": [("heatmap", {}), ("oncoprint", {"tracks": "stage"}), ("enrichment", {}), ("dotplot", {})],
    "more": [("n_clusters", {}), ("volcano", {}), ("heatmap", {"mods": "mut"}), ("oncoprint", {})],
}


@pytest.mark.parametrize("layout", ["constrained", "tight", None])
@pytest.mark.parametrize("page", PAGES)
def test_four_panels_have_no_overlapping_text(study, page, layout, monkeypatch):
    figure, axes = plt.subplots(2, 2, figsize=(7.2, 5.6), layout=layout)
    for ax, (name, options) in zip(axes.flat, PAGES[page], strict=True):
        getattr(mw.pl, name)(study, "mbslc", ax=ax, **options)
    assert_readable(figure, monkeypatch)
    assert min(ax.bbox.width for ax in axes.flat) > 0.4 * figure.dpi
    figure.savefig(io.BytesIO(), format="pdf", bbox_inches="tight")


@pytest.mark.parametrize("page", PAGES)
def test_nor_have_the_figures_alone(study, page, monkeypatch):
    for name, options in PAGES[page]:
        assert_readable(getattr(mw.pl, name)(study, "mbslc", **options).figure, monkeypatch)


def test_bands_are_left_out_where_they_would_hide_the_curves(study):
    assert len(mw.pl.kaplan_meier(study, "mbslc").collections) == 0
    assert len(mw.pl.kaplan_meier(study, "sex").collections) == 2


def test_the_asymptotic_pvalue_stands_in_for_a_bound(patients):
    data = patients(arm=np.repeat(["a", "b"], 50), os_time=np.arange(100.0), os_event=1)
    mw.tl.survival(data, "arm", n_permutations=99)
    mantissa, _ = f"{data.uns['arm_survival']['pvalue_chi2']:.1e}".split("e")
    shown = mw.pl.kaplan_meier(data, "arm").texts[0].get_text()
    assert re.fullmatch(rf"Log-rank p = {float(mantissa):g} × 10⁻\S\S \(asymptotic\)", shown)


def test_the_bound_stays_where_a_group_is_tiny(patients):
    arm = np.repeat(["a", "b"], [4, 96])
    data = patients(arm=arm, os_time=np.arange(100.0), os_event=1, rare=np.where(arm == "a", "yes", "no"))
    mw.tl.survival(data, "arm", n_permutations=99)
    mw.tl.clinical(data, "arm", variables="rare", n_permutations=99)
    assert mw.pl.kaplan_meier(data, "arm").texts[0].get_text() == "Log-rank p < 0.01"
    assert mw.pl.clinical(data, "arm", variable="rare").get_title() == "Chi-square p < 0.01"


def test_late_entrants_are_not_yet_at_risk(patients):
    data = patients(arm="a", os_time=[30.0, 30, 30], os_event=1, entry=[0, 0, 12])
    ax = mw.pl.kaplan_meier(data, "arm", entry="entry")
    shown = {text.xy[0]: int(text.get_text()) for text in ax.figure.axes[1].texts}
    assert shown == {time: 2 + (time > 12) for time in ax.get_xticks()}


def test_ribbons_are_as_wide_as_their_patients(patients):
    data = patients(ours=[*"aaaaabbb"], theirs=["x", "x", "x", "y", None, "y", "y", "[Not Available]"])
    ax = mw.pl.alluvial(data, "ours", of="theirs")
    widths = []
    for ribbon in ax.collections:
        x, y = ribbon.get_paths()[0].vertices.T
        widths.append(np.ptp(y[x == x.min()]))
    assert sorted(np.round(np.array(widths) / min(widths), 6)) == [1, 2, 3]
    assert {text.get_text() for text in ax.texts} == {"a (4)", "b (2)", "x (3)", "y (3)"}
    with pytest.raises(ValueError, match="No observation has a label in both"):
        mw.pl.alluvial(data[[4, 7]], "ours", of="theirs")
