"""Each endpoint of a clinical table, as a time in days and an event of 0 or 1."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from .._log import logger, some, warn
from .._stats.column_names import find_column, simplified
from .._stats.columns import parse_event, parse_time, speaks_of_relapse
from .._stats.endpoints import (
    DAYS,
    OVERALL,
    UNIT_WORDS,
    VISITS,
    Layout,
    endpoint_name,
    endpoint_of,
    other_endpoints,
    pair,
    partner,
)
from ._legends import spelled_out

LAST_CONTACT = VISITS[-1]
_HORIZON = re.compile(r"(?<![a-z\d])\d+[-_ ]?[a-z]+")


@dataclass(frozen=True)
class Choice:
    """What the user said of the endpoint for `os_time` and `os_event`."""

    time: str | None = None
    event: str | None = None
    unit: str | None = None
    event_value: object = None


def survival(table: pd.DataFrame, choice: Choice, *, required: bool) -> pd.DataFrame:
    """`os_time` and `os_event` for each row, and such a pair for each other endpoint that the table has.

    An endpoint that cannot be read is left out with a warning. If `required`, the first one is an error.
    """
    result, unit = table[[]].copy(), None
    table, plain = spelled_out(table, use_words=choice.event_value is None)
    choice = replace(choice, event=plain.get(choice.event, choice.event))
    if visits := find_column(table, VISITS):
        last = _latest(table, VISITS).groupby(level=0).transform("max")
        table = table.assign(**{visits: last})
        result[LAST_CONTACT] = last
    others = other_endpoints(table.columns)
    try:
        chosen, unit = _chosen(table, choice, quiet=bool(others or visits))
        result = pd.concat([chosen, result], axis=1)
    except ValueError as error:
        if required:
            raise
        warn(f"Survival is not read. {error}")
    for prefix, (time, event) in others.items():
        own = choice if time == choice.time or event == choice.event else Choice()
        try:
            status = _events(table[event], prefix, own.event_value)
            days = _days(table, time, own.unit or _stated_unit(table, time) or unit)
        except ValueError as error:
            warn(f"`{prefix}_time` and `{prefix}_event` are not made. {error}")
        else:
            result[f"{prefix}_time"], result[f"{prefix}_event"] = days, status
    return result


def _chosen(table: pd.DataFrame, choice: Choice, *, quiet: bool) -> tuple[pd.DataFrame, str | None]:
    """`os_time`, `os_event` and perhaps `os_endpoint`; and the user's unit, if the table states none."""
    time, event = choice.time, choice.event
    if time and any(find_column([time], own.deaths) and find_column(table, own.times) for own in OVERALL):
        time = None  # days to death are the time of the dead alone
    for layout in [own for own in OVERALL if own.deaths or not choice.time] if not time else ():
        deaths, status = find_column(table, layout.deaths), find_column(table, layout.events)
        if deaths and (status or find_column(table, layout.times)):
            if not event or endpoint_name(deaths, event)[0] == "os" or event == status:
                return _from_death_and_contact(table, layout, deaths, event or status, choice), None
        elif (both := pair(table, layout)) and event in (None, both[1]):
            if not event:
                _require_own_event(table, *both)
            time, event = both
            break
    if time or event:
        time, event = (
            time or partner(table, str(event), "times"),
            event or partner(table, str(time), "events"),
        )
        if not (time and event) or time == event:
            raise ValueError(
                f"Name both `time=` and `event=`, of one endpoint. The columns are {some(table.columns, 30)}."
            )
    else:
        hints = [name for name in table if re.search("surviv|vital|death|^os($|[^a-z])", name.lower())]
        if hints and not quiet:
            warn(
                f"Found no pair of survival columns beside {some(hints)}. "
                "Name them in `mw.read.clinical(path, time=..., event=...)`."
            )
        return table[[]], None
    prefix, name = endpoint_name(time, event)
    if prefix == "os" and speaks_of_relapse(table[event]):
        prefix, name = None, event
    logger.info("%s is read from %r and %r.", name, time, event)
    status, stated = _events(table[event], prefix, choice.event_value), _stated_unit(table, time)
    if prefix == "os" and choice.event_value is not None and _censors_deaths(table[event], status):
        prefix, name = None, event
    result = pd.DataFrame({"os_time": _days(table, time, choice.unit or stated), "os_event": status})
    if prefix != "os":
        result["os_endpoint"] = pd.Categorical([name] * len(result))
    return result, None if stated else choice.unit


def _require_own_event(table: pd.DataFrame, time: str, status: str) -> None:
    """Refuse a plain `time` whose plain `event` is not the vital status: it could be the time of either."""
    own = find_column(table, ["event", "status"])
    if simplified(time).startswith("time") and not endpoint_of(time) and own not in (None, status):
        try:
            differ = (parse_event(table[own]) - parse_event(table[status])).abs().max() > 0
        except ValueError:  # then one of them is no event
            return
        if differ:
            raise ValueError(
                f"{time!r} could be the time of {own!r} or of {status!r}, which differ. Name its event in "
                "`mw.read.clinical(path, event=...)`."
            )


