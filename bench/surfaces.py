"""Times marching cubes and mesh files."""

import io
from collections.abc import Callable
from functools import partial

import numpy as np
from common import best_milliseconds, parse_options, wp


def report(name: str, work: Callable[[], object]) -> None:
    print(f"{name:20}{best_milliseconds(work, 4):10.3f} ms")


def main() -> None:
    options = parse_options(
        __doc__, lambda add: add("--nodes", type=int, default=256, help="along each axis")
    )
    x, y, z = np.meshgrid(*[np.linspace(0, 12, options.nodes, dtype=np.float32)] * 3, sparse=True)
    gyroid = np.sin(x) * np.cos(y) + np.sin(y) * np.cos(z) + np.sin(z) * np.cos(x)
    extract = partial(
        wp.MarchingCubes.extract_surface_marching_cubes, wp.array(gyroid, device=options.device)
    )
    points, indices = extract()
    print(
        f"{options.nodes}^3 nodes, {len(points)} points, {len(indices) // 3} triangles, on {options.device}"
    )
    report("marching cubes", extract)
    for format in ("obj", "ply") if wp.__name__ == "weft" and options.device == "cpu" else ():
        file = io.BytesIO()
        wp.write_mesh(file, points, indices, format)
        report(
            f"read {format}, {file.tell() >> 20} MiB", partial(wp.read_mesh, file.getvalue(), device="cpu")
        )
        report(f"write {format}", partial(wp.write_mesh, file, points, indices, format))


if __name__ == "__main__":
    main()
