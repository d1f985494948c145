"""Meshes of triangles, quadrilaterals, tetrahedra and hexahedra, which differ only in their
reference cell.
"""

from __future__ import annotations

import functools
from typing import Any

from weft import _core
from weft._arrays.array import array
from weft._errors import MismatchError
from weft._runtime import DeviceLike
from weft._types.classes import vector
from weft.fem._indices import ListView, NodeTableView, Numbering
from weft.fem._reference import Element
from weft.fem._shapes import ShapeFunction, make_element_shape_function
from weft.fem._types import scalar_of
from weft.fem._views import View, method, view, wp
from weft.fem.geometry._base import Geometry
from weft.fem.geometry._environments import check_apart, check_cell_env, checked_env_count
from weft.fem.geometry._tree import TreeCellsView, TreeGeometry


@functools.cache
def _corner_of_node(shape: ShapeFunction) -> Any:
    """For the linear basis, whose nodes are the corners in another order."""
    corners = vector(shape.NODES_PER_ELEMENT, wp.int32)(*shape.nodes["ties"].argmax(axis=1).tolist())

    def corner_of_node(k: int) -> Any:
        return corners[k]

    return method(corner_of_node)


class MeshCellsView(TreeCellsView):
    """Fields: `reference`, the linear `shape`, `cell_vertices`, `positions`, those of the tree, and with
    several environments `cell_env`.
    """

    @method
    def environment(self, cell: int) -> Any:
        return self.cell_env[cell] if self.has_environments else 0

    @method
    def vertex(self, cell: int, k: int) -> Any:
        return self.positions[self.cell_vertices[cell, self.corner_of_node(k)]]

    @method
    def position(self, s: Any) -> Any:
        weights = self.shape.values(self.reference.point(s))
        x = weights[0, 0] * self.vertex(s.element_index, 0)
        for k in range(1, len(weights)):
            x += weights[k, 0] * self.vertex(s.element_index, k)
        return x

    @method
    def jacobian(self, s: Any) -> Any:
        """The slopes sum to zero, so vertices can be taken from the first, which keeps digits far from the
        origin.
        """
        slopes, first = self.shape.slopes(self.reference.point(s)), self.vertex(s.element_index, 0)
        jacobian = wp.outer(self.vertex(s.element_index, 1) - first, slopes[1])
        for k in range(2, len(slopes)):
            jacobian += wp.outer(self.vertex(s.element_index, k) - first, slopes[k])
        return jacobian


class SideTableView(View):
    """Fields: `sides`, as `weft_fem_sides` has them."""

    @method
    def cell(self, side: int, which: int) -> Any:
        return self.sides[side][which]

    @method
    def frame(self, reference: Any, side: int, which: int) -> Any:
        return reference.frame(self.sides[side][2 + which])


