"""A patient's label does not depend on who else is in the call, unless `same_mix` says that it may."""

import warnings

import mudata
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from objects import tpm
from scipy.stats import zscore

import muweave as mw

GENES = [f"g{i}" for i in range(400)]
MIXED, ONE = np.arange(60) % 3, np.zeros(60, int)


def logged(x):
    return np.log2(1 + tpm(x))


def microarray(x):
    rng = np.random.default_rng(0)
    return logged(x) * rng.uniform(0.5, 1.5, 400) + rng.normal(0, 2, 400)


def rna(x, genes=GENES):
    names = pd.DataFrame(index=[f"p{i:03d}" for i in range(len(x))])
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Variable names are not unique")
        return AnnData(np.array(x, np.float32), obs=names, var=pd.DataFrame(index=genes))


@pytest.fixture(scope="module")
def reference_of(counts):
    """A reference on the given scale, whose subtypes are named by the truth."""

    def fit(scale):
        reference = rna(scale(counts(150, 400, 1e6)))
        mw.tl.mbslc(reference, n_subtypes=3)
        mw.tl.rename(reference, "mbslc", dict(zip(reference.obs["mbslc"][:3], "abc", strict=True)))
        return reference

    return fit


@pytest.fixture(scope="module")
def reference(reference_of):
    return reference_of(logged)


def labelled(x, reference, genes=GENES, **options):
    return mw.tl.ingest(rna(x, genes), reference, copy=True, **options)


def right(new, groups):
    return (new.obs["mbslc"] == np.array(list("abc"))[groups]).mean()


SCALES = {
    "counts": np.asarray,
    "natural logs of another depth": lambda x: np.log1p(tpm(x) / 100),
    "stretched and shifted": lambda x: 2 * logged(x) + 5,
    "compressed, over a floor": lambda x: np.log2(tpm(x) ** 0.6 + 8),
    "shifted a little": lambda x: logged(x) + 0.7,
}


@pytest.mark.parametrize("fitted_on", [logged, np.asarray])
@pytest.mark.parametrize("scale", SCALES)
def test_a_cohort_of_one_subtype_keeps_it_on_another_scale(reference_of, counts, fitted_on, scale):
    x = SCALES[scale](counts(60, 400, 1e6, rng=1, groups=ONE))
    assert right(labelled(x, reference_of(fitted_on)), ONE) == 1


def test_each_patient_gets_what_it_gets_alone(reference, counts):
    """In company of other scales, with gaps of its own, and with two columns of one name."""
    x = counts(12, 400, 1e6, rng=1)
    x = np.vstack([scale(x[[i, i + 6]]) for i, scale in enumerate([logged, *SCALES.values()])]).astype(float)
    x[0, :150] = x[5, 100:200] = np.nan
    x, genes = np.c_[x, x[::-1, 7]], [*GENES, "g7"]
    together = labelled(x, reference, genes)
    for row in range(len(x)):
        alone = labelled(x[[row]], reference, genes)
        assert alone.obs["mbslc"].iloc[0] == together.obs["mbslc"].iloc[row]
        np.testing.assert_allclose(alone.obsm["X_mbslc"][0], together.obsm["X_mbslc"][row], atol=1e-4)
        assert alone.obs["mbslc_confidence"].iloc[0] == pytest.approx(
            together.obs["mbslc_confidence"].iloc[row], abs=1e-4
        )


@pytest.mark.parametrize(
    ("fitted_on", "scale"),
    [(logged, microarray), (logged, lambda x: zscore(logged(x))), (lambda x: zscore(logged(x)), logged)],
)
def test_what_one_patient_cannot_show_is_refused_unless_the_mix_is_assumed(
    reference_of, counts, fitted_on, scale
):
    reference, x = reference_of(fitted_on), scale(counts(60, 400, 1e6, rng=1))
    for rows, options in [(x, {}), (x[:1], {}), (x[:3], {"same_mix": True})]:
        new = rna(rows)
        with pytest.raises(ValueError, match=r"another scale.*same_mix=True"):
            mw.tl.ingest(new, reference, **options)
        assert not new.uns and new.obs.empty
    new = labelled(x, reference, same_mix=True)
    assert right(new, MIXED) == 1 and new.uns["mbslc"]["params"]["same_mix"] is True


