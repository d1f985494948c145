"""What the geometries over a sparse volume share. Their cells are cubes of a lattice.

The cube with the origin (i, j, k) and the *level* n spans 2^n voxels along each axis. Several environments
lie side by side in one volume, each moved by its offset.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from weft import _core
from weft._arrays.array import array
from weft._errors import MismatchError
from weft._geometry.volume import Volume
from weft._language.function import func
from weft._runtime import DeviceLike
from weft._types.classes import class_of, matrix, vector
from weft._types.handles import require_type
from weft.fem._indices import NodeTableView, Numbering, unravel
from weft.fem._reference import Element
from weft.fem._shapes import ShapeFunction
from weft.fem._views import View, method, view, wp
from weft.fem.geometry._base import Geometry
from weft.fem.geometry._elements import CellsView
from weft.fem.geometry._environments import check_apart, check_cell_env, checked_env_count
from weft.fem.geometry._lookup import passes
from weft.fem.geometry._voxel_nodes import CORNERS, MarkedVoxels, VoxelNodes
from weft.fem.geometry._voxel_sides import VoxelSides

# Look-ups find nothing at coordinates beyond this, so that sums of two stay within int32.
FARTHEST_VOXEL = 2**29
# A look-up reaches this part of a voxel at least.
_LEAST_REACH = 0.5


class LatticeView(View):
    """Fields: a volume's `axes`, their `inverse`, and its `translation`."""

    @method
    def place(self, x: Any) -> Any:
        """The coordinates in which the voxel (i, j, k) spans from i to i + 1, and so on."""
        return self.inverse @ (type(self.translation)(x) - self.translation) + type(self.translation)(0.5)

    @method
    def position(self, place: Any) -> Any:
        return self.axes @ (place - type(place)(0.5)) + self.translation


def transform_of(grid: Volume) -> tuple[Any, Any]:
    """The axes and the translation of a volume, in float64."""
    return np.array(grid._info["transform"]), np.array(grid._info["translation"])


def lattice_view(axes: Any, translation: Any, scalar_type: Any) -> Any:
    scalar = class_of(require_type(scalar_type))
    square = matrix((3, 3), scalar)
    return view(
        LatticeView,
        {},
        axes=square(*axes.ravel().tolist()),
        inverse=square(*np.linalg.inv(axes).ravel().tolist()),
        translation=vector(3, scalar)(*translation.tolist()),
    )


@method
def voxel_at(place: Any) -> Any:
    return wp.vec3i(int(wp.floor(place[0])), int(wp.floor(place[1])), int(wp.floor(place[2])))


@method
def is_in_range(place: Any) -> Any:
    """False for NaN too."""
    return wp.length(place) < place.dtype(FARTHEST_VOXEL)


@method
def cube_origin(voxel: Any, level: int) -> Any:
    """That of the cube of a level which has the voxel."""
    return wp.vec3i(voxel[0] >> level, voxel[1] >> level, voxel[2] >> level) * (1 << level)