class Mesh(TreeGeometry):
    """The base of meshes. `positions` may be changed, or replaced by a like array, and may have a
    gradient.
    """

    _CELL: Element
    _DIMENSION: int

    def __init__(
        self,
        cell_vertices: array,
        positions: array,
        build_bvh: bool,
        cell_env: array | None,
        env_count: int | None,
    ) -> None:
        if not isinstance(cell_vertices, array) or not isinstance(positions, array):
            raise TypeError("expected arrays as the vertex indices and the positions of a mesh")
        if positions.ndim != 1 or getattr(positions.dtype, "_shape_", None) != (self._DIMENSION,):
            raise TypeError(f"expected a list of vectors of length {self._DIMENSION} as positions")
        if cell_vertices.device != positions.device:
            raise MismatchError(
                f"the indices are on {cell_vertices.device}, but the positions on {positions.device}"
            )
        super().__init__(self._CELL, self._DIMENSION, scalar_of(positions.dtype))
        self.cell_vertices, self.positions, self.device = (
            cell_vertices.contiguous(),
            positions,
            positions.device,
        )
        self._layout = positions.shape, positions.dtype, positions.device
        self._shape = make_element_shape_function(self._CELL, 1, scalar_type=self.scalar_type)
        sides, boundary, self._crowded_side = _core.fem_find_sides(**self._description())
        self._sides, self._boundary = view(SideTableView, {}, sides=sides), view(ListView, {}, items=boundary)
        self._set_environments(cell_env, env_count)
        try:
            self.check_cells()
        except ValueError:
            if positions.numpy().any():  # positions that are all zero are yet to be filled in
                raise
        if build_bvh:
            self.build_bvh()

    def _set_environments(self, cell_env: array | None, env_count: int | None) -> None:
        if (cell_env is None) != (env_count is None) and (cell_env is not None or env_count != 1):
            raise ValueError("expected both cell_env and env_count, or neither")
        if cell_env is not None and env_count is not None:
            self._env_count, self.cell_env = checked_env_count(env_count), cell_env
            check_cell_env(cell_env, self._env_count, self.cell_count(), self.device)
            check_apart(self.cell_vertices, cell_env)

    def _description(self) -> dict[str, Any]:
        cell = self._CELL.prototype.code
        return {"cell": cell, "cell_vertices": self.cell_vertices, "vertex_count": self.vertex_count()}

    def cell_count(self) -> int:
        return len(self.cell_vertices)

    def vertex_count(self) -> int:
        return self._layout[0][0]

    def edge_count(self) -> int:
        return _core.fem_count_entities(**self._description(), dimension=1)

    def side_count(self) -> int:
        return len(self._sides.sides)

    def boundary_side_count(self) -> int:
        return len(self._boundary.items)

    def cell_arg_value(self, device: DeviceLike) -> Any:
        self.pick_device(device)
        if (self.positions.shape, self.positions.dtype, self.positions.device) != self._layout:
            raise MismatchError("the positions of a mesh must keep their number, their type and their device")
        constants = {
            "is_affine": self._CELL.prototype.is_simplex,
            "corner_of_node": _corner_of_node(self._shape),
        }
        return self._view(
            MeshCellsView,
            constants | self.environment_constants(),
            reference=self._reference,
            shape=self._shape.view,
            cell_vertices=self.cell_vertices,
            positions=self.positions,
            **self._tree_fields,
            **({"cell_env": self.cell_env} if self._env_count > 1 else {}),
        )

    def side_topology(self, device: DeviceLike) -> Any:
        return self._sides

    def side_index_arg_value(self, device: DeviceLike) -> Any:
        return self._boundary

    def check_sides(self) -> None:
        if self._crowded_side >= 0:
            cells = self._sides.sides.numpy()[self._crowded_side, :2].tolist()
            raise ValueError(
                f"the side between the cells {cells} has a third cell, so it has no inner and outer one"
            )

    def number_nodes(self, shape: ShapeFunction) -> Numbering:
        table, count, signs = _core.fem_number_nodes(**(shape.description | self._description()))
        return Numbering(
            count, view(NodeTableView, {"per_cell": shape.NODES_PER_ELEMENT}, table=table), signs
        )

    def has_cells_of(self, other: Geometry) -> bool:
        base = other.base
        if not isinstance(base, Mesh) or base._CELL is not self._CELL:
            return False
        own, others = self.cell_vertices, base.cell_vertices
        return (own.ptr, own.shape) == (others.ptr, others.shape)


class _Trimesh(Mesh):
    _CELL = Element.TRIANGLE

    def __init__(
        self,
        tri_vertex_indices: array,
        positions: array,
        build_bvh: bool = False,
        temporary_store: Any = None,
        cell_env: array | None = None,
        env_count: int | None = None,
    ) -> None:
        super().__init__(tri_vertex_indices, positions, build_bvh, cell_env, env_count)
        self.tri_vertex_indices = self.cell_vertices


class _Quadmesh(Mesh):
    _CELL = Element.SQUARE

    def __init__(
        self,
        quad_vertex_indices: array,
        positions: array,
        build_bvh: bool = False,
        temporary_store: Any = None,
        cell_env: array | None = None,
        env_count: int | None = None,
    ) -> None:
        super().__init__(quad_vertex_indices, positions, build_bvh, cell_env, env_count)
        self.quad_vertex_indices = self.cell_vertices


class Trimesh2D(_Trimesh):
    """Triangles in the plane."""

    _DIMENSION = 2


class Trimesh3D(_Trimesh):
    """A surface of triangles."""

    _DIMENSION = 3


class Quadmesh2D(_Quadmesh):
    """Quadrilaterals in the plane, each with its vertices in order around it."""

    _DIMENSION = 2


class Quadmesh3D(_Quadmesh):
    """A surface of quadrilaterals, each with its vertices in order around it."""

    _DIMENSION = 3


class Tetmesh(Mesh):
    """Tetrahedra."""

    _CELL, _DIMENSION = Element.TETRAHEDRON, 3

    def __init__(
        self,
        tet_vertex_indices: array,
        positions: array,
        build_bvh: bool = False,
        temporary_store: Any = None,
        cell_env: array | None = None,
        env_count: int | None = None,
    ) -> None:
        super().__init__(tet_vertex_indices, positions, build_bvh, cell_env, env_count)
        self.tet_vertex_indices = self.cell_vertices


class Hexmesh(Mesh):
    """Hexahedra, each with its vertices in order around one face, and then around the opposite one.

    `assume_parallelepiped_cells` is a hint that has no effect.
    """

    _CELL, _DIMENSION = Element.CUBE, 3

    def __init__(
        self,
        hex_vertex_indices: array,
        positions: array,
        assume_parallelepiped_cells: bool = False,
        build_bvh: bool = False,
        temporary_store: Any = None,
        cell_env: array | None = None,
        env_count: int | None = None,
    ) -> None:
        super().__init__(hex_vertex_indices, positions, build_bvh, cell_env, env_count)
        self.hex_vertex_indices = self.cell_vertices
