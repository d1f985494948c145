"""HashGrid against brute force."""

import gc
import itertools
from typing import Any

import numpy as np
import pytest

import weft as wp

EVERY_GROUP = 12345
VECTORS = {wp.float16: wp.vec3h, wp.float32: wp.vec3, wp.float64: wp.vec3d}


@wp.kernel
def visit(
    grid: wp.uint64, x: wp.array[Any], radius: Any, group: int, seen: wp.array2d[int], order: wp.array[int]
):
    i = wp.tid()
    order[i] = wp.hash_grid_point_id(grid, i)
    if group == EVERY_GROUP:
        for j in wp.hash_grid_query(grid, x[i], radius):
            seen[i, j] += 1
    else:
        query = wp.hash_grid_query(grid, x[i], radius, group)
        k = int(0)
        while wp.hash_grid_query_next(query, k):
            seen[i, k] += 1


def vectors(values, dtype=wp.float32, **options):
    return wp.array(
        np.asarray(values, wp.dtype_to_numpy(dtype)).reshape(-1, 3), dtype=VECTORS[dtype], **options
    )


def visited(grid, points, radius, group=EVERY_GROUP):
    seen, order = wp.zeros((len(points), len(points)), dtype=int), wp.zeros(len(points), dtype=int)
    wp.launch(
        visit, len(points), [grid.id, vectors(points, grid.dtype), grid.dtype(radius), group, seen, order]
    )
    return seen.numpy(), order.numpy()


def lattice(seed, count):
    return np.random.default_rng(seed).integers(-30, 20, (count, 3)) / 8


def check(grid, points, radius, group=EVERY_GROUP, members=True):
    """Each neighbour comes once, and no point comes twice."""
    seen, order = visited(grid, points, radius, group)
    with np.errstate(invalid="ignore"):
        is_near = np.all(np.abs(points[:, None] - points) <= radius, axis=2)
    assert np.all(seen <= members)
    assert np.all(seen >= (is_near & members))
    np.testing.assert_array_equal(np.sort(order), np.arange(len(points)))
    return seen, order


@pytest.mark.parametrize("dims", [(1, 1, 1), (2, 3, 5), (16, 16, 16), (37, 33, 35)])
@pytest.mark.parametrize(("width", "radius"), [(0.5, 0.5), (0.3, 1.0), (2.0, 0.25), (0.5, 0.0)])
def test_neighbours(device, dims, width, radius):
    grid = wp.HashGrid(*dims)
    for count in (200, 1, 500):
        points = lattice(count, count)
        grid.build(vectors(points), width)
        check(grid, points, radius)


@pytest.mark.parametrize("dtype", VECTORS)
def test_only_cells_in_reach_are_visited_and_points_are_in_cell_order(device, dtype):
    points, grid = lattice(1, 300), wp.HashGrid(8, 6, 32, dtype=dtype)
    points[0] = 2.0**-20, -(2.0**-24), 0
    grid.build(vectors(points, dtype), 0.5)
    seen, order = check(grid, points, 0.5)
    cells = np.floor(points * 2).astype(int)
    steps = (cells[1:, None] - cells + 1) % (8, 6, 32)
    np.testing.assert_array_equal(seen[1:], np.all(steps <= 2, axis=2))
    np.testing.assert_array_equal(order, np.lexsort((cells % (8, 6, 32)).T))


def test_float64_keeps_its_precision(device):
    points, grid = 2.0**20 + lattice(2, 200) / 64, wp.HashGrid(32, 32, 32, dtype=wp.float64)
    grid.build(vectors(points, wp.float64), 2.0**-7)
    assert check(grid, points, 2.0**-7)[0].mean() < 0.1


@pytest.mark.parametrize("dtype", [wp.float16, wp.float32])
def test_nan_and_distant_points_leave_the_rest_alone(device, dtype):
    points, grid = lattice(3, 200), wp.HashGrid(7, 8, 9, dtype=dtype)
    far = 2.0**15 if dtype is wp.float16 else 2.0**100
    points[:6] = np.array([np.nan, np.inf, -np.inf, far, far, -far])[:, None]
    grid.build(vectors(points, dtype), 0.5)
    check(grid, points, 0.5)
    assert visited(grid, points, np.inf)[0][6:].all()
    assert not visited(grid, points, -1.0)[0][6:].any()


