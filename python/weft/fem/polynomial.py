"""Families of points on [0, 1], and the quadrature rules that they give on the reference cells."""

from enum import Enum
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from weft import _core

__all__ = ["Polynomial", "cell_quadrature", "is_closed", "lagrange_scales", "quadrature_1d"]

_Numbers: TypeAlias = NDArray[np.float64]
CellName: TypeAlias = Literal["segment", "square", "cube", "triangle", "tetrahedron"]


class Polynomial(Enum):
    """Where n points lie in [0, 1]."""

    GAUSS_LEGENDRE = "GL"  # the roots of a Legendre polynomial
    LOBATTO_GAUSS_LEGENDRE = "LGL"  # both ends, and the extremes of a Legendre polynomial
    EQUISPACED_CLOSED = "closed"  # i / (n - 1)
    EQUISPACED_OPEN = "open"  # (i + 1) / (n + 1)

    def __str__(self) -> str:
        return self.value


_FAMILIES = {
    None: _core.QUADRATURE_DEFAULT,
    Polynomial.GAUSS_LEGENDRE: _core.QUADRATURE_GAUSS_LEGENDRE,
    Polynomial.LOBATTO_GAUSS_LEGENDRE: _core.QUADRATURE_GAUSS_LOBATTO,
    Polynomial.EQUISPACED_CLOSED: _core.QUADRATURE_EQUISPACED_CLOSED,
    Polynomial.EQUISPACED_OPEN: _core.QUADRATURE_EQUISPACED_OPEN,
}
_CELLS = {
    "segment": _core.QUADRATURE_SEGMENT,
    "square": _core.QUADRATURE_SQUARE,
    "cube": _core.QUADRATURE_CUBE,
    "triangle": _core.QUADRATURE_TRIANGLE,
    "tetrahedron": _core.QUADRATURE_TETRAHEDRON,
}


def family_code(family: Any) -> int:
    if family not in _FAMILIES:
        raise ValueError(f"expected a member of Polynomial as the family, but found {family!r}")
    return _FAMILIES[family]


def is_closed(family: Polynomial | None) -> bool:
    """Whether 0 and 1 are among the family's points."""
    return family in (Polynomial.LOBATTO_GAUSS_LEGENDRE, Polynomial.EQUISPACED_CLOSED)


def quadrature_1d(point_count: int, family: Polynomial | None) -> tuple[_Numbers, _Numbers]:
    """A family's points in ascending order, and their weights, which sum to 1."""
    points, weights = _core.quadrature_interval(family_code(family), point_count)
    return np.frombuffer(points).copy(), np.frombuffer(weights).copy()


def cell_quadrature(
    cell: CellName, order: int, family: Polynomial | None = None
) -> tuple[_Numbers, _Numbers]:
    """Points of shape (n, 3), and weights that give the mean of any polynomial of degree `order` over a cell.

    Coordinates past the cell's dimension are 0, but a triangle's third is `1 - x - y`.
    """
    if cell not in _CELLS:
        raise ValueError(f"expected a cell among {list(_CELLS)}, but found {cell!r}")
    rows = np.frombuffer(_core.quadrature_points(_CELLS[cell], order, family_code(family))).reshape(-1, 4)
    return rows[:, :3].copy(), rows[:, 3].copy()


def lagrange_scales(coords: ArrayLike) -> _Numbers:
    """For each point, the factor that makes the product of `x - other` over the other points 1 there."""
    points = np.asarray(coords, np.float64)
    if points.ndim != 1 or len(np.unique(points)) != len(points):
        raise ValueError(f"expected a list of distinct points, but found {coords!r}")
    scales: _Numbers = 1 / (points[:, None] - points + np.eye(len(points))).prod(axis=1)
    return scales
