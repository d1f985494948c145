"""JAX's arrays, types and devices. JAX is imported by the first call that needs it."""

from __future__ import annotations

import importlib
import sys
from typing import Any

from weft import _core
from weft._arrays.array import array
from weft._arrays.foreign import Loan, library_borrowers
from weft._interop.dlpack import as_writable, from_dlpack
from weft._runtime import DeviceLike
from weft._runtime.devices import Device
from weft._types.handles import require_type
from weft._types.numpy import dtype_from_numpy
from weft._types.scalars import SCALARS


def dtype_from_jax(jax_dtype: Any) -> Any:
    """The scalar type of a dtype of JAX."""
    return dtype_from_numpy(jax_dtype)


def dtype_to_jax(warp_dtype: Any) -> Any:
    """JAX's dtype for a scalar type."""
    name = require_type(warp_dtype).name
    if name not in SCALARS:
        raise TypeError(f"JAX has no type for {name}")
    return getattr(importlib.import_module("jax.numpy"), "bool_" if name == "bool" else name)


def device_from_jax(jax_device: Any) -> Device:
    """The device of a `jax.Device`."""
    if jax_device.platform == "cpu":
        return _core.get_device("cpu")
    if jax_device.platform not in ("gpu", "cuda"):
        raise RuntimeError(f"Weft has no device for JAX's {jax_device}")
    if jax_device.process_index != importlib.import_module("jax").process_index():
        raise RuntimeError(f"JAX's {jax_device} belongs to process {jax_device.process_index}")
    return _core.cuda_device(jax_device.local_hardware_id)


def device_to_jax(warp_device: DeviceLike) -> Any:
    """The `jax.Device` of a device."""
    device = _core.get_device(warp_device)
    for found in importlib.import_module("jax").local_devices(backend="cuda" if device.is_cuda else "cpu"):
        if device.is_cpu or found.local_hardware_id == device.ordinal:
            return found
    raise RuntimeError(f"{device} is not available to JAX in this process")


def from_jax(jax_array: Any, dtype: Any = None) -> array:
    """An array that shares the memory of JAX's, which JAX takes to be constant."""
    if _core.dlpack_stream(*jax_array.__dlpack_device__()) == _core.DL_NO_STREAM:
        # A capture cannot wait for JAX. Given no stream, JAX waits on the host.
        return from_dlpack(jax_array.__dlpack__(), dtype)
    return from_dlpack(jax_array, dtype)


def to_jax(warp_array: array) -> Any:
    """An array of JAX that shares the memory of Weft's, where JAX accepts its layout and alignment."""
    return importlib.import_module("jax.dlpack").from_dlpack(as_writable(warp_array))


def _borrow(source: Any, dtype: Any) -> Loan | None:
    if isinstance(source, getattr(sys.modules.get("jax"), "Array", ())):
        return from_jax(source, dtype), None
    return None


library_borrowers.append(_borrow)
