"""The names that people give the columns of fields of view, sections and patients."""

import re
from collections.abc import Hashable, Iterable

FIELDS = r"fov|field([._ ]?of[._ ]?view)?|roi|core|tile|image"
SECTIONS = r"section|slice|sample|specimen|biopsy|orig[._]ident"
RUNS = r"slide|library|batch"  # of spots these are whole sections; of patients, only a technical effect
PATIENTS = r"patient|donor|subject|individual|participant|animal|mouse"


def named_as(columns: Iterable[Hashable], *units: str) -> list[str]:
    """The columns that are named for one of these units, as `sample_id` and `rna:Sample` are, by unit."""
    patterns = [re.compile(rf"(.*:)?({unit})([._ ]?(id|key|name|number|no))?", re.I) for unit in units]
    names = [name for name in columns if isinstance(name, str)]
    return list(dict.fromkeys(name for pattern in patterns for name in names if pattern.fullmatch(name)))
