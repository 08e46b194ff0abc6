import logging

import mudata
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from anndata import AnnData

import muweave as mw


def table(features, samples, start=0):
    values = start + np.arange(len(features) * len(samples)).reshape(len(features), -1)
    return pd.DataFrame(values, list(features), list(samples))


@pytest.mark.parametrize("flips", ["", "a", "b", "ab"])
def test_shared_names_tell_which_way_matrices_lie(write, flips):
    a, b = table("abcd", "PQR"), table("xyz", "RPS", 100)
    paths = {mod: write((f.T if mod in flips else f).to_csv(), mod) for mod, f in {"a": a, "b": b}.items()}
    mdata = mw.read.tables(paths)
    assert list(mdata.obs_names) == list("PQRS")
    assert mdata["a"].to_df().loc["R", "b"] == a.loc["b", "R"]
    assert mdata["b"].to_df().loc["P", "z"] == b.loc["z", "P"]


def test_a_clinical_table_tells_which_way_matrices_lie(write):
    paths = {mod: write(table("abc", "PQR").to_csv(), mod) for mod in ("rna", "cna")}
    with pytest.raises(ValueError, match="samples_in"):
        mw.read.tables(paths)
    with pytest.raises(ValueError, match="samples_in"):
        mw.read.tables({"rna": paths["rna"]})
    for text in ("id,age\nR,3\nQ,2\nP,1\nZ,9\n", "id,R,Q,P,Z\nage,3,2,1,9\n"):
        assert mw.read.tables(paths, obs=write(text)).obs["age"].to_dict() == {"P": 1, "Q": 2, "R": 3}
    assert list(mw.read.tables(paths, samples_in={"rna": "rows"}).obs_names) == list("abc")


def test_genes_that_files_share_are_not_taken_for_samples(write):
    a, b = (table("abc", samples).to_csv(index_label="gene") for samples in ("PQR", "XYZ"))
    paths = {"rna": write(a, "a"), "cna": write(b, "b")}
    with pytest.raises(ValueError, match="samples_in"):
        mw.read.tables(paths)
    with pytest.raises(ValueError, match="'P' in 'rna', 'X' in 'cna'"):
        mw.read.tables(paths, samples_in="columns")


def test_one_tumour_sample_stands_for_each_patient(write, caplog, tmp_path):
    samples = ["TCGA-A1-0001-11A", "TCGA-A1-0001-06A", "TCGA-A1-0001-01B", "TCGA-A1-0001-01A-11R-A115-07"]
    rna = table("ab", [*samples, "TCGA-A1-0002-06A", "TCGA-A1-0003-10A"])
    prot = table("xy", ["TCGA.A1.0002", "TCGA.A1.0001"]).T
    clinical = "PatientID Survival_days Death\ntcga-a1-0002 20 0\ntcga-a1-0001 10 1\n"
    with caplog.at_level(logging.INFO, "muweave"):
        mdata = mw.read.tables(
            {"rna": write(rna.to_csv(), "rna"), "prot": write(prot.to_csv(), "prot")}, obs=write(clinical)
        )
    assert "dropped 2 normal or control samples" in caplog.text
    assert "dropped 2 further samples" in caplog.text
    mdata.write_h5mu(tmp_path / "cohort.h5mu")
    mdata = mudata.read_h5mu(tmp_path / "cohort.h5mu")
    assert mdata["rna"].to_df()["a"].to_dict() == {"TCGA-A1-0001": 3, "TCGA-A1-0002": 4}
    assert mdata["rna"].obs["sample_id"].iloc[0] == samples[3]
    assert mdata.obs["os_time"].to_dict() == {"TCGA-A1-0001": 10, "TCGA-A1-0002": 20}


