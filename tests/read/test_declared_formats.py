"""GCT, GEO's series matrix, GDC's STAR counts and segments."""

from itertools import pairwise

import numpy as np
import pytest

import muweave as mw

GCT = [["#1.3"], [2, 3, 2, 3], ["id", "pr_id", "symbol", "a", "b", "c"], ["dose", "na", "na", 50, -666, 52]]
GCT += [["os_days", "na", "na", 10, 20, 30], ["os_event", "na", "na", 1, 0, 1]]
GCT += [["g1", 11, "X", 0.1, 0.2, "NaN"], ["g2", 12, -666, 1, 2, 3]]


@pytest.mark.parametrize("sep", ["\t", ","])
def test_gct_1_3(write, sep):
    path = write(GCT, "x.txt", sep)
    mdata = mw.read.tables({"rna": path})
    np.testing.assert_allclose(
        mdata["rna"].to_df().loc[list("abc"), ["g1", "g2"]].T, [[0.1, 0.2, np.nan], [1, 2, 3]]
    )
    assert mdata["rna"].var["pr_id"].tolist() == ["11", "12"]
    for obs in (mdata.obs, mw.read.clinical(path)):
        np.testing.assert_array_equal(obs[["dose", "os_time"]], [[50, 10], [np.nan, 20], [52, 30]])


def test_gct_1_2_with_numbers_for_names(write):
    rows = [["#1.2"], [2, 2], ["NAME", "Annot", 1, 2], [7, 70, 0.5, 1], [8, 80, 2, 3]]
    assert mw.read.tables({"rna": write(rows)})["rna"].to_df().to_dict("index") == {
        "1": {"7": 0.5, "8": 2},
        "2": {"7": 1, "8": 3},
    }


@pytest.mark.parametrize(
    ("rows", "message"),
    [(GCT[:-1], "declares 2 rows"), ([GCT[0], [2, 4, 2, 3], *GCT[2:]], "declares 4 samples")],
)
def test_a_gct_that_is_not_as_declared(write, rows, message):
    with pytest.raises(ValueError, match=message):
        mw.read.tables({"rna": write(rows)})


GEO = [
    ["!Series_title", '"A 5" title"'],
    [""],
    ["!Sample_title", '"left"', '"right"'],
    ["!Sample_geo_accession", '"GSM1"', '"GSM2"'],
    ["!Sample_characteristics_ch1", '"age: 50"', '"overall survival (years): 2"'],
    ["!Sample_characteristics_ch1", '"overall survival (years): 4"', '"vital status: Alive; sex: F"'],
    ["!Sample_characteristics_ch1", '"vital status: 1:Dead"', '""'],
    ["!series_matrix_table_begin"],
    ['"ID_REF"', '"GSM1"', '"GSM2"'],
    [7892501, 5.5, "null"],
    ["!series_matrix_table_end"],
]


def test_a_series_matrix_brings_its_characteristics(write):
    mdata = mw.read.tables({"rna": write(GEO, "GSE1_series_matrix.txt.gz")})
    np.testing.assert_array_equal(mdata["rna"].to_df()["7892501"], [5.5, np.nan])
    np.testing.assert_array_equal(
        mdata.obs[["os_time", "os_event", "age"]], [[1461, 1, 50], [730.5, 0, np.nan]]
    )
    assert mdata.obs["sex"].dropna().to_dict() == {"GSM2": "F"}


def test_a_series_without_values_annotates_its_supplement(write):
    series = write([*GEO[:-2], GEO[-1]], "series.txt")
    with pytest.raises(ValueError, match="supplementary"):
        mw.read.tables({"rna": series})
    counts = write("gene,right,left\na,1,2\nb,3,4\n")
    assert mw.read.tables({"rna": counts}, obs=series).obs["os_event"].to_dict() == {"right": 0, "left": 1}
    with pytest.raises(ValueError, match="cut short"):
        mw.read.tables({"rna": write(GEO[:-1])})


