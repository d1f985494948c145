"""`warp._src.types`. It also has the public names of `warp.types`."""

from typing import Any, Generic, TypeVar

from weft import types as _public
from weft._types.classes import class_of
from weft._types.handles import require_type

_Length = TypeVar("_Length")
_Rows = TypeVar("_Rows")
_Columns = TypeVar("_Columns")
_Scalar = TypeVar("_Scalar")


class Vector(Generic[_Scalar, _Length]):
    """For the annotations of Python functions."""


class Matrix(Generic[_Scalar, _Rows, _Columns]):
    """For the annotations of Python functions."""


def type_scalar_type(dtype: Any) -> Any:
    """The type of the components of a vector, matrix, quaternion or transform. Other types stay."""
    return class_of(require_type(dtype).scalar) if _public.type_is_composite(dtype) else dtype


def type_length(dtype: Any) -> int:
    """The number of components of a vector, or of rows of a matrix; 0 for a scalar."""
    return require_type(dtype).rows if _public.type_is_composite(dtype) else 0


def __getattr__(name: str) -> Any:
    return getattr(_public, name)
