"""Python objects as data and constants: any sequence, shared memory, and objects that never end."""

import collections
from typing import Any

import numpy as np
import pytest
from support import results

import weft as wp


class Items:
    """A sequence of no standard kind."""

    def __init__(self, items):
        self.items = list(items)

    def __len__(self):
        return len(self.items)

    def __getitem__(self, index):
        return self.items[index]


@pytest.mark.parametrize("kind", [collections.deque, collections.UserList, Items])
@pytest.mark.parametrize("scalar", [wp.float16, wp.bfloat16])
def test_vectors_of_16_bits_from_any_sequence(device, kind, scalar):
    vector, expected = wp.types.vector(2, scalar), [[1, -2], [0.25, 3]]
    vectors = [vector(*row) for row in expected]
    for data in [
        kind(vectors),
        kind([expected[0], vectors[1]]),
        [kind([vector]) for vector in vectors],
        [kind(map(scalar, row)) for row in expected],
    ]:
        for dtype in vector, wp.vec2, scalar, float, Any:
            assert wp.array(data, dtype=dtype)._numbers().reshape(2, 2).tolist() == expected
    out = wp.zeros(2, dtype=vector)
    out.assign(kind(vectors))
    assert out._numbers().tolist() == expected


def test_structs_from_any_sequence(device):
    @wp.struct
    class Cell:
        weight: wp.float16

    cell = Cell()
    cell.weight = 1.5
    assert wp.array(collections.deque([cell, cell])).numpy()["weight"].tolist() == [1.5, 1.5]


@pytest.mark.parametrize("start", [[], [1.0], [[1.0, 2.0, 3.0]], [wp.vec3h()]])
@pytest.mark.parametrize("kind", [list, collections.deque])
def test_list_that_contains_itself_is_refused(cpu, start, kind):
    endless = kind(start)
    endless.extend([endless, endless])
    for dtype in wp.vec3h, wp.vec3, float, wp.bfloat16, Any:
        with pytest.raises((RuntimeError, ValueError, TypeError), match=r"contains itself|sequence|expected"):
            wp.array(endless, dtype=dtype)
    for use in wp.vec3, wp.mat33, wp.zeros(3, dtype=wp.vec3).fill_, lambda value: wp.full(2, value), wp.zeros:
        with pytest.raises((RuntimeError, ValueError, TypeError)):
            use(endless)


def test_copy_false_shares_what_has_the_right_type(cpu):
    values = np.zeros((4, 6), np.float32)
    for data, options in [
        (values[::-2, 1], {}),
        (values[:, :3], {"dtype": wp.vec3}),
        (values, {"shape": 24}),
        (memoryview(values), {}),
    ]:
        values[:] = 0
        wp.array(data, copy=False, **options).fill_(1)
        assert np.all(data)


@pytest.mark.parametrize("scalar", [wp.float32, wp.bfloat16])
def test_copy_false_shares_an_array_under_another_shape(device, scalar):
    source = wp.zeros((4, 3), dtype=scalar)
    for options in {"dtype": wp.types.vector(3, scalar)}, {"shape": (2, 6)}:
        assert wp.array(source, copy=False, **options).ptr == source.ptr


def test_copy_false_refuses_a_layout_that_it_cannot_share(cpu):
    values = np.zeros((3, 4), np.float32)
    picked = wp.zeros(3)[wp.array([0, 2], dtype=int)]
    for data, options in [
        (np.zeros(3, [("tag", "u1"), ("x", "f4")])["x"], {}),
        (values.T, {"dtype": wp.vec3}),
        (values.T, {"shape": 12}),
        (values[0], {"strides": (8,)}),
        (wp.array(values).transpose(), {"dtype": wp.vec3}),
        (picked, {}),
    ]:
        with pytest.raises(RuntimeError, match="cannot share"):
            wp.array(data, copy=False, **options)
        assert not wp.array(data, **options).numpy().any()


def test_copy_false_still_converts(device):
    for data in [1, 2], np.array([1.0, 2.0]):
        assert wp.array(data, dtype=float, copy=False).numpy().tolist() == [1, 2]


class Settings:
    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return Settings()


class Everything:
    def __getattr__(self, name):
        return self


class Words:
    def __getattr__(self, name):
        return name


class Keys(dict):
    __getattr__ = dict.__getitem__


@pytest.mark.parametrize("kind", [Settings, Everything, Words, Keys])
def test_settings_that_make_up_names(device, kind):
    settings = kind()

    def make():
        @wp.kernel(module="unique")
        def read(out: wp.array[Any]):
            out[0] = settings.step

        return read

    def scale(x):
        return x * settings.step

    for step in 0.25, 4.0:
        settings.step = step
        assert results(make(), 1) == [step]
        assert wp.map(scale, wp.ones(1)).numpy().tolist() == [step]


def test_gradient_that_is_its_own_function_is_refused():
    endless = wp.grad(wp.sin)
    endless._weft_gradient_of_ = endless
    with pytest.raises(RecursionError):
        endless(1.0)
