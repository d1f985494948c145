"""Derivatives of launches that keep a log, against finite differences of the same lines in Python."""

import gc
import types

import numpy as np
import pytest
from derivatives import add_cubes, check, real, record, variable, zeros
from support import live_bytes, random

import weft as wp

HEAD = """real = wp.float64
@wp.func
def twist(a: wp.ref[real], b: wp.ref[real]):
    a = a * b
    b = wp.sin(a) + b
@wp.kernel
def k(x: wp.array2d[real], y: wp.array2d[real], links: wp.array[int], counts: wp.array[int], m: int):
    i = wp.tid()
"""
LINKS = [0, 0, 1, 0, 3, 3]
TABLE = random(3, 6, low=0.3, dtype=np.float64)


def atomic(operation):
    def update(array, *rest):
        old = array[rest[:-1]]
        array[rest[:-1]] = operation(old, rest[-1])
        return old

    return update


IN_PYTHON = types.SimpleNamespace(
    sin=np.sin,
    zeros=lambda shape, dtype: np.zeros(shape),
    atomic_add=atomic(np.add),
    atomic_min=atomic(min),
    atomic_max=atomic(max),
    atomic_exch=atomic(lambda old, new: new),
)


def in_place(load, text, threads=3, head=HEAD):
    """A kernel that updates `y`, which starts as a copy of `x`, and the same lines run by Python."""
    lines = text.strip("\n").splitlines()
    kernel = load(head + "".join(f"    {line}\n" for line in lines)).k

    def forward(x, loss):
        y = wp.clone(x)
        wp.launch(kernel, threads, [x, y, wp.array(LINKS, dtype=int), wp.zeros(2, dtype=int), 6])
        wp.launch(add_cubes, y.size, [y.flatten(), loss])
        y.zero_()

    def model(x):
        y, counts = x.copy(), np.zeros(2, dtype=int)
        for i in range(threads):
            names = {"x": x, "y": y, "links": LINKS, "counts": counts, "i": i, "m": 6}
            exec("\n".join(lines), {"wp": IN_PYTHON, "real": float, **names})
        return np.sum(y**3)

    return forward, model


DOWN_A_TREE = """
for j in range(1, m):
    y[i, j] = wp.sin(y[i, links[j]] * y[i, j]) + x[i, j]
"""
RACE_FREE = {
    "down a tree": DOWN_A_TREE,
    "up a tree": """
for j in range(m - 1, 0, -1):
    y[i, links[j]] += wp.sin(y[i, j] * x[i, j])
""",
    "a sort that the data steers": """
for j in range(1, m):
    value = y[i, j]
    n = j
    while n > 0 and y[i, n - 1] > value:
        y[i, n] = y[i, n - 1] * real(1.25)
        n -= 1
    y[i, n] = value
""",
    "slots from a counter": """
slot = wp.atomic_add(counts, 0, 1)
y[0, slot] = wp.sin(x[i, 1])
y[0, slot] = y[0, slot] * x[i, 2]
""",
    "a minimum and a maximum": """
wp.atomic_min(y, 0, 0, x[i, 1] - real(1.0))
wp.atomic_max(y, 0, 1, x[i, 2] + real(1.0))
""",
    "a minimum that is returned": """
for j in range(1, m):
    y[i, j] = wp.atomic_min(y, i, 0, x[i, j] * x[i, j]) * y[i, j]
""",
    "a local array of 300": """
w = wp.zeros(shape=300, dtype=real)
for j in range(m):
    w[j * j % 5 * 70] += x[i, j] * w[j % 3 * 70] + x[i, j]
for j in range(m):
    y[i, j] = wp.sin(w[j % 5 * 70])
""",
}
CHOSEN = {
    "arrays": """
source = x
if links[i + 1] == 0:
    source = y
for j in range(1, m):
    y[i, j] = wp.sin(source[i, j - 1]) * source[i, j]
""",
    "local arrays": """
first = wp.zeros(shape=6, dtype=real)
second = wp.zeros(shape=6, dtype=real)
for j in range(m):
    second[j] = x[i, j]
for j in range(m):
    one = first[0:]
    other = second[0:]
    if links[j] == 3:
        one = second[0:]
        other = first[0:]
    one[j] = wp.sin(other[links[j]] + x[i, j]) * other[j]
for j in range(m):
    y[i, j] = first[j] + second[j]
""",
}
# Atomic operations decide which thread sees what, so a GPU runs these on one thread.
TAKING_TURNS = {
    "returned sums": "y[i, 1] = wp.atomic_add(y, 0, 0, x[i, 2]) * x[i, 3]",
    "returned minima": "y[i, 1] = wp.atomic_min(y, 0, 0, x[i, 2] - real(0.2)) * x[i, 3]",
    "exchanges": "y[i, 1] = wp.atomic_exch(y, 0, 0, x[i, 2]) * x[i, 3]",
    "minima among maxima": """
wp.atomic_min(y, 0, links[i], x[i, 1] - real(0.2))
wp.atomic_max(y, 0, 0, x[i, 2])
""",
    "the last to arrive": """
y[i, 0] = wp.sin(x[i, 1])
if wp.atomic_add(counts, 0, 1) == 2:
    y[0, 5] = y[0, 0] * y[1, 0] * y[2, 0]
""",
}


