"""Deterministic mode on a GPU: sums against exact ones, and slots against NumPy's scans."""

import math
import os

import numpy as np
import pytest
from conftest import has_nvrtc
from support import debug_log

import weft as wp

SHAPES_OF_LAUNCH = [{}, {"block_dim": 32}, {"block_dim": 77, "max_blocks": 3}, {"block_dim": 1024}]


def deterministic(function, **options):
    options["deterministic"] = wp.DeterministicMode.RUN_TO_RUN
    return wp.kernel(function, module="unique", module_options=options)


@pytest.fixture(params=["cuda:0"])
def cuda(request, gpu):
    with wp.ScopedDevice(request.param):
        yield


def threads_of(kernel, *arguments, **options):
    """Launches, and says how many threads the kernel has had."""
    with debug_log() as lines:
        wp.launch(kernel, *arguments, **options)
    if "for each world" in "".join(lines):
        return "worlds"
    return "one" if "one GPU thread" in "".join(lines) else "all"


def terms(rng, shape, dtype=np.float32, decades=6):
    return (rng.normal(size=shape) * 10.0 ** rng.uniform(-decades, decades, shape)).astype(dtype)


def assert_is_sum(found, start, places, x):
    """That `found` is `start` plus each row of `x` at its place, within the bound that the manual states."""
    dropped_bits = 72 if found.dtype == np.float64 else 47
    for index in np.ndindex(found.shape):
        own = x[(places == index[0], *index[1:])].astype(np.float64)
        exact = math.fsum([float(start[index]), *own])
        dropped = len(own) * np.abs(own).max(initial=0) * 2.0**-dropped_bits
        assert abs(float(found[index]) - exact) <= dropped + np.spacing(abs(found[index]))


# ---- Sums


def scatter_for(dtype, **options):
    @wp.func
    def add(sums: wp.array[dtype], place: int, amount: dtype):
        wp.atomic_add(sums, place, amount)

    def scatter(x: wp.array[dtype], places: wp.array[int], starts: wp.array[int], sums: wp.array[dtype]):
        for k in range(starts[wp.tid()], starts[wp.tid() + 1]):
            add(sums, places[k], x[k])

    return deterministic(scatter, **options)


scatters = {dtype: scatter_for(dtype) for dtype in (wp.float32, wp.float64, wp.float16, wp.vec3)}


def scatter_inputs(dtype, x, places, starts=None):
    starts = np.arange(len(x) + 1) if starts is None else starts
    return len(starts) - 1, [wp.array(x, dtype), wp.array(places, dtype=int), wp.array(starts, dtype=int)]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("dtype", "scalar", "shape", "decades"),
    [
        (wp.float32, np.float32, (), 36),
        (wp.float64, np.float64, (), 300),
        (wp.float16, np.float16, (), 1),
        (wp.vec3, np.float32, (3,), 36),
    ],
)
def test_random_sums_do_not_depend_on_order(cuda, dtype, scalar, shape, decades, seed):
    rng = np.random.default_rng(seed)
    count, place_count = 3000, [1, 3, 40, 500][seed]
    x = terms(rng, (count, *shape), scalar, min(decades, [300, 12, 2, 300][seed]))
    places, start = rng.integers(0, place_count, count), terms(rng, (place_count, *shape), scalar, 1)
    results = []
    for options in SHAPES_OF_LAUNCH:
        order = np.argsort(places) if len(results) == 1 else rng.permutation(count)
        starts = np.sort([0, count, *rng.integers(0, count, 700)]) if len(results) > 1 else None
        dim, inputs = scatter_inputs(dtype, x[order], places[order], starts)
        sums = wp.array(start, dtype)
        assert threads_of(scatters[dtype], dim, [*inputs, sums], **options) == "all"
        results.append(sums.numpy())
    assert len({result.tobytes() for result in results}) == 1
    assert_is_sum(results[0], start, places, x)


