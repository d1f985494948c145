"""Arrays: what concerns NumPy and Python's data. Memory, views and copies are the C library's."""

from __future__ import annotations

import ctypes
import functools
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from weft import _core
from weft._annotation import _ArrayAnnotation, fixedarray, of_rank
from weft._core import copy, empty, zeros
from weft._data import Shape, holds_bfloat16, leaves, numpy_bfloat16, to_numpy
from weft._devices import DeviceLike
from weft._dlpack import dlpack_capsule, dlpack_device
from weft._foreign import borrowed, cuda_array_interface, is_foreign
from weft._map import builtin_mapper, map, run_map
from weft._memory import MemoryKind
from weft._struct import Struct, numpy_layout
from weft._values import (
    Composite,
    Scalar,
    class_of,
    convert,
    dtype_from_numpy,
    from_bfloat16_bits,
    require_type,
)
from weft.types import type_ctype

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
    "fixedarray",
    "from_numpy",
    "from_ptr",
    "full",
    "full_like",
    "map",
    "ones",
    "ones_like",
    "zeros",
    "zeros_like",
]

_MARK_INIT, _MARK_READ, _MARK_WRITE = range(3)


def hold_arrays(outer: array, elements: Any) -> None:
    """Has `outer` keep alive the arrays inside its struct elements."""
    if require_type(outer.dtype).kind == "struct":
        structs = [element for element in leaves(elements) if isinstance(element, Struct)]
        outer._hold([inner for element in structs for inner in element._described_arrays()])


def _wrap_numpy(data: Any, dtype: Any, shape: Shape | None = None) -> array:
    """A CPU array of `data`, which shares its memory where it can."""
    values, dtype = to_numpy(data, dtype, shape)
    inner = numpy_layout(require_type(dtype))[1]
    ndim = values.ndim - len(inner)
    if not values.flags.aligned or (inner and values.size and not values[(0,) * ndim].flags.c_contiguous):
        values = values.copy()
    address, read_only = values.__array_interface__["data"]
    made = _core.wrap(values.shape[:ndim], dtype, "cpu", address, values.strides[:ndim], read_only, values)
    hold_arrays(made, data)
    return made


def _operators(name: str) -> tuple[Callable[[Any, Any], Any], ...]:
    """The plain, reflected and in-place methods that map a builtin."""
    mapper = builtin_mapper(name)

    def in_place(self: Any, other: Any) -> Any:
        run_map(mapper, (self, other), (self,))
        return self

    return (
        lambda self, other: run_map(mapper, (self, other)),
        lambda self, other: run_map(mapper, (other, self)),
        in_place,
    )


class _Owner:
    """Lives as long as wrapped memory is in use."""


class Elements:
    """What arrays of every layout can do."""

    _layout = ""
    dtype: Any
    numpy: Callable[[], np.ndarray[Any, Any]]
    _fill: Callable[[object], None]
    _hold_arrays: Callable[[Any], None]
    _inner_arrays: Callable[[], Sequence[Any]]

    def __class_getitem__(cls, key: Any) -> Any:
        parts = key if isinstance(key, tuple) else (key,)
        if len(parts) not in (1, 2):
            raise TypeError(
                f"expected wp.array[dtype] or wp.array[dtype, ndim], but found {len(parts)} items"
            )
        return _ArrayAnnotation(parts[0], parts[1] if len(parts) == 2 else 1, cls._layout)

    __add__, __radd__, __iadd__ = _operators("add")
    __sub__, __rsub__, __isub__ = _operators("sub")
    __mul__, __rmul__, __imul__ = _operators("mul")
    __truediv__, __rtruediv__, __itruediv__ = _operators("div")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators("floordiv")
    __mod__, __rmod__, __imod__ = _operators("mod")
    __pow__, __rpow__, __ipow__ = _operators("pow")

    def __ctype__(self) -> Any:
        return self

    def __neg__(self) -> Any:
        return run_map(builtin_mapper("neg"), (self,))

    def __pos__(self) -> Any:
        return run_map(builtin_mapper("pos"), (self,))

    def _numbers(self) -> np.ndarray[Any, Any]:
        """As `numpy`, but with a float32 for each bfloat16."""
        values = self.numpy()
        return (
            from_bfloat16_bits(values.view(np.uint16)) if holds_bfloat16(require_type(self.dtype)) else values
        )

    def list(self) -> Any:
        """The elements, flattened, as Python values."""
        if require_type(self.dtype).kind == "scalar":
            return self._numbers().ravel().tolist()
        data, size = self.numpy().tobytes(), require_type(self.dtype).size
        items = [self.dtype.from_buffer_copy(data, offset) for offset in range(0, len(data), size)]
        known = {inner._to_field(): inner for inner in self._inner_arrays()}
        for item in items if known and issubclass(self.dtype, Struct) else ():
            item._recall_arrays(known)
        return items

    def zero_(self) -> None:
        """Sets every element to zero."""
        self._fill(None)

    def fill_(self, value: Any) -> None:
        """Sets every element to `value`; a number stands for all components."""
        self._fill(convert(require_type(self.dtype), value))
        self._hold_arrays(value)

    def assign(self, src: Any) -> None:
        """Copies from an array, or from Python or NumPy data."""
        _core.copy(self, src if isinstance(src, Elements) else _wrap_numpy(src, self.dtype))

    def __str__(self) -> str:
        return str(self._numbers())