def test_groups(device):
    points, grid = lattice(4, 400), wp.HashGrid(4, 5, 6)
    groups = np.random.default_rng(4).choice([-(2**31), -1, 0, 7, 2**31 - 1], 400).astype(np.int32)
    grid.build(vectors(points), 1.0, wp.array(groups))
    check(grid, points, 1.0)
    for group in [*np.unique(groups).tolist(), 5]:
        check(grid, points, 1.0, group, groups == group)
    grid.build(vectors(points), 1.0)
    check(grid, points, 1.0, 7)


def test_before_a_build_and_after_an_empty_one(device):
    points, grid = lattice(5, 20), wp.HashGrid(4, 4, 4)
    for _ in range(2):
        seen, order = visited(grid, points, 9.0)
        assert not seen.any()
        assert np.all(order == -1)
        grid.build(vectors(points), 1.0)
        grid.reserve(1000, with_groups=True)
        check(grid, points, 1.0)
        grid.build(vectors([]), 1.0)


def test_layouts_of_points(device):
    points, grid = lattice(6, 60), wp.HashGrid(8, 8, 8)
    table = vectors(points).reshape((6, 10))
    for given, values in [
        (vectors(points)[::-2], points[::-2]),
        (table, points),
        (table[:, :5], points.reshape(6, 10, 3)[:, :5].reshape(-1, 3)),
        (wp.indexedarray(vectors(points), [wp.array([9, 3, 50], dtype=int)]), points[[9, 3, 50]]),
    ]:
        grid.build(given, 0.5)
        check(grid, values, 0.5)


def test_a_graph_replays_its_build_whatever_came_between(device):
    grid, x = wp.HashGrid(8, 8, 8), vectors(lattice(0, 100))
    grid.build(vectors(lattice(9, 10)), 2.0)
    with wp.ScopedCapture() as capture:
        grid.build(x, 0.5)
    wp.array(np.full(10, 10**9, np.int32))  # would take the memory of the first build, if that were free
    check(grid, lattice(9, 10), 0.5)
    for seed in (1, 2):
        x.assign(vectors(lattice(seed, 100)))
        wp.capture_launch(capture.graph)
        check(grid, lattice(seed, 100), 0.5)
        grid.build(vectors(lattice(seed, 300 * seed)), 1.0)
        check(grid, lattice(seed, 300 * seed), 0.5)


@wp.func
def first_above(grid: wp.uint64, p: wp.vec3, least: int):
    for j in wp.hash_grid_query(grid, p, 0.5):
        if j > least:
            return j
    return -1


@wp.kernel
def jump(grid: wp.uint64, x: wp.array[wp.vec3], out: wp.array2d[int], sums: wp.array[wp.vec2]):
    i = wp.hash_grid_point_id(grid, wp.tid())
    for k in wp.hash_grid_query(grid, x[i], 0.5):
        wp.atomic_add(sums, k, wp.vec2(1.0, float(i)))
    query = wp.hash_grid_query(grid, x[i], 0.5)
    j = int(-1)
    digest = int(0)
    while wp.hash_grid_query_next(query, j):
        if j % 3 == 0:
            continue
        if j % 7 == i % 7:
            break
        digest = (digest * 31 + j) & 0xFFFF
    out[i, 0], out[i, 1] = digest, j
    while wp.hash_grid_query_next(query, j):  # goes on from the break
        digest = (digest * 31 + first_above(grid, x[j], i)) & 0xFFFF
    out[i, 2] = digest + int(wp.hash_grid_query_next(query, j))
    pairs = wp.hash_grid_query(grid, x[i], 0.5)
    total = int(0)
    while wp.hash_grid_query_next(pairs, j):
        total += j
        wp.hash_grid_query_next(pairs, j)
    out[i, 3] = total


@pytest.mark.parametrize("dims", [(3, 4, 5), (16, 16, 16)])
def test_loops_that_jump_resume_and_nest(device, dims):
    points, grid, out = lattice(10, 301) / 2, wp.HashGrid(*dims), wp.zeros((301, 4), dtype=int)
    grid.build(vectors(points), 0.5)
    sums = wp.zeros(301, dtype=wp.vec2)
    wp.launch(jump, 301, [grid.id, vectors(points), out, sums])
    cells = np.floor(points * 2).astype(int)
    steps = (cells - cells[:, None] + 1) % dims
    visits = [[j for j in np.lexsort(row.T).tolist() if row[j].max() <= 2] for row in steps]
    assert sums.numpy().tolist() == [[len(near), sum(near)] for near in visits]
    for i, row in enumerate(out.numpy()):
        rest, digest, j = iter(visits[i]), 0, -1
        for j in rest:
            if j % 3 and j % 7 == i % 7:
                break
            digest = (digest * 31 + j) & 0xFFFF if j % 3 else digest
        wanted = [digest, j]
        for j in rest:
            digest = (digest * 31 + next((k for k in visits[j] if k > i), -1)) & 0xFFFF
        assert row.tolist() == [*wanted, digest, sum(visits[i][::2])]


