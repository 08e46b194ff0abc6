import numpy as np
import pandas as pd
import pytest

import muweave as mw

A, B = "TCGA-AA-0001", "TCGA-AA-0002"
# A died on day 487, which is 16 months; B was last seen on day 1461, which is 4 years.
PORTALS = {
    "cBioPortal": "#Id|Status|Months\n#a|b|c\n#STRING|STRING|NUMBER\n#1|1|1\n"
    f"PATIENT_ID|OS_STATUS|OS_MONTHS\n{A}|1:DECEASED|16\n{B}|0:LIVING|48\n",
    "cBioPortal web": "Study ID|Patient ID|Overall Survival (Months)|Overall Survival Status\n"
    f"s|{A}|16|DECEASED\ns|{B}|48|LIVING\n",
    "old GDC": "case_id|submitter_id|vital_status|days_to_death|days_to_last_follow_up\n"
    f"u1|{A}|dead|487.0|100\nu2|{B}|alive|--|1461.0\n",
    "new GDC": "cases.case_id|cases.submitter_id|demographic.submitter_id|demographic.vital_status|"
    "demographic.days_to_death|diagnoses.days_to_last_follow_up\n"
    f"u1|{A}|{A}_demographic|Dead|487|'--\nu2|{B}|{B}_demographic|Alive|'--|'--\n"
    f"u2|{B}|{B}_demographic|Alive|'--|1461\n",
    "Xena": f"sample|OS|_PATIENT|OS.time\n{A}-11A|1|{A}|487\n{A}-01A|1|{A}|487\n{B}-01A|0|{B}|1461\n",
    "older Xena": f"sample|_EVENT|_OS_IND|_OS\n{A}-01|1|1|487\n{B}-01|0|0|1461\n".replace("-", "."),
    "Xena with a unit": f"sampleID|OS.time|OS|OS.unit\n{A}-01|16|1|months\n{B}-01|48|0|months\n",
    "Firehose": f"Hybridization REF|{A.lower()}|{B.lower()}\rComposite Element REF|value|value\r"
    "vital_status|1|0\rdays_to_death|487|NA\rdays_to_last_followup|NA|1461\rdays_to_last_known_alive|NA|9\r",
    "LinkedOmics": f"attrib_name|{A}|{B}\noverall_survival|487|1461\nstatus|1|0\n".replace("-", "."),
    "biotab": "bcr_patient_uuid|bcr_patient_barcode|vital_status|last_contact_days_to|death_days_to\n"
    "bcr_patient_uuid|bcr_patient_barcode|vital_status|days_to_last_followup|days_to_death\n"
    "CDE_ID:|CDE_ID:2003301|CDE_ID:5|CDE_ID:3008273|CDE_ID:3165475\n"
    f"u1|{A}|Dead|[Not Available]|487\nu2|{B}|Alive|1461|[Not Applicable]\n",
    "plain": f"PatientID|Survival|Death\n{A}|487|1\n{B}|1461|0\nTotal|1948|1\n",
    "no status": f"id|days_to_death|days_to_last_followup\n{A}|487|\n{B}||1461\n",
    "R": f'""|"name"|"OS_month"|"OS"\n"1"|"{A}"|16|1\n"2"|"{B}"|48|0\n',
    "years": f"Cohort 1\n\nid|Survival time (years)|Dead\n{A}|1.33333333|TRUE\n{B}|4|FALSE\n",
}


@pytest.mark.parametrize("sep", ["\t", ",", ";"])
@pytest.mark.parametrize("portal", PORTALS)
def test_every_layout_gives_days_and_events(write, portal, sep):
    table = mw.read.clinical(write(PORTALS[portal].replace("|", sep)))
    assert list(table.index) == [A, B]
    assert "unnamed" not in table
    np.testing.assert_allclose(table[["os_time", "os_event"]], [[487, 1], [1461, 0]])


def test_own_columns(write):
    path = write("site;who;t;relapsed\nx;007;1,5;yes\nx;NA;2;No\n")
    table = mw.read.clinical(path, patient="who", time="t", event="relapsed", unit="weeks")
    assert table["os_time"].to_dict() == {"007": 10.5, "NA": 14}
    assert table["os_event"].tolist() == [1, 0]
    with pytest.raises(ValueError, match="`time` must be one of 'site', 'who'"):
        mw.read.clinical(path, time="days")
    with pytest.raises(ValueError, match="Name both"):
        mw.read.clinical(path, time="t")


