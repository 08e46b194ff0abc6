"""Features that set each group apart."""

from collections.abc import Iterable

from .._analysis.markers import marker_table
from .._data import Data, Results, editable, store


def markers(
    mdata: Data,
    groupby: str,
    *,
    reference: str = "rest",
    mods: str | Iterable[str] | None = None,
    layer: str | None = None,
    table_key: str | None = None,
    copy: bool = False,
) -> Data | None:
    """Find the features of every modality that are higher or lower in each group.

    The test suits the values: one that is not misled by sequencing depth for counts, also if they were
    normalised, scaled or binarised; Fisher's exact test for mutations and copy number; and else a t-test.
    Sparse, backed and Dask matrices are read in blocks. Unlabelled observations, missing values and isotype
    controls are left out, but a protein that a group lacks is a marker, if missing values are the faint ones.
    A condition that whole sections share is refused: :func:`muweave.tl.compare` tests it by sample.

    Groups that were found in these same data differ by construction. Use their p-values to rank features,
    and not as proof that the groups are real.

    Parameters
    ----------
    mdata
        A MuData, an AnnData or a SpatialData.
    groupby
        The column of `.obs` with the subtypes, domains or other groups.
    reference
        The group to compare the others with, or "rest" for all other labelled observations.
    mods
        The modalities to test. By default all.
    layer
        Use this layer instead of `.X`, in each modality that has it. For scaled spots the default is
        the layer "counts", `.raw`, or the values as they were before scaling.
    table_key
        The table of a SpatialData that has several.
    copy
        Return a changed copy instead of working in place.

    Returns
    -------
    The copy if `copy=True`. `uns["<groupby>_markers"]` is a table with a row for each `modality`, `group` and
    `feature`, each group's most raised features first.

    `reference`, `n_group`, `n_reference`
        What the group was compared with, and how many observations of each side the modality has.
    `mean`, `mean_reference`
        The means of the normalised values.
    `fraction`, `fraction_reference`
        The detection rates: the shares of values that are not 0, nor too faint to quantify.
    `log2fc`
        The log2 fold change. It is NaN for values that are no amounts, such as z-scores and beta values.
    `effect_size`
        Cohen's d: the difference of the means, in pooled standard deviations.
    `statistic`, `pvalue`, `fdr`
        The signed statistic, its p-value, and Benjamini-Hochberg's correction within a modality and group.

    Examples
    --------
    >>> cohort = mw.datasets.simulate_cohort(100)
    >>> mw.tl.markers(cohort, "truth")
    >>> table = cohort.uns["truth_markers"]
    >>> best = table.groupby(["modality", "group"], observed=True).head(3)
    """
    dataset = editable(mdata, copy=copy, mods=mods, table_key=table_key)
    table = marker_table(dataset, groupby, str(reference), layer)
    store(dataset, Results.about(groupby, "markers", table))
    return dataset.whole if copy else None
