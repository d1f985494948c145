"""Lets the class of an argument take over a call, through its `__warp_function__`.

While `config.enable_array_function_overrides` is on, the package's names for these calls are bound to
wrappers. So a program that leaves it off pays nothing.
"""

from __future__ import annotations

import contextvars
import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from typing import Any

from weft import config, utils
from weft._arrays.array import array
from weft._arrays.elements import Elements

Function = Callable[..., Any]

_PACKAGE_CALLS = (
    "launch launch_tiled copy clone empty_like zeros_like ones_like full_like "
    "from_numpy from_dlpack to_dlpack from_torch to_torch"
)
_UTILITY_CALLS = "array_scan array_sum array_inner radix_sort_pairs segmented_sort_pairs runlength_encode"
_ARGUMENT_LISTS = ("inputs", "outputs", "adj_inputs", "adj_outputs")
_DECLINES: Any = vars(Elements)["__warp_function__"].__func__

# Hooks are not asked about the calls that they make, or that a call makes to do its work.
_is_inside_call = contextvars.ContextVar("weft_is_inside_call", default=False)


def _items(value: object, seen: set[int]) -> Iterator[object]:
    """What is in nested plain lists and tuples. Nothing else is iterated, since that could use it up."""
    pending = [value]
    while pending:
        item = pending.pop()
        if type(item) is not list and type(item) is not tuple:
            yield item
        elif id(item) not in seen:
            seen.add(id(item))
            pending.extend(reversed(item))


def _hook_of(cls: type) -> Function | None:
    hook: Function | None = getattr(cls, "__warp_function__", None)
    if hook is None or getattr(hook, "__func__", None) is _DECLINES:
        return None
    if not callable(hook):
        raise TypeError(f"{cls.__name__}.__warp_function__ must be callable or None, but is {hook!r}")
    if inspect.isfunction(inspect.getattr_static(cls, "__warp_function__", None)):
        raise TypeError(f"{cls.__name__}.__warp_function__ must be a @classmethod")
    return hook


def _hooks(arguments: dict[str, Any]) -> list[tuple[type, Function]]:
    """In the order of the parameters, but a class comes before its bases. Classes compare by identity."""
    found: list[tuple[type, Function]] = []
    seen: set[int] = set()
    for name, value in arguments.items():
        for cls in map(type, _items(value, seen) if name in _ARGUMENT_LISTS else [value]):
            hook = None if any(cls is known for known, _ in found) else _hook_of(cls)
            if hook is not None:
                bases = set(map(id, cls.__mro__))
                place = next((i for i, (known, _) in enumerate(found) if id(known) in bases), len(found))
                found.insert(place, (cls, hook))
    return found


def _as_one_call(function: Function) -> Function:
    @functools.wraps(function)
    def whole(*args: Any, **kwargs: Any) -> Any:
        token = _is_inside_call.set(True)
        try:
            return function(*args, **kwargs)
        finally:
            _is_inside_call.reset(token)

    return whole


def _overridable(native: Function) -> Function:
    signature = inspect.signature(native)

    @_as_one_call
    def dispatch(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        hooks = _hooks(signature.bind(*args, **kwargs).arguments)
        classes = tuple(cls for cls, _ in hooks)
        for _, hook in hooks:
            result = hook(wrapper, classes, args, kwargs)
            if result is not NotImplemented:
                return result
        return native(*args, **kwargs)

    # Tools expect `__wrapped__` to have annotations, which a function in C lacks.
    @functools.wraps(native if inspect.isfunction(native) else _as_one_call(native))
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if config.enable_array_function_overrides and not _is_inside_call.get():
            return dispatch(args, kwargs)
        return native(*args, **kwargs)

    return wrapper


@functools.cache
def _wrappers() -> list[tuple[Any, Any]]:
    """Each call, and what stands in for it."""
    natives = [getattr(sys.modules["weft"], name) for name in _PACKAGE_CALLS.split()]
    natives += [getattr(utils, name) for name in _UTILITY_CALLS.split()]
    pairs = [(native, _overridable(native)) for native in natives]
    return [*pairs, (array.__init__, _as_one_call(array.__init__))]


def switch(is_on: bool) -> None:
    """Rebinds the names. One that the program has bound to something else is left alone."""
    pairs = (pair if is_on else pair[::-1] for pair in _wrappers())
    replacements = {id(old): new for old, new in pairs}
    modules = [
        module
        for name, module in list(sys.modules.items())
        if name.partition(".")[0] == "weft" or name == "warp"  # the alias has its own copies of the names
    ]
    for owner in (*modules, array):
        for name, value in list(vars(owner).items()):
            if id(value) in replacements:
                setattr(owner, name, replacements[id(value)])
