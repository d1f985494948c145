"""Counts from Python as the C library takes them."""

from __future__ import annotations

import numbers

_LARGEST = 2**31 - 1


def count(name: str, value: int) -> int:
    """An `int32`, whose range the library checks."""
    if not isinstance(value, numbers.Integral) or abs(value) > _LARGEST:
        raise ValueError(f"expected `{name}` to be an integer of 32 bits, but found {value!r}")
    return int(value)


def limit(name: str, value: int | None) -> int:
    """A positive count, or 0 for None."""
    if value is None:
        return 0
    if count(name, value) < 1:
        raise ValueError(f"expected `{name}` to be at least 1, but found {value}")
    return int(value)
