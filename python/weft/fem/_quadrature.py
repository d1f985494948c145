"""Quadratures: weighted samples in the elements of a domain. The weights of a rule that is exact sum to 1."""

from __future__ import annotations

import functools
from typing import Any

from weft._arrays.array import array
from weft._errors import MismatchError
from weft._runtime import DeviceLike
from weft.fem._domains import Cells, GeometryDomain
from weft.fem._reference import Element
from weft.fem._types import is_inside, make_free_sample
from weft.fem._views import Table, View, ViewCache, method, wp
from weft.fem.polynomial import Polynomial
from weft.fem.space._partition import make_space_partition


class QuadratureView(View):
    """A subclass has `sample(domain, i, q)` for the point q of the element at position i in the domain.

    The methods here are for the field `per_element`, as the number of points in every element.
    """

    @method
    def count(self, domain: Any, i: int) -> Any:
        return wp.where(domain.element_index(i) < 0, 0, self.per_element)

    @method
    def is_used(self, s: Any) -> Any:
        """Whether a sample that `sample` gave is one of the rule's."""
        return True

    @method
    def number(self, domain: Any, i: int, q: int) -> Any:
        """That which `numbered` takes for the point."""
        return i * self.per_element + q

    @method
    def numbered(self, domain: Any, point: int) -> Any:
        """The sample with a number below `evaluation_point_count`, and whether there is one."""
        i = point // self.per_element
        if domain.element_index(i) < 0:
            return domain.geometry.reference.nowhere(), False
        s = self.sample(domain, i, point % self.per_element)
        return s, self.is_used(s)


@method
def weighted_sample(element: int, coords: Any, index: int, weight: Any) -> Any:
    s = make_free_sample(element, coords)
    s.qp_index, s.qp_weight = index, weight
    return s


class Quadrature:
    """The base of quadratures."""

    def __init__(self, domain: GeometryDomain) -> None:
        if not isinstance(domain, GeometryDomain):
            raise TypeError(f"expected a domain, such as Cells(geometry), but found {type(domain).__name__}")
        self.domain = domain
        self._view = ViewCache()

    def arg_value(self, device: DeviceLike) -> Any:
        """The quadrature, as a kernel takes it."""
        raise NotImplementedError

    def max_points_per_element(self) -> int:
        raise NotImplementedError

    def total_point_count(self) -> int:
        """The bound on the `qp_index` of its samples."""
        return self.evaluation_point_count()

    def evaluation_point_count(self) -> int:
        """The number of its samples, of which several may have one `qp_index`."""
        return self.domain.element_count() * self.max_points_per_element()


class _RegularView(QuadratureView):
    """Fields: `per_element`, `points`, `weights`."""

    @method
    def sample(self, domain: Any, i: int, q: int) -> Any:
        return weighted_sample(
            domain.element_index(i), self.points[q], i * self.per_element + q, self.weights[q]
        )


@functools.lru_cache(maxsize=256)
def _rule(
    element: Element, order: int, family: Polynomial | None, coords: Any
) -> tuple[Any, Any, Table, Table]:
    points, weights = element.prototype.instantiate_quadrature(order, family)
    return points, weights, Table(points, coords), Table(weights, coords._wp_scalar_type_)


class RegularQuadrature(Quadrature):
    """One rule in every element, which is exact for polynomials up to the degree `order`."""

    def __init__(self, domain: GeometryDomain, order: int, family: Polynomial | None = None) -> None:
        super().__init__(domain)
        self.order, self.family = order, family
        rule = _rule(domain.reference_element(), order, family, domain.geometry.coords_type)
        self.points, self.weights, self._points, self._weights = rule

    def max_points_per_element(self) -> int:
        return len(self.weights)

    def arg_value(self, device: DeviceLike) -> Any:
        device = self.domain.geometry.pick_device(device)
        points, weights = self._points.on(device), self._weights.on(device)
        return self._view(_RegularView, {}, per_element=len(weights), points=points, weights=weights)


