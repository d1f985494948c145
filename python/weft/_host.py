"""What the compiler asks of Python: a function's source, and the meaning of its free names."""

from __future__ import annotations

import _thread
import contextlib
import linecache
import os
import sys
from collections.abc import Mapping
from types import BuiltinFunctionType, FunctionType
from typing import Any

from weft import _core
from weft._values import language_object

_sources: dict[str, tuple[list[str], _core.Source]] = {}
_state = _thread._local()


def _command_lines() -> list[str]:
    """The text given to `python -c`."""
    position = len(sys.orig_argv) - len(sys.argv)
    return sys.orig_argv[position].splitlines(True) if sys.argv[:1] == ["-c"] and position > 0 else []


def source_of(function: FunctionType) -> _core.Source:
    """The file that defines a function. The compiler finds the end of the definition itself."""
    name = function.__code__.co_filename
    linecache.checkcache(name)
    lines = linecache.getlines(name, function.__globals__)
    if not lines and name == "<string>" and function.__globals__.get("__name__") == "__main__":
        lines = _command_lines()
    if len(lines) < function.__code__.co_firstlineno:
        raise RuntimeError(
            f"Python has kept no source for '{function.__name__}', which was defined in {name}; "
            "put it in a file or a notebook cell"
        )
    if name not in _sources or _sources[name][0] is not lines:
        _sources[name] = lines, _core.Source(os.fsencode(name), "".join(lines))
    return _sources[name][1]


def evaluate_annotation(annotation: Any, outer: dict[str, Any], nearby: Mapping[str, Any]) -> Any:
    """An annotation, which `from __future__ import annotations` leaves as text."""
    while isinstance(annotation, str):
        annotation = eval(annotation, outer, nearby)
    return annotation


def _in_language(found: Any) -> Any:
    """Python's own functions stand for the builtin of their name, as `abs` and `math.sin` do."""
    if isinstance(found, BuiltinFunctionType) or found is range or found is reversed or found is type:
        return language_object(found.__name__) or found
    return found


class _Variable:
    """A vector or matrix of the kernel, of which `wp.static` can know only the length."""

    def __init__(self, handle: _core.Type) -> None:
        self.handle = handle

    def __len__(self) -> int:
        return self.handle.rows

    def __bool__(self) -> bool:
        raise TypeError("the value of this variable is not known while compiling")


class Scope:
    """The names that a function sees. NotImplemented stands for an undefined one."""

    def __init__(self, function: FunctionType) -> None:
        self.globals = function.__globals__
        self.cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))

    def closure(self) -> dict[str, Any]:
        values = {}
        for name, cell in self.cells.items():
            with contextlib.suppress(ValueError):  # not assigned yet
                values[name] = cell.cell_contents
        return values

    def lookup(self, name: str) -> Any:
        if name in self.cells:
            return _in_language(self.closure().get(name, NotImplemented))
        return _in_language(self.globals.get(name, NotImplemented))

    def attribute(self, base: Any, name: str) -> Any:
        return _in_language(getattr(base, name, NotImplemented))

    def evaluate(self, expression: str, variables: dict[str, Any]) -> Any:
        variables = {name: _Variable(v) if isinstance(v, _core.Type) else v for name, v in variables.items()}
        outer, _state.is_evaluating = is_evaluating(), True
        try:
            return _in_language(eval(f"({expression})", self.globals | self.closure() | variables))
        finally:
            _state.is_evaluating = outer


def is_evaluating() -> bool:
    """Whether this thread is inside `wp.static`."""
    return getattr(_state, "is_evaluating", False)


def find_nvrtc_wheels() -> None:
    """Tells the library where NVIDIA's wheels keep NVRTC."""
    for root in sys.path:
        if os.path.isdir(os.path.join(root, "nvidia")):
            for part in ("cu13", "cuda_nvrtc"):
                _core.add_library_path(os.path.join(root, "nvidia", part, "lib"))
