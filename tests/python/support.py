"""Small helpers of the tests."""

import contextlib
import gc

import numpy as np

import weft as wp

HUGE = (1 << 24) + 12345  # past the integers that float32 can count


def random(*shape, low=-1.0, high=1.0, dtype=np.float32):
    return np.random.default_rng(shape).uniform(low, high, shape).astype(dtype)


def array_of(values):
    return wp.array(values, dtype=wp.dtype_from_numpy(values.dtype))


def around(*boundaries):
    """The sizes 0 and 1, and each boundary with its neighbours."""
    return [0, 1, *(boundary + step for boundary in boundaries for step in (-1, 0, 1))]


def strided(values, dtype=None, **options):
    """An array of `values` that is not dense."""
    values = np.asarray(values)
    return wp.array(
        np.repeat(values, 2, axis=0), dtype=dtype or wp.dtype_from_numpy(values.dtype), **options
    )[::2]


def lanes_of(kernel):
    return int(kernel.listing().split()[2])


class DebugLines(list):
    debug = list.append

    def info(self, message, **_):
        pass

    warning = error = info


@contextlib.contextmanager
def debug_log():
    """The list of debug messages within the scope."""
    with wp.ScopedLogger(DebugLines()) as scope, wp.ScopedLogLevel(wp.LOG_DEBUG):
        yield scope.logger


def central_differences(function, x, step=1e-6):
    x = np.array(x, dtype=np.float64)
    gradient = np.zeros_like(x)
    for index in np.ndindex(x.shape):
        change = np.zeros_like(x)
        change[index] = step
        gradient[index] = (function(x + change) - function(x - change)) / (2 * step)
    return gradient


def results(kernel, count, *arguments, dim=1, dtype=float):
    """What a kernel leaves in its first argument, which starts as `count` zeros."""
    out = wp.zeros(count, dtype=dtype)
    wp.launch(kernel, dim, [out, *arguments])
    return out.numpy().tolist()


def live_bytes():
    gc.collect()
    wp.synchronize()
    return wp._core.statistics()["live_array_bytes"]
