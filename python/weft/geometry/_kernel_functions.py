"""The functions of `geometry` that kernels call, which are in the builtin library."""

from __future__ import annotations

from weft._types.scalars import Builtin


class GeometryFunction(Builtin):
    """A function for kernels, with no derivative. Unless it takes an array, it also works in Python."""

    is_differentiable = False

    def __init__(self, name: str, doc: str) -> None:
        super().__init__(f"_geometry_{name}")
        self.key, self.__doc__ = name, doc
        self.user_overloads: dict[str, Builtin] = {}  # its own are generic

    def __repr__(self) -> str:
        return f"<Weft builtin geometry.{self.key}>"


intersect_aabb_aabb = GeometryFunction(
    "intersect_aabb_aabb", "`(a_lower, a_upper, b_lower, b_upper)`: whether two boxes share a point."
)
intersect_seg_aabb = GeometryFunction(
    "intersect_seg_aabb", "`(p0, p1, lower, upper)`: whether a segment and a box share a point."
)
intersect_tri_aabb = GeometryFunction(
    "intersect_tri_aabb", "`(v0, v1, v2, lower, upper)`: whether a triangle and a box share a point."
)
intersect_seg_tri = GeometryFunction(
    "intersect_seg_tri", "`(p0, p1, v0, v1, v2, tol=1e-6)`: whether a segment and a triangle share a point."
)
intersect_tri_tri = GeometryFunction(
    "intersect_tri_tri", "`(v0, v1, v2, u0, u1, u2, tol=1e-6)`: whether two triangles share a point."
)
intersect_tri_tri_self = GeometryFunction(
    "intersect_tri_tri_self",
    "`(a0, a1, a2, b0, b1, b2, vertex_ids_a, vertex_ids_b, tol=1e-6)`: whether two triangles of a mesh meet "
    "elsewhere than at the vertex or the edge that both have.",
)
super_fibonacci = GeometryFunction(
    "super_fibonacci", "`(i, n)`: number `i` of `n` evenly spread rotations, as a `quat`."
)
find_triangle_neighbor_edge_index = GeometryFunction(
    "find_triangle_neighbor_edge_index",
    "`(triangle_neighbors, triangle, neighbor)`: the edge of `triangle` across which `neighbor` lies, or -1.",
)
