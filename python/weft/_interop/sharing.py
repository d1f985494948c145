"""Memory and events that are shared with other processes, and buffers that are shared with OpenGL."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Any

from weft import _core
from weft._arrays.array import array
from weft._arrays.data import Shape
from weft._runtime import DeviceLike
from weft._runtime.streams import Event


def from_ipc_handle(
    handle: bytes, dtype: Any, shape: Shape, strides: Sequence[int] | None = None, device: DeviceLike = None
) -> array:
    """The memory of an array whose `ipc_handle()` another process has taken."""
    return _core.ipc_open(handle=handle, dtype=dtype, shape=shape, strides=strides, device=device)


def event_from_ipc_handle(handle: bytes, device: DeviceLike = None) -> Event:
    """The event whose `ipc_handle()` another process has taken."""
    event = Event.__new__(Event)
    event._open(handle, device)
    return event


class RegisteredGLBuffer(_core.GLBuffer):
    """A buffer of the current OpenGL context, which can be mapped to an array.

    With `fallback_to_copy`, it `copies` on the CPU and where the driver cannot share it.
    """

    NONE = _core.GL_READ_WRITE
    READ_ONLY = _core.GL_READ_ONLY
    WRITE_DISCARD = _core.GL_WRITE_DISCARD

    def __init__(
        self,
        gl_buffer_id: int | ctypes.c_uint,
        device: DeviceLike = None,
        flags: int = NONE,
        fallback_to_copy: bool = True,
    ) -> None:
        self.gl_buffer_id, self.device, self.flags = gl_buffer_id, _core.get_device(device), flags
        name = gl_buffer_id.value if isinstance(gl_buffer_id, ctypes.c_uint) else int(gl_buffer_id)
        self._register(name=name, device=self.device, access=flags, may_copy=fallback_to_copy)

    def map(self, dtype: Any, shape: Shape) -> array:
        """The start of the buffer as an array, which is valid until `unmap`."""
        return self._map(dtype, shape)
