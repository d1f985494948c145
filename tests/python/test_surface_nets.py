"""Surface nets, against NumPy, marching cubes and the properties of a manifold."""

import collections

import numpy as np
import pytest
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from surface_checks import assert_closed, assert_gradient_of_points, noise

import weft as wp
from weft.geometry import IsoSurfaceNets


def net(field, *arguments, **options):
    given = field if isinstance(field, wp.array) else wp.array(field)
    points, indices = IsoSurfaceNets.extract(given, *arguments, topology="quad", **options)
    return points.numpy(), indices.numpy().reshape(-1, 4)


def inner_crossings(field):
    """(node, axis, place) of each crossed edge that has four cells, in the order of the quads."""
    for node in np.ndindex(*np.subtract(field.shape, 1)):
        for axis, step in enumerate(np.eye(3, dtype=int)):
            a, b = field[node], field[tuple(node + step)]
            if (a < 0) != (b < 0) and np.all((np.array(node) > 0) | (step > 0)):
                yield node, axis, node + step * a / (a - b)


def test_each_point_is_the_mean_of_the_crossings_of_its_quads(device):
    field = noise(6, 7, 36)
    points, quads = net(field)
    places = np.array([place for _, _, place in inner_crossings(field)])
    assert len(quads) == len(places)
    sums = np.zeros(points.shape)
    np.add.at(sums, quads, places[:, None])
    np.testing.assert_allclose(points, sums / np.bincount(quads.ravel())[:, None], atol=1e-5)


def test_noise_gives_a_closed_manifold(real_device):
    points, quads = net(noise(24, 25, 67))
    assert_closed(points, quads)
    # The corners at a point form one fan: each leads to the corner across its next side.
    here, after = quads.ravel().astype(np.int64), np.roll(quads, -1, axis=1).ravel().astype(np.int64)
    before = np.roll(quads, 1, axis=1).ravel()
    leaving, arriving = np.argsort(here << 32 | after), np.argsort(here << 32 | before)
    fans, _ = connected_components(coo_matrix((np.ones(len(here)), (leaving, arriving))), directed=False)
    assert fans == len(points)


@pytest.mark.parametrize("shape", [(2, 2, 2), (2, 5, 4), (3, 3, 2), (4, 3, 32), (3, 4, 33), (4, 4, 34)])
def test_an_open_net_has_a_quad_in_the_four_cells_of_each_inner_edge(device, shape):
    field = np.random.default_rng(1).normal(size=shape).astype(np.float32)
    points, quads = net(field)
    assert (np.unique(quads) == np.arange(len(points))).all()
    for quad, (node, axis, _) in zip(quads, inner_crossings(field), strict=True):
        backs = [back for back in np.ndindex(2, 2, 2) if not back[axis]]
        assert sorted(np.floor(points[quad]).tolist()) == sorted(np.subtract(node, backs).tolist())
    sides = collections.Counter(zip(quads.ravel(), np.roll(quads, 1, axis=1).ravel(), strict=True))
    assert set(sides.values()) <= {1}


def test_an_ellipsoid_faces_outward_in_its_domain(device):
    x, y, z = np.meshgrid(*(np.linspace(-1, 1, n) for n in (24, 30, 36)), indexing="ij")
    field = wp.array(np.sqrt(x * x + y * y + z * z), float)
    nets = IsoSurfaceNets(24, 30, 36, lower=wp.vec3(1, 0, -3), upper=(3, 4, 3))
    nets.surface(field, 0.8)
    points, triangles = nets.verts.numpy(), nets.indices.numpy().reshape(-1, 3)
    np.testing.assert_allclose(np.linalg.norm((points - [2, 2, 0]) / [1, 2, 3], axis=1), 0.8, atol=4e-3)
    assert np.linalg.det(points[triangles]).sum() / 6 == pytest.approx(4 / 3 * np.pi * 6 * 0.8**3, rel=0.02)
    nets.topology = "quad"
    nets.surface(field, 0.8)
    assert (nets.indices.numpy().reshape(-1, 4)[:, [0, 1, 2, 0, 2, 3]] == triangles.reshape(-1, 6)).all()


def test_a_strided_field_with_nodes_that_are_not_finite(device):
    field = np.round(noise(7, 8, 9))
    field[2, 2:5, 3], field[4, 3, 2:6], field[3, 5, 5] = np.nan, -np.inf, np.inf
    points, quads = net(wp.array(field.T.copy()).transpose())
    assert_closed(points, quads)
    assert np.isfinite(points).all() and (points == net(field)[0]).all()


def test_the_gradient_of_an_open_net(device):
    values = np.random.default_rng(2).normal(size=(4, 4, 3)).astype(np.float32)
    assert_gradient_of_points(lambda field: IsoSurfaceNets.extract(field, upper=(2, 4, 3))[0], values)


def test_empty_results_and_bad_input(device):
    field = wp.ones((3, 3, 3))
    assert [len(each) for each in net(field)] == [0, 0]
    for error, message, call in [
        (TypeError, "float32", lambda: net(wp.zeros((2, 2, 2), wp.float64))),
        (ValueError, "three extents", lambda: net(wp.zeros((2, 2)))),
        (ValueError, "at least 2 nodes", lambda: net(wp.zeros((2, 1, 2)))),
        (ValueError, "NaN", lambda: net(field, np.nan)),
        (ValueError, "'quads'", lambda: IsoSurfaceNets(3, 3, 3, topology="quads")),
    ]:
        with pytest.raises(error, match=message):
            call()