@wp.kernel
def repel(grid: wp.uint64, x: wp.array[wp.vec3], moved: wp.array[wp.vec3]):
    i = wp.hash_grid_point_id(grid, wp.tid())
    push = wp.vec3()
    for j in wp.hash_grid_query(grid, x[i], 1.0):
        push += (x[i] - x[j]) * wp.max(1.0 - wp.length_sq(x[i] - x[j]), 0.0) ** 2.0
    moved[i] = 1.25 * x[i] + push


def repel_reference(x, steps):
    for _ in range(steps):
        d = x[:, None] - x
        x = 1.25 * x + np.sum(d * np.maximum(1 - np.sum(d * d, axis=2, keepdims=True), 0) ** 2, axis=1)
    return x


def check_repel_gradient(gradient, start, weights, steps):
    nudges = 1e-6 * np.eye(start.size).reshape(-1, *start.shape)
    changes = [repel_reference(start + d, steps) - repel_reference(start - d, steps) for d in nudges]
    slopes = np.sum(weights * changes, axis=(1, 2)) / 2e-6
    np.testing.assert_allclose(gradient.numpy().ravel(), slopes, rtol=2e-3, atol=2e-3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("captured", [False, True])
def test_gradients_when_the_grid_is_rebuilt_between_steps(device, captured):
    rng = np.random.default_rng(7)
    start, weights = rng.uniform(-1.5, 1.5, (2, 40, 3))
    xs = [vectors(start, requires_grad=True) for _ in range(4)]
    grid, seed, crowd = wp.HashGrid(16, 16, 16), vectors(weights), vectors(lattice(7, 90))

    def run():
        with wp.Tape() as tape:
            for step in range(3):
                grid.build(xs[step], 1.0 + step / 4)
                wp.launch(repel, 40, [grid.id, xs[step], xs[step + 1]])
                grid.build(crowd[: 50 + 20 * step], 1.0)  # which replaces the grid's arrays
        tape.backward(grads={xs[3]: seed})

    if captured:
        with wp.ScopedCapture() as capture:
            run()
        wp.capture_launch(capture.graph)
    else:
        run()
    check_repel_gradient(xs[0].grad, start, weights, 3)
    check(grid, lattice(7, 90), 1.0)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("builds_first", [True, False])
def test_gradients_of_a_checkpointed_loop(device, builds_first):
    start, weights = np.random.default_rng(12).uniform(-1.5, 1.5, (2, 20, 3))
    x, grid = vectors(start, requires_grad=True), wp.HashGrid(16, 16, 16)
    moved = wp.zeros_like(x)
    grid.build(x, 1.0)

    def step(_):
        if builds_first:
            grid.build(x, 1.0)
        wp.launch(repel, len(x), [grid.id, x, moved])
        wp.copy(x, moved)
        if not builds_first:
            grid.build(x, 1.0)

    with wp.Tape() as tape:
        wp.checkpointed_loop(4, step, [x])
    tape.backward(grads={x: vectors(weights)})
    check_repel_gradient(x.grad, start, weights, 4)


def repel_on_tape(grid, xs):
    with wp.Tape() as tape:
        for x, moved in itertools.pairwise(xs):
            grid.build(x, 1.0)
            wp.launch(repel, len(x), [grid.id, x, moved])
    return tape


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("how", ["plain", "captured", "checkpointed"])
def test_the_memory_of_a_tape_follows_the_points(device, how):
    start, weights = np.random.default_rng(13).uniform(-1.5, 1.5, (2, 20, 3))
    xs = [vectors(start, requires_grad=True) for _ in range(5)]
    grid, grid_bytes = wp.HashGrid(40, 40, 40), 4 * 40**3

    def step(_):
        grid.build(xs[0], 1.0)
        wp.launch(repel, 20, [grid.id, xs[0], xs[1]])
        wp.copy(xs[0], xs[1])

    gc.collect()
    before = wp.statistics()["live_array_bytes"]
    if how == "captured":
        with wp.ScopedCapture() as capture:
            tape = repel_on_tape(grid, xs)
        wp.capture_launch(capture.graph)
    elif how == "checkpointed":
        with wp.Tape() as tape:
            wp.checkpointed_loop(4, step, [xs[0]], interval=2)
    else:
        tape = repel_on_tape(grid, xs)
    assert wp.statistics()["live_array_bytes"] - before < grid_bytes / 10
    if how != "checkpointed":
        change = tape.jvp({xs[0]: vectors(start)}, [xs[4]])[xs[4]]
        expected = (repel_reference(start * (1 + 1e-6), 4) - repel_reference(start * (1 - 1e-6), 4)) / 2e-6
        np.testing.assert_allclose(change.numpy(), expected, rtol=2e-3, atol=2e-3)
    tape.backward(grads={xs[0 if how == "checkpointed" else 4]: vectors(weights)})
    check_repel_gradient(xs[0].grad, start, weights, 4)


@pytest.mark.filterwarnings("error")
def test_a_graph_saves_a_grid_that_has_more_points_than_in_the_capture(device):
    start, weights = np.random.default_rng(14).uniform(-1.5, 1.5, (2, 40, 3))
    x, moved, few = vectors(start, requires_grad=True), vectors(start, requires_grad=True), lattice(7, 3)
    grid, seed, others = wp.HashGrid(16, 16, 16), vectors(weights), vectors(few)
    grid.reserve(40)
    grid.build(others, 1.0)
    with wp.ScopedCapture() as forward, wp.Tape() as tape:
        wp.launch(repel, 40, [grid.id, x, moved])
        grid.build(others, 1.0)
    with wp.ScopedCapture() as backward:
        tape.backward(grads={moved: seed})
    grid.build(x, 1.0)
    wp.capture_launch(forward.graph)
    crowd = lattice(7, 35)
    grid.build(vectors(crowd), 1.0)
    wp.capture_launch(backward.graph)
    check_repel_gradient(x.grad, start, weights, 1)
    check(grid, crowd, 1.0)


def test_mistakes(device):
    grid, points = wp.HashGrid(4, 4, 4), lattice(8, 10)
    x = vectors(points)
    grid.build(x, 1.0)
    for width in (0.0, -1.0, np.nan, np.inf):
        with pytest.raises(ValueError, match="cell size"):
            grid.build(x, width)
    with pytest.raises(TypeError, match="expected points of vec3f"):
        grid.build(vectors(points, wp.float64), 1.0)
    with pytest.raises(RuntimeError, match="expected 10 groups of int32"):
        grid.build(x, 1.0, wp.zeros(9, dtype=int))
    with pytest.raises(ValueError, match="found -1"):
        grid.reserve(-1)
    for dims in [(0, 4, 4), (4, -1, -1), (2000, 2000, 2000)]:
        with pytest.raises(RuntimeError, match="positive dimensions"):
            wp.HashGrid(*dims)
    with pytest.raises(TypeError, match="float16, float32 or float64"):
        wp.HashGrid(4, 4, 4, dtype=wp.vec3)
    check(grid, points, 1.0)


def test_lanes_compute_the_same_bits_as_scalar_code(cpu):
    x = vectors(np.random.default_rng(11).uniform(-2, 2, (1001, 3)))
    grid, dense, strided = wp.HashGrid(3, 8, 8), wp.zeros_like(x), wp.zeros(2002, dtype=wp.vec3)[::2]
    grid.build(x, 1.0)
    for moved in (dense, strided):
        wp.launch(repel, len(x), [grid.id, x, moved])
    np.testing.assert_array_equal(dense.numpy(), strided.numpy())
    np.testing.assert_allclose(dense.numpy(), repel_reference(x.numpy().astype(float), 1), atol=1e-4)


@pytest.mark.parametrize("dims", [(40, 30, 50), (3, 200, 2), (5, 5, 5)])
def test_a_build_leaves_nothing_of_the_one_before(device, dims):
    """A build on the CPU writes only the starts of cells that change."""
    random = np.random.default_rng(sum(dims))
    grid, points = wp.HashGrid(*dims), lattice(0, 60)
    for _ in range(40):
        count = random.integers(1, 60)
        points[random.random(60) < random.choice([0.05, 1])] += random.integers(-8, 9, 3) / 8
        grid.build(vectors(points[:count]), 0.5)
        fresh = wp.HashGrid(*dims)
        fresh.build(vectors(points[:count]), 0.5)
        np.testing.assert_array_equal(
            check(grid, points[:count], 0.5)[0], visited(fresh, points[:count], 0.5)[0]
        )


def test_a_grid_that_is_made_in_a_capture_can_be_built_before_the_graph_runs(device):
    points = lattice(1, 50)
    with wp.ScopedCapture() as capture:
        grid = wp.HashGrid(40, 30, 50)
    grid.build(vectors(points), 0.5)
    check(grid, points, 0.5)
    del capture
