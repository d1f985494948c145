"""Snippets in C++, against NumPy and against the same builtins in a kernel."""

import numpy as np
import pytest
from support import random, strided

import weft as wp


@wp.func_native("""
const auto scaled = [&](float k) { return v * k; };
wp::vec3 total;
total += scaled(2.0f) - wp::cross(v, u) / 2;
total[1] += dot(wp::sub(v, u), wp::normalize(u)) + wp::length(wp::max(u, wp::vec3(0.0f)));
return wp::isfinite(total) ? wp::transpose(m) * total + (m * m) * -u + wp::outer(u, v) * u : wp::vec3();
""")
def algebra(u: wp.vec3, v: wp.vec3, m: wp.mat33) -> wp.vec3: ...


@wp.func_native("""
const wp::quat q = wp::transform_get_rotation(pose);
return wp::transform_point(pose, v) +
       wp::quat_to_matrix(q * wp::quat_inverse(turn)) * wp::quat_rotate_inv(turn, v);
""")
def posed(pose: wp.transform, turn: wp.quat, v: wp.vec3) -> wp.vec3: ...


@wp.func_native("return wp::abs(x) + 1.0f;")
def plain(x: float) -> float: ...


@wp.kernel(enable_backward=False)
def use_algebra(u: wp.vec3, v: wp.vec3, m: wp.mat33, out: wp.array[wp.vec3]):
    out[0] = algebra(u, v, m) * plain(-1.0)
    pose, turn = wp.transform(u, wp.quat_rpy(0.3, 0.4, 0.5)), wp.quat_rpy(1.0, -0.2, 0.1)
    out[1] = posed(pose, turn, v)
    turned = wp.quat_to_matrix(pose.q * wp.quat_inverse(turn)) * wp.quat_rotate_inv(turn, v)
    out[2] = wp.transform_point(pose, v) + turned


def test_vectors_matrices_and_lambdas(device):
    u, v, m = np.array([1.0, -2, 3]), np.array([0.5, 4, -1]), random(3, 3)
    out = wp.zeros(3, dtype=wp.vec3)
    wp.launch(use_algebra, 1, [u, v, m, out])
    total = 2 * v - np.cross(v, u) / 2
    total[1] += (v - u) @ u / np.linalg.norm(u) + np.linalg.norm(np.maximum(u, 0))
    found = out.numpy()
    np.testing.assert_allclose(found[0], 2 * (m.T @ total - m @ m @ u + np.outer(u, v) @ u), rtol=1e-5)
    np.testing.assert_allclose(found[1], found[2], rtol=1e-5)


@wp.func_native("return a - b * 2.0f;")
def difference(a: wp.vec2, b: wp.vec2) -> wp.vec2: ...


@wp.func_native(
    "auto bump = [](float &x) { x += 1; }; bump(counts[i]);"
    "*wp::address(table, i, -1) = wp::index(table, i, 0);"
)
def touch(counts: wp.array[float], table: wp.array2d[float], i: int): ...


def test_operators_alone_ask_for_cpp(device):
    @wp.kernel(enable_backward=False)
    def subtract(out: wp.array[wp.vec2]):
        out[0] = difference(wp.vec2(5.0, 7.0), wp.vec2(1.0, 2.0))

    out = wp.zeros(1, dtype=wp.vec2)
    wp.launch(subtract, 1, [out])
    assert out.numpy().tolist() == [[3, 3]]


def test_writes_through_addresses_and_references_are_seen(device):
    @wp.kernel(enable_backward=False)
    def update(counts: wp.array[float], table: wp.array2d[float], seen: wp.array[float]):
        i = wp.tid()
        before = counts[i] + table[i, 2]
        touch(counts, table, i)
        seen[i] = counts[i] + table[i, 2] - before

    values = np.arange(12, dtype=np.float32).reshape(4, 3)
    table, seen = strided(values), wp.zeros(4)
    wp.launch(update, 4, [wp.zeros(4), table, seen])
    assert seen.numpy().tolist() == [-1] * 4
    np.testing.assert_array_equal(table.numpy(), values[:, [0, 1, 0]])


