"""Point bases: a radial function around each point of a quadrature, within the point's cell."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from weft._errors import NotBuiltError
from weft._language.function import Function
from weft._runtime import DeviceLike
from weft._types.handles import require_type
from weft.fem._indices import NodesView
from weft.fem._integrand import pack_arguments
from weft.fem._particles import PicQuadrature
from weft.fem._quadrature import Quadrature
from weft.fem._types import ElementKind
from weft.fem._views import View, ViewCache, method, view, wp
from weft.fem.space._basis import BasisSpace
from weft.fem.space._topology import SpaceTopology

# The default function is 1 within this squared distance of its point, and else 0.
_DIRAC_REACH = 1.0e-6
# The nodes of a cell are a constant of each kernel. So that few are built, that grows in steps.
_NODE_STEP = 4


@method
def _dirac(squared_distance: Any, point: int) -> Any:
    return type(squared_distance)(squared_distance < _DIRAC_REACH)


class _PointNodesView(NodesView):
    """Fields: a `quadrature`, its `domain`, and the `places` of that one's cells."""

    @method
    def count(self, cell: int) -> Any:
        place = self.places.rank(cell)
        return wp.min(self.quadrature.count(self.domain, place), self.per_cell) if place >= 0 else 0

    @method
    def point(self, cell: int, k: int) -> Any:
        return self.quadrature.sample(self.domain, self.places.rank(cell), k)

    @method
    def node(self, cell: int, k: int) -> Any:
        if k >= self.count(cell):
            return -1
        if self.by_evaluation:
            return self.quadrature.number(self.domain, self.places.rank(cell), k)
        else:
            return self.point(cell, k).qp_index


class PointTopology(SpaceTopology):
    """The first points of a quadrature in each cell."""

    def __init__(self, quadrature: Quadrature, max_nodes_per_element: int, by_evaluation: bool) -> None:
        per_cell = max_nodes_per_element
        if per_cell < 0:
            per_cell = quadrature.max_points_per_element()
            if isinstance(quadrature, PicQuadrature) and per_cell > _NODE_STEP:
                per_cell += -per_cell % _NODE_STEP
        elif per_cell == 0:
            raise ValueError("expected a max_nodes_per_element of 1 or more, or -1 for all points")
        super().__init__(quadrature.domain.geometry, max(per_cell, 1))
        self._quadrature, self._by_evaluation, self._view = quadrature, by_evaluation, ViewCache()
        self.is_fixed = False

    def node_count(self) -> int:
        quadrature = self._quadrature
        return quadrature.evaluation_point_count() if self._by_evaluation else quadrature.total_point_count()

    def topo_arg_value(self, device: DeviceLike) -> Any:
        domain = self._quadrature.domain
        return self._view(
            _PointNodesView,
            {"per_cell": self.MAX_NODES_PER_ELEMENT, "by_evaluation": self._by_evaluation},
            quadrature=self._quadrature.arg_value(device),
            domain=domain.view(device),
            places=domain.places(device),
        )


class _PointBasisView(View):
    """Fields: `topology`, and the `arguments` of the constants `function` and `slope`."""

    @method
    def offset(self, cells: Any, s: Any, point: Any) -> Any:
        if self.is_in_world:
            return cells.position(s) - cells.position(point)
        else:
            return s.element_coords - point.element_coords

    @method
    def values(self, cells: Any, s: Any) -> Any:
        values = wp.matrix(shape=(self.topology.per_cell, 1), dtype=cells.reference.scalar)
        for k in range(self.topology.count(s.element_index)):
            point = self.topology.point(s.element_index, k)
            distance = wp.length_sq(self.offset(cells, s, point))
            values[k, 0] = self.function(distance, point.qp_index, **self.arguments)
        return values

    @method
    def slopes(self, cells: Any, s: Any) -> Any:
        slopes = wp.matrix(
            shape=(self.topology.per_cell, cells.reference.dimension), dtype=cells.reference.scalar
        )
        if self.has_slope:
            for k in range(self.topology.count(s.element_index)):
                point = self.topology.point(s.element_index, k)
                offset = self.offset(cells, s, point)
                slope = 2.0 * self.slope(wp.length_sq(offset), point.qp_index, **self.arguments)
                if self.is_in_world:
                    slopes[k] = slope * (offset @ cells.jacobian(s))
                else:
                    # On a triangle, the first of the coordinates falls as each of the others grows.
                    falling = offset[0] * offset.dtype(cells.reference.is_barycentric)
                    step = cells.reference.point(s) - cells.reference.point(point)
                    slopes[k] = slope * (step - type(step)(falling))
        return slopes

    @method
    def node_sample(self, cells: Any, cell: int, k: int, on_side: bool) -> Any:
        s = cells.reference.nowhere()
        if k < self.topology.count(cell):
            s = self.topology.point(cell, k)
        s.element_index, s.qp_index = cell, -1
        s.qp_weight = wp.where(on_side, type(s.qp_weight)(0), s.qp_weight)
        return s


