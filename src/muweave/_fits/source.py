"""Where a fit takes a modality's features from, and the way back from them to values."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from .._checks import fits_in_memory
from .._data import Dataset, Modality
from .._features.adapt import project, standardize
from .._features.modality import names_of, table_of, unmeasured
from .._features.names import Names, numbered
from .._features.projection import Projection
from .._features.reading import Reading
from .._features.shallow import DepthEffect
from .._log import logger, warn

_LEAST_OVERLAP = 0.5


@dataclass(frozen=True)
class Features:
    """A modality's features, and the row of the whole object that each belongs to."""

    rows: np.ndarray
    values: np.ndarray
    reading: Reading | None = None  # of the values that they were projected from
    rescaled: bool = False  # standardised by their own means, which are thus lost
    depth: np.ndarray | None = None  # z-scores of spots' log depth
    depth_bias: float = 0.0  # the cosine between the features' slopes on that and a rise of all alike
    image: bool = False  # whether they describe a picture of the tissue

    @classmethod
    def of(cls, mod: Modality, scores: np.ndarray, reading: Reading, rescaled: bool = False) -> "Features":
        """Components, without the rows that hold only NaN: these score 0, and lack the modality."""
        measured = slice(None) if scores.any(axis=1).all() else ~unmeasured(mod)
        return cls(mod.rows[measured], scores[measured], reading, rescaled)


@dataclass(frozen=True)
class Source:
    """A `projection` of `.X`; or an entry of `obsm`; or a `matrix` with its sorted features' columns."""

    projection: Projection | None = None
    obsm: str | None = None
    matrix: str | None = None
    var_names: np.ndarray | None = None
    columns: np.ndarray | None = None
    depth_effect: DepthEffect | None = None  # what is taken from the projection's scores

    @classmethod
    def as_it_is(cls, mod: Modality, rep: str) -> tuple["Source", Features]:
        """A matrix that the user chose."""
        values = mod.dense(rep)
        if rep in mod.adata.obsm:
            return cls(obsm=rep), Features(mod.rows, values)
        order = np.argsort(mod.var_names.astype(str), kind="stable")
        source = cls(matrix=rep, var_names=mod.var_names[order], columns=order)
        return source, Features(mod.rows, values[:, order])

    @property
    def names(self) -> Names:
        """The features that it knows by name."""
        return (
            self.projection.names
            if self.projection
            else Names.of([] if self.var_names is None else self.var_names)
        )

    def features(self, mod: Modality, mean: np.ndarray) -> Features:
        """The same features of other data. Those that it lacks take the reference's `mean`."""
        if self.projection:
            new = project(self.projection, table_of(mod))
            return Features.of(mod, new.scores, new.reading, new.rescaled)
        values = mod.dense(self.obsm or self.matrix or "X")
        if self.obsm:
            if values.shape[1] != len(mean):
                raise ValueError(
                    f"`obsm[{self.obsm!r}]` of modality {mod.name!r} has {values.shape[1]} columns, and the "
                    f"reference's had {len(mean)}. Project the new data into the reference's space."
                )
            return Features(mod.rows, values)
        columns = numbered(names_of(mod).respelled(self.names)).get_indexer(numbered(self.names.own))
        shared = columns >= 0
        overlap = f"{mod.name}: has {shared.sum():,} of the reference's {len(shared):,} features"
        if shared.mean() < _LEAST_OVERLAP:
            raise ValueError(
                f"{overlap}, and it takes {_LEAST_OVERLAP:.0%}. Name them as in the reference, "
                f"such as {self.names.own[0]!r}."
            )
        logger.info(f"{overlap}.")
        return Features(mod.rows, np.where(shared, values[:, columns], mean))

    def imputed(
        self, dataset: Dataset, name: str, mod: Modality | None, scores: np.ndarray, known: np.ndarray
    ) -> AnnData:
        """Every observation's scores as values of the original features; the measured ones where `known`."""
        predicted = ~known & np.isfinite(scores[:, 0])
        if n_lost := int((~known & ~predicted).sum()):
            warn(f"{n_lost} of {dataset.n_obs} observations have nothing to predict {name!r} from.")
        values, names, columns = scores, self.names.own, self.columns
        if projection := self.projection:
            names, columns = projection.var_names, projection.columns
            fits_in_memory(
                16 * len(scores) * len(names),
                f"{len(scores):,} x {len(names):,} dense values",
                "Impute one section, or a part of one, at a time.",
            )
            values = projection.inverse(scores)
            if mod is not None and known.any():
                z = standardize(projection, table_of(mod))[known[mod.rows]] + projection.mean
                values[mod.rows[known[mod.rows]]] = z * projection.scaling.scale + projection.scaling.center
        if columns is None:
            names = np.array([f"{self.obsm}_{i + 1}" for i in range(scores.shape[1])], object)
        order = slice(None) if columns is None else np.argsort(columns)
        obs = dataset.data.obs.assign(imputed=predicted)
        return AnnData(values[:, order], obs=obs, var=pd.DataFrame(index=names[order]))
