"""Optimizers, and in `linear`, solvers of linear systems."""

from importlib import import_module as _import_module
from typing import Any

from weft._naming import publish as _publish
from weft.optim._descent import SGD, Adam

__all__ = ["SGD", "Adam"]
_publish(globals(), __all__)


def __getattr__(name: str) -> Any:
    if name != "linear":
        raise AttributeError(f"weft.optim has no '{name}'")
    return _import_module("weft.optim.linear")