@wp.func_native("""
auto hit = wp::mesh_query_point_sign_parity(mesh, point, 10.0f);
if (!hit.result) return wp::vec4(0.0f);
wp::vec3 closest = wp::mesh_eval_position(mesh, hit.face, hit.u, hit.v);
float sign = wp::mesh_query_inside_parity(mesh, point, wp::vec3(1.0f, 0.3f, 0.2f), 1, 0.1f);
return wp::vec4(closest[0], closest[1], closest[2],
                sign + wp::mesh_query_point_sign_normal(mesh, point, 10.0f).sign + hit.sign);
""")
def probe(mesh: wp.uint64, point: wp.vec3) -> wp.vec4: ...


@pytest.mark.parametrize("mode", ["release", "debug"])
def test_mesh_queries(device, mode):
    @wp.kernel(module="unique", mode=mode)
    def nearest(mesh: wp.uint64, points: wp.array[wp.vec3], scale: wp.array[float], out: wp.array[wp.vec4]):
        out[wp.tid()] = probe(mesh, points[wp.tid()]) + probe(mesh, wp.vec3(99.0))
        scale[wp.tid()] *= 2.0

    corners = wp.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]], dtype=wp.vec3)
    mesh = wp.Mesh(corners, wp.array([0, 2, 1, 0, 1, 3, 0, 3, 2, 1, 2, 3], dtype=int))
    points, out = wp.array([[0.2, 0.3, 0.05], [0.2, -2, 0.3]], dtype=wp.vec3), wp.zeros(2, dtype=wp.vec4)
    wp.launch(nearest, 2, [mesh.id, points, wp.ones(2), out])
    np.testing.assert_allclose(out.numpy(), [[0.2, 0.3, 0, -3], [0.2, 0, 0.3, 3]], atol=1e-6)


@wp.func_native("return wp::mesh_query_point(mesh, point, 10.0f).face;")
def nearest_face(mesh: wp.uint64, point: wp.vec3) -> int: ...


def test_a_query_is_repeated_for_a_gradient(device):
    @wp.kernel
    def weigh(mesh: wp.uint64, weights: wp.array[float], loss: wp.array[float]):
        weight = weights[nearest_face(mesh, wp.vec3(5.0, 0.2, 0.0))]
        loss[0] = weight * weight

    corners = wp.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [4, 0, 0], [5, 0, 0], [4, 1, 0]], dtype=wp.vec3)
    mesh = wp.Mesh(corners, wp.array(np.arange(6), dtype=int))
    weights, loss = wp.array([2.0, 3.0], dtype=float, requires_grad=True), wp.zeros(1, requires_grad=True)
    with wp.Tape() as tape:
        wp.launch(weigh, 1, [mesh.id, weights, loss])
    tape.backward(loss)
    assert weights.grad.numpy().tolist() == [0, 6]
    assert tape.jvp({weights: wp.ones(2)}, [loss])[loss].numpy()[0] == 6


@wp.func_native(
    "auto at = [&](int i) { return t.data(i); };"
    "t.data(wp::tile_coord(1, 0)) = at(1) + wp::tile_extract(t, 2, 1);"
)
def mix(t: wp.tile[float, 3, 2]): ...


def test_tiles(device):
    @wp.kernel(enable_backward=False)
    def change(a: wp.array2d[float]):
        t = wp.tile_load(a, (2, 3), storage="shared")
        mix(wp.tile_transpose(t))
        wp.tile_store(a, t)

    a = wp.array([[1, 2, 3], [10, 20, 30]], dtype=float)
    wp.launch_tiled(change, 1, [a], block_dim=1)
    assert a.numpy().tolist() == [[1, 40, 3], [10, 20, 30]]


def test_what_is_not_offered_is_named(load):
    module = load("""
        @wp.func_native("return wp::tile_matmul_helper(x);")
        def inner(x: int) -> int: ...

        @wp.kernel
        def k(out: wp.array[int]):
            out[0] = inner(1)
    """)
    with pytest.raises(NotImplementedError, match="'inner' uses wp::tile_matmul_helper"):
        module.k.build()
