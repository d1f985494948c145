"""Integrands: functions of the kernel language that are generic in their sample, domain and fields."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from types import FunctionType
from typing import Any

from weft._language.function import Function
from weft._language.host import Scope
from weft._types.handles import evaluate_annotation
from weft.fem._types import SAMPLES, Domain, Field
from weft.fem._views import View, filled, type_of_value, view_type


class ArgumentsView(View):
    """Arguments by their names, for a call with `**`."""


def _role_of(annotation: Any) -> str | None:
    if any(annotation is sample for sample in SAMPLES.values()):
        return "sample"
    if isinstance(annotation, type) and issubclass(annotation, Field | Domain):
        return "field" if issubclass(annotation, Field) else "domain"
    return None


class Integrand(Function):
    """What `@integrand` makes. Other integrands can call it."""

    def __init__(self, func: Callable[..., Any], kernel_options: Mapping[str, Any] | None = None) -> None:
        if not isinstance(func, FunctionType):
            raise TypeError(f"expected a Python function as an integrand, but found {func!r}")
        scope = Scope(func)
        annotations = {
            n: evaluate_annotation(a, scope.globals, scope.closure()) for n, a in func.__annotations__.items()
        }
        self.roles = {name: role for name, given in annotations.items() if (role := _role_of(given))}
        generic = FunctionType(
            func.__code__, func.__globals__, func.__name__, func.__defaults__, func.__closure__
        )
        generic.__annotations__ = annotations | dict.fromkeys(self.roles, Any)
        generic.__qualname__, generic.__doc__ = func.__qualname__, func.__doc__
        generic.__kwdefaults__ = func.__kwdefaults__
        super().__init__(generic)
        self.name, self.kernel_options = f"{func.__module__}.{func.__qualname__}", dict(kernel_options or {})
        self.module.note_definition()

    def names_of(self, role: str | None) -> list[str]:
        """The parameters that take the "sample", the "domain", a "field", or with None a value."""
        return [name for name in self.parameter_names if self.roles.get(name) == role]


def integrand(func: Callable[..., Any] | None = None, kernel_options: Mapping[str, Any] | None = None) -> Any:
    """Marks a function that `integrate` and `interpolate` can take.

    Its parameters are annotated with `Sample`, `Domain`, `Field`, or any type of the kernel language.
    """
    return Integrand(func, kernel_options) if func else lambda given: Integrand(given, kernel_options)


def check_names(function: Function, names: Sequence[str], given: Mapping[str, Any], what: str) -> None:
    if unknown := [name for name in given if name not in names]:
        raise ValueError(f"'{function.key}' takes no {what} called '{unknown[0]}'; it takes {list(names)}")
    if missing := [name for name in names if name not in given and name in function._required]:
        raise ValueError(f"'{function.key}' needs the {what} '{missing[0]}'")


def pack_arguments(function: Function, names: Sequence[str], values: Mapping[str, Any]) -> Any:
    """The values for some parameters of a function. A generic parameter takes the type of its value."""
    check_names(function, names, values, "value")
    types = {}
    for name in filter(values.__contains__, names):
        declared = function.parameter_types[name]
        types[name] = type_of_value(values[name]) if declared is None or declared.is_generic else declared
    return filled(view_type(ArgumentsView, {}, types), values)
