"""The nodes that the cells of a partition touch, and the elements of a domain that touch each node."""

from __future__ import annotations

from typing import Any

import numpy as np

from weft import _core
from weft._arrays.array import array
from weft._errors import MismatchError
from weft._runtime import DeviceLike
from weft.fem._domains import Cells, FrontierSides, GeometryDomain
from weft.fem._indices import EVERYTHING, Selection, index_array
from weft.fem._types import NULL_NODE_INDEX
from weft.fem._views import View, method, run, view, wp
from weft.fem.geometry._partition import GeometryPartition
from weft.fem.space._topology import SpaceTopology

# The kinds of node in a partition, in their order: on its own cells alone, on a neighbour too, and on that
# alone.
_INTERIOR, _FRONTIER, _HALO = range(3)


class SpacePartition:
    """All nodes of a topology; a subclass has some of them."""

    is_whole = True

    def __init__(self, space_topology: SpaceTopology, geo_partition: GeometryPartition) -> None:
        self.space_topology, self.geo_partition = space_topology, geo_partition

    @staticmethod
    @method
    def partition_node_index(args: Any, space_node_index: int) -> Any:
        """For kernels that take `partition_arg_value`."""
        rank = args.rank(space_node_index)
        return wp.where(rank < 0, NULL_NODE_INDEX, rank)

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def PartitionArg(self) -> Any:
        return type(self.partition_arg_value(None))

    def node_count(self) -> int:
        return self.space_topology.node_count()

    def owned_node_count(self) -> int:
        """The number of nodes on its own cells, which come before those of the halo."""
        return self.node_count()

    def interior_node_count(self) -> int:
        """The number of nodes that no cell across the frontier has, which come first."""
        return self.node_count()

    def space_node_indices(self) -> array:
        """The index in the space of each of its nodes."""
        device = self.space_topology.geometry.pick_device(None)
        return array(np.arange(self.node_count()), dtype=wp.int32, device=device)

    def partition_arg_value(self, device: DeviceLike) -> Any:
        """The nodes, as a kernel takes them."""
        return EVERYTHING

    def rebuild(self, device: DeviceLike = None, temporary_store: Any = None) -> None:
        """Follows a partition of the geometry that has been rebuilt."""

    def check_capacity(self) -> None:
        """Waits for the device, and raises if nodes, cells or sides did not fit the maximum counts."""
        self.geo_partition.check_capacity()

    def has_nodes_of(self, other: SpacePartition) -> bool:
        are_whole = self.is_whole and other.is_whole
        return self is other or (are_whole and self.space_topology.has_nodes_of(other.space_topology))


def _key_nodes(slots: Any, cells: Any, by_environment: bool, keys: Any) -> None:
    """Threads that meet at a node store the same key."""
    i, slot = wp.tid()
    element = slots.domain.element_index(i)
    node = slots.node(element, slot)
    if node >= 0:
        if not slots.domain.geometry.is_side:
            keys[node] = slots.domain.environment(element) if by_environment else _INTERIOR
        elif cells.rank(slots.cell(element, slot)) < 0:
            keys[node] = wp.where(keys[node] == _INTERIOR or keys[node] == _FRONTIER, _FRONTIER, _HALO)


