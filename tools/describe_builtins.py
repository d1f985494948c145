"""Writes the stubs and the reference page of the builtins, from the compiler's own listing."""

import re
import sys
from pathlib import Path

from weft import _core

ROOT = Path(__file__).resolve().parents[1]
NOTICE = "Made by `make builtins` from the compiler's tables."

# The library's patterns, in the words of the page.
PATTERNS = [
    (r"vector\(Any, (\w+)\)", r"Vector[\1]"),
    (r"matrix\(\(Any, Any\), (\w+)\)", r"Matrix[\1]"),
    (r"quaternion\((\w+)\)", r"Quaternion[\1]"),
    (r"transformation\((\w+)\)", r"Transform[\1]"),
]


def read_listing() -> dict[str, dict[str, list[str]]]:
    """For each kind and name, the rest of its lines. Rules count as functions."""
    kinds: dict[str, dict[str, list[str]]] = {"constant": {}, "type": {}, "struct": {}, "function": {}}
    for kind, name, rest in re.findall(r"^(\w+) (\w+)(.*)$", _core.language_listing(), re.MULTILINE):
        for pattern, words in PATTERNS:
            rest = re.sub(pattern, words, rest)
        rest = re.sub(r",(?=\S)", ", ", rest)
        kinds["function" if kind == "rule" else kind].setdefault(name, []).append(rest)
    return kinds


def split_form(form: str) -> tuple[str, str]:
    """The parameters in their parentheses, and what a rule says of them."""
    found = re.fullmatch(r"(\([^():]*\)) (.*)", form)
    return (found[1], found[2]) if found else (form, "")


def stub_parameters(form: str) -> str:
    inner, words = split_form(form)
    if inner == "(...)":
        return "" if words == "no arguments" else "*args: Any, **keywords: Any"
    inner, count = inner[1:-1], 1
    while count:
        inner, count = re.subn(r"\([^()]*\)", "", inner)
    each = [parameter for parameter in inner.split(", ") if parameter]
    return ", ".join(p.split(":")[0] + (": Any = ..." if " = " in p else ": Any") for p in each)


def stubs(kinds: dict[str, dict[str, list[str]]]) -> str:
    modules = [module for name, module in sys.modules.items() if name.startswith("weft._")]
    in_python = {name for module in modules for name in getattr(module, "__all__", ())}
    values = {spelling: "float" for name in kinds["constant"] for spelling in (name, name.upper())}
    values |= dict.fromkeys([*kinds["type"], *kinds["struct"]], "Any")
    lines = [f"# {NOTICE}", '# mypy: disable-error-code="overload-cannot-match"', ""]
    lines += ["from typing import Any, overload", ""]
    lines += [f"{name}: {annotation}" for name, annotation in values.items() if name not in in_python]
    for name, forms in sorted(kinds["function"].items()):
        if name in in_python or name in values:
            continue
        overloads: dict[str, list[str]] = {}
        for form in forms:
            overloads.setdefault(stub_parameters(form), []).append(
                name + ": ".join(filter(None, split_form(form)))
            )
        if name in ("range", "adjoint"):  # the first has optional parameters, and the second is indexed
            lines += ["", f"{name}: Any"]
            continue
        for parameters, texts in overloads.items():
            lines += ["", *["@overload"] * (len(overloads) > 1), f"def {name}({parameters}) -> Any:"]
            lines.append('    """' + "\n    ".join(texts) + '"""')
    return "\n".join(lines) + "\n"


def page(kinds: dict[str, dict[str, list[str]]]) -> str:
    lines = ["# Reference of builtins", "", f"{NOTICE} [Builtins](builtins.md) explains them.", ""]
    lines += ["`Int`, `Float`, `Scalar` and `Any` stand for any such type.", ""]
    lines += ["## Functions", "", "| Name | Parameters of each overload |", "|---|---|"]
    for name, forms in sorted(kinds["function"].items()):
        cells = [f"`{parameters}` {words}".strip() for parameters, words in map(split_form, forms)]
        lines.append(f"| `{name}` | {'<br>'.join(cells)} |")
    lines += ["", "## Structs", "", "| Name | Fields |", "|---|---|"]
    lines += [f"| `{name}` | `{fields}` |" for name, (fields,) in sorted(kinds["struct"].items())]
    lines += ["", "## Types", "", f"`{' '.join(kinds['type'])}`"]
    lines += ["", "## Constants", "", f"`{' '.join(kinds['constant'])}`, also in capitals."]
    return "\n".join(lines) + "\n"


def files() -> dict[Path, str]:
    kinds = read_listing()
    return {
        ROOT / "python/weft/_builtins.pyi": stubs(kinds),
        ROOT / "docs/builtins-reference.md": page(kinds),
    }


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text)
