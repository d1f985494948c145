"""The tape's own interface: callbacks, gradients, warnings, forward mode's arguments and pictures."""

import warnings
from pathlib import Path

import numpy as np
import pytest
from derivatives import add_cubes, check, real, record, sine, variable, zeros

import weft as wp

VALUES = np.array([0.5, -1.25, 2.0])


def sine_cubed(x, loss):
    y = zeros(3)
    wp.launch(sine, 3, [x, y])
    wp.launch(add_cubes, 3, [y, loss])
    return [y]


SLOPES = 3 * np.sin(VALUES) ** 2 * np.cos(VALUES)


def test_a_callback_sees_the_values_of_its_time(device):
    x, y, loss = variable(VALUES), variable(np.exp(VALUES)), zeros(1)
    with wp.Tape() as tape:
        tape.record_func(lambda: x.grad.assign(y.grad.numpy() * y.numpy()), [x, y])
        wp.launch(sine, 3, [y, y])
        wp.launch(add_cubes, 3, [y, loss])
    tape.backward(loss)
    e = np.exp(VALUES)
    np.testing.assert_allclose(x.grad.numpy(), 3 * np.sin(e) ** 2 * np.cos(e) * e)
    with pytest.raises(NotImplementedError, match="callback"):
        tape.jvp({x: x}, [loss])
    tape.zero()
    assert not x.grad.numpy().any()


def test_an_exception_in_a_callback_leaves_the_final_values(device):
    x, loss = variable(VALUES), zeros(1)
    with wp.Tape() as tape:
        tape.record_func(lambda: 1 / 0, [x])
        wp.launch(sine, 3, [x, x])
    with pytest.raises(ZeroDivisionError):
        tape.backward(loss)
    np.testing.assert_allclose(x.numpy(), np.sin(VALUES))
    with pytest.raises(RuntimeError, match="no gradient"):
        tape.record_func(print, [wp.zeros(1)])


def test_a_launch_recorded_by_hand(device):
    x, y, loss, tape = variable(VALUES), zeros(3), zeros(1), wp.Tape()
    for kernel, inputs, outputs in ((sine, [x], [y]), (add_cubes, [y], [loss])):
        wp.launch(kernel, 3, inputs, outputs)
        tape.record_launch(kernel, 3, 0, inputs, outputs, device)
    tape.backward(loss)
    np.testing.assert_allclose(x.grad.numpy(), SLOPES)
    with pytest.raises(wp.WarpCodegenError, match="has overwritten"):
        tape.record_launch(sine, 3, 0, [x], [x], device)


def test_gradients_of_arrays_and_structs(device):
    @wp.struct
    class Model:
        weights: wp.array[real]
        scale: real

    @wp.kernel
    def weigh(model: Model, loss: wp.array[real]):
        loss[0] += model.weights[wp.tid()] * model.scale

    model, loss = Model(), zeros(1)
    model.weights, model.scale = variable(VALUES), 4.0
    with wp.Tape() as tape:
        wp.launch(weigh, 3, [model, loss])
    tape.backward(loss)
    assert tape.gradients[model].weights.numpy().tolist() == [4, 4, 4]
    assert tape.get_adjoint(loss) is tape.gradients[loss] is loss.grad
    assert len(tape.gradients) == 2
    assert wp.zeros(1) not in tape.gradients


@pytest.mark.parametrize("checkpointed", [False, True])
def test_retain_grad_keeps_a_gradient_without_passing_it_twice(device, checkpointed):
    x, loss = variable(VALUES), zeros(1)
    y = wp.zeros(3, dtype=real, requires_grad=True, retain_grad=True)

    def step(n):
        wp.launch(sine, 3, [x, y]) if n else wp.copy(y, x)
        wp.launch(add_cubes, 3, [y, loss])

    with wp.Tape() as tape:
        wp.checkpointed_loop(2, step, [y], interval=1) if checkpointed else (step(0), step(1))
    tape.backward(loss)
    np.testing.assert_allclose(x.grad.numpy(), SLOPES + 3 * VALUES**2)
    np.testing.assert_allclose(y.grad.numpy(), 3 * np.sin(VALUES) ** 2 + 3 * VALUES**2)


# ---- Warnings


def messages(action):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        action()
    return [str(w.message) for w in caught]


