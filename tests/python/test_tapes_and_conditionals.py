"""Conditionals and checkpointed loops that are captured while a tape records."""

import numpy as np
import pytest
from derivatives import add_cubes, real, sine, variable, zeros
from support import central_differences
from test_random_tapes import COUNT, OPERATIONS, VIEWS
from test_tapes_and_graphs import THROUGH_A_GRAPH, assert_close, captured

import weft as wp

pytestmark = pytest.mark.filterwarnings("error")


@wp.kernel
def count_down(left: wp.array[int]):
    left[0] -= 1


@wp.kernel
def take_bit(bits: wp.array[int], flag: wp.array[int]):
    flag[0] = bits[0] & 1
    bits[0] = bits[0] >> 1


@wp.kernel
def advance(p: wp.array[real], a: wp.array[real]):
    a[wp.tid()] += real(0.01) * wp.sin(a[wp.tid()] * p[wp.tid()])


def integer(value=0):
    return wp.array([value], dtype=int)


def repeat(count, body):
    """Runs the body as often as the array `count` says."""
    left = wp.clone(count)
    wp.capture_while(left, lambda: (body(), wp.launch(count_down, 1, [left])))


def differentiate(tape, loss):
    tape.zero()
    tape.backward(loss)


def derivatives_of(tape, x, loss):
    """A function that checks the eager and the captured derivatives of both modes against a gradient."""
    ones, found = wp.ones_like(x), {}
    backward = captured(lambda: differentiate(tape, loss))
    tangent = captured(lambda: found.update(tape.jvp({x: ones}, [loss])))

    def check(gradient):
        for run in (lambda: wp.capture_launch(backward), lambda: differentiate(tape, loss)):
            x.grad.fill_(7)
            run()
            assert_close(x.grad, gradient)
        wp.capture_launch(tangent)
        for change in (found[loss], tape.jvp({x: ones}, [loss])[loss]):
            assert_close(change, [np.sum(gradient)])
        assert_close(x.grad, gradient)

    return check


# ---- Random programs


def draw_block(generator, depth, counts):
    """A list of steps, of which some are ("if", block, block), ("while", n, block) or ("loop", block)."""
    block = []
    for _ in range(generator.integers(1, 4) + (not depth)):
        kind = generator.choice(["if", "while", "loop", "plain"], p=[0.3, 0.25, 0.1, 0.35])
        if kind == "plain" or depth == 3 or (depth == 2 and generator.random() < 0.7):
            views = [VIEWS[i] for i in generator.integers(len(VIEWS), size=2)]
            operation = OPERATIONS[generator.integers(len(OPERATIONS))]
            block.append(("plain", operation, *generator.permutation(3)[:2], views, generator.random() < 0.5))
        elif kind == "if":
            bodies = [draw_block(generator, depth + 1, counts) for _ in range(2)]
            block.append((kind, *(body if generator.random() < 0.8 else None for body in bodies)))
        elif kind == "while":
            counts.append(integer())
            block.append((kind, len(counts) - 1, draw_block(generator, depth + 1, counts)))
        else:
            block.append((kind, draw_block(generator, depth + 1, counts)))
    return block


def model_of(block, x, bits, trips):
    x, total = x.copy(), 0

    def run(block):
        nonlocal bits, total
        for kind, *rest in block or ():
            if kind == "plain":
                (_, operation), source, dest, views, is_measured = rest
                operation(x[source][views[0]], x[dest][views[1]])
                total += is_measured * np.sum(x[dest] ** 3)
            elif kind == "if":
                bits, flag = divmod(bits, 2)
                run(rest[1 - flag])
            else:
                for _ in range(trips[rest[0]] if kind == "while" else 2):
                    run(rest[-1])

    run(block)
    return total + np.sum(x[0] ** 3), x