def test_names_that_r_changed_are_matched(write):
    rna, prot = table("ab", ["C3L-1", "007", "NA"]), table("xy", ["X007", "C3L.1", "NA"])
    mdata = mw.read.tables(
        {"rna": write(rna.to_csv(), "rna"), "prot": write(prot.to_csv(), "prot")},
        obs=write("id,age\nNA,3\n007,2\nc3l_1,1\n"),
    )
    assert mdata.obs["age"].to_dict() == {"C3L-1": 1, "007": 2, "NA": 3}
    assert mdata["prot"].to_df().loc["007", "x"] == 0


def test_annotations_that_do_not_match(write):
    paths = {"rna": write(table("ab", "PQ").to_csv(), "rna")}
    with pytest.raises(ValueError, match="it has 'X', 'Y', and they have 'P', 'Q'"):
        mw.read.tables(paths, obs=write("id,age\nX,1\nY,2\n"), samples_in="columns")
    with pytest.warns(UserWarning, match="lacks 1 of 2 samples"):
        mdata = mw.read.tables(paths, obs=pd.DataFrame({"a/b": [True]}, ["Q"]))
    assert mdata.obs["a_b"].isna().tolist() == [True, False]


def test_a_pair_of_h5ad_files(write, tmp_path):
    spots = pd.DataFrame(index=["A-1", "C-1", "G-1"])
    rna = AnnData(sp.csr_matrix(np.eye(3)), obs=spots, obsm={"spatial": np.arange(6).reshape(3, 2)})
    rna.uns["spatial"] = {"slide": {"scalefactors": {"spot_diameter_fullres": 2.0}}}
    prot = AnnData(np.arange(9.0).reshape(3, 3), obs=spots[::-1])
    prot.var_names = ["CD4", "CD4", "mouse_IgG1k"]
    rna.write_h5ad(tmp_path / "rna.h5ad")
    labels = write("Barcode,region\nG-1,unknown\nA-1,T2b\nC-1,T2a\n")
    mdata = mw.read.tables({"prot": prot, "rna": tmp_path / "rna.h5ad"}, obs=labels)
    assert mdata.obs["region"].to_dict() == {"G-1": "unknown", "C-1": "T2a", "A-1": "T2b"}
    assert mdata.obsm["spatial"].tolist() == [[4, 5], [2, 3], [0, 1]]
    assert list(mdata.uns["spatial"]) == ["slide"]
    assert sp.issparse(mdata["rna"].X)
    assert mdata["prot"].var["isotype_control"].to_dict() == {
        "CD4": False,
        "CD4-1": False,
        "mouse_IgG1k": True,
    }
    assert list(prot.var_names[:2]) == ["CD4", "CD4"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("xy.csv", "spot,y,x\n3x4,40,30\n1x2,20,10\n"),
        ("xy.csv", ",u,v\n3x4,30,40\n1x2,10,20\n"),
        ("xy.csv", "x,y,name\n30,40,3x4\n10,20,1x2\n"),
        ("xy.txt", '"x" "y"\n"3x4" 30 40\n"1x2" 10 20\n'),
        ("st.csv", "Row.names,x,y,pixel_x,pixel_y\n30x40,2.98,4.01,30,40\n10x20,1.1,1.9,10,20\n"),
        ("tissue_positions_list.csv", "3x4,1,0,0,40,30\n1x2,1,0,1,20,10\n"),
    ],
)
def test_coordinates_are_joined_by_name(write, name, text):
    counts = write(table(["1x2", "3x4"], "abc").to_csv(), "rna")
    assert mw.read.tables({"rna": counts}, spatial=write(text, name)).obsm["spatial"].tolist() == [
        [10, 20],
        [30, 40],
    ]


def test_spots_without_a_position_and_unclear_coordinates(write):
    paths = {"rna": write(table("PQR", "abc").to_csv(), "rna")}
    with pytest.warns(UserWarning, match="lacks 2 of 3 samples.*dropped"):
        mdata = mw.read.tables(paths, spatial=write("id,x,y,label\nR,1,2,edge\nQ,NA,NA,edge\n"))
    assert mdata.obs["label"].to_dict() == {"R": "edge"}
    assert mdata["rna"].X.tolist() == [[6, 7, 8]]
    with pytest.raises(ValueError, match="Call them 'x' and 'y'"):
        mw.read.tables(paths, spatial=pd.DataFrame(np.ones((3, 4)), list("PQR")))
    with pytest.raises(ValueError, match="differing rows for 'P'"):
        mw.read.tables(paths, spatial=write("id,x,y\nP,1,2\nP,3,4\nQ,0,0\n"))


