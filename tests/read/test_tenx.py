import gzip
import json
import shutil

import h5py
import mudata
import numpy as np
import pandas as pd
import pytest
import scanpy
import scipy.sparse as sp
from PIL import Image
from scipy.io import mmwrite

import muweave as mw
from muweave.read._tenx import read_counts

SPOTS = ["AAAC-1", "CCCG-1", "GGGT-1", "TTTA-1"]
COUNTS = np.arange(20).reshape(4, 5)
FEATURES = {
    "id": ["E1", "E2", "E3", "CD4", "iso"],
    "name": ["CD4", "NA", "CD4", "CD4", "mouse_IgG1k"],
    "feature_type": 3 * ["Gene Expression"] + 2 * ["Antibody Capture"],
}
POSITIONS = pd.DataFrame(
    {
        "barcode": SPOTS,
        "in_tissue": [1, 1, 1, 0],
        "array_row": range(4),
        "array_col": range(4),
        "pxl_row_in_fullres": [10, 20, 30, 40],
        "pxl_col_in_fullres": [1, 2, 3, 4],
    }
)[::-1]


def write_matrix(path, kind, barcodes, features, **attrs):
    x = sp.csr_matrix(COUNTS[: len(barcodes)], dtype=np.int32)
    if kind == "h5":
        with h5py.File(f"{path}.h5", "w") as file:
            file.attrs.update(attrs)
            arrays = {"data": x.data, "indices": x.indices, "indptr": x.indptr, "shape": x.shape[::-1]}
            texts = {"barcodes": barcodes, **{f"features/{key}": value for key, value in features.items()}}
            for key, value in (arrays | {key: np.array(text, "S") for key, text in texts.items()}).items():
                file[f"matrix/{key}"] = value
        return
    path.mkdir()
    mmwrite(path / "matrix.mtx", x.T)
    (path / "barcodes.tsv").write_text("\n".join(barcodes))
    pd.DataFrame(features).to_csv(path / "features.tsv", sep="\t", header=False, index=False)
    for file in list(path.iterdir()) if kind == "mtx.gz" else []:
        file.with_name(f"{file.name}.gz").write_bytes(gzip.compress(file.read_bytes()))
        file.unlink()
    (path / "._features.tsv.gz").write_bytes(b"\0\5")


def write_visium(folder, kind="h5", stage="filtered", positions="tissue_positions.csv", features=FEATURES):
    spatial = folder / "spatial"
    spatial.mkdir(parents=True)
    write_matrix(folder / f"{stage}_feature_bc_matrix", kind, SPOTS[: 4 if stage == "raw" else 3], features)
    if positions.endswith("parquet"):
        POSITIONS.to_parquet(spatial / positions, index=False)
    else:
        POSITIONS.to_csv(spatial / positions, index=False, header="list" not in positions)
    (spatial / "._tissue_positions.parquet").write_bytes(b"\0\5")
    factors = {"tissue_hires_scalef": 0.5, "tissue_lowres_scalef": 0.1, "spot_diameter_fullres": 2.0}
    (spatial / "scalefactors_json.json").write_text(json.dumps(factors))
    Image.new("RGB", (6, 25), "red").save(spatial / "tissue_hires_image.png")
    return folder


def assert_section(mdata):
    assert list(mdata.obs_names) == SPOTS[:3]
    assert mdata.obsm["spatial"].tolist() == [[1, 10], [2, 20], [3, 30]]
    np.testing.assert_array_equal(mdata["rna"].X.toarray(), COUNTS[:3, :3])
    np.testing.assert_array_equal(mdata["prot"].X.toarray(), COUNTS[:3, 3:])
    assert list(mdata["rna"].var_names) == ["CD4", "NA", "CD4-1"]
    assert mdata["prot"].var["isotype_control"].to_dict() == {"CD4": False, "mouse_IgG1k": True}


@pytest.mark.parametrize("positions", ["_list.csv", ".csv", ".parquet"])
@pytest.mark.parametrize("stage", ["filtered", "raw"])
@pytest.mark.parametrize("kind", ["h5", "mtx", "mtx.gz"])
def test_every_visium_layout_gives_the_same(tmp_path, kind, stage, positions):
    write_visium(tmp_path / "A1" / "outs", kind, stage, f"tissue_positions{positions}")
    mdata = mw.read.visium(tmp_path / "A1")
    assert_section(mdata)
    assert mdata.uns["spatial"]["A1"]["images"]["hires"].shape == (25, 6, 3)
    assert mdata.uns["spatial"]["A1"]["scalefactors"]["tissue_hires_scalef"] == 0.5


