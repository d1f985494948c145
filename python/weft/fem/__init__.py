"""Finite elements: geometries, function spaces, and the integration and interpolation of forms."""

import importlib as _importlib
from typing import Any as _Any

from weft.fem._domains import (
    BoundarySides as BoundarySides,
    Cells as Cells,
    FrontierSides as FrontierSides,
    GeometryDomain as GeometryDomain,
    Sides as Sides,
    Subdomain as Subdomain,
)
from weft.fem._integrand import Integrand as Integrand, integrand as integrand
from weft.fem._integrate import integrate as integrate
from weft.fem._interpolate import interpolate as interpolate
from weft.fem._operators import (
    D as D,
    at_node as at_node,
    average as average,
    cells as cells,
    curl as curl,
    deformation_gradient as deformation_gradient,
    degree as degree,
    div as div,
    div_outer as div_outer,
    element_closest_point as element_closest_point,
    element_coordinates as element_coordinates,
    element_index as element_index,
    element_partition_index as element_partition_index,
    environment_index as environment_index,
    grad as grad,
    grad_average as grad_average,
    grad_jump as grad_jump,
    grad_outer as grad_outer,
    inner as inner,
    jump as jump,
    lookup as lookup,
    measure as measure,
    measure_ratio as measure_ratio,
    node_count as node_count,
    node_index as node_index,
    node_inner_weight as node_inner_weight,
    node_inner_weight_gradient as node_inner_weight_gradient,
    node_outer_weight as node_outer_weight,
    node_outer_weight_gradient as node_outer_weight_gradient,
    node_partition_index as node_partition_index,
    normal as normal,
    outer as outer,
    partition_lookup as partition_lookup,
    position as position,
    scalar_type as scalar_type,
    to_cell_side as to_cell_side,
    to_inner_cell as to_inner_cell,
    to_outer_cell as to_outer_cell,
)
from weft.fem._particles import PicQuadrature as PicQuadrature
from weft.fem._quadrature import (
    ExplicitQuadrature as ExplicitQuadrature,
    NodalQuadrature as NodalQuadrature,
    Quadrature as Quadrature,
    RegularQuadrature as RegularQuadrature,
)
from weft.fem._reference import Element as Element
from weft.fem._shapes import (
    ElementBasis as ElementBasis,
    ShapeFunction as ShapeFunction,
    make_element_shape_function as make_element_shape_function,
)
from weft.fem._types import (
    NULL_ELEMENT_INDEX as NULL_ELEMENT_INDEX,
    NULL_NODE_INDEX as NULL_NODE_INDEX,
    NULL_QP_INDEX as NULL_QP_INDEX,
    OUTSIDE as OUTSIDE,
    Coords as Coords,
    Coords_f64 as Coords_f64,
    Domain as Domain,
    ElementIndex as ElementIndex,
    ElementKind as ElementKind,
    Field as Field,
    Sample as Sample,
    Sample_f64 as Sample_f64,
    make_free_sample as make_free_sample,
)
from weft.fem._views import Operator as Operator
from weft.fem.cache import (
    Temporary as Temporary,
    TemporaryStore as TemporaryStore,
    borrow_temporary as borrow_temporary,
    borrow_temporary_like as borrow_temporary_like,
    set_default_temporary_store as set_default_temporary_store,
)
from weft.fem.dirichlet import (
    normalize_dirichlet_projector as normalize_dirichlet_projector,
    project_linear_system as project_linear_system,
    project_system_matrix as project_system_matrix,
    project_system_rhs as project_system_rhs,
)
from weft.fem.dof_mappers import (
    DofMapper as DofMapper,
    SkewSymmetricTensorMapper as SkewSymmetricTensorMapper,
    SymmetricTensorMapper as SymmetricTensorMapper,
)
from weft.fem.field._base import FieldLike as FieldLike, GeometryField as GeometryField
from weft.fem.field._given import (
    ImplicitField as ImplicitField,
    NonconformingField as NonconformingField,
    UniformField as UniformField,
)
from weft.fem.field._nodal import DiscreteField as DiscreteField
from weft.fem.geometry._adaptive import AdaptiveNanogrid as AdaptiveNanogrid
from weft.fem.geometry._base import Geometry as Geometry
from weft.fem.geometry._grid import Grid2D as Grid2D, Grid3D as Grid3D
from weft.fem.geometry._mesh import (
    Hexmesh as Hexmesh,
    Quadmesh2D as Quadmesh2D,
    Quadmesh3D as Quadmesh3D,
    Tetmesh as Tetmesh,
    Trimesh2D as Trimesh2D,
    Trimesh3D as Trimesh3D,
)
from weft.fem.geometry._nanogrid import Nanogrid as Nanogrid
from weft.fem.geometry._partition import (
    CellBasedGeometryPartition as CellBasedGeometryPartition,
    ExplicitGeometryPartition as ExplicitGeometryPartition,
    GeometryPartition as GeometryPartition,
    LinearGeometryPartition as LinearGeometryPartition,
)
from weft.fem.geometry._refinement import (
    adaptive_nanogrid_from_field as adaptive_nanogrid_from_field,
    adaptive_nanogrid_from_hierarchy as adaptive_nanogrid_from_hierarchy,
)
from weft.fem.polynomial import Polynomial as Polynomial
from weft.fem.space._anchors import make_constrained_basis_space as make_constrained_basis_space
from weft.fem.space._basis import (
    BasisSpace as BasisSpace,
    ShapeBasisSpace as ShapeBasisSpace,
    make_polynomial_basis_space as make_polynomial_basis_space,
)
from weft.fem.space._function_space import (
    FunctionSpace as FunctionSpace,
    make_collocated_function_space as make_collocated_function_space,
)
from weft.fem.space._makers import (
    make_discrete_field as make_discrete_field,
    make_polynomial_space as make_polynomial_space,
    make_restriction as make_restriction,
    make_test as make_test,
    make_trial as make_trial,
)
from weft.fem.space._partition import (
    SpacePartition as SpacePartition,
    SpaceRestriction as SpaceRestriction,
    make_space_partition as make_space_partition,
    make_space_restriction as make_space_restriction,
)
from weft.fem.space._piola import (
    make_contravariant_function_space as make_contravariant_function_space,
    make_covariant_function_space as make_covariant_function_space,
)
from weft.fem.space._points import PointBasisSpace as PointBasisSpace
from weft.fem.space._prolongations import (
    hanging_node_prolongation as hanging_node_prolongation,
    make_conforming_basis_space as make_conforming_basis_space,
    periodic_prolongation as periodic_prolongation,
)
from weft.fem.space._topology import (
    SpaceTopology as SpaceTopology,
    make_element_based_space_topology as make_element_based_space_topology,
)


def __getattr__(name: str) -> _Any:
    if name == "utils":
        return _importlib.import_module("weft.fem.utils")
    raise AttributeError(f"module 'weft.fem' has no attribute '{name}'")
