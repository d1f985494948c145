"""Functions of the kernel language, and the markers that their bodies use."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from types import FunctionType
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    ParamSpec,
    TypeAlias,
    TypeVar,
    cast,
    get_args,
    get_origin,
    overload,
)

from weft import _core
from weft._errors import KernelTypeError
from weft._language.host import Scope, source_of
from weft._language.module import mark_all_modified, module_of
from weft._shims.unbuilt import Unbuilt, unless_unbuilt
from weft._types.annotation import ArrayAnnotation, LocalArrayAnnotation
from weft._types.classes import class_of
from weft._types.handles import ANY, evaluate_annotation, require_type, type_of
from weft._types.scalars import Builtin, call

T = TypeVar("T")
P = ParamSpec("P")
Snippets = tuple[str | None, str | None, str | None]  # forward, adjoint and replay


class Reference:
    """`wp.ref[T]`: a parameter that stands for the caller's variable or array element."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = self.value_type = class_of(require_type(dtype))

    def __class_getitem__(cls, dtype: Any) -> Reference:
        return cls(dtype)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Reference) and other.dtype is self.dtype

    def __hash__(self) -> int:
        return hash(self.dtype)

    def __repr__(self) -> str:
        return f"wp.ref[{require_type(self.dtype).name}]"


if TYPE_CHECKING:  # to which `ref[T]` is T
    ref: TypeAlias = Annotated[T, "by reference"]
else:
    ref = Reference


def _read_annotation(annotation: Any) -> tuple[Any, int]:
    """A type, a tuple of types or None, and how it is passed."""
    if isinstance(annotation, ArrayAnnotation):  # the most common by far
        return type_of(annotation), _core.BY_VALUE
    origin = get_origin(annotation) or annotation
    if origin is tuple:
        items = get_args(annotation)
        is_fixed = items and ... not in items
        return tuple(type_of(item) or ANY for item in items) if is_fixed else ANY, _core.BY_VALUE
    if isinstance(annotation, Reference):
        return type_of(annotation.dtype), _core.BY_REFERENCE
    if annotation is Function or origin is Callable:
        return type_of(Any), _core.AS_FUNCTION
    return type_of(annotation), _core.BY_VALUE


def _defaults_of(func: FunctionType) -> dict[str, Any]:
    positional = func.__code__.co_varnames[: func.__code__.co_argcount]
    last_ones = zip(reversed(positional), reversed(func.__defaults__ or ()), strict=False)
    return dict(last_ones) | (func.__kwdefaults__ or {})


