"""How launches run: their options, recorded launches, and threads."""

import ctypes
import gc
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pytest

import weft as wp

COUNT = 200_000


@wp.kernel
def increment(a: wp.array[int], by: int, out: wp.array[int]):
    out[wp.tid()] = a[wp.tid()] + by


@pytest.mark.parametrize(
    "options", [{"block_dim": 1}, {"block_dim": 100}, {"max_blocks": 1}, {"block_dim": 1024, "max_blocks": 3}]
)
def test_grid_options_change_no_result(device, options):
    @wp.kernel
    def total(out: wp.array[int]):
        out[0] += wp.tid() % 3

    out = wp.zeros(1, dtype=int)
    wp.launch(total, 30_000, [out], **options)
    assert out.numpy()[0] == 30_000


def test_fusion_is_an_option(device):
    def residual(x: wp.array[float]):
        x[1] = x[0] * x[0] - x[1]

    results = []
    for fuse in (False, True):
        x = wp.array([1 + 2**-12, 1 + 2**-11], dtype=float)
        wp.launch(wp.kernel(residual, fuse_fp=fuse), 1, [x])
        results.append(x.numpy()[1])
    has_fma = "fma" in wp.kernel(residual).listing("ir", device.arch)
    assert results == [0, 2**-24 if has_fma else 0]


def test_recorded_launch(device):
    out = wp.zeros(4, dtype=int)
    command = wp.launch(increment, 2, [wp.full(4, 10), 1, out], record_cmd=True)
    gc.collect()
    assert not out.numpy().any()
    command.launch()
    command.set_dim(1)
    command.set_param_by_name("by", 5)
    command.launch()
    assert out.numpy().tolist() == [15, 11, 0, 0]

    with pytest.raises(RuntimeError, match="argument 'a'"):
        command.set_param_at_index(0, wp.zeros(4))
    command.set_params([wp.array(np.arange(8), dtype=int)[::2]])
    command.set_dim(4)
    command.launch()
    assert out.numpy().tolist() == [5, 7, 9, 11]


def test_generic_kernels(device):
    @wp.kernel
    def scale(a: wp.array[Any], by: Any):
        a[wp.tid()] = a[wp.tid()] * by

    ints, vectors = wp.full(3, 2), wp.ones(3, dtype=wp.vec2d)
    wp.launch(scale, 3, [ints, 5])
    wp.launch(scale, 3, [vectors, wp.float64(0.1)])
    wp.launch(wp.overload(scale, {"by": wp.float64, "a": wp.array[wp.vec2d]}), 2, [vectors, 2])
    assert ints.numpy().tolist() == [10] * 3 and vectors.numpy()[:, 0].tolist() == [0.2, 0.2, 0.1]
    with pytest.raises(TypeError, match=r"cannot take \(int32, float32\)"):
        wp.launch(scale, 3, [ints, 0.5])
    with pytest.raises(RuntimeError, match=r"argument 'a': expected array\[Any\], but found array2d"):
        wp.launch(scale, 3, [ints.reshape((3, 1)), 1])


def test_modules_load_ahead_and_read_names_again(device, load, tmp_path):
    module = load(f"""
        ANSWER = {hash(tmp_path) % 10**9}
        @wp.kernel(module="unique")
        def k(out: wp.array[int]):
            out[0] = ANSWER
        """)
    out, before = wp.zeros(1, dtype=int), wp.statistics()
    wp.force_load(device, [module.k.module])
    assert wp.statistics()["kernels_compiled"] > before["kernels_compiled"]
    wp.launch(module.k, 1, [out])
    assert wp.statistics()["cache_hits"] > before["cache_hits"] and out.numpy()[0] == module.ANSWER
    module.ANSWER = -1
    module.k.module.mark_modified()
    wp.launch(module.k, 1, [out])
    assert out.numpy()[0] == -1


def test_python_threads(device):
    @wp.kernel
    def triple(a: wp.array[int]):
        a[wp.tid()] *= wp.static(1 + 2)

    def work(start):
        a = wp.full(COUNT, start, device=device)
        for _ in range(5):
            wp.launch(triple, COUNT, [a], device=device)
        return set(a.numpy())

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(8))) == [{243 * start} for start in range(8)]


