"""CUDA streams and events."""

from __future__ import annotations

import ctypes
import enum
import functools
import operator
import weakref
from typing import Any, ClassVar

from weft import _core
from weft._runtime import DeviceLike

_NEW: Any = object()


def address_of_handle(handle: Any) -> Any:
    return handle.value if isinstance(handle, ctypes.c_void_p) else handle


class Event(_core.Event):
    """A point in a stream's work. With `cuda_event`, it stands for an event that another library owns."""

    class Flags(enum.IntFlag):
        """Those of the driver."""

        DEFAULT = 0
        BLOCKING_SYNC = 1
        DISABLE_TIMING = 2
        INTERPROCESS = 4

    def __init__(
        self,
        device: DeviceLike = None,
        cuda_event: Any = None,
        enable_timing: bool = False,
        interprocess: bool = False,
    ) -> None:
        self._create(
            device=device,
            handle=address_of_handle(cuda_event),
            timed=enable_timing,
            interprocess=interprocess,
        )


class Stream(_core.Stream):
    """A queue of work on a GPU. `priority` is 0, or -1 for urgent work.

    With `cuda_stream`, it stands for a stream that another library owns; None is the NULL stream.
    """

    _known: ClassVar[weakref.WeakValueDictionary[int, Stream]] = weakref.WeakValueDictionary()

    def __init__(
        self,
        device: DeviceLike = None,
        priority: int = 0,
        *,
        cuda_stream: Any = _NEW,
        non_blocking: bool = False,
    ) -> None:
        if cuda_stream is _NEW:
            clamped = min(max(operator.index(priority), -1), 0)
            self._create(device=device, priority=clamped, non_blocking=non_blocking)
        else:
            self._wrap(device, address_of_handle(cuda_stream))
        Stream._known[self._identity] = self

    @functools.cached_property
    def cached_event(self) -> Event:
        """An event that is made once, for callers that record one often."""
        return Event(self.device)

    def record_event(self, event: Event | None = None, external: bool = False) -> Event:
        """Records `event`, or a new one, after the work so far. With `external`, each replay does."""
        event = Event(self.device) if event is None else event
        self._record(event, external)
        return event

    def wait_event(self, event: Event, external: bool = False) -> None:
        """Has later work wait for the event's last record. `external` has each replay of a graph do so."""
        self._wait_event(event, external)

    def wait_stream(self, other_stream: Stream, event: Event | None = None, external: bool = False) -> None:
        """Has later work wait for the work that `other_stream` has so far."""
        self._wait_stream(other_stream, event, external)


def get_stream(device: DeviceLike = None) -> Stream:
    """The current stream of a GPU."""
    current = Stream.__new__(Stream)
    current._take_current(device)
    return Stream._known.setdefault(current._identity, current)


def set_stream(stream: Stream, device: DeviceLike = None, sync: bool = False) -> None:
    """Makes a stream the current one. With `sync`, it waits for the old one on the device."""
    if not isinstance(stream, Stream):
        raise TypeError(f"expected a Stream, but found {type(stream).__name__}")
    stream._make_current(device, sync)


def record_event(event: Event | None = None, external: bool = False) -> Event:
    """`Stream.record_event` on the current stream."""
    return get_stream().record_event(event, external)


def wait_event(event: Event, external: bool = False) -> None:
    """`Stream.wait_event` on the current stream."""
    get_stream().wait_event(event, external)


def wait_stream(other_stream: Stream, event: Event | None = None, external: bool = False) -> None:
    """`Stream.wait_stream` on the current stream."""
    get_stream().wait_stream(other_stream, event, external)


def synchronize_stream(stream_or_device: Stream | DeviceLike = None) -> None:
    """Waits for the work of a stream, or of a device's current one."""
    if isinstance(stream_or_device, Stream):
        stream_or_device.synchronize()
    elif _core.get_device(stream_or_device).is_cuda:
        get_stream(stream_or_device).synchronize()


def synchronize_event(event: Event) -> None:
    """Waits for the work in front of the event's last record."""
    event.synchronize()


def get_event_elapsed_time(start_event: Event, end_event: Event, synchronize: bool = True) -> float:
    """The milliseconds between two events that were made with `enable_timing`."""
    if synchronize:
        start_event.synchronize()
        end_event.synchronize()
    return start_event._elapsed(end_event)


class ScopedStream:
    """Makes a stream and its device the current ones inside a `with` block. None changes nothing.

    `sync_enter` has it wait for the stream before, and `sync_exit` has that one wait for it.
    """

    def __init__(self, stream: Stream | None, sync_enter: bool = True, sync_exit: bool = False) -> None:
        self.stream, self.sync_enter, self.sync_exit = stream, sync_enter, sync_exit
        self._saved: list[tuple[_core.Device, Stream]] = []

    def __enter__(self) -> Stream | None:
        if self.stream is not None:
            saved = _core.get_device(), get_stream(self.stream.device)
            set_stream(self.stream, self.stream.device, self.sync_enter)
            _core.set_device(self.stream.device)
            self._saved.append(saved)
        return self.stream

    def __exit__(self, *exception: object) -> None:
        if self.stream is None:
            return
        device, stream = self._saved.pop()
        try:
            if self.sync_exit:
                stream.wait_stream(get_stream(stream.device))
        finally:
            set_stream(stream, stream.device)
            _core.set_device(device)
