"""Linear maps between the degrees of freedom of a node and the value that they stand for.

Those for tensors are orthonormal, where the square of a tensor's norm is half the sum of its squared entries.
From any other tensor, `value_to_dof` gives the degrees of freedom of its symmetric or skew part.
"""

import math
from enum import Enum
from typing import Any

from weft._language import namespace
from weft._language.function import func
from weft._types.classes import class_of, matrix, vector
from weft._types.handles import require_type
from weft.fem.linalg import skew_part
from weft.types import type_size

__all__ = ["DofMapper", "IdentityMapper", "SkewSymmetricTensorMapper", "SymmetricTensorMapper"]

# The functions are kernel code, whose generic types a checker cannot follow.
wp: Any = namespace
_Vec3: Any = vector(3, wp.Float)
_Vec6: Any = vector(6, wp.Float)
_Mat22: Any = matrix((2, 2), wp.Float)
_Mat33: Any = matrix((3, 3), wp.Float)

# One direction multiplies by these and the other divides, so that a basis vector comes back exactly.
_ROOT_2 = math.sqrt(2)
_ROOT_1_3 = math.sqrt(1 / 3)
_ROOT_2_3 = math.sqrt(2 / 3)


class DofMapper:
    """The base of mappers. `dof_to_value` and `value_to_dof` are functions that kernels can call."""

    value_dtype: Any
    dof_dtype: Any
    DOF_SIZE: int  # the scalars in a `dof_dtype`
    dof_to_value: Any
    value_to_dof: Any

    def __str__(self) -> str:
        return f"{type(self).__name__}_{self.DOF_SIZE}"


@func
def _same(x: Any) -> Any:
    return x


class IdentityMapper(DofMapper):
    """The degrees of freedom are the value."""

    dof_to_value = value_to_dof = staticmethod(_same)

    def __init__(self, dtype: Any) -> None:
        self.value_dtype = self.dof_dtype = class_of(require_type(dtype))
        self.DOF_SIZE = type_size(self.dof_dtype)

    def __str__(self) -> str:
        return f"{require_type(self.value_dtype).name}_{self.DOF_SIZE}"


def _rows_of_tensor(dtype: Any) -> int:
    shape = getattr(dtype, "_shape_", None)
    if shape not in ((2, 2), (3, 3)) or dtype._wp_scalar_type_ not in (wp.float16, wp.float32, wp.float64):
        raise ValueError(f"expected a type of 2 x 2 or 3 x 3 matrices of floats, but found {dtype!r}")
    return int(shape[0])


@func
def _symmetric_2d(xx: Any, yy: Any, xy: Any) -> Any:
    return wp.matrix_from_rows(wp.vector(xx, xy), wp.vector(xy, yy))


@func
def _symmetric_3d(xx: Any, yy: Any, zz: Any, yz: Any, xz: Any, xy: Any) -> Any:
    return wp.matrix_from_rows(wp.vector(xx, xy, xz), wp.vector(xy, yy, yz), wp.vector(xz, yz, zz))


@func
def _shear(val: Any, i: int, j: int) -> Any:
    return (val[i, j] + val[j, i]) * val.dtype(0.5)


