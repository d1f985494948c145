"""Derivatives of both modes through memory that is written again, by one launch or by several."""

import numpy as np
import pytest
from derivatives import add_cubes, check, real, sine, variable, zeros
from support import random, strided

import weft as wp

VALUES = [0.5, -1.25, 2.0, 0.1]


def cubes_of(a, loss):
    wp.launch(add_cubes, a.size, [a.flatten() if a.ndim > 1 else a, loss])
    return [a]


@pytest.mark.parametrize("make", [wp.array, strided])
def test_swapped_buffers(device, make):
    def forward(x, loss):
        a, b = wp.clone(x), zeros(4)
        for _ in range(5):
            wp.launch(sine, 4, [a, b])
            cubes_of(b, loss)
            a, b = b, a
        return a, b

    def model(x):
        return sum(np.sum((x := np.sin(x)) ** 3) for _ in range(5))

    check(forward, model, VALUES, make)


def test_the_input_itself_is_overwritten(device):
    def forward(x, loss):
        cubes_of(x, loss)
        for _ in range(2):
            wp.launch(sine, 4, [x, x])
        cubes_of(x, loss)
        x.fill_(7.0)

    check(forward, lambda x: np.sum(x**3 + np.sin(np.sin(x)) ** 3), VALUES)


def test_copies_fills_and_views(device):
    def forward(x, loss):
        a = wp.clone(x)
        cubes_of(a, loss)
        a[1:3].zero_()
        a[3:].assign(x[1:2])
        cubes_of(a, loss)
        wp.launch(sine, 2, [x[::-2], a[1:3]])
        wp.copy(a, a, dest_offset=1, count=3)
        a[:1].fill_(2.0)
        cubes_of(a, loss)
        a[2:].assign([1.0, 1.0])
        table = zeros((2, 2))
        wp.copy(table, a.reshape((2, 2)).transpose())
        cubes_of(table[1], loss)
        a.zero_()
        return a, table

    def model(x):
        return np.sum(x**3) + 3 * x[0] ** 3 + x[1] ** 3 + np.sin(x[3]) ** 3 + np.sin(x[1]) ** 3 + 9

    check(forward, model, VALUES)


def test_overwritten_indices_and_constants(device):
    @wp.kernel
    def gather(x: wp.array[real], picks: wp.array[int], weights: wp.array[real], loss: wp.array[real]):
        loss[0] += wp.exp(x[picks[wp.tid()]]) * weights[wp.tid()]

    def forward(x, loss):
        picks, weights = wp.array([3, 1], dtype=int), wp.array([2.0, 5.0], dtype=real)
        for _ in range(2):
            wp.launch(gather, 2, [x, picks, weights, loss])
            picks.zero_()
            wp.launch(sine, 2, [weights, weights], record_tape=False)
        return picks, weights

    check(forward, lambda x: np.exp(x) @ [np.sin(2) + np.sin(5), 5, 0, 2], VALUES)


def test_a_sum_that_is_read_and_then_goes_on(device):
    @wp.kernel
    def scale(total: wp.array[real], x: wp.array[real], loss: wp.array[real]):
        loss[0] += wp.sin(total[0]) * x[wp.tid()]

    def forward(x, loss):
        total = zeros(1)
        for _ in range(2):
            cubes_of(x, total)
            wp.launch(scale, 4, [total, x, loss])
        return [total]

    check(
        forward, lambda x: (np.sin(np.sum(x**3)) + np.sin(2 * np.sum(x**3))) * x.sum(), [0.5, -0.7, 0.9, 0.1]
    )


# ---- Within one launch

HEAD = """real = wp.float64
@wp.kernel
def k(x: wp.array2d[real], y: wp.array2d[real], count: int):
    i = wp.tid()
"""
TABLE = random(3, 4, low=0.2, dtype=np.float64)


def kernel_of(load, body):
    return load(HEAD + "".join(f"    {line}\n" for line in body.split(";"))).k


def in_place(load, body, threads):
    """A kernel that updates `y`, which starts as a copy of `x`, and the same lines run by Python."""
    kernel = kernel_of(load, body)

    def forward(x, loss):
        y = wp.clone(x)
        cubes_of(y, loss)
        wp.launch(kernel, threads, [x, y, 4])
        cubes_of(y, loss)
        y.zero_()

    def model(x):
        y = x.copy()
        for i in range(threads):
            exec(body.replace(";", "\n"), {"wp": np, "x": x, "y": y, "i": i, "count": 4})
        return np.sum(x**3 + y**3)

    return forward, model


