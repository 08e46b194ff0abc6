import numpy as np
import pandas as pd
import pytest
from objects import assert_equal, contents, rebuilt, reopened, section, stripes

import muweave as mw

NAMES = {"0": "cortex", "1": "medulla", "2": "capsule"}


def fitted(mdata, n_domains=2, **options):
    """Fewer domains than bands, so that the regions cannot come from the domains."""
    mdata.obs["truth"] = mdata.obs["truth"].cat.rename_categories(NAMES)
    mw.tl.praga(mdata, n_domains=n_domains, epochs=2, **options)
    mdata.obs["known"] = mdata.obs.groupby("truth", observed=True)["truth"].sample(4, random_state=0)
    return mdata


def right(mdata, key="region", names=None):
    truth = mdata.obs["truth"].astype(str)
    return (mdata.obs[key].astype(str) == truth.replace(names or {})).mean()


@pytest.fixture(scope="module")
def _bands():
    return fitted(stripes())


@pytest.fixture
def bands(_bands):
    return _bands.copy()


def test_labels_spread_and_stay(bands):
    bands.obs.loc["spot000", "known"] = "capsule"  # against the evidence
    bands.uns["known_colors"] = ["red", "green", "blue"]
    mw.tl.annotate(bands, "known")
    given = bands.obs[bands.obs["known"].notna()]
    assert right(bands) > 0.95 and bands.obs["region_confidence"].between(0, 1).all()
    assert (given["region"] == given["known"]).all() and (given["region_confidence"] == 1).all()
    assert list(bands.obs["region"].cat.categories) == list(NAMES.values())
    assert bands.uns["region_colors"] == ["red", "green", "blue"]


def test_it_beats_the_nearest_label_and_knows_where_it_errs():
    mdata = fitted(section(1500))
    mw.tl.annotate(mdata, "known")
    z, known = mdata.obsm["X_praga"], mdata.obs["known"].dropna()
    nearest = np.square(z[:, None] - z[mdata.obs["known"].notna()]).sum(axis=2).argmin(axis=1)
    assert right(mdata) > (known.to_numpy()[nearest] == mdata.obs["truth"]).mean()
    means = mdata.obs.groupby(mdata.obs["region"] == mdata.obs["truth"])["region_confidence"].mean()
    assert means[True] > means[False] + 0.1


def test_row_order_and_blank_text_have_no_effect(bands):
    shuffled = bands[np.random.default_rng(0).permutation(400)].copy()
    shuffled.obs["known"] = shuffled.obs["known"].astype(object).fillna(" ")
    for mdata in (bands, shuffled):
        mw.tl.annotate(mdata, "known")
    found = shuffled.obs.loc[bands.obs_names]
    assert list(found["region"]) == list(bands.obs["region"])
    np.testing.assert_allclose(found["region_confidence"], bands.obs["region_confidence"], atol=1e-4)


def test_a_word_for_no_label_is_no_region(bands):
    bands.obs["known"] = bands.obs["known"].astype(object).fillna("Unassigned")
    mw.tl.annotate(bands, "known")
    assert right(bands) > 0.9


def test_markers_alone_or_beside_labels(bands):
    markers = {"cortex": ["rna0", "RNA3"], "medulla": "prot:prot1", "capsule": ["rna2", "absent"]}
    with pytest.warns(UserWarning, match="'absent' are not among"):
        mw.tl.annotate(bands, markers=markers)
    assert right(bands) > 0.9
    bands.obs["known"] = bands.obs["known"].where(bands.obs["known"] != "medulla")
    mw.tl.annotate(bands, "known", markers={"medulla": ["prot1", "rna1"]})
    assert right(bands) > 0.9


def test_a_region_that_was_not_given_can_stay_unassigned(bands):
    bands.obs["known"] = bands.obs["known"].where(bands.obs["known"] != "capsule")
    mw.tl.annotate(bands, "known")
    assert bands.obs["region"].notna().all()
    mw.tl.annotate(bands, "known", min_confidence=0.5)
    for mdata in (bands, mw.tl.ingest(stripes(1), bands, copy=True)):
        missing = mdata.obs["region"].isna().groupby(mdata.obs["truth"].cat.codes).mean()
        assert missing[2] > 0.85 and missing[:2].max() < 0.1


def test_labels_on_one_section_reach_a_mirrored_one():
    other = stripes(1)
    other.obsm["spatial"] = other.obsm["spatial"] * [-1, 1] + [19, 0]
    study = fitted(mw.pp.concat({"a": stripes(), "b": other}), library_key="section")
    study.obs["known"] = study.obs["truth"].where((study.obs["section"] == "a") & (np.arange(800) % 37 == 0))
    mw.tl.annotate(study, "known")
    assert right(study[study.obs["section"] == "b"]) > 0.95


def test_new_sections_get_the_present_names_from_an_object_or_a_model(bands, tmp_path):
    mw.tl.annotate(bands, "known")
    mw.tl.rename(bands, "region", {"cortex": "rind"})
    bands.obs["region"] = bands.obs["region"].cat.add_categories("lone")
    bands.obs.loc["spot210", "region"] = "lone"
    bands.uns["region_colors"] = ["red", "green", "blue", "black"]
    mw.write.model(bands, path := tmp_path / "model.h5mu")
    references = [bands, reopened(bands, tmp_path / "whole.h5mu"), path]
    first, *others = (mw.tl.ingest(stripes(1), reference, copy=True) for reference in references)
    assert right(first, names={**NAMES, "0": "rind"}) > 0.95
    assert list(first.uns["region_colors"]) == ["red", "green", "blue", "black"]
    for other in others:
        assert_equal(contents(other.obs), contents(first.obs), atol=1e-5)
    saved = first.uns["praga"]["maps"]["region"]
    assert 3 not in saved["groups"] and len(saved["slopes"]) <= 6  # no class stands for the lone spot


def test_ingest_leaves_a_column_of_the_user_alone(bands):
    mw.tl.annotate(bands, "known")
    (new := stripes(1)).obs["region"] = "mine"
    before = contents(new)
    with pytest.raises(ValueError, match="`key_added`"):
        mw.tl.ingest(new, bands)
    assert_equal(contents(new), before)
    mw.tl.ingest(new, bands, key_added="atlas")
    assert right(new, "atlas_region", NAMES) > 0.95 and (new.obs["region"] == "mine").all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Give `labels`"),
        ({"markers": ["rna0"]}, "Give `labels`"),
        ({"labels": "absent"}, "no column 'absent'"),
        ({"labels": "one"}, "2 to 200 regions"),
        ({"markers": {"a": ["rna0"], "b": ["absent"]}}, "No marker of 'b'"),
        ({"markers": {"a": ["rna0"], "b": ["rna0"]}}, "nowhere higher"),
        ({"labels": "known", "key_added": "known"}, "not overwritten"),
        ({"labels": "known", "key_added": "praga"}, "taken"),
        ({"labels": "known", "min_confidence": 50}, "`min_confidence`"),
    ],
)
def test_refusals(bands, options, message):
    bands.obs["one"] = pd.Series("cortex", bands.obs_names[:5])
    before = contents(bands)
    with pytest.raises(ValueError, match=message):
        mw.tl.annotate(bands, **options)
    assert_equal(contents(bands), before)


def test_it_takes_a_fit(bands):
    with pytest.raises(ValueError, match=r"Run `mw\.tl\.praga` first"):
        mw.tl.annotate(rebuilt(bands), "known")
