"""Times the build and refit of meshes of growing size, and finds the peak memory of a build.
It fails if ten times the triangles cost more than fifteen times the build time or eleven times the memory.
"""

import argparse
import io
import itertools
import sys
import timeit
from collections.abc import Callable
from functools import partial

import numpy as np

import weft as wp

MOST_TIME, MOST_MEMORY = 15, 11


def terrain(triangles: int) -> tuple[wp.array, wp.array]:
    n = round((triangles / 2) ** 0.5) + 1
    u, v = np.meshgrid(*[np.linspace(0, 1, n, dtype=np.float32)] * 2, indexing="ij")
    points = np.stack([u, v, 0.1 * np.sin(19 * u) * np.cos(23 * v)], -1).reshape(-1, 3)
    c = np.arange(n * n, dtype=np.int32).reshape(n, n)[:-1, :-1].ravel()
    indices = np.stack([c, c + n, c + 1, c + 1, c + n, c + n + 1], -1).ravel()
    return wp.array(points, dtype=wp.vec3), wp.array(indices)


def milliseconds(work: Callable[[], object]) -> float:
    return 1000 * min(timeit.repeat(lambda: (work(), wp.synchronize_device()), number=1, repeat=4))


def peak_bytes(work: Callable[[], object]) -> int:
    report = io.StringIO()
    with wp.ScopedMemoryTracker(print=False) as tracker:
        work()
    tracker.report(report)
    return int(report.getvalue().splitlines()[1].split()[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--triangles", type=int, nargs="+", default=[20_000, 200_000, 2_000_000])
    options = parser.parse_args()
    wp.set_device(options.device)
    meshes = [terrain(count) for count in options.triangles]
    is_linear = True
    print("constructor  triangles   build ms   refit ms   peak MiB")
    for constructor in ("lbvh", "sah"):
        rows = []
        for points, indices in meshes:
            build = partial(wp.Mesh, points, indices, bvh_constructor=constructor)
            count, time, memory = len(indices) // 3, milliseconds(build), peak_bytes(build)
            refit = milliseconds(build().refit)
            print(f"{constructor:11}{count:11,}{time:11.3f}{refit:11.3f}{memory / 2**20:11.1f}")
            rows.append(np.array([count, time, memory]))
        for small, large in itertools.pairwise(rows):
            growth = large / small
            time, memory = growth[1:] ** (1 / np.log10(growth[0]))
            print(
                f"  ten times the triangles: {time:.1f} times the build time, {memory:.1f} times the memory"
            )
            is_linear &= time <= MOST_TIME and memory <= MOST_MEMORY
    sys.exit(not is_linear)


if __name__ == "__main__":
    main()
