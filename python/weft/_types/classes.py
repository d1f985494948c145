"""From the kernel language's types to their Python classes, and back."""

from __future__ import annotations

from typing import Any

from weft import _core
from weft._types.composites import value_class
from weft._types.handles import CLASSES, require_type
from weft._types.scalars import SCALARS, Builtin
from weft._types.struct import struct_class


def class_of(handle: _core.Type) -> Any:
    """The class of a type. For a struct, the one that was defined last with its name and fields."""
    if known := CLASSES.get(handle):
        return known
    return struct_class(handle) if handle.kind == "struct" else value_class(handle)


def type_ctype(dtype: Any) -> Any:
    """The class of ctypes with the layout of a type."""
    handle = require_type(dtype)
    if handle.is_generic or handle.kind == "array":
        raise TypeError(f"expected the type of a value, such as float or wp.vec3, but found {handle.name}")
    return class_of(handle)._type_ if handle.kind == "scalar" else dtype


def convert(handle: _core.Type, value: Any) -> Any:
    """`value` as an instance of a type."""
    if not isinstance(value, type) and _core.type_of(value) is handle:
        return value.__ctype__() if handle.kind == "struct" else value
    if handle.kind == "struct":
        raise TypeError(f"expected {handle.name}, but found {value!r}")
    return class_of(handle)(value)


def language_object(name: str) -> Any:
    """What `wp.<name>` is, for a name of the kernel language; else None."""
    found = _core.language_lookup(name)
    if isinstance(found, _core.Type):
        return class_of(found)
    if isinstance(found, str):
        return Builtin(found)
    return found


def _size(size: Any) -> int:
    if size is Any:
        return 0
    if int(size) < 0:
        raise ValueError(f"expected a size, or Any or 0 for any size, but found {size}")
    return int(size)


def vector(length: Any, dtype: Any) -> Any:
    """The type of vectors with `length` components."""
    return class_of(_core.make_type("vector", require_type(dtype), _size(length)))


def matrix(shape: tuple[Any, Any], dtype: Any) -> Any:
    """The type of matrices with `shape` rows and columns."""
    if len(shape) != 2:
        raise ValueError(f"expected the rows and columns of a matrix, but found {shape}")
    return class_of(_core.make_type("matrix", require_type(dtype), _size(shape[0]), _size(shape[1])))


def shaped_type(scalar: Any, shape: tuple[int, ...]) -> Any:
    """A scalar, vector or matrix type."""
    if len(shape) > 2:
        raise ValueError(f"cannot tell a type from values of shape {shape}; give a dtype")
    if not shape:
        return scalar
    return class_of(_core.make_type("vector" if len(shape) == 1 else "matrix", scalar, *shape))


def quaternion(dtype: Any = Any) -> Any:
    """The type of quaternions of a scalar."""
    return class_of(_core.make_type("quaternion", require_type(dtype)))


def transformation(dtype: Any = Any) -> Any:
    """The type of rigid transforms of a scalar."""
    return class_of(_core.make_type("transform", require_type(dtype)))


# In a kernel, each of these is the constructor of its name.
for _maker in (vector, matrix, quaternion, transformation):
    vars(_maker)["_weft_name_"] = _maker.__name__

vec, mat = vector, matrix  # as Warp 1.0 spells them


_uint64: Any = SCALARS["uint64"]


class handle(_uint64):  # type: ignore[misc]
    """A uint64 that names an object, such as a mesh."""

    __module__ = "weft"


def transform_expand(t: Any) -> Any:
    """A transform of seven numbers."""
    return language_object("transform")(*t)
