"""Forms: an integrand with its arguments, as the kernels of `integrate` and `interpolate` take it.

Where the compiler proves a form affine in an element's dofs, one reverse pass gives its values for all
functions of the basis, with all other work done once. Any other form is evaluated for each function in turn.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from weft import _core
from weft._arrays.array import array
from weft._errors import MismatchError, WarpCodegenError
from weft._runtime import DeviceLike
from weft._types.classes import vector
from weft._types.handles import require_type
from weft._types.scalars import Builtin
from weft.fem._domains import GeometryDomain
from weft.fem._integrand import ArgumentsView, Integrand, check_names, pack_arguments
from weft.fem._types import ElementKind
from weft.fem._views import View, method, run, type_of_value, view, view_type, wp
from weft.fem.field._base import FieldLike
from weft.fem.field._nodal import TestField, TrialField, VirtualField

_NoArguments = view_type(ArgumentsView, {}, {})
_affine_coefficients = Builtin("_affine_coefficients")
# The types of the forms that the compiler could not prove affine.
_not_affine: set[type] = set()
# Loops over the slots of an element are unrolled up to this count, which keeps its rows in registers.
_UNROLLED_SLOTS = 128


@method
def _no_arguments(s: Any) -> Any:
    return _NoArguments()


@method
def _local_term(dofs: Any, form: Any, s: Any, slot: int, component: int, scale: Any) -> Any:
    """The sample's dof is made to depend on `dofs`, so that a form which reads it is not affine."""
    dof = wp.vec2i(int(dofs[0]), int(-dofs[0]))
    return scale * form.term(form.varied.with_dofs(dofs, dof), form.with_dof(s, dof), slot, component)


class FormView(View):
    """Fields: the `domain`, and the structs of arguments `fields` and `values`."""

    @method
    def value(self, s: Any) -> Any:
        return self.integrand(**self.Sampled(s), **self.fields, **self.values)

    @method
    def weight(self, s: Any) -> Any:
        return s.qp_weight * self.domain.measure(s)


