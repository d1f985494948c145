"""What kernels print."""

import ctypes

import weft as wp


def printed(capfd, kernel, dim, *arguments):
    wp.launch(kernel, dim, arguments)
    wp.synchronize()
    ctypes.CDLL(None).fflush(None)
    return capfd.readouterr().out


def test_print_and_printf(device, capfd):
    @wp.kernel
    def show(x: float, n: int):
        print(x)
        print(n < 0)
        print(wp.mat22(x, 2.0, 3.0, 4.0))
        print(wp.transform_identity())
        print('50% "); \\ ü')
        wp.printf("%5.2f|%-4d|%x|%lu|%c|%3s|%%\n", x, n, n, wp.uint64(0xFFFFFFFFFFFFFFFF), 65, "%d")

    lines = ["1.5", "True", "1.5 2 ", "3 4 ", "(0 0 0) (0 0 0 1)", '50% "); \\ ü']
    assert printed(capfd, show, 1, 1.5, -2).splitlines() == [
        *lines,
        f" 1.50|-2  |fffffffe|{2**64 - 1}|A| %d|%",
    ]


def test_more_operands_than_one_printf_takes(device, capfd):
    @wp.kernel
    def show(x: float):
        print(wp.spatial_matrix(x))

    assert printed(capfd, show, 1, 7.0).split() == ["7"] * 36


def test_cpu_threads_print_in_order(cpu, capfd):
    @wp.kernel
    def count():
        print(wp.tid())

    assert printed(capfd, count, 3000).split() == [str(i) for i in range(3000)]


def test_checks_print_only_when_they_fail(device, capfd):
    @wp.kernel
    def check(x: float):
        wp.expect_eq(wp.vec2(x), wp.vec2(1.0))
        wp.expect_neq(x, 2.0)
        wp.expect_near(wp.mat22(x), wp.mat22(1.01), 0.1)

    assert printed(capfd, check, 1, 1.0) == ""
    assert printed(capfd, check, 1, 2.0).count("Error") == 3
    assert printed(capfd, check, 1, float("nan")).count("Error") == 2


def test_structs_arrays_and_escapes(device, capfd):
    @wp.struct
    class Inner:
        on: bool

    @wp.struct
    class Outer:
        x: wp.bfloat16
        inner: Inner

    @wp.kernel
    def show(a: wp.array2d[int]):
        print(Outer(wp.bfloat16(1.5), Inner(True)))
        print(a)
        print("\x41\101\u00e9\u20ac\U0001f600" r"\x41")

    assert printed(capfd, show, 1, wp.zeros((2, 3), dtype=int)).splitlines() == [
        "Outer(x=1.5, inner=Inner(on=True))",
        "array2d[int32](shape=2x3)",
        "AAé€\U0001f600\\x41",
    ]


def test_with_no_debugger_a_breakpoint_prints_and_goes_on(device, capfd):
    @wp.kernel
    def k():
        if wp.tid() == 1:
            wp.breakpoint()
            print("after")

    assert printed(capfd, k, 3).splitlines() == ["wp.breakpoint() was reached", "after"]
