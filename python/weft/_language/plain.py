"""Lambdas and undecorated Python functions as functions of the kernel language."""

from __future__ import annotations

import ast
import functools
import linecache
from collections.abc import Hashable, Iterator
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, SimpleNamespace
from typing import Any, TypeVar

from weft import _core
from weft._language.function import Function, static
from weft._language.host import Scope, command_lines, source_of
from weft._types.classes import language_object
from weft._types.handles import evaluate_annotation, language_name
from weft._types.scalars import Value
from weft._types.struct import Struct

Path = tuple[str, ...]  # a name and the attributes after it

_PLAIN = int, float, str, type(None), type(NotImplemented), Function, BuiltinFunctionType


@functools.lru_cache(maxsize=4)
def _parse(text: str) -> ast.Module:
    return ast.parse(text)


def _instructions_inside(node: ast.expr, code: CodeType) -> int:
    start, end = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
    places: Any = getattr(code, "co_positions", tuple)()  # Python 3.10 keeps no columns
    return sum(None not in p and start <= (p[0], p[2]) and (p[1], p[3]) <= end for p in places)


def _compiles_to(node: ast.Lambda, code: CodeType) -> bool:
    compiled = compile(ast.Expression(node), code.co_filename, "eval").co_consts
    return any(
        isinstance(made, CodeType)
        and all(
            repr(getattr(made, n)) == repr(getattr(code, n))
            for n in ("co_code", "co_consts", "co_names", "co_varnames")
        )
        for made in compiled
    )


def _definition(func: FunctionType) -> tuple[ast.Lambda | ast.FunctionDef, str]:
    """The syntax tree of a function, and the text of its file."""
    source_of(func)  # says what to do if there is none
    code = func.__code__
    text = "".join(linecache.getlines(code.co_filename, func.__globals__) or command_lines())
    place = f"{code.co_filename}:{code.co_firstlineno}"
    lambdas = []
    for node in ast.walk(_parse(text)):
        if isinstance(node, ast.FunctionDef) and node.name == code.co_name:
            if min([node.lineno, *(d.lineno for d in node.decorator_list)]) == code.co_firstlineno:
                return node, text
        elif isinstance(node, ast.Lambda) and (code.co_name, code.co_firstlineno) == (
            "<lambda>",
            node.lineno,
        ):
            lambdas.append((_instructions_inside(node.body, code), node.col_offset, node))
    if not lambdas:
        raise RuntimeError(f"{place}: '{code.co_name}' is not defined here; has the file changed?")
    inside, _, innermost = max(lambdas)
    if inside or len(lambdas) == 1:
        return innermost, text
    # Python 3.10 keeps no columns, and 3.12 none for a lambda that only returns a constant.
    for *_, node in lambdas:
        if _compiles_to(node, code):
            return node, text
    raise RuntimeError(f"{place}: this Python cannot tell lambdas on one line apart; give each its own")


def _code_with_def(func: FunctionType) -> CodeType:
    """The code of a function. That of a lambda names a file that holds a `def` on the lambda's line."""
    code = func.__code__
    if code.co_name != "<lambda>":
        return code
    node, text = _definition(func)
    assert isinstance(node, ast.Lambda)
    head = "\n" * (node.lineno - 1) + f"def f({ast.unparse(node.args)}): return ("
    body = "\n" * (node.body.lineno - node.lineno) + f"{ast.get_source_segment(text, node.body)})\n"
    name = f"<lambda {node.lineno}:{node.col_offset + 1} of {code.co_filename}>"
    linecache.cache[name] = len(head + body), None, (head + body).splitlines(True), name
    return code.replace(co_filename=name)


def key_of(func: FunctionType) -> str:
    """A function's name. That of a lambda comes from its text, and is the same in every process."""
    if func.__name__ != "<lambda>":
        return func.__name__
    import hashlib

    return "func_" + hashlib.blake2b(ast.dump(_definition(func)[0]).encode(), digest_size=8).hexdigest()


