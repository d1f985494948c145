"""Memory and events that two processes share."""

import numpy as np
import pytest

import weft as wp

OTHER_PROCESS = """
import sys
import weft as wp

memory, ready, done = map(bytes.fromhex, sys.argv[1:])
try:
    wp.from_ipc_handle(memory, float, 1 << 30)
except ValueError as error:
    print(error)
table = wp.from_ipc_handle(memory, float, (2, 500))
odd = wp.from_ipc_handle(memory, float, (500, 2), strides=(8, 4))[:, 1]
wp.wait_event(wp.event_from_ipc_handle(ready))
print(table.numpy().sum())
odd.fill_(7.0)
wp.record_event(wp.event_from_ipc_handle(done))
del table, odd
wp.synchronize()
"""


def test_another_process_reads_and_writes(gpu, run_python):
    if not gpu.is_ipc_supported:
        pytest.skip("needs IPC")
    with wp.ScopedDevice(gpu), wp.ScopedMempool(gpu, False):
        neighbour, shared = wp.ones(1000), wp.full(1000, 2.0)
        ready, done = wp.record_event(wp.Event(interprocess=True)), wp.Event(interprocess=True)
        printed = run_python(
            "-c", OTHER_PROCESS, *(each.ipc_handle().hex() for each in (shared, ready, done))
        )
        wp.wait_event(done)
    assert "reaches outside" in printed and "2000.0" in printed
    np.testing.assert_array_equal(shared.numpy(), [2, 7] * 500)
    assert (neighbour.numpy() == 1).all()


def test_what_has_no_handle(gpu):
    with wp.ScopedDevice(gpu):
        with wp.ScopedMempool(gpu, False):
            plain = wp.zeros(4)
        refused = {"view": plain[1:], "empty": plain[:0], "not allocate": wp.from_dlpack(plain)}
        refused |= {"interprocess": wp.Event()} | ({"pool": wp.zeros(4)} if gpu.is_mempool_enabled else {})
    for reason, thing in refused.items():
        with pytest.raises(RuntimeError, match=reason):
            thing.ipc_handle()


def test_the_cpu_has_no_handles(cpu):
    with pytest.raises(RuntimeError, match="CPU"):
        wp.zeros(1).ipc_handle()
    with pytest.raises(RuntimeError, match="CPU"):
        wp.from_ipc_handle(bytes(64), float, 1)
    with pytest.raises(ValueError, match="64 bytes"):
        wp.event_from_ipc_handle(b"short")
