"""Kernels, and Python functions that launch them, as functions of JAX."""

from weft._interop.jax_calls.callable import (
    JaxCallable,
    JaxCallableGraphMode,
    clear_jax_callable_graph_cache,
    jax_callable,
)
from weft._interop.jax_calls.function import JaxModulePreloadMode
from weft._interop.jax_calls.kernel import jax_kernel

__all__ = [
    "JaxCallable",
    "JaxCallableGraphMode",
    "JaxModulePreloadMode",
    "clear_jax_callable_graph_cache",
    "jax_callable",
    "jax_kernel",
]
