"""Capturing graphs, and replaying them."""

from __future__ import annotations

import contextlib
import enum
import itertools
import os
from collections.abc import Callable
from typing import Any

from weft import _core, config
from weft._arrays.array import array
from weft._language.module import force_load
from weft._runtime import DeviceLike
from weft._runtime.devices import Capture
from weft._runtime.streams import ScopedStream, Stream


class CaptureMode(enum.IntEnum):
    """On which threads the driver refuses other libraries' unsafe calls during a capture."""

    GLOBAL = 0
    THREAD_LOCAL = 1
    RELAXED = 2


class Graph(_core.Graph):
    """Captured work. It keeps alive the arrays and kernels that it uses."""

    @property
    def params(self) -> dict[str, dict[str, int]]:
        """The parameters of a loaded graph, each as `{"size": bytes}`. Any other graph has none."""
        return {name: {"size": size} for name, (_, size) in self._list_params().items()}

    def set_param(self, name: str, arr: array) -> None:
        """Copies an array of as many bytes into a parameter of a loaded graph."""
        self._set_param(name, arr)

    def get_param(self, name: str, arr: array) -> None:
        """Copies a parameter of a loaded graph into an array of as many bytes."""
        self._get_param(name, arr)

    def get_param_ptr(self, name: str) -> int | None:
        """The address of a parameter, valid while the graph lives; None for an unknown name."""
        if not self.is_loaded:
            raise RuntimeError("only a graph that was loaded from a file has parameters")
        found = self._list_params().get(name)
        return None if found is None else found[0]


_capture_numbers = itertools.count(1)


def _captured_stream(device: DeviceLike, stream: Stream | None) -> Stream | None:
    chosen = _core.get_device(device) if stream is None else None
    return chosen.stream if chosen is not None and chosen.is_cuda else stream


def capture_begin(
    device: DeviceLike = None,
    stream: Stream | None = None,
    force_module_load: bool | None = None,
    external: bool = False,
    apic: bool = False,
    capture_mode: CaptureMode = CaptureMode.THREAD_LOCAL,
) -> None:
    """Records the work of a stream, or of this thread on the CPU, instead of running it.

    `external` joins a capture that another library has begun. Kernels can be built during a capture, so
    `force_module_load` only builds them earlier. Any graph can be saved, so `apic` changes nothing.
    """
    if force_module_load is None:
        force_module_load = config.enable_graph_capture_module_load_by_default
    if force_module_load and not external:
        force_load(_core.get_device(device) if stream is None else stream.device)
    _core.capture_begin(device=device, stream=stream, external=external, mode=CaptureMode(capture_mode))
    if captured := _captured_stream(device, stream):
        captured.device.captures[captured] = Capture(next(_capture_numbers))


def capture_end(device: DeviceLike = None, stream: Stream | None = None) -> Graph:
    """Ends the capture that began on the device or stream."""
    captured = _captured_stream(device, stream)
    try:
        graph: Graph = _core.capture_end(device, stream, Graph)
    finally:
        if captured:
            captured.device.captures.pop(captured, None)
    return graph


def require_graph(graph: object) -> Graph:
    if not isinstance(graph, Graph):
        raise TypeError(f"expected a Graph, but found {type(graph).__name__}")
    return graph


def capture_launch(graph: Graph, stream: Stream | None = None) -> None:
    """Replays a graph, by default on its device's current stream."""
    require_graph(graph)._launch(stream)


def capture_debug_dot_print(graph: Graph, path: str | os.PathLike[str], verbose: bool = True) -> None:
    """Writes the graph in Graphviz's DOT language."""
    require_graph(graph)._write_dot(path, verbose)


_Body = Callable[..., object] | Graph


def _body(
    given: _Body | None, condition: array, stream: Stream | None, keywords: dict[str, Any]
) -> Callable[[], None] | None:
    if given is None:
        return None
    if not isinstance(given, Graph) and not callable(given):
        raise TypeError(f"expected a function or a Graph as a body, but found {type(given).__name__}")
    # A capture would not hold another device's graph, which would run at once whatever the condition.
    device = getattr(condition, "device", None)
    if isinstance(given, Graph) and device and given.device != device and (stream or device).is_capturing:
        raise RuntimeError(f"a capture on {device} cannot have a body that was captured on {given.device}")

    def run() -> None:
        with ScopedStream(stream, sync_enter=False):
            if isinstance(given, Graph):
                capture_launch(given)
            else:
                given(**keywords)

    return run


def capture_if(
    condition: array,
    on_true: _Body | None = None,
    on_false: _Body | None = None,
    stream: Stream | None = None,
    **kwargs: Any,
) -> None:
    """Runs one of two bodies, by the first int32 of `condition`. A graph tests it at each replay.

    A body that is a function gets `kwargs`.
    """
    _core.capture_condition(
        condition=condition,
        stream=stream,
        body=_body(on_true, condition, stream, kwargs),
        otherwise=_body(on_false, condition, stream, kwargs),
    )


def capture_while(condition: array, while_body: _Body, stream: Stream | None = None, **kwargs: Any) -> None:
    """Runs a body until the first int32 of `condition` is zero. It is otherwise like `capture_if`."""
    _core.capture_condition(
        condition=condition, stream=stream, body=_body(while_body, condition, stream, kwargs), loops=True
    )


class ScopedCapture:
    """Captures a `with` block into `graph`. The arguments are those of `capture_begin`."""

    def __init__(
        self,
        device: DeviceLike = None,
        stream: Stream | None = None,
        force_module_load: bool | None = None,
        external: bool = False,
        apic: bool = False,
        capture_mode: CaptureMode = CaptureMode.THREAD_LOCAL,
    ) -> None:
        self.device, self.stream = device, stream
        self._options = force_module_load, external, apic, capture_mode
        self.graph: Graph | None = None

    def __enter__(self) -> ScopedCapture:
        device = _core.get_device(self.device) if self.stream is None else self.stream.device
        self._target = device, device.stream if self.stream is None and device.is_cuda else self.stream
        capture_begin(self._target[0], self._target[1], *self._options)
        return self

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        # The block's own exception says more than a failure that follows from it.
        with contextlib.suppress(RuntimeError) if kind else contextlib.nullcontext():
            self.graph = capture_end(*self._target)
