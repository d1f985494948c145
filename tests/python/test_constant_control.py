"""Loops and branches that constants decide: what is unrolled, what is ruled out, and the names of loops."""

import random
import textwrap
from typing import Any

import numpy as np
import pytest
from support import results

import weft as wp

Out = wp.array[float]
DEBUG = {"module": "unique", "module_options": {"mode": "debug"}}


# ---- Code that is ruled out


def test_constants_guard_indices_in_every_form(device):
    @wp.kernel
    def guarded(out: Out, v: wp.vec3, m: wp.mat22):
        pair = (10.0, wp.float64(20.0))
        for k in range(5):
            if k < 3:
                out[k] = v[k]
            elif k == 3:
                out[k] = m[k - 2][k - 3]
            out[5 + k] = v[k] if k < 3 else -1.0
            if (k < 3 and v[k] > 1.0) or not (k >= 3 or v[k] > 1.0):
                out[10] += 1.0
            if 3 > k >= v[k] - 1.0:
                out[11] += 1.0
            if k < 2:
                out[12] += float(pair[k])

    expected = [1, 2, 3, 6, 0, 1, 2, 3, -1, -1, 3, 3, 30]
    assert results(guarded, 13, wp.vec3(1, 2, 3), wp.mat22(4, 5, 6, 7)) == expected


def test_ruled_out_code_is_not_looked_at(device):
    seen = []

    def weight(k):
        seen.append(k)
        return [3.0, 4.0][k]

    @wp.kernel
    def weigh(out: Out):
        for k in range(4):
            if k < 2:
                out[k] = wp.static(weight(k))
        for k in range(3, 3):
            out[0] = wp.static(weight(k))
        while len(wp.vec2()) > 2:
            out[0] = missing  # noqa: F821

    assert results(weigh, 2) == [3, 4] and seen == [0, 1]


def test_ruled_out_code_still_gives_types(device):
    @wp.func
    def third(x: wp.float64):
        for k in range(2):
            if k == 2:
                return x
        return 1.0

    @wp.kernel
    def typed(out: wp.array[wp.float64], v: wp.vec3d):
        for k in range(3):
            if k > 0:
                before = v[k - 4]
            out[k] = before
        for j in range(0):
            never = v * wp.float64(j)
        out[3] = never[1] + wp.float64(j)
        for k in range(1):
            tenth = v[0] if k == 1 else 0.1
            out[4] = tenth
        out[5] = third(v[0]) / 3.0

    assert results(typed, 6, wp.vec3d(1, 2, 3), dtype=wp.float64) == [0, 1, 2, 0, 0.1, 1 / 3]


def test_function_that_fails_in_ruled_out_code_keeps_its_error(device):
    @wp.func
    def broken(x: float):
        return x + missing  # noqa: F821

    def make(calls):
        @wp.kernel
        def caller(out: Out):
            for k in range(2):
                if k == 2:
                    y = broken(1.0)
            y = 5.0
            out[0] = y
            if wp.static(calls):
                out[0] = broken(1.0)

        return caller

    assert results(make(False), 1) == [5]
    with pytest.raises(KeyError, match="'missing' is not defined"):
        results(make(True), 1)


def test_interrupt_in_ruled_out_code_is_not_lost(cpu):
    def interrupt(_):
        raise KeyboardInterrupt

    @wp.kernel
    def stopped(out: Out):
        for k in range(1):
            if k == 1:
                y = wp.static(interrupt(k))
        y = 1.0
        out[0] = y

    with pytest.raises(KeyboardInterrupt):
        results(stopped, 1)


def test_unrolled_index_under_a_runtime_guard(device):
    @wp.kernel(**DEBUG)
    def first(out: Out, v: wp.vec3, n: int):
        for k in range(5):
            if k < n:
                out[k] = v[k]

    assert results(first, 5, wp.vec3(1, 2, 3), 3) == [1, 2, 3, 0, 0]
    with pytest.raises(IndexError, match="index 3 is out of range for vec3f"):
        results(first, 5, wp.vec3(), 4)


