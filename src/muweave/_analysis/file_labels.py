"""Labelling sections that lie in files, one at a time."""

import warnings
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from .._checks import File
from .._cluster import cause, run_each
from .._data import slots
from .._data.stores import obs_names, suffix_of, write_all
from .._fits import Fit
from .._fits.files import holder
from .._log import logger, some, warn
from .file_sections import Section


def targets_of(sections: Mapping[str, Section], out: File | None) -> dict[str, Path]:
    """Where each section is to be saved, if anywhere."""
    if out is None:
        return {}
    if bad := [name for name in sections if not name or Path(name).name != name]:
        raise ValueError(f"Files cannot be named after the sections {some(bad)}. Use names without '/'.")
    if len({name.casefold() for name in sections}) < len(sections):
        raise ValueError("Some sections' names differ only in letter case, as files cannot. Rename them.")
    folder = Path(out).expanduser().absolute()
    targets = {name: folder / f"{name}{suffix_of(section.path)}" for name, section in sections.items()}
    if taken := [path for path in targets.values() if path.exists()]:
        raise ValueError(
            f"`out` already holds {some(taken)}, and no file is overwritten. "
            "Choose another folder, or leave out the sections that are done."
        )
    return targets


def label_sections(
    sections: Mapping[str, Section],
    targets: Mapping[str, Path],
    ingest: Callable[..., Any],
    fit: Fit,
    client: Any,
) -> pd.DataFrame:
    """The table of `tl.ingest_files`. `ingest` is `tl.ingest` with its options."""
    folder = next((path.parent for path in targets.values()), None)
    tables, failures, notes = {}, {}, []
    with ExitStack() as stack:
        staging = None
        if folder is not None:
            folder.mkdir(parents=True, exist_ok=True)
            drafts = TemporaryDirectory(prefix=".unfinished-", dir=folder, ignore_cleanup_errors=True)
            staging = Path(stack.enter_context(drafts))
        job = partial(_label, ingest=ingest, fit=fit.shareable(), staging=staging)
        arguments = {name: (section, targets.get(name)) for name, section in sections.items()}
        for name, outcome in stack.enter_context(closing(run_each(job, arguments, client))):
            if isinstance(outcome, Exception):
                failures[name] = outcome
                if folder is None:
                    break
            else:
                tables[name], messages = outcome
                notes += [f"Section {name!r}: {message}" for message in messages]
                logger.info(f"Labelled section {name!r}, {len(tables)} of {len(sections)}.")
    for note in sorted(notes):
        warn(note)
    if failures:
        raise ValueError(_report(sections, failures, len(tables), folder)) from next(iter(failures.values()))
    return _joined(sections, tables)


def _label(
    section: Section, target: Path | None, *, ingest: Callable[..., Any], fit: Fit, staging: Path | None
) -> tuple[pd.DataFrame, list[str]]:
    """One section's labels, and the warnings that the user would not see on a worker."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        data = section.read(image=target is not None)
        ingest(data, holder(fit))
        if target is not None and staging is not None:
            write_all(data, target, staging)
    table = data.obs[[fit.key, slots.of(fit.key, "confidence")]].set_axis(["label", "confidence"], axis=1)
    for name in sorted(getattr(fit, "maps", {}).keys() - {fit.key}):
        for column in (name, slots.of(name, "confidence")):
            table[column + "_map" * (column in table)] = data.obs[column]
    return table, [str(note.message) for note in caught if note.category is UserWarning]


def _report(
    sections: Mapping[str, Section], failures: Mapping[str, Exception], n_done: int, folder: Path | None
) -> str:
    lines = [f"Could not label {sections[name]}: {cause(failures[name])}" for name in sorted(failures)]
    if folder is not None and n_done:
        lines.append(f"The other sections, {n_done} of {len(sections)}, are saved in {str(folder)!r}.")
    return "\n".join(lines)


def _joined(sections: Mapping[str, Section], tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """One table, with each file's rows in their order there."""
    kind, by_file = pd.CategoricalDtype(list(sections)), dict[str, list[pd.DataFrame]]()
    for code, (name, section) in enumerate(sections.items()):
        table = tables.pop(name)
        table.insert(0, "section", pd.Categorical.from_codes(np.full(len(table), code), dtype=kind))
        by_file.setdefault(section.file, []).append(table)
    joined, paths = [], {section.file: section.path for section in sections.values()}
    for file, parts in by_file.items():
        table = pd.concat(parts)
        if len(parts) > 1:
            names = obs_names(paths[file])
            if n_lost := len(names) - len(table):
                warn(f"{n_lost:,} observations of {file!r} have no label, since they lack a section.")
            table = table.reindex(names)
        table.insert(1, "obs_name", table.index)
        joined.append(table.set_axis((table.index + f":{file}").rename(None)))
    return pd.concat(joined)
