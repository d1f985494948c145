"""The adjacency of triangles against a dictionary of edges, and edge flips against SciPy."""

import collections

import numpy as np
import pytest
from meshes import ball
from scipy.spatial import Delaunay
from support import live_bytes, strided

import weft as wp
from weft import geometry

KITE = np.array([[-3, 0], [3, 0], [0, 1], [0, -1]], dtype=np.float32)
KITE_FACES = np.array([[0, 1, 2], [1, 0, 3]])


def triangles(faces):
    return wp.array(np.ascontiguousarray(faces, dtype=np.int32))


def brute_adjacency(faces):
    sides = collections.defaultdict(list)
    for t, face in enumerate(faces.tolist()):
        for j in range(3 if len(set(face)) == 3 else 0):
            sides[frozenset((face[j - 1], face[j - 2]))].append((t, j))
    found = np.full((len(faces), 3, 2), -1)
    for a, b in (pair for pair in sides.values() if len(pair) == 2):
        found[a], found[b] = b, a
    return found[..., 0], found[..., 1]


def check_adjacency(faces, indices=None):
    indices = triangles(faces) if indices is None else indices
    expected = brute_adjacency(faces)
    np.testing.assert_array_equal([each.numpy() for each in geometry.tri_tri_adjacency(indices)], expected)
    alone = geometry.tri_tri_adjacency(indices, min(int(faces.max()) + 1, 2**31 - 1), False)
    np.testing.assert_array_equal(alone.numpy(), expected[0])


def fan(count):
    return np.stack([np.zeros(count, dtype=int), np.arange(1, count + 1), np.arange(2, count + 2)], -1)


