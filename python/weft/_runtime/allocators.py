"""Where the arrays of a GPU get their memory."""

from __future__ import annotations

import enum
import functools
import importlib
from typing import Any, Protocol, runtime_checkable

from weft import _core
from weft._runtime import DeviceLike


class MemoryKind(enum.IntEnum):
    """Where an array's memory comes from."""

    UNKNOWN = _core.MEMORY_UNKNOWN
    HOST = _core.MEMORY_HOST
    PINNED = _core.MEMORY_PINNED
    CUDA_DEVICE = _core.MEMORY_DEVICE
    CUDA_MEMPOOL = _core.MEMORY_POOLED
    CUDA_MANAGED = _core.MEMORY_MANAGED


@runtime_checkable
class Allocator(Protocol):
    """Any object with these two methods, which run with the device's context current.

    It may name what it gives in an attribute `memory_kind`.
    """

    def allocate(self, size_in_bytes: int) -> int: ...
    def deallocate(self, ptr: int, size_in_bytes: int) -> None: ...


class _OwnAllocator:
    def __init__(self, device: DeviceLike, memory_kind: MemoryKind) -> None:
        self._device, self.memory_kind = device, memory_kind
        self._given: dict[int, tuple[_core.Device, int]] = {}

    def allocate(self, size_in_bytes: int) -> int:
        device = _core.get_device(self._device)
        ptr = _core.allocate(device, self.memory_kind, size_in_bytes)
        if ptr:
            self._given[ptr] = device, size_in_bytes
        return ptr

    def deallocate(self, ptr: int, size_in_bytes: int) -> None:
        if not ptr:
            return
        if ptr not in self._given:
            raise RuntimeError(f"this allocator has no memory at {ptr:#x}")
        device, size = self._given.pop(ptr)
        _core.deallocate(device, self.memory_kind, ptr, size)


class CudaManagedAllocator(_OwnAllocator):
    """Managed memory, which the driver moves to the processor that uses it. One serves all GPUs."""

    def __init__(self) -> None:
        super().__init__("cuda", MemoryKind.CUDA_MANAGED)


class AllocatorRmm:
    """Memory of the RAPIDS Memory Manager's current resource, which is ordered on the NULL stream."""

    def __init__(self) -> None:
        self._rmm = importlib.import_module("rmm")
        self._buffers: dict[int, Any] = {}

    def allocate(self, size_in_bytes: int) -> int:
        made = self._rmm.DeviceBuffer(size=size_in_bytes)
        if made.ptr:
            self._buffers[made.ptr] = made
        return int(made.ptr)

    def deallocate(self, ptr: int, size_in_bytes: int) -> None:
        if ptr and self._buffers.pop(ptr, None) is None:
            raise RuntimeError(f"this allocator has no memory at {ptr:#x}")


@functools.cache
def own_allocator(device: _core.Device, kind: MemoryKind) -> Allocator:
    return _OwnAllocator(device, kind)


def default_kind(device: _core.Device) -> MemoryKind:
    if device.is_cpu:
        return MemoryKind.HOST
    return MemoryKind.CUDA_MEMPOOL if _core.pool_is_enabled(device) else MemoryKind.CUDA_DEVICE


# By the id of the device, which lasts while its alias and hash change.
_chosen: dict[int, Allocator | None] = {}


def get_device_allocator(device: DeviceLike) -> Allocator:
    """The allocator of the device's next array."""
    device = _core.get_device(device)
    chosen = _chosen.get(id(device))
    return own_allocator(device, default_kind(device)) if chosen is None else chosen


def set_device_allocator(device: DeviceLike, allocator: Allocator | None) -> None:
    """Has a GPU's new arrays use `allocator`; None restores the default. Older ones keep theirs."""
    device = _core.get_device(device)
    if not device.is_cuda:
        raise RuntimeError("expected a CUDA device for an allocator, but found the CPU")
    if allocator is not None and not isinstance(allocator, Allocator):
        raise TypeError(f"expected an object with allocate and deallocate, but found {allocator!r}")
    is_native = type(allocator) in (_OwnAllocator, CudaManagedAllocator)
    _core.set_allocator(
        device, None if is_native else allocator, getattr(allocator, "memory_kind", None) or 0
    )
    _chosen[id(device)] = allocator


def set_cuda_allocator(allocator: Allocator | None) -> None:
    """`set_device_allocator` for every GPU."""
    for ordinal in range(max(_core.get_cuda_device_count(), 1)):  # without one, the first says why
        set_device_allocator(_core.cuda_device(ordinal), allocator)


class ScopedAllocator:
    """`set_device_allocator` inside a `with` block."""

    def __init__(self, device: DeviceLike, allocator: Allocator | None) -> None:
        self.device, self.allocator = _core.get_device(device), allocator

    def __enter__(self) -> ScopedAllocator:
        self._saved = _chosen.get(id(self.device))
        set_device_allocator(self.device, self.allocator)
        return self

    def __exit__(self, *exception: object) -> None:
        set_device_allocator(self.device, self._saved)
