"""Octrees and marching cubes on lists of cells, against NumPy and the dense marching cubes."""

import numpy as np
import pytest
from surface_checks import assert_closed, assert_gradient_of_points, noise

import weft as wp
from weft.geometry import lipschitz_octree, sparse_marching_cubes, sparse_marching_cubes_from_cells

CORNERS = np.array(wp.MarchingCubes.CUBE_CORNER_OFFSETS)


def sphere(points):
    return np.linalg.norm(points - [0.1, 0, -0.05], axis=-1) - 0.5


def on_arrays(function):
    return lambda points: wp.array(function(points.numpy()), float, device=points.device)


def triangles(surface):
    """The corners of each, in an order that does not depend on the numbering."""
    points, indices = (each.numpy() for each in surface[:2])
    assert (np.unique(indices) == np.arange(len(points))).all()
    found = points[indices].reshape(-1, 9)
    return found[np.argsort(found.astype(float) @ np.random.default_rng(0).normal(size=9))]


def assert_same_surface(got, expected):
    assert len(got[0]) == len(expected[0]) > 0
    ours, theirs = triangles(got), triangles(expected)
    # Rounding can swap neighbours in that order.
    gaps = [np.abs(np.roll(ours, shift, axis=0) - theirs).max(axis=1) for shift in range(-4, 5)]
    assert np.min(gaps, axis=0).max() < 1e-5


def cells_of(field):
    cells = np.argwhere(np.ones(np.subtract(field.shape, 1)))
    return cells, field[tuple((cells[:, None] + CORNERS).T)].T


@pytest.mark.parametrize("depth", [0, 1, 5])
def test_an_octree_keeps_the_cells_whose_centers_are_near(device, depth):
    cells, width = lipschitz_octree(on_arrays(lambda p: 2 * sphere(p)), (-1, -1, -1), 2.0, depth, 0.2, 2.0)
    everywhere = np.argwhere(np.ones([2**depth] * 3))
    near = np.abs(2 * sphere((everywhere + 0.5) * width - 1) - 0.2) <= np.sqrt(3) * width
    assert cells.dtype is wp.vec3i and width == 2 / 2**depth
    assert sorted(cells.numpy().tolist()) == everywhere[near].tolist()


@pytest.mark.parametrize("shape", [(17, 17, 17), (11, 15, 22), (2, 33, 12)])
def test_a_function_gives_the_dense_surface(device, shape):
    lower, upper = (-0.2, -1.2, -0.4), (1, 1.3, 0.9)
    nodes = np.stack(np.meshgrid(*map(np.linspace, lower, upper, shape), indexing="ij"), -1)
    dense = wp.MarchingCubes.extract(wp.array(sphere(nodes), float), 0.1, lower=lower, upper=upper)
    asked = []
    field = on_arrays(lambda points: asked.append(points.copy()) or sphere(points))
    sparse = sparse_marching_cubes(field, *shape, lower=lower, upper=upper, threshold=0.1, return_stats=True)
    assert_same_surface(sparse, dense)
    stats = sparse[2]
    assert stats["field_evaluations"] == sum(map(len, asked))
    assert stats["unique_corners"] == len(np.unique(asked[-1], axis=0)) == len(asked[-1])
    assert (stats["culled_cells"] > 0) == (shape != (17, 17, 17))


@pytest.mark.parametrize("offset", [0.0, 0.3, 1000.7])
def test_a_plane_through_nodes_loses_no_cell_to_rounding(device, offset):
    def plane(points):
        return (points - np.float32(offset + 0.35)).sum(-1) / np.float32(np.sqrt(3))

    cells, _ = lipschitz_octree(on_arrays(plane), (offset,) * 3, 0.7, 4)
    assert set(cells.numpy().sum(1)) == {21, 22, 23, 24}
    assert len(cells) == np.isin(np.indices((16,) * 3).sum(0), [21, 22, 23, 24]).sum()


