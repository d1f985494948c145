"""`interpolate`: the values of an integrand at nodes or at other samples, or their matrix by a
trial field.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from weft import _core
from weft._arrays.array import array, clone
from weft._errors import MismatchError
from weft._runtime import DeviceLike
from weft._types.classes import vector
from weft.fem._domains import Cells, GeometryDomain
from weft.fem._forms import Form
from weft.fem._indices import index_array
from weft.fem._integrand import Integrand, integrand as mark_integrand
from weft.fem._matrices import MatrixTarget
from weft.fem._quadrature import Quadrature, RegularQuadrature, UnplacedSamples
from weft.fem._types import Field, Sample, flatten, is_inside, restore
from weft.fem._views import View, method, view, wp
from weft.fem.field._base import FieldLike
from weft.fem.field._nodal import DiscreteField, FieldRestriction
from weft.fem.space._partition import SpaceRestriction, make_space_restriction
from weft.sparse import BsrMatrix

_REDUCTIONS = ("weighted_average", "mean", "sum", "max", "min", "first")


@mark_integrand
def _value_of(s: Sample, field: Field) -> Any:
    return field(s)  # type: ignore[operator]


class _ReductionView(View):
    """How the values from a node's elements become one. The constant `kind` names it."""

    @method
    def weight(self, form: Any, s: Any) -> Any:
        return form.domain.measure(s) if self.kind == "weighted_average" else type(s.qp_weight)(1)

    @method
    def join(self, total: Any, value: Any) -> Any:
        if self.kind == "max":
            return wp.max(total, value)
        elif self.kind == "min":
            return wp.min(total, value)
        else:
            return total + value

    @method
    def divisor(self, total_weight: Any) -> Any:
        return (
            total_weight if self.kind == "weighted_average" or self.kind == "mean" else type(total_weight)(1)
        )

    @method
    def takes_one(self) -> Any:
        return self.kind == "first"


class _ComponentsView(View):
    """Reads a value as the vector `Dofs`."""

    @method
    def dofs_of(self, value: Any, s: Any, slot: int) -> Any:
        return self.Dofs(flatten(value))


# ---- Kernels


def _visit_samples(form: Any, quadrature: Any) -> None:
    s, is_used = quadrature.numbered(form.domain, wp.tid())
    if is_used:
        form.value(s)


def _store_samples(form: Any, quadrature: Any, dest: Any) -> None:
    s, is_used = quadrature.numbered(form.domain, wp.tid())
    if is_used:
        dest[s.qp_index] = dest.dtype(form.value(s))


def _visit_nodes(form: Any, visits: Any, space: Any, reduction: Any) -> None:
    node = wp.tid()
    for position in range(visits.offsets[node], visits.offsets[node + 1]):
        s = visits.visit(space, node, position)[0]
        if is_inside(s):
            form.value(s)
            if reduction.takes_one():
                break


def _store_nodes(form: Any, visits: Any, space: Any, reduction: Any, dest: Any) -> None:
    node = wp.tid()
    total, total_weight, is_first = space.Dofs(), space.Dofs.dtype(0), bool(True)
    for position in range(visits.offsets[node], visits.offsets[node + 1]):
        s, slot = visits.visit(space, node, position)
        if is_inside(s):
            weight = reduction.weight(form, s)
            value = weight * space.dofs_of(form.value(s), s, slot)
            total = wp.where(is_first, value, reduction.join(total, value))
            total_weight, is_first = total_weight + weight, False
            if reduction.takes_one():
                break
    if total_weight != 0.0:
        dest[node] = restore(total / reduction.divisor(total_weight), dest.dtype())


@method
def _store_linear(form: Any, s: Any, slot: int, scale: Any, matrix: Any, i: int) -> None:
    rows = form.zero_rows(matrix.blocks)
    for component in range(len(rows)):
        rows[component] = form.row(s, slot, component, scale)
    form.store_rows(rows, matrix.blocks, i)
    for column in range(matrix.slots.per_element):
        matrix.columns[i, column] = matrix.slots.node(s.element_index, column)