PROGRAM = """
import weft as wp
wp.set_device("cpu")
@wp.kernel
def k(bins: wp.array[int], out: wp.array[float]):
    i = wp.tid()
    out[i] = wp.sin(float(i)) * wp.exp(float(i % 7)) + wp.pow(1.5, float(i % 5))
    bins[i % 11] += i % 3
bins, out = wp.zeros(11, dtype=int), wp.zeros(500_001)
wp.launch(k, len(out), [bins, out])
print(bins, hash(tuple(out.numpy().tolist())))
"""


def test_threads_and_lanes_change_no_result(run_python):
    settings = [
        {"WEFT_NUM_THREADS": 1},
        {"WEFT_NUM_THREADS": 7},
        {"WEFT_CPU_LANES": 0},
        {"WEFT_CPU_AVX512": 0},
        {"WEFT_CPU_ORDERED": 1},
    ]
    assert len({run_python("-c", PROGRAM, **variables) for variables in settings}) == 1


@wp.struct
class Gain:
    factor: float
    values: wp.array[float]


@wp.kernel
def amplify(gain: Gain, shift: wp.transform, bias: float, out: wp.array[float]):
    out[wp.tid()] = gain.factor * gain.values[wp.tid()] + shift[6] + bias


def make_gain(factor, values):
    gain = Gain()
    gain.factor, gain.values = factor, wp.array(values, dtype=float, requires_grad=True)
    return gain


def test_a_launch_is_filled_in_any_order_and_checked_when_it_runs(device):
    command, out = wp.Launch(amplify, device), wp.zeros(2)
    command.set_dim(3)
    command.set_param_at_index(0, make_gain(2, [1, 2]))
    with pytest.raises(RuntimeError, match="index 2"):
        command.launch()
    command.set_dim(2)
    with pytest.raises(RuntimeError, match="it is None"):
        command.launch()
    command.set_param_by_name_from_ctype("out", out.__ctype__())
    command.launch()
    assert out.list() == [2, 4]
    command.set_param_at_index_from_ctype(2, ctypes.c_float(0.5))
    command.launch()
    assert out.list() == [2.5, 4.5]


def test_a_recorded_launch_follows_its_structs(device):
    gain, out = make_gain(2, [1, 2]), wp.zeros(2)
    command = wp.launch(amplify, 2, [gain, wp.transform_identity(), 0, out], record_cmd=True)
    gain.factor, gain.values = 3, wp.array([10, 20], dtype=float)
    command.launch()
    assert out.list() == [31, 61]


def test_a_recorded_adjoint_takes_other_gradients(device):
    gain, total = make_gain(2, [1, 2]), make_gain(0, [0, 0])
    command = wp.Launch(amplify, device, adjoint=True)
    with pytest.raises(RuntimeError, match="set the array before"):
        command.set_param_by_name("out", wp.ones(2), adjoint=True)
    command.set_params([gain, wp.transform(), 0, wp.zeros(2)])
    command.set_param_by_name("out", wp.array([5, 7], dtype=float), adjoint=True)
    command.set_param_at_index(0, total, adjoint=True)
    command.set_dim(2)
    command.launch()
    assert total.values.list() == [10, 14] and gain.values.grad.list() == [0, 0]
    with pytest.raises(RuntimeError, match="takes no adjoints"):
        wp.Launch(amplify, device).set_param_at_index(0, total, adjoint=True)


def test_a_tape_takes_a_launch_of_no_threads_and_refuses_one_that_cannot_run(device):
    tape, arguments = wp.Tape(), [make_gain(2, [1, 2]), wp.transform(), 0, wp.zeros(2)]
    tape.record_launch(amplify, 0, 0, arguments, [], device)
    with pytest.raises(RuntimeError, match="index 2"):
        tape.record_launch(amplify, 3, 0, arguments, [], device)
    assert len(tape.launches) == 1


@wp.kernel
def count_last(out: wp.array[int]):
    i, j = wp.tid()
    if i + j == 2147483647:
        out[0] += 1


def test_a_dimension_may_have_every_index_that_int32_holds(device):
    if device.is_cuda and os.environ.get("WEFT_DOUBLE_EMULATES"):
        pytest.skip("too large to emulate")
    for dim in [(1, 2**31), (2**31, 1)][: 2 if device.is_cuda else 1]:
        out = wp.zeros(1, int)
        wp.launch(count_last, dim, [out])
        assert out.list() == [1]
