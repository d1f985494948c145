"""Writes the stubs and the reference page of the builtins, from the compiler's own listing.

An argument names another root to write below.
"""

import sys
from pathlib import Path

from builtin_listing import Listing, read_listing
from builtin_stubs import stubs

ROOT = Path(__file__).resolve().parents[1]
NOTICE = "Made by `make builtins` from the compiler's tables."


def page(listing: Listing) -> str:
    lines = ["# Reference of builtins", "", f"{NOTICE} [Builtins](builtins.md) explains them.", ""]
    lines += ["`Int`, `Float`, `Scalar` and `Any` stand for any such type.", ""]
    lines += ["## Functions", "", "| Name | Parameters of each overload |", "|---|---|"]
    for name, forms in sorted(listing.functions.items()):
        cells = [f"`{form.text}` {form.words}".strip() for form in forms]
        lines.append(f"| `{name}` | {'<br>'.join(cells)} |")
    lines += ["", "## Structs", "", "| Name | Fields |", "|---|---|"]
    lines += [f"| `{name}` | `{fields}` |" for name, fields in sorted(listing.structs.items())]
    lines += ["", "## Types", "", f"`{' '.join(listing.types)}`"]
    lines += ["", "## Constants", "", f"`{' '.join(listing.constants)}`, also in capitals."]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    listing, root = read_listing(), Path(sys.argv[1]) if sys.argv[1:] else ROOT
    files = {
        "python/weft/_builtins.pyi": f"# {NOTICE}\n{stubs(listing)}",
        "docs/builtins-reference.md": page(listing),
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