def test_a_nan_at_a_center_drops_no_cell(device):
    field = on_arrays(lambda points: np.where(points.any(-1), sphere(points), np.nan))
    assert len(lipschitz_octree(field, (-1, -1, -1), 2.0, 2)[0]) > 0


def test_a_thin_grid_costs_what_its_own_cells_do(real_device):
    wall = on_arrays(lambda points: points[:, 0] - 0.5)
    points, _, stats = sparse_marching_cubes(wall, 2, 2, 4097, return_stats=True)
    assert len(points) == 2 * 4097 and stats["field_evaluations"] < 20 * 4097


def test_all_cells_in_any_order_give_the_dense_surface(device):
    field = noise(9, 8, 12)
    cells, values = cells_of(field)
    order = np.random.default_rng(0).permutation(len(cells) + 100) % len(cells)  # some are repeated
    surface = sparse_marching_cubes_from_cells(cells[order] - 3, values[order], (2.5, 3.5, 4.5), 0.5)
    assert_same_surface(
        surface, wp.MarchingCubes.extract(wp.array(field), lower=(1, 2, 3), upper=(5, 5.5, 8.5))
    )


@pytest.mark.parametrize("density", [0.1, 0.5])
def test_scattered_cells_share_the_points_of_their_common_edges(real_device, density):
    cells, values = cells_of(noise(20, 30, 40))
    chosen = np.random.default_rng(1).permutation(len(cells))[: int(density * len(cells))]
    cells, values = cells[chosen], values[chosen]
    points, indices = (each.numpy() for each in sparse_marching_cubes_from_cells(cells, values))
    first, second = np.array(wp.MarchingCubes.EDGE_TO_CORNERS).T
    a, b = values[:, first], values[:, second]
    cell, edge = np.nonzero((a < 0) != (b < 0))
    part = a[cell, edge] / (a[cell, edge] - b[cell, edge])
    places = cells[cell] + CORNERS[first[edge]] + part[:, None] * (CORNERS[second] - CORNERS[first])[edge]
    assert sorted(points.tolist()) == np.unique(places.astype(np.float32), axis=0).tolist()
    cases = (values >= 0) @ (1 << np.arange(8))
    assert len(indices) == np.diff(wp.MarchingCubes.CASE_TO_TRI_RANGE)[cases].sum()
    assert np.ptp(points[indices.reshape(-1, 3)], axis=1).max() <= 1


def test_cells_that_disagree_about_a_node_leave_no_hole(device):
    cells, values = cells_of(noise(6, 6, 6))
    values = np.where(values == 1, 1, np.random.default_rng(0).normal(size=values.shape))
    points, indices = sparse_marching_cubes_from_cells(cells, values)
    assert_closed(points.numpy(), indices.numpy().reshape(-1, 3))


def test_cells_at_the_ends_of_int32_in_strided_arrays(device):
    cells = wp.array([[2**31 - 1, -(2**31)], [0, 0], [5, 5]], wp.int32).transpose()
    values = wp.array(np.where(CORNERS[:, [0, 0]], 3, -1), float).transpose()
    points, _ = sparse_marching_cubes_from_cells(cells, values, (-(2.0**31), 0, 0))
    assert points.numpy()[:, 0].tolist() == [-(2**32)] * 4 + [-0.75] * 4


def test_the_gradient_by_corner_values(device):
    cells, values = cells_of(np.random.default_rng(2).normal(size=(3, 2, 3)).astype(np.float32))

    def points_of(columns):
        return sparse_marching_cubes_from_cells(cells, columns.transpose(), cell_width=2.0)[0]

    assert_gradient_of_points(points_of, values.T.copy())


@wp.kernel
def ball(points: wp.array[wp.vec3], radius: wp.array[float], values: wp.array[float]):
    values[wp.tid()] = wp.length(points[wp.tid()]) - radius[0]


