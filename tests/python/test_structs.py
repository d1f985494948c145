"""Structs in Python."""

import copy
import ctypes
import gc
import pickle
import weakref

import numpy as np
import pytest

import weft as wp


@wp.struct
class Inner:
    """Has an array."""

    scale: wp.bfloat16
    values: wp.array[float]


@wp.struct
class Outer:
    key: wp.uint8
    dt: float
    inner: Inner
    position: wp.vec3d

    def height(self):
        return self.position.z


def test_a_struct_keeps_its_class():
    assert (Inner.__doc__, Inner.__name__, Inner.__module__) == ("Has an array.", "Inner", __name__)
    assert (Outer.key, Outer().key, Outer().height(), Outer.vars["dt"].type) == ("Outer", 0, 0, wp.float32)
    assert isinstance(Outer(), Outer.cls) and wp.types.is_struct(Outer()) and wp.types.type_is_struct(Outer)
    assert str(Inner()) == "Inner(\n\tscale=0.0,\n\tvalues=None,\n)"
    with pytest.raises(RuntimeError, match="cannot inherit"):
        type("Child", (Inner,), {})


def test_a_field_gives_back_what_it_was_given():
    s = Outer()
    assert type(s.dt) is wp.float32 and type(Outer.from_buffer_copy(s).dt) is float
    with pytest.warns(DeprecationWarning):
        s.position = np.float32(2)
    assert s.position == [2, 2, 2]
    s.dt, s.key, s.inner.scale, s.position = 0.1, 300, wp.float64(1.5), (1, 2, 3)
    s.position[0] = 7
    assert (s.dt, s.key, s.position, repr(s.inner.scale)) == (0.1, 44, [7, 2, 3], "bfloat16(1.5)")
    ctypes.memset(ctypes.byref(s), 0, ctypes.sizeof(s))
    assert (s.dt, s.key) == (0, 0)


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("s.key = 1.5", TypeError),
        ("s.dt = '1'", TypeError),
        ("s.position = 1.0", TypeError),
        ("s.position = (1, 2)", ValueError),
        ("s.inner = s", RuntimeError),
        ("s.inner = None", RuntimeError),
        ("s.inner.values = [1.0]", TypeError),
        ("s.inner.values = wp.zeros(1, dtype=int)", TypeError),
        ("s.inner.values = wp.zeros((1, 1))", TypeError),
        ("s.missing = 1", RuntimeError),
        ("s.assign(s.inner)", RuntimeError),
    ],
)
def test_a_wrong_value_changes_nothing(statement, error):
    s = Outer()
    with pytest.raises(error):
        exec(statement, {"wp": wp, "s": s})
    assert not any(bytes(s)) and s.inner.values is None


def test_copies(device):
    s = Outer()
    s.dt, s.inner.values = 0.1, wp.array([1.0, 2.0], dtype=float)
    assigned, moved = Outer(), s.to("cpu")
    assigned.assign(s)
    copies = [assigned, copy.copy(s), s.to(device)]
    s.dt = 5.0
    assert all(made.dt == 0.1 and made.inner.values is s.inner.values for made in copies)
    assert moved.inner.values.device == "cpu" and moved.inner.values.numpy().tolist() == [1, 2]
    s.inner.values = None
    assert bytes(pickle.loads(pickle.dumps(s))) == bytes(Outer.from_ptr(ctypes.addressof(s))) == bytes(s)


def test_an_array_lives_as_long_as_a_field_holds_it():
    inner, outer = Inner(), Outer()
    inner.values = wp.zeros(1)
    alive = weakref.ref(inner.values)
    outer.inner = inner
    del inner
    gc.collect()
    assert alive() is outer.inner.values is not None
    outer.inner = Inner()
    assert alive() is None


@pytest.mark.parametrize("replace", [lambda: None, lambda: wp.zeros(1)])
def test_a_gradient_lives_as_long_as_a_field_holds_its_array(replace):
    inner = Inner()
    inner.values = wp.zeros(1, requires_grad=True)
    alive = weakref.ref(inner.values.grad)
    gc.collect()
    assert alive() is not None
    inner.values = replace()
    gc.collect()
    assert alive() is None


def test_numpy_sees_the_fields(device):
    s = Outer()
    s.key, s.position, s.inner.values = 3, (1, 2, 3), wp.zeros(5)
    records = np.array([s.numpy_value()], Outer.numpy_dtype())
    described = records["inner"]["values"][0]
    assert (records["key"][0], records["position"].tolist()) == (3, [[1, 2, 3]])
    assert (described["data"], described["shape"][0], described["strides"][0], described["ndim"]) == (
        s.inner.values.ptr,
        5,
        4,
        1,
    )


def test_a_gradient_that_comes_after_the_assignment(device):
    @wp.kernel
    def square(given: Outer, stored: wp.array[Outer], loss: wp.array[float]):
        loss[0] = given.inner.values[0] * stored[0].inner.values[1]

    s, x = Outer(), wp.array([2.0, 3.0], dtype=float)
    s.inner.values = x
    x.requires_grad = True
    loss = wp.zeros(1, requires_grad=True)
    with wp.Tape() as tape:
        wp.launch(square, 1, [s, wp.array([s], dtype=Outer), loss])
    tape.backward(loss)
    assert x.grad.numpy().tolist() == [3, 2]


def test_arguments_too_large_for_a_launch_go_through_memory(device):
    count = 400
    annotations = {f"a{i}": wp.array[float] for i in range(count)} | {"by": float}
    many = wp.struct(type("Many", (), {"__annotations__": annotations}))

    @wp.kernel
    def combine(s: many, out: wp.array[float]):
        out[0] += s.by * s.a0[0] * s.a399[0]

    s = many()
    for i in range(count):
        setattr(s, f"a{i}", wp.full(1, i + 2.0, device=device, requires_grad=True))
    out = wp.zeros(1, device=device, requires_grad=True)
    with wp.ScopedCapture(device) as capture:
        for s.by in (1.0, 10.0):
            wp.launch(combine, 1, [s, out], device=device)
    s.by = 100.0
    with wp.Tape() as tape:
        wp.launch(combine, 1, [s, out], device=device)
    tape.backward(out)
    wp.capture_launch(capture.graph)
    assert out.numpy()[0] == 111 * 2 * 401
    assert s.a0.grad.numpy()[0] == 100 * 401
