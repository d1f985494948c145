"""Reads the compiler's listing of the language's names."""

import ast
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import weft as wp
from weft import _core
from weft._types.classes import language_object
from weft._types.handles import require_type

# The library's patterns, in the words of the manual.
WORDS = [
    (r"vector\(Any, (\w+)\)", r"Vector[\1]"),
    (r"matrix\(\(Any, Any\), (\w+)\)", r"Matrix[\1]"),
    (r"quaternion\((\w+)\)", r"Quaternion[\1]"),
    (r"transformation\((\w+)\)", r"Transform[\1]"),
    (r"tile\[Any(, Any)*\]", "Tile"),
    (r"tuple\(Any, Any\)", "TileStack"),
]


class Parameter(NamedTuple):
    name: str
    pattern: _core.Type
    default: str


class Form(NamedTuple):
    """An overload of a function, or a rule."""

    text: str  # the parameters in their parentheses
    words: str  # what a rule takes
    parameters: list[Parameter] | None  # None for a rule that does not name them


@dataclass
class Listing:
    constants: list[str] = field(default_factory=list)
    types: list[str] = field(default_factory=list)
    structs: dict[str, str] = field(default_factory=dict)  # the fields in their parentheses
    functions: dict[str, list[Form]] = field(default_factory=dict)


def pattern_of(annotation: ast.expr | None) -> _core.Type:
    text = "Any" if annotation is None else ast.unparse(annotation)
    if text.startswith(("tile[", "tuple(")):
        return require_type(Any)
    names = {word: language_object(word) for word in re.findall(r"[A-Za-z]\w*", text)}
    return require_type(eval(text, names | vars(wp.types) | {"Any": Any, "array": wp.array}))


def parameters_of(text: str) -> list[Parameter] | None:
    if text == "(...)":
        return None
    found = ast.parse(f"def f{text}: pass").body[0].args
    defaults = [""] * (len(found.args) - len(found.defaults)) + list(map(ast.unparse, found.defaults))
    return [Parameter(a.arg, pattern_of(a.annotation), d) for a, d in zip(found.args, defaults, strict=True)]


def in_words(text: str) -> str:
    for pattern, words in WORDS:
        text = re.sub(pattern, words, text)
    return re.sub(r",(?=\S)", ", ", text)


def read_listing() -> Listing:
    listing = Listing()
    for kind, name, rest in re.findall(r"^(\w+) (\w+)(.*)$", _core.language_listing(), re.MULTILINE):
        if kind in ("rule", "function"):
            text, _, words = rest.partition(" ") if kind == "rule" else (rest, "", "")
            listing.functions.setdefault(name, []).append(Form(in_words(text), words, parameters_of(text)))
        elif kind == "struct":
            listing.structs[name] = rest
        else:
            (listing.constants if kind == "constant" else listing.types).append(name)
    return listing
