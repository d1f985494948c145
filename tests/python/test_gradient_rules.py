"""Hand-written derivatives and replays, and `wp.grad`."""

import numpy as np
import pytest
from derivatives import add_cubes, check, real, record, variable, zeros

import weft as wp

VALUES = [0.5, 1.25, 2.0]


def each(function):
    """A forward pass that sums `function(x[i], x[0])`, squared."""

    @wp.kernel
    def apply(x: wp.array[real], loss: wp.array[real]):
        v = function(x[wp.tid()], x[0])
        loss[0] += v * v

    return lambda x, loss: wp.launch(apply, len(x), [x, loss])


# The rounding hides the derivative from the compiler, so only a rule can give it.
@wp.func
def opaque(v: real):
    return wp.round(v * real(2.0**50)) / real(2.0**50)


def test_an_adjoint_rule_serves_every_mode(device):
    @wp.func
    def scaled_sine(a: real, b: real):
        return opaque(wp.sin(a) * b)

    @wp.func_grad(scaled_sine)
    def _(a: real, b: real, seed: real):
        wp.adjoint[a] += wp.cos(a) * b * seed
        wp.adjoint[b] += wp.sin(a) * seed

    check(each(scaled_sine), lambda x: np.sum((np.sin(x) * x[0]) ** 2), VALUES)


def test_a_tangent_rule_serves_every_mode(device):
    @wp.func
    def root(a: real, b: real):
        r = real(1)
        for _ in range(40):
            r = opaque((r + a * b / r) / real(2))
        return r

    @wp.func_tangent(root)
    def _(a: real, b: real, r: real, da: real, db: real):
        return (da * b + a * db) / (real(2) * r)

    @wp.func
    def shifted(a: real, b: real):
        return root(a, b) + a

    check(each(shifted), lambda x: np.sum((np.sqrt(x * x[0]) + x) ** 2), VALUES)


def test_a_rule_with_vectors_and_two_results_in_a_loop(device):
    @wp.func
    def polar(v: wp.vec2d, turns: int):
        return opaque(wp.length(v)), wp.vec2d(opaque(v.y * v.x), real(turns))

    @wp.func_grad(polar)
    def _(v: wp.vec2d, turns: int, of_length: real, of_pair: wp.vec2d):
        wp.adjoint[v] += wp.normalize(v) * of_length
        wp.adjoint[v].x += v.y * of_pair.x
        wp.adjoint[v][1] += v.x * of_pair.x

    @wp.func
    def iterate(a: real, b: real):
        for n in range(int(b * real(5))):
            a, pair = polar(wp.vec2d(a, b), n)
            b = pair.x + pair.y
        return a + b

    def model(x):
        a, b = x, x[0]
        for n in range(2):
            a, b = np.hypot(a, b), a * b + n
        return np.sum((a + b) ** 2)

    check(each(iterate), model, VALUES)


def test_a_rule_that_uses_arrays(device):
    @wp.func
    def square_into(x: wp.array[real], y: wp.array[real], i: int):
        y[i] = opaque(x[i] * x[i])

    @wp.func_grad(square_into)
    def _(x: wp.array[real], y: wp.array[real], i: int):
        wp.adjoint[x][i] += real(2) * x[i] * wp.adjoint[y][i]
        wp.adjoint[y][i] = real(0)

    @wp.kernel
    def squares(x: wp.array[real], y: wp.array[real]):
        square_into(x, y, wp.tid())

    def forward(x, loss):
        y = zeros(3)
        wp.launch(squares, 3, [x, y])
        x.zero_()
        wp.launch(add_cubes, 3, [y, loss])

    def from_copy(x, loss):
        forward(wp.clone(x), loss)

    check(from_copy, lambda x: np.sum(x**6), VALUES, modes=["reverse"])
    tape, x, loss, _ = record(from_copy, VALUES)
    with pytest.raises(wp.WarpCodegenError, match=r"test_gradient_rules.py:\d+.*forward mode cannot"):
        tape.jvp({x: wp.ones_like(x)}, [loss])
    with pytest.raises(wp.WarpCodegenError, match=r"test_gradient_rules.py:\d+.*forward mode cannot"):
        tape.hvp(loss, {x: wp.ones_like(x)})


def test_a_replay_gives_the_slot_of_an_atomic_counter(device):
    @wp.func
    def next_slot(count: wp.array[int], slots: wp.array[int], i: int):
        slots[i] = wp.atomic_add(count, 0, 1)
        return slots[i]

    @wp.func_replay(next_slot)
    def _(count: wp.array[int], slots: wp.array[int], i: int):
        return slots[i]

    @wp.kernel
    def compact(x: wp.array[real], count: wp.array[int], slots: wp.array[int], y: wp.array[real]):
        i = wp.tid()
        if x[i] > 1.0:
            y[next_slot(count, slots, i)] = x[i] * x[i]

    def forward(x, loss):
        count, slots, y = wp.zeros(1, dtype=int), wp.zeros(3, dtype=int), zeros(6)
        for source in (x, x[::-1]):
            wp.launch(compact, 3, [source, count, slots, y])
        wp.launch(add_cubes, 6, [y, loss])
        return count, slots, y

    check(forward, lambda x: 2 * np.sum(x[x > 1] ** 6), VALUES)


