"""Finding a column by its name, however that is spelled."""

import re
from collections.abc import Iterable
from functools import lru_cache

# GDC and Firehose put a table's name first, Xena's GDC hub puts it last, and GEOquery adds the channel.
# Every table of GDC has a `submitter_id`, and only that of `cases` names the patient.
_TABLES = "demographic|diagnoses|follow_ups|exposures|treatments|samples|patient"
_AFFIX = re.compile(
    rf"^cases\.(\d+\.)?(?=\w+_\w)|^(cases\.(\d+\.)?)?({_TABLES})[._](\d+\.)?(?!submitter_id)(?=\w+_\w)"
    rf"|(?<!submitter_id)\.({_TABLES})$|[:.]ch1$"
)


@lru_cache(maxsize=2**14)
def simplified(name: object) -> str:
    """A column's name without case, spaces and punctuation, and without the name of its table."""
    name = _AFFIX.sub("", str(name).lower())
    return name[:1] * name.startswith("_") + re.sub(r"[\W_]", "", name)


def find_column(columns: Iterable[str], names: Iterable[str]) -> str | None:
    """The column that goes by the earliest of these names."""
    held = {simplified(column): column for column in reversed(list(columns))}
    return next((held[key] for name in names if (key := simplified(name)) in held), None)
