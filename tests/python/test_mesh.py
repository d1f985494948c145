"""Mesh queries against brute force."""

import numpy as np
import pytest
from meshes import ball, crossings, distances, dot, make_mesh, rounded, soup, urchin, vectors, winding_numbers

import weft as wp

BUILDS = [
    {},
    {"bvh_constructor": "lbvh", "bvh_leaf_size": 1},
    {"bvh_constructor": "median", "bvh_leaf_size": 3},
]


@wp.struct
class Nearness:
    near: wp.MeshQueryPoint
    far: wp.MeshQueryPoint
    at: wp.vec3
    far_at: wp.vec3


@wp.kernel
def find_points(mesh: wp.uint64, probes: wp.array[wp.vec3], limit: float, out: wp.array[Nearness]):
    i = wp.tid()
    near = wp.mesh_query_point_no_sign(mesh, probes[i], limit)
    far = wp.mesh_query_furthest_point_no_sign(mesh, probes[i], 0.0)
    at = wp.mesh_eval_position(mesh, near.face, near.u, near.v)
    out[i] = Nearness(near, far, at, wp.mesh_eval_position(mesh, far.face, far.u, far.v))


@wp.kernel
def find_signs(mesh: wp.uint64, probes: wp.array[wp.vec3], threshold: float, out: wp.array[wp.vec4]):
    i = wp.tid()
    by_rays, face, u, v = float(0), int(0), float(0), float(0)
    wp.mesh_query_point(mesh, probes[i], 1e6, by_rays, face, u, v)
    out[i] = wp.vec4(
        by_rays,
        wp.mesh_query_point_sign_normal(mesh, probes[i], 1e6).sign,
        wp.mesh_query_point_sign_parity(mesh, probes[i], 1e6, 1, 0.0).sign,
        wp.mesh_query_point_sign_winding_number(mesh, probes[i], 1e6, threshold=threshold).sign,
    )


@wp.struct
class Hits:
    first: wp.MeshQueryRay
    any: bool
    count: int
    at: wp.vec3


@wp.kernel
def cast(
    mesh: wp.uint64,
    starts: wp.array[wp.vec3],
    ways: wp.array[wp.vec3],
    limit: float,
    group: int,
    out: wp.array[Hits],
):
    i = wp.tid()
    root = wp.mesh_get_group_root(mesh, group)
    first = wp.mesh_query_ray(mesh, starts[i], ways[i], limit, root)
    out[i] = Hits(
        first,
        wp.mesh_query_ray_anyhit(mesh, starts[i], ways[i], limit, root),
        wp.mesh_query_ray_count_intersections(mesh, starts[i], ways[i], root),
        wp.mesh_eval_position(mesh, first.face, first.u, first.v),
    )


@wp.func
def mark(query: wp.MeshQueryAABB, row: wp.array[int]):
    face = int(0)
    while wp.mesh_query_aabb_next(query, face):
        row[face] += 1


@wp.kernel
def find_overlaps(mesh: wp.uint64, probes: wp.array[wp.vec3], size: float, out: wp.array2d[int]):
    i = wp.tid()
    low, high = probes[i] - wp.vec3(size), probes[i] + wp.vec3(size)
    mark(wp.mesh_query_aabb(mesh, low, high), out[i])
    for face in wp.mesh_query_sphere(mesh, probes[i], size):
        out[i, face] += 10
    for face in wp.bvh_query_aabb(wp.mesh_get_bvh(mesh), low, high):
        out[i, face] += 100


def run(kernel, dtype, mesh, probes, *arguments):
    out = wp.zeros(len(probes), dtype=dtype)
    wp.launch(kernel, len(probes), [mesh.id, vectors(probes), *arguments, out])
    return out.numpy()


def hits(mesh, starts, ways, limit=np.inf, group=-1):
    return run(cast, Hits, mesh, starts, vectors(ways), limit, group)


def signs(mesh, probes, threshold=0.5):
    return run(find_signs, wp.vec4, mesh, probes, threshold)


def check_points(mesh, points, faces, probes, limit=np.inf, tolerance=2e-6):
    found, all_distances = run(find_points, Nearness, mesh, probes, limit), distances(points, faces, probes)
    least, near = all_distances.min(axis=1), found["near"]
    assert np.array_equal(near["result"], least < limit)
    for measured in (
        all_distances[np.arange(len(probes)), near["face"]],
        np.linalg.norm(found["at"] - probes, axis=1),
    ):
        np.testing.assert_allclose(measured[least < limit], least[least < limit], atol=tolerance)
    used = points[faces[np.isfinite(points[faces]).all(axis=(1, 2))].ravel()]
    most = np.linalg.norm(used - probes[:, None], axis=2).max(axis=1)
    np.testing.assert_allclose(np.linalg.norm(found["far_at"] - probes, axis=1), most, rtol=1e-6)