@pytest.mark.parametrize("line", ["out[0] = v[k]", "if k != 1: out[0] = v[k]", "if n > k: out[0] = v[3]"])
def test_index_that_is_surely_wrong_does_not_compile(cpu, load, line):
    module = load(f"""
        @wp.kernel
        def wrong(out: wp.array[float], v: wp.vec3, n: int):
            for k in range(4):
                {line}
        """)
    with pytest.raises(IndexError, match="from -3 to 2 for vec3f, but found 3"):
        results(module.wrong, 1, wp.vec3(), 0)


def random_statements(rng, counters, depth):
    """Every index is in range on the trips that reach it."""
    lines = []
    for _ in range(rng.randint(1, 3)):
        name, k, bound = rng.choice("abc"), rng.choice(counters), rng.randint(-1, 4)
        kind = rng.randrange(9 if depth else 4)
        if kind < 2:
            lines += [f"{name} = total % 7 + {k}", f"total = (total * 3 + {name}) % 1009"]
        elif kind == 2:
            lines += [f"if 0 <= {k} - {bound} < 3:", f"    {name} = v[{k} - {bound}]", f"    total += {name}"]
        elif kind == 3:
            leave = rng.choice(["return total", *["break", "continue"] * (len(counters) > 1)])
            lines += [f"if {k} == {bound}:", f"    {leave}"]
        else:
            inner = f"k{depth}"
            loops = [f"for {inner} in range({bound}):", f"for {inner} in range({k} % 4):"]
            head = rng.choice([*loops, f"if {k} > {bound}:", f"if total % 2 == 0 and {k} < {bound}:"])
            body = random_statements(rng, counters + [inner] * (head in loops), depth - 1)
            lines += [head, *(f"    {line}" for line in body)]
            if head not in loops:
                lines += ["else:", *(f"    {line}" for line in random_statements(rng, counters, depth - 1))]
    return lines


def test_random_programs_agree_with_python(device, load):
    rng, count, text = random.Random(15), 40, ""
    for i in range(count):
        body = ["total = int(1)", *random_statements(rng, ["n"], 3), "return total"]
        text += (
            f"@wp.func\ndef f{i}(v: wp.vec3i, n: int):\n" + textwrap.indent("\n".join(body), "    ") + "\n"
        )
    text += "@wp.kernel\ndef run(out: wp.array2d[int], v: wp.vec3i):\n    n = wp.tid()\n"
    module = load(text + "".join(f"    out[n, {i}] = f{i}(v, n)\n" for i in range(count)))
    out = wp.zeros((6, count), dtype=int)
    wp.launch(module.run, 6, [out, wp.vec3i(5, 11, 17)])
    expected = [[getattr(module, f"f{i}").func([5, 11, 17], n) for i in range(count)] for n in range(6)]
    np.testing.assert_array_equal(out.numpy(), expected)


# ---- wp.static


