"""What the lanes of a block do each for themselves, and what happens when they part."""

import numpy as np
import pytest
from support import central_differences
from tiles import check_derivatives, real

import weft as wp

RANDOM = np.random.default_rng(2)


@wp.kernel
def exchange(x: wp.array2d[real], out: wp.array2d[real]):
    block, lane = wp.tid()
    mine = x[block, lane]
    all_lanes = wp.tile(mine * mine)
    pairs = wp.tile(wp.vec2d(mine, wp.sin(mine)))
    last = wp.tile_from_thread(3, mine, wp.block_dim() - 1)
    neighbour = all_lanes[(lane + 1) % wp.block_dim()]
    out[block, lane] = neighbour + wp.tile_sum(all_lanes)[0] * wp.untile(pairs * real(2.0))[1] + last[2]


def test_lanes_exchange_values(lanes):
    check_derivatives(
        lambda x, out: wp.launch_tiled(exchange, 2, [x, out], block_dim=lanes),
        lambda x: np.roll(x * x, -1, 1) + (x * x).sum(1, keepdims=True) * 2 * np.sin(x) + x[:, -1:],
        RANDOM.uniform(-1, 1, (2, lanes)),
    )


@wp.kernel
def scatter(x: wp.array[real], out: wp.array2d[real]):
    _, lane = wp.tid()
    bins = wp.tile_zeros((3, 5), real, storage="shared")
    wp.tile_scatter_add(bins, 0, lane % 5, x[lane] * x[lane], lane % 3 != 1)
    wp.tile_scatter_masked(bins, 1, lane, x[lane] * bins[0, 0], lane < 5)
    bins[2, lane % 2] += x[lane] * bins[1, 0]
    wp.tile_store(out, bins)


def test_lanes_write_single_elements(lanes):
    def model(x):
        bins, lane = np.zeros((3, 5)), np.arange(lanes)
        np.add.at(bins[0], lane % 5, x * x * (lane % 3 != 1))
        bins[1, :lanes] = x[:5] * bins[0, 0]
        np.add.at(bins[2], lane % 2, x * bins[1, 0])
        return bins

    check_derivatives(
        lambda x, out: wp.launch_tiled(scatter, 1, [x, out], block_dim=lanes),
        model,
        RANDOM.uniform(-1, 1, lanes),
    )


@wp.kernel
def edges(x: wp.array2d[real], picks: wp.array[int], out: wp.array3d[real]):
    corner = wp.tile_load(x, (6, 7), (-2, 5))
    rows = wp.tile_load(picks, 4)
    wp.tile_store(out[0], corner * corner, (-1, 3))
    wp.tile_atomic_add(out[1], corner, (4, -2))
    picked = wp.tile_load_indexed(x, rows, (4, 9), axis=0)
    wp.tile_store_indexed(out[2], rows, picked * picked, offset=(0, 1), axis=0)
    wp.tile_atomic_add_indexed(out[3], rows, wp.tile_transpose(picked), axis=1)


def test_what_lies_outside_an_array_is_zero_and_is_not_written(lanes):
    picks = np.array([5, -1, 2, 70], dtype=np.int32)

    def model(x):
        out, corner = np.zeros((4, 8, 9)), np.zeros((6, 7))
        corner[2:, :4] = x[:4, 5:]
        out[0, :5, 3:] = corner[1:, :6] ** 2
        out[1, 4:, :5] = corner[:4, 2:]
        out[2, [5, 2], 1:] = x[[5, 2], :8] ** 2
        out[3][:, [5, 2]] = x[[5, 2], :8].T
        return out

    check_derivatives(
        lambda x, out: wp.launch_tiled(edges, 1, [x, wp.array(picks), out], block_dim=lanes),
        model,
        RANDOM.uniform(-1, 1, (8, 9)),
    )


@wp.kernel
def sum_of_survivors(x: wp.array[real], out: wp.array[real]):
    i = wp.tid()
    if i % 7 == 3:
        return
    out[i] = wp.tile_sum(wp.tile(x[i] * x[i]))[0] + wp.tile_max(wp.tile(x[i] - real(2.0)))[0]


