"""`wp.map`: finding the mapper of a callee. Types, broadcasting and the kernel are the C library's."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from types import BuiltinFunctionType, CodeType, FunctionType
from typing import Any, TypeVar

from weft import _core
from weft._function import Function
from weft._kernel import Kernel
from weft._plain import Path, fingerprint, freeze, outside_paths, read_paths, to_function
from weft._values import language_object

__all__ = ["map"]

T = TypeVar("T")

# A lambda is a new object each time, so it is known by its code and the values that it sees.
_MOST_KEPT = 256
_paths: dict[CodeType, list[Path]] = {}
_mappers: dict[Hashable, object] = {}

builtin_mapper = functools.cache(_core.make_mapper)


def _keep(kept: dict[Any, T], key: Hashable, value: T) -> T:
    for oldest in list(kept)[: 1 - _MOST_KEPT]:
        kept.pop(oldest, None)
    kept[key] = value
    return value


def _plain_mapper(func: FunctionType) -> object:
    code = func.__code__
    paths = _paths.get(code)
    found = read_paths(func, _keep(_paths, code, outside_paths(func)) if paths is None else paths)
    if found is None:
        return _core.make_mapper(to_function(func))
    seen = *found.values(), *(func.__defaults__ or ()), *(func.__kwdefaults__ or {}).values()
    key = code, *found, *func.__annotations__.values(), *[fingerprint(value) for value in seen]
    return _mappers.get(key) or _keep(_mappers, key, _core.make_mapper(to_function(func, freeze(found))))


def _mapper(func: Any) -> object:
    if isinstance(func, Function):
        return vars(func).get("_mapper") or vars(func).setdefault("_mapper", _core.make_mapper(func))
    if isinstance(func, BuiltinFunctionType):
        func = language_object(func.__name__) or func
    if name := getattr(func, "_weft_name_", None):
        return builtin_mapper(name)
    if isinstance(func, FunctionType):
        return _plain_mapper(func)
    if isinstance(func, type) and (handle := _core.type_of(func)):
        return builtin_mapper(handle)
    raise TypeError(f"expected a builtin, a type, a function or a lambda to map, but found {func!r}")


def _mapped() -> None:
    """Applies a function to each element. The arguments are the inputs, then the outputs."""


def _kernel(mapper: object, inputs: tuple[Any, ...], outputs: tuple[Any, ...] | None) -> Kernel:
    function = Function.__new__(Function)
    function.key, types = _core.define_map(mapper, inputs, outputs, function)
    function.parameter_names, function.parameter_types = tuple(types), dict(types)
    kernel = Kernel(_mapped, function.key, module="unique")
    kernel._function = function
    return kernel


def run_map(
    mapper: Any, inputs: tuple[Any, ...], outputs: tuple[Any, ...] | None = None, *options: Any
) -> Any:
    """Indexed and fabric arrays take part through contiguous copies."""
    if not any(isinstance(item, _core.Indirect) for item in (*inputs, *(outputs or ()))):
        return _core.run_map(mapper, inputs, outputs, *options)
    dense = _dense(outputs) if outputs else outputs
    made = _core.run_map(mapper, _dense(inputs), dense, *options)
    for output, result in zip(outputs or (), dense or (), strict=True):
        if output is not result:
            _core.copy(output, result)
    return made


def _dense(items: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(item.contiguous() if isinstance(item, _core.Indirect) else item for item in items)


def map(
    func: Callable[..., Any],
    *inputs: Any,
    out: _core.Array | Sequence[_core.Array] | None = None,
    return_kernel: bool = False,
    block_dim: int = 0,
    device: _core.Device | str | None = None,
) -> Any:
    """Applies `func` to each element of `inputs`, which are arrays that broadcast to one shape, and values.

    It gives `out`, or else a new array for each result of `func`, in a list if there are several. With
    `return_kernel` it runs nothing, and gives a kernel that takes the inputs and then the outputs.
    """
    outputs = None if out is None else tuple(out) if isinstance(out, (list, tuple)) else (out,)
    if return_kernel:
        return _kernel(_mapper(func), inputs, outputs)
    made = run_map(_mapper(func), inputs, outputs, device, block_dim)
    return made if out is None else out
