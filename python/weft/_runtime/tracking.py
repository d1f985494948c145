"""Reports of the memory that arrays have been given."""

from __future__ import annotations

import builtins
import os
import sys
from collections.abc import Callable
from typing import TextIO

from weft import _core
from weft._runtime.log import caller_depth


def _site() -> str:
    frame = sys._getframe(caller_depth())
    return f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno} ({frame.f_code.co_name})"


_core.set_site_finder(_site)


def _report(sort: str = "size", max_items: int = 10) -> str:
    if sort not in ("size", "chronological"):
        raise ValueError(f'expected "size" or "chronological" as the order, but found {sort!r}')
    return _core.tracking_report(sort == "size", max_items)


def print_memory_report(file: TextIO | None = None, sort: str = "size", max_items: int = 10) -> None:
    """Prints the totals by device and by scope, and the largest or oldest live allocations."""
    report = _report(sort, max_items)
    if not _core.tracking_is_on():
        raise RuntimeError(
            "memory is not being tracked; set config.track_memory, or use a ScopedMemoryTracker"
        )
    print(report, end="", file=file)


class ScopedMemoryTracker:
    """Tracks allocations inside a `with` block. Its report is printed, or given to `report_func`."""

    def __init__(
        self,
        name: str = "root",
        active: bool = True,
        print: bool = True,
        report_func: Callable[[str], None] | None = None,
    ) -> None:
        self.name, self.active, self.print, self.report_func = name, active, print, report_func

    def __enter__(self) -> ScopedMemoryTracker:
        if self.active:
            _core.tracking_begin(self.name)
        return self

    def __exit__(self, *exception: object) -> None:
        if self.active:
            _core.tracking_end()
            if self.print:
                self.report()

    def report(self, file: TextIO | None = None, sort: str = "size", max_items: int = 10) -> None:
        """Reports as `print_memory_report` does, also after the block."""
        report = _report(sort, max_items)
        if self.active and self.report_func is not None and file is None:
            self.report_func(report)
        elif self.active:
            builtins.print(report, end="", file=file)

    def clear(self) -> None:
        """Forgets all allocations so far, those of other trackers too."""
        if self.active:
            _core.tracking_clear()
