"""The stubs of the builtins, for editors and type checkers."""

import ast
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from builtin_listing import Form, Listing
from builtin_probes import Call, Type, accepted_calls, can_loop_over

import weft as wp
from weft import _core
from weft._types.classes import class_of

HEAD = """\
# mypy: disable-error-code="overload-cannot-match, overload-overlap"

import builtins
from collections.abc import Iterator
from typing import Any, Literal, TypeAlias, TypeVar, overload

from weft._arrays.array import array
from weft._geometry.texture import Texture1D, Texture2D, Texture3D
from weft._shapes import Matrix, Quaternion, Transform, Vector

_T = TypeVar("_T")
_S = TypeVar("_S", bound=float)
_N = TypeVar("_N")
_M = TypeVar("_M")
_K = TypeVar("_K")
"""

# What the listing and the probes cannot show: rules that bind their own arguments, or that take a constant.
# `tid` gives as many indices as are unpacked. Rules that are not here take anything.
WRITTEN = {
    "tid": "() -> Any",
    "block_dim": "() -> int",
    "print": "(value: object, /) -> None",
    "printf": "(format: str, /, *arguments: object) -> None",
    "identity": "(n: int, dtype: builtins.type[_S]) -> Matrix[_S, Any, Any]",
    "range": "(start: int, end: int = ..., step: int = ...) -> builtins.range",
    "slice": "(start: int | None, stop: int | None = ..., step: int | None = ...) -> builtins.slice",
    "reversed": "(range: builtins.range) -> builtins.range",
    "type": "(a: Any) -> Any",
    "vector": "(*components: Any, **keywords: Any) -> Vector[Any, Any]",
    "matrix": "(*components: Any, **keywords: Any) -> Matrix[Any, Any, Any]",
    "matrix_from_rows": "(*rows: Vector[_S, _N]) -> Matrix[_S, Any, _N]",
    "matrix_from_cols": "(*columns: Vector[_S, _N]) -> Matrix[_S, _N, Any]",
    "quaternion": "(*components: Any, **keywords: Any) -> Quaternion",
    "transformation": "(*components: Any, **keywords: Any) -> Transform",
}

# What varies between the calls that compiled, with its value in each: a whole type, a scalar or a size.
Feature = tuple[str, tuple[Any, ...]]
VARIABLES = {"type": ["_T"], "scalar": ["_S"], "size": ["_N", "_M", "_K"]}


def python_number(scalar: Type) -> str:
    return str(class_of(scalar)._python.__name__)


def spelled_out(handle: Type) -> str:
    """A concrete type, in the terms of Python and `_shapes.pyi`."""
    if handle.kind == "scalar":
        return f"builtins.{python_number(handle)}"
    if handle.kind not in ("vector", "matrix"):
        return handle.kind.capitalize()
    sizes = (handle.rows, handle.columns)[: 1 + (handle.kind == "matrix")]
    literals = ", ".join(f"Literal[{size}]" for size in sizes)
    return f"{handle.kind.capitalize()}[{python_number(handle.scalar)}, {literals}]"


def annotation(handle: Type) -> str:
    """A concrete type, by its usual name if it has one."""
    if handle.kind == "array":
        return "array"
    if handle.name == "Mesh":  # `wp.Mesh` is the Python class, whose attributes are not the struct's
        return "Any"
    if handle.name in ("float32", "int32"):
        return python_number(handle)
    names = (handle.name.removesuffix("f"), handle.name)
    return next((name for name in names if _core.language_lookup(name) is handle), None) or spelled_out(
        handle
    )


def template(types: Sequence[Type]) -> list[str | Feature]:
    """The pieces of an annotation that covers `types`."""
    kind = types[0].kind
    if len(set(types)) == 1 or all(each.kind == "array" for each in types):
        return [annotation(types[0])]
    if any(each.kind != kind for each in types):
        return [("type", tuple(types))]
    if kind not in ("scalar", "vector", "matrix"):
        return [kind.capitalize()]
    scalars = tuple(python_number(each.scalar) for each in types)
    pieces: list[str | Feature] = [scalars[0] if len(set(scalars)) == 1 else ("scalar", scalars)]
    if kind == "scalar":
        return pieces
    for axis in ("rows", "columns")[: 1 + (kind == "matrix")]:
        sizes = tuple(getattr(each, axis) for each in types)
        pieces += [", ", f"Literal[{sizes[0]}]" if len(set(sizes)) == 1 else ("size", sizes)]
    return [f"{kind.capitalize()}[", *pieces, "]"]


