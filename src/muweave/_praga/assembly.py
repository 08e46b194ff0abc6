"""Graphs from tables of neighbours, and matrices from graphs. Both pack an edge into a number, and sort."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from .._numerics.sorting import sort_
from .graph import Graph, spans


def union(n: int, tables: Sequence[tuple[Tensor, Tensor]]) -> tuple[Graph, Tensor]:
    """Join tables of (rows, each row's neighbours), and say which tables hold each edge."""
    table_bits, node_bits = (len(tables) - 1).bit_length(), n.bit_length()
    keys = _sorted_keys(tables, table_bits, node_bits)
    bounds = torch.searchsorted(keys, torch.arange(n + 1, device=keys.device) << (node_bits + table_bits))
    degrees, columns, held = [bounds.new_zeros(1)], [], []
    for rows, listed in spans(bounds):
        edges, edge = (keys[listed] >> table_bits).unique_consecutive(return_inverse=True)
        held.append(edges.new_zeros(len(tables), len(edges), dtype=torch.bool))
        held[-1][_last(keys[listed], table_bits), edge] = True
        columns.append(_last(edges, node_bits).int())
        degrees.append(torch.bincount((edges >> node_bits) - rows.start, minlength=rows.stop - rows.start))
    del keys
    return Graph(torch.cat(degrees).cumsum(0).int(), torch.cat(columns)), torch.cat(held, 1)


def _sorted_keys(tables: Sequence[tuple[Tensor, Tensor]], table_bits: int, node_bits: int) -> Tensor:
    """The row, the column and the table of each edge, in both directions."""
    sizes, row_shift = [2 * found.numel() for _, found in tables], node_bits + table_bits
    keys = tables[0][0].new_empty(sum(sizes))
    for number, ((rows, found), own) in enumerate(zip(tables, keys.split(sizes), strict=True)):
        forth, back = own.view(2, *found.shape)
        torch.add((rows[:, None] << row_shift) + number, found, alpha=1 << table_bits, out=forth)
        torch.add((rows[:, None] << table_bits) + number, found, alpha=1 << row_shift, out=back)
    return sort_(keys)


def to_scipy(graph: Graph, weights: Tensor, numbers: np.ndarray, n: int) -> list[sp.csr_matrix]:
    """Each row of `weights` as an n x n matrix, in which node i has row `numbers[i]`."""
    number = torch.as_tensor(numbers, device=graph.starts.device)
    degrees, firsts = number.new_zeros(2, n)
    degrees[number], firsts[number] = graph.starts.diff().long(), graph.starts[:-1].long()
    starts = torch.nn.functional.pad(degrees.cumsum(0), (1, 0))
    columns, values = np.empty(len(graph.columns), np.int32), np.empty(weights.shape, np.float32)
    node_bits, place_bits = n.bit_length(), int(degrees.max()).bit_length()
    for rows, edges in spans(starts):
        # A key is an edge's new row, its new column, and its old place in the row.
        row = torch.repeat_interleave(degrees[rows], output_size=edges.stop - edges.start)
        first = firsts[rows].index_select(0, row)
        place = torch.arange(edges.start, edges.stop, device=row.device) - starts[rows].index_select(0, row)
        column = number.index_select(0, graph.columns.index_select(0, first + place))
        keys = sort_((((row << node_bits) | column) << place_bits) | place)
        columns[edges] = _last(keys >> place_bits, node_bits).cpu().numpy()
        source = first.add_(_last(keys, place_bits))
        for own, given in zip(values, weights, strict=True):
            own[edges] = given.index_select(0, source).cpu().numpy()
    pointers = starts.int().cpu().numpy()
    matrices = [
        sp.csr_matrix((own, columns.copy() if i else columns, pointers.copy()), shape=(n, n))
        for i, own in enumerate(values)
    ]
    for matrix in matrices:
        matrix.eliminate_zeros()
    return matrices


def _last(keys: Tensor, bits: int) -> Tensor:
    return keys & ((1 << bits) - 1)
