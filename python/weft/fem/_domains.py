"""Domains: the cells or sides of a partition, over which forms are integrated."""

from __future__ import annotations

from typing import Any

from weft._arrays.array import array
from weft._runtime import DeviceLike
from weft.fem._indices import RankedListView, Selection, index_array
from weft.fem._reference import Element
from weft.fem._types import Domain, ElementKind, make_free_sample
from weft.fem._views import (
    Operator,
    View,
    ViewCache,
    method,
    overloads,
    run,
    type_of_value,
    view,
    view_type,
    wp,
)
from weft.fem.geometry._base import Geometry
from weft.fem.geometry._lookup import LookupView
from weft.fem.geometry._partition import GeometryPartition, select_by_mask

# ---- Views


class _DomainView(LookupView):
    """Fields: the cells or sides of a `geometry`, and the subset `members`. Its methods are the operators."""

    @method
    def position(self, s: Any) -> Any:
        return self.geometry.position(s)

    __call__ = position

    @method
    def normal(self, s: Any) -> Any:
        return self.geometry.normal(s)

    @method
    def measure(self, s: Any) -> Any:
        return self.geometry.measure(s)

    @method
    def measure_ratio(self, s: Any) -> Any:
        return self.geometry.measure_ratio(s)

    @method
    def deformation_gradient(self, s: Any) -> Any:
        jacobian = self.geometry.jacobian(s)
        return jacobian[:, 0] if self.geometry.reference.dimension == 1 else jacobian

    @method
    def environment(self, element: int) -> Any:
        return self.geometry.environment(element)

    @method
    def environment_index(self, s: Any) -> Any:
        return self.environment(s.element_index)

    @method
    def element_index(self, domain_element_index: int) -> Any:
        return self.members.element(domain_element_index)

    @method
    def element_closest_point(self, element_index: int, x: Any) -> Any:
        return self.geometry.closest_point(element_index, x)

    @method
    def element_coordinates(self, element_index: int, x: Any) -> Any:
        return self.geometry.coordinates(element_index, x)

    @method
    def search(self, x: Any, max_dist: Any, environment: int, accepts: Any) -> Any:
        return self.cells().geometry.search(x, max_dist, environment, accepts)

    @method
    def only_environment(self) -> Any:
        return self.cells().geometry.only_environment()

    @method
    def _within_environment_of_partition(self, x: Any, max_dist: Any, env_index: int) -> Any:
        return self.search(x, max_dist, env_index, self.InPartition(self.cells().members))

    @overloads(_within_environment_of_partition)
    def _within_partition(self, x: Any, max_dist: Any = 0.0) -> Any:
        return self._within_environment_of_partition(x, max_dist, self.only_environment())

    @overloads(_within_partition)
    def partition_lookup(self, x: Any, env_index: int) -> Any:
        return self._within_environment_of_partition(x, 0.0, env_index)


class _InPartitionView(View):
    """A filter for look-ups. Fields: `members`."""

    @method
    def __call__(self, cell: int) -> Any:
        return self.members.rank(cell) >= 0


class CellDomainView(_DomainView):
    @method
    def cells(self) -> Any:
        return self

    @method
    def element_partition_index(self, cell_index: int) -> Any:
        return self.members.rank(cell_index)


class SideDomainView(_DomainView):
    """It also has the field `cell_members`."""

    @method
    def cells(self) -> Any:
        return self.Cells(self.geometry.cells, self.cell_members)

    @method
    def to_inner_cell(self, s: Any) -> Any:
        return _freed(self.geometry.to_cell(s, 0))

    @method
    def to_outer_cell(self, s: Any) -> Any:
        return _freed(self.geometry.to_cell(s, 1))

    @method
    def to_cell_side(self, cell_s: Any, side_index: int) -> Any:
        which = int(cell_s.element_index != self.geometry.cell_of(side_index, 0))
        s = _freed(self.geometry.from_cell(side_index, which, cell_s))
        if cell_s.element_index != self.geometry.cell_of(side_index, which):
            s.element_coords = self.geometry.reference.nowhere().element_coords
        return s


@method
def _freed(s: Any) -> Any:
    return make_free_sample(s.element_index, s.element_coords)


