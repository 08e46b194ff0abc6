"""Reduce each modality to a few components."""

from collections.abc import Iterable, Mapping

from .._checks import Seed, one_of, whole
from .._data import Data, Results, editable, store
from .._features.modality import by_modality, observations
from .._features.reading import KINDS
from .._features.stored import compute


def features(
    mdata: Data,
    *,
    kinds: str | Mapping[str, str] | None = None,
    n_comps: int | Mapping[str, int] | None = None,
    mods: str | Iterable[str] | None = None,
    rng: Seed = 0,
    table_key: str | None = None,
    copy: bool = False,
) -> Data | None:
    """Normalise each modality and reduce it to its principal components.

    RNA counts are depth-normalised and logged, protein counts get the centered log ratio, and chromatin
    counts get TF-IDF and LSI. Values that are already logged, scaled or reduced are recognised and not
    transformed again. Sparse, backed and Dask matrices are read in blocks, and `.X` is not changed.

    Parameters
    ----------
    mdata
        A MuData, a SpatialData, or an AnnData as one modality.
    kinds
        `"rna"`, `"protein"`, `"chromatin"`, `"image"` or `"continuous"`, for all modalities or by modality.
        By default it is told from the modality's name, its feature names and its values. Later calls
        remember it.
    n_comps
        The number of components, for all modalities or by modality. The default is 50, or every dimension
        of an embedding. There are fewer where the data have a lower rank.
    mods
        The modalities to reduce. The default is all.
    rng
        A seed or a Generator. It picks the sample of observations that very large data are fitted on.
    table_key
        The table of a SpatialData that has several.
    copy
        Return a changed copy, and leave `mdata` as it is.

    Returns
    -------
    The copy if `copy=True`, else `None`. Each modality gets:

    `.obsm["X_features"]`
        The components, as float32.
    `.uns["features"]`
        The choices made (`kind`, `values`, `transform`, `var_names`) and the arrays that project new data.
    `.uns["reading"]`
        What the matrix was taken to hold. Set its `scale`, `log_base` or `zeros` to correct that.

    Examples
    --------
    >>> mdata = mw.datasets.simulate_tissue(n_obs=400)
    >>> mw.pp.features(mdata, n_comps=10)
    >>> mdata["rna"].obsm["X_features"].shape
    (400, 10)
    """
    dataset = editable(mdata, copy=copy, mods=mods, table_key=table_key)
    kind_of, comps_of = by_modality("kinds", kinds, dataset), by_modality("n_comps", n_comps, dataset)
    for kind in kind_of.values():
        one_of("kinds", kind, KINDS)
    for count in comps_of.values():
        whole("n_comps", count, 1)
    results = {
        name: compute(
            mod, observations(dataset, mod), kind=kind_of.get(name), n_comps=comps_of.get(name), rng=rng
        )
        for name, mod in dataset.mods.items()
    }
    store(dataset, Results(mods=results))
    return dataset.whole if copy else None
