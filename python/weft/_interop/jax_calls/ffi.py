"""Emits XLA's calls of the library's targets, which `weft/xla.h` describes, and their gradients."""

from __future__ import annotations

import atexit
import functools
import importlib
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from weft import _core
from weft._interop.jax_calls.signature import Shape, Signature

_HANDLER, _HANDLER_IN_GRAPHS = "weft", "weft_in_graphs"
_WORD_BYTES = 8

_targets: set[str] = set()
_targets_lock = threading.Lock()


@functools.cache
def import_jax() -> Any:
    """JAX, which then knows the library's handlers."""
    jax = importlib.import_module("jax")
    if jax.__version_info__ < (0, 5):
        raise RuntimeError(f"kernels inside JAX need its version 0.5 or later, not {jax.__version__}")
    cpu, cuda, cuda_in_graphs = _core.xla_handlers()
    for name, on_gpu in ((_HANDLER, cuda), (_HANDLER_IN_GRAPHS, cuda_in_graphs)):
        jax.ffi.register_ffi_target(name, cpu, platform="cpu")
        jax.ffi.register_ffi_target(name, on_gpu, platform="CUDA")
    return jax


def register_target(name: str, **description: Any) -> bool:
    """False if there is one of that name. It stays, since a compiled function may call it at any time."""
    with _targets_lock:
        if name in _targets:
            return False
        _core.xla_register(name=name, **description)
        _targets.add(name)
        return True


@atexit.register
def _unregister_targets() -> None:
    """XLA's threads go on with what is queued, and must not enter an interpreter that is shutting down."""
    while _targets:
        _core.xla_unregister(_targets.pop())


def _varying_axes(array: Any) -> frozenset[Any]:
    """The axes of an enclosing `shard_map` along which its devices may have different values."""
    jax = import_jax()
    kind = jax.typeof(array) if hasattr(jax, "typeof") else None
    if hasattr(kind, "manual_axis_type"):
        return frozenset(kind.manual_axis_type.varying)  # type: ignore[union-attr]
    return frozenset(getattr(kind, "vma", ()))


def _vary_like(arrays: Sequence[Any], models: Sequence[Any]) -> list[Any]:
    """The arrays, each marked as varying along every axis that one of `models` varies along."""
    lax = import_jax().lax
    vary = (
        functools.partial(lax.pcast, to="varying") if hasattr(lax, "pcast") else getattr(lax, "pvary", None)
    )
    axes = frozenset().union(*map(_varying_axes, models))
    missing = [tuple(sorted(axes - _varying_axes(array), key=str)) for array in arrays]
    return [vary(array, new) if new and vary else array for array, new in zip(arrays, missing, strict=True)]


def _shard_like(gradient: Any, operand: Any) -> Any:
    """On a mesh with explicit axes, a sharding is part of an array's type, which its gradient must have."""
    jax = import_jax()
    if not hasattr(jax.sharding, "reshard") or not any(jax.typeof(operand).sharding.spec):
        return gradient
    return jax.sharding.reshard(gradient, jax.typeof(operand).sharding)


@dataclass(frozen=True)
class Call:
    """All that is static in one call of a target."""

    target: str
    signature: Signature
    dim: Shape | None
    values: Sequence[bytes]
    result_shapes: Sequence[Shape]
    vmap_method: str | None
    has_side_effect: bool
    may_be_captured: bool

    def forward(self, *operands: Any) -> list[Any]:
        parameters = self.signature
        in_outs = [i for i, p in enumerate(parameters.operands) if p.role == _core.XLA_IN_OUT]
        # With these methods an in-out may lack the batch that its result has.
        shares_memory = self.vmap_method not in ("expand_dims", "legacy_vectorized")
        return self._emit(
            _HANDLER_IN_GRAPHS if self.may_be_captured else _HANDLER,
            operands,
            [(shape, p.dtype) for shape, p in zip(self.result_shapes, parameters.results, strict=True)],
            is_backward=False,
            has_side_effect=self.has_side_effect,
            input_output_aliases={operand: i for i, operand in enumerate(in_outs)} if shares_memory else None,
        )

    def _backward(self, operands: Sequence[Any], seeds: Sequence[Any]) -> tuple[Any, ...]:
        jax, parameters = import_jax(), self.signature
        # JAX has no buffer for the gradient of integers, but the handler needs their shape.
        seeds = [
            seed if p.has_gradient else jax.numpy.zeros(shape, p.dtype)
            for seed, p, shape in zip(seeds, parameters.results, self.result_shapes, strict=True)
        ]
        pairs = list(zip(operands, parameters.operands, strict=True))
        floats = [(x.shape, p.dtype) for x, p in pairs if p.has_gradient]
        gradients = iter(self._emit(_HANDLER, [*operands, *seeds], floats, is_backward=True))
        return tuple(_shard_like(next(gradients), x) if p.has_gradient else None for x, p in pairs)

    def with_gradient(self, *operands: Any) -> list[Any]:
        function = import_jax().custom_vjp(self.forward)
        function.defvjp(lambda *given: (self.forward(*given), given), self._backward)
        # Marked out here, an operand that all devices share gets the sum of their gradients.
        return list(function(*_vary_like(operands, operands)))

    def _emit(
        self,
        handler: str,
        operands: Sequence[Any],
        results: Sequence[tuple[Shape, np.dtype[Any]]],
        is_backward: bool,
        **options: Any,
    ) -> list[Any]:
        jax = import_jax()
        attributes: dict[str, Any] = {"target": self.target, "backward": is_backward}
        if self.dim is not None:
            attributes["dim"] = np.array(self.dim, np.int64)
        if self.values:
            padded = b"".join(value + bytes(-len(value) % _WORD_BYTES) for value in self.values)
            attributes["values"] = np.frombuffer(padded, np.int64)
        types = [jax.ShapeDtypeStruct(shape, dtype) for shape, dtype in results]
        call = jax.ffi.ffi_call(handler, types, vmap_method=self.vmap_method, **options)
        return _vary_like(call(*_vary_like(operands, operands), **attributes), operands)
