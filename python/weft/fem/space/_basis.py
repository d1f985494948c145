"""Basis spaces: a function for each node of a topology."""

from __future__ import annotations

from typing import Any

from weft import _core
from weft._arrays.array import array
from weft._runtime import DeviceLike
from weft._types.classes import vector
from weft.fem._shapes import ElementBasis, ShapeFunction, make_element_shape_function
from weft.fem._types import flatten, restore
from weft.fem._views import View, ViewCache, method, run, wp
from weft.fem.geometry._base import Geometry
from weft.fem.polynomial import Polynomial
from weft.fem.space._plotting import PLOT_METHODS, plot_methods
from weft.fem.space._topology import SpaceTopology, make_element_based_space_topology


class ShapeBasisView(View):
    """Fields: `topology`, `shape`, and the table of its `nodes`. Any basis has the first, and these
    methods.
    """

    @method
    def values(self, cells: Any, s: Any) -> Any:
        """A row for each of the `per_cell` nodes of the sample's cell."""
        return self.shape.values(cells.reference.point(s))

    @method
    def slopes(self, cells: Any, s: Any) -> Any:
        """The derivatives of those by the reference coordinates."""
        return self.shape.slopes(cells.reference.point(s))

    @method
    def node_sample(self, cells: Any, cell: int, k: int, on_side: bool) -> Any:
        """The sample at a node, with its weight in a nodal rule on the cell or on a side."""
        row = self.nodes[k]
        s = cells.reference.sample(cell, row[: cells.reference.dimension])
        s.qp_weight = wp.where(on_side, row[4], row[3])
        return s


class VectorBasisView(ShapeBasisView):
    """If it `has_signs`, it also has the field `signs`."""

    @method
    def sign(self, cells: Any, cell: int, k: int) -> Any:
        return cells.reference.scalar(self.signs[cell, k] if self.has_signs else 1)

    @method
    def values(self, cells: Any, s: Any) -> Any:
        values = self.shape.values(cells.reference.point(s))
        for k in range(len(values)):
            values[k] = values[k] * self.sign(cells, s.element_index, k)
        return values

    @method
    def slopes(self, cells: Any, s: Any) -> Any:
        """A node's row has the derivatives of each component in turn."""
        size = cells.reference.dimension
        rows = wp.matrix(shape=(self.topology.per_cell, size * size), dtype=cells.reference.scalar)
        rows = restore(flatten(self.shape.slopes(cells.reference.point(s))), rows)
        for k in range(len(rows)):
            rows[k] = rows[k] * self.sign(cells, s.element_index, k)
        return rows

    @method
    def as_gradient(self, cells: Any, row: Any) -> Any:
        """Such a row as a matrix."""
        size = cells.reference.dimension
        return restore(row, wp.matrix(shape=(size, size), dtype=row.dtype))

    @method
    def direction(self, cells: Any, cell: int, k: int) -> Any:
        """The dot product of a vector of the reference cell with this is the node's dof."""
        return self.nodes[k][5 : 5 + cells.reference.dimension] * self.sign(cells, cell, k)


def _place_nodes(cells: Any, basis: Any, positions: Any) -> None:
    cell, k = wp.tid()
    node = basis.topology.node(cell, k)
    if node >= 0:
        positions[node] = cells.position(basis.node_sample(cells, cell, k, False))


class BasisSpace:
    """The base of bases."""

    ORDER: int  # the degree that quadratures assume
    value = ShapeFunction.Value.Scalar
    moves_node_samples = False  # whether a cell can have nodes that lie in another

    def __init__(self, topology: SpaceTopology) -> None:
        self.topology, self.geometry = topology, topology.geometry
        self._view = ViewCache()

    def basis_arg_value(self, device: DeviceLike) -> Any:
        """The basis, as a kernel takes it."""
        raise NotImplementedError

    @property
    def name(self) -> str:
        return f"{self.topology.name}_{id(type(self.basis_arg_value(self.geometry.device))):x}"

    def check_nodal_rule(self, use: str) -> None:
        """Raises unless the nodes can be the points of a quadrature."""

    def checked_positions(self, out: array | None, device: DeviceLike = None) -> array:
        """`out`, or else zeros, to take the position of each node."""
        geometry, count = self.geometry, self.topology.node_count()
        dtype = vector(geometry.dimension, geometry.scalar_type)
        if out is None:
            return _core.zeros(count, dtype=dtype, device=geometry.pick_device(device))
        if out.shape != (count,) or out.dtype is not dtype:
            raise ValueError(
                f"expected {count} vectors of the geometry's type as out, but found the shape {out.shape}"
            )
        return out

    def node_positions(self, out: array | None = None) -> array:
        """The position of each node. That of a vertex which no cell has is left as it is, or zero."""
        geometry, out = self.geometry, self.checked_positions(out)
        cells, basis = geometry.cell_arg_value(out.device), self.basis_arg_value(out.device)
        dim = geometry.cell_count(), self.topology.MAX_NODES_PER_ELEMENT
        run(_place_nodes, dim, cells, basis, out, device=out.device)
        return out


class ShapeBasisSpace(BasisSpace):
    """The basis that has one shape function in every cell.

    For plots, it has those of these methods that fit it. `node_grid()` gives an array of the nodes'
    coordinates along each axis of a grid. `node_triangulation()`, `node_tets()` and `node_hexes()` give a row
    of nodes for each piece of a cell, and `vtk_cells()` gives such pieces as VTK's cells and types.
    """

    def __init__(self, topology: SpaceTopology, shape: ShapeFunction) -> None:
        super().__init__(topology)
        fits = (
            shape.element is self.geometry.reference_cell() and shape.scalar_type is self.geometry.scalar_type
        )
        if not fits or shape.NODES_PER_ELEMENT != topology.MAX_NODES_PER_ELEMENT:
            raise ValueError(f"{shape.name} has another cell, precision or number of nodes than the topology")
        self.shape, self.ORDER, self.value = shape, shape.ORDER, shape.value

    def __getattr__(self, name: str) -> Any:
        if name in PLOT_METHODS and (found := plot_methods(self).get(name)):
            return found
        raise AttributeError(f"this basis has no attribute '{name}'")

    def basis_arg_value(self, device: DeviceLike) -> Any:
        device = self.geometry.pick_device(device)
        topology, nodes = self.topology.topo_arg_value(device), self.shape.node_table.on(device)
        fields = {"topology": topology, "shape": self.shape.view, "nodes": nodes}
        if self.value is ShapeFunction.Value.Scalar:
            return self._view(ShapeBasisView, {}, **fields)
        if (signs := self.topology.signs()) is not None:
            fields["signs"] = signs
        return self._view(VectorBasisView, {"has_signs": signs is not None}, **fields)


def make_polynomial_basis_space(
    geo: Geometry,
    degree: int = 1,
    element_basis: ElementBasis | None = None,
    discontinuous: bool = False,
    family: Polynomial | None = None,
) -> BasisSpace:
    """A basis of polynomials in each cell, by default Lagrange's. `family` spaces the nodes of a square or
    cube.
    """
    shape = make_element_shape_function(geo.reference_cell(), degree, element_basis, family, geo.scalar_type)
    return ShapeBasisSpace(make_element_based_space_topology(geo, shape, discontinuous), shape)