class VoxelCellsView(CellsView):
    """Fields: `reference`, `lattice`, `cell_grid`, `cell_ijk`, `cell_env`, `env_offsets`, `least_reach`.

    The first three methods are for cells that all have the level 0.
    """

    is_affine = True

    @method
    def level(self, cell: int) -> Any:
        return 0

    @method
    def cell_over(self, voxel: Any) -> Any:
        """The cell that has a voxel, or -1."""
        return self.cell_from(voxel)

    @method
    def is_split(self, voxel: Any, level: int) -> Any:
        """Whether there are smaller cells in the cube of a level which has the voxel."""
        return False

    @method
    def cell_from(self, origin: Any) -> Any:
        cell = wp.volume_lookup_index(self.cell_grid, origin[0], origin[1], origin[2])
        return wp.where(cell < len(self.cell_ijk), cell, -1)

    @method
    def cell_count(self) -> Any:
        return wp.min(wp.volume_voxel_count(self.cell_grid), len(self.cell_ijk))

    @method
    def is_present(self, cell: int) -> Any:
        return cell < self.cell_count()

    @method
    def environment(self, cell: int) -> Any:
        return self.cell_env[cell] if self.has_environments else 0

    @method
    def is_in(self, cell: int, environment: int) -> Any:
        return cell >= 0 and self.environment(cell) == environment

    @method
    def size(self, cell: int) -> Any:
        return self.reference.scalar(1 << self.level(cell))

    @method
    def corner(self, cell: int) -> Any:
        return self.reference.Point(self.cell_ijk[cell] - self.env_offsets[self.environment(cell)])

    @method
    def position(self, s: Any) -> Any:
        cell = s.element_index
        return self.lattice.position(self.corner(cell) + self.size(cell) * s.element_coords)

    @method
    def jacobian(self, s: Any) -> Any:
        return self.lattice.axes * self.size(s.element_index)

    @method
    def to_world(self, s: Any, slopes: Any) -> Any:
        return wp.transpose(self.lattice.inverse / self.size(s.element_index)) @ slopes

    @method
    def coordinates(self, element: int, x: Any) -> Any:
        return (self.lattice.place(x) - self.corner(element)) / self.size(element)

    @method
    def closest_point(self, element: int, x: Any) -> Any:
        point = self.coordinates(element, x)
        jacobian = self.lattice.axes * self.size(element)
        if self.is_sheared:
            kept = self.reference.nearest(jacobian, point, type(point)())
        else:
            kept = self.reference.clamp(point)
        return kept, wp.length_sq(jacobian @ (point - kept))

    @method
    def find(self, x: Any, max_dist: Any, environment: int, accepts: Any) -> Any:
        own, place = environment if self.has_environments else 0, self.lattice.place(x)
        if own < 0 or own >= len(self.env_offsets) or not is_in_range(place):
            return -1
        home = self.cell_over(voxel_at(place) + self.env_offsets[own])
        if self.is_in(home, own) and passes(accepts, home):
            return home
        return self.find_within(x, wp.max(max_dist, self.least_reach), own, accepts)

    @func
    def find_within(self, x: Any, limit: Any, environment: int, accepts: Any) -> Any:
        """Searches ever larger boxes, or all cells once those are fewer than a box has voxels."""
        place, inverse = self.lattice.place(x), self.lattice.inverse
        scales = type(place)(wp.length(inverse[0]), wp.length(inverse[1]), wp.length(inverse[2]))
        best, least, radius = int(-1), type(limit)(wp.inf), self.least_reach
        while True:
            widths = 2.0 * radius * scales + type(place)(1)
            takes_all = not widths[0] * widths[1] * widths[2] < type(limit)(self.cell_count())
            low = voxel_at(place - radius * scales)
            shape = voxel_at(place + radius * scales) - low + wp.vec3i(1)
            for i in range(wp.where(takes_all, self.cell_count(), shape[0] * shape[1] * shape[2])):
                cell = i
                if not takes_all:
                    cell = self.cell_over(low + unravel(i, shape) + self.env_offsets[environment])
                if self.is_in(cell, environment) and passes(accepts, cell):
                    distance = wp.sqrt(self.closest_point(cell, x)[1])
                    if distance < least or (distance == least and cell < best):
                        best, least = cell, distance
            if takes_all or least <= radius or not radius < limit:
                break
            radius = wp.min(2.0 * radius, limit)
        return wp.where(least <= limit * (1.0 + 16.0 * self.reference.epsilon), best, -1)


def offsets_array(env_offsets: Any, device: Any) -> array:
    offsets = env_offsets
    if not isinstance(offsets, array):
        offsets = array(np.asarray(offsets), dtype=wp.vec3i, device=device)
    if offsets.dtype is not wp.vec3i or offsets.ndim != 1:
        raise ValueError("expected a wp.vec3i for each environment as env_offsets")
    if offsets.device != device:
        raise MismatchError(f"env_offsets is on {offsets.device}, but the cells are on {device}")
    checked: array = offsets
    return checked


def _count_voxels(grid: Volume) -> int:
    """Those that it has now."""
    if not grid.is_rebuildable:
        return grid.get_voxel_count()
    counts = grid.get_active_stats()
    return counts.voxel_count if grid.get_rebuild_info().kind == "voxels" else 512 * counts.leaf_node_count


