"""Kernels whose first index names a world, which the CPU may give a SIMD lane each.

The reference is the kernel's own text, run by Python thread after thread.
"""

import itertools
import os
import types

import numpy as np
import pytest
from support import debug_log, lanes_of, random

import weft as wp

WORLDS = 8 * os.cpu_count() + 21  # enough for every core, and an odd rest
BODIES = 7
SEEDS = range(*map(int, os.environ.get("WEFT_TESTS_WORLD_SEEDS", "0:40").split(":")))


@wp.kernel
def doubled(x: wp.array[float]):
    x[wp.tid()] *= 2.0


def has_world_lanes(kernel, dim, *arguments, **options):
    """Launches a kernel for the first time."""
    with debug_log() as lines:
        wp.launch(kernel, dim, arguments, **options)
    return "a world in each lane" in "".join(lines) or lanes_of(doubled) == 1


# ---- Random kernels

SIGNATURE = """
@wp.kernel
def kernel(a: wp.array2d[int], v: wp.array2d[wp.vec3i], flags: wp.array2d[bool], small: wp.array2d[wp.int16],
           data: wp.array2d[int], points: wp.array2d[wp.vec3i], model: wp.array[int], worlds: wp.array[int],
           counts: wp.array[int], total: wp.array[int], size: int):
"""


