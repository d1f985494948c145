"""Marching cubes, against the crossings that NumPy finds and the properties of a closed surface."""

import numpy as np
import pytest

import weft as wp

extract = wp.MarchingCubes.extract_surface_marching_cubes


def noise(*shape):
    """Random nodes within a border of high ones."""
    inner = np.random.default_rng(3).normal(size=[n - 2 for n in shape])
    return np.pad(inner, 1, constant_values=1).astype(np.float32)


def surface(field, *arguments):
    points, indices = extract(field if isinstance(field, wp.array) else wp.array(field), *arguments)
    return points.numpy(), indices.numpy().reshape(-1, 3)


def crossings(field, threshold):
    found = []
    for step in np.eye(3, dtype=int):
        a, b = field[tuple(slice(n) for n in field.shape - step)], field[tuple(slice(s, None) for s in step)]
        crossed = (a < threshold) != (b < threshold)
        part = (np.float32(threshold) - a[crossed]) / (b[crossed] - a[crossed])
        found.append(np.argwhere(crossed).astype(np.float32) + part[:, None] * step.astype(np.float32))
    return np.concatenate(found)


def assert_closed(points, faces):
    """Each side of a triangle occurs once in each direction, and each point is used."""
    sides = np.stack([faces, np.roll(faces, 1, axis=1)], axis=2).reshape(-1, 2).astype(np.int64)
    forward, backward = np.sort(sides @ [1 << 32, 1]), np.sort(sides @ [1, 1 << 32])
    assert (forward == backward).all() and (np.diff(forward) > 0).all()
    assert (np.unique(faces) == np.arange(len(points))).all()


def test_noise_with_every_case_gives_a_closed_surface(device):
    field = noise(12, 13, 67)
    cases = sum(
        (field[x:, y:, z:][:11, :12, :66] >= 0) << c
        for c, (x, y, z) in enumerate(wp.MarchingCubes.CUBE_CORNER_OFFSETS)
    )
    points, faces = surface(field)
    assert_closed(points, faces)
    assert len(np.unique(cases)) == 256
    assert 3 * len(faces) == np.diff(wp.MarchingCubes.CASE_TO_TRI_RANGE)[cases].sum()
    assert np.ptp(points[faces], axis=1).max() <= 1


@pytest.mark.parametrize("shape", [(2, 2, 2), (3, 4, 31), (4, 3, 32), (3, 3, 33), (5, 2, 64), (70, 70, 40)])
def test_there_is_one_point_on_each_crossed_edge(device, shape):
    field = np.random.default_rng(1).normal(size=shape).astype(np.float32) + np.float32(2 * (shape[0] > 9))
    points, faces = surface(field, 0.25)
    assert sorted(points.tolist()) == sorted(crossings(field, 0.25).tolist())
    assert len(np.unique(faces)) == len(points) and np.ptp(points[faces], axis=1).max() <= 1


def test_an_ellipsoid_faces_outward_in_its_domain(device):
    x, y, z = np.meshgrid(*(np.linspace(-1, 1, n) for n in (24, 30, 36)), indexing="ij")
    cubes = wp.MarchingCubes(24, 30, 36, 0, 0, None, wp.vec3(1, 0, -3), (3, 4, 3))
    cubes.surface(wp.array(np.sqrt(x * x + y * y + z * z), float), 0.8)
    points, faces = cubes.verts.numpy(), cubes.indices.numpy().reshape(-1, 3)
    np.testing.assert_allclose(np.linalg.norm((points - [2, 2, 0]) / [1, 2, 3], axis=1), 0.8, atol=2e-3)
    assert np.linalg.det(points[faces]).sum() / 6 == pytest.approx(4 / 3 * np.pi * 6 * 0.8**3, rel=0.01)


def test_a_strided_field_gives_the_surface_of_its_copy(device):
    field = noise(35, 6, 9)
    for got, expected in zip(
        surface(wp.array(field).transpose()[::2, ::-1]), surface(field.T[::2, ::-1].copy()), strict=True
    ):
        assert len(got) and (got == expected).all()


def test_nodes_at_the_threshold_or_not_finite_leave_it_closed(device):
    field = np.round(noise(7, 8, 9))
    field[2, 2:5, 3], field[4, 3, 2:6], field[3, 5, 5] = np.nan, -np.inf, np.inf
    points, faces = surface(field)
    assert_closed(points, faces)
    assert np.isfinite(points).all()


def test_the_gradient_is_that_of_the_field_as_it_was(device):
    values = noise(4, 5, 4)
    field = wp.array(values, requires_grad=True)
    with wp.Tape() as tape:
        points, _ = extract(field, 0.0, (1, 2, 3), (7, 4, 4))
        field.fill_(1.0)
    seeds = np.random.default_rng(0).normal(size=(len(points), 3))
    tape.backward(grads={points: wp.array(seeds, wp.vec3)})
    for node in np.ndindex(values.shape):
        step = np.zeros_like(values)
        step[node] = 0.01 * values[node]
        up, down = ((surface(values + s, 0.0, (1, 2, 3), (7, 4, 4))[0] * seeds).sum() for s in (step, -step))
        assert field.grad.numpy()[node] == pytest.approx((up - down) / (2 * step[node]), rel=0.01, abs=0.01)


def test_empty_results_and_bad_input(device):
    for field in np.ones((3, 3, 3), np.float32), noise(5, 5, 5)[2:3]:
        assert [len(each) for each in surface(field)] == [0, 0]
    field = wp.zeros((2, 2, 2))
    for error, message, call in [
        (TypeError, "float32", lambda: extract(wp.zeros((2, 2, 2), wp.float64))),
        (ValueError, "three extents", lambda: extract(wp.zeros((2, 2)))),
        (ValueError, "three extents", lambda: extract(wp.zeros((2, 0, 2)))),
        (ValueError, "NaN", lambda: extract(field, np.nan)),
        (ValueError, "not finite", lambda: extract(field, 0, (0, np.inf, 0))),
        (TypeError, "3", lambda: extract(field, 0, (0, 0))),
        (ValueError, "shape", lambda: wp.MarchingCubes(2, 2, 3).surface(field, 0)),
    ]:
        with pytest.raises(error, match=message):
            call()
    with wp.ScopedCapture(), pytest.raises(RuntimeError, match="cannot be captured"):
        extract(field)
