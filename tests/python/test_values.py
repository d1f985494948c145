"""Scalars, vectors, matrices, quaternions and transforms in Python."""

import copy
import ctypes
import enum
import itertools
import operator
import pickle
from typing import Any

import numpy as np
import pytest

import weft as wp

INTS = [f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)]
KEYS = [0, -1, np.int8(1), slice(None), slice(1, None), slice(None, None, -2), slice(5, 9)]


class Five(wp.types.vector(5, float)):
    def total(self):
        return sum(self)


@pytest.mark.parametrize(
    ("number", "rounded"), [(1.3, 1.296875), (257.0, 256.0), (259.0, 260.0), (-1e39, -np.inf)]
)
def test_bfloat16_rounds_to_the_nearest_even(number, rounded):
    assert +wp.bfloat16(number) == np.array(wp.bfloat16(number)) == rounded
    m = wp.types.matrix((2, 2), wp.bfloat16)(number, 1, 2, 3)
    m[1][0] = number
    assert m == [[rounded, 1], [rounded, 3]]
    assert type(m[0, 0]) is wp.bfloat16


def test_numpy_holds_the_bits_of_bfloat16():
    assert wp.dtype_to_numpy(wp.bfloat16) is np.uint16
    assert wp.full(2, wp.bfloat16(1.5) * wp.bfloat16(2), device="cpu").numpy().view("u2")[1] == 0x4040
    assert bytes(wp.bfloat16(3)) == b"\x40\x40"


@pytest.mark.parametrize("name", [*INTS, "float16", "float32", "float64", "bool"])
def test_a_scalar_has_the_bytes_of_numpys(name):
    cls, numbers = getattr(wp, name), np.array([-3, 0, 300, 2**62 + 1 if "int" in name else 0.1])
    expected = numbers.astype(name)
    assert [bytes(cls(n)) for n in numbers] == [e.tobytes() for e in expected]
    assert np.array([cls(n) for n in numbers]).tobytes() == expected.tobytes()
    assert list(wp.vec(4, cls)(numbers)) == expected.tolist()
    assert ctypes.sizeof(cls._type_) == ctypes.sizeof(cls) == expected.itemsize


def test_a_float_shows_the_number_that_it_was_given():
    x = wp.float32(0.1)
    assert (x == 0.1, repr(x), f"{x:.2f}", +x) == (True, "float32(0.1)", "0.10", float(np.float32(0.1)))
    ctypes.memmove(ctypes.byref(x), np.float32(2).tobytes(), 4)
    assert x.value == 2
    x.value = 3
    assert bytes(x) == np.float32(3).tobytes()
    assert (abs(wp.int8(-2)), round(wp.float64(1.26), 1), wp.int32(1.7), wp.uint64(-1)) == (
        2,
        1.3,
        1,
        2**64 - 1,
    )


@pytest.mark.parametrize("name", INTS)
def test_integer_operators(name):
    cls, a, b = getattr(wp, name), np.array([100, 77], name), np.array([3, 2], name)
    vec = wp.vec(2, cls)
    for op in ("add", "sub", "mod", "and_", "or_", "xor", "lshift", "rshift"):
        apply = getattr(operator, op)
        assert apply(vec(a), vec(b)) == apply(a, b)
        assert apply(cls(100), cls(3)) == apply(100, cls(3)) == apply(a, b)[0]
    assert ~vec(a) == ~a
    assert type(cls(1) + cls(1)) is type(vec(a)[0]) is (int if name == "int32" else cls)


def test_a_number_beside_a_vector_stands_for_each_component():
    v = wp.vec3(1, 2, 3)
    assert (v + 1.0, 1.0 - v, 7.0 % v, wp.vec2i(1) + 1) == ([2, 3, 4], [0, -1, -2], [0, 1, 1], [2, 2])
    for left, right in [(v, wp.float64(1)), (wp.vec2i(), 0.5), (wp.mat22(), 1.0), (v, wp.vec3d())]:
        with pytest.raises(RuntimeError):
            left + right


def test_numpy_scalars_keep_their_types():
    assert type(wp.sin(np.float64(1))) is wp.float64 and wp.sin(x=np.float64(1)) == pytest.approx(
        np.sin(1), 1e-15
    )
    assert wp.mul(np.uint8(200), np.uint8(2)) == 144


def test_keys_pick_what_numpys_do():
    numbers = np.arange(12.0).reshape(3, 4)
    cases = [(wp.mat((3, 4), float), numbers, key) for key in [*KEYS, *itertools.product(KEYS, KEYS)]]
    for cls, given, key in cases + [(wp.quat, numbers[1], key) for key in KEYS]:
        value, expected = cls(given), given.copy()
        assert value[key] == expected[key].tolist()
        for new in (7.0, -expected[key] - 1):
            value[key] = expected[key] = new
            assert value == expected