def star(count):
    head = ["gene_id", "gene_name", "gene_type", "unstranded", "stranded_first", "stranded_second", "tpm"]
    genes = [[f"ENSG{i:011d}.1", f"G{i}", "lncRNA", count * i, 1, 1, 0.5] for i in (1, 2)]
    return [["# gene-model: GENCODE v36"], head, ["N_unmapped", "", "", 9, 9, 9, ""], *genes]


def test_star_counts_of_one_sample(write):
    rna = mw.read.tables({"rna": write(star(5), "one.tsv")})["rna"]
    assert rna.to_df().to_dict("index") == {"one": {"G1": 5, "G2": 10}}
    assert rna.uns["reading"] == {"kind": "rna", "scale": "counts"}


def test_a_download_from_gdc_is_named_by_its_sample_sheet(write, tmp_path):
    rows = [["File ID", "File Name", "Case ID", "Sample ID", "Tissue Type", "Tumor Descriptor"]]
    samples = [("p", "p1", "Normal", "Not Applicable"), ("p", "p2", "Tumor", "Metastatic")]
    samples += [("p, p", "p3, p4", "Tumor, Tumor", "Primary, Primary"), ("q", "q1", "Tumor", "Metastatic")]
    for at, sample in enumerate(samples):
        file = write(star(at + 1), f"cart/{at}/u{at}.rna_seq.augmented_star_gene_counts.tsv")
        rows.append([at, file.name, *sample])
    sheet = write(rows, "gdc_sample_sheet.2025-01-01.tsv")
    for path in (sheet, tmp_path, tmp_path / "cart"):
        rna = mw.read.tables({"rna": path})["rna"]
        assert rna.to_df()["G1"].to_dict() == {"p": 3, "q": 4}
        assert rna.obs["sample_id"].tolist() == ["p3", "q1"]


SEG = ["ID", "chrom", "loc.start", "loc.end", "num.mark", "seg.mean"]


def test_segments_against_a_mean_over_positions(write):
    rng, rows, tracks = np.random.default_rng(0), [], {}
    for sample in "abc":
        track = tracks[sample] = np.full(5000, np.nan)  # one entry for each kb
        cuts = np.sort(rng.choice(5000, 8, replace=False))
        for start, end in pairwise(cuts[:-1]):
            track[start:end] = value = round(rng.normal(0, 0.3), 3)
            rows.append([sample, "chr2", 1000 * start + 1, 1000 * end, 9, value])
    seg = mw.read.tables({"cn": write([SEG, *rows, ["a", "3", 1, 9, 1, "NA"]])})["cn"]
    for sample, track in tracks.items():
        means = np.ma.masked_invalid(track.reshape(5, -1)).mean(axis=1).filled(np.nan)
        found = seg.to_df().loc[sample].reindex([f"chr2:{at}-{at + 1}Mb" for at in range(5)])
        np.testing.assert_allclose(found, means, atol=1e-6)
        altered = np.mean(np.abs(track[~np.isnan(track)]) >= 0.2)
        assert seg.obs["fraction_genome_altered"][sample] == pytest.approx(altered, abs=1e-4)


def test_segments_by_position_of_the_columns(write):
    rows = [["who", "c", "from", "to", "v"], ["a", 23, 0, 100, -0.2], ["a", "X", 100, 400, 0.1]]
    seg = mw.read.tables({"cn": write(rows, "x.seg")})["cn"]
    assert (list(seg.var_names), seg.obs["fraction_genome_altered"].tolist()) == (["chrX:0-1Mb"], [0.25])
    with pytest.raises(ValueError, match="never negative"):
        mw.read.tables({"cn": write([[*SEG[:4], "Copy_Number"], ["a", 1, 1, 9, 2]], "x.seg")})


