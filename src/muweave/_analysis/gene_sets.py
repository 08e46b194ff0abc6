"""Gene sets: reading them, and finding their genes among the features."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from .._checks import File, whole, whole_or_none
from .._data import Dataset
from .._features.modality import names_of, values_of
from .._features.names import Names
from .._files import open_text
from .._log import logger, some
from .._stats.gene_sets import Background

Collection: TypeAlias = File | Mapping[str, Iterable[str]] | pd.DataFrame
GeneSets: TypeAlias = Collection | Sequence[Collection]

_LARGEST = 500  # genes in a set without signs; regulons are often larger
_WEIGHTED = re.compile(r"^(.+),\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:E[-+]?\d+)?)$")  # as Enrichr writes them
_FORMS = (
    "`gene_sets` must be the path of a GMT file, a mapping from each set's name to its genes, a table with "
    "each set's name in a column 'source' and its genes in a column 'target', or a list of these."
)


def read_gene_sets(gene_sets: GeneSets) -> pd.DataFrame:
    """A table with each set's name in `source`, its genes in upper case in `target`, and their `weight`."""
    given = gene_sets if isinstance(gene_sets, list | tuple) else [gene_sets]
    parts = [_pairs(collection, str(number)) for number, collection in enumerate(given, 1)]
    if not (parts := [part.assign(part=i) for i, part in enumerate(parts) if len(part)]):
        raise ValueError("`gene_sets` holds no genes.")
    pairs = pd.concat(parts, ignore_index=True)
    codes, genes = pd.factorize(pairs["target"])
    # A column of Entrez numbers turns into floats if one is missing.
    words = pd.Series([str(int(g) if isinstance(g, float) else g).strip().upper() for g in genes])
    written = words.str.extract(_WEIGHTED)
    pairs["target"] = written[0].where(written[0].notna(), words).to_numpy(object)[codes]
    weights = pd.to_numeric(pairs["weight"], errors="coerce").astype(float)
    if not (usable := np.isfinite(weights)).all():
        raise ValueError(
            f"The gene sets {some(pairs['source'][~usable].unique())} have weights that are not numbers. "
            "Fill them in, or drop the column 'weight'."
        )
    pairs["weight"] = weights * written[1].astype(float).fillna(1).to_numpy()[codes]
    if not pairs["weight"].any():
        raise ValueError("`gene_sets` holds no genes whose weight is not 0.")
    return _named_apart(pairs[pairs["weight"] != 0])[["source", "target", "weight"]]


def _pairs(collection: Collection, origin: str) -> pd.DataFrame:
    """One collection's rows, with its name in `origin` and each set's number in `entry`."""
    if isinstance(collection, pd.DataFrame) and {"source", "target"} <= set(collection.columns):
        pairs = collection[["source", "target"]].astype(object)
        pairs = pairs.assign(weight=collection.get("weight", collection.get("mor", 1.0)), entry=0)
    elif isinstance(collection, str | PathLike | Mapping):
        if isinstance(collection, Mapping):
            sets = list(collection.items())
        else:
            sets, origin = _read_gmt(Path(collection).expanduser()), Path(collection).stem
        genes = [list(own) if is_list_like(own) else [own] for _, own in sets]
        weights = (
            own.values() if isinstance(own, Mapping) else [1.0] * len(listed)
            for (_, own), listed in zip(sets, genes, strict=True)
        )
        entry = np.repeat(np.arange(len(sets)), np.array(list(map(len, genes)), int))
        names = np.array([str(name) if pd.notna(name) is not False else None for name, _ in sets], object)
        pairs = pd.DataFrame(
            {
                "source": names[entry],
                "target": pd.Series(list(chain(*genes)), dtype=object),
                "weight": list(chain(*weights)),
                "entry": entry,
            }
        )
    else:
        raise ValueError(_FORMS)
    pairs = pairs.dropna(subset=["source", "target"])
    return pairs.assign(source=pairs["source"].astype(str), origin=origin)


