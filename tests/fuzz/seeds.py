"""Writes first inputs for each fuzzer into folders under the one that is named."""

import ast
import platform
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np

import weft as wp

TESTS = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(TESTS / "python"))
import graph_files  # noqa: E402
import nanovdb  # noqa: E402


def kernels(folder):
    """Each kernel of the tests and examples, with the functions and structs of its file that it names."""
    for path in [*TESTS.glob("*/*.py"), *TESTS.parent.glob("examples/**/*.py")]:
        marked = [n for n in ast.walk(ast.parse(path.read_text())) if getattr(n, "decorator_list", None)]
        texts = {node: text for node in marked if (text := ast.unparse(node)).startswith("@wp.")}
        for kernel, text in texts.items():
            if text.startswith("@wp.kernel"):
                names = {node.id for node in ast.walk(kernel) if isinstance(node, ast.Name)}
                parts = ["import weft as wp", *(texts[n] for n in texts if n.name in names), text]
                (folder / f"{path.stem}-{kernel.lineno}").write_text("\n".join(parts) + "\n")


def surfaces(folder):
    corners = np.eye(3, dtype=np.float32)
    points, indices = wp.array(corners, dtype=wp.vec3), wp.array([0, 1, 2], dtype=int)
    for name in ("triangle.obj", "triangle.ply"):
        wp.write_mesh(str(folder / name), points, indices)
    header = (folder / "triangle.ply").read_bytes().split(b"end_header")[0]
    body = b"end_header\n1 0 0\n0 1 0\n0 0 1\n3 0 1 2\n"
    (folder / "text.ply").write_bytes(header.replace(b"binary_little_endian", b"ascii") + body)
    (folder / "quad.obj").write_text("v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nvn 0 0 1\nf 1//1 2//1 -2 -1\n")
    (folder / "binary.stl").write_bytes(struct.pack("<80xI12x9f2x", 1, *corners.flat))
    facet = "facet normal 0 0 1\nouter loop\nvertex 1 0 0\nvertex 0 1 0\nvertex 0 0 1\nendloop\nendfacet\n"
    (folder / "text.stl").write_text(f"solid a\n{facet}endsolid a\n")


def volumes(folder):
    points = wp.array([[0, 0, 0], [9, 1, 2]], dtype=wp.vec3i)
    made = {
        "floats": wp.Volume.allocate_by_tiles(points, 1.0, 0.5),
        "voxels": wp.Volume.allocate_by_voxels(points, 1.0),
    }
    for name, volume in made.items():
        for codec in ("none", "zip", "blosc"):
            volume.save_to_nvdb(str(folder / f"{name}-{codec}"), codec=codec)
    (folder / "model").write_bytes(nanovdb.segment([nanovdb.grid()]))


@wp.struct
class Row:
    values: wp.array[float]


@wp.kernel(module="unique", module_options={"mode": "debug"})
def gather(rows: wp.array[Row], out: wp.array[float]):
    out[wp.tid()] = rows[0].values[wp.tid()]


@wp.kernel
def double(x: wp.array2d[float]):
    world, i = wp.tid()
    x[world, i] *= 2.0


def saved_graphs(folder):
    """The fuzzer loads no code, so each has a few bytes in its place."""
    x, y, flag, row = wp.ones((64, 2)), wp.zeros(128), wp.ones(1, dtype=int), Row()
    row.values = y[::-1]
    rows = wp.array([row], dtype=Row)
    with wp.ScopedCapture() as child:
        wp.utils.array_scan(y, y)
    works = {
        "copies": lambda: (x[1:].fill_(2.0), wp.copy(y[::2], x[:, 0]), rows.fill_(row), y.zero_()),
        "chain": lambda: (x.zero_(), wp.launch(double, x.shape, [x]), wp.launch(double, x.shape, [x])),
        "product": lambda: wp.matmul(x.transpose(), x, x[:2], y[:4].reshape((2, 2))),
        "checks": lambda: wp.launch(gather, 4, [rows, y[:4]]),
        "branches": lambda: wp.capture_if(flag, child.graph, lambda: wp.capture_while(flag, flag.zero_)),
    }
    for name, work in works.items():
        with wp.ScopedCapture() as capture:
            work()
        wp.capture_save(capture.graph, folder / name, {"x": x, "flag": flag})
        path = folder / f"{name}.wrp"
        stub = (graph_files.CODE, b"weft_main", graph_files.encoded(1, platform.machine().encode(), b"code"))
        records = [
            stub if record[0] == stub[0] else record for record in graph_files.records_of(path.read_bytes())
        ]
        path.write_bytes(graph_files.file_of(records))


def bundles(folder):
    source = TESTS / "kernels" / "square.py"
    command = [sys.executable, "-c", "from weft._command import main; main()"]
    subprocess.run([*command, "build", source, "-o", folder / "square"], check=True)


if __name__ == "__main__":
    wp.set_device("cpu")
    for write in (kernels, surfaces, volumes, saved_graphs, bundles):
        folder = Path(sys.argv[1], write.__name__)
        folder.mkdir(parents=True, exist_ok=True)
        write(folder)
