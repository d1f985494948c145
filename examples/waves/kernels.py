"""Waves pass through two slits. Lengths are in cells, and a wave goes half a cell in a step."""

import weft as wp

WAVES = 20.0  # that fit across the tank


@wp.kernel
def ripple(clock: wp.array[int], now: wp.array2d[float], other: wp.array2d[float]):
    """`other` comes with the heights of the step before, and leaves with those of the next."""
    row, column = wp.tid()
    i, j = row + 1, column + 1  # the rim stays at rest
    n = now.shape[0]
    x, y = float(j) / float(n), float(i) / float(n)

    # A beach along the rim swallows the waves.
    beach = wp.max(0.1 - wp.min(wp.min(x, 1.0 - x), wp.min(y, 1.0 - y)), 0.0)
    damping = 4000.0 * beach * beach / float(n)
    laplacian = now[i - 1, j] + now[i + 1, j] + now[i, j - 1] + now[i, j + 1] - 4.0 * now[i, j]
    height = (2.0 * now[i, j] - (1.0 - damping) * other[i, j] + 0.25 * laplacian) / (1.0 + damping)

    if j == n // 8:
        turn = wp.pi * WAVES / float(n)
        height += turn * wp.sin(turn * float(clock[0]))
    if wp.abs(j - n // 4) <= n // 128 and wp.abs(wp.abs(y - 0.5) - 0.08) > 0.02:
        height = 0.0
    other[i, j] = height


@wp.kernel
def tick(clock: wp.array[int]):
    clock[0] += 1
