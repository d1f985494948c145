"""What `warp.jax_experimental` and its `ffi` had, under the names that they had there."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from weft import _core
from weft._interop import jax_calls
from weft._interop.jax_calls import (
    JaxCallableGraphMode as GraphMode,
    JaxModulePreloadMode as ModulePreloadMode,
    clear_jax_callable_graph_cache,
    jax_kernel,
)
from weft._shims.unbuilt import Unbuilt

__all__ = [
    "GraphMode",
    "ModulePreloadMode",
    "clear_jax_callable_graph_cache",
    "get_jax_callable_default_graph_cache_max",
    "jax_callable",
    "jax_kernel",
    "register_ffi_callback",
    "set_jax_callable_default_graph_cache_max",
]

register_ffi_callback = Unbuilt("Weft has no callbacks with XLA's raw buffers; use jax_callable")

_default_graph_cache_max: int | None = _core.XLA_DEFAULT_GRAPH_LIMIT


def get_jax_callable_default_graph_cache_max() -> int | None:
    """The `graph_cache_max` of a `jax_callable` from this module that is given none."""
    return _default_graph_cache_max


def set_jax_callable_default_graph_cache_max(cache_max: int | None) -> None:
    """Changes that default."""
    global _default_graph_cache_max
    _default_graph_cache_max = cache_max


def jax_callable(
    func: Callable[..., object], *args: Any, graph_compatible: bool | None = None, **keywords: Any
) -> jax_calls.JaxCallable:
    """`wp.jax_callable`, with the flag that `graph_mode` has replaced."""
    if graph_compatible is not None and not graph_compatible:
        keywords["graph_mode"] = GraphMode.NONE
    if keywords.get("graph_cache_max") is None:
        keywords["graph_cache_max"] = _default_graph_cache_max
    return jax_calls.jax_callable(func, *args, **keywords)