@pytest.mark.parametrize("fault", [microarray, lambda x: np.where(np.arange(400) < 50, logged(x), np.nan)])
def test_a_patient_is_refused_in_any_company_and_a_cohort_if_most_are(reference, counts, fault):
    x = counts(12, 400, 1e6, rng=1)
    with pytest.raises(ValueError, match=r"another scale|shares only"):
        labelled(fault(x)[:1], reference)
    with pytest.raises(ValueError, match="11 of 12 patients cannot be labelled"):
        labelled(np.r_[fault(x)[:11], logged(x)[11:]], reference)
    for n_faulty in (1, 6):
        with pytest.warns(UserWarning, match=f"{n_faulty} of 12 .* no label: their values are on another"):
            new = labelled(np.r_[fault(x)[:n_faulty], logged(x)[n_faulty:]], reference)
        assert right(new[n_faulty:], MIXED[n_faulty:12]) == 1
        assert new.obs["mbslc"][:n_faulty].isna().all() and not new.obs["mbslc_confidence"][:n_faulty].any()
        assert np.isnan(new.obsm["X_mbslc"][:n_faulty]).all()


def test_a_shift_that_the_components_do_not_explain_shows_in_one_patient():
    """One patient of the reference is raised further, but only in half of its genes."""
    rng, truth = np.random.default_rng(0), np.arange(200) % 3
    x = rng.normal(0, 0.5, (3, 400))[truth] + rng.normal(size=(200, 400))
    x[0, :200] += 3
    mw.tl.mbslc(reference := rna(x[:199]), n_subtypes=3)
    assert labelled(x[199:], reference).obs["mbslc"].notna().all()
    with pytest.raises(ValueError, match="another scale"):
        labelled(x[199:] + 1.2, reference)


def test_ranks_are_not_used_where_subtypes_differ_in_level():
    level = np.arange(150)[:, None] % 3
    x = np.random.default_rng(0).normal(0, 1, (150, 400)) + np.linspace(-6, 6, 400) + 2 * level
    mw.tl.mbslc(reference := rna(x), n_subtypes=3, kinds="continuous")
    with pytest.raises(ValueError, match="another scale"):
        labelled(2 * x[::3] + 20, reference)


def test_files_take_the_same_argument(reference, counts, tmp_path):
    rna(microarray(counts(60, 400, 1e6, rng=1))).write_h5ad(path := tmp_path / "arrays.h5ad")
    pytest.importorskip("distributed")
    with pytest.raises(ValueError, match="another scale"):
        mw.tl.ingest_files(path, reference)
    assert list(mw.tl.ingest_files(path, reference, same_mix=True)["label"]) == list("abc" * 20)


@pytest.mark.parametrize("center", [zscore, lambda x: (x - np.median(x, axis=0)) / x.std(axis=0)])
def test_one_subtype_that_was_scaled_within_itself_is_noticed(reference_of, counts, center):
    reference = reference_of(lambda x: zscore(logged(x)))
    mixed, one = (center(logged(counts(60, 400, 1e6, rng=1, groups=groups))) for groups in (MIXED, ONE))
    new = labelled(mixed, reference)
    assert right(new, MIXED) == 1 and new.uns["mbslc"]["params"]["same_mix"] is False
    with pytest.raises(ValueError, match="within this cohort"):
        labelled(one, reference)


def test_a_patient_may_have_more_mutations_than_any_in_the_reference(planted, build):
    matrices, _ = planted([range(3)] * 2, effect=1.5)
    reference = build({"rna": matrices["a"], "mut": (matrices["b"] > 2) * 1.0})
    mw.tl.mbslc(reference)
    new = build({"rna": matrices["a"][:1], "mut": (matrices["b"][:1] > -0.5) * 1.0})
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*unlike those of the reference")
        mw.tl.ingest(new, reference)
    assert new.obs["mbslc"].iloc[0] == reference.obs["mbslc"][new.obs_names[0]]


def test_real_cohorts(real_data):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        lgg, arrays = (
            mudata.read_h5mu(real_data / f"{name}.h5mu") for name in ("bulk/lgg", "arrays/phillips")
        )
    mw.tl.mbslc(lgg, n_subtypes=3)
    with pytest.raises(ValueError, match=r"another scale.*z-scores"):
        mw.tl.ingest(arrays, lgg)
    with pytest.warns(UserWarning, match="Check that it has the reference's mix"):
        mw.tl.ingest(arrays, lgg, same_mix=True)
    assert arrays.obs["mbslc"].notna().all()
    one = lgg["rna"][lgg.obs["mbslc"][lgg["rna"].obs_names] == "0"].copy()
    one.X = zscore(one.X)
    with pytest.raises(ValueError, match="within this cohort"):
        mw.tl.ingest(one, lgg)
