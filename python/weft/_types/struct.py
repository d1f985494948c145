"""`@wp.struct`: classes whose instances are the bytes of a struct."""

from __future__ import annotations

import ctypes
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np

from weft import _core
from weft._errors import NoFieldError, StructTypeError
from weft._shims.unbuilt import unless_unbuilt
from weft._types.composites import copy_at, value_class
from weft._types.handles import CLASSES, evaluate_annotation, register_class, require_type
from weft._types.numpy import numpy_layout, struct_layout
from weft._types.scalars import SCALARS, Value, scalar_result

_NOTHING = (None, None)
_ARRAYS = (_core.Array, _core.Indirect)


class Field:
    """A vector, matrix, quaternion or transform in a struct. What is read shares the instance's memory."""

    def __init__(self, label: str, annotation: Any, offset: int) -> None:
        self.label, self.handle, self.offset = label, require_type(annotation), offset
        self.span = slice(offset, offset + self.handle.size)
        is_class = isinstance(annotation, type) and issubclass(annotation, (Value, Struct))
        if is_class or self.handle.kind == "array":
            self.type = annotation
        elif self.handle.kind == "struct":
            self.type = struct_class(self.handle)
        else:
            self.type = value_class(self.handle)

    def __get__(self, instance: Struct | None, owner: object) -> Any:
        return self if instance is None else self.read(instance, ctypes.addressof(instance) + self.offset)

    def __set__(self, instance: Struct, value: Any) -> None:
        data = self.pack(instance, ctypes.addressof(instance) + self.offset, value)
        memoryview(instance._bytes).cast("B")[self.span] = data

    def read(self, instance: Struct, address: int) -> Any:
        return self.type.from_buffer(instance, self.offset)

    def pack(self, instance: Struct, address: int, value: Any) -> bytes:
        """The bytes for a value. What they do not capture, such as an array's object, goes into `_held`."""
        if value is None:
            return bytes(self.handle.size)
        if isinstance(value, (bool, np.generic, SCALARS["bool"])):
            warnings.warn(
                f"{self.mismatch_message(value)}; filling a field with one number is deprecated",
                DeprecationWarning,
                4,
            )
        elif not hasattr(value, "__len__"):
            raise TypeError(self.mismatch_message(value))
        return bytes(value if isinstance(value, self.type) else value_class(self.handle)(value))

    def mismatch_message(self, value: Any) -> str:
        handle = None if isinstance(value, (type, int, float)) else _core.type_of(value)
        found = handle.name if handle else repr(value)
        return f"expected {self.handle.name} for field '{self.label}', but found {found}"


class ScalarField(Field):
    """Gives back the number that it was given, if its bytes still stand for that."""

    def read(self, instance: Struct, address: int) -> Any:
        given, data = instance._held.get(address, _NOTHING)
        if data == bytes(instance._bytes[self.span]):
            return given
        stored = self.type.from_buffer_copy(instance, self.offset)
        return scalar_result(self.type, stored.value) if instance._is_from_bytes else stored

    def pack(self, instance: Struct, address: int, value: Any) -> bytes:
        if value is not None and not hasattr(value, "__index__" if self.type._python is int else "__float__"):
            raise TypeError(self.mismatch_message(value))
        scalar = self.type(0 if value is None else value)
        if value is None or isinstance(value, Value):
            value = scalar
        elif not isinstance(value, (int, float, np.generic)) or value != scalar.value:
            value = scalar.value
        data = bytes(scalar)
        instance._held[address] = value, data
        return data


