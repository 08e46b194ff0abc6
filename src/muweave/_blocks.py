"""Reading a matrix in blocks of rows, however it is stored."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp

Block: TypeAlias = np.ndarray | sp.csr_array

BLOCK_VALUES = 2**21  # small enough to stay in the processor's cache
_FILE_VALUES = 4 * BLOCK_VALUES
_SLAB_VALUES = 2**26  # where each read has a high fixed cost


def entries(block: Block) -> np.ndarray:
    """The stored values of a block, not copied."""
    return block if isinstance(block, np.ndarray) else block.data


def with_entries(block: Block, values: np.ndarray) -> Block:
    """A block of the same shape and pattern, holding other values."""
    if isinstance(block, np.ndarray):
        return values
    return _csr(values, block.indices, block.indptr, block.shape)


def _csr(
    values: np.ndarray, indices: np.ndarray, pointers: np.ndarray, shape: tuple[int, int]
) -> sp.csr_array:
    """A matrix on these very arrays. SciPy's constructor copies any that is a small part of another."""
    block = sp.csr_array(shape, dtype=np.float32)
    block.data, block.indices, block.indptr = values, indices, pointers
    return block


def by_column(block: Block, values: np.ndarray) -> np.ndarray:
    """One value a column, laid out to broadcast against `entries(block)`."""
    return values if isinstance(block, np.ndarray) else values.take(block.indices)


def by_row(block: Block, values: np.ndarray) -> np.ndarray:
    """One value a row, laid out to broadcast against `entries(block)`."""
    return values[:, None] if isinstance(block, np.ndarray) else np.repeat(values, np.diff(block.indptr))


def reduce_rows(block: Block, values: np.ndarray, how: np.ufunc = np.add) -> np.ndarray:
    """Reduce `values`, laid out like `entries(block)`, along each row. Sums are in double precision."""
    dtype = np.float64 if how is np.add else None
    if isinstance(block, np.ndarray):
        return how.reduce(values, axis=1, dtype=dtype)
    result = np.zeros(block.shape[0])
    if len(filled := np.flatnonzero(np.diff(block.indptr))):
        result[filled] = how.reduceat(values, block.indptr[filled], dtype=dtype)
    return result


def sum_columns(block: Block, values: np.ndarray) -> np.ndarray:
    """Sum `values`, laid out like `entries(block)`, down each column, in double precision."""
    if isinstance(block, np.ndarray):
        return values.sum(axis=0, dtype=np.float64)
    return np.ones(block.shape[0]) @ with_entries(block, values)


def row_sizes(block: Block, offset: np.ndarray) -> np.ndarray:
    """The root mean square of each row of `block + offset`."""
    values = entries(block)
    squares = reduce_rows(block, values * (values + by_column(block, 2 * offset)))
    return np.sqrt(np.maximum(squares + np.square(offset, dtype=np.float64).sum(), 0) / block.shape[1])


def take_columns(block: Block, columns: np.ndarray) -> Block:
    """A copy of some columns."""
    if isinstance(block, np.ndarray):
        return block.take(columns, axis=1)
    # `with_entries` shares the indices. SciPy 1.18 sorts those in place to sum, and so scrambles its twin.
    part = block[:, columns]
    part.sort_indices()
    return part


def dense(block: Block) -> np.ndarray:
    """A block as an array."""
    return block if isinstance(block, np.ndarray) else block.toarray()


def stack(blocks: list[Block]) -> Block:
    """Join blocks of rows."""
    if len(blocks) == 1:
        return blocks[0]
    return sp.vstack(blocks, format="csr") if sp.issparse(blocks[0]) else np.concatenate(blocks)


def row_blocks(x: Any, rows: np.ndarray | None = None, columns: np.ndarray | None = None) -> Iterator[Block]:
    """Float32 blocks of consecutive rows, or of the sorted `rows`. They may share memory with `x`."""
    start = 0
    for slab in _slabs(x):
        wanted = None
        if rows is not None:
            wanted = rows[slice(*np.searchsorted(rows, [start, start + slab.shape[0]]))] - start
        start += slab.shape[0]
        n_rows = slab.shape[0] if wanted is None else len(wanted)
        for part in _spans(n_rows, _n_stored(slab) * n_rows / slab.shape[0], BLOCK_VALUES):
            block = _as_float32(_slice(slab, part) if wanted is None else slab[wanted[part]])
            yield block if columns is None else take_columns(block, columns)


def row_parts(x: Block, n_values: int) -> list[tuple[slice, Block]]:
    """Runs of rows that hold about `n_values` each, with their places. They share memory with `x`."""
    return [(rows, _slice(x, rows)) for rows in _spans(x.shape[0], _n_stored(x), n_values)]


def take_rows(x: Any, rows: np.ndarray) -> Any:
    """The sorted `rows` of an array or a sparse matrix in a file. Stretches without any are not read."""
    if getattr(x, "format", None) == "csc":
        strips = _spans(x.shape[1], _n_stored(x), _FILE_VALUES)
        return sp.hstack([x[:, strip].tocsr()[rows] for strip in strips], format="csr")
    step = _spans(x.shape[0], _n_stored(x), _FILE_VALUES)[0].stop if len(rows) else 0
    runs = np.split(rows, np.flatnonzero(np.diff(rows // step)) + 1) if len(rows) else []
    return stack([x[int(run[0]) : int(run[-1]) + 1][run - run[0]] for run in runs] or [x[0:0]])


def _slabs(x: Any) -> Iterator[Any]:
    """Pieces in memory, dense or CSR, that together hold every row in order."""
    n_rows, n_columns = x.shape
    if hasattr(x, "dask"):
        edges = np.cumsum([0, *x.chunks[0]])
        for start, stop in pairwise(np.unique(edges)):
            yield from _slabs(x[start:stop].compute())
    elif isinstance(x, np.ndarray):
        yield np.asarray(x)
    elif sp.issparse(x):
        yield x.tocsr()
    elif getattr(x, "format", None) == "csc":
        # A file in column order has to be read through once for each slab of rows.
        strips = _spans(n_columns, _n_stored(x), _SLAB_VALUES)
        for rows in _spans(n_rows, _n_stored(x), _SLAB_VALUES):
            yield sp.hstack([x[:, strip][rows] for strip in strips]).tocsr()
    else:
        for rows in _spans(n_rows, _n_stored(x), _FILE_VALUES):
            yield x[rows]


def _n_stored(x: Any) -> int:
    if sp.issparse(x):
        return x.nnz
    return x.group["data"].shape[0] if hasattr(x, "group") else math.prod(x.shape)


def _spans(length: int, n_values: float, limit: int) -> list[slice]:
    step = max(1, int(length * limit / max(n_values, 1)))
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def _slice(slab: Any, rows: slice) -> Any:
    if isinstance(slab, np.ndarray):
        return slab[rows]
    pointers = slab.indptr[rows.start : rows.stop + 1]
    held = slice(pointers[0], pointers[-1])
    shape = (len(pointers) - 1, slab.shape[1])
    return _csr(slab.data[held], slab.indices[held], pointers - pointers[0], shape)


def _as_float32(block: Any) -> Block:
    with np.errstate(over="ignore"):  # what overflows is then refused as infinite
        if isinstance(block, np.ndarray):
            return np.ascontiguousarray(block, dtype=np.float32)
        block = with_entries(block, block.data.astype(np.float32, copy=False))
    if not block.has_canonical_format:
        block = block.copy()
        block.sum_duplicates()
    return block