@pytest.mark.parametrize("name", RACE_FREE)
def test_a_race_free_kernel(device, load, name):
    modes = ("reverse", "jvp") if "maximum" in name else ("reverse", "jvp", "hvp")
    check(*in_place(load, RACE_FREE[name]), TABLE, modes=modes)


@pytest.mark.parametrize("name", CHOSEN)
def test_arrays_that_are_chosen_at_run_time(device, load, name):
    check(*in_place(load, CHOSEN[name]), TABLE, modes=("reverse", "jvp"))


@pytest.mark.parametrize("name", TAKING_TURNS)
def test_floats_that_pass_between_threads(device, load, name):
    check(*in_place(load, TAKING_TURNS[name]), TABLE)


def test_references(device, load):
    forward = in_place(load, "for j in range(1, m):\n    twist(y[i, j], y[i, links[j]])")[0]
    by_hand = "for j in range(1, m):\n    y[i, j] *= y[i, links[j]]\n    y[i, links[j]] += wp.sin(y[i, j])"
    check(forward, in_place(load, by_hand)[1], TABLE)


def test_the_order_of_the_cpu_has_a_gradient_and_a_race_on_a_gpu_has_none(device, load):
    forward, model = in_place(load, "y[0, i + 1] = y[0, i] * y[0, i + 1]", threads=5)
    if device.is_cpu:
        check(forward, model, TABLE)
        return
    tape, _, loss, _ = record(forward, TABLE)
    with pytest.raises(wp.WarpCodegenError, match=r"made0.py:10:.*another thread of the same launch"):
        tape.backward(loss)


@pytest.mark.parametrize(
    "snippet", ["return atomicAdd(&counts[0], 1) == 2;", "__syncthreads(); return threadIdx.x == 0;"]
)
def test_floats_that_native_code_hands_over_have_no_gradient_on_a_gpu(gpu, load, snippet):
    kernel = load(f"""
        @wp.func_native({snippet!r})
        def goes_last(counts: wp.array[int]) -> bool: ...
        @wp.kernel
        def k(y: wp.array[wp.float64], links: wp.array[int], counts: wp.array[int]):
            y[wp.tid()] = wp.sin(y[wp.tid()])
            if goes_last(counts):
                y[3] = y[links[0]] * y[links[1]]
    """).k
    with wp.ScopedDevice(gpu), wp.Tape() as tape:
        y = variable(np.ones(4))
        wp.launch(kernel, 3, [y, wp.array([1, 2], dtype=int), wp.zeros(1, dtype=int)])
    with pytest.raises(wp.WarpCodegenError, match="pass floats to each other"):
        tape.backward(grads={y: wp.ones_like(y)})


