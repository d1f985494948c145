"""Bvh and HashGrid, which kernels query by their `id`."""

from __future__ import annotations

from typing import Any

from weft import _core
from weft._arrays.array import array
from weft._runtime import DeviceLike
from weft._shims.calls import BUILDER_ALIASES, ignore_del
from weft._types.scalars import SCALARS

_BUILDERS = {"lbvh": _core.BVH_LBVH, "sah": _core.BVH_SAH, "median": _core.BVH_MEDIAN}
_BUILDERS |= {alias: _BUILDERS[name] for alias, name in BUILDER_ALIASES.items()}


def builder_named(constructor: str | None) -> int:
    if constructor is None:
        return _core.BVH_DEFAULT
    found = _BUILDERS.get(constructor.lower()) if isinstance(constructor, str) else None
    if found is None:
        raise ValueError(
            f"expected one of {', '.join(_BUILDERS)} for the constructor, but found {constructor!r}"
        )
    return found


class Bvh(_core.Bvh):
    """A bounding volume hierarchy over the boxes from `lowers` to `uppers`, built on their device.

    `constructor` is "lbvh", "sah" or "median". With `groups`, each group has a subtree of its own.
    """

    def __init__(
        self,
        lowers: array,
        uppers: array,
        constructor: str | None = None,
        groups: array | None = None,
        leaf_size: int = 1,
    ) -> None:
        if leaf_size < 1:
            raise ValueError(f"Bvh: expected a leaf size of 1 or more, but found {leaf_size}")
        self.id = self._create(
            lowers=lowers,
            uppers=uppers,
            groups=groups,
            builder=builder_named(constructor),
            leaf_size=leaf_size,
        )
        self.lowers, self.uppers, self.groups, self.device = lowers, uppers, groups, lowers.device

    __del__ = ignore_del

    def rebuild(self, constructor: str | None = None) -> None:
        """Builds the tree again from what the arrays hold now, by default as it was first built."""
        self._rebuild(builder_named(constructor))


class HashGrid(_core.HashGrid):
    """Points sorted into the cells of a grid that repeats after `dim_x`, `dim_y` and `dim_z` cells.

    `dtype` is the type of a coordinate: float16, float64 or, by default, float32.
    """

    def __init__(
        self, dim_x: int, dim_y: int, dim_z: int, device: DeviceLike = None, dtype: Any = None
    ) -> None:
        self.device = _core.get_device(device)
        self.id = self._create(dims=(dim_x, dim_y, dim_z), device=self.device, dtype=dtype)
        self.dtype = SCALARS["float32"] if dtype in (None, float) else dtype
        self.groups: array | None = None

    __del__ = ignore_del

    def build(self, points: array, radius: float, groups: array | None = None) -> None:
        """Sorts the points into cubes of side `radius`, which is best near the distance of the queries."""
        self._build(_evenly_strided(points), radius, _evenly_strided(groups))
        self.groups = groups

    def reserve(self, num_points: int, with_groups: bool = False) -> None:
        """Allocates now what later builds would."""
        self._reserve(num_points, with_groups)


def _evenly_strided(values: Any) -> Any:
    """An array whose elements are one stride apart."""
    is_strided = isinstance(values, array) and values.ndim == 1
    return values if is_strided or not hasattr(values, "contiguous") else values.contiguous()
