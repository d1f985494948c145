"""Linear algebra of small matrices, for kernels."""

from collections.abc import Callable
from typing import Any

from weft import _core
from weft._arrays.array import array
from weft._language import namespace
from weft._language.decorator import kernel
from weft._language.function import Function, func
from weft._types.classes import matrix, quaternion, vector

# The functions are kernel code, whose generic types a checker cannot follow.
wp: Any = namespace
_Vector: Any = vector(Any, wp.Scalar)
_Matrix: Any = matrix((Any, Any), wp.Scalar)
_Quaternion: Any = quaternion(wp.Float)

__all__ = [
    "array_axpy",
    "generalized_inner",
    "generalized_outer",
    "householder_make_hessenberg",
    "householder_qr_decomposition",
    "inverse_qr",
    "skew_part",
    "solve_triangular",
    "spherical_part",
    "symmetric_eigenvalues_qr",
    "symmetric_part",
    "tridiagonal_symmetric_eigenvalues_qr",
]


# ---- Products and parts


def _overloads(name: str, *definitions: Callable[..., Any]) -> Any:
    made = None
    for definition in definitions:
        made = Function(definition, name, made)
    return made


def _scaled(x: Any, y: Any) -> Any:
    return x * y


def _outer(x: _Vector, y: _Vector) -> Any:
    return wp.outer(x, y)


def _outer_of_quaternion(x: _Quaternion, y: _Vector) -> Any:
    return wp.outer(wp.vector(x[0], x[1], x[2], x[3]), y)


def _dot(x: _Vector, y: _Vector) -> Any:
    return wp.dot(x, y)


def _double_dot(x: _Matrix, y: _Matrix) -> Any:
    return wp.ddot(x, y)


def _with_vector_last(x: _Matrix, y: _Vector) -> Any:
    return y @ x


# `x y^T`. A number scales the other operand, and a quaternion counts as a vector.
generalized_outer = _overloads("generalized_outer", _scaled, _outer, _outer_of_quaternion)
# The sum of products of like components. Of a vector and a matrix, it is the vector times the matrix.
generalized_inner = _overloads("generalized_inner", _scaled, _dot, _double_dot, _with_vector_last)


@func
def symmetric_part(x: Any) -> Any:
    return (x + wp.transpose(x)) * x.dtype(0.5)


@func
def spherical_part(x: Any) -> Any:
    """The identity times the mean of the diagonal."""
    return wp.identity(len(x), x.dtype) * (wp.trace(x) / x.dtype(len(x)))


@func
def skew_part(x: Any) -> Any:
    """The rotation that the skew part stands for: an angle for two rows, and a vector for three."""
    if wp.static(len(x) == 2):
        return (x[1, 0] - x[0, 1]) * x.dtype(0.5)
    else:
        return wp.vector(x[2, 1] - x[1, 2], x[0, 2] - x[2, 0], x[1, 0] - x[0, 1]) * x.dtype(0.5)


# ---- Reflections


@func
def _rescaled(v: Any) -> Any:
    """The same direction with a largest component of 1, so that squares neither overflow nor vanish."""
    largest = wp.max(wp.abs(v))
    return v / wp.where(largest > v.dtype(0), largest, v.dtype(1))


@func
def _mirror(column: Any, first: int) -> Any:
    """The unit normal of the mirror that clears the components after `first`, and leaves those before."""
    normal = type(column)()
    for i in range(len(column)):
        normal[i] = wp.where(i < first, column.dtype(0), column[i])
    normal = _rescaled(normal)
    normal[first] += wp.sign(normal[first]) * wp.length(normal)
    return wp.normalize(normal)


@func
def householder_qr_decomposition(A: Any) -> Any:
    """An orthonormal Q and an upper triangular R, with `Q R = A`."""
    Q, R = wp.identity(len(A), A.dtype), A
    for k in range(len(A)):
        normal = _mirror(R[:, k], k)
        R -= wp.outer(normal + normal, normal @ R)
        Q -= wp.outer(Q @ normal, normal + normal)
    return Q, R


