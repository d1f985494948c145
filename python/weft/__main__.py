"""`python -m weft program.py ARGS` runs a program that says `import warp` on Weft."""

import importlib
import importlib.abc
import os
import runpy
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

USAGE = "usage: python -m weft PROGRAM.py [ARGS ...]\nRuns a Warp program on Weft."
# Warp's examples take their assets from the first of these, and some import helpers from the second.
INSTALLED = ("warp.examples", "warp.tests")


def find_installed(name: str) -> ModuleSpec:
    """Finds a package in the folder of the installed Warp, without importing Warp."""
    warp = PathFinder.find_spec("warp")
    spec = PathFinder.find_spec(name, list(warp.submodule_search_locations or [])) if warp else None
    if spec is None:
        raise ModuleNotFoundError(f"'{name}' comes with Warp: pip install warp-lang", name=name)
    return spec


class WarpAlias(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Imports `weft` and its modules under the name `warp`, but for the `INSTALLED` packages."""

    def find_spec(
        self, fullname: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if fullname in INSTALLED:
            return find_installed(fullname)
        parts = fullname.split(".")
        if parts[0] != "warp" or ".".join(parts[:2]) in INSTALLED:
            return None
        return ModuleSpec(fullname, self)

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        try:
            sys.modules[name] = importlib.import_module("weft" + name.removeprefix("warp"))
        except ModuleNotFoundError:
            raise ModuleNotFoundError(f"Weft has no module '{name}'", name=name) from None


def main(arguments: list[str]) -> int:
    if arguments[:1] in (["-h"], ["--help"]):
        print(USAGE)
        return 0
    if not arguments or not os.path.isfile(arguments[0]):
        print(f"weft: there is no file '{arguments[0]}'" if arguments else USAGE, file=sys.stderr)
        return 2
    sys.meta_path.insert(0, WarpAlias())
    sys.argv = arguments
    folder = os.path.dirname(os.path.abspath(arguments[0]))
    sys.path[: sys.path[0] == os.getcwd()] = [folder]
    runpy.run_path(arguments[0], run_name="__main__")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
