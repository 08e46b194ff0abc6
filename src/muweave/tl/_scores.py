"""Pathway scores for each patient or spot."""

from .._analysis.gene_sets import GeneSets, read_gene_sets, size_limits
from .._analysis.markers import require_layer
from .._analysis.scores import score_table
from .._checks import one_of
from .._data import Data, Results, editable, store
from .._fits import require_own_key


def scores(
    mdata: Data,
    *,
    gene_sets: GeneSets,
    method: str = "ulm",
    mod: str | None = None,
    layer: str | None = None,
    min_size: int = 5,
    max_size: int | None = None,
    key_added: str = "scores",
    table_key: str | None = None,
    copy: bool = False,
) -> Data | None:
    """Score each gene set in each patient or spot, from its normalised values.

    Compare a set's scores between observations, and not with another set's, whose genes have other levels.

    Parameters
    ----------
    mdata
        A MuData, an AnnData or a SpatialData.
    gene_sets
        As in :func:`muweave.tl.enrich`: the path of a GMT file, a mapping, a table, or a list of these.
    method
        "ulm" is the t-value of the slope when an observation's values are regressed on a set's weights, which
        may be signed. "aucell" is the area under the set's recovery curve among the top 5% of genes, and
        takes the `decoupler` extra.
    mod
        The modality whose features are genes. By default the RNA, or else that with most of the sets' genes.
    layer
        Use this layer instead of `.X`.
    min_size, max_size
        Score only sets with this many measured genes. By default at most 500, unless weights are signed.
    key_added
        The name of the result.
    table_key
        The table of a SpatialData that has several.
    copy
        Return a changed copy instead of working in place.

    Returns
    -------
    The copy if `copy=True`. `obsm["scores"]` is a table with a column for each set, in whose name any "/" has
    become "_". An observation that lacks the modality has NaN. Figures take a column as `"scores:<set>"`.

    Examples
    --------
    >>> cohort = mw.datasets.simulate_cohort(missing=0)
    >>> mw.tl.scores(cohort, gene_sets=cohort.uns["gene_sets"])
    >>> first = cohort.obsm["scores"]["Simulated pathway 1"]
    >>> first.groupby(cohort.obs["truth"], observed=True).mean().idxmax()
    'A'
    """
    dataset = editable(mdata, copy=copy, mods=mod, table_key=table_key)
    one_of("method", method, ("ulm", "aucell"))
    require_layer(dataset, layer)
    require_own_key(dataset, key_added)
    pairs = read_gene_sets(gene_sets)
    table = score_table(dataset, pairs, method, layer, size_limits(pairs, min_size, max_size))
    store(dataset, Results(key_added, obsm={key_added: table}, by_row=True))
    return dataset.whole if copy else None