class Writer:
    """Draws a kernel that keeps to the slices of one world, but for sums to `total`."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.names = itertools.count()

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def index(self, known):
        name = self.pick(*known)
        return self.pick(
            f"{name} % size",
            f"model[{name} % size]",
            f"data[w, {name} % size] % size",
            f"{self.rng.integers(BODIES)}",
            f"-1 - {name} % size",
        )

    def value(self, known, depth=2):
        i, k = self.index(known), self.rng.integers(3)
        if not depth:
            return self.pick(
                *known,
                "w",
                f"a[w, {i}]",
                f"v[w, {i}][{k}]",
                f"data[w, {i}]",
                f"points[w, {i}][{k}]",
                f"model[{i}]",
                f"int(flags[w, {i}])",
                f"int(small[w, {i}])",
                f"data[(w + 1) % data.shape[0], {i}]",
            )
        x, y = self.value(known, depth - 1), self.value(known, depth - 1)
        return self.pick(f"({x} + {y})", f"({x} * {y} % 97)", f"min({x}, {y})", x)

    def statements(self, known, depth):
        lines = []
        for _ in range(self.rng.integers(1, 4)):
            i, x, name = self.index(known), f"{self.value(known)} % 1000", f"k{next(self.names)}"
            kind = self.rng.integers(13 if depth else 9)
            if kind >= 9:
                opening = [
                    f"if {x} % 3 > 0:",
                    f"if model[{i}] > 2:",
                    f"for {name} in range({x} % 4):",
                    f"for {name} in range(size):",
                ]
                inner = self.statements([*known, name] if kind > 10 else known, depth - 1)
                lines += [opening[kind - 9], *("    " + line for line in inner)]
                continue
            lines.append(
                [
                    f"a[w, {i}] = {x}",
                    f"a[w, {i}] += {x} % 5",
                    f"v[w, {i}] = wp.vec3i({x}, w, {known[-1]})",
                    f"v[w, {i}] = points[w, {self.index(known)}]",
                    f"flags[w, {i}] = {x} % 2 == 0",
                    f"small[w, {i}] = wp.int16({x})",
                    f"a[w, {i}] = wp.atomic_add(counts, w, 1)",
                    f"wp.atomic_add(total, {i}, {x})",
                    f"if {x} % 11 == 0: return",
                ][kind]
            )
        return lines

    def source(self, is_listed):
        head = ["slot, j = wp.tid()", "w = worlds[slot]"] if is_listed else ["w, j = wp.tid()"]
        lines = [*head, *self.statements(["j"], 3), *self.statements(["j"], 2)]
        return SIGNATURE + "".join(f"    {line}\n" for line in lines)


def atomic_add(array, index, amount):
    array[index] += amount
    return array[index] - amount


def run_in_python(source, dim, arguments):
    class Anything:
        def __getitem__(self, _):
            return None

    tid = [None]
    imitation = types.SimpleNamespace(
        kernel=lambda f: f,
        array=Anything(),
        array2d=Anything(),
        vec3i=lambda *x: x,
        int16=int,
        atomic_add=atomic_add,
        tid=lambda: tid[0],
    )
    scope = {"wp": imitation}
    exec(source, scope)
    for tid[0] in np.ndindex(dim):
        scope["kernel"](*arguments)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_kernels_give_what_one_thread_would(cpu, load, seed):
    writer = Writer(seed)
    is_listed = seed % 3 == 0
    source, rng, shape = writer.source(is_listed), writer.rng, (WORLDS, BODIES)
    worlds = np.concatenate([rng.permutation(WORLDS)[:-9], rng.integers(0, WORLDS, 9)])
    values = [
        rng.integers(0, 9, shape),
        rng.integers(0, 9, (*shape, 3)),
        rng.integers(0, 2, shape).astype(bool),
        rng.integers(0, 9, shape),
        rng.integers(0, 50, shape),
        rng.integers(0, 50, (*shape, 3)),
        rng.integers(0, BODIES, BODIES),
        worlds,
        np.zeros(WORLDS, int),
        np.zeros(BODIES, int),
    ]
    dtypes = [int, wp.vec3i, bool, wp.int16, int, wp.vec3i, int, int, int, int]
    arrays = [wp.array(x, dtype=dtype) for x, dtype in zip(values, dtypes, strict=True)]
    # These two make the order show within a world, and threads long enough for a list to count.
    source += "    for last in range(size):\n        a[w, 0] = (a[w, 0] + a[w, last] + j) % 1000\n"
    wp.launch(load(source).kernel, (WORLDS, 5), [*arrays, BODIES])
    run_in_python(source, (WORLDS, 5), [*values, BODIES])
    for array, expected in zip(arrays, values, strict=True):
        np.testing.assert_array_equal(array.numpy(), expected, source)


# ---- Which kernels have them


def make_walk():
    def walk(parents: wp.array[int], turns: wp.array2d[wp.quat], poses: wp.array2d[wp.quat]):
        world, body = wp.tid()
        pose = wp.normalize(turns[world, body])
        if parents[body] >= 0:
            pose = wp.normalize(poses[world, parents[body]] * pose)
        poses[world, body] = pose * wp.quat_from_axis_angle(wp.vec3(0.0, 0.0, 1.0), pose[0])

    return wp.kernel(walk, module="unique")


def test_many_worlds_have_lanes_and_the_bits_of_one(cpu):
    walk, parents = make_walk(), wp.array([-1, 0, 1, 1, 0, 4, 5], dtype=int)
    turns = wp.array(random(WORLDS, BODIES, 4), dtype=wp.quat)
    together, singly = wp.zeros_like(turns), wp.zeros_like(turns)
    assert has_world_lanes(walk, (WORLDS, BODIES), parents, turns, together)
    for w in range(WORLDS):
        wp.launch(walk, (1, BODIES), [parents, turns[w : w + 1], singly[w : w + 1]])
    np.testing.assert_array_equal(together.numpy(), singly.numpy())


@pytest.mark.parametrize("dtype", [wp.float32, wp.float64])
def test_each_lane_has_tiles_of_its_own(cpu, dtype):
    @wp.kernel
    def solve(a: wp.array3d[dtype], b: wp.array2d[dtype], skips: wp.array[bool], x: wp.array2d[dtype]):
        w = wp.tid()
        if skips[w]:
            return
        factor = wp.tile_load(a[w], shape=(14, 14))
        square = wp.tile_matmul(wp.tile_transpose(factor), factor)
        lower = wp.tile_cholesky(wp.tile_diag_add(square, wp.tile_ones(14, dtype=dtype)))
        wp.tile_store(x[w], wp.tile_cholesky_solve(lower, wp.tile_load(b[w], shape=14)))

    a, b, skips = random(WORLDS, 14, 14), random(WORLDS, 14), random(WORLDS) > 0.5
    inputs = [wp.array(a, dtype=dtype), wp.array(b, dtype=dtype), wp.array(skips)]
    together, singly = wp.zeros_like(inputs[1]), wp.zeros_like(inputs[1])
    assert has_world_lanes(solve, WORLDS, *inputs, together, block_dim=1) or dtype is wp.float64
    for w in range(WORLDS):
        wp.launch(solve, 1, [array[w : w + 1] for array in (*inputs, singly)], block_dim=1)
    np.testing.assert_array_equal(together.numpy(), singly.numpy())
    expected = np.linalg.solve(a.transpose(0, 2, 1) @ a + np.eye(14), b[..., None])[..., 0]
    np.testing.assert_allclose(together.numpy(), expected * ~skips[:, None], atol=1e-4)


@pytest.mark.parametrize("point_count", [1, 9, 400])  # whose slices are too short, copied, and too long
def test_an_array_may_have_fewer_worlds_than_the_launch(cpu, point_count):
    @wp.kernel
    def distances(x: wp.array2d[wp.vec3], pairs: wp.array[wp.vec2i], out: wp.array2d[float]):
        w, p = wp.tid()
        if w < x.shape[0]:
            out[w, p] = wp.exp(-wp.length(x[w, pairs[p][0]] - x[w, pairs[p][1]]))

    x = random(WORLDS - 19, point_count, 3)
    pairs = np.random.default_rng(0).integers(-point_count, point_count, (500, 2))
    out = wp.zeros((WORLDS, len(pairs)))
    wp.launch(distances, out.shape, [wp.array(x, dtype=wp.vec3), wp.array(pairs, dtype=wp.vec2i), out])
    expected = np.exp(-np.linalg.norm(x[:, pairs[:, 0]] - x[:, pairs[:, 1]], axis=-1))
    np.testing.assert_allclose(out.numpy()[: len(x)], expected, rtol=1e-5)
    assert not out.numpy()[len(x) :].any()


@pytest.mark.parametrize("stride", [5, 6])
def test_worlds_that_only_the_arguments_keep_apart(cpu, stride):
    @wp.kernel
    def chain(a: wp.array[float], stride: int):
        w, j = wp.tid()
        a[w * stride + j + 1] = wp.sqrt(wp.sqrt(a[w * stride + j] * a[w * stride + j]) ** 2.0) + 1.0

    a, expected = wp.zeros(WORLDS * 6 + 1), np.zeros(WORLDS * 6 + 1)
    wp.launch(chain, (WORLDS, 5), [a, stride])
    for w, j in np.ndindex(WORLDS, 5):
        expected[w * stride + j + 1] = expected[w * stride + j] + 1
    np.testing.assert_array_equal(a.numpy(), expected)


# ---- Lists of worlds


@wp.kernel
def advance_listed(worlds: wp.array[int], steps: int, state: wp.array2d[int]):
    slot = wp.tid()
    if slot >= worlds.shape[0]:
        return
    for step in range(steps):
        w = worlds[slot]
        state[w, 1] = (state[w, 0] * 3 + slot) % 1001
        state[w, 0] = state[w, 1] + step
        if state[w, 0] < 0:
            wp.printf("world %d has overflowed\n", w)


@pytest.mark.parametrize("kind", ["distinct", "repeated", "from the end", "strided", "far apart"])
def test_a_list_may_name_a_world_twice(cpu, kind):
    rng, count = np.random.default_rng(0), 40000
    worlds = {
        "distinct": rng.permutation(3000),
        "repeated": np.tile(rng.permutation(500), 6),
        "from the end": np.concatenate([np.arange(count - 1500, count), -1 - np.arange(1500)]),
        "strided": rng.integers(0, 900, 3000),
        "far apart": rng.integers(0, count, 3000),
    }[kind]
    listed = (
        wp.array(np.repeat(worlds, 2), dtype=int)[::2] if kind == "strided" else wp.array(worlds, dtype=int)
    )
    state, expected = wp.zeros((count, 2), dtype=int), np.zeros((count, 2), int)
    wp.launch(advance_listed, len(worlds) + 100, [listed, 30, state])
    for (slot, w), step in itertools.product(enumerate(worlds), range(30)):
        expected[w] = (expected[w, 0] * 3 + slot) % 1001 + np.array([step, 0])
    np.testing.assert_array_equal(state.numpy(), expected)


def test_a_list_says_nothing_of_an_array_that_all_worlds_share(cpu):
    @wp.kernel
    def count_steps(worlds: wp.array[int], steps: int, state: wp.array2d[int], clock: wp.array[int]):
        w = worlds[wp.tid()]
        for _ in range(steps):
            state[w, 0] = clock[0]
            clock[0] = clock[0] + 1

    worlds, state = np.random.default_rng(0).permutation(9000), wp.zeros((9000, 1), dtype=int)
    wp.launch(count_steps, len(worlds), [wp.array(worlds, dtype=int), 50, state, wp.zeros(1, dtype=int)])
    np.testing.assert_array_equal(state.numpy()[worlds, 0], 50 * np.arange(9000) + 49)


def test_a_graph_tries_lanes_and_scalar_code_and_gets_one_result(cpu):
    @wp.kernel
    def relax(trips: wp.array[int], x: wp.array2d[float]):
        w, j = wp.tid()
        for _ in range(trips[w]):
            x[w, j + 1] = wp.sqrt(x[w, j + 1] * x[w, j + 1] + wp.sqrt(x[w, j]))

    trips = np.random.default_rng(0).integers(0, 9, WORLDS)
    x, expected = wp.ones((WORLDS, 4)), np.ones((WORLDS, 4))
    with wp.ScopedCapture() as capture:
        wp.launch(relax, (WORLDS, 3), [wp.array(trips, dtype=int), x])
        wp.launch(relax, (WORLDS, 3), [wp.array(trips, dtype=int), x])
    singly = wp.ones_like(x)
    for _ in range(6):
        wp.capture_launch(capture.graph)
    for _, j, trip in np.ndindex(12, 3, 8):
        relaxed = np.sqrt(expected[:, j + 1] ** 2 + np.sqrt(expected[:, j]))
        expected[:, j + 1] = np.where(trip < trips, relaxed, expected[:, j + 1])
    for _, w in np.ndindex(12, WORLDS):
        wp.launch(relax, (1, 3), [wp.array(trips[w : w + 1], dtype=int), singly[w : w + 1]])
    np.testing.assert_array_equal(x.numpy(), singly.numpy())
    np.testing.assert_allclose(x.numpy(), expected, rtol=1e-5)


def test_a_tangent_copies_no_slices_of_a_gradient_that_is_absent(cpu):
    @wp.kernel
    def weigh(weights: wp.array2d[float], x: wp.array2d[float], count: int, out: wp.array2d[float]):
        w, _j = wp.tid()
        for k in range(count):
            out[w, 0] = wp.sin(out[w, 0]) * weights[w, k] + x[w, k]

    weights, x = random(WORLDS, 7), wp.array(random(WORLDS, 7), requires_grad=True)
    out = wp.zeros((WORLDS, 1), requires_grad=True)
    with wp.Tape() as tape:
        wp.launch(weigh, (WORLDS, 5), [wp.array(weights), x, 7, out])
    value, tangent = np.zeros(WORLDS), np.zeros(WORLDS)
    for k in np.tile(range(7), 5):
        tangent = np.cos(value) * tangent * weights[:, k] + 1
        value = np.sin(value) * weights[:, k] + x.numpy()[:, k]
    found = tape.jvp({x: wp.ones_like(x)}, [out])[out]
    np.testing.assert_allclose(found.numpy()[:, 0], tangent, rtol=1e-4)