def annotations(calls: list[Call]) -> tuple[list[str], str]:
    """Those of the parameters and of the result. Features that agree in all calls share a variable."""
    parameters = [template(types) for types in zip(*(arguments for arguments, _ in calls), strict=True)]
    results = [template(types) for types in zip(*(results for _, results in calls), strict=True)]
    given = [piece for pieces in parameters for piece in pieces if isinstance(piece, tuple)]
    counts = Counter(piece for pieces in parameters + results for piece in pieces)
    unused = {sort: iter(names) for sort, names in VARIABLES.items()}
    names = {feature: next(unused[feature[0]]) for feature in dict.fromkeys(given) if counts[feature] > 1}

    def text(pieces: list[str | Feature]) -> str:
        return "".join(piece if isinstance(piece, str) else names.get(piece, "Any") for piece in pieces)

    items = list(map(text, results))
    return list(map(text, parameters)), f"tuple[{', '.join(items)}]" if items[1:] else "".join(
        items
    ) or "None"


def atomic_signatures(name: str) -> list[str]:
    values = "compare: Any, value: Any" if name == "atomic_cas" else "value: Any"
    indices = ("".join(f"{index}: Any, " for index in "ijkl"[:rank]) for rank in (1, 2, 3, 4))
    return [f"(arr: Any, {each}{values}) -> Any" for each in indices]


def signatures(name: str, form: Form) -> list[str]:
    if name.startswith("atomic_"):
        return atomic_signatures(name)
    if name in WRITTEN or form.parameters is None:
        return [WRITTEN.get(name, "(*args: Any, **keywords: Any) -> Any")]
    if "tile" in name:  # shapes are values, which types cannot follow
        parameters = (f"{each.name}: Any" + " = ..." * bool(each.default) for each in form.parameters)
        return [f"({', '.join(parameters)}) -> Any"]
    calls = accepted_calls(name, {each.name: each.pattern for each in form.parameters})
    if not calls:
        raise RuntimeError(f"no sample types fit {name}{form.text}; add some, or add it to WRITTEN")
    types, result = annotations(calls)
    parameters = []
    for each, written in zip(form.parameters, types, strict=True):
        written = f"builtins.type[{written}]" if each.name == "dtype" else written
        default = each.default if is_literal(each.default) else "..."
        parameters.append(f"{each.name}: {written}" + (f" = {default}" if each.default else ""))
    return [f"({', '.join(parameters)}) -> {result}"]


def is_literal(text: str) -> bool:
    try:
        ast.literal_eval(text)
    except (SyntaxError, ValueError):
        return False
    return True


def function_stub(name: str, forms: list[Form]) -> list[str]:
    """Checkers take the first overload that fits, so the vaguest come last."""
    overloads: dict[str, list[str]] = {}
    for form in forms:
        text = f"`{name}{form.text}`" + (f" takes {form.words}." if form.words else "")
        for written in signatures(name, form):
            overloads.setdefault(written, []).append(text)
    lines = []
    for written in sorted(overloads, key=lambda written: ": Any" in written or ": _T" in written):
        lines += ["", *["@overload"] * (len(overloads) > 1), f"def {name}{written}:"]
        lines.append('    """' + "\n\n    ".join(overloads[written]) + '"""')
    return lines


def type_stub(name: str) -> str:
    handle = _core.type_of(getattr(wp, name))
    if handle.is_generic:
        return f"{name}: TypeAlias = {'Any' if name == 'Scalar' else name.lower()}"
    return f"{name}: TypeAlias = {spelled_out(handle)}"


def struct_stub(name: str) -> list[str]:
    handle = _core.type_of(getattr(wp, name))
    if handle.name != name:
        return ["", f"{name}: TypeAlias = {handle.name}"]
    if can_loop_over(handle):  # a query, whose fields are its own business
        return ["", f"class {name}:", "    def __iter__(self) -> Iterator[int]: ..."]
    fields = [f"    {field}: {annotation(t)}" for field, t in handle.fields.items() if field[0] != "_"]
    return ["", f"class {name}:", *fields] if fields else ["", f"class {name}: ..."]


def names_of_the_package() -> set[str]:
    """Those that `weft/__init__.py` imports. They have their own annotations, and hide builtins."""
    tree = ast.parse(Path(wp.__file__).read_text())
    return {node.asname for node in ast.walk(tree) if isinstance(node, ast.alias) and node.asname}


def stubs(listing: Listing) -> str:
    """For the names that the Python package does not define itself."""
    taken = names_of_the_package()
    lines = [HEAD, *(f"{spelling}: float" for name in listing.constants for spelling in (name, name.upper()))]
    lines += ["", *(type_stub(name) for name in listing.types if name not in {*taken, *listing.structs})]
    lines += [line for name in listing.structs if name not in taken for line in struct_stub(name)]
    lines += ["", "adjoint: Any  # it is indexed, not called"]
    for name, forms in sorted(listing.functions.items()):
        if name not in {*taken, *listing.types, "adjoint"}:
            lines += function_stub(name, forms)
    return "\n".join(lines) + "\n"
