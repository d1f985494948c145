"""Checkpointed loops."""

import gc
import weakref

import numpy as np
import pytest
from derivatives import add_cubes, check, real, record, sine, variable, zeros

import weft as wp

VALUES = [0.5, -1.25, 0.9]


@wp.kernel
def advance(a: wp.array[real], p: wp.array[real], time: real, out: wp.array[real]):
    i = wp.tid()
    out[i] = a[i] + real(0.1) * wp.sin(a[i] * p[i] + time)


def states(x, steps):
    a = x
    return [x] + [(a := a + 0.1 * np.sin(a * x + n)) for n in range(steps)]


def total(x, steps):
    every = states(x, steps)
    return np.sum(np.array(every[1:]) ** 3) + np.sum(every[-1] ** 3)


def in_place(x, a, loss):
    def step(n):
        wp.launch(advance, 3, [a, x, n, a])
        wp.launch(add_cubes, 3, [a, loss])

    return step


def with_scratch(x, a, loss):
    scratch = zeros(3)

    def step(n):
        wp.launch(advance, 3, [a, x, n, scratch])
        wp.launch(add_cubes, 3, [scratch, loss])
        a.assign(scratch)

    return step


def with_temporaries(x, a, loss):
    def step(n):
        new, part = zeros(3), zeros(1)
        wp.launch(advance, 3, [wp.clone(a), x, n, new])
        wp.launch(add_cubes, 3, [new, part])
        wp.launch(add_cubes, 3, [new, loss])
        wp.copy(a, new)

    return step


def simulation(make_step, steps, **options):
    def forward(x, loss):
        a, p = wp.clone(x), wp.clone(x)
        wp.checkpointed_loop(steps, make_step(p, a, loss), [a], **options)
        wp.launch(add_cubes, 3, [a, loss])
        p.zero_()
        return a, p

    return forward


def check_both_modes(forward, model):
    check(forward, model, VALUES, modes=["reverse", "jvp"])


@pytest.mark.parametrize("make_step", [in_place, with_scratch, with_temporaries])
@pytest.mark.parametrize(("steps", "interval"), [(0, None), (1, None), (11, None), (6, 1), (6, 3), (6, 99)])
def test_gradient(device, make_step, steps, interval):
    check_both_modes(simulation(make_step, steps, interval=interval), lambda x: total(x, steps))


def test_without_a_tape_the_steps_just_run(device):
    loss = zeros(1)
    simulation(in_place, 7)(variable(VALUES), loss)
    np.testing.assert_allclose(loss.numpy(), total(np.array(VALUES), 7))


@wp.struct
class Pair:
    even: wp.array[real]
    odd: wp.array[real]


def test_swapped_buffers_in_a_struct_with_the_loss_as_state(device):
    def forward(x, loss):
        pair = Pair()
        pair.even, pair.odd = wp.clone(x), zeros(3)

        def step(n):
            a, b = (pair.odd, pair.even) if n % 2 else (pair.even, pair.odd)
            wp.launch(advance, 3, [a, x, n, b])
            wp.launch(add_cubes, 3, [b, loss])

        wp.checkpointed_loop(7, step, [pair, loss])
        wp.launch(add_cubes, 3, [pair.odd, loss])
        return pair.even, pair.odd

    check_both_modes(forward, lambda x: total(x, 7))


def test_loops_nest_and_follow_each_other(device):
    def forward(x, loss):
        a = wp.clone(x)
        step = in_place(x, a, loss)
        wp.checkpointed_loop(3, lambda n: wp.checkpointed_loop(4, lambda k: step(4 * n + k), [a]), [a])
        step(12)
        wp.checkpointed_loop(5, lambda n: step(13 + n), [a])
        wp.launch(add_cubes, 3, [a, loss])
        a.zero_()
        return [a]

    check_both_modes(forward, lambda x: total(x, 18))


def test_steps_may_fill_a_history(device):
    def forward(x, loss):
        history = zeros((8, 3))
        history[0].assign(x)
        a = wp.clone(x)

        def step(n):
            wp.launch(advance, 3, [a, x, n, history[n + 1]])
            a.assign(history[n + 1])

        wp.checkpointed_loop(7, step, [a])
        wp.launch(add_cubes, 24, [history.flatten(), loss])
        return [history]

    check_both_modes(forward, lambda x: np.sum(np.array(states(x, 7)) ** 3))


def test_memory_grows_with_the_root_of_the_steps(device):
    a, p, loss = zeros(1000), zeros(1000), zeros(1)
    gc.collect()
    before, most = wp.statistics()["live_array_bytes"], 0

    def step(n):
        nonlocal most
        wp.launch(advance, 1000, [a, p, n, a])
        most = max(most, wp.statistics()["live_array_bytes"] - before)

    with wp.Tape() as tape:
        wp.checkpointed_loop(400, step, [a])
    tape.backward(loss)
    assert 20 * 8000 < most < 45 * 8000
    tape.reset()
    assert wp.statistics()["live_array_bytes"] == before


def test_a_step_that_holds_its_tape_is_collected(device):
    def run():
        a = zeros(3)
        with wp.Tape() as tape:
            wp.checkpointed_loop(4, lambda n: (tape, wp.launch(sine, 3, [a, a])), [a])
            tape.record_func(lambda: tape, [a])
        return weakref.ref(tape)

    gc.collect()
    before, tape = wp.statistics()["live_array_bytes"], run()
    gc.collect()
    assert tape() is None
    assert wp.statistics()["live_array_bytes"] == before


