"""Arrays: what concerns NumPy and Python's data. Memory, views and copies are the C library's."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from weft import _core
from weft._core import copy, empty, zeros
from weft._struct import Struct, numpy_layout
from weft._values import Composite, Scalar, class_of, convert, dtype_from_numpy, require_type

__all__ = [
    "array",
    "array1d",
    "array2d",
    "array3d",
    "array4d",
    "clone",
    "copy",
    "empty",
    "empty_like",
    "from_numpy",
    "full",
    "full_like",
    "ones",
    "ones_like",
    "zeros",
    "zeros_like",
]

Shape = int | Sequence[int]
DeviceLike = _core.Device | str | None


def _annotation(dtype: Any, ndim: Any) -> Any:
    (ndim,) = getattr(ndim, "__args__", (ndim,))  # Literal[2]
    return class_of(_core.make_type("array", require_type(dtype), ndim))


def _to_numpy(data: Any, dtype: Any) -> tuple[np.ndarray[Any, Any], Any]:
    """`data` in NumPy, as an array of elements followed by the axes of one element, and the element type."""
    first = data[0] if isinstance(data, list | tuple) and data else None
    if dtype is Any and isinstance(first, Composite | Scalar | Struct):
        dtype = type(first)
    if dtype is Any:
        data = np.asarray(data)
        dtype = dtype_from_numpy(data.dtype)
    handle = require_type(dtype)
    scalar, inner = numpy_layout(handle)
    if isinstance(first, Struct | Composite):
        packed = bytearray().join(bytes(convert(handle, item)) for item in data)
        return np.frombuffer(packed, scalar).reshape(len(data), *inner), dtype
    try:
        values = np.atleast_1d(np.asarray(data, scalar))
    except (TypeError, ValueError, OverflowError) as error:
        raise RuntimeError(f"cannot make an array of {handle.name} from this data: {error}") from None
    outer = values.ndim - len(inner)
    if values.shape[outer:] == inner and outer > 0:
        return values, dtype
    count = int(np.prod(inner))
    if values.ndim > 1 and values.shape[-1] == count and values.shape != inner:
        return values.reshape(*values.shape[:-1], *inner), dtype
    if values.size % count or (values.ndim > 1 and values.shape != inner):
        raise RuntimeError(f"data of shape {values.shape} does not divide into elements of {handle.name}")
    return values.reshape(-1, *inner), dtype


def _hold_arrays(outer: array, elements: Sequence[Any]) -> None:
    """Has `outer` keep alive the arrays inside its struct elements."""
    if elements and isinstance(elements[0], Struct):
        outer._hold([inner for element in elements for inner in element._described_arrays()])


def _wrap_numpy(data: Any, dtype: Any, shape: Shape | None = None) -> array:
    """A CPU array of `data`, which shares its memory where it can."""
    values, dtype = _to_numpy(data, dtype)
    inner = numpy_layout(require_type(dtype))[1]
    if shape is not None:
        values = values.reshape(*np.atleast_1d(shape), *inner)
    ndim = values.ndim - len(inner)
    if not values.flags.aligned or (inner and values.size and not values[(0,) * ndim].flags.c_contiguous):
        values = values.copy()
    address, read_only = values.__array_interface__["data"]
    made = _core.wrap(values.shape[:ndim], dtype, "cpu", address, values.strides[:ndim], read_only, values)
    if isinstance(data, list | tuple):
        _hold_arrays(made, data)
    return made


class _Owner:
    """Lives as long as wrapped memory is in use."""


class array(_core.Array):
    """A strided array of one to four dimensions on one device.

    `array(data)` copies data, `array(ptr=...)` wraps memory, and `array(shape=...)` allocates.
    With none of these, as with `array[T]`, it is an annotation.
    """

    def __init__(
        self,
        data: Any = None,
        dtype: Any = Any,
        shape: Shape | None = None,
        strides: Sequence[int] | None = None,
        ptr: int | None = None,
        capacity: int | None = None,
        device: DeviceLike = None,
        pinned: bool = False,
        copy: bool = True,
        deleter: Callable[[int, int], None] | None = None,
        ndim: int | None = None,
        grad: array | None = None,
        requires_grad: bool = False,
        retain_grad: bool = False,
    ) -> None:
        if data is not None and ptr is not None:
            raise RuntimeError("expected either data or ptr for an array, but found both")
        if data is None and ptr is None and shape is None:
            self._annotation = _annotation(dtype, ndim or 1)
            self._adopt(
                _core.empty((0,) * (ndim or 1), bool if self._weft_type_.is_generic else dtype, "cpu")
            )
            return
        if pinned or retain_grad or (strides is not None and ptr is None):
            raise NotImplementedError("Weft does not have pinned memory, retain_grad, or strides without ptr")
        if ptr is not None:
            owner = _Owner()
            made = _core.wrap(shape, dtype, device, ptr, strides, False, owner)
            if deleter:
                weakref.finalize(owner, deleter, ptr, capacity or made.size * require_type(dtype).size)
        elif data is None:
            made = _core.empty(shape, dtype, device)
        else:
            made = self._from_data(data, dtype, shape, _core.get_device(device), copy)
        self._adopt(made)
        self.grad = grad
        self.requires_grad = requires_grad or grad is not None

    def _from_data(
        self, data: Any, dtype: Any, shape: Shape | None, device: _core.Device, copy: bool
    ) -> array:
        if isinstance(data, array):
            data = data.numpy() if dtype is not Any or shape is not None else data
        source = data if isinstance(data, array) else _wrap_numpy(data, dtype, shape)
        if not copy and device == source.device:
            return source[:]
        made: array = _core.empty(source.shape, source.dtype, device)
        _core.copy(made, source)
        return made

    def __class_getitem__(cls, key: Any) -> Any:
        return _annotation(*key) if isinstance(key, tuple) else _annotation(key, 1)

    @property
    def _weft_type_(self) -> _core.Type:
        return require_type(getattr(self, "_annotation", None) or _annotation(self.dtype, self.ndim))

    @property
    def __array_interface__(self) -> dict[str, Any]:
        if self.device.is_cuda:
            raise AttributeError(f"this array is on {self.device}; use .numpy() to copy it")
        scalar, inner = numpy_layout(require_type(self.dtype))
        inner_strides = np.empty(inner, scalar).strides
        return {
            "version": 3,
            "data": (self.ptr or id(self), self._read_only),  # NumPy wants an address even for no elements
            "shape": self.shape + inner,
            "strides": self.strides + inner_strides,
            "typestr": scalar.str,
        }

    def numpy(self) -> np.ndarray[Any, Any]:
        """The contents in NumPy: a view of a CPU array, and a copy of any other."""
        scalar, inner = numpy_layout(require_type(self.dtype))
        if self.device.is_cpu:
            return np.asarray(self).view(scalar)
        values = np.empty(self.shape + inner, scalar)
        self._read(values.reshape(-1).view(np.uint8))
        return values

    def list(self) -> Any:
        """The elements, flattened, as Python values."""
        values = self.numpy()
        if require_type(self.dtype).kind == "scalar":
            return values.ravel().tolist()
        data, size = values.tobytes(), require_type(self.dtype).size
        return [self.dtype.from_buffer_copy(data, offset) for offset in range(0, len(data), size)]

    def zero_(self) -> None:
        """Sets every element to zero."""
        self._fill(None)

    def fill_(self, value: Any) -> None:
        """Sets every element to `value`; a number stands for all components."""
        self._fill(convert(require_type(self.dtype), value))
        _hold_arrays(self, [value])

    def assign(self, src: Any) -> None:
        """Copies from an array, or from Python or NumPy data."""
        _core.copy(self, src if isinstance(src, array) else _wrap_numpy(src, self.dtype))

    def to(self, device: DeviceLike, requires_grad: bool | None = None) -> array:
        """This array if it is on `device`, else a copy there."""
        return self if _core.get_device(device) == self.device else clone(self, device, requires_grad)

    def flatten(self) -> array:
        """A one-dimensional view of a contiguous array."""
        return self.reshape(self.size)

    def contiguous(self) -> array:
        """This array if it is contiguous, else a copy that is."""
        return self if self.is_contiguous else clone(self)

    def __str__(self) -> str:
        return str(self.numpy())

    def __repr__(self) -> str:
        return f"array(shape={self.shape}, dtype={require_type(self.dtype).name})"


def _of_rank(rank: int) -> Any:
    class ranked:
        def __new__(cls, *args: Any, **keywords: Any) -> Any:
            return array(*args, **{**keywords, "ndim": rank})

        def __class_getitem__(cls, dtype: Any) -> Any:
            return _annotation(dtype, rank)

    ranked.__name__ = ranked.__qualname__ = f"array{rank}d"
    ranked.__doc__ = f"`array` with ndim={rank}."
    return ranked


array1d, array2d, array3d, array4d = map(_of_rank, (1, 2, 3, 4))


def _shaped_type(scalar: Any, shape: tuple[int, ...]) -> Any:
    """A scalar, vector or matrix type."""
    if len(shape) > 2:
        raise ValueError(f"cannot tell a type from values of shape {shape}; give a dtype")
    return (
        class_of(_core.make_type(("vector", "matrix")[len(shape) - 1], scalar, *shape)) if shape else scalar
    )


def full(
    shape: Shape = 0,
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
        values = np.asarray(value)
        is_plain = not isinstance(value, np.ndarray | np.generic)
        dtype = _shaped_type(
            type(values.flat[0].item()) if is_plain else dtype_from_numpy(values.dtype), values.shape
        )
    made: array = _core.empty(shape, dtype, device, requires_grad, **options)
    made.fill_(value)
    return made


def ones(
    shape: Shape = 0,
    dtype: Any = float,
    device: DeviceLike = None,
    requires_grad: bool = False,
    **options: Any,
) -> array:
    """A new array with every component 1."""
    return full(shape, 1, dtype, device, requires_grad, **options)


def _like(src: array, device: DeviceLike, requires_grad: bool | None) -> tuple[Any, DeviceLike, bool]:
    return src.dtype, device or src.device, src.requires_grad if requires_grad is None else requires_grad


def empty_like(
    src: array, device: DeviceLike = None, requires_grad: bool | None = None, **options: Any
) -> array:
    """A new, uninitialized array with the shape and type of `src`."""
    return _core.empty(src.shape, *_like(src, device, requires_grad), **options)


def zeros_like(
    src: array, device: DeviceLike = None, requires_grad: bool | None = None, **options: Any
) -> array:
    """A new array of zeros with the shape and type of `src`."""
    return _core.zeros(src.shape, *_like(src, device, requires_grad), **options)


def full_like(
    src: array, value: Any, device: DeviceLike = None, requires_grad: bool | None = None, **options: Any
) -> array:
    """A new array of `value` with the shape and type of `src`."""
    return full(src.shape, value, *_like(src, device, requires_grad), **options)


def ones_like(
    src: array, device: DeviceLike = None, requires_grad: bool | None = None, **options: Any
) -> array:
    """A new array of ones with the shape and type of `src`."""
    return full_like(src, 1, device, requires_grad, **options)


def clone(src: array, device: DeviceLike = None, requires_grad: bool | None = None, **options: Any) -> array:
    """A contiguous copy of `src`."""
    made = empty_like(src, device, requires_grad, **options)
    _core.copy(made, src)
    return made


def from_numpy(
    arr: np.ndarray[Any, Any],
    dtype: Any = None,
    shape: Shape | None = None,
    device: DeviceLike = None,
    **options: Any,
) -> array:
    """A copy of a NumPy array. Without a dtype, a 2-D array holds vectors, and a 3-D one matrices."""
    if dtype is None:
        dtype = _shaped_type(dtype_from_numpy(arr.dtype), arr.shape[1:] if arr.ndim < 4 else ())
    return array(arr, dtype, shape, device=device, **options)
