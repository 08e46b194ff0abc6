"""Applying a signature's table to observations, each on its own."""

from dataclasses import dataclass
from os import PathLike

import numpy as np
import pandas as pd

from .._checks import File, existing
from .._data import Dataset, Modality
from .._features.modality import names_of
from .._features.names import ALIASES, Names
from .._features.reading import declared
from .._features.values import Values
from .._log import logger, some, warn
from .._stats.signature import Classifier, spread
from .signature import FEWEST_FEATURES, LEVELS, WEIGHT, Z_SCORES, expression, is_signed, panel_values

_LEAST_SHARE = 1 / 3  # of the panel, for a label
_COHORT = 10  # observations that show how a feature varies
_NARROW = 0.8  # of the scores' variance in the signature's cohort, less a margin for chance
_DECLARE = (
    "If that is a mistake, say what they are, as in `uns['reading'] = {{'scale': {!r}}}` of the modality."
)


@dataclass(frozen=True)
class Signature:
    """What classification needs of a signature's table."""

    names: Names
    groups: list[str]
    model: Classifier
    scale: str
    mod: str
    spread: float  # of the scores in the signature's own cohort, or NaN

    @classmethod
    def of(cls, table: pd.DataFrame | File) -> "Signature":
        """From the table or its CSV file, whichever column has become the index."""
        if isinstance(table, str | PathLike):
            table = pd.read_csv(existing(table), dtype=str, keep_default_na=False)
        if not isinstance(table, pd.DataFrame):
            raise ValueError(
                f"`signature` must be the table of `mw.tl.signature`, not a {type(table).__name__}."
            )
        table = table if table.index.name in table else table.reset_index()
        weights = [name for name in table if str(name).startswith(WEIGHT)]
        if not {"feature", "center", "scale"} <= set(table) or len(weights) < 2 or table.empty:
            raise ValueError(
                "`signature` must be the table of `mw.tl.signature`, with the columns 'feature', 'center', "
                f"'scale' and '{WEIGHT}<group>'. It has {some(table.columns, 20)}."
            )
        numbers = table[["center", *weights]].apply(pd.to_numeric, errors="coerce").to_numpy(float)
        faulty = ~np.isfinite(numbers).all(axis=1) | table["feature"].duplicated().to_numpy()
        if faulty.any() or set(table["scale"]) not in ({LEVELS}, {Z_SCORES}):
            raise ValueError(
                "`signature` needs each feature once, numbers for its center and weights, and one scale, "
                f"{LEVELS!r} or {Z_SCORES!r}. Check {some(table['feature'][faulty]) or 'the scale'}."
            )
        aliases = {name: Names.of(table[name]).own for name in table if str(name).lower() in ALIASES}
        return cls(
            Names(Names.of(table["feature"]).own, aliases),
            [name.removeprefix(WEIGHT) for name in weights],
            Classifier(numbers[:, 0], numbers[:, 1:]),
            table["scale"].iloc[0],
            str(table["modality"].iloc[0]) if "modality" in table else "",
            float(pd.to_numeric(table["spread"], errors="coerce").iloc[0]) if "spread" in table else np.nan,
        )

    @property
    def needed(self) -> int:
        """The fewest features from which an observation gets a label."""
        return max(FEWEST_FEATURES, int(np.ceil(_LEAST_SHARE * len(self.names.own))))


def probabilities(
    dataset: Dataset, signature: Signature, layer: str | None, *, standardize: bool
) -> np.ndarray:
    """Observations by groups; NaN for those with too little of the panel."""
    mod, values, columns = _located(dataset, signature, layer)
    if standardize and signature.scale != Z_SCORES:
        raise ValueError(
            "This signature ranks the genes' own levels, which `standardize=True` would remove. Leave it "
            "out, or pass it to `mw.tl.signature` too."
        )
    if standardize and len(mod.rows) < _COHORT:
        raise ValueError(
            f"`standardize=True` needs a cohort of at least {_COHORT}, and there are {len(mod.rows)}. For "
            "single patients, make the signature from values that are not z-scores."
        )
    x = np.full((len(mod.rows), len(columns)), np.nan)
    x[:, columns >= 0] = panel_values(values, columns[columns >= 0], standardize=standardize)
    usable = (np.isfinite(x).sum(axis=1) >= signature.needed) & (np.fmax.reduce(x, 1) > np.fmin.reduce(x, 1))
    if usable.any() and not standardize:
        (_require_levels if signature.scale == LEVELS else _require_z_scores)(values, x[usable], signature)
        _require_mix(x[usable], signature)
    result = np.full((dataset.n_obs, len(signature.groups)), np.nan)
    result[mod.rows[usable]] = signature.model.probabilities(x[usable])
    if n_left := dataset.n_obs - usable.sum():
        warn(
            f"{n_left} of {dataset.n_obs} observations get no label: in {mod.name!r} they have fewer than "
            f"{signature.needed} of the signature's features, or the same value for all."
        )
    return result


