"""Jacobians against ones derived by hand, and the checks against gradients that are known to be wrong."""

import sys

import numpy as np
import pytest
from support import random, strided

import weft as wp
from weft.autograd import gradcheck, gradcheck_tape, jacobian, jacobian_fd, jacobian_plot

both = pytest.mark.parametrize("method", [jacobian, jacobian_fd])


def tracked(values, dtype=wp.float64):
    """An array whose gradient is not zero to begin with."""
    made = wp.array(values, dtype, requires_grad=True)
    made.grad.fill_(7)
    return made


def contents(*arrays):
    return [each.numpy().tobytes() for a in arrays for each in (a, a.grad)]


def matrix(a):
    return a._numbers().reshape(len(a), -1)


@wp.kernel
def mix(
    scale: wp.float64,
    x: wp.array[wp.vec2d],
    z: wp.array[wp.float64],
    total: wp.array[wp.float64],
    w: wp.array[wp.vec2d],
):
    i = wp.tid()
    wp.atomic_add(total, 0, scale * x[i][0] * x[i][1] * z[i])
    w[i] = wp.vec2d(z[i] * z[i], x[i][0])


def mix_arguments():
    x = strided([[1.0, 2.0], [3.0, 4.0]], wp.vec2d, requires_grad=True)
    return [2.0, x, tracked([5.0, 6.0])], [tracked([9.0]), tracked(np.ones((2, 2)), wp.vec2d)]


MIX = {
    (1, 0): [[20, 10, 48, 36]],
    (1, 1): [[0, 0, 0, 0], [1, 0, 0, 0], [0, 0, 0, 0], [0, 0, 1, 0]],
    (2, 0): [[4, 24]],
    (2, 1): [[10, 0], [0, 0], [0, 12], [0, 0]],
}


@both
def test_jacobians_of_a_kernel(device, method):
    inputs, outputs = mix_arguments()
    before = contents(*inputs[1:], *outputs)
    found = method(mix, 2, inputs, outputs)
    assert list(found) == list(MIX) and contents(*inputs[1:], *outputs) == before
    assert (found[1, 1].shape, found[1, 1].dtype, found[1, 1].device) == ((4, 2), wp.vec2d, device)
    for pair, expected in MIX.items():
        np.testing.assert_allclose(matrix(found[pair]), expected, atol=1e-8)


def test_masks_and_limits(device):
    arguments = mix, 2, *mix_arguments()
    assert list(jacobian(*arguments, [("x", "w"), (2, 0), ("scale", 1)])) == [(1, 1), (2, 0)]
    rows = matrix(jacobian(*arguments, max_outputs_per_var=2)[1, 1])
    columns = matrix(jacobian_fd(*arguments, max_inputs_per_var=1)[1, 1])
    assert rows[:2].tolist() == MIX[1, 1][:2] and np.isnan(rows[2:]).all()
    assert columns[:, 0] == pytest.approx([0, 1, 0, 0]) and np.isnan(columns[:, 1:]).all()
    assert gradcheck(*arguments, max_inputs_per_var=1, max_outputs_per_var=2, show_summary=False)
    for mask in [("w", "w"), ("x", 2)]:
        with pytest.raises(ValueError, match="in the mask"):
            jacobian(*arguments, [mask])


@wp.kernel
def scale_in_place(x: wp.array[wp.float64], by: wp.array[wp.float64]):
    i = wp.tid()
    x[i] = x[i] * x[i] * by[i]


@both
def test_a_function_that_overwrites_its_input(device, method):
    x, hidden = tracked([1.0, 2.0]), tracked([3.0, 0.5])

    def twice(x):
        for _ in range(2):
            wp.launch(scale_in_place, 2, [x, hidden])
        return wp.clone(x), x[1:]

    before = contents(x, hidden)
    found = method(twice, inputs=[x])
    np.testing.assert_allclose(found[0, 0].numpy(), np.diag([108, 4]), rtol=1e-6)
    np.testing.assert_allclose(found[0, 1].numpy(), [[0, 4]], rtol=1e-6)
    assert contents(x, hidden) == before
    jacobian(twice, inputs=[x], restore_inputs=False)
    assert x.list() == [27, 2]