def _censors_deaths(column: pd.Series, status: pd.Series) -> bool:
    """Whether the user counts only some deaths, such as "Died of Disease", as events."""
    words = column[status == 0].astype(str)
    return bool(words.str.contains("^(?:1:)?(?:died|dead|deceased)", case=False).any())


def with_last_contact(obs: pd.DataFrame, days: pd.Series) -> pd.DataFrame:
    """Follow the living up to their last visit, which GDC keeps in a table of its own."""
    if not {"os_time", "os_event"} <= set(obs.columns) or "os_endpoint" in obs:
        return obs
    latest = np.fmax(obs["os_time"], days.reindex(obs.index))
    return obs.assign(os_time=obs["os_time"].mask(obs["os_event"] == 0, latest))


def report_gaps(obs: pd.DataFrame, source: str) -> None:
    """Count the patients with no time. If they are most of the living or of the dead, warn of bias."""
    for event, who in [(0, "living"), (1, "dead")] if {"os_time", "os_event"} <= set(obs.columns) else []:
        lacking = obs["os_time"][obs["os_event"] == event].isna()
        message = f"{source} gives no survival time for {lacking.sum()} of {len(lacking)} {who} patients."
        if lacking.sum() > max(len(lacking) / 2, 2):
            warn(f"{message} Survival curves would be biased: add their follow-up (GDC: follow_up.tsv).")
        elif lacking.any():
            logger.info(message)


def _events(column: pd.Series, endpoint: str | None, event_value: object) -> pd.Series:
    try:
        return parse_event(column, endpoint, event_value)
    except ValueError as error:
        raise ValueError(
            f"{error} `mw.read.clinical` takes other columns as `time=` and `event=`, and the values that "
            "mean the event as `event_value=`."
        ) from None


def _repeats(table: pd.DataFrame, names: Iterable[str]) -> list[str]:
    """Every column by these names. GDC and Firehose repeat a field for each diagnosis and each visit."""
    wanted = set(map(simplified, names))
    return [name for name in table if {simplified(name), simplified(name.rpartition(".")[2])} & wanted]


def _latest(table: pd.DataFrame, names: Iterable[str]) -> pd.Series:
    days = {name: parse_time(table[name]) for name in _repeats(table, names)}
    return pd.DataFrame(days, table.index, dtype=float).max(axis=1)


def _from_death_and_contact(
    table: pd.DataFrame, layout: Layout, deaths: str, events: str | None, choice: Choice
) -> pd.DataFrame:
    """Days to death for the dead, and to the last contact for the living."""
    contacts = _repeats(table, layout.times)
    logger.info("Survival is read from %s.", some([deaths, *contacts, *filter(None, [events])]))
    died, seen = _latest(table, layout.deaths), _latest(table, layout.times)
    if events:
        reports = [events] if choice.event else _repeats(table, layout.events)
        states = {name: _events(table[name], "os", choice.event_value) for name in reports}
        status = pd.DataFrame(states).max(axis=1)
    else:
        status = pd.Series(np.where(seen.notna(), 0.0, np.nan), table.index).mask(died.notna())
    if "survival" in deaths.lower() or not contacts:  # then it is the living's time too, as in ICGC's tables
        seen, died = np.fmax(seen, died), died.where(status == 1)
    if (conflict := (status == 0) & died.notna()).any():
        names = table.index[conflict].unique()
        warn(f"Survival is left missing for {some(names)}: alive, with a day of death.")
    status = status.mask(died.notna(), 1.0)
    result = pd.DataFrame({"os_time": died.where(status == 1, seen).astype(float), "os_event": status})
    return result.mask(conflict, axis=0)


def _stated_unit(table: pd.DataFrame, time: str) -> str | None:
    """The unit in the column's name, or in a column such as Xena's `OS.unit`."""
    # "5-year" and "10y" say how long patients were followed, and not in which unit.
    name, words = simplified(time), re.findall("[a-z]+", _HORIZON.sub(" ", time.lower()))
    for unit, forms in UNIT_WORDS.items():
        if unit[:-1] in "".join(words) or (len(words) > 1 and words[-1] in forms):
            return unit
    if not (column := find_column(table, [f"{name}unit", f"{name.removesuffix('time')}unit"])):
        return None
    stated = {str(word).lower().removesuffix("s") + "s" for word in table[column].dropna()}
    if len(stated) > 1 or not stated <= set(DAYS):
        raise ValueError(
            f"Column {column!r} gives the units {some(sorted(stated))}. Use one of {some(DAYS)}."
        )
    return stated.pop() if stated else None


def _days(table: pd.DataFrame, time: str, unit: str | None) -> pd.Series:
    """A column in days. Without a unit, its values must be too large for months."""
    times = parse_time(table[time])
    known = times.dropna()
    whole = (known % 1 == 0).all()
    # No cohort is followed for 50 years, and one that is followed for 30 does not count in whole months.
    if unit is None and len(known) and known.max() < (365 if whole else 600):
        raise ValueError(
            f"{time!r} has no unit, and its values, up to {known.max():g}, could be days, months or years. "
            "Pass `unit=` to `mw.read.clinical`, or put the unit in the column's name."
        )
    return times * DAYS[unit or "days"]
