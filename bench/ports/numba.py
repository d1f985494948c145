"""The workloads in Numba: parallel loops, fast math and float32 throughout.

Numba has no atomics on the CPU, so threads scatter to grids of their own. It has no gradients.
"""

import numba
import numpy as np
import workloads as w
from numba import float32 as f32, prange
from numba.np.unsafe.ndarray import to_fixed_tuple

serial = numba.njit(fastmath=True, error_model="numpy", cache=True)
parallel = numba.njit(fastmath=True, error_model="numpy", cache=True, parallel=True)


def start(device):
    numba.get_num_threads()  # starts the pool
    return numba.__version__


def synchronize():
    pass


def calling(function, *arguments):
    """The step of a function whose last argument is its result."""
    return lambda: function(*arguments), lambda: arguments[-1]


def zeros(*shape):
    return np.zeros(shape, np.float32)


@serial
def multiply(a, b, out):
    for i in range(len(out)):
        out[i] = a[i] * b[i]


def launch(a, b):
    return calling(multiply, a, b, np.zeros_like(a))


@parallel
def blend(a, b, share, out):
    for i in prange(len(out)):
        out[i] = a[i] + share * (b[i] - a[i])


def stream(a, b):
    return calling(blend, a, b, np.float32(w.SHARE), np.zeros_like(a))


@serial
def ripple_cell(before, now, up, down, left, j, right):
    around = up[j] + down[j] + now[left] + now[right]
    return f32(2) * now[j] - before[j] + f32(w.COURANT) * (around - f32(4) * now[j])


@serial
def ripple_row(before, now, up, down, after):
    last = len(now) - 1
    after[0] = ripple_cell(before, now, up, down, 0, 0, 1)
    for j in range(last - 1):  # without the edges, this loop is vectorized
        after[j + 1] = ripple_cell(before, now, up, down, j, j + 1, j + 2)
    after[last] = ripple_cell(before, now, up, down, last - 1, last, last)


@parallel
def ripple(before, now, after):
    for row in prange(len(now)):
        i = np.int64(row)
        ripple_row(before[i], now[i], now[max(i - 1, 0)], now[min(i + 1, len(now) - 1)], after[i])


def wave(before, now):
    return calling(ripple, before, now, np.zeros_like(now))


@parallel
def trace(depth):
    rows, columns = depth.shape
    for i in prange(rows):
        for j in range(columns):
            u, v = f32(i) / f32(rows), f32(j) / f32(columns)
            unit, t = f32(1) / np.sqrt(u * u + v * v + f32(1)), f32(0)
            for _ in range(w.MARCH_STEPS):
                x, y, z = u * unit * t, v * unit * t, unit * t
                level = np.sin(x) * np.cos(y) + np.sin(y) * np.cos(z) + np.sin(z) * np.cos(x)
                distance = f32(0.3) * (level + f32(1.2))
                if distance < f32(w.MARCH_HIT):
                    break
                t += distance
            depth[i, j] = t


def march(shape):
    return calling(trace, zeros(*shape))


@parallel
def attract(x, y, z, mass, pull):
    for i in prange(len(x)):
        px, py, pz = f32(0), f32(0), f32(0)
        for j in range(len(x)):
            dx, dy, dz = x[j] - x[i], y[j] - y[i], z[j] - z[i]
            square = dx * dx + dy * dy + dz * dz + f32(w.SOFTENING)
            strength = mass[j] / (square * np.sqrt(square))
            px, py, pz = px + dx * strength, py + dy * strength, pz + dz * strength
        pull[i] = px, py, pz


def gravity(bodies):
    return calling(attract, *bodies.T.copy(), zeros(len(bodies), 3))