def test_declared_formats_after_a_spreadsheet(write):
    head, *rows = star(5)[1:]
    rows = [[name.replace("_", " ").title() for name in head], *rows, ["Total", "", "", 24, 0, 0, 0]]
    assert mw.read.tables({"rna": write(rows, sep=";")})["rna"].X.tolist() == [[5, 10]]
    rows = [SEG, ["a", 1, 1, 9, 2, "-0,5"], ["Total", "", 1, 9, 2, "-0,5"]]
    assert mw.read.tables({"cn": write(rows, sep=";")})["cn"].X.tolist() == [[-0.5]]
    with pytest.raises(ValueError, match=r"holds '\(0.5\)'"):
        mw.read.tables({"cn": write([SEG, ["a", 1, 1, 9, 2, 0.1], ["a", 2, 1, 9, 2, "(0.5)"]])})


def test_star_counts_and_a_gcts_annotations_are_of_the_tumour_with_all_omics(write, tmp_path):
    primary, later = "TCGA-AA-0001-01A", "TCGA-AA-0001-06A"
    rows = [["File Name", "Case ID", "Sample ID"]]
    for count, sample in [(1, primary), (6, later)]:
        rows.append([write(star(count), f"cart/u{count}.star_gene_counts.tsv").name, sample[:12], sample])
    write(rows, "gdc_sample_sheet.tsv")
    gct = write([["#1.3"], [1, 2, 0, 1], ["id", primary, later], ["purity", 0.1, 0.6], ["g", 1, 6]], "x.gct")
    paths = {"rna": tmp_path / "cart", "prot": gct, "meth": write([["id", later], ["cg1", 0.5]])}
    cohort = mw.read.tables(paths)
    assert (cohort["rna"].X[0, 0], cohort["prot"].X[0, 0], cohort.obs["purity"].iloc[0]) == (6, 6, 0.6)
    assert "same_sample" not in cohort.obs
    with pytest.warns(UserWarning, match="No one tumour"):
        cohort = mw.read.tables(paths | {"prot": write([["id", "TCGA-AA-0001-02A"], ["g", 2]], "p.txt")})
    assert cohort.obs[["rna_sample_id", "same_sample"]].iloc[0].tolist() == [primary, False]


def test_characteristics_as_submitters_type_them(write):
    field = "!Sample_characteristics_ch1"
    rows = [[field, '"size: 2""', '"size: 3"'], [field, '"OS_months: 16"', '"os months: 32"']]
    rows += [[field, *(f'"status (0: alive; 1: dead): {code}"' for code in (1, 0))]]
    table = mw.read.clinical(write([GEO[3], *rows, *GEO[-4:]]))
    assert table[["size", "os_time", "os_event"]].to_numpy().tolist() == [['2"', 487, 1], ["3", 974, 0]]


@pytest.mark.parametrize("header", [[], [["who", "chr", "start", "end", "probes", "log2", "depth"]]])
def test_segments_without_the_usual_header(write, header):
    rows = [["a", 1, 1, 900, 10, 0.5], ["b", 1.0, 1, 900, 10, -0.25], ["a", 2, 1, 900, 10, 1]]
    rows = [[*row, at] for at, row in enumerate(rows)] if header else rows
    seg = mw.read.tables({"cn": write([*header, *rows], "x.seg")})["cn"]
    assert seg.to_df()["chr1:0-1Mb"].to_dict() == {"a": 0.5, "b": -0.25}


def test_a_tumour_in_the_second_channel(write):
    rows = [["!Sample_characteristics_ch1", "tissue: pool", "tissue: pool"]]
    rows += [
        ["!Sample_characteristics_ch2", *[cell] * 2] for cell in ("tissue: lung", "os_days: 9", "dead: 1")
    ]
    table = mw.read.clinical(write([GEO[3], *rows, *GEO[-4:]]))
    assert table[["tissue", "tissue_ch2", "os_time", "os_event"]].iloc[0].tolist() == ["pool", "lung", 9, 1]
