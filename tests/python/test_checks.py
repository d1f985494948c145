"""Debug mode, `verify_fp`, and what a launch checks before it runs."""

import numpy as np
import pytest
from support import results
from test_printing import printed

import weft as wp

DEBUG = """
@wp.func
def fetch(a: wp.array2d[int], i: int):
    return a[1, i]
@wp.kernel(module="unique", module_options={"mode": "debug"})
def k(out: wp.array[int], a: wp.array2d[int], case: int, n: int):
    if case == 0: out[0] = fetch(a, n)
    if case == 1: a[n][0] = 1
    if case == 2: wp.atomic_add(a[1, 1:], n, 1)
    if case == 3: out[0] = wp.vec3i(1)[n]
    if case == 4: out[0] = wp.zeros(shape=5, dtype=int)[n]
    if case == 5: assert n > 0, "50% of n"
    if case == 6: out[0] = 6 // n
    if case == 7: out[0] = 6 % n
    if case == 8: out[0] = (wp.vec2i(6) / n)[0]
    if case == 9: out[0] = a[0, wp.uint32(n)]
"""


def test_debug_mode_names_the_failure_and_goes_on_working(device, load):
    k = load(DEBUG).k
    memory = wp.zeros((4, 3), dtype=int)
    for case, n, exception, line, message in [
        (0, 3, IndexError, 4, r"index 3 is out of range for dimension 1 of an array of shape \(2, 3\)"),
        (0, -4, IndexError, 4, "index -4 is out of range"),
        (1, 2, IndexError, 8, r"index 2 .* dimension 0 of an array of shape \(2, 3\)"),
        (1, 2**31 - 1, IndexError, 8, "index 2147483647"),
        (2, 2, IndexError, 9, r"index 2 .* shape \(2,\)"),
        (3, 3, IndexError, 10, "index 3 is out of range for vec3i"),
        (4, 5, IndexError, 11, r"index 5 .* shape \(5,\)"),
        (5, 0, AssertionError, 12, "assertion failed: 50% of n"),
        (6, 0, ZeroDivisionError, 13, "integer division by zero"),
        (7, 0, ZeroDivisionError, 14, "integer division by zero"),
        (8, 0, ZeroDivisionError, 15, "integer division by zero"),
        (9, -1, IndexError, 16, "index 4294967295"),
    ]:
        with pytest.raises(exception, match=rf"made0.py:{line}:\d+: .*{message}"):
            results(k, 1, memory[:2], case, n, dim=300, dtype=int)
    assert not memory.numpy().any()
    assert [results(k, 1, memory[:2], case, -3, dtype=int) for case in (0, 3, 6)] == [[0], [1], [-2]]


def test_the_mode_is_a_setting_and_an_assert_keeps_its_effects(device, monkeypatch):
    @wp.func
    def count(out: wp.array[float]):
        out[0] += 1.0
        return False

    @wp.kernel(module="unique")
    def k(out: wp.array[float]):
        assert count(out)

    assert results(k, 1) == [1]
    monkeypatch.setattr(wp.config, "mode", "debug")
    with pytest.raises(AssertionError, match="assertion failed"):
        results(k, 1)


def test_a_launch_names_the_access_that_is_sure_to_fail(device, load):
    k = load("""
        @wp.kernel
        def k(out: wp.array2d[float], x: wp.array[float], optional: wp.array[float]):
            i, j = wp.tid()
            y = x[2 * j + 1]
            assert optional[i] == 0.0
            if optional:
                y += optional[i]
            out[i, j] = y
    """).k
    out = wp.zeros((2, 3))
    for dim, x, message in [
        ((2, 3), wp.ones(5), r"made0.py:5:.*'x'.*would reach index 5 in dimension 0 of shape \(5,\)"),
        ((3, 3), wp.ones(6), r"made0.py:9:.*'out'.*would reach index 2 in dimension 0 of shape \(2, 3\)"),
        ((2, 3), None, r"made0.py:5:.*'x'.*it is None"),
    ]:
        with pytest.raises(RuntimeError, match=message):
            wp.launch(k, dim, [out, x, None])
    assert not out.numpy().any()
    wp.launch(k, (2, 3), [out, wp.ones(6), None])
    assert out.numpy().all()


def test_verify_fp_prints_where_a_float_stops_being_finite(device, load, capfd):
    k = load("""
        @wp.kernel(verify_fp=True)
        def k(out: wp.array[float], x: float):
            y = wp.log(x)
            out[0] = y * 2.0
    """).k
    out = wp.zeros(1)
    assert printed(capfd, k, 1, out, 2.0) == ""
    first, second = printed(capfd, k, 1, out, 0.0).splitlines()
    assert first.endswith("made0.py:4: log gave -inf") and "made0.py:5: " in second
    assert out.numpy()[0] == -np.inf


EXTENTS = """
@wp.func
def width(a: wp.array2d[wp.uint8]):
    return a.shape[1]
@wp.func_native("return a.shape[1];")
def native_width(a: wp.array2d[wp.uint8]) -> int: ...
@wp.kernel
def k(out: wp.array[int], small: wp.array2d[wp.uint8], a: wp.array2d[wp.uint8], n: int):
    view = small
    for i in range(n):
        out[0] = {}
        view = a
"""


def repeated(rows, columns):
    """An array of any shape in one byte."""
    byte = wp.full(1, 7, dtype=wp.uint8)
    return byte, wp.array(ptr=byte.ptr, shape=(rows, columns), strides=(0, 0), dtype=wp.uint8)


@pytest.mark.parametrize(
    "size", ["a.shape[1]", "len(a[0])", "width(a)", "len(a[1, 1:])", "view.shape[1]", "native_width(a)"]
)
def test_an_extent_that_does_not_fit_int32_is_refused_where_it_is_asked_for(device, load, size):
    k = load(EXTENTS.format(size)).k
    out, small = wp.zeros(1, dtype=int), wp.zeros((2, 2), dtype=wp.uint8)
    _byte, largest = repeated(2, 2**31 - 1)
    wp.launch(k, 1, [out, small, largest, 2])
    assert out.numpy()[0] == 2**31 - 1 - (":" in size)
    _other, huge = repeated(2, 2**32 + 5)
    with pytest.raises(RuntimeError, match=r"\.py:\d+:.*argument 'a': the extent 4294967301 of dimension 1"):
        wp.launch(k, 1, [out, small, huge, 2])


def test_a_huge_extent_can_be_indexed_beside_other_shapes(device, load):
    k = load(EXTENTS.format("len(a) + small.shape[1] + int(a[1, -1] + a[0, wp.int64(n) << wp.int64(31)])")).k
    out, small = wp.zeros(1, dtype=int), wp.zeros((2, 5), dtype=wp.uint8)
    _byte, huge = repeated(3, 2**33)
    for _ in range(2):
        wp.launch(k, 1, [out, small, huge, 2])
    assert out.numpy()[0] == 3 + 5 + 14
    with pytest.raises(RuntimeError, match="argument 'a': the extent 8589934592 of dimension 0"):
        wp.launch(k, 1, [out, small, huge.transpose(), 2])
