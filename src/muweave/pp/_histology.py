"""A modality from the tissue image."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from mudata import MuData
from tqdm import tqdm

from .. import _praga as kernel
from .._analysis.slides import Slide, slides, spacing
from .._checks import File, extra, fits_in_memory, number
from .._data import Data, Dataset, slots
from .._data.copies import as_mudata, require_new_modality
from .._data.images import Image, opened
from .._histology.network import Network
from .._histology.patches import patches
from .._histology.stains import SIZES, Stains
from .._log import some, warn

_WIDEST = 8192  # pixels of one square


def histology(
    data: Data,
    *,
    model: File | None = None,
    image: Any = None,
    width: float | None = None,
    spatial_key: str | None = None,
    library_key: str | None = None,
    key_added: str = "histology",
    device: str = "auto",
    table_key: str | None = None,
) -> MuData:
    """Describe the H&E image around each spot, as one more modality.

    The image is read by tiles, so it need not fit in memory. A bar shows the progress of a call that takes
    more than a few seconds. The manual says :doc:`what the image adds </histology>`.

    Parameters
    ----------
    data
        A MuData, an AnnData or a SpatialData, with coordinates. It is not changed.
    model
        By default the features are the amounts and the texture of haematoxylin and eosin, which takes no
        download. Otherwise, the name on the Hugging Face hub, or the folder, of a vision model for
        transformers, such as `"facebook/dinov2-small"`. That takes the `histology` extra.
    image
        By default, the sharpest image of each section in `uns["spatial"]` or in the SpatialData. Otherwise
        the name of one there; or the path or the array (rows x columns x RGB) of an image whose pixels are
        the unit of the coordinates, as Visium's full-resolution image is. With several sections, a mapping
        from their names to any of these.
    width
        The side of the square around each spot, in the unit of the coordinates. The default is the distance
        between neighbours.
    spatial_key, library_key
        The coordinates and the column of sections, as in :func:`muweave.pl.spatial`.
    key_added
        The name of the modality.
    device
        `"cpu"`, `"cuda"`, or `"auto"` for a GPU if there is one.
    table_key
        The table of a SpatialData that has several.

    Returns
    -------
    A copy of the object as a MuData, with the modality `"histology"`. Spots that lie on no image lack it.

    Examples
    --------
    >>> import numpy as np
    >>> mdata = mw.datasets.simulate_tissue(n_obs=200)
    >>> picture = np.random.default_rng(0).integers(256, size=(2000, 2000, 3), dtype=np.uint8)
    >>> mdata = mw.pp.histology(mdata, image=picture)
    >>> mdata["histology"].shape
    (200, 14)
    """
    dataset, place = Dataset(data, table_key=table_key), kernel.choose_device(device)
    require_new_modality(dataset, key_added)
    width = None if width is None else number("width", width, 1e-9)
    with ExitStack() as stack, kernel.plain_torch():
        shown = _imaged(dataset, slides(dataset, "", spatial_key, library_key), image, width, stack)
        native = min(section.side for section in shown)
        size = max(size for size in SIZES if size <= max(native, SIZES[0]))
        describe = Stains(size) if model is None else _network(model, place)
        rows = np.sort(np.concatenate([section.rows for section in shown]))
        fits_in_memory(4 * len(rows) * len(describe.names), "The features", "Take fewer sections at a time.")
        x = np.empty((len(rows), len(describe.names)), np.float32)
        bar = stack.enter_context(tqdm(total=len(rows), unit=" spots", desc="Histology", delay=3))
        for section in shown:
            level = section.image.reduced(describe.size / section.width)
            side = max(1, round(section.width * level.scale))
            for own, batch in patches(level.pixels, level.place(section.coords), side, describe.size, place):
                x[np.searchsorted(rows, section.rows[own])] = describe(batch).cpu().numpy()
                bar.update(len(own))
    adata = AnnData(pd.DataFrame(x, dataset.obs_names[rows], list(describe.names)))
    adata.uns[slots.READING] = {"kind": "image", "scale": "continuous"}
    adata.uns["histology"] = {"model": "stains" if model is None else fspath(model), "size": describe.size}
    return as_mudata(dataset, **{key_added: adata})


@dataclass(frozen=True)
class _Section:
    """The spots that lie on an image, and the width of their squares."""

    rows: np.ndarray
    coords: np.ndarray
    image: Image
    width: float

    @property
    def side(self) -> float:
        return self.width * self.image.scale


def _imaged(
    dataset: Dataset, sections: list[Slide], image: Any, width: float | None, stack: ExitStack
) -> list[_Section]:
    names, found = [slide.name for slide in sections], []
    if isinstance(image, Mapping) and (unknown := [name for name in image if str(name) not in names]):
        raise ValueError(f"`image` names {some(unknown)}, but the sections are {some(names, 20)}.")
    for slide in sections:
        own = {str(k): v for k, v in image.items()}.get(slide.name) if isinstance(image, Mapping) else image
        if own is None or (isinstance(own, str) and slide.image_names and not _is_path(own, slide)):
            picture = slide.image(own)
        elif own is image and len(sections) > 1:
            raise ValueError(f"Give each section its image, as in `image={{{names[0]!r}: ..., ...}}`.")
        else:
            picture = stack.enter_context(opened(own))
        if picture is None:
            continue
        if (shape := tuple(picture.pixels.shape))[2:] not in ((3,), (4,)):
            raise ValueError(f"The image has shape {shape}. Give one in colour, as rows x columns x RGB.")
        section = _Section(slide.rows, slide.coords, picture, width or spacing(slide.coords[:, :2]))
        if (on := picture.covers(slide.coords)).mean() < 0.5 or not 1 <= section.side <= _WIDEST:
            raise ValueError(
                f"{on.sum():,} of {len(on):,} spots lie on the image of {shape[1]:,} x {shape[0]:,} pixels, "
                f"in squares of {section.side:,.1f} pixels. It takes half of them, and 1 to {_WIDEST:,}. "
                "Check `width`, and that the coordinates are in this image's pixels."
            )
        found.append(_Section(slide.rows[on], slide.coords[on], picture, section.width))
    if not found:
        raise ValueError("Found no tissue image under the spots. Give its name, path or array as `image=`.")
    if lacking := dataset.n_obs - sum(len(section.rows) for section in found):
        warn(f"{lacking:,} of {dataset.n_obs:,} observations lie on no image, and lack the modality.")
    return found


def _is_path(text: str, slide: Slide) -> bool:
    return text not in slide.image_names and bool(Path(text).suffix)


def _network(model: File, device: Any) -> Network:
    if not isinstance(model, str | PathLike):
        raise ValueError(f"`model` must be a name on the hub or a folder, not a {type(model).__name__}.")
    transformers = extra("transformers", "histology")
    try:
        processor = transformers.ImageProcessingMixin.get_image_processor_dict(fspath(model))[0]
        loaded = transformers.AutoModel.from_pretrained(fspath(model), trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise ValueError(f"Cannot load {fspath(model)!r} as a vision model: {error}") from error
    return Network(loaded, processor, device)
