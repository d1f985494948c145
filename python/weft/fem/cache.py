"""Definitions that are made once for each key, and temporary arrays."""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable, Mapping
from typing import Any, cast

from weft import _core
from weft._arrays.array import array, options_like
from weft._arrays.data import Shape
from weft._language.function import Function
from weft._language.kernel import Kernel
from weft._runtime import DeviceLike
from weft._types.handles import evaluate_annotation, type_of
from weft._types.struct import struct

__all__ = [
    "Temporary",
    "TemporaryStore",
    "borrow_temporary",
    "borrow_temporary_like",
    "dynamic_func",
    "dynamic_kernel",
    "dynamic_struct",
    "set_default_temporary_store",
]

# ---- Definitions

_definitions: dict[Hashable, Any] = {}


def _once(make: Callable[[Any], Any], key: Hashable, by_types: bool) -> Callable[[Any], Any]:
    """A decorator that calls `make` the first time that it meets a definition with this key."""

    def define(given: Any) -> Any:
        scope = sys._getframe(1)

        def annotations() -> dict[str, Any]:
            written = given.__annotations__.items()
            return {name: evaluate_annotation(a, scope.f_globals, scope.f_locals) for name, a in written}

        place = given.__module__, given.__qualname__, getattr(given, "__code__", None)
        types = tuple(type_of(a) or a for a in annotations().values()) if by_types else ()
        made = _definitions.get((place, key, types))
        if made is None:
            given.__annotations__ = annotations()  # as text, they can name locals that no closure holds
            made = _definitions.setdefault((place, key, types), make(given))
        return made

    return define


def dynamic_func(
    suffix: Hashable, code_transformers: Any = None, allow_overloads: bool = False
) -> Callable[[Any], Any]:
    """As `@wp.func`, but a definition that runs again with an equal `suffix` gives the earlier function.

    So `suffix` has to tell apart all that the function captures, but for its annotations if
    `allow_overloads` is set.
    """
    if code_transformers:
        raise NotImplementedError(
            "Weft compiles source text, and cannot apply code_transformers to a syntax tree"
        )
    return _once(Function, suffix, allow_overloads)


def dynamic_kernel(
    suffix: Hashable, kernel_options: Mapping[str, Any] | None = None, allow_overloads: bool = False
) -> Callable[[Any], Any]:
    """As `dynamic_func`, for a kernel. It has a module of its own, with `kernel_options`."""
    options = dict(kernel_options or {})
    key = suffix, repr(sorted(options.items()))
    return _once(lambda given: Kernel(given, module="unique", options=options), key, allow_overloads)


def dynamic_struct(suffix: Hashable) -> Callable[[Any], Any]:
    """As `dynamic_func`, for a struct. The types of its fields always count."""
    return _once(struct, suffix, by_types=True)


# ---- Temporaries
#
# A temporary is an array like any other. The allocators pool memory in stream order, and an array's memory
# goes back to them when no variable, queued work, graph or tape holds it. A second pool here could only hand
# out memory that one of those still needs.


class Temporary(array):
    """An array from `borrow_temporary`. Its memory is used again once nothing holds it."""

    def release(self) -> None:
        """Has no effect: the array stays valid as long as anything holds it."""

    def detach(self) -> Temporary:
        """The array itself."""
        return self


class TemporaryStore:
    """Stands for a pool of temporaries. All stores draw on the device's own pool, and hold no memory."""

    def borrow(
        self,
        shape: Shape,
        dtype: Any,
        pinned: bool = False,
        device: DeviceLike = None,
        requires_grad: bool = False,
    ) -> Temporary:
        """As `borrow_temporary`."""
        return borrow_temporary(self, shape, dtype, pinned, requires_grad, device)

    def clear(self) -> None:
        """Has no effect."""


def _check_store(store: object) -> None:
    if not isinstance(store, TemporaryStore | None):
        raise TypeError(f"expected a TemporaryStore or None, but found {store!r}")


def set_default_temporary_store(temporary_store: TemporaryStore | None) -> None:
    """Has no effect, since temporaries are pooled with or without a store."""
    _check_store(temporary_store)


def borrow_temporary(
    temporary_store: TemporaryStore | None,
    shape: Shape,
    dtype: Any,
    pinned: bool = False,
    requires_grad: bool = False,
    device: DeviceLike = None,
) -> Temporary:
    """An array whose values are not set. Its gradient, if it has one, is zero."""
    _check_store(temporary_store)
    made = _core.empty(shape, dtype, device, pinned=pinned, requires_grad=requires_grad)
    made.__class__ = Temporary
    return cast(Temporary, made)


def borrow_temporary_like(array: array, temporary_store: TemporaryStore | None) -> Temporary:
    """A temporary with the shape, type, device and options of `array`."""
    return borrow_temporary(temporary_store, array.shape, **options_like(array, None, None, None))
