"""Sparse and adaptive grids and environments, against brute force, dense grids and the divergence theorem."""

import itertools

import numpy as np
import pytest

import weft as wp
from weft import fem

SHEARED = np.array([[0.5, 0.2, 0.0], [0.0, -0.4, 0.1], [0.1, 0.0, 0.3]])
ROOM = {"max_active_voxels": 40, "max_leaf_nodes": 8, "max_lower_nodes": 8, "max_upper_nodes": 8}


def some_voxels(seed, count=30):
    return np.unique(np.random.default_rng(seed).integers(-2, 2, (count, 3)), axis=0)


def volume_of(voxels, **options):
    options = options if "transform" in options else {"voxel_size": 1.0} | options
    return wp.Volume.allocate_by_voxels(wp.array(voxels, dtype=wp.vec3i), **options)


def ints(numbers):
    return wp.array(numbers, dtype=int)


def ragged_grid(grading=None):
    """Three levels, with holes, and with fine cells inside of coarse ones and beside them."""
    levels = [some_voxels(1, 12) * 3, some_voxels(2, 6), [(0, 0, 0), (-2, 0, 0), (1, 0, 0)]]
    return fem.adaptive_nanogrid_from_hierarchy([volume_of(voxels) for voxels in levels], grading), levels


def boxes_of(geometry):
    """The lowest and the highest corner of each cell."""
    corners = fem.make_polynomial_space(geometry, discontinuous=True).node_positions().numpy()
    return corners[0::8], corners[7::8]


@fem.integrand
def one(s: fem.Sample):
    return 1.0


@fem.integrand
def weighted(s: fem.Sample, v: fem.Field):
    return v(s)


@fem.integrand
def outflow(s: fem.Sample, domain: fem.Domain):
    return wp.dot(domain(s), fem.normal(domain, s)) / 3.0


@fem.integrand
def side_area(s: fem.Sample, domain: fem.Domain):
    return fem.measure(domain, s)


@fem.integrand
def side_gap(s: fem.Sample, domain: fem.Domain):
    """How far the outer cell puts the sample from the inner, and 1 if the normal points away from it."""
    cells, outer = fem.cells(domain), fem.to_outer_cell(domain, s)
    onward = cells(fem.make_free_sample(outer.element_index, fem.Coords(0.5))) - domain(s)
    is_inside = outer.element_index != fem.to_inner_cell(domain, s).element_index
    is_turned = (wp.dot(onward, fem.normal(domain, s)) > 0.0) != is_inside
    return wp.length(cells(outer) - domain(s)) + float(is_turned)


@fem.integrand
def nearest(s: fem.Sample, domain: fem.Domain, x: wp.array[wp.vec3], reach: float, env: int):
    found = fem.lookup(domain, x[s.qp_index], reach, env)
    if found.element_index == fem.NULL_ELEMENT_INDEX:
        return wp.vec2(-1.0)
    return wp.vec2(wp.length(domain(found) - x[s.qp_index]), float(fem.environment_index(domain, found)))


def look_up(geometry, x, reach, env=0):
    found = wp.zeros(len(x), dtype=wp.vec2)
    values = {"x": wp.array(x, dtype=wp.vec3), "reach": reach, "env": env}
    fem.interpolate(nearest, dest=found, at=fem.Cells(geometry), dim=len(x), values=values)
    return found.numpy().T


def check_sides(geometry, volume):
    assert fem.integrate(one, fem.Cells(geometry)) == pytest.approx(volume, rel=1e-5)
    assert fem.integrate(outflow, fem.BoundarySides(geometry)) == pytest.approx(volume, rel=1e-5)
    assert fem.integrate(side_gap, quadrature=fem.RegularQuadrature(fem.Sides(geometry), 2)) < 1e-3


def check_nodes(space, own_space):
    """Cells share a node if and only if they have one at the same place."""
    nodes, points = space.topology.element_node_indices().numpy().ravel(), own_space.node_positions().numpy()
    nodes, points = nodes[nodes >= 0], points[nodes >= 0]
    np.testing.assert_allclose(space.node_positions().numpy()[nodes], points, atol=1e-5)
    assert len(np.unique(nodes)) == len(np.unique(points.astype(float).round(3) + 0.0, axis=0))
    return len(np.unique(nodes))


