"""Weft has no finite elements, but for `linalg`. Other names can be imported, and say so when used."""

import importlib as _importlib
from typing import Any as _Any

from weft._shims.unbuilt import Unbuilt as _Unbuilt


def __getattr__(name: str) -> _Any:
    if name.startswith("_"):
        raise AttributeError(name)
    if name == "linalg":
        return _importlib.import_module("weft.fem.linalg")
    return _Unbuilt(f"Weft has no finite elements, and so no 'fem.{name}'")