@pytest.mark.parametrize("seed", range(COUNT))
def test_random_nests(device, seed):
    """The forward pass is a graph in four of five seeds. In every other, the tape supplies the gradients."""
    generator, counts = np.random.default_rng(seed), []
    program = draw_block(generator, 0, counts)
    x, loss, tape = zeros((3, 6)), zeros(1), wp.Tape(differentiate_all=seed % 2 == 1)
    arrays = [wp.zeros(6, dtype=real, requires_grad=seed % 2 == 0) for _ in range(3)]
    first_bits, bits, flag = integer(), integer(), integer()

    def run(block):
        for kind, *rest in block:
            if kind == "plain":
                (operation, _), source, dest, views, is_measured = rest
                operation(arrays[source][views[0]], arrays[dest][views[1]])
                if is_measured:
                    wp.launch(add_cubes, 6, [arrays[dest], loss])
            elif kind == "if":
                wp.launch(take_bit, 1, [bits, flag])
                wp.capture_if(flag, *(body and (lambda body=body: run(body)) for body in rest))
            elif kind == "while":
                repeat(counts[rest[0]], lambda body=rest[1]: run(body))
            else:
                wp.checkpointed_loop(2, lambda n, body=rest[0]: run(body), [*arrays, bits], interval=1)

    def forward():
        loss.zero_()
        with tape:
            wp.copy(bits, first_bits)
            for i in range(3):
                wp.copy(arrays[i], x[i])
            run(program)
            wp.launch(add_cubes, 6, [arrays[0], loss])

    graph = captured(forward) if seed % 5 else None
    check = derivatives_of(tape, x, loss) if graph else None
    for _ in range(3 if graph else 1):
        values = generator.uniform(-1, 1, (3, 6))
        choices = int(generator.integers(1 << 30)), generator.integers(4, size=len(counts))
        x.assign(values)
        first_bits.fill_(choices[0])
        for count, trips in zip(counts, choices[1], strict=True):
            count.fill_(int(trips))
        wp.capture_launch(graph) if graph else forward()
        gradient = central_differences(lambda x, choices=choices: model_of(program, x, *choices)[0], values)
        (check or derivatives_of(tape, x, loss))(gradient)
        total, finals = model_of(program, values, *choices)
        for array, expected in zip([loss, x, *arrays], [[total], values, *finals], strict=True):
            assert_close(array, expected)


# ---- Loops


def advanced(x, trips):
    a = x.copy()
    for _ in range(trips):
        a += 0.01 * np.sin(a * x)
    return np.sum(a**3)


def test_any_number_of_trips(device):
    values = np.array([0.5, -1.25])
    x, a, loss, count = variable(values), zeros(2), zeros(1), integer()
    with wp.ScopedCapture() as both:
        loss.zero_()
        with wp.Tape() as tape:
            wp.copy(a, x)
            repeat(count, lambda: wp.launch(advance, 2, [x, a]))
            wp.launch(add_cubes, 2, [a, loss])
        differentiate(tape, loss)
    for trips in (200, 0, 1, 2, 8, 9, 10, 11, 45, 46):
        count.fill_(trips)
        wp.capture_launch(both.graph)
        assert_close(x.grad, central_differences(lambda x, trips=trips: advanced(x, trips), values))
        assert_close(loss, [advanced(values, trips)])


@pytest.mark.parametrize(("trips", "most_runs"), [(9, 2), (165, 4), (3003, 7)])
def test_trips_are_run_again_only_a_few_times_and_in_fixed_memory(cpu, capfd, trips, most_runs):
    @wp.kernel(module="unique", enable_backward=False)
    def tick():
        wp.printf("trip\n")

    x = variable([0.5])
    with wp.ScopedCapture() as forward, wp.Tape() as tape:
        repeat(integer(trips), lambda: (wp.launch(sine, 1, [x, x]), wp.launch(tick, 1)))
    wp.capture_launch(forward.graph)
    assert capfd.readouterr().out.count("trip") == trips
    before = wp.statistics()["live_array_bytes"]
    backward = captured(lambda: tape.backward(x))
    assert wp.statistics()["live_array_bytes"] - before < 1000
    wp.capture_launch(backward)
    assert trips <= capfd.readouterr().out.count("trip") <= most_runs * trips