def test_a_rule_may_come_after_the_first_gradient(device):
    @wp.func
    def stepped(a: real, b: real):
        return wp.floor(a)

    def gradient():
        tape, x, loss, _ = record(each(stepped), VALUES)
        tape.backward(loss)
        return x.grad.numpy().tolist()

    assert gradient() == [0, 0, 0]

    @wp.func_grad(stepped)
    def _(a: real, b: real, seed: real):
        wp.adjoint[a] += seed

    assert gradient() == [0, 2, 4]


@pytest.mark.parametrize(
    ("rule", "problem"),
    [
        ("@wp.func_grad(f)\ndef g(a: float):\n    pass", "to take"),
        ("@wp.func_grad(f)\ndef g(a: float, s: float):\n    wp.adjoint[s] += a", "adjoint"),
        ("@wp.func_replay(f)\ndef g(a: float):\n    return 1", "to return"),
        ("@wp.func_tangent(f)\ndef g(a: float, r: float, d: float):\n    return wp.vec2(d)", "to return"),
    ],
)
def test_a_rule_that_does_not_fit_is_an_error(device, load, rule, problem):
    text = f"@wp.func\ndef f(a: float):\n    return a\n{rule}\n"
    text += "@wp.kernel\ndef k(x: wp.array[float]):\n    x[0] = f(x[0])"
    with pytest.raises((wp.WarpCodegenError, TypeError, RuntimeError), match=rf"made0.py:[5-7].*{problem}"):
        wp.launch(load(text).k, 1, [wp.ones(1)])


# ---- wp.grad


@wp.func
def energy(p: wp.vec2d, stiffness: real, power: int):
    e = stiffness
    for _ in range(power):
        e *= wp.sin(p.x) + p.y
    return e


def test_grad_gives_a_result_for_each_argument(device):
    @wp.kernel
    def forces(x: wp.array[real], power: int, out: wp.array[real]):
        by_p, by_stiffness, by_power = wp.grad(energy)(wp.vec2d(x[0], x[1]), x[2], power)
        out[0], out[1], out[2], out[3] = by_p.x, by_p.y, by_stiffness, real(by_power)

    out = zeros(4)
    wp.launch(forces, 1, [variable(VALUES), 50, out])
    base = np.sin(0.5) + 1.25
    np.testing.assert_allclose(out.numpy(), np.array([100 * np.cos(0.5), 100, base, 0]) * base**49)


def test_grad_is_differentiated_again(device):
    @wp.func
    def well(v: real):
        return wp.sin(v) * v

    @wp.func
    def slopes(a: real, b: real):
        return wp.grad(well)(a) * wp.grad(wp.grad(well))(b) + wp.grad(wp.tanh)(a)

    def model(x):
        slope, curve = np.cos(x) * x + np.sin(x), 2 * np.cos(x[0]) - np.sin(x[0]) * x[0]
        return np.sum((slope * curve + np.cosh(x) ** -2) ** 2)

    check(each(slopes), model, VALUES)


def test_grad_of_a_recurrence_has_a_tangent_but_no_adjoint(device):
    @wp.func
    def force(a: real, b: real):
        by_p, _by_stiffness, _by_power = wp.grad(energy)(wp.vec2d(a, b), a, int(b * real(7)))
        return by_p.y

    check(each(force), lambda x: np.sum((3 * x * (np.sin(x) + x[0]) ** 2) ** 2), VALUES, modes=["jvp"])
    tape, _, loss, _ = record(each(force), VALUES)
    with pytest.raises(wp.WarpCodegenError, match=r"test_gradient_rules.py:\d+.*Tape.hvp"):
        tape.backward(loss)


def test_grad_of_a_function_that_reads_an_array(device):
    @wp.func
    def weighted(v: real, weights: wp.array[real]):
        return wp.sin(v * weights[0])

    @wp.kernel
    def slopes(x: wp.array[real], loss: wp.array[real]):
        by_value, _by_weights = wp.grad(weighted)(x[wp.tid()], x)
        loss[0] += by_value

    def forward(x, loss):
        a = wp.clone(x)
        wp.launch(slopes, 3, [a, loss])
        a.zero_()

    check(forward, lambda x: np.sum(np.cos(x * x[0]) * x[0]), VALUES)


def test_grad_follows_hand_written_rules(device):
    @wp.func
    def cube(a: real):
        return opaque(a * a * a)

    @wp.func_grad(cube)
    def _(a: real, seed: real):
        wp.adjoint[a] += real(3) * a * a * seed

    @wp.func_tangent(cube)
    def _(a: real, result: real, change: real):
        return real(3) * a * a * change

    @wp.func
    def both(a: real, b: real):
        return wp.grad(cube)(a) * cube(b)

    check(each(both), lambda x: np.sum((3 * x**2 * x[0] ** 3) ** 2), VALUES)
