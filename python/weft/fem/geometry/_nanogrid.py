"""Sparse grids: a cell for each voxel of a volume."""

from __future__ import annotations

from typing import Any

from weft import _core
from weft._arrays.array import array
from weft._geometry.volume import Volume
from weft._runtime import DeviceLike
from weft.fem._indices import EVERYTHING, is_readable
from weft.fem._views import View, method, view, wp
from weft.fem.geometry._packing import PackedPoints, Packing, transform_from
from weft.fem.geometry._voxel_nodes import EDGES, FACES, MarkedVoxels
from weft.fem.geometry._voxel_sides import VoxelSides
from weft.fem.geometry._voxels import VoxelGeometry, lattice_view

_GUARD_CELLS = 3


class _PresentCellsView(View):
    """The subset of a rebuildable grid's cells that it has now. Fields: `grid`."""

    @method
    def element(self, i: int) -> Any:
        return wp.where(i < wp.volume_voxel_count(self.grid), i, -1)

    rank = element


class Nanogrid(VoxelGeometry):
    """A cell around each voxel that `grid` has an index for: the active ones, or else all of each tile.

    One that is `rebuildable` counts as many cells and nodes as the volume has room for, and its domains skip
    those that are absent. A graph can capture its rebuilds.
    """

    def __init__(
        self,
        grid: Volume,
        temporary_store: Any = None,
        scalar_type: Any = float,
        cell_env: array | None = None,
        env_offsets: array | None = None,
        rebuildable: bool = False,
    ) -> None:
        if rebuildable and not grid.is_rebuildable:
            raise RuntimeError("the cells of a rebuildable Nanogrid require a rebuildable Volume")
        super().__init__(grid, scalar_type, cell_env, env_offsets, is_fixed=not rebuildable)
        self._packing = Packing(self._env_count, self.env_offsets, self.device, _GUARD_CELLS)
        self._status = _core.zeros(1, dtype=wp.uint32, device=self.device)
        self._members = view(_PresentCellsView, {}, grid=wp.uint64(grid.id)) if rebuildable else EVERYTHING
        self._marks = {"vertices": self._vertices} if rebuildable else {}
        self._is_in_graph = rebuildable and self.device.is_capturing

    @classmethod
    def from_environment_voxels(
        cls,
        points: array,
        point_envs: array,
        env_count: int,
        env_offsets: Any = None,
        *,
        point_mask: array | None = None,
        guard_cells: int = _GUARD_CELLS,
        voxel_size: Any = 1.0,
        translation: Any = (0.0, 0.0, 0.0),
        transform: Any = None,
        temporary_store: Any = None,
        scalar_type: Any = float,
        device: DeviceLike = None,
        rebuildable: bool = False,
        max_active_voxels: int | None = None,
        max_leaf_nodes: int | None = None,
        max_lower_nodes: int | None = None,
        max_upper_nodes: int | None = None,
        status: array | None = None,
    ) -> Nanogrid:
        """The grid that has the voxel of each point in the environment of that point.

        In the volume, an environment is moved by its entry of `env_offsets`. By default they line up along x,
        `guard_cells` apart, at each build. The other arguments are those of `Volume.allocate_by_voxels`.
        """
        device = _core.get_device(device)
        axes, origin = transform_from(voxel_size, translation, transform)
        packing = Packing(env_count, env_offsets, device, guard_cells)
        packed = PackedPoints(
            packing, lattice_view(axes, origin, scalar_type), points, point_envs, point_mask
        )
        own_status = _core.zeros(1, dtype=wp.uint32, device=device)
        flags = own_status if status is None else status
        grid = Volume.allocate_by_voxels(
            packed.voxels,
            translation=origin,
            device=device,
            transform=axes,
            rebuildable=rebuildable,
            max_active_voxels=max_active_voxels,
            max_leaf_nodes=max_leaf_nodes,
            max_lower_nodes=max_lower_nodes,
            max_upper_nodes=max_upper_nodes,
            status=flags,
            point_mask=packed.kept,
        )
        cell_env = packed.label_cells(grid)
        packed.report(flags)
        if not grid.is_rebuildable:
            packed.check()
        made = cls(grid, None, scalar_type, cell_env, packing.offsets, grid.is_rebuildable)
        made._packing, made._status = packing, own_status
        if is_readable(device):
            made.check_capacity()
        return made

    def cell_members(self) -> Any:
        return self._members

    # ---- Rebuilding

    def _require_rebuildable(self) -> None:
        if self.is_fixed:
            raise RuntimeError("this Nanogrid was not constructed in rebuildable mode")

    def rebuild(
        self,
        points: array,
        point_envs: array | None = None,
        *,
        status: array | None = None,
        point_mask: array | None = None,
    ) -> array | None:
        """Replaces the cells by those of the points, and numbers the nodes of all spaces anew.

        `status` gets the flags of `Volume.rebuild`, and is returned. Without it, see `check_capacity`.
        """
        self._require_rebuildable()
        flags = self._status if status is None else status
        if point_envs is None and self._env_count > 1:
            raise ValueError("point_envs is required to rebuild several environments")
        if point_envs is None:
            self.cell_grid.rebuild(points, flags, point_mask)
        else:
            packed = PackedPoints(self._packing, self._lattice, points, point_envs, point_mask)
            self.cell_grid.rebuild(packed.voxels, flags, packed.kept)
            packed.label_cells(self.cell_grid, out=self.cell_env)
            packed.report(flags)
        self.rebuild_topology_from_cells()
        if status is None and is_readable(self.device):
            self.check_capacity()
        return status

    def rebuild_topology_from_cells(self) -> None:
        """Follows a `cell_grid` that has been rebuilt."""
        self._require_rebuildable()
        self.rebuild_count += 1
        self.cell_grid.get_voxels(self._cell_ijk)
        for marked in self._marks.values():
            marked.rebuild()
        for nodes in self._nodes.values():
            nodes.number(self._cells, self.vertex_grid)
        self._sides = None
        self._is_in_graph |= self.device.is_capturing

    def check_capacity(self) -> None:
        """Waits for the device, and raises if the last build that was given no `status` left out points.

        On the CPU and outside of a capture, builds do this themselves.
        """
        flags = int(self._status.numpy()[0])
        if flags & ~Volume.REBUILD_INVALID_INPUT:
            raise RuntimeError(
                f"the points need more room than the volume has: {self.cell_grid.get_rebuild_info()}"
            )
        if flags:
            raise ValueError("a point is not finite, is too far away, or has no valid environment")

    def _current_sides(self) -> VoxelSides:
        if self._is_in_graph:  # which may have run since the last call
            self._sides = None
        return super()._current_sides()

    # ---- Edges and faces

    def _middles(self, name: str, points: Any) -> Volume:
        if name not in self._marks:
            self._marks[name] = MarkedVoxels(self.cell_grid, self._cells, points, scale=2)
        return self._marks[name].grid

    @property
    def edge_grid(self) -> Volume:
        """An index volume with a voxel for each edge, at the sum of its ends' voxels in `vertex_grid`."""
        return self._middles("edges", EDGES)

    _edge_grid = edge_grid

    @property
    def face_grid(self) -> Volume:
        """The same for each face, and two of its opposite corners."""
        return self._middles("faces", FACES)

    def edge_count(self) -> int:
        return self._nodes_at(EDGES).count