class SymmetricTensorMapper(DofMapper):
    """Symmetric matrices of the type `dtype`, as 3 or 6 numbers. The last are xy, or yz, xz and xy.

    The functions `dof_to_value_2d` to `value_to_dof_3d` are DB16's, with twins that end in `_voigt`.
    """

    class Mapping(Enum):
        """What the first numbers are."""

        VOIGT = 0  # the diagonal entries, over the root of 2
        DB16 = 1  # multiples of the identity, of diag(1, -1, 0) and, in 3D, of diag(-1, -1, 2)

    def __init__(self, dtype: Any, mapping: Mapping = Mapping.VOIGT) -> None:
        rows = _rows_of_tensor(dtype)
        self.value_dtype, self.mapping = dtype, self.Mapping(mapping)
        self.DOF_SIZE = rows * (rows + 1) // 2
        self.dof_dtype = vector(self.DOF_SIZE, dtype._wp_scalar_type_)
        ending = f"{rows}d_voigt" if self.mapping is self.Mapping.VOIGT else f"{rows}d"
        self.dof_to_value = getattr(self, f"dof_to_value_{ending}")
        self.value_to_dof = getattr(self, f"value_to_dof_{ending}")

    def __str__(self) -> str:
        return f"{self.mapping}_{self.DOF_SIZE}"

    @staticmethod
    @func
    def dof_to_value_2d(dof: _Vec3) -> Any:
        return _symmetric_2d(dof[0] + dof[1], dof[0] - dof[1], dof[2])

    @staticmethod
    @func
    def value_to_dof_2d(val: _Mat22) -> Any:
        half = val.dtype(0.5)
        return wp.vector((val[0, 0] + val[1, 1]) * half, (val[0, 0] - val[1, 1]) * half, _shear(val, 0, 1))

    @staticmethod
    @func
    def dof_to_value_2d_voigt(dof: _Vec3) -> Any:
        scale = dof.dtype(_ROOT_2)
        return _symmetric_2d(dof[0] * scale, dof[1] * scale, dof[2])

    @staticmethod
    @func
    def value_to_dof_2d_voigt(val: _Mat22) -> Any:
        scale = val.dtype(_ROOT_2)
        return wp.vector(val[0, 0] / scale, val[1, 1] / scale, _shear(val, 0, 1))

    @staticmethod
    @func
    def dof_to_value_3d(dof: _Vec6) -> Any:
        mean, axial = dof[0] * dof.dtype(_ROOT_2_3), dof[2] * dof.dtype(_ROOT_1_3)
        planar = mean - axial
        return _symmetric_3d(planar + dof[1], planar - dof[1], mean + (axial + axial), dof[3], dof[4], dof[5])

    @staticmethod
    @func
    def value_to_dof_3d(val: _Mat33) -> Any:
        half, three, planar = val.dtype(0.5), val.dtype(3), val[0, 0] + val[1, 1]
        return wp.vector(
            (planar + val[2, 2]) / (three * val.dtype(_ROOT_2_3)),
            (val[0, 0] - val[1, 1]) * half,
            (val[2, 2] - planar * half) / (three * val.dtype(_ROOT_1_3)),
            _shear(val, 1, 2),
            _shear(val, 0, 2),
            _shear(val, 0, 1),
        )

    @staticmethod
    @func
    def dof_to_value_3d_voigt(dof: _Vec6) -> Any:
        scale = dof.dtype(_ROOT_2)
        return _symmetric_3d(dof[0] * scale, dof[1] * scale, dof[2] * scale, dof[3], dof[4], dof[5])

    @staticmethod
    @func
    def value_to_dof_3d_voigt(val: _Mat33) -> Any:
        d = wp.get_diag(val) / val.dtype(_ROOT_2)
        return wp.vector(d[0], d[1], d[2], _shear(val, 1, 2), _shear(val, 0, 2), _shear(val, 0, 1))


class SkewSymmetricTensorMapper(DofMapper):
    """Skew-symmetric matrices of the type `dtype`, as the angle or the vector of the rotation."""

    def __init__(self, dtype: Any) -> None:
        rows, scalar = _rows_of_tensor(dtype), dtype._wp_scalar_type_
        self.value_dtype = dtype
        self.DOF_SIZE = rows * (rows - 1) // 2
        self.dof_dtype = vector(3, scalar) if rows == 3 else float if scalar is wp.float32 else scalar
        self.dof_to_value = getattr(self, f"dof_to_value_{rows}d")
        self.value_to_dof = getattr(self, f"value_to_dof_{rows}d")

    @staticmethod
    @func
    def dof_to_value_2d(dof: wp.Float) -> Any:
        zero = type(dof)(0)
        return wp.matrix_from_rows(wp.vector(zero, -dof), wp.vector(dof, zero))

    @staticmethod
    @func
    def value_to_dof_2d(val: _Mat22) -> Any:
        return skew_part(val)

    @staticmethod
    @func
    def dof_to_value_3d(dof: _Vec3) -> Any:
        return wp.skew(dof)

    @staticmethod
    @func
    def value_to_dof_3d(val: _Mat33) -> Any:
        return skew_part(val)
