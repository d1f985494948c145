"""Times the set-up and the application of each preconditioner, at two sizes ten times apart.

The matrices have a seven-point stencil. The memory is the peak of a set-up, for Weft alone.
"""

import math
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from common import best_milliseconds, parse_options, stencil, wp

sparse, linear = (import_module(f"{wp.__name__}.{name}") for name in ("sparse", "optim.linear"))

BLOCK_JACOBI = ("block_jacobi_direct", "block_jacobi_sequential", "block_jacobi_tile")
# The type of preconditioner, and the rows of a block.
CASES = [("diag", 3), *((name, size) for size in (3, 6) for name in BLOCK_JACOBI), ("fsai", 1), ("fsai", 3)]


def definite_matrix(side: int, block_size: int) -> Any:
    """Each edge of the grid is a spring with a stiffness of its own, and each node has a mass."""
    count, rows, columns = stencil(side)
    edge_count = (len(rows) - count) // 2
    roots = np.random.default_rng(1).uniform(0.2, 1, (edge_count, block_size, block_size)).astype(np.float32)
    springs = np.tile(roots @ roots.transpose(0, 2, 1), (2, 1, 1))
    diagonal = np.tile(np.eye(block_size, dtype=np.float32), (count, 1, 1))
    np.add.at(diagonal, rows[: len(springs)], springs)
    blocks = np.concatenate([-springs, diagonal])
    dtype = wp.float32 if block_size == 1 else wp.types.matrix((block_size, block_size), wp.float32)
    values = wp.array(blocks.ravel() if block_size == 1 else blocks, dtype=dtype)
    return sparse.bsr_from_triplets(count, count, wp.array(rows), wp.array(columns), values)


def peak_megabytes(work: Callable[[], object]) -> float:
    if wp.__name__ != "weft":
        return math.nan
    reports: list[str] = []
    with wp.ScopedMemoryTracker("set-up", report_func=reports.append) as tracker:
        tracker.clear()
        work()
    totals = next(line for line in reports[0].splitlines() if line.endswith("set-up"))
    return int(totals.split()[1]) / 2**20


def report(name: str, matrix: Any, runs: int) -> None:
    size = matrix.block_shape[0]
    x = wp.ones(matrix.nrow, dtype=wp.float32 if size == 1 else wp.types.vector(size, wp.float32))
    y = wp.zeros_like(x)
    set_up = partial(linear.preconditioner, matrix, name)
    apply = partial(set_up().matvec, x, y, y, 1.0, 0.0)
    apply()
    times = best_milliseconds(set_up, runs), best_milliseconds(apply, 5 * runs)
    print(f"{name:24}{size:6}{matrix.nrow:9}{times[0]:12.3f}{times[1]:12.3f}{peak_megabytes(set_up):8.2f}")


def main() -> None:
    def add_more(add: Callable[..., object]) -> None:
        add("--side", type=int, default=26, help="nodes along each axis of the smaller grid")
        add("--runs", type=int, default=5)

    options = parse_options(__doc__, add_more)
    print(f"{wp.__name__:24}{'block':>6}{'nodes':>9}{'set-up, ms':>12}{'apply, ms':>12}{'MiB':>8}")
    for side in options.side, round(options.side * 10 ** (1 / 3)):
        matrices = {size: definite_matrix(side, size) for size in {size for _, size in CASES}}
        for name, size in CASES:
            report(name, matrices[size], options.runs)


if __name__ == "__main__":
    main()