@parallel
def deposit(points, private, density):
    threads, side = len(private), f32(len(density) - 2)
    for thread in prange(threads):
        own = private[thread]
        own[:] = 0
        for p in range(len(points) * thread // threads, len(points) * (thread + 1) // threads):
            x, y = points[p, 0] * side, points[p, 1] * side
            i, j = np.uint32(x), np.uint32(y)
            fx, fy = x - f32(i), y - f32(j)
            own[i, j] += (f32(1) - fx) * (f32(1) - fy)
            own[i, j + 1] += (f32(1) - fx) * fy
            own[i + 1, j] += fx * (f32(1) - fy)
            own[i + 1, j + 1] += fx * fy
    for row in prange(len(density)):
        for thread in range(threads):
            for column in range(density.shape[1]):
                density[row, column] += private[thread, row, column]


def scatter(points):
    shape = (w.DENSITY_SIDE, w.DENSITY_SIDE)
    return calling(deposit, points, zeros(numba.get_num_threads(), *shape), zeros(*shape))


@serial
def spline(x):
    """The first node, the offset from it, and the weights of three nodes."""
    base = np.uint32(x - f32(0.5))
    f = x - f32(base)
    a, b, c = f32(1.5) - f, f - f32(1), f - f32(0.5)
    return base, f, (f32(0.5) * a * a, f32(0.75) - b * b, f32(0.5) * c * c)


@serial
def to_grid(x, v, affine, strain, begin, end, grid):
    flat, height, depth = grid.reshape(-1), grid.shape[1], grid.shape[2]
    flat[:] = 0
    spread = np.empty(9, np.float32)
    for p in range(begin, end):
        (bx, fx, wx), (by, fy, wy), (bz, fz, wz) = spline(x[p, 0]), spline(x[p, 1]), spline(x[p, 2])
        s = strain[p]
        volume = s[0, 0] * (s[1, 1] * s[2, 2] - s[1, 2] * s[2, 1])
        volume -= s[0, 1] * (s[1, 0] * s[2, 2] - s[1, 2] * s[2, 0])
        volume += s[0, 2] * (s[1, 0] * s[2, 1] - s[1, 1] * s[2, 0])
        diagonal = f32(w.MPM_LAMBDA) * np.log(volume) - f32(w.MPM_MU)
        for a in range(3):
            for b in range(3):
                stress = f32(w.MPM_MU) * (s[a, 0] * s[b, 0] + s[a, 1] * s[b, 1] + s[a, 2] * s[b, 2])
                spread[3 * a + b] = affine[p, a, b] - f32(4 * w.MPM_DT) * (stress + diagonal * f32(a == b))
        xx, xy, xz, yx, yy, yz, zx, zy, zz = to_fixed_tuple(spread, 9)
        vx, vy, vz = v[p, 0], v[p, 1], v[p, 2]
        for i in range(3):
            for j in range(3):
                for k in range(3):
                    weight, dx, dy, dz = wx[i] * wy[j] * wz[k], f32(i) - fx, f32(j) - fy, f32(k) - fz
                    node = 4 * np.uint32(((bx + i) * height + by + j) * depth + bz + k)
                    flat[node] += weight * (vx + xx * dx + xy * dy + xz * dz)
                    flat[node + 1] += weight * (vy + yx * dx + yy * dy + yz * dz)
                    flat[node + 2] += weight * (vz + zx * dx + zy * dy + zz * dz)
                    flat[node + 3] += weight


@serial
def update(private, i, flow):
    for j in range(flow.shape[1]):
        for k in range(flow.shape[2]):
            x, y, z, mass = f32(0), f32(0), f32(0), f32(0)
            for thread in range(len(private)):
                node = private[thread, i, j, k]
                x, y, z, mass = x + node[0], y + node[1], z + node[2], mass + node[3]
            if mass > 0 and j >= w.MPM_WALL:
                flow[i, j, k] = x / mass, y / mass - f32(w.MPM_DT), z / mass
            else:
                flow[i, j, k] = 0


@serial
def to_particles(x, flow, begin, end, v, affine):
    flat, height, depth = flow.reshape(-1), flow.shape[1], flow.shape[2]
    for p in range(begin, end):
        (bx, fx, wx), (by, fy, wy), (bz, fz, wz) = spline(x[p, 0]), spline(x[p, 1]), spline(x[p, 2])
        vx = vy = vz = xx = xy = xz = yx = yy = yz = zx = zy = zz = f32(0)
        for i in range(3):
            for j in range(3):
                for k in range(3):
                    weight, dx, dy, dz = wx[i] * wy[j] * wz[k], f32(i) - fx, f32(j) - fy, f32(k) - fz
                    node = 3 * np.uint32(((bx + i) * height + by + j) * depth + bz + k)
                    a, b, c = weight * flat[node], weight * flat[node + 1], weight * flat[node + 2]
                    vx, xx, xy, xz = vx + a, xx + a * dx, xy + a * dy, xz + a * dz
                    vy, yx, yy, yz = vy + b, yx + b * dx, yy + b * dy, yz + b * dz
                    vz, zx, zy, zz = vz + c, zx + c * dx, zy + c * dy, zz + c * dz
        v[p, 0], v[p, 1], v[p, 2] = vx, vy, vz
        moment = (xx, xy, xz, yx, yy, yz, zx, zy, zz)
        for n in range(9):
            affine[p, n // 3, n % 3] = f32(4) * moment[n]


@parallel
def transfer(x, v, affine, strain, private, flow, new_v, new_affine):
    threads = len(private)
    for t in prange(threads):
        to_grid(x, v, affine, strain, len(x) * t // threads, len(x) * (t + 1) // threads, private[t])
    for i in prange(len(flow)):
        update(private, i, flow)
    for t in prange(threads):
        to_particles(x, flow, len(x) * t // threads, len(x) * (t + 1) // threads, new_v, new_affine)


def mpm(x, v, affine, strain, shape):
    grids, results = (zeros(numba.get_num_threads(), *shape, 4), zeros(*shape, 3)), (v.copy(), affine.copy())
    return lambda: transfer(x, v, affine, strain, *grids, *results), lambda: np.append(*results)


@serial
def sort_by_cell(x, shape):
    """Each particle's cell, the first place of each cell, and the particle in each place."""
    cells, first = np.empty(len(x), np.int32), np.zeros(shape[0] * shape[1] * shape[2] + 1, np.uint32)
    for i in range(len(x)):
        cells[i] = (int(x[i, 0]) * shape[1] + int(x[i, 1])) * shape[2] + int(x[i, 2])
        first[cells[i]] += 1
    for cell in range(1, len(first)):
        first[cell] += first[cell - 1]
    order = np.empty(len(x), np.uint32)
    for i in range(len(x)):
        first[cells[i]] -= 1
        order[first[cells[i]]] = i
    return cells, first, order


@parallel
def find_forces(x, v, shape, density, force):
    cells, first, order = sort_by_cell(x, shape)
    for place in prange(len(x)):
        i, total = order[place], f32(0)
        for row in range(9):
            cell = cells[i] + ((row // 3 - 1) * shape[1] + row % 3 - 1) * shape[2]
            for j in order[first[cell - 1] : first[cell + 2]]:
                dx, dy, dz = x[i, 0] - x[j, 0], x[i, 1] - x[j, 1], x[i, 2] - x[j, 2]
                gap = max(f32(1) - (dx * dx + dy * dy + dz * dz), f32(0))
                total += gap * gap * gap
        density[i] = total
    for place in prange(len(x)):
        i, fx, fy, fz = order[place], f32(0), f32(0), f32(0)
        for row in range(9):
            cell = cells[i] + ((row // 3 - 1) * shape[1] + row % 3 - 1) * shape[2]
            for j in order[first[cell - 1] : first[cell + 2]]:
                dx, dy, dz = x[i, 0] - x[j, 0], x[i, 1] - x[j, 1], x[i, 2] - x[j, 2]
                square = dx * dx + dy * dy + dz * dz
                if square < 1 and j != i:
                    r = np.sqrt(square)
                    push = (
                        f32(w.SPH_STIFFNESS)
                        * (density[i] + density[j] - f32(2 * w.SPH_REST))
                        * (f32(1) - r)
                        / r
                    )
                    share, drag = (f32(1) - r) / density[j], f32(w.SPH_VISCOSITY)
                    fx += (dx * push + (v[j, 0] - v[i, 0]) * drag) * share
                    fy += (dy * push + (v[j, 1] - v[i, 1]) * drag) * share
                    fz += (dz * push + (v[j, 2] - v[i, 2]) * drag) * share
        force[i] = fx, fy, fz


def sph(x, v, shape):
    return calling(find_forces, x, v, shape, zeros(len(x)), np.zeros_like(x))


@serial  # a sweep is too short to gain from threads
def solve(u, v, source, p, q, out):
    rows, columns = out.shape[:2]
    p[:] = 0
    for i in range(rows):
        for j in range(columns):
            source[i + 1, j + 1] = u[i + 2, j + 1] - u[i + 1, j + 1] + v[i + 1, j + 2] - v[i + 1, j + 1]
    for _ in range(w.SWEEPS):
        for i in range(rows):
            for j in range(columns):
                around = p[i, j + 1] + p[i + 2, j + 1] + p[i + 1, j] + p[i + 1, j + 2]
                q[i + 1, j + 1] = f32(0.25) * (around - source[i + 1, j + 1])
        p, q = q, p
    for i in range(rows):
        for j in range(columns):
            out[i, j, 0] = u[i + 1, j + 1] - p[i + 1, j + 1] + p[i, j + 1]
            out[i, j, 1] = v[i + 1, j + 1] - p[i + 1, j + 1] + p[i + 1, j]


def pressure(u, v):
    return calling(solve, u, v, *zeros(3, *u.shape), zeros(u.shape[0] - 2, u.shape[1] - 2, 2))
