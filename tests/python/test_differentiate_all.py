"""A tape that differentiates code which was not written for it."""

import numpy as np
import pytest
from derivatives import add_cubes, real, variable, zeros
from support import central_differences, random

import weft as wp

pytestmark = pytest.mark.filterwarnings("error")
START = random(4, low=0.2, dtype=np.float64)


@wp.kernel(enable_backward=False)
def mix(a: wp.array[real], b: wp.array[real]):
    b[wp.tid()] = wp.sin(a[wp.tid()]) * (b[wp.tid()] + real(0.5))


def library_step(x, scratch):
    """With arrays that have no gradient: one that lasts, views of it, and some of its own."""
    wp.launch(mix, 4, [x, scratch])
    own = wp.clone(scratch)
    own[:1].fill_(2.0)
    wp.launch(mix, 2, [own[:2], scratch[2:]])
    wp.launch(mix, 4, [scratch, x])


def model(x, steps):
    scratch = np.zeros(4)
    for _ in range(steps):
        scratch = np.sin(x) * (scratch + 0.5)
        scratch[2:] = np.sin([2.0, scratch[1]]) * (scratch[2:] + 0.5)
        x = np.sin(scratch) * (x + 0.5)
    return np.sum(x**3)


@pytest.mark.parametrize("is_checkpointed", [False, True])
def test_derivatives_pass_through_all_of_it(device, is_checkpointed):
    x, scratch, loss = variable(START), wp.zeros(4, dtype=real), zeros(1)
    with wp.Tape(differentiate_all=True) as tape:
        if is_checkpointed:
            wp.checkpointed_loop(5, lambda _: library_step(x, scratch), [x, scratch])
        else:
            for _ in range(5):
                library_step(x, scratch)
        wp.launch(add_cubes, 4, [x, loss])
    gradient = central_differences(lambda x: model(x, 5), START)
    for _ in range(2):
        tape.backward(loss)
        np.testing.assert_allclose(x.grad.numpy(), gradient, rtol=1e-5, atol=1e-9)
        x.grad.zero_()
    change = tape.jvp({x: wp.ones_like(x)}, [loss])[loss]
    np.testing.assert_allclose(change.numpy(), gradient.sum(), rtol=1e-5)
    assert scratch.grad is None


def test_another_tape_leaves_the_kernel_alone(device):
    x, y = variable(START), zeros(4)
    for asks in (True, False):
        with wp.Tape(differentiate_all=asks) as tape:
            wp.launch(mix, 4, [x, y])
    with pytest.warns(match="backward pass is disabled"):
        tape.backward(grads={y: wp.ones_like(y)})
    assert not x.grad.numpy().any()


def test_a_library_call_needs_gradients_of_its_arrays_own(device):
    x, sums, loss = variable(START), wp.zeros(4, dtype=real), zeros(1)
    with wp.Tape(differentiate_all=True) as tape:
        wp.utils.array_scan(x, sums)
        wp.launch(add_cubes, 4, [sums, loss])
    with pytest.raises(wp.WarpCodegenError, match=r"array_scan.*requires_grad"):
        tape.backward(loss)


def test_what_cannot_be_differentiated_names_its_line(device, load):
    kernel = load("""
        @wp.func_native("return 2 * x;")
        def twice(x: float) -> float: ...
        @wp.kernel(enable_backward=False)
        def k(x: wp.array[float]):
            x[0] = twice(x[0])
    """).k
    x = wp.ones(1, requires_grad=True)
    with wp.Tape(differentiate_all=True) as tape:
        wp.launch(kernel, 1, [x])
    with pytest.raises(wp.WarpCodegenError, match=r"made0.py:6:.*no adj_snippet"):
        tape.backward(x)