def test_lanes_that_have_returned_or_are_missing_do_not_count(lanes):
    def model(x):
        out, i = np.zeros(len(x)), np.arange(len(x))
        for block in np.unique(i // lanes):
            present = (i // lanes == block) & (i % 7 != 3)
            out[present] = (x[present] ** 2).sum() + x[present].max(initial=-9) - 2
        return out

    check_derivatives(
        lambda x, out: wp.launch(sum_of_survivors, len(x), [x, out], block_dim=lanes),
        model,
        RANDOM.uniform(-1, 1, 137),
    )


@wp.kernel
def uneven_trips(x: wp.array[real], out: wp.array[real]):
    _, lane = wp.tid()
    total = real(0.0)
    for k in range(lane, len(x), wp.block_dim()):
        total += wp.tile_sum(wp.tile(x[k]))[0] * x[k]
    out[lane] = total


def test_lanes_that_leave_a_loop_early_do_not_hang_the_block(lanes):
    def model(x):
        rounds = np.pad(x, (0, -len(x) % lanes)).reshape(-1, lanes)
        return (rounds * rounds.sum(1, keepdims=True)).sum(0)

    check_derivatives(
        lambda x, out: wp.launch_tiled(uneven_trips, 1, [x, out], block_dim=lanes),
        model,
        RANDOM.uniform(-1, 1, 110),
    )


@wp.kernel
def stacks(out: wp.array2d[int]):
    _, lane = wp.tid()
    stack = wp.tile_stack(capacity=20, dtype=int)
    out[0, lane] = wp.tile_stack_push(stack, lane + 1, lane % 2 == 0)
    out[1, lane] = wp.tile_stack_count(stack)
    value, slot = wp.tile_stack_pop(stack)
    out[2, lane] = wp.where(slot >= 0, value, 0)
    wp.tile_stack_push(stack, 1, True)
    wp.tile_stack_clear(stack)
    out[3, lane] = wp.tile_stack_count(stack)


def test_a_stack_drops_what_overflows(lanes):
    out = wp.zeros((4, lanes), dtype=int)
    wp.launch_tiled(stacks, 1, [out], block_dim=lanes)
    slots, counts, popped, cleared = out.numpy()
    kept = np.flatnonzero(slots >= 0)
    assert sorted(slots[kept]) == list(range(min(20, (lanes + 1) // 2))) and not (kept % 2).any()
    assert (counts == len(kept)).all() and not cleared.any()
    assert sorted(popped[popped > 0]) == list(kept + 1)


@wp.kernel
def draw(reals: wp.array[float], integers: wp.array[int]):
    wp.tile_store(reals, wp.tile_randf(500, wp.rand_init(1), 2.0, 3.0))
    wp.tile_store(integers, wp.tile_randi(500, wp.rand_init(2), -2, 3))


def test_random_tiles(lanes):
    reals, integers = wp.zeros(500), wp.zeros(500, dtype=int)
    wp.launch_tiled(draw, 1, [reals, integers], block_dim=lanes)
    assert abs(np.sort(reals.numpy()) - np.linspace(2, 3, 500)).max() < 0.1
    assert set(integers.numpy()) == {-2, -1, 0, 1, 2}


@wp.func
def count_batch(batch: wp.tile[int], hits: wp.array[int]):
    item = wp.untile(batch)
    if item >= 0:
        hits[item] += 1


@wp.kernel
def query(tree: wp.uint64, mesh: wp.uint64, low: wp.vec3, high: wp.vec3, hits: wp.array2d[int]):
    boxes = wp.tile_bvh_query_aabb(tree, low, high)
    while wp.tile_query_valid(boxes):
        count_batch(wp.tile_bvh_query_next(boxes), hits[0])
    faces = wp.tile_mesh_query_aabb(mesh, low, high)
    while wp.tile_query_valid(faces):
        count_batch(wp.tile_mesh_query_aabb_next(faces), hits[1])
    along = wp.tile_bvh_query_ray(tree, low, wp.vec3(1.0, 0.0, 0.0))
    while wp.tile_query_valid(along):
        count_batch(wp.tile_bvh_query_next(along), hits[2])


def test_a_block_finds_each_item_once(lanes):
    corners = (RANDOM.uniform(0, 1, (300, 1, 3)) + RANDOM.uniform(0, 0.3, (300, 3, 3))).astype(np.float32)
    lows, highs, low, high = corners.min(1), corners.max(1), np.full(3, 0.4), np.full(3, 0.9)
    tree = wp.Bvh(wp.array(lows, dtype=wp.vec3), wp.array(highs, dtype=wp.vec3))
    mesh = wp.Mesh(wp.array(corners.reshape(-1, 3), dtype=wp.vec3), wp.array(np.arange(900), dtype=int))
    hits = wp.zeros((3, 300), dtype=int)
    wp.launch_tiled(query, 1, [tree.id, mesh.id, wp.vec3(low), wp.vec3(high), hits], block_dim=lanes)
    overlaps = ((lows <= high) & (highs >= low)).all(1)
    on_ray = (highs >= low).all(1) & (lows[:, 1:] <= low[1:]).all(1)
    np.testing.assert_array_equal(hits.numpy(), [overlaps, overlaps, on_ray])


@wp.func
def square_row(x: wp.array2d[real], out: wp.array2d[real], row: int):
    t = wp.tile_load(x[row], 7)
    wp.tile_store(out[row], t * t)


@wp.func_grad(square_row)
def square_row_adjoint(x: wp.array2d[real], out: wp.array2d[real], row: int):
    seed = wp.tile_load(wp.adjoint[out][row], 7)
    wp.tile_atomic_add(wp.adjoint[x][row], (seed * wp.tile_load(x[row], 7))[::-1] * real(5.0))


@wp.kernel
def square_rows(x: wp.array2d[real], out: wp.array2d[real]):
    row, lane = wp.tid()
    if lane % 3 == 1:
        return
    square_row(x, out, row)


def test_a_hand_written_gradient_may_use_tiles(lanes):
    values = RANDOM.uniform(-1, 1, (3, 7))
    x, out = wp.array(values, requires_grad=True), wp.zeros((3, 7), dtype=real, requires_grad=True)
    with wp.Tape() as tape:
        wp.launch_tiled(square_rows, 3, [x, out], block_dim=lanes)
    tape.backward(grads={out: wp.ones_like(out)})
    np.testing.assert_allclose(out.numpy(), values**2)
    np.testing.assert_allclose(x.grad.numpy(), 5 * values[:, ::-1])


@wp.func_native("return t.data(wp::tile_coord(row, 2)) + tile_extract(t, 0, 0);")
def peek(t: wp.tile[float, 4, 3], row: int) -> float: ...


@wp.func_native("WP_TILE_SYNC();")
def wait(): ...


@wp.kernel(enable_backward=False)
def with_snippets(passed: wp.array[float], out: wp.array[float]):
    _, lane = wp.tid()
    passed[lane] = peek(wp.tile_reshape(wp.tile_arange(1.0, 13.0), (4, 3)), lane % 4)
    wait()
    out[lane] = passed[wp.block_dim() - 1 - lane]


def test_snippets_read_tiles_and_wait(lanes):
    out = wp.zeros(lanes)
    wp.launch_tiled(with_snippets, 1, [wp.zeros(lanes), out], block_dim=lanes)
    np.testing.assert_array_equal(out.numpy(), (np.arange(lanes) % 4 * 3 + 4)[::-1])


@wp.kernel
def count_lanes(out: wp.array[int]):
    out[0] += wp.tile_sum(wp.tile(1))[0]


def test_a_block_on_the_cpu_has_one_lane_by_default(cpu, monkeypatch):
    out = wp.zeros(1, dtype=int)
    wp.launch_tiled(count_lanes, 3, [out], block_dim=64)
    assert out.numpy() == [3]
    with monkeypatch.context() as changes, wp.Tape() as tape:
        changes.setattr(wp.config, "enable_cpu_blocks", True)
        command = wp.launch_tiled(count_lanes, 1, [out], block_dim=4, record_cmd=True)
        wp.launch_tiled(count_lanes, 2, [out], block_dim=5)
    command.launch()
    assert out.numpy() == [3 + 2 * 25 + 16]
    assert (command.block_dim, tape.launches[0][1], tape.launches[0][6]) == (4, (2, 5), 5)


@pytest.mark.parametrize("block_dim", [-1, 1025])
def test_a_block_dim_out_of_range(device, block_dim):
    with pytest.raises((ValueError, RuntimeError), match=f"block_dim of at most 1024, but found {block_dim}"):
        wp.launch_tiled(count_lanes, 1, [wp.zeros(1, dtype=int)], block_dim=block_dim)


def test_debug_mode_notices_lanes_that_skip_a_tile_operation(device, monkeypatch):
    @wp.kernel(module="unique", module_options={"mode": "debug"})
    def parted(out: wp.array[float], limit: int):
        _, lane = wp.tid()
        if lane < limit:
            wp.tile_store(out, wp.tile_ones(4))

    monkeypatch.setattr(wp.config, "enable_cpu_blocks", True)
    out = wp.zeros(4)
    wp.launch_tiled(parted, 1, [out, 64], block_dim=64)
    assert out.numpy().all()
    with pytest.raises(RuntimeError, match=r"test_tile_lanes.py:\d+.*only some lanes"):
        wp.launch_tiled(parted, 1, [out, 40], block_dim=64)
        wp.synchronize()


@wp.func
def squared_product(scale: real, a: wp.array2d[real]):
    t = wp.tile_load(a, (3, 3))
    trips = int(0)
    while trips < 2:
        t = wp.tile_map(wp.sin, wp.tile_matmul(t, t) * scale)
        trips += 1
    return t


@wp.func
def weighted_total(weight: real, a: wp.array2d[real]):
    return weight * weight * wp.tile_sum(wp.tile_load(a, (3, 3)))[0]


@wp.kernel(enable_backward=False)
def take_gradients(a: wp.array2d[real], slopes: wp.array[wp.vec2d]):
    _, lane = wp.tid()
    shared, _a = wp.grad(squared_product)(real(0.5), a)
    own, _b = wp.grad(weighted_total)(real(lane), a)
    slopes[lane] = wp.vec2d(shared, own)


def test_the_gradient_of_a_function_with_tiles(lanes):
    a = RANDOM.uniform(-1, 1, (3, 3))
    slopes = wp.zeros(lanes, dtype=wp.vec2d)
    wp.launch_tiled(take_gradients, 1, [wp.array(a), slopes], block_dim=lanes)

    def model(scale):
        once = np.sin(a @ a * scale)
        return np.sin(once @ once * scale).sum()

    shared, own = slopes.numpy().T
    np.testing.assert_allclose(shared.sum(), central_differences(model, np.array([0.5]), 1e-6), rtol=1e-6)
    np.testing.assert_allclose(own, 2 * np.arange(lanes) * a.sum())


def test_the_gradient_by_arrays_alone_is_refused():
    @wp.func
    def total(a: wp.array[real]):
        return wp.tile_sum(wp.tile_load(a, 5))

    @wp.kernel
    def take(a: wp.array[real]):
        wp.grad(total)(a)

    with pytest.raises(NotImplementedError, match="no gradient by an array"):
        wp.launch_tiled(take, 1, [wp.zeros(5, dtype=real)], block_dim=32)


@wp.kernel
def views_by_one_name(x: wp.array2d[real], out: wp.array2d[real]):
    first, second = wp.tile_load(x, (4, 3)), wp.tile_zeros((4, 3), real)
    for i in range(x.shape[0]):
        if i > 0:
            row = first[i]
            row += first[i - 1]
        for j in range(i):
            row = second[j]
            if j == 1:
                continue
            row += first[i]
    wp.tile_store(out, second)


def test_one_name_for_views_of_several_tiles_in_a_loop(lanes):
    def model(x):
        sums = x.cumsum(0)
        return np.array([sums[1:].sum(0), np.zeros(3), sums[3], np.zeros(3)])

    check_derivatives(
        lambda x, out: wp.launch_tiled(views_by_one_name, 1, [x, out], block_dim=lanes),
        model,
        RANDOM.uniform(-1, 1, (4, 3)),
    )
