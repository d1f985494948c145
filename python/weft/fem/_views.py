"""Views: what kernel code sees of a geometry, a space or a field.

A view is a struct whose class has methods and constants. Its type is made from a template, the types of its
fields and those constants, so the compiler picks and inlines all of its code, and a kernel is generic in it.
"""

from __future__ import annotations

import collections
from collections.abc import Callable, Hashable, Mapping
from types import FunctionType
from typing import TYPE_CHECKING, Any

from weft import _core
from weft._arrays.array import array
from weft._language import namespace
from weft._language.function import Function
from weft._language.kernel import Kernel
from weft._types.handles import require_type
from weft._types.struct import struct

# Kernel code has generic types, which a checker cannot follow.
wp: Any = namespace
Constants = Mapping[str, Hashable]

# Loops over the nodes of a cell are unrolled up to this count, which folds their functions' tables into the
# code.
_UNROLLED_NODES = 32

_types: dict[Hashable, Any] = {}
_name_counts: collections.Counter[Hashable] = collections.Counter()
_kernels: dict[Hashable, Kernel] = {}


class View:
    """The base of templates."""

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


class Operator:
    """In kernel code, calls the method `name` of its first argument."""

    def __init__(self, name: str, doc: str | None = None) -> None:
        self._weft_method_ = self.name = name
        self.__doc__ = doc

    def __repr__(self) -> str:
        return f"<operator {self.name}>"


def method(definition: Callable[..., Any], earlier: Function | None = None) -> Any:
    """Marks kernel code that is always inlined, so that constants pass through it."""
    made = Function(definition, earlier=earlier)
    made._set_inline(True)
    return made


def overloads(earlier: Function) -> Callable[[Callable[..., Any]], Any]:
    """As `method`, for one more overload. It is tried before the earlier ones."""
    return lambda definition: method(definition, earlier)


def type_of_value(value: Any) -> _core.Type:
    return require_type(type(value) if isinstance(value, bool | int | float) else value)


def view_type(template: type, constants: Constants, fields: Mapping[str, _core.Type]) -> Any:
    key = template, tuple(constants.items()), tuple(fields.items())
    if key not in _types:
        # Structs of one name and the same fields are one type, so other constants need another name.
        stem = template.__name__.strip("_").removesuffix("View") or "View"
        count = _name_counts[stem, key[2]] = _name_counts[stem, key[2]] + 1
        members = {**constants, "__annotations__": dict(fields), "__module__": __name__}
        _types[key] = struct(type(stem if count == 1 else f"{stem}_{count}", (template,), members))
    return _types[key]


def filled(struct_type: Any, fields: Mapping[str, Any]) -> Any:
    made = struct_type()
    for name, value in fields.items():
        setattr(made, name, value)
    return made


def view(template: type, constants: Constants, /, **fields: Any) -> Any:
    """A new view, whose fields have the types of their values."""
    return filled(view_type(template, constants, {n: type_of_value(v) for n, v in fields.items()}), fields)


class ViewCache:
    """As `view`, but it gives the last view of a template again while that has the very same fields."""

    def __init__(self) -> None:
        self._last: dict[type, tuple[Constants, dict[str, Any], Any]] = {}

    def __call__(self, template: type, constants: Constants, /, **fields: Any) -> Any:
        old_constants, old_fields, made = self._last.get(template, (None, {}, None))
        is_same = old_constants == constants and old_fields.keys() == fields.keys()
        if not is_same or not all(_is_same(old_fields[name], value) for name, value in fields.items()):
            made = view(template, constants, **fields)
            self._last[template] = constants, fields, made
        return made


def _is_same(old: Any, new: Any) -> bool:
    return old is new or (type(old) is type(new) is int and old == new)


class Table:
    """Constant numbers, which are copied to each device once."""

    def __init__(self, numbers: Any, dtype: Any) -> None:
        self._numbers, self._dtype = numbers, dtype
        self._copies: dict[_core.Device, array] = {}

    def on(self, device: Any) -> array:
        found = self._copies.get(device)
        if found is None:
            found = array(self._numbers, dtype=self._dtype, device=device)
            if not device.is_capturing:  # or only the graph would fill it
                self._copies[device] = found
        return found


def run(
    function: Callable[..., None],
    dim: Any,
    *arguments: Any,
    device: Any,
    options: Mapping[str, Any] | None = None,
    records: bool = True,
) -> None:
    """Launches a Python function as a generic kernel. Without `records`, it stays off a tape."""
    assert isinstance(function, FunctionType)
    chosen = dict(options or {})
    chosen["max_unroll"] = max(chosen.get("max_unroll", 0), _UNROLLED_NODES)
    key = function, repr(sorted(chosen.items()))
    if key not in _kernels:
        _kernels[key] = Kernel(function, module="unique", options=chosen)
    _core.launch(_kernels[key], dim, arguments, device=device, record_tape=records)
