"""One array that a kernel reaches in two ways: by slices, by two arguments, or by views that overlap."""

import numpy as np
import pytest
from derivatives import add_cubes, check, real, zeros
from support import debug_log, random, results, strided

import weft as wp

Reals = wp.array[real]


def forms_loaded_by(kernel, dim, *arguments):
    with debug_log() as lines:
        wp.launch(kernel, dim, arguments)
    forms = [line.split("(")[1].split(")")[0] for line in lines if line.startswith("loaded kernel")]
    return [form.rpartition(", for ")[0] for form in forms]  # without the target


def test_a_store_through_one_slice_is_seen_through_another(device):
    @wp.kernel
    def overwrite(out: wp.array[float], a: wp.array[float]):
        first, second, odd, backward = a[1:], a[2:], a[1::2], a[::-1]
        first[1] = 5.0
        second[0] = 7.0
        out[0] = first[1]
        odd[1] = 8.0
        first[2] = 9.0
        out[1] = odd[1]
        a[5] = 1.0
        backward[0] = 2.0
        out[2] = a[5]

    assert results(overwrite, 3, wp.zeros(6)) == [7, 9, 2]


def test_an_index_that_turns_negative_when_it_is_narrowed_counts_from_the_end(device):
    @wp.kernel
    def look_up(out: wp.array[float], table: wp.array[float]):
        i = wp.tid()
        out[2 * i] = table[wp.int32((wp.int64(i) * wp.int64(2654435761)) & wp.int64(0xFFFFFFFF)) % 7]
        out[2 * i + 1] = table[wp.int8(i % 4 + 124) * wp.int8(2) + wp.int8(2)]

    i, table = np.arange(16), np.arange(21.0)
    expected = np.stack(
        [np.fmod((i * 2654435761).astype(np.int32), 7), (2 * (i % 4) + 250).astype(np.int8)], 1
    )
    found = results(look_up, 32, wp.array(table, dtype=float)[7:14], dim=16)
    assert found == table[7:14][expected.ravel()].tolist()


def test_strided_and_repeated_arguments_take_one_fast_build(device):
    def fresh_kernel():
        @wp.kernel(module="unique")
        def step(x: wp.array[wp.vec3], v: wp.array[wp.vec3], out: wp.array[wp.vec3]):
            i = wp.tid()
            out[i] = x[i] + v[i] * 0.5
            v[i] = x[i] * 2.0

        return step

    kernel, values = fresh_kernel(), random(37, 2, 3)
    state = wp.array(values, dtype=wp.vec3)
    assert forms_loaded_by(kernel, 37, state[:, 0], state[:, 1], state[:, 0]) == ["fast, for views"]
    assert forms_loaded_by(kernel, 37, state[::-1, 1], state[:, 0], state[::-1, 1]) == []
    x, v = values[:, 0].copy(), values[:, 1].copy()
    x = x + v * np.float32(0.5)
    v = x * 2
    v[::-1] += x * np.float32(0.5)
    np.testing.assert_allclose(state.numpy(), np.stack([v[::-1] * 2, v], 1), rtol=1e-6)

    dense, other = wp.array(values[:, 0], dtype=wp.vec3), wp.zeros(37, dtype=wp.vec3)
    assert forms_loaded_by(kernel, 37, dense, other, dense) == ["fast, for views"]
    assert forms_loaded_by(kernel, 36, dense[1:], other, dense[:-1]) == ["general"]


def test_a_kernel_with_many_layouts_falls_back_to_the_general_variant(cpu):
    @wp.kernel
    def total(a: Reals, b: Reals, c: Reals, d: Reals, e: Reals, out: Reals):
        out[wp.tid()] = a[wp.tid()] + b[wp.tid()] + c[wp.tid()] + d[wp.tid()] + e[wp.tid()]

    values, out, loaded = np.arange(3.0), wp.zeros(3, dtype=real), []
    for bits in range(1, 32):
        arguments = [(strided if bits >> k & 1 else wp.array)(values * (bits + k)) for k in range(5)]
        loaded += forms_loaded_by(total, 3, *arguments, out)
        np.testing.assert_array_equal(out.numpy(), values * (5 * bits + 10))
    assert loaded == ["fast, for views"] * 24 + ["general"]


def test_an_array_whose_elements_are_one_is_written_in_order(cpu):
    @wp.kernel
    def count(a: wp.array[int]):
        a[wp.tid()] = a[wp.tid()] + 1

    cell = wp.zeros(1, dtype=int)
    wp.launch(count, 100_000, [wp.array(ptr=cell.ptr, dtype=int, shape=100_000, strides=(0,))])
    assert cell.numpy().tolist() == [100_000]


