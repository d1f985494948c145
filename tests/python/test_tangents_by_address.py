"""Forward mode through arrays whose addresses are stored in struct arrays, meshes and volumes."""

import numpy as np
import pytest
from derivatives import add_cubes, real, sine, variable, zeros
from support import central_differences
from test_tapes_and_conditionals import integer, repeat
from test_tapes_and_graphs import Holder, assert_close, holding

import weft as wp

pytestmark = pytest.mark.filterwarnings("error")
VALUES = np.array([0.5, -1.25])


@wp.kernel
def sine_held(source: wp.array[Holder], dest: wp.array[Holder]):
    dest[0].values[wp.tid()] = wp.sin(source[0].values[wp.tid()])


@pytest.mark.parametrize("flow", ["plain", "checkpointed", "while"])
def test_struct_arrays(device, flow):
    table, y, loss = variable([VALUES, [9, 9]]), zeros(2), zeros(1)
    x = table[0]
    of_x, of_y, two = holding(x), holding(y), integer(2)

    def step(n=None):
        wp.launch(sine_held, 2, [of_x, of_y])
        wp.launch(sine, 2, [y, x])

    def model(x):
        for _ in range(4):
            x = np.sin(x)
        return np.sum(x**3)

    with wp.ScopedCapture() as forward, wp.Tape() as tape:
        if flow == "while":
            repeat(two, step)
        elif flow == "checkpointed":
            wp.checkpointed_loop(2, step, [x, y], interval=1)
        else:
            step(), step()
        wp.launch(add_cubes, 2, [x, loss])
    wp.capture_launch(forward.graph)
    table.grad.assign([[2, 3], [4, 5]])
    y.grad.fill_(6)
    for _ in range(2):
        found = tape.jvp({x: x.grad}, [loss])[loss]  # the direction lies in memory that is borrowed
        assert_close(found, [central_differences(model, VALUES) @ [2, 3]])
    assert_close(table.grad, [[2, 3], [4, 5]])
    assert_close(y.grad, [6, 6])


def test_an_array_that_a_kernel_has_stored(device):
    @wp.kernel(module="unique")
    def store(a: wp.array[real], holders: wp.array[Holder]):
        holders[0].values = a

    x, y, of_x = variable(VALUES), zeros(2), wp.zeros(1, dtype=Holder)
    wp.launch(store, 1, [x, of_x])
    with wp.Tape() as tape:
        wp.launch(sine_held, 2, [of_x, holding(y)])
    assert_close(tape.jvp({x: wp.ones_like(x)}, [y])[y], np.cos(VALUES))


def test_a_failure_gives_the_gradients_back(device):
    x, y, loss = variable(VALUES), zeros(2), zeros(1)
    with wp.Tape() as tape:
        wp.launch(sine_held, 2, [holding(x), holding(y)])
        wp.launch(add_cubes, 2, [y, loss])
    x.grad.fill_(7)
    with pytest.raises(RuntimeError, match="stored in a struct array"):
        tape.hvp(loss, {x: x})
    tape.record_func(print, [y])
    with pytest.raises(NotImplementedError, match="a callback"):
        tape.jvp({x: x}, [y])
    assert_close(x.grad, [7, 7])


def test_a_gradient_that_is_read_as_values_cannot_be_borrowed(device):
    x, y = variable(VALUES), zeros(2)
    with wp.Tape() as tape:
        wp.launch(sine_held, 2, [holding(x), holding(y)])
        wp.launch(sine, 2, [x.grad, y])
    with pytest.raises(NotImplementedError, match="shares its memory with values"):
        tape.jvp({x: x}, [y])


@pytest.mark.parametrize("checkpointed", [False, True])
def test_the_points_of_a_mesh(device, checkpointed):
    @wp.kernel(module="unique")
    def add_square(mesh: wp.uint64, out: wp.array[float]):
        out[0] += wp.length_sq(wp.mesh_eval_position(mesh, 0, 0.5, 0.25))

    corners, direction = np.diag([1.0, 2, 3]), np.arange(9.0).reshape(3, 3)
    points = wp.array(corners, dtype=wp.vec3, requires_grad=True)
    mesh, loss = wp.Mesh(points, wp.array([0, 1, 2], dtype=int)), wp.zeros(1, requires_grad=True)
    with wp.Tape() as tape:
        if checkpointed:
            wp.checkpointed_loop(1, lambda n: wp.launch(add_square, 1, [mesh.id, loss]), [])
        else:
            wp.launch(add_square, 1, [mesh.id, loss])
    points.grad.fill_(7)
    tangents, weights = {points: wp.array(direction, dtype=wp.vec3)}, np.array([0.5, 0.25, 0.25])
    assert_close(tape.jvp(tangents, [loss])[loss], [2 * (weights @ corners) @ (weights @ direction)])
    assert_close(points.grad, np.full((3, 3), 7))
    with pytest.raises(NotImplementedError, match="Hessian-vector product"):
        tape.hvp(loss, tangents)
