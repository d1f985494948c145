"""Gradients through loops, choices, overwrites and copies: right, or an error that names the line."""

import functools

import derivatives
import numpy as np
import pytest
from derivatives import add_cubes, real, sine
from support import random, strided

import weft as wp

check = functools.partial(derivatives.check, modes=["reverse"])


@wp.kernel
def pendulum(p: wp.array[real], steps: int, loss: wp.array[real]):
    angle, speed = p[0], p[1]
    for _ in range(steps + 7 * wp.tid()):
        speed -= 0.001 * p[2] * wp.sin(angle)
        angle += 0.001 * speed
    loss[0] += angle


@pytest.mark.parametrize("steps", [0, 1, 2, 31, 32, 33, 600, 20_000])
def test_recurrence_of_any_length(device, steps):
    def model(p):
        total = 0
        for thread in range(3):
            angle, speed = p[:2]
            for _ in range(steps + 7 * thread):
                speed -= 0.001 * p[2] * np.sin(angle)
                angle += 0.001 * speed
            total += angle
        return total

    check(lambda x, loss: wp.launch(pendulum, 3, [x, steps, loss]), model, [0.9, -0.2, 1.5])


def test_a_loop_that_only_sums_keeps_no_checkpoints(device):
    @wp.kernel
    def soft_maximum(x: wp.array[real], loss: wp.array[real]):
        total = real(1)
        for j in range(len(x)):
            if x[j] > 0:
                total += wp.exp(x[j]) * x[0]
        loss[0] = wp.log(total)

    values = [0.3, -1.1, 0.8, 1.4]
    check(
        lambda x, loss: wp.launch(soft_maximum, 1, [x, loss]),
        lambda x: np.log(1 + x[0] * np.exp(x[x > 0]).sum()),
        values,
    )
    assert "local" not in soft_maximum.listing("ir", adjoint=True)
    assert "local" in pendulum.listing("ir", adjoint=True)


def test_what_a_choice_drops_contributes_nothing(device):
    @wp.kernel
    def guarded(x: wp.array[real], loss: wp.array[real]):
        v = x[wp.tid()]
        root = wp.sqrt(v)
        loss[0] += wp.where(v > 1.0, root * wp.log(v), v) + wp.max(root, 3.0)
        if v > 2.0:
            loss[0] += root
        loss[0] += wp.length(wp.vec3d(0.0) * v) + wp.normalize(wp.vec2d(v - v)).x

    def model(x):
        return sum((np.sqrt(v) * (np.log(v) + 1) if v > 1 else v) + 3 for v in x)

    check(lambda x, loss: wp.launch(guarded, 3, [x, loss]), model, [4.0, 0.0, -2.0])


@pytest.mark.parametrize("make", [wp.array, strided])
def test_overwritten_arrays(device, make):
    @wp.kernel
    def square_in_place(a: wp.array[real]):
        a[wp.tid()] *= a[wp.tid()]
        a[wp.tid()] = a[wp.tid()] + wp.cos(a[wp.tid()])

    buffers = []

    def forward(x, loss):
        a, b = wp.clone(x), wp.zeros_like(x)
        for _ in range(3):
            wp.launch(sine, 4, [a, b])
            a, b = b, a
        wp.launch(square_in_place, 4, [a])
        wp.launch(sine, 4, [a, a])
        wp.launch(add_cubes, 4, [a, loss])
        a[1:3].fill_(2.0)
        wp.launch(add_cubes, 4, [a, loss])
        a.zero_()
        buffers.append(a)

    def model(x):
        a = np.sin(np.sin(np.sin(x))) ** 2
        a = np.sin(a + np.cos(a))
        return np.sum(a**3) + a[0] ** 3 + a[3] ** 3 + 16

    check(forward, model, [0.5, -1.25, 2.0, 0.1], make)
    assert not buffers[0].numpy().any()


def test_copies_and_views(device):
    def forward(x, loss):
        table = wp.zeros((3, 2), dtype=real, requires_grad=True)
        wp.copy(table, x.reshape((2, 3)).transpose())
        wp.copy(table.flatten(), table.flatten(), dest_offset=1, count=3)
        wp.launch(add_cubes, 3, [table[::-1, 1].to("cpu").to(device), loss])

    check(forward, lambda x: x[0] ** 3 + x[1] ** 3 + x[5] ** 3, random(6))


