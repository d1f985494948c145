"""Gray-Scott reaction and diffusion on a periodic square, which MPI ranks share in strips of rows.

Run it as `mpiexec -n 4 python reaction_mpi.py`. reaction_mpi.c is the same program in C, and reads its
kernels from this file.
"""

import traceback

import numpy as np
from common import at_least, options_parser, progress, ramp, save_picture
from mpi4py import MPI

import weft as wp

DIFFUSION = wp.vec2(0.2, 0.1)
FEED, KILL = 0.037, 0.06


# A strip has a ghost row above and below its own rows: copies of its neighbours' edges.
@wp.kernel
def seed(first_row: int, strip: wp.array2d[wp.vec2]):
    i, j = wp.tid()
    a, b = (first_row + i) // 6 % 47, j // 6 % 47
    strip[i + 1, j] = wp.where(
        (7 * a * a + 13 * b * b + 5 * a * b + 3 * a) % 47 == 0, wp.vec2(0.5, 0.25), wp.vec2(1.0, 0.0)
    )


@wp.kernel
def react(now: wp.array2d[wp.vec2], later: wp.array2d[wp.vec2]):
    i, j = wp.tid()
    n = now.shape[1]
    c = now[i + 1, j]
    left, right = wp.where(j == 0, n, j) - 1, wp.where(j == n - 1, 0, j + 1)
    laplacian = now[i, j] + now[i + 2, j] + now[i + 1, left] + now[i + 1, right] - 4.0 * c
    rate = c.x * c.y * c.y
    change = wp.vec2(FEED * (1.0 - c.x) - rate, rate - (FEED + KILL) * c.y)
    later[i + 1, j] = c + wp.cw_mul(DIFFUSION, laplacian) + change


def shift(world, edge, ghost, direction, staging):
    """Sends `edge` to the next rank in `direction`, and fills `ghost` from the other side."""
    outgoing, incoming = staging or (edge, ghost)
    if staging:
        wp.copy(outgoing, edge)
    wp.synchronize_stream()  # MPI knows nothing of streams
    to, source = (world.rank + direction) % world.size, (world.rank - direction) % world.size
    world.Sendrecv(outgoing, to, recvbuf=incoming, source=source)  # mpi4py takes Weft's arrays as they are
    if staging:
        wp.copy(ghost, incoming)


def choose_device(world, alias):
    """Unless one is named, the ranks of a machine take its GPUs in turn."""
    local_rank = world.Split_type(MPI.COMM_TYPE_SHARED).rank
    if alias in (None, "cuda") and wp.is_cuda_available():
        return wp.get_cuda_device(local_rank % wp.get_cuda_device_count())
    return wp.get_device(alias)


def main(world):
    parser = options_parser(__doc__, 320, "cells along a side")
    parser.add_argument("--steps", type=at_least(1), default=3000, help="time steps")
    parser.add_argument("--cuda-aware", action="store_true", help="MPI can read and write GPU memory")
    options = parser.parse_args()
    n = options.size
    if n < world.size:
        parser.error("there are more ranks than rows")
    bounds = n * np.arange(world.size + 1) // world.size
    first_row, rows = int(bounds[world.rank]), int(np.diff(bounds)[world.rank])

    with wp.ScopedDevice(choose_device(world, options.device)) as device:
        now, later = (wp.zeros((rows + 2, n), dtype=wp.vec2) for _ in range(2))
        staging = None
        if device.is_cuda and not options.cuda_aware:
            staging = [wp.empty(n, dtype=wp.vec2, device="cpu", pinned=True) for _ in range(2)]
        wp.launch(seed, (rows, n), [first_row, now])
        for _ in (progress if world.rank == 0 else range)(options.steps):
            shift(world, now[rows], now[0], 1, staging)
            shift(world, now[1], now[rows + 1], -1, staging)
            wp.launch(react, (rows, n), [now, later])
            now, later = later, now

        whole = np.empty((n, n, 2), np.float32) if world.rank == 0 else None
        world.Gatherv(now.numpy()[1:-1], (whole, 2 * n * np.diff(bounds)) if world.rank == 0 else None)
    if world.rank == 0:
        print(f"{world.size} ranks, mean concentration {whole[..., 1].mean(dtype=np.float64):.12f}")
        save_picture(options.out, ramp(2.5 * whole[..., 1]))


if __name__ == "__main__":
    try:
        main(MPI.COMM_WORLD)
    except Exception:
        traceback.print_exc()
        MPI.COMM_WORLD.Abort(1)  # or the other ranks would wait for this one for ever