def test_threads_that_contend_for_a_few_sums(cuda):
    """Large terms are rare, so that they replace bins to which other threads are adding."""
    rng = np.random.default_rng(5)
    count = 20000 if "WEFT_DOUBLE_EMULATES" in os.environ else 1 << 20
    x = (rng.normal(size=count) * 2.0 ** (rng.geometric(0.5, count) * 9.0 - 120)).astype(np.float32)
    places, results = rng.integers(0, 7, count), []
    for _ in range(4):
        order, sums = rng.permutation(count), wp.zeros(7)
        dim, inputs = scatter_inputs(wp.float32, x[order], places[order])
        wp.launch(scatters[wp.float32], dim, [*inputs, sums])
        results.append(sums.numpy())
    assert len({result.tobytes() for result in results}) == 1
    assert_is_sum(results[0], np.zeros(7), places, x)


@pytest.mark.parametrize(("dtype", "scalar"), [(wp.float32, np.float32), (wp.float64, np.float64)])
def test_infinities_nan_and_the_ends_of_the_range(cuda, dtype, scalar):
    most, least, inf, nan = np.finfo(scalar).max, np.finfo(scalar).smallest_subnormal, np.inf, np.nan
    cases = [([1, inf, 2], inf), ([-inf, most, -inf], -inf), ([inf, -inf], nan), ([3, nan, inf], nan)]
    cases += [([-nan, 1], nan), ([most, most], inf), ([most, most, -most], most), ([-most], -most)]
    cases += [([least] * 3, 3 * least), ([2.0**40, 1, -(2.0**40)], 1), ([0.1], 0.1), ([0], 0), ([], 0)]
    places = [place for place, (own, _) in enumerate(cases) for _ in own]
    dim, inputs = scatter_inputs(dtype, np.array([x for own, _ in cases for x in own], scalar), places)
    sums = wp.zeros(len(cases), dtype)
    wp.launch(scatters[dtype], dim, [*inputs, sums])
    np.testing.assert_array_equal(sums.numpy(), np.array([total for _, total in cases], scalar))


def test_views_and_debug_mode_have_the_same_bits(cuda):
    rng = np.random.default_rng(6)
    x, places = terms(rng, 500), rng.integers(0, 5, 500)
    dim, inputs = scatter_inputs(wp.float32, x, places)
    dense, checked, base = wp.zeros(5), wp.zeros(5), wp.zeros(20)
    wp.launch(scatters[wp.float32], dim, [*inputs, dense])
    assert threads_of(scatters[wp.float32], dim, [*inputs, base[15:0:-3]]) == "all"
    wp.launch(scatter_for(wp.float32, mode="debug"), dim, [*inputs, checked])
    expected = np.zeros(20, np.float32)
    expected[15:0:-3] = dense.numpy()
    assert base.list() == expected.tolist() and checked.list() == dense.list()

    one = wp.zeros(1)
    repeated = wp.array(ptr=one.ptr, shape=5, strides=(0,), dtype=float)
    assert threads_of(scatters[wp.float32], dim, [*inputs, repeated]) == "all"
    assert_is_sum(one.numpy(), np.zeros(1), places * 0, x)


@deterministic
def add_twice(x: wp.array[float], places: wp.array[int], a: wp.array[float], b: wp.array[float]):
    i = wp.tid()
    a[places[i]] += x[i]
    b[places[i]] += x[i]


def test_arrays_that_overlap(cuda):
    rng = np.random.default_rng(7)
    x, places = rng.integers(-3, 4, 40).astype(np.float32), rng.integers(0, 6, 40)
    base, expected = wp.zeros(8), np.zeros(8)
    assert threads_of(add_twice, 40, [wp.array(x), wp.array(places, dtype=int), base[:6], base[2:]]) == "all"
    np.add.at(expected, [*places, *places + 2], [*x, *x])
    assert base.list() == expected.tolist()

    # Threads read what earlier ones have added.
    base, expected = wp.array(x), x.copy()
    assert (
        threads_of(add_twice, 20, [base[:20], wp.array(places, dtype=int), base[10:], wp.zeros(6)]) == "one"
    )
    for i in range(20):
        expected[10 + places[i]] += expected[i]
    assert base.list() == expected.tolist()


