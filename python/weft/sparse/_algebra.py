"""Copies, sums and products."""

from __future__ import annotations

from typing import Any, Literal, TypeAlias, get_args

from weft import _core
from weft._arrays.array import array, clone
from weft._shims.calls import bsr_axpy_work_arrays
from weft.sparse._building import UNMASKED, bsr_zeros
from weft.sparse._matrix import (
    COMPACT,
    MASKED,
    PADDED,
    PICKLED_PARTS,
    BsrMatrix,
    Expression,
    Topology,
    add,
    assign,
    block_type_of,
    choose_topology,
    factors,
    multiply,
    multiply_vector,
    new_matrix,
    require_matrix,
    scale_in_place,
    transposed,
    writable,
    zero_product,
)

Algorithm: TypeAlias = Literal["auto", "loop", "rows", "columns"]


def check_algorithm(algorithm: Algorithm) -> Algorithm:
    if algorithm not in get_args(Algorithm):
        raise ValueError(f"expected an algorithm among {get_args(Algorithm)}, but found {algorithm!r}")
    return algorithm


class bsr_mm_work_arrays:
    """Remembers which blocks the result of a `bsr_mm` had, for later calls with `reuse_topology`."""

    def __init__(self) -> None:
        self._pattern: _core._Bsr | None = None

    def _remember(self, z: BsrMatrix) -> None:
        self._pattern = {
            "nrow": z.nrow,
            "ncol": z.ncol,
            "nnz": z.nnz,
            "offsets": clone(z.offsets),
            "row_counts": None if z.row_counts is None else clone(z.row_counts),
            "columns": clone(z.columns),
            "values": None,
            "overflow": None,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if isinstance(state["_pattern"], tuple):  # as older pickles have it
            vars(self)["_pattern"] = dict(zip(PICKLED_PARTS, state["_pattern"], strict=True))


def bsr_assign(
    dest: BsrMatrix,
    src: Expression,
    structure_only: bool = False,
    masked: bool = False,
    topology: Topology | None = None,
) -> None:
    """Copies `src` into `dest`, which keeps its type of block. With `structure_only`, its blocks are 0."""
    assign(dest, src, structure_only=structure_only, topology=choose_topology(topology, masked))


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
        made.nrow, made.ncol, made.offsets = A.nrow, A.ncol, clone(base.offsets)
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
    assign(dest, src, transpose=True, topology=choose_topology(topology, masked))


def bsr_transposed(A: Expression) -> BsrMatrix:
    return transposed(require_matrix(A))


def bsr_scale(x: Expression, alpha: float) -> BsrMatrix:
    """Multiplies the matrix of `x` in place, and returns it."""
    return scale_in_place(x, alpha)


def _require_compact(topology: int, missing: str) -> None:
    if topology != COMPACT:
        raise ValueError(f"a masked or padded topology is that of `{missing}`, which is missing")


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
    require_matrix(x)
    chosen = choose_topology(topology, masked)
    if y is None:
        _require_compact(chosen, "y")
        y, beta = new_matrix(x.dtype, x.device), 0.0
    return add(x, y, writable(y), alpha=alpha, beta=beta, topology=chosen)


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
    require_matrix(x)
    require_matrix(y)
    chosen = choose_topology(topology, masked)
    pattern = work_arrays._pattern if work_arrays and reuse_topology else None
    if reuse_topology and chosen != MASKED and pattern is None:
        raise ValueError("reuse_topology needs `work_arrays` that an earlier bsr_mm has filled")
    if z is None:
        _require_compact(chosen, "z")
        z, beta = zero_product(x, y), 0.0
    multiply(
        x, y, writable(z), alpha=alpha, beta=beta, topology=chosen, pattern=pattern, max_new_nnz=max_new_nnz
    )
    if work_arrays and not reuse_topology and chosen != MASKED:
        work_arrays._remember(z)
    return z


def bsr_mv(
    A: Expression,
    x: array,
    y: array | None = None,
    alpha: float = 1.0,
    beta: float = 0.0,
    transpose: bool = False,
    work_buffer: array | None = None,
    tile_size: int = 0,
    algorithm: Algorithm = "auto",
) -> array:
    """y = alpha A x + beta y, or the same with the transpose of A. Returns `y`, which is zero by default.

    The vectors hold scalars or vectors of any length, and may be the same array. An `x` of two dimensions
    with a vector in each row is a batch, and so is `y`. Any `algorithm` but "auto" makes a batch even of one
    row, and like `work_buffer` and `tile_size` makes no other difference.
    """
    is_pinned = check_algorithm(algorithm) != "auto"
    return multiply_vector(A, x, y, alpha=alpha, beta=beta, transpose=transpose, keeps_one_row=is_pinned)
