"""Finds what a builtin takes and gives, by having the compiler lower calls of it with sample types.

The listing cannot say: a result's type follows from a builtin's body, and a rule has no annotations.
"""

import itertools
import linecache
from typing import Any

import weft as wp
from weft import _core
from weft._types.classes import class_of
from weft._types.handles import require_type

Type = _core.Type
# The types of a call's arguments, and of its results.
Call = tuple[tuple[Type, ...], tuple[Type, ...]]

_MATRICES = ((2, 2), (2, 3), (3, 2), (3, 3), (4, 4))
_SAMPLES = [wp.quat, wp.transform, wp.array[wp.vec3]]
for _scalar in (float, int):
    _SAMPLES += [_scalar, wp.array[_scalar], *(wp.types.vector(n, _scalar) for n in (2, 3, 6))]
    _SAMPLES += [wp.types.matrix(shape, _scalar) for shape in _MATRICES]
_FEW_SAMPLES = [float, int, wp.vec3, wp.vec2i, wp.mat33, wp.array[float]]  # for `Any`
_DTYPES = {"texture_sample": [float, wp.vec2, wp.vec4]}  # where too few of those compile

# The ways to use a call. Each passes `note` the types of the results.
_STATEMENT = "{call}"
_VALUE = "r = {call}; t = type(r); wp.static(note(t))"
_TUPLE = "r = {call}\n    for i in range(len(r)):\n        t = type(r[i]); wp.static(note(t))"


def _lower(body: str, arguments: tuple[Type, ...]) -> tuple[Type, ...] | None:
    """The types that a kernel notes, whose parameters are x0, x1...; None if the compiler refuses it."""
    noted: list[Any] = []
    names: dict[str, Any] = {f"T{i}": each for i, each in enumerate(arguments)}
    names |= {"__name__": "probes", "wp": wp, "note": lambda t: noted.append(t) or 0}
    text = f"def probe({', '.join(f'x{i}: T{i}' for i in range(len(arguments)))}):\n    {body}\n"
    linecache.cache["<probe>"] = len(text), None, text.splitlines(True), "<probe>"
    exec(compile(text, "<probe>", "exec"), names)
    try:
        wp.Kernel(names["probe"])._hash()
    except (wp.WarpCodegenError, wp.WarpCodegenValueError):
        return None
    return tuple(map(require_type, noted))


def _samples(name: str, pattern: Type) -> list[Type]:
    if not pattern.is_generic:
        return [pattern]
    chosen = _DTYPES.get(name, _FEW_SAMPLES) if class_of(pattern) is Any else _SAMPLES
    return [each for each in map(require_type, chosen) if _core.type_matches(pattern, each)]


def accepted_calls(name: str, patterns: dict[str, Type]) -> list[Call]:
    """The calls with sample types that compile. A parameter named `dtype` is given the type itself."""
    given = (f"T{i}" if parameter == "dtype" else f"x{i}" for i, parameter in enumerate(patterns))
    call = f"wp.{name}({', '.join(given)})"
    calls = []
    for arguments in itertools.product(*(_samples(name, pattern) for pattern in patterns.values())):
        if _lower(_STATEMENT.format(call=call), arguments) is not None:
            results = _lower(_VALUE.format(call=call), arguments)
            calls.append((arguments, results or _lower(_TUPLE.format(call=call), arguments) or ()))
    return calls


def can_loop_over(struct: Type) -> bool:
    return _lower("for _ in x0:\n        pass", (struct,)) is not None