class NodePartition(SpacePartition):
    """The nodes of the cells of `geo_partition`, sorted by their kind."""

    is_whole = False
    _BY_ENVIRONMENT = False

    def __init__(
        self,
        space_topology: SpaceTopology,
        geo_partition: GeometryPartition,
        with_halo: bool,
        max_node_count: int,
        device: DeviceLike,
    ) -> None:
        super().__init__(space_topology, geo_partition)
        self._with_halo, self._device = with_halo, device
        groups = space_topology.geometry.environment_count() if self._BY_ENVIRONMENT else _HALO + 1
        self._nodes = Selection(max_node_count, groups, "max_node_count")
        # Where the count is set beforehand, the other nodes of the space make it up.
        self._other_key = -1 if max_node_count < 0 else groups
        self.rebuild()

    def rebuild(self, device: DeviceLike = None, temporary_store: Any = None) -> None:
        topology = self.space_topology
        device = self._device = topology.geometry.pick_device(device or self._device)
        keys = index_array(topology.node_count(), device)
        keys.fill_(self._other_key)
        cells = self.geo_partition.cell_arg_value(device)
        for kind in (Cells, FrontierSides) if self._with_halo else (Cells,):
            domain = kind(self.geo_partition)
            slots = topology.slots(domain, EVERYTHING, device)
            dim = domain.element_count(), slots.per_element
            run(_key_nodes, dim, slots, cells, self._BY_ENVIRONMENT, keys, device=device)
        self._nodes.select(keys)
        self._made_at = topology.geometry.base.rebuild_count

    def check_capacity(self) -> None:
        super().check_capacity()
        self._nodes.check_capacity()

    def node_count(self) -> int:
        return len(self._nodes)

    def owned_node_count(self) -> int:
        return self._nodes.count_up_to(_HALO)

    def interior_node_count(self) -> int:
        return self._nodes.count_up_to(_FRONTIER)

    def space_node_indices(self) -> array:
        return self._nodes.items

    def partition_arg_value(self, device: DeviceLike) -> Any:
        self.space_topology.geometry.check_current(self._made_at, "a partition of its nodes")
        return self._nodes.view()


class EnvironmentPartition(NodePartition):
    """The nodes of each environment in turn. It has no halo."""

    _BY_ENVIRONMENT = True

    @property
    def env_offsets(self) -> array:
        """Where the nodes of each environment start, and where the last ones end."""
        offsets: array = self._nodes.offsets[:-1]
        return offsets

    def owned_node_count(self) -> int:
        return self.node_count()

    interior_node_count = owned_node_count


def make_space_partition(
    space_topology: SpaceTopology,
    geometry_partition: GeometryPartition | None = None,
    with_halo: bool = True,
    max_node_count: int = -1,
    environment_first: bool = False,
    *,
    device: DeviceLike = None,
    temporary_store: Any = None,
) -> SpacePartition:
    """The nodes on the cells of a partition, and `with_halo` those on the cells across its frontier.

    With `max_node_count`, it never waits for the device, and counts that many nodes; see `check_capacity`.
    `environment_first` sorts the nodes by environment, and gives the partition `env_offsets`.
    """
    partition = geometry_partition or GeometryPartition(space_topology.geometry)
    if not partition.geometry.has_cells_of(space_topology.geometry):
        raise MismatchError("the partition is of another geometry than the space")
    if environment_first:
        if with_halo and not partition.is_whole:
            raise ValueError(
                "nodes that are sorted by environment have no halo, so with_halo=True is not possible"
            )
        if partition.is_whole and max_node_count < 0:
            max_node_count = space_topology.node_count()
        return EnvironmentPartition(space_topology, partition, False, max_node_count, device)
    if partition.is_whole:
        return SpacePartition(space_topology, partition)
    return NodePartition(space_topology, partition, with_halo, max_node_count, device)