def test_an_input_that_is_set_up_on_the_tape_keeps_its_gradient(device):
    assigned, loss = (wp.zeros(1, dtype=real, requires_grad=True) for _ in range(2))
    with wp.Tape() as tape:
        loss.zero_()
        assigned.assign([3.0])
        inputs = [wp.ones(1, dtype=real, requires_grad=True), wp.array([2.0], requires_grad=True), assigned]
        for x in inputs:
            wp.launch(add_cubes, 1, [x, loss])
    tape.backward(loss)
    assert [x.grad.numpy()[0] for x in inputs] == [3, 12, 27]


def test_a_tape_that_overwrites_nothing_saves_nothing(device):
    x, y, loss = (wp.ones(1000, dtype=real, requires_grad=True) for _ in range(3))
    before = wp.statistics()["live_array_bytes"]
    with wp.Tape():
        wp.launch(sine, 1000, [x, y])
        wp.launch(add_cubes, 1000, [y, loss])
        wp.launch(add_cubes, 1000, [x, loss])
        assert wp.statistics()["live_array_bytes"] <= before


def test_colliding_stores_pass_the_gradient_once(device):
    @wp.kernel
    def all_store(x: wp.array[real], loss: wp.array[real]):
        loss[0] = x[0] * x[1]

    check(lambda x, loss: wp.launch(all_store, 1000, [x, loss]), lambda x: x[0] * x[1], [2.0, 3.0])


def test_the_last_store_of_an_ordered_launch_gets_the_gradient(cpu):
    @wp.kernel
    def last_wins(x: wp.array[real], loss: wp.array[real]):
        loss[0] = x[wp.tid()]

    check(lambda x, loss: wp.launch(last_wins, 20, [x, loss]), lambda x: x[-1], random(20))


@pytest.mark.parametrize("size", [5, 200_000])
def test_scatter_and_gather(device, size):
    @wp.kernel
    def neighbours(x: wp.array[float], picks: wp.array[int], out: wp.array[float]):
        i = wp.tid()
        out[i] = x[i - 1] * x[i] + x[picks[i]] * x[2]

    values, picks = random(size), np.arange(size, dtype=np.int32) * 7 % min(size, 50)
    x, out = wp.array(values, requires_grad=True), wp.zeros(size, requires_grad=True)
    with wp.Tape() as tape:
        wp.launch(neighbours, size, [x, wp.array(picks), out])
    tape.backward(grads={out: wp.ones(size)})
    exact = values.astype(np.float64)
    expected = np.roll(exact, 1) + np.roll(exact, -1) + np.bincount(picks, minlength=size) * exact[2]
    expected[2] += exact[picks].sum()
    np.testing.assert_allclose(x.grad.numpy(), expected, rtol=2e-3, atol=1e-5)


@wp.struct
class Particle:
    tag: int
    mass: real
    speed: wp.vec2d


@wp.struct
class Link:
    values: wp.array[real]


def test_struct_fields_and_stored_arrays(device):
    @wp.kernel
    def fill(links: wp.array[Link], particles: wp.array[Particle]):
        i = wp.tid()
        particles[i].mass = wp.sin(links[0].values[i])
        particles[i].speed[i] = links[0].values[2]
        particles[i].tag = i + 1

    @wp.kernel
    def energy(particles: wp.array[Particle], loss: wp.array[real]):
        p = particles[wp.tid()]
        loss[0] += p.mass * wp.length_sq(p.speed) * real(p.tag)

    def forward(x, loss):
        link = Link()
        link.values = wp.clone(x)
        links = wp.clone(wp.array([link], dtype=Link))
        particles = wp.zeros(2, dtype=Particle, requires_grad=True)
        wp.launch(fill, 2, [links, particles])
        link.values.zero_()
        wp.launch(energy, 2, [wp.clone(particles), loss])

    check(forward, lambda x: (np.sin(x[0]) + 2 * np.sin(x[1])) * x[2] ** 2, [2.0, 3.0, 0.5])


def test_adjoint_launch(device):
    x, out = wp.array(random(5, dtype=np.float64)), wp.zeros(5, dtype=real)
    gradient = wp.ones_like(x)
    wp.launch(
        sine, 5, [x], [out], adj_inputs=[gradient], adj_outputs=[wp.full(5, 2, dtype=real)], adjoint=True
    )
    np.testing.assert_allclose(gradient.numpy(), 1 + 2 * np.cos(x.numpy()))


