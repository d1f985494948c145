"""Regular grids, whose cells, sides and nodes all follow from formulas. The last axis varies fastest."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from weft._runtime import DeviceLike
from weft._types.classes import class_of, matrix, vector
from weft._types.handles import require_type
from weft.fem._indices import NodesView, Numbering, unravel
from weft.fem._reference import Element
from weft.fem._shapes import ShapeFunction
from weft.fem._views import View, method, view, wp
from weft.fem.geometry._base import Geometry
from weft.fem.geometry._elements import CellsView
from weft.fem.geometry._environments import RepeatedNodesView, RepeatedSidesView, checked_env_count
from weft.fem.geometry._lookup import passes

_MOST_INDICES = 2**31 - 1


@method
def _ravel(place: Any, shape: Any) -> Any:
    index = place[0]
    for axis in range(1, len(shape)):
        index = index * shape[axis] + place[axis]
    return index


@method
def _volume(shape: Any) -> Any:
    return _ravel(shape - type(shape)(1), shape) + 1


class GridCellsView(CellsView):
    """Fields: `reference`, `res`, `origin`, `cell_size`, `env_count`."""

    is_affine = True

    @method
    def environment(self, cell: int) -> Any:
        return cell // _volume(self.res) if self.has_environments else 0

    @method
    def corner(self, cell: int) -> Any:
        return self.reference.Point(unravel(cell - self.environment(cell) * _volume(self.res), self.res))

    @method
    def position(self, s: Any) -> Any:
        return self.origin + wp.cw_mul(self.corner(s.element_index) + self.reference.point(s), self.cell_size)

    @method
    def jacobian(self, s: Any) -> Any:
        return wp.diag(self.cell_size)

    @method
    def to_world(self, s: Any, slopes: Any) -> Any:
        for axis in range(len(self.cell_size)):
            slopes[axis] = slopes[axis] * (self.reference.scalar(1) / self.cell_size[axis])
        return slopes

    @method
    def point_of(self, cell: int, x: Any) -> Any:
        return wp.cw_div(x - self.origin, self.cell_size) - self.corner(cell)

    @method
    def coordinates(self, element: int, x: Any) -> Any:
        return self.reference.coords(self.point_of(element, x))

    @method
    def closest_point(self, element: int, x: Any) -> Any:
        point = self.point_of(element, x)
        kept = self.reference.clamp(point)
        return self.reference.coords(kept), wp.length_sq(wp.cw_mul(point - kept, self.cell_size))

    @method
    def place_at(self, x: Any) -> Any:
        """That of the cell which is closest to `x`."""
        last = self.res - type(self.res)(1)
        scaled = wp.min(wp.max(wp.cw_div(x - self.origin, self.cell_size), type(x)()), type(x)(last))
        return wp.min(wp.max(type(last)(scaled), type(last)()), last)

    @method
    def find(self, x: Any, max_dist: Any, environment: int, accepts: Any) -> Any:
        if self.has_environments and (environment < 0 or environment >= self.env_count):
            return -1
        first = environment * _volume(self.res) if self.has_environments else 0
        home = first + _ravel(self.place_at(x), self.res)
        if passes(accepts, home):
            return home
        low = self.place_at(x - type(x)(max_dist))
        shape = self.place_at(x + type(x)(max_dist)) - low + type(low)(1)
        best, least = int(-1), max_dist * max_dist
        for i in range(_volume(shape)):
            cell = first + _ravel(low + unravel(i, shape), self.res)
            distance = self.closest_point(cell, x)[1]
            if passes(accepts, cell) and (distance < least or (best < 0 and distance == least)):
                best, least = cell, distance
        return best


class GridSidesView(View):
    """Fields: `res`. Also the list of the sides on the boundary.

    For each axis in turn, each cell has the side below it. After all those come the sides at the upper ends.
    A *layer* is the cells at one end of an axis, in the cyclic order of the other axes.
    """

    @method
    def in_layer(self, index: int, per_cell: int) -> Any:
        """The axis and the place at its lower end, in a list of all layers with `per_cell` entries for each
        cell.
        """
        found, place, count = int(0), type(self.res)(), len(self.res)
        for axis in range(count):
            size = per_cell * (_volume(self.res) / self.res[axis])
            if index >= 0 and index < size:
                found, rest = axis, index / per_cell
                for turn in range(count - 1, 0, -1):
                    place[(axis + turn) % count] = rest % self.res[(axis + turn) % count]
                    rest = rest / self.res[(axis + turn) % count]
            index -= size
        return found, place

    @method
    def locate(self, side: int) -> Any:
        """The axis across a side, and the place of the cell above it, which may be past the end."""
        cells = _volume(self.res)
        if side < len(self.res) * cells:
            return side / cells, unravel(side % cells, self.res)
        axis, place = self.in_layer(side - len(self.res) * cells, 1)
        place[axis] = self.res[axis]
        return axis, place

    @method
    def is_below(self, axis: int, place: Any, which: int) -> Any:
        """Whether the inner or outer cell is below its side."""
        return place[axis] == self.res[axis] or (which == 0 and place[axis] > 0)

    @method
    def cell(self, side: int, which: int) -> Any:
        axis, place = self.locate(side)
        place[axis] -= int(self.is_below(axis, place, which))
        return _ravel(place, self.res)

    @method
    def frame(self, reference: Any, side: int, which: int) -> Any:
        axis, place = self.locate(side)
        first, second = 1 << ((axis + 1) % len(place)), 1 << ((axis + 2) % 3)
        origin = int(self.is_below(axis, place, which)) << axis
        # The first axis runs backward where the normal would otherwise point into the inner cell.
        if (place[axis] == 0) != (len(place) == 2 and axis == 1):
            origin |= first
        return reference.frame(origin | (origin ^ first) << 3 | (origin ^ second) << 6)

    @method
    def element(self, i: int) -> Any:
        axis, place = self.in_layer(i, 2)
        cells = _volume(self.res)
        return wp.where(i % 2 == 0, axis * cells + _ravel(place, self.res), len(place) * cells + i / 2)


class GridNodesView(NodesView):
    """Fields: `res`. The nodes are a lattice, of which each cell has `per_axis`, and the next starts `step`
    on.
    """

    @method
    def node(self, cell: int, k: int) -> Any:
        lattice = self.step * self.res + type(self.res)(self.per_axis - self.step)
        within = _ravel(unravel(k, type(self.res)(self.per_axis)), lattice)
        return _ravel(self.step * unravel(cell, self.res), lattice) + within


class GridPartNodesView(NodesView):
    """Fields: `res`, and for each node of a cell its `strides` and its number in the first, `firsts`."""

    @method
    def node(self, cell: int, k: int) -> Any:
        return self.firsts[k] + wp.dot(self.strides[k], unravel(cell, self.res))


def _number_parts(counts: tuple[int, ...], shape: ShapeFunction) -> tuple[int, Any, Any]:
    """The count, firsts and strides of nodes that are not a full lattice. Those that a shift by whole cells
    takes to each other are a lattice of their own, and the vertices come first.
    """
    step, places = shape.lattice
    parts, part_of_node = np.unique(places % step, axis=0, return_inverse=True)
    shapes = np.array(counts) + (parts == 0)
    sizes = shapes.prod(axis=1)
    strides = (sizes[:, None] // shapes.cumprod(axis=1))[part_of_node.ravel()]
    firsts = (sizes.cumsum() - sizes)[part_of_node.ravel()] + (places // step * strides).sum(axis=1)
    return int(sizes.sum()), firsts, strides


class _Grid(Geometry):
    _CELL: Element

    @staticmethod
    @method
    def get_cell(res: Any, cell_index: int) -> Any:
        """For kernels: the place of a cell. Further environments go on along the first axis."""
        return unravel(cell_index, res)

    def __init__(
        self,
        res: Any,
        bounds_lo: Any = None,
        bounds_hi: Any = None,
        scalar_type: Any = float,
        env_count: int = 1,
    ) -> None:
        dimension = self._CELL.prototype.dimension
        super().__init__(self._CELL, dimension, class_of(require_type(scalar_type)))
        self._env_count = checked_env_count(env_count)
        self._counts = tuple(map(operator.index, res))
        if len(self._counts) != dimension or min(self._counts) < 1:
            raise ValueError(f"expected {dimension} counts of 1 or more as res, but found {self._counts}")
        if self.side_count() > _MOST_INDICES:
            raise ValueError(f"a grid of {self._counts} cells has 2^31 sides or more")
        low = [0.0] * dimension if bounds_lo is None else [float(x) for x in bounds_lo]
        high = [1.0] * dimension if bounds_hi is None else [float(x) for x in bounds_hi]
        extents = [b - a for a, b in zip(low, high, strict=False)]
        if not len(low) == len(high) == dimension or not all(0 < x < math.inf for x in extents):
            raise ValueError(
                f"expected finite bounds_lo below bounds_hi on each axis, but found {low} and {high}"
            )
        point = vector(dimension, self.scalar_type)
        self.res = vector(dimension, wp.int32)(*self._counts)
        self.bounds_lo = self.origin = point(*low)
        self.bounds_hi, self.extents = point(*high), point(*extents)
        self.cell_size = point(*map(operator.truediv, extents, self._counts))
        self._cells = view(
            GridCellsView,
            self.environment_constants(),
            reference=self._reference,
            res=self.res,
            origin=self.origin,
            cell_size=self.cell_size,
            env_count=self._env_count,
        )
        self._sides = view(GridSidesView, {}, res=self.res)
        if self._env_count > 1:
            self._sides = view(
                RepeatedSidesView,
                {},
                one=self._sides,
                cell_count=self.cell_count_per_environment(),
                side_count=self.side_count_per_environment(),
                boundary_count=self.boundary_side_count_per_environment(),
            )

    def cell_count(self) -> int:
        return self._env_count * math.prod(self._counts)

    def vertex_count(self) -> int:
        return self._env_count * math.prod(n + 1 for n in self._counts)

    def edge_count(self) -> int:
        return sum(self.vertex_count() // (n + 1) * n for n in self._counts)

    def side_count(self) -> int:
        return self.dimension * self.cell_count() + self.boundary_side_count() // 2

    def boundary_side_count(self) -> int:
        return 2 * sum(self.cell_count() // n for n in self._counts)

    def cell_count_per_environment(self) -> int:
        return self.cell_count() // self._env_count

    def vertex_count_per_environment(self) -> int:
        return self.vertex_count() // self._env_count

    def edge_count_per_environment(self) -> int:
        return self.edge_count() // self._env_count

    def side_count_per_environment(self) -> int:
        return self.side_count() // self._env_count

    def boundary_side_count_per_environment(self) -> int:
        return self.boundary_side_count() // self._env_count

    def cell_arg_value(self, device: DeviceLike) -> Any:
        return self._cells

    def side_topology(self, device: DeviceLike) -> Any:
        return self._sides

    def side_index_arg_value(self, device: DeviceLike) -> Any:
        return self._sides

    def number_nodes(self, shape: ShapeFunction) -> Numbering:
        count, nodes, _ = self._number_one_environment(shape)
        if count * self._env_count >= _MOST_INDICES:
            raise ValueError("the space has 2^31 nodes or more")
        if self._env_count > 1:
            counts = {"cell_count": self.cell_count_per_environment(), "node_count": count}
            nodes = view(RepeatedNodesView, {"per_cell": nodes.per_cell}, one=nodes, **counts)
        return Numbering(count * self._env_count, nodes)

    def _number_one_environment(self, shape: ShapeFunction) -> Numbering:
        per_axis, step = shape.nodes_per_axis, shape.lattice[0]
        constants = {"per_cell": shape.NODES_PER_ELEMENT}
        if per_axis:
            count = math.prod(n * step + per_axis - step for n in self._counts)
            constants |= {"per_axis": per_axis, "step": step}
            return Numbering(count, view(GridNodesView, constants, res=self.res))
        count, firsts, strides = _number_parts(self._counts, shape)
        firsts = vector(len(firsts), wp.int32)(firsts.astype(np.int32))
        strides = matrix(strides.shape, wp.int32)(strides.astype(np.int32))
        return Numbering(
            count, view(GridPartNodesView, constants, res=self.res, firsts=firsts, strides=strides)
        )

    def has_cells_of(self, other: Geometry) -> bool:
        base = other.base
        return isinstance(base, _Grid) and (base._counts, base._env_count) == (self._counts, self._env_count)


class Grid2D(_Grid):
    """`res` rectangles along each axis, by default in the unit square, in `env_count` environments."""

    _CELL = Element.SQUARE


class Grid3D(_Grid):
    """`res` boxes along each axis, by default in the unit cube, in `env_count` environments."""

    _CELL = Element.CUBE
