"""Times sparse matrices beside SciPy, which runs on the CPU whatever the device is.

A time is the least of several runs, after one that is checked against SciPy's result.
"""

import numpy as np
import scipy.sparse
from common import parse_options, seconds, stencil, wp

from weft import sparse

RNG = np.random.default_rng(0)


def scattered(size, per_row):
    return size, *RNG.integers(0, size, (2, size * per_row), dtype=np.int32)


def microseconds(action, budget):
    first = seconds(action)
    count = min(20, 1 + int(0.002 / first))
    return 1e6 * min([first] + [seconds(action, count) for _ in range(min(30, int(budget / first / count)))])


def operations(size, rows, columns, block, dtype):
    """For each, what Weft does and what SciPy does, if it can."""
    values = RNG.uniform(-1, 1, (rows.size, block, block)).astype(dtype)
    triplets = wp.array(rows), wp.array(columns), wp.array(values.ravel() if block == 1 else values)
    ours = sparse.bsr_from_triplets(size, size, *triplets)
    theirs = sparse.bsr_to_scipy(ours)
    x = RNG.uniform(-1, 1, size * block).astype(dtype)
    given, out = wp.array(x), wp.array(x)
    our_other, their_other = ours.transpose(), theirs.T.asformat(theirs.format)

    def assemble():
        return scipy.sparse.csr_array((values.ravel(), (rows, columns)), (size, size))

    return {
        "A x": (lambda: sparse.bsr_mv(ours, given, out), lambda: theirs @ x),
        "x A": (lambda: sparse.bsr_mv(ours, given, out, transpose=True), lambda: x @ theirs),
        "A B": (lambda: ours @ our_other, lambda: theirs @ their_other),
        "A + B": (lambda: ours + our_other, lambda: theirs + their_other),
        "transpose": (ours.transpose, lambda: theirs.T.asformat(theirs.format)),
        "triplets": (
            lambda: sparse.bsr_from_triplets(size, size, *triplets),
            assemble if block == 1 else None,
        ),
    }


def check(ours, theirs):
    if isinstance(ours, sparse.BsrMatrix):
        x = RNG.uniform(-1, 1, theirs.shape[1]).astype(theirs.dtype)
        ours, theirs = ours @ wp.array(x), theirs @ x
    np.testing.assert_allclose(ours.numpy().ravel(), theirs, atol=1e-3)


def main():
    options = parse_options(
        __doc__, lambda add: add("--seconds", type=float, default=0.3, help="for each time")
    )
    matrices = {
        "64^3 grid, float64": (*stencil(64), 1, np.float64),
        "40^3 grid, mat33f": (*stencil(40), 3, np.float32),
        "24^3 grid, 6x6 float64": (*stencil(24), 6, np.float64),
        "50,000 x 12 random, float32": (*scattered(50_000, 12), 1, np.float32),
    }
    print(f"{'matrix':28} {'':10} {'Weft, us':>10} {'SciPy, us':>10} {'ratio':>7}")
    for name, matrix in matrices.items():
        for operation, (ours, theirs) in operations(*matrix).items():
            result = ours()
            mine = microseconds(ours, options.seconds)
            line = f"{name:28} {operation:10} {mine:10.0f}"
            if theirs:
                check(result, theirs())
                other = microseconds(theirs, options.seconds)
                line += f" {other:10.0f} {other / mine:7.1f}"
            print(line, flush=True)


if __name__ == "__main__":
    main()
