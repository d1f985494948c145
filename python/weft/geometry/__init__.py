"""Tools for surfaces."""

from weft._naming import publish as _publish
from weft.geometry._level_sets import IsoSurfaceBase, IsoSurfaceMarchingCubes, IsoSurfaceNets
from weft.geometry._sparse import lipschitz_octree, sparse_marching_cubes, sparse_marching_cubes_from_cells
from weft.geometry._swept import (
    SweptVolumeSignMode,
    swept_volume_bounds,
    swept_volume_field,
    swept_volume_mesh,
    swept_volume_sdf,
)

__all__ = [
    "IsoSurfaceBase",
    "IsoSurfaceMarchingCubes",
    "IsoSurfaceNets",
    "SweptVolumeSignMode",
    "lipschitz_octree",
    "sparse_marching_cubes",
    "sparse_marching_cubes_from_cells",
    "swept_volume_bounds",
    "swept_volume_field",
    "swept_volume_mesh",
    "swept_volume_sdf",
]
_publish(globals(), __all__)
