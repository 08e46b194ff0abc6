"""Named regions from a few labelled spots, or from markers."""

from collections.abc import Iterable, Mapping

import numpy as np

from .. import _fits
from .._analysis.regions import given_regions, marker_scores
from .._checks import number
from .._data import Data, editable, store
from .._data.colors import listed_colors, recolored
from .._fits.maps import Map, fit_key_of, require_map_key
from .._log import logger, some, warn
from .._praga.annotation import marked, spread


def annotate(
    mdata: Data,
    labels: str | None = None,
    *,
    markers: Mapping[str, Iterable[str] | str] | None = None,
    key: str = "praga",
    key_added: str = "region",
    min_confidence: float = 0.0,
    table_key: str | None = None,
    copy: bool = False,
) -> Data | None:
    """Spread a few labelled spots, or each region's markers, over the tissue and all its sections.

    The regions need not follow the domains. About ten spots a region go far, if they are scattered over it
    and not taken from one patch. :func:`muweave.tl.ingest` gives the regions to new sections. The manual has
    :doc:`the method and its accuracy </naming>`.

    Parameters
    ----------
    mdata
        The object that :func:`muweave.tl.praga` was run on.
    labels
        A column of `.obs` with the regions of some spots, and for the others missing values, empty text or a
        word such as "unknown". Labelled spots keep their label.
    markers
        For each region, features that are high in it, as `"CD4"` for every modality that has it or as
        `"prot:CD4"`. A region may have labels, markers or both.
    key
        The `key_added` of the fit.
    key_added
        What replaces `region` in the names below.
    min_confidence
        Leave spots of lower confidence without a region. At 0.5, these are the spots that resemble no given
        region, or several alike.
    table_key
        The table of a SpatialData that has several.
    copy
        Return a changed copy, and leave `mdata` as it is.

    Returns
    -------
    The copy if `copy=True`, else `None`. These are stored:

    `obs["region"]`, `uns["region_colors"]`
        The regions, in the order and the colours of `labels`, and then in the order of `markers`.
    `obs["region_confidence"]`
        From 0 to 1: the probability of the region, lowered for a spot that is unlike every given one.

    Examples
    --------
    >>> mdata = mw.datasets.simulate_tissue(n_obs=1000)
    >>> mw.tl.praga(mdata)
    >>> mdata.obs["known"] = mdata.obs.groupby("truth", observed=True)["truth"].sample(5, random_state=0)
    >>> mw.tl.annotate(mdata, labels="known")
    >>> bool((mdata.obs["region"] == mdata.obs["truth"]).mean() > 0.8)
    True
    """
    dataset = editable(mdata, copy=copy, table_key=table_key)
    least = number("min_confidence", min_confidence, 0, 1)
    if (labels is None and not markers) or not isinstance(markers, Mapping | None):
        raise ValueError(
            "Give `labels`, a column that names the region of some spots, or `markers`, as in "
            "`{'follicle': ['CD19', 'CR2'], 'T zone': ['CD3E']}`."
        )
    fit = _fits.load(dataset, fit_key_of(dataset, key), _fits.PragaFit)
    require_map_key(dataset, key_added)
    fit.require_current(dataset)
    markers = {str(region): names for region, names in (markers or {}).items()}
    given, (spots, z) = given_regions(dataset, labels, markers), fit.embedding(dataset)
    names, known = list(given.categories), given.codes[spots.rows].astype(np.intp)
    seeds = known
    if markers:
        seeds = marked(
            z, marker_scores(dataset, markers).reindex(columns=names).to_numpy()[spots.rows], known
        )
    if lost := [name for code, name in enumerate(names) if code not in seeds]:
        raise ValueError(
            f"No spot in the embedding stands for {some(lost)}: its labels lie outside the fit, or its "
            "markers are nowhere higher than the others'. Label some of its spots, or leave the region out."
        )
    found = spread(z, spots.coordinates, spots.sections, seeds, known >= 0)
    codes = spots.scatter(np.where(found.confidence < least, -1, found.labels), -1)
    codes, confidence = (
        np.where(given.codes >= 0, given.codes, codes),
        spots.scatter(found.confidence, np.nan),
    )
    confidence[given.codes >= 0] = 1
    if outside := int(np.isnan(confidence).sum()):
        warn(f"{outside} of {dataset.n_obs} observations have no region: they are not in the embedding.")
    logger.info(f"{len(names)} regions from {(seeds >= 0).sum():,} spots; {(codes < 0).sum():,} have none.")
    colors = recolored(names, {} if labels is None else listed_colors(dataset, labels))
    params = {"labels": labels, "markers": list(markers) or None, "min_confidence": least}
    store(dataset, Map(codes, confidence, names, colors).results(key_added, fit.key, params))
    return dataset.whole if copy else None
