"""Python classes for the kernel language's value types, and its builtins outside kernels.

An instance is a ctypes object with the layout that kernels use. All arithmetic is the C library's.
"""

from __future__ import annotations

import ctypes
import operator
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np

from weft import _core

__all__ = ["dtype_from_numpy", "dtype_to_numpy"]

ANY = _core.make_type("any")
ctypes_array_class: Any = type(ctypes.Array)
_classes: dict[_core.Type, Any] = {ANY: Any}


def call(callee: object, /, *args: Any, **keywords: Any) -> Any:
    """Calls a builtin or a function of the kernel language."""
    results = _core.call(callee, *(a.item() if isinstance(a, np.generic) else a for a in args), **keywords)
    return tuple(results) if len(results) > 1 else results[0] if results else None


class Builtin:
    """A builtin of the kernel language. Those that need no arrays or threads also work in Python."""

    def __init__(self, name: str) -> None:
        self._weft_name_ = self.__name__ = name

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return call(self, *args, **keywords)

    def __repr__(self) -> str:
        return f"<Weft builtin {self.__name__}>"


def _binary(name: str) -> tuple[Callable[[Any, Any], Any], Callable[[Any, Any], Any]]:
    builtin = Builtin(name)

    def forward(x: Any, y: Any) -> Any:
        known = all(isinstance(operand, int | float | np.generic | Value) for operand in (x, y))
        return call(builtin, x, y) if known else NotImplemented

    return forward, lambda self, other: forward(other, self)


class Value:
    """What all numeric classes share."""

    _weft_type_: ClassVar[_core.Type]

    __add__, __radd__ = _binary("add")
    __sub__, __rsub__ = _binary("sub")
    __mul__, __rmul__ = __matmul__, __rmatmul__ = _binary("mul")
    __truediv__, __rtruediv__ = _binary("div")
    __floordiv__, __rfloordiv__ = _binary("floordiv")
    __mod__, __rmod__ = _binary("mod")
    __pow__, __rpow__ = _binary("pow")

    def __neg__(self) -> Any:
        return call(Builtin("neg"), self)

    def __pos__(self) -> Any:
        return call(Builtin("pos"), self)


def _comparison(compare: Callable[[Any, Any], Any]) -> Callable[[Scalar, object], Any]:
    return lambda self, other: compare(self.value, other.value if isinstance(other, Scalar) else other)


class Scalar(Value):
    """A number of a given width."""

    value: Any

    def __init__(self, value: Any = 0) -> None:
        self.value = type(self.value)(value)

    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)

    def __hash__(self) -> int:
        return hash(self.value)

    def __bool__(self) -> bool:
        return bool(self.value)

    def __float__(self) -> float:
        return float(self.value)

    def __int__(self) -> int:
        return int(self.value)

    def __index__(self) -> int:
        return operator.index(self.value)

    def __str__(self) -> str:
        return str(self.value)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.value})"


class Half(Scalar):
    """A float16, which ctypes holds as its bits."""

    @property
    def value(self) -> float:
        return float(np.frombuffer(self, np.float16)[0])  # type: ignore[call-overload]

    @value.setter
    def value(self, number: float) -> None:
        with np.errstate(over="ignore"):
            np.frombuffer(self, np.float16)[0] = number  # type: ignore[call-overload]


class BFloat(Scalar):
    """A bfloat16, which ctypes holds as its bits."""

    @property
    def value(self) -> float:
        return float(from_bfloat16_bits(np.frombuffer(self, np.uint16))[0])  # type: ignore[call-overload]

    @value.setter
    def value(self, number: float) -> None:
        np.frombuffer(self, np.uint16)[0] = to_bfloat16_bits(number)  # type: ignore[call-overload]