def test_an_array_without_a_gradient_in_the_middle_warns_once(device):
    @wp.kernel
    def finish(middle: wp.array[real], loss: wp.array[real]):
        loss[0] += middle[wp.tid()]

    def backward(source):
        middle, loss = wp.zeros(3, dtype=real), zeros(1)
        with wp.Tape() as tape:
            wp.launch(sine, 3, [source, middle])
            wp.launch(finish, 3, [wp.clone(middle), loss])
        return messages(lambda: tape.backward(loss))

    assert backward(wp.array(VALUES)) == []
    (message,) = backward(variable(VALUES))
    assert "kernel 'finish', argument 'middle'" in message
    assert backward(variable(VALUES)) == []


def test_a_write_after_recording_warns_if_the_gradient_needs_the_values(device):
    @wp.kernel
    def weigh(needed: wp.array[real], spare: wp.array[real], loss: wp.array[real]):
        loss[0] += wp.exp(needed[0]) + spare[0]

    needed, spare, loss = zeros(1), zeros(1), zeros(1)
    with wp.Tape() as tape:
        wp.launch(weigh, 1, [needed, spare, loss])
    spare.fill_(1.0)
    assert messages(lambda: tape.backward(loss)) == []
    wp.launch(sine, 1, [spare, needed])
    (message,) = messages(lambda: tape.backward(loss))
    assert "kernel 'weigh', argument 'needed'" in message


# ---- Forward mode


def test_tangents_of_several_arrays_and_of_views(device):
    @wp.kernel
    def turn(angles: wp.array[float], points: wp.array[wp.vec3], out: wp.array[wp.vec3]):
        i = wp.tid()
        out[i] = wp.quat_rotate(wp.quat_from_axis_angle(wp.vec3(0.0, 0.0, 1.0), angles[i]), points[i])

    angles, out = wp.zeros(20, requires_grad=True), wp.zeros(20, dtype=wp.vec3, requires_grad=True)
    points = wp.full(20, wp.vec3(1, 2, 3), requires_grad=True)
    with wp.Tape() as tape:
        wp.launch(turn, 20, [angles, points, out])
    last = out[-2:]
    found = tape.jvp({angles[19:]: wp.ones(1), points: wp.full(20, wp.vec3(0, 0, 5))}, [last])
    np.testing.assert_allclose(found[last].numpy(), [[0, 0, 5], [-2, 1, 5]], atol=1e-6)


def test_mixed_second_derivatives(device):
    x, y, loss = variable([2.0]), variable([3.0]), zeros(1)
    with wp.Tape() as tape:
        both = wp.clone(x)
        wp.launch(add_cubes, 1, [y, both])
        wp.launch(add_cubes, 1, [both, loss])
    found = tape.hvp(loss, {x: variable([1.0])}, [x, y])
    assert [found[x].numpy()[0], found[y].numpy()[0]] == [6 * 29, 6 * 29 * 27]


def test_control_flow_and_components_in_every_mode(device):
    @wp.struct
    class Body:
        tag: int
        speed: wp.vec2d

    @wp.kernel
    def search(x: wp.array[real], bodies: wp.array[Body]):
        best, total = real(9), real(1)
        for j in range(len(x)):
            if x[j] <= 0.0:
                continue
            best = wp.min(best, x[j] * x[j])
            total += wp.where(x[j] > 1.0, wp.sqrt(x[j] - real(1)), wp.exp(x[j]))
        v = wp.vec2d(best, wp.log(total))
        v[0] = v[0] * v[1]
        v[1] = x[1]
        v[0] = v[0] + v[1]
        bodies[0].speed = v
        bodies[0].tag = 2

    @wp.kernel
    def measure(bodies: wp.array[Body], loss: wp.array[real]):
        loss[0] = wp.length_sq(bodies[0].speed) * real(bodies[0].tag)

    def forward(x, loss):
        bodies = wp.zeros(1, dtype=Body, requires_grad=True)
        wp.launch(search, 1, [x, bodies])
        wp.launch(measure, 1, [wp.clone(bodies), loss])

    def model(x):
        return 2 * ((x[0] ** 2 * np.log(1 + np.exp(x[0]) + np.sqrt(x[2] - 1)) + x[1]) ** 2 + x[1] ** 2)

    check(forward, model, VALUES)