@pytest.mark.filterwarnings("ignore:.*var_names")  # mudata's, about CD4 as gene and antibody
def test_options_and_a_round_trip(tmp_path):
    folder = write_visium(tmp_path / "outs", stage="raw")
    whole = mw.read.visium(folder, off_tissue=True, load_images=False, library_id="mine")
    assert whole.obs["in_tissue"].tolist() == [1, 1, 1, 0]
    assert whole.obsm["spatial"].shape == (4, 2)
    assert whole.uns["spatial"]["mine"]["images"] == {}
    mw.read.visium(folder / "raw_feature_bc_matrix.h5").write_h5mu(tmp_path / "section.h5mu")
    assert_section(mudata.read_h5mu(tmp_path / "section.h5mu"))


def test_space_rangers_own_isotype_tag_wins(tmp_path):
    tagged = FEATURES | {"isotype_control": ["", "", "", "TRUE", "FALSE"]}
    mdata = mw.read.visium(write_visium(tmp_path, features=tagged))
    assert mdata["prot"].var["isotype_control"].tolist() == [True, False]
    assert "isotype_control" not in mdata["rna"].var


def test_visium_hd(tmp_path):
    bins = tmp_path / "outs" / "binned_outputs"
    write_visium(bins / "square_008um", positions="tissue_positions.parquet")
    write_visium(bins / "square_016um", features=FEATURES | {"name": list("abcde")})
    (tmp_path / "outs" / "spatial").mkdir()
    shutil.move(bins / "square_008um/spatial/tissue_hires_image.png", tmp_path / "outs" / "spatial")
    for path in (tmp_path, bins, bins / "square_008um"):
        assert_section(mdata := mw.read.visium(path))
        assert "hires" in mdata.uns["spatial"][tmp_path.name]["images"]
    assert list(mw.read.visium(tmp_path, bin_size=16)["rna"].var_names) == list("abc")
    with pytest.raises(ValueError, match="'square_008um', 'square_016um'"):
        mw.read.visium(tmp_path, bin_size=2)


def test_files_with_a_prefix_as_geo_has_them(tmp_path):
    write_visium(tmp_path / "run", "mtx.gz", positions="tissue_positions_list.csv")
    (geo := tmp_path / "geo").mkdir()
    for file in (tmp_path / "run").glob("*/[!.]*"):
        packed = file.read_bytes() if file.suffix == ".gz" else gzip.compress(file.read_bytes())
        (geo / f"GSM1_{file.name.removesuffix('.gz')}.gz").write_bytes(packed)
    assert_section(mdata := mw.read.visium(geo))
    assert "hires" in mdata.uns["spatial"]["geo"]["images"]
    (geo / "GSM2_matrix.mtx.gz").touch()
    with pytest.raises(ValueError, match="several sections"):
        mw.read.visium(geo)


def test_incomplete_visium_folders(tmp_path):
    with pytest.raises(ValueError, match="no filtered_feature_bc_matrix"):
        mw.read.visium(tmp_path)
    listing = write_visium(tmp_path) / "spatial" / "tissue_positions.csv"
    POSITIONS[:-1].to_csv(listing, index=False)
    with pytest.raises(ValueError, match="1 of 3 barcodes, such as 'AAAC-1'"):
        mw.read.visium(tmp_path)
    listing.unlink()
    with pytest.warns(UserWarning, match="no coordinates"):
        assert mw.read.visium(tmp_path)["prot"].shape == (3, 2)
    (tmp_path / "filtered_feature_bc_matrix.h5").write_text("<html>")
    with pytest.raises(ValueError, match="Download it again"):
        mw.read.visium(tmp_path)


XENIUM = FEATURES | {
    "feature_type": [
        *("Gene Expression", "Negative Control Probe", "Unassigned Codeword"),
        *("Protein Expression", "Genomic Control"),
    ]
}


@pytest.mark.parametrize("ids", [["aa-1", "ab-1", "ac-1"], [b"aa-1", b"ab-1", b"ac-1"], [1, 2, 3]])
@pytest.mark.parametrize("listing", ["cells.parquet", "cells.csv.gz"])
def test_xenium(tmp_path, ids, listing):
    names = [name.decode() if isinstance(name, bytes) else str(name) for name in ids]
    write_matrix(tmp_path / "cell_feature_matrix", "h5", names, XENIUM, protein_scaling_factor=10)
    cells = pd.DataFrame({"cell_id": ids, "x_centroid": [1.5, 2, 3], "y_centroid": 7, "cell_area": [4, 5, 6]})
    if listing.endswith("parquet"):
        cells[::-1].to_parquet(tmp_path / listing, index=False)
    else:
        cells.assign(cell_id=names)[::-1].to_csv(tmp_path / listing, index=False)
    mdata = mw.read.xenium(tmp_path)
    assert list(mdata.mod) == ["rna", "prot"]
    np.testing.assert_array_equal(mdata["rna"].X.toarray(), COUNTS[:3, [0]])
    np.testing.assert_allclose(mdata["prot"].X.toarray(), COUNTS[:3, [3]] / 10)
    assert mdata.obsm["spatial"].tolist() == [[1.5, 7], [2, 7], [3, 7]]
    assert mdata.obs["cell_area"].tolist() == [4, 5, 6]


