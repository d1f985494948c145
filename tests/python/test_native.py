"""Functions whose body is a snippet of C or CUDA."""

import os

import numpy as np
import pytest
from support import random, results

import weft as wp


@wp.struct
class Bag:
    default: float
    values: wp.array[wp.vec2]
    frame: wp.mat22


def kernel_of(snippet):
    @wp.func_native(snippet)
    def f(x: float, i: int, v: wp.vec3, bag: Bag) -> float: ...

    @wp.kernel
    def k(out: wp.array[float], x: float, bag: Bag):
        out[0] = f(x, 2, wp.vec3(1.0, 2.0, 3.0), bag)

    return k


def make_bag():
    bag = Bag()
    bag.default, bag.frame = 9.0, wp.mat22(1, 2, 3, 4)
    bag.values = wp.array([[1, 2], [3, 4], [5, 6]], dtype=wp.vec2)
    return bag


@pytest.mark.parametrize(
    ("snippet", "expected"),
    [
        ("uint64_t big = static_cast<uint64_t>(i) << 40; return sqrtf(float(big >> 37)) + int(x);", 3),
        (
            "uint32_t u = reinterpret_cast<uint32_t&>(x) ^ 0x80000000u; return reinterpret_cast<float &>(u);",
            1.5,
        ),
        ("auto y = x; const auto z = abs(y); int n = 0; return z + max(n++, min(i, -1)) + n;", 2.5),
        (
            "float s = 0; for (int i = 0; i < 3; ++i) s += v[i]; { float x = 4; s += x; } return s * i + x;",
            18.5,
        ),
        ("wp::vec3 a(x, 2, 3); wp::vec_t<2, float> b = wp::vec2(a[2], v[0]); return a[0] + b[0];", 1.5),
        ("return bag.values[i][1] + bag.values.data[0][0] + bag.values.shape[0] + bag.frame.data[1][0];", 13),
        ("return wp::max(wp::floor(x), -9.0f) + bag.values.shape.dims[0];", 1),
        ('/* x( */ const char *s = "i) %d"; WP_TILE_SYNC(); return s[0] + bag.default; // }', 114),
    ],
)
def test_snippets(device, snippet, expected):
    assert results(kernel_of(snippet), 1, -1.5, make_bag()) == [expected]


def test_each_target_takes_its_own_branch(device):
    snippet = """
    #if defined(__CUDA_ARCH__)
        int bits;
        asm volatile("popc.b32 %0, %1;" : "=r"(bits) : "r"(i + 5));
        return bits + __clz(i);
    #else
        return -1.0f;
    #endif
    """
    assert results(kernel_of(snippet), 1, 0.0, make_bag()) == [33 if device.is_cuda else -1]


def test_writes_are_seen_and_values_are_copied(device):
    @wp.func_native("bag.values[i][0] = x; x = 0; a.data[0] += 1; *(float *)address = 5; r *= 2; e = r;")
    def write(
        bag: Bag, i: int, x: float, a: wp.array[float], address: wp.uint64, r: wp.ref[float], e: wp.ref[float]
    ): ...

    @wp.kernel
    def k(out: wp.array[float], bag: Bag):
        x, r, local = bag.values[1][0] + 4.0, 3.0, float(0.0)
        out[0] = 1.0
        write(bag, 1, x, out, wp.address_of(local), r, out[1])
        out[2], out[3], out[4], out[5], out[6] = out[0], bag.values[1][0], x, local, r

    assert results(k, 7, make_bag()) == [2, 6, 2, 7, 7, 5, 6]


def test_two_references_to_one_variable_alias(device):
    @wp.func_native("a[1] += 1; b *= 2;")
    def both(a: wp.ref[wp.vec2], b: wp.ref[float]): ...

    @wp.kernel
    def k(out: wp.array[float], v: wp.vec2):
        both(v, v.y)
        out[0] = v.y

    assert results(k, 1, (0, 3)) == [8]