# ---- Errors


@pytest.mark.parametrize("hidden", ["value", "array"])
def test_a_replay_that_diverges(device, hidden):
    calls = iter(range(99))

    def make_step(x, a, loss):
        if hidden == "value":
            return lambda n: wp.launch(advance, 3, [a, x, next(calls), a])
        return lambda n: wp.launch(advance, 3, [a, variable([next(calls)] * 3), n, a])

    tape, _, loss, (*_, a, _) = record(simulation(make_step, 9), VALUES)
    final = a.numpy().copy()
    with pytest.raises(wp.WarpCodegenError, match=r"steps 6 to 8 .* diverges"):
        tape.backward(loss)
    np.testing.assert_array_equal(a.numpy(), final)


def test_state_that_is_not_named(device):
    x, a, running, loss = variable(VALUES), zeros(3), zeros(1), zeros(1)

    def read_a_sum(n):
        wp.launch(add_cubes, 3, [x, running])
        if n == 3:
            wp.launch(add_cubes, 1, [running, loss])

    for step in (in_place(x, a, loss), read_a_sum):
        with wp.Tape(), pytest.raises(wp.WarpCodegenError, match="name it as state"):
            wp.checkpointed_loop(4, step, [])


def test_state_without_a_gradient_warns(device):
    x, a, loss = variable(VALUES), wp.zeros(3, dtype=real), zeros(1)
    with wp.Tape() as tape:
        wp.checkpointed_loop(4, lambda n: wp.launch(advance, 3, [a, x, n, a]), [loss, a])
        wp.launch(add_cubes, 3, [a, loss])
    with pytest.warns(UserWarning, match="state array 1") as caught:
        tape.backward(loss)
    assert len(caught) == 1


def test_a_sum_that_every_step_adds_to_and_reads(device):
    def forward(x, loss):
        running = zeros(1)

        def step(n):
            wp.launch(add_cubes, 3, [x, running])
            wp.launch(add_cubes, 1, [running, loss])

        wp.checkpointed_loop(7, step, [])
        return [running]

    check_both_modes(forward, lambda x: sum((n * np.sum(x**3)) ** 3 for n in range(8)))


def test_scratch_that_carries_some_elements_between_steps(device):
    @wp.kernel
    def put(x: wp.array[real], n: int, ring: wp.array[real]):
        ring[n % 3] = x[n % 3] * real(n)

    def forward(x, loss):
        ring = zeros(3)

        def step(n):
            wp.launch(put, 1, [x, n, ring])
            wp.launch(add_cubes, 3, [ring, loss])

        wp.checkpointed_loop(9, step, [])
        return [ring]

    check_both_modes(forward, lambda x: sum(min(3, 9 - n) * (x[n % 3] * n) ** 3 for n in range(9)))


def test_arrays_that_outlive_their_step(device):
    x, loss, made = variable(VALUES), zeros(1), []

    def step(source):
        made.append(zeros(1))
        wp.launch(sine, 1, [source, made[-1]])

    with wp.Tape(), pytest.raises(wp.WarpCodegenError, match="before the loop"):
        wp.checkpointed_loop(4, lambda n: step(made[-1] if n else x), [])

    with wp.Tape() as tape:
        wp.checkpointed_loop(4, lambda n: step(x), [])
    with pytest.raises(wp.WarpCodegenError, match="before the loop"):
        tape.backward(made[-1])
    with pytest.raises(wp.WarpCodegenError, match="before the loop"):
        tape.backward(grads={made[-1]: variable([1])})
    with tape:
        wp.launch(add_cubes, 1, [made[-1], loss])
    with pytest.raises(wp.WarpCodegenError, match="before the loop"):
        tape.backward(loss)


@pytest.mark.parametrize("failing_call", [5, 13])
def test_an_exception_in_a_step(device, failing_call):
    a, loss, calls = variable(VALUES), zeros(1), iter(range(99))
    gc.collect()
    before = wp.statistics()["live_array_bytes"]

    def step(n):
        wp.launch(sine, 3, [a, a])
        if next(calls) == failing_call:
            raise KeyError("mine")

    tape = wp.Tape()
    with pytest.raises(KeyError, match="mine"):
        with tape:
            wp.checkpointed_loop(9, step, [a])
        final = a.numpy().copy()
        tape.backward(loss)
    if failing_call < 9:
        with pytest.raises(wp.WarpCodegenError, match="did not finish"):
            tape.backward(loss)
    else:
        np.testing.assert_array_equal(a.numpy(), final)
    tape.reset()
    tape.backward(loss)
    assert wp.statistics()["live_array_bytes"] == before


def test_misuse(device):
    a, loss = zeros(3), zeros(1)
    with wp.Tape() as tape:
        wp.checkpointed_loop(2, lambda n: wp.launch(sine, 3, [a, a]), [a])
    with pytest.raises(NotImplementedError, match="checkpointed loop"):
        tape.hvp(loss, {a: a})
    for action in (tape.reset, lambda: tape.backward(loss), lambda: tape.record_func(print, [a])):
        with tape, pytest.raises(RuntimeError, match="in the middle"):
            wp.checkpointed_loop(2, lambda n, action=action: action(), [a])
    with pytest.raises(ValueError, match="negative"):
        wp.checkpointed_loop(-1, print, [a])
    with pytest.raises(TypeError):
        wp.checkpointed_loop(1, print, [3])
