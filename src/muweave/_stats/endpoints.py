"""Which columns of a clinical table hold an endpoint's time and its event."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from .column_names import find_column, simplified
from .columns import ENDPOINT_STEMS, ENDPOINTS

DAYS = {"days": 1.0, "weeks": 7.0, "months": 365.25 / 12, "years": 365.25}
UNIT_WORDS = {
    "days": ("days", "day", "d"),
    "weeks": ("weeks", "week", "wks", "wk"),
    "months": ("months", "month", "mths", "mos", "mon", "mo", "m"),
    "years": ("years", "year", "yrs", "yr", "y"),
}


@dataclass(frozen=True)
class Layout:
    """Names that go together, the best first. Case, spaces, punctuation and a table's affix are ignored."""

    times: tuple[str, ...]
    events: tuple[str, ...]
    deaths: tuple[str, ...] = ()  # if given, `times` is the follow-up of those still alive


def _with_units(*stems: str) -> tuple[str, ...]:
    endings = [form for unit, words in UNIT_WORDS.items() for form in (*words, f"in {unit}")]
    return tuple(stem + ending for stem in stems for ending in (*endings, ""))


def _by_stem(*stems: str) -> Layout:
    """The usual names for an endpoint, such as `DFS_MONTHS`, `DFS.time` and `t.dfs`, and their events."""
    stems = (*stems, *(f"{stem} survival" for stem in stems))
    times = [form.format(stem) for form in ("{} time", "time {}", "t {}", "{} delay", "{}") for stem in stems]
    with_unit = ("{1} of {0}", "{1} {0}", "{0} status {1}")
    further = [form.format(stem, unit) for form in with_unit for unit in DAYS for stem in stems]
    forms = ("{} event", "{} status", "{} ind", "{} indicator", "event {}", "status {}")
    events = [form.format(stem) for form in forms for stem in stems]
    events += [stems[0], *(f"{stems[0]} {word}" for word in ("censor", "censored", "cnsr"))]
    events += [f"e {stems[0]}"] if stems[0] != "os" else []  # EOS are eosinophils
    return Layout(
        (*(name for name in _with_units(*times) if name not in stems), *further, *stems), tuple(events)
    )


_VITAL = (
    *("os_event", "OS_STATUS", "Overall Survival Status", "survival_status", "vital_status", "Death", "dead"),
    *("deceased", "died", "death_event", "fustat", "donor_vital_status", "Patient's Vital Status"),
)
_OS = _by_stem(*ENDPOINT_STEMS["os"])
VISITS = ("days_to_follow_up", "days_to_last_contact")  # GDC's follow-up table, and what we make of it
# For overall survival, the first layout whose columns are all there is used.
OVERALL = (
    Layout(_with_units("os_time"), ("os_event", "OS", *_VITAL)),  # ours, Xena, TCGA-CDR
    Layout(("_OS",), ("_OS_IND",)),  # older Xena
    Layout(("OS_DAYS", "OS_MONTHS", "OS_YEARS"), _VITAL),  # cBioPortal
    Layout(  # GDC, Firehose, biotab
        times=("days_to_last_follow_up", "days_to_last_known_alive", "last_contact_days_to", *VISITS),
        events=("vital_status",),
        deaths=("days_to_death", "death_days_to"),
    ),
    Layout(("donor_interval_of_last_followup",), ("donor_vital_status",), ("donor_survival_time",)),  # ICGC
    Layout(("_TIME_TO_EVENT",), ("_EVENT",)),  # older Xena
    Layout(  # LinkedOmics, cBioPortal's web export, plain tables
        (
            *(name for name in _OS.times if name != "os"),
            *_with_units("survival", "survival_time", "futime", "follow_up", "follow_up_time"),
            *("OS", *_with_units("time")),
        ),
        (*_VITAL, *_OS.events, "survival_event", "event", "status", "censor"),
    ),
)
_OTHERS = {prefix: _by_stem(*stems) for prefix, stems in ENDPOINT_STEMS.items() if prefix != "os"}
_OTHERS["rfs"] = Layout((*_OTHERS["rfs"].times, "_RFS"), (*_OTHERS["rfs"].events, "_RFS_IND"))  # older Xena
_OTHERS["efs"] = Layout(_OTHERS["efs"].times, (*_OTHERS["efs"].events, "First Event"))  # TARGET
SURVIVAL_NAMES = frozenset(
    simplified(name) for layout in OVERALL for name in (*layout.times, *layout.events, *layout.deaths)
)
_NOT_DEATH = re.compile("relaps|recur|progress|metasta|free|specific|failure", re.IGNORECASE)