def test_xenium_protein_without_its_factor(tmp_path):
    write_matrix(tmp_path / "cell_feature_matrix", "mtx.gz", ["a"], XENIUM)
    with pytest.raises(ValueError, match=r"cells\.parquet"):
        mw.read.xenium(tmp_path)
    (tmp_path / "cells.csv").write_text('"cell_id","x_centroid","y_centroid"\n"a",1,2\n')
    with pytest.warns(UserWarning, match="no protein scaling factor"):
        assert mw.read.xenium(tmp_path)["prot"].X[0, 0] == 3


def compress(folder):
    for file in [file for file in folder.rglob("[!.]*") if file.is_file()]:
        file.with_name(f"GSM1_{file.name}.gz").write_bytes(gzip.compress(file.read_bytes()))
        file.unlink()
    return folder


def test_h5_and_parquet_as_geo_compresses_them(tmp_path):
    assert_section(
        mw.read.visium(compress(write_visium(tmp_path / "v", positions="tissue_positions.parquet")))
    )
    (folder := tmp_path / "x").mkdir()
    write_matrix(folder / "cell_feature_matrix", "h5", ["a"], XENIUM, protein_scaling_factor=10)
    pd.DataFrame({"cell_id": ["a"], "x_centroid": 1, "y_centroid": 2}).to_parquet(folder / "cells.parquet")
    assert mw.read.xenium(compress(folder))["prot"].X[0, 0] == pytest.approx(0.3)


def test_filtered_antibodies_are_not_counts(tmp_path):
    reading = mw.read.visium(write_visium(tmp_path / "a"))["prot"].uns["reading"]
    assert (reading["kind"], reading["scale"]) == ("protein", "linear")
    assert "reading" not in mw.read.visium(write_visium(tmp_path / "b", stage="raw"))["prot"].uns
    no_controls = FEATURES | {"name": list("abcde")}
    assert "reading" not in mw.read.visium(write_visium(tmp_path / "c", features=no_controls))["prot"].uns


def test_aggregated_runs_are_sections(tmp_path):
    barcodes = ["AAAC-2", "AAAC-1", "CCCG-2", "CCCG-1"]
    write_matrix(tmp_path / "filtered_feature_bc_matrix", "h5", barcodes, FEATURES)
    positions = POSITIONS.assign(barcode=barcodes, in_tissue=1)
    positions.to_csv(tmp_path / "aggr_tissue_positions_list.csv", index=False, header=False)
    assert mw.read.visium(tmp_path).obs["section"].tolist() == ["2", "1", "2", "1"]
    (tmp_path / "aggregation.csv").write_text("library_id,molecule_h5,arm\nz,z.h5,drug\na,a.h5,none\n")
    (tmp_path / "spatial" / "a").mkdir(parents=True)
    Image.new("RGB", (6, 25)).save(tmp_path / "spatial" / "a" / "tissue_lowres_image.png")
    mdata = mw.read.visium(tmp_path)
    assert mdata.obs[["section", "arm"]].to_numpy().tolist() == [["a", "none"], ["z", "drug"]] * 2
    assert {name: list(own["images"]) for name, own in mdata.uns["spatial"].items()} == {
        "z": [],
        "a": ["lowres"],
    }


@pytest.mark.parametrize("group", ["matrix", "GRCh38"])
def test_an_h5_file_is_read_as_scanpy_reads_it(group, tmp_path):
    x = sp.random(5, 4, 0.5, "csr", random_state=0, data_rvs=lambda n: np.arange(1, n + 1)).astype(np.int32)
    ids, names = [f"ENSG{i}" for i in range(4)], ["NA", "B", "C", "D"]
    texts = {"genes": ids, "gene_names": names}
    if group == "matrix":
        texts = {"id": ids, "name": names, "feature_type": ["Gene Expression"] * 4, "genome": ["hg"] * 4}
        texts = {f"features/{key}": text for key, text in (texts | {"_all_tag_keys": ["genome"]}).items()}
    with h5py.File(path := tmp_path / "counts.h5", "w") as file:
        for key, value in {"data": x.data, "indices": x.indices, "indptr": x.indptr, "shape": [4, 5]}.items():
            file[f"{group}/{key}"] = value
        for key, text in (texts | {"barcodes": list("vwxyz")}).items():
            file[f"{group}/{key}"] = np.array(text, "S")
    ours, theirs = read_counts(path), scanpy.read_10x_h5(path, gex_only=False)
    pd.testing.assert_frame_equal(ours.to_df(), theirs.to_df())
    assert ours.var[theirs.var.columns].to_csv() == theirs.var.to_csv()
