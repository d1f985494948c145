"""Functions that make arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from weft import _core
from weft._arrays.array import array, options_like
from weft._arrays.data import Shape, readable
from weft._runtime import DeviceLike
from weft._types.classes import shaped_type
from weft._types.composites import Composite
from weft._types.numpy import dtype_from_numpy
from weft._types.scalars import Scalar
from weft._types.struct import Struct


def full(
    shape: Shape | None = None,
    value: Any = 0,
    dtype: Any = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    **options: Any,
) -> array:
    """A new array with every element `value`. Without a dtype, it is that of the value."""
    if dtype in (None, Any) and isinstance(value, Composite | Scalar | Struct | int | float):
        dtype = float if isinstance(value, float) else type(value)
    elif dtype in (None, Any):
        values = np.asarray(readable(value))
        if not values.size:
            raise ValueError(f"expected a value to fill the array with, but found {value!r}")
        is_plain = not isinstance(value, np.ndarray | np.generic)
        dtype = shaped_type(
            type(values.flat[0].item()) if is_plain else dtype_from_numpy(values.dtype), values.shape
        )
    made: array = _core.empty(shape, dtype, device, requires_grad, **options)
    made.fill_(value)
    return made


def ones(
    shape: Shape | None = None,
    dtype: Any = float,
    device: DeviceLike = None,
    requires_grad: bool = False,
    **options: Any,
) -> array:
    """A new array with every component 1."""
    return full(shape, 1, float if dtype is None else dtype, device, requires_grad, **options)


def empty_like(
    src: Any,
    device: DeviceLike = None,
    requires_grad: bool | None = None,
    pinned: bool | None = None,
    **options: Any,
) -> array:
    """A new, uninitialized array with the shape and type of `src`."""
    return _core.empty(src.shape, **options_like(src, device, requires_grad, pinned), **options)


def zeros_like(
    src: Any,
    device: DeviceLike = None,
    requires_grad: bool | None = None,
    pinned: bool | None = None,
    **options: Any,
) -> array:
    """A new array of zeros with the shape and type of `src`."""
    return _core.zeros(src.shape, **options_like(src, device, requires_grad, pinned), **options)


def full_like(
    src: Any,
    value: Any,
    device: DeviceLike = None,
    requires_grad: bool | None = None,
    pinned: bool | None = None,
    **options: Any,
) -> array:
    """A new array of `value` with the shape and type of `src`."""
    return full(src.shape, value, **options_like(src, device, requires_grad, pinned), **options)


def ones_like(
    src: Any,
    device: DeviceLike = None,
    requires_grad: bool | None = None,
    pinned: bool | None = None,
    **options: Any,
) -> array:
    """A new array of ones with the shape and type of `src`."""
    return full_like(src, 1, device, requires_grad, pinned, **options)


def from_numpy(
    arr: np.ndarray[Any, Any],
    dtype: Any = None,
    shape: Shape | None = None,
    device: DeviceLike = None,
    **options: Any,
) -> array:
    """A copy of a NumPy array. Without a dtype, a 2-D array holds vectors, and a 3-D one matrices."""
    if dtype is None:
        dtype = shaped_type(dtype_from_numpy(arr.dtype), arr.shape[1:] if arr.ndim < 4 else ())
    return array(arr, dtype, shape, device=device, **options)


def from_ptr(
    ptr: int, length: int, dtype: Any = None, shape: Shape | None = None, device: DeviceLike = None
) -> array:
    """The older spelling of `array(ptr=...)`."""
    return array(ptr=ptr, dtype=dtype, shape=length if shape is None else shape, device=device)
