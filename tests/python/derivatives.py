"""Compares the tape's derivatives with finite differences of a NumPy model."""

import numpy as np
from support import central_differences

import weft as wp

real = wp.float64


def variable(values):
    return wp.array(np.array(values, dtype=np.float64), requires_grad=True)


def zeros(shape):
    return wp.zeros(shape, dtype=real, requires_grad=True)


@wp.kernel
def add_cubes(a: wp.array[real], loss: wp.array[real]):
    loss[0] += a[wp.tid()] * a[wp.tid()] * a[wp.tid()]


@wp.kernel
def sine(a: wp.array[real], out: wp.array[real]):
    out[wp.tid()] = wp.sin(a[wp.tid()])


def record(forward, values, make=wp.array):
    x, loss = make(np.array(values, dtype=np.float64), requires_grad=True), zeros(1)
    with wp.Tape() as tape:
        kept = forward(x, loss)
    return tape, x, loss, [x, loss, *(kept or ())]


def check(forward, model, values, make=wp.array, modes=("reverse", "jvp", "hvp")):
    """`forward(x, loss)` leaves `model(x)` in `loss[0]`, and may return arrays whose values must last."""
    values = np.array(values, dtype=np.float64)
    tape, x, loss, kept = record(forward, values, make)
    finals = [a.numpy().copy() for a in kept]
    np.testing.assert_allclose(finals[1][0], model(values.copy()), rtol=1e-10)

    gradient = central_differences(model, values)
    assert np.any(gradient)
    direction = np.cos(np.arange(values.size)).reshape(values.shape)
    tangents = {x: wp.array(direction)}
    for mode in (*modes, modes[0]):
        if mode == "reverse":
            tape.backward(loss)
            np.testing.assert_allclose(x.grad.numpy(), gradient, rtol=1e-5, atol=1e-7, err_msg=mode)
            tape.zero()
        elif mode == "jvp":
            found = tape.jvp(tangents, [loss])[loss].numpy()[0]
            np.testing.assert_allclose(
                found, np.sum(gradient * direction), rtol=1e-5, atol=1e-7, err_msg=mode
            )
        else:
            ahead, behind = (central_differences(model, values + h * direction, 1e-4) for h in (1e-4, -1e-4))
            expected = (ahead - behind) / 2e-4
            found = tape.hvp(loss, tangents)[x].numpy()
            np.testing.assert_allclose(found, expected, atol=1e-5 * (1 + abs(expected).max()), err_msg=mode)
        assert not x.grad.numpy().any()
        for array, final in zip(kept, finals, strict=True):
            np.testing.assert_array_equal(array.numpy(), final, err_msg=mode)