class _VisitsView(View):
    """Fields: `domain`, and the groups `offsets` and `items`: for each node, the slots of all elements that
    have it.
    """

    @method
    def visit(self, space: Any, node: int, position: int) -> Any:
        """The sample at a node in one of its elements, and its slot there. It may be outside of a side."""
        per_cell, geometry = space.basis.topology.per_cell, self.domain.geometry
        element = self.domain.element_index(self.items[position] // self.per_element)
        slot = self.items[position] % self.per_element
        cell = geometry.cell_of(element, slot // per_cell)
        s = space.basis.node_sample(space.cells, cell, slot % per_cell, geometry.is_side)
        s.qp_index = wp.where(s.qp_index < 0, node, s.qp_index)
        return geometry.from_cell(element, slot // per_cell, s), slot


def _key_visited(offsets: Any, keys: Any) -> None:
    node = wp.tid()
    keys[node] = wp.where(offsets[node + 1] > offsets[node], 0, -1)


def _split_items(items: Any, per_element: int, elements: Any, slots: Any) -> None:
    i = wp.tid()
    elements[i] = wp.where(items[i] < 0, -1, items[i] // per_element)
    slots[i] = wp.where(items[i] < 0, -1, items[i] % per_element)


class SpaceRestriction:
    """For each node of a space partition, the elements of a domain that have it."""

    def __init__(
        self,
        space_partition: SpacePartition,
        domain: GeometryDomain,
        device: DeviceLike = None,
        temporary_store: Any = None,
    ) -> None:
        self.space_partition, self.space_topology, self.domain = (
            space_partition,
            space_partition.space_topology,
            domain,
        )
        if not domain.geometry.has_cells_of(self.space_topology.geometry):
            raise MismatchError("the domain is of another geometry than the space")
        self.device: Any = device
        self.element_nodes: Any = None
        self.offsets: Any = None
        self.items: Any = None
        self.rebuild()

    def rebuild(self, device: DeviceLike = None, temporary_store: Any = None) -> None:
        """Follows a partition or a domain that has changed. It does not wait for the device."""
        device = self.device = self.domain.geometry.pick_device(device or self.device)
        members = self.space_partition.partition_arg_value(device)
        self.element_nodes = self.space_topology.list_nodes(self.domain, members, device, self.element_nodes)
        self.offsets = index_array(self.space_partition.node_count() + 1, device, self.offsets)
        self.items = index_array(self.element_nodes.size, device, self.items)
        _core.fem_group(keys=self.element_nodes.flatten(), offsets=self.offsets, items=self.items, ranks=None)
        self._made_at = self.domain.geometry.base.rebuild_count

    def check_current(self, device: Any) -> None:
        if device != self.device:
            raise MismatchError(
                f"the restriction of a space is on {self.device}, but the work is on {device}"
            )
        self.domain.geometry.check_current(self._made_at, "the restriction of a test field or space")
        counts = self.domain.element_count(), self.space_partition.node_count()
        if counts != (len(self.element_nodes), len(self.offsets) - 1):
            raise MismatchError("a partition has changed; rebuild the restriction of the space too")

    def node_count(self) -> int:
        """At least the number of nodes that have an element."""
        return min(self.space_partition.node_count(), self.total_node_element_count())

    def node_count_sync(self) -> int:
        """Waits for the device, and counts the nodes that have an element."""
        return int(np.count_nonzero(np.diff(self.offsets.numpy())))

    def total_node_element_count(self) -> int:
        return len(self.items)

    def partition_element_offsets(self) -> array:
        """Where the elements of each node of the partition start, in the list of all."""
        offsets: array = self.offsets
        return offsets

    def node_partition_indices(self) -> array:
        """The nodes of the partition that have an element, and then -1 up to `node_count`."""
        keys, visited = index_array(len(self.offsets) - 1, self.device), Selection(self.node_count())
        run(_key_visited, len(keys), self.offsets, keys, device=self.device)
        visited.select(keys)
        return visited.items

    def node_arg_value(self, device: DeviceLike) -> Any:
        """For kernels: a struct with those two lists, and for each entry of the list of all the element's
        place in the domain and the node's place in the element. It does not follow a rebuild.
        """
        self.check_current(_core.get_device(device))
        elements, slots = (index_array(len(self.items), self.device) for _ in range(2))
        run(_split_items, len(slots), self.items, self.element_nodes.shape[1], elements, slots, device=device)
        return view(
            View,
            {},
            dof_partition_indices=self.node_partition_indices(),
            dof_element_offsets=self.offsets,
            dof_element_indices=elements,
            dof_indices_in_element=slots,
        )

    def view(self, domain: GeometryDomain, device: Any) -> Any:
        self.check_current(device)
        constants = {"per_element": self.element_nodes.shape[1]}
        return view(
            _VisitsView, constants, domain=domain.view(device), offsets=self.offsets, items=self.items
        )


def make_space_restriction(
    space_partition: SpacePartition | None = None,
    domain: GeometryDomain | None = None,
    space_topology: SpaceTopology | None = None,
    device: DeviceLike = None,
    temporary_store: Any = None,
) -> SpaceRestriction:
    """Restricts a partition, or else the nodes of a topology in the domain's partition. By default, to its
    cells.
    """
    if space_partition is None:
        if space_topology is None:
            raise ValueError("expected space_partition or space_topology")
        space_partition = make_space_partition(
            space_topology, domain.geometry_partition if domain else None, device=device
        )
    return SpaceRestriction(space_partition, domain or Cells(space_partition.geo_partition), device)
