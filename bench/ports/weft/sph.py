"""Weakly compressible SPH. Threads take the particles in the order of the grid's cells."""

from workloads import SPH_REST, SPH_STIFFNESS, SPH_VISCOSITY

from .common import wp


@wp.kernel
def find_density(grid: wp.uint64, x: wp.array[wp.vec3], density: wp.array[float]):
    i = wp.hash_grid_point_id(grid, wp.tid())
    own, total = x[i], float(0.0)
    for j in wp.hash_grid_query(grid, own, 1.0):
        gap = wp.max(1.0 - wp.length_sq(own - x[j]), 0.0)
        total += gap * gap * gap
    density[i] = total


@wp.kernel
def find_force(
    grid: wp.uint64,
    x: wp.array[wp.vec3],
    v: wp.array[wp.vec3],
    density: wp.array[float],
    force: wp.array[wp.vec3],
):
    i = wp.hash_grid_point_id(grid, wp.tid())
    own, velocity, excess, total = x[i], v[i], density[i] - 2.0 * SPH_REST, wp.vec3()
    for j in wp.hash_grid_query(grid, own, 1.0):
        d = own - x[j]
        square = wp.dot(d, d)
        if square < 1.0 and j != i:
            r = wp.sqrt(square)
            push = SPH_STIFFNESS * (excess + density[j]) * (1.0 - r) / r
            total += (d * push + (v[j] - velocity) * SPH_VISCOSITY) * ((1.0 - r) / density[j])
    force[i] = total


def sph(x, v, shape):
    x, v = wp.array(x, dtype=wp.vec3), wp.array(v, dtype=wp.vec3)
    grid, density, force = wp.HashGrid(*shape), wp.zeros(len(x)), wp.zeros_like(x)

    def step():
        grid.build(x, 1.0)
        wp.launch(find_density, len(x), [grid.id, x, density])
        wp.launch(find_force, len(x), [grid.id, x, v, density, force])

    return step, force.numpy
