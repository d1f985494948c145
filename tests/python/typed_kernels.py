"""Kernel code that mypy checks against the stubs. An `ignore` that is not needed is an error to it."""

from typing import TYPE_CHECKING, Any, Literal

import weft as wp


@wp.struct
class Body:
    pose: wp.transform
    inertia: wp.mat33
    forces: wp.array[wp.vec3]


@wp.func
def pull(x: wp.ref[wp.vec3], by: wp.float32) -> None:
    x -= by * wp.normalize(x)


@wp.kernel
def typical(
    body: Body,
    mesh: wp.uint64,
    grid: wp.uint64,
    x: wp.array2d[wp.vec3],
    wide: wp.array[wp.float64, Literal[2]],
    picked: wp.indexedarray[int],
) -> None:
    i, j = wp.tid()
    p = wp.transform_point(body.pose, x[i, j]) + body.inertia * body.forces[i] * 2.0
    pull(p, 0.5)
    hit = wp.mesh_query_ray(mesh, p, -wp.quat_rotate(body.pose.q, wp.vec3(0, 0, 1)), max_t=wp.inf)
    if hit.result:
        x[i][j] = wp.where(hit.t < 1.0, wp.cross(hit.normal, p), p / wp.length(p))
    state = wp.rand_init(1, i)
    for k in wp.hash_grid_query(grid, p, wp.clamp(wp.randf(state), 0.1, p.x)):
        wp.atomic_add(wide, i, picked[k], value=wp.float64(wp.dot(p, x[k, 0])) * 2.0)
    u, s, v = wp.svd3(wp.outer(p, p) + wp.identity(3, dtype=float))
    body.forces[i] += u @ wp.diag(s) @ wp.transpose(v) @ p * u[0, 1] * u[0][1]


if TYPE_CHECKING:
    from typing_extensions import assert_type

    def what_editors_show(mesh: int, m: wp.mat33, v: wp.vec3, n: wp.vec2i, q: wp.quat, unknown: Any) -> None:
        assert_type(wp.mesh_query_point(mesh, unknown, 1.0), wp.MeshQueryPoint)
        assert_type(wp.svd3(m), tuple[wp.mat33, wp.vec3, wp.mat33])
        assert_type(wp.inverse(wp.quat_to_matrix(q * q)) * v, wp.vec3)
        assert_type(wp.lerp(v, m[0], 0.5), wp.vec3)
        assert_type(wp.outer(n, n)[0], wp.vec2i)
        assert_type(wp.dot(n, n), int)
        assert_type(m * unknown, Any)
        wp.cross(v, n)  # type: ignore[arg-type]
        wp.quat_rotate(v, q)  # type: ignore[arg-type]
        wp.sin(v)  # type: ignore[arg-type]
        v * v  # type: ignore[operator]
