"""What the method must achieve, on simulated tissue and on the real sections."""

import anndata
import mudata
import numpy as np
import pandas as pd
import pytest
import torch
from objects import accuracy, rebuilt
from torch.utils._python_dispatch import TorchDispatchMode

import muweave as mw
from muweave._data import build_mudata

simulate = mw.datasets.simulate_tissue


def ari(mdata, truth="truth"):
    return mw.metrics.agreement(mdata.obs[truth], mdata.obs["praga"])["ARI"]


def fit(mdata, **arguments):
    return mw.tl.praga(mdata, **{"n_domains": 6, **arguments}, copy=True)


@pytest.fixture(scope="module")
def tissue():
    mdata = simulate(mods=["rna", "prot"])
    mw.pp.features(mdata)
    return mdata


@pytest.fixture(scope="module")
def fitted(tissue):
    return fit(tissue)


@pytest.fixture(scope="module")
def untrained(tissue):
    return fit(tissue, epochs=0)


def test_both_modalities_help_and_training_does_no_harm(tissue, fitted, untrained):
    assert ari(fitted) > 0.8
    assert ari(fitted) > ari(untrained) - 0.01
    assert ari(fitted) > max(ari(fit(tissue, mods=mod)) for mod in tissue.mod) + 0.1


def test_learned_graphs_gain_edges_and_stay_within_domains(tissue, fitted, untrained):
    truth = tissue.obs["truth"].cat.codes.to_numpy()

    def purity(graph):
        edges = graph.tocoo()
        return edges.data @ (truth[edges.row] == truth[edges.col]) / edges.data.sum()

    for mod in tissue.mod:
        learned, start = (one.obsp[f"praga_{mod}_connectivities"] for one in (fitted, untrained))
        assert (learned != learned.T).nnz == 0 and learned.min() >= 0
        assert set(start.data) == {1} and start.getnnz(axis=1).min() >= 10
        assert learned.multiply(start).sum() < 0.99 * learned.sum()
        assert purity(learned) > purity(start) + 0.05
    fixed = fit(tissue, learn_graphs=False, epochs=5).obsp["praga_rna_connectivities"]
    assert (fixed != untrained.obsp["praga_rna_connectivities"]).nnz == 0


@pytest.mark.parametrize("loss", ["reconstruction", "homogeneity", "prototype"])
def test_each_loss_acts_and_can_be_switched_off(loss):
    mdata = simulate(600, mods="rna")
    on, off = fit(mdata, epochs=8), fit(mdata, epochs=8, **{f"{loss}_weight": 0})
    assert np.abs(on.obsm["X_praga"] - off.obsm["X_praga"]).max() > 1e-4
    history, params = off.uns["praga"]["history"], off.uns["praga"]["params"]
    terms = ["reconstruction", "homogeneity", "prototype"]
    expected = sum(params[f"{term}_weight"] * history[term] for term in terms if term != loss)
    np.testing.assert_allclose(history["total"], expected, rtol=1e-5)


def test_the_prototypes_find_the_number_of_domains(tissue, fitted):
    counts = [fit(tissue, n_domains=None, n_prototypes=start).obs["praga"].nunique() for start in (5, 15)]
    assert set(counts) <= {5, 6, 7}
    again = mw.tl.domains(fitted, n_domains=6, copy=True)
    assert again.obs["praga"].equals(fitted.obs["praga"])


def test_noise_gets_little_weight_and_alone_a_warning(tissue, fitted):
    counts = np.random.default_rng(0).poisson(2.0, (tissue.n_obs, 100))
    noise = anndata.AnnData(counts.astype(np.float32), obs=tissue.obs[[]])
    noisy = fit(rebuilt(tissue, {"noise": noise, **tissue.mod}))
    assert noisy.uns["praga"]["params"]["mods"] == ["noise", "rna", "prot"]
    assert noisy.obsm["praga_weights"][:, 0].mean() < 0.05
    assert ari(noisy) > ari(fitted) - 0.03
    with pytest.warns(UserWarning, match="no more alike than chance"):
        fit(rebuilt(tissue, {"noise": noise}))


def test_protein_weighs_most_where_only_it_sees_the_domain(tissue, fitted):
    weight = (
        pd.Series(fitted.obsm["praga_weights"][:, 1], tissue.obs["truth"].to_numpy(str))
        .groupby(level=0)
        .mean()
    )
    assert weight["follicle"] > weight["medulla"] + 0.2


def test_a_domain_that_one_section_alone_has_survives():
    a, b = (simulate(mods=["rna", "prot"], section_effect=0.4, rng=seed) for seed in (0, 1))
    study = mw.pp.concat({"a": a, "b": b[b.obs["truth"] != "medulla"].copy()})
    study = fit(study, library_key="section")
    table = pd.crosstab(study.obs["praga"], study.obs["truth"])
    medulla = study.obs["praga"] == table["medulla"].idxmax()
    assert (study.obs["truth"][medulla] == "medulla").mean() > 0.9
    assert (study.obs["section"][medulla] == "a").mean() > 0.98
    assert ari(study) > 0.8


def test_sections_that_lack_a_modality_share_the_domains():
    a, b = simulate(mods=["rna", "atac"], section_effect=0.3), simulate(mods="rna", section_effect=0.3, rng=1)
    study = fit(mw.pp.concat({"a": a, "b": b}), library_key="section", n_domains=4)
    assert ari(study, "section") < 0.02
    assert ari(study) > 0.65


