"""Sparse volumes: Warp's arguments and result types, over the C library's NanoVDB grids."""

from __future__ import annotations

import operator
import os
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


def _capacity(
    *,
    voxels: int | None = None,
    tiles: int | None = None,
    lower_nodes: int | None = None,
    upper_nodes: int | None = None,
) -> _core._VolumeCounts:
    """To the library, 0 is a capacity that was not given."""
    given = [count for count in (voxels, tiles, lower_nodes, upper_nodes) if count is not None]
    if not all(0 < operator.index(count) < 2**31 for count in given):
        raise ValueError(f"expected capacities from 1 to 2**31 - 1, but found {given}")
    return {
        "voxels": voxels or 0,
        "tiles": tiles or 0,
        "lower_nodes": lower_nodes or 0,
        "upper_nodes": upper_nodes or 0,
    }


def _desc(
    *,
    bg_value: Any,
    voxel_size: Any,
    translation: Any,
    capacity: _core._VolumeCounts,
    transform: Any = None,
    by_voxels: bool = False,
    rebuildable: bool = False,
) -> _core._VolumeDesc:
    if (voxel_size is None) == (transform is None):
        raise ValueError("expected either a voxel_size or a transform")
    return {
        "background": _background(bg_value),
        "by_voxels": by_voxels,
        "voxel_size": _ORIGIN if voxel_size is None else _numbers(voxel_size, (3,), "voxel_size"),
        "transform": (_ORIGIN,) * 3 if transform is None else _numbers(transform, (3, 3), "transform"),
        "translation": _numbers(translation, (3,), "translation"),
        "rebuildable": rebuildable or any(capacity.values()),
        "capacity": capacity,
    }


def _points(
    points: Array, mask: Array | None, status: Array | None, device: DeviceLike
) -> _core._VolumePoints:
    if not isinstance(points, Array):
        raise RuntimeError(f"expected an array of points, but found {type(points).__name__}")
    return {
        "points": points.to(device),
        "mask": mask.to(device) if isinstance(mask, Array) else mask,
        "status": status,
    }