@pytest.mark.parametrize("size", [40, 3000])
@pytest.mark.parametrize("link", ["0.5 * cells[j // 2] + x * x", "wp.sin(cells[j // 2]) * x"])
def test_wp_grad_of_a_local_array_is_right_or_refused(device, load, size, link):
    kernel = load(f"""
        @wp.func
        def chain(x: float):
            cells = wp.zeros({size}, dtype=float)
            cells[0] = x
            for j in range(1, {size}):
                cells[j] = {link}
            return cells[{size - 1}]
        @wp.kernel
        def slopes(x: wp.array[float]):
            for i in range(len(x)):
                x[i] = wp.grad(chain)(x[i])
    """).slopes

    def chain(x):
        cells = [x]
        for j in range(1, size):
            cells.append(eval(link, {"wp": np, "cells": cells, "j": j, "x": x}))
        return cells[-1]

    points = np.array([1.3, 1.1])
    x = wp.array(points, dtype=float)
    if size > 256 and "sin" in link:
        with pytest.raises(wp.WarpCodegenError, match=r"made0.py:7:.*wp.grad .* local array"):
            wp.launch(kernel, 1, [x])
    else:
        wp.launch(kernel, 1, [x])
        np.testing.assert_allclose(x.numpy(), (chain(points + 1e-6) - chain(points - 1e-6)) / 2e-6, rtol=1e-4)


def test_tiles_in_place(lanes):
    @wp.kernel
    def sweep(y: wp.array2d[real], links: wp.array[int], m: int):
        for j in range(1, m):
            parent, own = wp.tile_load(y[links[j]], 37), wp.tile_load(y[j], 37)
            wp.tile_store(y[j], wp.tile_map(wp.mul, wp.tile_map(wp.sin, parent), own))

    def forward(x, loss):
        y = wp.clone(x)
        wp.launch_tiled(sweep, 1, [y, wp.array(LINKS, dtype=int), 6], block_dim=lanes)
        wp.launch(add_cubes, y.size, [y.flatten(), loss])

    def model(y):
        for j in range(1, 6):
            y[j] *= np.sin(y[LINKS[j]])
        return np.sum(y**3)

    check(forward, lambda x: model(x.copy()), random(6, 37, low=0.3), modes=("reverse", "jvp"))


def test_a_native_function_that_writes_needs_no_replay(device):
    @wp.func_native("counts[i] += 2; return counts[i];")
    def take(counts: wp.array[int], i: int) -> int: ...

    @wp.kernel
    def pick(x: wp.array[real], counts: wp.array[int], loss: wp.array[real]):
        loss[0] += wp.sin(x[take(counts, wp.tid())])

    def forward(x, loss):
        wp.launch(pick, 2, [x, wp.array([0, 1], dtype=int), loss])

    check(forward, lambda x: np.sin(x[2]) + np.sin(x[3]), random(4), modes=("reverse", "jvp"))


# ---- The length of a log


def products_kernel(load, more=""):
    return load(f"""
        @wp.func_native("")
        def nothing(): ...
        @wp.kernel
        def k(y: wp.array2d[wp.float64], trips: wp.array[int]):
            i = wp.tid()
            {more}
            for n in range(trips[0]):
                y[i, n % 3] = y[i, n % 3] * y[i, 3]
    """).k


def check_products(tape, y, trips):
    """Each of the first three columns has been multiplied by the last, which is 1."""
    tape.zero()
    tape.backward(grads={y: wp.ones_like(y)})
    np.testing.assert_array_equal(y.numpy(), np.ones(y.shape))
    np.testing.assert_array_equal(y.grad.numpy(), np.tile([1, 1, 1, 1 + trips], (len(y), 1)))


def test_a_log_grows_and_shrinks(device, load):
    kernel = products_kernel(load)
    for trips in (2, 3000, 5, 0, 40):
        y, counts = variable(np.ones((100, 4))), wp.array([trips], dtype=int)
        before = live_bytes()
        with wp.Tape() as tape:
            wp.launch(kernel, 100, [y, counts])
        assert live_bytes() - before < 16 * 1024 + 2 * 100 * 16 * trips
        check_products(tape, y, trips)
        del tape


def test_a_launch_that_runs_again_leaves_its_sums_once(device):
    @wp.kernel
    def k(y: wp.array[real], total: wp.array[int], trips: int):
        for n in range(trips):
            y[n % 2] = y[n % 2] * y[2]
            total[0] += 1

    y, total = variable([2, 3, -1]), wp.zeros(1, dtype=int)
    with wp.Tape():
        for trips in (2, 1001):
            wp.launch(k, 1, [y, total, trips])
    assert (y.numpy().tolist(), total.numpy()[0]) == ([2, -3, -1], 1003)


