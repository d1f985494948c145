"""What all fields share. A kind of field is written for cells, and one trace takes any of them to sides."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable
from typing import Any

from weft._runtime import DeviceLike
from weft._types.classes import matrix, vector
from weft._types.handles import require_type
from weft.fem._types import ElementKind, Field, scalar_of
from weft.fem._views import View, ViewCache, method
from weft.fem.geometry._base import Geometry
from weft.fem.geometry._deformed import DeformedGeometry
from weft.fem.linalg import skew_part, symmetric_part

# As `node_index_in_elt`: the whole field, and not one node's part of it.
ALL_NODES = -1


@functools.cache
def derivative_types(dtype: Any, dimension: int) -> tuple[Any, Any]:
    """Those of the gradient and the divergence of such values; None for one that they do not have."""
    scalar, kind = scalar_of(dtype), require_type(dtype).kind
    shape: Any = getattr(dtype, "_shape_", None)
    if kind == "scalar":
        return vector(dimension, scalar), None
    if kind == "matrix":
        return None, vector(shape[1], scalar) if shape[0] == dimension else None
    return matrix((shape[0], dimension), scalar), scalar if shape[0] == dimension else None


def node_operator(definition: Callable[..., Any]) -> Any:
    """Marks a method that takes a node of the element. For a test or trial field, that defaults to
    its own.
    """
    with_node = method(definition)

    def with_own_node(self: Any, s: Any) -> Any:
        return with_node(self, s, self.own_node(s))

    del with_own_node.__annotations__["self"]
    with_own_node.__name__ = definition.__name__
    return method(with_own_node, with_node)


class FieldView(View):
    """A subclass has `inner`, `grad` and `div`. Each takes a sample and, with the default
    ALL_NODES, a node.
    """

    own_node = "only a test or trial field has a node of its own, so pass node_index_in_elt"

    @method
    def __call__(self, s: Any, node_index_in_elt: int = ALL_NODES) -> Any:
        return self.inner(s, node_index_in_elt)

    outer = __call__

    @method
    def grad_outer(self, s: Any, node_index_in_elt: int = ALL_NODES) -> Any:
        return self.grad(s, node_index_in_elt)

    @method
    def div_outer(self, s: Any, node_index_in_elt: int = ALL_NODES) -> Any:
        return self.div(s, node_index_in_elt)

    @method
    def D(self, s: Any) -> Any:
        return symmetric_part(self.grad(s))

    @method
    def curl(self, s: Any) -> Any:
        return skew_part(self.grad(s))

    @method
    def jump(self, s: Any) -> Any:
        return self.inner(s) - self.outer(s)

    @method
    def average(self, s: Any) -> Any:
        return _halved(self.inner(s) + self.outer(s))

    @method
    def grad_jump(self, s: Any) -> Any:
        return self.grad(s) - self.grad_outer(s)

    @method
    def grad_average(self, s: Any) -> Any:
        return _halved(self.grad(s) + self.grad_outer(s))

    @method
    def cells(self) -> Any:
        return self

    @method
    def across(self) -> Any:
        """The field as a side's outer cell has it. Only test and trial fields differ."""
        return self


@method
def _halved(x: Any) -> Any:
    return x * x.dtype(0.5)


