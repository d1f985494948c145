"""`@wp.struct`, and the layout of values in NumPy."""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from weft import _core
from weft._host import evaluate_annotation
from weft._values import (
    Scalar,
    class_of,
    convert,
    ctypes_array_class,
    dtype_to_numpy,
    register_class,
    require_type,
)

__all__ = ["struct"]

# weft_array_field
_ARRAY_FIELD = np.dtype(
    [
        ("data", "u8"),
        ("grad", "u8"),
        ("shape", "i4", 4),
        ("strides", "i4", 4),
        ("ndim", "u2"),
        ("flags", "u2"),
    ],
    align=True,
)


_NO_ARRAY = (None, None)


class Field:
    """One field of a struct class. Vectors and nested structs that are read share the instance's memory."""

    def __init__(self, handle: _core.Type, offset: int) -> None:
        self.handle, self.offset = handle, offset

    def __get__(self, instance: Struct | None, owner: type) -> Any:
        if instance is None:
            return self
        if self.handle.kind == "array":
            return instance._held.get(instance._address(self), _NO_ARRAY)[0]
        value = class_of(self.handle).from_buffer(instance, self.offset)
        if isinstance(value, Struct):
            value._held = instance._held
        if isinstance(value, Scalar):
            return value.value if self.handle.name in ("float32", "int32", "bool") else type(value)(value)
        return value

    def __set__(self, instance: Struct, value: Any) -> None:
        address = instance._address(self)
        if self.handle.kind == "array":
            if value is not None and not (
                isinstance(value, _core.Array) and _core.type_of(value) is self.handle
            ):
                raise TypeError(f"expected {self.handle.name} for this field, but found {value!r}")
            data = bytes(self.handle.size) if value is None else value._to_field()
            instance._held[address] = value, None if value is None else value[:]
        else:
            value = convert(self.handle, value)
            data = memoryview(value).tobytes()
            if isinstance(value, Struct):
                offsets = type(value)._array_offsets()
                instance._held.update(zip((address + at for at in offsets), value._pairs(), strict=True))
        ctypes.memmove(address, data, len(data))


class Struct:
    """The base of struct classes. An instance is the struct's bytes, and keeps its arrays alive."""

    _weft_type_: ClassVar[_core.Type]
    _struct_fields: ClassVar[dict[str, Field]]

    def __init__(self) -> None:
        pass

    def _address(self, field: Field | None = None) -> int:
        return ctypes.addressof(self) + (field.offset if field else 0)  # type: ignore[arg-type]

    @property
    def _held(self) -> dict[int, Any]:
        """By the address of each array field: the array, and a view that keeps the gradient it had then."""
        held: dict[int, Any] = vars(self).setdefault("held", {})
        return held

    @_held.setter
    def _held(self, held: dict[int, Any]) -> None:
        vars(self)["held"] = held

    @classmethod
    def _array_offsets(cls) -> Iterator[int]:
        for field in cls._struct_fields.values():
            if field.handle.kind == "array":
                yield field.offset
            elif field.handle.kind == "struct":
                yield from (field.offset + offset for offset in class_of(field.handle)._array_offsets())

    def _pairs(self) -> list[tuple[Any, Any]]:
        return [self._held.get(self._address() + offset, _NO_ARRAY) for offset in self._array_offsets()]

    def _arrays(self) -> list[Any]:
        """The arrays that a launch passes."""
        return [given for given, _ in self._pairs()]

    def _described_arrays(self) -> list[Any]:
        """The arrays that this struct's bytes point into."""
        return [described for _, described in self._pairs() if described is not None]

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self._struct_fields and name != "_held":
            raise AttributeError(f"{type(self).__name__} has no field '{name}'")
        object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={getattr(self, name)!r}" for name in self._struct_fields)
        return f"{type(self).__name__}({fields})"

    @classmethod
    def numpy_dtype(cls) -> np.dtype[Any]:
        """The structured NumPy dtype with this struct's layout."""
        fields = cls._struct_fields
        return np.dtype(
            {
                "names": list(fields),
                "formats": [numpy_layout(field.handle) for field in fields.values()],
                "offsets": [field.offset for field in fields.values()],
                "itemsize": cls._weft_type_.size,
            }
        )


def numpy_layout(handle: _core.Type) -> tuple[np.dtype[Any], tuple[int, ...]]:
    """The dtype and shape of one value in NumPy. A bfloat16 is a uint16 that holds its bits."""
    if handle.kind in ("struct", "array"):
        return (class_of(handle).numpy_dtype() if handle.kind == "struct" else _ARRAY_FIELD), ()
    return np.dtype(dtype_to_numpy(handle.scalar)), getattr(class_of(handle), "_shape_", ())


def struct(cls: type) -> Any:
    """Makes a struct type of a class whose annotations are its fields."""
    outer = getattr(sys.modules.get(cls.__module__), "__dict__", {})
    nearby = sys._getframe(1).f_locals
    annotations = getattr(cls, "__annotations__", {})
    pairs = [(name, require_type(evaluate_annotation(a, outer, nearby))) for name, a in annotations.items()]
    handle = _core.make_struct(cls.__name__, pairs)
    fields = {name: Field(field, at) for (name, field), at in zip(pairs, handle.offsets, strict=True)}
    members = {name: value for name, value in vars(cls).items() if name not in ("__dict__", "__weakref__")}
    members |= fields | {"_weft_type_": handle, "_struct_fields": fields, "__qualname__": cls.__qualname__}
    members |= {"_type_": ctypes.c_ubyte, "_length_": handle.size}
    made = ctypes_array_class(cls.__name__, (Struct, ctypes.Array), members)
    register_class(made)
    return made