def test_a_new_section_is_mapped_as_well_as_it_is_fitted(fitted):
    new = simulate(mods=["rna", "prot"], section_effect=0.4, rng=1)
    mapped = mw.tl.ingest(new, fitted, copy=True)
    assert ari(mapped) > 0.9 * ari(fit(new))
    assert accuracy(mapped, fitted) > 0.9
    assert mapped.obs["praga_confidence"].mean() > 0.8
    assert accuracy(mw.tl.ingest(rebuilt(new, {"rna": new["rna"]}), fitted, copy=True), fitted) > 0.75


def test_the_reference_gets_its_own_labels_back(fitted):
    assert mw.tl.ingest(fitted, fitted, copy=True).obs["praga"].equals(fitted.obs["praga"])


def test_foreign_tissue_gets_low_confidence(fitted):
    new = simulate(mods=["rna", "prot"], rng=1)
    for mod in new.mod.values():
        mod.var_names = np.random.default_rng(0).permutation(mod.var_names)
    with pytest.warns(UserWarning, match="unlike those of the reference"):
        mw.tl.ingest(new, fitted)
    assert new.obs["praga_confidence"].mean() < 0.2


def test_imputed_protein_follows_the_domains(tissue):
    hidden = np.sin(tissue.obsm["spatial"][:, 0] / np.ptp(tissue.obsm["spatial"][:, 0]) * 20) > 0.5
    prot = anndata.AnnData(tissue["prot"].X[~hidden], obs=tissue.obs[[]][~hidden], var=tissue["prot"].var)
    part = fit(rebuilt(tissue, {"rna": tissue["rna"], "prot": prot}))
    imputed = mw.tl.impute(part, "prot")[tissue.obs_names]
    assert imputed.var_names.equals(tissue["prot"].var_names)
    assert (imputed.obs["imputed"] == hidden).all()
    counts = tissue["prot"].X.toarray()
    logged = np.log1p(counts / np.exp(np.log1p(counts).mean(axis=1, keepdims=True)))
    np.testing.assert_allclose(imputed.X[~hidden], logged[~hidden], atol=1e-3)
    capsule = (tissue.obs["truth"] == "capsule").to_numpy()
    found, true = (
        x[hidden & capsule].mean(axis=0) - x[hidden & ~capsule].mean(axis=0)
        for x in (np.asarray(imputed.X), logged)
    )
    assert np.corrcoef(found, true)[0, 1] > 0.9


def test_an_omic_is_imputed_for_patients():
    cohort = mw.datasets.simulate_cohort(400, missing=0)
    hidden = np.arange(400) < 100
    part = build_mudata({"rna": cohort["rna"].copy(), "prot": cohort["prot"][~hidden].copy()})
    mw.tl.mbslc(part)
    imputed = mw.tl.impute(part, "prot", key="mbslc")[cohort["prot"].obs_names]
    true = cohort["prot"][:, imputed.var_names].X[hidden]
    assert (imputed.obs["imputed"] == hidden).all()
    assert np.nanmean((imputed.X[hidden] - true) ** 2) < 0.97 * np.nanvar(true, axis=0).mean()


class Largest(TorchDispatchMode):
    """Records the most bytes in any dense tensor, those of the backward pass included."""

    size = 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor) and result.layout == torch.strided:
            self.size = max(self.size, result.untyped_storage().nbytes())
        return result


def test_memory_is_not_n_by_n():
    mdata = simulate(20_000, mods="prot")
    with Largest() as largest:
        mw.tl.praga(mdata, n_domains=4, epochs=2, device="cpu")
    assert 4 * mdata.n_obs < largest.size < 32e6  # a row of distances for every spot would be 1.6e9
    assert mdata.obsp["praga_prot_connectivities"].nnz < 40 * mdata.n_obs


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_a_gpu_gives_the_cpus_labels(tissue):
    on_gpu, on_cpu = fit(tissue, device="cuda"), fit(tissue, device="cpu")
    assert mw.metrics.agreement(on_gpu.obs["praga"], on_cpu.obs["praga"])["ARI"] > 0.95
    assert (
        mw.tl.ingest(tissue, on_gpu, device="cpu", copy=True).obs["praga"] == on_gpu.obs["praga"]
    ).mean() > 0.99


@pytest.fixture
def section(real_data):
    return lambda name: mudata.read_h5mu(real_data / "spatial" / f"{name}.h5mu")


@pytest.mark.filterwarnings("ignore:1 of 3484 observations have no label")
def test_real_sections_beat_the_smoothed_mixture(section):
    scores = []
    for name in ("brain_atac", "lymph_node", "dlpfc", "starmap_bz5", "starmap_bz9", "breast"):
        k = (mdata := section(name)).obs["annotation"].nunique()
        scores.append(
            ari(fit(mdata, n_domains=k, use_rep="X" if name == "brain_atac" else None), "annotation")
        )
    assert np.mean(scores) > 0.52


def test_the_published_simulation(section):
    mdata = section("simulation")
    trained, start = fit(mdata, n_domains=5), fit(mdata, n_domains=5, epochs=0)
    assert ari(trained, "annotation") > 0.98
    for mod in mdata.mod:
        learned, own = (one.obsp[f"praga_{mod}_connectivities"] for one in (trained, start))
        assert learned.multiply(own).sum() < 0.99 * learned.sum()


def test_two_real_sections_share_their_layers(section):
    both = mw.pp.concat({name: section(name) for name in ("starmap_bz5", "starmap_bz9")})
    assert ari(fit(both, n_domains=4, library_key="section"), "annotation") > 0.75
