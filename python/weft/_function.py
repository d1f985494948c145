"""Functions of the kernel language, and the markers that their bodies use."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar

from weft import _core
from weft._host import Scope, evaluate_annotation, source_of
from weft._values import call, type_of

__all__ = ["Function", "constant", "func", "static"]

T = TypeVar("T")


class Function(_core.Function):
    """A function of the kernel language. One that takes no arrays can also be called from Python."""

    def __init__(
        self, func: Callable[..., Any], key: str | None = None, earlier: Function | None = None
    ) -> None:
        if not isinstance(func, FunctionType):
            raise TypeError(f"expected a Python function, but found {func!r}")
        self.func, self.key = func, key or func.__name__
        scope, code = Scope(func), func.__code__
        self.parameter_names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        defaults = dict(
            zip(
                reversed(code.co_varnames[: code.co_argcount]),
                reversed(func.__defaults__ or ()),
                strict=False,
            )
        )
        defaults |= func.__kwdefaults__ or {}
        types = {}
        for name, written in func.__annotations__.items():
            annotation = evaluate_annotation(written, scope.globals, scope.closure())
            types[name] = type_of(annotation)
            if types[name] is None and name != "return":
                place = f"{code.co_filename}:{code.co_firstlineno}"
                raise TypeError(
                    f"{place}: expected a Weft type for '{name}' of '{self.key}', but found {annotation!r}"
                )
        self.parameter_types = {name: types.get(name) for name in self.parameter_names}
        parameters = [(types.get(name), defaults.get(name, NotImplemented)) for name in self.parameter_names]
        super().__init__(
            self.key, source_of(func), code.co_firstlineno, parameters, types.get("return"), earlier, scope
        )
        functools.update_wrapper(self, func, updated=())

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return call(self, *args, **keywords)


def func(f: Callable[..., Any] | None = None, *, name: str | None = None, module: Any = None) -> Any:
    """Marks a function that kernels can call. Definitions with one name in one scope are overloads."""
    nearby = sys._getframe(1).f_locals

    def define(function: Callable[..., Any]) -> Function:
        earlier = nearby.get(getattr(function, "__name__", ""))
        return Function(function, name, earlier if isinstance(earlier, Function) else None)

    return define if f is None else define(f)


def constant(x: T) -> T:
    """Marks a value for use in kernels, which is optional."""
    return x


class _Static:
    """`wp.static(e)`: in a kernel, `e` is evaluated by Python, and its value compiled in."""

    _weft_name_ = "static"

    def __call__(self, expr: T) -> T:
        return expr


static = _Static()
