"""`jax_kernel`."""

from __future__ import annotations

import contextlib
import hashlib
import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from weft import _core, config
from weft._interop.jax import device_from_jax
from weft._interop.jax_calls.ffi import import_jax, register_target
from weft._interop.jax_calls.function import (
    JaxFunction,
    JaxModulePreloadMode,
    describe,
    make_once,
)
from weft._interop.jax_calls.signature import OutputDims, Shape, ShapeLike, as_shape
from weft._language.kernel import Kernel
from weft._types.classes import convert
from weft._types.handles import require_type

_DEFAULT_BLOCK_DIM = 256


def _devices_to_preload(mode: JaxModulePreloadMode) -> Iterable[_core.Device]:
    jax = import_jax()
    found: list[Any] = []
    if mode == JaxModulePreloadMode.CURRENT_DEVICE:
        default = jax.config.jax_default_device  # a device, the name of a platform, or None
        found = [default] if hasattr(default, "platform") else jax.local_devices(backend=default)[:1]
    elif mode == JaxModulePreloadMode.ALL_DEVICES:
        found = jax.local_devices()
    devices = {_core.get_device("cpu")} if mode == JaxModulePreloadMode.ALL_DEVICES else set()
    for each in found:
        with contextlib.suppress(RuntimeError):  # the computation may never run on it
            devices.add(device_from_jax(each))
    return devices


class JaxKernel(JaxFunction):
    """What `jax_kernel` gives."""

    def __init__(
        self,
        kernel: Kernel,
        launch_dims: Shape | None,
        module_preload_mode: JaxModulePreloadMode,
        block_dim: int | None,
        cpu_block_dim: int,
        **shared: Any,
    ) -> None:
        super().__init__(**shared)
        self.kernel, self.launch_dims, self.module_preload_mode = kernel, launch_dims, module_preload_mode
        self.block_dim, self._cpu_block_dim = block_dim, cpu_block_dim

    def __call__(
        self,
        *args: Any,
        output_dims: OutputDims = None,
        launch_dims: ShapeLike | None = None,
        vmap_method: str | None = None,
    ) -> list[Any]:
        operands, values = self._split(args)
        first = self._signature.first_dims(operands)
        dim = (self.launch_dims or first) if launch_dims is None else as_shape(launch_dims)
        if dim is None or not 1 <= len(dim) <= _core.MAX_DIMS:
            raise ValueError(
                f"'{self.__name__}': expected launch_dims with 1 to {_core.MAX_DIMS} dimensions, "
                f"or an array to take them from, but found {dim}"
            )
        packed = [self._value_bytes(p, value) for p, value in values]
        if max(dim) > np.iinfo(np.int32).max:
            self._check_huge_launch(dim, {p.name: convert(p.type, value) for p, value in values})
        shapes = self._signature.result_shapes(
            operands,
            self.output_dims if output_dims is None else output_dims,
            [first, dim] if self.enable_backward else [dim, first],
        )
        return self._run(
            operands,
            vmap_method,
            target=self._target(),
            dim=dim,
            values=packed,
            result_shapes=shapes,
            may_be_captured=not self.kernel._recipe()["debug"],
        )

    def _check_huge_launch(self, dim: Shape, values: Mapping[str, Any]) -> None:
        """Has the library refuse more indices than `wp.tid()` can count, before XLA allocates for them."""
        args = [values.get(p.name) for p in self._signature.parameters]
        _core.launch(self.kernel, dim, args, device="cpu", record_cmd=True, block_dim=self.block_dim or 0)

    def _target(self) -> str:
        """Named for its contents, so that it means the same in every process, and follows new options."""
        parameters = self._signature.parameters
        settings = [(p.name, p.role) for p in parameters], self.block_dim, self._cpu_block_dim
        contents = hashlib.sha256(self.kernel._hash() + repr(settings).encode())
        name = f"{self.__name__}_{contents.hexdigest()[:24]}"
        is_new = register_target(
            name,
            parameters=tuple(map(describe, parameters)),
            kernel=self.kernel,
            block_dim=self.block_dim or 0,
            cpu_block_dim=self._cpu_block_dim,
        )
        if is_new:
            devices = tuple(_devices_to_preload(self.module_preload_mode))
            _core.build_kernels((self.kernel,) * len(devices), devices, self.block_dim or 0)
        return name


def _checked_block_dim(block_dim: Any) -> int | None:
    if block_dim is None:
        return None
    if isinstance(block_dim, bool) or not hasattr(block_dim, "__index__"):
        raise TypeError(f"expected an integer or None as block_dim, but found {block_dim!r}")
    if block_dim < 1:
        raise ValueError(f"expected a block_dim of 1 or more, but found {block_dim}")
    return operator.index(block_dim)


def jax_kernel(
    kernel: Kernel,
    num_outputs: int = 1,
    vmap_method: str | None = "broadcast_all",
    launch_dims: ShapeLike | None = None,
    output_dims: OutputDims = None,
    in_out_argnames: Sequence[str] | None = None,
    module_preload_mode: JaxModulePreloadMode = JaxModulePreloadMode.CURRENT_DEVICE,
    enable_backward: bool = False,
    has_side_effect: bool = False,
    block_dim: int | None = None,
) -> JaxKernel:
    """A function of JAX that launches the kernel. It takes the inputs, and gives a list of the results.

    The results are the arrays of `in_out_argnames`, and then the last parameters: `num_outputs` in all.
    With `enable_backward` it has gradients by its arrays of floats.
    """
    if not isinstance(kernel, Kernel):
        raise TypeError(f"expected a kernel, but found {kernel!r}; jax_callable takes a Python function")
    block_dim = _checked_block_dim(block_dim)
    cpu_block_dim = 0
    if enable_backward:  # the setting may change between a call and its gradient
        cpu_block_dim = (block_dim or _DEFAULT_BLOCK_DIM) if config.enable_cpu_blocks else 1
    return make_once(
        JaxKernel,
        kernel.key,
        {name: require_type(annotation) for name, annotation in kernel.adj.args},
        num_outputs,
        in_out_argnames,
        output_dims,
        kernel=kernel,
        launch_dims=None if launch_dims is None else as_shape(launch_dims),
        module_preload_mode=JaxModulePreloadMode(module_preload_mode),
        block_dim=block_dim,
        cpu_block_dim=cpu_block_dim,
        vmap_method=vmap_method,
        enable_backward=enable_backward,
        has_side_effect=has_side_effect,
    )