class array(_core.Array, Elements):
    """A strided array of one to four dimensions on one device.

    `array(data)` copies data, `array(ptr=...)` wraps memory, and `array(shape=...)` allocates.
    With none of these, as with `array[T]`, it is an annotation.
    `length` is another name for `shape`, and `owner` is only checked: `deleter` frees wrapped memory.
    """

    _capacity: int | None = None
    deleter: Callable[[int, int], None] | None = None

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
        *,
        length: int | None = None,
        owner: bool = False,
    ) -> None:
        if shape is not None and length is not None:
            raise TypeError("expected either shape or length for an array, but found both")
        shape = length if shape is None else shape
        if owner and ptr is not None and deleter is None:
            raise ValueError("Weft cannot free memory that it did not allocate; pass a deleter for ptr")
        if data is not None and ptr is not None:
            raise RuntimeError("expected either data or ptr for an array, but found both")
        if data is None and ptr is None and shape is None:
            _Unallocated.become(self, _ArrayAnnotation(dtype, 1 if ndim is None else ndim))
            return
        if ptr == 0:
            layout = _core.wrap(shape, dtype, device, _NEVER_TOUCHED, strides, False, None, pinned)
            if layout.size:
                _Null.become(self, layout)
                return
        if ptr is not None:
            lifetime = _Owner()
            made = _core.wrap(shape, dtype, device, ptr, strides, False, lifetime, pinned)
            self._capacity, self.deleter = capacity, deleter
            if deleter:
                weakref.finalize(lifetime, deleter, ptr, capacity or made._extent)
        elif data is None:
            made = _core.empty(shape, dtype, device, pinned=pinned, strides=strides)
        else:
            made = self._from_data(data, dtype, shape, strides, _core.get_device(device), copy, pinned)
        self._adopt(made)
        self.grad = grad
        self.requires_grad = requires_grad or grad is not None
        if retain_grad:
            self.retain_grad = True

    def _from_data(
        self,
        data: Any,
        dtype: Any,
        shape: Shape | None,
        strides: Sequence[int] | None,
        device: _core.Device,
        copy: bool,
        pinned: bool,
    ) -> array:
        if isinstance(data, _core.Indirect):
            data = clone(data)
        if is_foreign(data):
            with borrowed(data, dtype) as lent:
                return self._from_data(lent, dtype, shape, strides, device, copy, pinned)
        if isinstance(data, array):
            dtype = data.dtype if dtype in (Any, None) else dtype
            is_alike = require_type(dtype) is require_type(data.dtype) and shape is None
            data = data if is_alike else data._numbers()
        source = data if isinstance(data, array) else _wrap_numpy(data, dtype, shape)
        if not copy and device == source.device and tuple(strides or source.strides) == source.strides:
            return source[:]
        if device.is_capturing and not isinstance(data, array):  # replays need the values of now
            source = _wrap_numpy(source.numpy().copy(), source.dtype)
            hold_arrays(source, data)
        made: array = _core.empty(source.shape, source.dtype, device, pinned=pinned, strides=strides)
        _core.copy(made, source)
        return made

    @property
    def memory_kind(self) -> MemoryKind:
        return MemoryKind(self._memory)

    @property
    def _weft_type_(self) -> _core.Type:
        return _core.make_type("array", require_type(self.dtype), self.ndim)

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

    __cuda_array_interface__ = property(cuda_array_interface)
    __dlpack__, __dlpack_device__ = dlpack_capsule, dlpack_device

    def ipc_handle(self) -> bytes:
        """64 bytes with which another process can open this array, which was made with its GPU's pool off."""
        return _core.ipc_handle(self)

    def numpy(self) -> np.ndarray[Any, Any]:
        """The contents in NumPy: a view of a CPU array, and a copy of any other.

        A bfloat16 is that of the ml_dtypes package if it is installed, else a uint16 that holds the bits.
        """
        handle = require_type(self.dtype)
        scalar, inner = numpy_layout(handle)
        scalar = numpy_bfloat16() if holds_bfloat16(handle) else scalar
        if self.device.is_cpu:
            return np.asarray(self).view(scalar)
        values = np.empty(self.shape + inner, scalar)
        self._read(values.reshape(-1).view(np.uint8))
        return values

    _hold_arrays = hold_arrays

    def _inner_arrays(self) -> Sequence[Any]:
        return self._held()

    @property
    def capacity(self) -> int:
        """The bytes that the array spans, unless it was given another number with `ptr`."""
        return self._extent if self._capacity is None else self._capacity

    def cptr(self) -> Any:
        """A ctypes pointer to the elements of a contiguous CPU array, or None if it has none."""
        if not self.device.is_cpu or not self.is_contiguous:
            raise RuntimeError(
                f"expected a contiguous array on the CPU for cptr(), but found {self!r} on {self.device}"
            )
        if not self.ptr:
            return None
        element = (type_ctype(self.dtype) * self.size).from_address(self.ptr)
        element._array = self
        return ctypes.cast(element, ctypes.POINTER(element._type_))

    def mark_init(self) -> None:
        """Undoes `mark_read`."""
        self._mark(_MARK_INIT)

    def mark_read(self) -> None:
        """Has a recording tape save the array before anything overwrites it, to restore it going backward."""
        self._mark(_MARK_READ)

    def mark_write(self, **_origin: Any) -> None:
        """Announces a write that Weft cannot see, so that a recording tape saves what its gradients need."""
        self._mark(_MARK_WRITE)

    def _pick(self, key: Any) -> Any:
        """`self[key]`, where the key has arrays of indices."""
        from weft._indirect import indexedarray

        items = key if isinstance(key, tuple) else (key,)
        data = self[tuple(slice(None) if isinstance(item, array) else item for item in items)]
        return indexedarray(
            data, [i if isinstance(i, array) else None for i in items if isinstance(i, array | slice)]
        )

    def to(self, device: DeviceLike, requires_grad: bool | None = None) -> array:
        """This array if it is on `device`, else a copy there."""
        return self if _core.get_device(device) == self.device else clone(self, device, requires_grad)

    def flatten(self) -> array:
        """A one-dimensional view of a contiguous array."""
        return self.reshape(self.size)

    def contiguous(self) -> array:
        """This array if it is contiguous, else a copy that is."""
        return self if self.is_contiguous else clone(self)

    def __reduce__(self) -> tuple[Any, ...]:
        """A contiguous copy, on the device of the same alias."""
        handle = require_type(self.dtype)
        values = self.list() if handle.kind == "struct" else np.array(self.numpy())
        # A vector or matrix type may have no name for pickle to find, but a value of it can be pickled.
        dtype = self.dtype if handle.kind in ("scalar", "struct") else self.dtype()
        return _unpickle, (values, dtype, self.shape, str(self.device), self.pinned, self.grad)

    def __repr__(self) -> str:
        return f"array(shape={self.shape}, dtype={require_type(self.dtype).name})"


