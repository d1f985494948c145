"""Random graphs against NumPy, and against the same commands run one by one.

A graph on the CPU takes batches of worlds through many commands with no barrier. So the commands here mostly
keep to a world's slices, and now and then reach across worlds in some way that is easy to miss.
"""

import os

import numpy as np
import pytest

import weft as wp

SEEDS = range(*map(int, os.environ.get("WEFT_TESTS_GRAPH_SEEDS", "0:150").split(":")))
Table = wp.array2d[int]


@wp.kernel
def mix(x: Table, y: Table):
    w, j = wp.tid()
    y[w, j] = (x[w, (j + 1) % x.shape[1]] * 3 + y[w, j] + w) % 1009


@wp.kernel
def from_next_world(x: Table, y: Table):
    w, j = wp.tid()
    y[w, j] = x[(w + 1) % x.shape[0], j] + 1


@wp.kernel
def from_first_world(x: Table, y: Table):
    w, j = wp.tid()
    y[w, j] = (x[0, j] + x[w, j]) % 1009


@wp.kernel
def to_mirror_world(x: Table, y: Table):
    w, j = wp.tid()
    y[y.shape[0] - 1 - w, j] = x[w, j]


@wp.kernel
def sum_worlds(x: Table, y: Table):
    w, j = wp.tid()
    y[0, j] += x[w, j] % 3


@wp.kernel
def sum_bodies(x: Table, y: Table):
    w, j = wp.tid()
    y[w, 0] += x[w, j] % 3


@wp.kernel
def along_world(x: Table, y: Table):
    w = wp.tid()
    for j in range(y.shape[1]):
        y[w, j] = (y[w, j] + x[w, 0] * j) % 1009


def index(x):
    return np.arange(len(x))[:, None]


REFERENCES = {
    mix: lambda x, y: np.copyto(y, (np.roll(x, -1, 1) * 3 + y + index(x)) % 1009),
    from_next_world: lambda x, y: np.copyto(y, np.roll(x, -1, 0) + 1),
    from_first_world: lambda x, y: np.copyto(y, (x[0] + x) % 1009),
    to_mirror_world: lambda x, y: np.copyto(y, x[::-1]),
    sum_worlds: lambda x, y: np.copyto(y[0], y[0] + (x % 3).sum(0)),
    sum_bodies: lambda x, y: np.copyto(y[:, 0], y[:, 0] + (x % 3).sum(1)),
    along_world: lambda x, y: np.copyto(y, (y + x[:, :1] * index(y.T).T) % 1009),
}
KERNELS = [mix] * 8 + [sum_bodies, along_world] * 3 + list(REFERENCES)


def draw_view(rng, worlds, bodies):
    """A function from a flat buffer, of Weft's or NumPy's, to a table in it."""
    size = worlds * bodies
    views = [
        lambda a: a[:size].reshape((worlds, bodies)),
        lambda a: a[bodies : bodies + size].reshape((worlds, bodies)),  # one world further
        lambda a: a[: 2 * size].reshape((worlds, 2 * bodies))[:, :bodies],
        lambda a: a[:size].reshape((worlds, bodies))[::-1],
        lambda a: a[:size].reshape((bodies, worlds)).transpose(),
    ]
    return views[rng.choice(len(views), p=[0.88, 0.06, 0.02, 0.02, 0.02])]


def draw_commands(rng, worlds, bodies):
    """Each is a function of the buffers and of the library that they belong to."""

    def draw():
        source, dest = rng.choice(5, 2, replace=False)
        shape = (worlds, bodies) if rng.random() < 0.85 else (worlds // 2, 2 * bodies)
        shape = shape if rng.random() < 0.9 else (shape[0], bodies // 2)
        read, written = draw_view(rng, *shape), draw_view(rng, *shape)
        kind, kernel, value = rng.random(), KERNELS[rng.integers(len(KERNELS))], int(rng.integers(9))

        def command(buffers, library):
            x, y = read(buffers[source]), written(buffers[dest])
            if kind < 0.1:
                part = y if kind < 0.05 else y[value : value + 1]
                part.fill(value) if library is np else part.fill_(value)
            elif kind < 0.2:
                np.copyto(y, x) if library is np else wp.copy(y, x)
            elif library is np:
                REFERENCES[kernel](x, y)
            else:
                wp.launch(kernel, shape[0] if kernel is along_world else shape, [x, y])

        return command

    return [draw() for _ in range(rng.integers(2, 25))]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_graph_gives_what_its_commands_give_one_by_one(real_device, seed):
    rng = np.random.default_rng(seed)
    worlds, bodies = int(rng.choice([40, 202, 3000])), int(rng.choice([2, 6, 40]))
    commands = draw_commands(rng, worlds, bodies)
    expected = list(rng.integers(0, 1000, (5, 2 * (worlds + 1) * bodies), np.int32))
    captured, eager = ([wp.array(values) for values in expected] for _ in range(2))
    with wp.ScopedCapture() as capture:
        for command in commands:
            command(captured, wp)
    for _ in range(2):
        wp.capture_launch(capture.graph)
        for command in commands:
            command(eager, wp)
            command(expected, np)
    for arrays in (captured, eager):
        np.testing.assert_array_equal([array.numpy() for array in arrays], expected)


def test_an_array_that_is_read_and_then_written_counts_as_written(cpu):
    expected = list(np.random.default_rng(0).integers(0, 1000, (3, 5000, 40), np.int32))
    arrays = [wp.array(values) for values in expected]
    with wp.ScopedCapture() as capture:
        for kernel, source, dest in [(mix, 0, 1), (mix, 1, 0), (from_next_world, 0, 2)]:
            wp.launch(kernel, (5000, 40), [arrays[source], arrays[dest]])
            REFERENCES[kernel](expected[source], expected[dest])
    wp.capture_launch(capture.graph)
    np.testing.assert_array_equal([array.numpy() for array in arrays], expected)


def test_text_comes_launch_by_launch_and_then_thread_by_thread(cpu, capfd):
    @wp.kernel
    def report(x: Table, launch: int):
        w, j = wp.tid()
        x[w, j] += 1
        if (w + j) % 500 == 0:
            wp.printf("%d %d %d %d\n", launch, w, j, x[w, j])

    x = wp.zeros((5000, 40), dtype=int)
    with wp.ScopedCapture() as capture:
        for launch in range(3):
            wp.launch(report, x.shape, [x, launch])
    wp.capture_launch(capture.graph)
    printing = [(launch, w, j) for launch, w, j in np.ndindex(3, *x.shape) if (w + j) % 500 == 0]
    assert capfd.readouterr().out == "".join(f"{n} {w} {j} {n + 1}\n" for n, w, j in printing)


def test_a_mesh_sees_the_points_that_an_earlier_launch_has_written(cpu):
    @wp.kernel
    def lift(points: wp.array[wp.vec3]):
        points[wp.tid()] += wp.vec3(0.0, 0.0, 1.0)

    @wp.kernel
    def look(mesh: wp.uint64, heights: wp.array[float]):
        heights[wp.tid()] = wp.mesh_get_point(mesh, wp.tid())[2]

    count = 90000
    points, heights = wp.zeros(count, dtype=wp.vec3), wp.zeros(count)
    mesh = wp.Mesh(points, wp.array(np.arange(count)[::-1].copy(), dtype=int))
    with wp.ScopedCapture() as capture:
        wp.launch(lift, count, [points])
        wp.launch(look, count, [mesh.id, heights])
    wp.capture_launch(capture.graph)
    assert (heights.numpy() == 1).all()