def pair(columns: Iterable[str], layout: Layout) -> tuple[str, str] | None:
    """The time and the event. A bare name such as `PFS` is the one that no other column is."""
    columns = list(columns)
    time = find_column(columns, layout.times)
    event = find_column([name for name in columns if name != time], layout.events)
    return (time, event) if time and event else None


def other_endpoints(columns: Iterable[str]) -> dict[str, tuple[str, str]]:
    """The time and event of each endpoint but overall survival, by its prefix."""
    columns = list(columns)
    found = {prefix: both for prefix, layout in _OTHERS.items() if (both := pair(columns, layout))}
    taken = {name for both in found.values() for name in both}
    for name in columns:  # cBioPortal takes any prefix that has both endings
        stem = name.removesuffix("_MONTHS")
        is_new = name not in taken and simplified(name) not in SURVIVAL_NAMES
        if stem != name and f"{stem}_STATUS" in columns and is_new:
            found.setdefault(stem.lower(), (name, f"{stem}_STATUS"))
    return found


def endpoint_of(name: str) -> str | None:
    """The prefix of the endpoint that a column's name states, if it states one."""
    for prefix, layout in {"os": Layout(_OS.times, (*_OS.events, *_VITAL)), **_OTHERS}.items():
        if find_column([name], [*layout.times, *layout.events]):
            return prefix
    return None


def names_another_endpoint(name: str) -> bool:
    """Whether a column's name says that it is about something other than death."""
    return endpoint_of(name) not in (None, "os") or bool(_NOT_DEATH.search(name))


def partner(columns: Iterable[str], name: str, role: str) -> str | None:
    """The column of `role` ("times" or "events") that belongs to the same endpoint as the column `name`."""
    columns = [column for column in columns if column != name]
    prefix = endpoint_of(name)
    if prefix in _OTHERS:
        return find_column(columns, getattr(_OTHERS[prefix], role))
    stem = re.sub(f"({'|'.join(DAYS)}|time|status|event)+$", "", simplified(name))
    if prefix is None and stem and (own := find_column(columns, getattr(_by_stem(stem), role))):
        return own
    # A column of overall survival goes with an unknown one only if it has no partner of its own.
    is_overall = prefix == "os" or simplified(name) in SURVIVAL_NAMES
    if not is_overall and (_NOT_DEATH.search(name) or any(pair(columns, layout) for layout in OVERALL)):
        return None
    own_layouts = sorted(OVERALL, key=lambda layout: not find_column([name], [*layout.times, *layout.events]))
    usable = [layout for layout in own_layouts if role == "events" or not layout.deaths]
    return next(filter(None, (find_column(columns, getattr(layout, role)) for layout in usable)), None)


def endpoint_name(time: str, event: str) -> tuple[str | None, str]:
    """The prefix, if it is a known one, and the name of the endpoint that two columns make."""
    of_time, of_event = endpoint_of(time), endpoint_of(event)
    # Disease-specific survival has the times of overall survival, and a vital status can give the cause.
    of_deaths = {of_time, of_event} == {"os", "dss"} and (of_time == "os" or "vital" in event.lower())
    if of_time and of_event and of_time != of_event and not of_deaths:
        raise ValueError(
            f"{time!r} is a time of {ENDPOINTS[of_time].lower()}, and {event!r} is the event of "
            f"{ENDPOINTS[of_event].lower()}. Give a time and an event of one endpoint."
        )
    if prefix := next((prefix for prefix in (of_time, of_event) if prefix in _OTHERS), None):
        return prefix, ENDPOINTS[prefix]
    if hinted := next((name for name in (time, event) if _NOT_DEATH.search(name)), None):
        return None, hinted
    if of_time or of_event or simplified(time) in SURVIVAL_NAMES:
        return "os", ENDPOINTS["os"]
    return None, time
