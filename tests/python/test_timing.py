"""Timing scopes, ScopedTimer and the profiler's range."""

import sys
import time
import types

import numpy as np
import pytest

import weft as wp


@wp.kernel
def spin(a: wp.array[float], b: wp.array[float], trips: int):
    v = a[wp.tid()]
    for _ in range(trips):
        v = wp.cos(v)
    b[wp.tid()] = v


def names(results):
    return [result.name for result in results]


def test_timing_lists_each_kind_of_work_in_order(device):
    a, b = wp.ones(8, requires_grad=True), wp.ones(8, requires_grad=True)
    c, d = wp.ones(8), wp.ones(8)
    wp.timing_begin(cpu=device.is_cpu)
    wp.launch(spin, 8, [a, b, 1])
    wp.launch(spin, 8, [a, b, 1], adjoint=True)
    wp.copy(c, d)
    c.zero_()
    c.fill_(2.0)
    wp.copy(c[::2], d[:4])
    with wp.ScopedCapture() as capture:
        wp.launch(spin, 8, [c, d, 1])
    wp.capture_launch(capture.graph)
    results = wp.timing_end()
    assert [(result.name, result.filter) for result in results] == [
        ("forward kernel spin", wp.TIMING_KERNEL),
        ("backward kernel spin", wp.TIMING_KERNEL),
        ("memcpy DtoD" if device.is_cuda else "memcpy HtoH", wp.TIMING_MEMCPY),
        ("memset", wp.TIMING_MEMSET),
        ("builtin kernel fill", wp.TIMING_KERNEL_BUILTIN),
        ("builtin kernel copy", wp.TIMING_KERNEL_BUILTIN),
        ("graph", wp.TIMING_GRAPH),
    ]
    assert all(result.device is device and result.elapsed >= 0 for result in results)
    np.testing.assert_allclose(d.numpy(), np.cos([1, 2] * 4), rtol=1e-5)


def test_only_the_innermost_scope_takes_results(device):
    a, b = wp.ones(8), wp.ones(8)
    wp.timing_begin(wp.TIMING_KERNEL | wp.TIMING_MEMSET, cpu=device.is_cpu)
    a.zero_()
    wp.timing_begin(wp.TIMING_KERNEL, cpu=device.is_cpu)
    a.zero_()
    wp.launch(spin, 8, [a, b, 1])
    assert names(wp.timing_end()) == ["forward kernel spin"]
    wp.copy(a, b)
    b.zero_()
    assert names(wp.timing_end()) == ["memset", "memset"]
    with pytest.raises(RuntimeError, match="has not begun"):
        wp.timing_end()


def test_times_are_milliseconds_within_the_clock(device):
    a, b = wp.ones(8), wp.ones(8)
    start = time.perf_counter()
    wp.timing_begin(wp.TIMING_KERNEL, cpu=True)
    wp.launch(spin, 8, [a, b, 200_000])
    (result,) = wp.timing_end()
    assert 0.2 < result.elapsed <= (time.perf_counter() - start) * 1e3  # no cosine takes under 1 ns


def test_the_cpu_is_timed_only_on_request(cpu):
    wp.timing_begin()
    wp.ones(8).zero_()
    assert wp.timing_end() == []


def test_timing_print_adds_up(cpu, capsys):
    wp.timing_print([wp.TimingResult(cpu, name, 1, ms) for name, ms in [("a", 1), ("b", 5), ("a", 2)]], ">")
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[4:] == [
        ">By name:",
        "> 5.0000 ms 1 x b",
        "> 3.0000 ms 2 x a",
        ">By device:",
        "> 8.0000 ms 3 x cpu",
    ]


def test_a_timer_is_a_scope_on_the_tape(cpu):
    a, b, times = wp.ones(8), wp.ones(8), {}
    with wp.Tape() as tape:
        for name, skips in [("kept", False), ("skipped", True)]:
            with wp.ScopedTimer(name, print=False, dict=times, skip_tape=skips):
                wp.launch(spin, 8, [a, b, 1])
    assert [scope[:2] for scope in tape.scopes] == [(0, "kept"), (1, None)]
    assert list(times) == ["kept", "skipped"]


def test_a_timer_closes_all_that_it_opened(monkeypatch, capsys):
    calls = []
    nvtx = types.SimpleNamespace(start_range=lambda name, color: (name, color), end_range=calls.append)
    monkeypatch.setitem(sys.modules, "nvtx", nvtx)
    options = {"use_nvtx": True, "color": "red", "cuda_filter": wp.TIMING_ALL, "detailed": True}
    with pytest.raises(KeyError), wp.ScopedTimer("block", **options):
        raise KeyError(names([]))
    assert calls == [("block", "red")]
    assert "(names)" in capsys.readouterr().out
    monkeypatch.setitem(sys.modules, "nvtx", None)
    with pytest.raises(ImportError), wp.ScopedTimer("block", **options):
        pass
    with pytest.raises(RuntimeError, match="has not begun"):
        wp.timing_end()


def test_a_timer_reports_transfers(gpu):
    reports = []
    with wp.ScopedTimer("t", cuda_filter=wp.TIMING_MEMCPY, report_func=lambda r, _: reports.append(names(r))):
        wp.array([1.0], device=gpu).numpy()
    assert reports == [["memcpy HtoD", "memcpy DtoH"]]


def test_work_runs_in_the_range_of_a_profiler(gpu):
    with wp.ScopedCudaProfiler(gpu):
        assert wp.ones(2, device=gpu).list() == [1, 1]


def test_the_cpu_has_no_profiler():
    with pytest.raises(RuntimeError, match="expected a CUDA device"):
        wp.cuda_profiler_start("cpu")


def test_a_large_local_array_shows_in_the_properties(gpu):
    @wp.kernel
    def count(bins: wp.array[int]):
        counts = wp.zeros(1000, dtype=int)
        for i in range(len(bins)):
            counts[bins[i]] += 1
        bins[0] = counts[bins[1]]

    small, large = (wp.get_cuda_kernel_properties(kernel, gpu) for kernel in (spin, count))
    assert small["local_memory_size"] < 4000 <= large["local_memory_size"]
    assert 0 < small["register_count"] < 256


def test_properties_need_a_gpu_and_a_block():
    with pytest.raises(RuntimeError, match="expected a CUDA device"):
        wp.get_cuda_kernel_properties(spin, "cpu")
    for block_dim in 0, True, 1025:
        with pytest.raises(ValueError, match="block_dim"):
            wp.get_cuda_kernel_properties(spin, "cpu", block_dim)


def test_a_suggested_block_size_can_be_launched(device):
    threads, blocks = wp.get_suggested_block_size(spin)
    assert (
        (threads % 32 == 0 and blocks >= device.sm_count) if device.is_cuda else (threads, blocks) == (1, 1)
    )
    b = wp.zeros(3)
    wp.launch(spin, 3, [wp.zeros(3), b, 1], block_dim=threads)
    assert b.list() == [1, 1, 1]
