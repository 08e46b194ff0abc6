import shutil

import pandas as pd
import pytest

import muweave as mw


@pytest.fixture(scope="package")
def sections():
    """Simulated sections with the same barcodes; the last lacks protein."""
    mods = {name: ["rna", "prot"] for name in "abcde"} | {"f": ["rna"]}
    return {
        name: mw.datasets.simulate_tissue(600, mods=own, rng=seed)
        for seed, (name, own) in enumerate(mods.items())
    }


@pytest.fixture(scope="package")
def reference(sections):
    sample = mw.pp.concat({name: sections[name] for name in "ab"})
    mw.tl.praga(sample, library_key="section", n_domains=4, epochs=3)
    sample.uns["praga_colors"] = ["#000000", "#111111", "#222222", "#333333"]
    return sample


@pytest.fixture(scope="package")
def in_memory(sections, reference):
    return {name: mw.tl.ingest(section, reference, copy=True) for name, section in sections.items()}


@pytest.fixture(scope="package")
def written(sections, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sections")
    for name, section in sections.items():
        section.copy().write_h5mu(folder / f"{name}.h5mu")
    return folder


@pytest.fixture
def files(written, tmp_path):
    return sorted(shutil.copytree(written, tmp_path / "in").iterdir())


@pytest.fixture
def assert_as_in_memory(in_memory):
    def check(table, names):
        expected = mw.pp.concat({name: in_memory[name] for name in names}).obs
        assert list(table.index) == list(expected.index)
        assert list(table["section"]) == list(expected["section"])
        own = pd.concat([in_memory[name].obs for name in names])
        assert list(table["obs_name"]) == list(own.index)
        assert list(table["label"]) == list(own["praga"])
        assert table["label"].dtype == own["praga"].dtype
        assert table["confidence"].to_numpy() == pytest.approx(own["praga_confidence"].to_numpy(), abs=1e-3)

    return check
