"""Packing the voxels of several environments side by side into one volume. No step waits for the device."""

from __future__ import annotations

from typing import Any

import numpy as np

from weft import _core
from weft._arrays.array import array
from weft._geometry.volume import Volume
from weft._types.classes import vector
from weft.fem._indices import index_array
from weft.fem._types import scalar_of
from weft.fem._views import method, overloads, run, wp
from weft.fem.geometry._environments import check_list, checked_env_count
from weft.fem.geometry._voxels import FARTHEST_VOXEL, cube_origin, is_in_range, offsets_array, voxel_at

_Voxel: Any = vector(3, wp.int32)
_NO_POINT = 2**31 - 1


@method
def _voxel_of_position(point: Any, lattice: Any) -> Any:
    """And whether that is in range."""
    return voxel_at(lattice.place(point)), is_in_range(lattice.place(point))


@overloads(_voxel_of_position)
def _voxel_of(point: _Voxel, lattice: Any) -> Any:
    return point, is_in_range(wp.vec3(point))


def _place_points(
    points: Any,
    envs: Any,
    mask: Any,
    levels: Any,
    lattice: Any,
    spans: Any,
    voxels: Any,
    kept: Any,
    fault: Any,
) -> None:
    """`spans` gets the lowest voxel of each environment along x, and the highest one negated."""
    i = wp.tid()
    voxel, is_valid = _voxel_of(points[i], lattice)
    level, is_kept = int(0), len(mask) == 0 or mask[i] != 0
    if len(levels) > 0:
        level = int(levels[i])
    if is_kept and not (is_valid and envs[i] >= 0 and envs[i] < len(spans)):
        wp.atomic_min(fault, 0, i)
        is_kept = False
    if is_kept:
        wp.atomic_min(spans, envs[i], 0, voxel[0])
        wp.atomic_min(spans, envs[i], 1, 1 - voxel[0] - (1 << level))
    voxels[i], kept[i] = cube_origin(voxel, level), int(is_kept)


def _line_up(spans: Any, guard: int, alignment: int, offsets: Any) -> None:
    start = int(0)
    for env in range(len(offsets)):
        offsets[env] = wp.vec3i(start, 0, 0)
        if spans[env, 0] != _NO_POINT:
            shift = start - (spans[env, 0] & -alignment)
            offsets[env] = wp.vec3i(shift, 0, 0)
            start = wp.min((shift - spans[env, 1] + guard + alignment) & -alignment, FARTHEST_VOXEL)


def _move_voxels(envs: Any, offsets: Any, voxels: Any, kept: Any, fault: Any) -> None:
    i = wp.tid()
    if kept[i] != 0:
        if is_in_range(wp.vec3(voxels[i]) + wp.vec3(offsets[envs[i]])):
            voxels[i] += offsets[envs[i]]
        else:
            kept[i] = 0
            wp.atomic_min(fault, 0, i)


def _label_cells(grid: Any, voxels: Any, kept: Any, labels: Any, checks: bool, dest: Any, fault: Any) -> None:
    i = wp.tid()
    cell = wp.volume_lookup_index(grid, voxels[i][0], voxels[i][1], voxels[i][2])
    if kept[i] != 0 and cell >= 0:
        if not checks:
            dest[cell] = labels[i]
        elif dest[cell] != labels[i]:
            wp.atomic_min(fault, 0, i)


def _flag_fault(fault: Any, status: Any) -> None:
    if fault[0] != _NO_POINT:
        status[0] |= wp.uint32(Volume.REBUILD_INVALID_INPUT)


def _as_points(points: Any) -> array:
    if isinstance(points, array) and scalar_of(points.dtype) in (wp.int32, wp.float32, wp.float64):
        dtype = vector(3, scalar_of(points.dtype))
        if points.ndim == 1 and points.dtype is dtype:
            return points
        if points.shape[1:] == (3,) and points.dtype is scalar_of(dtype):
            return points.view(dtype)
    raise TypeError("expected an array of wp.vec3i or wp.vec3 as points")


