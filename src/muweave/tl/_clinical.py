"""Tests of groups against clinical variables."""

from collections.abc import Iterable

from .._analysis.associations import associations, clinical_table
from .._analysis.clinical import named_variables, patient_groups
from .._analysis.table_one import table_one
from .._checks import Seed, listed, whole_or_none
from .._data import Data, Results, editable, store
from .._log import some, warn

_STRONG = 0.3  # the effect size from which a batch is worth a warning


def clinical(
    mdata: Data,
    groupby: str,
    *,
    variables: str | Iterable[str] | None = None,
    quantities: str | Iterable[str] | None = None,
    n_permutations: int | None = None,
    rng: Seed = 0,
    table_key: str | None = None,
    copy: bool = False,
) -> Data | None:
    """Test which clinical variables differ between groups, and describe them in a Table 1.

    Categories get a chi-square test and quantities a Kruskal-Wallis test, both by permutation. Stages are
    folded ("Stage IIIA" to "Stage III", "T2b" to "T2"), and "TX" or "[Not Available]" count as missing.
    A warning says when the groups follow a column that is named like a batch.

    Parameters
    ----------
    mdata
        A MuData, an AnnData or a SpatialData.
    groupby
        The column of `.obs` with the groups, at most 50.
    variables
        The columns to test. By default all but muweave's results, survival, identifiers and free text.
    quantities
        Columns that are quantities, although they look like numbered categories: a few whole numbers, under
        a name that suggests no count or measure. For the opposite, make a column categorical.
    n_permutations
        The most permutations for one test; drawing stops earlier once the p-value is precise. By default
        19,999, and fewer in large cohorts.
    rng
        Seed or generator.
    table_key
        The table of a SpatialData that has several.
    copy
        Return a changed copy instead of working in place.

    Returns
    -------
    The copy if `copy=True`. `uns["<groupby>_clinical"]` is a table indexed by variable, strongest evidence
    first. A variable that does not vary has no row.

    `test`, `n_used`, `statistic`
        The test, the patients who have both a group and a value, and the test's statistic.
    `effect_size`
        Cramér's V, or epsilon for a quantity. Both run from 0 to 1.
    `pvalue`, `pvalue_adj`, `is_bound`
        The permutation p-value, before and after Bonferroni's correction for the number of variables.
        If no permutation was as extreme as the data, `is_bound` is true and both read "p < ...".
    `pvalue_chi2`, `is_sparse`
        The asymptotic p-value, and whether a group or a category has too few patients to trust it.
    `is_batch`
        Whether the column is named like a batch, platform, plate or center.

    `uns["<groupby>_table1"]` has a row for each `variable`, `level` and `group`.
    :func:`muweave.write.tables` prints it with a column for each group.

    `n`, `percent`
        The patients at this level, and their share of those who have a value. The level "(missing)" counts
        the others.
    `median`, `q1`, `q3`
        For a quantity, its median and quartiles.
    `summary`, `overall`
        The same as text, "n (%)" or "median (q1–q3)", for the group and for all groups together.

    Examples
    --------
    >>> cohort = mw.datasets.simulate_cohort(100)
    >>> mw.tl.clinical(cohort, "truth")
    >>> sorted(cohort.uns["truth_clinical"].index)
    ['age', 'batch', 'sex', 'stage']
    """
    dataset = editable(mdata, copy=copy, table_key=table_key)
    cap = whole_or_none("n_permutations", n_permutations, 1)
    quantities = listed(quantities)
    named_variables(dataset, quantities, quantities)  # refuses a name that holds no numbers
    tests = associations(dataset, groupby, variables, quantities)
    table = clinical_table(tests, cap, rng)
    described = table_one(patient_groups(dataset, groupby), named_variables(dataset, tests, quantities))
    followed = table[table["is_batch"] & (table["pvalue_adj"] < 0.05) & (table["effect_size"] >= _STRONG)]
    if len(followed):
        warn(
            f"The groups in {groupby!r} follow {some(followed.index)} (effect size "
            f"{followed['effect_size'].max():.2f}), so they may be technical. To remove a batch before "
            f"subtyping, call `mw.tl.mbslc(..., batch_key={followed.index[0]!r})`."
        )
    store(dataset, Results.about(groupby, "clinical", table), Results.about(groupby, "table1", described))
    return dataset.whole if copy else None
