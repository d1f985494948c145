"""Where the order of a launch's threads shows, the CPU keeps it, and no further."""

import re

import numpy as np
import pytest
from support import debug_log, lanes_of

import weft as wp

COUNT = 200_000
Ints, Table = wp.array[int], wp.array2d[int]


@wp.kernel
def increment(a: Ints, by: int, out: Ints):
    out[wp.tid()] = a[wp.tid()] + by


def worlds_of(kernel, dim, *arguments):
    """Launches it. None if its threads may run in any order, and else how many worlds run side by side."""
    with debug_log() as lines:
        wp.launch(kernel, dim, arguments)
    found = re.search(r"in order, in (\d+) world", "\n".join(lines))
    return int(found[1]) if found else None


def in_order(body, dim, *arguments):
    for tids in np.ndindex(dim):
        body(*tids, *arguments)


def test_launches_whose_order_would_show_are_ordered(cpu):
    @wp.kernel
    def prefix(a: Ints):
        a[wp.tid() + 1] = a[wp.tid()] + 1

    @wp.kernel
    def plain_count(a: Ints):
        a[0] = a[0] + 1

    @wp.kernel
    def halves(a: Ints):
        a[wp.tid() // 2] = wp.tid()

    @wp.kernel
    def rows(a: Ints):
        i, j = wp.tid()
        a[i] = a[i] * 2 + j

    @wp.kernel
    def clamped(a: Ints):
        a[wp.min(wp.tid(), 3)] = a[wp.min(wp.tid(), 3)] + 1

    @wp.kernel
    def two_constants(a: Ints):
        if wp.tid() % 2 == 1:
            a[0] = 1
        else:
            a[0] = 2

    def after(kernel, dim):
        a = wp.zeros(COUNT + 1, dtype=int)
        wp.launch(kernel, dim, [a])
        return a.numpy()

    np.testing.assert_array_equal(after(prefix, COUNT), np.arange(COUNT + 1))
    assert after(plain_count, COUNT)[0] == COUNT
    np.testing.assert_array_equal(after(halves, COUNT)[: COUNT // 2], np.arange(1, COUNT, 2))
    assert set(after(rows, (COUNT, 4))[:-1]) == {11}
    assert after(clamped, COUNT)[:5].tolist() == [1, 1, 1, COUNT - 3, 0]
    assert after(two_constants, COUNT)[0] == 1

    a = wp.zeros(COUNT + 1, dtype=int)
    wp.launch(increment, COUNT, [a[:-1], 1, a[1:]])
    np.testing.assert_array_equal(a.numpy(), np.arange(COUNT + 1))


# Each is the body of a kernel and of its Python reference, with the launch and `n` for which it needs no
# order, and others for which it does.
INDEX_PATTERNS = {
    "flat rows": ("i", "for k in range(3): a[i * n + k] = a[i * n + k] * 2 + i", ((9,), 3), ((9,), 2)),
    "flat grid": ("i, j", "a[i * n + j] = a[i * n + j] * 2 + i", ((9, 11), 11), ((9, 11), 10)),
    "planes": ("i", "for k in range(3): a[k * n + i] = a[k * n + i] * 2 + i", ((19,), 19), ((19,), 5)),
    "segments": ("i", "for k in range(i * n, i * n + 4): a[k] = a[k] * 2 + i", ((9,), 4), ((9,), 3)),
    "grid stride": ("i", "for k in range(i, 90, n): a[k] = a[k] * 2 + i", ((20,), 20), ((20,), 7)),
    "stride": ("i", "a[i * n] = a[i * n] * 2 + i", ((20,), 3), ((20,), 0)),
    "periodic": ("i", "a[(i + 5) % n] = a[(i + 5) % n] * 2 + i", ((20,), 20), ((20,), 6)),
    "digits": ("i", "a[i % n * 10 + i // n] = a[i % n * 10 + i // n] * 2 + i", ((30,), 3), ((30,), 2)),
    "wrapping": ("i", "a[i * 10 - n] = a[i * 10 - n] * 2 + i", ((10,), 10), ((11,), 10)),
}


@pytest.mark.parametrize("name", INDEX_PATTERNS)
def test_the_arguments_decide_whether_threads_meet(cpu, load, name):
    tids, statement, apart, meeting = INDEX_PATTERNS[name]
    module = load(f"""
        @wp.kernel
        def kernel(a: wp.array[int], n: int):
            {tids} = wp.tid()
            {statement}

        def reference({tids}, a, n):
            {statement}
        """)
    for (dim, n), is_ordered in ((apart, False), (meeting, True)):
        expected = np.arange(100, dtype=np.int32)
        a = wp.array(expected)
        assert (worlds_of(module.kernel, dim, a, n) is not None) == is_ordered
        in_order(module.reference, dim, expected, n)
        np.testing.assert_array_equal(a.numpy(), expected)


def test_threads_that_keep_apart_have_lanes_and_no_order(cpu):
    @wp.kernel
    def own(a: wp.array[float], b: wp.array2d[float], width: int):
        i = wp.tid()
        for k in range(3):
            a[3 * i + k] = wp.sin(a[3 * i + k])
        b[i // width, i % width] *= 2.0

    @wp.kernel
    def red(a: wp.array[float], b: wp.array2d[float], width: int):
        i = 2 * wp.tid() + 1
        a[i] = wp.sin(a[i - 1] + a[i + 1])

    @wp.kernel
    def guarded(a: wp.array[float], b: wp.array2d[float], width: int):
        i = wp.tid()
        if i == 0:
            a[0] = a[0] + b[0, 0]
        if i > 0 and i <= width:
            b[1, i - 1] = wp.sin(float(i))

    @wp.kernel
    def scattered(a: wp.array[float], b: wp.array2d[float], width: int):
        j = int(b[wp.tid() // width, wp.tid() % width])
        a[j] = wp.sin(a[j])

    for kernel in (own, red, guarded, scattered):
        assert lanes_of(kernel) == lanes_of(increment)
        assert (
            worlds_of(kernel, 32, wp.zeros(96), wp.array(np.arange(32.0).reshape(4, 8), dtype=float), 8)
            is None
        )


def test_a_segment_that_starts_at_a_loaded_index_is_the_programs_promise(cpu):
    @wp.kernel
    def list_divisors(starts: Ints, out: Ints):
        i = wp.tid()
        count = int(0)
        for half in range(2):
            for k in range(1 + 10 * half, 11 + 10 * half + i % 2):
                if i % k == 0 and k <= 10 + 10 * half:
                    out[starts[i] + count] = k
                    count += 1

    divides = np.arange(20000)[:, None] % np.arange(1, 21) == 0
    starts, out = np.cumsum(divides.sum(1)) - divides.sum(1), wp.zeros(int(divides.sum()), dtype=int)
    assert worlds_of(list_divisors, len(starts), wp.array(starts, dtype=int), out) is None
    np.testing.assert_array_equal(out.numpy(), np.nonzero(divides)[1] + 1)


@wp.func
def link(chain: Table, world: int, body: int):
    chain[world, body + 1] = (chain[world, body] * 3 + world + body) % 1001


@wp.kernel
def worlds_first(chain: Table):
    world, body = wp.tid()
    link(chain, world, body)


@wp.kernel
def worlds_last(chain: Table):
    body, world = wp.tid()
    link(chain, world, body)


@wp.kernel
def worlds_between(chain: Table):
    high, world, low = wp.tid()
    link(chain, world, 5 * high + low)


@pytest.mark.parametrize(
    ("kernel", "dim"), [(worlds_first, (4099, 20)), (worlds_last, (20, 4099)), (worlds_between, (4, 4099, 5))]
)
def test_worlds_run_side_by_side_and_each_in_order(cpu, kernel, dim):
    expected = np.ones((4099, 21), np.int32)
    chain = wp.array(expected)
    assert worlds_of(kernel, dim, chain) == 4099
    for body in range(20):
        expected[:, body + 1] = (expected[:, body] * 3 + np.arange(4099) + body) % 1001
    np.testing.assert_array_equal(chain.numpy(), expected)


@pytest.mark.parametrize("transposed", [False, True])
def test_the_adjoint_of_worlds_descends_in_each(cpu, load, transposed):
    module = load(f"""
        @wp.kernel
        def running_sum(x: wp.array2d[float]):
            {"k, world" if transposed else "world, k"} = wp.tid()
            x[world, k + 1] = x[world, k + 1] + 0.5 * x[world, k]
        """)
    x = wp.ones((3001, 13), requires_grad=True)
    with wp.Tape() as tape:
        wp.launch(module.running_sum, (12, 3001) if transposed else (3001, 12), [x])
    seed = np.zeros((3001, 13), np.float32)
    seed[:, -1] = 1
    tape.backward(grads={x: wp.array(seed)})
    np.testing.assert_array_equal(x.grad.numpy(), np.tile(0.5 ** np.arange(12, -1, -1), (3001, 1)))


def test_a_counter_that_worlds_share_keeps_them_in_order(cpu):
    @wp.kernel
    def numbered(chain: Table, counter: Ints):
        world, body = wp.tid()
        chain[world, body + 1] = chain[world, body] + wp.atomic_add(counter, 0, 1)

    chain = wp.zeros((5000, 3), dtype=int)
    assert worlds_of(numbered, (5000, 2), chain, wp.zeros(1, dtype=int)) == 1
    np.testing.assert_array_equal(chain.numpy()[:, 2], 4 * np.arange(5000) + 1)


def test_a_kernel_that_prints_keeps_its_threads_and_the_order_of_its_text(cpu, capfd):
    @wp.func
    def warn(i: int, j: int, value: float):
        if (i * 301 + j) % 97 < 3:
            wp.printf("%d %d:", i, j)
            wp.printf(" %.1f\n", value)

    @wp.kernel
    def checked(out: wp.array2d[float]):
        i, j = wp.tid()
        out[i, j] = wp.sqrt(float(j * j))
        warn(i, j, out[i, j])
        warn(i, j + 1, 0.5)

    assert worlds_of(checked, (200, 301), wp.zeros((200, 301))) is None
    assert lanes_of(checked) == lanes_of(increment)
    calls = [(i, *call) for i, j in np.ndindex(200, 301) for call in ((j, j), (j + 1, 0.5))]
    expected = "".join(f"{i} {j}: {value:.1f}\n" for i, j, value in calls if (i * 301 + j) % 97 < 3)
    assert capfd.readouterr().out == expected


def test_only_a_snippet_that_reaches_memory_orders_threads(cpu):
    @wp.func_native("return x * 3;")
    def triple(x: int) -> int: ...

    @wp.func_native("a[0] = a[0] + x;")
    def add_to_first(a: Ints, x: int): ...

    @wp.func_native("static int count; return count++;")
    def next_number() -> int: ...

    @wp.kernel
    def pure(out: Ints):
        out[wp.tid()] = triple(wp.tid())

    @wp.kernel
    def adding(out: Ints):
        add_to_first(out, 1)

    @wp.kernel
    def counting(out: Ints):
        out[wp.tid()] = next_number()

    out = wp.zeros(COUNT, dtype=int)
    assert worlds_of(pure, COUNT, out) is None
    assert worlds_of(adding, COUNT, out) == 1 and out.numpy()[0] == COUNT
    assert worlds_of(counting, COUNT, out) == 1
    np.testing.assert_array_equal(out.numpy(), np.arange(COUNT))


WAITER = """
import weft as wp

@wp.func
def look(done: wp.array[int], i: int):
    return {look}

@wp.kernel
def relay(done: wp.array[int], turns: wp.array[int]):
    i = wp.tid()
    if i > 0:
        is_ready = wp.bool(False)
        while not is_ready:
            is_ready = look(done, i - 1) != 0
    turns[i] = wp.atomic_add(done, 0, 1)
    wp.atomic_add(done, i, 1)

turns = wp.zeros(50_000, dtype=int, device="cpu")
wp.launch(relay, 50_000, [wp.zeros_like(turns), turns], device="cpu")
print((turns.numpy()[1:] > turns.numpy()[:-1]).all())
"""


@pytest.mark.parametrize(
    "look", ["add(done, i, 0)", "max(done, i, 0)", "or(done, i, 0)", "cas(done, i, -1, -1)"]
)
def test_a_thread_can_wait_for_the_one_before_it(run_python, tmp_path, look):
    (tmp_path / "waiter.py").write_text(WAITER.format(look="wp.atomic_" + look))
    assert run_python("waiter.py", WEFT_NUM_THREADS=3).split() == ["True"]


def test_an_ordered_kernel_hands_out_slots_and_sums_in_order(cpu):
    @wp.kernel(cpu_ordered=True)
    def append(counter: Ints, total: wp.array[float], out: Ints):
        out[wp.atomic_add(counter, 0, 1)] = wp.tid()
        total[0] += 0.1

    total, out = wp.zeros(1), wp.zeros(COUNT, dtype=int)
    wp.launch(append, COUNT, [wp.zeros(1, dtype=int), total, out])
    np.testing.assert_array_equal(out.numpy(), np.arange(COUNT))
    assert total.numpy()[0] == np.cumsum(np.full(COUNT, 0.1, np.float32))[-1]
