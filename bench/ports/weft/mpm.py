"""The transfers of MLS-MPM (Hu et al., 2018) with quadratic B-splines and a neo-Hookean stress."""

import numpy as np
from workloads import MPM_DT, MPM_LAMBDA, MPM_MU, MPM_WALL

from .common import wp


@wp.func
def spline(f: wp.vec3):
    """Row n has the weights of node n along each axis."""
    a, b, c = wp.vec3(1.5) - f, f - wp.vec3(1.0), f - wp.vec3(0.5)
    return wp.matrix_from_rows(0.5 * wp.cw_mul(a, a), wp.vec3(0.75) - wp.cw_mul(b, b), 0.5 * wp.cw_mul(c, c))


@wp.kernel
def to_grid(
    x: wp.array[wp.vec3],
    v: wp.array[wp.vec3],
    affine: wp.array[wp.mat33],
    strain: wp.array[wp.mat33],
    grid: wp.array3d[wp.vec4],
):
    p = wp.tid()
    base = wp.vec3i(x[p] - wp.vec3(0.5))
    f = x[p] - wp.vec3(base)
    w, s, one = spline(f), strain[p], wp.identity(3, dtype=float)
    stress = MPM_MU * (s * wp.transpose(s) - one) + MPM_LAMBDA * wp.log(wp.determinant(s)) * one
    spread, velocity = affine[p] - 4.0 * MPM_DT * stress, v[p]
    for i in range(3):
        for j in range(3):
            for k in range(3):
                m = velocity + spread * (wp.vec3(float(i), float(j), float(k)) - f)
                share = w[i, 0] * w[j, 1] * w[k, 2] * wp.vec4(m.x, m.y, m.z, 1.0)
                wp.atomic_add(grid, base.x + i, base.y + j, base.z + k, share)


@wp.kernel
def update(grid: wp.array3d[wp.vec4], flow: wp.array3d[wp.vec3]):
    i, j, k = wp.tid()
    node = grid[i, j, k]
    velocity = wp.vec3()
    if node.w > 0.0 and j >= MPM_WALL:
        velocity = wp.vec3(node.x, node.y, node.z) / node.w - wp.vec3(0.0, MPM_DT, 0.0)
    flow[i, j, k] = velocity


@wp.kernel
def to_particles(
    x: wp.array[wp.vec3], flow: wp.array3d[wp.vec3], v: wp.array[wp.vec3], affine: wp.array[wp.mat33]
):
    p = wp.tid()
    base = wp.vec3i(x[p] - wp.vec3(0.5))
    f = x[p] - wp.vec3(base)
    w, velocity, moment = spline(f), wp.vec3(), wp.mat33()
    for i in range(3):
        for j in range(3):
            for k in range(3):
                share = w[i, 0] * w[j, 1] * w[k, 2] * flow[base.x + i, base.y + j, base.z + k]
                velocity += share
                moment += wp.outer(share, wp.vec3(float(i), float(j), float(k)) - f)
    v[p] = velocity
    affine[p] = 4.0 * moment


def mpm(x, v, affine, strain, shape):
    x, v = wp.array(x, dtype=wp.vec3), wp.array(v, dtype=wp.vec3)
    affine, strain = wp.array(affine, dtype=wp.mat33), wp.array(strain, dtype=wp.mat33)
    grid, flow = wp.zeros(shape, dtype=wp.vec4), wp.zeros(shape, dtype=wp.vec3)
    new_v, new_affine = wp.zeros_like(v), wp.zeros_like(affine)

    def step():
        grid.zero_()
        wp.launch(to_grid, len(x), [x, v, affine, strain, grid])
        wp.launch(update, shape, [grid, flow])
        wp.launch(to_particles, len(x), [x, flow, new_v, new_affine])

    return step, lambda: np.append(new_v.numpy(), new_affine.numpy())
