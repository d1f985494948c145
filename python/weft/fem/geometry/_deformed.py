"""Geometries that a field moves. They keep the cells, sides and nodes of the field's own geometry."""

from __future__ import annotations

from typing import Any

from weft._runtime import DeviceLike
from weft.fem._indices import Numbering
from weft.fem._shapes import ShapeFunction
from weft.fem._types import ElementKind
from weft.fem._views import method
from weft.fem.geometry._base import Geometry
from weft.fem.geometry._tree import TreeCellsView, TreeGeometry


class DeformedCellsView(TreeCellsView):
    """Fields: `reference`, the `rest` cells, `field`, and those of the tree."""

    is_affine = False

    @method
    def position(self, s: Any) -> Any:
        return self.field(s) + self.rest.position(s) if self.is_relative else self.field(s)

    @method
    def jacobian(self, s: Any) -> Any:
        at_rest = self.rest.jacobian(s)
        return self.field.grad(s) @ at_rest + at_rest if self.is_relative else self.field.grad(s) @ at_rest

    @method
    def environment(self, cell: int) -> Any:
        return self.rest.environment(cell)

    @method
    def is_present(self, cell: int) -> Any:
        return self.rest.is_present(cell)


class DeformedGeometry(TreeGeometry):
    """The geometry of `field`, moved by its values; or, unless `relative`, moved to them."""

    _is_curved = True

    def __init__(self, field: Any, relative: bool = True, build_bvh: bool = False) -> None:
        rest = self._rest = field.geometry
        shape = (rest.dimension,) if field.dtype is None else getattr(field.dtype, "_shape_", ())
        lengths = [rest.dimension] if relative else range(rest.cell_dimension, 4)
        if field.element_kind is not ElementKind.CELL or shape not in [(n,) for n in lengths]:
            raise ValueError(f"expected a field on cells, of vectors with a length in {list(lengths)}")
        super().__init__(rest.reference_cell(), shape[0], rest.scalar_type)
        self.field, self._is_relative, self.device, self.is_fixed = (
            field,
            bool(relative),
            rest.device,
            rest.is_fixed,
        )
        self._env_count, self.cell_env = rest.environment_count(), rest.cell_env
        if build_bvh:
            self.build_bvh()

    @property
    def base(self) -> Geometry:
        base: Geometry = self._rest.base
        return base

    def cell_arg_value(self, device: DeviceLike) -> Any:
        device = self.pick_device(device)
        return self._view(
            DeformedCellsView,
            {"is_relative": self._is_relative, **self.environment_constants()},
            reference=self._reference,
            rest=self._rest.cell_arg_value(device),
            field=self.field.eval_arg_value(device),
            **self._tree_fields,
        )

    def cell_count(self) -> int:
        return self.base.cell_count()

    def cell_members(self) -> Any:
        return self.base.cell_members()

    def side_count(self) -> int:
        return self.base.side_count()

    def boundary_side_count(self) -> int:
        return self.base.boundary_side_count()

    def side_topology(self, device: DeviceLike) -> Any:
        return self.base.side_topology(device)

    def side_index_arg_value(self, device: DeviceLike) -> Any:
        return self.base.side_index_arg_value(device)

    def check_sides(self) -> None:
        self.base.check_sides()

    def number_nodes(self, shape: ShapeFunction) -> Numbering:
        return self.base.number_nodes(shape)

    def has_cells_of(self, other: Geometry) -> bool:
        return self.base.has_cells_of(other)
