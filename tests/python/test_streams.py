"""Streams, events and pools on a real GPU, where work takes time and order shows."""

import gc

import pytest

import weft as wp


@wp.kernel
def slow_add(part: wp.array[int], total: wp.array[int]):
    """Reads its input only after some milliseconds."""
    state = wp.rand_init(total[wp.tid()])
    for _ in range(300_000):
        wp.randu(state)
    total[wp.tid()] += part[wp.where(state == wp.uint32(1), 0, wp.tid())]


@pytest.fixture(autouse=True)
def on_gpu(gpu):
    with wp.ScopedDevice(gpu):
        yield


def test_reading_back_waits_for_every_blocking_stream():
    total, side = wp.zeros(4, dtype=int), wp.Stream()
    ones = wp.ones_like(total)
    side.wait_stream(wp.get_stream())
    wp.launch(slow_add, 4, [ones, total], stream=side)
    assert total.numpy().tolist() == [1] * 4


def test_switching_streams_orders_them():
    first, total = wp.get_stream(), wp.zeros(4, dtype=int)
    wp.launch(slow_add, 4, [wp.ones_like(total), total])
    with wp.ScopedStream(wp.Stream(non_blocking=True)) as second:
        assert wp.get_stream() is second and not second.is_blocking
        assert wp.clone(total).numpy().tolist() == [1] * 4
    assert wp.get_stream() is first


@pytest.mark.parametrize("pooled", [True, False])
@pytest.mark.parametrize("non_blocking", [False, True])
def test_memory_is_not_reused_while_another_stream_reads_it(gpu, pooled, non_blocking):
    with wp.ScopedMempool(gpu, pooled):
        part, total, side = (
            wp.full(4, 5, dtype=int),
            wp.zeros(4, dtype=int),
            wp.Stream(non_blocking=non_blocking),
        )
        assert part.memory_kind == (wp.MemoryKind.CUDA_MEMPOOL if pooled else wp.MemoryKind.CUDA_DEVICE)
        side.wait_stream(wp.get_stream())
        wp.launch(slow_add, 4, [part, total], stream=side)
        del part, side
        others = [wp.full(4, -1, dtype=int) for _ in range(16)]
    wp.synchronize()
    assert total.numpy().tolist() == [5] * 4 and others[0].numpy()[0] == -1


def test_a_copy_to_pinned_memory_follows_its_stream():
    total, side = wp.zeros(8, dtype=int), wp.Stream()
    host = wp.zeros(4, dtype=int, device="cpu", pinned=True)
    ones = wp.ones_like(total)
    side.wait_stream(wp.get_stream())
    wp.launch(slow_add, 8, [ones, total], stream=side)
    wp.copy(host, total[::2], stream=side)
    event = side.record_event()
    wp.synchronize_event(event)
    assert host.pinned and event.is_complete and side.is_complete and host.numpy().tolist() == [1] * 4


def test_forks_are_joined_and_timed_events_replay():
    main, total = wp.get_stream(), wp.zeros(4, dtype=int)
    start, end = wp.Event(enable_timing=True), wp.Event(enable_timing=True)
    with wp.ScopedCapture() as capture:
        side = wp.Stream()
        side.wait_stream(main)
        with wp.ScopedStream(side, sync_enter=False):
            wp.record_event(start)
            wp.launch(slow_add, 4, [wp.ones_like(total), total])
            wp.record_event(end)
        with pytest.raises(RuntimeError, match="no capture"):
            wp.capture_end(stream=side)
        del side
    wp.capture_launch(capture.graph)
    assert total.numpy().tolist() == [1] * 4 and wp.get_event_elapsed_time(start, end) > 0


def test_a_graph_can_be_dropped_while_it_runs():
    total = wp.zeros(4, dtype=int)
    wp.synchronize()
    gc.collect()
    wp.synchronize()
    before = wp.get_mempool_used_mem_current()
    for value in range(10):
        with wp.ScopedCapture() as capture:
            wp.launch(slow_add, 4, [wp.full(4, value, dtype=int), total])
        wp.capture_launch(capture.graph)
    del capture
    wp.synchronize()
    assert total.numpy().tolist() == [45] * 4 and wp.get_mempool_used_mem_current() == before


def test_an_illegal_call_fails_one_capture(gpu):
    total = wp.zeros(4, dtype=int)
    wp.capture_begin()
    with pytest.raises(RuntimeError):
        wp.launch(slow_add, 4, [total, total], stream=gpu.null_stream)
    with pytest.raises(RuntimeError, match="invalidated"):
        wp.capture_end()
    with wp.ScopedCapture() as capture:
        total.fill_(2)
    wp.capture_launch(capture.graph)
    assert total.numpy().tolist() == [2] * 4


def test_host_staging_is_refused_in_a_capture():
    host, array = wp.zeros(8, device="cpu"), wp.zeros(4)
    with wp.ScopedCapture() as capture:
        with pytest.raises(RuntimeError, match="staged on the host"):
            wp.copy(array, host[::2])
        wp.copy(array, host[:4])
    host.fill_(3.0)
    wp.capture_launch(capture.graph)
    assert array.numpy().tolist() == [3] * 4


def test_the_release_threshold_reads_back(gpu):
    before = wp.get_mempool_release_threshold(gpu)
    for given, expected in ((2**40, 2**40), (0.5, gpu.total_memory // 2), (-1, 0), (before, before)):
        wp.set_mempool_release_threshold(gpu, given)
        assert wp.get_mempool_release_threshold(gpu) == expected


def test_a_captured_backward_pass_cannot_reach_the_cpu():
    with wp.Tape() as tape:
        y = wp.clone(wp.ones(2, device="cpu", requires_grad=True), "cuda")
    with wp.ScopedCapture(), pytest.raises(RuntimeError, match="passes through arrays on cpu"):
        tape.backward(grads={y: wp.ones_like(y)})


def test_a_kernel_without_an_index_runs_more_than_2_to_the_31_times():
    @wp.kernel
    def count(total: wp.array[wp.uint64]):
        wp.atomic_add(total, 0, wp.uint64(1))

    total = wp.zeros(1, dtype=wp.uint64)
    wp.launch(count, 2**32 + 5, [total])
    assert total.list() == [2**32 + 5]


def test_a_wrapper_keeps_a_stream_of_wefts_own_alive(gpu):
    owner = wp.Stream(gpu)
    wrapper = wp.Stream(gpu, cuda_stream=owner.cuda_stream)
    del owner
    with wp.ScopedStream(wrapper):
        assert wp.ones(3, device=gpu).numpy().tolist() == [1, 1, 1]
    del wrapper
    wp.synchronize()