@pytest.mark.parametrize(
    ("lines", "problem"),
    [
        (["for k in range(len(x)):", "    out[0] = out[0] * x[k]"], "may have written"),
        (["i = wp.tid()", "out[i] = out[i - 1] * x[i]"], "may have written"),
        (["i = wp.tid()", "out[wp.atomic_add(count, 0, 1)] = x[i] * x[i]"], "result of this atomic"),
        (["i = wp.tid()", "x[i] = wp.atomic_add(out, 0, 1.0)"], "result of wp.atomic_add"),
    ],
)
def test_an_adjoint_that_is_launched_by_hand_has_no_log(device, load, lines, problem):
    head = "@wp.kernel\ndef k(x: wp.array[float], count: wp.array[int], out: wp.array[float]):\n"
    kernel = load(head + "".join(f"    {line}\n" for line in lines)).k
    x, out = wp.ones(4, requires_grad=True), wp.ones(4, requires_grad=True)
    out.grad.fill_(1.0)
    with pytest.raises(wp.WarpCodegenError, match=rf"made0.py:5:\d+: .*{problem}"):
        wp.launch(kernel, 4, [x, wp.zeros(1, dtype=int), out], adj_inputs=[None] * 3, adjoint=True)
    assert not x.grad.numpy().any()


def test_overlapping_arguments_that_lose_a_value_need_a_log(device):
    a = wp.ones(5, dtype=real, requires_grad=True)
    with pytest.raises(wp.WarpCodegenError, match=r"argument 'a'.*through 'out'"):
        wp.launch(sine, 4, [a[:4], a[1:]], adj_inputs=[None, None], adjoint=True)


def test_an_overwrite_that_is_kept_off_the_tape_warns(device):
    @wp.kernel
    def reset(a: wp.array[real]):
        a[0] = real(5.0)

    with wp.Tape():
        y = wp.clone(wp.ones(1, dtype=real, requires_grad=True))
        with pytest.warns(UserWarning, match=r"'reset', argument 'a'.*off the tape"):
            wp.launch(reset, 1, [y], record_tape=False)


def test_a_disabled_backward_pass_warns(device):
    @wp.kernel(enable_backward=False)
    def opaque(a: wp.array[real], out: wp.array[real]):
        out[0] = a[0]

    x, loss = (wp.ones(1, dtype=real, requires_grad=True) for _ in range(2))
    with wp.Tape() as tape:
        wp.launch(opaque, 1, [x, loss])
    with pytest.warns(UserWarning, match="'opaque'"):
        tape.backward(loss)
    assert x.grad.numpy()[0] == 0


def test_misuse_of_the_tape(device):
    with wp.Tape() as tape, pytest.raises(RuntimeError, match="do not nest"), wp.Tape():
        pass
    with pytest.raises(RuntimeError, match="one float"):
        tape.backward(wp.zeros(2, requires_grad=True))
    with pytest.raises(RuntimeError, match="requires_grad"):
        tape.backward(wp.zeros(1))
    with pytest.raises(RuntimeError, match=r"shape \(2,\)"):
        tape.backward(grads={wp.zeros(2, requires_grad=True): wp.zeros(3)})


def test_a_remainder_depends_on_its_divisor(device):
    @wp.kernel
    def k(x: wp.array[real], loss: wp.array[real]):
        loss[0] = x[0] % x[1] + wp.mod(-x[0], x[2])

    def model(x):
        return np.fmod(x[0], x[1]) + np.fmod(-x[0], x[2])

    check(lambda x, loss: wp.launch(k, 1, [x, loss]), model, [7.3, 3.0, 2.0])


def test_a_slice_that_is_assigned_again_passes_nothing_back(device):
    @wp.kernel
    def k(x: wp.array[real], loss: wp.array[real]):
        m = wp.mat33d()
        m[0, :2] = wp.vec2d(x[0], x[1])
        m[:2, 1:] = wp.mat22d(x[2])
        m[:2, 2] += wp.vec2d(x[0], x[1] * x[1])
        loss[0] = wp.ddot(m, wp.mat33d(1.0))

    check(lambda x, loss: wp.launch(k, 1, [x, loss]), lambda x: 2 * x[0] + x[1] ** 2 + 4 * x[2], [1, 2, 3])


def test_retaining_a_gradient_does_not_revive_a_dead_write(device):
    def forward(x, loss):
        y = wp.zeros(2, dtype=real, requires_grad=True, retain_grad=True)
        wp.launch(sine, 2, [x[:2], y])
        wp.copy(y, x[2:])
        wp.launch(add_cubes, 2, [y, loss])

    check(forward, lambda x: np.sum(x[2:] ** 3), [1, 2, 3, 4])
