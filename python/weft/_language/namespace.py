"""The `wp` of the package's own kernel code, which lies below `weft` and so cannot import that."""

from typing import Any

from weft._language.function import static as static
from weft._types.classes import language_object

_weft_name_ = ""  # the compiler takes this module for `wp`


def __getattr__(name: str) -> Any:
    found = None if name.startswith("_") else language_object(name)
    if found is None:
        raise AttributeError(f"the kernel language has no '{name}'")
    return found
