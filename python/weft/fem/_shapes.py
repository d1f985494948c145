"""Shape functions: the bases that the library derives on a reference cell, as kernel code."""

import functools
from enum import Enum
from typing import Any

import numpy as np

from weft import _core
from weft._errors import NotBuiltError
from weft._language.jets import JetSpace
from weft._types.classes import class_of, matrix, vector
from weft._types.handles import require_type
from weft.fem._reference import Element, reference_view
from weft.fem._types import make_free_sample
from weft.fem._views import Table, View, method, view, wp
from weft.fem.polynomial import Polynomial, family_code

# As `weft_fem_node` and `weft_fem_term`.
_NODE = np.dtype([("point", "f8", 3), ("direction", "f8", 3), ("weights", "f8", 2), ("ties", "i4", 8)])
_TERM = np.dtype([("row", "i4"), ("factors", "i4", 3), ("coefficient", "f8")])


class ElementBasis(Enum):
    """The families of shape functions."""

    LAGRANGE = "P"
    SERENDIPITY = "S"
    NONCONFORMING_POLYNOMIAL = "dP"
    NEDELEC_FIRST_KIND = "N1"
    RAVIART_THOMAS = "RT"
    BSPLINE = "B"


_FAMILIES = {
    ElementBasis.LAGRANGE: _core.FEM_LAGRANGE,
    ElementBasis.SERENDIPITY: _core.FEM_SERENDIPITY,
    ElementBasis.NONCONFORMING_POLYNOMIAL: _core.FEM_NONCONFORMING,
    ElementBasis.NEDELEC_FIRST_KIND: _core.FEM_NEDELEC,
    ElementBasis.RAVIART_THOMAS: _core.FEM_RAVIART_THOMAS,
    ElementBasis.BSPLINE: _core.FEM_BSPLINE,
}


class ShapeView(View):
    """`values(point)` has a row for each node, and a column for each component."""

    @method
    def slopes(self, point: Any) -> Any:
        """A row for each entry of `values`, and a column for each coordinate of the point."""
        return self.values(self.seed(point)).grad


