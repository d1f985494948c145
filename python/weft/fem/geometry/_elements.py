"""The views of a geometry: its cells and its sides.

A kind of geometry gives `position` and `jacobian` for its cells, and says where in those its sides lie. All
else follows from that here.
"""

from __future__ import annotations

from typing import Any

from weft._language.function import func
from weft.fem._reference import TOLERANCE, left_inverse
from weft.fem._types import OUTSIDE, column
from weft.fem._views import View, method, overloads, wp
from weft.fem.geometry._lookup import LookupView

_NEWTON_STEPS = 16


@method
def orientation(jacobian: Any) -> Any:
    """The exterior product of the columns, as a vector whose length is the measure that they span."""
    row = jacobian[0]
    if wp.static(len(row) == 1):
        return jacobian[:, 0]
    elif wp.static(len(row) == len(jacobian)):
        return wp.vector(wp.determinant(jacobian), length=1)
    else:
        return wp.cross(jacobian[:, 0], jacobian[:, 1])


class ElementsView(View):
    """Cells or sides. They have the field `reference`, and the constants `is_affine` and `is_side`."""

    @method
    def _environment_of_sample(self, s: Any) -> Any:
        return self.environment(s.element_index)

    @overloads(_environment_of_sample)
    def environment_index(self, element: int) -> Any:
        return self.environment(element)

    @method
    def measure(self, s: Any) -> Any:
        spanned = orientation(self.jacobian(s))
        size = wp.abs(spanned[0]) if len(spanned) == 1 else wp.length(spanned)
        return size * self.reference.scalar(self.reference.measure)

    @func
    def invert(self, element: int, x: Any, stays_inside: bool) -> Any:
        """The sample of an element that is closest to `x`, by Gauss-Newton steps."""
        point, step = self.reference.center(), int(0)
        while step < _NEWTON_STEPS:
            s, before = self.reference.sample(element, point), point
            if stays_inside:
                point = self.reference.nearest(self.jacobian(s), point, x - self.position(s))
            else:
                point += left_inverse(self.jacobian(s)) @ (x - self.position(s))
            if self.is_affine or wp.length_sq(point - before) < self.reference.epsilon:
                break
            step += 1
        return self.reference.sample(element, point)

    @method
    def coordinates(self, element: int, x: Any) -> Any:
        return self.invert(element, x, False).element_coords

    @method
    def closest_point(self, element: int, x: Any) -> Any:
        s = self.invert(element, x, True)
        return s.element_coords, wp.length_sq(self.position(s) - x)


class CellsView(ElementsView, LookupView):
    """A subclass has `position(s)`, `jacobian(s)` and, for look-ups, `find(x, max_dist, environment,
    accepts)`.
    """

    is_side = False
    has_environments = False

    @method
    def to_world(self, s: Any, slopes: Any) -> Any:
        """From derivatives by the reference coordinates, one in each row, to those by the world's."""
        return wp.transpose(left_inverse(self.jacobian(s))) @ slopes

    @method
    def normal(self, s: Any) -> Any:
        jacobian = self.jacobian(s)
        if len(jacobian[0]) < len(jacobian):
            return wp.normalize(orientation(jacobian))
        else:
            return type(jacobian[0])()

    @method
    def measure_ratio(self, s: Any) -> Any:
        return self.reference.scalar(1)

    @method
    def environment(self, cell: int) -> Any:
        return 0

    @method
    def is_present(self, cell: int) -> Any:
        return True

    @method
    def only_environment(self) -> Any:
        return 0

    @method
    def cell_of(self, cell: int, which: int) -> Any:
        return cell

    @method
    def from_cell(self, cell: int, which: int, s: Any) -> Any:
        return s

    @method
    def search(self, x: Any, max_dist: Any, environment: int, accepts: Any) -> Any:
        s = self.reference.nowhere()
        s.element_index = self.find(x, self.reference.scalar(max_dist), environment, accepts)
        if s.element_index >= 0:
            s.element_coords = self.closest_point(s.element_index, x)[0]
        return s


class SidesView(ElementsView):
    """Fields: `reference`, `cells`, and a `topology`.

    That has `cell(side, which)` for the inner (0) and outer (1) cell, and `frame(reference, side, which)`:
    the origin and the axes of the side in that cell's reference coordinates.
    """

    is_side = True

    @method
    def cell_of(self, side: int, which: int) -> Any:
        return self.topology.cell(side, which)

    @method
    def to_cell(self, s: Any, which: int) -> Any:
        origin, axes = self.topology.frame(self.cells.reference, s.element_index, which)
        s.element_coords = self.cells.reference.coords(origin + axes @ self.reference.point(s))
        s.element_index = self.cell_of(s.element_index, which)
        return s

    @method
    def from_cell(self, side: int, which: int, s: Any) -> Any:
        origin, axes = self.topology.frame(self.cells.reference, side, which)
        offset = self.cells.reference.point(s) - origin
        point = left_inverse(axes) @ offset
        is_on_side = wp.max(wp.length(axes @ point - offset), self.reference.excess(point)) <= TOLERANCE
        s.element_coords = wp.where(is_on_side, self.reference.coords(point), self.reference.Coords(OUTSIDE))
        s.element_index = side
        return s

    @method
    def position(self, s: Any) -> Any:
        return self.cells.position(self.to_cell(s, 0))

    @method
    def jacobian(self, s: Any) -> Any:
        axes = self.topology.frame(self.cells.reference, s.element_index, 0)[1]
        return self.cells.jacobian(self.to_cell(s, 0)) @ axes

    @method
    def normal(self, s: Any) -> Any:
        """Out of the inner cell, whichever way its vertices turn."""
        axes = self.topology.frame(self.cells.reference, s.element_index, 0)[1]
        if len(axes) == 2:
            outward = wp.vector(axes[1, 0], -axes[0, 0])
        else:
            outward = orientation(axes)
        return wp.normalize(self.cells.to_world(self.to_cell(s, 0), column(outward))[:, 0])

    @method
    def measure_ratio(self, s: Any) -> Any:
        smaller = wp.min(self.cells.measure(self.to_cell(s, 0)), self.cells.measure(self.to_cell(s, 1)))
        return self.measure(s) / smaller

    @method
    def environment(self, side: int) -> Any:
        return self.cells.environment(self.cell_of(side, 0))