def _located(
    dataset: Dataset, signature: Signature, layer: str | None
) -> tuple[Modality, Values, np.ndarray]:
    """The modality that has the panel, and each feature's column among its values, or -1."""
    wanted = signature.names.own
    matched = {name: names_of(mod).as_in(signature.names) for name, mod in dataset.mods.items()}
    counts = {name: len(set(found) - {None}) for name, found in matched.items()}
    if not (holders := [name for name, count in counts.items() if count >= signature.needed]):
        examples = "; ".join(f"{name!r} has {some(mod.var_names, 3)}" for name, mod in dataset.mods.items())
        raise ValueError(
            f"Only {max(counts.values())} of the signature's {len(wanted)} features ({some(wanted, 3)}) are "
            f"here, and {signature.needed} are needed; {examples}. Put the symbols in "
            "`.var['gene_symbols']`, or make the signature from this platform's genes with `features=`."
        )
    mod, values = expression(dataset.only(signature.mod if signature.mod in holders else holders), layer)
    column_of = dict(reversed([(name, i) for i, name in enumerate(matched[mod.name][values.table.columns])]))
    columns = np.array([column_of.get(name, -1) for name in wanted])
    logger.info("%r has %d of the signature's %d features.", mod.name, (columns >= 0).sum(), len(wanted))
    return mod, values, columns


def _require_levels(values: Values, x: np.ndarray, signature: Signature) -> None:
    """Refuse values from which each gene's own level was taken out."""
    if declared(values.table).get("scale") in ("counts", "linear", "log", "beta"):
        return
    found, expected = signature.model.levels(x)
    # One patient's z-scores can follow the typical ranks by chance, so values of their size need more.
    least = 0.75 if len(x) < _COHORT and np.nanmedian(np.abs(x)) < 1.2 else 0.5
    if values.reading.scale == "z-scores" or (is_signed(values) and found < least * expected):
        certain = True
    elif expected > 0.5 and found < expected / 4:
        certain = len(x) >= _COHORT
    else:
        return
    message = (
        f"The signature ranks the genes' own levels, and {values.table.name!r} seems to hold z-scores or "
        "other values relative to each gene's mean. Use values from before scaling (`layer=`), or make the "
        f"signature with `mw.tl.signature(..., standardize=True)`. {_DECLARE.format('log')}"
    )
    if certain:
        raise ValueError(message)
    warn(message)


def _require_mix(x: np.ndarray, signature: Signature) -> None:
    """Refuse a cohort that was z-scored within itself, and that lacks the differences between the groups."""
    if signature.scale != Z_SCORES or len(x) < 2 * _COHORT or pd.DataFrame(x).mean().abs().median() > 0.1:
        return
    sizes = np.abs(signature.model.weights).sum(axis=1)
    share = np.isfinite(x).mean(axis=0) @ sizes / sizes.sum()
    expected = signature.spread * share**1.25  # the features that are left may carry less than their share
    if spread(signature.model.scores(x)) ** 2 < (_NARROW - 1 / np.sqrt(len(x))) * expected**2:
        raise ValueError(
            f"These {len(x)} observations differ far less than the signature's groups do. If they are "
            "mostly of one group and were z-scored among themselves, their labels would be wrong: make the "
            "signature from unscaled values, and apply it to such. If they have its mix of groups, pass "
            "`standardize=True`."
        )


def _require_z_scores(values: Values, x: np.ndarray, signature: Signature) -> None:
    """Refuse values in which genes have levels of their own."""
    if values.reading.scale == "z-scores":
        return
    raw, offset = values.table.raw, 0.0
    if len(x) >= _COHORT and (varying := raw.variance > 0).any():
        offset = np.median(np.abs(raw.mean[varying]) / np.sqrt(raw.variance[varying]))
    if not is_signed(values) or offset > 1 or np.nanmedian(np.abs(x)) > 2.5:
        raise ValueError(
            f"The signature was made from z-scores, and {values.table.name!r} does not seem to hold such. "
            "Pass `standardize=True` to z-score each gene across this cohort, on which the labels then "
            "depend. For single patients, make the signature from unscaled values. "
            + _DECLARE.format("z-scores")
        )
