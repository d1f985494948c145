"""Python classes for vectors, matrices, quaternions and transforms: ctypes arrays of their scalars."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from weft import _core
from weft._core import load, load_all, store, store_all
from weft._types.handles import CLASSES
from weft._types.scalars import SCALARS, Value, binary, call, scalar_result

# The names of classes that the language does not name. Programs check for these.
_MADE_NAMES = {"vector": "vec_t", "matrix": "mat_t", "quaternion": "quat_t", "transform": "transform_t"}


def _length(value: Any) -> int | None:
    try:
        return len(value)
    except TypeError:
        return None


def _same(numbers: Any, other: Any) -> bool:
    if not isinstance(numbers, list):
        return _length(other) is None and bool(numbers == other)
    return _length(other) == len(numbers) and all(map(_same, numbers, other))


def restore_composite(cls: Any, data: bytes) -> Any:
    return (_class(*cls) if isinstance(cls, tuple) else cls).from_buffer_copy(data)


class Composite(Value):
    """A vector, matrix, quaternion or transform."""

    _length_: ClassVar[int]
    _shape_: ClassVar[tuple[int, ...]]
    _wp_scalar_type_: ClassVar[Any]
    _members: ClassVar[tuple[str, ...]] = ()

    def __init__(self, *args: Any, **members: Any) -> None:
        """Takes all components, flat or nested, or one for all."""
        if args:
            store_all(self, args)
        if members:
            self._set_members(members)

    def _set_members(self, members: dict[str, Any]) -> None:
        for name, value in members.items():
            if name not in self._members:
                raise TypeError(f"{type(self).__name__} has no component '{name}'")
            setattr(self, name, value)

    @classmethod
    def from_ptr(cls, ptr: int) -> Any:
        """A copy of the value at an address."""
        return copy_at(cls, ptr)

    def _select(self, key: Any) -> tuple[list[int], tuple[int, ...]]:
        """The positions of the components that a key picks, and the shape that they form."""
        keys = key if isinstance(key, tuple) else (key,)
        if len(keys) > len(self._shape_) or not all(
            isinstance(k, slice) or hasattr(k, "__index__") for k in keys
        ):
            raise KeyError(f"expected an int or a slice for each axis of {self._name()}, but found {key!r}")
        positions, shape = [0], []
        for extent, k in zip(self._shape_, (*keys, slice(None), slice(None)), strict=False):
            try:
                picked = range(extent)[k]
            except IndexError:
                raise IndexError(f"index {key} is outside {self._name()}") from None
            if isinstance(picked, range):
                shape.append(len(picked))
                positions = [at * extent + i for at in positions for i in picked]
            else:
                positions = [at * extent + picked for at in positions]
        return positions, tuple(shape)

    def _part_class(self, shape: tuple[int, ...]) -> Any:
        return _class("vector" if len(shape) == 1 else "matrix", self._wp_scalar_type_.__name__, *shape)

    def _get(self, key: Any) -> Any:
        positions, shape = self._select(key)
        if not shape:
            return scalar_result(self._wp_scalar_type_, load(self, positions[0]))
        numbers = load_all(self)
        return self._part_class(shape)([numbers[at] for at in positions])

    def _set(self, key: Any, value: Any) -> None:
        positions, shape = self._select(key)
        if not shape:
            store(self, positions[0], value)
            return
        if len(shape) == 1 and _length(value) and any(isinstance(item, Composite) for item in value):
            raise TypeError(f"expected numbers for a part of {self._name()}, but found {value!r}")
        if len(shape) == 1 and _length(value) not in (None, shape[0]):
            raise ValueError(f"expected {shape[0]} numbers for a part of {self._name()}, but found {value!r}")
        for at, number in zip(positions, load_all(self._part_class(shape)(value)), strict=True):
            store(self, at, number)

    def _numbers(self) -> list[Any]:
        """The components, nested like the shape."""
        return load_all(self)

    def _name(self) -> str:
        return composite_name(self._weft_type_)

    def __len__(self) -> int:
        return self._shape_[0]

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Composite):
            alike = self._shape_ == other._shape_ or self._length_ == other._length_ == 0
            return alike and load_all(self) == load_all(other)
        return _same(self._numbers(), other)

    def __str__(self) -> str:
        return str(self._numbers()).replace("], ", "],\n ")

    def __reduce__(self) -> tuple[Any, ...]:
        # Most of these classes have no name by which pickle could find them.
        handle = self._weft_type_
        recipe = (handle.kind, handle.scalar.name, *self._shape_)
        cls = recipe if type(self) is _class(*recipe) else type(self)
        return restore_composite, (cls, bytes(self)), vars(self) or None  # type: ignore[call-overload]


def _broadcast(self: Flat, other: Any) -> Any:
    """Outside kernels, a number beside a vector stands for each component."""
    if isinstance(other, Composite):
        return other
    # The library's constructor refuses a number of another type, but would cut a float to an integer.
    if isinstance(other, float) and self._wp_scalar_type_._python is not float:
        return other
    return call(type(self), other)


class Flat(Composite):
    """A value with one axis."""

    __add__, __radd__ = binary("add", _broadcast)
    __sub__, __rsub__ = binary("sub", _broadcast)
    __mod__, __rmod__ = binary("mod", _broadcast)

    def __getitem__(self, key: Any) -> Any:
        scalar = self._wp_scalar_type_
        if type(key) is int:
            return load(self, key) if scalar._is_plain else scalar_result(scalar, load(self, key))
        if type(key) is slice:
            numbers = load_all(self)[key]
            return _class("vector", scalar.__name__, len(numbers))(numbers)
        return self._get(key)

    def __setitem__(self, key: Any, value: Any) -> None:
        if type(key) is int:
            store(self, key, value)
        else:
            self._set(key, value)

    def __iter__(self) -> Iterator[Any]:
        scalar, numbers = self._wp_scalar_type_, load_all(self)
        return iter(numbers if scalar._is_plain else [scalar_result(scalar, number) for number in numbers])

    def __repr__(self) -> str:
        return f"{self._name()}({list(self)})"


def _component(index: int) -> property:
    return property(lambda self: self[index], lambda self, number: store(self, index, number))


class Vector(Flat):
    """A vector or a quaternion."""

    _members = ("x", "y", "z", "w")
    x, y, z, w = map(_component, range(4))


def _part(kind: str, span: slice) -> property:
    def get(self: Transform) -> Any:
        scalar = self._wp_scalar_type_
        part = _class(kind, scalar.__name__, span.stop - span.start)
        return part.from_buffer(self, span.start * ctypes.sizeof(scalar))

    return property(get, lambda self, value: self._set(span, value))


_NO_ROTATION = (0, 0, 0, 1)


class Transform(Flat):
    """In Python, a transform starts as the identity."""

    _members = ("p", "q")
    p, q = _part("vector", slice(0, 3)), _part("quaternion", slice(3, 7))

    def __init__(self, *args: Any, **members: Any) -> None:
        first_length = _length(args[0]) if len(args) in (1, 2) else None
        if len(args) == 2 and first_length != 3:
            error = ValueError if first_length else TypeError
            raise error(f"expected a position and a rotation, but found {args!r}")
        if not args:
            args = (0, 0, 0, *_NO_ROTATION)
        elif len(args) == 1 and first_length == 3:
            args = (args[0], *_NO_ROTATION)
        store_all(self, args)
        if members:
            self._set_members(members)


class Matrix(Composite):
    """A row that is read by its number shares the matrix's memory, so that `m[i][j] = x` works."""

    _wp_row_type_: ClassVar[Any]

    def __init__(self, *args: Any) -> None:
        """Takes all components, flat or in rows, or one for all."""
        if 1 < len(args) == self._shape_[0] != self._length_:
            for row in args:
                if _length(row) != self._shape_[1]:
                    raise TypeError(f"expected a row of {self._name()}, but found {row!r}")
        if args:
            store_all(self, args)

    def _position(self, key: Any) -> int | None:
        """That of one component, if the key is two ints within the shape."""
        if type(key) is tuple and len(key) == 2:
            (i, j), (rows, columns) = key, self._shape_
            if type(i) is type(j) is int and -rows <= i < rows and -columns <= j < columns:
                return i % rows * columns + j % columns
        return None

    def __getitem__(self, key: Any) -> Any:
        at = self._position(key)
        if at is not None:
            return scalar_result(self._wp_scalar_type_, load(self, at))
        if not hasattr(key, "__index__"):
            return self._get(key)
        rows, row = self._shape_[0], self._wp_row_type_
        if not -rows <= key < rows:
            raise IndexError(f"index {key} is outside {self._name()}")
        return row.from_buffer(self, key.__index__() % rows * ctypes.sizeof(row))

    def __setitem__(self, key: Any, value: Any) -> None:
        at = self._position(key)
        if at is None:
            self._set(key, value)
        else:
            store(self, at, value)

    def get_row(self, r: int) -> Any:
        return self[r]

    def get_col(self, c: int) -> Any:
        return self[:, c]

    def set_row(self, r: int, v: Any) -> None:
        self[r] = v

    def set_col(self, c: int, v: Any) -> None:
        self[:, c] = v

    def _numbers(self) -> list[Any]:
        numbers, (rows, columns) = load_all(self), self._shape_
        return [numbers[i * columns : (i + 1) * columns] for i in range(rows)]

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __repr__(self) -> str:
        return f"{self._name()}({self._numbers()})"