def _in_order(counts: _core._VolumeCounts) -> tuple[int, int, int, int]:
    """As the fields of `ActiveStats` and `RebuildInfo` are."""
    return counts["voxels"], counts["tiles"], counts["lower_nodes"], counts["upper_nodes"]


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
        self._info = _core.volume_describe(handle)
        self.id: int = self._info["id"]
        self.device: _core.Device = self._info["device"]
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
        size = _numbers(voxel_size, (3,), "voxel_size")
        desc = _desc(bg_value=bg_value, voxel_size=size, translation=translation, capacity=_capacity())
        low, high = _numbers(min, (3,), "min"), _numbers(max, (3,), "max")
        return cls._of(
            _core.volume_create_box(
                desc=desc, min=low, max=high, in_world_space=points_in_world_space, device=device
            )
        )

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
        desc = _desc(
            bg_value=bg_value,
            voxel_size=voxel_size,
            translation=translation,
            transform=transform,
            rebuildable=rebuildable,
            capacity=_capacity(tiles=max_tiles, lower_nodes=max_lower_nodes, upper_nodes=max_upper_nodes),
        )
        points = _points(tile_points, point_mask, status, _core.get_device(device))
        return cls._of(_core.volume_create(desc=desc, points=points))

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
        desc = _desc(
            bg_value=None,
            voxel_size=voxel_size,
            translation=translation,
            transform=transform,
            by_voxels=True,
            rebuildable=rebuildable,
            capacity=_capacity(
                voxels=max_active_voxels,
                tiles=max_leaf_nodes,
                lower_nodes=max_lower_nodes,
                upper_nodes=max_upper_nodes,
            ),
        )
        points = _points(voxel_points, point_mask, status, _core.get_device(device))
        return cls._of(_core.volume_create(desc=desc, points=points))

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
        _core.volume_copy_box(volume=volume._handle, origin=(0, 0, 0), dense=dense, into_volume=True)
        return volume

    def get_bounds(self) -> tuple[tuple[int, int, int], tuple[int, int, int]] | None:
        """The lowest and the highest active voxel on each axis, or None if there is none."""
        low, high = _core.volume_bounds(self._handle)
        return (low, high) if all(map(operator.le, low, high)) else None

    def numpy(self, min: Any = None, max: Any = None) -> np.ndarray[Any, Any]:
        """A copy of the values from voxel `min` to `max`, both included. The default is `get_bounds()`."""
        if self.dtype is None:
            raise RuntimeError(f"a volume of type {self._info['type_name']} has no values to copy")
        bounds = self.get_bounds() or ((0, 0, 0), (-1, -1, -1))
        low = [operator.index(x) for x in (bounds[0] if min is None else min)]
        high = [operator.index(x) for x in (bounds[1] if max is None else max)]
        dense = _core.empty([b - a + 1 for a, b in zip(low, high, strict=True)], self.dtype, self.device)
        _core.volume_copy_box(volume=self._handle, origin=low, dense=dense, into_volume=False)
        values: np.ndarray[Any, Any] = dense.numpy()
        return values

    # Descriptions

    @property
    def dtype(self) -> Any:
        """The type of the values; None for an index volume."""
        handle = self._info["type"]
        return None if handle is None else class_of(handle)

    @property
    def is_index(self) -> bool:
        return self._info["is_index"]

    @property
    def is_rebuildable(self) -> bool:
        return self._info["is_rebuildable"]

    def get_voxel_count(self) -> int:
        """How many indices there are, or can be after a rebuild."""
        return self._info["counts"]["voxels"]

    def get_tile_count(self) -> int:
        """How many tiles there are, or can be after a rebuild."""
        return self._info["counts"]["tiles"]

    def get_active_stats(self) -> ActiveStats:
        """What the volume holds now. For a rebuildable one, this waits for the device."""
        return self.ActiveStats(*_in_order(_core.volume_count(self._handle)))

    def get_rebuild_info(self) -> RebuildInfo:
        if not self.is_rebuildable:
            return self.RebuildInfo(None, 0, 0, 0, 0)
        kind = "voxels" if self._info["by_voxels"] else "tiles"
        return self.RebuildInfo(kind, *_in_order(self._info["counts"]))

    def get_voxel_size(self) -> tuple[float, float, float]:
        """A voxel's diagonal, in world space."""
        return self._info["voxel_size"]

    def get_grid_info(self) -> GridInfo:
        info = self._info
        return self.GridInfo(
            name=info["name"],
            size_in_bytes=info["size_bytes"],
            grid_index=info["grid_index"],
            grid_count=info["grid_count"],
            type_str=info["type_name"],
            translation=language_object("vec3f")(info["translation"]),
            transform_matrix=language_object("mat33f")(info["transform"]),
        )

    # Arrays

    def array(self) -> Array:
        """The bytes of this grid and of those after it, which it shares."""
        shared: Array = self._info["bytes"][:]
        return shared

    def _list(self, out: Array | None, count: int, *, of_voxels: bool) -> Array:
        rows: Array = _core.zeros((count, 3), int, self.device) if out is None else out
        _core.volume_list(volume=self._handle, out=rows, of_voxels=of_voxels)
        return rows

    def get_tiles(self, out: Array | None = None) -> Array:
        """The lowest voxel of each tile."""
        return self._list(out, self.get_tile_count(), of_voxels=False)

    def get_voxels(self, out: Array | None = None) -> Array:
        """The voxel of each index."""
        return self._list(out, self.get_voxel_count(), of_voxels=True)

    def get_feature_array_count(self) -> int:
        return self._info["feature_count"]

    def get_feature_array_info(self, feature_index: int) -> FeatureArrayInfo:
        info = _core.volume_describe_feature(self._handle, feature_index)
        return self.FeatureArrayInfo(
            name=info["name"],
            ptr=info["address"],
            value_size=info["value_bytes"],
            value_count=info["value_count"],
            type_str=info["type_name"],
        )

    def feature_array(self, feature_index: int, dtype: Any = None) -> Array:
        """An array that is stored with the grid, and shares its memory."""
        shared: Array = _core.volume_feature_array(self._handle, feature_index, dtype)
        return shared
