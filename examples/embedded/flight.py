"""Balls in flight, with drag and wind."""

import weft as wp


@wp.struct
class Air:
    wind: wp.vec3
    drag: float


@wp.kernel
def fly(air: Air, dt: float, x: wp.array[wp.vec3], v: wp.array[wp.vec3]):
    i = wp.tid()
    relative = v[i] - air.wind
    velocity = v[i] + dt * (wp.vec3(0.0, 0.0, -9.81) - air.drag * wp.length(relative) * relative)
    v[i] = velocity
    x[i] = x[i] + dt * velocity


@wp.kernel
def throw(start: wp.array[wp.vec3], x: wp.array[wp.vec3], v: wp.array[wp.vec3]):
    i = wp.tid()
    x[i] = wp.vec3()
    v[i] = start[i]


@wp.kernel
def miss(x: wp.array[wp.vec3], radius: float, loss: wp.array[float]):
    """Each ball is to land on its own place of a circle."""
    i = wp.tid()
    angle = wp.tau * float(i) / float(len(x))
    loss[0] += wp.length_sq(x[i] - radius * wp.vec3(wp.cos(angle), wp.sin(angle), 0.0)) / float(len(x))
