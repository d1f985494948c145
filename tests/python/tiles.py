"""Compares kernels with tiles, and their derivatives, with NumPy models."""

import numpy as np
from support import central_differences

import weft as wp

real = wp.float64


def check_derivatives(launch, model, values, modes=("reverse", "jvp")):
    """`launch(x, out)` leaves `model(x)` in `out`. Both are arrays of float64."""
    expected = np.asarray(model(values.copy()), dtype=np.float64)
    x = wp.array(values, dtype=real, requires_grad=True)
    out = wp.zeros(expected.shape, dtype=real, requires_grad=True)
    with wp.Tape() as tape:
        launch(x, out)
    scale = 1 + abs(expected).max()
    np.testing.assert_allclose(out.numpy(), expected, atol=1e-11 * scale)

    weights = np.cos(1.7 * np.arange(expected.size)).reshape(expected.shape)
    direction = np.sin(1 + 2.3 * np.arange(values.size)).reshape(values.shape)

    def gradient_at(point, step=1e-6):
        return central_differences(lambda v: np.sum(model(v) * weights), point, step)

    if "reverse" in modes:
        tape.backward(grads={out: wp.array(weights)})
        np.testing.assert_allclose(x.grad.numpy(), gradient_at(values), rtol=1e-5, atol=1e-6 * scale)
        tape.zero()
    if "jvp" in modes:
        change = (model(values + 1e-6 * direction) - model(values - 1e-6 * direction)) / 2e-6
        found = tape.jvp({x: wp.array(direction)}, [out])[out].numpy()
        np.testing.assert_allclose(found, change, rtol=1e-5, atol=1e-6 * scale)
    if "hvp" in modes:
        loss = wp.zeros(1, dtype=real, requires_grad=True)
        with tape:
            wp.launch(weigh, out.size, [out.flatten(), wp.array(weights.ravel()), loss])
        ahead, behind = (gradient_at(values + h * direction, 1e-4) for h in (1e-4, -1e-4))
        found = tape.hvp(loss, {x: wp.array(direction)})[x].numpy()
        np.testing.assert_allclose(found, (ahead - behind) / 2e-4, rtol=1e-4, atol=1e-4 * scale)


@wp.kernel
def weigh(a: wp.array[real], weights: wp.array[real], loss: wp.array[real]):
    loss[0] += a[wp.tid()] * weights[wp.tid()]
