"""Times 50 iterations of each solver on a 3-D Laplacian. On the CPU, it also times SciPy."""

import numpy as np
from common import best_milliseconds, parse_options, stencil, wp

from weft.optim import linear
from weft.sparse import bsr_from_triplets

DEVICE = wp.get_device(parse_options(__doc__).device)
ITERATIONS = 50
if not DEVICE.is_cuda:
    import scipy.sparse.linalg


def compare(name, side, dtype):
    n, rows, columns = stencil(side)
    values = np.where(rows == columns, 6, -1).astype(dtype)
    b = np.random.default_rng(0).random(n).astype(dtype)
    matrix, right = bsr_from_triplets(n, n, *map(wp.array, (rows, columns, values))), wp.array(b)
    x, results = wp.zeros_like(right), []

    def solve():
        x.zero_()
        results.append(getattr(linear, name)(matrix, right, x, tol=0.0, maxiter=ITERATIONS, **restart))

    restart = {"restart": ITERATIONS // 2} if name == "gmres" else {}
    ours = best_milliseconds(solve, 3)
    assert results[-1][0] == ITERATIONS
    print(f"{name:9}{dtype.__name__:8}{n:10}{ours:10.2f}", end="")
    if not DEVICE.is_cuda:
        csr, reference = scipy.sparse.csr_array((values, (rows, columns))), getattr(scipy.sparse.linalg, name)
        theirs = best_milliseconds(
            lambda: reference(csr, b, rtol=0, maxiter=2 if restart else ITERATIONS, **restart), 3
        )
        print(f"{theirs:10.2f}{theirs / ours:8.1f}", end="")
    print()


print(
    f"{DEVICE.name}\n{'unknowns':>27}{'Weft ms':>10}" + f"{'SciPy ms':>10}{'ratio':>8}" * (not DEVICE.is_cuda)
)
for side, dtype in (20, np.float64), (50, np.float64), (100, np.float32), (100, np.float64):
    compare("cg", side, dtype)
for name in "bicgstab", "gmres":
    compare(name, 50, np.float64)