def test_a_captured_log_follows_each_replay_or_fails(device, load):
    kernel, y, trips = products_kernel(load), variable(np.ones((5, 4))), wp.zeros(1, dtype=int)
    with wp.ScopedCapture() as capture, wp.Tape(log_length=100) as tape:
        wp.launch(kernel, 5, [y, trips])
    for count in (7, 50, 51, 3):
        trips.fill_(count)
        if count > 50:
            with pytest.raises(AssertionError, match="larger log_length"):
                wp.capture_launch(capture.graph)
        else:
            wp.capture_launch(capture.graph)
            check_products(tape, y, count)


def test_a_log_that_cannot_grow_is_an_error_of_the_derivative(device, load):
    kernel, y = products_kernel(load, "nothing()"), variable(np.ones((5, 4)))
    with wp.Tape(log_length=10) as tape:
        wp.launch(kernel, 5, [y, wp.array([6], dtype=int)])
    with pytest.raises(wp.WarpCodegenError, match=r"had to keep 12 values .* room for 10"):
        tape.backward(grads={y: wp.ones_like(y)})
    with pytest.raises(ValueError, match="log_length"):
        wp.Tape(log_length=-1)


@pytest.mark.parametrize("step", [1, -1])
def test_a_log_that_cannot_grow_starts_large_and_is_trimmed(device, load, step):
    kernel, y = products_kernel(load, "nothing()"), variable(np.ones((5, 4)))[::step]
    trips = wp.array([40_000], dtype=int)
    before = wp.statistics()["live_array_bytes"]
    with wp.Tape() as tape:
        wp.launch(kernel, 5, [y, trips])
    assert wp.statistics()["live_array_bytes"] - before < 5 << 20
    check_products(tape, y, 40_000)


def test_a_tape_keeps_the_kernel_that_its_log_is_for(device, load):
    y = variable(np.ones((5, 4)))
    with wp.Tape() as tape:
        wp.launch(products_kernel(load), 5, [y, wp.array([4], dtype=int)])
    gc.collect()
    check_products(tape, y, 4)


# ---- Histories


@wp.kernel
def advance(x: wp.array2d[real], clock: wp.array[int]):
    x[clock[0] + 1, wp.tid()] = wp.sin(x[clock[0], wp.tid()])


@wp.kernel
def find_rates(x: wp.array2d[real], clock: wp.array[int], rates: wp.array[real]):
    rates[wp.tid()] = wp.sin(x[clock[0], wp.tid()])


@wp.kernel
def take_rates(x: wp.array2d[real], clock: wp.array[int], rates: wp.array[real]):
    x[clock[0] + 1, wp.tid()] = rates[wp.tid()]


@pytest.mark.parametrize("kernels", [[advance], [find_rates, take_rates]])
def test_a_history_in_one_array_takes_memory_for_what_is_read(device, kernels):
    steps, start = 60, random(64, dtype=np.float64)
    x, rates, clock = zeros((steps + 1, 64)), zeros(64), wp.zeros(1, dtype=int)
    x[0].assign(start)
    before = live_bytes()
    with wp.Tape() as tape:
        for step in range(steps):
            clock.fill_(step)
            for kernel in kernels:
                wp.launch(kernel, 64, [x, clock, rates][: len(kernel.adj.args)])
    assert live_bytes() - before < 3 * x.size * 8
    x.grad[steps].fill_(1.0)
    tape.backward()
    np.testing.assert_allclose(x.grad.numpy()[0], np.cos(x.numpy()[:-1]).prod(axis=0))


@wp.kernel
def square_either(a: wp.array[real], b: wp.array[real], takes_a: bool, out: wp.array2d[real]):
    i = wp.tid()
    chosen = wp.where(takes_a, a, b)
    chosen[2 * i] = chosen[2 * i] * chosen[2 * i]
    out[i, 1] = wp.sin(chosen[2 * i])


@pytest.mark.parametrize("takes_a", [True, False])
def test_an_array_that_is_chosen_at_run_time_may_overlap_an_output(device, takes_a):
    def forward(x, loss):
        a, b = wp.clone(x), wp.clone(x)
        wp.launch(square_either, 3, [a, b, takes_a, b.reshape((3, 2))])
        wp.launch(add_cubes, 6, [b, loss])

    def model(x):
        kept = x[::2] if takes_a else x[::2] ** 2
        return np.sum(kept**3) + np.sum(np.sin(x[::2] ** 2) ** 3)

    check(forward, model, TABLE[0], modes=("reverse", "jvp"))
