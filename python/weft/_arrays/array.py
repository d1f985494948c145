"""Strided arrays: their constructor, and their NumPy side. Memory, views and copies are the C library's."""

from __future__ import annotations

import ctypes
import functools
import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Generic

import numpy as np

from weft import _core
from weft._arrays.data import Shape, has_memory
from weft._arrays.dlpack import dlpack_capsule, dlpack_device
from weft._arrays.elements import Elements, hold_arrays, wrap_numpy
from weft._arrays.foreign import borrowed, cuda_array_interface, is_foreign
from weft._runtime import DeviceLike
from weft._runtime.allocators import MemoryKind
from weft._types.annotation import ArrayAnnotation, DType, NDim, of_rank
from weft._types.classes import type_ctype
from weft._types.handles import require_type
from weft._types.numpy import holds_bfloat16, numpy_bfloat16, numpy_layout


class _Owner:
    """Lives as long as wrapped memory is in use."""


class array(_core.Array, Elements, Generic[DType, NDim]):
    """A strided array of one to four dimensions on one device.

    `array(data)` copies data, `array(ptr=...)` wraps memory, and `array(shape=...)` allocates.
    With none of these, as with `array[T]`, it is an annotation.
    `length` is another name for `shape`, and `owner` is only checked: `deleter` frees wrapped memory.
    With `copy=False`, data that already has the array's scalar type and device is shared, or else refused.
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
            _Unallocated.become(self, ArrayAnnotation(dtype, 1 if ndim is None else ndim))
            return
        if ptr is not None and shape is None:
            raise TypeError("expected a shape with an array's ptr")
        if ptr == 0:
            layout = _core.wrap(
                shape=shape,
                dtype=dtype,
                device=device,
                address=_DUMMY_ADDRESS,
                strides=strides,
                owner=None,
                pinned=pinned,
            )
            if layout.size:
                _Null.become(self, layout)
                return
        if ptr is not None:
            lifetime = _Owner()
            made = _core.wrap(
                shape=shape,
                dtype=dtype,
                device=device,
                address=ptr,
                strides=strides,
                owner=lifetime,
                pinned=pinned,
            )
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
            if not copy and device == data.device:
                raise _cannot_share("an indexed or fabric array has no strides")
            data = clone(data)
        if is_foreign(data):
            with borrowed(data, dtype) as lent:
                return self._from_data(lent, dtype, shape, strides, device, copy, pinned)
        if isinstance(data, array):
            dtype = data.dtype if dtype in (Any, None) else dtype
            is_alike = require_type(dtype) is require_type(data.dtype) and shape is None
            if not copy and not is_alike and device == data.device and _numpy_would_copy(data, dtype):
                data, is_alike = _viewed(data, dtype, shape), True
            data = data if is_alike else data._numbers()
        source: Any = data if isinstance(data, array) else wrap_numpy(data, dtype, shape)
        if not copy and device == source.device and _can_share(data, source, strides):
            view: array = source[:]
            return view
        if device.is_capturing and not isinstance(data, array):  # replays need the values of now
            source = wrap_numpy(source.numpy().copy(), source.dtype)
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
        """The bytes that it spans, or the number given with `ptr`, or what is left of a tensor's storage."""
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
        self._mark(_core.MARK_INIT)

    def mark_read(self) -> None:
        """Has a recording tape save the array before anything overwrites it, to restore it going backward."""
        self._mark(_core.MARK_READ)

    def mark_write(self, **_origin: Any) -> None:
        """Announces a write that Weft cannot see, so that a recording tape saves what its gradients need."""
        self._mark(_core.MARK_WRITE)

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
        return restore_array, (
            values,
            dtype,
            self.shape,
            str(self.device),
            self.pinned,
            self.grad,
            self.retain_grad,
        )

    def __repr__(self) -> str:
        return f"array(shape={self.shape}, dtype={require_type(self.dtype).name})"


def options_like(
    src: Any, device: DeviceLike, requires_grad: bool | None, pinned: bool | None
) -> dict[str, Any]:
    """The options of a new array. What is None is as in `src`."""
    return {
        "dtype": src.dtype,
        "device": device or src.device,
        "requires_grad": src.requires_grad if requires_grad is None else requires_grad,
        "pinned": src.pinned if pinned is None else pinned,
    }


