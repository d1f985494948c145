"""A graph on a GPU drops the order between commands that do not meet, and fuses copies and fills.

The random graphs here have many arrays, so that most commands are independent, and reach them in every way
that a command's facts might miss. The driver's double runs the nodes in the least helpful order.
"""

import os

import numpy as np
import pytest

import weft as wp

SEEDS = range(*map(int, os.environ.get("WEFT_TESTS_GRAPH_SEEDS", "0:40").split(":")))
Row = wp.array[int]


@wp.struct
class Holder:
    row: Row


@wp.func_native("y[i] = (int)(y[i] + 5u * x[i]) % 1009;")
def mix_natively(x: Row, y: Row, i: int): ...


@wp.func_native("((int *)address)[i] = value;")
def store_natively(address: wp.uint64, i: int, value: int): ...


@wp.kernel
def mix(x: Row, y: Row):
    i = wp.tid()
    y[i] = (y[i] + 5 * x[i]) % 1009


@wp.kernel
def mix_in_snippet(x: Row, y: Row):
    mix_natively(x, y, wp.tid())


@wp.kernel
def mix_from_held(x: wp.array[Holder], y: Row):
    i = wp.tid()
    y[i] = (y[i] + 5 * x[0].row[i]) % 1009


@wp.kernel
def mix_into_held(x: Row, y: wp.array[Holder]):
    i = wp.tid()
    y[0].row[i] = (y[0].row[i] + 5 * x[i]) % 1009


@wp.kernel
def copy_to_address(x: Row, address: wp.uint64):
    store_natively(address, wp.tid(), x[wp.tid()])


@wp.kernel
def add_to_first(x: Row, y: Row):
    wp.atomic_add(y, 0, x[wp.tid()] % 3)


def held(row):
    holder = Holder()
    holder.row = row
    return wp.array([holder], dtype=Holder)


def mixed(x, y):
    y[:] = np.fmod(y + 5 * x, 1009)


def launcher(kernel, *arguments, length):
    return lambda: wp.launch(kernel, length, arguments)


def draw_command(rng, arrays, expected, length):
    """Gives the work on the arrays, and the same on the expected values."""
    source, dest = rng.choice(len(arrays), 2, replace=False)
    starts, steps = rng.choice([0, 0, 1, 4, length], 2), rng.choice([1] * 8 + [-1], 2)
    x, y, a, b = (
        rows[number][start : start + length][::step]
        for rows in (arrays, expected)
        for number, start, step in zip((source, dest), starts.tolist(), steps.tolist(), strict=True)
    )
    value = int(rng.choice([0, 0, 7, 257]))
    common = [
        (launcher(mix, x, y, length=length), lambda: mixed(a, b)),
        (lambda: y.fill_(value), lambda: b.fill(value)),
        (lambda: wp.copy(y, x), lambda: np.copyto(b, a)),
    ]
    rare = [
        (launcher(mix_from_held, held(x), y, length=length), lambda: mixed(a, b)),
        (launcher(mix_into_held, x, held(y), length=length), lambda: mixed(a, b)),
        (
            launcher(add_to_first, x, y, length=length),
            lambda: np.add(b[:1], np.fmod(a, 3).sum(dtype=np.int32), out=b[:1]),
        ),
    ]
    if (steps == 1).all():
        rare.append((launcher(mix_in_snippet, x, y, length=length), lambda: mixed(a, b)))
        rare.append((launcher(copy_to_address, x, y.ptr, length=length), lambda: np.copyto(b, a)))
        rare.append((lambda: wp.utils.array_scan(x, y), lambda: np.copyto(b, np.cumsum(a, dtype=np.int32))))
    choices = common if rng.random() < 0.85 else rare
    return choices[rng.integers(len(choices))]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_graph_keeps_the_order_that_shows(gpu, seed):
    rng = np.random.default_rng(seed)
    length = int(rng.choice([5, 64] if os.environ.get("WEFT_DOUBLE_EMULATES") else [5, 64, 4000, 400000]))
    expected = list(rng.integers(0, 1000, (rng.choice([4, 12, 40]), 2 * length), np.int32))
    with wp.ScopedDevice(gpu):
        arrays, flag, side = [wp.array(row) for row in expected], wp.ones(1, dtype=int), wp.Stream()
        stretches = [
            [draw_command(rng, arrays, expected, length) for _ in range(rng.choice([1, 3, 20, 150]))]
            for _ in range(4)
        ]
        with wp.ScopedCapture() as capture:
            for commands, place in zip(stretches, rng.integers(3, size=4), strict=True):

                def run(commands=commands):
                    for work, _ in commands:
                        work()

                if place == 0:
                    run()
                elif place == 1:
                    wp.capture_if(flag, run)
                else:
                    with wp.ScopedStream(side, sync_enter=True, sync_exit=True):
                        run()
        for _ in range(2):
            wp.capture_launch(capture.graph)
            for commands in stretches:
                for _, reference in commands:
                    reference()
        np.testing.assert_array_equal([array.numpy() for array in arrays], expected)


