"""Making fields over a space, with the partitions and restrictions that they need."""

from __future__ import annotations

from weft._runtime import DeviceLike
from weft.fem._domains import Cells, GeometryDomain
from weft.fem.field._nodal import DiscreteField, FieldRestriction, TestField, TrialField
from weft.fem.space._function_space import FunctionSpace
from weft.fem.space._partition import (
    SpacePartition,
    SpaceRestriction,
    make_space_partition,
    make_space_restriction,
)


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
