"""The adjacency of triangles, and edge flips."""

from __future__ import annotations

from weft import _core
from weft._arrays.array import array
from weft.geometry._counts import limit


def tri_tri_adjacency(
    indices: array, vertex_count: int | None = None, return_neighbor_edge_indices: bool = True
) -> array | tuple[array, array]:
    """For each corner of `indices`, which is n by 3, the triangle across the opposite edge, or -1.

    With `return_neighbor_edge_indices`, a second array has that edge's number in the other triangle.
    `vertex_count` only serves to check the indices.
    """
    if isinstance(indices, array) and not indices.size and vertex_count == 0:
        vertex_count = None
    found = _core.triangle_adjacency(
        indices=indices,
        vertex_count=limit("vertex_count", vertex_count),
        with_edges=return_neighbor_edge_indices,
    )
    return (found[0], found[1]) if return_neighbor_edge_indices else found[0]


def delaunay_edge_flip(
    positions: array,
    indices: array,
    ref_positions: array | None = None,
    max_passes: int = 1000,
    area_epsilon: float = 0.0,
    ref_area_epsilon: float = 1e-10,
) -> array:
    """Flips edges of a plane mesh until it is Delaunay, in `indices`, and returns their number in an array.

    A new triangle must have more area than `area_epsilon`, and than `ref_area_epsilon` at `ref_positions`.
    """
    return _core.delaunay_flip(
        positions=positions,
        indices=indices,
        ref_positions=ref_positions,
        max_passes=limit("max_passes", max_passes),
        area_epsilon=area_epsilon,
        ref_area_epsilon=ref_area_epsilon,
    )