class TraceView(FieldView):
    """Fields: `sides`, and a `field` on their cells. Its nodes are those of the inner cell, and then the
    outer's.
    """

    @method
    def outer_node(self, k: int) -> Any:
        """A node of the inner cell becomes one that the outer cell does not have."""
        return k if k < 0 else (k - self.per_cell if k >= self.per_cell else self.per_cell)

    @method
    def inner(self, s: Any, node_index_in_elt: int = ALL_NODES) -> Any:
        return self.field.inner(self.sides.to_cell(s, 0), node_index_in_elt)

    @method
    def outer(self, s: Any, node_index_in_elt: int = ALL_NODES) -> Any:
        return self.field.across().inner(self.sides.to_cell(s, 1), self.outer_node(node_index_in_elt))

    @method
    def grad(self, s: Any, node_index_in_elt: int = ALL_NODES) -> Any:
        return self.field.grad(self.sides.to_cell(s, 0), node_index_in_elt)

    @method
    def grad_outer(self, s: Any, node_index_in_elt: int = ALL_NODES) -> Any:
        return self.field.across().grad(self.sides.to_cell(s, 1), self.outer_node(node_index_in_elt))

    @method
    def div(self, s: Any, node_index_in_elt: int = ALL_NODES) -> Any:
        return self.field.div(self.sides.to_cell(s, 0), node_index_in_elt)

    @method
    def div_outer(self, s: Any, node_index_in_elt: int = ALL_NODES) -> Any:
        return self.field.across().div(self.sides.to_cell(s, 1), self.outer_node(node_index_in_elt))

    @method
    def cells(self) -> Any:
        return self.field

    @method
    def with_dofs(self, dofs: Any, dof: Any) -> Any:
        return self.Local(self.sides, self.field.with_dofs(dofs, dof))

    @method
    def own_node(self, s: Any) -> Any:
        return self.field.own_node(s)

    @method
    def node_count(self, s: Any) -> Any:
        return self.per_cell + self.field.node_count(self.sides.to_cell(s, 1))

    @method
    def node_partition_index(self, node_index: int) -> Any:
        return self.field.node_partition_index(node_index)

    @node_operator
    def node_index(self, s: Any, node_index_in_elt: int) -> Any:
        on_cell = self.sides.to_cell(s, node_index_in_elt // self.per_cell)
        return self.field.node_index(on_cell, node_index_in_elt % self.per_cell)

    @node_operator
    def at_node(self, s: Any, node_index_in_elt: int) -> Any:
        return self.field.at_side_node(self.sides, s, node_index_in_elt)

    @node_operator
    def node_inner_weight(self, s: Any, node_index_in_elt: int) -> Any:
        return self.field.node_inner_weight(self.sides.to_cell(s, 0), node_index_in_elt)

    @node_operator
    def node_outer_weight(self, s: Any, node_index_in_elt: int) -> Any:
        return self.field.node_inner_weight(self.sides.to_cell(s, 1), node_index_in_elt - self.per_cell)

    @node_operator
    def node_inner_weight_gradient(self, s: Any, node_index_in_elt: int) -> Any:
        return self.field.node_inner_weight_gradient(self.sides.to_cell(s, 0), node_index_in_elt)

    @node_operator
    def node_outer_weight_gradient(self, s: Any, node_index_in_elt: int) -> Any:
        return self.field.node_inner_weight_gradient(
            self.sides.to_cell(s, 1), node_index_in_elt - self.per_cell
        )


class FieldLike(Field):
    """The base of all that an integrand can take as a field."""

    geometry: Geometry
    element_kind: ElementKind
    dtype: Any  # of its values; None if only the compiler knows
    degree: int  # which the default quadrature allows for

    def __init__(self) -> None:
        self._view = ViewCache()

    def cell_view(self, device: Any) -> Any:
        """The field on cells."""
        raise NotImplementedError

    def gradient_valid(self) -> bool:
        return derivative_types(self.dtype, self.geometry.dimension)[0] is not None

    def divergence_valid(self) -> bool:
        return derivative_types(self.dtype, self.geometry.dimension)[1] is not None

    def _constants(self) -> dict[str, Hashable]:
        """Those of any view of this field, with the reasons for the operators that it lacks."""
        constants: dict[str, Hashable] = {"degree": self.degree, "scalar_type": self.geometry.scalar_type}
        if not self.gradient_valid():
            names = ("grad", "grad_outer", "grad_jump", "grad_average", "D", "curl")
            constants |= dict.fromkeys(names, "it takes a field of numbers or vectors, or a grad_func")
        if not self.divergence_valid():
            reason = "it takes vectors or matrices with a row for each axis, or a div_func"
            constants |= dict.fromkeys(("div", "div_outer"), reason)
        return constants

    def _trace_constants(self, field: Any, device: Any) -> dict[str, Hashable]:
        return self._constants() | {"per_cell": getattr(field, "per_cell", 0)}

    def eval_arg_value(self, device: DeviceLike) -> Any:
        """The field, as an integrand takes it."""
        device = self.geometry.pick_device(device)
        field = self.cell_view(device)
        if self.element_kind is ElementKind.CELL:
            return field
        sides = self.geometry.side_arg_value(device)
        return self._view(TraceView, self._trace_constants(field, device), sides=sides, field=field)


class GeometryField(FieldLike):
    """The base of fields that have values of their own."""

    def trace(self) -> GeometryField:
        """The same field on the sides of the geometry."""
        return self if self.element_kind is ElementKind.SIDE else _Trace(self)

    def make_deformed_geometry(self, relative: bool = True) -> DeformedGeometry:
        """The geometry moved by this field's values; or, unless `relative`, moved to them."""
        return DeformedGeometry(self, relative)


class _Trace(GeometryField):
    element_kind = ElementKind.SIDE

    def __init__(self, field: GeometryField) -> None:
        super().__init__()
        self._field = field

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__dict__.get("_field"), name)

    def cell_view(self, device: Any) -> Any:
        return self._field.cell_view(device)

    def _constants(self) -> dict[str, Hashable]:
        return self._field._constants()