def clone(
    src: Any,
    device: DeviceLike = None,
    requires_grad: bool | None = None,
    pinned: bool | None = None,
    **options: Any,
) -> array:
    """A contiguous copy of `src`."""
    made = _core.empty(src.shape, **options_like(src, device, requires_grad, pinned), **options)
    _core.copy(made, src)
    return made


def _cannot_share(reason: str) -> RuntimeError:
    return RuntimeError(f"cannot share this data, as copy=False asks: {reason}")


def _numpy_would_copy(data: array, dtype: Any) -> bool:
    """Whether `dtype` has the scalars of `data`, but NumPy would only see a copy of them."""
    have, want = require_type(data.dtype), require_type(dtype)
    is_same = have is want or ("struct" not in (have.kind, want.kind) and have.scalar is want.scalar)
    return is_same and (data.device.is_cuda or holds_bfloat16(have))


def _viewed(data: array, dtype: Any, shape: Shape | None) -> array:
    view: array = data if require_type(dtype) is require_type(data.dtype) else data.view(dtype)
    return view if shape is None or tuple(np.atleast_1d(shape)) == view.shape else view.reshape(shape)


def _can_share(data: Any, source: array, strides: Sequence[int] | None) -> bool:
    """Whether `source`, which was made from `data`, can serve as it is. Only a conversion excuses a copy."""
    has_strides = tuple(strides or source.strides) == source.strides
    if source is not data:
        given = np.asarray(data) if has_memory(data) else None
        if given is None or given.dtype not in (np.asarray(source).dtype, source.numpy().dtype):
            return has_strides
        if given.size and not np.may_share_memory(given, source.numpy()):
            raise _cannot_share(
                f"its address and its strides {given.strides} do not give aligned, contiguous elements "
                f"of {require_type(source.dtype).name} in the shape {source.shape}"
            )
    if not has_strides:
        raise _cannot_share(f"it has the strides {source.strides}, not {strides}")
    return True


def restore_array(
    values: Any,
    dtype: Any,
    shape: Shape,
    device: str,
    pinned: bool,
    grad: array | None,
    retain_grad: bool = False,
) -> array:
    dtype = dtype if isinstance(dtype, type) else type(dtype)
    return array(values, dtype, shape, device=device, pinned=pinned, grad=grad, retain_grad=retain_grad)


class _Unallocated(array):
    """What `array(dtype=T, ndim=n)` gives: an annotation that is also an empty array, on no device."""

    memory_kind = MemoryKind.UNKNOWN

    # These hide the attributes of the C array, which cannot be generic.
    dtype: Any = None
    shape: tuple[int, ...] = ()
    device: Any = None

    @classmethod
    def become(cls, blank: array, annotation: ArrayAnnotation) -> None:
        handle = _core.type_of(annotation.dtype)
        element = bool if handle is None or handle.is_generic else annotation.dtype
        shape = (0,) * annotation.ndim
        if type(blank) is array:  # an object of a subclass keeps its class, and is just empty
            blank.__class__ = cls
            blank.dtype, blank.shape = annotation.dtype, shape
        blank._adopt(_core.empty(shape, element, "cpu"))

    def _plain(self) -> array:
        view: array = self[:]
        return view

    @property
    def __array_interface__(self) -> dict[str, Any]:
        return self._plain().__array_interface__

    def numpy(self) -> np.ndarray[Any, Any]:
        return self._plain().numpy()

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(array, dtype=self.dtype, ndim=self.ndim), ()

    def __repr__(self) -> str:
        return f"array(ndim={self.ndim}, dtype={getattr(self.dtype, '__name__', self.dtype)})"


_DUMMY_ADDRESS = 1 << 12  # aligned and never read; with it, the library works out the layout of a null array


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
        own = type(blank)
        blank.__class__ = cls if own is array else type(own.__name__, (cls, own), {})
        for name in ("dtype", "shape", "strides", "device", "ndim", "size", "is_contiguous"):
            setattr(blank, name, getattr(layout, name))

    def __repr__(self) -> str:
        return f"array(ptr=0, shape={self.shape}, dtype={self.dtype.__name__})"


if TYPE_CHECKING:
    array1d = array
    array2d = array
    array3d = array
    array4d = array
else:
    array1d, array2d, array3d, array4d = (of_rank(array, rank, f"array{rank}d") for rank in (1, 2, 3, 4))
