"""Making spaces, and fields over them with the partitions and restrictions that they need."""

from __future__ import annotations

from typing import Any

from weft._runtime import DeviceLike
from weft.fem._domains import Cells, GeometryDomain
from weft.fem._shapes import ElementBasis, ShapeFunction
from weft.fem.dof_mappers import DofMapper
from weft.fem.field._nodal import DiscreteField, FieldRestriction, TestField, TrialField
from weft.fem.geometry._base import Geometry
from weft.fem.polynomial import Polynomial
from weft.fem.space._basis import make_polynomial_basis_space
from weft.fem.space._function_space import CollocatedFunctionSpace, FunctionSpace
from weft.fem.space._partition import (
    SpacePartition,
    SpaceRestriction,
    make_space_partition,
    make_space_restriction,
)
from weft.fem.space._piola import ContravariantFunctionSpace, CovariantFunctionSpace


def make_polynomial_space(
    geo: Geometry,
    dtype: Any = None,
    dof_mapper: DofMapper | None = None,
    degree: int = 1,
    element_basis: ElementBasis | None = None,
    discontinuous: bool = False,
    family: Polynomial | None = None,
) -> FunctionSpace:
    """`make_polynomial_basis_space`, and then the space over that basis. One of vectors ignores `dtype`."""
    basis = make_polynomial_basis_space(geo, degree, element_basis, discontinuous, family)
    if basis.value is ShapeFunction.Value.Scalar:
        return CollocatedFunctionSpace(basis, dtype, dof_mapper)
    if dof_mapper is not None:
        raise ValueError("a basis of vectors takes no dof_mapper")
    is_covariant = basis.value is ShapeFunction.Value.CovariantVector
    return CovariantFunctionSpace(basis) if is_covariant else ContravariantFunctionSpace(basis)


def make_discrete_field(space: FunctionSpace, space_partition: SpacePartition | None = None) -> DiscreteField:
    """A function of the space that is zero."""
    return space.make_field(space_partition)


def make_restriction(
    field: DiscreteField,
    space_restriction: SpaceRestriction | None = None,
    domain: GeometryDomain | None = None,
    device: DeviceLike = None,
) -> FieldRestriction:
    """The nodes of a field in a domain, as a destination for `interpolate`."""
    device = device or field.dof_values.device
    restriction = space_restriction or make_space_restriction(field.space_partition, domain, device=device)
    return FieldRestriction(restriction, field)


def make_test(
    space: FunctionSpace,
    space_restriction: SpaceRestriction | None = None,
    space_partition: SpacePartition | None = None,
    domain: GeometryDomain | None = None,
    device: DeviceLike = None,
) -> TestField:
    """The field whose nodes are the rows of what `integrate` gives. By default, on all cells."""
    return TestField(
        space, space_restriction or make_space_restriction(space_partition, domain, space.topology, device)
    )


def make_trial(
    space: FunctionSpace,
    space_restriction: SpaceRestriction | None = None,
    space_partition: SpacePartition | None = None,
    domain: GeometryDomain | None = None,
) -> TrialField:
    """The field whose nodes are the columns of the matrix that `integrate` or `interpolate` gives."""
    if space_restriction is not None:
        space_partition, domain = space_restriction.space_partition, space_restriction.domain
    partition = space_partition or make_space_partition(
        space.topology, domain.geometry_partition if domain else None
    )
    return TrialField(space, partition, domain or Cells(partition.geo_partition))
