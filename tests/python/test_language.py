"""What kernels compute: control flow, variables, indexing, structs, functions and atomics."""

import enum
import math
from typing import Any

import numpy as np
import pytest
from support import random, results, strided

import weft as wp


def run(kernel, dim, *inputs, shape=None, dtype=float):
    out = wp.zeros(shape or dim, dtype=dtype)
    wp.launch(kernel, dim, [*inputs, out])
    return out.numpy()


@pytest.mark.parametrize(
    "shape", [(1,), (7,), (8,), (100_003,), (5, 3), (301, 257), (3, 9, 17), (2, 3, 4, 11)]
)
def test_each_thread_index_runs_once(device, shape):
    @wp.kernel
    def one(out: wp.array[int]):
        out[wp.tid()] += wp.tid() + 1

    @wp.kernel
    def two(out: wp.array2d[int]):
        i, j = wp.tid()
        out[i, j] += i * out.shape[1] + j + 1

    @wp.kernel
    def three(out: wp.array3d(dtype=int)):
        i, j, k = wp.tid()
        out[i][j, k] += (i * out.shape[1] + j) * out.shape[2] + k + 1

    @wp.kernel
    def four(out: wp.array(dtype=int, ndim=4)):
        i, j, k, m = wp.tid()
        out[i, j, k, m] += ((i * out.shape[1] + j) * out.shape[2] + k) * out.shape[3] + m + 1

    result = run((one, two, three, four)[len(shape) - 1], shape, dtype=int)
    np.testing.assert_array_equal(result.ravel(), np.arange(math.prod(shape)) + 1)


def test_launch_rank_may_differ_from_the_kernels(device):
    @wp.kernel
    def count(out: wp.array2d[int]):
        i, j = wp.tid()
        wp.atomic_add(out, i, j, 1)

    assert run(count, (2, 2, 5), shape=(2, 3), dtype=int).tolist() == [[5, 5, 0], [5, 5, 0]]
    assert run(count, 2, shape=(2, 3), dtype=int).tolist() == [[1, 0, 0], [1, 0, 0]]


@pytest.mark.parametrize("name", ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"])
@pytest.mark.parametrize("make", [wp.array, strided])
def test_integers_wrap_and_never_trap(device, name, make):
    dtype, limits = getattr(wp, name), np.iinfo(name)

    @wp.kernel
    def arithmetic(x: wp.array[dtype], y: wp.array[dtype], out: wp.array2d[dtype]):
        i = wp.tid()
        a, b = x[i], y[i]
        out[0, i] = a + b * a - 3
        out[1, i] = a / b
        out[2, i] = a % b
        out[3, i] = a // b
        out[4, i] = (~a & b) ^ (a >> 2) | (b << 3)
        out[5, i] = wp.max(a, b)

    def expected(a, b):
        quotient = abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1) if b else 0
        return [
            a + b * a - 3,
            quotient,
            a - quotient * b if b else 0,
            a // b if b else 0,
            (~a & b) ^ (a >> 2) | (b << 3),
            max(a, b),
        ]

    values = [v for v in (limits.min, -7, -1, 0, 1, 2, 7, 100, limits.max) if v >= limits.min]
    pairs = [(a, b) for a in values for b in values]
    x, y = (make(np.array(column, name)) for column in zip(*pairs, strict=True))
    result = run(arithmetic, len(pairs), x, y, shape=(6, len(pairs)), dtype=dtype)
    wrapped = [[(v - limits.min) % 2**limits.bits + limits.min for v in expected(*pair)] for pair in pairs]
    assert result.T.tolist() == wrapped


def test_casts_and_bools(device):
    @wp.kernel
    def convert(x: wp.array[float], flags: wp.array[bool], out: wp.array2d[wp.float64]):
        i = wp.tid()
        out[i, 0] = wp.float64(int(x[i]))
        out[i, 1] = wp.float64(wp.uint8(wp.abs(x[i])))
        out[i, 2] = wp.float64(flags[i] and x[i] > 0)
        out[i, 3] = wp.float64(float(wp.uint32(0xFFFFFF00) - wp.uint32(256 * i)))
        flags[i] = not flags[i]

    x, before = random(21, low=-200, high=200), np.arange(21) % 3 == 0
    flags = wp.array(before)
    result = run(convert, 21, wp.array(x), flags, shape=(21, 4), dtype=wp.float64)
    expected = [np.trunc(x), np.trunc(abs(x)), before & (x > 0), 0xFFFFFF00 - 256.0 * np.arange(21)]
    np.testing.assert_array_equal(result.T, expected)
    np.testing.assert_array_equal(flags.numpy(), ~before)


