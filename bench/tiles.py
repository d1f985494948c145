"""Times kernels with tiles, in milliseconds: the best of five. A GPU gets 16 times as many blocks or more."""

import numpy as np
from common import best_milliseconds, parse_options, wp

parse_options(__doc__)
IS_GPU = wp.get_device().is_cuda
BATCH = 1 << 16 if IS_GPU else 1 << 12
SIDE = 4096 if IS_GPU else 512
rng = np.random.default_rng(0)


def report(name, kernel, dim, arguments, block_dim):
    def work():
        wp.launch_tiled(kernel, dim=dim, inputs=arguments, block_dim=block_dim)

    work()
    print(f"{name:24}{best_milliseconds(work, 5):10.3f}")


def time_product(dtype):
    @wp.kernel(module="unique", enable_backward=False)
    def product(a: wp.array2d[dtype], b: wp.array2d[dtype], out: wp.array2d[float]):
        row, column = wp.tid()
        sums = wp.tile_zeros((64, 64), float)
        for start in range(0, a.shape[1], 32):
            left = wp.tile_load(a, (64, 32), (64 * row, start))
            wp.tile_matmul(left, wp.tile_load(b, (32, 64), (start, 64 * column)), sums)
        wp.tile_store(out, sums, (64 * row, 64 * column))

    a = wp.array(rng.random((SIDE, SIDE), np.float32), dtype=dtype)
    report(f"product, {dtype.__name__}", product, (SIDE // 64,) * 2, [a, a, wp.zeros(a.shape)], 128)


@wp.kernel(enable_backward=False)
def solve(matrices: wp.array3d[float], out: wp.array2d[float]):
    factor = wp.tile_cholesky(wp.tile_load(matrices[wp.tid()], (32, 32)))
    wp.tile_store(out[wp.tid()], wp.tile_cholesky_solve(factor, wp.tile_ones(32, float)))


@wp.kernel(enable_backward=False)
def transform(signals: wp.array2d[wp.vec2], out: wp.array2d[wp.vec2]):
    signal = wp.tile_load(signals, (1, 512), (wp.tid(), 0))
    wp.tile_fft(signal)
    wp.tile_store(out, signal, (wp.tid(), 0))


@wp.kernel(enable_backward=False)
def argsort(keys: wp.array2d[float], out: wp.array2d[int]):
    row = wp.tile_load(keys[wp.tid()], 256, storage="shared")
    positions = wp.tile_arange(256, dtype=int, storage="shared")
    wp.tile_sort(row, positions)
    wp.tile_store(out[wp.tid()], positions)


time_product(wp.float32)
time_product(wp.float16)
matrices = wp.array(np.tile(np.eye(32, dtype=np.float32) + 1, (BATCH, 1, 1)), dtype=float)
report("cholesky and solve", solve, BATCH, [matrices, wp.zeros((BATCH, 32))], 32)
signals = wp.array(rng.random((BATCH, 512, 2), np.float32), dtype=wp.vec2)
report("fft", transform, BATCH, [signals, wp.zeros_like(signals)], 64)
keys = wp.array(rng.random((BATCH, 256), np.float32), dtype=float)
report("sort", argsort, BATCH, [keys, wp.zeros(keys.shape, dtype=int)], 64)
