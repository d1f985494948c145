"""Lists of devices, and the scope of the current one."""

from weft._core import Device, get_cuda_device_count, get_device, set_device, synchronize, synchronize_device

__all__ = [
    "Device",
    "DeviceLike",
    "ScopedDevice",
    "get_cuda_device",
    "get_cuda_device_count",
    "get_cuda_devices",
    "get_device",
    "get_devices",
    "get_preferred_device",
    "init",
    "is_cpu_available",
    "is_cuda_available",
    "set_device",
    "synchronize",
    "synchronize_device",
]

DeviceLike = Device | str | None


def init() -> None:
    """Looks for devices now, instead of on first use."""
    get_device()


def is_cpu_available() -> bool:
    return True


def is_cuda_available() -> bool:
    return get_cuda_device_count() > 0


def get_cuda_device(ordinal: int | None = None) -> Device:
    return get_device("cuda" if ordinal is None else f"cuda:{ordinal}")


def get_cuda_devices() -> list[Device]:
    return [get_cuda_device(ordinal) for ordinal in range(get_cuda_device_count())]


def get_devices() -> list[Device]:
    """The CPU, then the GPUs."""
    return [get_device("cpu"), *get_cuda_devices()]


def get_preferred_device() -> Device:
    """The first GPU, or the CPU when there is none."""
    return get_device("cuda" if is_cuda_available() else "cpu")


class ScopedDevice:
    """Makes a device the current one inside a `with` block."""

    def __init__(self, device: Device | str | None) -> None:
        self.device = get_device(device)

    def __enter__(self) -> Device:
        self.saved_device = get_device()
        set_device(self.device)
        return self.device

    def __exit__(self, *exception: object) -> None:
        set_device(self.saved_device)
