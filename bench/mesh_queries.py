"""Times queries at random places around a rolling terrain. With `--impl warp`, it times Warp's."""

import argparse
import importlib
import time
import timeit
from typing import Any

import numpy as np

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", help="default: all")
parser.add_argument("--impl", choices=["weft", "warp"], default="weft")
parser.add_argument("--device", default="cpu")
parser.add_argument("--leaf-size", type=int)
parser.add_argument("--constructor")
parser.add_argument("--cpu-time", action="store_true", help="count the time of all threads, not the wall's")
options = parser.parse_args()
wp: Any = importlib.import_module(options.impl)
wp.set_module_options({"enable_backward": False})
wp.set_device(options.device)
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


def main() -> None:
    side, count = (256, 1 << 14) if options.device == "cpu" else (1024, 1 << 20)
    u, v = np.meshgrid(np.linspace(0, 1, side), np.linspace(0, 1, side), indexing="ij")
    points = np.stack([u, v, 0.1 * np.sin(19 * u) * np.cos(23 * v)], -1).reshape(-1, 3)
    c = np.arange(side * side).reshape(side, side)[:-1, :-1].ravel()
    indices = np.stack([c, c + side, c + 1, c + 1, c + side, c + side + 1], -1).ravel()
    kernels = [
        k for k in (ray, closest, sign_rays, sign_normal, sign_winding) if k.key in (options.names or [k.key])
    ]
    mesh = wp.Mesh(
        wp.array(points, dtype=wp.vec3),
        wp.array(indices, dtype=int),
        support_winding_number=sign_winding in kernels,
        bvh_constructor=options.constructor,
        bvh_leaf_size=options.leaf_size,
    )
    probes = wp.array(np.random.default_rng(0).random((4 * count, 3)) * [1, 1, 0.15], dtype=wp.vec3)
    for kernel in kernels:
        out = wp.zeros(4 * count if kernel is ray else count)

        def work(kernel: Any = kernel, out: Any = out) -> None:
            wp.launch(kernel, len(out), [mesh.id, probes, out])
            wp.synchronize()

        timer = time.process_time if options.cpu_time else time.perf_counter
        best = min(timeit.repeat(work, timer=timer, number=1, repeat=4))
        print(f"{kernel.key:14}{len(out):9} queries{1000 * best:10.2f} ms   mean {out.numpy().mean():.6f}")


if __name__ == "__main__":
    main()
