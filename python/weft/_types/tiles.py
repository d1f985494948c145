"""`wp.tile` and `wp.tile_stack`, which are builtins in a kernel and annotations outside one."""

from __future__ import annotations

import operator
from typing import Any, Literal, get_args, get_origin

from weft import _core
from weft._types.classes import class_of
from weft._types.handles import require_type


def _extent(given: Any) -> int:
    """Zero stands for any."""
    if given is Any or given is int:
        return 0
    extent = operator.index(get_args(given)[0] if get_origin(given) is Literal else given)
    if extent < 1:
        raise ValueError(f"expected positive extents for a tile, but found {extent}")
    return extent


class tile:
    """The type of a parameter or result: `wp.tile[float, 8, 4]` or `wp.tile(dtype=float, shape=(8, 4))`."""

    _weft_name_ = "tile"

    def __init__(self, dtype: Any = Any, shape: Any = Any, storage: str = "register", **layout: Any) -> None:
        """A function takes a tile with any storage and strides."""
        extents: tuple[Any, ...] = ()
        if isinstance(shape, tuple | list):
            extents = tuple(shape)
        elif shape is not Any:
            extents = (shape,)
        if len(extents) > _core.MAX_DIMS:
            raise ValueError(f"a tile has 1 to {_core.MAX_DIMS} dimensions, not {len(extents)}")
        numbers = [_extent(each) for each in extents]
        self._weft_type_ = _core.make_tile(require_type(dtype), *numbers)
        self.dtype = dtype if dtype is Any else class_of(require_type(dtype))
        self.shape = shape if shape is Any else tuple(n or e for n, e in zip(numbers, extents, strict=True))
        self.storage = storage

    def __class_getitem__(cls, items: Any) -> tile:
        dtype, *shape = items if isinstance(items, tuple) else (items,)
        return cls(dtype, shape[0] if len(shape) == 1 else shape or Any)

    def __repr__(self) -> str:
        return f"wp.{self._weft_type_.name}"


class tile_stack:
    """The type of a parameter that is a stack of a block. Any stack fits it."""

    _weft_name_ = "tile_stack"

    def __init__(self, dtype: Any = Any, capacity: Any = Any) -> None:
        self._weft_type_ = require_type(Any)
        self.dtype, self.capacity = dtype, capacity

    def __class_getitem__(cls, items: Any) -> tile_stack:
        return cls(*items) if isinstance(items, tuple) else cls(items)