def _unpickle(values: Any, dtype: Any, shape: Shape, device: str, pinned: bool, grad: array | None) -> array:
    dtype = dtype if isinstance(dtype, type) else type(dtype)
    return array(values, dtype, shape, device=device, pinned=pinned, grad=grad)


class _Unallocated(array):
    """What `array(dtype=T, ndim=n)` gives: an annotation that is also an empty array, on no device."""

    memory_kind = MemoryKind.UNKNOWN

    # These hide the attributes of the C array, which cannot be generic.
    dtype: Any = None
    shape: tuple[int, ...] = ()
    device: Any = None

    @classmethod
    def become(cls, blank: array, annotation: _ArrayAnnotation) -> None:
        handle = _core.type_of(annotation.dtype)
        element = bool if handle is None or handle.is_generic else annotation.dtype
        blank.__class__ = cls
        blank.dtype, blank.shape = annotation.dtype, (0,) * annotation.ndim
        blank._adopt(_core.empty(blank.shape, element, "cpu"))

    @property
    def __array_interface__(self) -> dict[str, Any]:
        return self[:].__array_interface__

    def numpy(self) -> np.ndarray[Any, Any]:
        return self[:].numpy()

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(array, dtype=self.dtype, ndim=self.ndim), ()

    def __repr__(self) -> str:
        return f"array(ndim={self.ndim}, dtype={getattr(self.dtype, '__name__', self.dtype)})"