def check_rays(mesh, points, faces, starts, ways, limit=np.inf, group=-1, members=True):
    found = hits(mesh, starts, ways, limit, group)
    t = np.where(members, crossings(points, faces, starts, ways), np.inf)
    is_hit = t.min(axis=1) < limit
    assert is_hit.any()
    assert np.array_equal(found["count"], np.isfinite(t).sum(axis=1))
    assert np.array_equal(found["any"], is_hit)
    assert np.array_equal(found["first"]["result"], is_hit)
    found, t, starts, ways = found[is_hit], t[is_hit], starts[is_hit], ways[is_hit]
    assert np.array_equal(found["first"]["face"], t.argmin(axis=1))
    np.testing.assert_allclose(found["first"]["t"], t.min(axis=1), atol=1e-4)
    np.testing.assert_allclose(found["at"], starts + ways * t.min(axis=1)[:, None], atol=1e-4)
    a, b, c = points[faces[t.argmin(axis=1)]].transpose(1, 0, 2)
    normals = np.cross(b - a, c - a)
    np.testing.assert_allclose(
        dot(found["first"]["normal"], normals), np.linalg.norm(normals, axis=1), rtol=1e-4
    )
    assert np.array_equal(found["first"]["sign"], -np.sign(dot(normals, ways)))


@pytest.mark.parametrize("options", BUILDS)
@pytest.mark.parametrize("count", [1, 5, 200])
def test_soups_before_and_after_they_move(device, count, options):
    rng = np.random.default_rng(count)
    points, faces = soup(rng, count)
    mesh = make_mesh(points, faces, **options)
    probes = rounded(rng.uniform(-1.5, 1.5, (100, 3)))
    for step in mesh.refit, mesh.rebuild, None:
        check_points(mesh, points, faces, probes, limit=0.8)
        ways = rounded(
            points[faces[rng.integers(count, size=100)]].mean(axis=1) - probes + rng.normal(0, 0.1, (100, 3))
        )
        check_rays(mesh, points, faces, probes, ways, limit=1.0)
        points, _ = soup(rng, count)
        if step:
            mesh.points.assign(points.astype(np.float32))
            step()
    mesh.points = vectors(points)
    check_points(mesh, points, faces, probes)


def test_boxes_and_balls(device):
    rng = np.random.default_rng(1)
    points, faces = soup(rng, 150)
    probes = rounded(rng.uniform(-1, 1, (40, 3)))
    mesh, out = make_mesh(points, faces), wp.zeros((40, 150), dtype=int)
    wp.launch(find_overlaps, 40, [mesh.id, vectors(probes), 0.25, out])
    gaps = np.maximum(
        points[faces].min(axis=1) - probes[:, None], probes[:, None] - points[faces].max(axis=1)
    )
    expected = 101 * (gaps <= 0.25).all(axis=2) + 10 * (distances(points, faces, probes) <= 0.25)
    assert np.array_equal(out.numpy(), expected)


def test_groups(device):
    rng = np.random.default_rng(2)
    points, faces = soup(rng, 120, size=0.6)
    groups = rng.choice([0, 3, 70], 120)
    mesh = make_mesh(points, faces, groups=wp.array(groups, dtype=int))
    starts, ways = rounded(rng.normal(0, 0.5, (2, 60, 3)))
    for group in 0, 3, 70:
        check_rays(mesh, points, faces, starts, ways, group=group, members=groups == group)


# ---- Edges and corners


@pytest.mark.parametrize("shift", [0, 300])
def test_rays_at_edges_and_corners_cross_once(device, shift):
    points, faces = ball(3)
    points = rounded(points + shift)
    mesh = make_mesh(points, faces)
    targets = np.concatenate([points, (points[faces[:, 0]] + points[faces[:, 1]]) / 2])
    for offset in [0, 0, 0], [0.31, -0.17, 0.23]:
        starts = np.broadcast_to(rounded(np.add(offset, shift)), targets.shape)
        found = hits(mesh, starts, targets - starts)
        np.testing.assert_allclose(found["first"]["t"], 1, atol=1e-4)
        assert (found["count"] == 1).all()
        assert (found["first"]["sign"] == -1).all()


def test_rays_that_only_touch(device):
    square = make_mesh([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], [[0, 1, 2], [0, 2, 3]])
    starts = [[x, y, 1] for x in (0, 0.5, 1) for y in (0, 0.5, 1)]
    found = hits(square, starts, [[0, 0, -1]] * 9)
    assert (found["first"]["t"] == 1).all()
    assert (found["count"] == 1).all()
    starts = [[0.5, 0.5, 2], [-0.5, -0.5, 2], [1, 0, 2], [-1, 0, 2]]
    assert (hits(make_mesh(*ball(0)), starts, [[0, 0, -1]] * 4)["count"] == 2).all()