def _check_function(function: Any, name: str, scalar_type: Any) -> None:
    if not isinstance(function, Function):
        raise TypeError(f"expected a function marked with @wp.func as {name}, but found {function!r}")
    found = [function.parameter_types[parameter] for parameter in function.parameter_names[:2]]
    wanted = [require_type(scalar_type), require_type(int)]
    if len(found) < 2 or not all(
        a is None or a.is_generic or a == b for a, b in zip(found, wanted, strict=True)
    ):
        raise TypeError(f"{name} must take a squared distance as {wanted[0].name}, and then an int")


class PointBasisSpace(BasisSpace):
    """A node at each point of a quadrature on cells, or at the first `max_nodes_per_element` of each cell.

    Its function is `kernel_func(squared_distance, qp_index, **kernel_values)` in that cell: by default 1 at
    the point and 0 elsewhere. `kernel_grad_func` is the derivative by the squared distance, and by default
    zero. `distance_space` is "reference" or "world". A node's index is its point's `qp_index`, or with
    `use_evaluation_point_index` the number of its sample, which no other cell has.
    """

    ORDER = 0

    def __init__(
        self,
        quadrature: Quadrature,
        kernel_func: Any = None,
        kernel_grad_func: Any = None,
        kernel_values: Mapping[str, Any] | None = None,
        distance_space: str = "reference",
        max_nodes_per_element: int = -1,
        use_evaluation_point_index: bool = False,
    ) -> None:
        if not isinstance(quadrature, Quadrature):
            raise TypeError(f"expected a quadrature, but found {type(quadrature).__name__}")
        if quadrature.domain.element_kind is not ElementKind.CELL:
            raise NotBuiltError("Weft has no point bases over a quadrature on sides")
        if distance_space not in ("reference", "world"):
            raise ValueError(
                f"expected 'reference' or 'world' as distance_space, but found {distance_space!r}"
            )
        for name, function in {"kernel_func": kernel_func, "kernel_grad_func": kernel_grad_func}.items():
            if function is not None:
                _check_function(function, name, quadrature.domain.geometry.scalar_type)
        super().__init__(PointTopology(quadrature, max_nodes_per_element, bool(use_evaluation_point_index)))
        self._constants = {
            "function": kernel_func or _dirac,
            "slope": kernel_grad_func,
            "has_slope": kernel_grad_func is not None,
            "is_in_world": distance_space == "world",
        }
        self.kernel_values = kernel_values

    @property
    def kernel_values(self) -> Any:
        """A struct, whose fields can be changed. A dict can be assigned to it."""
        return self._arguments

    @kernel_values.setter
    def kernel_values(self, values: Mapping[str, Any] | None) -> None:
        function: Any = self._constants["function"]
        self._arguments = pack_arguments(function, function.parameter_names[2:], values or {})

    def basis_arg_value(self, device: DeviceLike) -> Any:
        topology = self.topology.topo_arg_value(device)
        return view(_PointBasisView, self._constants, topology=topology, arguments=self._arguments)
