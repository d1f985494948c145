"""Vectors and matrices that are too large to select from live in local memory, if an index is computed."""

import numpy as np
from derivatives import check, real
from support import lanes_of, random, results

import weft as wp

vec16, vec300 = wp.types.vector(16, float), wp.types.vector(300, real)
mat57 = wp.types.matrix((5, 7), real)


@wp.kernel
def nearest(x: wp.array[float], y: wp.array[float], out: wp.array[vec16]):
    best = vec16(1.0e9)
    for j in range(y.shape[0]):
        d = wp.abs(x[wp.tid()] - y[j])
        if d < best[15]:
            k = int(15)
            while k > 0 and best[k - 1] > d:
                best[k] = best[k - 1]
                k -= 1
            best[k] = d
    out[wp.tid()] = best


@wp.kernel
def doubled(x: wp.array[float]):
    x[wp.tid()] *= 2.0


def test_an_insertion_sort_runs_in_lanes_on_local_memory(device):
    x, y, out = random(37), random(100), wp.empty(37, dtype=vec16)
    wp.launch(nearest, 37, [wp.array(x), wp.array(y), out])
    np.testing.assert_array_equal(out.numpy(), np.sort(abs(x[:, None] - y), axis=1)[:, :16])
    assert "local_get" in nearest.listing("ir") and " = min " not in nearest.listing("ir")
    assert lanes_of(nearest) == lanes_of(doubled)


def test_the_code_of_an_access_does_not_grow_with_the_vector(load):
    def size(length, accesses):
        lines = "".join(f"    v[n[{k}]] += v[n[{k} + 1]]\n" for k in range(accesses))
        text = "@wp.kernel\ndef kernel(n: wp.array[int], out: wp.array[float]):\n"
        text += f"    v = wp.vector(1.0, length={length})\n{lines}    out[0] = v[n[0]]\n"
        return load(text).kernel.listing("ir").count("\n")

    assert size(200, 40) - size(200, 20) <= size(20, 40) - size(20, 20)


def test_indices_count_from_the_end_and_never_leave_the_variable(device):
    @wp.kernel
    def poke(out: wp.array[float], inside: int, outside: int):
        before, v, after = vec16(1.0), vec16(2.0), vec16(3.0)
        before[inside] += 10.0
        after[inside] += 10.0
        v[outside] = 100.0
        v[inside] = 4.0
        out[0] = v[15]
        out[1] = wp.dot(before + v + after, vec16(1.0))

    for outside in (16, 17, -17, 1 << 20):
        assert results(poke, 2, -1, outside) == [4, 16 * 6 + 22]


def test_a_variable_that_only_a_branch_assigns_is_zero_elsewhere(device):
    @wp.kernel
    def branchy(out: wp.array[float]):
        i = wp.tid()
        if i % 2 == 1:
            v = vec16(float(i))
        out[i] = v[i % 16]

    assert results(branchy, 20, dim=20) == [i * (i % 2) for i in range(20)]


@wp.struct
class Stack:
    items: vec16
    marks: wp.types.vector(20, wp.uint8)
    top: int


def test_a_struct_has_local_memory_for_each_type(device):
    @wp.func
    def push(stack: Stack, x: float):
        stack.items[stack.top] = x
        stack.marks[stack.top + 4] += wp.uint8(stack.top)
        stack.top += 1
        return stack

    @wp.kernel
    def fill(out: wp.array[float]):
        i = wp.tid()
        stack = Stack()
        for k in range(i + 1):
            stack = push(stack, float(k * k))
        out[i] = stack.items[i // 2] + float(stack.marks[i + 4]) * 1000.0

    assert results(fill, 16, dim=16) == [(i // 2) ** 2 + 1000 * i for i in range(16)]


def test_derivatives_follow_large_variables(device):
    @wp.kernel
    def shuffle(x: wp.array[real], n: int, loss: wp.array[real]):
        m, v = mat57(), vec300()
        for k in range(n):
            m[k % 5, k * 3 % 7] += x[k] * x[k]
            v[k * 97 % 300] = wp.sin(x[k])
        loss[0] += m[n % 5, 0] * v[n * 97 % 300 - 97] + wp.dot(m[n - 3], m[n - 3])

    def model(x):
        m, v = np.zeros((5, 7)), np.zeros(300)
        for k in range(5):
            m[k % 5, k * 3 % 7] += x[k] ** 2
            v[k * 97 % 300] = np.sin(x[k])
        return m[0, 0] * v[88] + m[2] @ m[2]

    check(lambda x, loss: wp.launch(shuffle, 1, [x, 5, loss]), model, random(5), modes=("reverse", "jvp"))
