"""What the host knows of any geometry."""

from __future__ import annotations

from typing import Any

from weft import _core
from weft._arrays.array import array
from weft._errors import MismatchError
from weft._runtime import DeviceLike
from weft._types.classes import vector
from weft.fem._indices import EVERYTHING, Numbering
from weft.fem._reference import Element, reference_view
from weft.fem._shapes import ShapeFunction
from weft.fem._types import SAMPLES
from weft.fem._views import Operator, ViewCache, run, wp
from weft.fem.geometry._elements import SidesView, orientation

_SIDES = {
    Element.SQUARE: Element.LINE_SEGMENT,
    Element.TRIANGLE: Element.LINE_SEGMENT,
    Element.CUBE: Element.SQUARE,
    Element.TETRAHEDRON: Element.TRIANGLE,
}
_NO_FAULT = 2**31 - 1


def _find_bad_cells(cells: Any, firsts: Any) -> None:
    cell = wp.tid()
    middle = cells.jacobian(cells.reference.sample(cell, cells.reference.center()))
    scales = cells.reference.Point()
    for axis in range(len(scales)):
        scales[axis] = cells.reference.scalar(1) / wp.length(middle[:, axis])
    facing, noise = (
        orientation(middle @ wp.diag(scales)),
        cells.reference.scalar(4.0 * cells.reference.epsilon),
    )
    if not wp.length(facing) > noise:
        wp.atomic_min(firsts, 0, cell)
    if not cells.is_affine:
        for k in range(len(cells.reference.corner_bits())):
            s = cells.reference.sample(cell, cells.reference.corner(cells.reference.corner_bits()[k]))
            if wp.dot(orientation(cells.jacobian(s) @ wp.diag(scales)), wp.normalize(facing)) < -wp.sqrt(
                noise
            ):
                wp.atomic_min(firsts, 1, cell)


def _find_folded_sides(sides: Any, firsts: Any) -> None:
    side = wp.tid()
    s = sides.reference.sample(side, sides.reference.center())
    outer = sides.to_cell(s, 1)
    inward = sides.cells.jacobian(outer) @ (
        sides.cells.reference.center() - sides.cells.reference.point(outer)
    )
    if outer.element_index != sides.cell_of(side, 0) and wp.dot(inward, sides.normal(s)) < 0.0:
        wp.atomic_min(firsts, 2, outer.element_index)


