"""What a matrix holds: as the object declares it, and else as its names and values show."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._blocks import entries
from .._checks import number, one_of
from .amounts import are_amounts
from .table import Table

UNNORMALIZED = ("continuous", "image")
KINDS = ("rna", "protein", "chromatin", *UNNORMALIZED)
_CALLS = ("binary", "discrete")
_OPTIONS = {
    "kind": KINDS,
    "scale": ("counts", "linear", "log", "z-scores", "beta", "binary", "discrete", "embedding", "continuous"),
    "observations": ("spots", "patients"),
    "zeros": ("measured", "missing"),
}

# Each is matched with the whole of a modality's name, or of its one feature type, in letters and digits.
_NAMED = {
    "chromatin": r"(sc)?atac(seq)?|chromatin|peaks?|histones?|h[234][ab]?k\d+\w*|cut(and|n)?(tag|run)|chip",
    "protein": r"(phospho)?prot(eins?|einexpression|eom(e|ics?))?|adts?|antibod(y|ies)(capture)?|rppa|cite"
    r"|codex|phospho(sites?)?|acetyl(ome)?|ms|massspec(trometry)?|tmt|itraq",
    "rna": r"(m|mi|micro|s[cn]|lnc)?rna(seq)?|gex|(gene)?expr(ession)?|transcript(s|om(e|ics?))|mir",
    "continuous": r"(dna)?meth(yl(ation)?)?|s?cn[av]?s?|mut(ations?)?|snvs?|copynumber|gistic",
    "image": r"(h(and)?e|images?|img|histo(logy)?|morpho(logy)?|stains?|colou?rs?|rgb|textures?)"
    r"(feat(ure)?s?|emb(edding)?s?)?|dino(v\d)?|resnet\d*",
}
_PEAK = re.compile(r"(chr)?(\d{1,2}|[XYM]|MT)[:_-]\d+[:_-]\d+$|chr\w+[:_-]\d+[:_-]\d+$|peak[_-]?\d+$", re.I)
_ANTIBODY = re.compile(r"(.*[^a-z])?(CD\d|ADT|TotalSeq)", re.I)
_COMPONENT = re.compile(
    r"(.*[^a-z])?(pca?|dim|lsi|comp|component|factor|latent|harmony|scvi)[ _.-]?\d+$", re.I
)

_MAX_EMBEDDING = 256  # features
MAX_LOG = 40  # 2**40 is beyond any count or intensity
FAR_FROM_ZERO = 3  # standard deviations of a typical feature, in logs


@dataclass(frozen=True)
class Reading:
    """What a matrix measures, on which scale, in what, and whether a 0 was measured or is missing.

    `log_base` is that of values that come logged, or 0 if it is not known.
    """

    kind: str
    scale: str
    observations: str
    log_base: float = 0.0
    zeros: str = "measured"

    @property
    def bulk(self) -> bool:
        """Whether the observations are patients."""
        return self.observations == "patients"

    @property
    def calls(self) -> bool:
        """Whether the values are calls, such as mutations or levels of copy number."""
        return self.scale in _CALLS

    @property
    def base(self) -> float:
        """The base of its logarithms: the known one, or else the customary one."""
        return self.log_base or (2.0 if self.bulk else np.e)


def read(table: Table, observations: str, kind: str | None = None) -> Reading:
    """The table's reading. `kind` applies unless one is declared."""
    stated = {key: value for key, value in declared(table).items() if key != "observations"}
    kind = stated.get("kind") or kind or _named_kind(table)
    scale = stated.get("scale") or _scale(table, kind, bulk=observations == "patients")
    missing = observations == "patients" and "zeros" not in stated and _zeros_are_missing(table, kind, scale)
    scale = "linear" if missing and scale == "counts" else scale  # intensities are often saved rounded
    kind = kind or ("rna" if scale in ("counts", "linear", "log") else "continuous")
    base = table.notes.get("log1p_base", 0.0) if scale == "log" else 0.0
    return replace(Reading(kind, scale, observations, base, "missing" if missing else "measured"), **stated)


