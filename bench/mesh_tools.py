"""Times the tools for meshes of `geometry`, each at two sizes that are ten times apart."""

import importlib
import time
from functools import partial

import numpy as np
from common import best_milliseconds, parse_options, seconds, wp

geometry = importlib.import_module(f"{wp.__name__}.geometry")
wp.set_module_options({"enable_backward": False})
Rows, Hits = wp.array2d[wp.vec3], wp.array[bool]


@wp.kernel
def aabb_aabb(p: Rows, hits: Hits):
    i = wp.tid()
    hits[i] = geometry.intersect_aabb_aabb(p[0, i], p[0, i] + wp.abs(p[1, i]), p[4, i], p[5, i])


@wp.kernel
def seg_aabb(p: Rows, hits: Hits):
    i = wp.tid()
    hits[i] = geometry.intersect_seg_aabb(p[0, i], p[1, i], p[4, i], p[5, i])


@wp.kernel
def tri_aabb(p: Rows, hits: Hits):
    i = wp.tid()
    hits[i] = geometry.intersect_tri_aabb(p[0, i], p[1, i], p[2, i], p[4, i], p[5, i])


@wp.kernel
def seg_tri(p: Rows, hits: Hits):
    i = wp.tid()
    hits[i] = geometry.intersect_seg_tri(p[0, i], p[1, i], p[2, i], p[3, i], p[4, i])


@wp.kernel
def tri_tri(p: Rows, hits: Hits):
    i = wp.tid()
    hits[i] = geometry.intersect_tri_tri(p[0, i], p[1, i], p[2, i], p[3, i], p[4, i], p[5, i])


@wp.kernel
def tri_tri_self(p: Rows, hits: Hits):
    i = wp.tid()
    shared = i % 3
    a, b = wp.vec3i(0, 1, 2), wp.vec3i(wp.where(shared > 0, 0, 3), wp.where(shared > 1, 1, 4), 5)
    b0, b1 = p[b[0], i], p[b[1], i]
    hits[i] = geometry.intersect_tri_tri_self(p[0, i], p[1, i], p[2, i], b0, b1, p[5, i], a, b)


# Each case takes a size and a function that times a call, and returns the time and a figure of the result.


def intersections(kernel, count, measure):
    rng = np.random.default_rng(0)
    points = rng.uniform(-1, 1, (6, count, 3)).astype(np.float32)
    points[4:] = np.sort(points[4:], axis=0)
    hits = wp.zeros(count, dtype=bool)
    best = measure(partial(wp.launch, kernel, count, [wp.array(points, dtype=wp.vec3), hits]))
    return best, f"{hits.numpy().sum()} hits"


def cloud(count):
    """Points on a bent and tilted ring."""
    rng = np.random.default_rng(0)
    u, v = rng.uniform(0, 2 * np.pi, (2, count))
    heights = np.sin(v) + 0.3 * np.cos(2 * u)
    ring = np.stack([(3 + np.cos(v)) * np.cos(u), (2 + np.cos(v)) * np.sin(u), heights], -1)
    return wp.array(ring @ np.linalg.qr(rng.normal(size=(3, 3)))[0], dtype=wp.vec3)


def box(count, measure):
    fit = partial(geometry.oriented_bounding_box, cloud(count))
    return measure(fit), f"volume {fit()[2].numpy()[0]:.4f}"


def boxes(count, measure):
    offsets = wp.array(np.arange(0, count + 1, 50), dtype=int)
    fit = partial(geometry.oriented_bounding_boxes, cloud(count), offsets)
    return measure(fit), f"mean volume {fit()[2].numpy().mean():.4f}"


def sheared_grid(count):
    """The positions and indices of about `count` triangles, far from a Delaunay mesh."""
    rng = np.random.default_rng(0)
    side = round((count / 2) ** 0.5) + 1
    nodes = np.stack(np.divmod(np.arange(side * side), side), -1) + rng.uniform(-0.2, 0.2, (side * side, 2))
    c = np.arange(side * side, dtype=np.int32).reshape(side, side)[:-1, :-1].ravel()
    indices = np.stack([c, c + side, c + side + 1, c, c + side + 1, c + 1], -1).reshape(-1, 3)
    return wp.array(nodes @ [[1, 1.5], [0, 1]], dtype=wp.vec2), wp.array(indices)


def adjacency(count, measure):
    positions, indices = sheared_grid(count)
    find = partial(geometry.tri_tri_adjacency, indices, len(positions))
    return measure(find), f"{(find()[0].numpy() < 0).sum()} edges on the boundary"


def flips(count, measure):
    positions, indices = sheared_grid(count)

    def flip():
        return geometry.delaunay_edge_flip(positions, wp.clone(indices))

    return measure(flip), f"{flip().numpy()[0]} flips"


CASES = {
    "box": (box, 10_000),
    "boxes": (boxes, 2_000),
    "adjacency": (adjacency, 200_000),
    "flips": (flips, 50_000),
    **{
        kernel.key: (partial(intersections, kernel), 100_000)
        for kernel in (aabb_aabb, seg_aabb, tri_aabb, seg_tri, tri_tri, tri_tri_self)
    },
}


def add_options(add):
    add("names", nargs="*", help=f"any of {', '.join(CASES)}; default: all")
    add("--scale", type=int, default=1, help="multiplies all sizes")
    add("--cpu-time", action="store_true", help="count the time of all threads, not the wall's")


def main() -> None:
    options = parse_options(__doc__, add_options)
    clock = time.process_time if options.cpu_time else time.perf_counter

    def measure(work):
        return best_milliseconds(work, 2 if seconds(work) > 1 else 8, clock)

    for name in options.names or CASES:
        case, size = CASES[name]
        for count in (size * options.scale, 10 * size * options.scale):
            best, result = case(count, measure)
            print(f"{name:14}{count:9}{best:11.3f} ms   {result}", flush=True)


if __name__ == "__main__":
    main()