def test_only_a_write_needs_a_writable_array(cpu):
    values = np.ones((3, 2), np.float32)
    values.flags.writeable = False
    bag = make_bag()
    bag.values = wp.array(values, dtype=wp.vec2, copy=False)
    assert results(kernel_of("int n = 1 & i; return bag.values[i][0] + n;"), 1, 0.0, bag) == [1]
    with pytest.raises(RuntimeError, match="read-only"):
        results(kernel_of("return ++bag.values[i][0];"), 1, 0.0, bag)


def test_adjoint_snippets(device):
    @wp.func_native(
        "out[i] = a * x[i] * x[i];",
        "adj_x[i] += 2 * a * x[i] * adj_out[i]; adj_a += x[i] * x[i] * adj_out[i];",
    )
    def scale(a: float, x: wp.array[float], out: wp.array[float], i: int): ...

    @wp.func_native("return x * x * x;", adj_snippet="adj_x += 3 * x * x * adj_ret;")
    def cube(x: float) -> float: ...

    @wp.kernel
    def k(a: wp.array[float], x: wp.array[float], out: wp.array[float]):
        scale(cube(a[wp.tid()]), x, out, wp.tid())

    a0, x0 = random(2, 9)
    a, x, out = (wp.array(each, requires_grad=True) for each in (a0, x0, 0 * x0))
    with wp.Tape() as tape:
        wp.launch(k, 9, [a, x, out])
    tape.backward(grads={out: wp.ones(9)})
    found = [out.numpy(), a.grad.numpy(), x.grad.numpy()]
    np.testing.assert_allclose(found, [a0**3 * x0**2, 3 * a0**2 * x0**2, 2 * a0**3 * x0], rtol=1e-5)


TAKE_SLOT = """
#if defined(__CUDA_ARCH__)
    slots[i] = atomicAdd(counter, 1);
#else
    slots[i] = counter[0]++;
#endif
    return slots[i];
"""


def test_a_replay_snippet_stands_in_for_the_forward_one(device):
    @wp.func_native(TAKE_SLOT, replay_snippet="return slots[i];")
    def take_slot(counter: wp.array[int], slots: wp.array[int], i: int) -> int: ...

    @wp.kernel
    def k(counter: wp.array[int], slots: wp.array[int], x: wp.array[float], out: wp.array[float]):
        i = wp.tid()
        out[take_slot(counter, slots, i)] = x[i] * x[i]

    counter, slots = wp.zeros(1, dtype=int), wp.zeros(50, dtype=int)
    x, out, weights = (
        wp.array(random(50), requires_grad=True),
        wp.zeros(50, requires_grad=True),
        np.arange(50.0),
    )
    with wp.Tape() as tape:
        wp.launch(k, 50, [counter, slots, x, out])
    tape.backward(grads={out: wp.array(weights, dtype=float)})
    assert counter.numpy()[0] == 50 and sorted(slots.numpy()) == list(range(50))
    np.testing.assert_allclose(x.grad.numpy(), 2 * x.numpy() * weights[slots.numpy()], rtol=1e-6)


@wp.func_native("""
    __shared__ int s[128];
    s[threadIdx.x] = values[i];
    __syncthreads();
    values[i] = s[127 - threadIdx.x];
    int pair = values[i] + __shfl_xor_sync(0xffffffffu, values[i], 1);
    atomicAdd(&total[0], pair);
""")
def mirror(values: wp.array[int], total: wp.array[int], i: int): ...


@wp.kernel
def mirror_blocks(values: wp.array[int], total: wp.array[int]):
    mirror(values, total, wp.tid())


def test_a_snippet_that_needs_cuda(gpu):
    values, total = wp.array(np.arange(256), dtype=int, device=gpu), wp.zeros(1, dtype=int, device=gpu)
    wp.launch(mirror_blocks, 256, [values, total], device=gpu, block_dim=128)
    assert values.numpy().tolist() == [i ^ 127 for i in range(256)]
    assert total.numpy()[0] == 2 * sum(range(256))


