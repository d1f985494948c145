"""Reference elements.

A *point* has one coordinate for each dimension of its element. A sample's `element_coords` are the same with
zeros added, except on a triangle, where they are the three barycentric weights.
"""

from __future__ import annotations

import functools
import math
from enum import IntEnum
from typing import Any

import numpy as np

from weft import _core
from weft._language.function import func
from weft._types.classes import matrix, vector
from weft._types.scalars import Builtin
from weft.fem._types import OUTSIDE, make_free_sample
from weft.fem._views import View, method, view, wp
from weft.fem.polynomial import Polynomial, cell_quadrature

# How far outside of an element rounding may put a point that lies in it.
TOLERANCE = 1.0e-5

_detach = Builtin("_detach")


class Element(IntEnum):
    """The kinds of reference element."""

    LINE_SEGMENT = 1
    SQUARE = 2
    CUBE = 3
    TRIANGLE = 4
    TETRAHEDRON = 5

    @property
    def prototype(self) -> Prototype:
        """Its dimension, measure, centre and quadrature rules."""
        return _prototype(self)


class Prototype:
    """What the host knows of a reference element."""

    def __init__(self, element: Element) -> None:
        self._name: Any = element.name.lower().removeprefix("line_")
        self.code: int = getattr(_core, f"QUADRATURE_{self._name.upper()}")
        self.dimension, self.corner_bits, self.frames = _core.fem_cell(cell=self.code)
        self.is_simplex = element in (Element.TRIANGLE, Element.TETRAHEDRON)
        self.is_barycentric = element is Element.TRIANGLE

    def measure(self) -> float:
        return 1 / math.factorial(self.dimension) if self.is_simplex else 1.0

    def center(self) -> tuple[float, ...]:
        return tuple(self.instantiate_quadrature(0, None)[0][0].tolist())

    def instantiate_quadrature(self, order: int, family: Polynomial | None) -> tuple[Any, Any]:
        """The coordinates of a rule's points, and their weights, which sum to 1."""
        points, weights = cell_quadrature(self._name, order, family)
        return np.roll(points, 1, axis=1) if self.is_barycentric else points, weights


_prototype = functools.cache(Prototype)


@method
def left_inverse(axes: Any) -> Any:
    """Of a matrix with independent columns, of which it may have fewer than rows."""
    row = axes[0]
    if wp.static(len(row) == 1):
        return wp.transpose(axes) / wp.ddot(axes, axes)
    elif wp.static(len(row) == len(axes)):
        return wp.inverse(axes)
    else:
        return wp.inverse(wp.transpose(axes) @ axes) @ wp.transpose(axes)


class ReferenceView(View):
    """A reference element in one precision. It has no fields."""

    @method
    def point(self, s: Any) -> Any:
        point = self.Point()
        for i in range(self.dimension):
            point[i] = s.element_coords[i + int(self.is_barycentric)]
        return point

    @method
    def coords(self, point: Any) -> Any:
        coords = self.Coords()
        for i in range(self.dimension):
            coords[i + int(self.is_barycentric)] = point[i]
        if self.is_barycentric:
            coords[0] = self.scalar(1) - point[0] - point[1]
        return coords

    @method
    def sample(self, element: int, point: Any) -> Any:
        return make_free_sample(element, self.coords(point))

    @method
    def nowhere(self) -> Any:
        return make_free_sample(-1, self.Coords(OUTSIDE))

    @method
    def center(self) -> Any:
        return self.Point(self.middle)

    @method
    def corner(self, bits: int) -> Any:
        point = self.Point()
        for i in range(self.dimension):
            point[i] = self.scalar((bits >> i) & 1)
        return point

    @method
    def frame(self, bits: int) -> Any:
        """The origin and the axes of a vertex, edge or face, from its `weft_fem_entity_frame`."""
        origin, axes = self.corner(bits), self.SideAxes()
        for i in range(len(axes[0])):
            axes[:, i] = self.corner(bits >> (3 * i + 3)) - origin
        return origin, axes

    @method
    def excess(self, point: Any) -> Any:
        """How far a point is outside; not above 0 if it is inside."""
        highest = wp.dot(point, self.Point(1)) if self.is_simplex else wp.max(point)
        return wp.max(-wp.min(point), highest - self.scalar(1))

    @method
    def clamp(self, point: Any) -> Any:
        """A tie gives the derivative to the second operand, so a point on the border keeps its own."""
        kept = wp.min(self.Point(1), wp.max(self.Point(), point))
        if self.is_simplex:
            kept /= wp.max(wp.dot(kept, self.Point(1)), self.scalar(1))
        return kept

    @func
    def nearest(self, jacobian: Any, start: Any, offset: Any) -> Any:
        """The point of the element that minimizes |jacobian (point - start) - offset|.

        If the minimum is not inside, it is that of some vertex, edge or face, each of which is tried. One
        that only rounding has put outside keeps the derivative that it has inside.
        """
        best = start + left_inverse(jacobian) @ offset
        if self.excess(best) <= self.rounding:
            return best - _detach(best) + _detach(self.clamp(best))
        least, frames, entity = self.scalar(wp.inf), self.frames(), int(0)
        while entity < len(frames):
            point, axes = self.frame(frames[entity])
            rest, tangents = offset - jacobian @ (point - start), jacobian @ axes
            if axes[:, len(axes[0]) - 1] != self.Point():
                point += axes @ (left_inverse(tangents) @ rest)
            elif axes[:, 0] != self.Point():
                point += axes[:, 0] * (wp.dot(tangents[:, 0], rest) / wp.length_sq(tangents[:, 0]))
            point = self.clamp(point)
            distance = wp.length_sq(jacobian @ (point - start) - offset)
            if distance < least:
                best, least = point, distance
            entity += 1
        return best


def _constant_list(numbers: Any) -> Any:
    constant = vector(len(numbers), wp.int32)(*numbers)

    def listed() -> Any:
        return constant

    return method(listed)


@functools.cache
def reference_view(element: Element, scalar: Any) -> Any:
    prototype = element.prototype
    dimension = prototype.dimension
    epsilon = float(np.finfo(np.float64 if scalar is wp.float64 else np.float32).eps)
    constants = {
        "scalar": scalar,
        "epsilon": epsilon,
        "rounding": 1000 * epsilon,
        "dimension": dimension,
        "is_simplex": prototype.is_simplex,
        "is_barycentric": prototype.is_barycentric,
        "measure": prototype.measure(),
        "middle": 1 / (dimension + 1) if prototype.is_simplex else 0.5,
        "corner_bits": _constant_list(prototype.corner_bits),
        "frames": _constant_list(prototype.frames),
        "Point": vector(dimension, scalar),
        "Coords": vector(3, scalar),
        "SideAxes": matrix((dimension, max(dimension - 1, 1)), scalar),
    }
    return view(ReferenceView, constants)