class ArrayField(Field):
    """Keeps the array, and views of its strided parts that keep the gradients to which the bytes point."""

    def read(self, instance: Struct, address: int) -> Any:
        return instance._held.get(address, _NOTHING)[0]

    def pack(self, instance: Struct, address: int, value: Any) -> bytes:
        if value is not None and not (isinstance(value, _ARRAYS) and _core.type_of(value) is self.handle):
            raise TypeError(self.mismatch_message(value))
        parts = self.parts(value)
        data = b"".join(bytes(self.handle.size // len(parts)) if p is None else p._to_field() for p in parts)
        instance._held[address] = value, [part[:] for part in parts if part is not None]
        return data

    def parts(self, value: Any) -> list[Any]:
        """The strided arrays that a value consists of."""
        if not self.handle.layout:
            return [value]
        return [None] * len(self.handle.offsets) if value is None else value._arrays()


class StructField(Field):
    def read(self, instance: Struct, address: int) -> Any:
        inner = super().read(instance, address)
        vars(inner).update(_held=instance._held, _is_from_bytes=instance._is_from_bytes)
        return inner

    def pack(self, instance: Struct, address: int, value: Any) -> bytes:
        if not isinstance(value, Struct) or value._weft_type_ is not self.handle:
            raise StructTypeError(self.mismatch_message(value))
        self.read(instance, address)._copy_held(value)
        return bytes(value)


class StructClass(type(ctypes.Structure)):  # type: ignore[misc]
    """What a struct class has, but not its instances, so that fields can have these names too."""

    @property
    def key(cls) -> str:
        return str(cls.__name__)

    @property
    def vars(cls) -> dict[str, Field]:
        return dict(cls._struct_fields)

    @property
    def cls(cls) -> Any:
        """The class as it was written."""
        return cls.__bases__[0]

    @property
    def ctype(cls) -> Any:
        return cls


class _Held:
    """The Python objects behind the fields, by each field's address. Nested structs share their owner's.

    A number has (the value given, its bytes), and an array (the array, views of its strided parts).
    """

    def __get__(self, instance: object, owner: object) -> Any:
        return self if instance is None else vars(instance).setdefault("_held", {})


class Struct(ctypes.Structure, metaclass=StructClass):
    """The base of struct classes. An instance is the struct's bytes, and keeps its arrays alive."""

    _weft_type_: ClassVar[_core.Type]
    _struct_fields: ClassVar[dict[str, Field]]
    _array_fields: ClassVar[list[tuple[ArrayField, int]]]
    _bytes: Any
    _held = _Held()
    _is_handle = False  # it names an object, which stays on its device
    _is_from_bytes = True  # if so, fields read like components; else as instances of their classes

    def __init__(self) -> None:
        vars(self)["_is_from_bytes"] = False

    def __init_subclass__(cls) -> None:
        if Struct not in cls.__bases__:
            raise RuntimeError(f"{cls.__name__} cannot inherit from a struct; give it a field of that type")

    def _address(self) -> int:
        return ctypes.addressof(self)

    @classmethod
    def _leaves(cls, base: int = 0) -> Iterator[tuple[Field, int]]:
        """The fields at any depth that are not structs, with their offsets."""
        for field in cls._struct_fields.values():
            if isinstance(field, StructField):
                yield from field.type._leaves(base + field.offset)
            else:
                yield field, base + field.offset

    def _copy_held(self, other: Struct) -> None:
        for _, offset in self._leaves():
            self._held[self._address() + offset] = other._held.get(other._address() + offset, _NOTHING)

    def _arrays(self) -> list[Any]:
        """The arrays that a launch passes."""
        held, address = self._held, self._address()
        return [
            a for field, at in self._array_fields for a in field.parts(held.get(address + at, _NOTHING)[0])
        ]

    def _described_arrays(self) -> list[Any]:
        """The arrays that this struct's bytes point into."""
        held, address = self._held, self._address()
        return [a for _, at in self._array_fields for a in held.get(address + at, _NOTHING)[1] or ()]

    def _recall_arrays(self, known: dict[bytes, Any]) -> None:
        """Gives a struct that was made from bytes the arrays that those describe, other than fabric ones."""
        for field, at in self._array_fields:
            size = field.handle.size // len(field.parts(None))
            parts = [
                known.get(bytes(self._bytes[i : i + size])) for i in range(at, at + field.handle.size, size)
            ]
            if parts[0] is None or "fabric" in field.handle.layout:
                continue
            key = tuple(slice(None) if part is None else part for part in parts[1:])
            field.pack(self, self._address() + at, _core.pick(parts[0], key) if key else parts[0])

    def _values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._struct_fields}

    def __ctype__(self) -> Any:
        """This struct, with its bytes pointing to any gradients that its arrays have got since."""
        if not self._array_fields:
            return self
        for name, value in self._values().items():
            if isinstance(value, Struct):
                value.__ctype__()
            elif getattr(value, "requires_grad", False):
                setattr(self, name, value)
        return self

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self._struct_fields and not hasattr(getattr(type(self).cls, name, None), "__set__"):
            raise NoFieldError(f"{type(self).__name__} has no field '{name}'")
        super().__setattr__(name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (), self._values()

    def __setstate__(self, values: dict[str, Any]) -> None:
        for name, value in values.items():
            setattr(self, name, value)

    def _text(self, show: Callable[[Any], str], indent: str = "") -> str:
        text, deeper = f"{type(self).__name__}(\n", indent + "\t"
        for name, value in self._values().items():
            text += (
                f"{deeper}{name}={value._text(show, deeper) if isinstance(value, Struct) else show(value)},\n"
            )
        return f"{text}{indent})"

    def __str__(self) -> str:
        return self._text(str)

    def __repr__(self) -> str:
        return self._text(repr)

    def assign(self, value: Struct) -> None:
        """Copies every field of another instance. Arrays are shared."""
        if not isinstance(value, Struct) or value._weft_type_ is not self._weft_type_:
            raise StructTypeError(f"expected {type(self).__name__}, but found {type(value).__name__}")
        self._copy_held(value)
        ctypes.memmove(self._address(), value._address(), self._weft_type_.size)

    def to(self, device: _core.Device | str | None) -> Any:
        """A copy whose arrays are on `device`."""
        made = type(self)()
        for name, value in self._values().items():
            if isinstance(value, Struct):
                value = value if value._is_handle else Struct.to(value, device)
            elif value is not None and isinstance(self._struct_fields[name], ArrayField):
                value = value._to_as_field(device) if isinstance(value, _core.Indirect) else value.to(device)
            setattr(made, name, value)
        return made

    @classmethod
    def from_ptr(cls, ptr: int) -> Any:
        """A copy of the struct at an address. Its array fields read as None."""
        return copy_at(cls, ptr)

    @classmethod
    def numpy_dtype(cls) -> Any:
        """The struct's layout, as `numpy.dtype` takes it."""
        return struct_layout(cls._weft_type_)

    def numpy_value(self) -> Any:
        """The fields as a tuple, which an array of `numpy_dtype()` takes as an element."""
        return _plain(np.frombuffer(bytes(self.__ctype__()), numpy_layout(self._weft_type_)[0])[0].item())


def _plain(item: Any) -> Any:
    if isinstance(item, tuple):
        return tuple(map(_plain, item))
    return item.tolist() if isinstance(item, np.ndarray) else item


def struct(cls: type | None = None, *, module: Any = None) -> Any:
    """Makes a struct type of a class whose annotations are its fields.

    `module` has no effect, since a struct is built into each kernel that uses it.
    """
    nearby = sys._getframe(1).f_locals

    def define(given: type) -> Any:
        return unless_unbuilt(given, lambda: _make_struct(given, nearby))

    return define if cls is None else define(cls)


def _make_struct(cls: type, nearby: dict[str, Any], handle: _core.Type | None = None) -> Any:
    module = getattr(cls, "__module__", "")
    outer = getattr(sys.modules.get(module), "__dict__", {})
    annotations = {name: evaluate_annotation(a, outer, nearby) for name, a in cls.__annotations__.items()}
    pairs = [(name, require_type(annotation)) for name, annotation in annotations.items()]
    handle = handle or _core.make_struct(cls.__name__, pairs)
    kinds = {"scalar": ScalarField, "array": ArrayField, "struct": StructField}
    fields = {
        name: getattr(annotations[name], "_field_class", kinds.get(field.kind, Field))(
            name, annotations[name], offset
        )
        for (name, field), offset in zip(pairs, handle.offsets, strict=True)
    }
    members: dict[str, Any] = {"__module__": module, "__qualname__": cls.__qualname__}
    members |= {"__doc__": cls.__doc__, "__annotations__": cls.__annotations__}
    members |= fields | {"_weft_type_": handle, "_struct_fields": fields, "__init__": Struct.__init__}
    members["_fields_"] = [("_bytes", ctypes.c_ubyte * handle.size)]
    made = StructClass(cls.__name__, (cls, Struct), members)
    made._array_fields = [leaf for leaf in made._leaves() if isinstance(leaf[0], ArrayField)]
    register_class(made)
    return made


def struct_class(handle: _core.Type) -> Any:
    """The class of a struct. One of the language's own, such as MeshQueryPoint, gets it on first use."""
    if known := CLASSES.get(handle):
        return known
    members: dict[str, Any] = {"__annotations__": handle.fields, "__module__": "weft"}
    # Warp has a query type for each precision, as in HashGridQuery[float64]. Here one serves them all.
    members["__class_getitem__"] = classmethod(lambda cls, _: cls)
    return CLASSES.setdefault(handle, _make_struct(type(handle.name, (), members), {}, handle))