@pytest.mark.parametrize("is_welded", [True, False])
def test_signs_around_spikes(device, is_welded):
    rng = np.random.default_rng(4)
    points, faces = urchin(rng)
    edges = (points[faces[:, 0]] + points[faces[:, 1]]) / 2
    near = [
        at + rng.normal(0, size, at.shape)
        for at in (points, points, edges)
        for size in (1e-4, 1e-4, 0.003, 0.1)
    ]
    probes = rounded(np.concatenate([*near, rng.normal(0, 1, (100, 3))]))
    probes = probes[distances(points, faces, probes).min(axis=1) > 2e-6]
    expected = np.where(winding_numbers(points, faces, probes) > 0.5, -1, 1)
    if not is_welded:
        points, faces = points[faces.ravel()], np.arange(faces.size)
    found = signs(make_mesh(points, faces, support_winding_number=is_welded), probes)
    assert np.array_equal(found, np.tile(expected, (4, 1)).T)


@pytest.mark.parametrize(("thickness", "methods"), [(1e-2, [0, 1, 2, 3]), (1e-3, [0, 2]), (1e-4, [0, 2])])
def test_signs_around_a_needle(device, thickness, methods):
    rng = np.random.default_rng(1)
    turn = np.linalg.qr(rng.normal(size=(3, 3)))[0]
    turn *= np.sign(np.linalg.det(turn))
    points, faces = ball(0)
    points, along = rounded(points * [1, thickness, thickness] @ turn), rng.uniform(-1, 1, (2000, 1))
    probes = rounded(np.hstack([along, rng.normal(0, thickness, (2000, 2)) * (1 - abs(along))]) @ turn)
    probes = probes[distances(points, faces, probes).min(axis=1) > 2e-6]
    expected = np.where(winding_numbers(points, faces, probes) > 0.5, -1, 1)
    found = signs(make_mesh(points, faces, support_winding_number=True), probes)
    assert (found[:, methods] == expected[:, None]).all()


def test_signs_on_a_lattice_in_line_with_the_edges(device):
    probes = np.mgrid[-4:5, -4:5, -4:5].reshape(3, -1).T / 4
    heights = np.abs(probes).sum(axis=1) - 1
    found = signs(make_mesh(*ball(0), support_winding_number=True), probes[heights != 0])
    assert np.array_equal(found, np.tile(np.sign(heights[heights != 0]), (4, 1)).T)


def test_winding_numbers_of_an_open_shell_after_a_refit(device):
    rng = np.random.default_rng(5)
    points, faces = ball(3)
    faces = faces[points[faces].mean(axis=1)[:, 2] < 0.4]
    mesh = make_mesh(points, faces, support_winding_number=True)
    points = rounded(points * [1.5, 1, 0.7] + 0.2)
    mesh.points = vectors(points)
    probes = rounded(rng.uniform(-1.5, 1.5, (200, 3)))
    exact = winding_numbers(points, faces, probes)
    for threshold in -0.1, 0.1, 0.3, 0.5, 0.7:
        is_clear = np.abs(exact - threshold) > 0.02
        assert np.array_equal(
            (signs(mesh, probes, threshold)[:, 3] < 0)[is_clear], (exact > threshold)[is_clear]
        )


# ---- Bad geometry


@pytest.mark.parametrize("options", BUILDS)
def test_degenerate_and_nan_triangles(device, options):
    rng = np.random.default_rng(6)
    points, faces = soup(rng, 90)
    a, b, c = points[0::3], points[1::3], points[2::3]
    b[:10] = a[:10]
    b[10:20] = c[10:20] = a[10:20]
    c[20:40] = rounded(a[20:40] + (b[20:40] - a[20:40]) * rng.uniform(-1, 2, (20, 1)))
    c[40:50] = rounded((a[40:50] + b[40:50]) / 2 + rng.normal(0, 1e-4, (10, 3)))
    points[-20::2, 1] = np.nan
    is_valid = np.isfinite(points[faces]).all(axis=(1, 2))
    mesh = make_mesh(points, faces, support_winding_number=True, **options)
    probes, ways = rounded(rng.normal(0, 0.7, (2, 200, 3)))
    check_points(mesh, points, faces[: is_valid.sum()], probes, tolerance=1e-5)
    check_rays(mesh, points, faces, probes, ways)
    exact = winding_numbers(points, faces[40 : is_valid.sum()], probes)
    is_clear = np.abs(exact - 0.1) > 0.03
    assert np.array_equal((signs(mesh, probes, 0.1)[:, 3] < 0)[is_clear], (exact > 0.1)[is_clear])