def _differentiate_samples(form: Any, quadrature: Any, matrix: Any) -> None:
    point = wp.tid()
    s, is_used = quadrature.numbered(form.domain, point)
    if is_used:
        matrix.rows[point, 0] = s.qp_index
        _store_linear(form, s, 0, type(s.qp_weight)(1), matrix, point)


def _differentiate_nodes(form: Any, visits: Any, space: Any, reduction: Any, matrix: Any) -> None:
    """There is a stencil for each visit or, if those are fewer and one visit counts, for each node.

    The one that counts is the first whose element has nodes of the trial field.
    """
    node = wp.tid()
    total_weight = space.Dofs.dtype(0)
    for position in range(visits.offsets[node], visits.offsets[node + 1]):
        s = visits.visit(space, node, position)[0]
        if is_inside(s):
            total_weight += reduction.weight(form, s)
    for position in range(visits.offsets[node], visits.offsets[node + 1]):
        s, slot = visits.visit(space, node, position)
        if is_inside(s) and form.varied.node_count(s) > 0:
            i = wp.where(len(matrix.rows) < len(visits.items), node, position)
            matrix.rows[i, 0] = node
            _store_linear(
                form, s, slot, reduction.weight(form, s) / reduction.divisor(total_weight), matrix, i
            )
            if reduction.takes_one():
                break


# ---- Destinations


def _check_array(dest: Any, count: int, form: Form) -> None:
    if not isinstance(dest, array) or dest.ndim != 1 or len(dest) < count or dest.device != form.device:
        raise MismatchError(f"expected an array of {count} elements on {form.device} as dest")


def _store(form: Form, kernel: Any, dim: int, *arguments: Any, dest: array) -> None:
    """A field that has its values in `dest` keeps the old ones until all are evaluated."""
    read = (getattr(field, "dof_values", None) for field in form.fields.values())
    if not any(values is not None and values.ptr == dest.ptr for values in read):
        return form.run(kernel, dim, *arguments, dest)
    result = clone(dest)
    form.run(kernel, dim, *arguments, result)
    _core.copy(dest, result)


def _fill_matrix(
    form: Form, target: MatrixTarget, count: int, kernel: Any, dim: int, *arguments: Any, reader: Any
) -> None:
    """`kernel` fills in up to `count` stencils: a row, with a column and a block for each slot of the trial
    field.
    """
    trial, device = form.trial, form.device
    rows, columns = index_array((count, 1), device), index_array((count, trial.slot_count), device)
    blocks = form.scratch(columns.shape, target.block_type, target.dest)
    rows.fill_(-1)
    slots = trial.space.topology.slots(form.domain, trial.space_partition.partition_arg_value(device), device)
    form.run_linear(
        kernel,
        dim,
        *arguments,
        view(View, {}, slots=slots, rows=rows, columns=columns, blocks=blocks),
        reader=reader,
    )
    target.fill(blocks, lambda: (rows, columns))


def _at_samples(form: Form, quadrature: Quadrature, dest: Any, bsr_options: Mapping[str, Any] | None) -> None:
    count, samples = quadrature.evaluation_point_count(), quadrature.arg_value(form.device)
    if dest is None:
        form.run(_visit_samples, count, samples)
    elif form.trial is None:
        _check_array(dest, quadrature.total_point_count(), form)
        _store(form, _store_samples, count, samples, dest=dest)
    else:
        size = quadrature.total_point_count(), form.trial.space_partition.node_count()
        target = MatrixTarget(
            dest, size, (dest.block_shape[0], form.trial.node_dof_count), form.device, bsr_options
        )
        reader = view(_ComponentsView, {"Dofs": vector(dest.block_shape[0], form.scalar_type)})
        _fill_matrix(form, target, count, _differentiate_samples, count, samples, reader=reader)


