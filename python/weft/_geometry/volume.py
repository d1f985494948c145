"""Sparse volumes: Warp's arguments and result types, over the C library's NanoVDB grids."""

from __future__ import annotations

import operator
import os
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from weft import _core
from weft._arrays.array import array as Array
from weft._arrays.data import readable
from weft._runtime import DeviceLike
from weft._types.classes import class_of, language_object
from weft._types.composites import Composite
from weft._types.numpy import dtype_from_numpy
from weft._types.scalars import Scalar

_CODECS = {"none": _core.CODEC_NONE, "zip": _core.CODEC_ZIP, "blosc": _core.CODEC_BLOSC}
_ORIGIN = (0.0, 0.0, 0.0)


def _numbers(value: Any, shape: tuple[int, ...], name: str) -> Any:
    """Nested lists of floats. One number stands for a whole voxel size."""
    found = np.asarray(readable(value))
    if found.dtype == object and value is not None:
        found = found.astype(float)
    if found.dtype.kind not in "iuf":
        raise TypeError(f"expected numbers for {name}, but found {value!r}")
    if name == "voxel_size" and not found.ndim:
        found = found.repeat(3)
    if found.size != np.prod(shape):
        raise ValueError(f"expected {np.prod(shape)} numbers for {name}, but found {value!r}")
    return found.astype(float).reshape(shape).tolist()


def _background(value: Any) -> Any:
    """An int becomes an int32, a float a float32, and a sequence a vector of float32."""
    if value is None or isinstance(value, Scalar | Composite):
        return value
    if isinstance(value, np.generic):
        return dtype_from_numpy(value.dtype)(value)
    if type(value) in (int, float):
        return language_object(type(value).__name__)(value)
    if np.shape(value) not in ((3,), (4,)):
        raise TypeError(f"expected a number, a vector of 3 or 4, or None for bg_value, but found {value!r}")
    return language_object(f"vec{len(value)}f")(*map(float, value))


def _desc(
    bg_value: Any,
    voxel_size: Any,
    translation: Any,
    transform: Any = None,
    by_voxels: bool = False,
    rebuildable: bool = False,
    capacity: Sequence[int | None] = (None,) * 4,
) -> tuple[Any, ...]:
    if (voxel_size is None) == (transform is None):
        raise ValueError("expected either a voxel_size or a transform")
    if any(count is not None and not 0 < operator.index(count) < 2**31 for count in capacity):
        raise ValueError(
            f"expected capacities from 1 to 2**31 - 1, but found {[c for c in capacity if c is not None]}"
        )
    return (
        _background(bg_value),
        by_voxels,
        _ORIGIN if voxel_size is None else _numbers(voxel_size, (3,), "voxel_size"),
        (_ORIGIN,) * 3 if transform is None else _numbers(transform, (3, 3), "transform"),
        _numbers(translation, (3,), "translation"),
        rebuildable or any(capacity),
        [count or 0 for count in capacity],
    )


def _points(points: Array, mask: Array | None, status: Array | None, device: DeviceLike) -> tuple[Any, ...]:
    if not isinstance(points, Array):
        raise RuntimeError(f"expected an array of points, but found {type(points).__name__}")
    return (points.to(device), mask.to(device) if isinstance(mask, Array) else mask, status)


