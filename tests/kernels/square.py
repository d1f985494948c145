"""A small kernel file, for tests that read it many times."""

import weft as wp


@wp.kernel
def square(x: wp.array[wp.vec3], y: wp.array[float]):
    y[wp.tid()] = wp.length_sq(x[wp.tid()])