def test_a_sheared_sparse_grid_has_closed_sides_and_shared_nodes(device):
    voxels = some_voxels(0)
    geometry = fem.Nanogrid(volume_of(voxels, transform=SHEARED, translation=(1, 2, 3)))
    check_sides(geometry, len(voxels) * abs(np.linalg.det(SHEARED)))
    centres = fem.make_polynomial_space(geometry, degree=0).node_positions().numpy()
    np.testing.assert_allclose(
        centres, geometry.cell_grid.get_voxels().numpy() @ SHEARED.T + (1, 2, 3), atol=1e-6
    )
    for options in ({"degree": 2}, {"degree": 2, "element_basis": fem.ElementBasis.BSPLINE}):
        spaces = [fem.make_polynomial_space(geometry, discontinuous=d, **options) for d in (False, True)]
        assert check_nodes(*spaces) == spaces[0].node_count()

    x = np.random.default_rng(0).uniform(-1.5, 1.5, (20, 3))
    cloud = (voxels[:, None] + np.indices((15,) * 3).reshape(3, -1).T / 14 - 0.5).reshape(-1, 3) @ SHEARED.T
    distances = np.array([np.linalg.norm(cloud - point, axis=1).min() for point in x])
    errors = distances - look_up(geometry, np.add(x, (1, 2, 3)), 10.0)[0]
    assert errors.min() > -1e-5 and errors.max() < 0.03


def test_an_adaptive_grid_covers_the_cells_of_all_levels_once(device):
    geometry, levels = ragged_grid()
    covered = {
        tuple(np.multiply(voxel, 2**level) + within)
        for level, voxels in enumerate(levels)
        for voxel in voxels
        for within in np.ndindex((2**level,) * 3)
    }
    check_sides(geometry, len(covered))
    steps = np.vstack([np.eye(3, dtype=int), -np.eye(3, dtype=int)])
    exposed = sum(tuple(voxel + step) not in covered for voxel in covered for step in steps)
    assert fem.integrate(one, fem.BoundarySides(geometry)) == exposed

    low, high = boxes_of(geometry)
    areas = wp.zeros(geometry.side_count())
    fem.interpolate(side_area, dest=areas, at=fem.Sides(geometry))
    incidence = geometry.side_facet_incidence()
    sums = np.add.reduceat(
        areas.numpy()[incidence.facet_side_indices.numpy()], incidence.facet_side_offsets.numpy()[:-1]
    )
    np.testing.assert_array_equal(sums, np.repeat((high - low)[:, 0] ** 2, 6))

    x = np.random.default_rng(1).uniform(-10, 10, (200, 1, 3))
    distances = np.linalg.norm(x - x.clip(low, high), axis=2).min(axis=1)
    for reach in (1.5, np.inf):
        expected = np.where(distances <= reach, distances, -1)
        np.testing.assert_allclose(look_up(geometry, x[:, 0], reach)[0], expected, atol=1e-5)
    assert look_up(geometry, [(np.nan, 0, 0), (1e30, 0, 0)], np.inf)[0].tolist() == [-1, -1]


@pytest.mark.parametrize("grading, axes, ratio", [(None, 1, 4), ("face", 1, 2), ("vertex", 3, 2)])
def test_grading_bounds_the_ratio_of_neighbours(device, grading, axes, ratio):
    low, high = boxes_of(ragged_grid(grading)[0])
    overlaps = np.minimum(high[:, None], high) - np.maximum(low[:, None], low)
    touches = (overlaps >= 0).all(axis=2) & ((overlaps == 0).sum(axis=2) <= axes)
    sizes = (high - low)[:, 0]
    assert (sizes[:, None] / sizes)[touches].max() == ratio


@wp.func
def ramp(x: wp.vec3):
    return 0.5 * x[0]