def test_a_few_threads_need_no_bins_for_a_large_array(cuda):
    a, b = wp.zeros(1 << 22), wp.zeros(3)
    assert threads_of(add_twice, 3, [wp.ones(3), wp.array([2, 0, 2], dtype=int), a, b]) == "one"
    assert a[:3].list() == b.list() == [1, 0, 2]


@deterministic
def statistics(x: wp.array[float], total: wp.array[float], top: wp.array[float], count: wp.array[int]):
    if x[wp.tid()] > 1e30:
        wp.printf("too large\n")
    total[0] += x[wp.tid()]
    wp.atomic_max(top, 0, x[wp.tid()])
    count[0] += 1


@pytest.mark.parametrize("repeat", [1, 3])
def test_one_address_and_updates_that_commute(cuda, repeat):
    x, outputs = terms(np.random.default_rng(8), 1001), [wp.zeros(1), wp.zeros(1), wp.zeros(1, dtype=int)]
    threads = threads_of(statistics, (1001, repeat), [wp.array(x), *outputs])
    assert threads == "all" or repeat > 1
    assert_is_sum(outputs[0].numpy(), np.zeros(1), np.zeros(1001 * repeat), np.tile(x, repeat))
    assert outputs[1].list() == [x.max()] and outputs[2].list() == [1001 * repeat]


@deterministic
def running(x: wp.array2d[float], total: wp.array[float]):
    w, j = wp.tid()
    if j > 0:
        x[w, j] = x[w, j] + x[w, j - 1]
    total[0] += x[w, j]


def test_threads_that_meet_in_stores_stay_in_order(cuda):
    values = terms(np.random.default_rng(14), (70, 40))
    x, total, expected = wp.array(values), wp.zeros(1), np.cumsum(values, 1)
    assert threads_of(running, x.shape, [x, total]) == "worlds"
    np.testing.assert_array_equal(x.numpy(), expected)
    assert_is_sum(total.numpy(), np.zeros(1), np.zeros(x.size), expected.ravel())


# ---- Derivatives and snippets


@wp.func_native("return x * 0.5f;", adj_snippet="adj_x += adj_ret * 0.5f;")
def halve(x: float) -> float: ...


@deterministic
def springs(
    x: wp.array[wp.vec2],
    ends: wp.array[wp.vec2i],
    slots: wp.array[int],
    f: wp.array[wp.vec2],
    out: wp.array[float],
):
    s = ends[wp.tid()]
    d = x[s[1]] - x[s[0]]
    f[s[0]] += d
    f[s[1]] -= d
    out[slots[wp.tid()]] = halve(d[0])


def test_adjoints_and_snippets_keep_their_threads(cuda):
    rng = np.random.default_rng(9)
    points, seeds, out_seeds = (
        terms(rng, (30, 2), decades=2),
        terms(rng, (30, 2), decades=2),
        terms(rng, 2000),
    )
    ends, results = rng.integers(0, 30, (2000, 2)), []
    for options in SHAPES_OF_LAUNCH:
        order = rng.permutation(2000)
        x, out = wp.array(points, wp.vec2, requires_grad=True), wp.zeros(2000, requires_grad=True)
        f = wp.zeros_like(x)
        with debug_log() as lines:
            with wp.Tape() as tape:
                inputs = [x, wp.array(ends[order], wp.vec2i), wp.array(order, dtype=int)]
                wp.launch(springs, 2000, [*inputs, f, out], **options)
            tape.backward(grads={f: wp.array(seeds, wp.vec2), out: wp.array(out_seeds)})
        assert "one GPU thread" not in "".join(lines)
        results.append(np.stack([f.numpy(), x.grad.numpy()]))
    assert len({result.tobytes() for result in results}) == 1
    d, pull = points[ends[:, 1]] - points[ends[:, 0]], seeds[ends[:, 0]] - seeds[ends[:, 1]]
    pull[:, 0] += out_seeds * np.float32(0.5)
    assert_is_sum(results[0][0], np.zeros((30, 2)), ends.T.ravel(), np.concatenate([d, -d]))
    expected = np.zeros((30, 2))
    np.add.at(expected, ends.T.ravel(), np.concatenate([-pull, pull]))
    np.testing.assert_allclose(results[0][1], expected, rtol=1e-5, atol=1e-6 * np.abs(expected).max())


