"""Values of one and two bytes in SIMD lanes, against NumPy."""

import numpy as np
import pytest
from support import lanes_of

import weft as wp

INTEGERS = [wp.int8, wp.uint8, wp.int16, wp.uint16]
COUNT = 5003


@wp.kernel
def doubled(x: wp.array[float]):
    x[wp.tid()] *= 2.0


def sample(dtype, *shape):
    limits = np.iinfo(wp.dtype_to_numpy(dtype))
    return np.random.default_rng(shape).integers(limits.min, limits.max, shape, limits.dtype, endpoint=True)


def test_the_least_int16_is_its_own_negative(device):
    @wp.kernel
    def negate(a: wp.array[wp.int16], wide: wp.array[int]):
        x, one = a[0], wp.int16(1)
        wide[0], wide[1], wide[2] = int(-x), int(wp.int16(0) - x), int(x * -one)
        wide[3], wide[4], wide[5] = int(~x + one), int(wp.int16(-int(x))), int(x // -one)
        wide[6], wide[7], wide[8] = int(wp.abs(x)), int(wp.int16(-wp.uint16(x))), int(float(-x))
        wide[9] = wp.where(-x < a[1], -32768, 0)

    wide = wp.zeros(10, dtype=int)
    wp.launch(negate, 1, [wp.array([-32768, 0], dtype=wp.int16), wide])
    assert wide.numpy().tolist() == [-32768] * 10


@pytest.mark.parametrize("dtype", INTEGERS)
def test_arithmetic_wraps_before_it_is_used(device, dtype):
    @wp.kernel
    def compute(a: wp.array[dtype], b: wp.array[dtype], wide: wp.array2d[int], narrow: wp.array[dtype]):
        i = wp.tid()
        x, y = a[i], b[i]
        wide[0, i], wide[1, i], wide[2, i], wide[3, i] = int(x + y), int(x - y), int(x * y), int(-x)
        wide[4, i], wide[5, i] = int(~x), int((x & y) ^ (x | dtype(5)))
        wide[6, i], wide[7, i] = int(x << (y & dtype(7))), int(x >> (y & dtype(7)))
        wide[8, i], wide[9, i] = int(x * y < x), int(wp.max(x + y, y))
        wide[10, i], wide[11, i] = int(wp.int8(x)) + int(wp.uint16(y)), int(float(x - y))
        wide[12, i] = int(dtype(float(i * 4099 - 9000000)))
        if x > y:
            narrow[i] = x * x

    x, y = sample(dtype, 2, COUNT)
    wide, narrow = wp.zeros((13, COUNT), dtype=int), wp.ones(COUNT, dtype=dtype)
    wp.launch(compute, COUNT, [wp.array(x), wp.array(y), wide, narrow])
    expected = [x + y, x - y, x * y, -x, ~x, (x & y) ^ (x | 5), x << (y & 7), x >> (y & 7), x * y < x]
    expected += [np.maximum(x + y, y), x.astype(np.int8).astype(int) + y.astype(np.uint16), x - y]
    np.testing.assert_array_equal(wide.numpy()[:12], expected)
    if device.is_cpu:
        np.testing.assert_array_equal(wide.numpy()[12], (np.arange(COUNT) * 4099 - 9000000).astype(x.dtype))
        assert lanes_of(compute) == lanes_of(doubled)
    np.testing.assert_array_equal(narrow.numpy(), np.where(x > y, x * x, 1))


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("length", [1, 2, 3, 4, 5])
def test_pixels_are_read_beside_each_other_and_from_anywhere(device, dtype, length):
    pixel = wp.types.vector(length, dtype)

    @wp.kernel
    def blend(image: wp.array[pixel], picks: wp.array[int], radius: int, out: wp.array2d[float]):
        i = wp.tid()
        for offset in range(-radius, radius + 1):
            near = image[wp.clamp(i + offset, 0, image.shape[0] - 1)]
            for k in range(wp.static(length)):
                out[k, i] = out[k, i] * 2.0 + float(near[k])
        if picks[i] < image.shape[0]:
            far = image[picks[i]]
            for k in range(wp.static(length)):
                out[k, i] = out[k, i] + float(far[k])

    image, picks = sample(dtype, COUNT, length), np.random.default_rng(0).integers(0, COUNT * 5 // 4, COUNT)
    picks[picks >= COUNT] = 1 << 28
    out = wp.zeros((length, COUNT))
    wp.launch(blend, COUNT, [wp.array(image, dtype=pixel), wp.array(picks, dtype=int), 1, out])
    padded = np.pad(image.astype(int), [(1, 1), (0, 0)], "edge")
    far = image[picks % COUNT] * (picks < COUNT)[:, None]
    np.testing.assert_array_equal(out.numpy().T, 4 * padded[:-2] + 2 * padded[1:-1] + padded[2:] + far)


def test_every_float16_converts_both_ways(device):
    @wp.kernel
    def convert(
        half: wp.array[wp.float16], real: wp.array[float], wide: wp.array[float], narrow: wp.array[wp.float16]
    ):
        i = wp.tid()
        wide[i], narrow[i] = float(half[i]), wp.float16(real[i])

    halves = np.tile(np.arange(1 << 16, dtype=np.uint16), 4).view(np.float16)
    nudges = np.repeat(np.array([0xFFF, 0x1000, 0x1001, 0x7F000000], np.uint32), 1 << 16)  # around each tie
    with np.errstate(all="ignore"):
        reals = (halves.astype(np.float32).view(np.uint32) ^ nudges).view(np.float32)
        expected = reals.astype(np.float16)
    wide, narrow = wp.zeros(len(halves)), wp.zeros(len(halves), dtype=wp.float16)
    wp.launch(convert, len(halves), [wp.array(halves), wp.array(reals), wide, narrow])
    np.testing.assert_array_equal(wide.numpy(), halves.astype(np.float32))
    np.testing.assert_array_equal(narrow.numpy(), expected)


def test_bools_are_bytes_in_memory(device):
    @wp.kernel
    def combine(a: wp.array[bool], picks: wp.array[int], x: wp.array[float], out: wp.array[bool]):
        i = wp.tid()
        if wp.sqrt(x[i]) < 0.9:
            out[i] = a[i] != a[picks[i]]

    rng = np.random.default_rng(0)
    a, picks, x = rng.random(COUNT) < 0.5, rng.integers(0, COUNT, COUNT), rng.integers(0, 20, COUNT) // 19
    out = wp.ones(COUNT, dtype=bool)
    wp.launch(combine, COUNT, [wp.array(a), wp.array(picks, dtype=int), wp.array(x, dtype=float), out])
    np.testing.assert_array_equal(out.numpy().view(np.uint8), (a != a[picks]) | (x == 1))
