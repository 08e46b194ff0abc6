"""A paragraph for a paper's methods section, from what is stored."""

from collections.abc import Callable, Mapping
from importlib.metadata import version
from platform import python_version
from typing import Any

import numpy as np
import pandas as pd

from .. import _fits
from .._checks import listed
from .._data import Dataset
from .._fits.maps import fit_key_of
from .endpoints import unit_of

_REFERENCES = {
    "Huang et al. 2025": (
        "Huang X, Ma Z, Meng D, Liu Y, Ruan S, Sun Q, Zheng X, Qiao Z. PRAGA: Prototype-aware Graph Adaptive "
        "Aggregation for Spatial Multi-modal Omics Analysis. Proceedings of the AAAI Conference on "
        "Artificial Intelligence 39(1):326-333, 2025. doi:10.1609/aaai.v39i1.32010"
    ),
    "Zhu et al. 2024": (
        "Zhu S, Liu H, Cui M. Efficient multi-omics clustering with bipartite graph subspace learning for "
        "cancer subtype prediction. Electronic Research Archive 32(11):6008-6031, 2024. "
        "doi:10.3934/era.2024279"
    ),
    "Heinze et al. 2003": (
        "Heinze G, Gnant M, Schemper M. Exact log-rank tests for unequal follow-up. Biometrics 59:1151-1157, "
        "2003."
    ),
    "Therneau and Grambsch 2000": (
        "Therneau T, Grambsch P. Modeling Survival Data: Extending the Cox Model. Springer, 2000."
    ),
    "Grambsch and Therneau 1994": (
        "Grambsch P, Therneau T. Proportional hazards tests and diagnostics based on weighted residuals. "
        "Biometrika 81:515-526, 1994."
    ),
    "Badia-i-Mompel et al. 2022": (
        "Badia-i-Mompel P, Vélez Santiago J, Braunger J, et al. decoupleR: ensemble of computational methods "
        "to infer biological activities from omics data. Bioinformatics Advances, 2022."
    ),
    "Benjamini and Hochberg 1995": (
        "Benjamini Y, Hochberg Y. Controlling the false discovery rate: a practical and powerful approach to "
        "multiple testing. Journal of the Royal Statistical Society B 57:289-300, 1995."
    ),
}
_FITS = {"mbslc": ("Subtypes", "MBSLC (Zhu et al. 2024)"), "praga": ("Domains", "PRAGA (Huang et al. 2025)")}
_FDR = "false discovery rates (Benjamini and Hochberg 1995)"
_ENRICHMENT = {
    "ora": "a hypergeometric test of each group's markers",
    "gsea": "gene set enrichment analysis, with decoupler's scores (Badia-i-Mompel et al. 2022)",
}


def methods(dataset: Dataset, groupby: str, results: Mapping[str, Any]) -> list[str]:
    """The paragraph, and then each reference that it cites."""
    key = fit_key_of(dataset, groupby)
    sentences = [_fit(dataset, key)] if key in _fits.keys(dataset) else []
    if key != groupby:
        sentences.append(_map(groupby, dataset.data.uns[groupby]["params"]))
    for part, result in results.items():
        if describe := _SENTENCES.get("survival" if part.startswith("survival_") else part):
            sentences.append(describe(result))
        elif part not in ("table1", "composition"):  # these only count
            settings = _settings(result.get("params", {})) if isinstance(result, Mapping) else ""
            sentences.append(f"The {part} results were computed with muweave{settings}.")
    libraries = ["numpy", "scipy", "pandas", "anndata", "mudata", "scikit-learn"]
    libraries += ["torch"] * (key in _fits.keys(dataset, _fits.PragaFit))
    sentences.append(
        f"The tables were written with muweave {version('muweave')}, on Python {python_version()} with "
        f"{_and([f'{name} {version(name)}' for name in libraries])}."
    )
    paragraph = " ".join(sentences)
    return [paragraph, *(reference for cited, reference in _REFERENCES.items() if cited in paragraph)]


def _and(names: Any) -> str:
    *most, last = map(str, listed(names))
    return f"{', '.join(most)} and {last}" if most else last


def _settings(params: Mapping[str, Any]) -> str:
    shown = [
        f"{name} = {', '.join(map(str, value)) if np.ndim(value) else value}"
        for name, value in sorted(params.items())
        if not isinstance(value, Mapping)
    ]
    return f" ({'; '.join(shown)})" if shown else ""


def _fit(dataset: Dataset, key: str) -> str:
    fit = _fits.load(dataset, key)
    groups, method = _FITS[fit.method]
    how = "assigned from a reference that was fitted" if fit.ingested else "found"
    settings = _settings(
        {name: value for name, value in fit.params.items() if name not in ("mods", "ingested")}
    )
    return (
        f"{groups} were {how} with muweave's adaptation of {method}, on {_and(fit.mods)}{settings}."
        f"{_praga(fit) if isinstance(fit, _fits.PragaFit) else ''}"
    )


