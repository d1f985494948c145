"""Kernels and functions inside JAX, against plain JAX and NumPy."""

import concurrent.futures
import functools
import os
from typing import Any

import numpy as np
import pytest

import weft as wp

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
jax = pytest.importorskip("jax")
jnp = jax.numpy
Mode = wp.JaxCallableGraphMode
GRAPH_MODES = [Mode.WARP, Mode.WARP_STAGED, Mode.WARP_STAGED_EX]


@pytest.fixture(autouse=True)
def place(device):
    if device.is_cuda and jax.default_backend() != "gpu":
        pytest.skip("needs JAX with CUDA")
    with jax.default_device(wp.device_to_jax(device)):
        yield


def numbers(*shape):
    return jnp.asarray(np.random.default_rng(sum(shape)).uniform(0.5, 1.5, shape), jnp.float32)


def assert_close(found, expected):
    for ours, theirs in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-6, strict=True)


def assert_same_derivatives(ours, theirs, *args):
    results, pull = jax.vjp(jax.jit(ours), *args)
    expected, reference = jax.vjp(theirs, *args)
    seeds = jax.tree.map(lambda result: numbers(*result.shape), expected)
    assert_close((results, pull(seeds)), (expected, reference(seeds)))


@wp.kernel
def scale(x: wp.array[float], s: float, y: wp.array[float]):
    i = wp.tid()
    y[i] = s * x[i]


@wp.kernel
def product(a: wp.array[float], b: wp.array[float], c: wp.array[float]):
    i = wp.tid()
    c[i] = a[i] * b[i]


@wp.kernel
def look_up(indices: wp.array[int], table: wp.array[float], found: wp.array[float]):
    i = wp.tid()
    found[i] = table[indices[i]] * table[0] + float(i)


@wp.kernel
def energy(x: wp.array[wp.vec3], total: wp.array[float], signs: wp.array[int]):
    i = wp.tid()
    wp.atomic_add(total, 1, wp.length_sq(x[i]))
    signs[i] = int(x[i][0] > 1.0)


@wp.kernel
def power(x: wp.array[float], state: wp.array[float]):
    i = wp.tid()
    state[i] = state[i] * state[i] * x[i]


def two_steps(x: wp.array[float], s: float, y: wp.array[float]):
    between = wp.empty_like(x, requires_grad=False)
    wp.launch(scale, x.shape, [x, s, between])
    wp.launch(product, x.shape, [between, x, y])


# ---- Values


@wp.struct
class Spring:
    rest: wp.float16
    count: wp.int8
    stiffness: wp.float64


@wp.kernel
def of_values(m: wp.array2d[wp.mat22], on: bool, v: wp.vec2, spring: Spring, y: wp.array2d[wp.vec2]):
    i, j = wp.tid()
    if on:
        y[i, j] = m[i, j] * v * (float(spring.rest) + float(spring.count) + float(spring.stiffness))


def test_values_of_any_type_are_static_arguments():
    m, spring = numbers(3, 4, 2, 2), Spring()
    spring.rest, spring.count, spring.stiffness = 0.5, -3, 6.5
    call = wp.jax_kernel(of_values)
    assert_close(jax.jit(lambda m: call(m, True, (1, 2), spring))(m), [4 * m @ jnp.array([1.0, 2.0])])
    assert not call(m, np.False_, np.ones(2), spring)[0].any()


def test_a_function_gets_values_as_they_were_given():
    seen = []

    def note(s: float, v: wp.vec2, y: wp.array[float]):
        seen.append((s, list(v), wp.get_device(), y.dtype))

    v = wp.vec2(1, 2)
    first = jax.jit(lambda: wp.jax_callable(note, output_dims=1)(0.1, v)).lower().compile()
    v[0] = 5
    jax.block_until_ready(wp.jax_callable(note, output_dims=1)(0.1, v))
    jax.block_until_ready(first())
    assert seen == [(0.1, [x, 2], wp.get_device(), wp.float32) for x in (5, 1)]