def declared(table: Table) -> dict[str, Any]:
    """What the user or a reader stated. What they said of values that were transformed since is void."""
    stated = {key: table.notes[key] for key in (*_OPTIONS, "log_base") if key in table.notes}
    for key, value in stated.items():
        name = f"uns['reading'][{key!r}]"
        number(name, value, 1.01) if key == "log_base" else one_of(name, value, _OPTIONS[key])
    then = table.notes.get("settled", {})
    if then and stated.keys() - {"kind", "observations"} and then["appearance"] != appearance(table):
        stated = {k: v for k, v in stated.items() if k in ("kind", "observations") or then.get(k) != v}
    if "scale" in stated and _contradicted(table, stated["scale"]):
        del stated["scale"]
    return stated


def _contradicted(table: Table, scale: str) -> bool:
    summary = table.summary
    if scale in ("counts", "linear") and (summary.minimum < 0 or is_logged(table)):
        return True
    # Estimated counts need not be whole, but they are larger than logarithms.
    if scale == "counts":
        return not summary.whole and summary.maximum <= MAX_LOG
    return scale in _CALLS and not _are_calls(table)


def _are_calls(table: Table) -> bool:
    """Whether the values are whole, but for the -1.5 that MSK-IMPACT gives a deletion."""
    if (summary := table.summary).whole or not -2 <= summary.minimum <= -1.5 or summary.maximum > 2:
        return summary.whole
    return all(
        np.isin(np.nan_to_num(entries(block)), (-2, -1.5, -1, 0, 1, 2)).all() for block in table.blocks()
    )


def appearance(table: Table) -> str:
    """The scale that the values alone suggest, which changes when they are transformed."""
    return _scale(table, None, bulk=False)


def is_logged(table: Table) -> bool:
    """Whether scanpy noted `log1p`, and the values were neither scaled nor put back to counts since."""
    summary = table.summary
    possible = summary.minimum >= 0 and not summary.whole and summary.maximum <= MAX_LOG
    return bool(table.notes.get("logged") and possible)


def _share(names: np.ndarray, pattern: re.Pattern[str]) -> float:
    return sum(pattern.match(str(name)) is not None for name in names) / len(names)


def known_kind(table: Table) -> str | None:
    """The kind that was declared or that names tell, as against one that the values suggest."""
    return declared(table).get("kind") or _named_kind(table)


def kind_called(name: str) -> str | None:
    """The kind that this name of a modality or of a feature type stands for."""
    letters = re.sub(r"[\W_]", "", str(name).lower())
    return next((kind for kind, pattern in _NAMED.items() if re.fullmatch(pattern, letters)), None)


def _named_kind(table: Table) -> str | None:
    if kind := kind_called(table.name) or kind_called(table.notes.get("feature_type", "")):
        return kind
    if _share(table.var_names, _PEAK) > 0.5:
        return "chromatin"
    if len(table.var_names) < 500 and _share(table.var_names, _ANTIBODY) > 0.3:
        return "protein"
    return None


