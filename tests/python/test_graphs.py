"""Captures and graphs, which behave alike on the CPU and on a GPU."""

import gc
import threading

import numpy as np
import pytest
from support import live_bytes

import weft as wp


@wp.kernel
def add(part: wp.array[int], total: wp.array[int]):
    total[wp.tid()] += part[wp.tid()]


@wp.kernel
def count_down(left: wp.array[int], total: wp.array[int]):
    total[0] += left[0]
    left[0] -= 1


def values(array):
    return array.numpy().tolist()


def test_nothing_runs_until_each_replay(device):
    part, total = wp.array([1, 2], dtype=int), wp.zeros(2, dtype=int)
    with wp.ScopedCapture() as capture:
        assert device.is_capturing is True
        wp.launch(add, 2, [part, total])
    assert not device.is_capturing and values(total) == [0, 0]
    wp.capture_launch(capture.graph)
    part.assign([10, 20])
    wp.capture_launch(capture.graph)
    assert values(total) == [11, 22]


def test_a_graph_keeps_its_arrays_and_kernels_and_frees_them_once(device, load):
    module = load("""
        @wp.struct
        class Holder:
            inner: wp.array[int]

        def make():
            @wp.kernel(module="unique")
            def k(holder: Holder, stored: wp.array[Holder], out: wp.array[int]):
                out[0] += holder.inner[0] + stored[0].inner[0]
            return k
        """)
    before = live_bytes()
    out, holders = wp.zeros(1, dtype=int), [module.Holder(), module.Holder()]
    holders[0].inner, holders[1].inner = wp.full(999, 3, dtype=int), wp.full(999, 40, dtype=int)
    stored = wp.array(holders[1:], dtype=module.Holder)
    with wp.ScopedCapture() as capture:
        wp.launch(module.make(), 1, [holders[0], stored, out])
    del holders, stored
    gc.collect()
    others = [wp.full(999, -1, dtype=int) for _ in range(8)]
    wp.capture_launch(capture.graph)
    del capture
    assert values(out) == [43]
    del out, others
    assert live_bytes() == before


def test_an_array_made_in_a_capture_outlives_the_graph(device):
    data = np.array([4, 5], np.int32)
    with wp.ScopedCapture() as capture:
        total = wp.zeros(2, dtype=int)
        wp.launch(add, 2, [wp.array(data), total])
    data[:] = 0
    for _ in range(3):
        wp.capture_launch(capture.graph)
    del capture
    assert values(total) == [4, 5]


def test_temporaries_share_their_memory(device):
    count = 1000
    total = wp.zeros(count, dtype=int)
    before = live_bytes()
    with wp.ScopedCapture() as capture:
        for value in range(50):
            wp.launch(add, count, [wp.full(count, value, dtype=int), total])
    assert live_bytes() - before == 4 * count
    wp.capture_launch(capture.graph)
    assert values(total) == [sum(range(50))] * count


def test_fills_and_strided_and_overlapping_copies_replay(device):
    wide = wp.types.vector(600, wp.float32)
    table, rows = wp.zeros((4, 3), dtype=int), wp.zeros(2, dtype=wide)
    with wp.ScopedCapture() as capture:
        rows.fill_(wide(*range(600)))
        wp.copy(table[1:, 0], table[:-1, 0])
        table[:, 2].fill_(7)
    expected = np.arange(12, dtype=np.int32).reshape(4, 3)
    table.assign(expected)
    wp.capture_launch(capture.graph)
    expected[1:, 0], expected[:, 2] = expected[:-1, 0].copy(), 7
    assert values(table) == expected.tolist() and values(rows) == [list(range(600))] * 2


def test_a_backward_pass_can_be_captured(device):
    x = wp.array([1.0, 2.0], dtype=float, requires_grad=True)
    with wp.ScopedCapture() as capture:
        x.grad.zero_()
        with wp.Tape() as tape:
            y = x * x
            y *= x
        tape.backward(grads={y: wp.ones_like(y)})
    x.assign([3.0, 4.0])
    wp.capture_launch(capture.graph)
    assert values(x.grad) == [27, 48]


