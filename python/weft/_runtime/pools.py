"""Memory pools, and access between GPUs."""

from collections.abc import Callable
from typing import Any

from weft import _core
from weft._runtime import DeviceLike


def can_access(device: DeviceLike, resource: Any) -> bool:
    """Whether `device` is known to reach the memory of an array. It enables nothing."""
    if isinstance(resource, _core.Indirect):
        return all(can_access(device, part) for part in resource._parts if part is not None)
    if not isinstance(resource, _core.Array):
        raise TypeError(f"expected an array, but found {resource!r}")
    return _core.can_access(device, resource.device, resource._memory)


def is_mempool_supported(device: DeviceLike) -> bool:
    return _core.get_device(device).is_mempool_supported


def is_mempool_enabled(device: DeviceLike) -> bool:
    return _core.pool_is_enabled(device)


def set_mempool_enabled(device: DeviceLike, enable: bool) -> None:
    """Says whether new arrays come from the device's pool. Older ones go back where they came from."""
    _core.pool_set_enabled(device, enable)


def set_mempool_release_threshold(device: DeviceLike, threshold: float) -> None:
    """Sets the idle bytes that the pool keeps. Up to 1, it is a share of the device's memory."""
    if 0 < threshold <= 1:
        threshold *= _core.get_device(device).total_memory
    _core.pool_set_threshold(device, int(min(max(threshold, 0), 2**64 - 1)))


def get_mempool_release_threshold(device: DeviceLike = None) -> int:
    return _core.pool_describe(device)["release_threshold_bytes"]


def get_mempool_used_mem_current(device: DeviceLike = None) -> int:
    """The bytes of the pool that are in use."""
    return _core.pool_describe(device)["used_bytes"]


def get_mempool_used_mem_high(device: DeviceLike = None) -> int:
    """The most bytes of the pool that have been in use at once."""
    return _core.pool_describe(device)["most_used_bytes"]


def is_peer_access_supported(target_device: DeviceLike, peer_device: DeviceLike) -> bool:
    return _core.access_is_supported(kind=_core.ACCESS_PEER, target=target_device, peer=peer_device)


def is_peer_access_enabled(target_device: DeviceLike, peer_device: DeviceLike) -> bool:
    return _core.access_is_enabled(kind=_core.ACCESS_PEER, target=target_device, peer=peer_device)


def set_peer_access_enabled(target_device: DeviceLike, peer_device: DeviceLike, enable: bool) -> None:
    """Says whether `peer_device` can reach the plain memory of `target_device`."""
    _core.access_set_enabled(kind=_core.ACCESS_PEER, target=target_device, peer=peer_device, enabled=enable)


def is_mempool_access_supported(target_device: DeviceLike, peer_device: DeviceLike) -> bool:
    return _core.access_is_supported(kind=_core.ACCESS_POOL, target=target_device, peer=peer_device)


def is_mempool_access_enabled(target_device: DeviceLike, peer_device: DeviceLike) -> bool:
    return _core.access_is_enabled(kind=_core.ACCESS_POOL, target=target_device, peer=peer_device)


def set_mempool_access_enabled(target_device: DeviceLike, peer_device: DeviceLike, enable: bool) -> None:
    """Says whether `peer_device` can reach the pooled memory of `target_device`."""
    _core.access_set_enabled(kind=_core.ACCESS_POOL, target=target_device, peer=peer_device, enabled=enable)


class _ScopedSwitch:
    def __init__(
        self, read: Callable[..., bool], write: Callable[..., None], enable: bool, *devices: DeviceLike
    ) -> None:
        self._read, self._write, self.enable = read, write, enable
        self._devices = [_core.get_device(device) for device in devices]

    def __enter__(self) -> None:
        self._saved = self._read(*self._devices)
        self._write(*self._devices, self.enable)

    def __exit__(self, *exception: object) -> None:
        self._write(*self._devices, self._saved)


class ScopedMempool(_ScopedSwitch):
    """`set_mempool_enabled` inside a `with` block."""

    def __init__(self, device: DeviceLike, enable: bool) -> None:
        super().__init__(is_mempool_enabled, set_mempool_enabled, enable, device)


class ScopedPeerAccess(_ScopedSwitch):
    """`set_peer_access_enabled` inside a `with` block."""

    def __init__(self, target_device: DeviceLike, peer_device: DeviceLike, enable: bool) -> None:
        super().__init__(is_peer_access_enabled, set_peer_access_enabled, enable, target_device, peer_device)


class ScopedMempoolAccess(_ScopedSwitch):
    """`set_mempool_access_enabled` inside a `with` block."""

    def __init__(self, target_device: DeviceLike, peer_device: DeviceLike, enable: bool) -> None:
        super().__init__(
            is_mempool_access_enabled, set_mempool_access_enabled, enable, target_device, peer_device
        )
