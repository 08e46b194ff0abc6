import mudata
import pytest

import muweave as mw


@pytest.fixture
def study(write):
    def put(name, text):
        return write(text.replace("|", "\t"), f"download/study/{name}")

    put(
        "data_clinical_patient.txt",
        "#a|b|c\nPATIENT_ID|OS_STATUS|OS_MONTHS\nP1|1:DECEASED|16\nP2|0:LIVING|48\n",
    )
    put(
        "data_clinical_sample.txt",
        "#a|b|c\nPATIENT_ID|SAMPLE_ID|SAMPLE_TYPE\nP1|a|Metastasis\nP1|b|Primary\nP2|c|Normal\nP2|d|Metastasis\n",
    )
    head = "Hugo_Symbol|Entrez_Gene_Id|a|b|c|d\n"
    put("data_mrna_seq_v2_rsem.txt", head + "G|1|1|2|3|4\nH|2|5|6|7|8\n")
    put("data_mrna_seq_v2_rsem_zscores_ref_all_samples.txt", head + "G|1|0|0|0|0\n")
    put("data_mrna_agilent_microarray.txt", head + "G|1|9|9|9|9\n")
    put("data_cna.txt", head + "G|1|0|-2|0|1\n")
    put("data_log2_cna.txt", head + "G|1|0|-1.5|0|0.5\n")
    put("._data_cna.txt", "\0")
    put("data_cna_hg19.seg", "ID|chrom\n")
    put("data_rppa.txt", "Composite.Element.REF|b\nAKT1/Akt|0.5\n")
    put("betas.txt", "Hugo_Symbol|d\nG|0.25\n")
    put(
        "meta_betas.txt",
        "genetic_alteration_type: METHYLATION\ndatatype: CONTINUOUS\ndata_filename: betas.txt\n",
    )
    put("case_lists/cases_sequenced.txt", "case_list_ids: a|b|d\n")
    calls = "TP53|Missense_Mutation|b\nTP53|Nonsense_Mutation|b\nKRAS|Silent|b\nEGFR|Splice_Site|a\n"
    maf = put(
        "data_mutations.txt",
        "#version 2.4\nHugo_Symbol|Variant_Classification|Tumor_Sample_Barcode\n" + calls,
    )
    return maf.parent


@pytest.mark.filterwarnings("ignore:.*var_names")  # mudata's, about a gene in two modalities
def test_a_whole_study(study, tmp_path):
    mw.read.cbioportal(study.parent).write_h5mu(tmp_path / "study.h5mu")
    mdata = mudata.read_h5mu(tmp_path / "study.h5mu")
    assert {mod: adata.to_df().to_dict("index") for mod, adata in mdata.mod.items()} == {
        "rna": {"P1": {"G": 2, "H": 6}, "P2": {"G": 4, "H": 8}},
        "cna": {"P1": {"G": -2}, "P2": {"G": 1}},
        "meth": {"P2": {"G": 0.25}},
        "prot": {"P1": {"AKT1/Akt": 0.5}},
        "mut": {"P1": {"EGFR": 0, "TP53": 1}, "P2": {"EGFR": 0, "TP53": 0}},
    }
    assert mdata.obs["os_time"].to_dict() == {"P1": 487, "P2": 1461}
    assert mdata.obs["SAMPLE_TYPE"].tolist() == ["Primary", "Metastasis"]


def test_mutations_are_filtered_as_the_portal_does(study, write):
    rows = [["Hugo_Symbol", "Variant_Classification", "Mutation_Status", "Tumor_Sample_Barcode"]]
    rows += [["TERT", "5'Flank", "", "b"], ["A", "5'Flank", "", "b"], ["B", "Splice_Site", "Wildtype", "b"]]
    mut = mw.read.cbioportal(study, files={"mut": write(rows)})["mut"]
    assert mut.to_df().to_dict() == {"TERT": {"P1": 1, "P2": 0}}


def test_choosing_files(study):
    mdata = mw.read.cbioportal(study, files={"rna": "data_mrna_agilent_microarray.txt", "mut": None})
    assert mdata["rna"].X.tolist() == [[9], [9]]
    assert set(mdata.uns["files"]) == set(mdata.mod) == {"rna", "cna", "meth", "prot"}


def test_what_is_no_study(study):
    with pytest.raises(ValueError, match="Unpack"):
        mw.read.cbioportal(study / "betas.txt")
    with pytest.raises(ValueError, match="no molecular data"):
        mw.read.cbioportal(study / "case_lists")


def profile(write, name, n_samples, measure=None, datatype="CONTINUOUS", more="", value=0.5):
    write([["Hugo_Symbol", *(f"s{i}" for i in range(n_samples))], [name, *[value] * n_samples]], name)
    if measure:
        meta = f"genetic_alteration_type: {measure}\ndatatype: {datatype}\ndata_filename: {name}\n{more}"
        write(meta, f"meta_{name}")