def test_a_field_carves_and_refines(device):
    coarse = volume_of([(i, 0, 0) for i in range(-1, 3)])
    field = fem.ImplicitField(fem.Cells(fem.Nanogrid(coarse)), ramp)
    low, high = boxes_of(fem.adaptive_nanogrid_from_field(coarse, 3, field))
    spans = sorted(set(zip(low[:, 0].tolist(), high[:, 0].tolist(), strict=True)))
    assert spans == [(0, 0.25), (0.25, 0.5), (0.5, 0.75), (0.75, 1), (1, 1.5), (1.5, 2.5)]
    assert (high - low).prod(axis=1).sum() == 2.5


@pytest.mark.parametrize(
    "voxels, levels, message",
    [
        ([(1, 0, 0)], [1], "multiple"),
        ([(0, 0, 0), (1, 1, 1)], [1, 0], "overlaps"),
        ([(0, 0, 0)], [2], "level"),
    ],
)
def test_bad_adaptive_cells_are_refused(device, voxels, levels, message):
    with pytest.raises(ValueError, match=message):
        fem.AdaptiveNanogrid(volume_of(voxels), wp.array(levels, dtype=wp.uint8), 2)


def test_empty_grids_work(device):
    nothing = volume_of(np.zeros((0, 3), int))
    for geometry in (fem.Nanogrid(nothing), fem.adaptive_nanogrid_from_hierarchy([nothing] * 2, "face")):
        assert fem.integrate(one, fem.Cells(geometry)) == geometry.side_count() == 0
        assert fem.make_polynomial_space(geometry, degree=2).node_count() == 0


def test_a_graph_rebuilds_a_grid_and_its_spaces(device):
    points, mask = wp.zeros(30, dtype=wp.vec3i), wp.ones(30, dtype=int)
    geometry = fem.Nanogrid(wp.Volume.allocate_by_voxels(points, 1.0, **ROOM), rebuildable=True)
    spaces = [fem.make_polynomial_space(geometry, degree=2, discontinuous=d) for d in (False, True)]
    rule, volume = fem.RegularQuadrature(fem.Cells(geometry), 0), wp.zeros(1)
    with wp.ScopedCapture() as capture:
        geometry.rebuild(points, point_mask=mask)
        fem.integrate(one, quadrature=rule, output=volume)
        with pytest.raises(RuntimeError, match="cannot count the sides"):
            geometry.side_count()
    for seed in (3, 4):
        voxels = some_voxels(seed, 10 * seed - 10)
        points.assign(np.resize(voxels, (30, 3)))
        wp.capture_launch(capture.graph)
        assert volume.numpy()[0] == len(voxels)
        check_sides(geometry, len(voxels))
        assert check_nodes(*spaces) > geometry.edge_grid.get_active_stats().voxel_count >= 3 * len(voxels)

    stale = fem.make_test(spaces[0])
    geometry.rebuild(points)
    with pytest.raises(ValueError, match="has been rebuilt"):
        fem.integrate(weighted, fields={"v": stale})
    with pytest.raises(RuntimeError, match="more room"):
        geometry.rebuild(wp.array(list(np.ndindex(4, 4, 4)), dtype=wp.vec3i))
        geometry.check_capacity()


def two_cubes(kind):
    """Two by two by two cells from -0.5 to 1.5, in the environments 0 and 2 of three."""
    voxels, envs = np.array(list(np.ndindex(2, 2, 2)) * 2), ints([0] * 8 + [2] * 8)
    if kind == "sparse":
        return fem.Nanogrid.from_environment_voxels(wp.array(voxels, dtype=wp.vec3), envs, 3)
    if kind == "adaptive":
        levels = wp.zeros(16, dtype=wp.uint8)
        return fem.AdaptiveNanogrid.from_environment_voxels(
            wp.array(voxels, dtype=wp.vec3i), levels, envs, 3, 2
        )
    if kind == "grid":
        return fem.Grid3D((2, 2, 2), (-0.5,) * 3, (1.5,) * 3, env_count=3)
    cells, x = fem.utils.grid_to_hexes(2, 2, 2), list(itertools.product((-0.5, 0.5, 1.5), repeat=3))
    cells, x = ints(np.vstack([cells, cells + 27])), wp.array(x * 2, dtype=wp.vec3)
    return fem.Hexmesh(cells, x, build_bvh=True, cell_env=envs, env_count=3)


