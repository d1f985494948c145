"""Functions as arguments, tuples, overloaded operators, and calls from Python."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
from support import results

import weft as wp


@wp.func
def square(x: float):
    return x * x


@wp.func
def square(x: int):  # noqa: F811
    return -x * x


@wp.func
def twice(f: wp.Function, x: Any):
    return f(f(x))


@wp.func
def pass_on(x: float, f: Callable[[float], float] = square):
    return twice(f, x)


def test_functions_as_arguments(device):
    @wp.kernel
    def k(out: wp.array[float], x: float):
        chosen = wp.sqrt
        out[0], out[1], out[2] = pass_on(x), pass_on(16.0, chosen), float(twice(square, 2))
        out[3] = np.floor(np.abs(-x - 0.5))
        ...

    assert results(k, 4, 3.0) == [81, 2, -16, 3]
    assert pass_on(3.0) == 81


@wp.func
def weigh(pair: tuple[float, int]) -> tuple[wp.float64, int]:
    return 0.1, int(pair[0]) * pair[1]


@wp.func
def weigh(pair: tuple[int, int]) -> tuple[int, ...]:  # noqa: F811
    return pair[1], pair[0], 0


def test_tuples_as_parameters_and_results(device):
    @wp.kernel
    def k(out: wp.array[wp.float64], x: float):
        out[0], n = weigh((x, 4))
        out[1] = wp.float64(weigh((1, n))[0])

    assert results(k, 2, 2.0, dtype=wp.float64) == [0.1, 8]
    assert (weigh((2.0, 4)), weigh((2, 4))) == ((0.1, 8), (4, 2, 0))


@pytest.mark.parametrize("body", ["return x, x", "return x, 1, 2", "return x", "pass"])
def test_a_result_must_fit_its_tuple(load, body):
    with pytest.raises(wp.WarpCodegenError, match=r"made0.py:\d:.*expected.* tuple\(float32, int32\)"):
        load(
            f"@wp.func\ndef f(x: float) -> tuple[float, int]: {body}\n@wp.kernel\ndef k(): f(1.0)\n"
        ).k.build()


def test_operators(device, load):
    k = load("""
        @wp.struct
        class Inner:
            x: float
        @wp.struct
        class Outer:
            inner: Inner
        @wp.func
        def add(a: float, b: float): return a + b + 100.0
        @wp.func
        def add(a: Inner, b: Inner): return Inner(a.x + b.x)
        @wp.func
        def add(a: Outer, b: Outer): return Outer(a.inner + b.inner)
        @wp.func
        def mul(a: float, b: int): return a * float(b) * 10.0
        @wp.func
        def neg(a: Inner): return Inner(-a.x)
        @wp.func
        def neg(a: float): return 0.0
        @wp.kernel
        def k(out: wp.array[float], x: float, n: int):
            s = Outer(Inner(x))
            s += s
            out[0], out[1], out[2], out[3] = s.inner.x, x * n, (-s.inner).x, float((n + 1) * (2 + 3))
            v = wp.vec2(x)
            v[0] += x
            out[4] = v[0]
    """).k
    assert results(k, 5, 2.0, 3) == [104, 60, -104, 20, 4]


def test_calls_from_python():
    @wp.func
    def stretch(v: wp.ref[wp.vec2], by: float = 2.0):
        v *= by
        return v[0], 7 // int(by)

    v = wp.vec2(1.0, 2.0)
    assert stretch(v) == (2, 3) and list(v) == [2, 4]
    assert (square(3), square(x=3.0)) == (-9, 9)
    with pytest.raises(ZeroDivisionError, match="integer division by zero"):
        stretch(v, by=0.0)
    with pytest.raises(TypeError, match=r"'square' cannot take \(vec2f\)"):
        square(v)


def test_a_failure_in_a_builtin_names_the_call(load):
    made = load("""
        @wp.func
        def search(found: wp.ref[wp.vec2i], end: int):
            table = wp.zeros(4, dtype=int)
            found.x = wp.lower_bound(table, 0, end, 1)
    """)
    with pytest.raises(IndexError, match=r"made0.py:5:15: index 7 is out of range"):
        made.search(wp.vec2i(), 15)


def test_a_call_from_python_converts_nothing():
    @wp.func
    def halve(x: wp.float64):
        return x / wp.float64(2.0)

    @wp.func
    def apply(f: wp.Function, x: float):
        return f(x)

    assert (halve(wp.float64(3.0)), apply(square, 3.0), apply(wp.abs, -2.0)) == (1.5, 9, 2)
    with pytest.raises(RuntimeError, match=r"'halve' cannot take \(float32\)"):
        halve(3.0)
    with pytest.raises(RuntimeError, match="'apply' cannot take"):
        apply(lambda x: x, 3.0)


def test_a_function_of_functions_has_no_rules(load):
    made = load("""
        @wp.func
        def apply(f: wp.Function, x: float): return f(x)
        @wp.func_replay(apply)
        def again(f: wp.Function, x: float): return x
        @wp.kernel
        def k(x: float): apply(wp.sin, x)
    """)
    with pytest.raises(wp.WarpCodegenError, match=r"made0.py:\d+:.*cannot have a hand-written rule"):
        made.k.build()


@pytest.mark.parametrize("inline", [None, True, False])
def test_inlining_hint_changes_no_result(device, inline):
    @wp.func(inline=inline)
    def halve(x: float):
        return 0.5 * x

    @wp.kernel
    def halving(out: wp.array[float]):
        out[0] = halve(out[0] + 1.0)

    assert results(halving, 1) == [0.5] and (" call " in halving.listing("ir")) == (inline is False)
    with pytest.raises(TypeError, match="True, False or None for inline"):
        wp.func(inline="always")


def test_function_tells_the_annotations_of_its_parameters():
    @wp.func
    def weigh(points: wp.array[wp.vec3], weight: "wp.float64") -> int:
        return 0

    assert list(weigh.input_types) == ["points", "weight"]
    assert weigh.input_types["points"].dtype is wp.vec3 and weigh.input_types["weight"] is wp.float64