@pytest.mark.parametrize("name", ["bool", "int8", "uint16", "float16", "bfloat16"])
def test_scalar_types(name):
    def copy(x: wp.array[getattr(wp, name)], y: wp.array[getattr(wp, name)]):
        wp.copy(y, x)

    x = jnp.arange(5).astype(name)
    (y,) = wp.jax_callable(copy)(x)
    assert y.dtype == x.dtype and y.tolist() == x.tolist()


def test_empty_arrays_and_batches():
    call = wp.jax_kernel(product, enable_backward=True)
    for shape in [(0, 3), (3, 0)]:
        x = jnp.zeros(shape)
        assert jax.grad(lambda x: jax.vmap(call)(x, x)[0].sum())(x).shape == shape


def test_an_in_out_leaves_jaxs_array_as_it_is():
    x, state = numbers(5), numbers(5) + 1
    before = np.array(state)
    assert_close(wp.jax_kernel(power, in_out_argnames=["state"])(x, state), [state * state * x])
    np.testing.assert_array_equal(state, before)


def test_a_kernel_follows_its_new_options(load):
    module = load("""
        FACTOR = 2.0
        @wp.kernel
        def k(y: wp.array[float]):
            y[wp.tid()] = FACTOR
    """)
    call = wp.jax_kernel(module.k, launch_dims=1)
    assert call()[0] == 2
    module.FACTOR = 3.0
    module.k.module.mark_modified()
    assert call()[0] == 3


# ---- vmap


@pytest.mark.parametrize("method", ["broadcast_all", "expand_dims", "sequential"])
@pytest.mark.parametrize("axes", [(0, 0), (0, None), (None, 0)])
def test_vmap_of_a_kernel_is_a_loop(method, axes):
    indices, tables = jnp.array([[3, 1, 1], [0, 2, 3]]), numbers(2, 4)
    indices, tables = (x if axis == 0 else x[1] for x, axis in zip((indices, tables), axes, strict=True))
    ours = jax.vmap(wp.jax_kernel(look_up, vmap_method=method, enable_backward=True), axes)
    theirs = jax.vmap(lambda indices, table: [table[indices] * table[0] + jnp.arange(3)], axes)
    assert_same_derivatives(functools.partial(ours, indices), functools.partial(theirs, indices), tables)


@pytest.mark.parametrize("method", ["broadcast_all", "expand_dims"])
def test_nested_vmap_with_an_in_out(method):
    def outer(f):
        return jax.vmap(jax.vmap(f, (0, None)), (None, 0))

    call = wp.jax_kernel(power, vmap_method=method, in_out_argnames=["state"], enable_backward=True)
    assert_same_derivatives(outer(call), outer(lambda x, s: [s * s * x]), numbers(2, 5), numbers(3, 5))


@pytest.mark.parametrize(("method", "shapes"), [("auto", [(6,)]), ("sequential", [(3,), (3,)])])
def test_a_function_gets_the_batch_in_its_first_dimension(method, shapes):
    seen = []

    def double(x: wp.array[float], y: wp.array[float]):
        seen.append(x.shape)
        wp.launch(scale, x.shape, [x, 2.0, y])

    assert_close(jax.vmap(wp.jax_callable(double, vmap_method=method))(numbers(2, 3)), [2 * numbers(2, 3)])
    assert seen == shapes


# ---- Gradients


def test_a_sum_starts_at_zero_and_integers_have_no_gradient():
    call = wp.jax_kernel(energy, 2, output_dims={"total": 3}, enable_backward=True)
    x = numbers(100, 3)
    assert_same_derivatives(lambda x: call(x)[0], lambda x: jnp.zeros(3).at[1].set((x * x).sum()), x)
    np.testing.assert_array_equal(call(x)[1], x[:, 0] > 1)


def test_what_a_launch_leaves_unwritten_is_zero():
    call = wp.jax_kernel(product, launch_dims=3, enable_backward=True)
    assert_same_derivatives(lambda x: call(x, x)[0], lambda x: (x * x).at[3:].set(0), numbers(8))


def test_gradients_through_a_scan_of_a_kernel_that_works_in_place():
    def rollout(step, x, state):
        return jax.lax.scan(lambda state, _: (jax.checkpoint(step)(x, state)[0], state), state, length=3)

    ours = functools.partial(rollout, wp.jax_kernel(power, in_out_argnames=["state"], enable_backward=True))
    assert_same_derivatives(
        ours, functools.partial(rollout, lambda x, s: [s * s * x]), numbers(4), numbers(4)
    )