def test_the_data_decides_the_trips_and_a_body_is_called_once(device):
    @wp.kernel(module="unique")
    def grow(a: wp.array[real], goes_on: wp.array[int]):
        a[0] = a[0] * a[0]
        goes_on[0] = int(a[0] < real(100))

    x, a, goes_on, calls = variable([2]), zeros(1), integer(), []
    with wp.ScopedCapture() as forward, wp.Tape() as tape:
        wp.copy(a, x)
        goes_on.fill_(1)
        wp.capture_while(goes_on, lambda: calls.append(wp.launch(grow, 1, [a, goes_on])))
    check = derivatives_of(tape, x, a)
    for value, power in ((2.0, 8), (11.0, 2), (1.2, 32)):
        x.fill_(value)
        wp.capture_launch(forward.graph)
        check([power * value ** (power - 1)])
    assert len(calls) == 1 and len(tape.launches) == 1 and '"conditional"' in tape.visualize()


def test_a_trip_repeats_work_that_has_no_derivative(device):
    @wp.kernel(module="unique")
    def mix_picked(a: wp.array[real], indices: wp.array[int], out: wp.array[real]):
        out[wp.tid()] += wp.sin(a[indices[wp.tid()] % 3]) * a[wp.tid()]

    def model(a, trips):
        indices = np.array([1, 1, 2])
        for _ in range(trips):
            indices = np.cumsum(indices)
            a = np.sin(a[indices % 3]) * a
        return np.sum(a**3)

    def trip():
        wp.utils.array_scan(indices, indices)
        total = zeros(3)
        wp.launch(mix_picked, 3, [a, indices, total])
        wp.copy(a, total)

    values, first = np.array([1.5, 1.2, 1.9]), wp.array([1, 1, 2], dtype=int)
    x, a, loss, indices, count = variable(values), zeros(3), zeros(1), wp.clone(first), integer()
    with wp.ScopedCapture() as forward, wp.Tape() as tape:
        wp.copy(indices, first)
        wp.copy(a, x)
        repeat(count, trip)
        wp.launch(add_cubes, 3, [a, loss])
    check = derivatives_of(tape, x, loss)
    for trips in (4, 2):
        count.fill_(trips)
        wp.capture_launch(forward.graph)
        check(central_differences(lambda x, trips=trips: model(x, trips), values))


@wp.kernel
def sweep_in_place(p: wp.array[real], a: wp.array[real]):
    for n in range(2 * len(a)):
        a[n % len(a)] = wp.sin(a[n % len(a)] + p[0] * a[(n + 1) % len(a)])


@wp.kernel(enable_backward=False)
def add_sine(a: wp.array[real], total: wp.array[real]):
    total[wp.tid()] += wp.sin(a[wp.tid()])


@pytest.mark.parametrize("kind", ["while", "checkpointed", "both"])
def test_logs_and_arrays_that_vary_only_from_the_second_trip_on(device, kind):
    def model(p):
        a, b = np.array([0.3, 0.7]), np.zeros(2)
        for _ in range(4):
            b += np.sin(np.sin(a))
            for n in range(4):
                a[n % 2] = np.sin(a[n % 2] + p[0] * a[(n + 1) % 2])
        return np.sum(b**3)

    def trip(n=None):
        middle = wp.zeros(2, dtype=real)
        wp.launch(add_sine, 2, [a, middle])
        wp.launch(add_sine, 2, [middle, b])
        wp.launch(sweep_in_place, 1, [p, a])

    p, loss, a, b = variable([0]), zeros(1), wp.zeros(2, dtype=real), wp.zeros(2, dtype=real)
    first, two, four = wp.array([0.3, 0.7], dtype=real), integer(2), integer(4)
    with wp.ScopedCapture() as forward, wp.Tape(differentiate_all=True) as tape:
        wp.copy(a, first)
        b.zero_()
        if kind == "while":
            repeat(four, trip)
        elif kind == "checkpointed":
            wp.checkpointed_loop(4, trip, [a, b])
        else:
            wp.checkpointed_loop(2, lambda n: repeat(two, trip), [a, b], interval=1)
        wp.launch(add_cubes, 2, [b, loss])
    check = derivatives_of(tape, p, loss)
    for value in (0.5, -0.8):
        p.fill_(value)
        wp.capture_launch(forward.graph)
        check(central_differences(model, [value]))