class Volume:
    """A sparse grid of values, or of indices into arrays. Kernels take its `id`."""

    CLOSEST = _core.VOLUME_CLOSEST
    LINEAR = _core.VOLUME_LINEAR

    REBUILD_SUCCESS = 0
    REBUILD_LEAF_CAPACITY_EXCEEDED = _core.VOLUME_TOO_MANY_TILES
    REBUILD_LOWER_CAPACITY_EXCEEDED = _core.VOLUME_TOO_MANY_LOWER_NODES
    REBUILD_UPPER_CAPACITY_EXCEEDED = _core.VOLUME_TOO_MANY_UPPER_NODES
    REBUILD_VOXEL_CAPACITY_EXCEEDED = _core.VOLUME_TOO_MANY_VOXELS
    REBUILD_INVALID_INPUT = _core.VOLUME_INVALID_POINT

    class GridInfo(NamedTuple):
        name: str
        size_in_bytes: int
        grid_index: int
        grid_count: int
        type_str: str
        translation: Any
        transform_matrix: Any

    class FeatureArrayInfo(NamedTuple):
        name: str
        ptr: int
        value_size: int
        value_count: int
        type_str: str

    class ActiveStats(NamedTuple):
        voxel_count: int
        leaf_node_count: int
        lower_node_count: int
        upper_node_count: int

    class RebuildInfo(NamedTuple):
        kind: str | None
        max_voxel_count: int
        max_leaf_node_count: int
        max_lower_node_count: int
        max_upper_node_count: int

    def __init__(self, data: Array, copy: bool = True) -> None:
        """From an array with the bytes of a NanoVDB grid. Without `copy`, the volume shares them."""
        self._adopt(_core.volume_from_bytes(data, copy))

    def __del__(self) -> None:
        vars(self).clear()

    def _adopt(self, handle: object) -> Volume:
        self._handle = handle
        self._info = SimpleNamespace(**_core.volume_describe(handle))
        self.id: int = self._info.id
        self.device: _core.Device = self._info.device
        return self

    @classmethod
    def _of(cls, handle: object) -> Volume:
        return cls.__new__(cls)._adopt(handle)

    # Files and memory

    @classmethod
    def load_from_nvdb(cls, file_or_buffer: Any, device: DeviceLike = None) -> Volume:
        """The first grid of a NanoVDB file: a path, a binary file or its bytes."""
        if isinstance(file_or_buffer, str | os.PathLike):
            with open(file_or_buffer, "rb") as opened:
                file_or_buffer = opened.read()
        elif hasattr(file_or_buffer, "read"):
            file_or_buffer = file_or_buffer.read()
        return cls._of(_core.volume_decode(file_or_buffer, device))

    @classmethod
    def load_from_address(cls, grid_ptr: int, buffer_size: int = 0, device: DeviceLike = None) -> Volume:
        """Shares a grid in memory that the caller keeps alive."""
        return cls._of(_core.volume_from_address(int(grid_ptr or 0), buffer_size, device))

    def load_next_grid(self) -> Volume | None:
        handle = _core.volume_next_grid(self._handle)
        return None if handle is None else self._of(handle)

    def save_to_nvdb(self, path: str | os.PathLike[str], codec: str = "none") -> None:
        """Writes this grid and those after it. `codec` is "none", "zip" or "blosc"."""
        if codec not in _CODECS:
            raise RuntimeError(f"expected one of {tuple(_CODECS)} as the codec, but found {codec!r}")
        _core.volume_save(self._handle, os.fsencode(path), _CODECS[codec])

    # Building

    @classmethod
    def allocate(
        cls,
        min: Any,
        max: Any,
        voxel_size: Any,
        bg_value: Any = 0.0,
        translation: Any = _ORIGIN,
        points_in_world_space: bool = False,
        device: DeviceLike = None,
    ) -> Volume:
        """With the tiles that hold the voxels from `min` to `max`, both included."""
        desc = _desc(bg_value, _numbers(voxel_size, (3,), "voxel_size"), translation)
        low, high = _numbers(min, (3,), "min"), _numbers(max, (3,), "max")
        return cls._of(_core.volume_create_box(desc, low, high, points_in_world_space, device))

    @classmethod
    def allocate_by_tiles(
        cls,
        tile_points: Array,
        voxel_size: Any = None,
        bg_value: Any = 0.0,
        translation: Any = _ORIGIN,
        device: DeviceLike = None,
        transform: Any = None,
        rebuildable: bool = False,
        max_tiles: int | None = None,
        max_lower_nodes: int | None = None,
        max_upper_nodes: int | None = None,
        status: Array | None = None,
        point_mask: Array | None = None,
    ) -> Volume:
        """With the tile of each point. `bg_value` gives the type too, and None makes an index volume."""
        capacity = (None, max_tiles, max_lower_nodes, max_upper_nodes)
        desc = _desc(bg_value, voxel_size, translation, transform, False, rebuildable, capacity)
        return cls._of(
            _core.volume_create(desc, _points(tile_points, point_mask, status, _core.get_device(device)))
        )

    @classmethod
    def allocate_by_voxels(
        cls,
        voxel_points: Array,
        voxel_size: Any = None,
        translation: Any = _ORIGIN,
        device: DeviceLike = None,
        transform: Any = None,
        rebuildable: bool = False,
        max_active_voxels: int | None = None,
        max_leaf_nodes: int | None = None,
        max_lower_nodes: int | None = None,
        max_upper_nodes: int | None = None,
        status: Array | None = None,
        point_mask: Array | None = None,
    ) -> Volume:
        """An index volume that numbers the voxels of the points."""
        capacity = (max_active_voxels, max_leaf_nodes, max_lower_nodes, max_upper_nodes)
        desc = _desc(None, voxel_size, translation, transform, True, rebuildable, capacity)
        return cls._of(
            _core.volume_create(desc, _points(voxel_points, point_mask, status, _core.get_device(device)))
        )

    def rebuild(
        self, points: Array, status: Array | None = None, point_mask: Array | None = None
    ) -> Array | None:
        """Replaces the tiles or voxels in place, and resets all values. Returns `status`."""
        _core.volume_rebuild(self._handle, _points(points, point_mask, status, self.device))
        return status

    # NumPy

    @classmethod
    def load_from_numpy(
        cls,
        ndarray: Any,
        min_world: Any = _ORIGIN,
        voxel_size: Any = 1.0,
        bg_value: Any = 0.0,
        device: DeviceLike = None,
    ) -> Volume:
        """Element (i, j, k) becomes that voxel, with (0, 0, 0) at `min_world`. `bg_value` has the type."""
        values = np.asarray(ndarray)
        if values.ndim == 4 and type(bg_value) in (int, float):
            bg_value = [bg_value] * values.shape[3]
        background = _background(bg_value)
        if background is None:
            raise TypeError("expected a bg_value, which gives the type of the volume")
        inner = np.shape(background)
        if values.ndim < 3 or values.shape[3:] != inner or not values.size:
            expected = ", ".join(map(str, ("x", "y", "z", *inner)))
            raise ValueError(f"expected values with shape ({expected}), but found {values.shape}")
        last = np.subtract(values.shape[:3], 1)
        volume = cls.allocate((0, 0, 0), last, voxel_size, background, min_world, device=device)
        is_dense = volume.device.is_cpu and values.flags.aligned and values.flags.c_contiguous
        dense = Array(values, dtype=volume.dtype, device=volume.device, copy=not is_dense)
        _core.volume_copy_box(volume._handle, (0, 0, 0), dense, True)
        return volume

    def get_bounds(self) -> tuple[tuple[int, int, int], tuple[int, int, int]] | None:
        """The lowest and the highest active voxel on each axis, or None if there is none."""
        low, high = _core.volume_bounds(self._handle)
        return (low, high) if all(map(operator.le, low, high)) else None

    def numpy(self, min: Any = None, max: Any = None) -> np.ndarray[Any, Any]:
        """A copy of the values from voxel `min` to `max`, both included. The default is `get_bounds()`."""
        if self.dtype is None:
            raise RuntimeError(f"a volume of type {self._info.type_name} has no values to copy")
        bounds = self.get_bounds() or ((0, 0, 0), (-1, -1, -1))
        low = [operator.index(x) for x in (bounds[0] if min is None else min)]
        high = [operator.index(x) for x in (bounds[1] if max is None else max)]
        dense = _core.empty([b - a + 1 for a, b in zip(low, high, strict=True)], self.dtype, self.device)
        _core.volume_copy_box(self._handle, low, dense, False)
        values: np.ndarray[Any, Any] = dense.numpy()
        return values

    # Descriptions

    @property
    def dtype(self) -> Any:
        """The type of the values; None for an index volume."""
        return self._info.type and class_of(self._info.type)

    @property
    def is_index(self) -> bool:
        return bool(self._info.is_index)

    @property
    def is_rebuildable(self) -> bool:
        return bool(self._info.is_rebuildable)

    def get_voxel_count(self) -> int:
        """How many indices there are, or can be after a rebuild."""
        return int(self._info.counts[0])

    def get_tile_count(self) -> int:
        """How many tiles there are, or can be after a rebuild."""
        return int(self._info.counts[1])

    def get_active_stats(self) -> ActiveStats:
        """What the volume holds now. For a rebuildable one, this waits for the device."""
        return self.ActiveStats(*_core.volume_count(self._handle))

    def get_rebuild_info(self) -> RebuildInfo:
        if not self.is_rebuildable:
            return self.RebuildInfo(None, 0, 0, 0, 0)
        return self.RebuildInfo("voxels" if self._info.by_voxels else "tiles", *self._info.counts)

    def get_voxel_size(self) -> tuple[float, float, float]:
        """A voxel's diagonal, in world space."""
        size: tuple[float, float, float] = self._info.voxel_size
        return size

    def get_grid_info(self) -> GridInfo:
        i = self._info
        translation, matrix = language_object("vec3f")(i.translation), language_object("mat33f")(i.transform)
        return self.GridInfo(
            i.name, i.size_bytes, i.grid_index, i.grid_count, i.type_name, translation, matrix
        )

    # Arrays

    def array(self) -> Array:
        """The bytes of this grid and of those after it, which it shares."""
        shared: Array = self._info.bytes[:]
        return shared

    def _list(self, out: Array | None, count: int, voxels: bool) -> Array:
        rows: Array = _core.zeros((count, 3), int, self.device) if out is None else out
        _core.volume_list(self._handle, rows, voxels)
        return rows

    def get_tiles(self, out: Array | None = None) -> Array:
        """The lowest voxel of each tile."""
        return self._list(out, self.get_tile_count(), False)

    def get_voxels(self, out: Array | None = None) -> Array:
        """The voxel of each index."""
        return self._list(out, self.get_voxel_count(), True)

    def get_feature_array_count(self) -> int:
        return int(self._info.feature_count)

    def get_feature_array_info(self, feature_index: int) -> FeatureArrayInfo:
        return self.FeatureArrayInfo(*_core.volume_describe_feature(self._handle, feature_index))

    def feature_array(self, feature_index: int, dtype: Any = None) -> Array:
        """An array that is stored with the grid, and shares its memory."""
        shared: Array = _core.volume_feature_array(self._handle, feature_index, dtype)
        return shared