def test_rows_and_columns():
    m = wp.mat22(1, 2, 3, 4)
    m.set_row(0, (8, 9))
    m.set_col(-1, 5)
    assert (m.get_row(1), m.get_col(0), list(m)) == ([3, 5], [8, 3], [[8, 5], [3, 5]])
    assert m != [8, 5, 3, 5] and m != 8 and m != wp.vec4(8, 5, 3, 5)


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("v[3]", IndexError),
        ("v.w", IndexError),
        ("m[0, 2]", IndexError),
        ("m[-3]", IndexError),
        ("v[None]", KeyError),
        ("m[0, 0, 0]", KeyError),
        ("v[0] = '1'", TypeError),
        ("v[:2] = (9, 'a')", TypeError),
        ("v[:2] = (9,)", ValueError),
        ("v[:1] = (v,)", TypeError),
        ("m[:] = (9, 9)", ValueError),
        ("wp.vec3i(1.5)", TypeError),
        ("wp.vec3([])", ValueError),
        ("wp.mat22((1, 2, 3), (4,))", TypeError),
        ("wp.transform(wp.quat(), v)", ValueError),
        ("wp.float32('1')", TypeError),
        ("wp.float32(wp.vec2ub(49, 50))", TypeError),
        ("wp.vec3.from_ptr(0)", RuntimeError),
        ("a = []; a.append(a); wp.vec3(a)", RecursionError),
    ],
)
def test_a_mistake_changes_nothing(statement, error):
    v, m = wp.vec3(1, 2, 3), wp.mat22(1, 2, 3, 4)
    with pytest.raises(error):
        exec(statement, {"wp": wp, "v": v, "m": m})
    assert (v, m) == ([1, 2, 3], [[1, 2], [3, 4]])


def test_printing():
    assert repr(wp.vec2d(1, 2)) == "vec2d([float64(1.0), float64(2.0)])"
    assert repr(wp.vec(5, int)(1)) == "vector(length=5, dtype=int32)([1, 1, 1, 1, 1])"
    assert str(wp.mat22h(1, 2, 3, 4)) == "[[1.0, 2.0],\n [3.0, 4.0]]"


@pytest.mark.parametrize(
    "value",
    [
        wp.bfloat16(1.3),
        wp.handle(7),
        wp.bool(1),
        wp.transformh(2),
        wp.mat((2, 5), wp.int8)(range(10)),
        Five(3),
    ],
    ids=lambda value: type(value).__name__,
)
def test_copies(value):
    for made in (copy.copy(value), copy.deepcopy(value), pickle.loads(pickle.dumps(value))):
        assert made is not value and (type(made), made, bytes(made)) == (type(value), value, bytes(value))


def test_values_are_ctypes_arrays():
    memory = np.arange(8, dtype=np.float32)
    shared = wp.mat22.from_buffer(memory, 16)
    shared[1, 1] = 9
    assert memory[7] == 9 and wp.vec3.from_ptr(memory.ctypes.data) == [0, 1, 2]
    assert (shared._type_, shared._length_, shared._shape_) == (ctypes.c_float, 4, (2, 2))


def test_subclasses_handles_and_enums_reach_kernels(device):
    class Mode(enum.IntEnum):
        DOUBLE = 2

    @wp.kernel
    def scale(v: Five, id: wp.handle, modes: wp.vec2i, out: wp.array[Five]):
        out[0] = v * float(id) * float(modes[1])

    out = wp.zeros(1, dtype=Five)
    wp.launch(scale, 1, [Five(range(5)), wp.handle(3), wp.vec2i(Mode.DOUBLE), out])
    assert Five(out.numpy()[0]).total() == 60


def test_predicates():
    types = wp.types
    kinds = {
        "int": [int, wp.uint8],
        "float": [float, wp.bfloat16],
        "vector": [wp.vec3, Five],
        "matrix": [wp.mat22d],
        "quaternion": [wp.quat],
        "transformation": [wp.transformh],
        "tile": [],
    }
    for kind, cls in itertools.product(kinds, itertools.chain([bool, str, np.float64], *kinds.values())):
        of_type, of_value = getattr(types, f"type_is_{kind}"), getattr(types, f"is_{kind}")
        assert of_type(cls) == of_value(cls()) == (cls in kinds[kind])
        assert not of_type(cls()) and not of_value(cls)
    assert types.is_value(True) and not types.is_scalar(True) and types.type_is_vector(wp.vec(Any, wp.Float))
    assert types.is_array(wp.array[float]) and types.type_is_array(wp.array) and not types.is_array(wp.array)


def test_descriptions_of_types():
    types = wp.types
    described = [wp.mat((2, 3), wp.bfloat16), wp.spatial_matrix, wp.array2d[wp.vec3], float]
    assert list(map(types.type_repr, described)) == [
        "mat23bf",
        "matrix(shape=(6, 6), dtype=float32)",
        "array(ndim=2, dtype=vec3f)",
        "float",
    ]
    assert types.types_equal(Five, wp.vec(5, wp.float32)) and not types.types_equal(wp.quat, wp.vec4)
    assert (types.type_ctype(int), types.type_ctype(wp.vec3)) == (ctypes.c_int32, wp.vec3)
    assert (types.type_size(wp.transform), types.type_size_in_bytes(wp.mat22d)) == (7, 32)


def test_legacy_scalar_return_types(monkeypatch):
    monkeypatch.setitem(vars(wp.config), "legacy_scalar_return_types", True)
    assert type(wp.vec3d(1)[0]) is type(wp.mat22h(1)[0, 0]) is type(wp.sin(wp.float64(1))) is float


@pytest.mark.parametrize("dtype", [wp.float16, wp.bfloat16, wp.float32, wp.float64])
def test_a_float_prints_as_it_was_given(dtype):
    x = dtype(-1)
    assert (str(x), f"{x}", f"{x:.1f}", repr(x)) == ("-1", "-1", "-1.0", f"{dtype.__name__}(-1)")
    assert type(x.value) is float and str(dtype(-1.0)) == "-1.0"
    x.value = 2.5
    assert str(x) == "2.5"
