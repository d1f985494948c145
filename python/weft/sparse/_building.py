"""Making matrices: empty ones, from triplets, and diagonal ones."""

from __future__ import annotations

from typing import Any, Literal

from weft import _core
from weft._arrays.array import array
from weft._arrays.creation import full
from weft._runtime import DeviceLike
from weft._types.classes import matrix
from weft._types.numpy import dtype_from_numpy
from weft._types.scalars import SCALARS
from weft.sparse._maps import BsrTripletMap, map_to_build
from weft.sparse._matrix import (
    BsrMatrix,
    Expression,
    Topology,
    block_type_of,
    choose_topology,
    factors,
    new_matrix,
    writable,
)
from weft.types import type_is_scalar, type_repr

UNMASKED = ("compact", "padded")


def _require_int32(**arrays: Any) -> None:
    for name, given in arrays.items():
        if isinstance(given, array) and given.dtype is not SCALARS["int32"]:
            raise TypeError(f"expected int32 in `{name}`, but found {type_repr(given.dtype)}")


def bsr_zeros(
    rows_of_blocks: int,
    cols_of_blocks: int,
    block_type: Any,
    device: DeviceLike = None,
    *,
    topology: Literal["compact", "padded"] | None = None,
    row_capacity: int | array | None = None,
    nnz_capacity: int | None = None,
) -> BsrMatrix:
    """A matrix with no blocks. With `row_capacity`, it is padded."""
    choose_topology(topology, allowed=UNMASKED)
    made = new_matrix(block_type, device, rows_of_blocks, cols_of_blocks)
    if topology is None and row_capacity is not None:
        topology = "padded"
    if topology or nnz_capacity is not None:
        bsr_set_zero(
            made, topology=topology or "compact", row_capacity=row_capacity, nnz_capacity=nnz_capacity
        )
    return made


def bsr_set_zero(
    bsr: BsrMatrix,
    rows_of_blocks: int | None = None,
    cols_of_blocks: int | None = None,
    *,
    topology: Topology = "compact",
    row_capacity: int | array | None = None,
    nnz_capacity: int | None = None,
) -> None:
    """Removes the blocks, and may resize. "masked" keeps them and zeroes them.

    `row_capacity` is the room in each row of a padded matrix, and `nnz_capacity` that in the whole. If the
    first is an array, giving the second saves a wait for the device.
    """
    chosen = choose_topology(topology)
    rows = writable(bsr).nrow if rows_of_blocks is None else rows_of_blocks
    columns = bsr.ncol if cols_of_blocks is None else cols_of_blocks
    if nnz_capacity is not None and nnz_capacity < 0:
        raise ValueError(f"expected an nnz_capacity that is not negative, but found {nnz_capacity}")
    if row_capacity is None:
        writable(bsr)._update(
            _core.bsr_set_zero(matrix=bsr._parts(), nrow=rows, ncol=columns, topology=chosen)
        )
        if nnz_capacity:
            bsr._update(_core.bsr_reserve(matrix=bsr._parts(), capacity=nnz_capacity))
        return
    if topology != "padded":
        raise ValueError(f"row_capacity needs topology='padded', but found {topology!r}")
    _require_int32(row_capacity=row_capacity)
    per_row, of_rows = (0, row_capacity) if isinstance(row_capacity, array) else (row_capacity, None)
    writable(bsr)._update(
        _core.bsr_set_padding(
            matrix=bsr._parts(),
            nrow=rows,
            ncol=columns,
            per_row=per_row,
            of_rows=of_rows,
            capacity=nnz_capacity,
        )
    )


def bsr_set_from_triplets(
    dest: BsrMatrix,
    rows: array,
    columns: array,
    values: array | None = None,
    count: array | None = None,
    prune_numerical_zeros: bool = True,
    masked: bool = False,
    topology: Topology | None = None,
    build_mapping: BsrTripletMap | bool | None = None,
) -> BsrTripletMap | None:
    """Fills `dest` with blocks, summing those that share a place and dropping those outside it.

    `values` has blocks, or scalars of shape (n, block rows, block columns); without it, the blocks are zeros.
    `count` is one int32 on the device, which says how many triplets to use. `build_mapping` is a map
    to build and return, or True for a new one; it needs a compact result, and no pruning.
    """
    chosen = choose_topology(topology, masked)
    _require_int32(rows=rows, columns=columns, count=count)
    mapping = map_to_build(build_mapping, writable(dest).device)
    dest._update(
        _core.bsr_set_triplets(
            matrix=dest._parts(),
            rows=rows,
            columns=columns,
            values=values,
            count=count,
            prunes_zeros=prune_numerical_zeros,
            topology=chosen,
            map=mapping._map if mapping else None,
        )
    )
    return mapping