def test_it_builds_for_cuda_alone():
    if wp.is_cuda_available() or os.environ.get("WEFT_ALSO_BUILD_FOR"):
        mirror_blocks.build(90)
    with pytest.raises(wp.WarpCodegenError, match=r"snippet of mirror:2:.*__shared__"):
        mirror_blocks.build()


def test_mistakes(cpu):
    for snippet, message in [
        ("return wp::bvh_load_node(v, 0).x;", "uses wp::bvh_load_node, which Weft does not offer"),
        ("return static_cast<float>(x;", "matching brackets"),
        ("\nreturn y;", "snippet of f:2:"),
        ("return no_such_function(x);", "no_such_function"),
        ("wp::float16 h; return h * 2;", "snippet of f:1:"),
    ]:
        with pytest.raises(RuntimeError, match=message):
            results(kernel_of(snippet), 1, 0.0, make_bag())


def test_array_results_keep_their_gradients(device):
    @wp.func_native("if (first) return a; return b;")
    def pick(first: bool, a: wp.array[float], b: wp.array[float]) -> wp.array[float]: ...

    @wp.func_native("wp::fixedarray_t<2, float> made; made[0] = i; made[1] = 10 * i; return made;")
    def factors(i: int) -> wp.fixedarray(dtype=float, shape=2): ...

    @wp.kernel
    def k(a: wp.array[float], b: wp.array[float], out: wp.array[float]):
        i = wp.tid()
        out[i] = pick(i == 0, a, b)[i] * factors(i + 2)[i]

    a, b, out = (wp.array(x, dtype=float, requires_grad=True) for x in ([1, 2], [3, 4], [0, 0]))
    with wp.Tape() as tape:
        wp.launch(k, 2, [a, b, out])
    tape.backward(grads={out: wp.ones_like(out)})
    assert (out.list(), a.grad.list(), b.grad.list()) == ([2, 120], [2, 0], [0, 30])


def test_snippets_have_the_limits_of_floats(device):
    @wp.func_native("return wp::vec4d(INFINITY, NAN, FLT_MAX, DBL_EPSILON);")
    def limits() -> wp.vec4d: ...

    @wp.kernel
    def read(out: wp.array[wp.vec4d]):
        out[0] = limits()

    out = wp.zeros(1, dtype=wp.vec4d)
    wp.launch(read, 1, [out])
    np.testing.assert_array_equal(out.numpy()[0], [np.inf, np.nan, np.finfo("f4").max, np.finfo("f8").eps])


@wp.func_native("""
extern __shared__ float room[];
const auto twice = [](const auto &x) { return x + x; };
room[i] += twice(float(i));
__syncthreads();
return room[count - 1 - i];
""")
def swap_through_shared(i: int, count: int) -> float: ...


@wp.kernel
def reserve_for_snippet(out: wp.array2d[float]):
    block, lane = wp.tid()
    wp.tile_zeros(shape=20000, dtype=float, storage="shared")
    ramp = wp.tile_arange(64, dtype=float)
    out[block, lane] = swap_through_shared(19936 + lane, 39936) + ramp[63 - lane]


def test_shared_tiles_make_room_for_extern_shared_memory(gpu):
    if os.environ.get("WEFT_DOUBLE_EMULATES"):
        pytest.skip("the double has no dynamic shared memory")
    out = wp.zeros((300, 64), device=gpu)
    wp.launch_tiled(reserve_for_snippet, 300, [out], device=gpu, block_dim=64)
    lane = np.arange(64)
    np.testing.assert_array_equal(out.numpy(), np.tile(2 * (19999 - lane) + 63 - lane, (300, 1)))


def test_generic_lambdas_build_for_cuda():
    if not (wp.is_cuda_available() or os.environ.get("WEFT_ALSO_BUILD_FOR")):
        pytest.skip("needs NVRTC")
    assert "TILE_BYTES = 80256" in reserve_for_snippet.listing("source", 90, block_dim=64)
    reserve_for_snippet.build(90, block_dim=64)
