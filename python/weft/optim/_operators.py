"""Linear operators, among them preconditioners. Pickles name this module."""

from __future__ import annotations

from collections.abc import Callable
from numbers import Integral
from typing import Any, TypeAlias, overload

from weft import _core
from weft._arrays.array import array
from weft._types.classes import class_of
from weft._types.handles import require_type
from weft._types.scalars import SCALARS
from weft.sparse import BsrMatrix
from weft.sparse._matrix import from_parts


class Matvec:
    """A `matvec` that the library knows by its parts. A solver takes those, and never calls back for it."""

    def __call__(self, x: array, y: array | None, z: array, alpha: float, beta: float) -> None:
        _core.operator_apply(a=self.parts(), x=x, y=y, z=z, alpha=alpha, beta=beta)

    def parts(self) -> _core._Operator:
        raise NotImplementedError


class _Product(Matvec):
    """The `matvec` of a matrix."""

    def __init__(self, matrix: array | BsrMatrix) -> None:
        self.matrix = matrix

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
    return matvec.parts() if isinstance(matvec, Matvec) else {"matvec": matvec}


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


# ---- Preconditioners

# Whether each needs symmetric, positive definite blocks.
_BLOCK_JACOBI = {"block_jacobi_direct": False, "block_jacobi_sequential": True, "block_jacobi_tile": True}
_TYPES = ("diag", "diag_abs", *_BLOCK_JACOBI, "fsai", "id")


def _require_sparse(A: object, user: str) -> BsrMatrix:
    if not isinstance(A, BsrMatrix):
        raise ValueError(f"{user} needs a square BSR matrix, but found {type(A).__name__}")
    return A


class _FactorProduct(Matvec):
    def __init__(self, factor: BsrMatrix, transpose: BsrMatrix) -> None:
        self.factor, self.transpose = factor, transpose

    def parts(self) -> _core._Operator:
        return {"sparse": self.factor._parts(), "transpose": self.transpose._parts()}


class FSAI(LinearOperator):
    """`G.T @ G`, which is close to the inverse of a symmetric, positive definite `BsrMatrix`.

    A row of the lower triangular `G` grows to at most `max_row_size` scalars, by `max_step_size` at a time.
    It stops once a step gains no more than the fraction `kap_tolerance`, or before a pivot that is not above
    `pivot_floor`. `factor_dtype` may be float32 for a matrix of float64.

    `reuse_pattern` allows `update`, which then checks the blocks of its matrix unless `validate_topology` is
    off, and with `regularize_refit` accepts any values. With `defer_pattern`, it is the identity until the
    first update chooses the entries.
    """

    def __init__(
        self,
        A: BsrMatrix,
        max_row_size: int = 8,
        kap_tolerance: float = 1e-3,
        pivot_floor: float | None = None,
        factor_dtype: Any = None,
        reuse_pattern: bool = False,
        max_step_size: int = 1,
        regularize_refit: bool = False,
        validate_topology: bool = True,
        defer_pattern: bool = False,
    ) -> None:
        if _require_sparse(A, "FSAI").scalar_type not in (SCALARS[f"float{bits}"] for bits in (16, 32, 64)):
            raise TypeError(f"FSAI needs float16, float32 or float64, but found {A.scalar_type.__name__}")
        # To the library, 0 means the default.
        for name, size in ("max_row_size", max_row_size), ("max_step_size", max_step_size):
            if not isinstance(size, Integral) or size < 1:
                raise ValueError(f"expected a positive integer for `{name}`, but found {size!r}")
        if pivot_floor == 0:
            raise ValueError("expected a positive `pivot_floor`, but found 0")
        self._fsai = _core.fsai_create(
            matrix=A._parts(),
            max_row_size=max_row_size,
            max_step_size=max_step_size,
            kap_tolerance=kap_tolerance,
            pivot_floor=pivot_floor or 0.0,
            factor_type=factor_dtype,
            allows_updates=reuse_pattern,
            regularizes=regularize_refit,
            trusts_topology=not validate_topology,
            defers_pattern=defer_pattern,
        )
        info = _core.fsai_describe(self._fsai)
        self.source, self.max_row_size, self.max_step_size = A, max_row_size, max_step_size
        self.G, self.GT = from_parts(info["factor"]), from_parts(info["transpose"])
        self.factor_dtype = self.G.scalar_type
        self.truncated_rows = None if defer_pattern else info["truncated_rows"]
        self.update_status = info["update_status"] if reuse_pattern else None
        self.pattern_ready = info["pattern_ready"] if defer_pattern else None
        self.pattern_status = info["pattern_status"] if defer_pattern else None
        super().__init__(A.shape, A.dtype, A.device, _FactorProduct(self.G, self.GT))

    def update(self, A: BsrMatrix | None = None) -> FSAI:
        """Fits `G` in place to the values of `A`, or of `source`, and returns the operator.

        A matrix that it cannot fit leaves `G` as it was. That raises, or in a graph shows in `update_status`.
        """
        source = self.source if A is None else _require_sparse(A, "FSAI")
        _core.fsai_update(fsai=self._fsai, matrix=source._parts())
        self.source = source
        return self


def preconditioner(A: Matrix, ptype: str = "diag") -> LinearOperator | None:
    """An approximate inverse of the matrix as it is now.

    "diag" inverts the scalars on the diagonal, and "diag_abs" their magnitudes; a zero gives 1.
    "block_jacobi_direct" inverts the diagonal blocks of a `BsrMatrix`, and a singular one gives the identity.
    For "block_jacobi_sequential" and "block_jacobi_tile", so does one that is not symmetric and positive
    definite. "fsai" is an `FSAI`. "id" gives None, which a solver takes for no preconditioner.
    """
    if ptype not in _TYPES:
        raise ValueError(f"expected a type of preconditioner among {_TYPES}, but found {ptype!r}")
    if ptype == "id":
        return None
    if ptype == "fsai":
        return FSAI(_require_sparse(A, ptype))
    if ptype in _BLOCK_JACOBI and (matrix := _require_sparse(A, ptype)).block_size > 1:
        inverse = _core.bsr_invert_diagonal(matrix=matrix._parts(), must_be_definite=_BLOCK_JACOBI[ptype])
    else:
        inverse = _core.inverse_diagonal(parts_of(aslinearoperator(A)), ptype == "diag_abs")
    return aslinearoperator(inverse)
