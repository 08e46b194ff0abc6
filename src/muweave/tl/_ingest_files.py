"""Labels for an atlas that does not fit in memory, section by section."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import pandas as pd

from .._analysis.file_labels import label_sections, targets_of
from .._analysis.file_sections import Contents, named_files, sections_of, survey
from .._checks import File, flag
from .._cluster import find_client, run_each
from .._data import Data
from .._fits.files import reference_fit
from ._ingest import ingest


def ingest_files(
    paths: File | Iterable[File] | Mapping[str, File],
    reference: Data | File,
    *,
    key: str | None = None,
    same_mix: bool = False,
    client: Any = None,
    out: File | None = None,
    spatial_key: str | None = None,
    library_key: str | None = None,
    device: str = "auto",
) -> pd.DataFrame:
    """Label sections that lie in files from a fitted reference, in turn or on a Dask cluster.

    One section at a time is read and given to :func:`muweave.tl.ingest`, and the files are never changed.
    Workers get only what :func:`muweave.write.model` would write. If one dies, its section is done again.

    Parameters
    ----------
    paths
        h5mu or h5ad files or zarr stores, at paths that any workers share with this process. A section is
        named after its file, unless a mapping gives the names.
    reference
        An object that :func:`muweave.tl.praga` or :func:`muweave.tl.mbslc` was run on. It may be backed.
        Or the path of a file that :func:`muweave.write.model` wrote.
    key
        The name of the reference's fit, if it has several.
    same_mix
        For patients: assume that each file has the reference's mix of subtypes, as in
        :func:`muweave.tl.ingest`.
    client
        A `dask.distributed.Client`. The default is the running one. If there is none, the sections are
        labelled one after the other in this process.
    out
        A folder in which to save each section, with all that :func:`muweave.tl.ingest` stores, as
        `<section>.h5mu`, `.h5ad` or `.zarr`. A file appears only once it is whole, and none is overwritten.
        If some sections fail, the others are saved before the error is raised.
    spatial_key, library_key
        Where each file has its coordinates and, if it holds several sections, their names. Such a file is
        read section by section. The defaults are the reference's.
    device
        `"cpu"`, `"cuda"`, or `"auto"` for a GPU if the worker has one.

    Returns
    -------
    One row an observation, in the order of the files, with the columns `section`, `obs_name`, `label` and
    `confidence`, and two more for each further map of the reference, as in `region_confidence`.
    The index is `<obs_name>:<name of the file>`, as after :func:`muweave.pp.concat`.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> reference = mw.datasets.simulate_tissue(n_obs=1000)
    >>> mw.tl.praga(reference, n_domains=6)
    >>> with TemporaryDirectory() as folder:
    ...     mw.datasets.simulate_tissue(n_obs=1000, rng=1).write_h5mu(f"{folder}/B2.h5mu")
    ...     labels = mw.tl.ingest_files([f"{folder}/B2.h5mu"], reference)
    >>> list(labels.columns)
    ['section', 'obs_name', 'label', 'confidence']
    """
    client, fit, files = find_client(client), reference_fit(reference, key), named_files(paths)
    options: dict[str, Any] = {"spatial_key": spatial_key, "library_key": library_key, "device": device}
    job = partial(ingest, same_mix=flag("same_mix", same_mix), **options)
    contents = {}
    if fit.method == "praga" and (column := library_key or fit.params.get("library_key")):
        found = run_each(partial(survey, library_key=column), {n: (p,) for n, p in files.items()}, client)
        # A file that cannot be surveyed counts as one section, and fails with the same cause in its turn.
        contents = {name: own for name, own in found if isinstance(own, Contents)}
    sections = sections_of(files, contents)
    return label_sections(sections, targets_of(sections, out), job, fit, client)