def to_function(func: FunctionType, names: dict[str, Any] | None = None, key: str | None = None) -> Function:
    """A function whose parameters without an annotation are generic. `names` replaces all that it sees."""
    code, scope = _code_with_def(func), Scope(func)
    outer, cells = func.__globals__, func.__closure__
    if names is not None:
        outer = {key: outer[key] for key in ("__name__", "__loader__", "__spec__") if key in outer} | names
        cells = tuple(CellType(names[key]) if key in names else CellType() for key in code.co_freevars)
    made = FunctionType(code, outer, func.__name__.strip("<>"), func.__defaults__, cells)
    made.__kwdefaults__ = func.__kwdefaults__
    made.__annotations__ = dict.fromkeys(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount], Any)
    for name, written in func.__annotations__.items():
        made.__annotations__[name] = evaluate_annotation(written, scope.globals, scope.closure())
    return Function(made, key)


# ---- What a function sees


def _paths_in(node: ast.AST) -> Iterator[Path]:
    attributes: Path = ()
    while isinstance(node, ast.Attribute):
        attributes = node.attr, *attributes
        node = node.value
    if isinstance(node, ast.Name):
        yield node.id, *attributes
    for child in ast.iter_child_nodes(node):
        yield from _paths_in(child)


def _outside_paths(func: FunctionType) -> list[Path]:
    """What a function reads from outside itself, and the overloads that its operators can mean."""
    paths = {path for path in _paths_in(_definition(func)[0]) if path[0] not in func.__code__.co_varnames}
    overloads = {(k,) for k, v in func.__globals__.items() if isinstance(v, Function) and language_object(k)}
    return sorted(paths | overloads)


def _is_final(value: object) -> bool:
    """Whether the compiler uses an object as it is, and does not just take attributes from it."""
    return (
        isinstance(value, _PLAIN) or language_name(value) is not None or _core.type_of(value) is not None
    ) and not isinstance(value, _core.Array)


def _read_paths(func: FunctionType, paths: list[Path]) -> dict[Path, Any] | None:
    """The present value at each path; None if these values do not settle what the function computes."""
    scope, found = Scope(func), {}
    for path in paths:
        value, used = scope.lookup(path[0]), 1
        while not _is_final(value):
            if used == len(path):
                return None
            value, used = getattr(value, path[used], object), used + 1
        if value is static or path[-1] == "static":
            return None
        found[path[:used]] = value
    return found


def _fingerprint(value: Any) -> tuple[type, object]:
    """Equal only for values that compile alike, which 1 and 1.0, or 0.0 and -0.0, do not."""
    if isinstance(value, Value | Struct):
        return type(value), bytes(value)  # type: ignore[arg-type]
    if isinstance(value, float):
        return float, value.hex()
    return type(value), value if type(value).__hash__ is not None else id(value)


def _freeze(found: dict[Path, Any]) -> dict[str, Any]:
    """Names that have the values at these paths for good, and that keep nothing else alive."""
    names: dict[str, Any] = {}
    for (*bases, last), value in found.items():
        owner = names
        for base in bases:
            owner = vars(owner.setdefault(base, SimpleNamespace()))
        if value is not NotImplemented:
            is_data = isinstance(value, Value | Struct)
            owner[last] = type(value).from_buffer_copy(value) if is_data else value
    return names


# ---- Mappers

T = TypeVar("T")

# A lambda is a new object each time, so it is known by its code and the values that it sees.
_MOST_KEPT = 256
_paths: dict[CodeType, list[Path]] = {}
_mappers: dict[Hashable, object] = {}


def _keep(kept: dict[Any, T], key: Hashable, value: T) -> T:
    """Adds to a cache, whose oldest items make room."""
    excess = max(len(kept) + 1 - _MOST_KEPT, 0)
    for oldest in list(kept)[:excess]:
        kept.pop(oldest, None)
    kept[key] = value
    return value


def plain_mapper(func: FunctionType) -> object:
    code = func.__code__
    paths = _paths.get(code)
    if paths is None:
        paths = _keep(_paths, code, _outside_paths(func))
    found = _read_paths(func, paths)
    if found is None:
        return _core.make_mapper(to_function(func))
    seen = *found.values(), *(func.__defaults__ or ()), *(func.__kwdefaults__ or {}).values()
    key = code, *found, *func.__annotations__.values(), *[_fingerprint(value) for value in seen]
    return _mappers.get(key) or _keep(_mappers, key, _core.make_mapper(to_function(func, _freeze(found))))
