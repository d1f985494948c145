"""Times the gradient and the Hessian of a tetrahedron's energy by its twelve coordinates, taken with jets.

The first launch includes the build, with an empty cache. Any other time is the least of ten runs.
"""

import tempfile
from typing import Any

import numpy as np
from common import best_milliseconds, parse_options, seconds, wp

FIRST = wp.JetSpace((wp.vec3,) * 4)
SECOND = wp.JetSpace2((wp.vec3,) * 4)


@wp.func
def neo_hookean(p0: Any, p1: Any, p2: Any, p3: Any):
    a, b, c = p1 - p0, p2 - p0, p3 - p0
    log_volume = wp.log(wp.dot(a, wp.cross(b, c)))
    stretch = wp.length_sq(a) + wp.length_sq(b) + wp.length_sq(c)
    return 0.5 * (stretch - 3.0) - log_volume + 0.5 * log_volume * log_volume + wp.length(a - b)


@wp.kernel(enable_backward=False, module="unique")
def energy(p: wp.array2d[wp.vec3], out: wp.array[float]):
    i = wp.tid()
    out[i] = neo_hookean(p[i, 0], p[i, 1], p[i, 2], p[i, 3])


@wp.kernel(enable_backward=False, module="unique")
def gradient(p: wp.array2d[wp.vec3], out: wp.array[FIRST.grad_type_scalar]):
    i = wp.tid()
    p0, p1, p2, p3 = FIRST.seed(p[i, 0], p[i, 1], p[i, 2], p[i, 3])
    out[i] = neo_hookean(p0, p1, p2, p3).grad


@wp.kernel(enable_backward=False, module="unique")
def hessian(p: wp.array2d[wp.vec3], out: wp.array[SECOND.hess_type_scalar]):
    i = wp.tid()
    p0, p1, p2, p3 = SECOND.seed(p[i, 0], p[i, 1], p[i, 2], p[i, 3])
    out[i] = neo_hookean(p0, p1, p2, p3).hess


def measure(name, kernel, points, dtype):
    out = wp.zeros(len(points), dtype=dtype)

    def launch():
        wp.launch(kernel, len(points), [points, out])

    print(f"{name:9} first launch {seconds(launch):6.2f} s, then {best_milliseconds(launch, 10):8.3f} ms")


def main():
    options = parse_options(__doc__, lambda add: add("--count", type=int, default=100_000))
    rest = np.vstack([np.zeros(3), np.eye(3)])
    points = wp.array(
        rest + np.random.default_rng(0).uniform(-0.1, 0.1, (options.count, 4, 3)), dtype=wp.vec3
    )
    measure("energy", energy, points, float)
    measure("gradient", gradient, points, FIRST.grad_type_scalar)
    measure("hessian", hessian, points, SECOND.hess_type_scalar)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        wp.config.kernel_cache_dir = cache
        main()