class _PickedView(View):
    """The members of `whole` at the positions `picks`, of which those that are not below `count` are none."""

    @method
    def element(self, i: int) -> Any:
        pick = self.picks[i]
        return self.whole.element(pick) if pick >= 0 and pick < self.count else -1

    @method
    def rank(self, member: int) -> Any:
        return self.whole.rank(member)


def _rank_members(members: Any, ranks: Any) -> None:
    i = wp.tid()
    if members.element(i) >= 0:
        wp.atomic_max(ranks, members.element(i), i)


# ---- Domains


class GeometryDomain(Domain):
    """The base of domains. They take a geometry or a partition of one."""

    element_kind: ElementKind
    cells_per_element = 1  # that can differ, and so have nodes of their own

    # For kernels that take `element_index_arg_value`, or a `DomainArg` of `element_arg_value` and that.
    element_index = Operator("element")
    element_partition_index = Operator("rank")
    element_position = Operator("position")
    element_measure = Operator("measure")
    element_coordinates = Operator("coordinates")
    element_closest_point = Operator("closest_point")
    element_environment_index = Operator("environment_index")
    element_lookup = Operator("lookup")
    element_partition_lookup = Operator("partition_lookup")

    def __init__(self, geometry: Geometry | GeometryPartition) -> None:
        if not isinstance(geometry, Geometry | GeometryPartition):
            raise TypeError(f"expected a geometry or a partition of one, but found {type(geometry).__name__}")
        self.geometry_partition = GeometryPartition(geometry) if isinstance(geometry, Geometry) else geometry
        self.geometry = self.geometry_partition.geometry
        self._view = ViewCache()

    def element_count(self) -> int:
        raise NotImplementedError

    def element_index_arg_value(self, device: DeviceLike) -> Any:
        """The list of the elements, as a kernel takes it."""
        raise NotImplementedError

    def places(self, device: DeviceLike) -> Any:
        """A view whose `rank(element)` is the position of an element in this domain, or -1."""
        device = self.geometry.pick_device(device)
        ranks = index_array(self.geometry_element_count(), device)
        ranks.fill_(-1)
        run(_rank_members, self.element_count(), self.element_index_arg_value(device), ranks, device=device)
        return view(RankedListView, {}, ranks=ranks)

    @property
    def is_fixed(self) -> bool:
        """Whether it has the same elements for life."""
        return self.geometry_partition.is_whole and self.geometry.is_fixed

    @property
    def name(self) -> str:
        return f"{type(self).__name__}_{id(self.DomainArg):x}"

    @property
    def dimension(self) -> int:
        return self.reference_element().prototype.dimension

    def reference_element(self) -> Element:
        is_cell = self.element_kind is ElementKind.CELL
        return self.geometry.reference_cell() if is_cell else self.geometry.reference_side()

    def geometry_element_count(self) -> int:
        """The number of cells, or of sides, in the whole geometry."""
        return (
            self.geometry.cell_count()
            if self.element_kind is ElementKind.CELL
            else self.geometry.side_count()
        )

    def cell_domain(self) -> Cells:
        return Cells(self.geometry_partition)

    def supports_lookup(self, device: DeviceLike = None) -> bool:
        return self.geometry.supports_cell_lookup(device)

    def has_elements_of(self, other: GeometryDomain) -> bool:
        """Whether the two list the same elements."""
        own, others = self.geometry_partition, other.geometry_partition
        are_whole = own.is_whole and others.is_whole and self.geometry.has_cells_of(other.geometry)
        return type(self) is type(other) and (own is others or are_whole)

    def element_arg_value(self, device: DeviceLike) -> Any:
        """All cells or sides of the geometry, as a kernel takes them."""
        is_cell = self.element_kind is ElementKind.CELL
        return self.geometry.cell_arg_value(device) if is_cell else self.geometry.side_arg_value(device)

    def view(self, device: DeviceLike) -> Any:
        """The domain, as an integrand takes it."""
        fields = {"geometry": self.element_arg_value(device), "members": self.element_index_arg_value(device)}
        is_cell = self.element_kind is ElementKind.CELL
        cell_members = fields["members"] if is_cell else self.geometry_partition.cell_arg_value(device)
        members = {"members": type_of_value(cell_members)}
        is_bounded = not self.geometry_partition.is_whole
        constants = {
            "scalar_type": self.geometry.scalar_type,
            "InPartition": view_type(_InPartitionView, {"is_bounded": is_bounded}, members),
        }
        if not self.supports_lookup(device):
            constants["lookup"] = constants["partition_lookup"] = "call build_bvh() on its geometry first"
        if is_cell:
            return self._view(CellDomainView, constants, **fields)
        cells = view_type(
            CellDomainView, constants, {"geometry": type_of_value(fields["geometry"].cells)} | members
        )
        return self._view(SideDomainView, constants | {"Cells": cells}, **fields, cell_members=cell_members)

    @property
    def DomainArg(self) -> Any:
        return type(self.view(self.geometry.device))

    @property
    def ElementArg(self) -> Any:
        return type(self.element_arg_value(self.geometry.device))

    @property
    def ElementIndexArg(self) -> Any:
        return type(self.element_index_arg_value(self.geometry.device))


