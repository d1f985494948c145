"""Samples, the constants that stand for nothing, and values as lists of numbers."""

from enum import IntEnum
from typing import Any

from weft._types.classes import matrix, quaternion, vector
from weft._types.struct import struct
from weft.fem._views import method, overloads, wp

NULL_ELEMENT_INDEX = -1
NULL_NODE_INDEX = 2**31 - 1  # as integrands see it; inside the library, -1 stands for no node too
NULL_QP_INDEX = -1
OUTSIDE = -1.0e8

ElementIndex = int
Coords: Any = vector(3, wp.float32)
Coords_f64: Any = vector(3, wp.float64)
_Dof: Any = vector(2, wp.int32)
_Vector: Any = vector(Any, wp.Scalar)
_Matrix: Any = matrix((Any, Any), wp.Scalar)
_Quaternion: Any = quaternion(wp.Float)


class ElementKind(IntEnum):
    """Whether elements are the cells of a geometry, or the sides between and around them."""

    CELL = 0
    SIDE = 1


class Field:
    """Annotates a parameter of an integrand that takes a field."""


class Domain:
    """Annotates the parameter of an integrand that takes the domain."""


@struct
class Sample:
    """A point in an element. Each `dof` is a node of the element and a component, or -1."""

    element_index: int
    element_coords: Coords
    qp_index: int
    qp_weight: wp.float32
    test_dof: _Dof
    trial_dof: _Dof


@struct
class Sample_f64:
    """The `Sample` of a geometry in float64. In an integrand, either annotation takes both."""

    element_index: int
    element_coords: Coords_f64
    qp_index: int
    qp_weight: wp.float64
    test_dof: _Dof
    trial_dof: _Dof


SAMPLES: dict[Any, Any] = {wp.float32: Sample, wp.float64: Sample_f64}


def _free_sample_of(sample: Any, coords: Any, earlier: Any = None) -> Any:
    def make_free_sample(element_index: int, element_coords: coords) -> Any:
        """A sample that belongs to no quadrature point, and at which test and trial fields are zero."""
        return sample(element_index, element_coords, NULL_QP_INDEX, 0.0, _Dof(-1), _Dof(-1))

    return method(make_free_sample, earlier)


make_free_sample = _free_sample_of(Sample, Coords, _free_sample_of(Sample_f64, Coords_f64))


@method
def is_inside(s: Any) -> Any:
    return s.element_coords[0] != OUTSIDE


# ---- Values as vectors of their components


@method
def _flatten_number(x: Any) -> Any:
    return wp.vector(x, length=1)


@overloads(_flatten_number)
def _flatten_vector(x: _Vector) -> Any:
    return x


@overloads(_flatten_vector)
def _flatten_quaternion(x: _Quaternion) -> Any:
    return wp.vector(x[0], x[1], x[2], x[3])


@overloads(_flatten_quaternion)
def flatten(x: _Matrix) -> Any:
    flat = wp.vector(length=len(x) * len(x[0]), dtype=x.dtype)
    for i in range(len(x)):
        for j in range(len(x[0])):
            flat[i * len(x[0]) + j] = x[i, j]
    return flat


@method
def _restore_number(flat: Any, like: Any) -> Any:
    return type(like)(flat[0])


@overloads(_restore_number)
def _restore_vector(flat: Any, like: _Vector) -> Any:
    return type(like)(flat)


@overloads(_restore_vector)
def _restore_quaternion(flat: Any, like: _Quaternion) -> Any:
    return type(like)(wp.quaternion(flat[0], flat[1], flat[2], flat[3]))


@overloads(_restore_quaternion)
def restore(flat: Any, like: _Matrix) -> Any:
    """The value of the type of `like` that has these components."""
    for i in range(len(like)):
        for j in range(len(like[0])):
            like[i, j] = like.dtype(flat[i * len(like[0]) + j])
    return like


@method
def column(x: Any) -> Any:
    return wp.outer(x, wp.vector(x.dtype(1), length=1))


def scalar_of(dtype: Any) -> Any:
    return getattr(dtype, "_wp_scalar_type_", dtype)
