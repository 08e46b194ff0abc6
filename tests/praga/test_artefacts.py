"""Domains are tissue: not noise, depth, gaps, batches, cell types or a stain."""

import anndata
import mudata
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
import scipy.sparse as sp
from objects import agreement, reopened, section
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import normalized_mutual_info_score, roc_auc_score

import muweave as mw
from muweave._data import Dataset, build_mudata
from muweave._fits.spots import first_features

NO_SIGNAL = "no more alike than chance and depth"


def square(side):
    return np.stack(np.divmod(np.arange(side**2), side), 1).astype(float)


def tissue(xy, kinds, seed=0, *, depth=700, bias=0.0):
    """Counts of 250 genes. Each kind of tissue triples 15 of them, and `bias` is added to the log of each."""
    rng, genes = np.random.default_rng(seed), np.arange(250)
    kinds = np.broadcast_to(kinds, len(xy)).astype(int)
    rates = np.random.default_rng(99).lognormal(0, 0.6, 250) * np.where(genes // 15 == kinds[:, None], 3, 1)
    rates *= np.exp(bias) * np.reshape(depth, (-1, 1)) / rates.sum(1, keepdims=True)
    counts = rng.negative_binomial(6, 6 / (6 + rates)).astype(np.float32)
    obs = pd.DataFrame({"truth": kinds.astype(str)}).rename(index=str)
    return anndata.AnnData(counts, obs=obs, obsm={"spatial": xy})


def found(data, **arguments):
    mw.tl.praga(data, **{"epochs": 3, **arguments})
    return agreement(data.obs["truth"], data.obs["praga"])


def biases(count, size):
    return np.random.default_rng(5).normal(0, size, (count, 250))


@pytest.mark.parametrize(("side", "fold"), [(8, 1), (25, 1), (35, 2.5), (35, 15)])
def test_noise_or_depth_alone_is_one_domain(side, fold):
    xy = square(side)
    data = tissue(xy, 0, depth=300 * fold ** (xy[:, 0] / side if fold > 5 else xy[:, 0] > side / 2))
    with pytest.warns(UserWarning, match=NO_SIGNAL):
        mw.tl.praga(data, epochs=3)
    assert list(data.obs["praga"].cat.categories) == ["0"] and (data.obs["praga_confidence"] == 1).all()
    assert "No spatial structure" in mw.pl.n_clusters(data).get_title()
    mw.tl.domains(data)
    assert data.obs["praga"].nunique() == 1


@pytest.mark.parametrize("axis", [0, 1])
def test_tissue_is_found_whether_depth_follows_it_or_crosses_it(axis):
    xy = square(30)
    assert found(tissue(xy, xy[:, 0] < 15, depth=np.where(xy[:, axis] < 15, 350, 800))) > 0.95


def test_a_slight_bias_at_high_depth_is_one_domain():
    xy = square(40)
    with pytest.warns(UserWarning, match=NO_SIGNAL):
        assert found(tissue(xy, 0, depth=np.where(xy[:, 0] < 20, 1500, 3500))) == 1


def test_a_small_plain_nodule_is_a_domain():
    xy = square(100)
    nodule = np.hypot(*(xy - 60).T) <= 4
    data = tissue(xy, np.where(nodule, 3, xy[:, 1] // 34))
    assert found(data) > 0.95 and agreement(data.obs["truth"] == "3", data.obs["praga"] == "3") > 0.9


def test_the_evidence_is_drawn_with_the_number_in_use(tmp_path):
    data = mw.tl.praga(mw.datasets.simulate_tissue(), epochs=3, copy=True)
    ax = mw.pl.n_clusters(reopened(data, tmp_path / "fit.h5mu"))
    counts, evidence = ax.lines[0].get_data()
    assert counts[evidence.argmax()] == data.obs["praga"].nunique() == 6 and evidence[0] == 0
    mw.tl.domains(data, n_domains=3)
    ax = mw.pl.n_clusters(data, "praga")
    assert ax.get_title() == "3 domains, as requested\nThe evidence peaks at 6"
    assert list(ax.lines[1].get_xdata()) == [3, 3]


@pytest.mark.parametrize("size", [0, 0.15, 0.35])
def test_cores_of_two_kinds_share_their_domains(size):
    xy, bias = square(11), biases(12, size)
    cores = {f"c{i}": tissue(xy, (i + (xy[:, 0] > 5)) % 4, i, bias=bias[i]) for i in range(12)}
    assert found(mw.pp.concat(cores), library_key="section") > 0.95


@pytest.mark.parametrize("size", [0, 0.15])
def test_cores_of_one_kind_each_are_not_made_alike(size):
    bias = biases(12, size)
    study = mw.pp.concat({f"c{i}": tissue(square(11), i % 3, i, bias=bias[i]) for i in range(12)})
    assert found(study, library_key="section") > 0.95
    assert study.uns["praga"]["mixing"] < 0.05


def test_batch_key_names_what_fields_share(tmp_path):
    bias = biases(4, 0.8)
    fields = {f"f{i}": tissue(square(11), i % 3, i, bias=bias[i // 6]) for i in range(18)}
    study = mw.pp.concat(fields, library_key="field")
    study.obs["patient"] = study.obs["field"].str[1:].astype(int) // 6
    assert found(study, library_key="field", batch_key="patient") > 0.95
    assert reopened(study, tmp_path / "study.h5mu").uns["praga"]["mixing"] > 0.95
    again = mw.tl.ingest(study, study, key_added="again", copy=True)
    assert (again.obs["again"] == study.obs["praga"]).all()

    new = mw.pp.concat(
        {f"g{i}": tissue(square(11), i, i, bias=bias[3]) for i in range(3)}, library_key="field"
    )
    new.obs["patient"] = "new"
    mw.tl.ingest(new, study)
    both = pd.concat([study.obs, new.obs])
    assert agreement(both["truth"], both["praga"]) > 0.95

    study.obs["all"] = "one"
    assert found(study, library_key="field", batch_key="all", n_domains=3) < 0.1
    assert "mixing" not in study.uns["praga"]


@pytest.mark.parametrize(
    ("column", "size", "taken"), [("donor_id", 0.8, True), ("slide", 0.8, True), ("slide", 0, False)]
)
def test_patients_or_slides_are_the_batches_where_their_fields_are_alike(column, size, taken):
    bias = biases(4, size)
    fields = {f"f{i}": tissue(square(11), i % 3, i, bias=bias[i // 3]) for i in range(12)}
    study = mw.pp.concat(fields, library_key="field")
    study.obs[column] = study.obs["field"].str[1:].astype(int) // 3
    assert found(study, library_key="field") > 0.95
    assert study.uns["praga"]["params"].get("batch_key") == (column if taken else None)


def test_mixing_is_one_less_the_normalised_mutual_information():
    xy = square(12)
    study = mw.pp.concat({f"s{i}": tissue(xy, xy[:, 0] // (3 + 2 * i), i) for i in range(3)})
    for call in (lambda: found(study, library_key="section"), lambda: mw.tl.domains(study, n_domains=2)):
        call()
        shared = normalized_mutual_info_score(study.obs["section"], study.obs["praga"], average_method="min")
        assert study.uns["praga"]["mixing"] == pytest.approx(1 - shared) and shared > 0.01


@pytest.mark.parametrize(
    ("column", "message"),
    [(None, "no column 'slide_'"), (["a"] * 299 + [None], "missing for 1 spots"), (range(300), "300 values")],
)
def test_a_batch_key_that_names_no_batches_is_refused(column, message):
    data = section()
    if column is not None:
        data.obs["slide_"] = list(column)
    with pytest.raises(ValueError, match=message):
        mw.tl.praga(data, batch_key="slide_")
    assert "praga" not in data.obs


@pytest.mark.parametrize("name", ["fov", "ROI_id", "core"])
@pytest.mark.parametrize("library_key", [None, "mouse"])
def test_fields_on_top_of_each_other_are_refused(name, library_key):
    data = tissue(np.random.default_rng(0).random((800, 2)), 0)
    data.obs[name], data.obs["mouse"] = np.arange(800) // 200 % 2, np.arange(800) // 400
    with pytest.raises(ValueError, match=f"{name}.*overlap in space"):
        mw.tl.praga(data, library_key=library_key)


def test_fields_side_by_side_are_one_section():
    xy = square(24)
    data = tissue(xy, xy[:, 0] // 12)
    data.obs["fov"], data.obs["mouse"] = xy[:, 1] // 8, "a"
    assert found(data) > 0.95 and found(data, library_key="mouse") > 0.95


def test_bins_without_counts_get_no_label():
    data = section(900)
    empty, no_protein = np.arange(900) % 9 == 0, np.arange(900) % 9 <= 1
    for name, rows in {"rna": empty, "prot": no_protein}.items():
        data[name].X = sp.csr_matrix(data[name].X.toarray() * ~rows[:, None])
    with pytest.warns(UserWarning, match="100 of 900 observations have no label"):
        mw.tl.praga(data, n_domains=4, epochs=3)
    with pytest.warns(UserWarning, match="100 of 900 observations have no label"):
        mw.tl.ingest(data, data, key_added="again")
    for key in ("praga", "again"):
        assert (data.obs[key].isna() == empty).all() and np.isnan(data.obsm[f"X_{key}"][empty]).all()


def test_a_smooth_stain_does_not_draw_the_borders():
    xy, rng = square(40), np.random.default_rng(0)
    rna = tissue(xy, xy[:, 0] // 10, depth=120)
    blots = np.sin(xy[:, 1:] / 4) * [1.0, 0.8, 0.6] + rng.normal(0, 0.15, (1600, 3))
    assert found(with_image(rna, blots, "blots"), n_domains=4) > 0.9


def test_confidence_is_low_where_labels_are_wrong_or_arbitrary():
    data = mw.tl.praga(section(2000), n_domains=6, epochs=3, copy=True)
    truth_of = pd.crosstab(data.obs["praga"], data.obs["truth"]).idxmax(axis=1).astype(str)
    right = data.obs["praga"].astype(str).map(truth_of) == data.obs["truth"].astype(str)
    assert roc_auc_score(right, data.obs["praga_confidence"]) > 0.75
    usual = data.obs["praga_confidence"].mean()
    mw.tl.domains(data, n_domains=14)
    others = [mw.tl.domains(data, n_domains=14, rng=seed, copy=True).obs["praga"] for seed in (1, 2, 3)]
    tables = [pd.crosstab(data.obs["praga"], other).to_numpy() for other in others]
    holds = np.mean([table[linear_sum_assignment(-table)].sum() / data.n_obs for table in tables])
    assert data.obs["praga_confidence"].mean() < min(holds, usual - 0.1)


@pytest.mark.parametrize("first", [0, 1, 2])
def test_real_islets_are_one_niche(real_data, first):
    study = mudata.read_h5mu(real_data / "studies" / "imc_diabetes.h5mu")
    healthy = study.obs.loc[study.obs["condition"] == "Non-diabetic", "sample"].unique()[first::3]
    study = study[study.obs["sample"].isin(healthy)].copy()
    mw.tl.praga(study, library_key="sample")
    shares = pd.crosstab(study.obs["cell_type"], study.obs["praga"], normalize="index")
    islet = shares[shares.loc["beta"].idxmax()]
    assert islet[["alpha", "beta", "delta"]].min() > 0.8 and islet["acinar"] < 0.1


@pytest.mark.filterwarnings("ignore:Modality 'rna' keeps")
def test_real_tumours_are_not_divided_by_patient(real_data):
    names = ("breast", "breast_a1", "breast_d1", "breast_f1")
    study = mw.pp.concat({name: mudata.read_h5mu(real_data / "spatial" / f"{name}.h5mu") for name in names})
    mw.tl.praga(study, n_domains=6, library_key="section")
    assert agreement(study.obs["section"], study.obs["praga"]) < 0.35


@pytest.mark.parametrize("form", ["counts", "logs", "scaled"])
def test_the_effect_of_depth_is_that_of_thinning_the_counts(form):
    deep = tissue(square(50), 0, depth=900)
    data = anndata.concat([deep, deep], index_unique="-")
    data.X[2500:] = np.random.default_rng(0).binomial(deep.X.astype(int), 0.15)
    if form != "counts":
        sc.pp.normalize_total(data)
        sc.pp.log1p(data)
    if form == "scaled":
        sc.pp.scale(data, max_value=10)
    _, features, computed = first_features(Dataset(data), None, None)
    plain, evened = computed["X"].obsm["X_features"], features["X"].values
    before, after = (np.linalg.norm(x[:2500].mean(0) - x[2500:].mean(0)) for x in (plain, evened))
    assert before > 3 and after < 0.2 * before


def test_features_that_were_joined_on_after_scaling_are_used():
    xy = square(20)
    data = tissue(xy, xy[:, 0] < 10)
    sc.pp.normalize_total(data)
    sc.pp.log1p(data)
    sc.pp.scale(data)
    data.var.loc[data.var_names[:20], ["mean", "std"]] = np.nan  # as an outer join leaves them
    assert found(data, n_domains=2) > 0.95
    mw.tl.markers(data, "truth")
    table = data.uns["truth_markers"].query("group == '0'").set_index("feature")
    assert (table.loc[data.var_names[:15], "statistic"] > 5).all()


def test_a_real_section_that_is_half_shallow_keeps_its_layers(real_data):
    data = mudata.read_h5mu(real_data / "spatial" / "dlpfc_151673.h5mu")
    x, counts = data.obsm["spatial"][:, 0], data["rna"].X
    kept = np.repeat(np.where(deep := x > np.median(x), 1, 0.25), np.diff(counts.indptr))
    counts.data[:] = np.random.default_rng(0).binomial(counts.data.astype(int), kept)
    mw.tl.praga(data, n_domains=7)
    assert normalized_mutual_info_score(deep, data.obs["praga"]) < 0.25  # the layers have 0.14
    assert agreement(data.obs["annotation"].dropna(), data.obs["praga"]) > 0.5


def with_image(rna, features, name):
    both = build_mudata({"rna": rna, name: anndata.AnnData(features, obs=rna.obs[[]])})
    both.obs["truth"], both.obsm["spatial"] = rna.obs["truth"], rna.obsm["spatial"]
    return both


@pytest.mark.parametrize("use_rep", [None, "X_features"])
def test_an_image_of_many_features_does_not_draw_the_borders(use_rep):
    xy, rng = square(40), np.random.default_rng(0)
    shading = np.cos(xy @ rng.normal(0, 0.2, (2, 12)) + rng.uniform(0, 6, 12))
    features = shading @ rng.normal(size=(12, 60)) + rng.normal(size=(1600, 60))
    named, declared, unknown = (
        with_image(tissue(xy, xy[:, 0] // 10, depth=120), features, name) for name in ("H&E", "net", "net")
    )
    declared["net"].uns["reading"] = {"kind": "image"}
    if use_rep:
        for mod in (mod for data in (named, declared, unknown) for mod in data.mod.values()):
            mod.obsm[use_rep] = sc.pp.pca(np.log1p(mod.X) if mod.X.min() >= 0 else mod.X, 30)
    scores = [found(data, n_domains=4, use_rep=use_rep) for data in (named, declared, unknown)]
    assert min(scores[:2]) > 0.9 > scores[2]


@pytest.mark.parametrize("name", ["image", "panel"])
def test_a_plain_border_in_a_few_features_is_drawn(name):
    xy = square(20)
    rna, top = tissue(xy, xy[:, 0] < 10), xy[:, 1:] < 8
    rna.obs["truth"] += top[:, 0].astype(str)
    features = top * [1.0, 0.8, -0.6] + np.random.default_rng(0).normal(0, 0.1, (400, 3))
    assert found(with_image(rna, features, name), n_domains=4) > 0.95
