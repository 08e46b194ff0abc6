import numpy as np
import pandas as pd
import pytest

import muweave as mw


@pytest.fixture
def data(patients):
    rng = np.random.default_rng(0)
    times = {f"{name}_time": rng.integers(1, 3000, 60) for name in ("os", "dfs")}
    events = {f"{name}_event": rng.integers(0, 2, 60) for name in ("os", "dfs")}
    return patients(arm=["a", "b", "c"] * 20, **times, **events)


def survival(data, groupby="arm", **options):
    mw.tl.survival(data, groupby, n_permutations=9, **options)
    return data.uns[f"{groupby}_survival"]


@pytest.mark.parametrize(
    ("time", "event"),
    [("dfs_time", "dfs_event"), ("DFS_MONTHS", "DFS_STATUS"), ("DFS.time", "DFS"), ("ttf_days", "ttf_event")],
)
def test_a_time_takes_its_own_event(data, time, event):
    data.obs = data.obs.rename(columns={"dfs_time": time, "dfs_event": event})
    for named in ({"time": time}, {"event": event}):
        result = survival(data, **named)
        assert (result["params"]["time"], result["params"]["event"]) == (time, event)
        assert result["n_events"] == data.obs[event].sum() != data.obs["os_event"].sum()
        assert result["endpoint"] == (time if "ttf" in time else "Disease-free survival")
        assert "verall" not in mw.pl.kaplan_meier(data, "arm").get_ylabel()


@pytest.mark.parametrize("time", ["dfs_time", "time_to_relapse", "ttp"])
def test_another_endpoints_event_is_never_borrowed(data, time):
    data.obs = data.obs.drop(columns="dfs_event").rename(columns={"dfs_time": time})
    with pytest.raises(ValueError, match="`event=`"):
        survival(data, time=time)


def test_columns_of_two_endpoints_are_refused(data):
    with pytest.raises(ValueError, match="one endpoint"):
        survival(data, time="dfs_time", event="os_event")


def test_overall_survival_in_another_unit_keeps_its_event(data):
    data.obs["followed"] = (data.obs["os_time"] / 30).round(1)
    assert survival(data, time="followed")["params"]["event"] == "os_event"


def test_the_readers_name_for_the_usual_columns_is_kept(data):
    data.obs["os_endpoint"] = "Relapse-free survival"
    assert survival(data)["endpoint"] == "Relapse-free survival"
    assert mw.pl.kaplan_meier(data, "arm").get_ylabel() == "Relapse-free survival"
    data.obs["OS_MONTHS"] = data.obs["dfs_time"]
    with pytest.raises(ValueError, match="`event=`"):
        survival(data, time="OS_MONTHS")
    data.obs.loc["p0", "os_endpoint"] = None
    with pytest.raises(ValueError, match="mixes the endpoints"):
        survival(data)


@pytest.mark.parametrize("column", ["arm", "pathology"])
@pytest.mark.parametrize("word", ["NA", "Unknown", "null", "-", "Pending"])
def test_any_word_is_a_group_but_a_portals_marker_is_none(data, column, word):
    data.obs[column] = ["a", word, "[Not Available]", "'--", "b", "#N/A"] * 10
    assert survival(data, column)["groups"]["n"].to_dict() == {"a": 10, word: 10, "b": 10}
    data.obs["age"] = np.arange(60) + 0.5
    mw.tl.clinical(data, column, variables="age", n_permutations=9)
    assert data.uns[f"{column}_clinical"]["n_used"].item() == 30


def test_north_america_is_a_level_of_a_covariate(data):
    data.obs["region"] = np.repeat(["EU", "NA", "APAC"], 20)
    assert "NA" in survival(data, covariates="region")["hazards"]["level"].tolist()


def test_groups_sort_as_people_count_unless_the_user_chose(data):
    data.obs["arm"] = ["C10", "C2", "C1"] * 20
    assert list(survival(data)["groups"].index) == ["C1", "C2", "C10"]
    data.obs["arm"] = pd.Categorical(data.obs["arm"], ["C2", "C10", "C1"])
    assert list(survival(data)["groups"].index) == ["C2", "C10", "C1"]


@pytest.mark.parametrize("name", ["status (0=dead, 1=alive)", "Survived 5y"])
def test_a_column_whose_name_says_that_1_is_alive_is_refused(data, name):
    data.obs[name] = 1 - data.obs.pop("os_event")
    with pytest.raises(ValueError, match="1 minus"):
        survival(data, time="os_time", event=name)


def test_the_word_decides_over_its_code(data):
    dead = data.obs["os_event"] == 1
    data.obs["os_event"] = np.where(dead, "0:DECEASED", "1:LIVING")
    assert survival(data)["n_events"] == dead.sum() != (~dead).sum()