def _read_gmt(path: Path) -> list[tuple[str, Iterable[str]]]:
    if not path.is_file():
        raise ValueError(f"Cannot read {str(path)!r}: there is no such file. {_FORMS}")
    with open_text(path) as stream:
        lines = stream.read().splitlines()
    sets: list[tuple[str, Iterable[str]]] = [
        (fields[0].strip().strip('"'), genes)
        for fields in (line.split("\t") for line in lines)
        if (genes := [gene.strip('"') for gene in fields[2:] if gene.strip()])
    ]
    if not sets:
        raise ValueError(
            f"{str(path)!r} is not a GMT file. Each line must hold a name, a description and the genes, "
            "separated by tabs."
        )
    return sets


def _named_apart(pairs: pd.DataFrame) -> pd.DataFrame:
    """Different sets of one name get their collection's name, or else a number. A copy is left out."""
    keys = ["part", "entry", "source"]
    sets = pairs.drop_duplicates(keys)
    if not (repeated := set(sets["source"][sets["source"].duplicated()])):
        return pairs
    sources = pairs["source"].to_numpy(object, copy=True)
    rows = np.flatnonzero(pairs["source"].isin(repeated))
    for name, own in pairs.iloc[rows].assign(row=rows).groupby("source"):
        distinct: dict[frozenset, pd.DataFrame] = {}
        for _, one in own.groupby(keys):
            distinct.setdefault(frozenset(zip(one["target"], one["weight"], strict=True)), one)
        origins = [one["origin"].iloc[0] for one in distinct.values()]
        marks = origins if len(set(origins)) == len(origins) else range(1, len(origins) + 1)
        sources[own["row"]] = None
        for mark, one in zip(marks, distinct.values(), strict=True):
            sources[one["row"]] = f"{name} ({mark})" if len(distinct) > 1 else name
    return pairs.assign(source=sources).dropna(subset="source")


def size_limits(pairs: pd.DataFrame, min_size: int, max_size: int | None) -> tuple[int, float]:
    """The checked bounds on the measured genes in a set."""
    largest = whole_or_none("max_size", max_size, whole("min_size", min_size, 1))
    return min_size, largest or (np.inf if (pairs["weight"] < 0).any() else max(_LARGEST, min_size))


def genes_of(dataset: Dataset, pairs: pd.DataFrame) -> tuple[str, pd.Series]:
    """The modality that has the sets' genes, and each feature's gene, or else a name of its own."""
    known = Names.of(pairs["target"].unique())
    matched = {
        name: pd.Series(names_of(mod).as_in(known, distinct=False), mod.var_names)
        for name, mod in dataset.mods.items()
    }
    counts = {name: genes.nunique() for name, genes in matched.items()}
    names = [name for name, count in counts.items() if count >= 0.1 * max(counts.values())]
    if len(names) > 1:  # mutations and copy number name genes too, and often more of them
        names = [n for n in names if values_of(dataset, dataset.mods[n]).reading.kind == "rna"] or names
    name = max(names, key=counts.__getitem__)
    if not (genes := matched[name]).count():
        examples = "; ".join(f"{name!r} has {some(mod.var_names, 3)}" for name, mod in dataset.mods.items())
        raise ValueError(
            f"No feature is in any gene set. The sets have {some(known.own, 3)}; {examples}. Name genes the "
            "same way in both, or put the symbols in `.var['gene_symbols']`."
        )
    genes = genes[~genes.index.duplicated()]
    return name, genes.where(genes.notna(), "feature " + genes.index.to_numpy(object))


def background_of(genes: np.ndarray, pairs: pd.DataFrame, sizes: tuple[int, float], mod: str) -> Background:
    """The sets that have a fitting number of these genes."""
    background = Background.of(genes, pairs, *sizes)
    logger.info(
        "%d of %d gene sets have from %d to %g of the %d genes of %r.",
        *(len(background.terms), pairs["source"].nunique(), *sizes, len(background.genes), mod),
    )
    return background