class VoxelGeometry(Geometry):
    """The base of geometries that have a cell for each voxel of `cell_grid`."""

    _CELLS: type = VoxelCellsView
    cell_env: array

    def __init__(
        self, grid: Volume, scalar_type: Any, cell_env: array | None, env_offsets: Any, is_fixed: bool = True
    ) -> None:
        if not isinstance(grid, Volume):
            raise TypeError(f"expected a Volume, but found {type(grid).__name__}")
        super().__init__(Element.CUBE, 3, class_of(require_type(scalar_type)))
        self.cell_grid, self.device, self.is_fixed = grid, grid.device, is_fixed
        room = _core.zeros(grid.get_voxel_count(), dtype=wp.vec3i, device=self.device)
        count = _count_voxels(grid) if is_fixed else len(room)
        self._cell_ijk = grid.get_voxels(room)[:count]

        if env_offsets is None:
            env_offsets = _core.zeros(1, dtype=wp.vec3i, device=self.device)
        self.env_offsets = offsets_array(env_offsets, self.device)
        self._env_count = checked_env_count(len(self.env_offsets))
        if cell_env is not None:
            check_cell_env(cell_env, self._env_count, count, self.device)
        elif self._env_count > 1:
            raise ValueError("expected cell_env, since env_offsets has several environments")
        self.cell_env = (
            _core.zeros(count, dtype=wp.int32, device=self.device) if cell_env is None else cell_env
        )

        axes, translation = transform_of(grid)
        self._lattice = lattice_view(axes, translation, self.scalar_type)
        self.transform = self._lattice.axes
        lengths = np.linalg.norm(axes, axis=0)
        self._is_sheared = not np.allclose((axes / lengths).T @ (axes / lengths), np.eye(3), atol=1.0e-6)
        self._least_reach = self.scalar_type(_LEAST_REACH * lengths.min())
        self._nodes: dict[bytes, VoxelNodes] = {}
        self._sides: VoxelSides | None = None

    def _level_fields(self) -> dict[str, Any]:
        return {}

    def cell_arg_value(self, device: DeviceLike) -> Any:
        self.pick_device(device)
        return self._cells

    @functools.cached_property
    def _cells(self) -> Any:
        return view(
            self._CELLS,
            {"is_sheared": self._is_sheared, "is_fixed": self.is_fixed, **self.environment_constants()},
            reference=self._reference,
            lattice=self._lattice,
            cell_grid=wp.uint64(self.cell_grid.id),
            cell_ijk=self._cell_ijk,
            cell_env=self.cell_env,
            env_offsets=self.env_offsets,
            least_reach=self._least_reach,
            **self._level_fields(),
        )

    def cell_count(self) -> int:
        return len(self._cell_ijk)

    # ---- Nodes

    @functools.cached_property
    def _vertices(self) -> MarkedVoxels:
        return MarkedVoxels(self.cell_grid, self._cells, CORNERS, scale=1)

    @property
    def vertex_grid(self) -> Volume:
        """An index volume that numbers the vertices. Voxel (i, j, k) is the lowest vertex of that cell."""
        return self._vertices.grid

    @property
    def _node_ijk(self) -> array:
        return self._vertices.voxels

    def vertex_count(self) -> int:
        return len(self._node_ijk)

    def _nodes_at(self, points: Any) -> VoxelNodes:
        key = points.tobytes()
        nodes = self._nodes.get(key) or VoxelNodes(points, self.cell_count(), self.device)
        if key not in self._nodes or not self.is_fixed:
            nodes.number(self._cells, self.vertex_grid)
            if self.is_fixed and self._env_count > 1:
                check_apart(nodes.table, self.cell_env)
        self._nodes[key] = nodes
        return nodes

    def number_nodes(self, shape: ShapeFunction) -> Numbering:
        nodes = self._nodes_at(shape.nodes["point"])
        return Numbering(
            nodes.count, view(NodeTableView, {"per_cell": shape.NODES_PER_ELEMENT}, table=nodes.table)
        )

    # ---- Sides

    def _current_sides(self) -> VoxelSides:
        if self.device.is_capturing and (self._sides is None or not self.is_fixed):
            raise RuntimeError(
                f"a capture cannot count the sides of a {type(self).__name__}: call side_count() before it, "
                "or if the grid is rebuildable, give partitions max_side_count=0"
            )
        if self._sides is None:
            self._sides = VoxelSides(self._cells)
        return self._sides

    def side_count(self) -> int:
        return len(self._current_sides().topology.sides)

    def boundary_side_count(self) -> int:
        return len(self._current_sides().boundary)

    def side_topology(self, device: DeviceLike) -> Any:
        return self._current_sides().topology

    def side_index_arg_value(self, device: DeviceLike) -> Any:
        return self._current_sides().boundary.view()
