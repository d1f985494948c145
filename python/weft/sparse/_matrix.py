"""The matrix class, multiples of a matrix, and their operators."""

from __future__ import annotations

import warnings
from types import GenericAlias
from typing import Any, Literal, TypeAlias

import weft as wp
from weft import _core, sparse
from weft._values import class_of, matrix, require_type

__all__ = ["BSR_STATUS_ROW_CAPACITY_EXCEEDED", "BSR_STATUS_SUCCESS", "BsrMatrix", "bsr_matrix_t"]

BSR_STATUS_SUCCESS = 0
BSR_STATUS_ROW_CAPACITY_EXCEEDED = 1

Topology: TypeAlias = Literal["compact", "masked", "padded"]
COMPACT, MASKED, PADDED = _core.BSR_COMPACT, _core.BSR_MASKED, _core.BSR_PADDED
_TOPOLOGIES = {"compact": COMPACT, "masked": MASKED, "padded": PADDED}
_FIELDS = ("nrow", "ncol", "nnz", "offsets", "row_counts", "columns", "values")


def choose_topology(
    topology: str | None, masked: bool = False, allowed: tuple[str, ...] = tuple(_TOPOLOGIES)
) -> int:
    if topology is not None and topology not in allowed:
        raise ValueError(f"expected a topology among {allowed}, but found {topology!r}")
    if not masked:
        return _TOPOLOGIES[topology or "compact"]
    if topology not in (None, "masked"):
        raise ValueError(f"masked=True contradicts topology={topology!r}")
    warnings.warn("`masked` is deprecated; pass topology='masked'", DeprecationWarning, 3)
    return MASKED


def block_type_of(scalar: Any, shape: tuple[int, ...]) -> Any:
    return scalar if tuple(shape) == (1, 1) else matrix((shape[0], shape[1]), scalar)


def _is_number(value: object) -> bool:
    return hasattr(value, "__float__") and not hasattr(value, "__len__")


class Expression:
    """What a matrix and a multiple of one both have."""

    nrow: int
    ncol: int
    nnz: int
    offsets: wp.array
    row_counts: wp.array | None
    columns: wp.array

    __array_ufunc__ = None  # a NumPy scalar on the left leaves the operator to this class
    __class_getitem__ = classmethod(GenericAlias)  # type: ignore[var-annotated]

    def _factors(self) -> tuple[BsrMatrix, float]:
        raise NotImplementedError

    @property
    def dtype(self) -> Any:
        """The type of a block."""
        return self._factors()[0].values.dtype

    @property
    def scalar_type(self) -> Any:
        return getattr(self.dtype, "_wp_scalar_type_", self.dtype)

    @property
    def block_shape(self) -> tuple[int, int]:
        rows, columns = getattr(self.dtype, "_shape_", None) or (1, 1)
        return rows, columns

    @property
    def block_size(self) -> int:
        return self.block_shape[0] * self.block_shape[1]

    @property
    def shape(self) -> tuple[int, int]:
        """In scalars."""
        rows, columns = self.block_shape
        return self.nrow * rows, self.ncol * columns

    @property
    def device(self) -> _core.Device:
        return self._factors()[0].values.device

    @property
    def requires_grad(self) -> bool:
        return self._factors()[0].values.requires_grad

    def __add__(self, y: Expression) -> BsrMatrix:
        return _sum(self, y, 1.0) if isinstance(y, Expression) else NotImplemented

    def __sub__(self, y: Expression) -> BsrMatrix:
        return _sum(self, y, -1.0) if isinstance(y, Expression) else NotImplemented

    def __radd__(self, x: Expression) -> BsrMatrix:
        return self.__add__(x)

    def __rsub__(self, x: Expression) -> BsrMatrix:
        return (-self).__add__(x)

    def __mul__(self, y: float) -> Scaled:
        base, scale = self._factors()
        return Scaled(base, scale * float(y)) if _is_number(y) else NotImplemented

    __rmul__ = __mul__

    def __truediv__(self, y: float) -> Scaled:
        return self * (1.0 / float(y)) if _is_number(y) else NotImplemented

    def __neg__(self) -> Scaled:
        return self * -1.0

    def __matmul__(self, y: Any) -> Any:
        if isinstance(y, Expression):
            return sparse.bsr_mm(self, y)
        return sparse.bsr_mv(self, y) if isinstance(y, wp.array) else NotImplemented

    def __rmatmul__(self, x: Any) -> Any:
        if isinstance(x, Expression):
            return sparse.bsr_mm(x, self)
        return sparse.bsr_mv(self, x, transpose=True) if isinstance(x, wp.array) else NotImplemented


