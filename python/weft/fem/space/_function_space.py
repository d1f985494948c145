"""Function spaces: a basis, and the values that the degrees of freedom of its nodes stand for."""

from __future__ import annotations

from typing import Any

from weft._arrays.array import array
from weft._runtime import DeviceLike
from weft._types.classes import class_of, vector
from weft._types.handles import require_type
from weft.fem._domains import GeometryDomain
from weft.fem._shapes import ShapeFunction
from weft.fem._types import ElementKind, flatten, restore, scalar_of
from weft.fem._views import View, ViewCache, method, wp
from weft.fem.dof_mappers import DofMapper, IdentityMapper
from weft.fem.field._base import ALL_NODES, derivative_types
from weft.fem.field._nodal import DiscreteField
from weft.fem.linalg import skew_part
from weft.fem.space._basis import BasisSpace
from weft.fem.space._partition import SpacePartition, make_space_partition
from weft.fem.space._plotting import PLOT_METHODS
from weft.types import type_size


class CollocatedSpaceView(View):
    """Fields: `cells` and `basis`. Any space has those, the type `Dofs` of a node's numbers, and these
    methods.

    A field's `combine(weights, s, only)` sums, over the nodes, the outer product of a row of weights and the
    dofs.
    """

    @method
    def value_of(self, dofs: Any) -> Any:
        return self.dof_to_value(restore(dofs, self.dof_dtype()))

    @method
    def dofs_of(self, value: Any, s: Any, slot: int) -> Any:
        """Those that the node in `slot` needs for the function to have this value at its sample."""
        return self.Dofs(flatten(self.value_to_dof(self.dtype(value))))

    @method
    def value(self, field: Any, s: Any, only: int) -> Any:
        return self.value_of(field.combine(self.basis.values(self.cells, s), s, only)[0])

    @method
    def partials(self, field: Any, s: Any, only: int) -> Any:
        """The derivatives of the dofs, with a row for each axis of the world."""
        return self.cells.to_world(s, field.combine(self.basis.slopes(self.cells, s), s, only))

    @method
    def gradient(self, field: Any, s: Any, only: int) -> Any:
        partials = self.partials(field, s, only)
        columns = wp.matrix(shape=(self.value_size, len(partials)), dtype=self.Gradient.dtype)
        for axis in range(len(partials)):
            columns[:, axis] = flatten(self.value_of(partials[axis]))
        return restore(flatten(columns), self.Gradient())

    @method
    def divergence(self, field: Any, s: Any, only: int) -> Any:
        partials = self.partials(field, s, only)
        total = self.value_of(partials[0])[0]
        for axis in range(1, len(partials)):
            total += self.value_of(partials[axis])[axis]
        return total

    @method
    def curl(self, field: Any, s: Any) -> Any:
        return skew_part(self.gradient(field, s, ALL_NODES))


class FunctionSpace:
    """The base of spaces. One serves on cells and on sides alike."""

    element_kind = ElementKind.CELL
    dtype: Any  # of a function's values
    dof_dtype: Any  # of what each node stores
    NODE_DOF_COUNT: int  # the numbers in that

    def __init__(self, basis: BasisSpace) -> None:
        self.basis, self.topology, self.geometry = basis, basis.topology, basis.geometry
        self.dimension, self.degree = self.geometry.dimension, basis.ORDER
        self._view = ViewCache()

    def view(self, device: DeviceLike) -> Any:
        raise NotImplementedError

    def nodal_view(self, domain: GeometryDomain, device: DeviceLike) -> Any:
        """The view whose `dofs_of` takes the samples of a domain."""
        return self.view(device)

    def _fields(self, device: DeviceLike) -> dict[str, Any]:
        return {"cells": self.geometry.cell_arg_value(device), "basis": self.basis.basis_arg_value(device)}

    @property
    def name(self) -> str:
        return f"{self.basis.name}_{id(type(self.view(self.geometry.device))):x}"

    def node_count(self) -> int:
        return self.topology.node_count()

    def node_positions(self, out: array | None = None) -> array:
        return self.basis.node_positions(out)

    def trace(self) -> FunctionSpace:
        return self

    def gradient_valid(self) -> bool:
        return derivative_types(self.dtype, self.dimension)[0] is not None

    def divergence_valid(self) -> bool:
        return derivative_types(self.dtype, self.dimension)[1] is not None

    def make_field(self, space_partition: SpacePartition | None = None) -> DiscreteField:
        """A function of this space that is zero."""
        return DiscreteField(self, space_partition or make_space_partition(self.topology))


class CollocatedFunctionSpace(FunctionSpace):
    """A space whose nodes each hold a whole value, which a scalar basis interpolates."""

    def __init__(self, basis: BasisSpace, dtype: Any = None, dof_mapper: DofMapper | None = None) -> None:
        if basis.value is not ShapeFunction.Value.Scalar:
            raise ValueError("a basis of vectors needs a covariant or contravariant space")
        super().__init__(basis)
        self.dof_mapper = mapper = dof_mapper or IdentityMapper(dtype or self.geometry.scalar_type)
        self.dtype, self.dof_dtype = (
            class_of(require_type(t)) for t in (mapper.value_dtype, mapper.dof_dtype)
        )
        self.VALUE_DOF_COUNT = self.NODE_DOF_COUNT = mapper.DOF_SIZE
        if scalar_of(self.dtype) not in (wp.float16, wp.float32, wp.float64):
            raise TypeError(f"expected floats as the values of a space, but found {self.dtype!r}")
        self._constants = {
            "dtype": self.dtype,
            "dof_dtype": self.dof_dtype,
            "value_size": type_size(self.dtype),
            "dof_to_value": mapper.dof_to_value,
            "value_to_dof": mapper.value_to_dof,
            "Dofs": vector(self.NODE_DOF_COUNT, self.geometry.scalar_type),
            "Gradient": derivative_types(self.dtype, self.dimension)[0],
        }

    def __getattr__(self, name: str) -> Any:
        """It has the methods for plots that its basis has."""
        if name in PLOT_METHODS:
            return getattr(self.basis, name)
        raise AttributeError(f"this space has no attribute '{name}'")

    def view(self, device: DeviceLike) -> Any:
        return self._view(CollocatedSpaceView, self._constants, **self._fields(device))


def make_collocated_function_space(
    basis_space: BasisSpace, dtype: Any = None, dof_mapper: DofMapper | None = None
) -> CollocatedFunctionSpace:
    """The space of a scalar basis with values of `dtype`, or with those of a `dof_mapper`."""
    return CollocatedFunctionSpace(basis_space, dtype, dof_mapper)
