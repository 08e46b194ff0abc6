"""Tests between conditions, with patients as replicates."""

from collections.abc import Iterable

from .._analysis.comparison import abundance_table, expression_table, share_table
from .._analysis.design import design_of, replicate_key, testable_pairs
from .._analysis.markers import require_layer
from .._analysis.samples import present_groups
from .._checks import listed, whole
from .._data import Data, Results, editable, store
from .._data.records import given


def compare(
    mdata: Data,
    groupby: str,
    *,
    condition: str,
    sample_key: str,
    reference: str | None = None,
    covariates: str | Iterable[str] | None = None,
    mods: str | Iterable[str] | None = None,
    layer: str | None = None,
    min_obs: int = 10,
    table_key: str | None = None,
    copy: bool = False,
) -> Data | None:
    """Test which domains or cell types differ between conditions, in abundance and in expression.

    All sections of a patient are added up, so the patients are the replicates. Patients who have several
    conditions, such as before and after treatment, are compared with themselves. Shares sum to 1, so a
    group's change is measured against that of the typical group. :doc:`/studies` has the method.

    Parameters
    ----------
    mdata
        A MuData, an AnnData or a SpatialData.
    groupby
        The column of `.obs` with the domains or cell types.
    condition
        The column of `.obs` with the conditions: 2 to 20, each with at least two samples.
    sample_key
        The column of `.obs` with the replicate: the patient or animal, and not the section or image.
    reference
        The condition to compare the others with. By default each is compared with every earlier category.
    covariates
        Columns of `.obs` to adjust for, such as age or batch. Each has one value in a sample and condition.
    mods
        The modalities whose expression is tested. By default all.
    layer
        Use this layer instead of `.X`, in each modality that has it. Counts make the best test.
    min_obs
        A sample counts toward a group's expression if it has this many observations of the group.
    table_key
        The table of a SpatialData that has several.
    copy
        Return a changed copy instead of working in place.

    Returns
    -------
    The copy if `copy=True`. `uns["<groupby>_compare"]` has the `params` and three tables.

    `abundance`
        A row for each `group`, `condition` and `reference_condition`, strongest evidence first. `share` and
        `share_reference` are means over samples, and `log2fc` is the change beyond the typical group's.
    `expression`
        The same for each `modality` and `feature` within each group. `mean` and `mean_reference` are per
        observation. The `effect` is in the `unit` that is named beside it: a log2 fold change for counts
        and cell types, and else a difference of means. What is too rare to test has no row.
    `shares`
        Each `group`'s `n` observations and `share`, in each `sample` and `condition`.

    Both tests have `ci_low` and `ci_high`, the effect's 95% interval; `pvalue`; `fdr`, by Benjamini and
    Hochberg over the table or the modality; the samples `n` and `n_reference`; and `paired`.

    Examples
    --------
    >>> sections = {f"p{i}": mw.datasets.simulate_tissue(400, disease=i % 2, rng=i) for i in range(6)}
    >>> study = mw.pp.concat(sections, library_key="patient")
    >>> study.obs["ill"] = study.obs["patient"].isin(["p1", "p3", "p5"])
    >>> mw.tl.compare(study, "truth", condition="ill", sample_key="patient")
    >>> study.uns["truth_compare"]["abundance"]["group"].iloc[0]
    'nodule'
    """
    dataset = editable(mdata, copy=copy, mods=mods, table_key=table_key)
    min_obs, covariates = whole("min_obs", min_obs, 1), listed(covariates)
    reference = None if reference is None else str(reference)
    require_layer(dataset, layer)
    if groupby in (condition, sample_key):
        raise ValueError(f"`groupby` names the domains or cell types, so it cannot be {groupby!r} as well.")
    groups = present_groups(dataset, groupby)
    sample_key = replicate_key(dataset, sample_key, [groupby, condition, *covariates])
    design = design_of(dataset, groups.codes >= 0, condition, sample_key, covariates)
    pairs = testable_pairs(design, reference, covariates)
    params = {
        "condition_key": condition,
        "sample_key": sample_key,
        "reference_condition": reference,
        "covariates": covariates or None,
        "layer": layer,
        "min_obs": min_obs,
    }
    result = {
        "abundance": abundance_table(groups, design, pairs),
        "expression": expression_table(dataset, groups, design, pairs, layer, min_obs),
        "shares": share_table(groups, design),
        "params": given(params),
    }
    store(dataset, Results.about(groupby, "compare", result))
    return dataset.whole if copy else None