@pytest.mark.parametrize(
    ("paths", "options", "message"),
    [
        ("rna.tsv", {}, "modality"),
        ({"a/b": "rna.tsv"}, {}, "'/'"),
        ({"rna": "rna.tsv"}, {"samples_in": "cols"}, "samples_in"),
        ({"rna": "rna.tsv"}, {"samples_in": {"prot": "rows"}}, "samples_in"),
    ],
)
def test_bad_arguments(paths, options, message):
    with pytest.raises(ValueError, match=message):
        mw.read.tables(paths, **options)


def test_several_clinical_tables_are_joined_and_the_last_counts(write, tmp_path):
    rna = write(table("ab", "PQR").to_csv(), "rna")
    first = write("id,stage,OS_days,OS\nR,Stage I,30,1\nQ,Stage II,20,1\nP,Stage I,10,0\n", "first")
    last = write("id,age,stage,OS_days,OS\nQ,61,Stage IV,25,0\nP,50,Stage I,15,1\n", "last")
    with pytest.warns(UserWarning, match="lacks 1 of 3"):
        mdata = mw.read.tables({"rna": rna}, obs=[first, last])
    assert mdata.obs[["os_time", "os_event"]].to_numpy().tolist() == [[15, 1], [25, 0], [30, 1]]
    assert mdata.obs["stage"].tolist() == ["Stage I", "Stage IV", "Stage I"]
    assert mdata.obs["age"].dropna().to_dict() == {"P": 50, "Q": 61}
    mdata.write_h5mu(tmp_path / "saved.h5mu")
    with pytest.raises(ValueError, match=r"mudata\.read_h5mu"):
        mw.read.tables({"rna": tmp_path / "saved.h5mu"})


@pytest.mark.parametrize(
    ("patient", "tumour", "other"),
    [
        ("TARGET-30-PARACS", "-01A-01R", "-10A-01D"),
        ("BLGSP-71-06-00001", "-01A", "-10A"),
        ("HCM-BROD-0001-C18", "-06A", "-85A"),
        ("C3L-00001", ".T", ".N"),
        ("P-0000036", "-T01-IM3", "-T02-IM5"),
        ("MMRF_1024", "_1_BM", "_2_BM"),
    ],
)
def test_other_portals_barcodes(write, patient, tumour, other):
    rna = write(table("ab", [patient + other, patient + tumour]).to_csv(), "rna")
    mdata = mw.read.tables({"rna": rna}, obs=write(f"case,age\n{patient},7\n"))
    assert (mdata.obs["age"].to_dict(), mdata["rna"].X.tolist()) == ({patient: 7}, [[1, 3]])


def test_omics_come_from_one_tumour_or_obs_says_so(write):
    a, b, c = (f"TCGA-AA-000{i}" for i in range(3))
    rna = write(table("ab", [f"{a}-01A", f"{a}-06A", f"{b}-01A", f"{c}-01A"]).to_csv(), "rna")
    prot = write(table("cd", [f"{a}-06B", f"{b}-06A", f"{c}-01B", f"{c}-06A"]).to_csv(), "prot")
    with pytest.warns(UserWarning, match="all the omics of 1 patients"):
        mdata = mw.read.tables({"rna": rna, "prot": prot})
    assert mdata.obs["same_sample"].to_dict() == {a: True, b: False, c: True}
    assert mdata.obs["rna_sample_id"].str[-3:].tolist() == ["06A", "01A", "01A"]
    assert mdata["rna"].X[:, 0].tolist() == [1, 2, 3]


