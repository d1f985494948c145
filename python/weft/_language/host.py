"""What the compiler asks of Python: a function's source, and the meaning of its free names."""

from __future__ import annotations

import _thread
import contextlib
import io
import linecache
import os
import re
import sys
from collections.abc import Callable
from types import CellType, CodeType, FunctionType
from typing import Any

from weft import _core
from weft._shims.unbuilt import Unbuilt
from weft._types.classes import language_object
from weft._types.handles import compiled
from weft._types.scalars import Builtin

_sources: dict[str, tuple[list[str], _core.Source]] = {}
_state = _thread._local()
_DEF = re.compile(r"\s*(?:async\s+)?def\b\s*(\w*)")


def command_lines() -> list[str]:
    """The text given to `python -c`."""
    position = len(sys.orig_argv) - len(sys.argv)
    if sys.argv[:1] != ["-c"] or position < 1:
        return []
    text = sys.orig_argv[position]
    if not sys.orig_argv[position - 1].endswith("c") or text.startswith("-c"):  # joined, as in -c"..."
        text = re.sub(r"^-[A-Za-z]*?c", "", text)
    return io.StringIO(text, newline=None).readlines()


def _without_prose(text: str) -> str:
    """Leaves out comments and strings, in a twentieth of the time that `tokenize` takes to find them."""
    long = [rf"{q * 3}[^{q}\\]*(?:(?:\\[\s\S]|{q}(?!{q}{q}))[^{q}\\]*)*{q * 3}" for q in "'\""]
    short = [rf"{q}[^{q}\\\n]*(?:\\[\s\S][^{q}\\\n]*)*{q}" for q in "'\""]
    return re.sub("|".join(["#.*", *long, *short]), "", text)


def _with_normal_names(lines: list[str]) -> str:
    """Python reads names in the form NFKC, in which the micro sign and the letter mu are one."""
    text = "".join(lines)
    if text.isascii():
        return text
    import tokenize  # both are slow to import, and rarely needed
    import unicodedata

    if unicodedata.is_normalized("NFKC", text) or unicodedata.is_normalized("NFKC", _without_prose(text)):
        return text
    names: list[tokenize.TokenInfo] = []
    with contextlib.suppress(tokenize.TokenError, SyntaxError):  # a notebook cell may hold more than Python
        names.extend(t for t in tokenize.generate_tokens(iter(lines).__next__) if t.type == tokenize.NAME)
    lines = list(lines)
    for _, name, (row, start), (_, end), _ in reversed(names):
        lines[row - 1] = lines[row - 1][:start] + unicodedata.normalize("NFKC", name) + lines[row - 1][end:]
    return "".join(lines)


def _defines(lines: list[str], code: CodeType) -> bool:
    """Whether the first `def` from the function's line on is its own, to judge by its name."""
    if code.co_name == "<lambda>" or not code.co_name.isascii():
        return len(lines) >= code.co_firstlineno
    for i in range(code.co_firstlineno - 1, len(lines)):
        if match := _DEF.match(lines[i]):
            return match[1] in (code.co_name, "")
    return False


def source_of(function: FunctionType) -> _core.Source:
    """The file that defines a function. The compiler finds the end of the definition itself."""
    code = function.__code__
    name = code.co_filename
    linecache.checkcache(name)
    lines = linecache.getlines(name, function.__globals__)
    if lines and not _defines(lines, code):
        raise RuntimeError(
            f"{name}:{code.co_firstlineno}: '{code.co_name}' is not defined here; "
            "if the file has changed, import it again"
        )
    if not lines:
        is_command = name == "<string>" and function.__globals__.get("__name__") == "__main__"
        lines = command_lines() if is_command else []
        if not _defines(lines, code):
            raise RuntimeError(
                f"Python has kept no source for '{function.__name__}', which was defined in {name}; "
                "put it in a file or a notebook cell"
            )
    if name not in _sources or _sources[name][0] is not lines:
        _sources[name] = lines, _core.Source(os.fsencode(name), _with_normal_names(lines))
    return _sources[name][1]


def _in_language(found: Any, spelled: str = "") -> Any:
    """Python's functions stand for the builtin of their name, as `abs`, `math.sin` and `np.abs` do."""
    is_function = callable(found) and not isinstance(found, type | _core.Function | Builtin)
    if is_function or found is range or found is reversed or found is type:
        builtin = language_object(str(getattr(found, "__name__", ""))) or language_object(spelled)
        return builtin if isinstance(builtin, Builtin) else found
    return found


class _Variable:
    """A vector, matrix, tuple or local array of the kernel, of which `wp.static` can know only the length."""

    def __init__(self, length: int) -> None:
        self._length = length

    def __len__(self) -> int:
        return self._length

    def __bool__(self) -> bool:
        raise TypeError("the value of this variable is not known while compiling")


def _contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # not assigned yet
        return NotImplemented


class Scope:
    """The names that a function sees. NotImplemented stands for an undefined one."""

    def __init__(self, function: FunctionType, on_use: Callable[[object], None] = lambda _: None) -> None:
        self.on_use = on_use
        self.globals = function.__globals__
        self.cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))

    def closure(self) -> dict[str, Any]:
        values = {name: _contents(cell) for name, cell in self.cells.items()}
        return {name: value for name, value in values.items() if value is not NotImplemented}

    def _answer(self, found: Any, spelled: str = "") -> Any:
        self.on_use(found)
        if isinstance(found, Unbuilt):
            raise NotImplementedError(found.reason)
        return _in_language(found, spelled)

    def lookup(self, name: str) -> Any:
        if name in self.cells:
            return self._answer(_contents(self.cells[name]))
        return self._answer(self.globals.get(name, NotImplemented))

    def attribute(self, base: Any, name: str) -> Any:
        if name.isdigit():
            has_item = isinstance(base, tuple | list) and int(name) < len(base)
            return self._answer(base[int(name)]) if has_item else NotImplemented
        return self._answer(getattr(base, name, NotImplemented), name)

    def evaluate(self, expression: str, constants: dict[str, Any], lengths: dict[str, int]) -> Any:
        variables = constants | {name: _Variable(length) for name, length in lengths.items()}
        outer, _state.is_evaluating = is_evaluating(), True
        try:
            return self._answer(eval(compiled(f"({expression})"), self.globals | self.closure() | variables))
        finally:
            _state.is_evaluating = outer


def is_evaluating() -> bool:
    """Whether this thread is inside `wp.static`."""
    return getattr(_state, "is_evaluating", False)