@pytest.mark.parametrize("vertex_count", [3, 8, 30, 1000])
def test_adjacency_of_random_triangles(device, vertex_count):
    """They repeat vertices, have either winding, and crowd on edges."""
    faces = np.random.default_rng(vertex_count).integers(0, vertex_count, (200, 3))
    check_adjacency(faces)
    check_adjacency(faces[:9] * (2**31 // vertex_count - 1))


def test_adjacency_of_a_closed_mesh_with_any_strides(device):
    faces = ball(2)[1].astype(np.int32)
    check_adjacency(faces, strided(faces))
    check_adjacency(faces, triangles(faces.T).transpose())


def test_adjacency_of_meshes_that_many_threads_share(real_device):
    rng = np.random.default_rng(0)
    mesh = Delaunay(rng.random((8000, 2))).simplices
    book = np.stack([np.full(9000, 5), np.full(9000, 9), np.arange(10, 9010)], -1)
    check_adjacency(np.concatenate([mesh, fan(9000) + 8000, book, mesh[:50]]))


def test_a_kernel_finds_the_shared_edge(device):
    @wp.kernel(enable_backward=False)
    def look_back(neighbors: wp.array2d[int], edges: wp.array2d[int]):
        t, other = wp.tid()
        edges[t, other] = geometry.find_triangle_neighbor_edge_index(neighbors, t, other)

    edges = wp.zeros((3, 3), dtype=int)
    wp.launch(look_back, edges.shape, [geometry.tri_tri_adjacency(triangles(fan(3)))[0], edges])
    assert edges.numpy().tolist() == [[-1, 1, -1], [2, -1, 1], [-1, 2, -1]]


# ---- Flips


def flip(points, faces, ref_points=None, **options):
    indices = triangles(faces)
    ref_positions = None if ref_points is None else wp.array(ref_points, dtype=wp.vec2)
    count = geometry.delaunay_edge_flip(wp.array(points, dtype=wp.vec2), indices, ref_positions, **options)
    return indices.numpy(), int(count.numpy()[0])


def areas(points, faces):
    a, b = (points[faces[:, j]].astype(float) - points[faces[:, 0]] for j in (1, 2))
    return (a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0]) / 2


def as_set(faces):
    return set(map(frozenset, faces.tolist()))


def stretched(count, seed=0):
    """Points, and triangles that were Delaunay before those were stretched."""
    points = np.random.default_rng(seed).random((count, 2)).astype(np.float32)
    return points * np.float32([8, 1]), Delaunay(points).simplices


def check_delaunay(points, faces):
    found, count = flip(points, faces)
    assert as_set(found) == as_set(Delaunay(points).simplices)
    assert (np.sign(areas(points, found)) == np.sign(areas(points, faces))).all()
    assert count >= len(as_set(found) - as_set(faces)) / 2 > 0
    assert flip(points, found)[1] == 0
    return found


@pytest.mark.parametrize("winding", [1, -1])
def test_flips_give_the_delaunay_mesh(device, winding):
    points, faces = stretched(60)
    check_delaunay(points, faces[:, ::winding])
    angles = np.sort(np.random.default_rng(1).uniform(0, 2 * np.pi, 30))
    check_delaunay(
        np.stack([3 * np.cos(angles), np.sin(angles)], -1).astype(np.float32), fan(28)[:, ::winding]
    )


def test_flips_on_many_threads_give_one_result(real_device):
    points, faces = stretched(20000)
    found = check_delaunay(points, faces)
    np.testing.assert_array_equal(flip(points, faces)[0], found)
    with wp.ScopedDevice("cpu"):
        np.testing.assert_array_equal(flip(points, faces)[0], found)


def test_each_pass_leaves_a_mesh_and_counts_its_flips(device):
    points, faces = stretched(60)
    for _ in range(3):
        found, count = flip(points, faces, max_passes=1)
        assert 2 * count == (found != faces).any(axis=1).sum() > 0
        assert areas(points, found).min() > 0
        assert areas(points, found).sum() == pytest.approx(areas(points, faces).sum(), rel=1e-12)
        faces = found


def test_points_on_a_circle_do_not_flip(device):
    """The terms of their determinants have too many digits for float64."""
    radius = 5 * 13 * 17 * 29 * 37
    x = np.arange(-radius, radius + 1)
    y = np.sqrt(radius**2 - x**2)
    points = np.stack([x, y], -1)[y == y.round()][::-1].astype(np.float32)
    assert len(points) > 400 and flip(points, fan(len(points) - 2))[1] == 0


def test_what_keeps_an_edge(device):
    assert flip(KITE, KITE_FACES, area_epsilon=2.9)[1] == 1
    assert flip(KITE, KITE_FACES, area_epsilon=3)[1] == 0
    assert flip(KITE, KITE_FACES, KITE * [1, -0.5], ref_area_epsilon=1.4)[1] == 1
    assert flip(KITE, KITE_FACES, KITE * [1, -0.5], ref_area_epsilon=1.5)[1] == 0
    assert flip(KITE, KITE_FACES, KITE * [[0], [1], [1], [1]])[1] == 0
    assert flip(KITE * [[1], [1], [np.nan], [1]], KITE_FACES)[1] == 0
    assert flip(KITE, [[0, 1, 2], [0, 1, 3]])[1] == 0
    assert flip(KITE, [*KITE_FACES, KITE_FACES[1]])[1] == 0


def test_flips_write_through_strides(device):
    points, faces = stretched(30)
    padded = triangles(np.repeat(faces, 2, axis=1))
    geometry.delaunay_edge_flip(strided(points, wp.vec2), padded[:, ::2])
    np.testing.assert_array_equal(padded.numpy()[:, ::2], flip(points, faces)[0])
    np.testing.assert_array_equal(padded.numpy()[:, 1::2], faces)


def test_a_graph_follows_its_inputs_and_passes_over_strays(device):
    positions, indices = wp.zeros(30, dtype=wp.vec2), wp.zeros((60, 3), dtype=int)
    with wp.ScopedCapture() as capture:
        count = geometry.delaunay_edge_flip(positions, indices)
        neighbors, _ = geometry.tri_tri_adjacency(indices)
    for seed in range(2):
        points, faces = stretched(30, seed)
        positions.assign(points)
        strays = np.resize([[0, 1, -1], [1000, 2, 1001], [-1, 1, 0]], (60 - len(faces), 3))
        indices.assign(np.concatenate([faces, strays]).astype(np.int32))
        wp.capture_launch(capture.graph)
        expected, flips = flip(points, faces)
        assert count.numpy()[0] == flips
        np.testing.assert_array_equal(indices.numpy(), np.concatenate([expected, strays]))
        np.testing.assert_array_equal(neighbors.numpy()[: len(faces)], brute_adjacency(expected)[0])


def test_a_tape_keeps_the_triangles_that_a_kernel_read(device):
    @wp.kernel
    def add_corners(positions: wp.array[wp.vec2], indices: wp.array2d[int], total: wp.array[float]):
        t, j = wp.tid()
        total[0] += positions[indices[t, j]].x

    positions, indices = wp.array(KITE, dtype=wp.vec2, requires_grad=True), triangles(KITE_FACES)
    total = wp.zeros(1, requires_grad=True)
    with wp.Tape() as tape:
        wp.launch(add_corners, (2, 3), [positions, indices, total])
        assert geometry.delaunay_edge_flip(positions, indices).numpy()[0] == 1
    tape.backward(total)
    assert positions.grad.numpy()[:, 0].tolist() == [2, 2, 1, 1]


def test_no_triangles(device):
    assert [each.shape for each in geometry.tri_tri_adjacency(triangles(np.zeros((0, 3))), 0)] == [(0, 3)] * 2
    assert flip(np.zeros((0, 2)), np.zeros((0, 3)))[1] == 0


def test_bad_input_is_refused_before_any_write(device):
    positions, faces = wp.array(KITE, dtype=wp.vec2), [*KITE_FACES, [1, 4, 2]]
    indices, stray = triangles(KITE_FACES), triangles(faces)
    before = live_bytes()
    for changes, error, message in [
        ({"indices": stray}, ValueError, "triangle 2 has an index that is negative or not below 4"),
        ({"indices": indices.flatten()}, ValueError, r"shape \(n, 3\)"),
        ({"positions": positions.view(float)}, TypeError, "`positions` of vec2f"),
        ({"positions": positions[:0]}, ValueError, "not below 0"),
        ({"positions": indices.reshape((3, 2)).view(wp.vec2)}, ValueError, "shares memory"),
        ({"ref_positions": positions[:3]}, ValueError, "4 `positions`, but 3"),
        ({"max_passes": 0}, ValueError, "max_passes"),
        ({"area_epsilon": -1}, ValueError, "`area_epsilon`"),
        ({"ref_area_epsilon": np.nan}, ValueError, "`ref_area_epsilon`"),
    ]:
        with pytest.raises(error, match=message):
            geometry.delaunay_edge_flip(**{"positions": positions, "indices": indices} | changes)
    with pytest.raises(ValueError, match="triangle 2 has"):
        geometry.tri_tri_adjacency(stray, 4)
    with pytest.raises(ValueError, match="triangle 0 has"):
        geometry.tri_tri_adjacency(triangles([[0, -1, 2]]))
    assert live_bytes() == before
    np.testing.assert_array_equal(indices.numpy(), KITE_FACES)
    np.testing.assert_array_equal(stray.numpy(), faces)
