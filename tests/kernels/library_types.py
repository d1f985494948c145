"""The types for which the C tests use the library's own kernels."""

import weft as wp


@wp.kernel
def touch(a: wp.array[wp.float64], b: wp.array[wp.vec3], c: wp.array[int]):
    a[0] = wp.float64(b[0][0]) + wp.float64(c[0])
