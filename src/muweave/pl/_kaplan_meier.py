"""Kaplan-Meier curves with their number-at-risk table."""

from collections.abc import Iterable
from dataclasses import replace
from typing import cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import Locator, MaxNLocator, MultipleLocator
from matplotlib.transforms import offset_copy

from .._analysis.endpoints import Endpoint
from .._analysis.follow_up import Cohort, cohort, figure_design
from .._checks import listed, one_of
from .._data import Data, Dataset
from .._data.colors import palette
from .._data.ledger import current
from .._log import warn
from .._stats import curves
from .._stats.endpoints import DAYS
from .._stats.logrank import logrank
from .._stats.permutation import FEWEST_EXPECTED
from .._stats.survival import overall_test
from ._format import endpoint_label, fitted, group_colors, height, label, number_text, verdict_text
from ._panel import Inset, finish, font, inset, is_small, legend_style
from ._style import axes, legend

_MOST_BANDS = 3
_ROW = 1.35  # a row of the table, in sizes of its type


def kaplan_meier(
    mdata: Data,
    groupby: str,
    *,
    time: str | None = None,
    event: str | None = None,
    max_time: float | None = None,
    entry: str | None = None,
    strata: str | Iterable[str] | None = None,
    unit: str | None = None,
    bands: bool | None = None,
    at_risk: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw each group's survival curve, with censor marks, the number at risk and the log-rank p-value.

    The p-value is the permutation one of :func:`muweave.tl.survival`, and always belongs to the curves that
    are shown: it is computed here unless that function stored it for the same data. Where permutations
    give only a bound, the asymptotic p-value is shown, and marked so.

    Parameters
    ----------
    mdata
        A MuData or an AnnData.
    groupby
        The column of `.obs` with the groups; or a score or a feature, which is divided at its median.
    time, event, max_time, entry, strata
        As in :func:`muweave.tl.survival`. By default those of its last call on `groupby`, or of its last call
        on the endpoint that you name. `max_time` is in the time column's own unit, whatever `unit` is shown.
        `np.inf`, `""` and `[]` lift a stored cap, entry and strata.
    unit
        Show "days", "weeks", "months" or "years". The time column is taken to be in days, unless its name
        gives another unit. By default `os_time`, `dfs_time` and their kin get a fitting unit, and any other
        column is shown as it is.
    bands
        Whether to draw 95% confidence bands. By default for up to three groups, since more hide the curves.
    at_risk
        Whether to add the table. It takes its room from the bottom of `ax`, and in a small panel it is also
        the legend.
    ax
        The axes to draw on.

    Returns
    -------
    The axes with the curves.

    Examples
    --------
    >>> cohort = mw.datasets.simulate_cohort(100)
    >>> ax = mw.pl.kaplan_meier(cohort, "truth", unit="months")
    """
    dataset = Dataset(mdata)
    design, _ = figure_design(dataset, groupby, time, event, max_time=max_time, entry=entry, strata=strata)
    patients = cohort(dataset, groupby, design)
    data, n_groups = patients.follow_up, len(patients.groups)
    scale, x_label, locator = _time_axis(design.endpoint, unit, data.time.max())
    if unit and max_time and scale < 1:
        longest = cohort(dataset, groupby, replace(design, max_time=None)).follow_up.time.max()
        if max_time <= longest * scale:
            warn(
                f"`max_time` is in the unit of {design.endpoint.time!r}, not in {unit}. "
                f"For {max_time:g} {unit}, pass `max_time={max_time / scale:.0f}`."
            )
    tones, title = _colors(dataset, patients), label(dataset, groupby)
    if patients.cutoff is not None:
        title += f"\n(median {number_text(patients.cutoff, 3)})"
    verdict = _verdict(dataset, patients)

    own_figure = ax is None
    ax = axes(ax, (5, 3.3 + at_risk * (12 * n_groups + 25) / 72))
    end, parts = data.time.max() * scale or 1, [data.of(group) for group in range(n_groups)]
    entries, lowest = {}, 1.0
    for part, (name, tone) in zip(parts, tones.items(), strict=True):
        curve = curves.kaplan_meier(part.time, part.event, part.entry)
        curve = replace(curve, time=curve.time * scale)
        _draw(ax, curve, tone, bands=n_groups <= _MOST_BANDS if bands is None else bands)
        entries[name] = Line2D([], [], color=tone, lw=2)
        lowest = min(lowest, curve.survival[curve.time < end / 2].min(initial=1))
    ticks = np.asarray(locator.tick_values(0, end))
    ticks = ticks[(ticks >= 0) & (ticks <= end * 1.01)]
    ticks = ticks[:: 2 if is_small(ax) and len(ticks) * len(f"{max(end, len(data.time)):.0f}") > 28 else 1]
    ax.set_xticks(ticks)
    ax.set(xlim=(-0.04 * end, 1.03 * end), ylim=(-0.02, 1.03), xlabel=x_label)
    ax.set_ylabel(endpoint_label(design.endpoint, 24 if is_small(ax) else 36))
    x, y, ha, va = (0.04, 0.03, "left", "bottom") if lowest > 0.2 else (0.99, 0.99, "right", "top")
    backing = {"fc": "white", "ec": "none", "alpha": 0.7, "pad": 1}
    verdict = verdict.replace(" (", "\n(") if is_small(ax) else verdict
    ax.text(x, y, verdict, transform=ax.transAxes, ha=ha, va=va, fontsize=font(ax), bbox=backing)
    heading = "Number at risk"
    if at_risk and is_small(ax):
        heading += " by " + title.replace("\n", " ")
    else:
        legend(ax, entries, title=title, **legend_style(ax))
    table = None
    if at_risk:
        # The tolerances keep those who end exactly on a tick, and those who enter exactly at 0.
        when = ticks / scale * (1 - 1e-12)
        counts = [
            curves.at_risk(part.time, when, None if part.entry is None else part.entry - (part.entry == 0))
            for part in parts
        ]
        table = _table(ax, ticks, counts, tones, heading)
    return finish(ax, own_figure=own_figure, also=table)


def _colors(dataset: Dataset, patients: Cohort) -> dict[str, str]:
    if patients.score is None and dataset.has_column(patients.groupby):
        return group_colors(dataset, patients.groupby, patients.groups)
    return dict(zip(patients.groups, palette(len(patients.groups)), strict=True))


def _time_axis(endpoint: Endpoint, unit: str | None, longest: float) -> tuple[float, str, Locator]:
    """The factor from the column's values to those shown, the axis label, and where its ticks go."""
    rounded = MaxNLocator(7, steps=[1, 2, 3, 5, 10])
    if unit is None and endpoint.unit == "days" and "day" not in endpoint.time.lower():
        # Shorter times may be a user's own, in any unit.
        unit = "years" if longest > 4 * 365 else "months" if longest > 365 else None
    elif unit is None:
        unit = endpoint.unit
    if unit is None:
        return 1.0, "Time", rounded
    one_of("unit", unit, DAYS)
    scale = DAYS[endpoint.unit or "days"] / DAYS[unit]
    steps = (3, 6, 12, 24, 36, 60) if unit == "months" else ()
    step = next((step for step in steps if 2.5 * step < longest * scale < 7 * step), None)
    return scale, f"Time ({unit})", MultipleLocator(step) if step else rounded


def _verdict(dataset: Dataset, patients: Cohort) -> str:
    data, params = patients.follow_up, patients.design.params()
    if len(patients.groups) < 2 or not data.event.any():
        return "" if data.event.any() else "No events"
    name = "Stratified log-rank" if patients.design.strata else "Log-rank"
    test = logrank(data)
    asymptotic = test.pvalue if test.expected.min() >= FEWEST_EXPECTED else None
    for part in ("survival", patients.design.endpoint.part) if patients.score is None else ():
        stored = current(dataset, patients.groupby, part)
        if (
            stored
            and all(
                stored["params"].get(key) == params.get(key) for key in ("time", "event", "max_time", "entry")
            )
            and listed(stored["params"].get("strata")) == patients.design.strata
        ):
            return verdict_text(name, stored["pvalue"], stored["is_bound"], asymptotic)
    drawn = overall_test(data, None, np.random.default_rng(0))
    return verdict_text(name, drawn.pvalue, drawn.is_bound, asymptotic)


def _draw(ax: Axes, curve: curves.Curve, tone: str, *, bands: bool) -> None:
    time = np.append(0, curve.time)
    ax.step(time, np.append(1, curve.survival), where="post", color=tone, lw=1 if is_small(ax) else 1.5)
    # Marks that would print on top of each other are drawn once.
    marks = np.column_stack([curve.time, curve.survival])[curve.censored]
    marks = marks[np.unique((2000 * marks[:, 0] / (time[-1] or 1)).round(), return_index=True)[1]]
    size = 3 if is_small(ax) or len(marks) > 100 else 5
    ax.plot(*marks.T, ls="", marker="|", ms=size, mew=0.16 * size, color=tone)
    if bands:
        lower, upper = np.append(1, curve.lower), np.append(1, curve.upper)
        # The last finite limits hold until survival reaches 0.
        if np.isnan(lower[-1]):
            lower[-1], upper[-1] = lower[-2], upper[-2]
        ax.fill_between(
            time, lower, upper, step="post", color=tone, alpha=0.13, lw=0, rasterized=len(time) > 5000
        )


def _table(
    above: Axes, ticks: np.ndarray, counts: list[np.ndarray], tones: dict[str, str], heading: str
) -> Axes:
    """New axes that take the bottom of those `above`, and share their x axis."""
    size = min(font(above, 8.5), max(3, 0.45 * height(above) / (_ROW * len(tones))))
    labels = 39 if is_small(above) else 54  # points for those between the curves and the table
    box, strip = inset(above), _ROW * size * len(tones)
    box.margins[1] += strip + labels
    if cell := above.get_subplotspec():  # in the same cell, a layout engine makes room for its labels too
        ax = cast(Axes, above.figure.add_subplot(cell, sharex=above))
    else:
        ax = cast(Axes, above.figure.add_axes(above.get_position().bounds, sharex=above))
    ax.set_axes_locator(Inset(above, box.margins, strip))
    above.figure.sca(above)
    ax.set_title(heading, loc="left", fontsize=font(above), pad=3)
    ax.set_yticks(range(len(tones)), [fitted(name, 18) for name in tones], fontsize=size)
    ax.set_ylim(len(tones) - 0.5, -0.5)
    overhang = 0.25 * size * len(str(max(row[0] for row in counts)))
    ax.tick_params(bottom=False, labelbottom=False, left=False, pad=overhang + 8)
    ax.set_frame_on(False)
    ax.grid(False)
    beside = offset_copy(ax.get_yaxis_transform(), ax.figure.figure, x=-overhang - 1, units="points")
    for row, (tone, numbers) in enumerate(zip(tones.values(), counts, strict=True)):
        ax.plot(0, row, "s", ms=0.6 * size, color=tone, transform=beside, clip_on=False, scalex=False)
        for tick, number in zip(ticks, numbers, strict=True):
            ax.annotate(str(number), (tick, row), ha="center", va="center_baseline", fontsize=size)
    return ax
