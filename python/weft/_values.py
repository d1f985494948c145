"""From the kernel language's types to their Python classes, and back."""

from __future__ import annotations

from typing import Any

from weft import _core
from weft._composites import Composite as Composite
from weft._composites import composite_class
from weft._scalars import SCALARS
from weft._scalars import Builtin as Builtin
from weft._scalars import Scalar as Scalar
from weft._scalars import Value as Value
from weft._scalars import call as call

__all__ = ["handle", "mat", "transform_expand", "vec"]

ANY = _core.make_type("any")
_classes: dict[_core.Type, Any] = {ANY: Any} | {cls._weft_type_: cls for cls in SCALARS.values()}


def _make_class(handle: _core.Type) -> Any:
    if handle.kind == "struct":  # one of the language's own, such as MeshQueryPoint
        from weft._struct import struct

        members: dict[str, Any] = {"__annotations__": handle.fields, "__module__": "weft"}
        # Warp has a query type for each precision, as in HashGridQuery[float64]. Here one serves them all.
        members["__class_getitem__"] = classmethod(lambda cls, _: cls)
        return struct(type(handle.name, (), members))
    if handle.kind != "array" and handle.scalar.name in SCALARS:
        return composite_class(handle)
    return type(handle.name, (), {"_weft_type_": handle, "__module__": "weft"})


def class_of(handle: _core.Type) -> Any:
    """The class of a type. For a struct, the one that was defined last with its name and fields."""
    return _classes.get(handle) or _classes.setdefault(handle, _make_class(handle))


def register_class(cls: Any) -> None:
    _classes[cls._weft_type_] = cls


def type_of(annotation: object) -> _core.Type | None:
    return ANY if annotation is Any else _core.type_of(annotation)


def require_type(annotation: object) -> _core.Type:
    handle = type_of(annotation)
    if handle is None:
        raise TypeError(f"expected a Weft type, such as float or wp.vec3, but found {annotation!r}")
    return handle


def convert(handle: _core.Type, value: Any) -> Any:
    """`value` as an instance of a type."""
    if not isinstance(value, type) and _core.type_of(value) is handle:
        return value.__ctype__() if handle.kind == "struct" else value
    if handle.kind == "struct":
        raise TypeError(f"expected {handle.name}, but found {value!r}")
    return class_of(handle)(value)


def language_name(value: object) -> str | None:
    """The name of a builtin, or "" for the package. `__getattr__` is not asked: it may make one up."""
    try:
        name: str = object.__getattribute__(value, "_weft_name_")
    except AttributeError:
        return None
    return name


def language_object(name: str) -> Any:
    """What `wp.<name>` is, for a name of the kernel language; else None."""
    found = _core.language_lookup(name)
    return (
        class_of(found)
        if isinstance(found, _core.Type)
        else Builtin(found)
        if isinstance(found, str)
        else found
    )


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
    return (
        class_of(_core.make_type(("vector", "matrix")[len(shape) - 1], scalar, *shape)) if shape else scalar
    )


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
