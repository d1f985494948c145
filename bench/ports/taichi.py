"""The workloads in Taichi, on fields and with its default of fast math."""

import numpy as np
import taichi as ti
import workloads as w
from taichi.math import mat3, vec2, vec3, vec4

synchronize = ti.sync


def start(device):
    ti.init(arch=ti.cpu, offline_cache=False)
    return ".".join(map(str, ti.__version__))


def field(values, dtype=ti.f32, rank=1, **options):
    made = (
        dtype.field(shape=values.shape[:rank], **options)
        if hasattr(dtype, "field")
        else ti.field(dtype, values.shape[:rank], **options)
    )
    made.from_numpy(values)
    return made


def launch(a, b):
    a, b, out = field(a), field(b), field(np.zeros_like(a))

    @ti.kernel
    def multiply():
        for i in out:
            out[i] = a[i] * b[i]

    return multiply, out.to_numpy


def stream(a, b):
    a, b, out = field(a), field(b), field(np.zeros_like(a))

    @ti.kernel
    def blend(share: float):
        for i in range(out.shape[0]):
            out[i] = a[i] + share * (b[i] - a[i])

    return lambda: blend(w.SHARE), out.to_numpy


def wave(before, now):
    rows, columns = now.shape
    before, now, after = field(before, rank=2), field(now, rank=2), ti.field(float, now.shape)

    @ti.kernel
    def ripple():
        ti.loop_config(block_dim=16)
        for i in range(rows):
            for j in range(columns):
                around = now[max(i - 1, 0), j] + now[min(i + 1, rows - 1), j]
                around += now[i, max(j - 1, 0)] + now[i, min(j + 1, columns - 1)]
                after[i, j] = 2 * now[i, j] - before[i, j] + w.COURANT * (around - 4 * now[i, j])

    return ripple, after.to_numpy


def march(shape):
    depth = ti.field(float, shape)

    @ti.kernel
    def trace():
        for i, j in depth:
            ray, t = vec3(i / shape[0], j / shape[1], 1).normalized(), 0.0
            for _ in range(w.MARCH_STEPS):
                distance = 0.3 * (ti.sin(ray * t).dot(ti.cos(ray.yzx * t)) + 1.2)
                if distance < w.MARCH_HIT:
                    break
                t += distance
            depth[i, j] = t

    return trace, depth.to_numpy


def gravity(bodies):
    bodies, pull = field(bodies, vec4, layout=ti.Layout.SOA), vec3.field(shape=len(bodies))

    @ti.kernel
    def attract():
        for i in bodies:
            own, total = bodies[i].xyz, vec3(0)
            for j in range(bodies.shape[0]):
                d = bodies[j].xyz - own
                square = d.norm_sqr() + w.SOFTENING
                total += d * (bodies[j].w / (square * ti.sqrt(square)))
            pull[i] = total

    return attract, pull.to_numpy


def scatter(points):
    points, density = field(points, vec2), ti.field(float, (w.DENSITY_SIDE, w.DENSITY_SIDE))

    @ti.kernel
    def deposit():
        for n in points:
            p = points[n] * (w.DENSITY_SIDE - 2)
            base = int(p)
            weights = [1 - (p - base), p - base]
            for i, j in ti.static(ti.ndrange(2, 2)):
                density[base.x + i, base.y + j] += weights[i].x * weights[j].y

    return deposit, density.to_numpy


def gradient(x, fit):
    x, fit, loss = field(x), field(fit, needs_grad=True), ti.field(ti.f64, (), needs_grad=True)

    @ti.kernel
    def misfit():
        for i in x:
            error = fit[0] + fit[1] * x[i] + fit[2] * x[i] * x[i] - ti.sqrt(x[i])
            loss[None] += ti.f64(error * error)

    def step():
        with ti.ad.Tape(loss, clear_gradients=False):
            misfit()

    return step, fit.grad.to_numpy


@ti.func
def spline(f):
    return ti.Matrix.rows([0.5 * (1.5 - f) ** 2, 0.75 - (f - 1) ** 2, 0.5 * (f - 0.5) ** 2])


def mpm(x, v, affine, strain, shape):
    x, v, affine, strain = field(x, vec3), field(v, vec3), field(affine, mat3), field(strain, mat3)
    grid, flow = vec4.field(shape=shape), vec3.field(shape=shape)
    new_v, new_affine = vec3.field(shape=x.shape), mat3.field(shape=x.shape)

    @ti.kernel
    def transfer():
        grid.fill(0)
        for p in x:
            base = int(x[p] - 0.5)
            f = x[p] - base
            weights, s, one = spline(f), strain[p], ti.Matrix.identity(float, 3)
            stress = w.MPM_MU * (s @ s.transpose() - one) + w.MPM_LAMBDA * ti.log(s.determinant()) * one
            spread, velocity = affine[p] - 4 * w.MPM_DT * stress, v[p]
            for i, j, k in ti.static(ti.ndrange(3, 3, 3)):
                weight = weights[i, 0] * weights[j, 1] * weights[k, 2]
                grid[base + ti.Vector([i, j, k])] += weight * vec4(velocity + spread @ (vec3(i, j, k) - f), 1)
        for i, j, k in grid:
            node, velocity = grid[i, j, k], vec3(0)
            if node.w > 0 and j >= w.MPM_WALL:
                velocity = node.xyz / node.w - vec3(0, w.MPM_DT, 0)
            flow[i, j, k] = velocity
        for p in x:
            base = int(x[p] - 0.5)
            f = x[p] - base
            weights, velocity, moment = spline(f), vec3(0), mat3(0)
            for i, j, k in ti.static(ti.ndrange(3, 3, 3)):
                share = weights[i, 0] * weights[j, 1] * weights[k, 2] * flow[base + ti.Vector([i, j, k])]
                velocity += share
                moment += share.outer_product(vec3(i, j, k) - f)
            new_v[p], new_affine[p] = velocity, 4 * moment

    return transfer, lambda: np.append(new_v.to_numpy(), new_affine.to_numpy())


