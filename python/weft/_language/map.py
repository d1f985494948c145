"""`wp.map`: finding the mapper of a callee. Types, broadcasting and the kernel are the C library's."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from types import BuiltinFunctionType, FunctionType
from typing import Any

from weft import _core
from weft._language.function import Function
from weft._language.kernel import Kernel
from weft._runtime import DeviceLike
from weft._types.classes import language_object
from weft._types.handles import language_name

builtin_mapper = functools.cache(_core.make_mapper)


def _mapper(func: Any) -> object:
    if isinstance(func, Function):
        return vars(func).get("_mapper") or vars(func).setdefault("_mapper", _core.make_mapper(func))
    if isinstance(func, BuiltinFunctionType):
        func = language_object(func.__name__) or func
    if name := language_name(func):
        return builtin_mapper(name)
    if isinstance(func, FunctionType):
        from weft._language.plain import plain_mapper  # most programs never need it

        return plain_mapper(func)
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
    mapper: Any,
    inputs: tuple[Any, ...],
    outputs: tuple[Any, ...] | None = None,
    device: DeviceLike = None,
    block_dim: int = 0,
) -> Any:
    """Indexed and fabric arrays take part through contiguous copies."""
    if not any(isinstance(item, _core.Indirect) for item in (*inputs, *(outputs or ()))):
        return _core.run_map(
            mapper=mapper, inputs=inputs, outputs=outputs, device=device, block_dim=block_dim
        )
    dense = _dense(outputs) if outputs else outputs
    made = _core.run_map(
        mapper=mapper, inputs=_dense(inputs), outputs=dense, device=device, block_dim=block_dim
    )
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
    device: DeviceLike = None,
) -> Any:
    """Applies `func` to each element of `inputs`, which are arrays that broadcast to one shape, and values.

    It gives `out`, or else a new array for each result of `func`, in a list if there are several. With
    `return_kernel` it runs nothing, and gives a kernel that takes the inputs and then the outputs.
    """
    outputs: tuple[Any, ...] | None = None
    if isinstance(out, list | tuple):
        outputs = tuple(out)
    elif out is not None:
        outputs = (out,)
    if return_kernel:
        return _kernel(_mapper(func), inputs, outputs)
    made = run_map(_mapper(func), inputs, outputs, device, block_dim)
    return made if out is None else out
