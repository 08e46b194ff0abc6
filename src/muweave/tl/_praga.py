"""Tissue domains in spatial multi-omics."""

from collections.abc import Iterable
from typing import Any

from .._checks import Seed, fits_in_memory, flag, number, whole
from .._data import Data, Dataset, editable, store
from .._data.spots import spots_of
from .._fits import PragaFit, require_key
from .._fits.spots import check_n_domains
from .._praga.settings import Settings

_BYTES_PER_EDGE = 100


def praga(
    mdata: Data,
    *,
    n_domains: int | None = None,
    mods: str | Iterable[str] | None = None,
    use_rep: str | None = None,
    spatial_key: str = "spatial",
    library_key: str | None = None,
    batch_key: str | None = None,
    connectivity_key: str | None = None,
    reach: float | None = None,
    n_neighbors: int = Settings.n_neighbors,
    transformer: Any = None,
    n_prototypes: int = Settings.n_prototypes,
    epochs: int = Settings.epochs,
    learn_graphs: bool = True,
    reconstruction_weight: float = Settings.reconstruction_weight,
    homogeneity_weight: float = Settings.homogeneity_weight,
    prototype_weight: float = Settings.prototype_weight,
    key_added: str = "praga",
    device: str = "auto",
    rng: Seed = 0,
    table_key: str | None = None,
    copy: bool = False,
) -> Data | None:
    """Find tissue domains in one or more modalities, with PRAGA (Huang et al. 2025).

    Each modality is averaged over spatial neighbours and over a learned graph of similar spots. The
    modalities are fused into one embedding, which a Gaussian mixture divides into domains. Spots, or whole
    sections, may lack a modality. A spot without counts in any gets no label.

    Parameters
    ----------
    mdata
        A MuData, a SpatialData, or an AnnData as one modality. Raw counts will do.
    n_domains
        The number of domains, at most 200. By default it is chosen from the data, and is 1 where there is no
        spatial structure. :func:`muweave.pl.n_clusters` shows the evidence, and :func:`muweave.tl.domains`
        tries another number without training again.
    mods
        The modalities to use. The default is all.
    use_rep
        The matrix to take from each modality as it is: `"X"`, a layer or a key of `.obsm`. The default is
        `obsm["X_features"]`, which :func:`muweave.pp.features` is run to make where it is missing or stale.
    spatial_key
        The key of the coordinates in `.obsm`, of the object or of its modalities.
    library_key
        The column of `.obs` that names the sections, cores or fields of view, if there are several. Each gets
        its own spatial graph, and the domains are shared.
    batch_key
        The column that names what shares a technical or a patient's effect, such as the slide. By default
        each section may have its own, unless sections resemble each other mainly within a column that is
        named for patients or slides: then that column is taken. A column with one value corrects nothing.
    connectivity_key
        The key of a spatial graph in `.obsp`, of the object or of its modalities, such as squidpy's
        `"spatial_connectivities"`. Its edges are taken, without their weights. The default joins each spot
        to its six nearest.
    reach
        How many hops of the spatial graph are averaged, from 0.1 to 50. By default it is chosen from the
        data. Lower it for finer structures and raise it for smoother domains. The paper's is 1.
    n_neighbors
        The number of neighbours in each modality's starting graph.
    transformer
        Another search for those neighbours, as in :func:`scanpy.pp.neighbors`: `"pynndescent"`, `"sklearn"`
        for an exact one, or an instance of a scikit-learn neighbours transformer, whose own `n_neighbors`
        then counts. The default is exact up to 5,000 spots and approximate beyond, and is the fastest.
    n_prototypes
        The number of prototypes before they split and merge.
    epochs
        The number of training steps. 0 gives the untrained start.
    learn_graphs
        With `False`, each feature graph stays the kNN graph that it starts as.
    reconstruction_weight, homogeneity_weight, prototype_weight
        The weights of the three losses. 0 switches one off.
    key_added
        What replaces `praga` in the names below.
    device
        `"cpu"`, `"cuda"`, or `"auto"` for a GPU if there is one.
    rng
        A seed or a Generator.
    table_key
        The table of a SpatialData that has several.
    copy
        Return a changed copy, and leave `mdata` as it is.

    Returns
    -------
    The copy if `copy=True`, else `None`. These are stored:

    `obs["praga"]`
        The domains "0", "1", ..., largest first.
    `obs["praga_confidence"]`
        How far the label would hold under other seeds, scales and counts, from 0 to 1.
    `obsm["X_praga"]`
        The embedding.
    `obsm["praga_weights"]`
        Each modality's share of the spatial signal at each spot, a column for each of `params["mods"]`.
    `obsp["praga_<mod>_connectivities"]`, `obsp["praga_spatial_connectivities"]`
        The learned graph of each modality, and the spatial graph.
    `uns["praga"]`
        The `params`, the loss `history`, and the `model` that :func:`muweave.tl.ingest` uses. With several
        batches, `mixing` is 1 if all have the same shares of the domains, and 0 if these are the batches.

    Examples
    --------
    >>> mdata = mw.datasets.simulate_tissue(n_obs=1000)
    >>> mw.tl.praga(mdata, n_domains=6)
    >>> list(mdata.obs["praga"].cat.categories)
    ['0', '1', '2', '3', '4', '5']
    """
    dataset = editable(mdata, copy=copy, mods=mods, table_key=table_key)
    library_key = library_key or dataset.library_key
    require_key(dataset, key_added)
    settings = Settings(
        reach=None if reach is None else number("reach", reach, 0.1, 50),
        n_neighbors=whole("n_neighbors", getattr(transformer, "n_neighbors", None) or n_neighbors, 1, 200),
        n_prototypes=whole("n_prototypes", n_prototypes, 1, 100),
        epochs=whole("epochs", epochs, 0),
        learn_graphs=flag("learn_graphs", learn_graphs),
        reconstruction_weight=number("reconstruction_weight", reconstruction_weight),
        homogeneity_weight=number("homogeneity_weight", homogeneity_weight),
        prototype_weight=number("prototype_weight", prototype_weight),
    )
    _check(dataset, settings, n_domains, spatial_key, library_key)
    if batch_key is not None:
        dataset.groups(batch_key)
    space = {"spatial_key": spatial_key, "library_key": library_key, "connectivity_key": connectivity_key}
    params = {**space, "n_domains": n_domains, "use_rep": use_rep, "batch_key": batch_key}
    if transformer is not None:
        params["transformer"] = transformer if isinstance(transformer, str) else type(transformer).__name__
    store(dataset, PragaFit.train(dataset, key_added, settings, params, device, rng, transformer))
    return dataset.whole if copy else None


def _check(
    dataset: Dataset, settings: Settings, n_domains: int | None, spatial_key: str, library_key: str | None
) -> None:
    """Refuse what can be refused before any features are computed."""
    if unusable := [name for name in dataset.mods if name == "spatial" or "/" in name]:
        raise ValueError(f"Results cannot be stored for a modality named {unusable[0]!r}. Rename it.")
    dataset.require_overlap()
    spots_of(dataset, [], spatial_key, library_key)
    check_n_domains(n_domains, dataset.n_obs)
    fits_in_memory(
        _BYTES_PER_EDGE * dataset.n_obs * settings.n_neighbors * (len(dataset.mods) + 1),
        f"Graphs of {settings.n_neighbors} neighbours for {dataset.n_obs:,} spots",
        "Lower `n_neighbors`, or fit some sections and label the rest with `mw.tl.ingest`.",
    )
