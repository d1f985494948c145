"""Spaces of vectors that a Piola map takes from the reference cell, so that the circulation along each edge
or the flux through each side stays a node's dof.
"""

from __future__ import annotations

from typing import Any

from weft._runtime import DeviceLike
from weft._types.classes import vector
from weft.fem._domains import GeometryDomain
from weft.fem._reference import left_inverse
from weft.fem._shapes import ShapeFunction
from weft.fem._views import View, method, view, wp
from weft.fem.field._base import ALL_NODES
from weft.fem.linalg import skew_part
from weft.fem.space._basis import BasisSpace
from weft.fem.space._function_space import FunctionSpace


class _PiolaView(View):
    """Fields: `cells` and `basis`, and for `dofs_of` the `elements` that samples are in.

    A subclass has `map(s)`, the matrix that takes a vector of the reference cell to the world.
    """

    @method
    def dofs_of(self, value: Any, s: Any, slot: int) -> Any:
        per_cell = self.basis.topology.per_cell
        cell, k = self.elements.cell_of(s.element_index, slot // per_cell), slot % per_cell
        inverse = left_inverse(self.map(self.basis.node_sample(self.cells, cell, k, False)))
        return self.Dofs(wp.dot(inverse @ self.dtype(value), self.basis.direction(self.cells, cell, k)))

    @method
    def reference_value(self, field: Any, s: Any, only: int) -> Any:
        return field.combine(self.basis.values(self.cells, s), s, only)[:, 0]

    @method
    def reference_gradient(self, field: Any, s: Any, only: int) -> Any:
        return self.basis.as_gradient(
            self.cells, field.combine(self.basis.slopes(self.cells, s), s, only)[:, 0]
        )

    @method
    def by_world(self, s: Any, gradient: Any) -> Any:
        return wp.transpose(self.cells.to_world(s, wp.transpose(gradient)))

    @method
    def value(self, field: Any, s: Any, only: int) -> Any:
        return self.map(s) @ self.reference_value(field, s, only)

    @method
    def gradient(self, field: Any, s: Any, only: int) -> Any:
        """A geometry has no second derivatives, so those of the map are central differences."""
        gradient, reference = self.map(s) @ self.reference_gradient(field, s, only), self.cells.reference
        if not self.cells.is_affine:
            value, length = (
                self.reference_value(field, s, only),
                reference.scalar(reference.epsilon ** (1.0 / 3.0)),
            )
            for axis in range(reference.dimension):
                step = reference.corner(1 << axis) * length
                ahead = self.map(reference.sample(s.element_index, reference.point(s) + step))
                behind = self.map(reference.sample(s.element_index, reference.point(s) - step))
                gradient[:, axis] = gradient[:, axis] + (ahead - behind) @ value / (length + length)
        return self.by_world(s, gradient)

    @method
    def divergence(self, field: Any, s: Any, only: int) -> Any:
        return wp.trace(self.gradient(field, s, only))

    @method
    def curl(self, field: Any, s: Any) -> Any:
        return skew_part(self.gradient(field, s, ALL_NODES))


class CovariantSpaceView(_PiolaView):
    @method
    def map(self, s: Any) -> Any:
        return wp.transpose(left_inverse(self.cells.jacobian(s)))

    @method
    def curl(self, field: Any, s: Any) -> Any:
        """The map's own derivative adds nothing to it. On a surface, it is the part along the normal."""
        return skew_part(self.by_world(s, self.map(s) @ self.reference_gradient(field, s, ALL_NODES)))


class ContravariantSpaceView(_PiolaView):
    @method
    def scale(self, s: Any) -> Any:
        return self.cells.reference.scalar(self.cells.reference.measure) / self.cells.measure(s)

    @method
    def map(self, s: Any) -> Any:
        return self.cells.jacobian(s) * self.scale(s)

    @method
    def divergence(self, field: Any, s: Any, only: int) -> Any:
        return wp.trace(self.reference_gradient(field, s, only)) * self.scale(s)


class _PiolaSpace(FunctionSpace):
    NODE_DOF_COUNT = 1
    _VIEW: type
    _BASIS_VALUE: ShapeFunction.Value

    def __init__(self, basis: BasisSpace) -> None:
        if basis.value is not self._BASIS_VALUE:
            raise ValueError(
                f"expected a basis of {self._BASIS_VALUE.name}, but found one of {basis.value.name}"
            )
        super().__init__(basis)
        self.dof_dtype = self.geometry.scalar_type
        self.dtype, self.VALUE_DOF_COUNT = (
            vector(self.dimension, self.dof_dtype),
            self.geometry.cell_dimension,
        )
        self._constants = {"dtype": self.dtype, "Dofs": vector(1, self.dof_dtype)}

    def view(self, device: DeviceLike) -> Any:
        return self._view(self._VIEW, self._constants, **self._fields(device))

    def nodal_view(self, domain: GeometryDomain, device: DeviceLike) -> Any:
        return view(
            self._VIEW, self._constants, **self._fields(device), elements=domain.view(device).geometry
        )


class CovariantFunctionSpace(_PiolaSpace):
    """Vectors whose tangential parts are continuous: a subspace of H(curl)."""

    _VIEW, _BASIS_VALUE = CovariantSpaceView, ShapeFunction.Value.CovariantVector


class ContravariantFunctionSpace(_PiolaSpace):
    """Vectors whose normal parts are continuous: a subspace of H(div)."""

    _VIEW, _BASIS_VALUE = ContravariantSpaceView, ShapeFunction.Value.ContravariantVector


def make_covariant_function_space(basis_space: BasisSpace) -> CovariantFunctionSpace:
    """The space of a Nédélec basis. Its dofs are the circulations along the edges."""
    return CovariantFunctionSpace(basis_space)


def make_contravariant_function_space(basis_space: BasisSpace) -> ContravariantFunctionSpace:
    """The space of a Raviart-Thomas basis. Its dofs are the fluxes through the sides."""
    return ContravariantFunctionSpace(basis_space)