class LinearFormView(FormView):
    """It also has the fields `varied`, which is a test or trial field, and `reader`.

    That has `dofs_of(value, s, slot)`, for the components of what the integrand gives.
    """

    @method
    def term(self, field: Any, s: Any, slot: int, component: int) -> Any:
        value = self.integrand(**self.Sampled(s), **self.Varied(field), **self.fields, **self.values)
        return self.reader.dofs_of(value, s, slot)[component]

    @method
    def with_dof(self, s: Any, dof: Any) -> Any:
        if self.varied.is_test:
            s.test_dof = dof
        else:
            s.trial_dof = dof
        return s

    @method
    def row(self, s: Any, slot: int, component: int, scale: Any) -> Any:
        """`scale` times one component of the value, for each dof of the varied field in the sample's element.

        The last number of a `Row` is a part that all others share, which `entry` adds.
        """
        if self.is_affine:
            return _affine_coefficients(_local_term, self.Dofs(), self, s, slot, component, scale)
        else:
            row, dof = self.Row(), int(0)
            while dof < self.Dofs.length:
                at_dof = self.with_dof(s, wp.vec2i(dof // self.dofs_per_node, dof % self.dofs_per_node))
                row[dof] = scale * self.term(self.varied, at_dof, slot, component)
                dof += 1
            return row

    @method
    def entry(self, row: Any, slot: int, component: int) -> Any:
        return row[slot * self.dofs_per_node + component] + row[self.Dofs.length]

    @method
    def zero_rows(self, blocks: Any) -> Any:
        return wp.matrix(shape=(len(blocks.dtype()), self.Row.length), dtype=self.Row.dtype)

    @method
    def store_rows(self, rows: Any, blocks: Any, i: int) -> None:
        """Writes `blocks[i, slot]` for each slot of the varied field."""
        for slot in range(self.varied.per_element):
            block = blocks.dtype()
            for r in range(len(block)):
                for c in range(self.dofs_per_node):
                    block[r, c] = block.dtype(self.entry(rows[r], slot, c))
            blocks[i, slot] = block


class _NumberView(View):
    @method
    def dofs_of(self, value: Any, s: Any, slot: int) -> Any:
        return wp.vector(type(s.qp_weight)(value), length=1)


_NUMBER = view(_NumberView, {})


def only_field(fields: Mapping[str, Any], kind: type) -> Any:
    found = [field for field in fields.values() if isinstance(field, kind)]
    if len(found) > 1:
        raise ValueError(f"expected at most one {kind.__name__} among the fields, but found {len(found)}")
    return found[0] if found else None


def _check_field(name: str, field: Any, domain: GeometryDomain) -> None:
    if not isinstance(field, FieldLike):
        raise TypeError(f"expected a field as '{name}', but found {type(field).__name__}")
    if not domain.geometry.has_cells_of(field.geometry):
        raise MismatchError(
            f"the field '{name}' is of another geometry than the domain; see NonconformingField"
        )
    if field.geometry.scalar_type is not domain.geometry.scalar_type:
        raise MismatchError(
            f"the geometry of the field '{name}' has another precision than that of the domain"
        )
    if field.element_kind is not domain.element_kind:
        advice = "; pass its trace()" if field.element_kind is ElementKind.CELL else ""
        kinds = field.element_kind.name.lower(), domain.element_kind.name.lower()
        raise MismatchError(f"the field '{name}' is on {kinds[0]}s, but the domain has {kinds[1]}s{advice}")
    if isinstance(field, VirtualField) and not field.domain.has_elements_of(domain):
        raise MismatchError(f"the field '{name}' was made for another domain")


class Form:
    """An integrand with arguments that have been checked. Fields that it does not take are dropped."""

    def __init__(
        self,
        integrand: Integrand,
        domain: GeometryDomain,
        fields: Mapping[str, Any],
        values: Mapping[str, Any],
        device: DeviceLike,
        kernel_options: Mapping[str, Any] | None,
    ) -> None:
        if not isinstance(integrand, Integrand):
            raise TypeError(f"expected a function marked with @fem.integrand, but found {integrand!r}")
        if len(integrand.names_of("sample")) > 1:
            raise ValueError(f"'{integrand.key}' takes more than one Sample")
        names = integrand.names_of("field")
        fields = {name: field for name, field in fields.items() if name in names}
        check_names(integrand, names, fields, "field")
        for name, field in fields.items():
            _check_field(name, field, domain)
        self.integrand, self.domain, self.fields = integrand, domain, fields
        self.test: Any = only_field(fields, TestField)
        self.trial: Any = only_field(fields, TrialField)
        self.device, self.scalar_type = domain.geometry.pick_device(device), domain.geometry.scalar_type
        self._values = pack_arguments(integrand, integrand.names_of(None), values)
        self._options = integrand.module.options | integrand.kernel_options | dict(kernel_options or {})

    def scratch(self, shape: Any, dtype: Any, dest: Any) -> array:
        """An array through which gradients reach the form from `dest`. A matrix gets a gradient from it."""
        needs_grad = _core.recording_tape() is not None and (
            dest.requires_grad or not isinstance(dest, array)
        )
        return _core.empty(shape, dtype=dtype, device=self.device, requires_grad=needs_grad)

    def _parts(self, varied: Any = None) -> tuple[dict[str, Any], dict[str, Any]]:
        """The constants and the fields of a view."""
        domain, sample = self.domain.view(self.device), require_type(self.domain.geometry.sample_type)
        sampled = dict.fromkeys(self.integrand.names_of("sample"), sample)
        arguments = dict.fromkeys(self.integrand.names_of("domain"), domain)
        for name in self.integrand.names_of("field"):
            if self.fields[name] is not varied:
                arguments[name] = self.fields[name].eval_arg_value(self.device)
        return (
            {
                "integrand": self.integrand,
                "Sampled": view_type(ArgumentsView, {}, sampled) if sampled else _no_arguments,
            },
            {"domain": domain, "fields": view(ArgumentsView, {}, **arguments), "values": self._values},
        )

    def run(self, kernel: Callable[..., None], dim: Any, *arguments: Any) -> None:
        """Launches `kernel(form, *arguments)` with a FormView."""
        constants, fields = self._parts()
        run(
            kernel,
            dim,
            view(FormView, constants, **fields),
            *arguments,
            device=self.device,
            options=self._options,
        )

    def run_linear(
        self,
        kernel: Callable[..., None],
        dim: Any,
        *arguments: Any,
        reader: Any = _NUMBER,
        assembly: str | None = None,
    ) -> None:
        """The same with a LinearFormView, which varies the trial field if there is one, and else the test
        field.
        """
        varied = self.trial or self.test
        name = next(name for name, field in self.fields.items() if field is varied)
        constants, fields = self._parts(varied)
        unit = varied.eval_arg_value(self.device)
        constants |= {
            "Dofs": varied.element_dofs_type,
            "Row": vector(varied.element_dofs_type._length_ + 1, self.scalar_type),
            "dofs_per_node": varied.node_dof_count,
        }
        unrolled = max(self._options["max_unroll"], min(varied.slot_count, _UNROLLED_SLOTS))
        options = self._options | {"max_unroll": unrolled}

        def form_view(is_affine: bool) -> Any:
            wrapper = view_type(ArgumentsView, {}, {name: type_of_value(unit.Local if is_affine else unit)})
            chosen = constants | {"is_affine": is_affine, "Varied": wrapper}
            return view(LinearFormView, chosen, **fields, varied=unit, reader=reader)

        if assembly != "generic" and type(form := form_view(True)) not in _not_affine:
            try:
                return run(kernel, dim, form, *arguments, device=self.device, options=options)
            except (WarpCodegenError, NotImplementedError):
                _not_affine.add(type(form))
        run(kernel, dim, form_view(False), *arguments, device=self.device, options=options)
