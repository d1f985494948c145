"""Timing of blocks of code."""

from __future__ import annotations

import builtins
import time

from weft import _core

__all__ = ["ScopedTimer"]


class ScopedTimer:
    """Times a `with` block. `elapsed` is in milliseconds, and is also appended to `dict[name]`.

    GPU work is only waited for with `synchronize`.
    """

    enabled = True
    _depth = 0

    def __init__(
        self,
        name: str,
        active: bool = True,
        print: bool = True,
        *,
        dict: dict[str, list[float]] | None = None,
        synchronize: bool = False,
    ) -> None:
        self.name, self.print, self.dict, self.synchronize = name, print, dict, synchronize
        self.active = active and ScopedTimer.enabled
        self.elapsed = 0.0

    def _now(self) -> float:
        if self.synchronize:
            _core.synchronize()
        return time.perf_counter() * 1e3

    def __enter__(self) -> ScopedTimer:
        if self.active:
            self._start = self._now()
            ScopedTimer._depth += 1
        return self

    def __exit__(self, *exception: object) -> None:
        if not self.active:
            return
        ScopedTimer._depth -= 1
        self.elapsed = self._now() - self._start
        if self.dict is not None:
            self.dict.setdefault(self.name, []).append(self.elapsed)
        if self.print:
            builtins.print(f"{'    ' * ScopedTimer._depth}{self.name}: {self.elapsed:.2f} ms")
