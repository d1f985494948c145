"""Programs that change `Tape.launches` and `Tape.gradients`, or swap the tape that records."""

import gc
import weakref

import numpy as np
import pytest

import weft as wp
from weft.compat.private import context


@wp.kernel
def square(x: wp.array[float], y: wp.array[float]):
    y[0] = x[0] * x[0]


@wp.kernel
def add_cube(x: wp.array[float], total: wp.array[float]):
    total[0] += x[0] * x[0] * x[0]


def number(value):
    return wp.array([value], dtype=float, requires_grad=True)


def slope(tape, loss, x):
    tape.zero()
    tape.backward(loss)
    return x.grad.numpy()[0]


@pytest.mark.parametrize("one_by_one", [False, True])
def test_work_on_scratch_tapes_overwrites_what_others_need(device, one_by_one, recwarn):
    """x is squared in place three times, by turns on the tape and on a scratch tape."""
    first, x, y, loss = number(1.1), number(0), number(0), number(0)
    with wp.Tape() as tape:
        wp.copy(x, first)
        for _ in range(3):
            wp.launch(add_cube, 1, [x, loss])
            scratch = wp.Tape()
            context.runtime.tape = scratch
            wp.launch(square, 1, [x, y])
            wp.copy(x, y)
            wp.launch(add_cube, 1, [y, loss])
            vars(context.runtime)["tape"] = tape
            for items in [[item] for item in scratch.launches] if one_by_one else [scratch.launches]:
                tape.launches.extend(items)
            scratch.reset()
    expected = sum(p * 1.1 ** (p - 1) for p in (3, 6, 6, 12, 12, 24))
    assert len(tape.launches) == 13
    np.testing.assert_allclose(slope(tape, loss, first), expected, rtol=1e-5)
    np.testing.assert_allclose(tape.jvp({first: wp.ones(1)}, [loss])[loss].numpy(), expected, rtol=1e-5)
    assert not recwarn.list


def test_a_paused_tape_records_nothing_and_warns_of_what_it_missed(device):
    x, loss = number(2), number(0)
    with wp.Tape() as tape:
        wp.launch(add_cube, 1, [x, loss])
        context.runtime.tape = None
        wp.launch(add_cube, 1, [number(1), x])
        context.runtime.tape = tape
    assert len(tape.launches) == 1
    with pytest.warns(UserWarning, match="add_cube"):
        tape.backward(loss)


def test_launches_that_are_removed_have_no_part(device):
    x, loss = number(2), number(0)
    with wp.Tape() as tape:
        for factor in (1, 10, 100):
            wp.launch(add_cube, 1, [x, loss])
            x.fill_(2 * factor)
    whole = list(tape.launches)
    assert slope(tape, loss, x) == 12
    del tape.launches[0]
    assert slope(tape, loss, x) == 0  # the first fill goes with the launch after it
    tape.launches = whole
    assert tape.launches.pop() is whole[2] and slope(tape, loss, x) == 12
    with pytest.raises(NotImplementedError, match="another order"):
        tape.launches.reverse()
    assert tape.launches == whole[:2] and slope(tape, loss, x) == 12
    tape.launches.clear()
    tape.backward(loss)
    assert x.grad.numpy()[0] == 12  # as it was


def test_functions_and_launches_that_are_added_by_hand(device):
    x, loss, calls = number(2), number(0), []
    wp.launch(add_cube, 1, [x, loss])
    tape = wp.Tape()
    tape.launches += [lambda: calls.append(x.grad.numpy()[0]), [add_cube, 1, 0, [x], [loss], device]]
    tape.backward(loss)
    assert calls == [12]
    with pytest.raises(TypeError, match="a function or a launch"):
        tape.launches.append(3)


def test_a_copy_is_listed_as_its_adjoint(device):
    source, dest = wp.ones(4, requires_grad=True), wp.zeros(3, requires_grad=True)
    with wp.Tape() as tape:
        wp.copy(dest, source, 1, 2, 2)
    dest.grad.assign([1, 2, 3])
    tape.launches[0]()
    assert (source.grad.numpy().tolist(), dest.grad.numpy().tolist()) == ([0, 0, 2, 3], [1, 0, 0])


def test_a_checkpointed_loop_cannot_move(device):
    x, loss = number(2), number(0)
    with wp.Tape() as scratch:
        wp.checkpointed_loop(2, lambda _: wp.launch(add_cube, 1, [x, loss]), [loss])
        wp.launch(add_cube, 1, [x, loss])
    tape = wp.Tape()
    with pytest.raises(NotImplementedError, match="checkpointed loops"):
        tape.launches.extend(scratch.launches)


def test_gradients_can_be_given_and_replaced(device):
    x, other, loss = number(2), number(1), number(0)
    with wp.Tape() as tape:
        wp.launch(add_cube, 1, [x, loss])
    other.grad.fill_(5)
    tape.gradients[other] = other.grad
    assert [id(a) for a in tape.gradients] == [id(x), id(loss), id(other)]
    tape.zero()
    assert other.grad.numpy()[0] == 0
    tape.gradients = {}
    assert len(tape.gradients) == 0


def test_a_tape_goes_without_a_collection(device):
    gc.disable()
    try:
        with wp.Tape() as tape:
            wp.launch(add_cube, 1, [number(2), number(0)])
        launches, watcher = tape.launches, weakref.ref(tape)
        del tape
        assert watcher() is None and len(launches) == 1
    finally:
        gc.enable()


def test_gradients_lists_the_arrays_of_a_recorded_function(device):
    x, tape = number(2.0), wp.Tape()
    grad = x.grad
    tape.record_func(lambda: None, [x])
    assert [id(key) for key in tape.gradients] == [id(x)]
    x.requires_grad = False
    assert tape.gradients[x] is grad
    tape.reset()
    assert x not in tape.gradients
