"""Measures what gradients of long computations cost: time in one kernel's loop, and memory over many steps.

A time is the median of nine runs, after one that builds the kernels.
"""

import statistics
import sys

import numpy as np
from common import parse_options, seconds, wp

TRIPS, STEPS = 100_000, 2_000


@wp.kernel
def swing(start: wp.array[float], trips: int, end: wp.array[float]):
    angle, speed = start[wp.tid()], 0.0
    for _ in range(trips):
        speed -= 0.0001 * wp.sin(angle)
        angle += 0.0001 * speed
    end[wp.tid()] = angle


@wp.kernel
def advance(state: wp.array[wp.vec2]):
    s = state[wp.tid()]
    speed = s.y - 0.005 * wp.sin(s.x)
    state[wp.tid()] = wp.vec2(s.x + 0.005 * speed, speed)


def median_seconds(action):
    action()
    return statistics.median(seconds(action) for _ in range(9))


def recurrence(size):
    start = wp.array(np.linspace(0.1, 2, size), dtype=float, requires_grad=True)
    end, seed = wp.zeros_like(start), wp.ones(size)
    with wp.Tape() as tape:
        wp.launch(swing, size, [start, TRIPS, end])
    forward = median_seconds(lambda: wp.launch(swing, size, [start, TRIPS, end]))
    backward = median_seconds(lambda: tape.backward(grads={end: seed}))
    times = f"forward {forward * 1e3:.1f} ms, backward {backward * 1e3:.1f} ms, {backward / forward:.1f}x"
    print(f"{TRIPS:,} trips, {size:,} threads: {times}")


def simulation(size, checkpointed):
    """Returns the gradient, and the most memory that arrays held after any step, forward or replayed."""
    state = wp.zeros(size, dtype=wp.vec2, requires_grad=True)
    start = wp.array(np.linspace((0.1, 0), (2, 0), size), dtype=wp.vec2)
    seed, peak_bytes = wp.ones_like(start), 0

    def step(_):
        nonlocal peak_bytes
        wp.launch(advance, size, [state])
        peak_bytes = max(peak_bytes, wp.statistics()["live_array_bytes"])

    def differentiate():
        state.assign(start)
        with wp.Tape() as tape:
            if checkpointed:
                wp.checkpointed_loop(STEPS, step, [state])
            else:
                for index in range(STEPS):
                    step(index)
        tape.backward(grads={state: seed})

    duration = median_seconds(differentiate)
    name = "checkpointed" if checkpointed else "plain tape"
    print(f"{STEPS:,} steps, {size:,} threads, {name}: {peak_bytes / 2**20:.1f} MiB, {duration * 1e3:.0f} ms")
    return state.grad.numpy().copy(), peak_bytes


def main():
    parse_options(__doc__)
    on_gpu = wp.get_device().is_cuda
    recurrence(65_536 if on_gpu else 256)
    size = 262_144 if on_gpu else 16_384
    (expected, plain_bytes), (found, checkpointed_bytes) = simulation(size, False), simulation(size, True)
    if not np.allclose(found, expected):
        sys.exit("the two gradients differ")
    print(f"checkpoints take {checkpointed_bytes / plain_bytes:.1%} of the memory")


if __name__ == "__main__":
    main()
