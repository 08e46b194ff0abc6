"""A small panel of genes that tells groups apart."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from .._analysis.signature import FEWEST_FEATURES, signature_table
from .._checks import Seed, flag, listed, whole
from .._data import Data, Dataset


def signature(
    mdata: Data,
    groupby: str,
    *,
    n_features: int = 50,
    mod: str | None = None,
    features: Iterable[str] | None = None,
    layer: str | None = None,
    standardize: bool = False,
    rng: Seed = 0,
) -> pd.DataFrame:
    """Pick a panel of genes from which :func:`muweave.tl.classify` labels one patient, on any platform.

    The classifier is a logistic regression on the ranks of the panel's genes within a patient. Its accuracy
    comes from five-fold cross-validation, in which each fold picks its own genes.

    Parameters
    ----------
    mdata
        A MuData or an AnnData. It is not changed.
    groupby
        The column of `.obs` with the subtypes, ours or published ones. Unlabelled patients are left out.
    n_features
        The size of the panel, from 4 to 1,000.
    mod
        The modality. By default the gene expression.
    features
        Choose only among these, such as the genes that another platform measures.
    layer
        Use this layer instead of `.X`.
    standardize
        Z-score each gene first, to make a signature for cohorts that come as z-scores.
    rng
        A seed or a Generator for the folds. It has no effect on the panel or its weights.

    Returns
    -------
    A table with a row for each `feature`. It is the whole classifier, and can be saved with `to_csv`.

    `group`, `direction`
        The group that the feature was picked for, and whether it is "up" or "down" there.
    `center`, `weight_<group>`
        Its typical rank, from 0 to 1, and its weight for each group.
    `modality`, `scale`
        What it was made from. The scale is "levels" or "z-scores", and new data must be the same.
    `spread`
        For z-scores: how far held-out patients' scores differ, by which a cohort of one group is noticed.
    `cv_balanced_accuracy`
        The mean over groups of the share of held-out patients that were labelled right. `.attrs` also has the
        plain `accuracy`, and each group's `recall`.

    Examples
    --------
    >>> cohort = mw.datasets.simulate_cohort()
    >>> panel = mw.tl.signature(cohort, "truth", n_features=24)
    >>> len(panel), panel.attrs["balanced_accuracy"] > 0.6
    (24, True)
    """
    dataset = Dataset(mdata, mod)
    return signature_table(
        dataset,
        groupby,
        whole("n_features", n_features, FEWEST_FEATURES, 1000),
        None if features is None else listed(features),
        layer,
        np.random.default_rng(rng),
        standardize=flag("standardize", standardize),
    )
