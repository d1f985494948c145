"""Topologies: which nodes each cell has."""

from __future__ import annotations

from typing import Any

from weft._arrays.array import array
from weft._runtime import DeviceLike
from weft.fem._domains import Cells, GeometryDomain
from weft.fem._indices import EVERYTHING, NodesView, Numbering, index_array
from weft.fem._shapes import ShapeFunction
from weft.fem._views import Operator, View, method, run, view, wp
from weft.fem.geometry._base import Geometry


class _OwnNodesView(NodesView):
    @method
    def node(self, cell: int, k: int) -> Any:
        return cell * self.per_cell + k


class SlotsView(View):
    """The nodes of a domain's elements. Fields: `domain`, `topology`, and the `members` of a space partition.

    An element has `per_element` *slots*: those of its cell's nodes, and on a side then those of its outer
    cell's.
    """

    @method
    def cell(self, element: int, slot: int) -> Any:
        return self.domain.geometry.cell_of(element, slot // self.topology.per_cell)

    @method
    def node(self, element: int, slot: int) -> Any:
        """Its index in the partition, or -1."""
        if element < 0:
            return -1
        return self.members.rank(self.topology.node(self.cell(element, slot), slot % self.topology.per_cell))


def _list_nodes(slots: Any, nodes: Any) -> None:
    i, slot = wp.tid()
    nodes[i, slot] = slots.node(slots.domain.element_index(i), slot)


class SpaceTopology:
    """The numbers of the nodes of each cell of a geometry."""

    element_node_index = Operator("node")  # for kernels that take `topo_arg_value`

    def __init__(self, geometry: Geometry, max_nodes_per_element: int) -> None:
        self.geometry, self.MAX_NODES_PER_ELEMENT = geometry, max_nodes_per_element
        self.is_fixed = geometry.is_fixed  # whether the numbers stay for life

    def node_count(self) -> int:
        raise NotImplementedError

    def topo_arg_value(self, device: DeviceLike) -> Any:
        """The numbering, as a kernel takes it."""
        raise NotImplementedError

    def signs(self) -> array | None:
        """For a basis of vectors, the factor on each function of each cell; or None if all are 1."""
        return None

    def has_nodes_of(self, other: SpaceTopology) -> bool:
        """Whether the two give each cell the same nodes."""
        return self is other

    @property
    def name(self) -> str:
        return f"{self.geometry.name}_{id(self.TopologyArg):x}"

    @property
    def TopologyArg(self) -> Any:
        return type(self.topo_arg_value(self.geometry.device))

    def slots(self, domain: GeometryDomain, members: Any, device: DeviceLike) -> Any:
        constants = {"per_element": domain.cells_per_element * self.MAX_NODES_PER_ELEMENT}
        topology = self.topo_arg_value(device)
        return view(SlotsView, constants, domain=domain.view(device), topology=topology, members=members)

    def list_nodes(
        self, domain: GeometryDomain, members: Any, device: DeviceLike, out: array | None = None
    ) -> array:
        """The node in each slot of each element, in `out` if that fits."""
        slots = self.slots(domain, members, device)
        nodes = index_array((domain.element_count(), slots.per_element), device, out)
        run(_list_nodes, nodes.shape, slots, nodes, device=device)
        return nodes

    def element_node_indices(self, out: array | None = None) -> array:
        """A row of nodes for each cell."""
        shape = self.geometry.cell_count(), self.MAX_NODES_PER_ELEMENT
        if out is not None and (out.shape != shape or out.dtype is not wp.int32):
            raise ValueError(f"expected int32 of shape {shape} as out, but found the shape {out.shape}")
        device = self.geometry.pick_device(None if out is None else out.device)
        return self.list_nodes(Cells(self.geometry), EVERYTHING, device, out)


class ShapeTopology(SpaceTopology):
    """The nodes of a shape function in each cell, which neighbours share unless it is `discontinuous`."""

    def __init__(self, geometry: Geometry, shape: ShapeFunction, discontinuous: bool) -> None:
        super().__init__(geometry, shape.NODES_PER_ELEMENT)
        self.shape, self.discontinuous = shape, discontinuous
        self.rebuild()

    def rebuild(self) -> None:
        """Numbers the nodes of the cells that the geometry has now."""
        if not self.discontinuous:
            self._numbering = self.geometry.number_nodes(self.shape)
            return
        count = self.geometry.cell_count() * self.MAX_NODES_PER_ELEMENT
        if count >= 2**31 - 1:
            raise ValueError("the space has 2^31 nodes or more")
        self._numbering = Numbering(count, view(_OwnNodesView, {"per_cell": self.MAX_NODES_PER_ELEMENT}))

    def node_count(self) -> int:
        return self._numbering.node_count

    def topo_arg_value(self, device: DeviceLike) -> Any:
        return self._numbering.view

    def signs(self) -> array | None:
        return self._numbering.signs

    def has_nodes_of(self, other: SpaceTopology) -> bool:
        return (
            isinstance(other, ShapeTopology)
            and self.discontinuous == other.discontinuous
            and self.node_count() == other.node_count()
            and self.shape.nodes["ties"].tobytes() == other.shape.nodes["ties"].tobytes()
            and self.geometry.has_cells_of(other.geometry)
        )


def make_element_based_space_topology(
    geo: Geometry, shape: ShapeFunction, discontinuous: bool = False
) -> SpaceTopology:
    """Numbers the nodes that a shape function puts in each cell. One that has no nodes on the sides of a
    cell is always discontinuous.
    """
    if shape.element is not geo.reference_cell():
        raise ValueError(
            f"expected shape functions on a {geo.reference_cell().name}, but found a {shape.element.name}"
        )
    discontinuous = bool(discontinuous) or not shape.can_share_nodes
    return ShapeTopology(geo, shape, discontinuous)
