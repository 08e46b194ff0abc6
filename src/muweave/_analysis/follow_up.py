"""Patients' follow-up, read from `.obs`, for `tl.survival` and its figures."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from .._checks import listed, number
from .._data import Dataset
from .._data.records import given
from .._log import logger, some
from .._stats.columns import parse_event, parse_time
from .._stats.curves import FollowUp
from .._stats.endpoints import DAYS
from .clinical import (
    FEW_VALUES,
    is_free_text,
    is_numbered,
    named_variables,
    numbered,
    patient_groups,
    survival_params,
    variable,
)
from .endpoints import Endpoint, endpoint
from .one_feature import as_variable
from .replicates import require_replicates

_MOST_CALLS = 5  # a feature with no more values than this holds mutations or copy number calls


@dataclass(frozen=True)
class Design:
    """The arguments that decide who is followed, for how long, and whom they are compared with."""

    endpoint: Endpoint
    max_time: float | None
    entry: str | None
    strata: list[str]
    quantities: list[str]

    def params(self) -> dict:
        """As they are stored."""
        named = {"entry": self.entry, "strata": self.strata or None, "quantities": self.quantities or None}
        return given(
            {"time": self.endpoint.time, "event": self.endpoint.event, "max_time": self.max_time} | named
        )


def require_name(groupby: object) -> None:
    """Refuse a column that was passed in place of its name."""
    if not isinstance(groupby, Hashable):
        raise ValueError(
            f"Give the name of a column of `.obs` or of a feature, not a {type(groupby).__name__}."
        )


def figure_design(
    dataset: Dataset, groupby: str, time: str | None, event: str | None, **own: object
) -> tuple[Design, dict]:
    """A figure's design and all its arguments: its `own`, or else those of `tl.survival` on that endpoint.

    If that has not run, the last call on another endpoint lends the arguments that hold no time.
    """
    require_name(groupby)
    last = survival_params(dataset, groupby)
    if time in (None, last.get("time")) and event in (None, last.get("event")):
        time, event = last.get("time"), last.get("event")
    shown = endpoint(dataset, time, event)
    calls = (last, survival_params(dataset, groupby, shown.part))
    timeless = {
        name: last[name] for name in ("covariates", "quantities", "strata", "reference") if name in last
    }
    same = (call for call in calls if (call.get("time"), call.get("event")) == (shown.time, shown.event))
    params = next(same, timeless) | given(own)
    strata, quantities = listed(params.get("strata")), listed(params.get("quantities"))
    return Design(shown, params.get("max_time"), params.get("entry") or None, strata, quantities), params


@dataclass(frozen=True)
class Cohort:
    """The patients who have all that the design needs: their follow-up, and their rows in the object.

    If the predictor is a `score`, the groups are the patients below and above its `cutoff`.
    """

    follow_up: FollowUp
    groups: list[str]
    rows: np.ndarray
    groupby: str
    design: Design
    score: np.ndarray | None = None
    cutoff: float | None = None

    @property
    def year(self) -> float | None:
        """A year in the unit of the times, if that is known."""
        unit = self.design.endpoint.unit
        return DAYS["years"] / DAYS[unit] if unit else None

    def terms(self, dataset: Dataset, covariates: str | Iterable[str]) -> dict[str, pd.Series]:
        """The predictor and then the covariates, for a Cox model."""
        groups = pd.Categorical.from_codes(self.follow_up.group, self.groups)
        terms = {self.groupby: pd.Series(groups if self.score is None else self.score)}
        for name in listed(covariates):
            values = self._covariate(dataset, name).iloc[self.rows].reset_index(drop=True)
            if name == self.groupby or values.nunique() < 2:
                raise ValueError(f"The covariate {name!r} does not vary within the groups. Leave it out.")
            if self.design.strata and not _varies_within(values, self.follow_up.stratum):
                raise ValueError(f"The covariate {name!r} does not vary within the strata. Leave it out.")
            if values.nunique() > FEW_VALUES and is_free_text(values):
                raise ValueError(
                    f"The covariate {name!r} has {values.nunique()} categories, such as "
                    f"{some(values.cat.categories[::-1], 3)}. Make it numbers, or merge categories."
                )
            terms[name] = values
        return terms

    def _covariate(self, dataset: Dataset, name: str) -> pd.Series:
        if (values := as_variable(dataset, name)) is not None:
            return values
        column = dataset.column(name)
        is_indicator = column.dtype.kind in "iuf" and column.dropna().isin([0, 1]).all()
        return named_variables(dataset, name, [name] if is_indicator else self.design.quantities)[name]


def _varies_within(values: pd.Series, strata: np.ndarray | None) -> bool:
    return bool(values.groupby(strata).nunique().max() > 1)


def _predictor(dataset: Dataset, name: str, *, quantity: bool) -> pd.Series:
    """Groups as a categorical, or a score as floats."""
    if (values := as_variable(dataset, name)) is not None:
        return values if quantity or values.nunique() > _MOST_CALLS else numbered(values)
    # Through a dataset of its own, or the ledger would take the groups' names for data.
    column = Dataset(dataset.data).column(name)
    if column.dtype.kind in "iuf" and column.nunique() > FEW_VALUES:
        quantity = quantity or not is_numbered(name, column.astype(float), as_groups=True)
    return variable(dataset, name, quantity=True) if quantity else pd.Series(patient_groups(dataset, name))


def _strata(dataset: Dataset, names: list[str]) -> np.ndarray:
    """A number for each combination of the columns' values, or NaN."""
    table = pd.DataFrame({name: variable(dataset, name) for name in names})
    for name, values in table.items():
        if values.dtype.kind == "f" and values.nunique() > FEW_VALUES and (values.dropna() % 1).any():
            raise ValueError(f"`strata` takes categories, and {name!r} is a quantity. Make it a covariate.")
    return table.groupby(names, observed=True).ngroup().to_numpy(np.float64)