class Cells(GeometryDomain):
    """All cells of a geometry or a partition."""

    element_kind = ElementKind.CELL

    def element_count(self) -> int:
        return self.geometry_partition.cell_count()

    def element_index_arg_value(self, device: DeviceLike) -> Any:
        return self.geometry_partition.cell_arg_value(device)

    places = element_index_arg_value


class Sides(GeometryDomain):
    """All sides of a geometry or a partition, between cells and on the boundary."""

    element_kind = ElementKind.SIDE
    cells_per_element = 2
    _KIND = "all"

    def __init__(self, geometry: Geometry | GeometryPartition) -> None:
        super().__init__(geometry)
        if self.cells_per_element == 2:
            self.geometry.check_sides()

    def element_count(self) -> int:
        return self.geometry_partition.side_count()

    def element_index_arg_value(self, device: DeviceLike) -> Any:
        return self.geometry_partition.side_members(self._KIND, device)


class BoundarySides(Sides):
    """The sides that have only one cell."""

    cells_per_element = 1
    _KIND = "boundary"

    def element_count(self) -> int:
        return self.geometry_partition.boundary_side_count()


class FrontierSides(Sides):
    """The sides between a cell that is in the partition and one that is not."""

    _KIND = "frontier"

    def element_count(self) -> int:
        return self.geometry_partition.frontier_side_count()


class Subdomain(GeometryDomain):
    """Some elements of `domain`, by their positions in it: a mask, or a list in which -1 stands for none."""

    def __init__(
        self,
        domain: GeometryDomain,
        element_mask: array | None = None,
        element_indices: array | None = None,
        temporary_store: Any = None,
    ) -> None:
        super().__init__(domain.geometry_partition)
        self._whole, self.element_kind, self.cells_per_element = (
            domain,
            domain.element_kind,
            domain.cells_per_element,
        )
        if (element_mask is None) == (element_indices is None):
            raise ValueError("expected either element_mask or element_indices")
        count = domain.element_count()
        if element_mask is not None:
            selection = Selection()
            select_by_mask(
                selection,
                element_mask,
                count,
                domain.element_index_arg_value(getattr(element_mask, "device", None)),
            )
            element_indices = selection.items
        elif not isinstance(element_indices, array) or element_indices.ndim != 1:
            raise TypeError("expected a one-dimensional array as element_indices")
        elif not element_indices.device.is_capturing:
            picks = element_indices.numpy()
            if len(strays := picks[(picks < -1) | (picks >= count)]):
                raise ValueError(f"element_indices has {strays[0]}, but the domain has {count} elements")
        self._picks = element_indices

    @property
    def is_fixed(self) -> bool:
        return False

    def has_elements_of(self, other: GeometryDomain) -> bool:
        return self is other

    def element_count(self) -> int:
        return len(self._picks)

    def element_index_arg_value(self, device: DeviceLike) -> Any:
        whole = self._whole.element_index_arg_value(device)
        return self._view(_PickedView, {}, picks=self._picks, count=self._whole.element_count(), whole=whole)