def test_settled_static_leaves_a_loop_as_it_is(device):
    size, step = 3_000_000, 2  # unrolled, this passes the limit on operations

    @wp.kernel
    def count(out: wp.array[int], n: int):
        total = int(0)
        for i in range(wp.static(size)):
            for j in range(wp.static(step)):
                if wp.static(step > 1) and i % n == j:
                    total += wp.static(step)
        out[0] = total

    assert results(count, 1, 3, dtype=int) == [4 * size // 3]


def test_settled_static_unrolls_a_body_that_needs_it(device):
    @wp.kernel
    def pairs(out: Out, n: int):
        v = wp.vector(1.0, length=21)
        for _ in range(n):
            for k in range(20):
                part = v[k : k + 2]
                out[k] += part[1] * k * wp.static(0.5)

    assert results(pairs, 20, 2) == list(range(20))


def test_error_in_deep_loops_with_a_settled_static_comes_at_once(cpu, load):
    """Each level may try both ways, but the tries must not multiply."""
    loops = "".join(f"{'    ' * (1 + d)}for k{d} in range(20):\n" for d in range(16))
    module = load(
        "class Probe:\n    count = 0\n    def __getattr__(self, name):\n        Probe.count += 1\n"
        "        raise AttributeError(name)\nprobe = Probe()\n"
        f"@wp.kernel\ndef deep(out: wp.array[float]):\n{loops}"
        f"{'    ' * 17}out[0] = wp.static(1.0) + probe.x\n"
    )
    with pytest.raises(AttributeError, match="no attribute 'x'"):
        results(module.deep, 1)
    assert module.Probe.count < 100


def test_static_knows_the_length_of_a_variable(device):
    @wp.func
    def size(items: Any):
        return float(wp.static(len(items)))

    @wp.kernel
    def sizes(out: Out, n: int):
        local = wp.zeros(7, dtype=int)
        out[0] = size((n, 1.0, wp.vec2()))
        out[1] = size(wp.matrix(shape=(5, 2), dtype=float))
        out[2] = size(wp.quat())
        out[3] = float(wp.static(len(local)))

    assert results(sizes, 4, 0) == [3, 5, 4, 7]


# ---- The names of loops


@pytest.mark.parametrize("bound", ["3", "n"])
@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("k = 2.5\nout[1] = k\nfor k in range(B): out[0] += float(k / 2)\nout[2] = float(k)", [1, 2.5, 2]),
        ("k = wp.vec3(4.0)\nif n < 0: return\nout[1] = k[0]\nfor k in range(B): out[0] += 1.0", [3, 4, 0]),
        ("k = wp.vec3(4.0)\nfor j in range(n):\n    for k in range(B): out[k] += 1.0", [3, 3, 3]),
        ("if n > 9: k = 1.5\nelse:\n    for k in range(B): out[k] = 1.0\nk = 7.0\nout[0] = k", [7, 1, 1]),
        (
            "for j in range(n):\n    if j == 1:\n        k = 0.5\n        out[0] += k\n"
            "    if j == 2: continue\n    for k in range(B): out[k] += 1.0",
            [2.5, 2, 2],
        ),
    ],
)
def test_loop_takes_over_a_name(device, load, bound, body, expected):
    body = textwrap.indent(body.replace("B", bound), "    ")
    module = load(f"@wp.kernel\ndef run(out: wp.array[float], n: int):\n{body}")
    assert results(module.run, 3, 3) == expected


def test_name_of_two_types_cannot_be_read(cpu):
    @wp.kernel
    def after_branch(out: Out, n: int):
        k = 2.5
        if n > 1:
            for k in range(n):
                out[k] = 1.0
        out[0] = float(k)

    @wp.kernel
    def on_next_trip(out: Out, n: int):
        k = 2.5
        for _ in range(n):
            out[0] += float(k)
            for k in range(n):
                out[k] = 1.0

    with pytest.raises(TypeError, match="'k' to have one type"):
        results(after_branch, 3, 3)
    with pytest.raises(TypeError, match="float32 for 'k'"):
        results(on_next_trip, 3, 3)


# ---- Empty vectors and slices


def test_vector_of_no_components(device):
    @wp.kernel(**DEBUG)
    def gather(out: Out, n: int):
        slots = wp.vector(length=0, dtype=float)
        for i in range(n):
            slots[i] = 1.0
            slots[0] += 1.0
            out[1] = slots[i]
        out[0] = 1.0 + float(len(slots)) + wp.length(2.0 * slots)

    assert results(gather, 2, 0) == [1, 0]
    with pytest.raises(IndexError, match="index 0 is out of range"):
        results(gather, 2, 1)


def test_slice_step_of_zero_raises_in_debug_mode(device):
    @wp.kernel(**DEBUG)
    def stepped(out: Out, step: int):
        out[0] = float(len(out[::step]))

    assert results(stepped, 4, 2)[0] == 2
    with pytest.raises(ValueError, match="step of a slice cannot be zero"):
        results(stepped, 4, 0)


def test_kernel_file_takes_static_lengths_and_inlining_hints(tmp_path, run_python):
    (tmp_path / "sizes.py").write_text(
        "import weft as wp\nfrom typing import Any\nSIZES = (1, 2, 3)\n"
        "@wp.func(inline=True)\ndef count(items: Any):\n"
        "    return 1000 * wp.static(len(items)) + wp.static(len(SIZES))\n"
        "@wp.kernel\ndef fill(out: wp.array[int], n: int):\n    out[0] = count((n, n))\n"
    )
    assert "= 2003;" in run_python(
        "-c", "from weft._command import main; exit(main())", "emit", "sizes.py", "fill"
    )
