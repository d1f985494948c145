"""Deterministic mode, against sums that NumPy makes in ascending order."""

import numpy as np
import pytest
from conftest import has_nvrtc
from support import debug_log

import weft as wp

RUN_TO_RUN = {"deterministic": wp.DeterministicMode.RUN_TO_RUN}


@wp.kernel(module="unique", module_options=RUN_TO_RUN)
def scatter(x: wp.array[float], bins: wp.array[int], sums: wp.array[float], slots: wp.array[int]):
    i = wp.tid()
    sums[bins[i]] += x[i]
    slots[i + 1] = wp.atomic_add(slots, 0, 1)


@wp.kernel(module="unique", module_options=RUN_TO_RUN)
def gather(x: wp.array[float], bins: wp.array[int], out: wp.array[float]):
    out[wp.tid()] = x[bins[wp.tid()]]


def sample(count=60000):
    rng = np.random.default_rng(1)
    x = (rng.normal(size=count) * 10.0 ** rng.uniform(-3, 3, count)).astype(np.float32)
    return x, rng.integers(0, 3, count, np.int32)


def test_sums_and_slots_follow_the_thread_index(device):
    x, bins = sample()
    sums, slots = wp.zeros(3), wp.zeros(len(x) + 1, int)
    wp.launch(scatter, len(x), [wp.array(x), wp.array(bins), sums, slots])
    assert sums.list() == [np.cumsum(x[bins == b])[-1] for b in range(3)]
    assert slots.list() == [len(x), *range(len(x))]


def test_a_gradient_that_scatters_has_a_fixed_order(cpu):
    seeds, bins = sample()
    x, out = wp.zeros(3, requires_grad=True), wp.zeros(len(bins), requires_grad=True)
    with wp.Tape() as tape:
        wp.launch(gather, len(bins), [x, wp.array(bins), out])
    tape.backward(grads={out: wp.array(seeds)})
    assert x.grad.list() == [np.cumsum(seeds[bins == b][::-1])[-1] for b in range(3)]


@wp.func
def splat(grid: wp.array[wp.vec2], cell: int, amount: float):
    wp.atomic_add(grid, cell, wp.vec2(amount, -amount))


# Each thread adds x to its bin, and then 2 x to bin 0 if its own is not that.
def in_lanes(
    x: wp.array2d[float], bins: wp.array2d[int], grid: wp.array[wp.vec2], count: wp.array[int], n: int
):
    i, j = wp.tid()
    splat(grid, bins[i, j], x[i, j])
    if bins[i, j] != 0:
        splat(grid, 0, 2.0 * x[i, j])
        count[0] += 1


def in_a_loop(
    x: wp.array2d[float], bins: wp.array2d[int], grid: wp.array[wp.vec2], count: wp.array[int], n: int
):
    i, j = wp.tid()
    for k in range(wp.where(bins[i, j] != 0, n, 1)):
        splat(grid, bins[i, j] * (1 - k), float(k + 1) * x[i, j])
        count[0] += k


def keeps_its_threads(kernel, *arguments):
    with debug_log() as lines:
        wp.launch(kernel, *arguments)
    return "in order, in 1 world" not in "".join(lines)


@pytest.mark.parametrize("body", [in_lanes, in_a_loop])
@pytest.mark.parametrize("shape", [(1, 200003), (66667, 3), (401, 499)])
def test_threads_run_side_by_side_and_add_up_in_their_order(cpu, body, shape):
    x, bins = sample(shape[0] * shape[1])
    grid, count = wp.zeros(3, dtype=wp.vec2), wp.zeros(1, dtype=int)
    inputs = [wp.array(x.reshape(shape)), wp.array(bins.reshape(shape))]
    assert keeps_its_threads(wp.kernel(body, **RUN_TO_RUN), shape, [*inputs, grid, count, 2])
    sums = [np.cumsum(np.where(bins == 0, x, 2 * x))[-1], *(np.cumsum(x[bins == b])[-1] for b in (1, 2))]
    np.testing.assert_array_equal(grid.numpy(), np.outer(sums, [1, -1]))
    assert count.list() == [np.count_nonzero(bins)]


def test_one_thread_may_have_more_sums_than_a_buffer_holds(cpu):
    @wp.kernel(module="unique", module_options=RUN_TO_RUN)
    def add_row(x: wp.array2d[float], bins: wp.array2d[int], sums: wp.array[float]):
        for j in range(x.shape[1]):
            sums[bins[wp.tid(), j]] += x[wp.tid(), j]

    (x, bins), sums = sample(9 * 50000), wp.zeros(3)
    wp.launch(add_row, 9, [wp.array(x.reshape(9, -1)), wp.array(bins.reshape(9, -1)), sums])
    assert sums.list() == [np.cumsum(x[bins == b])[-1] for b in range(3)]


