"""Devices, streams and allocators, and the log, timers and reports that watch them."""

from weft import _core

DeviceLike = _core.Device | str | None
