"""The shape functions of each cell and family by name. Each name calls `make_element_shape_function`."""

from collections.abc import Callable
from typing import Any

from weft.fem._reference import Element
from weft.fem._shapes import ElementBasis, ShapeFunction, make_element_shape_function
from weft.fem.polynomial import Polynomial


def _plain(element: Element, basis: str) -> Callable[..., ShapeFunction]:
    def make(degree: int, scalar_type: Any = None) -> ShapeFunction:
        """The shape functions of this cell and family."""
        return make_element_shape_function(element, degree, ElementBasis(basis), None, scalar_type)

    return make


def _spaced(element: Element, basis: str) -> Callable[..., ShapeFunction]:
    def make(degree: int, family: Polynomial | None, scalar_type: Any = None) -> ShapeFunction:
        """The shape functions of this cell and family, with nodes that `family` spaces."""
        return make_element_shape_function(element, degree, ElementBasis(basis), family, scalar_type)

    return make


def ConstantShapeFunction(element: Element, scalar_type: Any = None) -> ShapeFunction:
    """The one function of degree 0."""
    return make_element_shape_function(element, 0, scalar_type=scalar_type)


SquareBipolynomialShapeFunctions = _spaced(Element.SQUARE, "P")
SquareSerendipityShapeFunctions = _spaced(Element.SQUARE, "S")
SquareBSplineShapeFunctions = _plain(Element.SQUARE, "B")
SquareNonConformingPolynomialShapeFunctions = _plain(Element.SQUARE, "dP")
SquareNedelecFirstKindShapeFunctions = _plain(Element.SQUARE, "N1")
SquareRaviartThomasShapeFunctions = _plain(Element.SQUARE, "RT")

CubeTripolynomialShapeFunctions = _spaced(Element.CUBE, "P")
CubeSerendipityShapeFunctions = _spaced(Element.CUBE, "S")
CubeBSplineShapeFunctions = _plain(Element.CUBE, "B")
CubeNonConformingPolynomialShapeFunctions = _plain(Element.CUBE, "dP")
CubeNedelecFirstKindShapeFunctions = _plain(Element.CUBE, "N1")
CubeRaviartThomasShapeFunctions = _plain(Element.CUBE, "RT")

TrianglePolynomialShapeFunctions = _plain(Element.TRIANGLE, "P")
TriangleNonConformingPolynomialShapeFunctions = _plain(Element.TRIANGLE, "dP")
TriangleNedelecFirstKindShapeFunctions = _plain(Element.TRIANGLE, "N1")
TriangleRaviartThomasShapeFunctions = _plain(Element.TRIANGLE, "RT")

TetrahedronPolynomialShapeFunctions = _plain(Element.TETRAHEDRON, "P")
TetrahedronNonConformingPolynomialShapeFunctions = _plain(Element.TETRAHEDRON, "dP")
TetrahedronNedelecFirstKindShapeFunctions = _plain(Element.TETRAHEDRON, "N1")
TetrahedronRaviartThomasShapeFunctions = _plain(Element.TETRAHEDRON, "RT")
