"""Arrays of structs: which arrays they keep alive, and the bytes that their copies move."""

import contextlib
import gc

import numpy as np
import pytest
from test_graphs import live_bytes

import weft as wp

SIZE = 100
BYTES = 4 * SIZE


@wp.struct
class Body:
    mass: wp.float16
    values: wp.array[float]


@wp.struct
class Group:
    bodies: wp.array[Body]


@wp.kernel
def read_first(bodies: wp.array[Body], out: wp.array[float]):
    out[wp.tid()] = bodies[wp.tid()].values[0]


@wp.kernel
def add_squares(bodies: wp.array[Body], loss: wp.array[float]):
    loss[0] += bodies[0].values[0] * bodies[0].values[0]


@wp.kernel
def swap_and_slice(bodies: wp.array[Body]):
    first = bodies[0]
    first.values = first.values[1:]
    bodies[0] = bodies[1]
    bodies[1] = first


@wp.kernel
def move(source: wp.array[Body], dest: wp.array[Body]):
    dest[wp.tid()] = source[wp.tid()]


@wp.kernel
def move_out(groups: wp.array[Group], dest: wp.array[Body]):
    dest[0] = groups[0].bodies[0]


def body(value, **options):
    made = Body()
    made.values = wp.full(SIZE, float(value), **options)
    return made


def bodies_of(*values):
    return wp.array([body(value) for value in values], dtype=Body)


def firsts(bodies):
    """Memory that was freed by mistake is likely to be overwritten here."""
    gc.collect()
    litter = [wp.full(SIZE, -1.0) for _ in range(20)]
    out = wp.zeros(len(bodies))
    wp.launch(read_first, len(bodies), [bodies, out])
    del litter
    return out.numpy().tolist()


def indices(*values):
    return wp.array(values, dtype=int)


REPLACEMENTS = {
    "assign": lambda bodies, n: bodies.assign([body(0), body(n), body(0)]),
    "part": lambda bodies, n: bodies[1:2].assign([body(n)]),
    "fill": lambda bodies, n: bodies[1:2].fill_(body(n)),
    "copy": lambda bodies, n: wp.copy(bodies, bodies_of(n), dest_offset=1),
    "scatter": lambda bodies, n: bodies[indices(1)].assign([body(n)]),
    "indexed fill": lambda bodies, n: bodies[indices(1)].fill_(body(n)),
}


@pytest.mark.parametrize("way", REPLACEMENTS)
def test_replaced_arrays_are_let_go(device, way):
    bodies = bodies_of(0, 0, 0)
    wp.launch(swap_and_slice, 1, [bodies])
    before = live_bytes()
    for n in range(20):
        REPLACEMENTS[way](bodies, n)
        assert len(bodies.list()) == 3
    assert firsts(bodies) == [0, 19, 0] and live_bytes() == before
    bodies.zero_()
    assert live_bytes() == before - 3 * BYTES


def test_one_array_assigned_many_times_is_held_once(device):
    one, bodies = body(1), wp.zeros(1000, dtype=Body)
    for _ in range(5):
        one.values = one.values
        bodies[:1].assign([one])
    assert len(bodies._held()) == 1


@pytest.mark.parametrize("seed", range(5))
def test_random_writes_free_nothing_that_is_pointed_to(device, seed):
    generator = np.random.default_rng(seed)
    arrays, models = [bodies_of(1, 2, 3), bodies_of(4, 5, 6)], [[1, 2, 3], [4, 5, 6]]
    for value in range(7, 47):
        (a, b), (i, j) = generator.integers(2, size=2), generator.integers(3, size=2).tolist()
        action = generator.integers(6)
        if action < 2:
            arrays[a][i : i + 1].assign([body(value)])
            models[a][i] = value
        elif action == 2:
            wp.copy(arrays[a], arrays[b], i, j, 1)
            models[a][i] = models[b][j]
        elif action == 3:
            wp.launch(swap_and_slice, 1, [arrays[a]])
            models[a][:2] = models[a][1::-1]
        elif action == 4:
            arrays[a].assign(arrays[a].numpy()[::-1].copy())
            models[a].reverse()
        else:
            wp.copy(arrays[a][indices(i)], arrays[b][indices(j)])
            models[a][i] = models[b][j]
        assert [firsts(array) for array in arrays] == models


def by_kernel(source, dest):
    wp.launch(move, 1, [source, dest])


