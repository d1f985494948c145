"""The workloads of one kernel each."""

from workloads import COURANT, DENSITY_SIDE, MARCH_HIT, MARCH_STEPS, SHARE, SOFTENING

from .common import wp


@wp.kernel(module="unique")
def multiply(a: wp.array[float], b: wp.array[float], out: wp.array[float]):
    out[wp.tid()] = a[wp.tid()] * b[wp.tid()]


def launch(a, b):
    count = len(a)
    arguments = [wp.array(a), wp.array(b), wp.zeros(count)]
    return lambda: wp.launch(multiply, count, arguments), arguments[-1].numpy


@wp.kernel(module="unique")
def blend(a: wp.array[float], b: wp.array[float], share: float, out: wp.array[float]):
    i = wp.tid()
    out[i] = a[i] + share * (b[i] - a[i])


def stream(a, b):
    count = len(a)
    arguments = [wp.array(a), wp.array(b), SHARE, wp.zeros(count)]
    return lambda: wp.launch(blend, count, arguments), arguments[-1].numpy


@wp.kernel(module="unique")
def ripple(before: wp.array2d[float], now: wp.array2d[float], after: wp.array2d[float]):
    i, j = wp.tid()
    rows = now[wp.max(i - 1, 0), j] + now[wp.min(i + 1, now.shape[0] - 1), j]
    columns = now[i, wp.max(j - 1, 0)] + now[i, wp.min(j + 1, now.shape[1] - 1)]
    after[i, j] = 2.0 * now[i, j] - before[i, j] + COURANT * (rows + columns - 4.0 * now[i, j])


def wave(before, now):
    arguments = [wp.array(before, dtype=float), wp.array(now, dtype=float), wp.zeros(now.shape)]
    return lambda: wp.launch(ripple, now.shape, arguments), arguments[-1].numpy


@wp.func
def gyroid(p: wp.vec3):
    return 0.3 * (wp.sin(p.x) * wp.cos(p.y) + wp.sin(p.y) * wp.cos(p.z) + wp.sin(p.z) * wp.cos(p.x) + 1.2)


@wp.kernel(module="unique")
def trace(depth: wp.array2d[float]):
    i, j = wp.tid()
    ray = wp.normalize(wp.vec3(float(i) / float(depth.shape[0]), float(j) / float(depth.shape[1]), 1.0))
    t = float(0.0)
    for _ in range(MARCH_STEPS):
        distance = gyroid(ray * t)
        if distance < MARCH_HIT:
            break
        t += distance
    depth[i, j] = t


def march(shape):
    depth = wp.zeros(shape)
    return lambda: wp.launch(trace, shape, [depth]), depth.numpy


@wp.kernel(module="unique")
def attract(bodies: wp.array[wp.vec4], pull: wp.array[wp.vec3]):
    own = bodies[wp.tid()]
    total = wp.vec3()
    for j in range(bodies.shape[0]):
        other = bodies[j]
        d = wp.vec3(other.x - own.x, other.y - own.y, other.z - own.z)
        square = wp.dot(d, d) + SOFTENING
        total += d * (other.w / (square * wp.sqrt(square)))
    pull[wp.tid()] = total


def gravity(bodies):
    bodies, pull = wp.array(bodies, dtype=wp.vec4), wp.zeros(len(bodies), dtype=wp.vec3)
    return lambda: wp.launch(attract, len(bodies), [bodies, pull]), pull.numpy


@wp.kernel(module="unique")
def deposit(points: wp.array[wp.vec2], density: wp.array2d[float]):
    p = points[wp.tid()] * float(density.shape[0] - 2)
    for i in range(2):
        for j in range(2):
            cell = wp.vec2(wp.floor(p.x) + float(i), wp.floor(p.y) + float(j))
            weight = (1.0 - wp.abs(cell.x - p.x)) * (1.0 - wp.abs(cell.y - p.y))
            wp.atomic_add(density, int(cell.x), int(cell.y), weight)


def scatter(points):
    points, density = wp.array(points, dtype=wp.vec2), wp.zeros((DENSITY_SIDE, DENSITY_SIDE))
    return lambda: wp.launch(deposit, len(points), [points, density]), density.numpy


@wp.kernel(module="unique")
def misfit(x: wp.array[float], fit: wp.array[wp.vec3], loss: wp.array[wp.float64]):
    v = x[wp.tid()]
    error = wp.dot(fit[0], wp.vec3(1.0, v, v * v)) - wp.sqrt(v)
    wp.atomic_add(loss, 0, wp.float64(error * error))


def gradient(x, fit):
    x, loss = wp.array(x), wp.zeros(1, dtype=wp.float64, requires_grad=True)
    fit = wp.array(fit[None], dtype=wp.vec3, requires_grad=True)

    def step():
        with wp.Tape() as tape:
            wp.launch(misfit, len(x), [x, fit, loss])
        tape.backward(loss)

    return step, fit.grad.numpy
