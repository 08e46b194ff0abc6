"""Segments of copy number (.seg), as mean log2 ratios in bins of the genome."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from anndata import AnnData

from .._log import logger, some
from .._stats.column_names import find_column
from ._names import summaries, text_index
from ._text import Sheet, has_columns

_BIN = 1_000_000  # base pairs
_ALTERED = 0.2  # the least absolute log2 ratio that cBioPortal counts as altered
_MEANS = ("seg.mean", "Segment_Mean")
_NUMBERED = {"23": "X", "24": "Y"}


def is_seg(path: Path, lines: list[str]) -> bool:
    """Whether a file's name or header says that it lists segments."""
    named = {".seg", ".cbs"} & set(map(str.lower, path.suffixes[-2:]))
    headers = [
        *([name] for name in _MEANS),
        ["sample", "Chrom", "Start", "End", "value"],
    ]  # the last is Xena's
    return bool(named) or any(has_columns(lines, *names) for names in headers)


def read_seg(path: Path, decimal: str | None) -> AnnData:
    """Each bin's mean over the part of it that a sample's segments cover, and NaN if they cover none."""
    segments = _segments(Sheet.open(path, decimal))
    row, samples = pd.factorize(segments["sample"])
    start, end, value = (segments[name].to_numpy() for name in ("start", "end", "value"))
    # cBioPortal takes a segment's length as its end minus its start.
    measured = np.bincount(row, end - start)
    altered = np.bincount(row, (end - start) * (np.abs(value) >= _ALTERED))
    fraction = altered / np.where(measured > 0, measured, np.nan)
    parts, bins = [np.empty((len(samples), 0), np.float32)], []
    rows_of = segments.groupby("chromosome").indices
    for chromosome in sorted(rows_of, key=lambda name: (not name.isdigit(), name.zfill(2))):
        on = rows_of[chromosome]
        means = _bin_means(row[on], np.maximum(start[on] - 1, 0), end[on], value[on], len(samples))
        covered = np.flatnonzero(~np.isnan(means).all(axis=0))
        parts.append(means.astype(np.float32)[:, covered])
        bins += [(f"chr{chromosome}", at * _BIN + 1, (at + 1) * _BIN) for at in covered]
    names = text_index(f"{chromosome}:{first // 10**6}-{last // 10**6}Mb" for chromosome, first, last in bins)
    return AnnData(
        np.hstack(parts),
        obs=pd.DataFrame({"fraction_genome_altered": fraction}, text_index(samples)),
        var=pd.DataFrame(bins, names, ["chromosome", "start", "end"]),
        uns={"reading": {"kind": "continuous", "scale": "log", "log_base": 2.0}},
    )


def _bin_means(row: np.ndarray, start: np.ndarray, end: np.ndarray, value: np.ndarray, n: int) -> np.ndarray:
    """Samples by bins, for the half-open segments of one chromosome."""
    first, last = (start // _BIN).astype(int), (np.maximum(end - 1, start) // _BIN).astype(int)
    spans, n_bins = last - first + 1, last.max() + 1
    segment = np.repeat(np.arange(len(row)), spans)
    at = first[segment] + np.arange(len(segment)) - np.repeat(np.cumsum(spans) - spans, spans)
    overlap = np.minimum(end[segment], (at + 1) * _BIN) - np.maximum(start[segment], at * _BIN)
    cell = row[segment] * n_bins + at
    total, length = (np.bincount(cell, w, n * n_bins) for w in (overlap * value[segment], overlap))
    return (total / np.where(length > 0, length, np.nan)).reshape(n, n_bins)


def _segments(sheet: Sheet) -> pd.DataFrame:
    """As IGV reads them: sample, chromosome, start and end come first, and rows with NA are skipped."""
    if len(sheet.header) > 4 and "".join(sheet.header[2:4]).isdigit():  # GISTIC needs no header
        header = [f"column {at + 1}" for at in range(len(sheet.header))]
        sheet = replace(sheet, header=header, start=sheet.start - 1)
    source, text = repr(sheet.path.name), sheet.frame()
    text = text[~summaries(text.iloc[:, 0], source)]
    if text.empty:
        return pd.DataFrame({name: np.empty(0) for name in ("sample", "chromosome", "start", "end", "value")})
    if text.shape[1] < 5 or find_column(text.columns[:1], ["chrom", "chromosome", "chr", "contig"]):
        raise ValueError(
            f"{source} has the columns {some(text.columns, 10)}. Segments need a sample, chromosome, start, "
            "end and, last, the mean log2 ratio."
        )
    mean = find_column(text, [*_MEANS, "log2", "log2 ratio"]) or text.columns[-1]
    # GDC's files start with the aliquot's UUID, and people add the barcode as a further column.
    sample = find_column(text, ["Sample", "ID"]) or text.columns[0]
    usual = {
        "chromosome": ["Chromosome", "chrom"],
        "start": ["Start", "loc.start"],
        "end": ["End", "loc.end"],
    }
    chromosome, *ends = (find_column(text, n) or text.columns[at] for at, n in enumerate(usual.values(), 1))
    (start, _), (end, _), (value, is_text) = (
        sheet.numbers(pa.array(text[name], pa.string())) for name in (*ends, mean)
    )
    if is_text.any():
        raise ValueError(f"{mean!r} in {source} holds {some(text[mean][is_text])}. Write a number, or NA.")
    plain = {name: name.upper().removeprefix("CHR").removesuffix(".0") for name in text[chromosome].unique()}
    names = text[chromosome].map({name: _NUMBERED.get(own, own) for name, own in plain.items()})
    segments = pd.DataFrame({"sample": text[sample], "chromosome": names, "start": start, "end": end})
    segments = segments.assign(value=value)[np.isfinite(value)]
    logger.info("%s: %d of %d segments have a value in %r.", source, len(segments), len(text), mean)
    placed = (segments["start"] >= 0) & segments["end"].between(segments["start"], 2**31)
    placed &= (segments[["sample", "chromosome"]] != "").all(axis=1)
    if segments.empty or not placed.all():
        raise ValueError(
            f"{source} needs numbers in {mean!r}, and in every row a sample, a chromosome and positions in "
            f"{some(ends)}, with the start first. Check its columns."
        )
    value = segments["value"]
    if value.min() >= 0 and ((value.median() > 0.5 and len(value) >= 20) or "copy" in mean.lower()):
        raise ValueError(
            f"{mean!r} in {source} is never negative, so it holds copy numbers or plain ratios. Give log2 "
            "ratios in a column 'seg.mean': log2(copies / ploidy), or log2(ratio)."
        )
    return segments
