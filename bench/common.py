"""What the benchmarks share: the package under test, the clock, and some inputs.

With BENCH_PACKAGE=warp, those that use only Warp's API time Warp.
"""

import argparse
import importlib
import io
import os
import time

import numpy as np

wp = importlib.import_module(os.environ.get("BENCH_PACKAGE", "weft"))


def parse_options(description, add_more=lambda add: None):
    """Reads the command line, and selects its `--device`."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--device", default="cpu")
    add_more(parser.add_argument)
    options = parser.parse_args()
    wp.set_device(options.device)
    return options


def seconds(work, count=1, clock=time.perf_counter):
    """The mean time of `count` calls, with the work that they queue."""
    wp.synchronize()
    start = clock()
    for _ in range(count):
        work()
    wp.synchronize()
    return (clock() - start) / count


def best_milliseconds(work, runs, clock=time.perf_counter):
    return 1000 * min(seconds(work, clock=clock) for _ in range(runs))


def peak_bytes(work):
    report = io.StringIO()
    with wp.ScopedMemoryTracker(print=False) as tracker:
        work()
    tracker.report(report)
    return int(report.getvalue().splitlines()[1].split()[1])


def terrain(side):
    """The points and indices of a rolling height field over the unit square."""
    u, v = np.meshgrid(*[np.linspace(0, 1, side, dtype=np.float32)] * 2, indexing="ij")
    points = np.stack([u, v, 0.1 * np.sin(19 * u) * np.cos(23 * v)], -1).reshape(-1, 3)
    c = np.arange(side * side, dtype=np.int32).reshape(side, side)[:-1, :-1].ravel()
    indices = np.stack([c, c + side, c + 1, c + 1, c + side, c + side + 1], -1).ravel()
    return wp.array(points, dtype=wp.vec3), wp.array(indices)


def stencil(side):
    """The size, rows and columns of the matrix of a seven-point stencil."""
    ids = np.arange(side**3, dtype=np.int32).reshape(side, side, side)
    low = np.concatenate([ids[:-1].ravel(), ids[:, :-1].ravel(), ids[:, :, :-1].ravel()])
    high = np.concatenate([ids[1:].ravel(), ids[:, 1:].ravel(), ids[:, :, 1:].ravel()])
    return side**3, np.concatenate([low, high, ids.ravel()]), np.concatenate([high, low, ids.ravel()])