def test_empty_meshes_and_bad_probes_miss(device):
    empty = make_mesh(np.zeros((0, 3)), np.zeros((0, 3), int), support_winding_number=True)
    bad = [[np.nan, 0, 0], [0, np.inf, 0]]
    for mesh, probes in (empty, [[0, 0, 0]] * 2), (make_mesh(*ball(1)), bad):
        found = run(find_points, Nearness, mesh, probes, np.inf)
        assert not found["near"]["result"].any()
        assert not found["far"]["result"].any()
        assert not signs(mesh, probes).any()
        found = hits(mesh, probes + [[0, 0, 0]] * 3, [[1, 0, 0]] * 2 + bad + [[0, 0, 0]])
        assert not (found["first"]["result"] | found["any"] | found["count"]).any()


@pytest.mark.parametrize("options", BUILDS)
def test_deep_trees(device, options):
    sizes = np.concatenate([np.repeat(1.5 ** np.arange(-30.0, 30.0), 2), np.ones(300)])
    points = rounded(sizes[:, None, None] * [[1, -1, -1], [1, 2, -1], [1, -1, 2]]).reshape(-1, 3)
    mesh = make_mesh(points, np.arange(len(points)), **options)
    found = hits(mesh, [[0, 0, 0]], [[1, 0.01, 0.02]])
    assert found["count"] == len(sizes)
    assert found["first"]["t"] == pytest.approx(sizes[0], rel=1e-5)


def test_bad_arguments(device):
    points, faces = ball(0)
    for index in -1, 6:
        with pytest.raises(IndexError, match=f"triangle 1 has the index {index}, but there are 6 points"):
            make_mesh(points, [0, 1, 2, 3, index, 5])
    indices, mesh = wp.array(faces.ravel(), dtype=int), make_mesh(points, faces)
    for message, make in {
        "`points` to be an array of vec3f": lambda: wp.Mesh(wp.zeros(6, dtype=wp.vec3d), indices),
        "`points` to be contiguous": lambda: wp.Mesh(wp.zeros(12, dtype=wp.vec3)[::2], indices),
        r"\(3 n\) or \(n, 3\).*\(3, 8\)": lambda: wp.Mesh(mesh.points, indices.reshape((3, 8))),
        r"\(3 n\) or \(n, 3\).*\(4": lambda: wp.Mesh(mesh.points, indices[:4]),
        "`velocities`": lambda: wp.Mesh(mesh.points, indices, mesh.points[:5]),
        "`groups`": lambda: wp.Mesh(mesh.points, indices, groups=indices),
        r"`points`.*\(6": lambda: setattr(mesh, "points", mesh.points[:5]),
    }.items():
        with pytest.raises(RuntimeError, match=message):
            make()


# ---- Fields


@wp.func
def last_point(mesh: wp.Mesh):
    return mesh.points[-1]


@wp.kernel
def look_up(mesh: wp.uint64, out: wp.array2d[wp.vec3]):
    i = wp.tid()
    out[i, 0] = wp.mesh_get_point(mesh, i - 1)
    out[i, 1] = wp.mesh_get_velocity(mesh, i - 1)
    out[i, 2] = wp.vec3(float(wp.mesh_get_index(mesh, i - 1)))
    out[i, 3] = wp.mesh_eval_velocity(mesh, i - 1, 0.5, 0.125)
    out[i, 4] = wp.mesh_eval_face_normal(mesh, i - 1)
    out[i, 5] = last_point(wp.mesh_get(mesh))


def test_looking_up_within_and_out_of_range(device):
    points, faces = ball(0)
    mesh = wp.Mesh(vectors(points), wp.array(faces, dtype=wp.vec3i))
    out, expected = wp.zeros((26, 6), dtype=wp.vec3), np.zeros((26, 6, 3))
    expected[:, 2], expected[:, 5] = -1, points[-1]
    expected[1:25, 0], expected[1:25, 2] = points[faces.ravel()], faces.reshape(-1, 1)
    expected[1:9, 4] = points[faces].sum(axis=1) / 3**0.5
    for velocities in None, np.arange(18).reshape(6, 3):
        if velocities is not None:
            mesh.velocities = vectors(velocities)
            expected[1:25, 1], expected[1:9, 3] = (
                velocities[faces.ravel()],
                [0.5, 0.125, 0.375] @ velocities[faces],
            )
        wp.launch(look_up, 26, [mesh.id, out])
        np.testing.assert_allclose(out.numpy(), expected, atol=1e-6)