def sph(x, v, shape):
    x, v, force = field(x, vec3), field(v, vec3), vec3.field(shape=len(x))
    density, cells, order = ti.field(float, x.shape), ti.field(int, x.shape), ti.field(int, x.shape)
    first = ti.field(int, shape[0] * shape[1] * shape[2] + 1)

    @ti.func
    def row_of(i, row):
        """The places of three cells in a row, of the nine rows around a particle."""
        cell = cells[i] + ((row // 3 - 1) * shape[1] + row % 3 - 1) * shape[2]
        return first[cell - 1], first[cell + 2]

    @ti.kernel
    def find_forces():
        first.fill(0)
        for i in x:
            cells[i] = (int(x[i].x) * shape[1] + int(x[i].y)) * shape[2] + int(x[i].z)
            first[cells[i]] += 1
        ti.loop_config(serialize=True)
        for cell in range(1, first.shape[0]):
            first[cell] = first[cell] + first[cell - 1]
        for i in x:
            order[ti.atomic_sub(first[cells[i]], 1) - 1] = i
        for place in x:
            i, total = order[place], 0.0
            own = x[i]
            for row in range(9):
                begin, end = row_of(i, row)
                for other in range(begin, end):
                    total += max(1 - (own - x[order[other]]).norm_sqr(), 0.0) ** 3
            density[i] = total
        for place in x:
            i, total = order[place], vec3(0)
            own, velocity, excess = x[i], v[i], density[i] - 2 * w.SPH_REST
            for row in range(9):
                begin, end = row_of(i, row)
                for other in range(begin, end):
                    j = order[other]
                    d = own - x[j]
                    if d.norm_sqr() < 1 and j != i:
                        r = d.norm()
                        push = w.SPH_STIFFNESS * (excess + density[j]) * (1 - r) / r
                        total += (d * push + (v[j] - velocity) * w.SPH_VISCOSITY) * ((1 - r) / density[j])
            force[i] = total

    return find_forces, force.to_numpy


def pressure(u, v):
    rows, columns = u.shape[0] - 2, u.shape[1] - 2
    u, v, out = field(u, rank=2), field(v, rank=2), vec2.field(shape=(rows, columns))
    source, p, q = (ti.field(float, u.shape) for _ in range(3))

    @ti.func
    def relax(old: ti.template(), new: ti.template()):
        for i in range(1, rows + 1):
            for j in range(1, columns + 1):
                new[i, j] = 0.25 * (
                    old[i - 1, j] + old[i + 1, j] + old[i, j - 1] + old[i, j + 1] - source[i, j]
                )

    @ti.kernel
    def solve():
        p.fill(0)
        for i, j in ti.ndrange((1, rows + 1), (1, columns + 1)):
            source[i, j] = u[i + 1, j] - u[i, j] + v[i, j + 1] - v[i, j]
        ti.loop_config(serialize=True)  # a sweep is too short to gain from threads
        for _ in range(w.SWEEPS // 2):
            relax(p, q)
            relax(q, p)
        for i, j in ti.ndrange((1, rows + 1), (1, columns + 1)):
            out[i - 1, j - 1] = vec2(u[i, j] - p[i, j] + p[i - 1, j], v[i, j] - p[i, j] + p[i, j - 1])

    return solve, out.to_numpy


def cloth(x, v, springs, rest, mobility):
    count = len(x)
    springs, rest, mobility = field(springs, ti.math.ivec2), field(rest), field(mobility)
    x, v, force = (
        field(np.tile(first, (w.CLOTH_STEPS + 1, 1, 1)), vec3, rank=2, needs_grad=True) for first in (x, v, v)
    )
    loss = ti.field(float, (), needs_grad=True)

    @ti.kernel
    def pull(n: int):
        for s in rest:
            a, b = springs[s].x, springs[s].y
            d = x[n, b] - x[n, a]
            length = d.norm()
            along = d / length
            f = along * (
                w.CLOTH_STIFFNESS * (length - rest[s]) + w.CLOTH_DAMPING * along.dot(v[n, b] - v[n, a])
            )
            force[n, a] += f
            force[n, b] -= f

    @ti.kernel
    def advance(n: int):
        for i in range(count):
            velocity = mobility[i] * (v[n, i] + w.CLOTH_DT * (force[n, i] - vec3(0, 0, 1)))
            x[n + 1, i] = x[n, i] + w.CLOTH_DT * velocity
            v[n + 1, i] = velocity

    @ti.kernel
    def measure():
        for i in range(count):
            loss[None] += 0.5 * v[w.CLOTH_STEPS, i].norm_sqr()

    def step():
        force.fill(0)
        with ti.ad.Tape(loss):
            for n in range(w.CLOTH_STEPS):
                pull(n)
                advance(n)
            measure()

    return step, lambda: v.grad.to_numpy()[0]
