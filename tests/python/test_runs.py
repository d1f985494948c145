"""Work that is done for several components, lanes or items at once gives what it would one at a time."""

import types

import numpy as np
import pytest
from support import random

import weft as wp

mat55 = wp.types.matrix((5, 5), wp.float32)
LAUNCHES = [{}, {"block_dim": 48}, {"block_dim": 512, "max_blocks": 2}]


@wp.struct
class Mixed:
    turn: wp.quat
    count: int
    flag: wp.uint8
    place: wp.vec3d


@wp.kernel
def store_wide(
    order: wp.array[int],
    x: wp.array[mat55],
    y: wp.array[mat55],
    mixed: wp.array[Mixed],
    seen: wp.array[float],
):
    i = wp.tid()
    if i % 97 != 96:
        y[order[i]] = wp.transpose(x[i])
        seen[i] = y[order[i]][i % 5, 2]
    f = float(i)
    mixed[i] = Mixed(wp.quat(f, 1.0, -f, 2.0), -i, wp.uint8(i), wp.vec3d(wp.float64(i)))


@pytest.mark.parametrize("options", LAUNCHES)
def test_wide_stores(device, options):
    n = 1237
    i, x = np.arange(n), random(n, 5, 5)
    order = np.random.default_rng(0).permutation(n)
    y, mixed, seen = wp.zeros(n, dtype=mat55), wp.zeros(n + 1, dtype=Mixed), wp.zeros(n)
    wp.launch(
        store_wide, n, [wp.array(order, dtype=int), wp.array(x, dtype=mat55), y, mixed, seen], **options
    )
    expected = x.transpose(0, 2, 1) * (i % 97 != 96)[:, None, None]
    np.testing.assert_array_equal(y.numpy()[order], expected)
    np.testing.assert_array_equal(seen.numpy(), expected[i, i % 5, 2])
    fields = mixed.numpy()
    np.testing.assert_array_equal(fields["turn"][:n], np.stack([i, 0 * i + 1, -i, 0 * i + 2], 1))
    np.testing.assert_array_equal(fields["count"], [*-i, 0])
    np.testing.assert_array_equal(fields["flag"][:n], i % 256)
    np.testing.assert_array_equal(fields["place"][:n], np.stack([i, i, i], 1))


@wp.kernel
def scatter(
    bins: wp.array[int],
    x: wp.array[wp.vec3],
    a: wp.array[wp.vec3],
    b: wp.array[wp.vec3],
    counts: wp.array[int],
):
    i = wp.tid()
    wp.atomic_add(counts, bins[i], 1)
    for j in range(bins[i] % 3 + 1):
        if i % 200 < 150:
            wp.atomic_add(a, j + bins[i], x[i])
        else:
            wp.atomic_sub(b, bins[i], x[i])


@pytest.mark.parametrize("options", LAUNCHES)
@pytest.mark.parametrize("longest_repeat", [1, 5, 90])
def test_additions_to_shared_elements(device, options, longest_repeat):
    rng, n = np.random.default_rng(longest_repeat), 3001
    bins = np.repeat(rng.integers(-20, 20, n), rng.integers(1, longest_repeat + 1, n))[:n] % 40
    x = rng.integers(-9, 9, (n, 3)).astype(np.float32)
    a, b, counts = wp.zeros(42, dtype=wp.vec3), wp.zeros(42, dtype=wp.vec3), wp.zeros(40, dtype=int)
    wp.launch(scatter, n, [wp.array(bins, dtype=int), wp.array(x, dtype=wp.vec3), a, b, counts], **options)
    expected = np.zeros((2, 42, 3))
    for i, k in enumerate(bins):
        for j in range(k % 3 + 1):
            expected[(0, k + j) if i % 200 < 150 else (1, k)] += x[i] if i % 200 < 150 else -x[i]
    np.testing.assert_array_equal([a.numpy(), b.numpy()], expected)
    np.testing.assert_array_equal(counts.numpy(), np.bincount(bins, minlength=40))


@wp.kernel
def square(x: wp.array[wp.mat33], y: wp.array[wp.mat33]):
    y[wp.tid()] = x[wp.tid()] * x[wp.tid()]


def test_the_gradient_of_a_wide_store(device):
    values, seed = random(333, 3, 3), random(333, 3, 3, low=0.5)
    x, y = (wp.array(values, dtype=wp.mat33, requires_grad=True) for _ in range(2))
    with wp.Tape() as tape:
        wp.launch(square, 333, [x, y])
    tape.backward(grads={y: wp.array(seed, dtype=wp.mat33)})
    turned = values.transpose(0, 2, 1)
    np.testing.assert_allclose(x.grad.numpy(), seed @ turned + turned @ seed, atol=1e-5)
    assert not y.grad.numpy().any()


@wp.kernel
def divide(a: wp.array[wp.vec3], b: wp.array[float], out: wp.array[wp.vec3]):
    out[wp.tid()] = a[wp.tid()] / b[wp.tid()]


