"""The kernel language's types as NumPy's, which has no bfloat16."""

from __future__ import annotations

import functools
import importlib
from typing import Any

import numpy as np

from weft import _core
from weft._types.composites import value_class
from weft._types.handles import require_type
from weft._types.scalars import SCALARS


def dtype_to_numpy(dtype: Any) -> Any:
    """The NumPy scalar type of a Weft scalar type. NumPy has no bfloat16, and holds its bits in a uint16."""
    handle = require_type(dtype)
    if handle.kind != "scalar":
        raise TypeError(f"expected a scalar type, but found {handle.name}")
    return np.uint16 if handle.name == "bfloat16" else np.dtype(handle.name).type


def dtype_from_numpy(numpy_dtype: Any) -> Any:
    """The Weft scalar type of a NumPy dtype, or of the bfloat16 of the ml_dtypes package."""
    name = np.dtype(numpy_dtype).name
    if name not in SCALARS:
        raise TypeError(f"Weft has no type for NumPy's {name}")
    return SCALARS[name]


def struct_layout(handle: _core.Type) -> Any:
    fields = handle.fields
    return {
        "names": list(fields),
        "formats": [np.dtype(numpy_layout(field)) for field in fields.values()],
        "offsets": list(handle.offsets),
        "itemsize": handle.size,
    }


def _member_format(member: _core._ArrayFieldMember) -> str:
    count = member["size_bytes"] // member["item_bytes"]
    scalar = f"{member['kind']}{member['item_bytes']}"
    return scalar if count == 1 else f"{count}{scalar}"


def _array_layout(handle: _core.Type) -> Any:
    members = _core.array_field_members()
    return {
        "names": [member["name"] for member in members],
        "formats": [_member_format(member) for member in members],
        "offsets": [member["offset_bytes"] for member in members],
        "itemsize": handle.size,
    }


def numpy_layout(handle: _core.Type) -> tuple[np.dtype[Any], tuple[int, ...]]:
    """The dtype and shape of one value in NumPy. A bfloat16 is a uint16 that holds its bits."""
    if handle.kind == "struct":
        return np.dtype(struct_layout(handle)), ()
    if handle.layout:
        return np.dtype((np.void, handle.size)), ()
    if handle.kind == "array":
        return np.dtype(_array_layout(handle)), ()
    return np.dtype(dtype_to_numpy(handle.scalar)), getattr(value_class(handle), "_shape_", ())


def holds_bfloat16(handle: _core.Type) -> bool:
    return handle.kind != "struct" and handle.scalar.name == "bfloat16"


@functools.cache
def numpy_bfloat16() -> Any:
    """The bfloat16 of the ml_dtypes package if that is installed, else a uint16 for the bits."""
    try:
        return importlib.import_module("ml_dtypes").bfloat16
    except ImportError:
        return np.uint16


def to_bfloat16_bits(numbers: Any) -> np.ndarray[Any, Any]:
    """Numbers rounded to bfloat16, as the uint16 that `numpy_layout` gives for it."""
    wide = np.require(numbers, np.float64, ["C", "ALIGNED"])
    bits = np.empty(wide.shape, np.uint16)
    _core.store_numbers(SCALARS["bfloat16"], wide, bits)
    return bits


def from_bfloat16_bits(bits: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    """The float32 numbers that bits of bfloat16 stand for."""
    return (bits.astype(np.uint32) << 16).view(np.float32)
