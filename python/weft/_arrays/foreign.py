"""Arrays of other libraries, by whichever protocol they have, and the CUDA array interface of Weft's."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from weft import _core
from weft._arrays.dlpack import import_dlpack
from weft._types.handles import require_type
from weft._types.numpy import dtype_from_numpy, numpy_layout

# An array, and the stream on which its owner works with it, if Weft has to keep the order with that.
Loan = tuple[_core.Array, int | None]

# For libraries whose arrays need more than a protocol. Each takes an object and a dtype, and gives None if
# the object is not of its library. `weft._interop` adds them.
library_borrowers: list[Callable[[Any, Any], Loan | None]] = []


def cuda_array_interface(self: _core.Array) -> dict[str, Any]:
    """Version 3, which has the consumer wait for the current stream."""
    if not self.device.is_cuda:
        raise AttributeError("this array is not on a GPU")
    scalar, inner = numpy_layout(require_type(self.dtype))
    stream = self.device.stream
    vars(self).setdefault("_named_streams", set()).add(stream)  # they have to live as long as the array
    return {
        "version": 3,
        "data": (self.ptr or 0, self._read_only),
        "shape": self.shape + inner,
        "strides": None if self.is_contiguous else self.strides + np.empty(inner, scalar).strides,
        "typestr": scalar.str,
        "stream": None if stream.is_capturing else stream.cuda_stream or 1,
    }


def _wrap_interface(owner: Any, interface: Mapping[str, Any], device: Any, dtype: Any) -> _core.Array:
    scalar: Any = owner.dtype if isinstance(owner, np.ndarray) else np.dtype(interface["typestr"])
    if interface.get("mask") is not None or not scalar.isnative:
        raise TypeError("expected an array with no mask, in this machine's byte order")
    shape, strides = tuple(interface["shape"]), interface.get("strides")
    if scalar.kind == "V" and scalar.name != "bfloat16":  # a struct is a last axis of bytes
        shape, strides, scalar = (*shape, scalar.itemsize), strides and (*strides, 1), np.dtype(np.uint8)
    address, read_only = interface["data"]
    return _core.wrap_tensor(
        address=address,
        scalar=dtype_from_numpy(scalar),
        shape=shape,
        strides=strides,
        device=device,
        dtype=dtype,
        read_only=read_only,
        owner=owner,
    )


def _borrow(source: Any, dtype: Any) -> Loan | None:
    for borrower in library_borrowers:
        if loan := borrower(source, dtype):
            return loan
    if hasattr(source, "__array_interface__"):
        if isinstance(source, np.generic):
            return None
        values = np.asarray(source)
        return _wrap_interface(values, values.__array_interface__, "cpu", dtype), None
    interface = getattr(source, "__cuda_array_interface__", None)
    if interface is None:
        return (import_dlpack(source, dtype), None) if hasattr(source, "__dlpack__") else None
    stream, address = interface.get("stream"), interface["data"][0]
    if stream is not None and not (isinstance(stream, int) and stream > 0):
        raise ValueError(
            f"expected None or a positive stream in a CUDA array interface, but found {stream!r}"
        )
    device = _core.device_from_address(address) if address else _core.get_device("cuda")
    return _wrap_interface(source, interface, device, dtype), stream


def _borrow_argument(source: Any, dtype: Any, kernel: str, parameter: str) -> Loan | None:
    try:
        return _borrow(source, dtype)
    except (TypeError, ValueError, RuntimeError, BufferError) as error:
        raise RuntimeError(f"kernel '{kernel}', argument '{parameter}': {error}") from error


_core.set_borrower(_borrow_argument)


def is_foreign(data: Any) -> bool:
    """Whether `data` is another library's array, and NumPy is not the way to read it."""
    if isinstance(data, _core.Array | list | tuple) or hasattr(data, "__array_interface__"):
        return False
    return hasattr(data, "__dlpack__") or hasattr(data, "__cuda_array_interface__")


@contextlib.contextmanager
def borrowed(data: Any, dtype: Any) -> Iterator[_core.Array]:
    """Data that `is_foreign`, as `dtype` if that needs no copy. Its stream waits for the block's work."""
    try:
        loan = _borrow(data, None if dtype is Any else dtype)
    except RuntimeError:
        loan = _borrow(data, None)
    assert loan is not None
    source, stream = loan
    source.grad = None
    if stream is not None:
        _core.take_over(source.device, stream)
    yield source
    if stream is not None:
        _core.hand_over(source.device, stream)
