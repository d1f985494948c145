"""Linear operators."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias, overload

from weft import _core
from weft._arrays.array import array
from weft._types.classes import class_of
from weft._types.handles import require_type
from weft.sparse import BsrMatrix


class _Product:
    """The `matvec` of a matrix. A solver finds the matrix here, and so never calls back into Python."""

    def __init__(self, matrix: array | BsrMatrix) -> None:
        self.matrix = matrix

    def __call__(self, x: array, y: array | None, z: array, alpha: float, beta: float) -> None:
        _core.operator_apply(a=self.parts(), x=x, y=y, z=z, alpha=alpha, beta=beta)

    def parts(self) -> _core._Operator:
        if isinstance(self.matrix, array):
            return {"array": self.matrix}
        return {"sparse": self.matrix._parts()}


class LinearOperator:
    """A matrix that is known by its products: `matvec(x, y, z, alpha, beta)` sets z = alpha A x + beta y.

    `batch_offsets` makes it a batch of independent systems. It is an int32 array of where each begins,
    counted in scalars, and where the last ends. `max_batch_length` is an optional bound on their lengths.
    """

    def __init__(
        self,
        shape: tuple[int, int],
        dtype: Any,
        device: Any,
        matvec: Callable[..., object],
        batch_offsets: array | None = None,
        max_batch_length: int | None = None,
    ) -> None:
        if not callable(matvec):
            raise TypeError(f"expected a function for `matvec`, but found {type(matvec).__name__}")
        if max_batch_length is not None and batch_offsets is None:
            raise ValueError("`max_batch_length` needs `batch_offsets`")
        self._shape, self._dtype, self._device, self._matvec = shape, dtype, _core.get_device(device), matvec
        self._batch_offsets, self._max_batch_length = batch_offsets, max_batch_length

    @property
    def shape(self) -> tuple[int, int]:
        return self._shape

    @property
    def dtype(self) -> Any:
        return self._dtype

    @property
    def scalar_type(self) -> Any:
        return scalar_class(self.dtype)

    @property
    def device(self) -> Any:
        return self._device

    @property
    def matvec(self) -> Callable[..., object]:
        return self._matvec

    @property
    def batch_offsets(self) -> array | None:
        return self._batch_offsets

    @property
    def max_batch_length(self) -> int | None:
        return self._max_batch_length

    @property
    def batch_count(self) -> int:
        return 1 if self.batch_offsets is None else self.batch_offsets.size - 1


Matrix: TypeAlias = array | BsrMatrix | LinearOperator


def scalar_class(dtype: Any) -> Any:
    return class_of(require_type(dtype).scalar)


def parts_of(operator: LinearOperator | None) -> _core._Operator | None:
    """An operator as the extension takes it."""
    if operator is None:
        return None
    matvec = operator.matvec
    return matvec.parts() if isinstance(matvec, _Product) else {"matvec": matvec}


def _scalar_shape(a: array) -> tuple[int, int]:
    block = getattr(a.dtype, "_shape_", None) or (1,)
    return a.shape[0] * block[0], a.shape[-1] * block[-1]


@overload
def aslinearoperator(A: None, batch_offsets: None = None, max_batch_length: None = None) -> None: ...
@overload
def aslinearoperator(
    A: Matrix, batch_offsets: array | None = None, max_batch_length: int | None = None
) -> LinearOperator: ...
def aslinearoperator(
    A: Matrix | None, batch_offsets: array | None = None, max_batch_length: int | None = None
) -> LinearOperator | None:
    """The operator of a `BsrMatrix`, a dense two-dimensional array, or a one-dimensional diagonal.

    It follows later changes of the matrix. An operator, or None, is passed on.
    """
    if A is None or (isinstance(A, LinearOperator) and batch_offsets is None and max_batch_length is None):
        return A
    if isinstance(A, LinearOperator):
        offsets = A.batch_offsets if batch_offsets is None else batch_offsets
        return LinearOperator(A.shape, A.dtype, A.device, A.matvec, offsets, max_batch_length)
    if not isinstance(A, BsrMatrix) and not (isinstance(A, array) and A.ndim <= 2):
        found = f"shape {A.shape}" if isinstance(A, array) else type(A).__name__
        raise ValueError(
            f"expected a BsrMatrix, a LinearOperator or an array of one or two dimensions, but found {found}"
        )
    shape = _scalar_shape(A) if isinstance(A, array) else A.shape
    return LinearOperator(shape, A.dtype, A.device, _Product(A), batch_offsets, max_batch_length)


def preconditioner(A: Matrix, ptype: str = "diag") -> LinearOperator | None:
    """An approximate inverse of the matrix as it is now.

    "diag" inverts the scalars on the diagonal, and "diag_abs" their magnitudes; a zero gives 1. "id" gives
    None, which a solver takes for no preconditioner.
    """
    if ptype not in ("diag", "diag_abs", "id"):
        raise ValueError(
            f"expected 'diag', 'diag_abs' or 'id' as the type of preconditioner, but found {ptype!r}"
        )
    if ptype == "id":
        return None
    inverse: array = _core.inverse_diagonal(parts_of(aslinearoperator(A)), ptype == "diag_abs")
    return aslinearoperator(inverse)
