"""Times 50 iterations of each solver on a 3-D Laplacian: `python bench/solvers.py [cpu|cuda]`.

On the CPU, it also times SciPy.
"""

import sys
import time

import numpy as np

import weft as wp
from weft.optim import linear
from weft.sparse import bsr_from_triplets

DEVICE = wp.get_device(sys.argv[1] if len(sys.argv) > 1 else "cpu")
ITERATIONS = 50
if not DEVICE.is_cuda:
    import scipy.sparse.linalg


def laplacian(side, dtype):
    ids = np.arange(side**3, dtype=np.int32).reshape(side, side, side)
    a = np.concatenate([ids[1:].ravel(), ids[:, 1:].ravel(), ids[:, :, 1:].ravel()])
    b = np.concatenate([ids[:-1].ravel(), ids[:, :-1].ravel(), ids[:, :, :-1].ravel()])
    rows, columns = np.concatenate([a, b, ids.ravel()]), np.concatenate([b, a, ids.ravel()])
    return rows, columns, np.where(rows == columns, 6, -1).astype(dtype)


def best_milliseconds(call):
    best = np.inf
    for _ in range(3):
        start = time.perf_counter()
        call()
        wp.synchronize_device(DEVICE)
        best = min(best, time.perf_counter() - start)
    return best * 1e3


def compare(name, side, dtype):
    n, (rows, columns, values) = side**3, laplacian(side, dtype)
    b = np.random.default_rng(0).random(n).astype(dtype)
    matrix, right = bsr_from_triplets(n, n, *map(wp.array, (rows, columns, values))), wp.array(b)
    x, results = wp.zeros_like(right), []

    def solve():
        x.zero_()
        results.append(getattr(linear, name)(matrix, right, x, tol=0.0, maxiter=ITERATIONS, **restart))

    restart = {"restart": ITERATIONS // 2} if name == "gmres" else {}
    ours = best_milliseconds(solve)
    assert results[-1][0] == ITERATIONS
    print(f"{name:9}{dtype.__name__:8}{n:10}{ours:10.2f}", end="")
    if not DEVICE.is_cuda:
        csr, reference = scipy.sparse.csr_array((values, (rows, columns))), getattr(scipy.sparse.linalg, name)
        theirs = best_milliseconds(
            lambda: reference(csr, b, rtol=0, maxiter=2 if restart else ITERATIONS, **restart)
        )
        print(f"{theirs:10.2f}{theirs / ours:8.1f}", end="")
    print()


print(
    f"{DEVICE.name}\n{'unknowns':>27}{'Weft ms':>10}" + f"{'SciPy ms':>10}{'ratio':>8}" * (not DEVICE.is_cuda)
)
with wp.ScopedDevice(DEVICE):
    for side, dtype in (20, np.float64), (50, np.float64), (100, np.float32), (100, np.float64):
        compare("cg", side, dtype)
    for name in "bicgstab", "gmres":
        compare(name, 50, np.float64)
