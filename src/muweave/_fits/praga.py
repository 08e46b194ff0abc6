"""A fit of `tl.praga`. Torch is imported only by the steps that compute."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _praga as kernel
from .._checks import Seed
from .._data import Dataset, Modality, Results, slots
from .._data.spots import Spots, spots_of
from .._features.modality import with_values
from .._features.names import Names
from .._log import logger, warn
from .._praga.settings import Settings
from .depth import with_counts
from .fit import Fit, Record, Resampler, numbered
from .praga_format import DOMAINS, MIGRATIONS, MODEL, SCALES, SETTINGS, SOURCES
from .source import Features, Source
from .spots import (
    batches_of,
    check_n_domains,
    evident_batch_key,
    first_features,
    gather,
    require_usable,
)

if TYPE_CHECKING:
    import torch

_ENOUGH_TO_TELL = 100  # spots
_NO_LABEL = "they lack coordinates, a section, or counts in any modality that was used"


class PragaFit(Fit):
    """Its record has `params`, `sources`, `model`, `domains`, `history`, `mixing`, `names` and `colors`."""

    method, migrations = "praga", MIGRATIONS

    @classmethod
    def train(
        cls,
        dataset: Dataset,
        key: str,
        settings: Settings,
        params: dict[str, Any],
        device: str,
        rng: Seed,
        transformer: Any = None,
    ) -> Results:
        """Fit and label. `params` holds `n_domains`, `use_rep`, and the keys that describe space."""
        place, generator = kernel.choose_device(device), np.random.default_rng(rng)
        seed = int(generator.integers(2**32))
        search = kernel.search_by(transformer, settings.n_neighbors, seed)
        sources, features, computed = first_features(dataset, params["use_rep"], params["library_key"])
        spots, sample = gather(dataset, features, params)
        names = list(features)
        del features  # the sample has its own copy, in the spots' order
        require_usable(sample, names)
        n_domains = check_n_domains(params["n_domains"], len(spots))
        with kernel.plain_torch():
            if params["batch_key"] is None and (shared := evident_batch_key(dataset, spots, sample, place)):
                logger.info(f"Sections of one {shared!r} are alike, so taking `batch_key={shared!r}`.")
                params = params | {"batch_key": shared}
                sample = replace(sample, batches=batches_of(dataset, spots, shared))
            trained = kernel.fit(sample, names, settings, place, generator)
            del sample
            (model, embedded), settings, history = trained.embed(search), trained.settings, trained.history
            del trained
            domains, assigned = kernel.find_domains(embedded.z, n_domains, model.scales, seed)
        if not model.scales.has_signal and (n_domains is None or len(spots) >= _ENOUGH_TO_TELL):
            outcome = "there is one domain" if n_domains is None else "the domains mean nothing"
            warn(
                f"Neighbouring spots are no more alike than chance and depth would make them, so {outcome}. "
                "Check that the coordinates belong to these observations."
            )
        found = len(domains.mixture.means)
        logger.info(f"{found} domains in {len(spots):,} spots, at reach {settings.reach}, on {place}.")
        mods = [name for name in getattr(dataset.data, "mod", names) if name in names]
        used = {"mods": mods, "use_rep": params["use_rep"] or slots.FEATURES, "n_domains": found}
        fit = cls._new(
            key,
            SETTINGS.dump(settings) | params | used,
            found,
            history=pd.DataFrame(history, columns=list(kernel.HISTORY)).astype({"n_prototypes": int}),
            sources=SOURCES.dump(sources),
            model=MODEL.dump(model),
            domains=DOMAINS.dump(domains),
        )
        return replace(
            fit._results(dataset, spots, embedded, assigned.labels, assigned.confidence), mods=computed
        )

    @property
    def settings(self) -> Settings:
        """The settings, with the reach that was used."""
        return SETTINGS.load(self.params)

    @property
    def history(self) -> pd.DataFrame:
        """The losses of each epoch."""
        return self._record["history"]

    @property
    def _scales(self) -> kernel.Scales:
        return SCALES.load(self._record["model"]["scales"])

    @cached_property
    def _sources(self) -> dict[str, Source]:
        return SOURCES.load(self._record["sources"])

    def ingest(self, dataset: Dataset, key: str, **options: Any) -> Results:
        """Embed and label new sections."""
        params, device = {**self.params, "ingested": True}, kernel.choose_device(options["device"])
        sections = params.pop("library_key", None)
        if options["library_key"] is not None or (sections is not None and dataset.has_column(sections)):
            params["library_key"] = options["library_key"] or sections
        if "batch_key" in params and not dataset.has_column(params["batch_key"]):
            logger.info(f"There is no `obs[{params.pop('batch_key')!r}]`, so each section is a batch.")
        if "connectivity_key" in params and not dataset.has_graph(params["connectivity_key"]):
            logger.info(
                f"There is no `obsp[{params.pop('connectivity_key')!r}]`, so joining nearest neighbours."
            )
        params["spatial_key"] = options["spatial_key"] or params["spatial_key"]
        features = self.features(self.matching(dataset))
        spots, sample = gather(dataset, features, params)
        with kernel.plain_torch():
            domains = DOMAINS.load(self._record["domains"], kernel.onto(device))
            embedded = kernel.apply(self._model(device), self.settings, sample)
            assigned = domains.assign(embedded.z)
            rescaled = any(own.rescaled for own in features.values())
            typical = kernel.typicality(embedded.z, domains, assigned, spots.sections, rescaled=rescaled)
        if (unlike := int((typical < 0.5).sum())) > 0.5 * len(typical):
            warn(
                f"{unlike} of {len(typical)} spots are unlike those of the reference, and get low "
                "confidence. Check that this is the same tissue and that its features are named rightly."
            )
        fit = type(self)(key, {**self._record, "params": params})
        return fit._results(dataset, spots, embedded, assigned.labels, assigned.confidence * typical)

    def recluster(self, dataset: Dataset, n_domains: int | None, rng: Seed) -> Results:
        """New domains from the stored embedding."""
        spots, z = self.embedding(dataset)
        domains, assigned = self._divide(z, check_n_domains(n_domains, len(z)), np.random.default_rng(rng))
        found = len(domains.mixture.means)
        params = {**self.params, "n_domains": found}
        fit = self._with(params=params, domains=DOMAINS.dump(domains), order=None, **numbered(found))
        return fit._spots_labelled(dataset, spots, assigned.labels, assigned.confidence, amends=True)

    def evidence(self, dataset: Dataset) -> tuple[np.ndarray, bool, bool]:
        """The evidence for 1, 2, ... domains; whether it chose the number; whether there is any signal."""
        found = self._record["domains"].get("evidence")
        if not (automatic := found is not None):
            with kernel.plain_torch():
                z = kernel.onto("cpu")(self.embedding(dataset)[1])
                found = kernel.evidence(z, self._scales, np.random.default_rng(0))
        return np.asarray(found), automatic, self._scales.has_signal

    def halve(self, z: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Two domains in some rows of the embedding: each row's side, and its confidence."""
        assigned = self._divide(z - z.mean(axis=0), 2, np.random.default_rng(seed))[1]
        return assigned.labels, assigned.confidence

    @property
    def maps(self) -> Mapping[str, Record]:
        """The further maps that it gives to new data, by name. `maps.py` fills and reads them."""
        return self._record.get("maps", {})

    def with_maps(self, maps: Mapping[str, Record]) -> Self:
        """The fit with these maps and no others."""
        return self._with(maps=dict(maps) or None)

    def resampler(self, dataset: Dataset, n_groups: int) -> Resampler:
        """Domains from some rows of the stored embedding, without training."""
        spots, z = self.embedding(dataset)

        def cluster(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
            if ((places := spots.place[rows]) < 0).any():
                raise ValueError("Some labelled spots are not in the embedding. Run `mw.tl.praga` again.")
            return self._divide(z[np.sort(places)], n_groups, rng)[1].labels[places.argsort().argsort()]

        return cluster

    def impute(self, dataset: Dataset, mod: str) -> AnnData:
        """Predict a modality from the others, at the spot and around it."""
        features = self.features(mods := self.matching(dataset))
        spots, sample = gather(dataset, features, self.params)
        z = np.asarray(dataset.slot("obsm", slots.embedding(self.key), "mw.tl.praga"), np.float32)[spots.rows]
        with kernel.plain_torch():
            model = self._model(kernel.choose_device("cpu"))
            scores = spots.scatter(kernel.predict(model, self.settings, sample, z, mod), np.nan)
        known = np.zeros(dataset.n_obs, dtype=bool)
        scores[features[mod].rows], known[features[mod].rows] = features[mod].values, True
        imputed = self._sources[mod].imputed(dataset, mod, mods.get(mod), scores, known)
        imputed.obsm[self.params["spatial_key"]] = dataset.coordinates(self.params["spatial_key"])
        return imputed

    def shareable(self) -> Self:
        """No part of this model belongs to one spot."""
        return self

    def features(self, mods: Mapping[str, Modality]) -> dict[str, Features]:
        """The features that the model takes, in its order. An absent or all-NaN modality has no rows."""
        found = {}
        for name, source in self._sources.items():
            mean = np.asarray(self._record["model"]["mods"][name]["scaler"]["mean"])
            if name in mods and (not source.projection or with_values({name: mods[name]})):
                found[name] = with_counts(mods[name], source, source.features(mods[name], mean))[1]
            else:
                found[name] = Features(np.empty(0, np.intp), np.empty((0, len(mean)), np.float32))
        return found

    def _model(self, device: torch.device) -> kernel.Model:
        return MODEL.load(self._record["model"], kernel.onto(device))

    def _divide(
        self, z: np.ndarray, n_domains: int | None, rng: np.random.Generator
    ) -> tuple[kernel.Domains, kernel.Assigned]:
        with kernel.plain_torch():
            return kernel.find_domains(
                kernel.onto("cpu")(z), n_domains, self._scales, int(rng.integers(2**32))
            )

    def embedding(self, dataset: Dataset) -> tuple[Spots, np.ndarray]:
        """The embedded spots, in the order in which they were fitted, and their embedding."""
        z = np.asarray(dataset.slot("obsm", slot := slots.embedding(self.key), "mw.tl.praga"), np.float32)
        embedded = np.flatnonzero(np.isfinite(z).all(axis=1))
        spots = spots_of(dataset, [embedded], self.params["spatial_key"], self.params.get("library_key"))
        if len(spots) < 2:
            raise ValueError(f"Fewer than two spots have values in `obsm[{slot!r}]`. Run `mw.tl.praga`.")
        return spots, z[spots.rows]

    def _spots_labelled(
        self, dataset: Dataset, spots: Spots, codes: np.ndarray, confidence: np.ndarray, **more: Any
    ) -> Results:
        confidence = spots.scatter(confidence.astype(np.float32), np.nan)
        batches = batches_of(dataset, spots, self.params.get("batch_key"))
        fit = self._with(mixing=kernel.mixing(batches, codes) if batches.any() else None)
        return fit._labelled(spots.scatter(codes, -1), confidence, _NO_LABEL, **more)

    def _results(
        self,
        dataset: Dataset,
        spots: Spots,
        embedded: kernel.Embedded,
        codes: np.ndarray,
        confidence: np.ndarray,
    ) -> Results:
        key, mods, space = self.key, sorted(self.mods), embedded.space
        arrays = {
            slots.embedding(key): embedded.z,
            slots.of(key, "weights"): embedded.shares[:, [mods.index(name) for name in self.mods]],
        }
        graphs = [
            *kernel.to_scipy(embedded.candidates, embedded.graphs, spots.rows, spots.n_obs),
            *kernel.to_scipy(space, space.ones[None], spots.rows, spots.n_obs),
        ]
        obsm = {slot: spots.scatter(x.cpu().numpy(), np.nan) for slot, x in arrays.items()}
        obsp = {
            slots.connectivities(key, name): x for name, x in zip([*mods, "spatial"], graphs, strict=True)
        }
        return self._spots_labelled(dataset, spots, codes, confidence, obsm=obsm, obsp=obsp)

    def _feature_names(self, mod: str) -> Names:
        return self._sources[mod].names

    def _closeness(self, z: np.ndarray) -> np.ndarray:
        mixture = self._record["domains"]["mixture"]
        slopes = mixture["means"] @ mixture["precision"]
        return z @ slopes.T + mixture["log_shares"] - 0.5 * (slopes * mixture["means"]).sum(axis=1)