@fem.integrand
def ambiguous(s: fem.Sample, domain: fem.Domain):
    return domain(fem.lookup(domain, domain(s)))[0]


@pytest.mark.parametrize("kind", ["sparse", "adaptive", "grid", "mesh"])
def test_environments_lie_in_one_place_and_share_nothing(device, kind):
    geometry, present = two_cubes(kind), [1, kind == "grid", 1]
    check_sides(geometry, 8 * sum(present))
    for env, is_there in enumerate([*present, False]):
        found = look_up(geometry, [(0.2, 0.7, 1.0), (2.5, 0, 0)], 5.0, env)
        np.testing.assert_allclose(found, [(0, 1), (env, env)] if is_there else -1, atol=1e-6)
    space = fem.make_polynomial_space(geometry)
    partition = fem.make_space_partition(space.topology, environment_first=True)
    assert np.diff(partition.env_offsets.numpy()).tolist() == [27 * n for n in present]
    with pytest.raises(wp.WarpCodegenError, match="needs an env_index"):
        fem.integrate(ambiguous, fem.Cells(geometry))


def test_environments_that_touch_are_refused(device):
    points, envs = wp.zeros(2, dtype=wp.vec3i), ints([0, 1])
    with pytest.raises(ValueError, match="same voxel"):
        fem.Nanogrid.from_environment_voxels(points, envs, 2, [(0, 0, 0)] * 2)
    with pytest.raises(ValueError, match="has the environment 1"):
        fem.Nanogrid.from_environment_voxels(points, envs, 1)
    with pytest.raises(ValueError, match="another environment"):
        fem.make_polynomial_space(
            fem.Nanogrid.from_environment_voxels(points, envs, 2, [(0, 0, 0), (1, 1, 1)])
        )
    x = wp.array([(0, 0), (0, 1), (1, 0), (1, 1)], dtype=wp.vec2)
    with pytest.raises(ValueError, match="another environment"):
        fem.Trimesh2D(ints(fem.utils.grid_to_tris(1, 1)), x, cell_env=envs, env_count=2)


def test_a_partition_tells_when_it_overflows(device):
    geometry, mask = fem.Grid2D((2, 2)), ints([1, 0, 0, 0])
    cells = fem.ExplicitGeometryPartition(geometry, mask, max_cell_count=2, max_side_count=0)
    topology = fem.make_polynomial_space(geometry).topology
    nodes = fem.make_space_partition(topology, cells, with_halo=False, max_node_count=6)
    assert nodes.space_node_indices().numpy().tolist() == [0, 1, 3, 4, 2, 5]
    nodes.check_capacity()
    with wp.ScopedCapture() as capture:
        cells.rebuild(mask)
        nodes.rebuild()
    for chosen, message in (([1, 0, 0, 1], "max_node_count of 7"), ([1, 1, 1, 0], "max_cell_count of 3")):
        mask.assign(chosen)
        wp.capture_launch(capture.graph)
        with pytest.raises(RuntimeError, match=message):
            nodes.check_capacity()
    if device.is_cpu:
        cells.rebuild(mask)
        with pytest.raises(RuntimeError, match="max_cell_count of 3"):
            fem.integrate(one, fem.Cells(cells))


def test_a_restriction_lists_the_elements_of_each_node(device):
    geometry = fem.Grid2D((2, 1), env_count=2)
    topology = fem.make_polynomial_space(geometry).topology
    domain = fem.Subdomain(fem.Cells(geometry), element_indices=ints([3, 2]))
    lists = fem.make_space_restriction(domain=domain, space_topology=topology).node_arg_value(device)
    assert lists.dof_partition_indices.numpy().tolist() == [6, 7, 8, 9, 10, 11, -1, -1]
    cells = np.array([3, 2])[lists.dof_element_indices.numpy()]
    nodes = topology.element_node_indices().numpy()[cells, lists.dof_indices_in_element.numpy()]
    np.testing.assert_array_equal(nodes, np.repeat(range(12), np.diff(lists.dof_element_offsets.numpy())))
