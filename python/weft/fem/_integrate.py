"""`integrate`. Each element's share is computed on its own, and then those are summed in a fixed order."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from weft import _core
from weft._arrays.array import array
from weft._arrays.primitives import array_sum
from weft._errors import MismatchError
from weft._runtime import DeviceLike
from weft._types.classes import class_of, matrix, vector
from weft._types.handles import require_type
from weft.fem._domains import GeometryDomain
from weft.fem._forms import Form, only_field
from weft.fem._indices import index_array
from weft.fem._integrand import Integrand
from weft.fem._matrices import MatrixTarget, new_matrix
from weft.fem._quadrature import Quadrature, RegularQuadrature
from weft.fem._types import is_inside, scalar_of
from weft.fem._views import run, wp
from weft.fem.cache import borrow_temporary
from weft.fem.field._nodal import TestField
from weft.types import type_size

_ASSEMBLIES = (None, "nodal", "generic", "dispatch")

# ---- Kernels


def _element_sums(form: Any, quadrature: Any, sums: Any) -> None:
    i = wp.tid()
    total = sums.dtype(0)
    for q in range(quadrature.count(form.domain, i)):
        s = quadrature.sample(form.domain, i, q)
        if quadrature.is_used(s):
            total += sums.dtype(form.weight(s)) * sums.dtype(form.value(s))
    sums[i] = total


def _store_sum(total: Any, adds: bool, output: Any) -> None:
    if adds:
        output[0] += output.dtype(total[0])
    else:
        output[0] = output.dtype(total[0])


def _element_vectors(form: Any, quadrature: Any, vectors: Any) -> None:
    i = wp.tid()
    total = form.Row()
    for q in range(quadrature.count(form.domain, i)):
        s = quadrature.sample(form.domain, i, q)
        if quadrature.is_used(s):
            total += form.row(s, 0, 0, form.weight(s))
    for slot in range(form.varied.per_element):
        dofs = vectors.dtype()
        for component in range(len(dofs)):
            dofs[component] = form.entry(total, slot, component)
        vectors[i, slot] = dofs


def _element_matrices(form: Any, quadrature: Any, slot_count: int, blocks: Any) -> None:
    """A thread has one test node of one element. Neighbouring threads have the same node, and so the same
    basis.
    """
    slot, i = wp.tid()
    rows = form.zero_rows(blocks)
    for q in range(quadrature.count(form.domain, i)):
        s = quadrature.sample(form.domain, i, q)
        if quadrature.is_used(s):
            for component in range(len(rows)):
                s.test_dof = wp.vec2i(slot, component)
                rows[component] = rows[component] + form.row(s, 0, 0, form.weight(s))
    form.store_rows(rows, blocks, i * slot_count + slot)


def _nodal_blocks(form: Any, visits: Any, space: Any, blocks: Any, nodes: Any) -> None:
    """Without a trial field, a block has one column."""
    node = wp.tid()
    block = blocks.dtype()
    for position in range(visits.offsets[node], visits.offsets[node + 1]):
        s, slot = visits.visit(space, node, position)
        if is_inside(s):
            for r in range(len(block)):
                for c in range(len(block[0])):
                    s.test_dof, s.trial_dof = wp.vec2i(slot, r), wp.vec2i(slot, c)
                    block[r, c] += block.dtype(form.weight(s)) * block.dtype(form.value(s))
    blocks[node], nodes[node] = block, node


# ---- Numbers, vectors and matrices


def _integrate_number(
    form: Form, quadrature: Quadrature, accumulate_dtype: Any, output: array, add: bool
) -> None:
    if output.ndim != 1 or not len(output) or type_size(output.dtype) != 1:
        raise MismatchError(
            f"expected a list of one number as the output, but found the shape {output.shape}"
        )
    sums = form.scratch(form.domain.element_count(), accumulate_dtype, output)
    form.run(_element_sums, len(sums), quadrature.arg_value(form.device), sums)
    total = form.scratch(1, accumulate_dtype, output)
    array_sum(sums, out=total)
    run(_store_sum, 1, total, add, output, device=form.device)


def _as_vectors(output: array, count: int, size: int) -> array:
    """The output with a vector for each node."""
    dtype = vector(size, scalar_of(output.dtype))
    is_scalar = type_size(output.dtype) == 1
    if output.ndim == 1 and is_scalar and size > 1 and output.is_contiguous:
        output = output[: len(output) // size * size].reshape((len(output) // size, size))
    fits = output.shape[1:] == (size,) and is_scalar if output.ndim > 1 else type_size(output.dtype) == size
    if not fits or len(output) < count:
        raise MismatchError(f"expected an output with {size} numbers for each of {count} nodes")
    vectors = output.view(dtype)
    return vectors if vectors.ndim == 1 else vectors.flatten()


def _lump(form: Form, columns: int, scalar: Any, output: Any) -> tuple[array, array]:
    """The block of each test node from the nodal rule, and the list of those nodes."""
    test, count = form.test, form.test.space_partition.node_count()
    test.space.basis.check_nodal_rule("Nodal assembly")
    blocks = form.scratch(count, matrix((test.node_dof_count, columns), scalar), output)
    visits, nodes = test.space_restriction.view(form.domain, form.device), index_array(count, form.device)
    form.run(_nodal_blocks, count, visits, test.space.view(form.device), blocks, nodes)
    return blocks, nodes


def _integrate_vector(
    form: Form, quadrature: Quadrature | None, assembly: str | None, output: array, add: bool
) -> None:
    test, restriction = form.test, form.test.space_restriction
    count, dofs = test.space_partition.node_count(), vector(test.node_dof_count, form.scalar_type)
    dest = _as_vectors(output, count, test.node_dof_count)
    if quadrature is None:
        blocks, items = _lump(form, 1, form.scalar_type, output)
        values, offsets = blocks.view(dofs), _counting_to(count, form.device)
    else:
        values = form.scratch(restriction.element_nodes.shape, dofs, output)
        form.run_linear(
            _element_vectors, len(values), quadrature.arg_value(form.device), values, assembly=assembly
        )
        offsets, items = restriction.offsets, restriction.items
    if not add and len(dest) > count:
        dest[count:].zero_()
    _core.fem_sum_groups(dest=dest[:count], values=values.flatten(), offsets=offsets, items=items, adds=add)


def _count_up(numbers: Any) -> None:
    numbers[wp.tid()] = wp.tid()


def _counting_to(last: int, device: Any) -> array:
    numbers = index_array(last + 1, device)
    run(_count_up, last + 1, numbers, device=device)
    return numbers


def _integrate_matrix(
    form: Form,
    quadrature: Quadrature | None,
    assembly: str | None,
    target: MatrixTarget,
    add: bool,
) -> None:
    test, trial, device = form.test, form.trial, form.device
    if quadrature is None:
        if not test.space_partition.has_nodes_of(trial.space_partition):
            raise MismatchError("nodal assembly needs test and trial fields with the same nodes")
        blocks, nodes = _lump(form, trial.node_dof_count, target.dest.scalar_type, target.dest)
        return target.fill(blocks, lambda: (nodes.reshape((len(nodes), 1)),) * 2, add=add)

    count = form.domain.element_count()
    blocks = form.scratch((count * test.slot_count, trial.slot_count), target.block_type, target.dest)
    arguments = quadrature.arg_value(device), test.slot_count, blocks
    form.run_linear(_element_matrices, (test.slot_count, count), *arguments, assembly=assembly)

    def list_nodes() -> tuple[array, array]:
        members = trial.space_partition.partition_arg_value(device)
        return test.space_restriction.element_nodes, trial.space.topology.list_nodes(
            form.domain, members, device
        )

    are_fixed = all(f.space_partition.is_whole and f.space.topology.is_fixed for f in (test, trial))
    numberings = [f.space.topology.topo_arg_value(device) for f in (test, trial)]  # `rebuild` gives a new one
    structure = type(form.domain), *map(id, numberings), *numberings
    target.fill(blocks, list_nodes, structure if are_fixed and form.domain.is_fixed else None, add)


def _new_output(form: Form, output_dtype: Any, accumulate_dtype: Any) -> Any:
    """While a tape is recording, it has a gradient."""
    dtype = class_of(require_type(output_dtype or (form.scalar_type if form.test else accumulate_dtype)))
    options = {"device": form.device, "requires_grad": _core.recording_tape() is not None}
    if form.test is None:
        return _core.empty(1, dtype=dtype, **options)
    count, size = form.test.space_partition.node_count(), form.test.node_dof_count
    if form.trial is None:
        return borrow_temporary(None, count if type_size(dtype) == size else (count, size), dtype, **options)
    shape = size, form.trial.node_dof_count
    block = scalar_of(dtype) if shape == (1, 1) else matrix(shape, scalar_of(dtype))
    return new_matrix(count, form.trial.space_partition.node_count(), block, **options)


def integrate(
    integrand: Integrand,
    domain: GeometryDomain | None = None,
    quadrature: Quadrature | None = None,
    fields: Mapping[str, Any] | None = None,
    values: Mapping[str, Any] | None = None,
    accumulate_dtype: Any = wp.float64,
    output_dtype: Any = None,
    output: Any = None,
    device: DeviceLike = None,
    temporary_store: Any = None,
    kernel_options: Mapping[str, Any] | None = None,
    assembly: str | None = None,
    add: bool = False,
    bsr_options: Mapping[str, Any] | None = None,
) -> Any:
    """The integral of a form: a number, an array if it has a test field, or a matrix if it also has a trial
    field.

    The domain is by default that of the quadrature or the test field, and the quadrature is exact for the sum
    of the fields' degrees. `assembly` may be "nodal", for the test field's nodes as the points and a diagonal
    matrix, or "generic", to evaluate the form for each function of the basis. With `add`, the result is added
    to `output`.
    """
    fields = fields or {}
    if assembly not in _ASSEMBLIES:
        raise ValueError(f"expected an assembly among {_ASSEMBLIES}, but found {assembly!r}")
    if domain is not None and quadrature is not None and not domain.has_elements_of(quadrature.domain):
        raise MismatchError("the quadrature is for another domain")
    test = only_field(fields, TestField)
    domain = domain or (quadrature.domain if quadrature else test and test.domain)
    if domain is None:
        raise ValueError("integrate needs a domain, a quadrature or a test field")
    device = device or getattr(output, "device", None) or (test and test.space_restriction.device)
    form = Form(integrand, domain, fields, values or {}, device, kernel_options)
    test = form.test
    if test is None and (form.trial is not None or assembly == "nodal"):
        raise ValueError("a trial field and nodal assembly each need a test field")
    if test is not None:
        test.space_restriction.check_current(form.device)
    if assembly == "nodal" and quadrature is not None:
        raise ValueError("nodal assembly takes no quadrature")
    if assembly != "nodal":
        quadrature = quadrature or RegularQuadrature(domain, sum(field.degree for field in fields.values()))

    dest = _new_output(form, output_dtype, accumulate_dtype) if output is None else output
    add = bool(add) and output is not None
    if form.trial is not None:
        size = test.space_partition.node_count(), form.trial.space_partition.node_count()
        target = MatrixTarget(
            dest,
            size,
            (test.node_dof_count, form.trial.node_dof_count),
            form.device,
            bsr_options,
            is_new=output is None,
        )
        _integrate_matrix(form, quadrature, assembly, target, add)
        return dest
    if not isinstance(dest, array) or dest.device != form.device:
        raise MismatchError(f"expected an array on {form.device} as the output")
    if test is not None:
        _integrate_vector(form, quadrature, assembly, dest, add)
        return dest
    assert quadrature is not None
    _integrate_number(form, quadrature, accumulate_dtype, dest, add)
    return dest if output is not None else np.asarray(dest.numpy())[0]
