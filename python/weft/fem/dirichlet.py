"""Dirichlet conditions `P x = P v` on a linear system `A x = b`, where P projects onto what is fixed."""

from typing import Any, Literal, TypeAlias, get_args

from weft import _core
from weft._arrays.array import array, clone
from weft._language import namespace
from weft._language.decorator import kernel
from weft._language.function import func
from weft._types.classes import matrix, vector
from weft.fem.linalg import householder_qr_decomposition, solve_triangular
from weft.sparse import BsrMatrix, bsr_axpy, bsr_block_index, bsr_mm, bsr_mv
from weft.types import type_size

__all__ = [
    "normalize_dirichlet_projector",
    "project_linear_system",
    "project_system_matrix",
    "project_system_rhs",
]

ProjectorStructure: TypeAlias = Literal["general", "block_diagonal"]

# ---- Kernels. A matrix comes as its offsets, columns, row counts and values.

wp: Any = namespace  # a checker cannot follow generic kernel code
_Ints: Any = array[int]
_Values: Any = array[Any]


_NEGLIGIBLE = 1e-6  # of a block's trace: a direction with less weight is taken for rounding, and stays free


@func
def _range_projector(block: Any) -> Any:
    """Of a block whose largest diagonal entry is 1, by Gram and Schmidt with the longest column first.

    Unlike eigenvectors, that has a derivative at repeated eigenvalues.
    """
    least = wp.max(wp.trace(block), block.dtype(1)) * block.dtype(_NEGLIGIBLE)
    projector = type(block)()
    for _ in range(len(block)):
        remainders = wp.transpose(block - projector @ block)
        longest = remainders[0]
        for k in range(1, len(block)):
            longest = wp.where(wp.length_sq(remainders[k]) > wp.length_sq(longest), remainders[k], longest)
        if wp.length_sq(longest) > least * least:
            direction = longest - projector @ longest  # again, for what cancellation has left
            projector += wp.outer(direction, direction) / wp.length_sq(direction)
    return projector


@kernel
def _normalize_blocks(offsets: _Ints, columns: _Ints, counts: _Ints, blocks: _Values, fixed: _Values) -> None:
    row = wp.tid()
    at = bsr_block_index(row, row, offsets, columns, counts)
    if at < 0:
        return
    block = blocks[at]
    largest = wp.max(wp.abs(wp.get_diag(block)))
    scale = wp.where(largest > block.dtype(0), largest, block.dtype(1))
    scaled = block / scale  # whose squares neither overflow nor vanish
    projector = _range_projector(scaled)
    blocks[at] = projector
    if fixed.shape[0] > 0:
        free = wp.identity(len(block), block.dtype) - projector
        Q, R = householder_qr_decomposition(projector @ scaled @ projector + free)
        fixed[row] = solve_triangular(R, (projector @ fixed[row]) @ Q) / scale


@func
def _row_end(row: int, offsets: _Ints, counts: _Ints) -> Any:
    if counts.shape[0] > 0:
        return offsets[row] + counts[row]
    return offsets[row + 1]


@kernel
def _find_new_blocks(
    offsets: _Ints,
    columns: _Ints,
    counts: _Ints,
    p_offsets: _Ints,
    p_columns: _Ints,
    p_counts: _Ints,
    found: _Ints,
) -> None:
    """Looks for a block of the projector that is off the diagonal, or that the system lacks."""
    row = wp.tid()
    for at in range(p_offsets[row], _row_end(row, p_offsets, p_counts)):
        if p_columns[at] != row or bsr_block_index(row, row, offsets, columns, counts) < 0:
            wp.atomic_max(found, 0, 1)


@kernel
def _project_blocks(
    offsets: _Ints,
    columns: _Ints,
    counts: _Ints,
    p_offsets: _Ints,
    p_columns: _Ints,
    p_counts: _Ints,
    blocks: _Values,
    p_blocks: _Values,
) -> None:
    row = wp.tid()
    left = bsr_block_index(row, row, p_offsets, p_columns, p_counts)
    for at in range(offsets[row], _row_end(row, offsets, counts)):
        column = columns[at]
        right = bsr_block_index(column, column, p_offsets, p_columns, p_counts)
        if left >= 0 or right >= 0:
            block = blocks[at]
            if left >= 0:
                block -= p_blocks[left] * block
            if right >= 0:
                block -= block * p_blocks[right]
            if column == row:
                block += p_blocks[left]
            blocks[at] = block


def _pattern(A: BsrMatrix) -> list[array | None]:
    return [A.offsets, A.columns, A.row_counts]


# ---- Checks, which all come before the first write


def _check_square(name: str, A: BsrMatrix) -> None:
    if not isinstance(A, BsrMatrix):
        raise TypeError(f"expected a BsrMatrix as {name}, but found {type(A).__name__}")
    if A.nrow != A.ncol or A.block_shape[0] != A.block_shape[1]:
        raise ValueError(f"expected a square {name} of square blocks, but found {_describe(A)}")
    if A.scalar_type not in (wp.float32, wp.float64):
        raise ValueError(f"expected a {name} of float32 or float64, but found {_describe(A)}")


def _describe(A: BsrMatrix) -> str:
    return f"{A.nrow} x {A.ncol} blocks of {A.block_shape} {A.scalar_type.__name__} on {A.device}"


def _check_matrices(A: BsrMatrix, P: BsrMatrix, *, same_blocks: bool) -> None:
    _check_square("system_matrix", A)
    _check_square("projector_matrix", P)
    is_alike = (A.shape, A.scalar_type, A.device) == (P.shape, P.scalar_type, P.device)
    if not is_alike or (same_blocks and A.block_shape != P.block_shape):
        raise ValueError(f"expected a projector like the system, {_describe(A)}, but found {_describe(P)}")


