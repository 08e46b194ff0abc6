"""Tissue domains in an atlas that does not fit in memory."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from mudata import MuData

from .._analysis.file_domains import divide_whole
from .._analysis.file_labels import label_sections, targets_of
from .._analysis.file_sample import draw, read_sample
from .._analysis.file_sections import for_each, named_files, sections_of, survey
from .._checks import File, Seed, listed, one_of, whole
from .._cluster import find_client
from .._fits.files import reference_fit
from .._praga.settings import Settings
from ._ingest import ingest
from ._praga import praga


def praga_files(
    paths: File | Iterable[File] | Mapping[str, File],
    *,
    n_domains: int | None = None,
    sample_size: int = 500_000,
    client: Any = None,
    out: File | None = None,
    join: Literal["inner", "outer"] = "inner",
    mods: str | Iterable[str] | None = None,
    use_rep: str | None = None,
    spatial_key: str = "spatial",
    library_key: str | None = None,
    batch_key: str | None = None,
    connectivity_key: str | None = None,
    reach: float | None = None,
    n_neighbors: int = Settings.n_neighbors,
    n_prototypes: int = Settings.n_prototypes,
    epochs: int = Settings.epochs,
    learn_graphs: bool = True,
    reconstruction_weight: float = Settings.reconstruction_weight,
    homogeneity_weight: float = Settings.homogeneity_weight,
    prototype_weight: float = Settings.prototype_weight,
    key_added: str = "praga",
    device: str = "auto",
    rng: Seed = 0,
) -> tuple[pd.DataFrame, MuData]:
    """Find tissue domains in sections that lie in files, and that need not fit in memory together.

    The model of :func:`muweave.tl.praga` is trained on compact tiles from every section. It embeds one whole
    section at a time, and the domains are found among spots from all over them. Then each section is
    labelled, as by :func:`muweave.tl.ingest_files`. The files are never changed.

    Parameters
    ----------
    paths
        h5mu or h5ad files or zarr stores, at paths that any workers share with this process. A section is
        named after its file, unless a mapping gives the names.
    n_domains
        The number of domains. By default it is chosen from the sample.
    sample_size
        About how many spots to fit on, which sets the memory. Each section gives as many, or all it has.
    client
        A `dask.distributed.Client`, whose workers read and label. The default is the running one. If there
        is none, this process does it all.
    out
        A folder in which to save each section with its results, as in :func:`muweave.tl.ingest_files`.
    join
        What to do with features that some files lack, as in :func:`muweave.pp.concat`.
    library_key
        The column of `.obs` that names the sections, if a file holds several. It is read section by section.
    mods, use_rep, spatial_key, batch_key, connectivity_key, key_added, device
        As in :func:`muweave.tl.praga`.
    reach, n_neighbors, n_prototypes, epochs, learn_graphs
        Likewise.
    reconstruction_weight, homogeneity_weight, prototype_weight
        Likewise.
    rng
        A seed or a Generator, for the tiles and the fit.

    Returns
    -------
    `labels`
        A row for each spot, with the columns `section`, `obs_name`, `label` and `confidence`. The index is
        `<obs_name>:<name of the file>`.
    `reference`
        The sample under the same names, with all that :func:`muweave.tl.praga` stores. Its sections are in
        `obs[library_key]`, or else in `obs["section"]`.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     paths = [f"{folder}/A1.h5mu", f"{folder}/B2.h5mu"]
    ...     for seed, path in enumerate(paths):
    ...         mw.datasets.simulate_tissue(n_obs=500, mods="rna", rng=seed).write_h5mu(path)
    ...     labels, reference = mw.tl.praga_files(paths, n_domains=4)
    >>> list(labels["section"].cat.categories)
    ['A1', 'B2']
    """
    client, files, size = find_client(client), named_files(paths), whole("sample_size", sample_size, 1)
    one_of("join", join, ["inner", "outer"])
    mods = None if mods is None else listed(mods)
    look = partial(survey, library_key=library_key, spatial_key=spatial_key)
    contents = for_each(look, {name: (path,) for name, path in files.items()}, client)
    if library_key and (bare := [name for name, own in contents.items() if own.library_key != library_key]):
        raise ValueError(f"{str(files[bare[0]])!r} has no column {library_key!r} in `.obs`. Add it.")
    sections = sections_of(files, contents)
    targets = targets_of(sections, out)
    space: dict[str, Any] = {"spatial_key": spatial_key, "connectivity_key": connectivity_key}
    space["library_key"] = library_key or "section"
    picked = draw(sections, contents, size, np.random.default_rng(rng))
    reference = read_sample(sections, contents, picked, space, listed(mods), join, client)
    n_obs = sum(len(own.coordinates) for own in contents.values())
    del contents
    praga(
        reference,
        n_domains=n_domains,
        mods=mods,
        use_rep=use_rep,
        batch_key=batch_key,
        reach=reach,
        n_neighbors=n_neighbors,
        n_prototypes=n_prototypes,
        epochs=epochs,
        learn_graphs=learn_graphs,
        reconstruction_weight=reconstruction_weight,
        homogeneity_weight=homogeneity_weight,
        prototype_weight=prototype_weight,
        key_added=key_added,
        device=device,
        rng=rng,
        **space,
    )
    job = partial(ingest, library_key=library_key, device=device)
    if n_obs > size:
        divide_whole(reference, key_added, sections, job, n_domains, n_obs // size, client, rng)
    return label_sections(sections, targets, job, reference_fit(reference, key_added), client), reference
