"""Mistakes in kernels and launches, and missing tools: each is an exception that says where and what."""

import numpy as np
import pytest

import weft as wp

HEAD = """
@wp.func
def again(n: int):
    return again(n)
@wp.kernel
def k(a: wp.array[float], n: int):
    v = wp.vec3()
"""

# The statement, with the place marked by «», the exception, and part of the message.
MISTAKES = [
    ("a[0] = «missing» + 1.0", wp.WarpCodegenKeyError, "'missing' is not defined"),
    ("x = «later»; later = 1", wp.WarpCodegenKeyError, "read before it is assigned"),
    ("a[0] = «wp.nothing»(1.0)", wp.WarpCodegenAttributeError, "no 'nothing'"),
    ("a[0] = «v.w»", wp.WarpCodegenAttributeError, "vec3f has no attribute 'w'"),
    ("a[0] = «v[3]»", wp.WarpCodegenIndexError, "expected an index from -3 to 2"),
    ("x = «a[0, 1]»", wp.WarpCodegenIndexError, "expected at most 1 index"),
    ("x = a[«0.5»]", wp.WarpCodegenTypeError, "expected an integer as an index, but found float32"),
    ("«a[0] = n»", wp.WarpCodegenTypeError, "expected float32 for this assignment, but found int32"),
    (
        "«n = 0.5»",
        wp.WarpCodegenTypeError,
        "expected int32 for 'n', as it was first assigned, but found float32",
    ),
    (
        "x = 1.0 + «a[0] * n»",
        wp.WarpCodegenTypeError,
        "'mul' cannot take (float32, int32); expected two numbers",
    ),
    ("x = «v * v»", wp.WarpCodegenTypeError, "'mul' cannot take (vec3f, vec3f)"),
    (
        "x = «wp.dot(v, wp.vec2())»",
        wp.WarpCodegenTypeError,
        "expected vectors of one length, but found (vec3f, vec2f)",
    ),
    ("x = «wp.vec3(n, n, n)»", wp.WarpCodegenTypeError, "expected 3 components of type float32"),
    ("x = «again(1.0)»", wp.WarpCodegenTypeError, "expected again(n: int32)"),
    ("«wp.atomic_add(a, 0, v)»", wp.WarpCodegenTypeError, "expected float32 for the value of wp.atomic_add"),
    ("«return n»", wp.WarpCodegenTypeError, "expected nothing after `return`"),
    ("for x in «a»: pass", wp.WarpCodegenTypeError, "expected a range"),
    ("«if v»: pass", wp.WarpCodegenTypeError, "expected a bool"),
    ("x = «[1, 2]»", wp.WarpCodegenError, "cannot have a list"),
    ("x = «lambda: 1»", wp.WarpCodegenError, "cannot have a lambda"),
    ("«x = y = 1»", wp.WarpCodegenError, "cannot have a chained assignment"),
    ("«x, y = 1, 2, 3»", wp.WarpCodegenError, "expected 2 values to unpack"),
    ('«wp.printf("%d", a[0])»', wp.WarpCodegenTypeError, "expected an integer for %d, but found float32"),
    ('«wp.printf("%s", n)»', wp.WarpCodegenTypeError, "expected a string for %s"),
    ('«wp.printf("%n", n)»', wp.WarpCodegenError, "expected a conversion such as %d"),
    ('«wp.printf("%d %d", n)»', wp.WarpCodegenTypeError, "expected an argument for %d"),
    (f'«wp.printf("{"%d" * 33}"{", n" * 33})»', wp.WarpCodegenError, "at most 32 arguments after the format"),
    ("f = wp.sin; «f = wp.cos»", wp.WarpCodegenError, "expected the builtin 'sin' for 'f'"),
    ("f = again; f = again; «f = wp.cos»", wp.WarpCodegenError, "expected the function 'again' for 'f'"),
    ("«v[1:] = v»", wp.WarpCodegenValueError, "expected vec2f for this slice, but found vec3f"),
    ("x = «wp.vec3(*a[1:])»", wp.WarpCodegenValueError, "expected a slice with an end"),
    ("x = «wp.static(1 // 0)»", wp.WarpCodegenError, "ZeroDivisionError"),
]


@pytest.mark.parametrize(("statement", "exception", "message"), MISTAKES)
def test_mistake_in_a_kernel(load, statement, exception, message):
    start, end = statement.index("«"), statement.index("»") - 1
    line = "    " + statement.replace("«", "").replace("»", "")
    module = load(f"{HEAD}{line}\n")
    for _ in range(2):
        with pytest.raises(exception) as caught:
            wp.launch(module.k, 1, [wp.zeros(1), 1])
        first, shown, marks, *_ = str(caught.value).split("\n")
        assert first.startswith(f"{module.__file__}:8:{start + 5}: ") and message in first
        assert (shown, marks) == ("    " + line, " " * (start + 8) + "^" + "~" * (end - start - 1))