class Function(_core.Function):
    """A function of the kernel language. It can also be called from Python."""

    def __init__(
        self,
        func: Callable[..., Any],
        key: str | None = None,
        earlier: Function | None = None,
        snippets: Snippets = (None, None, None),
        module: Any = None,
    ) -> None:
        if not isinstance(func, FunctionType):
            raise TypeError(f"expected a Python function, but found {func!r}")
        self.func, self.key = func, key or func.__name__
        self.module = module_of(func, self.key, module)
        self._earlier = earlier
        scope, code = Scope(func, self.module.note_use), func.__code__
        self.parameter_names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        defaults = _defaults_of(func)
        self._required = set(self.parameter_names) - defaults.keys()

        # Each of these has the annotated parameters, and "return".
        annotations: dict[str, Any] = {}
        types: dict[str, Any] = {}
        passing: dict[str, int] = {}
        closure = scope.closure()
        for name, written in func.__annotations__.items():
            annotations[name] = evaluate_annotation(written, scope.globals, closure)
            types[name], passing[name] = _read_annotation(annotations[name])
            if types[name] is None and name != "return":
                raise KernelTypeError(
                    f"{code.co_filename}:{code.co_firstlineno}: expected a Weft type for '{name}' "
                    f"of '{self.key}', but found {annotations[name]!r}"
                )
        self.input_types = {name: given for name, given in annotations.items() if name != "return"}
        self._annotations = {
            name: Function if passing[name] == _core.AS_FUNCTION else t for name, t in types.items()
        }
        self.parameter_types: dict[str, _core.Type | None] = {
            name: ANY if isinstance(types.get(name), tuple) else types.get(name)
            for name in self.parameter_names
        }
        self.is_generic = any(t is not None and t.is_generic for t in self.parameter_types.values())
        snippet, adjoint_snippet, replay_snippet = snippets
        self._runs_in_python = snippet is None and _core.BY_REFERENCE not in passing.values()

        parameters: list[_core._Parameter] = [
            {
                "type": types.get(name),
                "default": defaults.get(name, NotImplemented),
                "passing": passing.get(name, _core.BY_VALUE),
            }
            for name in self.parameter_names
        ]
        super().__init__(
            name=self.key,
            source=source_of(func),
            line=code.co_firstlineno,
            parameters=tuple(parameters),
            result=types.get("return"),
            result_is_local=isinstance(annotations.get("return"), LocalArrayAnnotation),
            overloads=earlier,
            scope=scope,
            snippet=snippet,
            adjoint_snippet=adjoint_snippet,
            replay_snippet=replay_snippet,
        )
        functools.update_wrapper(self, func, updated=())

    def __reduce__(self) -> str:
        """By its name, as a Python function. A copy is the function itself."""
        return self.func.__qualname__

    def _takes(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> bool:
        given = dict(zip(self.parameter_names, args, strict=False)) | keywords
        if (
            len(given) != len(args) + len(keywords)
            or not self._required <= given.keys() <= self.parameter_types.keys()
        ):
            return False
        return all(_fits(self._annotations.get(name, ANY), x) for name, x in given.items())

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        """Python runs the overload whose types fit. Any other call is the compiler's to resolve."""
        fitting, each = [], cast(Function | None, self)
        while each:
            if each._runs_in_python and each._takes(args, keywords):
                fitting.append(each)
            each = each._earlier
        if not fitting:
            return call(self, *args, **keywords)
        return min(fitting, key=lambda each: each.is_generic).func(*args, **keywords)


def _fits(annotation: Any, value: Any) -> bool:
    if annotation is Function:
        return isinstance(value, Function | Builtin | grad)
    if isinstance(annotation, tuple):
        return (
            isinstance(value, tuple) and len(value) == len(annotation) and all(map(_fits, annotation, value))
        )
    if annotation is ANY:
        return True
    for plain in (bool, int, float):
        if isinstance(value, plain):
            return _core.type_matches(annotation, plain)
    return _core.type_matches(annotation, value)


def _function_decorator(
    name: str | None, module: Any, snippets: Snippets = (None, None, None), inline: bool | None = None
) -> Callable[[Callable[..., Any]], Function]:
    nearby = sys._getframe(2).f_locals

    def define(function: Callable[..., Any]) -> Function:
        earlier = nearby.get(getattr(function, "__name__", ""))
        earlier = earlier if isinstance(earlier, Function) else None
        made = Function(function, name, earlier, snippets, module)
        if inline is not None:
            made._set_inline(inline)
        made.module.note_definition()
        return made

    return lambda function: unless_unbuilt(function, lambda: define(function))


@overload
def func(
    f: Callable[P, T], *, name: str | None = None, module: Any = None, inline: bool | None = None
) -> Callable[P, T]: ...
@overload
def func(
    *, name: str | None = None, module: Any = None, inline: bool | None = None
) -> Callable[[Callable[P, T]], Callable[P, T]]: ...
def func(
    f: Callable[..., Any] | None = None,
    *,
    name: str | None = None,
    module: Any = None,
    inline: bool | None = None,
) -> Any:
    """Marks a function that kernels can call. Definitions with one name in one scope are overloads.

    `inline` asks for its calls to be inlined, or to stay calls. By default Weft decides by their cost.
    """
    if inline is not None and not isinstance(inline, bool):
        raise TypeError(f"expected True, False or None for inline, but found {inline!r}")
    define = _function_decorator(name, module, inline=inline)
    return define if f is None else define(f)


def func_native(
    snippet: str, adj_snippet: str | None = None, replay_snippet: str | None = None
) -> Callable[[Callable[..., Any]], Function]:
    """Marks a function whose body is `snippet`, in C or CUDA, and whose adjoint is `adj_snippet`."""
    if not isinstance(snippet, str):
        raise TypeError(f"expected the text of a snippet, but found {snippet!r}")
    return _function_decorator(None, None, (snippet, adj_snippet, replay_snippet))


def _rule_decorator(function: Callable[..., Any], kind: int) -> Callable[[T], T]:
    if isinstance(function, Unbuilt):
        return lambda rule: rule
    if not isinstance(function, Function):
        raise KernelTypeError(
            f"expected a function marked with @wp.func to give a rule to, but found {function!r}"
        )

    def give(rule: T) -> T:
        function._set_rule(kind, Function(cast(Any, rule)))
        mark_all_modified()
        return rule

    return give


def func_grad(forward_fn: Callable[..., Any]) -> Callable[[T], T]:
    """Marks the adjoint of a function, which takes its arguments and the adjoints of its results."""
    return _rule_decorator(forward_fn, _core.RULE_ADJOINT)


def func_replay(forward_fn: Callable[..., Any]) -> Callable[[T], T]:
    """Marks what gives a function's results again when a derivative needs them."""
    return _rule_decorator(forward_fn, _core.RULE_REPLAY)


def func_tangent(forward_fn: Callable[..., Any]) -> Callable[[T], T]:
    """Marks the tangent of a function, which takes its arguments, its results and the arguments' tangents."""
    return _rule_decorator(forward_fn, _core.RULE_TANGENT)


class grad:
    """`wp.grad(f)` takes the arguments of `f`, and gives the gradient of its result by each."""

    _weft_name_ = "grad"

    def __init__(self, func: Callable[..., Any]) -> None:
        if not isinstance(func, Function | Builtin | grad):
            raise TypeError(f"expected a builtin or a function marked with @wp.func, but found {func!r}")
        self._weft_gradient_of_ = self.func = func

    def __call__(self, *args: Any) -> Any:
        return call(self, *args)


def constant(x: T) -> T:
    """Marks a value for use in kernels, which is optional."""
    if not isinstance(x, int | float | str) and (isinstance(x, type | _core.Array) or type_of(x) is None):
        raise TypeError(f"expected a number, a vector, a matrix or a struct as a constant, but found {x!r}")
    return x


class _Static:
    """`wp.static(e)`: in a kernel, `e` is evaluated by Python, and its value compiled in."""

    _weft_name_ = "static"

    def __call__(self, expr: T) -> T:
        return expr


static = _Static()
