"""Times the build and refit of meshes of growing size, and finds the peak memory of a build.
It fails if ten times the triangles cost more than fifteen times the build time or eleven times the memory.
"""

import itertools
import sys
from functools import partial

import numpy as np
from common import best_milliseconds, parse_options, peak_bytes, terrain, wp

MOST_TIME, MOST_MEMORY = 15, 11


def main() -> None:
    sizes = [20_000, 200_000, 2_000_000]
    options = parse_options(__doc__, lambda add: add("--triangles", type=int, nargs="+", default=sizes))
    meshes = [terrain(round((count / 2) ** 0.5) + 1) for count in options.triangles]
    is_linear = True
    print("constructor  triangles   build ms   refit ms   peak MiB")
    for constructor in ("lbvh", "sah"):
        rows = []
        for points, indices in meshes:
            build = partial(wp.Mesh, points, indices, bvh_constructor=constructor)
            count, time, memory = len(indices) // 3, best_milliseconds(build, 4), peak_bytes(build)
            refit = best_milliseconds(build().refit, 4)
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
