"""Allocators, access between devices, and the tracking of memory."""

import ctypes
import io
import sys
import types

import numpy as np
import pytest

import weft as wp


@wp.kernel
def add_one(a: wp.array[float], b: wp.array[float]):
    b[wp.tid()] = a[wp.tid()] + 1.0


class Counter:
    def __init__(self, inner):
        self.inner, self.live = inner, {}

    def allocate(self, size_in_bytes):
        ptr = self.inner.allocate(size_in_bytes)
        self.live[ptr] = size_in_bytes
        return ptr

    def deallocate(self, ptr, size_in_bytes):
        assert self.live.pop(ptr) == size_in_bytes
        self.inner.deallocate(ptr, size_in_bytes)


@pytest.mark.parametrize("pinned", [False, True])
def test_the_allocators_of_the_cpu_give_memory_once(cpu, pinned):
    allocator = cpu.get_allocator(pinned)
    assert allocator is (cpu.pinned_allocator if pinned else cpu.default_allocator)
    ptr = allocator.allocate(4)
    ctypes.memset(ptr, 7, 4)
    assert ctypes.string_at(ptr, 4) == b"\7" * 4
    allocator.deallocate(ptr, 4)
    with pytest.raises(RuntimeError, match="no memory at"):
        allocator.deallocate(ptr, 4)
    with pytest.raises(ValueError, match="negative"):
        allocator.allocate(-1)
    with pytest.raises(RuntimeError, match="expected a CUDA device"):
        wp.set_device_allocator(cpu, Counter(allocator))


@pytest.mark.parametrize("inner", ["default_allocator", "mempool_allocator"])
def test_an_array_goes_back_to_its_allocator(gpu, inner):
    counter, before = Counter(getattr(gpu, inner)), wp.get_device_allocator(gpu)
    with wp.ScopedAllocator(gpu, counter):
        assert gpu.get_allocator() is counter
        a = wp.full(5, 3.0, device=gpu)
    assert wp.get_device_allocator(gpu) is before
    assert counter.live == {a.ptr: 20} and a.list() == [3] * 5
    del a
    wp.synchronize()
    assert not counter.live


def test_an_allocator_that_fails_raises_its_own_exception(gpu):
    with wp.ScopedAllocator(gpu, Counter(None)), pytest.raises(AttributeError, match="allocate"):
        wp.zeros(1, device=gpu)
    with pytest.raises(TypeError, match="allocate"):
        wp.set_device_allocator(gpu, object())
    assert wp.zeros(1, device=gpu).list() == [0]


def test_rmm_buffers_live_as_long_as_their_memory(monkeypatch):
    rmm = types.SimpleNamespace(DeviceBuffer=lambda size: types.SimpleNamespace(ptr=1000 + size))
    monkeypatch.setitem(sys.modules, "rmm", rmm)
    allocator = wp.utils.AllocatorRmm()
    assert allocator.allocate(24) == 1024
    allocator.deallocate(1024, 24)
    with pytest.raises(RuntimeError, match="no memory at"):
        allocator.deallocate(1024, 24)


def test_the_cpu_uses_managed_memory(gpu):
    with wp.ScopedAllocator(gpu, wp.CudaManagedAllocator()):
        a = wp.full(3, 2.0, device=gpu)
    assert a.memory_kind is wp.MemoryKind.CUDA_MANAGED
    assert wp.can_access("cpu", a) and not wp.can_access("cpu", wp.zeros(1, device=gpu))
    wp.synchronize()
    b = wp.zeros(3, device="cpu")
    wp.launch(add_one, 3, [a, b], device="cpu")
    assert b.list() == [3] * 3


def test_a_gpu_takes_pinned_memory_unless_launches_are_strict(gpu, monkeypatch):
    a, b = wp.ones(3, device="cpu", pinned=True), wp.zeros(3, device=gpu)
    with pytest.raises(RuntimeError, match="it is on cpu"):
        wp.launch(add_one, 3, [wp.ones(3, device="cpu"), b], device=gpu)
    wp.launch(add_one, 3, [a, b], device=gpu)
    monkeypatch.setattr(wp.config, "launch_array_access_mode", wp.config.LaunchArrayAccessMode.STRICT)
    with pytest.raises(RuntimeError, match="it is on cpu"):
        wp.launch(add_one, 3, [a, b], device=gpu)
    assert b.list() == [2] * 3