def test_an_error_in_a_function_shows_the_calls(load):
    with pytest.raises(wp.WarpCodegenError) as caught:
        load(f"{HEAD}    again(n)\n").k.build()
    assert "made0.py:4:12: 'again' calls itself" in str(caught.value)
    assert str(caught.value).endswith("made0.py:8\nin kernel 'k'")


def test_bad_definitions(load):
    with pytest.raises(
        wp.WarpCodegenError, match=r"made0.py:3:7: expected a type annotation on parameter 'x'"
    ):
        load("@wp.kernel\ndef k(x): pass\n")
    with pytest.raises(TypeError, match="expected a Weft type for 'x'"):
        load("@wp.kernel\ndef k(x: str): pass\n")
    with pytest.raises(NotImplementedError, match="no option 'colour'"):
        load("@wp.kernel(colour=1)\ndef k(): pass\n")
    with pytest.raises(RuntimeError, match="kept no source"):
        exec("@wp.kernel\ndef k(): pass", {"wp": wp})


@wp.kernel
def shift(points: wp.array[wp.vec3], by: wp.vec3, times: int):
    points[wp.tid() + 1] += by * float(times)


def test_wrong_launch_arguments(device):
    points = wp.zeros(4, dtype=wp.vec3)
    for arguments, message in [
        ([points, (1, 2, 3)], r"takes 3 arguments, but was given 2\n.*'times'"),
        ([points, (1, 2, 3), 1, 1], "takes 3 arguments, but was given 4"),
        ([wp.zeros(4), (1, 2, 3), 1], r"'points': expected array\[vec3f\], but found array\[float32\]"),
        (
            [points.reshape((2, 2)), (1, 2, 3), 1],
            r"'points': expected array\[vec3f\], but found array2d\[vec3f\]",
        ),
        ([np.zeros((4, 3)), (1, 2, 3), 1], "'points': a tensor of float64 cannot be read as vec3f"),
        ([None, (1, 2, 3), 1], "'points': every thread uses this array, but it is None"),
        ([points[:3], (1, 2, 3), 1], r"'points': a launch of \(3,\) would reach index 3"),
        ([points, wp.vec2(), 1], "'by': expected vec3f, but found vec2f"),
        ([points, (1, 2), 1], r"'by': expected vec3f, but found the tuple \(1, 2\)"),
        ([points, points, 1], "'by': expected vec3f, but found an array"),
        ([points, (1, 2, 3), 1.5], "'times': expected int32, but found the float 1.5"),
        ([points, 1.5, 1], "expected vec3f, but found the float 1.5"),
        ([points, (1, 2, 3), None], "'times': expected int32, but found None"),
    ]:
        with pytest.raises(RuntimeError, match=f"kernel 'shift'.*{message}"):
            wp.launch(shift, 3, arguments)
    for dim in (-1, 2**31 + 1, (1,) * 5, (2**30,) * 3):
        with pytest.raises(ValueError, match="dimensions"):
            wp.launch(shift, dim, [points, (1, 2, 3), 1])
    with pytest.raises(RuntimeError, match=r"@wp\.kernel"):
        wp.launch(print, 1)
    assert not points.numpy().any()


def test_an_array_on_another_device(gpu):
    with pytest.raises(RuntimeError, match=r"kernel 'shift', argument 'points'.*cuda:0.*it is on cpu"):
        wp.launch(shift, 1, [wp.zeros(2, dtype=wp.vec3, device="cpu"), (1, 2, 3), 1], device=gpu)
    with pytest.raises(ValueError, match="no device"):
        wp.get_device(f"cuda:{wp.get_cuda_device_count()}")


def test_a_read_only_array(cpu):
    values = np.zeros((2, 3), np.float32)
    values.flags.writeable = False
    with pytest.raises(RuntimeError, match=r"argument 'points'.*read-only"):
        wp.launch(shift, 1, [wp.array(values, dtype=wp.vec3, copy=False), (1, 2, 3), 1])


PROGRAM = """
import weft as wp
@wp.kernel
def k(out: wp.array[int]):
    out[0] = 1
try:
    {action}
except RuntimeError as error:
    print(error)
print("alive")
"""


@pytest.mark.parametrize(
    ("action", "variables", "advice"),
    [
        ("k.build()", {"PATH": "/nonexistent"}, "install one"),
        ("k.build()", {"WEFT_CC": "no-such-compiler"}, "install it"),
        ("k.build()", {"WEFT_CC": "false"}, "needs GCC"),
        ("k.build(90)", {"WEFT_NVRTC": "/nonexistent"}, "pip install 'weft-lang[cu1"),
        ("wp.zeros(1, device='cuda')", {"CUDA_VISIBLE_DEVICES": ""}, "install the NVIDIA driver"),
    ],
)
def test_a_missing_tool_says_what_to_install(run_python, action, variables, advice):
    printed = run_python("-c", PROGRAM.format(action=action), **variables)
    assert advice in printed and printed.endswith("alive\n")
