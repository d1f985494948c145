"""`python -m weft program.py ARGS` runs a program that says `import warp` on Weft."""

import code
import importlib.util
import os
import sys
import traceback
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType, ModuleType
from typing import Any

from weft import compat

USAGE = """usage: python -m weft [-i] (FILE | FOLDER | -m MODULE | -c COMMAND) [ARGS ...]
Runs a Warp program on Weft. The arguments are those of Python; -i gives a prompt afterwards."""


class UsageError(Exception):
    pass


def _search_first(folder: str) -> None:
    """Puts `folder` first on `sys.path`, in place of the current folder if `python -m` has put that there."""
    if sys.path[0] == os.getcwd():
        del sys.path[0]
    sys.path.insert(0, folder)


def _find_module(name: str) -> ModuleSpec:
    try:
        spec = importlib.util.find_spec(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):  # one that a package on the way imports
            raise
        spec = None
    if spec is None:
        raise UsageError(f"weft: there is no module '{name}'")
    return spec if spec.submodule_search_locations is None else _find_module(f"{name}.__main__")


def _load(spec: ModuleSpec, main: ModuleType) -> CodeType:
    loader: Any = spec.loader
    vars(main).update(__spec__=spec, __file__=spec.origin, __package__=spec.parent, __loader__=loader)
    program: CodeType = loader.get_code(spec.name)
    return program


def _prepare(arguments: list[str], main: ModuleType) -> CodeType:
    """Sets `sys.argv`, `sys.path` and the attributes of `main` as Python would, and gives the code to run."""
    first, *rest = arguments or [""]
    if first[:2] in ("-m", "-c") and first[2:]:
        first, rest = first[:2], [first[2:], *rest]
    if first == "-c" and rest:
        sys.argv = [first, *rest[1:]]
        _search_first("")
        return compile(rest[0], "<string>", "exec", dont_inherit=True)
    if first == "-m" and rest:
        sys.argv = [first, *rest[1:]]
        spec = _find_module(rest[0])
        sys.argv[0] = spec.origin or first
        return _load(spec, main)
    if not first or first.startswith("-"):
        raise UsageError(USAGE)

    sys.argv, path = arguments, os.path.abspath(first)
    if packed := PathFinder.find_spec("__main__", [path]):
        _search_first(path)
        return _load(packed, main)
    if not os.path.isfile(path):
        missing = os.path.join(first, "__main__.py") if os.path.isdir(path) else first
        raise UsageError(f"weft: there is no file '{missing}'")
    _search_first(os.path.dirname(os.path.realpath(path)))
    loader = SourceFileLoader("__main__", path)
    vars(main).update(__file__=path, __loader__=loader)
    return compile(loader.get_data(path), path, "exec", dont_inherit=True)


def main(arguments: list[str]) -> int:
    if arguments[:1] in (["-h"], ["--help"]):
        print(USAGE)
        return 0
    inspects = arguments[:1] == ["-i"]
    if inspects:
        arguments = arguments[1:] or ["-c", ""]
    compat.enable()
    module = ModuleType("__main__")
    try:
        program = _prepare(arguments, module)
    except UsageError as error:
        print(error, file=sys.stderr)
        return 2
    sys.modules["__main__"] = module
    try:
        exec(program, vars(module))
    except BaseException:
        if not inspects:
            raise
        traceback.print_exc()
    if inspects:
        code.interact(banner="", local=vars(module), exitmsg="")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
