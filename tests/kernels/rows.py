import weft as wp

LENGTH = 5


@wp.kernel
def squared_norms(rows: wp.array2d[float], out: wp.array[float]):
    row = wp.tile_load(rows[wp.tid()], LENGTH)
    wp.tile_store(out, wp.tile_sum(row * row), wp.tid())


@wp.kernel
def count_threads(out: wp.array[int]):
    wp.tile_atomic_add(out, wp.tile_sum(wp.tile(wp.tid() + 1)))