def cohort(dataset: Dataset, groupby: str, design: Design) -> Cohort:
    """Read follow-up, censored at `max_time`. Patients with a missing value or negative time are left out."""
    time, event = design.endpoint.time, design.endpoint.event
    require_replicates(dataset, time)
    predictor = _predictor(dataset, groupby, quantity=groupby in design.quantities)
    happened = parse_event(dataset.column(event), design.endpoint.prefix).to_numpy()
    length = parse_time(dataset.column(time)).to_numpy()
    cap = np.inf if design.max_time in (None, np.inf) else number("max_time", design.max_time)
    lacks = {groupby: predictor.isna().to_numpy(), time: ~(length >= 0), event: np.isnan(happened)}
    _require_times_of_both(happened[~lacks[groupby]], np.isnan(length)[~lacks[groupby]], time)
    entry = stratum = None
    if design.entry:
        entry = parse_time(dataset.column(design.entry)).to_numpy()
        if (late := (entry > length) & (length >= 0)).any():
            raise ValueError(
                f"{late.sum()} patients enter after their follow-up ends: {some(dataset.obs_names[late])}. "
                f"{design.entry!r} and {time!r} must count from the same day, in the same unit."
            )
        lacks[design.entry] = ~(entry < np.minimum(length, cap))
    if design.strata:
        stratum = _strata(dataset, design.strata)
        lacks["strata"] = np.isnan(stratum) | lacks.get("strata", False)
        stratum = np.nan_to_num(stratum).astype(int)
    rows = np.flatnonzero(~np.any(list(lacks.values()), axis=0))
    if not len(rows):
        raise ValueError(f"No patient has all of {some(lacks, 10)}. Check these columns.")
    if len(rows) < dataset.n_obs:
        reasons = ", ".join(f"{lack.sum()} for {name!r}" for name, lack in lacks.items() if lack.any())
        logger.info("Left out %d of %d patients: %s.", dataset.n_obs - len(rows), dataset.n_obs, reasons)
    observed = (happened == 1) & (length <= cap)
    data = FollowUp(np.minimum(length, cap), observed, np.zeros(len(length), int), entry, stratum).take(rows)
    predictor, score, cutoff = predictor.iloc[rows], None, None
    if not isinstance(predictor.dtype, pd.CategoricalDtype):
        score, cutoff = predictor.to_numpy(), float(predictor.median())
        is_high = score > cutoff if cutoff < score.max() else score >= cutoff
        predictor = pd.Series(pd.Categorical.from_codes(is_high.astype(int), ["Low", "High"]))
    kept, group = np.unique(predictor.cat.codes, return_inverse=True)
    names = list(predictor.cat.categories[kept])
    return Cohort(replace(data, group=group), names, rows, groupby, design, score, cutoff)


def _require_times_of_both(happened: np.ndarray, lacking: np.ndarray, time: str) -> None:
    """Refuse times that only those with the event have, or only those without, as days to death are."""
    counts = [(lacking[happened == event].sum(), (happened == event).sum()) for event in (0, 1)]
    for (n_lacking, n), (of_others, others), who in zip(
        counts, counts[::-1], ("without", "with"), strict=True
    ):
        if n_lacking > 2 and others and n_lacking / n - of_others / others > 0.5:
            raise ValueError(
                f"{time!r} is missing for {n_lacking} of the {n} patients {who} the event, but known for "
                "most others, so survival curves would be wrong. Name a `time=` that all have: for the "
                "living, that of the last contact, which GDC keeps in follow_up.tsv."
            )


def require_comparison(patients: Cohort) -> None:
    """Refuse a cohort in which survival cannot be compared."""
    data = patients.follow_up
    if len(patients.groups) < 2:
        raise ValueError(
            f"Comparing survival takes two groups, and the patients with follow-up all have one value of "
            f"{patients.groupby!r}."
        )
    if not data.event.any():
        raise ValueError(
            f"There are no events among the {len(patients.rows)} patients, so survival cannot be compared. "
            f"Check the column {patients.design.endpoint.event!r}, and `max_time` if you set it."
        )
    predictor = pd.Series(data.group if patients.score is None else patients.score)
    if patients.design.strata and not _varies_within(predictor, data.stratum):
        raise ValueError(
            f"{patients.groupby!r} does not vary within the strata {some(patients.design.strata)}, so nobody "
            "is left to compare with. Choose other `strata`."
        )