class Geometry:
    """Cells of one kind, and the sides between and around them."""

    dimension: int  # of the world
    scalar_type: Any
    device: Any = None  # of its arrays, if it has any
    is_fixed = True  # whether its cells keep their neighbours and nodes for life
    cell_env: array | None = None
    _env_count = 1
    rebuild_count = 0

    # For kernels that take `cell_arg_value`, `side_arg_value` or `side_index_arg_value`.
    cell_position = side_position = Operator("position")
    cell_measure = side_measure = Operator("measure")
    cell_normal = side_normal = Operator("normal")
    cell_environment_index = side_environment_index = Operator("environment_index")
    cell_lookup = Operator("lookup")
    boundary_side_index = Operator("element")

    def __init__(self, cell: Element, dimension: int, scalar_type: Any) -> None:
        if scalar_type not in SAMPLES:
            raise TypeError(f"expected float32 or float64 for a geometry, but found {scalar_type!r}")
        self._cell, self.dimension, self.scalar_type = cell, dimension, scalar_type
        self.cell_dimension = cell.prototype.dimension
        self.sample_type, self.coords_type = SAMPLES[scalar_type], vector(3, scalar_type)
        self._reference = reference_view(cell, scalar_type)
        self._view = ViewCache()

    # ---- What each kind of geometry provides

    def cell_count(self) -> int:
        raise NotImplementedError

    def side_count(self) -> int:
        raise NotImplementedError

    def boundary_side_count(self) -> int:
        raise NotImplementedError

    def cell_arg_value(self, device: DeviceLike) -> Any:
        """The cells, as a kernel takes them."""
        raise NotImplementedError

    def side_topology(self, device: DeviceLike) -> Any:
        """The `topology` of a SidesView."""
        raise NotImplementedError

    def side_index_arg_value(self, device: DeviceLike) -> Any:
        """The sides on the boundary, as a kernel takes them."""
        raise NotImplementedError

    def number_nodes(self, shape: ShapeFunction) -> Numbering:
        """The nodes of the continuous space with these shape functions."""
        raise NotImplementedError

    def cell_members(self) -> Any:
        """The subset of the cells that are there, where `cell_count` is only the room for them."""
        return EVERYTHING

    def supports_cell_lookup(self, device: DeviceLike = None) -> bool:
        return True

    def has_cells_of(self, other: Geometry) -> bool:
        """Whether the two have the same cells and sides, wherever those lie."""
        return self.base is other.base

    def check_sides(self) -> None:
        """Raises unless each side has one or two cells."""

    # ---- What follows from that

    @property
    def base(self) -> Geometry:
        """The geometry that this one deforms, or else itself."""
        return self

    @property
    def name(self) -> str:
        """One for each type of `cell_arg_value`."""
        return f"{type(self).__name__}{'_envs' * (self._env_count > 1)}_{id(self.CellArg):x}"

    def reference_cell(self) -> Element:
        return self._cell

    def reference_side(self) -> Element:
        return _SIDES[self._cell]

    def environment_count(self) -> int:
        return self._env_count

    def environment_constants(self) -> dict[str, Any]:
        """Those of the view of the cells."""
        if self._env_count == 1:
            return {}
        reason = "the geometry has several environments, so a look-up needs an env_index or a guess"
        return {"has_environments": True, "only_environment": reason}

    def check_current(self, rebuild_count: int, what: str) -> None:
        """Raises unless `what`, which was made at that `rebuild_count` of the base, is of today's cells."""
        if rebuild_count != self.base.rebuild_count:
            raise MismatchError(f"the grid has been rebuilt, but {what} has not")

    def pick_device(self, device: DeviceLike) -> Any:
        """The device to work on: by default that of the geometry's arrays, and else the current one."""
        chosen = _core.get_device(self.device if device is None else device)
        if self.device is not None and chosen != self.device:
            raise MismatchError(
                f"this {type(self).__name__} is on {self.device}, but the work is on {chosen}"
            )
        return chosen

    def side_arg_value(self, device: DeviceLike) -> Any:
        """The sides, as a kernel takes them."""
        cells = self.cell_arg_value(device)
        reference = reference_view(self.reference_side(), self.scalar_type)
        constants = {"is_affine": cells.is_affine}
        return self._view(
            SidesView, constants, reference=reference, cells=cells, topology=self.side_topology(device)
        )

    @property
    def CellArg(self) -> Any:
        return type(self.cell_arg_value(self.device))

    @property
    def SideArg(self) -> Any:
        return type(self.side_arg_value(self.device))

    @property
    def SideIndexArg(self) -> Any:
        return type(self.side_index_arg_value(self.device))

    def check_cells(self, device: DeviceLike = None) -> None:
        """Waits for the device, and raises if a cell is degenerate, twisted, or folded over a neighbour.

        The vertices of a cell may turn either way. A mesh is checked when it is made, and not when they move.
        """
        device = self.pick_device(device)
        firsts = array([_NO_FAULT] * 3, dtype=wp.int32, device=device)
        run(
            _find_bad_cells,
            self.cell_count(),
            self.cell_arg_value(device),
            firsts,
            device=device,
            records=False,
        )
        if self.cell_dimension == self.dimension:
            sides = self.side_arg_value(device)
            run(_find_folded_sides, self.side_count(), sides, firsts, device=device, records=False)
        faults = (
            "is degenerate: it has no volume, or a vertex that is not finite",
            "is inverted at a corner: it is not convex, or its vertices are out of order",
            "overlaps a neighbour, so one of the two is inverted",
        )
        for cell, fault in zip(firsts.numpy().tolist(), faults, strict=True):
            if cell != _NO_FAULT:
                raise ValueError(f"cell {cell} of this {type(self).__name__} {fault}")
