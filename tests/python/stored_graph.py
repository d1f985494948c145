"""A graph with each kind of command and most steps of routines. `store(path)` saves it, for `graphs/`."""

import lzma
import tempfile
from pathlib import Path

import numpy as np

import weft as wp
from weft import sparse
from weft.optim import linear

SIZE = 8
PATH = 4 * np.eye(SIZE) - np.eye(SIZE, k=1) - np.eye(SIZE, k=-1)


@wp.struct
class Scaled:
    factor: wp.float64
    values: wp.array[wp.float64]


@wp.kernel(module="unique", module_options={"mode": "debug"})
def add_scaled(given: Scaled, trips: wp.array[int], out: wp.array[wp.float64]):
    i = wp.tid()
    out[i] += given.factor * given.values[i + trips[1]]
    if i == 0:
        trips[0] -= 1


@wp.kernel
def query(mesh: wp.uint64, grid: wp.uint64, points: wp.array[wp.vec3], out: wp.array2d[float]):
    i = wp.tid()
    out[0, i] = wp.mesh_query_ray(mesh, points[i], wp.vec3(0.0, 0.0, 1.0), 100.0).t
    for j in wp.hash_grid_query(grid, points[i], 0.5):
        out[1, i] += wp.where(wp.length(points[j] - points[i]) < 0.5, 1.0, 0.0)


def floats(*shape):
    return wp.zeros(shape, dtype=wp.float64)


def control(p):
    child, given = wp.ScopedCapture(), Scaled()
    given.factor, given.values = 0.5, p["b"][::-1]
    with child:
        wp.launch(add_scaled, SIZE, [given, p["trips"], p["summed"]])

    def work():
        wp.capture_if(p["trips"], lambda: p["summed"].fill_(1.0), lambda: p["summed"].fill_(-1.0))
        wp.capture_while(p["trips"], child.graph)

    return work


def primitives(p):
    keys, order, runs = (wp.zeros(2 * SIZE, dtype=int) for _ in range(3))

    def work():
        wp.utils.array_cast(p["b"], keys[:SIZE])
        wp.utils.radix_sort_pairs(keys, order, SIZE)
        wp.utils.runlength_encode(keys[:SIZE], order, runs, wp.zeros(1, dtype=int))
        wp.utils.array_scan(runs[:SIZE], p["run_ends"])
        wp.utils.array_sum(p["b"], out=p["total"])

    return work


def algebra(p):
    rows, columns = (wp.array(indices, dtype=int) for indices in PATH.nonzero())
    values = wp.array(PATH[PATH != 0])
    a = sparse.bsr_from_triplets(SIZE, SIZE, rows, columns, values)
    fsai = linear.FSAI(a, reuse_pattern=True)

    def work():
        mapping = sparse.bsr_set_from_triplets(
            a, rows, columns, prune_numerical_zeros=False, build_mapping=True
        )
        sparse.bsr_set_from_mapped_values(a, mapping, values)
        fsai.update()
        linear.cg(a, p["b"], p["solutions"][0], tol=1e-12, M=fsai)
        square = sparse.bsr_compress(sparse.bsr_mm(a, sparse.bsr_transposed(a), max_new_nnz=SIZE * SIZE))
        linear.gmres(square, p["b"], p["solutions"][1], tol=1e-12, M=linear.preconditioner(square))
        dense = sparse.bsr_to_dense(a)
        wp.matmul(dense, dense, dense, p["product"], 2.0, 1.0)

    return work


def geometry(p):
    mesh, grid = wp.Mesh(p["corners"], wp.array([0, 1, 2], dtype=int)), wp.HashGrid(4, 4, 4)

    def work():
        mesh.refit()
        grid.build(p["points"], 0.5)
        wp.launch(query, SIZE, [mesh.id, grid.id, p["points"], p["found"]])

    return work


def store(path):
    """A sample that is to run anywhere needs a build whose `machine_arch` gives the baseline."""
    p = {
        "b": floats(SIZE),
        "trips": wp.zeros(2, dtype=int),
        "corners": wp.array([[-1, -1, 0], [3, -1, 0], [-1, 3, 0]], dtype=wp.vec3),
        "points": wp.zeros(SIZE, dtype=wp.vec3),
        "summed": floats(SIZE),
        "run_ends": wp.zeros(SIZE, dtype=int),
        "total": floats(1),
        "solutions": floats(2, SIZE),
        "product": floats(SIZE, SIZE),
        "found": wp.zeros((2, SIZE)),
    }
    works = [part(p) for part in (control, primitives, algebra, geometry)]
    with wp.ScopedCapture() as capture:
        for work in works:
            work()
    with tempfile.TemporaryDirectory() as folder:
        wp.capture_save(capture.graph, Path(folder, "graph"), p)
        Path(path).write_bytes(lzma.compress(Path(folder, "graph.wrp").read_bytes()))