def by_command(source, dest):
    command = wp.launch(move, 1, [dest, dest], record_cmd=True)
    command.set_param_at_index(0, source)
    command.launch()


def from_group(source, dest):
    group = Group()
    group.bodies = source
    wp.launch(move_out, 1, [wp.array([group], dtype=Group), dest])


def by_graph(source, dest):
    with wp.ScopedCapture() as capture:
        wp.copy(dest, source)
    source.assign([body(1)])
    wp.capture_launch(capture.graph)


def by_numpy(source, dest):
    dest.assign(source.numpy().copy())


def as_numbers(source, dest):
    numbers = wp.types.vector(8, wp.uint64)
    wp.copy(dest.view(numbers), source)


@pytest.mark.parametrize("transfer", [by_kernel, by_command, from_group, by_graph, by_numpy, as_numbers])
def test_elements_that_went_elsewhere_keep_their_arrays(device, transfer):
    source, dest = bodies_of(1), wp.zeros(1, dtype=Body)
    transfer(source, dest)
    source.assign([body(2)])
    assert firsts(dest) == [1]


def test_a_graph_can_bring_back_an_element(device):
    bodies = bodies_of(0)
    with wp.ScopedCapture() as capture:
        bodies.fill_(one := body(1))
    wp.capture_launch(capture.graph)
    del one
    bodies.assign([body(2)])
    wp.capture_launch(capture.graph)
    del capture
    assert firsts(bodies) == [1]


def test_a_tape_keeps_what_its_launches_used_and_no_longer(device):
    one, loss = body(3, requires_grad=True), wp.zeros(1, requires_grad=True)
    bodies, gradient = wp.array([one], dtype=Body), one.values.grad
    before = live_bytes()
    with wp.Tape() as tape:
        wp.launch(add_squares, 1, [bodies, loss])
        del one
        bodies.assign([body(5, requires_grad=True)])
    assert firsts(bodies) == [5]
    tape.backward(loss)
    assert gradient.numpy()[0] == 6 and firsts(bodies) == [5]
    bodies.assign([body(7, requires_grad=True)])
    tape.reset()
    assert gradient.numpy()[0] == 0 and live_bytes() == before + BYTES


# ---- Every byte


@wp.struct
class Padded:
    flag: wp.uint8
    value: float


def raw(array):
    return np.ascontiguousarray(array.numpy().view(f"V{array.numpy().itemsize}")).view(np.uint8)


def noise(dtype, shape, seed, **options):
    layout = np.dtype(dtype.numpy_dtype())
    values = np.random.default_rng(seed).integers(1, 60, (*shape[:-1], shape[-1] * layout.itemsize), np.uint8)
    made = wp.empty(shape, dtype, **options)
    made.view(wp.types.vector(layout.itemsize, wp.uint8)).assign(values.reshape(*shape, -1))
    return made, values.reshape(*shape, -1)


@pytest.mark.parametrize("dtype", [Body, Padded])
@pytest.mark.parametrize("shape", [(4,), (4, 2)])
@pytest.mark.parametrize("on_tape", [False, True])
def test_gathers_and_scatters_move_padding_too(device, dtype, shape, on_tape):
    (source, given), (dest, expected) = noise(dtype, shape, 1), noise(dtype, shape, 2)
    with wp.Tape() if on_tape else contextlib.nullcontext():
        wp.copy(dest[indices(3, 1)], source[indices(0, 2)])
    expected[[3, 1]] = given[[0, 2]]
    np.testing.assert_array_equal(raw(dest).reshape(expected.shape), expected)


def test_gradient_through_a_gather_of_padded_structs(device):
    @wp.kernel(module="unique")
    def measure(items: wp.array[Padded], loss: wp.array[float]):
        loss[0] += items[wp.tid()].value * items[wp.tid()].value

    values = np.array([(1, 2.0), (1, 3.0), (1, 4.0)], Padded.numpy_dtype())
    items, loss = wp.array(values, dtype=Padded, requires_grad=True), wp.zeros(1, requires_grad=True)
    picked = wp.zeros(2, dtype=Padded, requires_grad=True)
    with wp.Tape() as tape:
        for chosen in ((2, 0), (2, 1)):
            wp.copy(picked, items[indices(*chosen)])
            wp.launch(measure, 2, [picked, loss])
    tape.backward(loss)
    assert items.grad.numpy()["value"].tolist() == [4, 6, 16]
