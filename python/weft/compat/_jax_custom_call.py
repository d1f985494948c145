"""`warp.jax_experimental.custom_call`, whose kernels have as many outputs as a call leaves parameters."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from weft._interop import jax_calls
from weft._interop.jax_calls.signature import ShapeLike
from weft._language.kernel import Kernel

__all__ = ["jax_kernel"]


def jax_kernel(
    kernel: Kernel, launch_dims: ShapeLike | None = None, quiet: bool = False
) -> Callable[..., list[Any]]:
    """`wp.jax_kernel`, without a `num_outputs`. `quiet` has no effect."""

    def call(*args: Any) -> list[Any]:
        return jax_calls.jax_kernel(kernel, len(kernel.adj.args) - len(args), launch_dims=launch_dims)(*args)

    return call
