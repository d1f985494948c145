"""DLPack's protocol in Python."""

from __future__ import annotations

import warnings
from typing import Any

from weft import _core

_VERSION = (1, 0)


def dlpack_device(self: _core.Array) -> tuple[int, int]:
    """DLPack's kind and number of the array's device."""
    return _core.dlpack_device(self.device)


def dlpack_capsule(
    self: _core.Array,
    stream: int | None = None,
    *,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    """A capsule of the array, for a consumer whose `stream` then waits for the current one."""
    on_gpu = dlpack_device(self) != _core.dlpack_device("cpu")
    if stream not in (None, _core.DL_NO_STREAM) and not (on_gpu and isinstance(stream, int) and stream >= 0):
        expected = "None, -1 or the number of a stream" if on_gpu else "no stream for an array on the CPU"
        raise TypeError(f"expected {expected}, but found {stream!r}")
    device: Any = self.device
    if dl_device is not None and tuple(dl_device) != dlpack_device(self):
        if copy is False or tuple(dl_device) != _core.dlpack_device("cpu"):
            raise BufferError(f"an array on {device} cannot be given to DLPack's device {dl_device} as it is")
        device, copy = "cpu", True
    source = self
    if copy:
        source = _core.empty(self.shape, self.dtype, device)
        _core.copy(source, self)
    is_versioned = max_version is not None and max_version[0] >= _VERSION[0]
    if source._read_only and not is_versioned:
        warnings.warn(
            "DLPack from before 1.0 cannot mark an array as read-only, so its consumer could write to this "
            "one; pass a copy, or `wp.to_dlpack` of it",
            stacklevel=2,
        )
    return _core.dlpack_export(
        source=source,
        stream=_core.DL_NULL_STREAM if stream is None else stream,
        is_versioned=is_versioned,
        is_copy=bool(copy),
    )


def import_dlpack(source: Any, dtype: Any) -> Any:
    """An array that shares the memory of a capsule or a producer, for which the current stream waits."""
    if not hasattr(source, "__dlpack__"):
        return _core.dlpack_import(source, dtype)
    stream = _core.dlpack_stream(*source.__dlpack_device__())
    try:
        capsule = source.__dlpack__(stream=stream, max_version=_VERSION)
    except TypeError:  # a producer from before DLPack 1.0
        capsule = source.__dlpack__(stream=stream)
    return _core.dlpack_import(capsule, dtype)
