"""Why this number of subtypes or domains."""

import numpy as np
from matplotlib.axes import Axes

from .. import _fits
from .._data import Data, Dataset
from .._data.colors import palette
from .._data.ledger import current
from ._format import fitted, p_text
from ._n_domains import draw_evidence
from ._panel import finish, is_small
from ._style import MISSING, axes

_CONSENSUS = "#d55e00"


def n_clusters(mdata: Data, key: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw the evidence for each number of subtypes or domains, and mark the number in use.

    For domains it is a penalised likelihood, whose peak is chosen. For subtypes it is the spectral gap.
    A graph with k well-separated groups has k singular values near 1 and then a fall, which is one tall bar.
    In most real cohorts no bar stands out, and the number then follows how fast the values fall. Other tall
    bars are divisions that are worth a look. The title says which held, and gives the test for clusters.

    After :func:`muweave.tl.stability`, a line adds how well resamples of the cohort agree at each number. A
    number after which it falls is well supported. Coarse divisions agree easily, so its peak is often at 2.

    Parameters
    ----------
    mdata
        The object that :func:`muweave.tl.mbslc` or :func:`muweave.tl.praga` was run on.
    key
        The name of that result. The default is `"mbslc"` if it is there, and else the only one.
    ax
        The axes to draw on.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> cohort = mw.datasets.simulate_cohort(n_obs=150)
    >>> mw.tl.mbslc(cohort)
    >>> ax = mw.pl.n_clusters(cohort)
    """
    dataset = Dataset(mdata)
    fit = _fits.load(dataset, "mbslc" if key is None and "mbslc" in dataset.data.uns else key)
    if isinstance(fit, _fits.PragaFit):
        return draw_evidence(dataset, fit, ax)
    assert isinstance(fit, _fits.MbslcFit)
    selection, k = fit.selection, fit.params["n_subtypes"]
    gaps = selection.gaps
    counts = np.arange(len(gaps)) + 2

    own_figure, ax = ax is None, axes(ax)
    ax.bar(
        counts,
        gaps,
        color=[palette(1)[0] if count == k else MISSING for count in counts],
        edgecolor="0.4",
        lw=0.5,
    )
    ax.set_xticks(counts[:: -(-len(counts) // (8 if is_small(ax) else 15))])
    ax.set(xlabel="Number of subtypes", ylabel="Gap to the next singular value")
    at_gap = selection.at_gap
    if not selection.automatic:
        reason = f"{k} subtypes, as requested"
    elif k == 1:
        reason = "One subtype"
    elif not at_gap:
        reason = f"{k} subtypes, as a guide: no gap stands out"
    elif k == at_gap:
        reason = f"{k} subtypes, at the gap"
    elif k < at_gap:
        reason = f"{k} subtypes: {at_gap} at the gap, some of them joined"
    else:
        reason = f"{k} subtypes: {at_gap} at the gap, {k - at_gap} split off in one omic"
    p = "p < 0.001" if selection.pvalue < 0.001 else p_text(selection.pvalue)
    verdict = "Evidence of clusters" if selection.has_clusters else "No evidence of clusters"
    ax.set_title(f"{fitted(reason, 46, 2)}\n{verdict} ({p})", fontsize="medium")
    if (numbers := (current(dataset, fit.key, "stability") or {}).get("numbers")) is not None:
        top = ax.get_ylim()[1]
        ax.plot(numbers.index, top * numbers["jaccard"], "o-", color=_CONSENSUS, ms=3.5, lw=1.2)
        ax.set_ylim(0, 1.04 * top)
        right = ax.secondary_yaxis(
            "right", functions=(lambda y: np.divide(y, top), lambda y: np.multiply(y, top))
        )
        right.set_ylabel("Consensus (Jaccard)", color=_CONSENSUS)
        right.tick_params(colors=_CONSENSUS)
    return finish(ax, own_figure=own_figure)
