"""Indexed and fabric arrays, whose elements are found by a look-up."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Generic

import numpy as np

from weft import _core
from weft._arrays.array import array, clone
from weft._arrays.elements import Elements, hold_arrays
from weft._runtime import DeviceLike
from weft._types.annotation import ArrayAnnotation, DType, NDim, of_rank
from weft._types.classes import class_of, shaped_type
from weft._types.numpy import dtype_from_numpy


class _Indirect(_core.Indirect, Elements):
    is_contiguous = False
    pinned = False
    requires_grad: Any = False

    def __new__(
        cls, data: Any = None, indices: Any = None, dtype: Any = Any, ndim: Any = None, **others: Any
    ) -> Any:
        if data is None and others.get("fa") is None:
            return ArrayAnnotation(dtype, 1 if ndim is None else ndim, cls._layout)
        return super().__new__(cls)

    @property
    def ndim(self) -> int:
        return self._weft_type_.ndim

    def _arrays(self) -> list[Any]:
        return self._parts

    def __len__(self) -> int:
        return self.shape[0]

    def contiguous(self) -> array:
        """A contiguous copy."""
        return clone(self)

    def to(self, device: DeviceLike, requires_grad: bool | None = None) -> Any:
        """This array if it is on `device`, else a contiguous copy there."""
        return self if _core.get_device(device) == self.device else clone(self, device, requires_grad)

    def numpy(self) -> np.ndarray[Any, Any]:
        """A copy of the elements in NumPy."""
        if self.device.is_capturing:
            raise RuntimeError(f"cannot read {self!r} back while {self.device} is capturing")
        return clone(self, requires_grad=False).numpy()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        if copy is False:
            raise ValueError(f"NumPy cannot view {self!r} without a copy")
        return self.numpy() if dtype is None else self.numpy().astype(dtype)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(shape={self.shape}, dtype={self._weft_type_.element.name})"


class indexedarray(_Indirect, Generic[DType, NDim]):
    """The elements of `data` at `indices`: for each dimension, an array of int32, or None for all positions.

    It shares the memory and the gradient of `data`. Without data, it is an annotation.
    """

    _layout = "indexed"

    def __init__(
        self,
        data: array,
        indices: array | Sequence[array | None] | None = None,
        dtype: Any = Any,
        ndim: int | None = None,
    ) -> None:
        given = tuple(indices) if isinstance(indices, list | tuple) else (indices,)
        if not isinstance(data, array):
            raise TypeError(f"expected a strided array to index, but found {type(data).__name__}")
        if ndim not in (None, data.ndim) or _core.type_of(dtype) not in (None, _core.type_of(data.dtype)):
            raise ValueError(f"{data!r} does not have the dtype and ndim that were given with it")
        self._index(data, given)
        self.data, self.dtype = data, data.dtype
        self.indices: list[Any] = [*given, *[None] * (_core.MAX_DIMS - len(given))]

    def _with(self, data: array, indices: Sequence[Any]) -> indexedarray:
        return indexedarray(data, indices[: self.ndim])

    @property
    def requires_grad(self) -> bool:
        return self.data.requires_grad

    @property
    def grad(self) -> indexedarray | None:
        """The same view of the data's gradient."""
        return None if self.data.grad is None else self._with(self.data.grad, self.indices)

    def _to_as_field(self, device: DeviceLike) -> indexedarray:
        return self._with(self.data.to(device), [i if i is None else i.to(device) for i in self.indices])

    def _hold_arrays(self, value: Any) -> None:
        hold_arrays(self.data, value)

    def _inner_arrays(self) -> Sequence[Any]:
        return self.data._held()

    def __reduce__(self) -> tuple[Any, ...]:
        return indexedarray, (self.data, self.indices[: self.ndim])


def pick(source: array, key: Any) -> indexedarray:
    """`source[key]`, where the key has arrays of indices."""
    items = key if isinstance(key, tuple) else (key,)
    data = source[tuple(slice(None) if isinstance(item, array) else item for item in items)]
    indices = [item if isinstance(item, array) else None for item in items if isinstance(item, array | slice)]
    return indexedarray(data, indices)


