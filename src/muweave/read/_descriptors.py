"""Columns of numbers that describe a matrix's rows, and so are neither samples nor features."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from .._stats.column_names import simplified
from ._barcodes import barcode_share

# Each is matched against a whole name, in lower case and without punctuation.
_OF_FEATURES = re.compile(
    r"hugosymbol|genesymbol|idref|description|cytoband|entitystableid|(ncbi)?entrez(gene)?(id)?"
    r"|(ncbi|hgnc|gene|locus|transcript|probe|probeset|tax|protein|peak|feature)id|ncbigeneid|hgnc"
    r"|chr|chrom|chromosome(name)?|seqnames?|strand|genomiccoordinate|mapinfo|pos|position|tss|width"
    r"|(gene|chrom|chr|tx|transcript|peak|cds|loc)?(start|end|stop)(pos|position|bp)?"
    r"|(gene|eff|effective|exon|exonic|transcript|tx|sequence|protein)?(length|len)(bp|kb)?"
    r"|(gene|percent|pct|percentage|percentagegene)?gc(content|percent|pct)?"
    r"|basemean|log2?(fc|foldchange|cpm)|foldchange|lfcse|aveexpr|p(val|value|adj)|adjp(val|value)?|fdr|qval(ue)?"
    r"|(n|num|number|numberof|unique|razor|razorunique)?(peptides|psms?|proteins)|molweight(kda)?|mwkda"
    r"|n(proteotypic)?sequences|maxpepprob|referenceintensity|reverse|potentialcontaminant"
    r"|onlyidentifiedbysite|(sequence)?coverage|mz|rt|retentiontime|ncells"
)
_OF_SAMPLES = re.compile(
    r"fov|(cell|sample|patient|subject|spot|object|slide|image|run|roi)(id|label|number)|slide|batch|plate"
    r"|(cell|nucleus|nuclear)?(area|volume|perimeter)(um2?|µm2?|px)?|eccentricity|aspectratio|intissue"
    r"|(major|minor)axis(length)?|solidity|extent|orientation|height|(min|max)[xyz]|bmi|vitalstatus"
    r"|(center|centroid|pixel|global|local|array|image|spatial)([xyz]|row|col)((global|local)?(px|mm|um|µm)?)"
    r"|[xyz](centroid|coord|pos|position|(global|local|slide|fov)(px|mm|um))|pxl(row|col)infullres"
    r"|n(count|feature)(rna|adt|spatial|sct)|n(counts|genes|umi)|ngenesbycounts|total(counts|umis?|reads)"
    r"|(percent|pct|pctcounts)(mt|mito)|librarysize|sizefactor|(seurat)?clusters?|leiden|louvain"
    r"|age|sex|gender|stage|grade|(tumou?r)?purity|subtype|class|label|group|condition|response"
    r"|(os|dfs|pfs|dss|rfs|survival)(time|days|months|years|status|event)?|time|event|status|fu(time|stat)"
)
# What a quantifier reports for one sample
_QUANTITIES = re.compile(
    r"tpm|[fr]pkm|(expected|est|raw|read|normalized)counts?|numreads|scaledestimate|readspermillionmirnamapped"
    r"|copynumber|proteinexpression"
)
# Words that say what a column measures, as in "LFQ intensity A1", "gene_size" and "age_at_diagnosis"
_MEASURE = re.compile(
    r"\b(intensity|lfq|ibaq|abundance|ratio|unshared|count|reads|[fr]pkm|[tc]pm|peptide|psm|coverage|charge"
    r"|detection|pval|value|score|mean|average|avg|median|sum|stdev|normali[sz]ed|(?:un)?methylated"
    r"|length|size|distance|exons|status|(?:stat|fc|area|age)(?! \d)|(?:max|min)(?= [a-z]))s?\b"
)
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")
_SAMPLE = re.compile(r"(?i:tcga)[-._].+|GSM\d+|[ACGT]{14,}([-.]\d+)?|X?\d+x\d+")  # 10x13: a place on an array
_FEATURE = re.compile(r"ENS[A-Z]*[GT]\d{6,}.*|cg\d{8}|hsa-.+|chr\w+[-:_]\d+[-_]\d+|\d+(_[a-z])?_at")
_DIGIT = re.compile(r"(?<!log)(?<!log1)(?<!hg)(?<!hg[13])\d", re.IGNORECASE)  # but not in log2 or hg19


def is_sample(name: str) -> bool:
    """Whether a name has a well-known form of a sample's or a spot's."""
    return bool(_SAMPLE.fullmatch(name) or barcode_share([name]))


def is_feature(name: str) -> bool:
    """Whether a name has a well-known form of a gene's, probe's or peak's."""
    return bool(_FEATURE.fullmatch(name))


