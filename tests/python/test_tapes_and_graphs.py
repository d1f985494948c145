"""Tapes inside captures, and graphs that are launched under a tape."""

import warnings

import numpy as np
import pytest
from derivatives import add_cubes, real, sine, variable, zeros
from support import central_differences
from test_random_tapes import COUNT, program

import weft as wp

pytestmark = pytest.mark.filterwarnings("error")
THROUGH_A_GRAPH = "through a graph that was launched while the tape recorded"


def captured(work):
    with wp.ScopedCapture() as capture:
        work()
    return capture.graph


def assert_close(array, expected):
    np.testing.assert_allclose(array.numpy(), expected, rtol=1e-5, atol=1e-7)


# ---- Captured passes


@pytest.mark.parametrize("seed", range(COUNT))
def test_random_order_of_replays_and_derivatives(device, seed):
    """The forward pass is a graph in three of four seeds, and has a checkpointed loop in one."""
    steps, generator = list(program(seed)), np.random.default_rng([seed, 1])
    is_captured, has_loop = seed % 4 > 0, seed % 4 == 3
    values = generator.uniform(-1, 1, (3, 6))
    x, loss, tape = variable(values), zeros(1), wp.Tape()
    arrays = [zeros(6) for _ in range(3)]

    def step(n):
        (operation, _), source, dest, views, is_measured = steps[n]
        operation(arrays[source][views[0]], arrays[dest][views[1]])
        if is_measured:
            wp.launch(add_cubes, 6, [arrays[dest], loss])

    def forward():
        loss.zero_()
        with tape:
            for i in range(3):
                wp.copy(arrays[i], x[i])
            if has_loop:
                wp.checkpointed_loop(len(steps), step, arrays)
            for n in range(0 if has_loop else len(steps)):
                step(n)
            wp.launch(add_cubes, 6, [arrays[0], loss])

    def backward():
        tape.zero()
        tape.backward(loss)

    def model(x):
        x, total = x.copy(), 0
        for (_, operation), source, dest, views, is_measured in steps:
            operation(x[source][views[0]], x[dest][views[1]])
            total += is_measured * np.sum(x[dest] ** 3)
        return total + np.sum(x[0] ** 3), x

    forward_graph = captured(forward) if is_captured else forward()
    if is_captured:
        wp.capture_launch(forward_graph)
    actions = ["eager", *["forward"] * is_captured, "capture", "replay", "replay", "both", "jvp"]
    backward_graphs = []
    for action in generator.choice(actions, 16):
        if action == "forward" or (action == "both" and is_captured):
            values = generator.uniform(-1, 1, (3, 6))
            x.assign(values)
        gradient = central_differences(lambda x: model(x)[0], values)
        if action == "capture" or (action in ("replay", "both") and not backward_graphs):
            backward_graphs.append(captured(backward))

        x.grad.fill_(7)
        if action == "forward":
            wp.capture_launch(forward_graph)
        elif action == "eager":
            backward()
        elif action == "replay":
            wp.capture_launch(backward_graphs[generator.integers(len(backward_graphs))])
        elif action == "both":
            children = [forward_graph] * is_captured + backward_graphs[-1:]
            wp.capture_launch(captured(lambda children=children: [wp.capture_launch(g) for g in children]))
        elif action == "jvp":
            assert_close(tape.jvp({x: wp.array(values)}, [loss])[loss], [np.sum(gradient * values)])

        if action in ("eager", "replay", "both"):
            assert_close(x.grad, gradient)
        total, finals = model(values)
        for array, expected in zip([loss, x, *arrays], [[total], values, *finals], strict=True):
            assert_close(array, expected)


def test_a_captured_backward_pass_outlives_its_tape(device):
    x, y = variable([0, 0]), zeros(2)
    with wp.ScopedCapture() as forward, wp.Tape() as tape:
        wp.copy(y, x)
        wp.launch(sine, 2, [y, y])
    backward = captured(lambda: (tape.zero(), y.grad.fill_(1), tape.backward()))
    tape.reset()
    for values in ([1.0, 2.0], [3.0, 4.0]):
        x.assign(values)
        for graph in (forward.graph, backward, backward):
            wp.capture_launch(graph)
        assert_close(x.grad, np.cos(values))


@pytest.mark.parametrize("by_graph", [False, True])
def test_a_write_after_the_last_replay_is_warned_of(device, by_graph):
    @wp.kernel(module="unique")
    def square(a: wp.array[real], out: wp.array[real]):
        out[0] = a[0] * a[0]

    x, loss = variable([1]), zeros(1)
    with wp.ScopedCapture() as forward, wp.Tape() as tape:
        wp.launch(square, 1, [x, loss])
    overwrite = captured(x.zero_)
    wp.capture_launch(forward.graph)
    wp.capture_launch(overwrite) if by_graph else x.zero_()
    with pytest.warns(UserWarning, match="has been written since"):
        tape.backward(loss)


