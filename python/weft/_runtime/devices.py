"""Devices, lists of them, and the scope of the current one."""

import contextlib
import functools
import os
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from weft import _core
from weft._core import get_cuda_device_count, get_device, set_device
from weft._runtime import DeviceLike
from weft._runtime.allocators import Allocator, MemoryKind, default_kind, get_device_allocator, own_allocator
from weft._runtime.streams import Stream, address_of_handle, get_stream, set_stream


class Capture(NamedTuple):
    capture_id: int  # no other capture of the process has it


def restore_device(alias: str) -> _core.Device:
    return get_device(alias)


class Device(_core.Device):
    """The CPU, or a context of a GPU."""

    def __reduce__(self) -> tuple[Any, ...]:
        return restore_device, (self.alias,)

    @functools.cached_property
    def captures(self) -> dict[Stream, Capture]:
        """The captures that `capture_begin` has opened on a GPU, by their streams."""
        return {}

    @functools.cached_property
    def sm_count(self) -> int:  # type: ignore[override]
        """A program may replace it, to try how it divides work on another GPU. Weft does not read it."""
        return super().sm_count

    def get_cuda_compile_arch(self) -> int | None:
        """The architecture that kernels are built for."""
        return self.arch if self.is_cuda else None

    def get_cuda_output_format(self) -> str | None:
        return "cubin" if self.is_cuda else None

    @property
    def stream(self) -> Stream:
        """The current stream. One that is assigned waits for the old one."""
        return get_stream(self)

    @stream.setter
    def stream(self, stream: Stream) -> None:
        self.set_stream(stream)

    def set_stream(self, stream: Stream, sync: bool = True) -> None:
        set_stream(stream, self, sync)

    @functools.cached_property
    def null_stream(self) -> Stream | None:
        return Stream(self, cuda_stream=None) if self.is_cuda else None

    @property
    def is_mempool_enabled(self) -> bool:
        return _core.pool_is_enabled(self)

    def can_access(self, other: _core.Device | str | None) -> bool:
        """Whether this device reaches the memory that `other` gives its arrays by default."""
        return _core.can_access(self, other, default_kind(get_device(other)))

    @property
    def default_allocator(self) -> Allocator:
        """The allocator of plain memory."""
        return own_allocator(self, MemoryKind.CUDA_DEVICE if self.is_cuda else MemoryKind.HOST)

    @property
    def mempool_allocator(self) -> Allocator | None:
        return own_allocator(self, MemoryKind.CUDA_MEMPOOL) if self.is_mempool_supported else None

    @property
    def pinned_allocator(self) -> Allocator | None:
        return own_allocator(self, MemoryKind.PINNED) if self.is_cpu else None

    def get_allocator(self, pinned: bool = False) -> Allocator:
        """The allocator of the next array."""
        return (pinned and self.pinned_allocator) or get_device_allocator(self)

    @property
    @contextlib.contextmanager
    def context_guard(self) -> Iterator[None]:
        """Makes the device's context the thread's current one inside a `with` block."""
        outer = get_device("cuda") if self.is_cuda else self
        self.make_current()
        try:
            yield
        finally:
            outer.make_current()


_core.set_device_class(Device)


def init() -> None:
    """Looks for devices now, instead of on first use."""
    get_device()


def is_cpu_available() -> bool:
    return True


def is_cuda_available() -> bool:
    return get_cuda_device_count() > 0


def get_cuda_device(ordinal: int | None = None) -> Device:
    return get_device("cuda") if ordinal is None else _core.cuda_device(ordinal)


def _version_pair(version: int) -> tuple[int, int] | None:
    return (version // 1000, version % 1000 // 10) if version else None


def get_cuda_driver_version() -> tuple[int, int] | None:
    """The newest CUDA version that the driver supports."""
    return _version_pair(_core.driver_version())


def get_cuda_toolkit_version() -> tuple[int, int] | None:
    """The version of the NVRTC that builds kernels. Weft itself is built without a toolkit."""
    return _version_pair(_core.compiler_version())


def get_cuda_supported_archs() -> list[int]:
    """The architectures that kernels can be built for, such as 90 for sm_90."""
    return _core.compiler_archs()


def print_diagnostics() -> dict[str, Any]:
    """Prints what a bug report needs, and returns it."""
    system = os.uname()
    around = {
        "python": sys.version,
        "numpy": np.__version__,
        "platform": f"{system.sysname} {system.release}",
    }
    print(_core.describe_system(), *(f"  {name}: {value}" for name, value in around.items()), sep="\n")
    versions = {"cuda_driver": get_cuda_driver_version(), "nvrtc": get_cuda_toolkit_version()}
    fields = ("alias", "name", "arch", "total_memory", "is_mempool_enabled")
    return {
        "weft": _core.version,
        **around,
        **{name: pair and f"{pair[0]}.{pair[1]}" for name, pair in versions.items()},
        "devices": [{name: getattr(device, name) for name in fields} for device in get_devices()],
        "kernel_cache_dir": _core.cache_path(),
    }


def is_device_available(device: DeviceLike) -> bool:
    try:
        get_device(device)
    except (ValueError, RuntimeError):
        return False
    return True


def map_cuda_device(alias: str, context: Any = None) -> Device:
    """Gives an alias to a CUDA context, by default the thread's current one."""
    device = _core.device_from_context(address_of_handle(context))
    device._set_alias(alias)
    return device


def unmap_cuda_device(alias: str) -> None:
    """Takes an alias back."""
    _core.remove_alias(alias)


def get_cuda_devices() -> list[Device]:
    return [get_cuda_device(ordinal) for ordinal in range(get_cuda_device_count())]


def get_devices() -> list[Device]:
    """The CPU, then the GPUs."""
    return [get_device("cpu"), *get_cuda_devices()]


def get_preferred_device() -> Device:
    """The first GPU, or the CPU when there is none."""
    return get_cuda_device(0) if is_cuda_available() else get_device("cpu")


class ScopedDevice:
    """Makes a device the current one inside a `with` block."""

    def __init__(self, device: DeviceLike) -> None:
        self.device = get_device(device)

    def __enter__(self) -> Device:
        self.saved_device = get_device()
        set_device(self.device)
        return self.device

    def __exit__(self, *exception: object) -> None:
        set_device(self.saved_device)
