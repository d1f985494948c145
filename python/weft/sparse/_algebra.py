"""Copies, sums and products."""

from __future__ import annotations

from typing import Any, Literal

import weft as wp
from weft import _core
from weft.sparse._building import UNMASKED, bsr_zeros
from weft.sparse._matrix import (
    COMPACT,
    MASKED,
    PADDED,
    BsrMatrix,
    Expression,
    Topology,
    block_type_of,
    choose_topology,
    factors,
    writable,
)

__all__ = [
    "bsr_assign",
    "bsr_axpy",
    "bsr_axpy_work_arrays",
    "bsr_copy",
    "bsr_mm",
    "bsr_mm_work_arrays",
    "bsr_mv",
    "bsr_scale",
    "bsr_set_transpose",
    "bsr_transposed",
]


class bsr_axpy_work_arrays:
    """For programs that pass one to `bsr_axpy`, whose scratch memory comes from the pool."""


class bsr_mm_work_arrays:
    """Remembers which blocks the result of a `bsr_mm` had, for later calls with `reuse_topology`."""

    def __init__(self) -> None:
        self._pattern: tuple[Any, ...] | None = None

    def _remember(self, z: BsrMatrix) -> None:
        arrays = z.offsets, z.row_counts, z.columns
        self._pattern = (
            z.nrow,
            z.ncol,
            z.nnz,
            *(a if a is None else wp.clone(a) for a in arrays),
            None,
            None,
        )


def bsr_assign(
    dest: BsrMatrix,
    src: Expression,
    structure_only: bool = False,
    masked: bool = False,
    topology: Topology | None = None,
) -> None:
    """Copies `src` into `dest`, which keeps its type of block. With `structure_only`, its blocks are 0."""
    base, scale = factors(src)
    chosen = choose_topology(topology, masked)
    writable(dest)._write(_core.bsr_assign, base._parts(), 0.0 if structure_only else scale, False, chosen)


def bsr_copy(
    A: Expression,
    scalar_type: Any = None,
    block_shape: tuple[int, int] | None = None,
    structure_only: bool = False,
    topology: Literal["compact", "padded"] = "compact",
) -> BsrMatrix:
    """A copy, which may have another scalar or shape of block. A padded one has the room that `A` has."""
    base = factors(A)[0]
    is_padded = choose_topology(topology, allowed=UNMASKED) == PADDED
    block = A.dtype
    if scalar_type is not None or block_shape is not None:
        block = block_type_of(scalar_type or A.scalar_type, block_shape or A.block_shape)
    made = bsr_zeros(0, 0, block, A.device)
    if is_padded and made.block_shape == A.block_shape:
        made.nrow, made.ncol, made.offsets = A.nrow, A.ncol, wp.clone(base.offsets)
        made.notify_nnz_changed(A.nnz)
        bsr_assign(made, A, structure_only, topology="padded")
        return made
    bsr_assign(made, A, structure_only)
    if is_padded:
        bsr_assign(made, made, topology="padded")
    return made


def bsr_set_transpose(
    dest: BsrMatrix, src: Expression, masked: bool = False, topology: Topology | None = None
) -> None:
    base, scale = factors(src)
    chosen = choose_topology(topology, masked)
    writable(dest)._write(_core.bsr_assign, base._parts(), scale, True, chosen)


def bsr_transposed(A: Expression) -> BsrMatrix:
    factors(A)
    block = A.dtype if A.block_size == 1 else block_type_of(A.scalar_type, A.block_shape[::-1])
    made = bsr_zeros(0, 0, block, A.device)
    bsr_set_transpose(made, A)
    return made


def bsr_scale(x: Expression, alpha: float) -> BsrMatrix:
    """Multiplies the matrix of `x` in place, and returns it."""
    base, scale = factors(x)
    _core.bsr_scale(base._parts(), scale * float(alpha))
    return base


def _result(label: str, chosen: int, block: Any, like: Expression) -> BsrMatrix:
    if chosen != COMPACT:
        raise ValueError(f"a masked or padded topology is that of `{label}`, which is missing")
    return bsr_zeros(0, 0, block, like.device)


def bsr_axpy(
    x: Expression,
    y: BsrMatrix | None = None,
    alpha: float = 1.0,
    beta: float = 1.0,
    masked: bool = False,
    work_arrays: bsr_axpy_work_arrays | None = None,
    topology: Topology | None = None,
) -> BsrMatrix:
    """y = alpha x + beta y. Returns `y`, which is zero by default."""
    base, scale = factors(x)
    chosen = choose_topology(topology, masked)
    if y is None:
        y, beta = _result("y", chosen, x.dtype, x), 0.0
    writable(y)._write(_core.bsr_add, base._parts(), y._parts(), scale * float(alpha), float(beta), chosen)
    return y


def bsr_mm(
    x: Expression,
    y: Expression,
    z: BsrMatrix | None = None,
    alpha: float = 1.0,
    beta: float = 0.0,
    masked: bool = False,
    work_arrays: bsr_mm_work_arrays | None = None,
    reuse_topology: bool = False,
    tile_size: int = 0,
    max_new_nnz: int | None = None,
    topology: Topology | None = None,
) -> BsrMatrix:
    """z = alpha x y + beta z. Returns `z`, which is zero by default. `tile_size` makes no difference.

    A compact product waits for the device to count its blocks, unless `max_new_nnz` bounds those of x y, or
    `reuse_topology` takes them from the call that last had these `work_arrays`.
    """
    (left, left_scale), (right, right_scale) = factors(x), factors(y)
    chosen = choose_topology(topology, masked)
    pattern = work_arrays._pattern if work_arrays and reuse_topology else None
    if reuse_topology and chosen != MASKED and pattern is None:
        raise ValueError("reuse_topology needs `work_arrays` that an earlier bsr_mm has filled")
    if z is None:
        block = block_type_of(x.scalar_type, (x.block_shape[0], y.block_shape[1]))
        z, beta = _result("z", chosen, block, x), 0.0
    scales = left_scale * right_scale * float(alpha), float(beta)
    writable(z)._write(_core.bsr_mm, left._parts(), right._parts(), *scales, chosen, pattern, max_new_nnz)
    if work_arrays and not reuse_topology and chosen != MASKED:
        work_arrays._remember(z)
    return z


def bsr_mv(
    A: Expression,
    x: wp.array,
    y: wp.array | None = None,
    alpha: float = 1.0,
    beta: float = 0.0,
    transpose: bool = False,
    work_buffer: wp.array | None = None,
    tile_size: int = 0,
) -> wp.array:
    """y = alpha A x + beta y, or the same with the transpose of A. Returns `y`, which is zero by default.

    The vectors hold scalars or vectors of any length, and may be the same array. `work_buffer` and
    `tile_size` make no difference.
    """
    base, scale = factors(A)
    if y is None:
        count, length = (A.ncol, A.block_shape[1]) if transpose else (A.nrow, A.block_shape[0])
        dtype = A.scalar_type if length == 1 else wp.types.vector(length, A.scalar_type)
        varies = A.requires_grad or getattr(x, "requires_grad", False)
        y, beta = wp.empty(count, dtype=dtype, device=A.device, requires_grad=varies), 0.0
    _core.bsr_mv(base._parts(), x, y, scale * float(alpha), float(beta), transpose)
    return y