def test_literals_keep_their_digits_and_adopt_types(device):
    big, huge = 2**40 + 1, 10**20

    @wp.kernel
    def constants(out: wp.array[wp.float64]):
        tenth = 0.1
        out[0] = wp.float64(tenth)
        out[1] = wp.float64(0.1 * 1.0)
        out[2] = wp.vec2d(0, -1.0e-200)[1]
        out[3] = wp.float64(wp.int64(big))
        out[4] = 3 * wp.float64(wp.PI)
        out[5] = wp.float64(wp.float64(0.1) < 0.1) * wp.float64(huge)

    assert run(constants, 1, shape=6, dtype=wp.float64).tolist() == [
        0.1,
        np.float32(0.1),
        -1e-200,
        big,
        3 * math.pi,
        1e20,
    ]


def test_variables_have_function_scope(device):
    @wp.kernel
    def scopes(out: wp.array2d[int]):
        i = wp.tid()
        for j in range(i + 1):
            if j % 4 == 1:
                found = j
        if i > 2:
            late = i
        out[i, 0] = j
        if i > 2:
            out[i, 1] = found + 100 * late

    expected = [[i, (i - 1) // 4 * 4 + 1 + 100 * i if i > 2 else 0] for i in range(12)]
    assert run(scopes, 12, shape=(12, 2), dtype=int).tolist() == expected


def test_ranges(device):
    @wp.kernel
    def walk(bounds: wp.array[wp.vec3i], out: wp.array2d[int]):
        i = wp.tid()
        forward = 0
        backward = 0
        for k in range(*bounds[i]):
            forward = forward * 3 + k
        for k in reversed(range(bounds[i].x, bounds[i].y, bounds[i].z)):
            backward = backward * 3 + k
        out[i, 0] = forward
        out[i, 1] = backward

    def fold(numbers):
        return sum(k * 3**place for place, k in enumerate(reversed(numbers)))

    cases = [(a, b, c) for a in (-3, 0, 5) for b in (-4, 0, 1, 6) for c in (-3, -1, 1, 2)]
    result = run(walk, len(cases), wp.array(cases, dtype=wp.vec3i), shape=(len(cases), 2), dtype=int)
    assert result.tolist() == [[fold(range(*case)), fold(range(*case)[::-1])] for case in cases]


def test_conditions_do_not_run_what_they_skip(device):
    @wp.func
    def counted(calls: wp.array[int], result: bool):
        calls[0] += 1
        return result

    @wp.kernel
    def skip(absent: wp.array[int], calls: wp.array[int], out: wp.array[int]):
        i = wp.tid()
        if (absent and absent[i] > 0) or (2 <= i < 5 and counted(calls, i != 3)):
            out[i] = absent[i] if absent else 7

    calls = wp.zeros(1, dtype=int)
    assert run(skip, 9, None, calls, dtype=int).tolist() == [0, 0, 7, 0, 7, 0, 0, 0, 0]
    assert calls.numpy()[0] == 3


@pytest.mark.parametrize("make", [wp.array, strided])
def test_negative_indices_views_and_slices(device, make):
    @wp.func
    def ends(row: wp.array[float]):
        return row[0] - row[-1] + float(len(row))

    @wp.kernel
    def pick(a: wp.array2d[float], out: wp.array2d[float]):
        i = wp.tid()
        out[0, i] = a[-1, i - 5] + a[1, wp.min(i + 1, 19)]
        out[1, i] = ends(a[i % 4])
        out[2, i] = ends(a[2, i::-3]) + ends(a[1:, i])
        chosen = a[0]
        if i % 2 == 1:
            chosen = a[:, 3]
        out[3, i] = chosen[2]

    def ends_of(row):
        return row[0] - row[-1] + len(row)

    a = random(4, 20)
    expected = [
        [
            a[-1, i - 5] + a[1, min(i + 1, 19)],
            ends_of(a[i % 4]),
            ends_of(a[2, i::-3]) + ends_of(a[1:, i]),
            a[2, 3] if i % 2 else a[0, 2],
        ]
        for i in range(20)
    ]
    np.testing.assert_allclose(run(pick, 20, make(a), shape=(4, 20)).T, expected, rtol=1e-6)


def test_components_by_runtime_index(device):
    @wp.kernel
    def shuffle(stored: wp.array[wp.mat33], out: wp.array[wp.mat33]):
        i = wp.tid()
        m = stored[i]
        m[i % 3] = m[:, -1 - i % 2]
        m[1, i % 3] += stored[i][i % 2][2]
        m[0, 1:] = wp.vec2(8.0, 9.0)
        out[i] = m
        out[i][2, i % 3] = 5.0

    stored = random(11, 3, 3)
    expected = stored.copy()
    for i, m in enumerate(expected):
        m[i % 3] = m[:, -1 - i % 2].copy()
        m[1, i % 3] += stored[i, i % 2, 2]
        m[0, 1:], m[2, i % 3] = (8, 9), 5
    np.testing.assert_array_equal(
        run(shuffle, 11, wp.array(stored, dtype=wp.mat33), dtype=wp.mat33), expected
    )


@wp.struct
class Sample:
    flag: wp.uint8
    weight: wp.float64
    point: wp.vec3


@wp.struct
class Track:
    first: Sample
    values: wp.array[int]


def test_structs_are_copied_and_have_c_layout(device):
    @wp.kernel
    def fill(template: Sample, out: wp.array[Sample]):
        i = wp.tid()
        copy = template
        copy.point.y = float(i)
        out[i] = Sample(wp.uint8(i), point=copy.point + template.point, weight=template.weight)
        out[i].weight *= 2.0

    template = Sample()
    template.weight, template.point = 0.1, (1, 2, 3)
    template.point[2] = 4
    result = run(fill, 10, template, dtype=Sample)
    assert result.dtype.itemsize == 32 and result.dtype.fields["point"][1] == 16
    assert result["flag"].tolist() == list(range(10)) and set(result["weight"]) == {0.2}
    assert result["point"].tolist() == [[2, 2 + i, 8] for i in range(10)]


def test_arrays_inside_structs(device):
    @wp.kernel
    def totals(given: Track, stored: wp.array[Track], out: wp.array[int]):
        i = wp.tid()
        track = stored[i]
        for k in range(track.values.shape[0]):
            out[i] += track.values[k] * given.values[i] + int(track.first.flag)

    def track(*values):
        made = Track()
        made.values, made.first.flag = wp.array(values, dtype=int), len(values)
        return made

    stored = wp.array([track(1, 2), track(), track(3, 4, 5)], dtype=Track)
    assert run(totals, 3, track(10, 20, 30), stored, dtype=int).tolist() == [34, 0, 369]


def test_functions(device):
    @wp.func
    def size(x: float, scale: float = 2.0):
        return x * scale

    @wp.func
    def size(x: wp.vec2):  # noqa: F811
        return x.x + x.y

    @wp.func
    def both(x: Any):
        return x + x, type(x)(1)

    @wp.func
    def first_divisor(n: int) -> int:
        for d in range(2, n):
            for _ in range(1):
                if n % d == 0:
                    return d
        return -1

    @wp.kernel
    def calls(out: wp.array2d[float]):
        i = wp.tid()
        twice, ones = both(wp.vec2(1.0, float(i)))
        out[i, 0] = size(1.5) + size(scale=10.0, x=2.0) + size(twice + ones)
        out[i, 1] = float(first_divisor(i) + both(i)[0])

    expected = [[27 + 2 * i, next((d for d in range(2, i) if i % d == 0), -1) + 2 * i] for i in range(26)]
    assert run(calls, 26, shape=(26, 2)).tolist() == expected
    assert (size(3.0), first_divisor(35), both(4)) == (6, 5, (8, 1))


def test_outside_names_and_static(device):
    class Mode(enum.IntEnum):
        FAST = 3

    def make(factors, enabled):
        @wp.kernel
        def made(out: wp.array[float]):
            total = math.sqrt(4.0) * offset.y + float(Mode.FAST + Mode.FAST.value)
            v = wp.vec3(total)
            total += float(wp.static(len(v) - 3))
            for k in range(wp.static(len(factors))):
                total += wp.static(factors[k])
            if enabled:
                total += undefined_unless_enabled  # noqa: F821
            out[0] = abs(total)

        return made

    kernels = [make([1.0, 2.0], False), make([5.0] * 20, False)]
    offset = wp.vec2(0, 0.5)
    assert [run(kernel, 1)[0] for kernel in kernels] == [10, 107]


def test_names_are_only_names(device, load):
    module = load("""
        @wp.kernel
        def int_main(default: int, größe: wp.array[int], __asm__: float, out: wp.array[int]):
            '''*/ "\\\\'''
            void = default + größe[0]  # */ \\\\
            out[0] = void + int(__asm__)
        """)
    assert run(module.int_main, 1, 1, wp.array([20], dtype=int), 300.0, dtype=int)[0] == 321


@pytest.mark.parametrize("name", ["int32", "uint32", "int64", "uint64", "float32", "float64"])
def test_atomics_under_contention(device, name):
    dtype, count = getattr(wp, name), 300_000

    @wp.kernel
    def contend(bins: wp.array[dtype], extremes: wp.array[dtype], total: wp.array[dtype]):
        i = wp.tid()
        wp.atomic_add(bins, i * 7 % 5, dtype(3))
        bins[i % 5] -= dtype(1)
        wp.atomic_max(extremes, 0, dtype(i % 1001))
        wp.atomic_min(extremes, 1, dtype(5 + i % 77))
        if i % 3 == 0:
            total[0] += dtype(2)

    bins, extremes = wp.zeros(5, dtype=dtype), wp.array([0, 1000], dtype=dtype)
    assert run(contend, count, bins, extremes, shape=1, dtype=dtype)[0] == 200_000
    assert bins.numpy().tolist() == [120_000] * 5 and extremes.numpy().tolist() == [1000, 5]


def test_atomic_results_and_bits(device):
    @wp.kernel
    def compact(counter: wp.array[int], bits: wp.array[wp.uint32], out: wp.array[int]):
        i = wp.tid()
        if i % 3 == 1:
            out[wp.atomic_add(counter, 0, 1)] = i
        bits[0] |= wp.uint32(1) << wp.uint32(i % 9)
        wp.atomic_and(bits, 1, ~wp.uint32(i % 4))
        wp.atomic_xor(bits, 2, wp.uint32(i + 1))

    counter, bits = wp.zeros(1, dtype=int), wp.array([0, 255, 0], dtype=wp.uint32)
    assert sorted(run(compact, 240_000, counter, bits, shape=80_000, dtype=int)) == list(range(1, 240_000, 3))
    assert bits.numpy().tolist() == [511, 252, 240_000]


def test_a_lock_protects_plain_stores(device):
    @wp.kernel
    def locked(lock: wp.array[int], out: wp.array[int]):
        while wp.atomic_cas(lock, 0, 0, 1) != 0:
            pass
        out[0] = out[0] + 1
        wp.atomic_exch(lock, 0, 0)

    assert run(locked, 500, wp.zeros(1, dtype=int), shape=1, dtype=int)[0] == 500


def test_large_functions_stay_calls(device, load):
    levels = "".join(
        f"@wp.func\ndef f{n + 1}(x: float):\n    if x > 9.0:\n        return x\n"
        f"    return f{n}(x) * 0.25 - f{n}(-x) * 0.5\n"
        for n in range(14)
    )
    module = load(
        f"@wp.func\ndef f0(x: float):\n    return x * x * x\n{levels}"
        "@wp.kernel\ndef k(x: wp.array[float], out: wp.array[float]):\n    out[wp.tid()] = f14(x[wp.tid()])\n"
    )
    x, out = wp.array(random(9), requires_grad=True), wp.zeros(9, requires_grad=True)
    with wp.Tape() as tape:
        wp.launch(module.k, 9, [x, out])
    tape.backward(grads={out: wp.ones(9)})
    np.testing.assert_allclose(out.numpy(), x.numpy() ** 3 * 0.75**14, rtol=1e-5)
    np.testing.assert_allclose(x.grad.numpy(), 3 * x.numpy() ** 2 * 0.75**14, rtol=1e-5)
    assert module.k.listing("ir").count("\n") < 2**13


def test_static_sees_a_literal_of_64_bits(device):
    @wp.kernel
    def k(out: wp.array[float]):
        mask = 0xFFFFFFFF00000000
        out[0] = float(wp.static(mask >> 48))
        out[1] = wp.static(2**64)

    assert results(k, 2) == [65535.0, 2.0**64]
