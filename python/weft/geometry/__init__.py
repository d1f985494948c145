"""Tools for surfaces."""

from weft._naming import publish as _publish
from weft.geometry._boxes import OBBMeasureType, oriented_bounding_box, oriented_bounding_boxes
from weft.geometry._kernel_functions import (
    find_triangle_neighbor_edge_index,
    intersect_aabb_aabb,
    intersect_seg_aabb,
    intersect_seg_tri,
    intersect_tri_aabb,
    intersect_tri_tri,
    intersect_tri_tri_self,
    super_fibonacci,
)
from weft.geometry._level_sets import IsoSurfaceBase, IsoSurfaceMarchingCubes, IsoSurfaceNets
from weft.geometry._sparse import lipschitz_octree, sparse_marching_cubes, sparse_marching_cubes_from_cells
from weft.geometry._swept import (
    SweptVolumeSignMode,
    swept_volume_bounds,
    swept_volume_field,
    swept_volume_mesh,
    swept_volume_sdf,
)
from weft.geometry._triangles import delaunay_edge_flip, tri_tri_adjacency

__all__ = [
    "IsoSurfaceBase",
    "IsoSurfaceMarchingCubes",
    "IsoSurfaceNets",
    "OBBMeasureType",
    "SweptVolumeSignMode",
    "delaunay_edge_flip",
    "find_triangle_neighbor_edge_index",
    "intersect_aabb_aabb",
    "intersect_seg_aabb",
    "intersect_seg_tri",
    "intersect_tri_aabb",
    "intersect_tri_tri",
    "intersect_tri_tri_self",
    "lipschitz_octree",
    "oriented_bounding_box",
    "oriented_bounding_boxes",
    "sparse_marching_cubes",
    "sparse_marching_cubes_from_cells",
    "super_fibonacci",
    "swept_volume_bounds",
    "swept_volume_field",
    "swept_volume_mesh",
    "swept_volume_sdf",
    "tri_tri_adjacency",
]
_publish(globals(), __all__)