@both
def test_arrays_are_restored_after_an_error(device, method):
    x, calls = tracked([1.0, 2.0]), []

    def fails(x):
        x.fill_(5)
        calls.append(x)
        if method is jacobian or len(calls) == 2:
            raise KeyError
        return x

    before = contents(x)
    with pytest.raises(KeyError):
        method(fails, inputs=[x])
    assert contents(x) == before


@wp.struct
class Body:
    tag: wp.int8
    mass: wp.float32
    velocity: wp.vec2d


@wp.struct
class World:
    bodies: wp.array[Body]
    energy: wp.array[wp.float64]


@wp.kernel
def energies(world: World, later: World):
    body = world.bodies[0]
    later.energy[0] = wp.float64(body.mass) * wp.length_sq(body.velocity) * wp.float64(body.tag)
    later.bodies[0] = body


@both
def test_struct_arrays_and_arrays_in_structs(device, method):
    body, world, later = Body(), World(), World()
    body.tag, body.mass, body.velocity = 2, 3.0, wp.vec2d(1, 2)
    world.bodies = wp.array([body], Body, requires_grad=True)
    later.bodies, later.energy = wp.zeros(1, Body, requires_grad=True), tracked([0.0])
    found = method(energies, 1, [world], [later])
    slope = found["world.bodies", "later.energy"].numpy()[0, 0]
    assert [slope["tag"], slope["mass"], *slope["velocity"]] == pytest.approx([0, 10, 12, 24])
    assert found["world.bodies", "later.bodies"].numpy()["mass"].tolist() == [[1], [0], [0]]
    assert list(method(energies, 1, [world], [later], [(0, "later.energy")])) == [
        ("world.bodies", "later.energy")
    ]
    assert later.energy.list() == [0] and later.energy.grad.list() == [7]


@wp.kernel
def through_worlds(x: wp.array[wp.float64], worlds: wp.array[World], y: wp.array[wp.float64]):
    worlds[0].energy[1] = x[0]
    y[0] = x[0] * x[0]


def test_arrays_inside_struct_arrays_are_restored(device):
    world = World()
    world.energy = tracked([2.0, 3.0])
    before = contents(world.energy)
    found = jacobian_fd(through_worlds, 1, [tracked([4.0]), wp.array([world], World)], [tracked([0.0])])
    assert found[0, 0].list() == pytest.approx([8]) and contents(world.energy) == before


@both
@pytest.mark.parametrize("dtype", [wp.float16, wp.bfloat16, wp.float32])
def test_a_step_that_the_type_would_lose_grows(device, method, dtype):
    x = tracked([[1.0, 4096.0], [0.0, -3.0]], dtype)
    found = method(lambda x: x + x, inputs=[x])[0, 0]
    assert found.dtype is dtype
    np.testing.assert_array_equal(matrix(found), 2 * np.eye(4))


@wp.func
def square(x: wp.float64):
    return x * x


@wp.func_grad(square)
def wrong_past_two(x: wp.float64, adjoint: wp.float64):
    wp.adjoint[x] += wp.float64(2.0) * wp.min(x, wp.float64(2.0)) * adjoint


@wp.kernel
def squares(x: wp.array[wp.float64], y: wp.array[wp.float64]):
    y[wp.tid()] = square(x[wp.tid()])


def test_gradcheck_finds_the_wrong_entry(device, capsys):
    assert gradcheck(squares, 3, [tracked(random(3))], [tracked(np.zeros(3))]) is True
    assert "d y / d x: all 9 entries agree" in capsys.readouterr().out
    arguments = squares, 3, [tracked([1.0, 3.0, 2.5])], [tracked(np.zeros(3))]
    with pytest.raises(ValueError, match=r"2 of 9 .* row 1 and column 1, is 4 by reverse mode and 6 by"):
        gradcheck(*arguments, show_summary=False)
    assert gradcheck(*arguments, raise_exception=False, show_summary=False) is False
    assert gradcheck(*arguments, rtol=0.4, show_summary=False)
    assert not capsys.readouterr().out


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_what_is_not_finite_fails(device, value):
    assert not gradcheck(squares, 1, [tracked([value])], [tracked([0.0])], raise_exception=False)


@wp.kernel(enable_backward=False)
def forward_only(x: wp.array[wp.float64], y: wp.array[wp.float64]):
    y[0] = x[0]