@pytest.mark.parametrize("columns", [1, 3, 500])
def test_an_adjoint_adds_up_from_the_last_thread_to_the_first(cpu, columns):
    @wp.kernel(module="unique", module_options=RUN_TO_RUN)
    def pick(x: wp.array[float], bins: wp.array2d[int], out: wp.array2d[float]):
        i, j = wp.tid()
        out[i, j] = x[bins[i, j]]

    @wp.kernel(module="unique", module_options=RUN_TO_RUN)
    def pick_in_a_loop(x: wp.array[float], bins: wp.array2d[int], out: wp.array2d[float]):
        for j in range(bins.shape[1]):
            out[wp.tid(), j] = x[bins[wp.tid(), j]]

    seeds, bins = sample(150000)
    shape = (len(bins) // columns, columns)
    for kernel, dim in [(pick, shape), (pick_in_a_loop, shape[0])]:
        x, out = wp.zeros(3, requires_grad=True), wp.zeros(shape, requires_grad=True)
        with wp.Tape() as tape:
            wp.launch(kernel, dim, [x, wp.array(bins.reshape(shape)), out])
        tape.backward(grads={out: wp.array(seeds.reshape(shape))})
        assert x.grad.list() == [np.cumsum(seeds[bins == b][::-1])[-1] for b in range(3)]


def test_worlds_with_sums_and_counters_of_their_own_keep_their_threads(cpu):
    @wp.kernel(module="unique", module_options=RUN_TO_RUN)
    def per_world(x: wp.array2d[float], sums: wp.array[float], counts: wp.array[int], slots: wp.array2d[int]):
        w, j = wp.tid()
        sums[w] += x[w, j]
        if x[w, j] > 0.0:
            slots[w, j] = wp.atomic_add(counts, w, 1)

    x = sample()[0].reshape(600, 100)
    sums, counts, slots = wp.zeros(600), wp.zeros(600, dtype=int), wp.zeros(x.shape, dtype=int)
    assert keeps_its_threads(per_world, x.shape, [wp.array(x), sums, counts, slots])
    np.testing.assert_array_equal(sums.numpy(), np.cumsum(x, 1)[:, -1])
    np.testing.assert_array_equal(slots.numpy(), (np.cumsum(x > 0, 1) - 1) * (x > 0))


@pytest.mark.parametrize("worlds", [2, 3, 50])
def test_a_world_adds_to_what_is_there_on_any_thread(cpu, worlds):
    @wp.kernel(module="unique", module_options=RUN_TO_RUN)
    def per_world(x: wp.array2d[float], bins: wp.array2d[int], sums: wp.array2d[float]):
        w, j = wp.tid()
        sums[w, bins[w, j]] += x[w, j]

    x, bins = (values.reshape(worlds, -1) for values in sample(600000))
    sums, inputs = wp.zeros((worlds, 3)), [wp.array(x), wp.array(bins)]
    for _ in range(3):
        wp.launch(per_world, x.shape, [*inputs, sums])
    expected = [[np.cumsum(np.tile(x[w, bins[w] == b], 3))[-1] for b in range(3)] for w in range(worlds)]
    np.testing.assert_array_equal(sums.numpy(), expected)


SPRINGS = """
import numpy as np, weft as wp
@wp.func_native("return x * 0.5f;", adj_snippet="adj_x += adj_ret * 0.5f;")
def half(x: float) -> float: ...
@wp.func
def itself(x: float): return x
rng = np.random.default_rng(0)
points, ends = rng.normal(size=(300, 3)), wp.array(rng.integers(0, 300, (100003, 2)), dtype=wp.vec2i)
for scale in (itself, half):
    @wp.kernel(module="unique", deterministic=wp.DeterministicMode.RUN_TO_RUN)
    def forces(x: wp.array[wp.vec3], ends: wp.array[wp.vec2i], f: wp.array[wp.vec3]):
        s = ends[wp.tid()]
        pull = (x[s[1]] - x[s[0]]) * scale(wp.sin(x[s[0]][0]))
        f[s[0]] += pull
        f[s[1]] -= pull
    x = wp.array(points, dtype=wp.vec3, requires_grad=True)
    f = wp.zeros_like(x)
    with wp.Tape() as tape:
        wp.launch(forces, len(ends), [x, ends, f])
    tape.backward(grads={f: wp.array(points, dtype=wp.vec3)})
    print(f.numpy().tobytes().hex(), x.grad.numpy().tobytes().hex())
"""


def test_the_bits_are_the_same_for_any_number_of_threads_and_lanes(run_python, tmp_path):
    (tmp_path / "springs.py").write_text("import weft as wp; wp.set_device('cpu')" + SPRINGS)
    settings = [{"WEFT_CPU_ORDERED": 1}, {"WEFT_CPU_LANES": 0}, {"WEFT_CPU_AVX512": 0}]
    settings += [{"WEFT_NUM_THREADS": count} for count in (1, 2, 7)]
    assert len({run_python("springs.py", **variables) for variables in settings}) == 1


@pytest.mark.skipif(not has_nvrtc(), reason="needs NVRTC")
def test_only_kernels_whose_order_shows_lose_their_threads():
    def histogram(bins: wp.array[int], counts: wp.array[int]):
        counts[bins[wp.tid()]] += 1

    def is_parallel(kernel, **form):
        return "blockIdx.x * blockDim.x" in kernel.listing("source", arch=90, **form)

    assert is_parallel(gather) and is_parallel(wp.kernel(histogram, **RUN_TO_RUN))
    assert is_parallel(gather, adjoint=True) and not is_parallel(scatter)


def test_a_module_takes_the_setting_when_it_is_made(monkeypatch):
    before = wp.get_module("before determinism")
    monkeypatch.setattr(wp.config, "deterministic", wp.DeterministicMode.GPU_TO_GPU)
    assert wp.get_module_options("after determinism")["deterministic"] == wp.DeterministicMode.GPU_TO_GPU
    assert before.options["deterministic"] == wp.DeterministicMode.NOT_GUARANTEED
    with pytest.raises(ValueError, match="expected a DeterministicMode"):
        wp.config.deterministic = "yes"
    with pytest.raises(TypeError, match="expected an integer"):
        wp.set_module_options({"deterministic_max_records": 1.5}, before)
