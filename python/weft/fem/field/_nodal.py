"""Fields over a function space. They differ only in where the dofs of a cell's nodes come from.

| View | Has the dofs |
|---|---|
| `DiscreteFieldView` | in an array |
| `UnitFieldView` | all zero, but for a 1 at the sample's test or trial dof |
| `LocalFieldView` | as a value, so that a form can be differentiated by them |
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from weft import _core
from weft._arrays.array import array
from weft._errors import MismatchError
from weft._types.classes import vector
from weft._types.handles import require_type
from weft.fem._types import NULL_NODE_INDEX, ElementKind, column, flatten
from weft.fem._views import method, type_of_value, view_type, wp
from weft.fem.field._base import ALL_NODES, FieldLike, FieldView, GeometryField, TraceView, node_operator


@method
def _row_or_zero(rows: Any, k: int) -> Any:
    """Selects among the rows, which keeps them in registers."""
    row = type(rows[0])()
    for n in range(len(rows)):
        row = wp.where(n == k, rows[n], row)
    return row


class _NodalView(FieldView):
    """Fields: `space`, and the `members` of a partition of it."""

    @method
    def inner(self, s: Any, node_index_in_elt: int = ALL_NODES) -> Any:
        return self.space.value(self, s, node_index_in_elt)

    @method
    def grad(self, s: Any, node_index_in_elt: int = ALL_NODES) -> Any:
        return self.space.gradient(self, s, node_index_in_elt)

    @method
    def div(self, s: Any, node_index_in_elt: int = ALL_NODES) -> Any:
        return self.space.divergence(self, s, node_index_in_elt)

    @method
    def curl(self, s: Any) -> Any:
        return self.space.curl(self, s)

    @method
    def zero_sum(self, weights: Any) -> Any:
        return wp.matrix(shape=(len(weights[0]), self.space.Dofs.length), dtype=weights.dtype)

    @method
    def node_count(self, s: Any) -> Any:
        return self.space.basis.topology.count(s.element_index)

    @method
    def node_partition_index(self, node_index: int) -> Any:
        rank = self.members.rank(node_index)
        return wp.where(rank < 0, NULL_NODE_INDEX, rank)

    @method
    def filled_slot(self, cell: int, k: int) -> Any:
        """A side counts all slots of its inner cell. With constraints, spare ones repeat the last node."""
        return wp.min(k, self.space.basis.topology.count(cell) - 1) if self.moves_samples else k

    @node_operator
    def node_index(self, s: Any, node_index_in_elt: int) -> Any:
        k = self.filled_slot(s.element_index, node_index_in_elt)
        node = self.space.basis.topology.node(s.element_index, k)
        return wp.where(node < 0, NULL_NODE_INDEX, node)

    @method
    def with_point_of(self, s: Any, moved: Any) -> Any:
        """`moved`, with the number and the weight of `s`, and for a test or trial field its dofs."""
        moved.qp_index, moved.qp_weight = (
            wp.where(moved.qp_index < 0, s.qp_index, moved.qp_index),
            s.qp_weight,
        )
        if self.is_virtual:
            moved.test_dof, moved.trial_dof = s.test_dof, s.trial_dof
        return moved

    @node_operator
    def at_node(self, s: Any, node_index_in_elt: int) -> Any:
        cells, k = self.space.cells, self.filled_slot(s.element_index, node_index_in_elt)
        if self.moves_samples:
            moved = self.space.basis.image_sample(cells, s.element_index, k)
            return self.carry_dof(cells, s, self.with_point_of(s, moved))
        else:
            return self.with_point_of(s, self.space.basis.node_sample(cells, s.element_index, k, False))

    @method
    def at_side_node(self, sides: Any, s: Any, slot: int) -> Any:
        """`at_node` for the trace."""
        side, which = s.element_index, slot // self.per_cell
        k = self.filled_slot(sides.cell_of(side, which), slot % self.per_cell)
        if self.moves_samples:
            moved = self.space.basis.side_sample(sides, side, which, k)
            return self.carry_dof(sides, s, self.with_point_of(s, moved))
        else:
            return sides.from_cell(side, which, self.at_node(sides.to_cell(s, which), k))

    @node_operator
    def node_inner_weight(self, s: Any, node_index_in_elt: int) -> Any:
        weight = _row_or_zero(self.space.basis.values(self.space.cells, s), node_index_in_elt)
        return weight[0] if len(weight) == 1 else weight

    @node_operator
    def node_inner_weight_gradient(self, s: Any, node_index_in_elt: int) -> Any:
        slopes = _row_or_zero(self.space.basis.slopes(self.space.cells, s), node_index_in_elt)
        if len(slopes) == self.space.cells.reference.dimension:
            return self.space.cells.to_world(s, column(slopes))[:, 0]
        else:
            return self.space.by_world(s, self.space.basis.as_gradient(self.space.cells, slopes))

    node_outer_weight = node_inner_weight
    node_outer_weight_gradient = node_inner_weight_gradient


class DiscreteFieldView(_NodalView):
    """It also has the field `values`. Nodes that are not in the partition count as zero."""

    is_virtual = False

    @method
    def carry_dof(self, elements: Any, s: Any, moved: Any) -> Any:
        return moved

    @method
    def combine(self, weights: Any, s: Any, only: int) -> Any:
        total = self.zero_sum(weights)
        for k in range(len(weights)):
            node = self.members.rank(self.space.basis.topology.node(s.element_index, k))
            if (self.has_all_nodes or node >= 0) and (only < 0 or only == k):
                total += wp.outer(weights[k], self.space.Dofs(flatten(self.values[node])))
        return total


class _VirtualView(_NodalView):
    is_virtual = True

    @method
    def dof(self, s: Any) -> Any:
        return s.test_dof if self.is_test else s.trial_dof


class UnitFieldView(_VirtualView):
    """It also has the field `first`: the slot of its cell's first node."""

    @method
    def own_node(self, s: Any) -> Any:
        return self.dof(s)[0]

    @method
    def combine(self, weights: Any, s: Any, only: int) -> Any:
        total, k = self.zero_sum(weights), self.own_node(s) - self.first
        row = _row_or_zero(weights, wp.where(only < 0 or only == k, k, -1))
        for component in range(self.space.Dofs.length):
            total[:, component] = wp.where(component == self.dof(s)[1], row, type(row)())
        return total

    @method
    def across(self) -> Any:
        self.first = self.per_element - self.per_cell
        return self

    @method
    def carry_dof(self, elements: Any, s: Any, moved: Any) -> Any:
        """In another element, its own function has another slot, and the form's other function is dropped."""
        if moved.element_index != s.element_index:
            topology, own, none = self.space.basis.topology, self.dof(s), wp.vec2i(-1)
            if own[0] >= 0:
                node = topology.node(
                    elements.cell_of(s.element_index, own[0] // self.per_cell), own[0] % self.per_cell
                )
                own[0] = topology.slot_of(elements.cell_of(moved.element_index, 0), node)
            moved.test_dof, moved.trial_dof = (
                wp.where(self.is_test, own, none),
                wp.where(self.is_test, none, own),
            )
        return moved

    @method
    def with_dofs(self, dofs: Any, dof: Any) -> Any:
        return self.Local(self.space, self.members, dofs, dof)


class LocalFieldView(_VirtualView):
    """It also has the fields `dofs`, for each slot of an element, and the `own_dof` of its samples."""

    own_node = carry_dof = "that needs assembly='generic'"

    @method
    def combine(self, weights: Any, s: Any, only: int) -> Any:
        total, size = self.zero_sum(weights), self.space.Dofs.length
        for k in range(len(weights)):
            dofs = self.space.Dofs()
            for component in range(size):
                dofs[component] = self.dofs[k * size + component]
            if only < 0 or only == k:
                total += wp.outer(weights[k], dofs)
        return wp.where(self.dof(s) == self.own_dof, total, self.zero_sum(weights))

    @method
    def across(self) -> Any:
        size = self.space.Dofs.length
        for k in range(self.per_cell):
            for component in range(size):
                slot = self.per_element - self.per_cell + k
                self.dofs[k * size + component] = self.dofs[slot * size + component]
        return self


class SpaceField(FieldLike):
    """The base of fields over a partition of a function space."""

    def _bind(self, space: Any, space_partition: Any) -> None:
        if not space_partition.space_topology.has_nodes_of(space.topology):
            raise MismatchError("the partition or restriction is of a space with other nodes")
        self.space, self.space_partition, self.geometry = space, space_partition, space.geometry
        self.dtype, self.dof_dtype, self.degree = space.dtype, space.dof_dtype, space.degree
        self.node_dof_count: int = space.NODE_DOF_COUNT

    def _constants(self) -> dict[str, Hashable]:
        per_cell, moves = self.space.topology.MAX_NODES_PER_ELEMENT, self.space.basis.moves_node_samples
        return super()._constants() | {"per_cell": per_cell, "moves_samples": moves}

    def _fields(self, device: Any) -> dict[str, Any]:
        return {"space": self.space.view(device), "members": self.space_partition.partition_arg_value(device)}


class DiscreteField(SpaceField, GeometryField):
    """A function of a space, which `dof_values` defines with an element for each node of the partition."""

    element_kind = ElementKind.CELL

    def __init__(self, space: Any, space_partition: Any) -> None:
        super().__init__()
        self._bind(space, space_partition)
        device = self.geometry.pick_device(None)
        self._dof_values = _core.zeros(space_partition.node_count(), dtype=self.dof_dtype, device=device)

    def rebind(self, space: Any, space_partition: Any) -> None:
        """Moves the field to another space. With another number of nodes, `dof_values` are new zeros."""
        self._bind(space, space_partition)
        count, old = space_partition.node_count(), self._dof_values
        if old.shape != (count,):
            self._dof_values = _core.zeros(count, self.dof_dtype, old.device, requires_grad=old.requires_grad)

    @property
    def dof_values(self) -> array:
        return self._dof_values

    @dof_values.setter
    def dof_values(self, values: Any) -> None:
        is_array = isinstance(values, array)
        self._dof_values = (
            values if is_array else array(values, dtype=self.dof_dtype, device=self._dof_values.device)
        )

    def checked_values(self, device: Any) -> array:
        values, count = self._dof_values, self.space_partition.node_count()
        if values.device != device:
            raise MismatchError(
                f"the dof_values of a field are on {values.device}, but the work is on {device}"
            )
        if values.ndim != 1 or len(values) < count or values.dtype is not self.dof_dtype:
            raise MismatchError(
                f"expected {count} of {require_type(self.dof_dtype).name} as dof_values, "
                f"but found the shape {values.shape} of {require_type(values.dtype).name}"
            )
        return values

    def cell_view(self, device: Any) -> Any:
        has_all_nodes = self.space_partition.is_whole and self.space.topology.is_fixed
        constants = self._constants() | {"has_all_nodes": has_all_nodes}
        return self._view(
            DiscreteFieldView, constants, **self._fields(device), values=self.checked_values(device)
        )


class FieldRestriction:
    """The nodes of a discrete field that lie in a domain."""

    def __init__(self, space_restriction: Any, field: DiscreteField) -> None:
        if not space_restriction.space_partition.has_nodes_of(field.space_partition):
            raise MismatchError("the restriction is of another space or partition than the field")
        self.space_restriction, self.field, self.domain = space_restriction, field, space_restriction.domain


class VirtualField(SpaceField):
    """The base of test and trial fields, which stand for each function of the basis in turn."""

    _IS_TEST: bool

    def _bind_domain(self, space: Any, space_partition: Any, domain: Any) -> None:
        if not domain.geometry.has_cells_of(space.geometry):
            raise MismatchError("the domain is of another geometry than the space")
        self._bind(space, space_partition)
        self.domain, self.element_kind = domain, domain.element_kind
        self.slot_count: int = domain.cells_per_element * space.topology.MAX_NODES_PER_ELEMENT
        self.element_dofs_type = vector(self.slot_count * self.node_dof_count, self.geometry.scalar_type)

    def _constants(self) -> dict[str, Hashable]:
        return super()._constants() | {"is_test": self._IS_TEST, "per_element": self.slot_count}

    def cell_view(self, device: Any) -> Any:
        constants, fields = self._constants(), self._fields(device)
        types = {name: type_of_value(value) for name, value in fields.items()}
        types |= {"dofs": require_type(self.element_dofs_type), "own_dof": require_type(vector(2, wp.int32))}
        local = view_type(LocalFieldView, constants, types)
        return self._view(UnitFieldView, constants | {"Local": local}, **fields, first=0)

    def _trace_constants(self, field: Any, device: Any) -> dict[str, Hashable]:
        types = {
            "sides": type_of_value(self.geometry.side_arg_value(device)),
            "field": require_type(field.Local),
        }
        return self._constants() | {"Local": view_type(TraceView, self._constants(), types)}


class TestField(VirtualField):
    """The field whose nodes are the rows of a vector or matrix. `make_test` makes one."""

    __test__ = False  # for pytest
    _IS_TEST = True

    def __init__(self, space: Any, space_restriction: Any) -> None:
        super().__init__()
        self.rebind(space, space_restriction)

    def rebind(self, space: Any, space_restriction: Any) -> None:
        self._bind_domain(space, space_restriction.space_partition, space_restriction.domain)
        self.space_restriction = space_restriction


class TrialField(VirtualField):
    """The field whose nodes are the columns of a matrix. `make_trial` makes one."""

    _IS_TEST = False

    def __init__(self, space: Any, space_partition: Any, domain: Any) -> None:
        super().__init__()
        self.rebind(space, space_partition, domain)

    def rebind(self, space: Any, space_partition: Any, domain: Any) -> None:
        self._bind_domain(space, space_partition, domain)

    def partition_node_count(self) -> int:
        return int(self.space_partition.node_count())