# ---- Gradients


def test_a_gradient_passes_through_overlapping_slices(device):
    @wp.kernel
    def triple_then_square(a: wp.array2d[real], loss: Reals):
        first, second = a[wp.tid(), 1:], a[wp.tid(), 2:]
        second[0] = real(3.0) * second[0]
        loss[0] += first[1] * first[1]

    def forward(x, loss):
        wp.launch(triple_then_square, 2, [wp.clone(x), loss])

    check(forward, lambda x: np.sum((3 * x[:, 2]) ** 2), random(2, 4))


@pytest.mark.parametrize("make", [wp.array, strided])
def test_the_tape_saves_what_the_variant_that_runs_reads(device, make):
    @wp.kernel
    def square_segments(y: Reals, starts: wp.array[int], seen: Reals, length: int):
        i = wp.tid()
        for k in range(length):
            y[starts[i] + k] = y[starts[i] + k] * y[starts[i] + k]
            seen[starts[i] + k] = real(1.0)
            seen[starts[i] + k] = wp.sin(y[starts[i] + k])

    def forward(x, loss):
        y, seen = make(np.zeros(4), requires_grad=True), zeros(4)
        wp.copy(y, x)
        wp.launch(square_segments, 2, [y, wp.array([0, 2], dtype=int), seen, 2])
        wp.launch(add_cubes, 4, [seen, loss])

    check(forward, lambda x: np.sum(np.sin(x * x) ** 3), random(4))


@wp.kernel
def set_and_add(a: Reals, b: Reals, x: Reals, loss: Reals):
    i = wp.tid()
    a[i] = x[i]
    b[i] += wp.sin(x[i])
    loss[0] += a[i] * a[i]


def test_a_gradient_passes_through_one_array_in_two_arguments(device):
    def forward(x, loss):
        shared = zeros(3)
        wp.launch(set_and_add, 3, [shared, shared, x, loss])

    check(forward, lambda x: np.sum((x + np.sin(x)) ** 2), random(3))


def test_a_gradient_passes_through_views_that_overlap(device):
    def forward(x, loss):
        shared = zeros(4)
        wp.launch(set_and_add, 2, [shared[:2], shared[:3], x, loss])

    check(forward, lambda x: np.sum((x + np.sin(x)) ** 2), random(2))


def test_gradients_that_overlap_add_up(device):
    @wp.kernel
    def neighbours(left: Reals, right: Reals, y: Reals):
        i = wp.tid()
        y[i] = y[i] * left[i] * right[i] + y[i]

    def forward(x, loss):
        y = wp.clone(x[:3])
        wp.launch(neighbours, 3, [x[:-1], x[1:], y])
        wp.launch(add_cubes, 3, [y, loss])

    check(forward, lambda x: np.sum((x[:3] * x[:-1] * x[1:] + x[:3]) ** 3), random(4))


def test_gradients_may_overlap_where_threads_keep_to_loaded_rows(device):
    @wp.kernel
    def update(
        rows: wp.array[int], a: wp.array[float], b: wp.array[float], x: wp.array[float], out: wp.array[float]
    ):
        i = wp.tid()
        total = x[rows[i]] * x[rows[i]]
        x[rows[i]] = a[i] * b[i]
        out[i] = total + x[rows[i]] * x[rows[i]]

    rows, first = np.array([2, 0, 3, 1]), np.array([1.0, 2.0, 3.0, 4.0])
    a, x, out = (wp.array(first, dtype=float, requires_grad=True) for _ in range(3))
    with wp.Tape() as tape:
        wp.launch(update, 4, [wp.array(rows, dtype=int), a, a, x, out])
    tape.backward(grads={out: wp.ones_like(out)})
    np.testing.assert_array_equal(a.grad.numpy(), 4 * first**3)
    np.testing.assert_array_equal(x.grad.numpy(), 2 * first)


def test_threads_that_share_an_index_are_reversed_in_order(cpu):
    @wp.kernel
    def negate(x: wp.array[float]):
        x[wp.tid()] = -x[wp.tid()]

    x = wp.ones(3, requires_grad=True)
    with wp.Tape() as tape:
        wp.launch(negate, (3, 100001), [x])
    with debug_log() as lines:
        tape.backward(grads={x: wp.ones_like(x)})
    assert "in order, in 3 worlds" in "\n".join(lines)
    assert x.grad.numpy().tolist() == [-1] * 3


