"""Names of everything that is stored."""

LEDGER = "muweave"  # in .uns: which results are ours, and what each came from
FEATURES = "X_features"  # in a modality's .obsm
PROJECTION = "features"  # in a modality's .uns
READING = "reading"  # in a modality's .uns
PARTS = "muweave_modalities"  # in the .uns of a table of mixed feature types: the .uns of each modality
SECTIONS = "muweave_sections"  # in .uns: the column that was the regions of a SpatialData
MICRONS = "microns_per_unit"  # in .uns: the size of one unit of obsm["spatial"]
RAW = ".raw"  # in place of a layer's name: `.raw`, for the features that the modality has
LONE_MODALITY = "X"  # what an AnnData's one modality is called


def of(key: str, part: str) -> str:
    """A slot that belongs to `key`, such as `praga_confidence`; a `/` cannot be saved."""
    return f"{key}_{part}".replace("/", "_")


def embedding(key: str) -> str:
    """The embedding in `.obsm`."""
    return f"X_{key}"


def connectivities(key: str, mod: str) -> str:
    """A learned graph, or with `mod="spatial"` the spatial one, in `.obsp`."""
    return of(key, f"{mod}_connectivities")


def anchor_graph(key: str, mod: str) -> str:
    """An omic's patient-to-anchor weights in `.obsm`."""
    return of(key, f"{mod}_graph")
