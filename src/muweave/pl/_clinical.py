"""Clinical variables by group."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from .._analysis.associations import associations, clinical_table
from .._analysis.clinical import named_variables, patient_groups
from .._data import Data, Dataset, slots
from .._data.ledger import current
from .._stats.association import associate
from ._format import (
    FAINT,
    INK,
    fitted,
    group_colors,
    label_rows,
    level_colors,
    number_text,
    p_text,
    verdict_text,
    words,
)
from ._panel import finish, font, is_small, legend_style
from ._style import axes, legend

_MOST_ROWS = 25
_BATCH = "#d55e00"


def clinical(mdata: Data, groupby: str, *, variable: str | None = None, ax: Axes | None = None) -> Axes:
    """Show which clinical variables differ between groups, or how one of them does.

    The p-values are those of :func:`muweave.tl.clinical`. They are computed here unless that function stored
    them for the same data. Where permutations give only a bound, the asymptotic p-value is shown.

    Parameters
    ----------
    mdata
        A MuData or an AnnData.
    groupby
        The column of `.obs` with the groups.
    variable
        The column to draw for each group: stacked bars for categories, boxes for a quantity. By default the
        figure lists the tested variables, at most 25, with their effect sizes and adjusted p-values.
    ax
        The axes to draw on.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> cohort = mw.datasets.simulate_cohort(100)
    >>> ax = mw.pl.clinical(cohort, "truth")
    >>> ax = mw.pl.clinical(cohort, "truth", variable="stage")
    """
    dataset = Dataset(mdata)
    stored, own_figure = _current(dataset, groupby), ax is None
    if variable is None:
        table = clinical_table(associations(dataset, groupby, None), None, 0) if stored is None else stored
        return finish(_overview(table.head(_MOST_ROWS), groupby, ax), own_figure=own_figure)

    quantities = _quantities(stored)
    tests = associations(dataset, groupby, [variable], quantities)
    test = (
        stored if stored is not None and variable in stored.index else clinical_table(tests, None, 0)
    ).loc[variable]
    groups, values = (
        patient_groups(dataset, groupby),
        named_variables(dataset, [variable], quantities)[variable],
    )
    parts = {group: part for group, part in values.groupby(groups, observed=True) if part.count()}
    names = [f"{fitted(group, _width(ax))} (n = {part.count():,})" for group, part in parts.items()]
    ax = axes(ax, (3.6 + 0.07 * max(map(len, names)), 1.1 + max(1.2, 0.26 * len(parts))))
    if isinstance(values.dtype, pd.CategoricalDtype):
        _shares(ax, parts, level_colors(dataset, variable, values, "YlGnBu"), variable)
    else:
        _boxes(ax, parts, group_colors(dataset, groupby, groups.categories), variable)
    label_rows(ax, names)
    ax.set_ylabel(fitted(words(groupby), 30))
    name = f"{test['test'][0].upper()}{test['test'][1:]}"
    asymptotic = None if test.get("is_sparse") else test.get("pvalue_chi2")
    verdict = verdict_text(name, test["pvalue"], test["is_bound"], asymptotic)
    ax.set_title(verdict.replace(" (", "\n(") if is_small(ax) else verdict, fontsize=font(ax))
    return finish(ax, own_figure=own_figure)


def _width(ax: Axes | None) -> int:
    """The most letters of a name."""
    return 18 if isinstance(ax, Axes) and is_small(ax) else 36


def _quantities(table: pd.DataFrame | None) -> list[str]:
    return [] if table is None else list(table.index[table["test"] != "chi-square"])


def _current(dataset: Dataset, groupby: str) -> pd.DataFrame | None:
    """The stored table; or, if the data have changed since, the same variables tested afresh."""
    stored = dataset.data.uns.get(slots.of(groupby, "clinical"))
    if stored is None or current(dataset, groupby, "clinical") is not None:
        return stored
    codes = patient_groups(dataset, groupby).codes
    names = [name for name in stored.index if dataset.has_column(name)]
    numeric = [
        name for name in _quantities(stored) if name in names and dataset.column(name).dtype.kind in "iuf"
    ]
    variables = named_variables(dataset, names, numeric)
    tests = {name: test for name, values in variables.items() if (test := associate(codes, values))}
    return clinical_table(tests, None, 0) if tests else None


def _overview(table: pd.DataFrame, groupby: str, ax: Axes | None) -> Axes:
    rows = list(table.itertuples())
    names = [fitted(words(row.Index), _width(ax) + 6) + " (technical)" * bool(row.is_batch) for row in rows]
    ax = axes(ax, (4.3 + 0.07 * max(map(len, names)), 0.9 + 0.27 * len(rows)))
    tones = [FAINT if row.pvalue_adj >= 0.05 else _BATCH if row.is_batch else INK for row in rows]
    ax.barh(range(len(rows)), table["effect_size"], height=0.65, color=tones)
    ax.set(xlim=(0, 1), xlabel=f"Association with\n{fitted(words(groupby), 24)} (V or ε)")
    ax.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
    notes = [p_text(row.pvalue_adj, row.is_bound and row.pvalue_adj < 1, "adj. p") for row in rows]
    for y, row in enumerate(rows):
        if row.is_bound and "pvalue_chi2" in table and not getattr(row, "is_sparse", False):
            notes[y] = p_text(min(row.pvalue_chi2 * row.pvalue_adj / row.pvalue, 1), name="adj. p") + "*"
    if any(note.endswith("*") for note in notes):
        ax.set_xlabel(f"{ax.get_xlabel()}; * asymptotic")
    label_rows(ax, names, notes)
    return ax


def _shares(ax: Axes, parts: dict[str, pd.Series], tones: dict[str, str], variable: str) -> None:
    left = np.zeros(len(parts))
    for level, tone in tones.items():
        share = np.array([100 * (part == level).sum() / part.count() for part in parts.values()])
        ax.barh(range(len(parts)), share, left=left, height=0.75, color=tone, ec="white", lw=0.5)
        left += share
    ax.set(xlim=(0, 100), xlabel="Share of the group (%)")
    entries = {level: Patch(color=tone) for level, tone in tones.items()}
    legend(ax, entries, title=fitted(words(variable), 14, 3), **legend_style(ax))


def _boxes(ax: Axes, parts: dict[str, pd.Series], tones: dict[str, str], variable: str) -> None:
    jitter = np.random.default_rng(0)
    for y, (group, part) in enumerate(parts.items()):
        x = np.sort(part.dropna())
        ax.scatter(
            x,
            y + jitter.uniform(-0.25, 0.25, len(x)),
            3 if is_small(ax) else 7,
            tones[group],
            alpha=0.6,
            lw=0,
            rasterized=len(x) > 2000,
        )
        line = {"color": INK, "lw": 1}
        ax.boxplot(
            x,
            positions=[y],
            orientation="horizontal",
            widths=0.65,
            showfliers=False,
            showcaps=False,
            medianprops=line | {"lw": 2, "solid_capstyle": "butt"},
            boxprops=line,
            whiskerprops=line,
            manage_ticks=False,
        )
    ax.set_xlabel(fitted(words(variable), 30, 2))
    ax.xaxis.set_major_formatter(lambda value, _: number_text(round(value, 12), 6))
    ax.locator_params(axis="x", nbins=3 if max(map(abs, ax.get_xlim())) >= 1000 else 5)
