"""Python classes for the kernel language's scalars, and its builtins and operators outside kernels.

An instance is a ctypes object with the layout that kernels use. All arithmetic is the C library's.
"""

from __future__ import annotations

import ctypes
import operator
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from weft import _core, config
from weft._types.handles import register_class

Operator = Callable[[Any, Any], Any]


def _from_numpy(argument: Any) -> Any:
    cls = SCALARS.get(argument.dtype.name)
    return cls(argument) if cls else argument


def gives_plain_numbers() -> bool:
    """Whether scalars of every width come back as Python's own numbers."""
    return bool(config.__dict__.get("legacy_scalar_return_types"))


def call(callee: object, /, *args: Any, **keywords: Any) -> Any:
    """Calls a builtin or a function of the kernel language. NumPy's scalars keep their types."""
    if keywords:
        keywords = {k: _from_numpy(a) if isinstance(a, np.generic) else a for k, a in keywords.items()}
    results = _core.call(
        callee, *[_from_numpy(a) if isinstance(a, np.generic) else a for a in args], **keywords
    )
    if gives_plain_numbers():
        results = [result.value if isinstance(result, Scalar) else result for result in results]
    if len(results) == 1:
        return results[0]
    return tuple(results) if results else None


class Builtin:
    """A builtin of the kernel language. Those that need no arrays or threads also work in Python."""

    def __init__(self, name: str) -> None:
        self._weft_name_ = self.__name__ = name

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        return call(self, *args, **keywords)

    def __reduce__(self) -> tuple[Any, ...]:
        return Builtin, (self.__name__,)

    def __repr__(self) -> str:
        return f"<Weft builtin {self.__name__}>"


def binary(name: str, prepare: Operator | None = None) -> tuple[Operator, Operator]:
    """An operator and its reflection. `prepare(self, other)` gives what stands for the other operand."""
    builtin = Builtin(name)

    def forward(self: Any, other: Any) -> Any:
        if not isinstance(other, _OPERANDS):
            return NotImplemented
        return call(builtin, self, prepare(self, other) if prepare else other)

    def reflected(self: Any, other: Any) -> Any:
        if not isinstance(other, _OPERANDS):
            return NotImplemented
        return call(builtin, prepare(self, other) if prepare else other, self)

    return forward, reflected


def _unary(name: str) -> Callable[[Any], Any]:
    builtin = Builtin(name)
    return lambda self: call(builtin, self)


class Value:
    """What all numeric classes share."""

    _weft_type_: ClassVar[_core.Type]

    __add__, __radd__ = binary("add")
    __sub__, __rsub__ = binary("sub")
    __mul__, __rmul__ = __matmul__, __rmatmul__ = binary("mul")
    __truediv__, __rtruediv__ = binary("div")
    __floordiv__, __rfloordiv__ = binary("floordiv")
    __mod__, __rmod__ = binary("mod")
    __pow__, __rpow__ = binary("pow")
    __and__, __rand__ = binary("bit_and")
    __or__, __ror__ = binary("bit_or")
    __xor__, __rxor__ = binary("bit_xor")
    __lshift__, __rlshift__ = binary("lshift")
    __rshift__, __rrshift__ = binary("rshift")
    __neg__, __pos__, __invert__ = _unary("neg"), _unary("pos"), _unary("invert")


_OPERANDS = (Value, float, int, np.generic)


def _comparison(compare: Operator) -> Callable[[Scalar, object], Any]:
    def method(self: Scalar, other: object) -> Any:
        other = other.value if isinstance(other, Scalar) else other
        return compare(
            self.value, float(other) if self._python is float and isinstance(other, int) else other
        )

    return method


class Scalar(Value):
    """A number of a given width.

    A float's bytes are rounded, but it prints and compares as the number it was given, unless that overflows.
    """

    _length_ = 1
    _python: ClassVar[type]
    _is_plain: ClassVar[bool]  # whether Python's own numbers stand for this type
    _given: float | None = None  # the number before rounding
    _whole: int | None = None  # the last int that a float was given
    value: Any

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

    def __abs__(self: Any) -> Any:
        return type(self)(abs(self.value))

    def __round__(self: Any, ndigits: int | None = None) -> Any:
        return type(self)(round(self.value, ndigits))

    def __bytes__(self) -> bytes:
        return b"".join([self])  # type: ignore[list-item]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        """For bfloat16. NumPy reads the buffer of any other scalar."""
        return np.array(_core.load(self, 0), dtype or np.float32)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.value,)

    def __format__(self, spec: str) -> str:
        return format(self.value, spec) if spec else str(self)

    def __str__(self) -> str:
        return str(self._whole if self._whole == self.value else self.value)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self})"


class _ScalarClass(type(ctypes.c_int)):  # type: ignore[misc]
    """`_type_` is the class of ctypes, as for vectors. ctypes needs a letter there while it makes a class."""

    def __new__(cls, name: str, bases: tuple[Any, ...], members: dict[str, Any]) -> Any:
        c_type = bases[0]._type_ if isinstance(bases[0], cls) else bases[-1]
        return super().__new__(cls, name, bases, members | {"_type_": c_type._type_, "_c_type": c_type})

    def __init__(cls, *definition: Any) -> None:
        super().__init__(*definition)
        cls._type_ = cls._c_type


def _scalar_class(name: str, c_type: Any, python: type) -> Any:
    members: dict[str, Any] = {
        "_weft_type_": _core.language_lookup(name),
        "__module__": "weft",
        "_python": python,
    }
    members["__numpy_dtype__"] = np.dtype(object if name == "bfloat16" else name)
    members["_is_plain"] = name in ("float32", "int32", "bool")
    return _ScalarClass(name, (Scalar, _core.number_base(), c_type), members)


SCALARS: dict[str, Any] = {
    name: _scalar_class(name, c_type, python)
    for name, c_type, python in [
        ("bool", ctypes.c_bool, bool),
        ("float16", ctypes.c_uint16, float),
        ("bfloat16", ctypes.c_uint16, float),
        ("float32", ctypes.c_float, float),
        ("float64", ctypes.c_double, float),
        *[(f"{u}int{n}", getattr(ctypes, f"c_{u}int{n}"), int) for u in ("", "u") for n in (8, 16, 32, 64)],
    ]
}
for _scalar in SCALARS.values():
    register_class(_scalar)


def scalar_result(cls: Any, number: Any) -> Any:
    """A component or a field of a scalar class, as Python code gets it."""
    return number if cls._is_plain or gives_plain_numbers() else cls(number)
