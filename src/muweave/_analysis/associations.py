"""Tests of groups against the clinical variables in `.obs`, for `tl.clinical` and its figure."""

from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from .._checks import Seed
from .._data import Dataset
from .._log import logger, some, warn
from .._stats.association import Association, associate, association_table
from .clinical import clinical_variables, is_technical, named_variables, patient_groups
from .replicates import comparable, constant_within, require_replicates


def associations(
    dataset: Dataset, groupby: str, names: str | Iterable[str] | None, quantities: Collection[str] = ()
) -> dict[str, Association]:
    """The test of each variable that can be tested."""
    groups = patient_groups(dataset, groupby)
    if len(groups.categories) < 2:
        raise ValueError(f"A comparison takes two groups, and {groupby!r} has {len(groups.categories)}.")
    variables = (
        clinical_variables(dataset, groupby, quantities)
        if names is None
        else named_variables(dataset, names, quantities)
    )
    groups = comparable(dataset, groupby, groups)
    for name in () if names is None else variables:
        require_replicates(dataset, name)
    if by_sample := [name for name in variables if constant_within(dataset, name)]:
        warn(f"Did not test {some(by_sample)}, which describe whole samples: `mw.tl.compare` tests them.")
        variables = {name: values for name, values in variables.items() if name not in by_sample}
    tests = {name: test for name, values in variables.items() if (test := associate(groups.codes, values))}
    if not tests:
        raise ValueError(
            f"Found no variable that varies among the groups of {groupby!r}. `.obs` has "
            f"{some(dataset.data.obs.columns, 20)}. Name some with `variables=`."
        )
    if names is not None and len(tests) < len(variables):
        constant = [name for name in variables if name not in tests]
        warn(f"Did not test {some(constant)}: each has only one value, or values in only one group.")
    logger.info("Testing %d variables: %s.", len(tests), some(tests, 20))
    return tests


def clinical_table(tests: dict[str, Association], cap: int | None, rng: Seed) -> pd.DataFrame:
    """The table that `tl.clinical` stores."""
    table = association_table(tests, cap, np.random.default_rng(rng))
    return table.assign(is_batch=[is_technical(name) for name in table.index])
