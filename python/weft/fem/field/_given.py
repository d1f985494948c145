"""Fields that need no space: a constant, a function of the position, and a field of another geometry."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from weft._language.function import Function
from weft._types.classes import class_of
from weft.fem._domains import GeometryDomain
from weft.fem._integrand import pack_arguments
from weft.fem._types import ElementKind
from weft.fem._views import method, type_of_value, view, wp
from weft.fem.field._base import ALL_NODES, FieldView, GeometryField, derivative_types
from weft.fem.geometry._lookup import AnyCellNearby

# A position lies in a cell if it is within this part of the cell's size, or within the rounding of its
# coordinates.
_NEARNESS = 1.0e-5


class _DomainField(GeometryField):
    def __init__(self, domain: GeometryDomain) -> None:
        super().__init__()
        self.domain, self.geometry, self.element_kind = domain, domain.geometry, domain.element_kind


class UniformFieldView(FieldView):
    """Fields: `value`."""

    @method
    def inner(self, s: Any, node_index_in_elt: int = ALL_NODES) -> Any:
        return self.value

    @method
    def grad(self, s: Any, node_index_in_elt: int = ALL_NODES) -> Any:
        return self.Gradient()

    @method
    def div(self, s: Any, node_index_in_elt: int = ALL_NODES) -> Any:
        return self.Divergence()


class UniformField(_DomainField):
    """A field that has one value everywhere. That can be changed, but keeps its type."""

    degree = 0

    def __init__(self, domain: GeometryDomain, value: Any) -> None:
        super().__init__(domain)
        self.dtype = self._type_of(value)
        self.value = value

    def _type_of(self, value: Any) -> Any:
        return self.geometry.scalar_type if isinstance(value, float) else class_of(type_of_value(value))

    @property
    def value(self) -> Any:
        return self._value

    @value.setter
    def value(self, value: Any) -> None:
        if self._type_of(value) is not self.dtype:
            raise TypeError(
                f"expected {self.dtype.__name__} as the value, but found {type_of_value(value).name}"
            )
        self._value = value

    def cell_view(self, device: Any) -> Any:
        gradient, divergence = derivative_types(self.dtype, self.geometry.dimension)
        constants = self._constants() | {"Gradient": gradient, "Divergence": divergence}
        return view(UniformFieldView, constants, value=self.dtype(self._value))


class ImplicitFieldView(FieldView):
    """Fields: the `geometry` of cells, and the struct `values`."""

    @method
    def inner(self, s: Any, node_index_in_elt: int = ALL_NODES) -> Any:
        return self.func(self.geometry.position(s), **self.values)

    @method
    def grad(self, s: Any, node_index_in_elt: int = ALL_NODES) -> Any:
        return self.grad_func(self.geometry.position(s), **self.values)

    @method
    def div(self, s: Any, node_index_in_elt: int = ALL_NODES) -> Any:
        return self.div_func(self.geometry.position(s), **self.values)


class ImplicitField(_DomainField):
    """The field `func(position, **values)`. Its gradient and divergence are functions of the same
    arguments.
    """

    def __init__(
        self,
        domain: GeometryDomain,
        func: Any,
        values: Mapping[str, Any] | None = None,
        grad_func: Any = None,
        div_func: Any = None,
        degree: int = 0,
    ) -> None:
        super().__init__(domain)
        self._functions = {"func": func, "grad_func": grad_func, "div_func": div_func}
        for name, function in self._functions.items():
            if not isinstance(function, Function) and (function is not None or name == "func"):
                raise TypeError(f"expected a function marked with @wp.func as {name}, but found {function!r}")
        self.dtype, self.degree = None, degree
        self.values = values

    @property
    def values(self) -> Any:
        """A struct, whose fields can be changed. A dict can be assigned to it."""
        return self._values

    @values.setter
    def values(self, values: Mapping[str, Any] | None) -> None:
        function = self._functions["func"]
        self._values = pack_arguments(function, function.parameter_names[1:], values or {})

    def gradient_valid(self) -> bool:
        return self._functions["grad_func"] is not None

    def divergence_valid(self) -> bool:
        return self._functions["div_func"] is not None

    def cell_view(self, device: Any) -> Any:
        cells = self.geometry.cell_arg_value(device)
        return view(
            ImplicitFieldView, self._constants() | self._functions, geometry=cells, values=self._values
        )


class NonconformingFieldView(FieldView):
    """Fields: the `geometry` of cells, a `field` on the cells `source`, and the `background`."""

    @method
    def locate(self, s: Any) -> Any:
        """The same position in `source`, and whether it lies there."""
        x, scalar = self.geometry.position(s), self.source.reference.scalar
        rounding = scalar(8.0 * self.source.reference.epsilon) * wp.length(x)
        found = self.source.search(x, rounding, self.geometry.environment(s.element_index), AnyCellNearby())
        if found.element_index < 0:
            return found, False
        size = wp.length(self.source.jacobian(found)[:, 0])
        return found, wp.length(self.source.position(found) - x) <= scalar(_NEARNESS) * size + rounding

    @method
    def inner(self, s: Any, node_index_in_elt: int = ALL_NODES) -> Any:
        found, is_inside = self.locate(s)
        return self.field.inner(found) if is_inside else self.background.inner(s)

    @method
    def grad(self, s: Any, node_index_in_elt: int = ALL_NODES) -> Any:
        found, is_inside = self.locate(s)
        return self.field.grad(found) if is_inside else self.background.grad(s)

    @method
    def div(self, s: Any, node_index_in_elt: int = ALL_NODES) -> Any:
        found, is_inside = self.locate(s)
        return self.field.div(found) if is_inside else self.background.div(s)


class NonconformingField(_DomainField):
    """A field of another geometry, looked up by position. Outside of that it is `background`: a value or a
    field.
    """

    def __init__(self, domain: GeometryDomain, field: GeometryField, background: Any = 0.0) -> None:
        super().__init__(domain)
        if field.element_kind is not ElementKind.CELL:
            raise ValueError("expected a field on cells, but found one on sides")
        counts = field.geometry.environment_count(), self.geometry.environment_count()
        if counts[0] not in (1, counts[1]):
            raise ValueError(f"expected matching environment counts, or a field with one, but found {counts}")
        self.field, self.dtype, self.degree = field, field.dtype, field.degree
        if not isinstance(background, GeometryField):
            background = UniformField(domain, background if self.dtype is None else self.dtype(background))
        self.background = background

    def gradient_valid(self) -> bool:
        return self.field.gradient_valid() and self.background.gradient_valid()

    def divergence_valid(self) -> bool:
        return self.field.divergence_valid() and self.background.divergence_valid()

    def cell_view(self, device: Any) -> Any:
        if not self.field.geometry.supports_cell_lookup(device):
            raise RuntimeError(
                "a NonconformingField needs look-ups; call build_bvh() on its field's geometry first"
            )
        return view(
            NonconformingFieldView,
            self._constants(),
            geometry=self.geometry.cell_arg_value(device),
            source=self.field.geometry.cell_arg_value(device),
            field=self.field.cell_view(device),
            background=self.background.cell_view(device),
        )
