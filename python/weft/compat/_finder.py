"""Finds Weft's modules under Warp's names."""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from weft.compat._views import VIEWS, WARP_VERSION, make_view

_HERE = os.path.dirname(__file__)
STARTUP_FOLDER = os.path.join(_HERE, "startup")
# Warp's examples take their assets from the first of these, and some programs import helpers from the second.
_INSTALLED = ("warp.examples", "warp.tests")


def _find_installed(name: str) -> ModuleSpec | None:
    """Finds a package in the folder of the installed Warp, without importing Warp."""
    warp = PathFinder.find_spec("warp", [path for path in sys.path if path != STARTUP_FOLDER])
    return PathFinder.find_spec(name, list(warp.submodule_search_locations or [])) if warp else None


def _own_name(name: str) -> str | None:
    """That of the module of Weft which is Warp's `name`, if there is one."""
    parts = name.split(".")[1:]
    parts = ["compat", "private", *parts[1:]] if parts[0] == "_src" else parts
    path = os.path.join(os.path.dirname(_HERE), *parts)
    exists = os.path.isfile(f"{path}.py") or os.path.isfile(os.path.join(path, "__init__.py"))
    return ".".join(["weft", *parts]) if exists else None


class WarpFinder:
    """A finder and loader for `sys.meta_path`."""

    def find_spec(
        self, fullname: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        parts = fullname.split(".")
        if fullname in _INSTALLED:
            return _find_installed(fullname)
        if parts[0] != "warp" or ".".join(parts[:2]) in _INSTALLED:
            return None
        loader: Any = self
        if fullname == "warp":
            return ModuleSpec(fullname, loader, origin=sys.modules["weft"].__file__, is_package=True)
        if fullname not in VIEWS and not _own_name(fullname):
            return None
        return ModuleSpec(fullname, loader, is_package=any(name.startswith(f"{fullname}.") for name in VIEWS))

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        if name in VIEWS:
            make_view(module)
        else:
            sys.modules[name] = importlib.import_module(str(_own_name(name)))

    def find_distributions(self, context: Any = None) -> Iterator[Any]:
        """For `importlib.metadata.version("warp-lang")`."""
        from importlib.metadata import PathDistribution  # slow to import, and the caller has done it
        from pathlib import Path

        class Warp(PathDistribution):
            def read_text(self, filename: str | os.PathLike[str]) -> str | None:
                return f"Name: warp-lang\nVersion: {WARP_VERSION}\n" if filename == "METADATA" else None

        if (getattr(context, "name", None) or "").lower().replace("_", "-") == "warp-lang":
            yield Warp(Path(STARTUP_FOLDER))
