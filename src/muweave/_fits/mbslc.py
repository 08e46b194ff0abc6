"""A fit of `tl.mbslc`."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from .. import _mbslc as kernel
from .._checks import Seed
from .._data import Dataset, Modality, Results, slots
from .._features import fitting
from .._features.adapt import project
from .._features.artifacts import without_artifacts
from .._features.modality import settled, table_of, with_values
from .._features.names import Names
from .._features.projection import Projection
from .._features.reading import read
from .._features.table import Table
from .._features.values import Values
from .._log import logger, warn
from .._mbslc.count import Selection
from .._mbslc.novelty import Limits, strength
from .._mbslc.pooling import POOL_SIZE
from .._mbslc.sharing import N_COMPS
from .._numerics.regression import cross_predict
from .._threads import one_thread, side_by_side
from .fit import Fit, Resampler
from .mbslc_format import LIMITS, MIGRATIONS, MODEL, PROJECTIONS, SELECTION, SETTINGS
from .newcomers import Newcomers
from .patients import Patients, batch_names, batches_of, require_fittable
from .source import Source

_MAX_MEASURED = 2000  # patients that set the limits of the reference


class MbslcFit(Fit):
    """Its record has `params`, `names` and `colors` and, unless it was ingested, what `train` adds."""

    method, migrations = "mbslc", MIGRATIONS

    @classmethod
    def train(
        cls,
        dataset: Dataset,
        key: str,
        settings: kernel.Settings,
        kinds: Mapping[str, str],
        batch_key: str | None,
        rng: Seed,
    ) -> Results:
        """Fit and label."""
        patients, generator = Patients(dataset, dataset.mods), np.random.default_rng(rng)
        require_fittable(patients, list(dataset.mods), settings)
        levels, batches = batches_of(dataset, patients, batch_key)
        tables = [table_of(mod, kind=kinds.get(name)) for name, mod in dataset.mods.items()]
        reduced = side_by_side(_reduce, list(zip(tables, generator.spawn(len(tables)), strict=True)))
        projections, scores, readings = {}, {}, {}
        for name, (values, projections[name], x) in zip(dataset.mods, reduced, strict=True):
            scores[name], readings[name] = patients.omic(name, x, projections[name].lone), settled(values)
        uneven = any(len(own.kept) < len(own.axis_variances) for own in projections.values())
        with one_thread():
            found = kernel.fit(scores, len(patients), settings, generator, batches=batches, uneven=uneven)
        model, space, k = found.model, found.space, len(found.model.centers)
        if (n_distinct := len(np.unique(found.placed.labels))) < (settings.n_subtypes or k):
            raise ValueError(f"The patients fall into only {n_distinct} distinct groups. Lower `n_subtypes`.")
        _report(found, settings)
        limits, obsm = {}, {}
        for (name, omic), graph in zip(scores.items(), space.graphs, strict=True):
            step, part = 1 + len(omic.rows) // _MAX_MEASURED, model.omics[name]
            sample = model.without_batch(name, kernel.Omic(omic.rows[::step], omic.x[::step]), batches)
            limits[name] = Limits.of(
                strength(sample.x, projections[name].variances), part.position(sample), part.anchors
            )
            # Place -1, of a patient with no omic, picks the empty row at the end.
            padded = sp.csr_matrix(graph, dtype=np.float32, copy=True)
            padded.resize(len(patients) + 1, graph.shape[1])
            padded.sort_indices()
            obsm[slots.anchor_graph(key, name)] = padded[patients.place]
        fit = cls._new(
            key,
            SETTINGS.dump(settings) | {"n_subtypes": k, "mods": list(scores), "batch_key": batch_key},
            k,
            weights={name: part.weight for name, part in model.omics.items()},
            shared=dict(zip(scores, space.shared.tolist(), strict=True)),
            anchors=np.asarray(dataset.obs_names, dtype=object)[patients.rows[space.anchors]],
            selection=SELECTION.dump(found.selection),
            batches=levels,
            projections=PROJECTIONS.dump(projections),
            limits=LIMITS.dump(limits),
            model=MODEL.dump(model),
        )
        obs = {slots.of(key, "anchor"): np.isin(patients.place, space.anchors)}
        return fit._results(
            patients, found.placed, "they have none of the omics", obs=obs, obsm=obsm, mods=readings
        )

    @property
    def weights(self) -> dict[str, float]:
        """Each omic's weight."""
        return dict(self._fitted("weights"))

    @property
    def selection(self) -> Selection:
        """The evidence for the number of subtypes."""
        return SELECTION.load(self._fitted("selection"))

    @property
    def hides_patients(self) -> bool:
        """Whether each omic has patients enough for `shareable` to average them."""
        return all(projection.n_obs >= 2 * POOL_SIZE for projection in self._projections.values())

    @cached_property
    def _model(self) -> kernel.Model:
        return MODEL.load(self._fitted("model"))

    @cached_property
    def _projections(self) -> dict[str, Projection]:
        return PROJECTIONS.load(self._fitted("projections"))

    def _fitted(self, entry: str) -> Any:
        if self.ingested:
            raise ValueError(
                f"The labels {self.key!r} were ingested and hold no model. Use the reference they came from."
            )
        return self._record[entry]

    def ingest(self, dataset: Dataset, key: str, **options: Any) -> Results:
        """Embed and label new patients."""
        model, limits, mods = (
            self._model,
            LIMITS.load(self._record["limits"]),
            with_values(self.matching(dataset)),
        )
        if not mods:
            raise ValueError("The new patients have only missing values. Check the step that read them.")
        patients, batch_key = Patients(dataset, mods), self.params.get("batch_key")
        batches = np.full(len(patients), -1)
        if batch_key is not None and dataset.has_column(batch_key):
            batches = pd.Index(self._record["batches"]).get_indexer(
                batch_names(dataset, batch_key)[patients.rows]
            )
        same_mix = options["same_mix"]
        new = Newcomers(model, patients, batches, same_mix=same_mix)
        for name, mod in mods.items():
            new.add(name, table_of(mod), self._projections[name], limits[name])
        placed, why = new.place()
        whys = ["they have none of the reference's omics" * (len(patients) < dataset.n_obs), why]
        named = self._record.keys() & {"names", "colors", "order"}
        params = {**self.params, "ingested": True, "same_mix": same_mix}
        fit = self._new(key, params, 0, **{entry: self._record[entry] for entry in named})
        return fit._results(patients, placed, ", or ".join(filter(None, whys)))

    def resampler(self, dataset: Dataset, n_groups: int) -> Resampler:
        """Subtypes fitted anew from each omic's components. The rows come in order of name."""
        settings = replace(SETTINGS.load(self.params), n_subtypes=n_groups)
        return self._refitter(dataset, partial(kernel.refit, settings=settings))

    def sweeper(self, dataset: Dataset, numbers: range) -> Resampler:
        """The same, with a row of labels for each of several numbers of subtypes."""
        return self._refitter(
            dataset, partial(kernel.sweep, settings=SETTINGS.load(self.params), numbers=numbers)
        )

    def _refitter(self, dataset: Dataset, refit: Callable[..., np.ndarray]) -> Resampler:
        patients, scores = self._scores(dataset, with_values(dataset.only(list(self._model.omics)).mods))
        batches = batches_of(dataset, patients, self.params.get("batch_key"))[1]

        def cluster(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
            if (patients.place[rows] < 0).any():
                raise ValueError("Some labelled patients no longer have any omic. Run `mw.tl.mbslc` again.")
            with one_thread():
                return refit(scores, patients.place[rows], batches=batches, rng=rng)

        return cluster

    def impute(self, dataset: Dataset, mod: str) -> AnnData:
        """Predict an omic by regression on the others."""
        if self.ingested or mod not in (mods := with_values(self.matching(dataset))):
            raise ValueError(
                f"Predicting {mod!r} takes a cohort in which some patients have it. Run `mw.tl.mbslc` on one."
            )
        patients, omics = self._scores(dataset, mods)
        scores, has = {}, {}
        for name, omic in omics.items():
            scores[name] = np.zeros((len(patients), omic.x.shape[1]), np.float32)
            scores[name][omic.rows], has[name] = omic.x, np.isin(np.arange(len(patients)), omic.rows)
        target, known = scores.pop(mod), has.pop(mod)
        predicted = cross_predict(target, known, list(scores.values()), np.array(list(has.values())))
        arrays = patients.scatter(predicted, np.nan), patients.scatter(known, False)
        return Source(self._projections[mod]).imputed(dataset, mod, mods[mod], *arrays)

    def shareable(self) -> Self:
        """The fit without the anchors' names, and with means of several anchors in place of each."""
        if "anchors" not in self._record and not self.ingested:
            return self
        limits = {name: own.pooled() for name, own in LIMITS.load(self._fitted("limits")).items()}
        return self._with(anchors=None, model=MODEL.dump(self._model.pooled()), limits=LIMITS.dump(limits))

    def _scores(
        self, dataset: Dataset, mods: Mapping[str, Modality]
    ) -> tuple[Patients, dict[str, kernel.Omic]]:
        patients = Patients(dataset, mods)
        scores = {name: project(self._projections[name], table_of(mod)).scores for name, mod in mods.items()}
        return patients, {
            name: patients.omic(name, x, self._projections[name].lone) for name, x in scores.items()
        }

    def _results(self, patients: Patients, placed: kernel.Placed, why: str, **more: Any) -> Results:
        latent = patients.scatter(placed.latent.astype(np.float32), np.nan)
        more["obsm"] = {slots.embedding(self.key): latent, **more.get("obsm", {})}
        codes, confidence = patients.scatter(placed.labels, -1), patients.scatter(placed.confidence, np.nan)
        return self._labelled(codes, confidence, why, **more)

    def _feature_names(self, mod: str) -> Names:
        return self._projections[mod].names

    def _closeness(self, z: np.ndarray) -> np.ndarray:
        return z @ self._model.centers.T - 0.5 * np.square(self._model.centers).sum(axis=1)


def _reduce(job: tuple[Table, np.random.Generator]) -> tuple[Values, Projection, np.ndarray]:
    """One omic's values, its projection, and its components."""
    values = Values(job[0], read(job[0], "patients"))
    return values, *without_artifacts(values, *fitting.fit(values, n_comps=N_COMPS, rng=job[1]))


def _report(found: kernel.Subtypes, settings: kernel.Settings) -> None:
    names = list(found.model.omics)
    for omic, lacked in found.space.hidden:
        logger.info(
            f"{names[omic]}: the patients who lack {names[lacked]} differ from the rest in this omic alone; "
            "removed that difference as a batch."
        )
    weights = ", ".join(f"{name} weighs {part.weight:.2f}" for name, part in found.model.omics.items())
    sizes = ", ".join(map(str, np.bincount(found.placed.labels)))
    logger.info(f"Subtypes of {sizes} patients; {len(found.space.anchors):,} anchors; {weights}.")
    if not found.selection.has_clusters:
        outcome = (
            "All patients get one subtype. Set `n_subtypes` to divide them anyway."
            if settings.n_subtypes is None
            else f"The {settings.n_subtypes} subtypes may be arbitrary cuts through it."
        )
        finding = f"the patients could be one cloud or gradient (p = {found.selection.pvalue:.2g})"
        warn(f"The data show no clusters: {finding}. {outcome}")
