"""Python and NumPy data, laid out as the elements of an array."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from weft import _core
from weft._types.classes import convert
from weft._types.composites import Composite
from weft._types.handles import require_type
from weft._types.numpy import dtype_from_numpy, holds_bfloat16, numpy_layout, to_bfloat16_bits
from weft._types.scalars import Value
from weft._types.struct import Struct

Shape = int | Sequence[int]
NumpyArray = np.ndarray[Any, Any]


_DEEPEST = 64  # NumPy has no more dimensions
# These have a length and items, but are one element, or NumPy reads them whole.
_WHOLE = (Value, Struct, str, Mapping, _core.Array, _core.Indirect)


def has_memory(data: Any) -> bool:
    """Whether NumPy can view `data` in place, and it is more than one number or one of Weft's values."""
    if isinstance(data, Value | Struct | np.generic):
        return False
    try:
        return hasattr(data, "__array_interface__") or memoryview(data) is not None
    except TypeError:
        return False


def _is_sequence(data: Any) -> bool:
    """Whether `data` is read item by item, as a list or a deque is."""
    if type(data) in (list, tuple):
        return True
    if not hasattr(data, "__len__") or not hasattr(type(data), "__getitem__") or isinstance(data, _WHOLE):
        return False
    return not hasattr(data, "__array__") and not has_memory(data)


def _items(sequence: Any) -> Iterable[Any]:
    return sequence if isinstance(sequence, list | tuple) else itertools.islice(sequence, len(sequence))


def _check_depth(depth: int) -> None:
    if depth > _DEEPEST:
        raise ValueError(f"its lists nest more than {_DEEPEST} deep, as a list does that contains itself")


def _listed(data: Any, depth: int = 0) -> Any:
    """A sequence of another kind as a list, so that its items, which may be costly, are fetched once."""
    if type(data) in (list, tuple) or not _is_sequence(data):
        return data
    _check_depth(depth)
    items = list(_items(data))
    return [_listed(item, depth + 1) for item in items] if items and _is_sequence(items[0]) else items


def _first(data: Any) -> tuple[Any, list[int]]:
    """The first item of nested sequences, and their lengths on the way to it."""
    lengths: list[int] = []
    while _is_sequence(data) and len(data):
        lengths.append(len(data))
        _check_depth(len(lengths))
        data = next(iter(data))
    return data, lengths


def leaves(data: Any, depth: int = 0) -> list[Any]:
    """The items of nested sequences."""
    _check_depth(depth)
    if not _is_sequence(data):
        return [data]
    return [leaf for item in _items(data) for leaf in leaves(item, depth + 1)]


def _plain(data: Any, depth: int = 0) -> Any:
    """Nested lists with Weft's values as numbers. NumPy would read a 16-bit float as its bits."""
    if isinstance(data, float | int):
        return data
    if isinstance(data, Composite) or _is_sequence(data):
        _check_depth(depth)
        return [_plain(item, depth + 1) for item in _items(data)]
    return data.value if isinstance(data, Value) else data  # type: ignore[attr-defined]


def _has_composites(data: Any) -> bool:
    """It looks at each level of nested sequences but the last, which is long and has only scalars."""
    first, lengths = _first(data)
    items = [data]
    levels = len(lengths) if hasattr(first, "__len__") else len(lengths) - 1
    for _ in range(levels):
        items = [item for each in items if _is_sequence(each) for item in _items(each)]
        if any(issubclass(kind, Composite) for kind in set(map(type, items))):
            return True
    return isinstance(data, Composite)


def readable(data: Any) -> Any:
    """`data` in a form from which NumPy takes the right numbers."""
    return _plain(data) if _has_composites(data) else data


def _packed(data: Any, handle: _core.Type, outer: list[int]) -> bytes:
    """The bytes of the elements in nested lists of the shape `outer`."""
    if not outer:
        return bytes(convert(handle, data))
    if has_memory(data) or hasattr(data, "__array__"):
        data = np.asarray(data).tolist()
    if not _is_sequence(data) or len(data) != outer[0]:
        raise ValueError(f"its lists are ragged: expected one of {outer[0]} items")
    return b"".join(map(functools.partial(_packed, handle=handle, outer=outer[1:]), _items(data)))


def _scalars(data: Any, handle: _core.Type) -> NumpyArray:
    scalar, inner = numpy_layout(handle)
    first, outer = _first(data)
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


def _with_own_type(data: Any) -> tuple[Any, Any]:
    try:
        data = _listed(data)
        first, _ = _first(data)
    except ValueError as error:
        raise RuntimeError(f"cannot make an array from this data: {error}") from None
    if isinstance(first, Value | Struct):
        return data, type(first)
    values = np.asarray(readable(data))
    return values, dtype_from_numpy(values.dtype)


def to_numpy(data: Any, dtype: Any, shape: Shape | None) -> tuple[NumpyArray, Any]:
    """`data` in NumPy, with the axes of the array followed by those of one element, and the element type."""
    if dtype in (Any, None):
        data, dtype = _with_own_type(data)
    handle = require_type(dtype)
    inner = numpy_layout(handle)[1]
    found = "this data"
    try:
        values = np.atleast_1d(_scalars(_listed(data), handle))
        found = f"data of shape {values.shape}"
        outer = _outer_shape(values.shape, inner) if shape is None else np.atleast_1d(shape)
        return values.reshape((*outer, *inner)), dtype
    except (TypeError, ValueError, OverflowError) as error:
        raise RuntimeError(f"cannot make an array of {handle.name} from {found}: {error}") from None