# ---- Graphs under a tape


@wp.struct
class Holder:
    values: wp.array[real]


@wp.kernel
def double_held(holders: wp.array[Holder]):
    holders[0].values[wp.tid()] = real(2) * holders[0].values[wp.tid()]


@wp.kernel
def read_held(holders: wp.array[Holder], out: wp.array[real]):
    out[wp.tid()] = holders[0].values[wp.tid()]


@wp.kernel
def pick(a: wp.array[real], indices: wp.array[int], out: wp.array[real]):
    out[wp.tid()] = a[indices[wp.tid()]]


def holding(values):
    holder = Holder()
    holder.values = values
    return wp.array([holder], dtype=Holder)


def in_child(y):
    child = captured(lambda: wp.launch(sine, 2, [y, y]))
    return lambda: wp.capture_launch(child)


def in_body(y):
    flag = wp.ones(1, dtype=int)
    return lambda: wp.capture_if(flag, lambda: wp.launch(sine, 2, [y, y]))


def by_command(y):
    return wp.launch(sine, 2, [y, y], record_cmd=True).launch


def through_struct(y):
    holders = holding(y)
    return lambda: wp.launch(double_held, 2, [holders])


OVERWRITES = {
    "launch": lambda y: lambda: wp.launch(sine, 2, [y, y]),
    "copy": lambda y: lambda: wp.copy(y[:1], y[1:]),
    "fill": lambda y: y[1:].zero_,
    "routine": lambda y: lambda: wp.utils.array_scan(y, y),
    "temporary": lambda y: lambda: wp.copy(y, y * y),
    "child": in_child,
    "conditional": in_body,
    "command": by_command,
    "struct": through_struct,
}


@pytest.mark.parametrize("kind", OVERWRITES)
def test_no_derivative_passes_through_a_graph(device, kind):
    x, y, loss = variable([2, 3]), zeros(2), zeros(1)
    graph = captured(OVERWRITES[kind](y))
    with wp.Tape() as tape:
        wp.copy(y, x)
        wp.capture_launch(graph)
        wp.launch(add_cubes, 2, [y, loss])
    finals = y.numpy().copy()
    for derivative in (
        lambda: tape.backward(grads={y: wp.ones_like(y)}),
        lambda: tape.jvp({x: wp.ones_like(x)}, [loss]),
        lambda: tape.hvp(loss, {x: wp.ones_like(x)}),
        lambda: captured(lambda: tape.backward(loss)),
    ):
        with pytest.raises(RuntimeError, match=THROUGH_A_GRAPH):
            derivative()
    assert_close(y, finals)


@pytest.mark.parametrize("start", ["loss", "seed", "by hand"])
@pytest.mark.parametrize("through_struct", [False, True])
def test_a_graph_cannot_be_the_whole_forward_pass(device, start, through_struct):
    x, loss = variable([2]), zeros(1)
    kernel, source = (read_held, holding(x)) if through_struct else (sine, x)
    graph = captured(lambda: wp.launch(kernel, 1, [source, loss]))
    with wp.Tape() as tape:
        wp.capture_launch(graph)
    if start == "by hand":
        loss.grad.fill_(1)
    options = {"loss": {"loss": loss}, "seed": {"grads": {loss: wp.ones_like(loss)}}, "by hand": {}}
    with pytest.raises(RuntimeError, match=THROUGH_A_GRAPH):
        tape.backward(**options[start])


def test_a_graph_that_the_tape_saw_captured_counts_once(device):
    x = variable([2])
    with wp.Tape() as tape:
        graph = captured(lambda: wp.launch(sine, 1, [x, x]))
        wp.capture_launch(graph)
    tape.backward(x)
    assert_close(x.grad, [np.cos(2)])
    with tape:
        wp.capture_launch(graph)
    with pytest.raises(RuntimeError, match=THROUGH_A_GRAPH):
        tape.backward(x)


def test_a_graph_that_reads_a_mesh_depends_on_its_points(device):
    @wp.kernel(module="unique")
    def height(mesh: wp.uint64, out: wp.array[float]):
        out[0] = wp.mesh_eval_position(mesh, 0, 0.25, 0.25)[2]

    points = wp.array(np.eye(3), dtype=wp.vec3, requires_grad=True)
    mesh, loss = wp.Mesh(points, wp.array([0, 1, 2], dtype=int)), wp.zeros(1, requires_grad=True)
    graph = captured(lambda: wp.launch(height, 1, [mesh.id, loss]))
    with wp.Tape() as tape:
        wp.capture_launch(graph)
    with pytest.raises(RuntimeError, match=THROUGH_A_GRAPH):
        tape.backward(loss)