def transform_from(voxel_size: Any, translation: Any, transform: Any) -> tuple[Any, Any]:
    """The axes and the translation that the arguments of a volume stand for."""
    if transform is None:
        transform = np.diag(np.broadcast_to(np.asarray(voxel_size, float), 3))
    axes = np.array(transform, float).reshape(3, 3)
    if not np.isfinite(axes).all() or np.linalg.matrix_rank(axes) < 3:
        raise ValueError(f"expected a voxel_size or transform that has an inverse, but found {axes.tolist()}")
    return axes, np.array(translation, float).reshape(3)


class Packing:
    """Where each environment lies. Without `env_offsets`, they line up along x, `guard` voxels apart."""

    def __init__(self, env_count: int, env_offsets: Any, device: Any, guard: int, alignment: int = 1) -> None:
        count = checked_env_count(env_count)
        if not 1 <= guard <= 2**20:
            raise ValueError(f"expected guard_cells from 1 to 2^20, but found {guard}")
        self.lines_up, self.guard, self.alignment = env_offsets is None and count > 1, guard, alignment
        if env_offsets is None:
            env_offsets = _core.zeros(count, dtype=wp.vec3i, device=device)
        self.offsets = offsets_array(env_offsets, device)
        if len(self.offsets) != count:
            raise ValueError(f"expected {count} env_offsets, but found {len(self.offsets)}")


class PackedPoints:
    """The `voxels` of points in a packing, and the mask of those that are `kept`."""

    def __init__(
        self, packing: Packing, lattice: Any, points: Any, envs: Any, mask: Any, levels: Any = None
    ) -> None:
        device = self._device = packing.offsets.device
        points = _as_points(points).to(device)
        count, self._env_count = len(points), len(packing.offsets)
        mask = index_array(0, device) if mask is None else self._checked(mask, "point_mask", wp.int32, count)
        self._envs = self._checked(envs, "point_envs", wp.int32, count)
        self.levels = _core.empty(0, dtype=wp.uint8, device=device)
        if levels is not None:
            self.levels = self._checked(levels, "cell_levels", wp.uint8, count)
        self.voxels, self.kept = _core.empty(count, dtype=wp.vec3i, device=device), index_array(count, device)
        self._fault, spans = index_array(1, device), index_array((self._env_count, 2), device)
        self._fault.fill_(_NO_POINT)
        spans.fill_(_NO_POINT)
        results = self.voxels, self.kept, self._fault
        run(
            _place_points,
            count,
            points,
            self._envs,
            mask,
            self.levels,
            lattice,
            spans,
            *results,
            device=device,
        )
        if packing.lines_up:
            run(_line_up, 1, spans, packing.guard, packing.alignment, packing.offsets, device=device)
        run(_move_voxels, count, self._envs, packing.offsets, *results, device=device)

    def _checked(self, given: Any, name: str, dtype: Any, count: int) -> array:
        moved: array = given.to(self._device) if isinstance(given, array) else given
        check_list(moved, name, dtype, count, "point", self._device)
        return moved

    def label_cells(self, grid: Volume, labels: array | None = None, out: array | None = None) -> array:
        """For each voxel of `grid`, the label of its points: by default their environment."""
        labels = self._envs if labels is None else labels
        if out is None:
            out = _core.zeros(grid.get_voxel_count(), dtype=labels.dtype, device=self._device)
        for checks in (False, True):
            arguments = wp.uint64(grid.id), self.voxels, self.kept, labels, checks, out, self._fault
            run(_label_cells, len(labels), *arguments, device=self._device)
        return out

    def report(self, status: array) -> None:
        run(_flag_fault, 1, self._fault, status, device=self._device)

    def check(self) -> None:
        """Waits for the device, and raises for the first point that was left out, or whose label was."""
        if (point := int(self._fault.numpy()[0])) == _NO_POINT:
            return
        if not 0 <= (env := int(self._envs.numpy()[point])) < self._env_count:
            raise ValueError(f"point {point} has the environment {env}, but there are {self._env_count}")
        if self.kept.numpy()[point]:
            raise ValueError(f"point {point} has the same voxel as one of another environment or level")
        raise ValueError(f"point {point} is not finite, or its voxel is 2^29 or more from the origin")
