import mudata
import numpy as np
import pandas as pd
import pytest

import muweave as mw

MAF = ["Hugo_Symbol", "Start_Position", "Variant_Classification", "Tumor_Sample_Barcode"]
A, B, C = (f"TCGA-ZZ-000{i}" for i in range(3))


def classes(mut):
    names = [None, *mut.uns["variant_classes"]]
    codes = mut.to_df("variant_class").stack()
    np.testing.assert_array_equal(mut.X == 1, mut.layers["variant_class"] > 0)
    return {pair: names[code] for pair, code in codes[codes > 0].items()}


@pytest.fixture
def maf(write):
    rows = [["TP53", 1, "Missense_Mutation", "a"], ["TP53", 2, "Nonsense_Mutation", "a"]]
    rows += [["KRAS", 3, "missense_variant&splice_region_variant", "b"], ["TTN", 4, "synonymous SNV", "c"]]
    return write([["#version 2.4"], ["#sequenced_samples: a d"], MAF, *rows], "calls.txt.gz")


def test_classes_and_counts_survive_saving_and_subsetting(maf, tmp_path):
    mw.read.tables({"mut": maf}).write_h5mu(tmp_path / "m.h5mu")
    mut = mudata.read_h5mu(tmp_path / "m.h5mu")["mut"]
    assert classes(mut) == {("a", "TP53"): "Nonsense_Mutation", ("b", "KRAS"): "Missense_Mutation"}
    assert classes(mut[["b"], ["KRAS"]]) == {("b", "KRAS"): "Missense_Mutation"}
    assert mut.obs["mutation_count"].to_dict() == {"a": 2, "b": 1, "c": 0, "d": 0}
    assert mut.uns["reading"]["scale"] == "binary"


def test_choosing_the_classes_that_count(maf):
    mut = mw.read.tables({"mut": maf}, variant_classes=["missense_variant", "Silent"])["mut"]
    missense = dict.fromkeys([("a", "TP53"), ("b", "KRAS")], "Missense_Mutation")
    assert classes(mut) == missense | {("c", "TTN"): "Silent"}
    with pytest.raises(ValueError, match=r"variant_classes.*'Misense'"):
        mw.read.tables({"mut": maf}, variant_classes="Misense")


def test_xenas_list_and_a_maf_saved_by_a_spreadsheet(write):
    xena = "sample\tstart\talt\tgene\teffect\tDNA_VAF\na\t1\tT\tTP53\tframeshift_variant\t0.3\n"
    saved = 'Hugo_Symbol;Variant_Classification;Tumor_Sample_Barcode;Note\nTP53;Frame_Shift;a;"x" y\n;;;\n'
    for text in (xena, saved):
        assert classes(mw.read.tables({"mut": write(text)})["mut"]) == {("a", "TP53"): "Frame_Shift"}


@pytest.mark.parametrize("called", ["", "-01", "-01A-11D-A142-09"])
@pytest.mark.parametrize("listed", ["", "-01"])
def test_barcodes_of_any_length_meet_the_case_list(write, tmp_path, called, listed):
    write([MAF, *(["TP53", 1, "Splice_Site", name + called] for name in (A, B))], "data_mutations.txt")
    ids = "\t".join(name + listed for name in (A, B, C))
    write(f"case_list_category: all_cases_with_mutation_data\ncase_list_ids: {ids}\n", "case_lists/x.txt")
    write("stable_id: s_other\ncase_list_ids: nobody\n", "case_lists/cases_sequenced.txt")
    assert mw.read.cbioportal(tmp_path)["mut"].to_df()["TP53"].to_dict() == {A: 1, B: 1, C: 0}


def test_a_call_in_two_aliquots_counts_once(write):
    rows = [["TP53", 1, "Splice_Site", f"{A}-01A-11D"], ["TP53", 1, "Splice_Site", f"{A}-01A-21D"]]
    mut = mw.read.tables({"mut": write([MAF, *rows, ["NF1", 5, "Splice_Site", f"{A}-01A-21D"]])})["mut"]
    assert (mut.X.tolist(), mut.obs["mutation_count"].tolist()) == ([[1, 1]], [2])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([["#sequenced_samples: a b"], MAF, ["TP53", 1, "Splice_Site", "a-T"]], "Spell the names"),
        ([MAF, ["TP53", 1, "Splice_Site", "a"], ["TP53", 1, "Splice_Site", "b"], ["NF1", 2]], "complete"),
        ([MAF[:2], ["TP53", 1]], "lacks the columns"),
    ],
)
def test_a_broken_maf_is_refused(write, rows, message):
    with pytest.raises(ValueError, match=message):
        mw.read.tables({"mut": write(rows, "x.maf")})


def test_a_studys_own_filter(write, maf, tmp_path):
    meta = f"genetic_alteration_type: MUTATION_EXTENDED\ndatatype: MAF\ndata_filename: {maf.name}\n"
    write(meta + "variant_classification_filter: Missense_Mutation\n", "meta_m.txt")
    assert set(classes(mw.read.cbioportal(tmp_path)["mut"])) == {("a", "TP53"), ("c", "TTN")}


@pytest.fixture
def panels(write, tmp_path):
    calls = [("TP53", "s1"), ("NF1", "s2"), ("NF1", "b1"), ("TTN", "exome")]
    write([MAF, *([gene, 1, "Splice_Site", sample] for gene, sample in calls)], "data_mutations.txt")
    rows = [["s1", "S", "S"], ["s2", "S", "S"], ["b1", "B", "B"], ["b2", "B", "NA"], ["exome", "NA", "NA"]]
    write([["SAMPLE_ID", "mutations", "cna"], *rows, ["none", "NA", "S"]], "data_gene_panel_matrix.txt")
    return tmp_path


