"""Columns whose name explains their codes, such as "Survival status (1, dead; 0, alive)"."""

import re

import pandas as pd

from .._stats.columns import parse_event

_BRACKETS = re.compile(r"(.+?)[\s_]*[(\[](.*)[)\]]")
_WORDS = r"(?P<words>[a-z][a-z /-]*[a-z])"
_CODE_FIRST, _CODE_LAST = re.compile(rf"(?P<code>\d)\W+{_WORDS}"), re.compile(rf"{_WORDS}\W+(?P<code>\d)\b")


def spelled_out(table: pd.DataFrame, *, use_words: bool) -> tuple[pd.DataFrame, dict[str | None, str]]:
    """The table with each legend taken from its column's name and applied to its codes; and the new names."""
    plain: dict[str | None, str] = {}
    for name, column in table.items():
        if not (found := _BRACKETS.fullmatch(name)) or not (legend := _legend(found[2].strip().lower())):
            continue
        if use_words and column.dtype.kind == "f":
            table = table.assign(**{name: _as_words(column, legend)})
        # Without its legend, "status (1=metastasis, 0=none)" would pass for a vital status.
        if None not in map(_event, legend.values()) and found[1] not in [*table, *plain.values()]:
            plain[name] = found[1]
    return table.rename(columns=plain), plain


def _legend(text: str) -> dict[float, str]:
    pairs = (_CODE_FIRST if text[:1].isdigit() else _CODE_LAST).finditer(text)
    legend = {float(pair["code"]): pair["words"] for pair in pairs}
    return legend if len(legend) > 1 or "=" in text else {}  # but not "5 years"


def _as_words(column: pd.Series, legend: dict[float, str]) -> pd.Series:
    """A code whose words we do not know stays, unless another shows that 1 is not the event."""
    events = {code: event for code, words in legend.items() if (event := _event(words)) is not None}
    is_usual = all(code == event for code, event in events.items())
    words = {
        code: legend.get(code, f"code {code:g}") if code in events or not is_usual else f"{code:g}"
        for code in column.dropna().unique()
    }
    return column.map(words).astype(object)


def _event(words: str) -> float | None:
    try:
        return parse_event(pd.Series([words], dtype=object)).iloc[0]
    except ValueError:
        return None