def _sum(x: Expression, y: Expression, sign: float) -> BsrMatrix:
    (left, alpha), (right, beta) = x._factors(), y._factors()
    if x.shape != y.shape:
        raise ValueError(f"cannot add matrices of shapes {x.shape} and {y.shape}")
    made = sparse.bsr_zeros(0, 0, x.dtype, x.device)
    made._write(_core.bsr_add, left._parts(), right._parts(), alpha, sign * beta, COMPACT)
    return made


class BsrMatrix(Expression):
    """`nrow` by `ncol` blocks. Row i has the blocks from `offsets[i]` up to `offsets[i + 1]`, or the first
    `row_counts[i]` of them if the matrix is padded. `nnz` is at least `offsets[nrow]`.

    A matrix is a struct of the type `bsr_matrix_t(dtype)`, so a kernel can take it.
    """

    values: wp.array
    _overflow: wp.array | None = None

    def _factors(self) -> tuple[BsrMatrix, float]:
        return self, 1.0

    def _parts(self) -> tuple[Any, ...]:
        """The matrix as the extension takes it."""
        arrays = self.offsets, self.row_counts, self.columns, self.values, self._overflow
        return int(self.nrow), int(self.ncol), int(self.nnz), *arrays

    def _write(self, call: Any, *arguments: Any) -> None:
        before = self._parts()
        self._take(call(before, *arguments), before)

    def _take(self, parts: Any, before: tuple[Any, ...] = (None,) * len(_FIELDS)) -> None:
        for name, new, old in zip(_FIELDS, parts, before, strict=False):
            if new is not old:
                setattr(self, name, new)
        vars(self)["_overflow"] = parts[-1]

    def __reduce__(self) -> tuple[Any, ...]:
        return matrix_of, (self._parts(),)

    @property
    def scalar_values(self) -> wp.array:
        """`values` as scalars, of shape (blocks, block rows, block columns)."""
        return self.values.view(self.scalar_type).reshape((self.values.shape[0], *self.block_shape))

    def uncompress_rows(self, out: wp.array | None = None) -> wp.array:
        """The row of each of the first `nnz` blocks, or -1 for a place that holds none."""
        if out is None:
            out = wp.empty(self.nnz, dtype=int, device=self.device)
        _core.bsr_block_rows(self._parts(), out)
        return out

    def nnz_sync(self) -> int:
        """Waits for the device, and makes `nnz` exact."""
        self.nnz = _core.bsr_sync_nnz(self._parts())
        return self.nnz

    def notify_nnz_changed(self, nnz: int | None = None, nnz_capacity: int | None = None) -> None:
        """Call it after writing `offsets`. It sets `nnz`, from the device by default, and makes room."""
        parts = self._parts()
        if nnz is None:
            nnz = _core.bsr_sync_nnz(parts) if nnz_capacity is None else nnz_capacity
        capacity = nnz if nnz_capacity is None else nnz_capacity
        if not 0 <= nnz <= capacity:
            raise ValueError(f"expected an nnz from 0 to the capacity {capacity}, but found {nnz}")
        grown = _core.bsr_reserve((*parts[:2], 0, *parts[3:]), capacity)
        self._take([*grown[:2], nnz, *grown[3:]], parts)

    def copy_nnz_async(self) -> None:
        """Deprecated. `nnz_sync` always reads the device, so there is nothing to prepare."""
        warnings.warn("copy_nnz_async is deprecated; use notify_nnz_changed", DeprecationWarning, 2)

    def status_sync(self) -> int:
        """Waits for the device, and says whether any blocks have not fitted since `clear_status`."""
        return BSR_STATUS_SUCCESS if self._overflow is None else int(self._overflow.numpy()[0])

    def status_message(self) -> str:
        return "row capacity exceeded" if self.status_sync() else "success"

    def clear_status(self) -> None:
        if self._overflow is not None:
            self._overflow.zero_()

    def transpose(self) -> BsrMatrix:
        return sparse.bsr_transposed(self)

    def __iadd__(self, y: Expression) -> BsrMatrix:
        return self._add_in_place(y, 1.0)

    def __isub__(self, y: Expression) -> BsrMatrix:
        return self._add_in_place(y, -1.0)

    def _add_in_place(self, y: Expression, sign: float) -> BsrMatrix:
        if not isinstance(y, Expression):
            return NotImplemented
        return sparse.bsr_axpy(y, self, sign)

    def __imul__(self, y: float) -> BsrMatrix:  # type: ignore[override]
        return sparse.bsr_scale(self, y) if _is_number(y) else NotImplemented

    def __imatmul__(self, y: Any) -> Any:
        return sparse.bsr_mm(self, y, self) if isinstance(y, Expression) else NotImplemented