def test_jacobians_of_a_kernel_and_of_a_function():
    indices, table = jnp.array([3, 1, 1]), numbers(4)

    def function(indices: wp.array[int], table: wp.array[float], found: wp.array[float]):
        wp.launch(look_up, indices.shape, [indices, table, found])

    expected = jax.jacrev(lambda table: table[indices] * table[0])(table)
    for call in wp.jax_kernel(look_up, enable_backward=True), wp.jax_callable(function, enable_backward=True):
        assert_close(jax.jacrev(call, 1)(indices, table), [expected])


@pytest.mark.parametrize("mode", [Mode.JAX, Mode.WARP])
def test_gradients_pass_through_a_functions_own_arrays(mode):
    call = wp.jax_callable(two_steps, graph_mode=mode, enable_backward=True)
    assert_same_derivatives(lambda x: call(x, 3.0), lambda x: [3 * x * x], numbers(7))


@pytest.mark.parametrize("requires_grad", [False, True])
def test_a_gradient_owes_nothing_to_the_call_before(requires_grad):
    kept = wp.zeros(4, requires_grad=requires_grad)

    def function(x: wp.array[float], state: wp.array[float]):
        wp.copy(kept, x)
        state.fill_(2.0)
        wp.launch(power, 4, [kept, state])

    call = wp.jax_callable(function, in_out_argnames=["state"], enable_backward=True)
    for _ in range(2):
        assert_same_derivatives(call, lambda x, state: [4 * x], numbers(4), numbers(4) + 1)


@pytest.mark.parametrize("has_side_effect", [False, True])
def test_only_a_side_effect_runs_without_a_use(has_side_effect):
    calls = []

    def note(x: wp.array[float], y: wp.array[float]):
        calls.append(x.shape)

    call = wp.jax_callable(note, has_side_effect=has_side_effect)
    jax.block_until_ready(jax.jit(lambda x: (call(x), x + 1)[1])(numbers(2)))
    jax.effects_barrier()
    assert len(calls) == has_side_effect


def test_what_has_no_derivative_says_so():
    x = numbers(3)
    with pytest.raises(ValueError, match="cannot be differentiated"):
        jax.grad(lambda x: wp.jax_kernel(scale)(x, 2.0)[0].sum())(x)
    with pytest.raises(TypeError, match="forward-mode"):
        jax.jvp(lambda x: wp.jax_kernel(scale, enable_backward=True)(x, 2.0), [x], [x])


# ---- Graphs


@pytest.mark.parametrize("mode", GRAPH_MODES)
def test_a_graph_needs_no_python_after_its_capture(device, mode):
    calls = []

    def step(x: wp.array[float], state: wp.array[float]):
        calls.append(x.shape)
        wp.launch(power, x.shape, [x, state])

    call = wp.jax_callable(step, graph_mode=mode, in_out_argnames=["state"])
    x = numbers(3)
    found, _ = jax.lax.scan(lambda state, _: (call(x, state)[0], None), x, length=3)
    assert_close(found, x**15)
    assert len(calls) == call.graph_cache_size
    assert len(calls) == 1 or (device.is_cuda and mode == Mode.WARP)
    call.graph_cache_max = 2
    jax.block_until_ready([call(numbers(size), numbers(size)) for size in (4, 5, 6)])
    assert call.graph_cache_size == 2
    wp.clear_jax_callable_graph_cache()
    assert (call.graph_cache_size, call.graph_cache_max) == (0, 2)


def test_only_the_named_arrays_are_staged():
    def both(a: wp.array[float], b: wp.array[float], c: wp.array[float], d: wp.array[float]):
        wp.launch(product, a.shape, [a, b, c])
        wp.copy(d, c)

    call = wp.jax_callable(both, 2, Mode.WARP_STAGED, stage_in_argnames=["a"], stage_out_argnames=["c"])
    x = numbers(3)
    assert_close(call(x, x), [x * x, 0 * x])
    assert_close(call(2 * x, 5 * x), [2 * x * x, 0 * x])


# ---- Threads and devices