@func
def householder_make_hessenberg(A: Any) -> Any:
    """An orthonormal Q, and an H that is zero below its first subdiagonal, with `Q H Q^T = A`."""
    Q, H = wp.identity(len(A), A.dtype), A
    for k in range(len(A) - 2):
        normal = _mirror(H[:, k], k + 1)
        H -= wp.outer(normal + normal, normal @ H)
        H -= wp.outer(H @ normal, normal + normal)
        Q -= wp.outer(Q @ normal, normal + normal)
    return Q, H


@func
def solve_triangular(R: Any, b: Any) -> Any:
    """The x with `R x = b`, for an upper triangular R."""
    x = type(b)()
    for i in range(len(b) - 1, -1, -1):
        x[i] = (b[i] - wp.dot(R[i], x)) / R[i, i]
    return x


@func
def inverse_qr(A: Any) -> Any:
    Q, R = householder_qr_decomposition(A)
    columns = type(A)()
    for i in range(len(A)):
        columns[i] = solve_triangular(R, Q[i])
    return wp.transpose(columns)


# ---- Eigenvalues, by Jacobi's rotations: Golub and Van Loan, "Matrix Computations", section 8.5

_MOST_SWEEPS = 30


@func
def _diagonalize(A: Any, P: Any, tol: Any) -> Any:
    one = A.dtype(1)
    limit = wp.max(A.dtype(tol), wp.where(A.dtype == wp.float64, A.dtype(2.3e-16), A.dtype(1.2e-7)))
    for _ in range(_MOST_SWEEPS):
        has_turned = bool(False)
        for p in range(len(A)):
            for q in range(p + 1, len(A)):
                if wp.abs(A[p, q]) > limit * wp.sqrt(wp.abs(A[p, p])) * wp.sqrt(wp.abs(A[q, q])):
                    half_gap, off = (A[q, q] - A[p, p]) * A.dtype(0.5), A[p, q]
                    legs = _rescaled(wp.vector(half_gap, off))
                    tangent = legs[1] / (legs[0] + wp.sign(legs[0]) * wp.length(legs))
                    c = one / wp.sqrt(one + tangent * tangent)
                    s = tangent * c
                    row_p, row_q = A[p] * c - A[q] * s, A[p] * s + A[q] * c
                    row_p[p], row_p[q] = A[p, p] - tangent * off, A.dtype(0)
                    row_q[q], row_q[p] = A[q, q] + tangent * off, A.dtype(0)
                    for k in range(len(A)):
                        A[p, k], A[k, p], A[q, k], A[k, q] = row_p[k], row_p[k], row_q[k], row_q[k]
                    P[p], P[q] = P[p] * c - P[q] * s, P[p] * s + P[q] * c
                    has_turned = True
        if not has_turned:
            break
    return wp.get_diag(A), P


@func
def symmetric_eigenvalues_qr(A: Any, tol: Any) -> Any:
    """The eigenvalues D, in no order, and the eigenvectors as the rows of P, with `P^T diag(D) P = A`.

    It stops when each other term is under `tol` times the geometric mean of its two on the diagonal.
    """
    return _diagonalize(A, wp.identity(len(A), A.dtype), tol)


@func
def tridiagonal_symmetric_eigenvalues_qr(D: Any, L: Any, Q: Any, tol: Any) -> Any:
    """The same for `Q^T T Q`, where T has the diagonal D and `T[i + 1, i] = L[i]`."""
    T = wp.diag(D)
    for i in range(len(D) - 1):
        T[i + 1, i], T[i, i + 1] = L[i], L[i]
    return _diagonalize(T, Q, tol)


# ---- Arrays


@kernel
def _blend(x: array[Any], y: array[Any], alpha: Any, beta: Any) -> None:
    i = wp.tid()
    y[i] = alpha * y.dtype(x[i]) + beta * y[i]


def array_axpy(x: array, y: array, alpha: float = 1.0, beta: float = 1.0) -> None:
    """`y = alpha * x + beta * y`, for arrays of one shape and device."""
    if x.shape != y.shape or x.device != y.device:
        raise ValueError(f"expected arrays of one shape and device, but found {x!r} and {y!r}")
    scalar = getattr(y.dtype, "dtype", y.dtype)
    _core.launch(_blend, y.size, [x.flatten(), y.flatten(), scalar(alpha), scalar(beta)], device=y.device)
