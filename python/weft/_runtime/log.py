"""Where the library's messages go."""

from __future__ import annotations

import sys
import warnings
from typing import Protocol, runtime_checkable

from weft import _core, config
from weft._core import LOG_DEBUG, LOG_ERROR, LOG_INFO, LOG_WARNING


@runtime_checkable
class Logger(Protocol):
    """Any object with these four methods. `stacklevel` is for a `warnings.warn` inside `warning`."""

    def debug(self, message: str) -> None: ...
    def info(self, message: str) -> None: ...
    def warning(self, message: str, category: type[Warning] | None = None, stacklevel: int = 1) -> None: ...
    def error(self, message: str) -> None: ...


class _DefaultLogger:
    def info(self, message: str) -> None:
        print(message)

    debug = info

    def warning(self, message: str, category: type[Warning] | None = None, stacklevel: int = 1) -> None:
        warnings.warn(message, category, stacklevel=stacklevel)

    def error(self, message: str) -> None:
        print(message, file=sys.stderr)


_logger: Logger = _DefaultLogger()


def get_logger() -> Logger:
    return _logger


def set_logger(logger: Logger | None) -> None:
    """Sends messages to `logger`. None restores the default, which prints, and uses Python's warnings."""
    global _logger
    if logger is None:
        logger = _DefaultLogger()
    for name in ("debug", "info", "warning", "error"):
        if not callable(getattr(logger, name, None)):
            raise TypeError(f"expected a logger, but this {type(logger).__name__} has no method '{name}'")
    _logger = logger


def caller_depth() -> int:
    """How many frames above the caller the user's code is."""
    depth, frame = 0, sys._getframe(1)
    while frame.f_back and str(frame.f_globals.get("__name__")).partition(".")[0] == "weft":
        depth, frame = depth + 1, frame.f_back
    return depth


def _deliver(level: int, message: str) -> None:
    if level == LOG_WARNING:
        _logger.warning(message, category=UserWarning, stacklevel=caller_depth() + 2)
    else:
        getattr(_logger, {LOG_DEBUG: "debug", LOG_INFO: "info", LOG_ERROR: "error"}[level])(message)


_core.set_log_sink(_deliver)


class ScopedLogger:
    """`set_logger` inside a `with` block."""

    def __init__(self, logger: Logger | None) -> None:
        self.logger = logger

    def __enter__(self) -> ScopedLogger:
        self._saved = _logger
        set_logger(self.logger)
        return self

    def __exit__(self, *exception: object) -> None:
        global _logger
        _logger = self._saved


class ScopedLogLevel:
    """Sets `config.log_level` inside a `with` block."""

    def __init__(self, log_level: int) -> None:
        self.log_level = log_level

    def __enter__(self) -> ScopedLogLevel:
        self._saved = config.log_level
        config.log_level = self.log_level
        return self

    def __exit__(self, *exception: object) -> None:
        config.log_level = self._saved