class _ExplicitView(QuadratureView):
    """Fields: `per_element`, `points`, `weights`."""

    @method
    def sample(self, domain: Any, i: int, q: int) -> Any:
        element = domain.element_index(i)
        row = element if self.covers_geometry else i
        return weighted_sample(element, self.points[row, q], row * self.per_element + q, self.weights[row, q])


class ExplicitQuadrature(Quadrature):
    """Given coordinates and weights, with a row for each element of the geometry or else of the domain."""

    def __init__(self, domain: GeometryDomain, points: array, weights: array) -> None:
        super().__init__(domain)
        counts = domain.geometry_element_count(), domain.element_count()
        if points.shape != weights.shape or points.ndim != 2 or len(points) not in counts:
            raise ValueError(
                f"expected points and weights of one shape with {counts[0]} or {counts[1]} rows, "
                f"but found {points.shape} and {weights.shape}"
            )
        if (
            points.dtype is not domain.geometry.coords_type
            or weights.dtype is not domain.geometry.scalar_type
        ):
            raise TypeError(
                "expected Coords as points and numbers as weights, in the precision of the geometry"
            )
        self._points, self._weights = points, weights

    def max_points_per_element(self) -> int:
        return self._weights.shape[1]

    def total_point_count(self) -> int:
        return self._weights.size

    def arg_value(self, device: DeviceLike) -> Any:
        constants = {"covers_geometry": len(self._points) == self.domain.geometry_element_count()}
        count = self.max_points_per_element()
        return self._view(
            _ExplicitView, constants, per_element=count, points=self._points, weights=self._weights
        )


class _NodalView(QuadratureView):
    """Fields: `per_element`, `cells`, `basis`, and the `members` of a space partition."""

    @method
    def sample(self, domain: Any, i: int, q: int) -> Any:
        element = domain.element_index(i)
        cell = domain.geometry.cell_of(element, 0)
        s = self.basis.node_sample(self.cells, cell, q, domain.geometry.is_side)
        s.qp_index = self.members.rank(self.basis.topology.node(cell, q))
        return domain.geometry.from_cell(element, 0, s)

    @method
    def is_used(self, s: Any) -> Any:
        return s.qp_index >= 0 and is_inside(s)


class NodalQuadrature(Quadrature):
    """The nodes of a space or a basis as points. A sample's `qp_index` is that of its node in the
    partition.
    """

    def __init__(
        self,
        domain: GeometryDomain | None,
        space: Any = None,
        basis_space: Any = None,
        space_partition: Any = None,
    ) -> None:
        if space is None and basis_space is None:
            raise ValueError("expected space or basis_space")
        self._basis = basis_space or space.basis
        self._basis.check_nodal_rule("Nodal quadrature")
        self._partition = space_partition or make_space_partition(self._basis.topology)
        super().__init__(domain or Cells(self._partition.geo_partition))
        if not self.domain.geometry.has_cells_of(self._basis.geometry):
            raise MismatchError("the domain is of another geometry than the space")

    def max_points_per_element(self) -> int:
        return int(self._basis.topology.MAX_NODES_PER_ELEMENT)

    def total_point_count(self) -> int:
        return self._partition.node_count()

    def arg_value(self, device: DeviceLike) -> Any:
        return self._view(
            _NodalView,
            {},
            per_element=self.max_points_per_element(),
            cells=self._basis.geometry.cell_arg_value(device),
            basis=self._basis.basis_arg_value(device),
            members=self._partition.partition_arg_value(device),
        )


class _UnplacedView(View):
    """Fields: `count`."""

    @method
    def numbered(self, domain: Any, point: int) -> Any:
        s = domain.geometry.reference.nowhere()
        s.qp_index, s.qp_weight = point, type(s.qp_weight)(1) / type(s.qp_weight)(self.count)
        return s, True


class UnplacedSamples(Quadrature):
    """Samples that have only their `qp_index`, for `interpolate(dim=count)`."""

    def __init__(self, domain: GeometryDomain, count: int) -> None:
        super().__init__(domain)
        self._count = int(count)

    def evaluation_point_count(self) -> int:
        return self._count

    def arg_value(self, device: DeviceLike) -> Any:
        return self._view(_UnplacedView, {}, count=self._count)