def _matching(pattern: re.Pattern[str], names: Iterable[str]) -> np.ndarray:
    # Most names of a large matrix are numbered, and passing those over is much quicker than simplifying them.
    found = [not name[-2:].isdigit() and bool(pattern.fullmatch(simplified(name))) for name in names]
    return np.array(found, dtype=bool)


def describes_features(names: Iterable[str]) -> np.ndarray:
    """Which names, such as `Entrez_Gene_Id` and `Length`, are no samples."""
    return _matching(_OF_FEATURES, names)


def describes_samples(names: Sequence[str]) -> np.ndarray:
    """Which names, such as `fov` and `Area`, are no features."""
    found = _matching(_OF_SAMPLES, names)
    axes = np.array([name.lower() in ("x", "y", "z") for name in names], dtype=bool)
    has_both = axes.sum() > 1 and {"x", "y"} <= set(map(str.lower, names))
    are_chromosomes = has_both and any(map(str.isdigit, names))
    return found | axes if has_both and not axes.all() and not are_chromosomes else found


def are_quantities(names: Sequence[str]) -> bool:
    """Whether the columns are measures of one sample, as RSEM, Salmon and kallisto write them."""
    return bool(len(names) and 3 * _matching(_QUANTITIES, names).sum() >= len(names))


def doubtful(columns: pd.Index, values: np.ndarray, apart: Sequence[str], *, are_samples: bool) -> pd.Index:
    """The columns that may describe the rows. Those in `apart` lie among columns that do."""
    is_word = np.array([not _DIGIT.search(name) for name in columns], dtype=bool)
    odd = _odd_at_ends(columns, values, is_word, are_samples) | (is_word & columns.isin(apart))
    # Among all genes, some name would hold any word.
    looked_at = np.arange(len(columns))
    looked_at = looked_at[np.minimum(looked_at, looked_at[::-1]) < (2000 if are_samples else 50)]
    odd[looked_at] |= _of_another_measure(columns[looked_at], are_samples)
    return columns[odd]


def _of_another_measure(columns: pd.Index, are_samples: bool) -> np.ndarray:
    """Which names say that they measure something other than most columns do."""
    spaced = [_WORD_BREAK.sub(" ", name).strip().lower() for name in columns]
    # A feature's name may be such a word on its own, as the gene CPM is.
    said = [frozenset(_MEASURE.findall(name) if are_samples or " " in name else ()) for name in spaced]
    counts = Counter(said)
    usual = max(counts, key=lambda words: (counts[words], not words), default=None)
    return np.array([words != usual for words in said], dtype=bool)


def _odd_at_ends(columns: pd.Index, values: np.ndarray, is_word: np.ndarray, are_samples: bool) -> np.ndarray:
    """Which columns at either end of a table are named by a word, and are unlike those between them.

    They are unlike them if the rest share a few forms of name or, for samples, hold numbers of another size.
    """
    none = np.zeros(len(columns), bool)
    if is_word.all():
        at_end = np.arange(len(columns)) == 0
    else:
        at_end = np.logical_and.accumulate(is_word) | np.logical_and.accumulate(is_word[::-1])[::-1]
    rest = columns[~at_end]
    if not at_end.any() or len(rest) < 2:
        return none
    forms = Counter(re.sub(r"\d+", "0", name) for name in rest)
    known = all(map(is_sample if are_samples else is_feature, rest[:200]))
    if known or (are_samples and len(rest) > 2 * len(forms) * at_end.sum()):
        return at_end
    if not are_samples or len(values) < 10:
        return none
    sizes = pd.DataFrame(np.abs(values[:2000])).mean().to_numpy()
    usual = pd.Series(sizes[~at_end])
    return at_end & ((sizes > 10 * usual.max()) | (10 * sizes < usual.min()))