def test_values_are_typed_and_stages_folded(write):
    path = write(
        'id,age,site,stage,pathologic_T,note,empty\na,61,007,Stage IIIA,T2b,"two\nlines",\n'
        "b,[Not Available],012,stageiii,TX,'--,--\nc,40.5,007,[Discrepancy],T1\n"
    )
    table = mw.read.clinical(path).astype(object).where(lambda t: t.notna(), None)
    assert table.to_dict("list") == {
        "age": [61, None, 40.5],
        "site": ["007", "012", "007"],
        "stage": ["Stage III", "Stage III", None],
        "pathologic_T": ["T2", None, "T1"],
        "note": ["two\nlines", None, None],
    }
    assert mw.read.clinical(path, fold_stages=False)["stage"].iloc[0] == "Stage IIIA"


def test_conflicting_survival_is_not_picked(write):
    path = write("id,os_time,os_event,drug,sex\na,10,1,x,f\na,20,1,y,f\nb,5,0,x,m\nb,5,0,x,\n")
    with pytest.warns(UserWarning, match="1 patients.*conflict: 'a'"):
        table = mw.read.clinical(path, unit="days")
    assert table.loc["a"].isna().tolist() == [True, True, True, False]
    assert table.loc["b"].tolist() == [5, 0, "x", "m"]


def test_death_and_contact_that_disagree_or_are_absent(write):
    text = "id,vital_status,days_to_death,days_to_last_followup\na,Alive,9,5\nb,Dead,,5\nc,,7,\nd,,,3\n"
    with pytest.warns(UserWarning, match="'a': alive, with a day of death"):
        table = mw.read.clinical(write(text))
    np.testing.assert_array_equal(table["os_time"], [np.nan, np.nan, 7, 3])
    np.testing.assert_array_equal(table["os_event"], [np.nan, 1, 1, np.nan])


def test_values_come_from_the_primary_tumour(write):
    rows = [["sample", "age", "purity"], [f"{A}-11", 50, 0], [f"{A}-06", 50, 0.5], [f"{A}-01", 50, 0.9]]
    table = mw.read.clinical(write([*rows, [f"{B}-11", 60, 0]]))
    np.testing.assert_array_equal(table[["age", "purity"]], [[50, 0.9], [60, np.nan]])
    rows = [["cases.submitter_id", "diagnoses.diagnosis_is_primary_disease", "diagnoses.ajcc_stage"]]
    table = mw.read.clinical(write([*rows, [A, "false", "Stage IV"], [A, "true", "Stage I"]]))
    assert table["diagnoses.ajcc_stage"].tolist() == ["Stage I"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,os_time,os_event\na,1,300\nb,0,20\n", "'os_event' holds '300"),
        ("id,time,status\na,300,1\nb,20,2\n", "'status' holds.*subtract 1"),
        ("id,os_time,os_event\na,soon,1\nb,3,0\n", "'os_time' holds 'soon'"),
        ("a,300,1\nb,20,0\n", "Add a header"),
        ("time,status\n300,1\n20,0\n", "patient="),
        (f"{A},3,1\n{B},4,0\n", "Add a header"),
    ],
)
def test_bad_columns_are_named(write, text, message):
    with pytest.raises(ValueError, match=message):
        mw.read.clinical(write(text))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"survived_for": 400, "gone": 1}, "no pair of survival columns"),
        ({"vital_status": "Alive", "days_to_death": "--"}, "no survival time for 30 of 30 living"),
    ],
)
def test_doubtful_survival_warns(write, columns, message):
    with pytest.warns(UserWarning, match=message):
        mw.read.clinical(write(pd.DataFrame(columns, [f"p{i}" for i in range(30)]).to_csv()))


def test_error_cells_and_letter_case(write):
    rows = ["a,#DIV/0!,Female,AA", "b,2.5,female,Aa", "c,Err:502,Female,aa", "d,#WERT!,MALE,aa"]
    table = mw.read.clinical(write("\n".join(["id,size,sex,genotype", *rows])))
    np.testing.assert_array_equal(table["size"], [np.nan, 2.5, np.nan, np.nan])
    assert table["sex"].tolist() == ["Female", "Female", "Female", "MALE"]
    assert table["genotype"].tolist() == ["AA", "Aa", "aa", "aa"]


def test_an_error_cell_names_no_patient(write):
    with pytest.warns(UserWarning, match="Dropped 1 rows"):
        assert list(mw.read.clinical(write("id,age\nNA,5\n#N/A,6\nb,7\n")).index) == ["NA", "b"]


@pytest.mark.parametrize(
    ("patient", "tumour", "normal"), [("C3L-00001", "_T", "_A"), ("TARGET-15-SJMPAL011914", "-09A", "-14A")]
)
def test_further_barcodes_of_normal_tissue(write, patient, tumour, normal):
    table = mw.read.clinical(write(f"sample,purity\n{patient}{normal},0\n{patient}{tumour},0.5\n"))
    assert table["purity"].to_dict() == {patient: 0.5}
