"""Deterministic mode, against sums that NumPy makes in ascending order."""

import numpy as np
import pytest
from conftest import has_nvrtc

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


def test_a_gradient_that_scatters_has_a_fixed_order(device):
    seeds, bins = sample()
    x, out = wp.zeros(3, requires_grad=True), wp.zeros(len(bins), requires_grad=True)
    with wp.Tape() as tape:
        wp.launch(gather, len(bins), [x, wp.array(bins), out])
    tape.backward(grads={out: wp.array(seeds)})
    step = 1 if device.is_cuda else -1
    assert x.grad.list() == [np.cumsum(seeds[bins == b][::step])[-1] for b in range(3)]


@pytest.mark.skipif(not has_nvrtc(), reason="needs NVRTC")
def test_only_kernels_whose_order_shows_lose_their_threads():
    def histogram(bins: wp.array[int], counts: wp.array[int]):
        counts[bins[wp.tid()]] += 1

    def is_parallel(kernel, **form):
        return "blockIdx.x * blockDim.x" in kernel.listing("source", arch=90, **form)

    assert is_parallel(gather) and is_parallel(wp.kernel(histogram, **RUN_TO_RUN))
    assert not is_parallel(scatter) and not is_parallel(gather, adjoint=True)


def test_a_module_takes_the_setting_when_it_is_made(monkeypatch):
    before = wp.get_module("before determinism")
    monkeypatch.setattr(wp.config, "deterministic", wp.DeterministicMode.GPU_TO_GPU)
    assert wp.get_module_options("after determinism")["deterministic"] == wp.DeterministicMode.GPU_TO_GPU
    assert before.options["deterministic"] == wp.DeterministicMode.NOT_GUARANTEED
    with pytest.raises(ValueError, match="expected a DeterministicMode"):
        wp.config.deterministic = "yes"
    with pytest.raises(TypeError, match="expected an integer"):
        wp.set_module_options({"deterministic_max_records": 1.5}, before)