class Scaled(Expression):
    """`scale * mat`, which is not computed: the call that takes it applies the factor."""

    def __init__(self, mat: BsrMatrix, scale: float) -> None:
        self.mat, self.scale = mat, scale

    def __getattr__(self, name: str) -> Any:
        if name not in _FIELDS[:-1]:
            raise AttributeError(f"a multiple of a matrix has no '{name}'; eval() gives the matrix")
        return getattr(self.mat, name)

    def _factors(self) -> tuple[BsrMatrix, float]:
        return self.mat, self.scale

    def eval(self) -> BsrMatrix:
        return sparse.bsr_copy(self)

    def transpose(self) -> Scaled:
        return Scaled(self.mat.transpose(), self.scale)


def factors(operand: Expression) -> tuple[BsrMatrix, float]:
    if not isinstance(operand, Expression):
        raise TypeError(f"expected a BsrMatrix or a multiple of one, but found {type(operand).__name__}")
    return operand._factors()


def writable(dest: BsrMatrix) -> BsrMatrix:
    if not isinstance(dest, BsrMatrix):
        raise TypeError(f"expected a BsrMatrix to write to, but found {type(dest).__name__}")
    return dest


_classes: dict[_core.Type, Any] = {}


def bsr_matrix_t(dtype: Any) -> Any:
    """The struct type of the matrices with blocks of this type."""
    handle = require_type(dtype)
    if handle not in _classes:
        if handle.kind not in ("scalar", "matrix") or handle.is_generic:
            raise ValueError(f"expected blocks that are scalars or matrices, but found {handle.name}")
        block = class_of(handle)
        words = [getattr(block, "_wp_scalar_type_", block).__name__, *getattr(block, "_shape_", ())]
        indices = wp.array(dtype=int)
        kinds = (int, int, int, indices, indices, indices, wp.array(dtype=block))
        members = {"__annotations__": dict(zip(_FIELDS, kinds, strict=True)), "__module__": __name__}
        made = wp.struct(type("_".join(map(str, ["BsrMatrix", *words])), (BsrMatrix,), members))
        _classes.setdefault(handle, made)
    return _classes[handle]


def matrix_of(parts: Any) -> BsrMatrix:
    made: BsrMatrix = bsr_matrix_t(parts[_FIELDS.index("values")].dtype)()
    made._take(parts)
    return made
