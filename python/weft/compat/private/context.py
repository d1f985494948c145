"""`warp._src.context`. Its `runtime` is None until Weft has been started."""

import ctypes
from collections.abc import Callable
from typing import Any

from weft import _core
from weft._language.module import Module as Module
from weft._types.classes import language_object
from weft._types.scalars import Builtin


class _NativeLibrary:
    """Has each builtin as `wp_builtin_NAME_TYPES(*arguments, ctypes.byref(result))`."""

    def __getattr__(self, symbol: str) -> Callable[..., None]:
        name = symbol.removeprefix("wp_builtin_") if symbol.startswith("wp_builtin_") else ""
        while name and not isinstance(language_object(name), Builtin):
            name = name.rpartition("_")[0]
        if not name:
            raise AttributeError(f"Weft has no native function '{symbol}'")
        builtin = language_object(name)

        def call(*arguments: Any) -> None:
            result, target = builtin(*arguments[:-1]), arguments[-1]._obj
            if not isinstance(target, ctypes.Array):
                target.value = getattr(result, "value", result)
            elif ctypes.sizeof(target) == ctypes.sizeof(result):
                ctypes.memmove(target, result, ctypes.sizeof(target))
            else:
                raise TypeError(f"expected room for {type(result).__name__} as the last argument of {symbol}")

        return call


class _Attributes:
    """Stands for an object's `__dict__`, so that `vars(runtime)["tape"] = t` takes effect too."""

    def __init__(self, owner: object) -> None:
        self._owner = owner

    def __getitem__(self, name: str) -> Any:
        return getattr(self._owner, name)

    def __setitem__(self, name: str, value: Any) -> None:
        setattr(self._owner, name, value)


class Runtime:
    __slots__ = ()
    core = _NativeLibrary()

    @property
    def tape(self) -> _core.Tape | None:
        """The tape on which this thread records. Assigning another, or None, suspends it."""
        tape: _core.Tape | None = _core.recording_tape()
        return tape

    @tape.setter
    def tape(self, tape: _core.Tape | None) -> None:
        _core.switch_tape(tape)

    @property
    def __dict__(self) -> Any:  # type: ignore[override]
        return _Attributes(self)


_runtime = Runtime()


def __getattr__(name: str) -> Runtime | None:
    if name != "runtime":
        raise AttributeError(f"Weft has no '_src.context.{name}'")
    return _runtime if _core.has_started() else None
