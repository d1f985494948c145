"""The matrix class, multiples of a matrix, their operators, and the operations behind those."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from types import GenericAlias
from typing import Any, Literal, TypeAlias

from weft import _core
from weft._arrays.array import array
from weft._runtime import DeviceLike
from weft._types.classes import class_of, matrix, vector
from weft._types.handles import require_type
from weft._types.struct import struct
from weft.types import type_size

BSR_STATUS_SUCCESS = 0
BSR_STATUS_ROW_CAPACITY_EXCEEDED = 1

Topology: TypeAlias = Literal["compact", "masked", "padded"]
COMPACT, MASKED, PADDED = _core.BSR_COMPACT, _core.BSR_MASKED, _core.BSR_PADDED
_TOPOLOGIES = {"compact": COMPACT, "masked": MASKED, "padded": PADDED}
_FIELDS = ("nrow", "ncol", "nnz", "offsets", "row_counts", "columns", "values")
PICKLED_PARTS = (*_FIELDS, "overflow")  # a pickle has them in this order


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
    offsets: array
    row_counts: array | None
    columns: array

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
            return multiply(self, y, zero_product(self, y))
        return multiply_vector(self, y) if isinstance(y, array) else NotImplemented

    def __rmatmul__(self, x: Any) -> Any:
        if isinstance(x, Expression):
            return multiply(x, self, zero_product(x, self))
        return multiply_vector(self, x, transpose=True) if isinstance(x, array) else NotImplemented


class BsrMatrix(Expression):
    """`nrow` by `ncol` blocks. Row i has the blocks from `offsets[i]` up to `offsets[i + 1]`, or the first
    `row_counts[i]` of them if the matrix is padded. `nnz` is at least `offsets[nrow]`.

    A matrix is a struct of the type `bsr_matrix_t(dtype)`, so a kernel can take it.
    """

    values: array
    _overflow: array | None = None

    def _factors(self) -> tuple[BsrMatrix, float]:
        return self, 1.0

    def _parts(self) -> _core._Bsr:
        """The matrix as the extension takes it."""
        return {
            "nrow": int(self.nrow),
            "ncol": int(self.ncol),
            "nnz": int(self.nnz),
            "offsets": self.offsets,
            "row_counts": self.row_counts,
            "columns": self.columns,
            "values": self.values,
            "overflow": self._overflow,
        }

    def _update(self, changes: Mapping[str, Any]) -> None:
        """Takes the parts that a call of the extension has changed."""
        for name, value in changes.items():
            if name == "overflow":  # which is no field of the struct
                vars(self)["_overflow"] = value
            else:
                setattr(self, name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        parts: Mapping[str, Any] = self._parts()
        return matrix_of, (tuple(parts[name] for name in PICKLED_PARTS),)

    @property
    def scalar_values(self) -> array:
        """`values` as scalars, of shape (blocks, block rows, block columns)."""
        return self.values.view(self.scalar_type).reshape((self.values.shape[0], *self.block_shape))

    def uncompress_rows(self, out: array | None = None) -> array:
        """The row of each of the first `nnz` blocks, or -1 for a place that holds none."""
        if out is None:
            out = _core.empty(self.nnz, dtype=int, device=self.device)
        _core.bsr_block_rows(matrix=self._parts(), out=out)
        return out

    def nnz_sync(self) -> int:
        """Waits for the device, and makes `nnz` exact."""
        self.nnz = _core.bsr_sync_nnz(matrix=self._parts())
        return self.nnz

    def mean_row_count_sync(self) -> float:
        """Waits for the device, and gives the mean number of blocks in a row. Spare room does not count."""
        count = self.nnz_sync() if self.row_counts is None else _core.bsr_count_blocks(matrix=self._parts())
        return count / max(self.nrow, 1)

    def notify_nnz_changed(self, nnz: int | None = None, nnz_capacity: int | None = None) -> None:
        """Call it after writing `offsets`. It sets `nnz`, from the device by default, and makes room."""
        parts = self._parts()
        if nnz is None:
            nnz = _core.bsr_sync_nnz(matrix=parts) if nnz_capacity is None else nnz_capacity
        capacity = nnz if nnz_capacity is None else nnz_capacity
        if not 0 <= nnz <= capacity:
            raise ValueError(f"expected an nnz from 0 to the capacity {capacity}, but found {nnz}")
        parts["nnz"] = 0  # the arrays may still be too small for the old count
        self._update(_core.bsr_reserve(matrix=parts, capacity=capacity) | {"nnz": nnz})

    def copy_nnz_async(self) -> None:
        """Deprecated. `nnz_sync` always reads the device, so there is nothing to prepare."""
        warnings.warn("copy_nnz_async is deprecated; use notify_nnz_changed", DeprecationWarning, 2)

    def status_sync(self) -> int:
        """Waits for the device, and says whether any blocks have not fitted since `clear_status`."""
        if self.device.is_capturing:
            raise RuntimeError("the status of a matrix cannot be read during a capture")
        return BSR_STATUS_SUCCESS if self._overflow is None else int(self._overflow.numpy()[0])

    def status_message(self) -> str:
        return "row capacity exceeded" if self.status_sync() else "success"

    def clear_status(self) -> None:
        if self._overflow is not None:
            self._overflow.zero_()

    def transpose(self) -> BsrMatrix:
        return transposed(self)

    def __iadd__(self, y: Expression) -> BsrMatrix:
        return self._add_in_place(y, 1.0)

    def __isub__(self, y: Expression) -> BsrMatrix:
        return self._add_in_place(y, -1.0)

    def _add_in_place(self, y: Expression, sign: float) -> BsrMatrix:
        if not isinstance(y, Expression):
            return NotImplemented
        return add(y, self, self, alpha=sign)

    def __imul__(self, y: float) -> BsrMatrix:  # type: ignore[override]
        return scale_in_place(self, y) if _is_number(y) else NotImplemented

    def __imatmul__(self, y: Any) -> Any:
        return multiply(self, y, self) if isinstance(y, Expression) else NotImplemented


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
        return assign(new_matrix(self.dtype, self.device), self)

    def transpose(self) -> Scaled:
        return Scaled(self.mat.transpose(), self.scale)


def factors(operand: Expression) -> tuple[BsrMatrix, float]:
    """The matrix of an operand, and the number that multiplies it."""
    if not isinstance(operand, Expression):
        raise TypeError(f"expected a BsrMatrix or a multiple of one, but found {type(operand).__name__}")
    return operand._factors()


def require_matrix(operand: Expression) -> Expression:
    factors(operand)
    return operand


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
        indices = array(dtype=int)
        kinds = (int, int, int, indices, indices, indices, array(dtype=block))
        members = {"__annotations__": dict(zip(_FIELDS, kinds, strict=True)), "__module__": __name__}
        made = struct(type("_".join(map(str, ["BsrMatrix", *words])), (BsrMatrix,), members))
        _classes.setdefault(handle, made)
    return _classes[handle]


def from_parts(parts: Mapping[str, Any]) -> BsrMatrix:
    made: BsrMatrix = bsr_matrix_t(parts["values"].dtype)()
    made._update(parts)
    return made


def matrix_of(parts: tuple[Any, ...]) -> BsrMatrix:
    """Pickles name this function."""
    return from_parts(dict(zip(PICKLED_PARTS, parts, strict=True)))


def new_matrix(block: Any, device: DeviceLike, rows: int = 0, columns: int = 0) -> BsrMatrix:
    """A compact matrix with no blocks."""
    return from_parts(_core.bsr_create(block=block, device=device, nrow=rows, ncol=columns))


# ---- What the operators and the public functions share. Each returns the matrix or vector that it wrote.


def assign(
    dest: BsrMatrix,
    src: Expression,
    *,
    structure_only: bool = False,
    transpose: bool = False,
    topology: int = COMPACT,
) -> BsrMatrix:
    base, scale = factors(src)
    writable(dest)._update(
        _core.bsr_assign(
            dest=dest._parts(),
            source=base._parts(),
            scale=0.0 if structure_only else scale,
            transposes=transpose,
            topology=topology,
        )
    )
    return dest


def transposed(A: Expression) -> BsrMatrix:
    block = A.dtype if A.block_size == 1 else block_type_of(A.scalar_type, A.block_shape[::-1])
    return assign(new_matrix(block, A.device), A, transpose=True)


def scale_in_place(x: Expression, alpha: float) -> BsrMatrix:
    base, scale = factors(x)
    _core.bsr_scale(matrix=base._parts(), alpha=scale * float(alpha))
    return base


def add(
    x: Expression,
    y: Expression,
    z: BsrMatrix,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    topology: int = COMPACT,
) -> BsrMatrix:
    """z = alpha x + beta y"""
    (left, left_scale), (right, right_scale) = factors(x), factors(y)
    z._update(
        _core.bsr_add(
            x=left._parts(),
            y=right._parts(),
            z=z._parts(),
            alpha=left_scale * float(alpha),
            beta=right_scale * float(beta),
            topology=topology,
        )
    )
    return z


def _sum(x: Expression, y: Expression, sign: float) -> BsrMatrix:
    if x.shape != y.shape:
        raise ValueError(f"cannot add matrices of shapes {x.shape} and {y.shape}")
    return add(x, y, new_matrix(x.dtype, x.device), beta=sign)


def zero_product(x: Expression, y: Expression) -> BsrMatrix:
    """An empty matrix with the type of block that `x y` has."""
    return new_matrix(block_type_of(x.scalar_type, (x.block_shape[0], y.block_shape[1])), x.device)


def multiply(
    x: Expression,
    y: Expression,
    z: BsrMatrix,
    *,
    alpha: float = 1.0,
    beta: float = 0.0,
    topology: int = COMPACT,
    pattern: _core._Bsr | None = None,
    max_new_nnz: int | None = None,
) -> BsrMatrix:
    """z = alpha x y + beta z"""
    (left, left_scale), (right, right_scale) = factors(x), factors(y)
    z._update(
        _core.bsr_mm(
            x=left._parts(),
            y=right._parts(),
            z=z._parts(),
            alpha=left_scale * right_scale * float(alpha),
            beta=float(beta),
            topology=topology,
            pattern=pattern,
            max_new_nnz=max_new_nnz,
        )
    )
    return z


def _has_rows_of(x: array, length: int) -> bool:
    is_table = isinstance(x, array) and x.ndim == 2 and x.shape != (0, 0)
    return is_table and x.shape[1] * type_size(x.dtype) == length


def multiply_vector(
    A: Expression,
    x: array,
    y: array | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 0.0,
    transpose: bool = False,
    keeps_one_row: bool = False,
) -> array:
    """y = alpha A x + beta y, also for each row of a batch. One row is a vector unless `keeps_one_row`."""
    base, scale = factors(A)
    height, width = A.shape[::-1] if transpose else A.shape
    is_batch = _has_rows_of(x, width) and (x.shape[0] != 1 or keeps_one_row)
    if y is None:
        count, length = (A.ncol, A.block_shape[1]) if transpose else (A.nrow, A.block_shape[0])
        shape = (x.shape[0], height) if is_batch else (count,)
        dtype = A.scalar_type if length == 1 or is_batch else vector(length, A.scalar_type)
        needs_grad = A.requires_grad or getattr(x, "requires_grad", False)
        y, beta = _core.empty(shape, dtype=dtype, device=A.device, requires_grad=needs_grad), 0.0
    _core.bsr_mv(
        matrix=base._parts(),
        x=x,
        y=y,
        count=x.shape[0] if is_batch else 1,
        alpha=scale * float(alpha),
        beta=float(beta),
        transposes=transpose,
    )
    return y