def test_a_relaxed_command_is_checked_for_reach_when_it_runs(gpu, monkeypatch):
    far, near, out = wp.ones(3, device=gpu), wp.ones(3, device="cpu"), wp.zeros(3, device="cpu")
    command = wp.launch(add_one, 3, [far, out], device="cpu", record_cmd=True)
    with pytest.raises(RuntimeError, match="it is on cuda"):
        command.launch()
    command.set_param_at_index(0, near)
    command.launch()
    assert out.list() == [2] * 3
    monkeypatch.setattr(wp.config, "launch_array_access_mode", wp.config.LaunchArrayAccessMode.CHECKED)
    with pytest.raises(RuntimeError, match="it is on cuda"):
        command.set_param_at_index(0, far)


def test_an_array_at_a_null_address_has_a_layout_and_no_use(device):
    a, b = wp.array(ptr=0, shape=3, dtype=float), wp.ones(3)
    assert (a.ptr, a.shape, a.strides, a.dtype, a.device) == (0, (3,), (4,), wp.float32, device)
    uses = [a.numpy, a.zero_, a.__dlpack__, a.flatten, lambda: a[1:], lambda: a + b, lambda: wp.clone(a)]
    uses += [lambda: wp.copy(a, b), lambda: wp.copy(b, a), lambda: wp.launch(add_one, 3, [b, a])]
    for use in uses:
        with pytest.raises((ValueError, RuntimeError), match=r"NULL|ptr=0"):
            use()


def test_a_device_reaches_its_own_arrays(device):
    assert wp.can_access(device, wp.zeros(1)) and device.can_access(device)
    with pytest.raises(TypeError, match="expected an array"):
        wp.can_access(device, wp.array[float])


def test_wrapped_memory_of_the_cpu_is_host_memory(cpu):
    assert wp.array(np.zeros(2), copy=False).memory_kind is wp.MemoryKind.HOST
    assert wp.array(dtype=float).memory_kind is wp.MemoryKind.UNKNOWN


def test_the_cpu_has_no_pool():
    with pytest.raises(ValueError, match="no memory pool"):
        wp.set_mempool_enabled("cpu", True)


def rows(report):
    return [" ".join(line.split()) for line in report.splitlines()[1:]]


def test_a_tracker_counts_by_device_and_scope(device):
    reports, kept = [], [wp.zeros(1000)]
    with wp.ScopedMemoryTracker("outer", report_func=reports.append):
        kept.append(wp.zeros(10))
        line = sys._getframe().f_lineno
        with wp.ScopedMemoryTracker("inner", print=False):
            wp.zeros(100)
            kept.append(wp.zeros(20))
        del kept[0]
    here = "(test_a_tracker_counts_by_device_and_scope)"
    assert rows(reports[0]) == [
        f"120 440 520 3 on {device}",
        "40 40 40 1 in outer",
        "80 400 480 2 in outer/inner",
        "2 live, the largest first",
        f"80 on {device} in outer/inner at test_memory.py:{line + 3} {here}",
        f"40 on {device} in outer at test_memory.py:{line - 1} {here}",
    ]


def test_a_report_needs_tracking(cpu, monkeypatch):
    with pytest.raises(RuntimeError, match="not being tracked"):
        wp.print_memory_report()
    monkeypatch.setattr(wp.config, "track_memory", True)
    kept, file = [wp.zeros(1), wp.zeros(2)], io.StringIO()
    wp.print_memory_report(file, "chronological", 1)
    assert [row.partition(" at")[0] for row in rows(file.getvalue())] == [
        "12 12 12 2 on cpu",
        "2 live, the oldest first",
        f"{4 * kept[0].size} on cpu",
    ]
    with pytest.raises(ValueError, match="chronological"):
        wp.print_memory_report(sort="age")


def test_large_zeros_are_zero_after_a_block_of_their_size_was_used(cpu):
    for value in (1, 2):
        assert (wp.full(9 << 20, value, dtype=int).numpy() == value).all()
        assert not wp.zeros(9 << 20, dtype=int).numpy().any()