@pytest.mark.parametrize("captured", [False, True])
@pytest.mark.parametrize("start", [0, 1, 4])
def test_while_tests_first_and_nests(device, captured, start):
    left, inner, total = (wp.zeros(1, dtype=int) for _ in range(3))

    def outer():
        temporary = wp.clone(left)
        wp.copy(inner, temporary)
        wp.capture_while(inner, lambda to: wp.launch(count_down, 1, [inner, to]), to=total)
        wp.launch(count_down, 1, [left, wp.zeros_like(total)])

    if captured:
        with wp.ScopedCapture() as capture:
            wp.capture_while(left, outer)
    left.fill_(start)
    wp.capture_launch(capture.graph) if captured else wp.capture_while(left, outer)
    assert values(total) == [sum(n * (n + 1) // 2 for n in range(start + 1))]


def test_exactly_one_branch_runs_and_may_be_a_graph(device):
    flag, out = wp.zeros(1, dtype=int), wp.zeros(2, dtype=int)
    with wp.ScopedCapture() as otherwise:
        out[1:].fill_(2)
        flag.fill_(1)
    with wp.ScopedCapture() as capture:
        out.zero_()
        wp.capture_if(flag, lambda: (out[:1].fill_(1), flag.zero_()), otherwise.graph)
    del otherwise
    for expected in ([0, 2], [1, 0], [0, 2]):
        wp.capture_launch(capture.graph)
        assert values(out) == expected


def test_a_body_that_raises_is_left_out_or_fails_the_capture(device):
    flag, out = wp.ones(1, dtype=int), wp.zeros(2, dtype=int)
    wp.capture_begin()
    with pytest.raises(ZeroDivisionError):
        wp.capture_if(flag, lambda: out[:1].fill_(1), lambda: (out[:1].fill_(2), 1 // 0))
    if device.is_cuda:
        with pytest.raises(RuntimeError, match="body of a conditional"):
            wp.capture_end()
    else:
        out[1:].fill_(3)
        wp.capture_launch(wp.capture_end())
        assert values(out) == [0, 3]
    with wp.ScopedCapture() as capture:
        flag.fill_(5)
    wp.capture_launch(capture.graph)
    assert values(flag) == [5]


def test_another_devices_graph_is_no_body_in_a_capture(device):
    if not device.is_cuda:
        pytest.skip("for GPUs")
    for outer, inner in ("cpu", device), (device, "cpu"):
        flag, out = wp.zeros(1, dtype=int, device=outer), wp.zeros(1, dtype=int, device=inner)
        with wp.ScopedCapture(inner) as body:
            out.fill_(1)
        with wp.ScopedCapture(outer):
            for conditional in wp.capture_if, wp.capture_while:
                with pytest.raises(RuntimeError, match="body that was captured on"):
                    conditional(flag, body.graph)
        assert values(out) == [0]


def test_a_graph_reports_a_failed_check(device):
    @wp.kernel(mode="debug")
    def pick(index: wp.array[int], out: wp.array[int]):
        out[index[0]] = 1

    index, out = wp.full(1, 5, dtype=int), wp.zeros(2, dtype=int)
    with wp.ScopedCapture() as capture:
        wp.launch(pick, 1, [index, out])
    with pytest.raises(IndexError, match="index 5 is out of range"):
        wp.capture_launch(capture.graph)
    index.fill_(1)
    wp.capture_launch(capture.graph)
    assert values(out) == [0, 1]


def test_mistakes_leave_the_capture_intact(device):
    out = wp.zeros(1, dtype=int)
    with pytest.raises(RuntimeError, match="no capture"):
        wp.capture_end()
    with wp.ScopedCapture() as capture:
        out.fill_(3)
        with pytest.raises(RuntimeError, match="already"):
            wp.capture_begin()
        with pytest.raises(RuntimeError, match="int32"):
            wp.capture_if(wp.empty(1), print)
        for wait in (out.numpy, wp.synchronize, wp.synchronize_stream) if device.is_cuda else ():
            with pytest.raises(RuntimeError, match="captur"):
                wait()
    wp.capture_launch(capture.graph)
    assert values(out) == [3]


def test_other_threads_go_on_during_a_capture(device):
    doomed, out, seen = [wp.ones(9), wp.ones(9, device="cpu", pinned=True)], wp.zeros(1, dtype=int), []
    stream = wp.Stream() if device.is_cuda else None

    def work():
        doomed.clear()
        seen.append(values(wp.full(2, 8, dtype=int, device=device)))

    with wp.ScopedCapture(stream=stream) as capture:
        wp.launch(count_down, 1, [out, out[:]], stream=stream)
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
    wp.capture_launch(capture.graph)
    assert seen == [[8, 8]] and values(out) == [-1]


def test_dot_output(device, tmp_path):
    with wp.ScopedCapture() as capture:
        wp.zeros(4)
    wp.capture_debug_dot_print(capture.graph, tmp_path / "graph.dot")
    assert (tmp_path / "graph.dot").read_text().startswith("digraph")


BUILDS = """
import os, weft as wp
wp.set_device("cpu")
def make(k):
    def add(x: wp.array[int]):
        x[wp.tid()] += k
    return wp.kernel(add, module="unique")
def built():
    return wp._core.statistics()["kernels_compiled"]
x, kernels = wp.zeros(1, dtype=int), [make(10**k) for k in range(5)]
with wp.ScopedCapture() as capture:
    for kernel in kernels[:3]:
        wp.launch(kernel, 1, [x])
    recorded = wp.launch(kernels[3], 1, [x], record_cmd=True)
    print(built(), end=" ")
print(built(), end=" ")
wp.capture_launch(capture.graph)
recorded.launch()
print(x, end=" ")
compiler, os.environ["WEFT_CC"] = os.environ.get("WEFT_CC", ""), "false"
try:
    with wp.ScopedCapture():
        wp.launch(kernels[4], 1, [x])
except RuntimeError as error:
    print("while building kernel" in str(error), end=" ")
os.environ["WEFT_CC"] = compiler
wp.launch(kernels[4], 1, [x])
print(x)
"""


def test_the_cpu_builds_the_kernels_of_a_capture_at_its_end(run_python, tmp_path):
    (tmp_path / "builds.py").write_text(BUILDS)
    printed = run_python("builds.py", WEFT_CACHE_PATH=tmp_path / "cache", WEFT_NUM_THREADS=3)
    assert printed == "0 3 [1111] True [11111]\n"
