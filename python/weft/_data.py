"""Python and NumPy data, laid out as the elements of an array."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from weft import _core
from weft._numpy import dtype_from_numpy, holds_bfloat16, numpy_layout, to_bfloat16_bits
from weft._struct import Struct
from weft._values import Composite, Value, convert, require_type

Shape = int | Sequence[int]
NumpyArray = np.ndarray[Any, Any]


def _first(data: Any) -> Any:
    return _first(data[0]) if isinstance(data, list | tuple) and data else data


def leaves(data: Any) -> list[Any]:
    """The items of nested lists and tuples."""
    return [leaf for item in data for leaf in leaves(item)] if isinstance(data, list | tuple) else [data]


def _plain(data: Any) -> Any:
    """Nested lists with Weft's values as numbers. NumPy would read a 16-bit float as its bits."""
    if isinstance(data, list | tuple | Value) and hasattr(data, "__len__"):
        return [_plain(item) for item in data]  # type: ignore[union-attr]
    return data.value if isinstance(data, Value) else data  # type: ignore[attr-defined]


def _has_composites(data: Any) -> bool:
    """It looks at each level of nested lists but the last, which is long and has only scalars."""
    items = [data]
    while not any(issubclass(kind, Composite) for kind in set(map(type, items))):
        first = items[0]
        if not (isinstance(first, list | tuple) and first and hasattr(first[0], "__len__")):
            return False
        items = [item for each in items if isinstance(each, list | tuple) for item in each]
    return True


def readable(data: Any) -> Any:
    """`data` in a form from which NumPy takes the right numbers."""
    return _plain(data) if _has_composites(data) else data


def _packed(data: Any, handle: _core.Type, outer: list[int]) -> bytes:
    """The bytes of the elements in nested lists of the shape `outer`."""
    if not outer:
        return bytes(convert(handle, data))
    if not isinstance(data, list | tuple) or len(data) != outer[0]:
        raise ValueError(f"its lists are ragged: expected one of {outer[0]} items")
    return b"".join(map(functools.partial(_packed, handle=handle, outer=outer[1:]), data))


def _scalars(data: Any, handle: _core.Type) -> NumpyArray:
    scalar, inner = numpy_layout(handle)
    first, outer = data, []
    while isinstance(first, list | tuple) and first:
        outer.append(len(first))
        first = first[0]
    if isinstance(first, Struct) or (inner and isinstance(first, Value) and _core.type_of(first) is handle):
        return np.frombuffer(bytearray(_packed(data, handle, outer)), scalar).reshape((*outer, *inner))
    data = _plain(data) if isinstance(first, Value) or scalar.itemsize == 2 else readable(data)
    if not holds_bfloat16(handle):
        return np.asarray(data, scalar)
    is_bits = isinstance(data, np.ndarray) and data.dtype.name in ("uint16", "bfloat16")
    return data.view(scalar) if is_bits else to_bfloat16_bits(data)


def _outer_shape(shape: tuple[int, ...], inner: tuple[int, ...]) -> tuple[int, ...]:
    """The shape in elements. An element has axes of its own, or is a run of scalars along the last axis."""
    count = math.prod(inner)
    if shape[len(shape) - len(inner) :] == inner:
        return shape[: len(shape) - len(inner)] or (1,)
    if shape[-1] == count:
        return shape[:-1] or (1,)
    if shape[-1] % count == 0:
        return *shape[:-1], shape[-1] // count
    if shape[-1] == 1 and len(shape) > 1:  # as a column vector has
        return _outer_shape(shape[:-1], inner)
    raise ValueError(f"the last axes do not divide into elements of shape {inner}")


def to_numpy(data: Any, dtype: Any, shape: Shape | None) -> tuple[NumpyArray, Any]:
    """`data` in NumPy, with the axes of the array followed by those of one element, and the element type."""
    if dtype in (Any, None) and isinstance(_first(data), Value | Struct):
        dtype = type(_first(data))
    if dtype in (Any, None):
        data = np.asarray(readable(data))
        dtype = dtype_from_numpy(data.dtype)
    handle = require_type(dtype)
    inner = numpy_layout(handle)[1]
    found = "this data"
    try:
        values = np.atleast_1d(_scalars(data, handle))
        found = f"data of shape {values.shape}"
        outer = _outer_shape(values.shape, inner) if shape is None else np.atleast_1d(shape)
        return values.reshape((*outer, *inner)), dtype
    except (TypeError, ValueError, OverflowError) as error:
        raise RuntimeError(f"cannot make an array of {handle.name} from {found}: {error}") from None