def test_divisions_by_one_number_are_correctly_rounded(device):
    rng, n = np.random.default_rng(0), 1 << 18
    numbers = rng.uniform(-2, 2, (n, 4)).astype(np.float32)
    numbers[: n // 4] = rng.integers(0, 1 << 32, (n // 4, 4), dtype=np.uint32).view(np.float32)
    special = np.array(
        [0.0, -0.0, np.inf, -np.inf, np.nan, 1e-45, 3e38, 2**-60, 2**59, 1, 2 - 2**-23], np.float32
    )
    numbers[-4096:] = rng.choice(special, (4096, 4))
    out = wp.zeros(n, dtype=wp.vec3)
    wp.launch(divide, n, [wp.array(numbers[:, :3], dtype=wp.vec3), wp.array(numbers[:, 3]), out])
    with np.errstate(all="ignore"):
        expected = numbers[:, :3] / numbers[:, 3:]
    np.testing.assert_array_equal(out.numpy(), expected)
    assert (np.signbit(out.numpy()) == np.signbit(expected))[~np.isnan(expected)].all()


@wp.kernel
def follow(links: wp.array2d[int], table: wp.array[int]):
    i, j = wp.tid()
    links[i, j] = table[links[i, j]] - j * 1000000


@pytest.mark.parametrize("options", LAUNCHES)
@pytest.mark.parametrize("shape", [(1, 1), (7, 61), (1013, 331)])
def test_a_light_kernel_updates_each_element_once(device, options, shape):
    links, table = np.random.default_rng(0).integers(0, 50, shape), np.arange(50) ** 2
    array = wp.array(links, dtype=int)
    wp.launch(follow, shape, [array, wp.array(table, dtype=int)], **options)
    np.testing.assert_array_equal(array.numpy(), table[links] - np.arange(shape[1]) * 1000000)


@wp.kernel
def count_up(out: wp.array[int], start: int):
    out[wp.tid()] = wp.tid() + start


@pytest.mark.parametrize("start", [0, 3])
def test_an_output_too_large_for_the_caches(device, start):
    n = 6_500_003
    out = wp.zeros(n + 4, dtype=int)
    wp.launch(count_up, n, [out[start:], start])
    np.testing.assert_array_equal(out.numpy(), np.pad(np.arange(n) + start, (start, 4 - start)))


@pytest.mark.parametrize("length", [2, 3, 4, 5])
@pytest.mark.parametrize("factor", [wp.float32, wp.float64])
def test_rows_at_even_distances(device, length, factor):
    vector = wp.types.vector(length, float)

    @wp.kernel
    def scale(x: wp.array2d[vector], k: wp.array[factor], y: wp.array2d[vector]):
        i, j = wp.tid()
        y[i, j] = x[i, j] * float(k[j]) + vector(float(j))

    values, k = random(3, 135, length), wp.array(np.full(45, 2), dtype=factor)
    for from_step, to_step in [(1, 1), (3, -2), (-1, 3)]:
        x = np.ascontiguousarray(values[:, : 45 * abs(from_step)])
        expected = np.full((3, 45 * abs(to_step), length), 7, np.float32)
        y = wp.array(expected, dtype=vector)
        wp.launch(scale, (3, 45), [wp.array(x, dtype=vector)[:, ::from_step], k, y[:, ::to_step]])
        expected[:, ::to_step] = 2 * x[:, ::from_step] + np.arange(45, dtype=np.float32)[:, None]
        np.testing.assert_array_equal(y.numpy(), expected)


@pytest.mark.parametrize("seed", range(12))
def test_loads_pass_only_stores_to_other_arrays(device, load, seed):
    """Short kernels move values within each thread's rows of interleaved tables, some at loaded places."""
    rng, count = np.random.default_rng(seed), 300
    tables, places = rng.integers(0, 3, (count, 3, 3), dtype=np.int32), []
    for _ in range(8):
        column = f"{rng.choice(list('abc'))}[i, {rng.integers(3)}]" if rng.random() < 0.4 else "k"
        places.append(f"{rng.choice(list('abc'))}[i, {rng.integers(3) if rng.random() < 0.5 else column}]")
    source = "def move(a, b, c, k):\n    i = wp.tid()\n" + "".join(
        f"    {to} = 2 - {of}\n" for to, of in zip(places[::2], places[1::2], strict=True)
    )
    typed = "(a: wp.array2d[int], b: wp.array2d[int], c: wp.array2d[int], k: int)"
    module = load("@wp.kernel\n" + source.replace("(a, b, c, k)", typed))
    found = wp.array(tables)
    wp.launch(module.move, count, [found[:, 0], found[:, 1], found[:, 2], 1])

    in_python = {"wp": types.SimpleNamespace(tid=iter(range(count)).__next__)}
    exec(source, in_python)
    for _ in range(count):
        in_python["move"](tables[:, 0], tables[:, 1], tables[:, 2], 1)
    np.testing.assert_array_equal(found.numpy(), tables, source)


@pytest.mark.parametrize("narrow", [wp.int8, wp.uint8, wp.int16, wp.uint16])
@pytest.mark.parametrize("wide", [wp.float32, wp.float64])
def test_every_narrow_integer_becomes_its_float(device, narrow, wide):
    @wp.kernel
    def widen(x: wp.array[narrow], y: wp.array[wide]):
        y[wp.tid()] = wide(x[wp.tid()])

    limits = np.iinfo(wp.dtype_to_numpy(narrow))
    values = np.arange(limits.min, limits.max + 1)
    y = wp.zeros(len(values), dtype=wide)
    wp.launch(widen, len(values), [wp.array(values.astype(limits.dtype)), y])
    np.testing.assert_array_equal(y.numpy(), values)