_NEVER_TOUCHED = 1 << 12


class _Null(array):
    """What `array(ptr=0, shape=...)` gives: a layout with no C array behind it, so that any use raises."""

    # These hide the attributes of the C array.
    dtype: Any = None
    shape: tuple[int, ...] = ()
    strides: tuple[int, ...] = ()
    device: Any = None
    ndim = size = ptr = 0
    is_contiguous = False

    @classmethod
    def become(cls, blank: array, layout: array) -> None:
        blank.__class__ = cls
        for name in ("dtype", "shape", "strides", "device", "ndim", "size", "is_contiguous"):
            setattr(blank, name, getattr(layout, name))

    def __repr__(self) -> str:
        return f"array(ptr=0, shape={self.shape}, dtype={self.dtype.__name__})"


array1d, array2d, array3d, array4d = (of_rank(array, rank, f"array{rank}d") for rank in (1, 2, 3, 4))


def shaped_type(scalar: Any, shape: tuple[int, ...]) -> Any:
    """A scalar, vector or matrix type."""
    if len(shape) > 2:
        raise ValueError(f"cannot tell a type from values of shape {shape}; give a dtype")
    return (
        class_of(_core.make_type(("vector", "matrix")[len(shape) - 1], scalar, *shape)) if shape else scalar
    )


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
        values = np.asarray(value)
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
    return full(shape, 1, dtype, device, requires_grad, **options)


def _like(src: Any, device: DeviceLike, requires_grad: bool | None, pinned: bool | None) -> dict[str, Any]:
    return {
        "dtype": src.dtype,
        "device": device or src.device,
        "requires_grad": src.requires_grad if requires_grad is None else requires_grad,
        "pinned": src.pinned if pinned is None else pinned,
    }


def empty_like(
    src: Any,
    device: DeviceLike = None,
    requires_grad: bool | None = None,
    pinned: bool | None = None,
    **options: Any,
) -> array:
    """A new, uninitialized array with the shape and type of `src`."""
    return _core.empty(src.shape, **_like(src, device, requires_grad, pinned), **options)


def zeros_like(
    src: Any,
    device: DeviceLike = None,
    requires_grad: bool | None = None,
    pinned: bool | None = None,
    **options: Any,
) -> array:
    """A new array of zeros with the shape and type of `src`."""
    return _core.zeros(src.shape, **_like(src, device, requires_grad, pinned), **options)


def full_like(
    src: Any,
    value: Any,
    device: DeviceLike = None,
    requires_grad: bool | None = None,
    pinned: bool | None = None,
    **options: Any,
) -> array:
    """A new array of `value` with the shape and type of `src`."""
    return full(src.shape, value, **_like(src, device, requires_grad, pinned), **options)


def ones_like(
    src: Any,
    device: DeviceLike = None,
    requires_grad: bool | None = None,
    pinned: bool | None = None,
    **options: Any,
) -> array:
    """A new array of ones with the shape and type of `src`."""
    return full_like(src, 1, device, requires_grad, pinned, **options)


def clone(
    src: Any,
    device: DeviceLike = None,
    requires_grad: bool | None = None,
    pinned: bool | None = None,
    **options: Any,
) -> array:
    """A contiguous copy of `src`."""
    made = empty_like(src, device, requires_grad, pinned, **options)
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
        dtype = shaped_type(dtype_from_numpy(arr.dtype), arr.shape[1:] if arr.ndim < 4 else ())
    return array(arr, dtype, shape, device=device, **options)


def from_ptr(
    ptr: int, length: int, dtype: Any = None, shape: Shape | None = None, device: DeviceLike = None
) -> array:
    """The older spelling of `array(ptr=...)`."""
    return array(ptr=ptr, dtype=dtype, shape=length if shape is None else shape, device=device)