def test_a_trip_may_build_a_hash_grid(device):
    @wp.kernel(module="unique")
    def attract(grid: wp.uint64, points: wp.array[wp.vec3], moved: wp.array[wp.vec3]):
        here = points[wp.tid()]
        pull = wp.vec3()
        for j in wp.hash_grid_query(grid, here, 1.0):
            pull += wp.max(1.0 - wp.length_sq(points[j] - here), 0.0) ** 2.0 * (points[j] - here)
        moved[wp.tid()] = 0.8 * here + 0.2 * pull

    def model(p):
        for _ in range(3):
            apart = p[None] - p[:, None]
            shares = np.maximum(1 - np.sum(apart**2, axis=2, keepdims=True), 0) ** 2
            p = 0.8 * p + 0.2 * np.sum(shares * apart, axis=1)
        return np.sum(weights * p)

    def trip():
        grid.build(points, 1.0)
        wp.launch(attract, 12, [grid.id, points, moved])
        wp.copy(points, moved)

    values, grid, three = np.random.default_rng(0).uniform(0, 3, (12, 3)), wp.HashGrid(8, 8, 8), integer(3)
    points, moved = (wp.array(values, dtype=wp.vec3, requires_grad=True) for _ in range(2))
    with wp.ScopedCapture() as forward, wp.Tape() as tape:
        repeat(three, trip)
    wp.capture_launch(forward.graph)
    weights = np.arange(36.0).reshape(12, 3)
    tape.backward(grads={points: wp.array(weights, dtype=wp.vec3)})
    np.testing.assert_allclose(points.grad.numpy(), central_differences(model, values), rtol=1e-4, atol=1e-4)


def test_a_solver_in_a_body_keeps_its_own_loop(device):
    @wp.kernel(module="unique")
    def scale(factors: wp.array[real], a: wp.array[real]):
        a[wp.tid()] *= factors[wp.tid()]

    matrix = np.array([[3.0, 1], [1, 2]])
    system, right, solution = wp.array(matrix), wp.array([1.0, 3], dtype=real), wp.zeros(2, dtype=real)

    def trip():
        solution.zero_()
        wp.optim.linear.cg(system, right, solution, tol=1e-12, maxiter=10, check_every=0)
        wp.copy(right, solution)
        wp.launch(scale, 2, [solution, x])

    x, count = variable([1, 1]), integer(2)
    with wp.ScopedCapture() as forward, wp.Tape() as tape:
        repeat(count, trip)
    wp.capture_launch(forward.graph)
    tape.backward(grads={x: wp.ones_like(x)})
    first = np.linalg.solve(matrix, [1, 3])
    assert_close(x.grad, first * np.linalg.solve(matrix, first))


def test_a_derivative_before_any_launch_ends(device):
    x = variable([1])
    with wp.ScopedCapture(), wp.Tape() as tape:
        repeat(integer(3), lambda: wp.launch(sine, 1, [x, x]))
    tape.backward(x)
    assert_close(x.grad, [1])


@pytest.mark.parametrize("is_captured", [False, True])
def test_a_retained_gradient_sums_over_the_trips(device, is_captured):
    x, loss, count = variable([0.5]), zeros(1), integer()
    a = wp.zeros(1, dtype=real, requires_grad=True, retain_grad=True)
    with wp.ScopedCapture() as forward, wp.Tape() as tape:
        repeat(count, lambda: (wp.launch(sine, 1, [x, a]), wp.launch(add_cubes, 1, [a, loss])))
    backward = captured(lambda: differentiate(tape, loss))
    for trips in (3, 0):
        count.fill_(trips)
        wp.capture_launch(forward.graph)
        wp.capture_launch(backward) if is_captured else differentiate(tape, loss)
        assert_close(a.grad, [trips * 3 * np.sin(0.5) ** 2])


