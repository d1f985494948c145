"""Casts rays at a mesh file (OBJ, STL or PLY, with y up), for a picture with soft shadows."""

from pathlib import Path

import numpy as np
from common import at_least, options_parser, progress, save_picture

import weft as wp

VIEW = 0.3  # the tangent of half the camera's angle
SUN = wp.vec3(-0.5, 1.0, 0.6)
CLAY = wp.vec3(0.9, 0.3, 0.1)
FLOOR = wp.vec3(0.85, 0.87, 0.9)


@wp.func
def light_at(mesh: wp.uint64, point: wp.vec3, normal: wp.vec3, scatter: wp.vec3):
    """One ray to the sun and one to the sky. A pixel averages many, each with another `scatter`."""
    start = point + 1e-3 * normal
    to_sun = wp.normalize(SUN + 0.12 * scatter)
    light = 0.05
    if not wp.mesh_query_ray_anyhit(mesh, start, to_sun, 10.0):
        light += 0.65 * wp.max(wp.dot(normal, to_sun), 0.0)
    if not wp.mesh_query_ray_anyhit(mesh, start, wp.normalize(normal + 0.99 * scatter), 10.0):
        light += 0.3 + 0.12 * normal.y
    return light


@wp.kernel
def add_sample(mesh: wp.uint64, eye: wp.vec3, floor: float, sample: int, image: wp.array2d[wp.vec3]):
    row, column = wp.tid()
    size = image.shape[0]
    state = wp.rand_init(sample, row * size + column)
    x = 2.0 * (float(column) + wp.randf(state)) / float(size) - 1.0
    y = 1.0 - 2.0 * (float(row) + wp.randf(state)) / float(size)
    ahead = -wp.normalize(eye)
    right = wp.normalize(wp.cross(ahead, wp.vec3(0.0, 1.0, 0.0)))
    ray = wp.normalize(ahead + VIEW * (x * right + y * wp.cross(right, ahead)))

    colour, normal, distance = FLOOR, wp.vec3(0.0, 1.0, 0.0), (floor - eye.y) / wp.min(ray.y, -0.01)
    hit = wp.mesh_query_ray(mesh, eye, ray, distance)
    if hit.result:
        colour, normal, distance = CLAY, hit.sign * hit.normal, hit.t
    scatter = wp.sample_unit_sphere_surface(state)
    image[row, column] += colour * light_at(mesh, eye + distance * ray, normal, scatter)


def render(mesh, eye, floor, size, samples):
    """Looks from `eye` at the origin. `samples` yields the numbers from 0."""
    image = wp.zeros((size, size), dtype=wp.vec3)
    for sample in samples:
        wp.launch(add_sample, image.shape, [mesh.id, wp.vec3(*eye), floor, sample, image])
        wp.synchronize_device()  # so that progress counts finished work
    return (image.numpy() / (sample + 1)) ** (1 / 2.2)


def grid_triangles(rows, columns):
    corner = np.arange(rows * columns, dtype=np.int32).reshape(rows, columns)[:-1, :-1, None]
    return wp.array((corner + np.int32([0, columns, 1, 1, columns, columns + 1])).ravel(), dtype=int)


def write_knot(path):
    """A tube around a (2, 5) torus knot."""
    t, around = np.linspace(0, 2 * np.pi, 801)[:, None, None], np.linspace(0, 2 * np.pi, 49)[:, None]

    def curve(t):
        radius = 2 + np.cos(5 * t)
        return np.concatenate([radius * np.sin(2 * t), radius * np.cos(2 * t), np.sin(5 * t)], axis=2)

    out = curve(t + 0.01) + curve(t - 0.01) - 2 * curve(t)
    side = np.cross(curve(t + 0.01) - curve(t - 0.01), out)
    out, side = (v / np.linalg.norm(v, axis=2, keepdims=True) for v in (out, side))
    points = curve(t) + 0.45 * (np.cos(around) * out + np.sin(around) * side)
    wp.write_mesh(path, wp.array(points.reshape(-1, 3), dtype=wp.vec3), grid_triangles(801, 49))


def main():
    parser = options_parser(__doc__, 400, "pixels along a side")
    parser.add_argument("mesh", nargs="?", help="None writes a knot beside the picture, and reads that")
    parser.add_argument("--samples", type=at_least(1), default=64, help="rays through each pixel")
    options = parser.parse_args()
    with wp.ScopedDevice(options.device):
        path = options.mesh or Path(options.out).with_suffix(".knot.ply")
        if not options.mesh:
            write_knot(path)
        try:
            points, indices = wp.read_mesh(path)
        except (OSError, ValueError) as error:
            parser.error(str(error))
        if not len(indices):
            parser.error(f"{path} has no triangles")
        print(f"{path}: {len(points)} points, {len(indices) // 3} triangles")

        # Fit it into the unit ball.
        x = points.numpy()
        x = x - (x.min(axis=0) + x.max(axis=0)) / 2
        x /= np.linalg.norm(x, axis=1).max()
        mesh = wp.Mesh(wp.array(x, dtype=wp.vec3), indices)
        image = render(mesh, (1.2, 1.8, 3.4), float(x[:, 1].min()), options.size, progress(options.samples))
        save_picture(options.out, image)


if __name__ == "__main__":
    main()
