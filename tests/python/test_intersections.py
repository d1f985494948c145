"""Closest points of segments and intersections of triangles, against brute force and exact arithmetic."""

import itertools

import numpy as np
import pytest

import weft as wp


@wp.kernel
def closest(ends: wp.array2d[wp.vec3], out: wp.array[wp.vec3]):
    i = wp.tid()
    out[i] = wp.closest_point_edge_edge(ends[i, 0], ends[i, 1], ends[i, 2], ends[i, 3], 0.0)


@wp.kernel
def intersect(c: wp.array2d[wp.vec3], out: wp.array[int]):
    i = wp.tid()
    out[i] = wp.intersect_tri_tri(c[i, 0], c[i, 1], c[i, 2], c[i, 3], c[i, 4], c[i, 5])


def best_weights(ends):
    """s, t and the distance, from the crossing of the lines and from each end against the other segment."""
    p, q, u, v = np.moveaxis(ends.astype(float), 1, 0)
    a, b = q - p, v - u

    def along(point, start, side):
        return ((point - start) * side).sum(1) / np.maximum((side * side).sum(1), 1e-300)

    inner = (np.linalg.pinv(np.stack([a, -b], axis=2)) @ (u - p)[..., None])[..., 0].T
    zero = np.zeros(len(p))
    pairs = [
        inner,
        (zero, along(p, u, b)),
        (zero + 1, along(q, u, b)),
        (along(u, p, a), zero),
        (along(v, p, a), zero + 1),
    ]
    s, t = np.clip(pairs, 0, 1).transpose(1, 0, 2)
    gaps = np.linalg.norm(p + s[..., None] * a - u - t[..., None] * b, axis=2)
    return np.stack([s, t, gaps], axis=2)[gaps.argmin(0), np.arange(len(p))]


def run_closest(ends, seeds=None):
    x, out = wp.array(ends, wp.vec3, requires_grad=True), wp.zeros(len(ends), wp.vec3, requires_grad=True)
    with wp.Tape() as tape:
        wp.launch(closest, len(ends), [x, out])
    if seeds is not None:
        tape.backward(grads={out: wp.full(len(ends), seeds, wp.vec3)})
    return out.numpy(), x.grad.numpy()


def test_closest_points_of_any_segments(device):
    rng = np.random.default_rng(0)
    ends = np.concatenate([rng.normal(size=(2000, 4, 3)), rng.integers(-1, 2, (1000, 4, 3))]).astype(
        np.float32
    )
    tilt = 10 ** rng.uniform(-8, -1, (1000, 1)) * rng.normal(size=(1000, 3))
    ends[:1000, 3] = ends[:1000, 2] + ends[:1000, 1] - ends[:1000, 0] + tilt
    got, gradient = run_closest(ends, (0, 0, 1))
    np.testing.assert_allclose(got[:, 2], best_weights(ends)[:, 2], atol=3e-6)
    s, t = got[:, :1], got[:, 1:2]
    gap = (1 - s) * ends[:, 0] + s * ends[:, 1] - (1 - t) * ends[:, 2] - t * ends[:, 3]
    np.testing.assert_allclose(np.linalg.norm(gap, axis=1), got[:, 2], atol=3e-6)
    assert got[:, :2].min() == 0 and got[:, :2].max() == 1
    assert np.abs(gradient).max() <= 1.00001


def test_gradients_of_weights_and_distance(device):
    rng = np.random.default_rng(1)
    ends, direction, seeds = (
        rng.normal(size=(300, 4, 3)).astype(np.float32),
        rng.normal(size=(300, 4, 3)),
        (0.5, -2, 1),
    )
    change = (best_weights(ends + 1e-7 * direction) - best_weights(ends - 1e-7 * direction)) @ seeds / 2e-7
    np.testing.assert_allclose(
        (run_closest(ends, seeds)[1] * direction).sum((1, 2)), change, rtol=1e-3, atol=1e-3
    )


def hulls_meet(corners):
    """Whether 0 is in the hull of the differences of corners: in a simplex of up to four, by Caratheodory."""
    differences = (corners[:, :3, None] - corners[:, None, 3:]).reshape(-1, 9, 3)
    lifted, meet = np.concatenate([differences, np.ones((len(corners), 9, 1))], axis=2), False
    for size in range(1, 5):
        rows = lifted[:, list(itertools.combinations(range(9), size))]
        gram = rows @ rows.swapaxes(2, 3)
        is_simplex = np.linalg.det(gram) > 0.5  # of whole numbers
        weights = np.linalg.solve(np.where(is_simplex[..., None, None], gram, np.eye(size)), rows[..., 3:])
        miss = np.abs((weights * rows).sum(2) - [0, 0, 0, 1]).max(2)
        meet |= (is_simplex & (miss < 1e-7) & (weights.min((2, 3)) > -1e-7)).any(1)
    return meet


@pytest.mark.parametrize("kind", ["any", "coplanar", "no area"])
def test_triangles_of_whole_numbers_meet_exactly_when_they_should(device, kind):
    corners = np.random.default_rng(2).integers(-2, 3, (500, 6, 3))
    if kind != "any":
        corners[..., 2] = corners[..., 0] - corners[..., 1]
    if kind == "no area":
        corners[:, 2], corners[::2, 5], corners[::6, 3:] = corners[:, 1], corners[::2, 3], corners[::6, 3:4]
    out, expected = wp.zeros(len(corners), int), hulls_meet(corners)
    wp.launch(intersect, len(corners), [wp.array(corners, wp.vec3), out])
    assert out.list() == expected.tolist() and 0.1 < expected.mean() < 0.9


def test_a_shared_corner_always_meets_and_nan_never(device):
    corners = np.random.default_rng(3).normal(size=(999, 6, 3)) + 100
    corners[:, 4] = corners[:, 2]
    corners[range(6), range(6), 1] = np.nan
    out = wp.zeros(len(corners), int)
    wp.launch(intersect, len(corners), [wp.array(corners, wp.vec3), out])
    assert out.list() == [0] * 6 + [1] * 993


def test_both_work_in_python_and_in_float64():
    x, y, z = wp.vec3d(1, 0, 0), wp.vec3d(0, 1, 0), wp.vec3d(0, 0, 1e-30)
    assert list(wp.closest_point_edge_edge(-x, x, z - y, z + y, wp.float64(0))) == [0.5, 0.5, 1e-30]
    assert wp.intersect_tri_tri(-x, x, y, z - y, z + y, -z) == 1
    assert wp.intersect_tri_tri(-x, x, y, z - y, z + y, z + x) == 0
