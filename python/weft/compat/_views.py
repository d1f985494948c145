"""Modules of Warp that have no counterpart in Weft. Each is a view of the names of Weft's own."""

import importlib
from types import ModuleType
from typing import Any

WARP_VERSION = "1.20.1"

_EVERYWHERE = ("weft", "weft.types", "weft.utils")
# Warp 1.13 moved what these held to the top of the package.
_OLD_PATHS = (
    "build builtins codegen constants context dlpack fabric jax marching_cubes math paddle tape torch"
)

# The modules in which each view looks for a name, in turn.
VIEWS: dict[str, tuple[str, ...]] = {
    "warp": ("weft",),
    "warp.types": ("weft.types", "weft.compat.private.types", "weft"),
    "warp.utils": ("weft.utils", "weft"),
    **{f"warp.{name}": _EVERYWHERE for name in _OLD_PATHS.split()},
    "warp.context": ("weft.compat.private.context", *_EVERYWHERE),
    "warp.jax_experimental": ("weft.compat._jax_experimental",),
    "warp.jax_experimental.ffi": ("weft.compat._jax_experimental",),
    "warp.jax_experimental.custom_call": ("weft.compat._jax_custom_call",),
}


def make_view(view: ModuleType) -> None:
    """Fills a new module that has one of the names of `VIEWS`."""
    name = view.__name__
    sources = [importlib.import_module(source) for source in VIEWS[name]]

    def look_up(attribute: str) -> Any:
        below = f"{name}.{attribute}"
        if below in VIEWS or below == "warp._src":
            return importlib.import_module(below)
        for source in sources:
            if not attribute.startswith("__") and hasattr(source, attribute):
                found = getattr(source, attribute)
                if name == "warp":  # like the names that it starts with
                    setattr(view, attribute, found)
                return found
        if attribute == "__all__":
            return [found for found in dir(sources[0]) if not found.startswith("_")]
        raise AttributeError(f"Weft has no '{below.removeprefix('warp.')}'")

    if name == "warp":
        own = {key: value for key, value in vars(sources[0]).items() if f"warp.{key}" not in VIEWS}
        vars(view).update(own, __version__=WARP_VERSION, __spec__=view.__spec__, __path__=[])
    vars(view).update(__getattr__=look_up, __dir__=lambda: dir(sources[0]))
