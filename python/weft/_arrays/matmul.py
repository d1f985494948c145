"""Products of dense matrices."""

from typing import Any

from weft import _core
from weft._arrays.array import array
from weft._runtime.wheels import find_blas_wheels


def _prepare(name: str, ndim: int, a: array, device: Any) -> None:
    find_blas_wheels()
    if not isinstance(a, array):
        raise TypeError(f"{name}: expected an array for `a`, but found {type(a).__name__}")
    if a.ndim != ndim:
        raise RuntimeError(f"{name}: expected arrays of {ndim} dimensions, but `a` has shape {a.shape}")
    if device is not None and _core.get_device(device) != a.device:
        raise RuntimeError(
            f"{name}: expected all arrays on {_core.get_device(device)}, but `a` is on {a.device}"
        )


def matmul(
    a: array,
    b: array,
    c: array | None,
    d: array,
    alpha: float = 1.0,
    beta: float = 0.0,
    allow_tf32x3_arith: bool = False,
    device: Any = None,
) -> None:
    """d = alpha * a @ b + beta * c, for two-dimensional arrays of one type of float, with any strides.

    `c` may be `d`, or None if `beta` is 0. `allow_tf32x3_arith` lets a large float32 product use tensor
    cores, at nearly full accuracy. A tape differentiates the product.
    """
    _prepare("matmul", 2, a, device)
    _core.matmul(a=a, b=b, c=c, d=d, alpha=alpha, beta=beta, allow_tf32x3=allow_tf32x3_arith)


def batched_matmul(
    a: array,
    b: array,
    c: array | None,
    d: array,
    alpha: float = 1.0,
    beta: float = 0.0,
    allow_tf32x3_arith: bool = False,
    device: Any = None,
) -> None:
    """`matmul` for each index of the first of three dimensions."""
    _prepare("batched_matmul", 3, a, device)
    _core.matmul(a=a, b=b, c=c, d=d, alpha=alpha, beta=beta, allow_tf32x3=allow_tf32x3_arith)


def adj_matmul(
    a: array,
    b: array,
    c: array | None,
    adj_a: array | None,
    adj_b: array | None,
    adj_c: array | None,
    adj_d: array,
    alpha: float = 1.0,
    beta: float = 0.0,
    allow_tf32x3_arith: bool = False,
    device: Any = None,
) -> None:
    """Adds to `adj_a`, `adj_b` and `adj_c`, unless they are None, what `matmul` passes back from `adj_d`."""
    _prepare("adj_matmul", 2, a, device)
    _core.matmul_adjoint(
        a=a,
        b=b,
        adj_a=adj_a,
        adj_b=adj_b,
        adj_c=adj_c,
        adj_d=adj_d,
        alpha=alpha,
        beta=beta,
        allow_tf32x3=allow_tf32x3_arith,
    )


def adj_batched_matmul(
    a: array,
    b: array,
    c: array | None,
    adj_a: array | None,
    adj_b: array | None,
    adj_c: array | None,
    adj_d: array,
    alpha: float = 1.0,
    beta: float = 0.0,
    allow_tf32x3_arith: bool = False,
    device: Any = None,
) -> None:
    """`adj_matmul` for `batched_matmul`."""
    _prepare("adj_batched_matmul", 3, a, device)
    _core.matmul_adjoint(
        a=a,
        b=b,
        adj_a=adj_a,
        adj_b=adj_b,
        adj_c=adj_c,
        adj_d=adj_d,
        alpha=alpha,
        beta=beta,
        allow_tf32x3=allow_tf32x3_arith,
    )
