"""PyTorch's tensors, types, devices and streams. PyTorch is imported by the first call that needs it."""

from __future__ import annotations

import contextlib
import contextvars
import functools
import importlib
import sys
import warnings
from collections.abc import Iterator
from typing import Any

from weft import _core
from weft._arrays.array import array
from weft._arrays.foreign import Loan, library_borrowers
from weft._interop.dlpack import as_writable
from weft._runtime import DeviceLike
from weft._runtime.devices import Device
from weft._runtime.streams import Stream, get_stream
from weft._types.handles import require_type
from weft._types.scalars import SCALARS

# PyTorch never destroys its own streams. Weft sees the captures of a stream only while it has a wrapper.
_lasting_streams: set[Stream] = set()
_refuses_gradients = contextvars.ContextVar("weft_refuses_gradients", default=False)


def module() -> Any:
    return sys.modules.get("torch") or importlib.import_module("torch")


def is_tensor(candidate: object) -> bool:
    return isinstance(candidate, getattr(sys.modules.get("torch"), "Tensor", ()))


@functools.cache
def _scalars() -> dict[Any, Any]:
    return {getattr(module(), name): cls for name, cls in SCALARS.items() if hasattr(module(), name)}


def dtype_from_torch(torch_dtype: Any) -> Any:
    """The scalar type of a `torch.dtype`."""
    if torch_dtype not in _scalars():
        raise TypeError(f"Weft has no type for {torch_dtype!r}")
    return _scalars()[torch_dtype]


def dtype_to_torch(warp_dtype: Any) -> Any:
    """The `torch.dtype` of a scalar type. Wide unsigned ones get a sign: PyTorch does little with them."""
    handle = require_type(warp_dtype)
    if handle.name not in SCALARS:
        raise TypeError(f"PyTorch has no type for {handle.name}")
    return getattr(module(), handle.name if handle.name == "uint8" else handle.name.removeprefix("u"))


def device_from_torch(torch_device: Any) -> Device:
    """The device of a `torch.device` or its name. Plain "cuda" is PyTorch's current one."""
    found = module().device(torch_device) if isinstance(torch_device, str) else torch_device
    if not isinstance(found, module().device):
        raise ValueError(f"expected a torch.device or its name, but found {torch_device!r}")
    if found.type == "cpu":
        return _core.get_device("cpu")
    if found.type != "cuda":
        raise RuntimeError(f"Weft has no device for PyTorch's {found}")
    return _core.cuda_device(module().cuda.current_device() if found.index is None else found.index)


def device_to_torch(warp_device: DeviceLike) -> str:
    """PyTorch's name for a device."""
    device = _core.get_device(warp_device)
    return f"cuda:{device.ordinal}" if device.is_cuda else "cpu"


def stream_from_torch(stream_or_device: Any = None) -> Stream:
    """The stream that stands for one of PyTorch's, by default for a device's current one."""
    cuda = module().cuda
    given = (
        stream_or_device
        if isinstance(stream_or_device, cuda.Stream)
        else cuda.current_stream(stream_or_device)
    )
    device, handle = device_from_torch(given.device), given.cuda_stream or None
    for known in list(Stream._known.values()):
        if known.cuda_stream == handle and known.device is device:
            return known
    made = Stream(device, cuda_stream=handle)
    if given.stream_id != handle:  # the id of an external stream is its handle
        _lasting_streams.add(made)
    return made


def stream_to_torch(stream_or_device: Stream | DeviceLike = None) -> Any:
    """PyTorch's stream that stands for a stream, by default for a device's current one."""
    stream = stream_or_device if isinstance(stream_or_device, Stream) else get_stream(stream_or_device)
    cuda, device = module().cuda, device_to_torch(stream.device)
    if stream.cuda_stream is None:
        return cuda.default_stream(device)
    made = cuda.ExternalStream(stream.cuda_stream, device)
    made._weft_stream = stream  # which owns the handle
    return made


class ArrayDescriptor:
    """The addresses and layout of an array, which it keeps alive. A launch takes it in the array's place."""

    def __init__(self, described: array) -> None:
        self.array = described
        self.data = described.ptr or 0
        self.grad = (described.grad.ptr or 0) if described.grad is not None else 0
        self.ndim, self.shape, self.strides = described.ndim, described.shape, described.strides