def test_what_a_loop_cannot_do_under_a_tape(device):
    x, plain, loss, made, count = variable([1]), wp.ones(1, dtype=real), zeros(1), [], integer(1)
    with wp.ScopedCapture(), wp.Tape() as tape:
        repeat(count, lambda: (made.append(zeros(1)), wp.launch(sine, 1, [x, made[0]])))
        wp.launch(add_cubes, 1, [made[0], loss])
    with pytest.raises(RuntimeError, match="make it before the loop"):
        tape.backward(loss)

    for action, message in (
        (x.grad.zero_, "cannot write the gradient"),
        (lambda: setattr(plain, "requires_grad", True), "requires_grad before the loop"),
        (lambda: tape.record_func(print, [x]), "in the middle"),
        (wp.capture_end, "no capture that can end here"),
    ):
        with pytest.raises(RuntimeError, match=message), wp.ScopedCapture(), wp.Tape() as tape:
            repeat(count, lambda action=action: (action(), wp.launch(sine, 1, [plain, x])))
        with pytest.raises(RuntimeError, match="did not finish"):
            tape.backward(x)


# ---- Branches


def test_the_branch_that_ran_counts_although_its_condition_has_changed(device):
    x, y, flag = variable([0.5]), zeros(1), integer()
    with wp.ScopedCapture() as forward, wp.Tape() as tape:
        wp.launch(sine, 1, [x, y])
        wp.capture_if(flag, lambda: (wp.launch(sine, 1, [y, y]), flag.zero_()))
    check = derivatives_of(tape, x, y)
    for is_set in (1, 0, 1):
        flag.fill_(is_set)
        wp.capture_launch(forward.graph)
        flag.fill_(1 - is_set)
        check([np.cos(0.5) * (np.cos(np.sin(0.5)) if is_set else 1)])
    with pytest.raises(NotImplementedError, match="captured conditional"):
        tape.hvp(y, {x: x})


def test_a_body_may_set_up_an_input(device):
    x, y = variable([0]), zeros(1)
    with wp.ScopedCapture() as forward, wp.Tape() as tape:
        wp.capture_if(integer(1), lambda: x.fill_(2))
        wp.launch(sine, 1, [x, y])
    wp.capture_launch(forward.graph)
    tape.backward(y)
    assert_close(x.grad, [np.cos(2)])


def test_an_error_in_a_body_fails_the_capture_and_frees_all(device):
    def fail():
        wp.launch(sine, 1, [x, x])
        raise KeyError("from the body")

    x, flag = variable([1]), integer(1)
    wp.synchronize()
    before = wp.statistics()["live_array_bytes"]
    wp.capture_begin()
    with wp.Tape() as tape, pytest.raises(KeyError, match="from the body"):
        wp.capture_if(flag, lambda: wp.capture_while(flag, fail))
    with pytest.raises(RuntimeError, match="could not be captured"):
        wp.capture_end()
    tape.reset()
    wp.synchronize()
    assert wp.statistics()["live_array_bytes"] == before
    assert_close(x, [1])


@pytest.mark.parametrize("loops", [False, True])
def test_a_graph_as_a_body_is_refused_only_on_the_gradients_way(device, loops):
    def record(writes_result):
        x, y, shown, loss, flag = variable([0.5]), zeros(1), wp.zeros(1, dtype=real), zeros(1), integer(1)
        body = captured(lambda: (wp.launch(sine, 1, [y, y if writes_result else shown]), flag.zero_()))
        with wp.ScopedCapture() as forward, wp.Tape() as tape:
            wp.copy(y, x)
            (wp.capture_while if loops else wp.capture_if)(flag, body)
            wp.launch(add_cubes, 1, [y, loss])
        wp.capture_launch(forward.graph)
        return tape, x, loss

    derivatives_of(*record(False))([0.75])
    tape, x, loss = record(True)
    for derivative in (
        lambda: tape.backward(loss),
        lambda: tape.jvp({x: x}, [loss]),
        lambda: captured(lambda: tape.backward(loss)),
    ):
        with pytest.raises(RuntimeError, match=THROUGH_A_GRAPH):
            derivative()


