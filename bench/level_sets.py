"""Times surface nets, sparse marching cubes and swept volumes, each at two sizes ten times apart.

On Weft it also finds the peak memory of each.
"""

import importlib
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from common import best_milliseconds, parse_options, peak_bytes, wp

geometry = importlib.import_module(f"{wp.__name__}.geometry")

Work = Callable[[], object]
LEAF_DEPTH = 10


@wp.kernel(enable_backward=False)
def sphere_distances(points: wp.array[wp.vec3], radius: float, values: wp.array[float]):
    i = wp.tid()
    values[i] = wp.length(points[i]) - radius


def sphere_field(scale: int) -> Callable[[wp.array], wp.array]:
    """A sphere whose area is in proportion to `scale`."""
    radius = 0.13 * scale**0.5

    def field(points: wp.array) -> wp.array:
        values = wp.empty(len(points), dtype=float)
        wp.launch(sphere_distances, len(points), [points, radius, values])
        return values

    return field


def surface_nets(scale: int) -> Work:
    x, y, z = np.meshgrid(*[np.arange(n, dtype=np.float32) / 8 for n in (100 * scale, 100, 100)], sparse=True)
    gyroid = np.sin(x) * np.cos(y) + np.sin(y) * np.cos(z) + np.sin(z) * np.cos(x)
    return partial(geometry.IsoSurfaceNets.extract, wp.array(gyroid))


def lipschitz_octree(scale: int) -> Work:
    return partial(geometry.lipschitz_octree, sphere_field(scale), (-1, -1, -1), 2.0, LEAF_DEPTH)


def sparse_marching_cubes(scale: int) -> Work:
    shape = (2**LEAF_DEPTH + 1,) * 3
    return partial(
        geometry.sparse_marching_cubes, sphere_field(scale), *shape, lower=(-1, -1, -1), upper=(1, 1, 1)
    )


def sparse_marching_cubes_from_cells(scale: int) -> Work:
    field = sphere_field(scale)
    cells, width = geometry.lipschitz_octree(field, (-1, -1, -1), 2.0, LEAF_DEPTH)
    corners = cells.numpy()[:, None] + np.array(geometry.IsoSurfaceMarchingCubes.CUBE_CORNER_OFFSETS)
    values = field(wp.array(corners.reshape(-1, 3) * width - 1, dtype=wp.vec3))
    return partial(geometry.sparse_marching_cubes_from_cells, cells, values, (-1, -1, -1), width)


def torus(rings: int, sides: int) -> wp.Mesh:
    u, v = np.meshgrid(*[np.arange(n) * 2 * np.pi / n for n in (rings, sides)], indexing="ij")
    reach = 0.5 + 0.2 * np.cos(v)
    points = np.stack([reach * np.cos(u), reach * np.sin(u), 0.2 * np.sin(v)], -1).reshape(-1, 3)
    a = np.arange(rings * sides, dtype=np.int32).reshape(rings, sides)
    b, c, d = np.roll(a, -1, 0), np.roll(a, (-1, -1), (0, 1)), np.roll(a, -1, 1)
    indices = np.stack([a, b, c, a, c, d], -1).ravel()
    return wp.Mesh(wp.array(points, dtype=wp.vec3), wp.array(indices), support_winding_number=True)


def tumbling_poses(count: int) -> wp.array:
    t = np.linspace(0, 1, count)
    poses = np.stack([2 * t, np.sin(3 * t), 0 * t, np.sin(t), 0 * t, 0 * t, np.cos(t)], -1)
    return wp.array(poses[None], dtype=wp.transform)


def swept_volume_bounds(scale: int) -> Work:
    return partial(geometry.swept_volume_bounds, [torus(200 * scale, 100)], tumbling_poses(1000 * scale))


def swept_volume_field(scale: int) -> Work:
    """Grows by its poses."""
    return partial(
        geometry.swept_volume_field, [torus(32, 16)], tumbling_poses(4 * scale), resolution=(24, 16, 16)
    )


def swept_volume_mesh(scale: int) -> Work:
    """Grows by its nodes."""
    grid = {"resolution": (24 * scale, 12, 12), "lower": (-1, -1, -1), "upper": (3, 2, 1)}
    return partial(geometry.swept_volume_mesh, [torus(32, 16)], tumbling_poses(16), **grid)


TOOLS = (
    surface_nets,
    lipschitz_octree,
    sparse_marching_cubes,
    sparse_marching_cubes_from_cells,
    swept_volume_bounds,
    swept_volume_field,
    swept_volume_mesh,
)


def report(name: str, unit: str, small: float, large: float) -> None:
    print(f"{name:34}{small:10.3f} {unit:3}{large:10.3f} {unit:3}{large / small:7.1f}", flush=True)


def main() -> None:
    def add_options(add: Callable[..., object]) -> None:
        add("--tool", choices=[tool.__name__ for tool in TOOLS], help="default: all")
        add("--runs", type=int, default=4)
        add("--cpu-time", action="store_true", help="of all threads, in place of the time that passes")

    options = parse_options(__doc__, add_options)
    clock = time.process_time if options.cpu_time else time.perf_counter
    print(f"{wp.__name__ + ' on ' + options.device:34}{'small':>10}{'large':>14}{'ratio':>11}")
    for tool in TOOLS:
        if options.tool not in (None, tool.__name__):
            continue
        works = tool(1), tool(10)
        report(tool.__name__, "ms", *(best_milliseconds(work, options.runs, clock) for work in works))
        if wp.__name__ == "weft":
            report("", "MiB", *(peak_bytes(work) / 2**20 for work in works))


if __name__ == "__main__":
    main()
