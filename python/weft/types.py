"""Makes vector, matrix, quaternion and transform types of any size and scalar, and classifies types.

`type_is_x(t)` asks about a type, and `is_x(value)` about a value.
"""

from collections.abc import Callable
from typing import Any

from weft import _core
from weft._naming import publish as _publish
from weft._types.annotation import fixedarray
from weft._types.classes import (
    class_of,
    matrix as matrix,
    quaternion as quaternion,
    transformation as transformation,
    type_ctype as type_ctype,
    vector as vector,
)
from weft._types.composites import composite_name
from weft._types.handles import require_type
from weft._types.scalars import SCALARS
from weft._types.tiles import tile

_publish(globals(), ("matrix", "quaternion", "transformation", "type_ctype", "vector"))

_COMPOSITES = ("vector", "matrix", "quaternion", "transform")


def _kind(t: Any) -> str | None:
    """That of a class: for a scalar, "int", "float" or "bool"."""
    handle = _core.type_of(t) if isinstance(t, type) else None
    if handle is None:
        return None
    if handle.kind != "scalar":
        return handle.kind
    return None if handle.is_generic else str(SCALARS[handle.name]._python.__name__)


def _predicates(*kinds: str) -> tuple[Callable[[Any], bool], Callable[[Any], bool]]:
    return lambda t: _kind(t) in kinds, lambda x: _kind(type(x)) in kinds


type_is_int, is_int = _predicates("int")
type_is_float, is_float = _predicates("float")
type_is_scalar, is_scalar = _predicates("int", "float")
type_is_vector, is_vector = _predicates("vector")
type_is_matrix, is_matrix = _predicates("matrix")
type_is_quaternion, is_quaternion = _predicates("quaternion")
type_is_transformation, is_transformation = _predicates("transform")
type_is_composite, is_composite = _predicates(*_COMPOSITES)
type_is_value, is_value = _predicates("int", "float", "bool", *_COMPOSITES)
type_is_struct, is_struct = _predicates("struct")


def type_is_tile(t: Any) -> bool:
    """Whether `t` is the class of tiles."""
    return t is tile


def is_tile(x: Any) -> bool:
    """Whether `x` is the annotation of a tile. Tiles have no values in Python."""
    return isinstance(x, tile)


def type_is_array(t: Any) -> bool:
    """Whether `t` is a class of arrays."""
    return isinstance(t, type) and issubclass(t, _core.Array | _core.Indirect | fixedarray)


def is_array(x: Any) -> bool:
    """Whether `x` is an array, or an annotation such as `wp.array[float]`."""
    return isinstance(x, _core.Array) or getattr(_core.type_of(x), "kind", None) == "array"


def type_size(dtype: Any) -> int:
    """The number of scalars in one value of a numeric type; 1 for a struct."""
    handle = require_type(dtype)
    return 1 if handle.kind == "struct" else handle.rows * handle.columns


def type_size_in_bytes(dtype: Any) -> int:
    """The size of one value of a type."""
    return require_type(dtype).size


def type_repr(t: Any) -> str:
    """The name of a type, for messages."""
    handle = _core.type_of(t)
    if handle and handle.kind == "array":
        is_annotation = (
            not isinstance(t, _core.Array | _core.Indirect) or t.device is None or not any(t.shape)
        )
        extent = f"ndim={handle.ndim}" if is_annotation else f"shape={t.shape}"
        return f"{handle.layout}array({extent}, dtype={type_repr(class_of(handle.element))})"
    if t is Any:
        return "Any"
    if not isinstance(t, type):
        return repr(t)
    if handle and handle.kind in _COMPOSITES:
        return composite_name(handle)
    if type_is_array(t) or (handle and handle.kind == "scalar"):
        return t.__name__
    return f"{t.__module__}.{t.__qualname__}"


def types_equal(a: Any, b: Any) -> bool:
    """Whether two types or annotations mean the same in a kernel."""
    return (_core.type_of(a) or a) is (_core.type_of(b) or b)