def _fabric_dtype(code: str, count: int, role: str) -> Any:
    if role in ("text", "path"):
        raise NotImplementedError(f"Weft does not have fabric attributes with the role '{role}'")
    scalar = dtype_from_numpy(np.dtype("?" if code == "b" else code))
    if role == "quaternion" and count == 4:
        return class_of(_core.make_type("quaternion", scalar))
    if role not in ("matrix", "transform", "frame") or count == 1:
        return shaped_type(scalar, (count,) if count > 1 else ())
    if math.isqrt(count) ** 2 != count:
        raise ValueError(f"expected a square matrix as a fabric attribute, but found {count} components")
    return shaped_type(scalar, (math.isqrt(count),) * 2)


class _Fabric(_Indirect):
    def _to_as_field(self, device: DeviceLike) -> Any:
        if _core.get_device(device) != self.device:
            raise ValueError(f"a fabric array in a struct cannot move from {self.device} to {device}")
        return self

    def _hold_arrays(self, value: Any) -> None:
        """Its elements are numbers, so they describe no arrays."""

    def _inner_arrays(self) -> Sequence[Any]:
        return ()


class fabricarray(_Fabric, Generic[DType, NDim]):
    """The attribute `attrib` of `data`, as one array over all its buckets. Without data, it is an annotation.

    `data` has a `__fabric_arrays_interface__`, or is that dictionary.
    """

    _layout = "fabric"

    def __init__(
        self, data: Any, attrib: str | None = None, dtype: Any = Any, ndim: int | None = None
    ) -> None:
        interface = getattr(data, "__fabric_arrays_interface__", data)
        if not isinstance(interface, dict) or interface.get("version") != 1:
            raise ValueError("expected version 1 of the fabric arrays interface, or an object that has it")
        try:
            entry = interface["attribs"][attrib]
            _, code, count, depth, role = entry["type"]
            pointers, device = entry["pointers"], interface["device"]
            lengths = entry["array_lengths"] if depth else [0] * len(pointers)
            buckets: list[_core._Bucket] = [
                {"address": int(address), "count": int(size), "lengths_address": int(lengths_address)}
                for address, size, lengths_address in zip(pointers, entry["counts"], lengths, strict=True)
            ]
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"cannot read the fabric attribute {attrib!r}: {error!r}") from None
        if depth not in (0, 1) or ndim not in (None, depth + 1):
            raise ValueError(f"the fabric attribute {attrib!r} has {depth + 1} dimensions, not {ndim or 2}")
        self.dtype = _fabric_dtype(code, count, role)
        self._fabric(
            dtype=self.dtype,
            device=device,
            buckets=tuple(buckets),
            is_jagged=bool(depth),
            read_only=entry.get("access") == 1,
            owner=data,
        )

    def __getitem__(self, indices: Any) -> Any:
        return indexedfabricarray(self, indices)


class indexedfabricarray(_Fabric, Generic[DType, NDim]):
    """The elements or rows of the fabric array `fa` at `indices`. Without those, it is an annotation."""

    _layout = "indexedfabric"

    def __init__(self, fa: fabricarray, indices: array, dtype: Any = Any, ndim: int | None = None) -> None:
        if not isinstance(fa, fabricarray) or not isinstance(indices, array):
            raise TypeError("expected a fabric array and an array of indices")
        self._index(fa, (indices,))
        self.fa, self.indices, self.dtype = fa, indices, fa.dtype


if TYPE_CHECKING:
    indexedarray1d = indexedarray
    indexedarray2d = indexedarray
    indexedarray3d = indexedarray
    indexedarray4d = indexedarray
    fabricarrayarray = fabricarray
    indexedfabricarrayarray = indexedfabricarray
else:
    indexedarray1d, indexedarray2d, indexedarray3d, indexedarray4d = (
        of_rank(indexedarray, rank, f"indexedarray{rank}d") for rank in (1, 2, 3, 4)
    )
    fabricarrayarray = of_rank(fabricarray, 2, "fabricarrayarray")
    indexedfabricarrayarray = of_rank(indexedfabricarray, 2, "indexedfabricarrayarray")
