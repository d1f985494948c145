"""Warp's functions for Paddle and for JAX's foreign-function calls. Each says that Weft does not have it."""

from collections.abc import Callable
from typing import NoReturn

__all__ = [
    "clear_jax_callable_graph_cache",
    "device_from_paddle",
    "device_to_paddle",
    "dtype_from_paddle",
    "dtype_to_paddle",
    "from_paddle",
    "jax_callable",
    "jax_kernel",
    "stream_from_paddle",
    "to_paddle",
]


def refusal(message: str) -> Callable[..., NoReturn]:
    def refuse(*args: object, **keywords: object) -> NoReturn:
        raise NotImplementedError(message)

    return refuse


jax_kernel = jax_callable = clear_jax_callable_graph_cache = refusal(
    "Weft cannot run inside JAX's computations; pass arrays with from_jax and to_jax"
)
from_paddle = to_paddle = dtype_from_paddle = dtype_to_paddle = refusal(
    "Weft has no conversions for Paddle; pass tensors with from_dlpack and to_dlpack"
)
device_from_paddle = device_to_paddle = stream_from_paddle = from_paddle
