"""`wp.ref`, `wp.address_of` and `wp.cast`."""

import struct

import numpy as np
import pytest
from support import results, strided

import weft as wp


@wp.struct
class Body:
    tag: wp.int8
    mass: float
    frame: wp.mat22


@wp.func
def swap(a: wp.ref[float], b: wp.ref[float]):
    a, b = b, a


@wp.func
def bump(a: wp.ref[float], by: float):
    a += by


@wp.func
def load_up(body: wp.ref[Body], row: int):
    body.mass += 1.0
    bump(body.frame[row, 1], body.mass)


def test_references_to_variables_and_their_parts(device):
    @wp.kernel
    def k(out: wp.array[float], n: int):
        x = float(1.0)
        v = wp.vec3(2.0, 3.0, 4.0)
        body = Body()
        swap(x, v[n - 1])
        swap(v.x, v[1])
        copy = body
        for _ in range(n):
            bump(x, 10.0)
            if x > 20.0:
                load_up(body, n - 2)
        for i in range(3):
            out[i] = v[i]
        out[3], out[4], out[5], out[6] = x, body.mass, body.frame[1, 1], copy.mass

    assert results(k, 7, 3) == [3, 2, 1, 34, 2, 3, 0]


def test_two_references_to_one_variable_alias(device):
    @wp.func
    def both(a: wp.ref[wp.vec2], b: wp.ref[float]):
        a *= 2.0
        b += 1.0
        return a[1]

    @wp.kernel
    def k(out: wp.array[float]):
        v = wp.vec2(1.0, 5.0)
        out[0] = both(v, v.y)
        out[1] = v.y

    assert results(k, 2) == [11, 11]


@pytest.mark.parametrize("make", [wp.array, strided])
def test_references_to_elements(device, make):
    @wp.kernel
    def k(x: wp.array[float], bodies: wp.array[Body]):
        i = wp.tid()
        swap(x[2 * i], x[2 * i + 1])
        load_up(bodies[i], i % 2)

    x, bodies = make(np.arange(40, dtype=np.float32)), wp.zeros(20, dtype=Body)
    wp.launch(k, 20, [x, bodies])
    assert x.numpy().tolist() == [i ^ 1 for i in range(40)]
    assert bodies.numpy()["frame"][:, :, 1].tolist() == [[1, 0], [0, 1]] * 10


def test_addresses(device):
    @wp.kernel
    def k(out: wp.array[float], bodies: wp.array[Body], n: int):
        v = wp.vec4(1.0, 2.0, 3.0, 4.0)
        view = wp.array(ptr=wp.address_of(v[1]), shape=3, dtype=float)
        for i in range(n):
            view[i] += v.x
            v.x += view[i]
        out[0], out[1] = v.x, v.w
        out[2] = float(wp.address_of(bodies[n].frame[1, 0]) - bodies.ptr)

    assert results(k, 3, wp.zeros(4, dtype=Body), 3) == [26, 15, 3 * 24 + 8 + 8]


def test_cast_keeps_the_bits(device):
    @wp.kernel
    def k(out: wp.array[wp.int64], x: float):
        out[0] = wp.int64(wp.cast(x, wp.uint32))
        out[1] = wp.cast(wp.vec2(x, 2.0), wp.int64)
        out[2] = wp.int64(wp.cast(wp.float16(x), wp.int16))
        out[3] = wp.int64(wp.cast(x, wp.vec4ub)[3])

    expected = struct.unpack("=IqhxxxB", struct.pack("=fffef", -1.5, -1.5, 2, -1.5, -1.5))
    assert results(k, 4, -1.5, dtype=wp.int64) == list(expected)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("f(1.0)", "expected a variable, an array element or a part of one for the wp.ref parameter 'a'"),
        ("f(x + x)", "expected a variable"),
        ("c = -1.0; f(c)", "'c' is a constant, and has no address"),
        ("c = 0; wp.address_of(c)", r"make it a variable with `c = wp.int32\(...\)`"),
        ("f(m)", r"'f' cannot take \(mat22f\)"),
        ("wp.address_of(x + x)", "'address_of' cannot take"),
        ("wp.address_of(m[:, 0])", "lie side by side"),
        ("wp.cast(x, wp.int64)", "a type of its size"),
    ],
)
def test_mistakes(load, statement, message):
    head = "@wp.func\ndef f(a: wp.ref[float]): a = 1.0\n@wp.kernel\ndef k(x: float, m: wp.mat22):\n"
    with pytest.raises(wp.WarpCodegenError, match=f"made0.py:6:.*{message}"):
        load(f"{head}    {statement}\n").k.build()


def test_a_call_by_reference_has_an_adjoint_and_can_be_given_one(device):
    @wp.func
    def more(x: float):
        bump(x, 1.0)
        return x

    @wp.kernel
    def k(x: wp.array[float], y: wp.array[float]):
        y[0] = more(x[0])

    x, y = wp.ones(1, requires_grad=True), wp.zeros(1, requires_grad=True)
    with wp.Tape() as tape:
        wp.launch(k, 1, [x, y])
    tape.backward(y)
    assert (y.numpy()[0], x.grad.numpy()[0]) == (2, 1)

    @wp.func_grad(more)
    def adjoint_of_more(x: float, seed: float):
        wp.adjoint[x] += 5.0 * seed

    with wp.Tape() as tape:
        wp.launch(k, 1, [x, y])
    tape.backward(y)
    assert (y.numpy()[0], x.grad.numpy()[0]) == (2, 1 + 5)
