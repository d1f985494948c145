"""Random programs of launches, copies and fills over views of a few arrays, in every mode."""

import os

import numpy as np
import pytest
from derivatives import add_cubes, check, real, sine
from support import random

import weft as wp

COUNT = int(os.environ.get("WEFT_TESTS_RANDOM_KERNELS", "20"))
VIEWS = [slice(0, 3), slice(3, 6), slice(2, 5), slice(0, 6, 2), slice(5, None, -2)]


@wp.kernel
def mix(a: wp.array[real], b: wp.array[real]):
    b[wp.tid()] = wp.sin(b[wp.tid()] * a[wp.tid()] + real(1))


@wp.kernel
def add(a: wp.array[real], b: wp.array[real]):
    b[wp.tid()] += real(0.5) * a[wp.tid()]


@wp.kernel
def scan(a: wp.array[real], b: wp.array[real]):
    for n in range(1, len(b)):
        b[n] = wp.cos(b[n - 1]) * a[n]


def scan_model(a, b):
    for n in (1, 2):
        b[n] = np.cos(b[n - 1]) * a[n]


# Each changes `b`: in Weft, and in NumPy.
OPERATIONS = [
    (lambda a, b: wp.launch(sine, 3, [a, b]), lambda a, b: np.copyto(b, np.sin(a))),
    (lambda a, b: wp.launch(sine, 3, [b, b]), lambda a, b: np.copyto(b, np.sin(b))),
    (lambda a, b: wp.launch(mix, 3, [a, b]), lambda a, b: np.copyto(b, np.sin(a * b + 1))),
    (lambda a, b: wp.launch(add, 3, [a, b]), lambda a, b: np.copyto(b, b + 0.5 * a)),
    (lambda a, b: wp.launch(scan, 1, [a, b]), scan_model),
    (lambda a, b: wp.copy(b, a), lambda a, b: np.copyto(b, a)),
    (lambda a, b: wp.copy(b[::-1], wp.clone(b)), lambda a, b: np.copyto(b[::-1], b.copy())),
    (lambda a, b: b.fill_(0.3), lambda a, b: b.fill(0.3)),
]


def program(seed):
    generator = np.random.default_rng(seed)
    for _ in range(12):
        source, dest = generator.permutation(3)[:2]
        views = [VIEWS[i] for i in generator.integers(len(VIEWS), size=2)]
        yield OPERATIONS[generator.integers(len(OPERATIONS))], source, dest, views, generator.random() < 0.4


@pytest.mark.parametrize("checkpointed", [False, True])
@pytest.mark.parametrize("seed", range(COUNT))
def test_random_tape(device, seed, checkpointed):
    steps = list(program(seed))

    def forward(x, loss):
        arrays = [wp.clone(x[i]) for i in range(3)]

        def step(n):
            (operation, _), source, dest, views, is_measured = steps[n]
            operation(arrays[source][views[0]], arrays[dest][views[1]])
            if is_measured:
                wp.launch(add_cubes, 6, [arrays[dest], loss])

        step(0)
        if checkpointed:
            wp.checkpointed_loop(9, lambda n: step(n + 1), arrays, interval=1 + seed % 4)
        for n in range(10 if checkpointed else 1, 12):
            step(n)
        wp.launch(add_cubes, 6, [arrays[0], loss])
        return arrays

    def model(x):
        x, total = x.copy(), 0
        for (_, operation), source, dest, views, is_measured in steps:
            operation(x[source][views[0]], x[dest][views[1]])
            total += is_measured * np.sum(x[dest] ** 3)
        return total + np.sum(x[0] ** 3)

    modes = ["reverse", "jvp"] if checkpointed else ["reverse", "jvp", "hvp"]
    check(forward, model, random(3, 6, dtype=np.float64), modes=modes)