def test_the_gradient_by_a_parameter_of_the_function(device):
    radius = wp.array([0.61], float, requires_grad=True)
    reused = wp.zeros(4000, requires_grad=True)

    def field(points):
        wp.launch(ball, len(points), [points, radius, reused])
        return reused[: len(points)]

    def extract(threshold=0.0):
        return sparse_marching_cubes(
            field, 9, 9, 9, lower=(-1, -1, -1), upper=(1, 1, 1), threshold=threshold
        )[0]

    with wp.Tape() as tape:
        points = extract()
        extract(0.2)  # which overwrites the values
    seeds = points.numpy().copy()
    tape.backward(grads={points: wp.array(seeds, wp.vec3)})
    up, down = ((extract(step).numpy() * seeds).sum() for step in (1e-3, -1e-3))
    assert radius.grad.numpy()[0] == pytest.approx((up - down) / 2e-3, rel=0.01)


def test_empty_results(device):
    field = on_arrays(sphere)
    assert len(lipschitz_octree(field, (5, 5, 5), 1.0, 30)[0]) == 0
    assert len(lipschitz_octree(field, (-1, -1, -1), 2.0, 3, lipschitz_bound=0)[0]) == 0
    for points, indices in (
        sparse_marching_cubes(field, 9, 9, 9, threshold=-10),
        sparse_marching_cubes_from_cells([], []),
        sparse_marching_cubes_from_cells([[0, 0, 0]], np.ones(8)),
    ):
        assert (points.dtype, indices.dtype, len(points), len(indices)) == (wp.vec3, wp.int32, 0, 0)


@wp.func
def of_one_point(point: wp.vec3):
    return point.x


def test_bad_input(device):
    field, cell, values = on_arrays(sphere), [[0, 0, 0]], np.ones((1, 8))
    far_apart = [[-(2**31)] * 3, [2**31 - 1] * 3]
    for error, message, call in [
        (TypeError, "array of points", lambda: sparse_marching_cubes(of_one_point, 3, 3, 3)),
        (TypeError, "array", lambda: sparse_marching_cubes(lambda p: p.numpy(), 3, 3, 3)),
        (TypeError, "float32", lambda: sparse_marching_cubes(lambda p: p, 3, 3, 3)),
        (ValueError, "give 1 float32", lambda: sparse_marching_cubes(lambda p: wp.zeros(2), 3, 3, 3)),
        (ZeroDivisionError, "zero", lambda: sparse_marching_cubes(lambda p: 1 // 0, 3, 3, 3)),
        (ValueError, "at least 2 nodes", lambda: sparse_marching_cubes(field, 3, 1, 3)),
        (ValueError, "at most 2", lambda: sparse_marching_cubes(field, 3, 2**31, 3)),
        (ValueError, "Lipschitz bound", lambda: sparse_marching_cubes(field, 3, 3, 3, lipschitz_bound=-1)),
        (ValueError, "depth", lambda: lipschitz_octree(field, (0, 0, 0), 1.0, 31)),
        (ValueError, "width", lambda: lipschitz_octree(field, (0, 0, 0), 0.0, 3)),
        (ValueError, "origin", lambda: sparse_marching_cubes_from_cells(cell, values, (0, np.nan, 0))),
        (ValueError, "whole numbers", lambda: sparse_marching_cubes_from_cells([[0, 0.5, 0]], values)),
        (ValueError, "whole numbers", lambda: sparse_marching_cubes_from_cells([[0, 2**31, 0]], values)),
        (ValueError, "expected cells", lambda: sparse_marching_cubes_from_cells([[0, 0]], values)),
        (ValueError, "corner values", lambda: sparse_marching_cubes_from_cells(cell * 2, np.ones((8, 2)))),
        (ValueError, "span", lambda: sparse_marching_cubes_from_cells(far_apart, np.ones(16))),
    ]:
        with pytest.raises(error, match=message):
            call()
    with wp.ScopedCapture(), pytest.raises(RuntimeError, match="cannot be captured"):
        sparse_marching_cubes(field, 3, 3, 3)
