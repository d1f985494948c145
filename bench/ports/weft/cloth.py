"""A cloth of damped springs, and the gradient of its last kinetic energy by its first velocities.

Each step has arrays of its own, which Warp needs for a true gradient.
"""

from workloads import CLOTH_DAMPING, CLOTH_DT, CLOTH_STEPS, CLOTH_STIFFNESS

from .common import graphed, wp


@wp.kernel
def pull(
    springs: wp.array[wp.vec2i],
    rest: wp.array[float],
    x: wp.array[wp.vec3],
    v: wp.array[wp.vec3],
    force: wp.array[wp.vec3],
):
    s = wp.tid()
    a, b = springs[s].x, springs[s].y
    d = x[b] - x[a]
    length = wp.length(d)
    along = d / length
    f = along * (CLOTH_STIFFNESS * (length - rest[s]) + CLOTH_DAMPING * wp.dot(v[b] - v[a], along))
    wp.atomic_add(force, a, f)
    wp.atomic_sub(force, b, f)


@wp.kernel
def advance(
    mobility: wp.array[float],
    x: wp.array[wp.vec3],
    v: wp.array[wp.vec3],
    force: wp.array[wp.vec3],
    new_x: wp.array[wp.vec3],
    new_v: wp.array[wp.vec3],
):
    i = wp.tid()
    velocity = mobility[i] * (v[i] + CLOTH_DT * (force[i] - wp.vec3(0.0, 0.0, 1.0)))
    new_x[i] = x[i] + CLOTH_DT * velocity
    new_v[i] = velocity


@wp.kernel
def measure(v: wp.array[wp.vec3], loss: wp.array[float]):
    wp.atomic_add(loss, 0, 0.5 * wp.length_sq(v[wp.tid()]))


def cloth(x, v, springs, rest, mobility):
    springs, rest, mobility = wp.array(springs, dtype=wp.vec2i), wp.array(rest), wp.array(mobility)
    xs, vs, forces = (
        [wp.array(first, dtype=wp.vec3, requires_grad=True) for _ in range(CLOTH_STEPS + 1)]
        for first in (x, v, v)
    )
    loss, result = wp.zeros(1, requires_grad=True), wp.zeros(len(x), dtype=wp.vec3)

    def differentiate():
        for total in (loss, *forces):
            total.zero_()
        with wp.Tape() as tape:
            for n in range(CLOTH_STEPS):
                wp.launch(pull, len(rest), [springs, rest, xs[n], vs[n]], [forces[n]])
                wp.launch(advance, len(x), [mobility, xs[n], vs[n], forces[n]], [xs[n + 1], vs[n + 1]])
            wp.launch(measure, len(x), [vs[-1]], [loss])
        tape.backward(loss)
        wp.copy(result, vs[0].grad)
        tape.zero()

    return graphed(differentiate), result.numpy