def test_gradients_that_come_after_the_capture_count(device):
    x, y = wp.ones(1, dtype=real), wp.ones(1, dtype=real)
    graph = captured(lambda: wp.launch(sine, 1, [x, y]))
    x.requires_grad = y.requires_grad = True
    with wp.Tape() as tape:
        wp.capture_launch(graph)
    with pytest.raises(RuntimeError, match=THROUGH_A_GRAPH):
        tape.backward(y)


def test_a_graph_in_a_checkpointed_loop_is_refused_only_on_the_gradients_way(device):
    def gradient(writes_state):
        x, shown, loss = variable([0.5]), wp.zeros(1, dtype=real), zeros(1)
        graph = captured(lambda: wp.launch(sine, 1, [x, x if writes_state else shown]))
        with wp.Tape() as tape:
            wp.checkpointed_loop(2, lambda n: (wp.launch(sine, 1, [x, x]), wp.capture_launch(graph)), [x])
            wp.copy(loss, x)
        tape.backward(loss)
        return x.grad

    assert_close(gradient(False), [np.cos(np.sin(0.5)) * np.cos(0.5)])
    with pytest.raises(RuntimeError, match=THROUGH_A_GRAPH):
        gradient(True)


def test_graphs_off_the_gradients_way_just_run(device):
    table = variable([[2, 3], [0, 0]])
    x, y, loss, shown, other, other_loss = table[0], zeros(2), zeros(1), zeros(2), variable([1]), zeros(1)
    constants = wp.array([2.0, 3.0], dtype=real)

    def train_another():
        with wp.Tape() as inner:
            wp.launch(sine, 1, [other, other_loss])
            wp.launch(add_cubes, 1, [other, other_loss])
        inner.backward(other_loss)

    set_up, set_other_row = captured(lambda: wp.copy(x, constants)), captured(lambda: table[1].fill_(1))
    show, unrelated = captured(lambda: wp.launch(sine, 2, [y, shown])), captured(train_another)
    with wp.Tape() as tape:
        wp.capture_launch(set_up)
        wp.launch(sine, 2, [x, y])
        for graph in (show, unrelated, set_other_row):
            wp.capture_launch(graph)
        wp.launch(add_cubes, 2, [y, loss])
        wp.launch(add_cubes, 2, [table[1], loss])
    tape.backward(loss)
    gradient = 3 * np.sin([2, 3]) ** 2 * np.cos([2, 3])
    assert_close(table.grad, [gradient, [3, 3]])
    assert_close(shown, np.sin(np.sin([2, 3])))
    assert_close(tape.jvp({x: wp.ones_like(x)}, [loss])[loss], [gradient.sum()])
    assert '"graph"' in tape.visualize(simplify_graph=False)
    tape.zero()
    assert_close(other.grad, [np.cos(1) + 3])


def test_what_a_graph_overwrites_is_saved(device):
    x, y, loss, indices = variable([2, 3]), zeros(1), zeros(1), wp.zeros(1, dtype=int)
    advance = captured(lambda: indices.fill_(1))
    with wp.Tape() as tape:
        for _ in range(2):
            wp.launch(pick, 1, [x, indices, y])
            wp.launch(add_cubes, 1, [y, loss])
            wp.capture_launch(advance)
    tape.backward(loss)
    assert_close(x.grad, [12, 27])


def test_a_result_without_a_gradient_is_warned_of(device):
    @wp.kernel(module="unique")
    def square(a: wp.array[real], out: wp.array[real]):
        out[0] = a[0] * a[0]

    x, middle, loss = variable([2]), wp.zeros(1, dtype=real), zeros(1)
    graph = captured(lambda: wp.launch(sine, 1, [x, middle]))
    with wp.Tape() as tape:
        wp.capture_launch(graph)
        wp.launch(square, 1, [middle, loss])
    with pytest.warns(UserWarning, match="the gradient stops there"):
        tape.backward(loss)


@pytest.mark.parametrize("kernel", [sine, add_cubes])
@pytest.mark.parametrize("function_first", [False, True])
def test_a_recorded_function_can_be_the_adjoint_of_a_graph(device, kernel, function_first):
    x, y = variable([2]), zeros(1)
    forward = captured(lambda: wp.launch(kernel, 1, [x, y]))
    backward = captured(lambda: wp.launch(kernel, 1, [x, y], adjoint=True))
    with wp.Tape() as tape:
        steps = [
            lambda: wp.capture_launch(forward),
            lambda: tape.record_func(lambda: wp.capture_launch(backward), [x, y]),
        ]
        for step in steps[::-1] if function_first else steps:
            step()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*no derivative of a graph")
        tape.backward(y)
    assert_close(x.grad, [np.cos(2) if kernel is sine else 12])
