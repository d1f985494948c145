"""Times marching cubes and mesh files. With `--impl warp`, it times Warp's marching cubes."""

import argparse
import importlib
import io
import timeit
from collections.abc import Callable
from functools import partial

import numpy as np


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--impl", choices=["weft", "warp"], default="weft")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--nodes", type=int, default=256, help="along each axis")
    options = parser.parse_args()
    wp = importlib.import_module(options.impl)

    def report(name: str, work: Callable[[], object]) -> None:
        times = timeit.repeat(lambda: (work(), wp.synchronize_device(options.device)), number=1, repeat=4)
        print(f"{name:20}{1000 * min(times):10.3f} ms")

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
    for format in ("obj", "ply") if options.impl == "weft" and options.device == "cpu" else ():
        file = io.BytesIO()
        wp.write_mesh(file, points, indices, format)
        report(
            f"read {format}, {file.tell() >> 20} MiB", partial(wp.read_mesh, file.getvalue(), device="cpu")
        )
        report(f"write {format}", partial(wp.write_mesh, file, points, indices, format))


if __name__ == "__main__":
    main()
