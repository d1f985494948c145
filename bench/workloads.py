"""The benchmark's workloads, written against the names that Weft and Warp share.

Each takes a scale and returns the step to time and the array that holds its result.
"""

import importlib
import os

import numpy as np

wp = importlib.import_module(os.environ.get("BENCH_PACKAGE", "weft"))


def noise(*shape):
    return np.random.default_rng(shape).random(shape, dtype=np.float32)


@wp.kernel(module="unique")
def blend(a: wp.array(dtype=float), b: wp.array(dtype=float), share: float, out: wp.array(dtype=float)):
    i = wp.tid()
    out[i] = a[i] + share * (b[i] - a[i])


def blend_of(count):
    arguments = [wp.array(noise(count)), wp.array(noise(count) ** 2), 0.25, wp.zeros(count)]
    return lambda: wp.launch(blend, count, arguments), arguments[-1]


def launch(scale):
    """A launch of four threads from Python."""
    return blend_of(4)


def stream(scale):
    """Two arrays read and one written."""
    return blend_of(8_000_000 * scale)


@wp.kernel(module="unique")
def ripple(before: wp.array2d(dtype=float), now: wp.array2d(dtype=float), after: wp.array2d(dtype=float)):
    i, j = wp.tid()
    rows = now[wp.max(i - 1, 0), j] + now[wp.min(i + 1, now.shape[0] - 1), j]
    columns = now[i, wp.max(j - 1, 0)] + now[i, wp.min(j + 1, now.shape[1] - 1)]
    after[i, j] = 2.0 * now[i, j] - before[i, j] + 0.2 * (rows + columns - 4.0 * now[i, j])


def wave(scale):
    """A step of the wave equation, with clamped indices."""
    shape = (1500 * scale, 1500)
    arguments = [wp.array(noise(*shape), dtype=float), wp.ones(shape), wp.zeros(shape)]
    return lambda: wp.launch(ripple, shape, arguments), arguments[-1]


@wp.func
def gyroid(p: wp.vec3):
    return 0.3 * (wp.sin(p.x) * wp.cos(p.y) + wp.sin(p.y) * wp.cos(p.z) + wp.sin(p.z) * wp.cos(p.x) + 1.2)


@wp.kernel(module="unique")
def trace(depth: wp.array2d(dtype=float)):
    i, j = wp.tid()
    ray = wp.normalize(wp.vec3(float(i) / float(depth.shape[0]), float(j) / float(depth.shape[1]), 1.0))
    t = float(0.0)
    for _ in range(64):
        distance = gyroid(ray * t)
        if distance < 0.001:
            break
        t += distance
    depth[i, j] = t


def march(scale):
    """Rays marched to a surface, in a loop that each leaves at its own time."""
    depth = wp.zeros((200 * scale, 400))
    return lambda: wp.launch(trace, depth.shape, [depth]), depth


@wp.kernel(module="unique")
def deposit(points: wp.array(dtype=wp.vec2), density: wp.array2d(dtype=float)):
    p = points[wp.tid()] * float(density.shape[0] - 2)
    for i in range(2):
        for j in range(2):
            cell = wp.vec2(wp.floor(p.x) + float(i), wp.floor(p.y) + float(j))
            weight = (1.0 - wp.abs(cell.x - p.x)) * (1.0 - wp.abs(cell.y - p.y))
            wp.atomic_add(density, int(cell.x), int(cell.y), weight)


def scatter(scale):
    """Particles added to a grid."""
    points, density = wp.array(noise(1_000_000 * scale, 2), dtype=wp.vec2), wp.zeros((256, 256))
    return lambda: wp.launch(deposit, len(points), [points, density]), density


@wp.kernel(module="unique")
def misfit(x: wp.array(dtype=float), fit: wp.array(dtype=wp.vec3), loss: wp.array(dtype=wp.float64)):
    v = x[wp.tid()]
    error = wp.dot(fit[0], wp.vec3(1.0, v, v * v)) - wp.sqrt(v)
    wp.atomic_add(loss, 0, wp.float64(error * error))


def gradient(scale):
    """A least-squares loss and its gradient, on a tape."""
    x, loss = wp.array(noise(250_000 * scale)), wp.zeros(1, dtype=wp.float64, requires_grad=True)
    fit = wp.array([[0.5, 1.0, 1.0]], dtype=wp.vec3, requires_grad=True)

    def step():
        with wp.Tape() as tape:
            wp.launch(misfit, len(x), [x, fit, loss])
        tape.backward(loss)

    return step, fit.grad


WORKLOADS = {f.__name__: f for f in (launch, stream, wave, march, scatter, gradient)}
