"""Adaptive sparse grids: cubes of several sizes. Making one waits for the device."""

from __future__ import annotations

import functools
import operator
from typing import Any

from weft import _core
from weft._arrays.array import array
from weft._errors import NotBuiltError
from weft._geometry.volume import Volume
from weft._runtime import DeviceLike
from weft.fem._indices import Numbering, index_array
from weft.fem._shapes import ShapeFunction
from weft.fem._views import method, run, wp
from weft.fem.geometry._environments import check_list
from weft.fem.geometry._packing import PackedPoints, Packing, transform_from
from weft.fem.geometry._voxel_nodes import EDGES, FACES
from weft.fem.geometry._voxel_sides import SideFacetIncidence
from weft.fem.geometry._voxels import VoxelCellsView, VoxelGeometry, cube_origin, lattice_view

_MOST_LEVELS = 16  # so that the voxels of a facet can be counted in int32
_NO_CELL = 2**31 - 1


def checked_level_count(level_count: int) -> int:
    if not 1 <= operator.index(level_count) <= _MOST_LEVELS:
        raise ValueError(f"expected from 1 to {_MOST_LEVELS} levels, but found {level_count}")
    return int(level_count)


@method
def _middle(voxel: Any, level: int) -> Any:
    """That of the cube above level 0 which has the voxel. No cube of another level has the same."""
    return cube_origin(voxel, level) + wp.vec3i((1 << level) // 2)


@method
def has_smaller_cells(splits: Any, voxel: Any, level: int) -> Any:
    middle = _middle(voxel, level)
    return level > 0 and wp.volume_lookup_index(splits, middle[0], middle[1], middle[2]) >= 0


def _mark_ancestors(origins: Any, levels: Any, middles: Any, mask: Any) -> None:
    cell, level = wp.tid()
    middles[cell, level], mask[cell, level] = _middle(origins[cell], level), int(level > int(levels[cell]))


def split_cubes(origins: array, levels: array, level_count: int) -> Volume:
    """The volume that `has_smaller_cells` takes. It has the middle of each such cube."""
    device = origins.device
    mask = index_array((len(origins), level_count), device)
    middles = _core.empty(mask.shape, dtype=wp.vec3i, device=device)
    run(_mark_ancestors, mask.shape, origins, levels, middles, mask, device=device)
    return Volume.allocate_by_voxels(middles.flatten(), 1.0, device=device, point_mask=mask.flatten())


class AdaptiveCellsView(VoxelCellsView):
    """It also has the fields `cell_level`, `level_count`, and the volume `splits`."""

    @method
    def level(self, cell: int) -> Any:
        return int(self.cell_level[cell])

    @method
    def cell_over(self, voxel: Any) -> Any:
        found = int(-1)
        for level in range(self.level_count):
            cell = self.cell_from(cube_origin(voxel, level))
            if cell >= 0 and self.level(cell) >= level:
                found = cell
                break
        return found

    @method
    def is_split(self, voxel: Any, level: int) -> Any:
        return has_smaller_cells(self.splits, voxel, level)


def _find_bad_cubes(cells: Any, firsts: Any) -> None:
    cell = wp.tid()
    origin, level = cells.cell_ijk[cell], cells.level(cell)
    if level >= cells.level_count:
        wp.atomic_min(firsts, 0, cell)
    elif origin != cube_origin(origin, level):
        wp.atomic_min(firsts, 1, cell)
    elif cells.is_split(origin, level):
        wp.atomic_min(firsts, 2, cell)


class AdaptiveNanogrid(VoxelGeometry):
    """A cell for each voxel of `cell_grid`, which is its lowest. It spans 2^level voxels along each axis.

    Cells of different sizes share only vertices, so a continuous space has hanging nodes.
    """

    _CELLS = AdaptiveCellsView

    def __init__(
        self,
        cell_grid: Volume,
        cell_level: array,
        level_count: int,
        temporary_store: Any = None,
        scalar_type: Any = float,
        cell_env: array | None = None,
        env_offsets: array | None = None,
    ) -> None:
        super().__init__(cell_grid, scalar_type, cell_env, env_offsets)
        check_list(cell_level, "cell_level", wp.uint8, self.cell_count(), "cell", self.device)
        self._cell_level, self.level_count = cell_level, checked_level_count(level_count)
        self._splits = split_cubes(self._cell_ijk, cell_level, self.level_count)
        firsts = array([_NO_CELL] * 3, dtype=wp.int32, device=self.device)
        run(_find_bad_cubes, self.cell_count(), self._cells, firsts, device=self.device, records=False)
        faults = (
            f"has a level that is not below the level_count {level_count}",
            "does not start at a multiple of its size",
            "overlaps a smaller cell",
        )
        for cell, fault in zip(firsts.numpy().tolist(), faults, strict=True):
            if cell != _NO_CELL:
                raise ValueError(f"the cell at {self._cell_ijk.numpy()[cell].tolist()} {fault}")

    @classmethod
    def from_environment_voxels(
        cls,
        points: array,
        cell_levels: array,
        point_envs: array,
        env_count: int,
        level_count: int,
        env_offsets: Any = None,
        *,
        point_mask: array | None = None,
        voxel_size: Any = 1.0,
        translation: Any = (0.0, 0.0, 0.0),
        transform: Any = None,
        temporary_store: Any = None,
        scalar_type: Any = float,
        device: DeviceLike = None,
    ) -> AdaptiveNanogrid:
        """As that of `Nanogrid`, with the cell of its level around each point. Voxels have the level 0."""
        device, largest = _core.get_device(device), 1 << checked_level_count(level_count) - 1
        axes, origin = transform_from(voxel_size, translation, transform)
        packing = Packing(env_count, env_offsets, device, guard=largest, alignment=largest)
        if (packing.offsets.numpy() % largest).any():
            raise ValueError(
                f"expected env_offsets that are multiples of {largest}, the size of the largest cells"
            )
        lattice = lattice_view(axes, origin, scalar_type)
        packed = PackedPoints(packing, lattice, points, point_envs, point_mask, cell_levels)
        grid = Volume.allocate_by_voxels(packed.voxels, None, origin, device, axes, point_mask=packed.kept)
        levels, cell_env = packed.label_cells(grid, packed.levels), packed.label_cells(grid)
        packed.check()
        return cls(grid, levels, level_count, None, scalar_type, cell_env, packing.offsets)

    def _level_fields(self) -> dict[str, Any]:
        splits = wp.uint64(self._splits.id)
        return {"cell_level": self._cell_level, "level_count": self.level_count, "splits": splits}

    def number_nodes(self, shape: ShapeFunction) -> Numbering:
        if (abs(shape.nodes["point"] - 0.5) > 0.5 + 1.0e-9).any():
            raise NotBuiltError(
                f"Weft has no {shape.name} on cells of several sizes: its nodes lie outside of a cell"
            )
        return super().number_nodes(shape)

    def stacked_edge_count(self) -> int:
        """The number of the cells' edges. Those of different sizes all count, even where they overlap."""
        return self._nodes_at(EDGES).count

    def stacked_face_count(self) -> int:
        """The same for faces."""
        return self._nodes_at(FACES).count

    @functools.cached_property
    def _incidence(self) -> SideFacetIncidence:
        return self._current_sides().incidence()

    def side_facet_incidence(self) -> SideFacetIncidence:
        """The sides that cover each face of each cell. The lower face along the axis a has the number 2 a."""
        return self._incidence