def test_streams_of_a_body(device):
    if not device.is_cuda:
        pytest.skip("the CPU has no streams")
    main, side, x, flag = wp.Stream(), wp.Stream(), variable([0.5]), integer(1)

    def fork():
        with wp.ScopedStream(side, sync_exit=True):
            wp.launch(sine, 1, [x, x])

    wp.synchronize()
    with wp.ScopedCapture(stream=main) as forward, wp.Tape() as tape:
        wp.capture_while(flag, lambda: (fork(), flag.zero_()), stream=main)
    wp.capture_launch(forward.graph)
    tape.backward(x)
    assert_close(x.grad, [np.cos(0.5)])
    with pytest.raises(NotImplementedError, match="other streams"), wp.ScopedCapture(), wp.Tape():
        wp.capture_if(flag, lambda: (fork(), wp.capture_if(flag, x.zero_)))


# ---- Checkpointed loops


@wp.struct
class Tagged:
    tag: wp.int16
    value: wp.vec2d


@wp.kernel
def add_to_tagged(changes: wp.array[Tagged], state: wp.array[Tagged]):
    state[wp.tid()].tag += changes[0].tag
    state[wp.tid()].value += changes[0].value


@pytest.mark.parametrize(
    ("tag", "change", "diverges"),
    [(0, 0, False), (0, 1e-6, False), (0, 1e-2, True), (1, 0, True), (0, np.nan, True)],
)
def test_a_captured_replay_that_diverges_fails_at_the_launch(device, tag, change, diverges):
    def tagged(tag, value):
        item = Tagged()
        item.tag, item.value = tag, wp.vec2d(1, value)
        return wp.array([item], dtype=Tagged)

    x, state, changes = (
        variable([0.5]),
        wp.zeros(6, dtype=Tagged)[::2],
        [tagged(1, 1), tagged(1 + tag, 1 + change)],
    )

    def step(n):
        wp.launch(sine, 1, [x, x])
        wp.launch(add_to_tagged, 3, [changes[0], state])

    with wp.Tape() as tape:
        wp.checkpointed_loop(4, step, [x, state])
    changes.reverse()
    backward = captured(lambda: differentiate(tape, x))
    for _ in range(2):
        if diverges:
            with pytest.raises(RuntimeError, match=r"(?s)steps 2 to 3 .* diverges.*state array 1"):
                wp.capture_launch(backward)
        else:
            wp.capture_launch(backward)
            assert_close(x.grad, central_differences(lambda x: np.sin(np.sin(np.sin(np.sin(x[0])))), [0.5]))


def test_a_captured_checkpointed_loop_takes_the_root_of_the_memory(device):
    x = variable(np.full(100, 0.5))
    wp.synchronize()
    before = wp.statistics()["live_array_bytes"]
    with wp.ScopedCapture() as both:
        with wp.Tape() as tape:
            wp.checkpointed_loop(400, lambda n: wp.launch(sine, 100, [x, x]), [x])
        x.grad.fill_(1)
        tape.backward()
    assert wp.statistics()["live_array_bytes"] - before < 45 * 800
    wp.capture_launch(both.graph)
    value, slope = 0.5, 1.0
    for _ in range(400):
        value, slope = np.sin(value), slope * np.cos(value)
    assert_close(x.grad, np.full(100, slope))


@pytest.mark.parametrize("writes_result", [False, True])
def test_forward_mode_sees_a_graph_in_a_checkpointed_loop(device, writes_result):
    x, y, shown = variable([0.5]), zeros(1), wp.zeros(1, dtype=real)
    graph = captured(lambda: wp.launch(sine, 1, [x, y if writes_result else shown]))
    with wp.Tape() as tape:
        wp.launch(add_cubes, 1, [x, y])
        wp.checkpointed_loop(2, lambda n: wp.capture_launch(graph), [])
    if writes_result:
        with pytest.raises(RuntimeError, match=THROUGH_A_GRAPH):
            tape.jvp({x: x}, [y])
    else:
        assert_close(tape.jvp({x: x}, [y])[y], [3 * 0.5**3])


def test_a_replay_may_take_other_trips_to_the_same_state(device):
    x, trips = variable([0.5]), integer(2)

    def step(n):
        repeat(trips, lambda: None)
        wp.launch(sine, 1, [x, x])

    with wp.Tape() as tape:
        wp.checkpointed_loop(2, step, [x])
    trips = integer(3)
    differentiate(tape, x)
    assert_close(x.grad, [np.cos(np.sin(0.5)) * np.cos(0.5)])
