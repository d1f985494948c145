"""Arrays as flat lists of floats, whatever their type, and saving and restoring their contents."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np

from weft import _core
from weft._arrays.array import array
from weft._types.classes import class_of
from weft._types.handles import require_type
from weft._types.numpy import numpy_layout
from weft._types.struct import Struct

Numbers: TypeAlias = "np.ndarray[Any, Any]"


def _leaves(dtype: Any) -> list[tuple[_core.Type, int]]:
    """The parts of a type that are not structs, with their offsets."""
    handle = require_type(dtype)
    if handle.kind != "struct":
        return [(handle, 0)]
    return [(field.handle, offset) for field, offset in class_of(handle)._leaves()]


def read_bytes(a: array) -> Numbers:
    """A copy, with one row for each element."""
    data = np.empty((a.size, require_type(a.dtype).size), np.uint8)
    a._read(data.reshape(-1))
    return data


def read_floats(a: array) -> Numbers:
    """Every float of every element, in order, as float64."""
    numbers = np.empty(_core.float_count(a))
    _core.read_floats(a, numbers)
    return numbers


def arrays_in(value: Any, path: str = "") -> Iterator[tuple[str, array]]:
    """The arrays of an argument, each with the way to it, such as ".body.mass" or "[0]"."""
    if isinstance(value, array):
        yield path, value
    elif isinstance(value, Struct):
        for name, field in value._values().items():
            yield from arrays_in(field, f"{path}.{name}")
    elif isinstance(value, list | tuple | dict):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        for key, item in items:
            yield from arrays_in(item, f"{path}[{key!r}]")


def _described_by(outer: array) -> Iterator[array]:
    """The arrays, with their gradients, that the struct elements of `outer` point to."""
    for leaf, offset in _leaves(outer.dtype):
        if leaf.kind != "array":
            continue
        fields = read_bytes(outer)[:, offset : offset + leaf.size].copy().view(numpy_layout(leaf)[0])
        for field in fields[fields["data"] != 0]:
            shape, strides = (field[name][: leaf.ndim].tolist() for name in ("shape", "strides"))
            layout = {"shape": shape, "strides": strides, "dtype": leaf.element, "device": outer.device}
            values = _core.wrap(address=int(field["data"]), owner=outer, **layout)
            if field["grad"]:
                values.grad = _core.wrap(address=int(field["grad"]), owner=outer, **layout)
            yield values


def reachable(values: Iterable[Any]) -> Iterator[array]:
    """Every array in the arguments, also those inside the elements of struct arrays."""
    for _, found in arrays_in(list(values)):
        yield found
        yield from reachable(_described_by(found))


def alias(value: Any, made: dict[Any, array]) -> Any:
    """An argument whose arrays have the same memory, but whose writes a tape of the originals cannot see.

    `made` is shared by the arguments of one launch, so that equal views stay one array.
    """
    if isinstance(value, Struct) and not value._is_handle:
        copy = type(value)()
        copy.assign(value)
        for name, field in value._values().items():
            if isinstance(field, Struct | array):
                setattr(copy, name, alias(field, made))
        return copy
    # A struct array has to stay the one that holds its inner arrays.
    if (
        not isinstance(value, array)
        or not value.ptr
        or any(t.kind == "array" for t, _ in _leaves(value.dtype))
    ):
        return value
    grad = alias(value.grad, made)
    key = value.device, value.ptr, value.shape, value.strides, require_type(value.dtype), id(grad)
    if key not in made:
        made[key] = _core.wrap(
            shape=value.shape,
            dtype=value.dtype,
            device=value.device,
            address=value.ptr,
            strides=value.strides,
            read_only=value._read_only,
            owner=value,
        )
        made[key].grad = grad
    return made[key]


class Snapshot:
    """The contents of arrays. Leaving a `with` block restores them."""

    def __init__(self, arrays: Iterable[array | None]) -> None:
        unique = {(a.device, a.ptr, a.shape, a.strides): a for a in arrays if a is not None}
        self.arrays = tuple(unique.values())
        self._contents = _core.take_snapshot(self.arrays)

    def restore(self) -> None:
        _core.restore_snapshot(self._contents)

    def __enter__(self) -> Snapshot:
        return self

    def __exit__(self, *exception: object) -> None:
        self.restore()