def _check_vector(name: str, x: array, P: BsrMatrix) -> None:
    if not isinstance(x, array):
        raise TypeError(f"expected an array as {name}, but found {type(x).__name__}")
    scalar = getattr(x.dtype, "_wp_scalar_type_", x.dtype)
    if scalar is not P.scalar_type or x.size * type_size(x.dtype) != P.shape[0] or x.device != P.device:
        raise ValueError(f"expected a {name} that fits {_describe(P)}, but found {x!r} on {x.device}")


def _check_rhs(A: BsrMatrix, rhs: array, P: BsrMatrix, fixed_value: array | None) -> None:
    _check_matrices(A, P, same_blocks=False)
    _check_vector("system_rhs", rhs, P)
    if fixed_value is not None:
        _check_vector("fixed_value", fixed_value, P)


def _check_matrix_projection(A: BsrMatrix, P: BsrMatrix, structure: str) -> None:
    if structure not in get_args(ProjectorStructure):
        raise ValueError(
            f'expected "general" or "block_diagonal" as projector_structure, but found {structure!r}'
        )
    _check_matrices(A, P, same_blocks=True)
    if A.values.size and A.values.ptr == P.values.ptr:
        raise ValueError("the system matrix shares its values with the projector")
    if structure == "general" and A.device.is_capturing:
        raise RuntimeError(
            'in a capture, a matrix can only be projected with projector_structure="block_diagonal"'
        )


# ---- The public functions


def normalize_dirichlet_projector(projector_matrix: BsrMatrix, fixed_value: array | None = None) -> None:
    """Replaces each diagonal block B by the orthogonal projector onto its range.

    Its row v of `fixed_value` becomes the shortest least-squares solution of `B x = v`. Other blocks, and
    rows with no diagonal block, stay as they are.
    """
    P = projector_matrix
    _check_square("projector_matrix", P)
    if fixed_value is not None:
        _check_vector("fixed_value", fixed_value, P)
    if P.nrow == 0 or P.values.size == 0:
        return

    # The kernel takes matrices and vectors, also where they have one component.
    size, scalar = P.block_shape[0], P.scalar_type
    blocks = P.values.view(matrix((size, size), scalar))
    dense = None if fixed_value is None else fixed_value.contiguous()
    if dense is None:
        rows = _core.empty(0, vector(size, scalar), P.device)
    else:
        rows = dense.flatten().view(scalar).reshape((P.nrow, size)).view(vector(size, scalar)).flatten()
    _core.launch(_normalize_blocks, P.nrow, [*_pattern(P), blocks, rows], device=P.device)
    if fixed_value is not None and dense is not fixed_value:
        _core.copy(fixed_value, dense)


def project_system_rhs(
    system_matrix: BsrMatrix, system_rhs: array, projector_matrix: BsrMatrix, fixed_value: array | None = None
) -> None:
    """`b = (I - P) (b - A P v) + P v`, for the A that is not yet projected. By default v is zero."""
    A, b, P = system_matrix, system_rhs, projector_matrix
    _check_rhs(A, b, P, fixed_value)
    if fixed_value is None:
        bsr_mv(P, b, b, alpha=-1.0, beta=1.0)
        return

    v = clone(fixed_value) if fixed_value.ptr == b.ptr else fixed_value
    bsr_mv(A, bsr_mv(P, v), b, alpha=-1.0, beta=1.0)
    bsr_mv(P, b, b, alpha=-1.0, beta=1.0)
    bsr_mv(P, v, b, beta=1.0)


def _keeps_pattern(A: BsrMatrix, P: BsrMatrix) -> bool:
    found = array([0], dtype=int, device=A.device)
    _core.launch(
        _find_new_blocks, A.nrow, [*_pattern(A), *_pattern(P), found], device=A.device, record_tape=False
    )
    return not found.numpy()[0]


def project_system_matrix(
    system_matrix: BsrMatrix, projector_matrix: BsrMatrix, projector_structure: ProjectorStructure = "general"
) -> None:
    """`A = (I - P) A (I - P) + P`.

    "general" takes any projector, and waits for the device. "block_diagonal" can be captured: it reads only
    the diagonal blocks of P, and writes only the blocks that A has.
    """
    A, P = system_matrix, projector_matrix
    _check_matrix_projection(A, P, projector_structure)
    if projector_structure == "block_diagonal" or _keeps_pattern(A, P):
        if P.requires_grad and not A.requires_grad:
            A.values.requires_grad = True
        _core.launch(
            _project_blocks, A.nrow, [*_pattern(A), *_pattern(P), A.values, P.values], device=A.device
        )
    else:
        bsr_mm(P, A, A, alpha=-1.0, beta=1.0)
        bsr_mm(A, P, A, alpha=-1.0, beta=1.0)
        bsr_axpy(P, A)


def project_linear_system(
    system_matrix: BsrMatrix,
    system_rhs: array,
    projector_matrix: BsrMatrix,
    fixed_value: array | None = None,
    normalize_projector: bool = True,
    projector_structure: ProjectorStructure = "general",
) -> None:
    """Normalizes the projector and `fixed_value` in place, if asked to, and then projects both sides."""
    _check_matrix_projection(system_matrix, projector_matrix, projector_structure)
    _check_rhs(system_matrix, system_rhs, projector_matrix, fixed_value)
    if normalize_projector:
        normalize_dirichlet_projector(projector_matrix, fixed_value)
    project_system_rhs(system_matrix, system_rhs, projector_matrix, fixed_value)
    project_system_matrix(system_matrix, projector_matrix, projector_structure)
