"""The tests of `wp.geometry` between boxes, segments and triangles, against exact arithmetic."""

import itertools
import pickle
from fractions import Fraction
from typing import Any

import numpy as np
import pytest
from meshes import ball
from scipy.spatial.transform import Rotation

import weft as wp
from weft import geometry

wp.set_module_options({"enable_backward": False})
BOXES, SEGMENT_BOX, TRIANGLE_BOX, SEGMENT_TRIANGLE, TRIANGLES, OF_MESH = range(6)


@wp.kernel
def every_test(points: wp.array2d[Any], ids: wp.array2d[wp.vec3i], tol: wp.float64, hits: wp.array2d[bool]):
    i = wp.tid()
    a, b, c, d, e, f = points[i, 0], points[i, 1], points[i, 2], points[i, 3], points[i, 4], points[i, 5]
    lower, upper = wp.min(d, e), wp.max(d, e)
    hits[BOXES, i] = geometry.intersect_aabb_aabb(wp.min(a, b), wp.max(a, b), lower, upper)
    hits[SEGMENT_BOX, i] = geometry.intersect_seg_aabb(a, b, lower, upper)
    hits[TRIANGLE_BOX, i] = geometry.intersect_tri_aabb(a, b, c, lower, upper)
    hits[SEGMENT_TRIANGLE, i] = geometry.intersect_seg_tri(a, b, d, e, f, tol)
    hits[TRIANGLES, i] = wp.geometry.intersect_tri_tri(a, b, c, d, e, f, tol=tol)
    hits[OF_MESH, i] = geometry.intersect_tri_tri_self(a, b, c, d, e, f, ids[i, 0], ids[i, 1], tol)


def run(points, ids=None, tol=0.0, dtype=wp.vec3):
    """The result of each test for each row of six points."""
    ids = np.broadcast_to(np.arange(6) if ids is None else ids, (len(points), 6)).reshape(-1, 2, 3)
    hits = wp.zeros((6, len(points)), dtype=bool)
    arrays = [wp.array(points, dtype=dtype), wp.array(ids.astype(np.int32), dtype=wp.vec3i)]
    wp.launch(every_test, len(points), [*arrays, tol, hits])
    return hits.numpy()


def clip(polygon, half_spaces):
    """What is left of a convex polygon, in fractions, where each `normal . x <= bound`."""
    polygon = [[Fraction(int(x)) for x in p] for p in polygon]
    for normal, bound in half_spaces:
        excess = [sum(int(n) * x for n, x in zip(normal, p, strict=True)) - int(bound) for p in polygon]
        kept = []
        for i, (q, g) in enumerate(zip(polygon, excess, strict=True)):
            p, h = polygon[i - 1], excess[i - 1]
            if h * g < 0:
                kept.append([(h * y - g * x) / (h - g) for x, y in zip(p, q, strict=True)])
            if g <= 0:
                kept.append(q)
        polygon = kept
    return polygon


def box_sides(p, q):
    return [side for axis in np.eye(3) for n in (axis, -axis) for side in [(n, max(n @ p, n @ q))]]


def triangle_sides(a, b, c):
    normal = np.cross(b - a, c - a)
    walls = [(np.cross(q - p, normal), p) for p, q in ((a, b), (b, c), (c, a))]
    return [(n, n @ p) for n, p in [(normal, a), (-normal, a), *walls]]


def has_area(corners):
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]).any(axis=1)


@pytest.fixture(scope="module")
def lattice():
    """Rows of whole points, which often touch, lie in a plane or coincide, and their results."""
    rng = np.random.default_rng(0)
    points = rng.integers(-2, 3, (1800, 6, 3))
    points[::3, :, 2] = points[::3, :, 0] - points[::3, :, 1]
    points[1::12, :, 1] = 1
    points[2::24, 1] = points[2::24, 0]
    ids = np.tile(np.arange(6), (len(points), 1))
    for row, shared in enumerate(rng.choice(4, len(points), p=[0.5, 0.3, 0.17, 0.03])):
        ids[row, 3 + rng.permutation(3)[:shared]] = rng.permutation(3)[:shared]
    points = np.take_along_axis(points, ids[..., None], axis=1)
    keep = has_area(points[:, 3:])
    expected = []
    for p, numbers in zip(points[keep], ids[keep], strict=True):
        box, triangle = box_sides(p[3], p[4]), triangle_sides(*p[3:])
        boxes = (p[:2].min(0) <= p[3:5].max(0)).all() and (p[3:5].min(0) <= p[:2].max(0)).all()
        common, shared = clip(p[:3], triangle), p[[n for n in numbers[3:] if n < 3]]
        if len(shared) == 2:
            beyond = any(np.cross(shared[1] - shared[0], np.array(x) - shared[0]).any() for x in common)
        else:
            beyond = any(x not in shared.tolist() for x in common) or len(shared) == 3
        found = [boxes, clip(p[:2], box), clip(p[:3], box), clip(p[:2], triangle), common, beyond]
        expected.append([bool(each) for each in found])
    return points[keep], ids[keep], np.array(expected).T


@pytest.mark.parametrize(
    ("dtype", "scale", "shift"),
    [(wp.vec3, 1, 0), (wp.vec3, 2**-20, 0), (wp.vec3, 8, 4096), (wp.vec3d, 1, 1e12)],
)
def test_whole_numbers_give_exact_results(device, lattice, dtype, scale, shift):
    points, ids, expected = lattice
    hits, is_proper = run(points * scale + shift, ids, dtype=dtype), has_area(points[:, :3])
    assert expected.mean(axis=1).min() > 0.1 and expected.mean(axis=1).max() < 0.95
    np.testing.assert_array_equal(hits[:OF_MESH], expected[:OF_MESH])
    np.testing.assert_array_equal(hits[OF_MESH, is_proper], expected[OF_MESH, is_proper])
    swapped = run(np.roll(points, 3, axis=1) * scale + shift, dtype=dtype)
    np.testing.assert_array_equal(swapped[TRIANGLES], expected[TRIANGLES])
    assert not swapped[SEGMENT_TRIANGLE, ~is_proper].any()


