import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import muweave as mw

BOTH = "PATIENT_ID,OS_MONTHS,OS_STATUS,DFS_MONTHS,DFS_STATUS\n"
BOTH += "A,48,0:LIVING,16,1:Recurred\nB,16,1:DECEASED,16,0:DiseaseFree\n"


def cohort(write, **columns):
    return write(pd.DataFrame(columns, pd.Index([f"p{i}" for i in range(24)], name="id")).to_csv())


@pytest.mark.parametrize("named", [{"time": "DFS_MONTHS"}, {"event": "DFS_STATUS"}])
def test_a_time_takes_its_own_event_and_keeps_its_name(write, named):
    table = mw.read.clinical(write(BOTH), **named)
    assert table[["os_time", "os_event"]].to_numpy().tolist() == [[487, 1], [487, 0]]
    assert list(table["os_endpoint"].cat.categories) == ["Disease-free survival"]


def test_overall_survival_needs_no_name(write):
    table = mw.read.clinical(write(BOTH))
    assert "os_endpoint" not in table
    assert table[["os_time", "os_event", "dfs_time", "dfs_event"]].iloc[0].tolist() == [1461, 0, 487, 1]


def test_columns_of_two_endpoints_make_none(write):
    with pytest.raises(ValueError, match="of one endpoint"):
        mw.read.clinical(write(BOTH), time="DFS_MONTHS", event="OS_STATUS")
    for header, time in [
        ("id,OS_MONTHS,OS_STATUS,ttr_days", "ttr_days"),
        ("id,x,status,days_to_relapse", "days_to_relapse"),
    ]:
        with pytest.raises(ValueError, match="Name both"):
            mw.read.clinical(write(f"{header}\na,1,1,9\n"), time=time)


def test_an_endpoint_of_ones_own_has_its_columns_name(write):
    table = mw.read.clinical(write("id,graft_days,graft_status,dead\na,5,1,0\n"), time="graft_days")
    assert table[["os_time", "os_event", "os_endpoint"]].iloc[0].tolist() == [5, 1, "graft_days"]


@pytest.mark.parametrize(
    ("prefix", "time", "event", "values"),
    [
        ("pfs", "PFS_MONTHS", "PFS_STATUS", (16, "PROGRESSION", "CENSORED")),
        (
            "pfs",
            "Progress Free Survival (Months)",
            "Progression Free Status",
            (16, "1:PROGRESSION", "0:CENSORED"),
        ),
        (
            "dss",
            "Months of disease-specific survival",
            "DSS_STATUS",
            (16, "DEAD WITH TUMOR", "ALIVE OR DEAD TUMOR FREE"),
        ),
        ("dss", "DSS (mo)", "dss_event", (16, "Died of Disease", "Died of Other Causes")),
        ("os", "OS_MONTHS", "VITAL_STATUS", (16, "Died of Other Causes", "AWD")),
        ("rfs", "RFS_MONTHS", "RFS_STATUS", (16, "Recurred", "Not Recurred")),
        ("rfs", "Relapse Free Status (Months)", "Relapse Free Status", (16, "1:Recurred", "0:Not Recurred")),
        ("pfi", "PFI.time", "PFI", (487, 1, 0)),
        ("dfs", "t.dfs", "e.dfs", (487, 1, 0)),
        ("efs", "Event Free Survival Time in Days", "EFS_STATUS", (487, "Relapse", "Censored")),
        ("plt", "PLT_MONTHS", "PLT_STATUS", (16, "1:Failed", "0:Well")),
        ("os", "os_months:ch1", "os_status:ch1", (16, "dead", "alive")),
    ],
)
def test_each_endpoint_gets_its_pair(write, prefix, time, event, values):
    table = mw.read.clinical(write([["id", event, time], *([s, s, values[0]] for s in values[1:])]))
    assert table[[f"{prefix}_time", f"{prefix}_event"]].to_numpy().tolist() == [[487, 1], [487, 0]]
    assert ("os_time" in table) == (prefix == "os")