def test_numbers_that_describe_rows_are_no_values(write):
    cells = write("cell,fov,x,y,Area,GC,CD4\na,1,5,6,70,1,2\nb,1,7,8,90,3,4\n")
    rna = mw.read.tables({"rna": cells}, samples_in="rows")["rna"]
    assert (list(rna.var_names), rna.obs["Area"].tolist()) == (["GC", "CD4"], [70, 90])
    genes = write("gene,start_position,gc,a,b,log2FoldChange\nX,100,0.4,1,2,1\nY,200,0.5,3,4,0.4\n")
    assert list(mw.read.tables({"rna": genes}, samples_in="columns").obs_names) == ["a", "b"]


@pytest.mark.parametrize("samples", [["S1", "S2", "S3"], ["GSM1", "GSM22"], ["liver", "lung", "brain"]])
def test_a_column_that_could_be_either_needs_the_option(write, samples):
    frame = table([f"g{i}" for i in range(12)], samples)
    frame.insert(0, "score", 1e5)
    paths, options = {"rna": write(frame.to_csv())}, {"samples_in": "columns"}
    with pytest.raises(ValueError, match=r"'score'.*annotation_columns"):
        mw.read.tables(paths, **options)
    assert list(mw.read.tables(paths, annotation_columns=["score"], **options).obs_names) == samples
    assert mw.read.tables(paths, annotation_columns=[], **options).n_obs == len(samples) + 1
    assert mw.read.tables(paths, obs=pd.DataFrame({"age": 1}, frame.columns)).n_obs == len(samples) + 1


@pytest.mark.parametrize(
    "text",
    [
        "Name,Length,EffectiveLength,TPM,NumReads\na,9,8,0.5,2\nb,9,8,1.5,3\n",
        "transcript_id,length,expected_count,TPM,FPKM,IsoPct\na,9,8,0.5,2,100\nb,9,8,1.5,3,50\n",
        "gene_id,start,end,copy_number,min_copy_number,max_copy_number\na,1,9,2,2,2\nb,1,9,3,2,3\n",
        "ENSG00000000003,5\nENSG00000000005,7\n",
    ],
)
def test_one_samples_quantification_is_refused(write, text):
    with pytest.raises(ValueError, match=r"one sample|Add a header"):
        mw.read.tables({"rna": write(text)}, samples_in="columns")


@pytest.mark.parametrize(
    "header",
    [
        "Area,Centroid X µm,Centroid Y µm,n,m",
        "fov,CenterX_global_px,CenterY_global_px,CenterX_local_px,CenterY_local_px",
        "volume,center_x,center_y,min_x,min_y",
        "Area,u,v,fov,nCount_RNA",
    ],
)
def test_only_axes_are_coordinates(write, header):
    paths = {"rna": write(table("PQ", "abc").to_csv(), "rna")}
    mdata = mw.read.tables(paths, spatial=write(f"id,{header}\nP,9,1,2,9,9\nQ,8,3,4,8,8\n"))
    assert mdata.obsm["spatial"].tolist() == [[1, 2], [3, 4]]
    with pytest.raises(ValueError, match="Call them 'x' and 'y'"):
        mw.read.tables(paths, spatial=write("id,u,v,score\nP,1,2,9\nQ,3,4,8\n"))


def test_a_table_of_samples_describes_the_sample_that_was_used(write):
    a, b = "P-0000001", "P-0000002"
    rna = write(table("ab", [f"{a}-T01", f"{a}-T02", f"{b}-T02"]).to_csv(), "rna")
    rows = [[f"{a}-T01", "Metastasis", 1], [f"{a}-T02", "Primary", 2]]
    rows += [[f"{b}-T01", "Primary", 3], [f"{b}-T02", "Metastasis", 4]]
    mdata = mw.read.tables({"rna": rna}, obs=write([["SAMPLE_ID", "SAMPLE_TYPE", "purity"], *rows]))
    assert (mdata["rna"].X[:, 0].tolist(), mdata.obs["purity"].tolist()) == ([1, 2], [2, 4])


