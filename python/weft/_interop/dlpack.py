"""Conversions to and from DLPack."""

from __future__ import annotations

from typing import Any

from weft import _core
from weft._arrays.array import array
from weft._arrays.dlpack import import_dlpack


def to_dlpack(wp_array: array) -> Any:
    """A DLPack capsule that shares the array's memory, in the format from before DLPack 1.0."""
    return _core.dlpack_export(source=wp_array, stream=_core.DL_NULL_STREAM)


def from_dlpack(source: Any, dtype: Any = None, *, hint: Any = None) -> array:
    """An array that shares the memory of a capsule, or of an object with `__dlpack__`.

    A vector or matrix `dtype` takes the last axes. The current stream waits for the object's producer.
    """
    if hint is not None:
        raise NotImplementedError("Weft takes no texture through DLPack; pass `cuda_array=` to its class")
    made: array = import_dlpack(source, dtype)
    return made


def as_writable(a: array) -> array:
    """The same memory, for a library whose DLPack may have no way to mark it as read-only."""
    if not a._read_only:
        return a
    made: array = _core.wrap(
        shape=a.shape, dtype=a.dtype, device=a.device, address=a.ptr or 0, strides=a.strides, owner=a
    )
    return made