def test_a_logged_loop_may_carry_a_float_that_only_becomes_an_integer(device):
    @wp.kernel
    def square(x: wp.array2d[float], trips: int, sizes: wp.array[int]):
        i = wp.tid()
        product = x[i, 0]
        for k in range(trips):
            x[i, k % 2] = x[i, k % 2] * x[i, 1 - k % 2]
            x[i, 2 + k] += x[i, k % 2]
            product *= x[i, 2 + (k + 1) // 2]
        sizes[i] = int(product)

    x, sizes = wp.array([[2.0, 3.0, 1.0, 1.0]], dtype=float, requires_grad=True), wp.zeros(1, dtype=int)
    with wp.Tape() as tape:
        wp.launch(square, 1, [x, 2, sizes])
    tape.backward(grads={x: wp.ones_like(x)})
    a, b = 2, 3  # x becomes [ab, abb, c + ab, d + abb]
    assert x.grad.numpy().tolist() == [[2 * (b + b * b), 2 * (a + 2 * a * b), 1, 1]]
    assert sizes.numpy()[0] == 2 * 7 * 19


def test_a_gradient_passes_through_a_red_sweep(device):
    @wp.kernel
    def relax_odd(k: Reals, u: Reals):
        i = 2 * wp.tid() + 1
        u[i] = k[i] * (u[i - 1] + u[i + 1])

    def forward(x, loss):
        u = wp.clone(x)
        wp.launch(relax_odd, 2, [x, u])
        wp.launch(add_cubes, 5, [u, loss])

    check(forward, lambda x: np.sum(x[::2] ** 3) + np.sum((x[1::2] * (x[:-1:2] + x[2::2])) ** 3), random(5))


@pytest.mark.parametrize(("dim", "step", "powers"), [((2, 2), 1, [4, 4]), (2, 0, [4, 1])])
def test_threads_that_square_one_element_have_the_gradient_of_their_order(cpu, dim, step, powers):
    @wp.kernel
    def square(a: Reals, step: int):
        a[wp.tid() * step] = a[wp.tid() * step] * a[wp.tid() * step]

    def forward(x, loss):
        y = wp.clone(x)
        wp.launch(square, dim, [y, step])
        wp.launch(add_cubes, 2, [y, loss])

    check(forward, lambda x: np.sum((x ** np.array(powers)) ** 3), [0.9, -0.7])


@pytest.mark.parametrize(("factor", "keep_apart"), [(5, True), (7, True), (6, False)])
def test_indices_that_no_proof_covers_are_tried_out(device, factor, keep_apart):
    @wp.kernel
    def square_shuffled(a: wp.array2d[real], lengths: wp.array[int], factor: int):
        i = (wp.tid() * factor % 12) ^ 1
        for k in range(lengths[i]):
            if a[i, k] > real(-2.0):
                a[i, k] = a[i, k] * a[i, k]

    def forward(x, loss):
        y = wp.clone(x)
        wp.launch(square_shuffled, 12, [y, wp.full(12, 2, dtype=int), factor])
        wp.launch(add_cubes, 24, [y.flatten(), loss])

    if keep_apart:
        check(forward, lambda x: np.sum(x**6), random(12, 2))
    else:
        x = wp.ones((12, 2), dtype=real, requires_grad=True)
        with pytest.raises(RuntimeError, match="another thread of the same launch"):
            wp.launch(
                square_shuffled,
                12,
                [x, wp.full(12, 2, dtype=int), factor],
                adj_inputs=[None] * 3,
                adjoint=True,
            )


# ---- Arrays that are absent


def test_an_absent_array_that_an_argument_switches_on_is_refused(device):
    @wp.func
    def weight(weights: wp.array[float], i: int, mode: int):
        if mode > 1:
            return weights[i]
        return 2.0

    @wp.kernel
    def scale(x: wp.array[float], weights: wp.array[float], mode: int, count: int):
        i = wp.tid()
        if i >= count:
            return
        for _ in range(count):
            x[i] *= weight(weights, i, mode)

    x = wp.ones(2)
    wp.launch(scale, 2, [x, None, 1, 2])
    wp.launch(scale, 2, [x, None, 2, 0])
    with pytest.raises(RuntimeError, match=r"(?s)'weights'.*but it is None.*return weights"):
        wp.launch(scale, 2, [x, None, 2, 2])
    assert x.numpy().tolist() == [4, 4]