def _block_type_in(values: array) -> Any:
    if not isinstance(values, array):
        raise TypeError(f"expected an array of blocks, but found {type(values).__name__}")
    if values.ndim == 3 and type_is_scalar(values.dtype):
        return matrix((values.shape[1], values.shape[2]), values.dtype)
    return values.dtype


def bsr_from_triplets(
    rows_of_blocks: int,
    cols_of_blocks: int,
    rows: array,
    columns: array,
    values: array,
    prune_numerical_zeros: bool = True,
) -> BsrMatrix:
    """A new matrix, filled as by `bsr_set_from_triplets`."""
    made = bsr_zeros(rows_of_blocks, cols_of_blocks, _block_type_in(values), values.device)
    bsr_set_from_triplets(made, rows, columns, values, None, prune_numerical_zeros)
    return made


def bsr_compress(
    src: BsrMatrix,
    prune_numerical_zeros: bool = True,
    inplace: bool = False,
    topology: Literal["compact", "padded"] | None = None,
    structure_only: bool = False,
) -> BsrMatrix:
    """Sorts each row of `src`, sums its duplicates, and returns it. `inplace` makes no difference.

    With `structure_only`, it sorts and merges the columns alone, and neither reads nor moves the values.
    """
    writable(src)._update(
        _core.bsr_compress(
            matrix=src._parts(),
            prunes_zeros=prune_numerical_zeros,
            structure_only=structure_only,
            topology=choose_topology(topology, allowed=UNMASKED),
        )
    )
    return src


# Diagonals


def bsr_get_diag(A: Expression, out: array | None = None) -> array:
    """The blocks on the diagonal, with zeros for those that are absent."""
    base, scale = factors(A)
    if out is None:
        out = _core.empty(min(A.nrow, A.ncol), dtype=A.dtype, device=A.device, requires_grad=A.requires_grad)
    _core.bsr_get_diagonal(matrix=base._parts(), scale=scale, out=out)
    return out


def _diagonal_size(diag: Any, rows: int | None, columns: int | None, default: tuple[int, int] | None) -> Any:
    if rows is not None or columns is not None:
        return columns if rows is None else rows, rows if columns is None else columns
    if isinstance(diag, array):
        return diag.shape[0], diag.shape[0]
    if default is None:
        raise ValueError("a diagonal that is not an array needs rows_of_blocks or cols_of_blocks")
    return default


def bsr_set_diag(
    A: BsrMatrix, diag: Any, rows_of_blocks: int | None = None, cols_of_blocks: int | None = None
) -> None:
    """Makes `A` diagonal, with an array of blocks or one block for all; None is zeros.

    A size that is not given is the other one; else the array's length; else what it was.
    """
    rows, columns = _diagonal_size(diag, rows_of_blocks, cols_of_blocks, (writable(A).nrow, A.ncol))
    if not isinstance(diag, array):
        count = max(0, min(rows, columns))
        diag = full(count, 0 if diag is None else diag, dtype=A.dtype, device=A.device)
    A._update(_core.bsr_set_diagonal(matrix=A._parts(), nrow=rows, ncol=columns, blocks=diag))


def bsr_diag(
    diag: Any = None,
    rows_of_blocks: int | None = None,
    cols_of_blocks: int | None = None,
    block_type: Any = None,
    device: DeviceLike = None,
) -> BsrMatrix:
    """A new matrix, filled as by `bsr_set_diag`. An array decides its type of block and its device."""
    rows, columns = _diagonal_size(diag, rows_of_blocks, cols_of_blocks, None)
    if isinstance(diag, array):
        block_type, device = _block_type_in(diag), diag.device
    elif block_type is None and diag is None:
        raise ValueError("bsr_diag needs `diag` or `block_type`")
    elif block_type is None and getattr(diag, "ndim", 0) == 2:
        block_type = block_type_of(dtype_from_numpy(diag.dtype), diag.shape)
    elif block_type is None:
        block_type = dtype_from_numpy(diag.dtype) if hasattr(diag, "itemsize") else type(diag)
    made = bsr_zeros(0, 0, block_type, device)
    bsr_set_diag(made, diag, rows, columns)
    return made


def bsr_set_identity(A: BsrMatrix, rows_of_blocks: int | None = None) -> None:
    rows, columns = writable(A).block_shape
    if rows != columns:
        raise ValueError(f"an identity needs square blocks, but found the shape {A.block_shape}")
    ones = [float(i == j) for i in range(rows) for j in range(rows)]
    bsr_set_diag(A, A.dtype(*ones), rows_of_blocks)


def bsr_identity(rows_of_blocks: int, block_type: Any, device: DeviceLike = None) -> BsrMatrix:
    made = bsr_zeros(0, 0, block_type, device)
    bsr_set_identity(made, rows_of_blocks)
    return made