def test_functions_that_share_an_array_take_turns():
    shared = wp.zeros(1000)

    def through_shared(x: wp.array[float], s: float, y: wp.array[float]):
        wp.launch(scale, x.shape, [x, s, shared])
        wp.copy(y, shared)

    def work(s):
        with jax.default_device(wp.device_to_jax(shared.device)):
            call = wp.jax_callable(through_shared, graph_mode=Mode(s % 3))
            run = jax.jit(lambda x: call(x, s)[0] + wp.jax_kernel(scale)(x, s)[0])
            return all((np.asarray(run(jnp.ones(1000))) == 2 * s).all() for _ in range(100))

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(1, 5)))


def test_a_call_is_no_part_of_a_tape():
    with wp.Tape() as tape:
        found = jax.block_until_ready(wp.jax_callable(two_steps)(numbers(2), 2.0))
    assert_close(found, [2 * numbers(2) ** 2])
    assert tape.launches == []


SHARDED = """
import jax, numpy as np, weft as wp
from jax.sharding import NamedSharding, PartitionSpec as P

@wp.kernel
def weigh(x: wp.array[float], w: wp.array[float], y: wp.array[float]):
    i = wp.tid()
    y[i] = x[i] * x[i] * w[0]

def function(x: wp.array[float], w: wp.array[float], y: wp.array[float]):
    wp.launch(weigh, x.shape, [x, w, y])

def check(f, x):
    value, (by_x, by_w) = jax.jit(jax.value_and_grad(lambda x, w: f(x, w)[0].sum(), (0, 1)))(x, w)
    assert (value, by_x.tolist(), by_w.tolist()) == (3 * 140, list(range(0, 48, 6)), [140])

x, w = np.arange(8, dtype=np.float32), np.float32([3])
mesh = jax.sharding.Mesh(jax.devices(), "d")
assert mesh.size == 2
for call in wp.jax_kernel(weigh, enable_backward=True), wp.jax_callable(function, 1, 2, enable_backward=True):
    check(jax.shard_map(call, mesh=mesh, in_specs=(P("d"), P()), out_specs=P("d")), x)
    check(call, jax.device_put(x, NamedSharding(mesh, P("d"))))
    assert jax.pmap(call, in_axes=(0, None))(x.reshape(2, 4), w)[0].ravel().tolist() == list(3 * x * x)
    with jax.set_mesh(jax.make_mesh((2,), ("e",), (jax.sharding.AxisType.Explicit,))):
        check(call, jax.device_put(x, P("e")))
"""


def test_sharding(run_python):
    run_python("-c", SHARDED, JAX_PLATFORMS="cpu", XLA_FLAGS="--xla_force_host_platform_device_count=2")


IN_THE_BACKGROUND = """
import jax, weft as wp

@wp.kernel
def count(x: wp.array[float], y: wp.array[float]):
    y[0] = x[0] + 1.0

def function(x: wp.array[float], y: wp.array[float]):
    wp.launch(count, 1, [x, y])

def loop(call, length):  # XLA runs a computation with a product this large on a thread of its own
    return jax.jit(lambda x: jax.lax.fori_loop(0, length, lambda _, x: call(x)[0], (x @ x)[0, :1]))

x = jax.numpy.zeros((300, 300))
assert loop(wp.jax_callable(function), 5)(x) == 5
assert not loop(wp.jax_callable(function), 10**9)(x).is_ready()
"""


def test_a_program_can_end_while_xla_still_calls_python(run_python):
    run_python("-c", IN_THE_BACKGROUND, JAX_PLATFORMS="cpu")


# ---- Errors


@pytest.mark.parametrize("mode", [Mode.NONE, Mode.WARP])
def test_an_exception_becomes_an_error_of_xla(mode):
    def picky(x: wp.array[float], y: wp.array[float]):
        wp.copy(y, x)
        if x.size == 1:
            raise KeyError("é" * 5000)
        if x.size == 2:
            x.zero_()

    call = wp.jax_callable(picky, graph_mode=mode)
    with pytest.raises(Exception, match="'picky' raised KeyError: 'ééé"):
        jax.block_until_ready(call(numbers(1)))
    with pytest.raises(Exception, match=r"read-only[\s\S]*x.zero_\(\)"):
        jax.block_until_ready(call(numbers(2)))
    assert_close(call(numbers(3)), [numbers(3)])