def test_points_in_general_position(device):
    points = np.random.default_rng(1).integers(-(2**22), 2**22, (300, 6, 3)).astype(object)
    hits = run(points.astype(float) / 2**22)
    for test, count in ((SEGMENT_TRIANGLE, 2), (TRIANGLES, 3)):
        assert hits[test].tolist() == [bool(clip(p[:count], triangle_sides(*p[3:]))) for p in points]
    for test, count in ((SEGMENT_BOX, 2), (TRIANGLE_BOX, 3)):
        assert hits[test].tolist() == [bool(clip(p[:count], box_sides(p[3], p[4]))) for p in points]


def test_rounding_loses_no_common_corner(device):
    points = np.random.default_rng(2).normal(size=(900, 6, 3)) * 100
    rows = np.arange(len(points))
    points[rows, rows % 2] = points[rows, 3 + rows % 3]
    hits = run(points)
    assert hits[[SEGMENT_TRIANGLE, TRIANGLES]].all()
    assert hits[:SEGMENT_TRIANGLE, rows % 3 < 2].all()


def test_no_segment_slips_through_a_closed_mesh(device):
    points, faces = ball(1)
    points = Rotation.random(random_state=0).apply(points).astype(np.float32)
    targets = np.concatenate([points, (points[faces[:, 0]] + points[faces[:, 1]]) / 2])
    starts = np.random.default_rng(3).uniform(-0.2, 0.2, (6, 1, 3))
    segments = np.stack(np.broadcast_arrays(starts, 2 * targets - starts, starts), axis=2).reshape(
        -1, 1, 3, 3
    )
    rows = np.concatenate(np.broadcast_arrays(segments, points[faces][None]), axis=2)
    assert run(rows.reshape(-1, 6, 3))[SEGMENT_TRIANGLE].reshape(len(segments), -1).any(axis=1).all()


@pytest.mark.parametrize("scale", [1, 300])
def test_a_tilted_plane_does_not_meet_itself(device, scale):
    nodes = np.array(list(itertools.product(range(7), range(7), [0])))
    c = np.arange(49).reshape(7, 7)[:-1, :-1].ravel()
    faces = np.stack([c, c + 7, c + 8, c, c + 8, c + 1], -1).reshape(-1, 3)
    ids = np.array([[*a, *b] for a, b in itertools.combinations(faces, 2)])
    for seed in range(4):
        points = scale * (Rotation.random(random_state=seed).apply(nodes) + 3.3)
        hits = run(points[ids], ids, tol=1e-6)
        assert not hits[OF_MESH].any()
        assert hits[TRIANGLES].tolist() == [len(set(row)) < 6 for row in ids]


def test_the_tolerance_is_a_height_times_twice_an_area(device):
    base = np.array([[0, 0, 0], [4, 0, 0], [0, 2, 0]])
    rows = np.array([[*(base / 2 + (0.5, 0.25, height)), *base] for height in (0, 1 / 64, -1 / 64, 1 / 32)])
    for tol, count in ((0, 1), (1 / 8, 1), (1 / 8 + 1e-12, 3), (1, 4)):
        assert run(rows, tol=tol)[SEGMENT_TRIANGLE].tolist() == [True] * count + [False] * (4 - count)
    assert run(rows, tol=1 / 8 + 1e-12)[TRIANGLES].tolist() == [True, True, True, False]


def test_calls_from_python_with_the_default_tolerance():
    corners = wp.vec3(0, 0, 0), wp.vec3(1, 0, 0), wp.vec3(0, 1, 0)
    for height, meets in ((0.9e-6, True), (1.1e-6, False)):
        lifted = [p + wp.vec3(0, 0, height) for p in corners]
        assert geometry.intersect_seg_tri(*lifted[:2], *corners) is meets
        assert geometry.intersect_tri_tri(*lifted, *corners) is meets
        assert (
            geometry.intersect_tri_tri_self(*lifted, *corners, wp.vec3i(0, 1, 2), wp.vec3i(3, 4, 5)) is meets
        )
        assert pickle.loads(pickle.dumps(geometry.intersect_tri_tri))(*lifted, *corners, 0.0) is False
    with pytest.raises(TypeError, match="intersect_seg_aabb' cannot take"):
        geometry.intersect_seg_aabb(*corners, wp.vec3d())


def test_a_gradient_passes_the_branch_that_a_test_picks(device):
    @wp.kernel(enable_backward=True)
    def pierced(tips: wp.array[wp.vec3], depths: wp.array[float]):
        tip, a, b, c = (
            tips[wp.tid()],
            wp.vec3(-1.0, -1.0, 0.0),
            wp.vec3(3.0, 0.0, 0.0),
            wp.vec3(0.0, 3.0, 0.0),
        )
        if geometry.intersect_seg_tri(wp.vec3(0.0, 0.0, 1.0), tip, a, b, c):
            depths[wp.tid()] = tip.z * tip.z

    tips = wp.array([(0, 0, -2), (9, 9, -2)], dtype=wp.vec3, requires_grad=True)
    depths = wp.zeros(2, requires_grad=True)
    with wp.Tape() as tape:
        wp.launch(pierced, 2, [tips, depths])
    tape.backward(grads={depths: wp.ones(2)})
    assert tips.grad.numpy().tolist() == [[0, 0, -4], [0, 0, 0]]