@pytest.mark.filterwarnings("ignore:.*var_names")
def test_a_gene_outside_the_panel_is_missing(write, panels):
    write("stable_id: S\ngene_list: TP53\n", "data_gene_panel_s.txt")
    write("stable_id: B\ngene_list:\tTP53\tNF1\n", "data_gene_panel_b.txt")
    write([["Hugo_Symbol", "s1", "b1"], ["TP53", 0, -2], ["NF1", 0, 0]], "data_cna.txt")
    study = mw.read.cbioportal(panels)
    n = np.nan
    expected = {"s1": [n, 1, n], "s2": [1, 0, n], "b1": [1, 0, n], "b2": [0, 0, n], "exome": [0, 0, 1]}
    assert (list(study["mut"].obs_names), list(study["mut"].var_names)) == (
        [*expected],
        ["NF1", "TP53", "TTN"],
    )
    np.testing.assert_array_equal(study["mut"].X, list(expected.values()))
    np.testing.assert_array_equal(study["cna"].X, [[0, n], [-2, 0]])


def test_a_panel_without_its_list_covers_what_was_called_on_it(panels):
    with pytest.warns(UserWarning, match="no list of genes for the panels 'B', 'S'"):
        x = mw.read.cbioportal(panels)["mut"].to_df()
    np.testing.assert_array_equal(x.loc[["s1", "b2"]], [[0, 1, np.nan], [0, np.nan, np.nan]])


def test_real_calls(real_data):
    path = real_data / "files" / "uvm.maf.gz"
    raw = pd.read_csv(path, sep="\t", usecols=MAF)
    raw = raw[raw["Variant_Classification"].str.contains("Mutation|Frame|Site")]
    mut = mw.read.tables({"mut": path})["mut"]
    assert set(classes(mut)) == set(
        zip(raw["Tumor_Sample_Barcode"].str[:12], raw["Hugo_Symbol"], strict=True)
    )
    assert mut.obs["mutation_count"].sum() == len(raw)


def test_gdcs_files_of_one_sample_each(write, tmp_path):
    write([["#version gdc-1.0.0"], MAF], "cart/1/a.maf.gz")
    write([MAF, ["TP53", 1, "Splice_Site", f"{B}-01A-11D-A142-09"]], "cart/2/b.maf.gz")
    rows = [["a.maf.gz", f"{A}-10A, {A}-01A"], ["b.maf.gz", f"{B}-01A, {B}-10A"], ["c.tsv", f"{C}-01A"]]
    write([["File Name", "Sample ID"], *rows], "gdc_sample_sheet.tsv")
    assert mw.read.tables({"mut": tmp_path / "cart"})["mut"].to_df()["TP53"].to_dict() == {A: 0, B: 1}


def test_the_sample_sheet_names_the_patient_of_an_aliquot(write, tmp_path):
    write([MAF, ["TP53", 1, "Splice_Site", "CPT0001"]], "cart/1/a.maf.gz")
    write([MAF], "cart/2/b.maf.gz")
    rows = [
        ["a.maf.gz", "p, p", "p-31, p-2", "Normal, Tumor"],
        ["b.maf.gz", "q, q", "q-1, q-0", "Tumor, Normal"],
    ]
    sheet = write([["File Name", "Case ID", "Sample ID", "Tissue Type"], *rows], "gdc_sample_sheet.tsv")
    for path in (sheet, tmp_path / "cart"):
        mut = mw.read.tables({"mut": path})["mut"]
        assert mut.to_df()["TP53"].to_dict() == {"p": 1, "q": 0}
        assert mut.obs["sample_id"].tolist() == ["p-2", "q-1"]


def test_a_projects_file_keeps_its_own_samples(write):
    write([MAF, ["TP53", 1, "Splice_Site", f"{B}-01A-11D"], ["NF1", 1, "Splice_Site", f"{C}-01A"]], "all.maf")
    row = ["all.maf", f"{A}, {B}, {C}, {C}", f"{A}-01A, {B}-01A, {C}-01A, {C}-10A"]
    sheet = write([["File Name", "Case ID", "Sample ID"], row], "gdc_sample_sheet.tsv")
    assert mw.read.tables({"mut": sheet})["mut"].to_df()["TP53"].to_dict() == {A: 0, B: 1, C: 0}


def test_other_annotators_words_for_calls_that_do_not_count(write):
    words = ["FIVE_PRIME_UTR", "UTR_3_PRIME", "Non-coding_Transcript", "coding silent", "THREE_PRIME_FLANK"]
    rows = [[word, 1, word, "a"] for word in [*words, "non-synonymous mutation"]]
    mut = mw.read.tables({"mut": write([[*MAF[:3], "sample_id"], *rows])})["mut"]
    assert list(mut.var_names) == ["non-synonymous mutation"]


def test_xenas_row_for_a_sample_with_no_call(write):
    rows = [["sample", "gene", "start", "alt", "Tumor_Sample_Barcode", "effect"]]
    rows += [[f"{A}-01A", "TP53", 1, "T", f"{A}-01A-11D", "stop_gained"], [f"{B}-01A", "", -1, "", "", ""]]
    assert mw.read.tables({"mut": write(rows)})["mut"].to_df().to_dict() == {"TP53": {A: 1, B: 0}}