def _evaluator(point_type: Any, components: int, origin: float, factors: Any, terms: Any) -> Any:
    """The one function that evaluates every basis. All of its loops unroll, and its tables become
    constants.
    """
    scalar, dimension = point_type._wp_scalar_type_, point_type._length_
    # From the highest power down. Adding -0.0 changes no number, so the compiler drops it.
    polynomials = [[c or -0.0 for c in np.trim_zeros(row, "b")[::-1].tolist() or [0]] for row in factors]
    rows, picks, coefficients = (terms[name].tolist() for name in _TERM.names or ())
    factor_count, piece_factor_count, term_count = len(factors[0]), len(factors), len(rows)
    values_type = matrix((max(rows) // components + 1, components), scalar)
    factors_type = matrix((dimension, factor_count), scalar)

    def values(point: point_type) -> Any:
        table = factors_type()
        for axis in range(dimension):
            for f in range(piece_factor_count):
                total = scalar(wp.static(polynomials[f][0]))
                for n in range(1, wp.static(len(polynomials[f]))):
                    total = total * (point[axis] - scalar(origin)) + scalar(wp.static(polynomials[f][n]))
                if wp.static(f < factor_count) or point[axis] >= scalar(origin):
                    table[axis, f % factor_count] = total
        result = values_type(-0.0)
        for t in range(term_count):
            product = table[0, wp.static(picks[t][0])]
            for axis in range(1, dimension):
                product *= table[axis, wp.static(picks[t][axis])]
            product *= scalar(wp.static(coefficients[t]))
            result[wp.static(rows[t] // components), wp.static(rows[t] % components)] += product
        return result

    return method(values)


def _table_function(numbers: Any, scalar: Any) -> Any:
    table = (vector(len(numbers), scalar) if numbers.ndim == 1 else matrix(numbers.shape, scalar))(numbers)

    def of_node(node: int) -> Any:
        return table[node]

    return method(of_node)


class ShapeFunction:
    """The functions of one cell's nodes. `make_element_shape_function` makes them."""

    class Value(Enum):
        """What the functions give, which decides how a space takes them to the world."""

        Scalar = 0
        CovariantVector = 1
        ContravariantVector = 2

    def __init_subclass__(cls) -> None:
        raise NotBuiltError("Weft derives its shape functions, and takes no subclass of ShapeFunction")

    def __init__(
        self,
        element: Element,
        degree: int,
        element_basis: ElementBasis,
        family: Polynomial | None,
        scalar_type: Any,
    ) -> None:
        prototype = element.prototype
        self.element, self.element_basis, self.family = element, element_basis, family
        self.ORDER, self.scalar_type = degree, scalar_type
        self.value = _VALUES.get(element_basis, self.Value.Scalar)
        self.INTERPOLATORY = self.value is self.Value.Scalar and element_basis is not ElementBasis.BSPLINE
        self.name = f"{element.name}_{element_basis.value}{degree}{family or ''}"
        self.description: dict[str, Any] = {
            "cell": prototype.code,
            "family": _FAMILIES[element_basis],
            "degree": degree,
            "spacing": family_code(family),
        }
        components, factor_count, origin, self.can_share_nodes, factors, nodes, terms = _core.fem_basis(
            **self.description
        )
        self.nodes = np.frombuffer(nodes, _NODE)
        self.NODES_PER_ELEMENT = len(self.nodes)
        # For each node: its point, its weights on a cell and on a side, and the direction of its dof.
        rows = np.hstack([self.nodes["point"], self.nodes["weights"], self.nodes["direction"]])
        self.node_table = Table(rows, vector(8, scalar_type))
        point_type = vector(prototype.dimension, scalar_type)
        polynomials = np.frombuffer(factors).reshape(-1, factor_count)
        values = _evaluator(point_type, components, origin, polynomials, np.frombuffer(terms, _TERM))
        space: Any = JetSpace(point_type if prototype.dimension > 1 else scalar_type)
        self.view = view(ShapeView, {"values": values, "seed": space.seed})

    @functools.cached_property
    def lattice(self) -> tuple[int, Any]:
        """`step` and `places`: on a grid, node k of the cell at `ijk` is that at `step * ijk + places[k]` in
        a lattice of whole numbers. A B-spline's places are from -1 to 2.
        """
        prototype, ties = self.element.prototype, self.nodes["ties"]
        if self.element_basis is ElementBasis.BSPLINE:
            return 1, self.nodes["point"][:, : prototype.dimension].astype(int)
        step = self.ORDER if self.value is self.Value.Scalar else 2
        corners = np.array(list(prototype.corner_bits))[:, None] >> np.arange(prototype.dimension) & 1
        return step, step * ties[:, : len(corners)] @ corners // ties.sum(axis=1, keepdims=True)

    @property
    def nodes_per_axis(self) -> int | None:
        """If the nodes are a full lattice on a square or cube, in which the last axis varies fastest."""
        if self.element_basis is ElementBasis.BSPLINE:
            return 4
        is_product = self.element_basis is ElementBasis.LAGRANGE and not self.element.prototype.is_simplex
        return self.ORDER + 1 if is_product else None

    # ---- Functions for kernels. Each takes a node of the cell, and some a sample's coordinates before it.

    def make_node_coords_in_element(self) -> Any:
        """`f(node)`: its coordinates."""
        points = self.nodes["point"]
        if self.element.prototype.is_barycentric:
            points = np.column_stack([1 - points.sum(axis=1), points[:, :2]])
        return _table_function(points, self.scalar_type)

    def make_node_quadrature_weight(self) -> Any:
        """`f(node)`: its weight in the nodal rule of the cell."""
        return _table_function(self.nodes["weights"][:, 0], self.scalar_type)

    def make_trace_node_quadrature_weight(self) -> Any:
        """`f(node)`: its weight in the nodal rule of a side that it lies on."""
        return _table_function(self.nodes["weights"][:, 1], self.scalar_type)

    def make_node_dual_weight(self) -> Any:
        """`f(node)`: what gives its dof when it multiplies the value there; for vectors, in a dot product."""
        directions = self.nodes["direction"][:, : self.element.prototype.dimension]
        is_scalar = self.value is self.Value.Scalar
        return _table_function(np.ones(len(directions)) if is_scalar else directions, self.scalar_type)

    def make_element_inner_weight(self) -> Any:
        """`f(coords, node)`: the value of its function."""
        shape, reference = type(self.view), type(reference_view(self.element, self.scalar_type))

        def weight(coords: Any, node: int) -> Any:
            row = shape().values(reference().point(make_free_sample(0, coords)))[node]
            return row[0] if len(row) == 1 else row

        return method(weight)

    def make_element_inner_weight_gradient(self) -> Any:
        """`f(coords, node)`: the gradient of its function in the reference cell."""
        shape, reference = type(self.view), type(reference_view(self.element, self.scalar_type))
        size = 1 if self.value is self.Value.Scalar else reference.dimension

        def gradient(coords: Any, node: int) -> Any:
            slopes = shape().slopes(reference().point(make_free_sample(0, coords)))
            rows = wp.matrix(shape=(size, len(slopes[0])), dtype=coords.dtype)
            for component in range(size):
                rows[component] = slopes[node * size + component]
            return rows[0] if size == 1 else rows

        return method(gradient)


_VALUES = {
    ElementBasis.NEDELEC_FIRST_KIND: ShapeFunction.Value.CovariantVector,
    ElementBasis.RAVIART_THOMAS: ShapeFunction.Value.ContravariantVector,
}
_shape_function = functools.cache(ShapeFunction)


def make_element_shape_function(
    element: Element,
    degree: int,
    element_basis: ElementBasis | None = None,
    family: Polynomial | None = None,
    scalar_type: Any = None,
) -> ShapeFunction:
    """The shape functions of a reference cell. `family` spaces the nodes of a square or cube.

    All families of degree 0 are Lagrange's, and so are serendipity and B-splines of degree 1 or on a simplex.
    """
    element, basis = Element(element), ElementBasis(element_basis or "P")
    needs_product = basis in (ElementBasis.SERENDIPITY, ElementBasis.BSPLINE)
    if basis not in (ElementBasis.LAGRANGE, ElementBasis.SERENDIPITY):
        family = None
    if degree == 0 or (needs_product and (degree == 1 or element.prototype.is_simplex)):
        basis = ElementBasis.LAGRANGE
    return _shape_function(element, degree, basis, family, class_of(require_type(scalar_type or float)))
