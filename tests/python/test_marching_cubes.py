"""Marching cubes, against the crossings that NumPy finds and the properties of a closed surface."""

import pickle

import numpy as np
import pytest
from surface_checks import assert_closed, assert_gradient_of_points, noise

import weft as wp

extract = wp.MarchingCubes.extract_surface_marching_cubes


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
    assert_gradient_of_points(lambda field: extract(field, 0.0, (1, 2, 3), (7, 4, 4))[0], noise(4, 5, 4))


def test_one_class_takes_the_corners_by_either_name_or_position(cpu):
    assert wp.geometry.IsoSurfaceMarchingCubes is wp.MarchingCubes
    lower, upper = (1, 2, 3), wp.vec3(4, 5, 6)
    for cubes in (
        wp.MarchingCubes(2, 2, 2, lower, upper),
        wp.MarchingCubes(2, 2, 2, lower=lower, upper=upper),
        wp.MarchingCubes(2, 2, 2, domain_bounds_lower_corner=lower, domain_bounds_upper_corner=upper),
    ):
        cubes.surface(wp.array([[[-1, 1]] * 2] * 2, float), 0.0)
        assert sorted(cubes.verts.numpy().tolist()) == [[1, 2, 4.5], [1, 5, 4.5], [4, 2, 4.5], [4, 5, 4.5]]
        assert (cubes.domain_bounds_lower_corner, cubes.max_verts) == (lower, 0)
    cubes.domain_bounds_upper_corner = None
    assert cubes.upper is None and pickle.loads(pickle.dumps(cubes)).lower == lower
    with pytest.raises(TypeError, match="`lower` once"):
        wp.MarchingCubes(2, 2, 2, lower, domain_bounds_lower_corner=lower)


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