def to_bfloat16_bits(numbers: Any) -> np.ndarray[Any, Any]:
    """Numbers rounded to bfloat16, as the uint16 that `numpy_layout` gives for it."""
    with np.errstate(over="ignore"):
        wide = np.asarray(numbers, np.float32)
        bits = wide.view(np.uint32)
        return np.where(np.isnan(wide), 0x7FC0, (bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(np.uint16)


def from_bfloat16_bits(bits: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    """The float32 numbers that bits of bfloat16 stand for."""
    return (bits.astype(np.uint32) << 16).view(np.float32)


def _numbers(items: Any) -> Iterator[Any]:
    for item in items:
        if isinstance(item, str | bytes):
            raise ValueError(f"expected numbers, but found {item!r}")
        if isinstance(item, Composite):
            yield from item._components()
        elif hasattr(item, "__len__"):
            yield from _numbers(item)
        else:
            yield item


class Composite(Value):
    """A vector, matrix, quaternion or transform: a ctypes array of its scalars."""

    _length_: ClassVar[int]
    _shape_: ClassVar[tuple[int, ...]]
    _wp_scalar_type_: ClassVar[Any]
    _members: ClassVar[tuple[str, ...]] = ()

    def __init__(self, *args: Any, **members: Any) -> None:
        """Takes all components, flat or nested, or one for all."""
        numbers = list(_numbers(args))
        if len(numbers) == 1:
            numbers *= self._length_
        if args and len(numbers) != self._length_:
            raise ValueError(
                f"expected {self._length_} components for {type(self).__name__}, but found {len(numbers)}"
            )
        self._store(slice(len(numbers)), numbers)
        for name, value in members.items():
            if name not in self._members:
                raise TypeError(f"{type(self).__name__} has no component '{name}'")
            setattr(self, name, value)

    def _components(self) -> list[Any]:
        return list(self._view().ravel().tolist())

    def _store(self, key: slice, numbers: Any) -> None:
        data = b"".join(self._wp_scalar_type_(number) for number in numbers)
        self._bits().reshape(-1)[key] = np.frombuffer(data, self._bits().dtype)

    def _view(self) -> np.ndarray[Any, Any]:
        bits = self._bits()
        return from_bfloat16_bits(bits) if issubclass(self._wp_scalar_type_, BFloat) else bits

    def _bits(self) -> np.ndarray[Any, Any]:
        flat: np.ndarray[Any, Any] = np.frombuffer(self, dtype_to_numpy(self._wp_scalar_type_))  # type: ignore[call-overload]
        return flat.reshape(self._shape_)

    def __getitem__(self, key: Any) -> Any:
        part = self._view()[key]
        if not isinstance(part, np.ndarray):
            plain = self._wp_scalar_type_.__name__ in ("float32", "int32", "bool")
            return part.item() if plain else self._wp_scalar_type_(part)
        kind = "vector" if part.ndim == 1 else "matrix"
        part_class = class_of(_core.make_type(kind, self._wp_scalar_type_, *part.shape))
        # A row shares the matrix's memory, so that `m[i][j] = x` works.
        return part_class.from_buffer(self._bits()[key]) if isinstance(key, int) else part_class(part)

    def __setitem__(self, key: Any, value: Any) -> None:
        numbers = (
            value.value
            if isinstance(value, Scalar)
            else value._view()
            if isinstance(value, Composite)
            else value
        )
        self._bits()[key] = (
            to_bfloat16_bits(numbers) if issubclass(self._wp_scalar_type_, BFloat) else numbers
        )

    def __len__(self) -> int:
        return self._shape_[0]

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __eq__(self, other: object) -> bool:
        return hasattr(other, "__len__") and self._components() == list(_numbers([other]))

    def __str__(self) -> str:
        return str(self._view().tolist()).replace("], ", "],\n ")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._view().tolist()})"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(self._components())


def _component(index: int) -> property:
    return property(lambda self: self[index], lambda self, value: self.__setitem__(index, value))


class Vector(Composite):
    _members = ("x", "y", "z", "w")
    x, y, z, w = map(_component, range(4))


class Transform(Composite):
    """In Python, a transform starts as the identity."""

    _members = ("p", "q")

    def __init__(self, *args: Any, **members: Any) -> None:
        self[6] = 1
        numbers = list(_numbers(args))
        super().__init__(*numbers, *([0, 0, 0, 1] if len(numbers) == 3 else []), **members)

    @property
    def p(self) -> Any:
        return class_of(_core.make_type("vector", self._wp_scalar_type_, 3)).from_buffer(self)

    @p.setter
    def p(self, value: Any) -> None:
        self._store(slice(3), _numbers([value]))

    @property
    def q(self) -> Any:
        return class_of(_core.make_type("quaternion", self._wp_scalar_type_)).from_buffer(self._bits()[3:])

    @q.setter
    def q(self, value: Any) -> None:
        self._store(slice(3, 7), _numbers([value]))


def _make_class(handle: _core.Type) -> Any:
    members: dict[str, Any] = {"_weft_type_": handle, "__module__": "weft"}
    if handle.is_generic or handle.kind == "array":
        return type(handle.name, (), members)
    c_type = _C_TYPES[handle.scalar.name]
    if handle.kind == "scalar":
        return type(c_type)(
            handle.name, ({"float16": Half, "bfloat16": BFloat}.get(handle.name, Scalar), c_type), members
        )
    base = {"matrix": Composite, "transform": Transform}.get(handle.kind, Vector)
    members["_shape_"] = (handle.rows, handle.columns) if handle.kind == "matrix" else (handle.rows,)
    members["_wp_scalar_type_"] = members["dtype"] = class_of(handle.scalar)
    members |= {"_type_": c_type, "_length_": handle.rows * handle.columns}
    return ctypes_array_class(handle.name, (base, ctypes.Array), members)


_C_TYPES: dict[str, Any] = {
    "bool": ctypes.c_bool,
    "float16": ctypes.c_uint16,
    "bfloat16": ctypes.c_uint16,
    "float32": ctypes.c_float,
    "float64": ctypes.c_double,
    **{f"{u}int{bits}": getattr(ctypes, f"c_{u}int{bits}") for u in ("", "u") for bits in (8, 16, 32, 64)},
}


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
        return value
    if handle.kind == "struct":
        raise TypeError(f"expected {handle.name}, but found {value!r}")
    return class_of(handle)(value)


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


def dtype_to_numpy(dtype: Any) -> Any:
    """The NumPy scalar type of a Weft scalar type. NumPy has no bfloat16, and holds its bits in a uint16."""
    handle = require_type(dtype)
    if handle.kind != "scalar":
        raise TypeError(f"expected a scalar type, but found {handle.name}")
    return np.uint16 if handle.name == "bfloat16" else np.dtype(handle.name).type


def dtype_from_numpy(numpy_dtype: Any) -> Any:
    """The Weft scalar type of a NumPy dtype, or of the bfloat16 of the ml_dtypes package."""
    name = np.dtype(numpy_dtype).name
    if name not in _C_TYPES:
        raise TypeError(f"Weft has no type for NumPy's {name}")
    return language_object(name)