def test_a_bad_launch_becomes_an_error_of_xla():
    with pytest.raises(Exception, match=r"'x': a launch of \(4,\) would reach index 3"):
        jax.block_until_ready(wp.jax_kernel(scale)(numbers(3), 1.0, launch_dims=4))


@wp.kernel
def generic(x: wp.array[Any], y: wp.array[Any]):
    y[wp.tid()] = x[wp.tid()]


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda x: wp.jax_kernel(scale)(x), ValueError, r"takes the inputs \['x', 's'\]"),
        (lambda x: wp.jax_kernel(scale)(x.astype(int), 1.0), TypeError, "array of float32 .* found int32"),
        (lambda x: wp.jax_kernel(energy, 2)(x), TypeError, r"shape \(\*, 3\), but .* \(3,\)"),
        (lambda x: wp.jax_kernel(scale)([1.0], 1.0), TypeError, "found list"),
        (lambda x: wp.jax_kernel(scale)(x, "one"), TypeError, "'s': expected float32"),
        (lambda x: jax.jit(wp.jax_kernel(scale))(x, 1.0), ValueError, "'s' must be static"),
        (lambda x: wp.jax_kernel(scale)(x, 1.0, output_dims=(2, 2)), ValueError, "1 dimensions for 'y'"),
        (lambda x: wp.jax_kernel(scale)(x, 1.0, output_dims={"z": 3}), ValueError, r"has \['z'\]"),
        (lambda x: wp.jax_kernel(scale)(x, 1.0, launch_dims=-1), ValueError, "0 or more"),
        (lambda x: wp.jax_kernel(scale)(x, 1.0, launch_dims=2**32), ValueError, r"at most 2\^31"),
        (lambda x: wp.jax_kernel(product, 3)(), ValueError, "expected launch_dims"),
        (lambda x: wp.jax_kernel(scale, 0), ValueError, "num_outputs from 1 to 3"),
        (lambda x: wp.jax_kernel(scale, 2), TypeError, "array as 's'"),
        (lambda x: wp.jax_kernel(product, 2, in_out_argnames=["c"]), ValueError, "before the outputs"),
        (lambda x: wp.jax_kernel(generic), TypeError, "wp.overload"),
        (
            lambda x: wp.jax_kernel(generic.add_overload([wp.array[wp.float64]] * 2))(np.ones(1)),
            TypeError,
            "x64",
        ),
        (lambda x: wp.jax_kernel(two_steps), TypeError, "jax_callable takes"),
        (lambda x: wp.jax_callable(scale), TypeError, "jax_kernel takes"),
        (lambda x: wp.jax_callable(lambda y: None), TypeError, "found `y`"),
        (lambda x: wp.jax_callable(two_steps, stage_in_argnames=["z"]), ValueError, r"has \['z'\]"),
    ],
)
def test_a_mistake_is_refused_while_tracing(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake(numbers(3))


OLD_SPELLINGS = """
import numpy as np, warp as wp
from warp.jax_experimental import custom_call, jax_kernel
from warp.jax_experimental.ffi import GraphMode, jax_callable, set_jax_callable_default_graph_cache_max

@wp.kernel
def both(x: wp.array(dtype=int), y: wp.array(dtype=int), z: wp.array(dtype=int)):
    y[0], z[0] = x[0] + 1, x[0] + 2

def function(x: wp.array(dtype=int), y: wp.array(dtype=int), z: wp.array(dtype=int)):
    wp.launch(both, 1, [x, y, z])

set_jax_callable_default_graph_cache_max(5)
plain = jax_callable(function, 2, graph_compatible=False)
assert plain.graph_mode is GraphMode.NONE and plain.graph_cache_max == 5
for call in plain, jax_kernel(both, 2), custom_call.jax_kernel(both):
    assert np.ravel(call(np.int32([1]))).tolist() == [2, 3]
"""


def test_the_alias_has_the_old_spellings(run_python, tmp_path):
    (tmp_path / "old.py").write_text(OLD_SPELLINGS)
    run_python("-m", "weft", "old.py")
