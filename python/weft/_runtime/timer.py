"""Timing of blocks of code and of the work in them, and the range of a profiler."""

from __future__ import annotations

import builtins
import contextlib
import importlib
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from weft import _core
from weft._runtime import DeviceLike
from weft._runtime.devices import Device

TIMING_KERNEL = _core.WORK_KERNEL
TIMING_KERNEL_BUILTIN = _core.WORK_BUILTIN
TIMING_MEMCPY = _core.WORK_COPY
TIMING_MEMSET = _core.WORK_MEMSET
TIMING_GRAPH = _core.WORK_GRAPH
TIMING_ALL = 0xFFFFFFFF


class TimingResult:
    """One piece of work. `filter` is its kind, and `elapsed` is in milliseconds."""

    def __init__(self, device: Device, name: str, filter: int, elapsed: float) -> None:
        self.device, self.name, self.filter, self.elapsed = device, name, filter, elapsed

    def __repr__(self) -> str:
        return f"TimingResult({self.device!r}, {self.name!r}, {self.filter}, {self.elapsed})"


def timing_begin(cuda_filter: int = TIMING_ALL, synchronize: bool = True, *, cpu: bool = False) -> None:
    """Starts to time each piece of GPU work of the given kinds, and with `cpu`, the CPU's too."""
    if synchronize:
        _core.synchronize()
    _core.timing_begin(cuda_filter, cpu)


def timing_end(synchronize: bool = True) -> list[TimingResult]:
    """The work since the last `timing_begin`, in order. `synchronize` also waits for what was not timed."""
    results = [
        TimingResult(work["device"], work["name"], work["kind"], work["milliseconds"])
        for work in _core.timing_end()
    ]
    if synchronize:
        _core.synchronize()
    return results


def timing_print(results: Sequence[TimingResult], indent: str = "") -> None:
    """Prints each result, then the totals by name and by device."""
    if not results:
        print(f"{indent}no work was timed")
        return
    print(f"{indent}In order:")
    for result in results:
        print(f"{indent}{result.elapsed:12.4f} ms  {result.device!s:8} {result.name}")
    for field in ("name", "device"):
        groups: dict[str, list[float]] = {}
        for result in results:
            groups.setdefault(str(getattr(result, field)), []).append(result.elapsed)
        print(f"{indent}By {field}:")
        for key, times in sorted(groups.items(), key=lambda group: -sum(group[1])):
            print(f"{indent}{sum(times):12.4f} ms  {len(times):6} x {key}")


class ScopedTimer:
    """Times a `with` block. `elapsed` is in milliseconds, and is also appended to `dict[name]`.

    GPU work is only waited for with `synchronize`. With `cuda_filter`, that work is timed piece by piece into
    `timing_results`, which `report_func` prints. `detailed` profiles the Python code, and `use_nvtx` marks a
    range for Nsight. On a tape, the block is a scope unless `skip_tape` is set.
    """

    enabled = True
    _depth = 0

    def __init__(
        self,
        name: str,
        active: bool = True,
        print: bool = True,
        detailed: bool = False,
        dict: dict[str, list[float]] | None = None,
        use_nvtx: bool = False,
        color: int | str = "rapids",
        synchronize: bool = False,
        cuda_filter: int = 0,
        report_func: Callable[[list[TimingResult], str], None] | None = None,
        skip_tape: bool = False,
    ) -> None:
        self.name, self.print, self.detailed, self.dict = name, print, detailed, dict
        self.use_nvtx, self.color, self.synchronize = use_nvtx, color, synchronize
        self.cuda_filter, self.report_func, self.skip_tape = cuda_filter, report_func, skip_tape
        self.active = active and ScopedTimer.enabled
        self.elapsed = 0.0
        self.timing_results: list[TimingResult] = []

    def _now(self) -> float:
        if self.synchronize:
            _core.synchronize()
        return time.perf_counter() * 1e3

    def _collect(self) -> None:
        self.timing_results = timing_end(synchronize=False)

    @contextlib.contextmanager
    def _measure(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            if self.cuda_filter:
                timing_begin(self.cuda_filter, synchronize=False)
                stack.callback(self._collect)
            if self.use_nvtx:
                nvtx = importlib.import_module("nvtx")
                stack.callback(nvtx.end_range, nvtx.start_range(self.name, color=self.color))
            if self.detailed:
                self._profile = stack.enter_context(importlib.import_module("cProfile").Profile())
            start = self._now()
            ScopedTimer._depth += 1
            yield
            ScopedTimer._depth -= 1
            self.elapsed = self._now() - start

    def __enter__(self) -> ScopedTimer:
        if self.active:
            self._measuring = self._measure()
            self._measuring.__enter__()
        self._tape: Any = None if self.skip_tape else _core.recording_tape()
        if self._tape is not None:
            self._tape.record_scope_begin(self.name)
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            if self._tape is not None:
                self._tape.record_scope_end()
        finally:
            self._tape = None
            if self.active:
                self._measuring.__exit__(None, None, None)
                self._report()

    def _report(self) -> None:
        if self.dict is not None:
            self.dict.setdefault(self.name, []).append(self.elapsed)
        if self.detailed:
            self._profile.print_stats(sort="tottime")
        if self.print:
            indent = "    " * ScopedTimer._depth
            if self.timing_results:
                (self.report_func or timing_print)(self.timing_results, indent)
            builtins.print(f"{indent}{self.name}: {self.elapsed:.2f} ms")


def cuda_profiler_start(device: DeviceLike = None) -> None:
    """Has an attached profiler start to collect, for the device's context."""
    _core.set_profiler_running(device, True)


def cuda_profiler_stop(device: DeviceLike = None) -> None:
    _core.set_profiler_running(device, False)


class ScopedCudaProfiler:
    """Has an attached profiler collect inside a `with` block."""

    def __init__(self, device: DeviceLike = None) -> None:
        self.device = _core.get_device(device)

    def __enter__(self) -> ScopedCudaProfiler:
        cuda_profiler_start(self.device)
        return self

    def __exit__(self, *exception: object) -> None:
        cuda_profiler_stop(self.device)