@pytest.mark.parametrize(
    "header",
    [
        "submitter_id,vital_status.demographic,days_to_death.demographic,days_to_last_follow_up.diagnoses",
        "submitter_id,demographic.vital_status,demographic.days_to_death,diagnoses.0.days_to_last_follow_up",
        "icgc_donor_id,donor_vital_status,donor_survival_time,donor_interval_of_last_followup",
    ],
)
def test_columns_with_their_tables_name(write, header):
    path = write(f"{header}\na,Dead,50,10\nb,Alive,,70\n")
    for time in (None, header.split(",")[2]):
        table = mw.read.clinical(path, time=time)
        assert table[["os_time", "os_event"]].to_numpy().tolist() == [[50, 1], [70, 0]]


def test_censoring_and_other_codes_need_the_value_of_the_event(write):
    path = cohort(write, survival_months=9, censorship=[0, 1, 1] * 8, state=[2, 1, 1] * 8)
    with pytest.raises(ValueError, match=r"censored.*event_value="):
        mw.read.clinical(path, time="survival_months", event="censorship")
    for event, value in [("censorship", 0), ("state", 2)]:
        table = mw.read.clinical(path, time="survival_months", event=event, event_value=value)
        assert table["os_event"].tolist() == [1, 0, 0] * 8


@pytest.mark.parametrize("name", ["Survival", "OS.time"])
def test_a_unit_is_not_guessed(write, name):
    with pytest.raises(ValueError, match="unit="):
        mw.read.clinical(write(f"id,{name},Death\na,12,1\nb,36,0\nc,60,1\n"))
    path = cohort(write, **{name: np.arange(24) * 10, "Death": 1})
    with pytest.raises(ValueError, match="unit="):
        mw.read.clinical(path)
    assert mw.read.clinical(path, unit="weeks")["os_time"].max() == 1610
    assert mw.read.clinical(cohort(write, **{name: np.arange(24) * 100, "Death": 1}))["os_time"].max() == 2300


def test_one_endpoints_trouble_leaves_the_others(write):
    with pytest.warns(UserWarning, match="`dfs_time` and `dfs_event` are not made"):
        assert "os_time" in mw.read.clinical(write(BOTH.replace("1:Recurred", "perhaps")))
    with pytest.warns(UserWarning, match="`dfs_time` is left missing"):
        table = mw.read.clinical(write(BOTH + "A,48,0:LIVING,20,1:Recurred\n"))
    np.testing.assert_array_equal(table.loc["A", ["os_time", "dfs_time"]].astype(float), [1461, np.nan])


def test_gdcs_visits_extend_the_follow_up_of_the_living(write):
    head = ["cases.submitter_id", "demographic.vital_status", "demographic.days_to_death"]
    rows = [["a", "Dead", 50, "'--"], ["b", "Alive", "'--", 300], ["c", "Alive", "'--", 999]]
    clinical = write([[*head, "diagnoses.days_to_last_follow_up"], *rows], "clinical.tsv")
    rows = [[name, f"{name}_{day}", day] for name in "abc" for day in (900, "'--", 40)]
    visits = write(
        [[head[0], "follow_ups.submitter_id", "follow_ups.days_to_follow_up"], *rows], "visits.tsv"
    )
    rna = AnnData(pd.DataFrame(np.ones((3, 2)), list("abc"), ["G", "H"]))
    for obs in ([clinical, visits], [visits, clinical]):
        assert mw.read.tables({"rna": rna}, obs=obs).obs["os_time"].tolist() == [50, 900, 999]
    visits.rename(visits.with_name("follow_up.tsv"))
    assert mw.read.clinical(clinical)["os_time"].tolist() == [50, 900, 999]


def test_counting_some_deaths_is_not_overall_survival(write):
    path = write("id,OS_MONTHS,VITAL_STATUS\na,1,Died of Disease\nb,2,Died of Other Causes\nc,3,Living\n")
    table = mw.read.clinical(path, event_value="Died of Disease")
    assert (table["os_event"].tolist(), set(table["os_endpoint"])) == ([1, 0, 0], {"VITAL_STATUS"})


