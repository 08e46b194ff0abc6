"""How often each test rejects on simulated data: where the groups do not differ, and where they do."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.stats import false_discovery_control, mannwhitneyu, ttest_ind

import muweave as mw
from muweave._stats.curves import FollowUp
from muweave._stats.logrank import logrank, outcomes, permutation_test, statistics
from muweave._stats.permutation import estimate

COHORTS = 8000
DRAWS = 499
LEVELS = (0.05, 0.01)

# Each group's size, and its longest follow-up in units of mean survival.
DESIGNS = {
    "50 and 50": ((50, 50), (3, 3)),
    "3 and 97": ((3, 97), (3, 3)),
    "3, 30 and 67": ((3, 30, 67), (3, 3, 3)),
    "3 followed briefly, 97 long": ((3, 97), (0.3, 6)),
    "3 followed long, 97 briefly": ((3, 97), (6, 0.3)),
    "10 followed briefly, 90 long": ((10, 90), (0.15, 6)),
    "10 followed long, 90 briefly": ((10, 90), (6, 0.15)),
}


def plain_permutation(data, rng):
    """The p-value from shuffling the labels, which takes follow-up to be the same in all groups."""
    outcome, n_times = outcomes(data)

    def null():
        while True:
            shuffled = rng.permuted(np.tile(outcome, (100, 1)), axis=1)
            yield statistics(shuffled, data.group, data.n_groups, n_times)

    return estimate(logrank(data).statistic, null(), DRAWS, precision=0.2).pvalue


def survival_rejections(sizes, follow_up, hazard_ratio, cohorts, rng):
    """The share of cohorts that each test rejects; `hazard_ratio` is that of the first group."""
    group = np.repeat(np.arange(len(sizes)), sizes)
    pvalues = []
    for _ in range(cohorts):
        death = rng.exponential(np.where(group == 0, 1 / hazard_ratio, 1))
        seen = rng.uniform(0, np.take(follow_up, group))
        data = FollowUp(np.minimum(death, seen), death <= seen, group)
        # Stopping early saves time only on p-values far above both levels.
        ours = permutation_test(data, DRAWS, rng, precision=0.2).pvalue
        pvalues.append((ours, plain_permutation(data, rng), logrank(data).pvalue))
    pvalues = pd.DataFrame(pvalues, columns=["muweave", "plain permutation", "chi-square"])
    return pd.concat({f"p <= {level}": (pvalues <= level).mean() for level in LEVELS})


def tested(x, first, spatial, usual):
    """Each feature's FDR by `tl.markers` and by SciPy's tests of the `usual` values."""
    adata = AnnData(x, obsm={"spatial": np.zeros((len(x), 2))} if spatial else {})
    adata.obs["group"] = np.where(first, "first", "rest")
    mw.tl.markers(adata, "group")
    ours = adata.uns["group_markers"].query("group == 'first'").set_index("feature")["fdr"]
    sides = usual[first], usual[~first]
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        pvalues = {
            "Welch": ttest_ind(*sides, equal_var=False).pvalue,
            "Wilcoxon": mannwhitneyu(*sides, method="asymptotic").pvalue,
        }
    others = {name: false_discovery_control(np.nan_to_num(p, nan=1)) for name, p in pvalues.items()}
    return pd.DataFrame({"muweave": ours.reindex(adata.var_names).to_numpy(), **others})


def counts(rng, changed, *, size, n_obs=1000, depth=1.0, level=-2.0, fold=4, form=None):
    """Over-dispersed counts of 1,000 genes. The first group has `depth` times the depth of the rest."""
    first = np.arange(n_obs) < size
    rates = (
        rng.lognormal(level, 1.5, 1000) * rng.gamma(2, 0.5, (n_obs, 1000)) * rng.lognormal(0, 0.3, (n_obs, 1))
    )
    rates[first] *= depth * np.where(changed, fold, 1)
    x = rng.poisson(rates)
    totals = x.sum(axis=1, keepdims=True)
    usual = np.log1p(x / totals * np.median(totals))
    if form == "binarised":
        x = usual = np.sign(x)
    elif form == "z-scored":
        x = usual = (usual - usual.mean(axis=0)) / np.maximum(usual.std(axis=0), 1e-9)
    return tested(x, first, n_obs >= 1000, usual)


def calls(rng, changed, *, signed):
    """Mutations, or gains and losses, of 1,000 genes in 15 and 65 patients."""
    first = np.arange(80) < 15
    rates = np.where(first[:, None] & changed, 0.6, rng.beta(0.5, 20, 1000))
    x = (rng.random((80, 1000)) < rates) * (
        rng.choice([-1, 1], 1000) * rng.integers(1, 3, (80, 1000)) if signed else 1
    )
    return tested(x, first, False, x)


MARKERS = {
    **{f"{size} of 1,000 spots": partial(counts, size=size) for size in (3, 30, 500)},
    **{
        f"{size} of 1,000 spots, at a third of the depth": partial(counts, size=size, depth=1 / 3)
        for size in (30, 500)
    },
    "50 of 100 patients": partial(counts, size=50, n_obs=100, level=2, fold=2),
    "50 of 100 patients, at a tenth of the depth": partial(
        counts, size=50, n_obs=100, level=2, fold=2, depth=0.1
    ),
    "mutations, 15 of 80 patients": partial(calls, signed=False),
    "copy number, 15 of 80 patients": partial(calls, signed=True),
    **{
        f"{size} of 1,000 spots, at a third of the depth, {form}": partial(
            counts, size=size, depth=1 / 3, form=form
        )
        for form in ("binarised", "z-scored")
        for size in (30, 500)
    },
}


def marker_rates(simulate, rng, repeats=100):
    """The share of runs without markers that find any, and the share found where 10 features are markers."""
    changed = np.arange(1000) < 10
    level = pd.DataFrame([simulate(rng, np.zeros(1000, bool)).min() <= 0.05 for _ in range(repeats)]).mean()
    power = pd.DataFrame(
        [(simulate(rng, changed)[changed] <= 0.05).mean() for _ in range(repeats // 5)]
    ).mean()
    return pd.concat({"any false marker": level, "power": power})


def run(options):
    rng = np.random.default_rng(0)
    if not options.only or "markers" in options.only:
        yield "markers", pd.DataFrame({name: marker_rates(design, rng) for name, design in MARKERS.items()}).T
    if options.only and "logrank" not in options.only:
        return
    rng = np.random.default_rng(0)
    level = {name: survival_rejections(*design, 1, COHORTS, rng) for name, design in DESIGNS.items()}
    yield "logrank_level", pd.DataFrame(level).T
    power = {"50 and 50, hazard ratio 2": survival_rejections(*DESIGNS["50 and 50"], 2, 1000, rng)}
    yield "logrank_power", pd.DataFrame(power).T
