"""Gives classes and functions the name of the module that offers them, wherever they are defined.

Pickles, `repr` and `help` then show a name that lasts when private modules move.
"""

from collections.abc import Iterable
from types import BuiltinFunctionType
from typing import Any


def publish(namespace: dict[str, Any], names: Iterable[str]) -> None:
    """`namespace` is the `globals()` of the module. Constants, aliases and C functions stay as they are."""
    for name in names:
        value = namespace[name]
        if getattr(value, "__qualname__", None) != name or isinstance(value, BuiltinFunctionType):
            continue
        home = value.__module__
        if not home.startswith("weft.") or "._" not in home:
            continue
        value.__module__ = namespace["__name__"]
        if isinstance(value, type):
            for nested in vars(value).values():
                if isinstance(nested, type) and nested.__qualname__.startswith(f"{name}."):
                    nested.__module__ = value.__module__
