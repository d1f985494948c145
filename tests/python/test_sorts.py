"""Sorts and run lengths against NumPy, and a chain of primitives in a graph."""

import numpy as np
import pytest
from support import HUGE, around, array_of

import weft as wp
from weft.utils import (
    array_cast,
    array_scan,
    array_sum,
    radix_sort_pairs,
    runlength_encode,
    segmented_sort_pairs,
)

KEY_TYPES = [np.int32, np.uint32, np.float32, np.int64, np.uint64, np.float64]


def random_keys(size, dtype):
    """Of any bits but those of NaN, with repeats."""
    rng = np.random.default_rng(size)
    keys = np.frombuffer(rng.bytes(size * np.dtype(dtype).itemsize), dtype).copy()
    keys[np.isnan(keys)] = 0
    keys[rng.integers(0, size or 1, size // 4)] = keys[: size // 4]
    return keys


def with_room(keys, value_type=np.int32):
    return array_of(np.concatenate([keys, keys])), array_of(np.arange(2 * len(keys), dtype=value_type))


def check_sort(keys, value_type=np.int32, compared=None, **bits):
    pairs, size = with_room(keys, value_type), len(keys)
    radix_sort_pairs(*pairs, size, **bits)
    order = np.argsort(keys if compared is None else compared, kind="stable")
    assert np.array_equal(pairs[1].numpy()[:size], order), size
    assert pairs[0].numpy()[:size].tobytes() == keys[order].tobytes()


def test_sort_of_every_size(device):
    for size in around(24, 32, 384, 512, 7680, 2 * 7680, 32768):
        check_sort(random_keys(size, np.int32))
    for size in around(3840, 2 * 3840):
        check_sort(random_keys(size, np.int32), np.int64)


@pytest.mark.parametrize("dtype", KEY_TYPES)
def test_sort_of_every_type(device, dtype):
    for size in (20, 1000, 50_000):
        check_sort(random_keys(size, dtype), np.float64 if dtype in (np.uint32, np.int64) else np.int32)


def test_sort_of_uneven_keys(real_device):
    rng, size = np.random.default_rng(3), 200_000
    for keys in [
        np.full(size, -7, np.int32),
        np.arange(size, dtype=np.int32)[::-1],
        rng.integers(-1, 2, size, dtype=np.int32),
        rng.integers(0, 256, size, dtype=np.int64) << 33,
        rng.integers(0, 2**62, size) >> rng.integers(0, 62, size),
        np.append(rng.integers(0, 1000, size), 2**62),
        rng.normal(size=size).astype(np.float32),
    ]:
        check_sort(keys)


def test_huge_sort(real_device):
    keys = np.random.default_rng(4).integers(-(2**23), 2**23, HUGE, dtype=np.int32) * 251
    pairs = with_room(keys)
    radix_sort_pairs(*pairs, HUGE)
    result, order = (array.numpy()[:HUGE] for array in pairs)
    assert np.array_equal(result, keys[order])
    assert ((result[1:] > result[:-1]) | ((result[1:] == result[:-1]) & (order[1:] > order[:-1]))).all()


def test_special_floats(device):
    keys = np.array([np.nan, 0.0, np.inf, -0.0, -np.nan, 1e-45, -np.inf, 0.0], np.float32)
    check_sort(keys, compared=[5, 2, 4, 2, 0, 3, 1, 2])


@pytest.mark.parametrize(("begin", "end"), [(0, 5), (3, 20), (9, 32), (7, 7)])
def test_sort_by_some_bits(device, begin, end):
    for size in (300, 9000):
        keys = random_keys(size, np.int32)
        check_sort(
            keys, compared=(keys.astype(np.int64) + 2**31) % 2**end >> begin, begin_bit=begin, end_bit=end
        )


@pytest.mark.parametrize("dtype", [np.int32, np.float32, np.int64])
def test_segments(device, dtype):
    rng = np.random.default_rng(5)
    lengths = rng.permutation([*around(24, 32, 256, 3840, 7680), 40_000, *rng.integers(0, 9, 30)])
    bounds = (3 + np.cumsum([0, *lengths])).astype(np.int32)
    keys = random_keys(bounds[-1] + 3, dtype)
    for chosen in (None, rng.permutation(len(lengths))[::2]):
        starts, ends = (bounds[:-1], bounds[1:]) if chosen is None else (bounds[chosen], bounds[chosen + 1])
        order, pairs = np.arange(len(keys)), with_room(keys)
        for start, end in zip(starts, ends, strict=True):
            order[start:end] = start + np.argsort(keys[start:end], kind="stable")
        given = [bounds] if chosen is None else [starts, ends]
        segmented_sort_pairs(*pairs, len(keys), *map(array_of, given))
        assert np.array_equal(pairs[1].numpy()[: len(keys)], order)
        assert np.array_equal(pairs[0].numpy()[: len(keys)], keys[order])


def check_even_segments(size, length):
    """The last one may be shorter."""
    keys = np.random.default_rng(size).integers(-999, 999, size, dtype=np.int16)
    pairs, bounds = with_room(keys.astype(np.int32)), np.append(np.arange(0, size, length), size)
    segmented_sort_pairs(*pairs, size, array_of(bounds.astype(np.int32)))
    rows = np.pad(keys, (0, -size % length), constant_values=999).reshape(-1, length)
    order = (np.argsort(rows, kind="stable") + bounds[:-1, None]).ravel()[:size]
    assert np.array_equal(pairs[1].numpy()[:size], order), size
    assert np.array_equal(pairs[0].numpy()[:size], keys[order])


def test_every_number_of_segments(device):
    for count in around(4, 128):
        check_even_segments(count, 1)
        check_even_segments(7 * count, 7)
    for size in around(32768)[1:]:
        check_even_segments(size, size)


@pytest.mark.parametrize("length", [200, 5000])
def test_huge_segmented_sort(real_device, length):
    check_even_segments(HUGE, length)


def test_segment_out_of_bounds(device):
    keys, values = with_room(np.array([4, 3, 2, 1], np.int32))
    bounds = wp.array([0, 2, 5], dtype=int)
    if device.is_cuda:
        segmented_sort_pairs(keys, values, 4, bounds)
    else:
        with pytest.raises(RuntimeError, match="segment 1 goes from 2 to 5"):
            segmented_sort_pairs(keys, values, 4, bounds)
    assert keys.numpy()[:4].tolist() == ([3, 4, 2, 1] if device.is_cuda else [4, 3, 2, 1])


def test_segments_that_overlap_stay_in_bounds(device):
    size = 40_000
    keys, values = (array_of(random_keys(2 * size + 64, np.int32)) for _ in range(2))
    before = keys.numpy()[-64:].copy()
    starts, ends = wp.array([0, 9000, 20, 39_990], dtype=int), wp.full(4, size, dtype=int)
    segmented_sort_pairs(keys[: 2 * size], values[: 2 * size], size, starts, ends)
    assert np.array_equal(keys.numpy()[-64:], before) and np.array_equal(values.numpy()[-64:], before)


def test_a_gradient_through_a_sort_is_an_error(device):
    keys, values = wp.array([2, 1, 0, 0], dtype=int), wp.ones(4, requires_grad=True)
    with wp.Tape() as tape:
        radix_sort_pairs(keys, values, 2)
        loss = array_sum(values, axis=0)
    with pytest.raises(RuntimeError, match="through radix_sort_pairs"):
        tape.backward(loss)


def check_runs(values, step=1):
    size = len(values)
    source = array_of(np.repeat(values, step))[::step]
    run_values, run_lengths = wp.zeros(size * step, dtype=source.dtype)[::step], wp.zeros(size, dtype=int)
    count = runlength_encode(source, run_values, run_lengths)
    heads = np.flatnonzero(np.append(size > 0, values[1:] != values[:-1]))
    assert count == len(heads)
    assert np.array_equal(run_values.numpy()[:count], values[heads])
    assert np.array_equal(run_lengths.numpy()[:count], np.diff(heads, append=size))
    assert not run_lengths.numpy()[count:].any()


@pytest.mark.parametrize("chance", [0, 1e-4, 0.3, 1])
def test_runs(device, chance):
    for size in (*around(32, 512, 4096, 8192), 100_000):
        check_runs(np.cumsum(np.random.default_rng(size).random(size) < chance, dtype=np.int32) % 3)
    check_runs(np.cumsum(np.random.default_rng(6).random(30_000) < chance) << 32, step=2)


def test_huge_runs(real_device):
    check_runs(np.arange(HUGE, dtype=np.int32) // 1001)


def test_bad_input_writes_nothing(device):
    keys, values = with_room(np.array([4, 3, 2, 1], np.int32))
    other = wp.zeros(8, dtype=int)
    for call, text in [
        (lambda: radix_sort_pairs(keys, values, 5), "twice as many"),
        (lambda: radix_sort_pairs(keys, values, -1), "count from 0"),
        (lambda: radix_sort_pairs(keys, keys, 4), "overlap"),
        (lambda: radix_sort_pairs(keys[::2], values, 2), "contiguous"),
        (lambda: radix_sort_pairs(keys, wp.zeros(8, dtype=wp.vec3), 4), "4 or 8 bytes"),
        (lambda: radix_sort_pairs(wp.zeros(8, dtype=wp.int16), values, 4), "32 or 64 bits"),
        (lambda: radix_sort_pairs(keys, values, 4, end_bit=33), "from 0 up to 33"),
        (lambda: radix_sort_pairs(keys, values, 4, 4, 2), "from 4 up to 2"),
        (lambda: segmented_sort_pairs(keys, values, 4, wp.zeros(2)), "to hold int32"),
        (lambda: segmented_sort_pairs(keys, values, 4, other, other[:2]), "at least 8"),
        (lambda: runlength_encode(other, keys[:7], values), "at least 8 elements in run_values"),
        (lambda: runlength_encode(other, keys, keys), "overlap"),
        (lambda: runlength_encode(other, keys, values, other[:0]), "run_count"),
        (lambda: runlength_encode(other, keys, values, value_count=9), "from 0 to 8"),
        (lambda: runlength_encode(wp.zeros(8), keys, values), "integers"),
    ]:
        with pytest.raises(RuntimeError, match=text):
            call()
    assert keys.numpy().tolist() == [4, 3, 2, 1] * 2 and values.numpy().tolist() == list(range(8))


def test_all_in_a_graph(device):
    size = 20_000
    keys, values = with_room(np.zeros(size, np.int32))
    run_values, lengths, count = wp.zeros(size, dtype=int), wp.zeros(size, dtype=int), wp.zeros(1, dtype=int)
    floats, total, bounds = wp.zeros(size), wp.zeros(1), wp.array([0, size // 2], dtype=int)
    with wp.ScopedCapture() as capture:
        segmented_sort_pairs(keys, values, size, bounds)
        radix_sort_pairs(keys, values, size)
        assert runlength_encode(keys, run_values, lengths, count, size) is count
        array_scan(lengths, lengths)
        array_cast(keys, floats, size)
        array_sum(floats, out=total)
        with pytest.raises(RuntimeError, match="captur"):
            array_sum(floats)
    for kinds in (50, 700):
        data = np.random.default_rng(kinds).integers(0, kinds, 2 * size, dtype=np.int32)
        keys.assign(data)
        wp.capture_launch(capture.graph)
        _, counts = np.unique(data[:size], return_counts=True)
        assert count.numpy()[0] == len(counts)
        assert np.array_equal(lengths.numpy()[: len(counts)], np.cumsum(counts))
        assert total.numpy()[0] == data[:size].sum()


@pytest.mark.parametrize("is_pool_on", [True, False])
def test_scratch_comes_from_the_pool_and_goes_back(gpu, is_pool_on):
    with wp.ScopedDevice(gpu), wp.ScopedMempool(gpu, False):
        values, out = wp.ones(20_000), wp.zeros(20_000)
    with wp.ScopedDevice(gpu), wp.ScopedMempool(gpu, is_pool_on):
        wp.synchronize()
        before = wp.get_mempool_used_mem_current()
        for _ in range(3):
            array_scan(values, out)
            array_sum(values, out=out[:1])
        wp.synchronize()
        assert wp.get_mempool_used_mem_current() == before < wp.get_mempool_used_mem_high()
