"""The workloads in CuPy, as the raw kernels of `cupy.cu`. It has no gradients."""

import functools
from pathlib import Path

import cupy as cp
import numpy as np
import workloads as w


def start(device):
    cp.cuda.Device(int(device.partition(":")[2] or 0)).use()
    cp.cuda.Stream().use()  # the default stream cannot be captured
    cp.zeros(1)
    return cp.__version__


def synchronize():
    cp.cuda.get_current_stream().synchronize()


@functools.cache
def module():
    constants = [
        f"-D{name}={value}{'f' * isinstance(value, float)}"
        for name, value in vars(w).items()
        if name.isupper() and isinstance(value, int | float)
    ]
    source = Path(__file__).with_suffix(".cu").read_text()
    return cp.RawModule(code=source, options=("-std=c++17", *constants))


def bound(name, shape, *arguments):
    """A launch over a shape of one or two dimensions, which leads the kernel's arguments."""
    block = (256,) if len(shape) == 1 else (32, 8)
    grid = tuple(-(-length // size) for length, size in zip(shape[::-1], block, strict=True))
    arguments = tuple(np.int32(a) if isinstance(a, int) else a for a in (*shape, *arguments))
    kernel = functools.cache(lambda: module().get_function(name))
    return lambda: kernel()(grid, block, arguments)


def in_turn(*actions):
    def step():
        for action in actions:
            action()

    return step


def zeros(*shape, dtype=np.float32):
    return cp.zeros(shape, dtype)


def clearing(array):
    return lambda: array.data.memset_async(0, array.nbytes)


def launch(a, b):
    out = zeros(len(a))
    return bound("multiply", a.shape, cp.array(a), cp.array(b), out), out.get


def stream(a, b):
    out = zeros(len(a))
    return bound("blend", (len(a) // 4,), cp.array(a), cp.array(b), out), out.get


def wave(before, now):
    after = zeros(*now.shape)
    return bound("ripple", now.shape, cp.array(before), cp.array(now), after), after.get


def march(shape):
    depth = zeros(*shape)
    return bound("trace", shape, depth), depth.get


def gravity(bodies):
    pull = zeros(len(bodies), 3)
    return bound("attract", (len(bodies),), cp.array(bodies), pull), pull.get


def scatter(points):
    density = zeros(w.DENSITY_SIDE, w.DENSITY_SIDE)
    return bound("deposit", (len(points),), cp.array(points), density), density.get


def mpm(x, v, affine, strain, shape):
    x, v, affine, strain = map(cp.array, (x, v, affine, strain))
    grid, flow, new_v, new_affine = zeros(*shape, 4), zeros(*shape, 3), v.copy(), affine.copy()
    step = in_turn(
        clearing(grid),
        bound("to_grid", (len(x),), *shape[1:], x, v, affine, strain, grid),
        bound("update", (grid.size // 4,), *shape[1:], grid, flow),
        bound("to_particles", (len(x),), *shape[1:], x, flow, new_v, new_affine),
    )
    return step, lambda: np.append(new_v.get(), new_affine.get())


def sph(x, v, shape):
    x, v, density, force = cp.array(x), cp.array(v), zeros(len(x)), zeros(len(x), 3)
    cells, order = zeros(2, len(x), dtype=np.int32)
    counts, first = zeros(2, np.prod(shape) + 1, dtype=np.int32)
    step = in_turn(
        clearing(counts),
        bound("count_cells", cells.shape, *shape[1:], x, cells, counts),
        lambda: cp.cumsum(counts, dtype=np.int32, out=first),
        bound("sort_by_cell", cells.shape, cells, first, order),
        bound("find_density", cells.shape, *shape[1:], cells, first, order, x, density),
        bound("find_force", cells.shape, *shape[1:], cells, first, order, x, v, density, force),
    )
    return step, force.get


def pressure(u, v):
    inner = (u.shape[0] - 2, u.shape[1] - 2)
    u, v, (source, p, q), out = cp.array(u), cp.array(v), zeros(3, *u.shape), zeros(*inner, 2)
    sweeps = [bound("relax", inner, p, source, q), bound("relax", inner, q, source, p)] * (w.SWEEPS // 2)
    solve = in_turn(
        clearing(p), bound("diverge", inner, u, v, source), *sweeps, bound("project", inner, u, v, p, out)
    )

    @functools.cache
    def graph():
        solve()
        cp.cuda.get_current_stream().begin_capture()
        solve()
        return cp.cuda.get_current_stream().end_capture()

    return lambda: graph().launch(), out.get