def _at_nodes(
    form: Form,
    space: Any,
    restriction: SpaceRestriction,
    reduction: str,
    dest: Any,
    bsr_options: Mapping[str, Any] | None,
) -> None:
    if not restriction.space_topology.has_nodes_of(space.topology):
        raise MismatchError("the restriction is of a space with other nodes than the destination")
    count, space_view = restriction.space_partition.node_count(), space.nodal_view(form.domain, form.device)
    arguments = (
        restriction.view(form.domain, form.device),
        space_view,
        view(_ReductionView, {"kind": reduction}),
    )
    if dest is None:
        form.run(_visit_nodes, count, *arguments)
    elif form.trial is None:
        _check_array(dest, count, form)
        if dest.dtype is not space.dof_dtype:
            raise MismatchError(
                f"expected {space.dof_dtype.__name__} in dest, but found {dest.dtype.__name__}"
            )
        _store(form, _store_nodes, count, *arguments, dest=dest)
    elif reduction in ("max", "min"):
        raise ValueError(f"the reduction '{reduction}' is not linear, so it has no matrix")
    else:
        size = count, form.trial.space_partition.node_count()
        target = MatrixTarget(
            dest, size, (space.NODE_DOF_COUNT, form.trial.node_dof_count), form.device, bsr_options
        )
        stencils = (
            restriction.node_count() if reduction == "first" else restriction.total_node_element_count()
        )
        _fill_matrix(form, target, stencils, _differentiate_nodes, count, *arguments, reader=space_view)


def _restriction_for(field: DiscreteField, at: Any, device: Any) -> SpaceRestriction:
    if isinstance(at, Quadrature):
        raise ValueError("a field is interpolated at its nodes, so `at` cannot be a quadrature")
    if isinstance(at, SpaceRestriction):
        return FieldRestriction(at, field).space_restriction  # type: ignore[no-any-return]
    return make_space_restriction(field.space_partition, at, device=device)


def interpolate(
    integrand: Integrand | FieldLike,
    dest: Any = None,
    at: Quadrature | SpaceRestriction | GeometryDomain | None = None,
    dest_space: Any = None,
    dim: int | None = None,
    fields: Mapping[str, Any] | None = None,
    values: Mapping[str, Any] | None = None,
    reduction: str = "weighted_average",
    device: DeviceLike = None,
    kernel_options: Mapping[str, Any] | None = None,
    temporary_store: Any = None,
    bsr_options: Mapping[str, Any] | None = None,
) -> None:
    """Evaluates an integrand or a field at samples.

    Those are the nodes of `dest` or `dest_space` in the domain or restriction `at`; else the points of a
    quadrature; else `dim` samples with only a `qp_index`; else the centres of a domain's elements. `dest` is
    a field, an array, None, or a matrix that takes the derivative by a trial field. `reduction` joins the
    values from a node's elements.
    """
    if reduction not in _REDUCTIONS:
        raise ValueError(f"expected a reduction among {_REDUCTIONS}, but found {reduction!r}")
    if isinstance(integrand, FieldLike):
        integrand, fields = _value_of, {"field": integrand}
    if isinstance(dest, FieldRestriction):
        dest, at = dest.field, dest.space_restriction
    if isinstance(dest, DiscreteField):
        device = dest.geometry.pick_device(device or dest.dof_values.device)
        dest_space, at, dest = dest.space, _restriction_for(dest, at, device), dest.checked_values(device)
    device = device or getattr(dest, "device", None) or getattr(at, "device", None)
    if dest_space is not None and not isinstance(at, SpaceRestriction | Quadrature):
        at = make_space_restriction(None, at or Cells(dest_space.geometry), dest_space.topology, device)
    if isinstance(at, GeometryDomain):
        at = RegularQuadrature(at, 0) if dim is None else UnplacedSamples(at, dim)
    if not isinstance(at, Quadrature | SpaceRestriction) or (
        isinstance(at, SpaceRestriction) and dest_space is None
    ):
        raise ValueError(
            "interpolate needs a field as dest, a dest_space, or a domain or a quadrature as `at`"
        )

    form = Form(integrand, at.domain, fields or {}, values or {}, device, kernel_options)
    if form.test is not None or (form.trial is not None) != isinstance(dest, BsrMatrix):
        raise ValueError("interpolate takes no test field, and a trial field if and only if dest is a matrix")
    if isinstance(at, Quadrature):
        _at_samples(form, at, dest, bsr_options)
    else:
        _at_nodes(form, dest_space, at, reduction, dest, bsr_options)