def _praga(fit: _fits.PragaFit) -> str:
    """Its steps, in words that hold for every format."""
    graph = (
        "whose weights were learned" if fit.settings.learn_graphs and fit.settings.epochs else "kept fixed"
    )
    return (
        " Each modality was reduced to the directions that neighbouring observations share most, and "
        f"averaged over spatial neighbours and over a sparse graph of similar observations, {graph}. The "
        "fused embedding, at up to three spatial scales, was divided by a Gaussian mixture with one shared "
        f"covariance.{' Its domains were then divided or merged.' * (fit.key in fit.maps)} muweave's manual "
        "lists where these steps differ from the paper's."
    )


def _map(name: str, params: Mapping[str, Any]) -> str:
    if "ingested" in params:
        return f"The groups in {name!r} were carried over from the reference by a linear classifier."
    seeds = [
        own for key, own in (("labels", "labelled spots"), ("markers", "marker features")) if key in params
    ]
    if seeds:
        return (
            f"The regions in {name!r} were spread over that embedding from {_and(seeds)}, by kernel "
            f"regression and expectation-maximisation{_settings(params)}."
        )
    return f"The groups in {name!r} are a further division of that embedding{_settings(params)}."


def _survival(result: Mapping[str, Any]) -> str:
    params, is_score = result["params"], "cutoff" in result
    times = f"times in {unit_of(params['time']) or 'the unit of ' + params['time']}"
    times += f", censored at {params['max_time']:g}" if "max_time" in params else ""
    times += f", with delayed entry at {params['entry']}" if "entry" in params else ""
    test = "a log-rank test" + " for trend along the score" * is_score
    test += f", stratified by {_and(params['strata'])}," if "strata" in params else ""
    is_plain = not (is_score or "entry" in params or "strata" in params)
    test += f" with {result['n_permutations']:,} permutations" + " (Heinze et al. 2003)" * is_plain
    adjusted = f", adjusted for {_and(params['covariates'])}," if "covariates" in params else ""
    return (
        f"{result['endpoint']} ({result['n_used']:,} patients, {result['n_events']:,} events; {times}) was "
        f"compared by {test}. Kaplan-Meier curves{', divided at the median score,' * is_score} gave the "
        f"median survival, and the mean restricted to time {result['rmst_time']:g}. Hazard ratios{adjusted} "
        "come from Cox regression with Efron's rule for ties (Therneau and Grambsch 2000), with Wald "
        "intervals and a likelihood-ratio test. Proportional hazards were tested (Grambsch and Therneau "
        f"1994), and the ratios were also estimated before and after time {result['split_time']:g}."
    )


def _clinical(table: pd.DataFrame) -> str:
    return (
        "Clinical variables were compared by permutation, with the chi-square statistic for categories and "
        f"the Kruskal-Wallis statistic for quantities, and Bonferroni's correction for {len(table)} tests."
    )


def _markers(table: pd.DataFrame) -> str:
    others = next((f"group {name}" for name in table["reference"].unique() if name != "rest"), "all others")
    return (
        f"Each group's features were tested against {others}, by a quasi-Poisson test for counts of spots, "
        f"Fisher's exact test for calls, and otherwise a t-test, with {_FDR} within each modality and group."
    )


def _enrich(table: pd.DataFrame) -> str:
    used = [
        _ENRICHMENT.get(name, "a linear model of signed weights")
        for name in set(table.get("method", ["ora"]))
    ]
    return (
        f"{table['term'].nunique():,} gene sets were tested{f' by {_and(used)}' if used else ''}, against "
        f"the measured genes, with {_FDR} within each group."
    )


def _compare(result: Mapping[str, Any]) -> str:
    params = result["params"]
    return (
        f"Abundance and expression were compared between the values of {params['condition_key']}, with one "
        f"replicate for each {params['sample_key']}, by moderated t-tests of log shares beyond the median "
        f"change and of pseudobulk values{_settings(params)}, with {_FDR}."
    )


def _borders(result: Mapping[str, Any]) -> str:
    return f"Pieces and borders were found in the Gabriel graph of each section{_settings(result['params'])}."


def _stability(result: Mapping[str, Any]) -> str:
    params = result["params"]
    return (
        f"Stability is the consensus of {params['n_resamples']} clusterings, each of a random "
        f"{params['fraction']:.0%} of the observations."
    )


_SENTENCES: dict[str, Callable[[Any], str]] = {
    "survival": _survival,
    "clinical": _clinical,
    "markers": _markers,
    "enrich": _enrich,
    "compare": _compare,
    "borders": _borders,
    "stability": _stability,
}