@wp.func_native("return __shfl_xor_sync(~0u, x, 1);")
def from_neighbour(x: float) -> float: ...


@deterministic
def swapped(x: wp.array[float], places: wp.array[int], sums: wp.array[float]):
    sums[places[wp.tid()]] += from_neighbour(x[wp.tid()])


def test_a_snippet_may_use_its_warp(cuda):
    rng = np.random.default_rng(10)
    x, places, sums = terms(rng, 512), rng.integers(0, 4, 512), wp.zeros(4)
    wp.launch(swapped, 512, [wp.array(x), wp.array(places, dtype=int), sums])
    assert_is_sum(sums.numpy(), np.zeros(4), places, x[np.arange(512) ^ 1])
    shared = wp.array(x)
    with pytest.raises(NotImplementedError, match="overlaps another"):
        wp.launch(swapped, 512, [shared, wp.array(places, dtype=int), shared[8:]])
    assert shared.list() == x.tolist()


@deterministic
def weigh_rows(
    x: wp.array2d[float], weights: wp.array[float], rows: wp.array2d[float], sums: wp.array[float]
):
    row = wp.tile_map(wp.mul, wp.tile_load(x[wp.tid()], 40), wp.tile_load(weights, 40))
    wp.tile_store(rows[wp.tid()], row)
    wp.tile_atomic_add(sums, row)


def test_tiles_and_their_adjoints(cuda):
    rng = np.random.default_rng(11)
    values, weights, results = terms(rng, (50, 40)), terms(rng, 40), []
    for block_dim in (32, 64):
        x = wp.array(rng.permutation(values), requires_grad=True)
        w, rows, sums = (
            wp.array(weights, requires_grad=True),
            wp.zeros_like(x),
            wp.zeros(40, requires_grad=True),
        )
        with wp.Tape() as tape:
            wp.launch_tiled(weigh_rows, [50], [x, w, rows, sums], block_dim=block_dim)
        tape.backward(grads={sums: wp.ones(40), rows: wp.ones((50, 40))})
        results.append(np.stack([sums.numpy(), w.grad.numpy()]))
    assert results[0].tobytes() == results[1].tobytes()
    columns = np.tile(np.arange(40), 50)
    assert_is_sum(results[0][0], np.zeros(40), columns, (values * weights).ravel())
    assert_is_sum(results[0][1], np.zeros(40), columns, 2 * values.ravel())


def test_blocks_that_store_to_one_place_have_no_gradient(cuda):
    @deterministic
    def overwrite(x: wp.array2d[float], out: wp.array[float]):
        wp.tile_store(out, wp.tile_load(x[wp.tid()], 8))

    def gradient(block_count):
        x, out = wp.ones((block_count, 8), requires_grad=True), wp.zeros(8, requires_grad=True)
        with wp.Tape() as tape:
            wp.launch_tiled(overwrite, [block_count], [x, out], block_dim=32)
        tape.backward(grads={out: wp.ones(8)})
        return x.grad.list()

    assert np.ravel(gradient(1)).tolist() == [1] * 8
    with pytest.raises(NotImplementedError, match="store to one element"):
        gradient(2)


