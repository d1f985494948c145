"""Times queries at random places around a rolling terrain."""

import time
from functools import partial

import numpy as np
from common import best_milliseconds, parse_options, terrain, wp

wp.set_module_options({"enable_backward": False})
Vectors, Floats = wp.array[wp.vec3], wp.array[float]


@wp.kernel
def ray(mesh: wp.uint64, p: Vectors, out: Floats):
    eye = wp.vec3(0.5, 0.5, 0.6)
    target = wp.vec3(p[wp.tid()][0], p[wp.tid()][1], 0.0)
    out[wp.tid()] = wp.mesh_query_ray(mesh, eye, wp.normalize(target - eye), 10.0).t


@wp.kernel
def closest(mesh: wp.uint64, p: Vectors, out: Floats):
    near = wp.mesh_query_point_no_sign(mesh, p[wp.tid()], 10.0)
    out[wp.tid()] = wp.length(wp.mesh_eval_position(mesh, near.face, near.u, near.v) - p[wp.tid()])


@wp.kernel
def sign_rays(mesh: wp.uint64, p: Vectors, out: Floats):
    out[wp.tid()] = wp.mesh_query_point(mesh, p[wp.tid()], 10.0).sign


@wp.kernel
def sign_normal(mesh: wp.uint64, p: Vectors, out: Floats):
    out[wp.tid()] = wp.mesh_query_point_sign_normal(mesh, p[wp.tid()], 10.0).sign


@wp.kernel
def sign_winding(mesh: wp.uint64, p: Vectors, out: Floats):
    out[wp.tid()] = wp.mesh_query_point_sign_winding_number(mesh, p[wp.tid()], 10.0, 2.0, 0.0).sign


def add_options(add):
    add("names", nargs="*", help="default: all")
    add("--leaf-size", type=int)
    add("--constructor")
    add("--cpu-time", action="store_true", help="count the time of all threads, not the wall's")


def main() -> None:
    options = parse_options(__doc__, add_options)
    side, count = (256, 1 << 14) if options.device == "cpu" else (1024, 1 << 20)
    kernels = [
        k for k in (ray, closest, sign_rays, sign_normal, sign_winding) if k.key in (options.names or [k.key])
    ]
    mesh = wp.Mesh(
        *terrain(side),
        support_winding_number=sign_winding in kernels,
        bvh_constructor=options.constructor,
        bvh_leaf_size=options.leaf_size,
    )
    probes = wp.array(np.random.default_rng(0).random((4 * count, 3)) * [1, 1, 0.15], dtype=wp.vec3)
    for kernel in kernels:
        out = wp.zeros(4 * count if kernel is ray else count)
        clock = time.process_time if options.cpu_time else time.perf_counter
        best = best_milliseconds(partial(wp.launch, kernel, len(out), [mesh.id, probes, out]), 4, clock)
        print(f"{kernel.key:14}{len(out):9} queries{best:10.2f} ms   mean {out.numpy().mean():.6f}")


if __name__ == "__main__":
    main()
