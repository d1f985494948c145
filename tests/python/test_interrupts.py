"""Ctrl-C ends long loops, whether Python or the library drives them, and Weft works afterwards."""

import contextlib
import signal

import numpy as np
import pytest

import weft as wp
from weft.optim import linear


@wp.kernel
def count(total: wp.array[int]):
    total[0] += 1


@contextlib.contextmanager
def interrupted():
    """Has the handler of Ctrl-C run soon, by a signal that needs no other thread to send it."""
    old = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    try:
        with pytest.raises(KeyboardInterrupt):
            yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, old)


def launches(step):
    while True:
        step()


def checkpointed(step):
    wp.checkpointed_loop(2**40, lambda _: step(), [])


def graph_while(step):
    wp.capture_while(wp.ones(1, dtype=int), step)


def replayed_while(step):
    condition = wp.ones(1, dtype=int)
    with wp.ScopedCapture() as capture:
        wp.capture_while(condition, step)
    wp.capture_launch(capture.graph)


@pytest.mark.parametrize("loop", [launches, checkpointed, graph_while, replayed_while])
def test_a_loop_of_launches(loop):
    with wp.ScopedDevice("cpu"):
        total = wp.zeros(1, dtype=int)
        wp.launch(count, 1, [total])
        with interrupted():
            loop(lambda: wp.launch(count, 1, [total]))
        reached = total.numpy()[0]
        wp.launch(count, 1, [total])
        assert total.numpy()[0] == reached + 1


def test_a_solve():
    """Restarted at each iteration, conjugate gradients would need about 1e9 of them here."""
    with wp.ScopedDevice("cpu"):
        diagonal = wp.array(np.geomspace(1e-9, 1, 1000), dtype=wp.float64)
        b, x = wp.ones_like(diagonal), wp.zeros_like(diagonal)
        with interrupted():
            linear.cg(diagonal, b, x, maxiter=2**31 - 1, restart=1)
        x.zero_()
        linear.cg(b, diagonal, x)
        np.testing.assert_allclose(x.numpy(), diagonal.numpy())


def test_the_compiler_passes_it_on(cpu):
    class Settings:
        interrupts = 2

        @property
        def amount(self):
            self.interrupts -= 1
            if self.interrupts >= 0:
                raise KeyboardInterrupt
            return 5

    settings, total = Settings(), wp.zeros(1, dtype=int)
    with pytest.raises(KeyboardInterrupt):

        @wp.kernel
        def early(total: wp.array[int]):
            total[0] = wp.static(settings.amount)

    @wp.kernel
    def late(total: wp.array[int]):
        total[0] = settings.amount

    with pytest.raises(KeyboardInterrupt):
        wp.launch(late, 1, [total])
    wp.launch(late, 1, [total])
    assert total.list() == [5]