# ---- Counters


@wp.func
def reserve(count: wp.array[int], size: int):
    return wp.atomic_add(count, 1, size)


@deterministic
def compact(
    x: wp.array[float],
    trips: wp.array[int],
    count: wp.array[int],
    kept: wp.array[float],
    total: wp.array[float],
):
    i = wp.tid()
    for k in range(trips[i]):
        if x[i] > 0.0:
            kept[reserve(count, 1)] = x[i] + float(k)
            total[0] += x[i]


def compacted(x, trips):
    return [
        value + np.float32(k)
        for value, count in zip(x, trips, strict=True)
        if value > 0
        for k in range(count)
    ]


@pytest.mark.parametrize("count", [1, 1024, 1025, 40000])
def test_a_counter_hands_out_slots_in_the_order_of_the_threads(cuda, count):
    rng = np.random.default_rng(count)
    x, trips = terms(rng, count), rng.integers(0, 4, count)
    expected = compacted(x, trips)
    for options in SHAPES_OF_LAUNCH[1:3]:
        counter, kept, total = wp.array([-1, 5], dtype=int), wp.zeros(5 + len(expected)), wp.zeros(1)
        inputs = [wp.array(x), wp.array(trips, dtype=int)]
        assert threads_of(compact, count, [*inputs, counter, kept, total], **options) == "all"
        assert counter.list() == [-1, 5 + len(expected)] and kept.list()[5:] == expected
        added = np.repeat(x, trips * (x > 0))
        assert_is_sum(total.numpy(), np.zeros(1), np.zeros(len(added)), added)


@deterministic
def until_full(count: wp.array[int], slots: wp.array[int]):
    slots[wp.tid()] = wp.atomic_add(count, 0, 1)
    if slots[wp.tid()] % 3 == 0:
        slots[wp.tid()] = wp.atomic_add(count, 0, 1)


@deterministic
def by_marks(marks: wp.array[int], places: wp.array[int], count: wp.array[int], slots: wp.array[int]):
    marks[wp.tid()] = 2
    slots[wp.tid()] = wp.atomic_add(count, 0, marks[places[wp.tid()]])


def test_a_count_that_depends_on_the_launch_itself_is_made_in_order(cuda):
    count, slots = wp.zeros(1, dtype=int), wp.zeros(100, dtype=int)
    assert threads_of(until_full, 100, [count, slots]) == "one"
    assert slots.list() == [n for n in range(150) if n % 3]
    count.zero_()
    inputs = [wp.zeros(100, dtype=int), wp.array(np.arange(100), dtype=int)]
    assert threads_of(by_marks, 100, [*inputs, count, slots]) == "one"
    assert slots.list() == list(range(0, 200, 2))


@deterministic
def per_world(
    x: wp.array2d[float],
    counts: wp.array[int],
    slots: wp.array2d[int],
    sums: wp.array[float],
    total: wp.array[float],
):
    w, j = wp.tid()
    sums[w] += x[w, j]
    total[0] += x[w, j]
    if x[w, j] > 0.0:
        slots[w, j] = wp.atomic_add(counts, w, 1)


@pytest.mark.parametrize("options", SHAPES_OF_LAUNCH[1:3])
def test_each_world_has_a_thread_for_its_own_counter(cuda, options):
    x = terms(np.random.default_rng(12), (300, 9))
    counts, slots, sums, total = wp.zeros(300, int), wp.zeros(x.shape, int), wp.zeros(300), wp.zeros(1)
    assert threads_of(per_world, x.shape, [wp.array(x), counts, slots, sums, total], **options) == "worlds"
    np.testing.assert_array_equal(slots.numpy(), (np.cumsum(x > 0, 1) - 1) * (x > 0))
    np.testing.assert_array_equal(sums.numpy(), np.cumsum(x, 1)[:, -1])
    assert_is_sum(total.numpy(), np.zeros(1), np.zeros(x.size), x.ravel())


