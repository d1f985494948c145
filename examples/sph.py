"""A dam breaks: weakly compressible smoothed particle hydrodynamics in two dimensions, on a hash grid.

The method is that of Monaghan, "Simulating Free Surface Flows with SPH" (1994), with the density summed anew
in each step. The picture has six moments, coloured by speed.
"""

import numpy as np
from common import options_parser, progress, ramp, save_picture

import weft as wp

TANK = wp.vec3(3.0, 1.8, 0.0)  # the water starts as a unit square in its corner, with a density of 1
GRAVITY = 9.81
SOUND = 30.0
VISCOSITY = 0.05
REACH = 2.6  # of a particle, in spacings
FRAMES, FRAME_SECONDS = 6, 0.3


@wp.kernel
def sum_density(grid: wp.uint64, x: wp.array[wp.vec3], reach: float, density: wp.array[float]):
    i = wp.hash_grid_point_id(grid, wp.tid())
    total = float(0.0)
    for j in wp.hash_grid_query(grid, x[i], reach):
        q = wp.min(wp.length(x[i] - x[j]) / reach, 1.0)
        square = (1.0 - q) * (1.0 - q)
        total += square * square * (1.0 + 4.0 * q)  # Wendland's kernel
    density[i] = total * 7.0 / (wp.pi * REACH * REACH)


@wp.func
def pressure_term(density: float):
    return SOUND * SOUND * wp.max(density - 1.0, 0.0) / (density * density)


@wp.kernel
def sum_forces(
    grid: wp.uint64,
    x: wp.array[wp.vec3],
    v: wp.array[wp.vec3],
    density: wp.array[float],
    reach: float,
    acceleration: wp.array[wp.vec3],
):
    i = wp.hash_grid_point_id(grid, wp.tid())
    total = wp.vec3()
    for j in wp.hash_grid_query(grid, x[i], reach):
        apart = (x[i] - x[j]) / reach
        q = wp.length(apart)
        if q < 1.0:
            closing = wp.max(-wp.dot(v[i] - v[j], apart), 0.0) / (q * q + 0.01)
            push = pressure_term(density[i]) + pressure_term(density[j]) + VISCOSITY * SOUND * closing
            total += push * (1.0 - q) * (1.0 - q) * (1.0 - q) * apart
    walls = (wp.min(wp.max(x[i], wp.vec3()), TANK) - x[i]) * (2.0 * SOUND / reach) ** 2.0
    acceleration[i] = total * 140.0 / (wp.pi * REACH * REACH * reach) + walls - wp.vec3(0.0, GRAVITY, 0.0)


@wp.kernel
def advance(acceleration: wp.array[wp.vec3], dt: float, v: wp.array[wp.vec3], x: wp.array[wp.vec3]):
    i = wp.tid()
    v[i] += acceleration[i] * dt
    x[i] += v[i] * dt


def draw(x, v, spacing, scale=106):
    fine = 3 * scale  # three by three samples for each pixel
    image = np.zeros((3 * int(TANK[1] * scale) + 12, 3 * int(TANK[0] * scale) + 12, 3)) + 0.06
    radius = max(1, int(0.6 * spacing * fine))
    disc = np.argwhere(np.hypot(*np.mgrid[-radius : radius + 1, -radius : radius + 1]) <= radius) - radius
    at = np.clip((x[:, None, 1::-1] * fine).astype(int) + 6 + disc, 0, np.subtract(image.shape[:2], 1))
    image[at[..., 0], at[..., 1]] = ramp(0.35 + np.linalg.norm(v, axis=1) / 8)[:, None]
    image = image[::-1].reshape(len(image) // 3, 3, -1, 3, 3).mean(axis=(1, 3))
    return np.pad(image, [(1, 1), (1, 1), (0, 0)], constant_values=0.3)


def main():
    options = options_parser(__doc__, 40, "particles along a side of the water").parse_args()
    with wp.ScopedDevice(options.device):
        n = options.size
        reach = REACH / n
        steps = int(FRAME_SECONDS * SOUND / (0.2 * reach))
        x = wp.array(np.mgrid[:n, :n, :1].reshape(3, -1).T / n, dtype=wp.vec3)
        v, acceleration, density = wp.zeros_like(x), wp.zeros_like(x), wp.zeros(len(x))
        grid = wp.HashGrid(2 * n, n, 1)

        def status():
            energy = np.mean(GRAVITY * x.numpy()[:, 1] + (v.numpy() ** 2).sum(axis=1) / 2)
            return f"energy {energy:.3f}  highest density {density.numpy().max():.3f}"

        frames = []
        for step in progress(FRAMES * steps, status):
            grid.build(x, reach)
            wp.launch(sum_density, len(x), [grid.id, x, reach, density])
            wp.launch(sum_forces, len(x), [grid.id, x, v, density, reach, acceleration])
            wp.launch(advance, len(x), [acceleration, FRAME_SECONDS / steps, v, x])
            if (step + 1) % steps == 0:
                frames.append(draw(x.numpy(), v.numpy(), 1 / n))
        save_picture(options.out, np.vstack([np.hstack(frames[:3]), np.hstack(frames[3:])]))


if __name__ == "__main__":
    main()
