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
from weft.fem._reference import Element
from weft.fem._views import Table, View, method, view, wp
from weft.fem.polynomial import Polynomial, family_code

# As `weft_fem_node` and `weft_fem_term`.
_NODE = np.dtype([("point", "f8", 3), ("weights", "f8", 2), ("ties", "i4", 8)])
_TERM = np.dtype([("row", "i4"), ("factors", "i4", 3), ("coefficient", "f8")])


class ElementBasis(Enum):
    """The families of shape functions."""

    LAGRANGE = "P"
    SERENDIPITY = "S"
    NONCONFORMING_POLYNOMIAL = "dP"
    NEDELEC_FIRST_KIND = "N1"
    RAVIART_THOMAS = "RT"
    BSPLINE = "B"


_FAMILIES = {ElementBasis.LAGRANGE: _core.FEM_LAGRANGE}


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
    polynomials = [[c or -0.0 for c in np.trim_zeros(row, "b")[::-1].tolist()] for row in factors]
    rows, picks, coefficients = (terms[name].tolist() for name in _TERM.names or ())
    factor_count, term_count = len(polynomials), len(rows)
    values_type = matrix((max(rows) // components + 1, components), scalar)
    factors_type = matrix((dimension, factor_count), scalar)

    def values(point: point_type) -> Any:
        table = factors_type()
        for axis in range(dimension):
            for f in range(factor_count):
                total = scalar(wp.static(polynomials[f][0]))
                for n in range(1, wp.static(len(polynomials[f]))):
                    total = total * (point[axis] - scalar(origin)) + scalar(wp.static(polynomials[f][n]))
                table[axis, f] = total
        result = values_type(-0.0)
        for t in range(term_count):
            product = scalar(wp.static(coefficients[t]))
            for axis in range(dimension):
                product *= table[axis, wp.static(picks[t][axis])]
            result[wp.static(rows[t] // components), wp.static(rows[t] % components)] += product
        return result

    return method(values)


class ShapeFunction:
    """The functions of one cell's nodes. `make_element_shape_function` makes them."""

    def __init__(
        self,
        element: Element,
        degree: int,
        element_basis: ElementBasis,
        family: Polynomial | None,
        scalar_type: Any,
    ) -> None:
        if element_basis not in _FAMILIES:
            raise NotBuiltError(f"Weft has no shape functions of the family {element_basis.name}")
        prototype = element.prototype
        self.element, self.element_basis, self.family = element, element_basis, family
        self.ORDER, self.scalar_type = degree, scalar_type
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
        # For each node: its point, and its weights on a cell and on a side.
        rows = np.hstack([self.nodes["point"], self.nodes["weights"]])
        self.node_table = Table(rows, vector(5, scalar_type))
        point_type = vector(prototype.dimension, scalar_type)
        polynomials = np.frombuffer(factors).reshape(factor_count, factor_count)
        values = _evaluator(point_type, components, origin, polynomials, np.frombuffer(terms, _TERM))
        space: Any = JetSpace(point_type if prototype.dimension > 1 else scalar_type)
        self.view = view(ShapeView, {"values": values, "seed": space.seed})


_shape_function = functools.cache(ShapeFunction)


def make_element_shape_function(
    element: Element,
    degree: int,
    element_basis: ElementBasis | None = None,
    family: Polynomial | None = None,
    scalar_type: Any = None,
) -> ShapeFunction:
    """The shape functions of a reference cell. `family` spaces the nodes of a square or cube."""
    scalar = class_of(require_type(scalar_type or float))
    return _shape_function(Element(element), degree, ElementBasis(element_basis or "P"), family, scalar)