@contextlib.contextmanager
def refusing_gradients() -> Iterator[None]:
    """For the function of an operator, whose only path to PyTorch's gradients is its arguments."""
    token = _refuses_gradients.set(True)
    try:
        with module().enable_grad():  # so that it shows what is computed from a parameter
            yield
    finally:
        _refuses_gradients.reset(token)


def _wrap(tensor: Any, dtype: Any) -> array:
    if not is_tensor(tensor):
        raise TypeError(f"expected a torch.Tensor, but found {type(tensor).__name__}")
    if tensor.requires_grad and _refuses_gradients.get():
        raise ValueError(
            "the gradient of this tensor would be lost; pass it as an argument of the torch_op, or detach it"
        )
    if tensor.is_neg():
        raise ValueError("the tensor is negated lazily; call resolve_neg() first")
    scalar, size = dtype_from_torch(tensor.dtype), tensor.element_size()
    strides = [size * stride for stride in tensor.stride()]
    device = device_from_torch(tensor.device)
    # A detached tensor keeps this storage even if the given one gets another.
    return _core.wrap_tensor(
        address=tensor.data_ptr(),
        scalar=scalar,
        shape=tensor.shape,
        strides=strides,
        device=device,
        dtype=dtype,
        owner=tensor.detach(),
    )


def _current_stream(tensor: Any) -> int | None:
    return int(module().cuda.current_stream(tensor.device).cuda_stream) if tensor.is_cuda else None


def _shared_grad(tensor: Any) -> Any:
    """The tensor's gradient, which is first made or moved if it does not have the tensor's strides."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of a tensor that is not a leaf
        old = tensor.grad
    axes = list(zip(tensor.shape, tensor.stride(), strict=True))
    if old is None or any(n > 1 and stride != old.stride(d) for d, (n, stride) in enumerate(axes)):
        span = 1 + sum((n - 1) * stride for n, stride in axes) if tensor.numel() else 0
        made = tensor.new_zeros(span).as_strided(tensor.shape, tensor.stride())
        tensor.grad = made if old is None else made.copy_(old.detach())
    return tensor.grad


def _borrow(tensor: Any, dtype: Any) -> Loan | None:
    """A tensor with the gradient that it has already, and the stream on which PyTorch works with them."""
    if isinstance(tensor, ArrayDescriptor):
        return tensor.array, None
    if not is_tensor(tensor):
        return None
    made = _wrap(tensor, dtype)
    if tensor.requires_grad and tensor.is_leaf and tensor.grad is not None:
        made.grad = _wrap(_shared_grad(tensor), dtype)
    return made, _current_stream(tensor)


library_borrowers.append(_borrow)


def from_torch(
    t: Any,
    dtype: Any = None,
    requires_grad: bool | None = None,
    grad: Any = None,
    return_ctype: bool = False,
    retain_grad: bool = False,
) -> Any:
    """An array that shares a tensor's memory. The current stream waits for PyTorch's.

    A vector or matrix `dtype` takes the last axes. With `requires_grad`, by default the tensor's, the two
    also share a gradient, unless `grad` gives another. With `return_ctype`, the result describes the array.
    """
    made = _wrap(t, dtype)
    made._capacity = t.untyped_storage().nbytes() - t.storage_offset() * t.element_size()
    if grad is None and (t.requires_grad if requires_grad is None else requires_grad):
        grad = _shared_grad(t)
    if isinstance(grad, ArrayDescriptor):
        grad = grad.array
    if grad is not None:
        made.grad = _wrap(grad, dtype) if is_tensor(grad) else grad
    if retain_grad:
        made.retain_grad = True
    stream = _current_stream(t)
    if stream is not None:
        _core.take_over(made.device, stream)
    return ArrayDescriptor(made) if return_ctype else made


def to_torch(a: array, requires_grad: bool | None = None) -> Any:
    """A tensor that shares an array's memory. PyTorch's current stream waits for Weft's.

    With `requires_grad`, by default the array's, the two also share the array's gradient.
    """
    if not isinstance(a, _core.Array):
        raise TypeError(f"expected a Weft array, but found {type(a).__name__}")
    if any(stride < 0 for stride in a.strides):
        raise ValueError("PyTorch has no negative strides; call contiguous() first")
    tensor = module().from_dlpack(as_writable(a))
    if requires_grad or (requires_grad is None and a.requires_grad and tensor.is_floating_point()):
        tensor.requires_grad = True
        if a.grad is not None:
            tensor.grad = module().from_dlpack(a.grad)
    return tensor