def test_forward_mode_on_many_threads_that_collide(device):
    @wp.kernel
    def scatter(x: wp.array[real], bins: wp.array[real]):
        i = wp.tid()
        bins[i % 7] += x[i] * x[i - 1]

    values, direction = np.random.default_rng(0).normal(size=(2, 200_000))

    def forward(x, loss):
        bins = zeros(7)
        wp.launch(scatter, len(x), [x, bins])
        wp.launch(add_cubes, 7, [bins, loss])

    def gradient(x):
        which = np.arange(len(x)) % 7
        weights = 3 * np.bincount(which, x * np.roll(x, 1))[which] ** 2
        return weights * np.roll(x, 1) + np.roll(weights * x, -1)

    tape, x, loss, _ = record(forward, values)
    tangents = {x: wp.array(direction)}
    np.testing.assert_allclose(tape.jvp(tangents, [loss])[loss].numpy(), gradient(values) @ direction)
    expected = (gradient(values + 1e-6 * direction) - gradient(values - 1e-6 * direction)) / 2e-6
    np.testing.assert_allclose(tape.hvp(loss, tangents)[x].numpy(), expected, atol=1e-6 * abs(expected).max())


def test_forward_mode_and_arrays_inside_structs(device):
    @wp.struct
    class Link:
        values: wp.array[real]

    @wp.kernel
    def passed(link: Link, loss: wp.array[real]):
        loss[0] += wp.exp(link.values[wp.tid()])

    @wp.kernel
    def stored(links: wp.array[Link], loss: wp.array[real]):
        loss[0] += wp.exp(links[0].values[wp.tid()])

    def link_to(x):
        link = Link()
        link.values = x
        return link

    check(lambda x, loss: wp.launch(passed, 3, [link_to(x), loss]), lambda x: np.exp(x).sum(), VALUES)
    tape, x, loss, _ = record(
        lambda x, loss: wp.launch(stored, 3, [wp.array([link_to(x)], dtype=Link), loss]), VALUES
    )
    np.testing.assert_allclose(tape.jvp({x: x}, [loss])[loss].numpy(), np.exp(VALUES) @ VALUES)
    with pytest.raises(wp.WarpCodegenError, match=r"test_tape.py:\d+.*struct array"):
        tape.hvp(loss, {x: x})


def test_misuse_of_forward_mode(device):
    tape, x, loss, _ = record(sine_cubed, VALUES)
    with pytest.raises(RuntimeError, match=r"shape \(3,\)"):
        tape.jvp({x: zeros(2)}, [loss])
    with pytest.raises(RuntimeError, match="requires_grad"):
        tape.jvp({x: x}, [wp.zeros(1)])
    with pytest.raises(RuntimeError, match="one float"):
        tape.hvp(x, {x: x})
    with pytest.raises(TypeError):
        tape.jvp({x: VALUES}, [loss])


# ---- Pictures


def test_picture(device, tmp_path):
    x, loss = variable(VALUES), zeros(1)
    with wp.Tape() as tape:
        tape.record_scope_begin('the "model"')
        for _ in range(5):
            wp.launch(sine, 3, [x, x])
        tape.record_scope_begin("empty")
        tape.record_scope_end()
        tape.record_scope_end()
        wp.launch(add_cubes, 3, [x, loss])
    assert [scope[:2] for scope in tape.scopes] == [(0, 'the "model"'), (5, None)]
    text = tape.visualize(tmp_path / "tape.dot", array_labels={x: "angles"})
    assert text == (tmp_path / "tape.dot").read_text()
    assert text.startswith("digraph") and text.count("{") == text.count("}")
    assert r"the \"model\"" in text and "angles" in text
    assert text.count("sine") == 1
    assert tape.visualize(simplify_graph=False).count("sine") == 5
    assert "model" not in tape.visualize(ignore_graph_scopes=True)
    with pytest.raises(ValueError):
        tape.visualize(graph_direction="up")
    with pytest.raises(RuntimeError, match="no open scope"):
        tape.record_scope_end()


def test_the_newton_example_finds_the_equilibrium(device, run_python):
    example = Path(__file__).parents[2] / "examples" / "newton_cg.py"
    lines = run_python(example, "--springs", 10, "--device", device).splitlines()
    assert len(lines) < 15

    # Each spring carries the chain's horizontal pull, and the weight between it and the middle.
    pull, weights = np.linspace(1, 20, 200_001)[:, None], 0.981 * (np.arange(5) + 0.5)
    stretch = 0.1 * (1 / np.hypot(pull, weights) + 1 / 20)
    best = abs((stretch * pull).sum(axis=1) - 0.5).argmin()
    assert float(lines[-1].split()[-1]) == pytest.approx(stretch[best] @ weights, rel=1e-4)
