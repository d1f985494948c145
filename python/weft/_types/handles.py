"""From annotations to the library's types. A *handle* is a `_core.Type`, of which each type has one."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from types import CodeType
from typing import Any

from weft import _core
from weft._shims.unbuilt import refuse_unbuilt

ANY = _core.make_type("any")
# The class of each type that has got one so far. `classes.class_of` makes those that are missing.
CLASSES: dict[_core.Type, Any] = {ANY: Any}


def register_class(cls: Any) -> None:
    CLASSES[cls._weft_type_] = cls


def type_of(annotation: object) -> _core.Type | None:
    return ANY if annotation is Any else _core.type_of(annotation)


def require_type(annotation: object) -> _core.Type:
    handle = type_of(annotation)
    if handle is None:
        raise TypeError(f"expected a Weft type, such as float or wp.vec3, but found {annotation!r}")
    return handle


def language_name(value: object) -> str | None:
    """The name of a builtin, or "" for the package. `__getattr__` is not asked: it may make one up."""
    try:
        name: str = object.__getattribute__(value, "_weft_name_")
    except AttributeError:
        return None
    return name


@functools.lru_cache(maxsize=1024)
def compiled(expression: str) -> CodeType:
    """For `eval`. Programs repeat the same few annotations and `wp.static` expressions."""
    return compile(expression.lstrip(" \t"), "<string>", "eval")


def evaluate_annotation(annotation: Any, outer: dict[str, Any], nearby: Mapping[str, Any]) -> Any:
    """An annotation, which `from __future__ import annotations` leaves as text."""
    while isinstance(annotation, str):
        annotation = eval(compiled(annotation), outer, nearby)
    return refuse_unbuilt(annotation)
