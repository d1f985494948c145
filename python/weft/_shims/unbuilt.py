"""Warp's names for what Weft does not have.

Each can be imported and used in an annotation, so that the rest of a program that has them still
runs. Any other use says what is missing.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

from weft._errors import NotBuiltError

T = TypeVar("T")


class Unbuilt:
    """Stands for something that is missing, or for a definition that needs it."""

    def __init__(self, reason: str) -> None:
        self.reason = reason

    def __call__(self, *args: object, **keywords: object) -> NoReturn:
        raise NotBuiltError(self.reason)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"{self.reason}, so there is no '{name}'")

    def __repr__(self) -> str:
        return f"<{self.reason}>"


def refuse_unbuilt(found: T) -> T:
    """Passes on a value or an annotation, unless it is missing, or is an array of what is."""
    for item in (found, getattr(found, "dtype", None)):
        if isinstance(item, Unbuilt):
            raise NotBuiltError(item.reason)
    return found


def unless_unbuilt(definition: Any, define: Callable[[], Any]) -> Any:
    """What `define` gives, or a stand-in if an annotation of the definition is missing."""
    try:
        return define()
    except NotBuiltError as error:
        return Unbuilt(f"'{definition.__name__}' cannot be used: {error}")


from_paddle = to_paddle = dtype_from_paddle = dtype_to_paddle = Unbuilt(
    "Weft has no conversions for Paddle; pass tensors with from_dlpack and to_dlpack"
)
device_from_paddle = device_to_paddle = stream_from_paddle = from_paddle