# ---- Graphs


def test_tapes_and_graphs_have_the_bits_of_a_plain_launch(cuda):
    rng = np.random.default_rng(13)
    values, trips = terms(rng, 1500), rng.integers(0, 3, 1500)
    x, again = wp.array(values, requires_grad=True), wp.ones(1, dtype=int)
    state = {
        "count": wp.zeros(2, dtype=int),
        "kept": wp.zeros(3000),
        "total": wp.zeros(1, requires_grad=True),
    }
    arguments = [x, wp.array(trips, dtype=int), *state.values()]

    def work():
        for array in state.values():
            array.zero_()
        wp.launch(compact, 1500, arguments)
        again.zero_()

    def on_tape():
        with wp.Tape():
            work()

    def captured(body):
        with wp.ScopedCapture() as capture:
            body()
        return capture.graph

    def bits_after(run):
        again.fill_(1)
        for array in state.values():
            array.fill_(7)
        run()
        return [array.numpy().tobytes() for array in state.values()]

    expected = bits_after(work)
    assert state["kept"].list()[: len(compacted(values, trips))] == compacted(values, trips)
    assert bits_after(on_tape) == expected
    for graph in (captured(lambda: (work(), work())), captured(lambda: wp.capture_while(again, work))):
        assert bits_after(lambda graph=graph: wp.capture_launch(graph)) == expected
        assert bits_after(lambda graph=graph: wp.capture_launch(graph)) == expected


def test_a_saved_graph_has_the_bits_of_a_plain_launch(cuda, tmp_path):
    rng = np.random.default_rng(15)
    values, trips = terms(rng, 1500), rng.integers(0, 3, 1500)
    state = {"count": wp.zeros(2, dtype=int), "kept": wp.zeros(3000), "total": wp.zeros(1)}
    arguments = [wp.array(values), wp.array(trips, dtype=int), *state.values()]
    with wp.ScopedCapture(apic=True) as capture:
        wp.launch(compact, 1500, arguments)
    wp.capture_save(capture.graph, tmp_path / "graph", state)
    loaded = wp.capture_load(tmp_path / "graph")
    wp.capture_launch(loaded)
    wp.launch(compact, 1500, arguments)
    for name, expected in state.items():
        found = wp.empty_like(expected)
        loaded.get_param(name, found)
        assert found.list() == expected.list() and any(expected.list())


# ---- Without a GPU


@pytest.mark.skipif(not has_nvrtc(), reason="needs NVRTC")
def test_each_kind_builds_with_all_its_threads():
    for kernel in (*scatters.values(), springs, swapped, compact, weigh_rows):
        kernel.build(90)
        assert "add_to_bins(CELLS" in kernel.listing("source", arch=90)
    assert "take_slots(counter_cells(CELLS" in compact.listing("source", arch=90)
    assert "add_to_bins(CELLS" in springs.listing("source", arch=90, adjoint=True)


@pytest.mark.skipif(not has_nvrtc(), reason="needs NVRTC")
def test_blocks_that_would_have_to_take_turns_are_refused():
    @deterministic
    def shuffled_slots(x: wp.array[float], sums: wp.array[float], seen: wp.array[float]):
        seen[wp.tid()] = wp.atomic_add(sums, 0, from_neighbour(x[wp.tid()]))

    @deterministic
    def meets_in_a_tile(x: wp.array[float], places: wp.array[int], sums: wp.array[float]):
        t = wp.tile_zeros(8, dtype=float, storage="shared")
        wp.tile_scatter_add(t, places[wp.tid()], x[wp.tid()], True)
        wp.tile_atomic_add(sums, t)

    with pytest.raises(NotImplementedError, match="one by one for 'sums'"):
        shuffled_slots.build(90)
    with pytest.raises(NotImplementedError, match="one element of a tile"):
        meets_in_a_tile.build(90)