@pytest.mark.parametrize(
    ("threads", "body"),
    [
        (3, "for n in range(count):;    y[i, 0] = wp.sin(y[i, 0]) * x[i, n]"),
        (3, "for n in range(count):;    y[i, n] *= x[i, 0];    y[i, n] = wp.sin(y[i, n])"),
        (3, "for n in range(1, count):;    y[i, n] = wp.sin(y[i, n - 1]) * x[i, n]"),
        (
            3,
            "y[i, count - 3] *= x[i, 2];if x[i, 0] > 0.5:;    y[i, 1] += x[i, 3];y[i, 2] = y[i, 1] * y[i, 0]",
        ),
        (3, "for n in range(count - 1):;    y[i, n + 1] = y[i, n] * y[i, n] + x[i, n]"),
        (3, "for n in range(count):;    y[i, n * (count - 4)] = wp.sin(y[i, n * (count - 4)]) * x[i, n]"),
        (3, "for n in range(count):;    y[i, n * (count - 3)] = wp.sin(y[i, n * (count - 3)]) * x[i, n]"),
        (3, "for n in range(count - 6, 2):;    y[i, n] = wp.sin(y[i, n])"),
        (3, "for n in range(-3, 0):;    y[i, n] = wp.sin(y[i, n])"),
        (3, "for n in range(count - 3, count):;    y[i, n] = wp.sin(y[i, n - 1]) * x[i, n]"),
        (3, "for n in range(count - 2, -1, -1):;    y[i, n] = wp.sin(y[i, n + 1]) * x[i, n]"),
        (3, "for n in range(count - 6, count):;    y[i, n] = 2.0 * y[i, n] + x[i, n]"),
        (1, "for n in range(1, count - 1):; for k in range(count):;  y[n, k] = wp.sin(y[n - 1, 3 - k])"),
        (1, "for n in range(count):;    y[0, 0] = y[0, 0] * x[1, n] + y[2, 1];    y[2, 1] *= y[0, 0]"),
        (1, "y[1, 1] = y[0, 0] * x[2, 2];y[0, 0] = y[1, count - 3] * y[0, count - 4]"),
    ],
)
def test_a_thread_reads_what_it_wrote(device, load, threads, body):
    check(*in_place(load, body, threads), TABLE)


@pytest.mark.parametrize(
    "body",
    [
        "for n in range(2 * count):;    y[i, n % 3] = wp.sin(y[i, n % 3]) * x[i, 0]",
        "for n in range(1, count):;    y[i, n] = y[i, n] * y[i, n - 1]",
    ],
)
def test_a_value_that_recomputing_would_lose(device, load, body):
    check(*in_place(load, body, 3), TABLE)


@pytest.mark.parametrize(
    "body",
    [
        "for n in range(count):;    y[i, n] = wp.sin(y[i, n - 1]) * x[i, n]",
        "for n in range(-2, count):;    y[i, n] = wp.sin(y[i, n])",
        "for n in range(count - 5, count):;    y[i, n] = wp.sin(y[i, n])",
        "for n in range(count - 1, -2, -1):;    y[i, n] = wp.sin(y[i, n])",
        "n = count - 4;y[i, n - 2] = x[i, 0] * x[i, 1];y[i, n + 2] = wp.sin(y[i, n + 2])",
    ],
)
def test_indices_that_meet_by_wrapping(device, load, body):
    check(*in_place(load, body, 3), TABLE)
    x, y = variable(TABLE), variable(TABLE)
    with pytest.raises(wp.WarpCodegenError, match=r"made1.py:7:\d+: .*negative and a positive index"):
        wp.launch(kernel_of(load, body), 3, [x, y, 4], adj_inputs=[None] * 3, adjoint=True)


def test_indices_that_meet_by_wrapping_see_each_other(device):
    @wp.kernel
    def shift(a: wp.array[float], n: int):
        before = a[n]
        a[n - 1] = before + 1.0
        a[n] = 10.0 * a[n]

    a = wp.array([2.0], dtype=float)
    wp.launch(shift, 1, [a, 0])
    assert a.numpy() == [30.0]


def test_extremes_pass_the_gradient_to_the_winner(device):
    @wp.kernel
    def extremes(x: wp.array[real], low: wp.array[real], high: wp.array[real]):
        i = wp.tid()
        wp.atomic_min(low, i % 2, wp.sin(x[i]))
        wp.atomic_max(high, i % 2, x[i] * x[i])

    def forward(x, loss):
        low, high = wp.clone(x[:2]), wp.clone(x[2:])
        cubes_of(low, loss)
        wp.launch(extremes, 4, [x, low, high])
        cubes_of(low, loss)
        cubes_of(high, loss)
        high.zero_()
        return low, high

    def model(x):
        low = np.minimum(x[:2], np.sin(x).reshape(2, 2).min(axis=0))
        high = np.maximum(x[2:], (x * x).reshape(2, 2).max(axis=0))
        return np.sum(x[:2] ** 3 + low**3 + high**3)

    check(forward, model, [0.5, -1.25, 0.7, 0.1])


def test_local_arrays(device):
    @wp.kernel
    def smooth(x: wp.array[real], count: int, loss: wp.array[real]):
        ring = wp.zeros(shape=3, dtype=real)
        for n in range(count):
            ring[n % 3] = wp.sin(ring[(n + 2) % 3] + x[n % 4]) + ring[n % 3] * x[0]
        loss[0] = ring[0] * ring[1] + ring[count % 3]

    def model(x):
        ring = np.zeros(3)
        for n in range(8):
            ring[n % 3] = np.sin(ring[(n + 2) % 3] + x[n % 4]) + ring[n % 3] * x[0]
        return ring[0] * ring[1] + ring[2]

    check(lambda x, loss: wp.launch(smooth, 1, [x, 8, loss]), model, VALUES)


def test_a_failed_launch_leaves_no_trace(device):
    x, loss = variable(VALUES), zeros(1)
    with wp.Tape() as tape:
        cubes_of(x, loss)
        with pytest.raises((IndexError, RuntimeError)):
            wp.launch(sine, 9, [x, x])
    tape.backward(loss)
    np.testing.assert_allclose(x.grad.numpy(), 3 * np.square(VALUES))
