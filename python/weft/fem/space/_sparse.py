"""Lists of nodes as sparse matrices, and back, for building constraints."""

from __future__ import annotations

from typing import Any

from weft import _core
from weft._arrays.array import array
from weft.fem._indices import index_array
from weft.fem._views import run, wp
from weft.sparse import BsrMatrix, bsr_from_triplets

UNSET = 2**31 - 1  # an index that kernels are to lower with atomic_min


def unset_indices(count: int, device: Any) -> array:
    indices = index_array(count, device)
    indices.fill_(UNSET)
    return indices


def _copy_rows(source: Any, rows: Any, dest: Any) -> None:
    i = wp.tid()
    dest[i] = source[rows[i]]


def _copy_table_rows(source: Any, rows: Any, dest: Any) -> None:
    i, j = wp.tid()
    dest[i, j] = source[rows[i], j]


def gather(source: array, rows: array) -> array:
    device, shape = source.device, (len(rows), *source.shape[1:])
    dest = _core.empty(shape, dtype=source.dtype, device=device, requires_grad=source.requires_grad)
    run(
        _copy_rows if source.ndim == 1 else _copy_table_rows,
        shape,
        source,
        rows.to(device),
        dest,
        device=device,
    )
    return dest


def _list_picks(nodes: Any, rows: Any, ones: Any) -> None:
    i = wp.tid()
    rows[i], ones[i] = i, ones.dtype(nodes[i] >= 0)


def picking_matrix(nodes: array, node_count: int, scalar: Any) -> BsrMatrix:
    """Row i has a 1 in the column `nodes[i]`, unless that is -1."""
    rows, ones = (
        index_array(len(nodes), nodes.device),
        _core.empty(len(nodes), dtype=scalar, device=nodes.device),
    )
    run(_list_picks, len(nodes), nodes, rows, ones, device=nodes.device)
    return bsr_from_triplets(len(nodes), node_count, rows, nodes, ones)


def triplets(sparse: BsrMatrix) -> tuple[array, array, array]:
    count = sparse.nnz_sync()
    return sparse.uncompress_rows()[:count], sparse.columns[:count], sparse.values[:count]


def moved(sparse: BsrMatrix, device: Any) -> BsrMatrix:
    rows, columns, values = (part.to(device) for part in triplets(sparse))
    return bsr_from_triplets(sparse.nrow, sparse.ncol, rows, columns, values)
