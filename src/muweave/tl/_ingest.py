"""Labels for new sections or patients, from a fitted reference."""

from dataclasses import replace

from .._checks import File, flag
from .._data import Data, editable, store
from .._fits import require_key
from .._fits.files import reference_fit
from .._fits.maps import carried


def ingest(
    mdata: Data,
    reference: Data | File,
    *,
    key: str | None = None,
    key_added: str | None = None,
    same_mix: bool = False,
    spatial_key: str | None = None,
    library_key: str | None = None,
    device: str = "auto",
    table_key: str | None = None,
    copy: bool = False,
) -> Data | None:
    """Label new sections or patients from a fitted reference, with no training.

    The new data may have any of the reference's modalities, under the same names. Features are matched by
    name, and too few in common are refused. What is unlike anything in the reference still gets its nearest
    label, with a low confidence. Sections may be on another platform's scale. A patient's label does not
    depend on the other patients, so an omic whose values cannot be converted one patient at a time is left
    out, with a warning. A patient who so loses half of its omics' weight gets no label, and if most do, the
    call is refused: see `same_mix`.

    Parameters
    ----------
    mdata
        The new data. An AnnData is taken as the modality with which it shares most features.
    reference
        An object that :func:`muweave.tl.praga` or :func:`muweave.tl.mbslc` was run on, or the path of its
        file or of one that :func:`muweave.write.model` wrote.
    key
        The name of the reference's fit, if it has several.
    key_added
        The name of the results on `mdata`. The default is `key`.
    same_mix
        For patients: assume that they have the reference's mix of subtypes, and standardise each feature
        by their own mean and spread. This bridges any platform, and mislabels a cohort with another mix.
        An omic that fewer than 8 patients have is read as without it.
    spatial_key, library_key
        Where the new sections have their coordinates and names. The defaults are the reference's.
    device
        For sections: `"cpu"`, `"cuda"`, or `"auto"` for a GPU if there is one.
    table_key
        The table of a SpatialData that has several.
    copy
        Return a changed copy, and leave `mdata` as it is.

    Returns
    -------
    The copy if `copy=True`, else `None`. These are stored:

    `obs["<key>"]`, `obs["<key>_confidence"]`
        The reference's groups, with the names and colours that they have there, and a confidence from 0 to 1.
        A patient who cannot be labelled has a missing label and a confidence of 0.
    `obsm["X_<key>"]`
        The embedding, in the reference's space.
    `uns["<key>"]`
        The `params`. Sections also get the reference's `model`, and their own graphs and modality weights
        under the names that :func:`muweave.tl.praga` uses.
    `obs["region"]`, `obs["region_confidence"]`
        And so for each map that :func:`muweave.tl.annotate` or :func:`muweave.tl.domains` made on the
        reference. With `key_added`, its name is `"<key_added>_region"`.

    Examples
    --------
    >>> reference = mw.datasets.simulate_tissue(n_obs=1000)
    >>> mw.tl.praga(reference, n_domains=6)
    >>> new = mw.datasets.simulate_tissue(n_obs=1000, mods=["rna", "prot"], rng=1)
    >>> mw.tl.ingest(new, reference)
    """
    fit, dataset = reference_fit(reference, key), editable(mdata, copy=copy, table_key=table_key)
    require_key(dataset, name := fit.key if key_added is None else key_added)
    dataset.only([mod.name for mod in fit.matching(dataset).values()]).require_overlap()
    library_key = library_key or dataset.library_key
    options = {"spatial_key": spatial_key, "library_key": library_key, "device": device}
    results = fit.ingest(dataset, name, same_mix=flag("same_mix", same_mix), **options)
    maps = list(carried(fit, results))
    if dataset.whole is reference and name == fit.key:  # its own fit and its other maps stay
        maps = [own for own in maps if own.name == name]
        results = replace(results, uns={**results.uns, **fit.as_results()}, amends=True)
    store(dataset, results, *maps)
    return dataset.whole if copy else None