def declared(adata):
    return {key: value for key, value in adata.uns.get("reading", {}).items() if key != "settled"} or None


def test_meta_files_say_what_a_file_holds(write, tmp_path):
    profile(write, "data_mrna_seq.txt", 3, "MRNA_EXPRESSION", "Z-SCORE")
    profile(write, "values.txt", 3, "MRNA_EXPRESSION")
    profile(write, "small.txt", 3, "MRNA_EXPRESSION", "Z-SCORE", "stable_id: mirna_median_Zscores")
    profile(write, "data_protein_expression.txt", 3, "PROTEIN_LEVEL", "LOG2-VALUE")
    profile(write, "data_methylation_signature.txt", 9, "GENERIC_ASSAY", "LIMIT-VALUE")
    profile(write, "probes.txt", 3, "GENERIC_ASSAY", "LIMIT-VALUE", "generic_assay_type: METHYLATION")
    profile(write, "calls.txt", 3, "COPY_NUMBER_ALTERATION", "DISCRETE", value=2)
    study = mw.read.cbioportal(tmp_path)
    assert {mod: (name, declared(study[mod])) for mod, name in study.uns["files"].items()} == {
        "rna": ("values.txt", {"kind": "rna"}),
        "mirna": ("small.txt", {"kind": "rna", "scale": "z-scores"}),
        "prot": ("data_protein_expression.txt", {"kind": "protein", "scale": "log", "log_base": 2}),
        "meth": ("probes.txt", None),
        "cna": ("calls.txt", {"kind": "continuous", "scale": "discrete"}),
    }


@pytest.mark.parametrize(("n_sequenced", "chosen"), [(9, "data_mrna_seq.txt"), (3, "data_mrna_u133.txt")])
def test_sequencing_is_preferred_unless_it_has_far_fewer_samples(write, tmp_path, n_sequenced, chosen):
    profile(write, "data_mrna_u133.txt", 10)
    profile(write, "data_mrna_seq.txt", n_sequenced)
    assert mw.read.cbioportal(tmp_path).uns["files"] == {"rna": chosen}


def test_copy_number_in_long_format(write, tmp_path):
    write("Hugo_Symbol\tSample_Id\tValue\nG\ta\t2\nH\ta\t0\nG\tb\t-1\n", "data_cna.txt")
    assert mw.read.cbioportal(tmp_path)["cna"].to_df().fillna(9).to_dict("list") == {
        "G": [2, -1],
        "H": [0, 9],
    }


def test_a_sample_that_has_its_patients_name(write, tmp_path):
    rows = [["P1", "P1", "Primary"], ["P1", "P1-M", "Metastasis"], ["P2", "P2", "Primary"]]
    write([["PATIENT_ID", "SAMPLE_ID", "SAMPLE_TYPE"], *rows], "data_clinical_sample.txt")
    write([["Hugo_Symbol", "P1-M", "P1", "P2"], ["G", 1, 2, 3]], "data_mrna.txt")
    assert mw.read.cbioportal(tmp_path)["rna"].to_df()["G"].to_dict() == {"P1": 2, "P2": 3}
    write([["Hugo_Symbol", "P1", "P2"], ["G", 2, 3]], "data_mrna.txt")
    write([["Hugo_Symbol", "P1-M", "P2"], ["H", 1, 3]], "data_rppa.txt")
    with pytest.warns(UserWarning, match="No one tumour"):
        assert mw.read.cbioportal(tmp_path).obs["same_sample"].to_dict() == {"P1": False, "P2": True}


def test_proteins_come_before_their_modified_sites(write, tmp_path):
    for name in ("phosphoprotein", "protein"):
        write([["Composite.Element.REF", "a", "b"], ["G|G", 1, 2]], f"data_{name}.txt")
        write(f"genetic_alteration_type: PROTEIN_LEVEL\ndata_filename: data_{name}.txt\n", f"meta_{name}.txt")
    assert mw.read.cbioportal(tmp_path).uns["files"] == {"prot": "data_protein.txt"}


def test_tissue_that_is_called_non_tumour(write, tmp_path):
    rows = [["P1", "a", "Non-tumor"], ["P1", "b", "Tumor"]]
    write([["PATIENT_ID", "SAMPLE_ID", "SAMPLE_TYPE"], *rows], "data_clinical_sample.txt")
    write([["Hugo_Symbol", "a", "b"], ["G", 1, 2]], "data_mrna.txt")
    assert mw.read.cbioportal(tmp_path)["rna"].X.tolist() == [[2]]
