"""The design of a study: its replicates, their conditions and covariates, and what can be compared."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from .._checks import one_of
from .._data import Dataset
from .._data.units import PATIENTS, named_as
from .._log import logger, some, warn
from .._stats.replicates import Contrast
from .clinical import named_variables
from .samples import by_sample, cross_counts, joint_codes, samples_of

_MOST_CONDITIONS = 20


@dataclass(frozen=True)
class Design:
    """A unit is one sample in one condition. `codes` holds each observation's, or -1.

    `unit_of` is conditions x samples, with -1 where there is no unit.
    """

    codes: np.ndarray
    unit_of: np.ndarray
    samples: pd.Index
    conditions: pd.Index
    covariates: np.ndarray

    @property
    def n_units(self) -> int:
        """The number of units."""
        return len(self.covariates)

    def contrast(self, pair: tuple[int, int], usable: np.ndarray | None = None) -> Contrast:
        """The contrast of a (reference, other) pair of conditions, among the `usable` units."""
        units = self.unit_of[list(pair)]
        reference, other = units if usable is None else np.where(usable[units], units, -1)
        return Contrast.of(reference, other, self.covariates)


def design_of(
    dataset: Dataset, labelled: np.ndarray, condition: str, sample_key: str, covariates: list[str]
) -> Design:
    """The design of the `labelled` observations. Units that lack a covariate are left out."""
    if condition == sample_key or {condition, sample_key} & set(covariates):
        raise ValueError(
            "`condition`, `sample_key` and `covariates` must name different columns. "
            "Samples that have several conditions are paired without being a covariate."
        )
    samples = samples_of(dataset, sample_key)
    conditions = pd.Categorical(dataset.column(condition)).remove_unused_categories()
    names = conditions.categories.map(str)
    if not 2 <= len(names) <= _MOST_CONDITIONS:
        raise ValueError(
            f"`condition={condition!r}` has {len(names):,} different values, and 2 to {_MOST_CONDITIONS} can "
            "be compared. Name a column of categories, or bin a quantity with `pandas.qcut`."
        )
    shape = len(names), len(samples.categories)
    cells = joint_codes(conditions.codes, np.where(labelled, samples.codes, -1), shape[1])
    if unplaced := int((labelled & (cells < 0)).sum()):
        warn(f"Left out {unplaced:,} observations that lack {condition!r} or {sample_key!r}.")
    held = cross_counts(conditions.codes, np.where(labelled, samples.codes, -1), shape).ravel() > 0
    table = pd.DataFrame(index=range(len(held)))
    for name, column in named_variables(dataset, covariates).items():
        if (values := by_sample(column, cells, len(held))) is None:
            raise ValueError(
                f"The covariate {name!r} varies within a sample of {sample_key!r}. "
                "Give each sample one value in each condition, or leave it out."
            )
        table[name] = values
    if (gaps := held & table.isna().any(axis=1).to_numpy()).any():
        lacking = samples.categories[gaps.reshape(shape).any(axis=0)]
        warn(f"Left out the samples {some(lacking)}, which lack a value of {some(covariates)}.")
    held &= ~gaps
    unit_of = np.where(held, held.cumsum() - 1, -1)
    x = pd.get_dummies(table[held]).to_numpy(float) if covariates else np.zeros((held.sum(), 0))
    x = x / np.maximum(np.abs(x).max(axis=0, initial=0), 1e-300)
    return Design(np.append(unit_of, -1)[cells], unit_of.reshape(shape), samples.categories, names, x)


def replicate_key(dataset: Dataset, sample_key: str, others: list[str]) -> str:
    """`sample_key`; or the column of patients, unless among `others`, if the samples are parts of fewer."""
    samples = samples_of(dataset, sample_key)
    for name in named_as(dataset.data.obs, PATIENTS):
        if name not in others:
            patients = by_sample(dataset.data.obs[name], samples.codes, len(samples.categories))
            if patients is not None and 1 < patients.nunique() < patients.count():
                warn(
                    f"Several samples of {sample_key!r} belong to one {name!r}, so they are no independent "
                    f"replicates. The test is that of `sample_key={name!r}`."
                )
                return name
    return sample_key


def testable_pairs(design: Design, reference: str | None, covariates: list[str]) -> list[tuple[int, int]]:
    """The (reference, other) pairs of conditions to compare: all, or those with this `reference`."""
    names = design.conditions
    pairs = list(combinations(range(len(names)), 2))
    if reference is not None:
        one_of("reference", reference, names)
        pairs = [
            (names.get_loc(reference), other) for other in range(len(names)) if names[other] != reference
        ]
    kept, problems = [], []
    for pair in pairs:
        contrast, versus = design.contrast(pair), f"{names[pair[1]]!r} with {names[pair[0]]!r}"
        n_held = int((design.unit_of[list(pair)] >= 0).sum())
        if not contrast.replicated:
            problems.append(
                f"Cannot compare {versus}: they have {contrast.n_other} and {contrast.n_reference} samples, "
                "and each condition needs two. Check `sample_key`, or merge conditions."
            )
        elif not contrast.estimable:
            problems.append(
                f"Cannot compare {versus}: the covariates {some(covariates)} are confounded with the "
                f"condition, or too many for {n_held} samples. Leave some out."
            )
        else:
            kept.append(pair)
            logger.info(
                "Comparing %s: %d and %d samples%s.",
                *(versus, contrast.n_other, contrast.n_reference, ", paired" * contrast.paired),
            )
            if unused := n_held - len(contrast.units):
                warn(
                    f"Only some samples have both conditions, in comparing {versus}. "
                    + (
                        f"The test is paired, and leaves out the {unused} that have one."
                        if contrast.paired
                        else f"The test is not paired, and takes the {unused} that have both in one of them."
                    )
                )
    if not kept:
        raise ValueError(problems[0])
    for problem in problems:
        warn(problem)
    return kept
