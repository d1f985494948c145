"""Functions that take arrays stay calls, so that code grows with the source."""

import numpy as np
import pytest
from derivatives import add_cubes, check, zeros
from support import lanes_of, random

import weft as wp


def doubling(depth, first, combine, call, options=""):
    """Each function calls the one before it twice."""
    text = (
        f"real = wp.float64\n@wp.func\ndef f0(a: wp.array[real], b: wp.array[real], i: int):\n    {first}\n"
    )
    for k in range(1, depth + 1):
        body = combine.replace("f(", f"f{k - 1}(")
        text += f"@wp.func\ndef f{k}(a: wp.array[real], b: wp.array[real], i: int):\n    {body}\n"
    text += f"@wp.kernel({options})\ndef kernel(a: wp.array[real], b: wp.array[real]):\n    i = wp.tid()\n"
    return text + f"    {call.replace('f(', f'f{depth}(')}\n"


READING = (
    "return wp.sin(a[i])",
    "return f(a, b, i) * real(0.5) + f(a, b, i + 1) * real(0.25)",
    "b[i] = f(a, b, i)",
)
ADDING = ("b[i] += a[i] * a[i]", "f(a, b, i); f(a, b, i)", "f(a, b, i)")
IN_PLACE = ("a[i] = wp.sin(a[i]) + real(0.25)", "f(a, b, i); f(a, b, i)", "f(a, b, i)")
SWAPPING = ("a[i] = b[i] * real(0.5) + real(1.0)", "f(a, b, i); f(b, a, i)", "f(a, b, i)")
SLICING = ("return a[i]", "return f(a[1:], b, i) + f(a[::1], b, i)", "b[i] = f(a, b, i)")


@pytest.mark.parametrize("shape", [READING, ADDING, SWAPPING, SLICING])
@pytest.mark.parametrize("adjoint", [False, True])
def test_code_grows_with_the_source(load, shape, adjoint):
    sizes = [len(load(doubling(depth, *shape)).kernel.listing("ir", adjoint=adjoint)) for depth in (20, 80)]
    assert sizes[0] < 200_000 and sizes[1] < 6 * sizes[0]


def test_a_gradient_passes_through_calls_that_read(device, load):
    kernel = load(doubling(9, *READING)).kernel
    assert " call " in kernel.listing("ir") and " call " in kernel.listing("ir", adjoint=True)
    assert lanes_of(kernel) == lanes_of(load(doubling(0, *READING)).kernel)

    def forward(x, loss):
        y = zeros(5)
        wp.launch(kernel, 5, [x, y])
        wp.launch(add_cubes, 5, [y, loss])

    def model(x):
        y = np.sin(x)
        for _ in range(9):
            y = 0.5 * y[:-1] + 0.25 * y[1:]
        return np.sum(y**3)

    check(forward, model, random(14, low=0.5))


def test_a_gradient_passes_through_calls_that_write(device, load):
    kernel = load(doubling(10, *ADDING)).kernel
    assert " call " in kernel.listing("ir", adjoint=True)

    def forward(x, loss):
        y = zeros(3)
        wp.launch(kernel, 3, [x, y])
        wp.launch(add_cubes, 3, [y, loss])

    check(forward, lambda x: np.sum((1024 * x * x) ** 3), random(3))


def test_calls_that_work_in_place_are_inlined_for_their_gradient(device, load):
    kernel = load(doubling(7, *IN_PLACE)).kernel
    assert " call " in kernel.listing("ir")

    def forward(x, loss):
        y = wp.clone(x)
        wp.launch(kernel, 3, [y, None])
        wp.launch(add_cubes, 3, [y, loss])
        wp.launch(add_cubes, 3, [x, loss])

    def model(x):
        y = x
        for _ in range(128):
            y = np.sin(y) + 0.25
        return np.sum(y**3 + x**3)

    check(forward, model, random(3))


def test_a_gradient_that_would_take_endless_inlining_is_refused(load):
    with pytest.raises(wp.WarpCodegenError, match="same launch may have written"):
        load(doubling(40, *IN_PLACE)).kernel.listing(adjoint=True)


def test_calls_swap_their_arrays(device, load):
    def model(depth, a, b):
        if depth:
            model(depth - 1, a, b)
            model(depth - 1, b, a)
        else:
            a[:] = b * 0.5 + 1

    expected = random(2, 21, dtype=np.float64)
    a, b = wp.array(expected[0]), wp.array(expected[1])
    wp.launch(load(doubling(8, *SWAPPING)).kernel, 21, [a, b])
    model(8, *expected)
    np.testing.assert_allclose([a.numpy(), b.numpy()], expected)


def test_a_check_that_fails_in_a_call_ends_the_thread(device, load):
    text = doubling(7, "b[i] += a[i + 2]", "f(a, b, i); f(a, b, i)", "f(a, b, i); b[i] = real(-1.0)")
    kernel = load('wp.set_module_options({"mode": "debug"})\n' + text).kernel
    assert " call " in kernel.listing("ir")
    b = zeros(1)
    with pytest.raises(IndexError, match=r"(?s)index 2 is out of range.*a\[i \+ 2\]"):
        wp.launch(kernel, 1, [zeros(2), b])
    assert b.numpy().tolist() == [0]


def test_each_pass_can_be_listed(load):
    kernel = load(doubling(7, *READING)).kernel
    assert "[memory -1" in kernel.listing(after="inline") and "[memory -1" not in kernel.listing(after="bind")
    assert "atomic_add" not in kernel.listing(after="track-writes", adjoint=True)
    assert "atomic_add" in kernel.listing(after="differentiate", adjoint=True)
    assert kernel.listing(after="addresses") == kernel.listing("ir")
    with pytest.raises(ValueError, match="no pass called 'polish'; expected one of inline, bind"):
        kernel.listing(after="polish")