def test_a_place_is_no_name(write):
    genes = write("chr,start,end,gene,a,b\nchr1,5,9,G,1,2\nchr1,20,30,H,3,4\n")
    assert list(mw.read.tables({"rna": genes}, samples_in="columns")["rna"].var_names) == ["G", "H"]
    peaks = write("chr,start,end,a,b\nchr1,5,9,1,2\nchr1,20,30,3,4\n")
    assert list(mw.read.tables({"atac": peaks})["atac"].var_names) == ["chr1:5-9", "chr1:20-30"]


def test_cptacs_numbered_specimens(write):
    paths = {"rna": write(table("ab", ["C3L-00001-01", "C3L-00002-02"]).to_csv(), "rna")}
    assert list(mw.read.tables(paths).obs_names) == ["C3L-00001", "C3L-00002"]
    specimens = write("sample,purity\nC3L-00001-06,0\nC3L-00001-01,1\nC3L-00002-02,2\n")
    assert mw.read.tables(paths, obs=specimens).obs["purity"].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("header", "odd"),
    [
        ("A1,B2,Peptides A1,Peptides B2", ["Peptides A1", "Peptides B2"]),
        ("Intensity x,Intensity y,LFQ intensity x,LFQ intensity y", ["LFQ intensity x", "LFQ intensity y"]),
        (
            "x.AVG_Signal,x.Detection Pval,y.AVG_Signal,y.Detection Pval",
            ["x.Detection Pval", "y.Detection Pval"],
        ),
        ("liver,lung,mean_A,brain,geneSize", ["mean_A", "geneSize"]),
        ("liver,lung,brain,logFC,t,P.Value,B", ["t", "B"]),
        ("Abundance: x,Abundance: y,calc. pI", ["calc. pI"]),
        ("weight,T1,T2,T3,N1,N2,N3", ["weight"]),
    ],
)
def test_columns_of_another_measure_are_no_samples(write, header, odd):
    frame = table([f"g{i}" for i in range(12)], header.split(","))
    paths = {"prot": write(frame.to_csv())}
    with pytest.raises(ValueError, match=f"columns {', '.join(map(repr, odd))} of"):
        mw.read.tables(paths, samples_in="columns")
    found = mw.read.tables(paths, samples_in="columns", annotation_columns=odd).obs_names
    assert list(found) == [name for name in frame if name not in [*odd, "logFC", "P.Value"]]


def test_a_word_for_a_measure_may_be_a_gene_or_in_every_name(write):
    genes, samples = ["CPM", "TPM1", "STAT3", "MAX", "HLA-DRA"], ["liver_FPKM", "STAT3_KO_FPKM", "MAX_1_FPKM"]
    frame = table(genes, samples)
    assert mw.read.tables({"rna": write(frame.to_csv())}, samples_in="columns").shape == (3, 5)
    assert mw.read.tables({"rna": write(frame.T.to_csv())}, samples_in="rows").shape == (3, 5)
    patients = table(genes, ["PD_1", "SD_2", "READ_3", "FC_4", "Age 60"])
    assert mw.read.tables({"rna": write(patients.to_csv())}, samples_in="columns").n_obs == 5
    with pytest.raises(ValueError, match="columns 'age_at_diagnosis' of"):
        mw.read.tables({"rna": write(frame.T.assign(age_at_diagnosis=1).to_csv())}, samples_in="rows")


def test_descriptions_of_proteins(write):
    diann = "Protein.Group,N.Sequences,N.Proteotypic.Sequences,a,b\nP1,5,4,20.5,21\nP2,7,7,22,23\n"
    perseus = "a,b,Reverse,Peptides,Protein IDs\n20.5,21,,5,P1\n22,23,+,7,P2\n"
    for text in (diann, perseus):
        x = mw.read.tables({"prot": write(text)}, samples_in="columns")["prot"].to_df()
        assert x.to_dict("index") == {"a": {"P1": 20.5, "P2": 22}, "b": {"P1": 21, "P2": 23}}