def _scale(table: Table, kind: str | None, *, bulk: bool) -> str:
    if is_logged(table):
        return "log"
    summary, n_vars = table.summary, len(table.var_names)
    if n_vars <= _MAX_EMBEDDING and not summary.whole and _share(table.var_names, _COMPONENT) == 1:
        return "embedding"
    filled, peak = summary.peaks > 0, summary.peak
    if summary.minimum < 0:
        return "discrete" if peak <= 2 and _are_calls(table) else _signed_scale(table, peak, bulk=bulk)
    if summary.whole:
        sequenced = kind in ("rna", "protein", "chromatin")
        if not sequenced and summary.maximum <= 1:
            return "binary"
        if not sequenced and (bulk or kind) and peak <= 8:
            return "discrete"
        return "continuous" if kind in UNNORMALIZED else "counts"
    if kind in UNNORMALIZED:
        return "beta" if peak <= 1 else "continuous"
    totals = summary.totals[filled]
    skewed = np.median(totals) < 0.25 * peak * n_vars
    # Depth normalisation makes totals equal; quantile normalisation of logs makes the peaks equal too.
    if skewed and _constant(totals) and not _constant(summary.peaks[filled]):
        return "linear"
    # Cells' counts over their volumes are mostly as small as logarithms, but a tenth of them is not.
    if peak <= MAX_LOG and (bulk or not skewed or np.quantile(summary.peaks, 0.9) <= MAX_LOG):
        shares = kind is None and summary.maximum <= 1
        if kind != "chromatin" and are_amounts(table, bulk=bulk, shares=shares):
            return "linear"
        return "beta" if peak <= 1 else "log"
    # Amounts of hundreds of features are always skewed. In a small panel, percentages are what is not.
    if skewed or (n_vars <= 200 and summary.maximum > 100):
        return "linear"
    named = kind in ("rna", "protein") and summary.maximum > 100  # such as proteins scaled to a mean of 100
    return "linear" if named and are_amounts(table, bulk=bulk, shares=False) else "continuous"


def _zeros_are_missing(table: Table, kind: str | None, scale: str) -> bool:
    """Whether 0 stands for "not quantified", as in mass spectrometry: then no value comes anywhere near it.

    In sequencing, the least values lie next to 0, or are equal since each is one read.
    """
    unnamed_with_zeros = kind is None and table.summary.density < 0.99
    if scale not in ("counts", "linear", "log") or not (kind == "protein" or unnamed_with_zeros):
        return False
    x = table.probe(30)
    x = np.where(x > 0, x, np.nan)
    x = x[~np.isnan(x).all(axis=1)]
    if len(x) < 3 or (kind is None and np.isnan(x).any(axis=0).mean() < 1 / 3):
        return False
    least, usable = np.nanmin(x, axis=1, keepdims=True), (~np.isnan(x)).sum(axis=0) > len(x) / 2
    if usable.sum() < 10 or np.median((x == least).sum(axis=1)) > 1:
        return False
    if scale == "linear" and (kind == "protein" or _lack_bright_values(x[:, usable], np.median(least))):
        return True  # in any unit
    x, least = (x, least) if scale == "log" else (np.log2(1 + x), np.log2(1 + least))
    return bool(np.median(least) > FAR_FROM_ZERO * np.median(np.nanstd(x[:, usable], axis=0)))


def _lack_bright_values(x: np.ndarray, least: float) -> bool:
    """Whether even the features that lie far above the `least` value have gaps, which counts would not."""
    bright = np.nanmedian(x, axis=0) > 30 * least
    return bool(bright.sum() >= 5 and np.isnan(x[:, bright]).any(axis=0).mean() > 0.75)


def _constant(values: np.ndarray) -> bool:
    return bool(values.std() < 1e-3 * values.mean())


def _signed_scale(table: Table, peak: float, *, bulk: bool) -> str:
    varying = table.raw.variance > 0
    if table.n_obs < 3 or not varying.any():
        return "continuous"
    spread = np.sqrt(table.raw.variance[varying])
    offset = np.median(np.abs(table.raw.mean[varying]) / spread)
    if offset >= 0.5:
        return "log" if offset > 2 and peak <= MAX_LOG else "continuous"
    if len(varying) <= _MAX_EMBEDDING and spread.max() > 1.1 * np.median(spread):
        z = np.nan_to_num((table.probe(2000)[:, varying] - table.raw.mean[varying]) / spread)
        correlations = (z.T @ z / len(z))[np.triu_indices(len(spread), 1)]
        # Components are less correlated than chance would leave measured features. Those of spots are
        # often batch-corrected, or cut from a larger study, and then are so only roughly.
        if np.mean(correlations**2) < 0.5 / len(z) + (0 if bulk else 0.02):
            return "embedding"
    low, middle, high = np.quantile(spread, [0.25, 0.5, 0.75])
    return "z-scores" if 0.7 < middle < 1.3 and high < 1.7 * low else "continuous"