def copy_at(cls: Any, address: int) -> Any:
    """A copy of the instance of a ctypes class at an address."""
    if not address:
        raise RuntimeError(f"expected the address of a {cls.__name__}, but found {address}")
    return cls.from_buffer_copy(cls.from_address(address))


def _suffix(scalar: _core.Type) -> str | None:
    """The letters for a scalar type in a short name, such as the "f" of `vec3f`."""
    if scalar.name == "bfloat16":
        return "bf"
    pair = _core.make_type("vector", scalar, 2).name
    return pair.removeprefix("vec2") if pair.startswith("vec2") else None


def composite_name(handle: _core.Type) -> str:
    """The name that values print with: a short one such as `vec3f` for up to four rows and columns."""
    scalar, rows, columns = handle.scalar.name, handle.rows, handle.columns
    suffix = _suffix(handle.scalar)
    is_short = suffix and max(rows, columns) <= 4
    if handle.kind == "vector":
        return f"vec{rows}{suffix}" if is_short else f"vector(length={rows}, dtype={scalar})"
    if handle.kind == "matrix":
        return f"mat{rows}{columns}{suffix}" if is_short else f"matrix(shape={rows, columns}, dtype={scalar})"
    stem = "quat" if handle.kind == "quaternion" else "transform"
    return f"{stem}{suffix}" if suffix else f"{stem}(dtype={scalar})"