def test_gradcheck_tape(device, capsys):
    x, y, z = tracked([1.5, 0.5]), tracked([0.0, 0.0]), tracked([0.0, 0.0])
    with wp.Tape() as tape:
        wp.launch(squares, 2, [x], [y])
        tape.record_func(lambda: None, [y])
        wp.launch(forward_only, 1, [x], [wp.zeros(1, wp.float64)])
        wp.launch(squares, 2, [y, z])
        wp.launch(scale_in_place, 2, [z, x])
    before = contents(x, y, z)
    with pytest.raises(ValueError, match=r"'squares' in launch 3 .*\n  d y / d x"):
        gradcheck_tape(tape)
    assert gradcheck_tape(tape, raise_exception=False) is False
    assert gradcheck_tape(tape, blacklist_kernels=["squares"])
    assert gradcheck_tape(tape, whitelist_kernels=["scale_in_place"])
    assert gradcheck_tape(tape, input_output_masks={"squares": [(0, 0)]})
    assert gradcheck_tape(tape, skip_to_launch_index=4)
    capsys.readouterr()
    assert gradcheck_tape(tape, reverse_launches=True, skip_to_launch_index=2)
    assert capsys.readouterr().out.count("launch") == 1 and contents(x, y, z) == before


@wp.kernel
def squares_in_world(world: World, y: wp.array[wp.float64]):
    y[0] = world.energy[0] * world.energy[0]


@pytest.mark.filterwarnings("error")
def test_a_checked_tape_still_goes_backward(device):
    world, y = World(), tracked([0.0])
    world.energy = tracked([3.0])
    with wp.Tape() as tape:
        wp.launch(squares_in_world, 1, [world], [y])
        wp.launch(scale_in_place, 1, [y], [world.energy])
    assert gradcheck_tape(tape)
    tape.backward(y)
    assert world.energy.grad.list() == [7 + 5 * 3**4]


def test_bad_arguments(device):
    x, y = tracked([1.0]), tracked([0.0])
    for call, error, text in [
        (lambda: jacobian(squares, 1, [x, y]), ValueError, "outputs"),
        (lambda: jacobian(squares, 1, x, [y]), TypeError, "in a list"),
        (lambda: jacobian(squares, None, [x], [y]), TypeError, "dim"),
        (lambda: jacobian(forward_only, 1, [x], [y]), ValueError, "enable_backward"),
        (
            lambda: jacobian(lambda x: wp.launch(forward_only, 1, [x, y]), None, [x], [y]),
            ValueError,
            "enable_b",
        ),
        (lambda: jacobian(lambda x: None, inputs=[x]), ValueError, "returned no arrays"),
        (lambda: jacobian(3, inputs=[x]), TypeError, "a kernel or a Python function"),
        (lambda: jacobian_fd(squares, 1, [x], [y], eps=0), ValueError, "eps"),
    ]:
        with pytest.raises(error, match=text):
            call()
    with wp.Tape() as tape, pytest.raises(RuntimeError, match="already recording"):
        jacobian_fd(squares, 1, [x], [y])
    assert not tape.launches
    with pytest.warns(UserWarning, match="no gradient was checked"):
        gradcheck(squares, 1, [wp.ones(1, wp.float64)], [y])


def test_plots(cpu, monkeypatch):
    pytest.importorskip("matplotlib").use("agg")
    pyplot, shown = pytest.importorskip("matplotlib.pyplot"), []
    monkeypatch.setattr(pyplot, "show", lambda: shown.append(pyplot.gcf().canvas.draw()))
    inputs, outputs = mix_arguments()
    found = jacobian(mix, 2, inputs, outputs, plot_jacobians=True)
    figure = jacobian_plot(found, mix, inputs, scale_colors_per_submatrix=True, log_scale=True)
    drawn = {(a.get_xlabel(), a.get_ylabel()): a.images[0].get_array() for a in figure.axes if a.images}
    assert len(drawn) == 4 and drawn["z", "w"].tolist() == MIX[2, 1]
    gradcheck(mix, 2, inputs, outputs, plot_relative_error=True, plot_absolute_error=True)
    assert len(shown) == 4
    pyplot.close("all")


def test_plots_name_what_they_need(cpu, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match="need Matplotlib"):
        jacobian(mix, 2, *mix_arguments(), plot_jacobians=True)
