"""Times the parallel primitives."""

import math
import statistics

import numpy as np
from common import parse_options, seconds, wp
from workloads import noise


def integers(count, limit):
    return wp.array(np.random.default_rng(count).integers(0, limit, count, dtype=np.int32), dtype=int)


def sorts(n):
    """Each step first copies the keys back."""
    values = wp.zeros(2 * n, dtype=int)

    def sort(given, *bounds):
        keys = wp.zeros(2 * len(given), dtype=given.dtype)
        function = wp.utils.segmented_sort_pairs if bounds else wp.utils.radix_sort_pairs
        return lambda: (wp.copy(keys, given), function(keys, values, len(given), *bounds))

    shuffled = integers(n, 2**31)
    yield "sort int32", sort(shuffled)
    yield "sort int32 below 1000", sort(integers(n, 1000))
    yield "sort float32", sort(wp.array(noise(n), dtype=float))
    yield "sort int64", sort(wp.array(integers(2 * n, 2**31).numpy().view(np.int64), dtype=wp.int64))
    for count in (1000, 100_000):
        yield f"sort {count} pairs", sort(shuffled[:count])
    for length in (16, 200, 1000, 50_000):
        yield f"sort segments of {length}", sort(shuffled, wp.array(np.arange(0, n, length), dtype=int))


def steps(n):
    utils, floats, whole, out = (
        wp.utils,
        wp.array(noise(n), dtype=float),
        integers(n, 8),
        wp.zeros(n, dtype=int),
    )
    other, one, vector = wp.clone(floats), wp.zeros(1), wp.zeros(1, dtype=wp.vec3)
    vectors = wp.array(noise(n // 3, 3), dtype=wp.vec3)
    scanned = wp.zeros_like(vectors)
    yield "copy", lambda: wp.copy(out, whole)
    yield "scan int32", lambda: utils.array_scan(whole, out)
    yield "scan float32", lambda: utils.array_scan(floats, other)
    yield "scan vec3", lambda: utils.array_scan(vectors, scanned)
    few, few_out = whole[:100_000], out[:100_000]
    yield "scan 100000", lambda: utils.array_scan(few, few_out)
    yield "sum float32", lambda: utils.array_sum(floats, out=one)
    yield "sum vec3", lambda: utils.array_sum(vectors, out=vector)
    yield "inner float32", lambda: utils.array_inner(floats, other, out=one)
    table = floats.reshape((-1, 2048))
    columns, rows = wp.zeros((1, 2048)), wp.zeros((n // 2048, 1))
    yield "sum of each column", lambda: utils.array_sum(table, out=columns, axis=0)
    yield "sum of each row", lambda: utils.array_sum(table, out=rows, axis=1)
    yield "cast int32 to float32", lambda: utils.array_cast(whole, other)
    runs = wp.array(np.cumsum(whole.numpy() == 0, dtype=np.int32), dtype=int)
    lengths, count = wp.zeros(n, dtype=int), wp.zeros(1, dtype=int)
    yield "run lengths", lambda: utils.runlength_encode(runs, out, lengths, count)
    yield from sorts(n // 4)


def main():
    parse_options(__doc__)
    n = 1 << (26 if wp.get_device().is_cuda else 23)
    print(f"{n} scalars, or a quarter as many pairs, on {wp.get_device().name}")
    for name, step in steps(n):
        step()
        count = math.ceil(0.01 / seconds(step, 1))
        print(
            f"{name:24} {statistics.median(seconds(step, count) for _ in range(5)) * 1e6:9.1f} us", flush=True
        )


if __name__ == "__main__":
    main()