@functools.cache
def _class(kind: str, scalar: str, *shape: int) -> Any:
    return composite_class(_core.make_type(kind, SCALARS[scalar], *shape))


@functools.cache
def composite_class(handle: _core.Type) -> Any:
    """A size of 0 is any size in an annotation, and is also that of an empty slice."""
    scalar = SCALARS[handle.scalar.name]
    members = {"_weft_type_": handle, "__module__": "weft", "_wp_scalar_type_": scalar, "dtype": scalar}
    members |= {"_type_": scalar._type_, "_length_": handle.rows * handle.columns, "_shape_": (handle.rows,)}
    members["__numpy_dtype__"] = np.dtype((scalar.__numpy_dtype__, (handle.rows * handle.columns,)))
    if handle.kind == "matrix":
        members["_shape_"] = handle.rows, handle.columns
        members["_wp_row_type_"] = _class("vector", scalar.__name__, handle.columns)
        members["_wp_col_type_"] = _class("vector", scalar.__name__, handle.rows)
    base = {"matrix": Matrix, "transform": Transform}.get(handle.kind, Vector)
    array_class: Any = type(ctypes.Array)
    has_name = _core.language_lookup(handle.name) is not None
    return array_class(handle.name if has_name else _MADE_NAMES[handle.kind], (base, ctypes.Array), members)


def value_class(handle: _core.Type) -> Any:
    """The class of any type but a struct. That of an array or a generic type serves only as an annotation."""
    if known := CLASSES.get(handle):
        return known
    if handle.kind != "array" and handle.scalar.name in SCALARS:
        made = composite_class(handle)
    else:
        made = type(handle.name, (), {"_weft_type_": handle, "__module__": "weft"})
    return CLASSES.setdefault(handle, made)