@pytest.mark.parametrize(
    ("event", "dead", "alive"),
    [
        ("Survival status (1, dead; 0, alive)", 1, 0),
        ("status (0=dead, 1=alive)", 0, 1),
        ("vital status [1: alive 2: dead]", 2, 1),
        ("death (yes=1; no=0)", 1, 0),
    ],
)
def test_a_legend_in_the_events_name_is_followed(write, event, dead, alive):
    path = write([["id", "Overall survival, days", event], ["a", 5, dead], ["b", 9, alive], ["c", 9, "NA"]])
    for options in ({}, {"event": event}, {"event": event, "event_value": dead}):
        table = mw.read.clinical(path, **options)
        np.testing.assert_array_equal(table[["os_time", "os_event"]], [[5, 1], [9, 0], [9, np.nan]])
        assert event in table and "os_endpoint" not in table


def test_legends_that_are_not_plain(write):
    def read(event):
        path = write([["id", "days", event], ["a", 5, 0], ["b", 9, 1]])
        return mw.read.clinical(path, time="days", event=event)

    assert read("censor (0=dead, 1=censored)")["os_event"].tolist() == [1, 0]
    table = read("status (1=metastasis, 0=none)")
    assert table["os_event"].tolist() == [0, 1] and "metastasis" in table["os_endpoint"].iloc[0]
    for event in ("status (0=gone, 1=alive)", "status (0=dead)", "censored (1=yes, 0=no)"):
        with pytest.raises(ValueError, match="event_value="):
            read(event)


def test_a_field_that_is_repeated_for_each_visit(write):
    fields = ["vital_status", "days_to_death", "days_to_last_followup"]
    header = ["id", *(f"patient.{at}{name}" for at in ("", "follow_ups.follow_up-2.") for name in fields)]
    rows = [["a", "alive", "NA", 10, "dead", 900, "NA"], ["b", "alive", "NA", 20, "alive", "NA", 1000]]
    table = mw.read.clinical(write([header, *rows]))
    assert table[["os_time", "os_event"]].to_numpy().tolist() == [[900, 1], [1000, 0]]


@pytest.mark.parametrize(
    "text",
    [
        "id,vital_status,days_to_death\na,deceased,50\nb,living,700\n",
        "id,Donor Vital Status,Donor Survival Time,Donor Interval Of Last Followup\n"
        "a,deceased,50,\nb,alive,700,300\n",
        "case_id,OS_days,OS_event\ndata_type,CON,BIN\na,50,1\nb,700,0\n",
        "id,time_5year,status\na,50,1\nb,700,0\n",
    ],
)
def test_one_time_for_the_dead_and_the_living(write, text):
    table = mw.read.clinical(write(text), time="time_5year" if "5year" in text else None)
    assert table[["os_time", "os_event"]].to_numpy().tolist() == [[50, 1], [700, 0]]


def test_a_plain_time_with_two_events_needs_one_named(write):
    path = write("id,time,event,vital_status\na,400,1,Alive\nb,900,0,Alive\nc,500,1,Dead\n")
    with pytest.raises(ValueError, match="'event' or of 'vital_status'"):
        mw.read.clinical(path)
    assert mw.read.clinical(path, event="vital_status")["os_event"].tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("endpoint", "text"),
    [
        ("efs", "First Event,Event Free Survival Time in Days\na,Induction Death,900\nb,None,1200"),
        ("os", "OS,Censor (alive=0; dead=1)\na,900,1\nb,1200,0"),
        (
            "os",
            "demographic_vital_status,demographic_days_to_death,diagnoses_days_to_last_follow_up\n"
            "a,Dead,900,\nb,Alive,,1200",
        ),
        ("os", "os.event,os.delay (days)\na,1,900\nb,0,1200"),
    ],
)
def test_further_portals_names_and_words(tmp_path, endpoint, text):
    (path := tmp_path / "clinical.csv").write_text(f"id,{text}\n")
    found = mw.read.clinical(path)[[f"{endpoint}_time", f"{endpoint}_event"]]
    assert found.to_numpy().tolist() == [[900, 1], [1200, 0]]
