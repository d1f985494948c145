"""Making adaptive grids, by splitting cubes in eight."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from weft import _core
from weft._arrays.array import array
from weft._arrays.primitives import array_scan
from weft._geometry.volume import Volume
from weft.fem._indices import index_array, unravel
from weft.fem._types import ElementKind
from weft.fem._views import run, wp
from weft.fem.field._base import GeometryField
from weft.fem.geometry._adaptive import AdaptiveNanogrid, checked_level_count, has_smaller_cells, split_cubes
from weft.fem.geometry._lookup import AnyCell
from weft.fem.geometry._nanogrid import Nanogrid
from weft.fem.geometry._voxels import FARTHEST_VOXEL, lattice_view, transform_of

# What becomes of a cube, as the number of those that take its place.
_DROP, _KEEP, _SPLIT = 0, 1, 8
# Along how many axes at once a neighbour may lie, for each grading.
_GRADINGS = {None: 0, "none": 0, "face": 1, "vertex": 3}


class _Cubes(NamedTuple):
    origins: array
    levels: array


def _cubes_of(grids: dict[int, Volume]) -> _Cubes:
    """The voxels of the volume of each level."""
    voxels = [Nanogrid(grid)._cell_ijk.numpy().astype(np.int64) << level for level, grid in grids.items()]
    origins, levels = np.concatenate(voxels), np.repeat(list(grids), [len(part) for part in voxels])
    if np.linalg.norm(origins, axis=1).max(initial=0) >= FARTHEST_VOXEL:
        raise ValueError("a cell is 2^29 voxels of the finest level or more from the origin")
    device = next(iter(grids.values())).device
    return _Cubes(array(origins, dtype=wp.vec3i, device=device), array(levels, dtype=wp.uint8, device=device))


def _replace_cubes(
    origins: Any, levels: Any, fates: Any, ends: Any, new_origins: Any, new_levels: Any
) -> None:
    i = wp.tid()
    level = int(levels[i]) - int(fates[i] == _SPLIT)
    for child in range(fates[i]):
        new_origins[ends[i] - fates[i] + child] = origins[i] + unravel(child, wp.vec3i(2)) * (1 << level)
        new_levels[ends[i] - fates[i] + child] = wp.uint8(level)


def _refine(cubes: _Cubes, judge: Any, *arguments: Any) -> _Cubes:
    """The kernel `judge(origins, levels, *arguments, fates)` says what becomes of those that are not kept."""
    count, device = len(cubes.origins), cubes.origins.device
    if count > (2**31 - 1) // _SPLIT:
        raise ValueError(f"the refinement has {count} cells, but the limit is 2^28")
    fates, ends = index_array(count, device), index_array(count, device)
    fates.fill_(_KEEP)
    run(judge, count, *cubes, *arguments, fates, device=device, records=False)
    array_scan(fates, ends)
    total = int(ends[-1:].numpy().sum())
    made = _Cubes(*(_core.empty(total, dtype=old.dtype, device=device) for old in cubes))
    run(_replace_cubes, count, *cubes, fates, ends, *made, device=device, records=False)
    return made


def _judge_overlaps(origins: Any, levels: Any, splits: Any, fates: Any) -> None:
    i = wp.tid()
    if has_smaller_cells(splits, origins[i], int(levels[i])):
        fates[i] = _SPLIT


def _judge_grading(origins: Any, levels: Any, cells: Any, most_axes: int, fates: Any) -> None:
    cell = wp.tid()
    level = int(levels[cell])
    for direction in range(27):
        step, beyond = unravel(direction, wp.vec3i(3)) - wp.vec3i(1), origins[cell]
        for axis in range(3):
            beyond[axis] += wp.where(step[axis] > 0, 1 << level, step[axis])
        if wp.dot(step, step) <= most_axes:
            other = cells.cell_over(beyond)
            if other >= 0 and int(levels[other]) > level + 1:
                fates[other] = _SPLIT


def _judge_field(
    origins: Any,
    levels: Any,
    level: int,
    level_count: int,
    per_axis: int,
    lattice: Any,
    cells: Any,
    field: Any,
    fates: Any,
) -> None:
    i = wp.tid()
    if int(levels[i]) != level:
        return
    fate, scalar = int(_DROP), cells.reference.scalar
    for q in range(per_axis * per_axis * per_axis):
        within = cells.reference.Point(unravel(q, wp.vec3i(per_axis))) + cells.reference.Point(0.5)
        x = lattice.position(
            cells.reference.Point(origins[i]) + within * (scalar(1 << level) / scalar(per_axis))
        )
        s = cells.search(x, 0.0, 0, AnyCell())
        if s.element_index >= 0:
            wanted = float(field.inner(s)) * float(level_count)
            if wanted >= 0.0:
                fate = wp.max(fate, wp.where(wanted < float(level), _SPLIT, _KEEP))
    fates[i] = fate


def _store_levels(grid: Any, origins: Any, levels: Any, cell_level: Any) -> None:
    i = wp.tid()
    cell_level[wp.volume_lookup_index(grid, origins[i][0], origins[i][1], origins[i][2])] = levels[i]


def _graded(cubes: _Cubes, level_count: int, most_axes: int, axes: Any, translation: Any) -> AdaptiveNanogrid:
    device = cubes.origins.device
    while True:
        grid = Volume.allocate_by_voxels(cubes.origins, None, translation, device, axes)
        levels = _core.empty(grid.get_voxel_count(), dtype=wp.uint8, device=device)
        run(
            _store_levels,
            len(cubes.origins),
            wp.uint64(grid.id),
            *cubes,
            levels,
            device=device,
            records=False,
        )
        made = AdaptiveNanogrid(grid, levels, level_count)
        if most_axes:
            cubes = _refine(
                _Cubes(made._cell_ijk, levels), _judge_grading, made.cell_arg_value(device), most_axes
            )
        if not most_axes or len(cubes.origins) == made.cell_count():
            return made


def _axes_of_grading(grading: str | None) -> int:
    if grading not in _GRADINGS:
        raise ValueError(f"expected a grading among {list(_GRADINGS)}, but found {grading!r}")
    return _GRADINGS[grading]


def adaptive_nanogrid_from_hierarchy(
    grids: Sequence[Volume], grading: str | None = None, temporary_store: Any = None
) -> AdaptiveNanogrid:
    """The cells of volumes from the finest to the coarsest, whose voxels double in size each time.

    Only the first one's transform counts. A cell that has finer ones in it is split until it fits around
    them. With a `grading` of "face" or "vertex", cells that share one of those differ by one level at most.
    """
    level_count, most_axes = checked_level_count(len(grids)), _axes_of_grading(grading)
    cubes = _cubes_of(dict(enumerate(grids)))
    splits = split_cubes(*cubes, level_count)
    for _ in range(level_count - 1):
        cubes = _refine(cubes, _judge_overlaps, wp.uint64(splits.id))
    return _graded(cubes, level_count, most_axes, *transform_of(grids[0]))


def adaptive_nanogrid_from_field(
    coarse_grid: Volume,
    level_count: int,
    refinement_field: GeometryField,
    samples_per_voxel: int = 64,
    grading: str | None = None,
    temporary_store: Any = None,
) -> AdaptiveNanogrid:
    """Splits the voxels of a volume as a field of numbers asks, from 0 for the finest level to 1 for none.

    Each cube takes the least value that is not negative, from a lattice of `samples_per_voxel` points or a
    few more. One that has no such value is left out. `grading` is that of `adaptive_nanogrid_from_hierarchy`.
    """
    level_count, most_axes = checked_level_count(level_count), _axes_of_grading(grading)
    if not 1 <= operator.index(samples_per_voxel) <= 2**30:
        raise ValueError(f"expected samples_per_voxel from 1 to 2^30, but found {samples_per_voxel}")
    if (
        not isinstance(refinement_field, GeometryField)
        or refinement_field.element_kind is not ElementKind.CELL
    ):
        raise TypeError("expected a field on cells as refinement_field")
    geometry, cubes = refinement_field.geometry, _cubes_of({level_count - 1: coarse_grid})
    if geometry.dimension != 3 or geometry.environment_count() > 1:
        raise ValueError("expected a refinement_field in three dimensions and one environment")
    device = geometry.pick_device(coarse_grid.device)
    if not geometry.supports_cell_lookup(device):
        raise RuntimeError("a refinement_field needs look-ups; call build_bvh() on its geometry first")

    coarse_axes, translation = transform_of(coarse_grid)
    axes = coarse_axes / 2 ** (level_count - 1)
    translation = translation + (axes - coarse_axes) @ np.full(3, 0.5)
    per_axis = int(np.ceil(np.cbrt(samples_per_voxel) - 1.0e-9))
    lattice = lattice_view(axes, translation, geometry.scalar_type)
    sampling = per_axis, lattice, geometry.cell_arg_value(device), refinement_field.eval_arg_value(device)
    for level in reversed(range(level_count)):
        cubes = _refine(cubes, _judge_field, level, level_count, *sampling)
    return _graded(cubes, level_count, most_axes, axes, translation)