def test_a_fork_comes_after_all_that_was_before_it(gpu):
    with wp.ScopedDevice(gpu):
        a, b, c, d = (wp.ones(1000, dtype=int) for _ in range(4))
        side = wp.Stream()
        with wp.ScopedCapture() as capture:
            wp.launch(mix, 1000, [d, a])
            wp.launch(mix, 1000, [d, b])
            side.wait_stream(wp.get_stream())
            wp.launch(mix, 1000, [d, b])
            wp.launch(mix, 1000, [a, c], stream=side)
        wp.capture_launch(capture.graph)
        assert [set(array.numpy()) for array in (a, b, c)] == [{6}, {11}, {31}]


def test_a_mesh_is_read_after_a_launch_has_written_its_points(gpu):
    @wp.kernel
    def lift(points: wp.array[wp.vec3]):
        points[wp.tid()] += wp.vec3(0.0, 0.0, 1.0)

    @wp.kernel
    def lift_mesh(mesh: wp.uint64):
        wp.mesh_get(mesh).points[wp.tid()] += wp.vec3(0.0, 0.0, 2.0)

    @wp.kernel
    def look(mesh: wp.uint64, heights: wp.array[float]):
        heights[wp.tid()] = wp.mesh_get_point(mesh, wp.tid())[2]

    with wp.ScopedDevice(gpu):
        points, heights = wp.zeros(30, dtype=wp.vec3), wp.zeros((2, 30))
        mesh = wp.Mesh(points, wp.array(np.arange(30), dtype=int))
        with wp.ScopedCapture() as capture:
            wp.launch(lift, 30, [points])
            wp.launch(look, 30, [mesh.id, heights[0]])
            wp.launch(lift_mesh, 30, [mesh.id])
            wp.launch(look, 30, [mesh.id, heights[1]])
        wp.capture_launch(capture.graph)
        np.testing.assert_array_equal(heights.numpy(), [[1] * 30, [3] * 30])


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        (wp.uint8, 7),
        (wp.int16, 258),
        (wp.vec3ub, (1, 2, 3)),
        (wp.vec3, 1.5),
        (wp.vec2, (1, 2)),
        (wp.float64, 0.1),
    ],
)
def test_fused_fills_and_copies_keep_to_their_bytes(gpu, dtype, value):
    with wp.ScopedDevice(gpu):
        filled, copied = wp.zeros((6, 5000), dtype=dtype), wp.zeros((6, 5000), dtype=dtype)
        parts = [slice(0, 4096), slice(1, 4097), slice(4, 8), slice(3, 4), slice(0, 4999), slice(2, 1500)]
        expected = filled.numpy()
        with wp.ScopedCapture() as capture:
            for row, part in enumerate(parts):
                filled[row][part].fill_(dtype(value) if np.isscalar(value) else dtype(*value))
                expected[row, part] = value
            for row, part in enumerate(parts):
                wp.copy(copied[row][part], filled[row][part])
        wp.capture_launch(capture.graph)
        np.testing.assert_array_equal([filled.numpy(), copied.numpy()], [expected, expected])


@pytest.mark.parametrize(("optimizes", "edge_count"), [("1", 2), ("0", 3)])
def test_only_the_needed_edges_are_left(gpu, tmp_path, monkeypatch, optimizes, edge_count):
    monkeypatch.setenv("WEFT_OPTIMIZE_GRAPHS", optimizes)
    with wp.ScopedDevice(gpu):
        a, b, c = (wp.ones(1000, dtype=int) for _ in range(3))
        with wp.ScopedCapture() as capture:
            a.zero_()
            b.zero_()
            wp.launch(mix, len(a), [c, a])
            wp.launch(mix, len(a), [c, b])
        wp.capture_debug_dot_print(capture.graph, str(tmp_path / "graph.dot"))
    assert (tmp_path / "graph.dot").read_text().count(" -> ") == edge_count


@pytest.mark.parametrize("block_dim", [32, 100, 256])
@pytest.mark.parametrize("step", [1, -3])
def test_threads_that_draw_together_get_a_slot_each(gpu, block_dim, step):
    @wp.kernel
    def draw(wanted: Row, step: int, counts: Row, slots: wp.array2d[int]):
        i = wp.tid()
        for k in range(wanted[i]):
            if (i + k) % 3 == 0:
                slots[i, k] = wp.atomic_add(counts, 0, step)
            else:
                slots[i, k] = wp.atomic_add(counts, 0, step) + 0 * wp.atomic_add(counts, 1, 1)

    count = 3000 if os.environ.get("WEFT_DOUBLE_EMULATES") else 2000000
    wanted = np.random.default_rng(0).choice([0, 0, 0, 1, 4], count).astype(np.int32)
    with wp.ScopedDevice(gpu):
        counts, slots = wp.zeros(2, dtype=int), wp.zeros((count, 4), dtype=int)
        wp.launch(
            draw,
            count,
            [wp.array(wanted), step, counts, slots],
            block_dim=block_dim,
            max_blocks=count // 1500,
        )
    is_drawn = np.arange(4) < wanted[:, None]
    np.testing.assert_array_equal(np.sort(slots.numpy()[is_drawn] // step), np.arange(wanted.sum()))
    assert (np.diff(slots.numpy() // step)[is_drawn[:, 1:]] > 0).all()
    second = is_drawn & ((np.arange(count)[:, None] + np.arange(4)) % 3 != 0)
    assert counts.numpy().tolist() == [step * wanted.sum(), second.sum()]
