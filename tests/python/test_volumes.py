"""Building volumes, and reading and writing them in kernels, against NumPy."""

from typing import Any

import nanovdb
import numpy as np
import pytest

import weft as wp


@wp.kernel
def sample(
    volume: wp.uint64, points: wp.array[wp.vec3], mode: int, out: wp.array[Any], slopes: wp.array[Any]
):
    i = wp.tid()
    slope = slopes.dtype()
    out[i] = wp.volume_sample_grad(
        volume, wp.volume_world_to_index(volume, points[i]), mode, slope, dtype=out.dtype
    )
    slopes[i] = slope


@wp.kernel
def sample_data(volume: wp.uint64, points: wp.array[wp.vec3], data: wp.array[float], out: wp.array[float]):
    i = wp.tid()
    out[i] = wp.volume_sample_index(volume, points[i], wp.Volume.LINEAR, data, data[0])


@wp.kernel
def find(volume: wp.uint64, voxels: wp.array[wp.vec3i], out: wp.array[wp.vec2i]):
    v = voxels[wp.tid()]
    out[wp.tid()] = wp.vec2i(wp.volume_lookup_index(volume, v.x, v.y, v.z), wp.volume_voxel_count(volume))


@wp.kernel
def store(volume: wp.uint64, voxels: wp.array[wp.vec3i], values: wp.array[float]):
    v = voxels[wp.tid()]
    wp.volume_store_f(volume, v.x, v.y, v.z, values[wp.tid()])


def triples(values, dtype=wp.vec3i, **options):
    return wp.array(np.reshape(values, (-1, 3)), dtype=dtype, **options)


def indices_of(volume, voxels):
    """Also checks the count that kernels see."""
    out = wp.zeros(len(voxels), dtype=wp.vec2i)
    wp.launch(find, len(voxels), [volume.id, triples(voxels), out])
    assert (out.numpy()[:, 1] == volume.get_active_stats().voxel_count).all()
    return out.numpy()[:, 0]


def in_tree_order(voxels):
    voxels = np.unique(voxels, axis=0)
    return voxels[np.lexsort([voxels[:, axis] >> shift for shift in (0, 3, 7, 12) for axis in (2, 1, 0)])]


def node_counts(voxels):
    return tuple(len(np.unique(voxels >> shift, axis=0)) for shift in (0, 3, 7, 12))


def scattered(rng, count):
    """Clusters on the borders of all levels, and at the ends of int32."""
    centers = np.array([[0, 0, 0], [4096, 128, 9], [-130, 777, 99], [2**31 - 13, -(2**31) + 12, 40]])
    return (centers[rng.integers(0, 4, count)] + rng.integers(-12, 13, (count, 3))).astype(np.int32)


def trilinear(dense, background, points):
    def at(voxels):
        inside = ((voxels >= 0) & (voxels < dense.shape[:3])).all(axis=1)
        values = np.full((len(voxels), *dense.shape[3:]), background, float)
        values[inside] = dense[tuple(voxels[inside].T)]
        return values

    low = np.floor(points).astype(int)
    corners = np.indices((2, 2, 2)).reshape(3, -1).T
    return sum((at(low + c).T * np.prod(1 - abs(low + c - points), axis=1)).T for c in corners)


def slopes_of(function, points, step=1e-4):
    return np.stack([function(points + d) - function(points - d) for d in np.eye(3) * step], -1) / (2 * step)


def inside_cells(rng, count, low, high):
    return rng.integers(low, high, (count, 3)) + rng.integers(1, 64, (count, 3)) / 64


def run_sample(volume, points, mode=wp.Volume.LINEAR, slope=wp.vec3):
    out, slopes = (wp.zeros(len(points), dtype=t, requires_grad=True) for t in (volume.dtype, slope))
    wp.launch(sample, len(points), [wp.uint64(volume.id), points, mode, out, slopes])
    return out, slopes


# ---- Building


def test_voxels_are_numbered_in_the_order_of_the_tree(device):
    rng = np.random.default_rng(1)
    points, mask = scattered(rng, 3000), rng.integers(0, 3, 3000)
    volume = wp.Volume.allocate_by_voxels(triples(points), 1.0, point_mask=wp.array(mask, dtype=int))
    voxels = in_tree_order(points[mask != 0])
    np.testing.assert_array_equal(volume.get_voxels().numpy(), voxels)
    assert volume.get_active_stats() == node_counts(voxels) and volume.is_index and volume.dtype is None
    assert volume.get_bounds() == (tuple(voxels.min(axis=0)), tuple(voxels.max(axis=0)))
    numbers = {tuple(v): i for i, v in enumerate(voxels)}
    asked = np.concatenate([points, scattered(rng, 500), [[9999, 0, 0], [0, 200, 0]]])
    for same in (volume, wp.Volume(volume.array())):
        assert indices_of(same, asked).tolist() == [numbers.get(tuple(v), -1) for v in asked]


@pytest.mark.parametrize("background", [None, 2.5])
def test_tiles_number_all_their_voxels(device, background):
    points = np.random.default_rng(2).integers(-20, 20, (12, 3)) * (1, 9, 1)
    volume = wp.Volume.allocate_by_tiles(wp.array(points, dtype=int), 1.0, background)
    tiles = in_tree_order(points & ~7)
    np.testing.assert_array_equal(volume.get_tiles().numpy(), tiles)
    voxels = (tiles[:, None] + np.indices((8, 8, 8)).reshape(3, -1).T).reshape(-1, 3)
    np.testing.assert_array_equal(volume.get_voxels().numpy(), voxels)
    assert indices_of(volume, [*voxels, (500, 0, 0)]).tolist() == [*range(len(voxels)), -1]


def test_a_large_build_matches_numpy(device):
    rng = np.random.default_rng(3)
    count = 60_000
    points = rng.integers(0, 300, (count, 3)) + rng.integers(-9, 9, (count, 1)) * (0, 0, 4096)
    volume = wp.Volume.allocate_by_voxels(triples(points), 1.0)
    np.testing.assert_array_equal(volume.get_voxels().numpy(), in_tree_order(points))


def test_world_points_go_to_their_nearest_voxel_and_bad_ones_nowhere(device):
    rng = np.random.default_rng(4)
    matrix, shift = np.array([[0, -0.5, 0], [0.25, 0, 0.1], [0, 0, 2]]), (1, 2, 3)
    voxels = rng.integers(0, 40, (200, 3))
    points = [*((voxels + rng.uniform(-0.4, 0.4, (200, 3))) @ matrix.T + shift), (np.nan, 0, 0), (0, 1e30, 0)]
    status = wp.zeros(1, dtype=wp.uint32)
    volume = wp.Volume.allocate_by_voxels(
        triples(points, wp.vec3), None, shift, transform=matrix, status=status
    )
    np.testing.assert_array_equal(volume.get_voxels().numpy(), in_tree_order(voxels))
    assert status.numpy()[0] == wp.Volume.REBUILD_INVALID_INPUT


def test_an_empty_volume_is_all_background(device):
    volume = wp.Volume.allocate_by_tiles(wp.zeros(0, dtype=wp.vec3i), 1.0, 4.0)
    assert volume.get_bounds() is None and volume.numpy().size == volume.get_tiles().size == 0
    assert (wp.Volume(volume.array()).numpy((-1, -1, -1), (1, 1, 1)) == 4).all()


def test_a_box_is_rounded_out_to_tiles(device):
    volume = wp.Volume.allocate(
        (0.7, 1, 1), (4.8, 1, 1), (0.5, 1, 1), 0, (1, 1, 1), points_in_world_space=True
    )
    assert (
        volume.get_tiles().numpy().tolist() == [[-8, 0, 0], [0, 0, 0], [8, 0, 0]] and volume.dtype is wp.int32
    )


@pytest.mark.parametrize(
    "background", [wp.int64(1 << 40), wp.vec4d(1, 2, 3, 4), wp.vec3ub(1, 2, 3), wp.float16(2)], ids=repr
)
def test_numpy_there_and_back(device, background, tmp_path):
    inner = np.shape(background) if hasattr(background, "__len__") else ()
    values = np.random.default_rng(5).integers(0, 200, (9, 3, 17, *inner))
    wp.Volume.load_from_numpy(values, bg_value=background).save_to_nvdb(tmp_path / "a.nvdb")
    volume = wp.Volume.load_from_nvdb(tmp_path / "a.nvdb")
    expected = np.full((17, 8, 24, *inner), np.array(background, float))
    expected[1:10, :3, :17] = values
    np.testing.assert_array_equal(volume.numpy(min=(-1, 0, 0)), expected)
    assert volume.dtype is type(background)


def test_a_captured_rebuild_follows_its_points(device):
    rng = np.random.default_rng(6)
    points, status = wp.zeros(300, dtype=wp.vec3i), wp.zeros(1, dtype=wp.uint32)
    with wp.ScopedCapture() as capture:
        volume = wp.Volume.allocate_by_voxels(points[:1], 1.0, max_active_voxels=300, max_lower_nodes=20)
        volume.rebuild(points, status)
        with pytest.raises(RuntimeError, match="must be rebuildable"):
            wp.Volume.allocate_by_voxels(points, 1.0)
    assert volume.get_rebuild_info() == ("voxels", 300, 300, 20, 20)
    for voxels in (scattered(rng, 300), rng.integers(0, 9, (300, 3))):
        points.assign(voxels)
        wp.capture_launch(capture.graph)
        assert status.numpy()[0] == 0 and volume.get_active_stats() == node_counts(voxels)
        ordered = in_tree_order(voxels)
        np.testing.assert_array_equal(indices_of(volume, ordered), np.arange(len(ordered)))
        np.testing.assert_array_equal(wp.Volume(volume.array()).get_voxels().numpy(), ordered)


@pytest.mark.parametrize(("level", "flag"), [(0, 8), (1, 1), (2, 2), (3, 4)])
def test_too_little_capacity_is_reported_and_leaves_a_valid_volume(device, level, flag):
    points, status = (
        np.random.default_rng(7).integers(-20, 20, (200, 3)) * (1, 1, 9),
        wp.zeros(1, dtype=wp.uint32),
    )
    room = list(node_counts(points))
    room[level] //= 2
    names = ["max_active_voxels", "max_leaf_nodes", "max_lower_nodes", "max_upper_nodes"]
    volume = wp.Volume.allocate_by_voxels(
        triples(points), 1.0, status=status, **dict(zip(names, room, strict=True))
    )
    assert status.numpy()[0] == flag and volume.get_active_stats()[level] == room[level]
    kept = wp.Volume(volume.array()).get_voxels().numpy()
    assert set(map(tuple, kept)) < set(map(tuple, points))
    np.testing.assert_array_equal(indices_of(volume, kept), np.arange(len(kept)))


def test_bad_arguments(cpu):
    points, by_tiles = wp.zeros(4, dtype=wp.vec3i), wp.Volume.allocate_by_tiles
    for error, message, call in [
        (ValueError, "voxel size", lambda: by_tiles(points, 0.0)),
        (ValueError, "voxel size", lambda: by_tiles(points, (1, np.nan, 1))),
        (ValueError, "either", lambda: by_tiles(points)),
        (ValueError, "inverse", lambda: by_tiles(points, transform=np.ones((3, 3)))),
        (ValueError, "translation", lambda: by_tiles(points, 1, translation=(0, np.inf, 0))),
        (ValueError, "capacities", lambda: by_tiles(points, 1, max_tiles=0)),
        (TypeError, "cannot hold vec2f", lambda: by_tiles(points, 1, wp.vec2())),
        (RuntimeError, "strided", lambda: by_tiles(points[::2], 1)),
        (RuntimeError, "vec3d", lambda: by_tiles(wp.zeros(4, dtype=wp.vec3d), 1)),
        (RuntimeError, "mask of 4", lambda: by_tiles(points, 1, point_mask=wp.zeros(3, dtype=int))),
        (RuntimeError, "status", lambda: by_tiles(points, 1, status=wp.zeros(1))),
        (RuntimeError, "rebuildable", lambda: by_tiles(points, 1).rebuild(points)),
        (RuntimeError, "room for 512", lambda: by_tiles(points, 1).get_voxels(points)),
        (RuntimeError, "no values", lambda: by_tiles(points, 1, None).numpy()),
        (ValueError, "min <= max", lambda: wp.Volume.allocate((1, 0, 0), (0, 0, 0), 1)),
        (RuntimeError, "too many", lambda: wp.Volume.allocate((0, 0, 0), (1e9, 1e9, 1e9), 1)),
        (ValueError, "shape", lambda: wp.Volume.load_from_numpy(np.ones((2, 2, 2)), bg_value=(0, 0, 0))),
    ]:
        with pytest.raises(error, match=message):
            call()


# ---- Kernels


@pytest.mark.parametrize(
    ("background", "slope"), [(0.5, wp.vec3), (wp.vec3d(1, 2, 3), wp.mat33d)], ids=["f", "v"]
)
def test_samples_and_their_slopes(device, background, slope):
    rng = np.random.default_rng(8)
    dense = rng.normal(size=(19, 10, 17, *np.shape(background))).astype(np.float32)
    volume = wp.Volume.load_from_numpy(dense, (1, 2, 3), (0.5, 2, 1), background)
    points = inside_cells(rng, 2000, -2, 20)
    world = triples(points * (0.5, 2, 1) + (1, 2, 3), wp.vec3)

    def field(p):
        return trilinear(dense, np.array(background, float), p)

    values, slopes = run_sample(volume, world, slope=slope)
    np.testing.assert_allclose(values.numpy(), field(points), atol=2e-6)
    np.testing.assert_allclose(slopes.numpy(), slopes_of(field, points), atol=4e-6)
    values, slopes = run_sample(volume, world, wp.Volume.CLOSEST, slope)
    np.testing.assert_array_equal(values.numpy(), field(np.trunc(points + np.copysign(0.5, points))))
    assert not slopes.numpy().any()


def test_samples_blend_across_every_level_and_gradients_follow_the_transform(device):
    rng = np.random.default_rng(9)
    volume = wp.Volume.load_from_nvdb(nanovdb.grid())
    corners = np.array([nanovdb.LEAF_ORIGIN, (-4096, 0, 0), (0, 4096, 0)])
    points = corners[rng.integers(0, 3, 600)] + inside_cells(rng, 600, -2, 2)
    matrix = np.array(volume.get_grid_info().transform_matrix, float).reshape(3, 3)
    world = points @ matrix.T + (1, 2, 3)

    def field(p):
        p = (p - (1, 2, 3)) @ np.linalg.inv(matrix).T
        voxels = [np.floor(p).astype(int) + c for c in np.ndindex(2, 2, 2)]
        return sum(nanovdb.expected(v) * np.prod(1 - abs(v - p), axis=1) for v in voxels)

    given = triples(world, wp.vec3, requires_grad=True)
    with wp.Tape() as tape:
        values, _ = run_sample(volume, given)
    tape.backward(grads={values: wp.ones_like(values)})
    np.testing.assert_allclose(values.numpy(), field(world), atol=1e-4)
    np.testing.assert_allclose(given.grad.numpy(), slopes_of(field, world), atol=1e-4)


def test_points_that_are_not_finite_leave_the_rest_right(device):
    volume = wp.Volume.load_from_numpy(np.ones((2, 2, 2)), bg_value=5.0)
    points = triples([(np.nan, 0, 0), (np.inf, 0, 0), (-3e38, 3e9, 0), (0.5, 0.5, 0.5)], wp.vec3)
    np.testing.assert_array_equal(run_sample(volume, points)[0].numpy(), [np.nan, np.nan, 5, 1])


def test_gradients_reach_voxel_data_across_a_rebuild(device):
    rng = np.random.default_rng(10)
    topologies = [in_tree_order(rng.integers(0, 10, (400, 3))) for _ in range(2)]
    volume = wp.Volume.allocate_by_voxels(triples([0, 0, 0]), 1.0, max_active_voxels=400, max_lower_nodes=1)
    values, points = rng.normal(size=400).astype(np.float32), inside_cells(rng, 50, -1, 10)
    data, given = wp.array(values, requires_grad=True), triples(points, wp.vec3, requires_grad=True)
    outs = [wp.zeros(50, requires_grad=True) for _ in topologies]
    with wp.Tape() as tape:
        for voxels, out in zip(topologies, outs, strict=True):
            volume.rebuild(triples(voxels))
            wp.launch(sample_data, 50, [volume.id, given, data, out])
    tape.backward(grads={out: wp.ones_like(out) for out in outs})

    def total(values, p):
        grids = np.full((2, 10, 10, 10, *values.shape[1:]), values[0], float)
        for grid, voxels in zip(grids, topologies, strict=True):
            grid[tuple(voxels.T)] = values[: len(voxels)]
        return sum(trilinear(grid, values[0], p) for grid in grids)

    np.testing.assert_allclose(outs[0].numpy() + outs[1].numpy(), total(values, points), atol=1e-5)
    np.testing.assert_allclose(given.grad.numpy(), slopes_of(lambda p: total(values, p), points), atol=1e-5)
    np.testing.assert_allclose(data.grad.numpy(), total(np.eye(400), points).sum(axis=0), atol=1e-4)


def test_voxel_data_that_is_too_short_is_not_read(device):
    volume, out = wp.Volume.allocate((0, 0, 0), (7, 7, 7), 1.0, None), wp.zeros(1)
    wp.launch(
        sample_data, 1, [volume.id, triples([7, 7, 7], wp.vec3), wp.array([3.0, 4.0], dtype=float), out]
    )
    assert out.numpy()[0] == 3


def test_a_store_needs_a_tile_and_the_tape_keeps_what_it_replaces(device):
    volume = wp.Volume.load_from_numpy(np.arange(8).reshape(2, 2, 2), bg_value=-1.0)
    point = triples([0.5, 0.5, 0.5], wp.vec3, requires_grad=True)
    with wp.Tape() as tape:
        before, _ = run_sample(volume, point)
        wp.launch(store, 2, [volume.id, triples([1, 1, 1, 8, 0, 0]), wp.array([47.0, 9.0], dtype=float)])
        after, _ = run_sample(volume, point)
    tape.backward(grads={before: wp.ones_like(before), after: wp.ones_like(after)})
    np.testing.assert_array_equal(point.grad.numpy()[0], np.add((4, 2, 1), (14, 12, 11)))
    assert volume.numpy((1, 1, 1), (1, 1, 1)) == 47 and volume.numpy((8, 0, 0), (8, 0, 0)) == -1


def test_a_kernel_that_reads_what_it_stores_runs_in_order_on_the_cpu(cpu):
    @wp.kernel
    def count_up(volume: wp.uint64):
        i = wp.tid()
        wp.volume_store_i(volume, i, 0, 0, wp.volume_lookup_i(volume, i - 1, 0, 0) + 1)

    count = 30_000
    volume = wp.Volume.allocate((0, 0, 0), (count - 1, 0, 0), 1.0, 0)
    wp.launch(count_up, count, [volume.id])
    np.testing.assert_array_equal(volume.numpy(max=(count - 1, 0, 0)).ravel(), np.arange(count) + 1)


def test_a_gradient_that_stops_at_a_store_is_warned_of(cpu):
    volume = wp.Volume.allocate((0, 0, 0), (1, 1, 1), 1.0)
    with wp.Tape() as tape:
        wp.launch(store, 1, [volume.id, triples([0, 0, 0]), wp.ones(1, requires_grad=True)])
        out, _ = run_sample(volume, triples([0, 0, 0], wp.vec3))
    with pytest.warns(UserWarning, match="kernel 'sample': a texture, volume .* the gradient stops there"):
        tape.backward(out)


def test_a_wrong_type_or_a_destroyed_volume_is_an_error(device):
    args = [triples([0, 0, 0]), wp.ones(1)]
    for background, found in [((0, 0, 0), "vec3f"), (0, "int32"), (None, "indices")]:
        volume = wp.Volume.allocate((0, 0, 0), (1, 1, 1), 1.0, background)
        with pytest.raises(RuntimeError, match=f"Volume of float32, but found that of a Volume of {found}"):
            wp.launch(store, 1, [volume.id, *args])
    gone = volume.id
    del volume
    with pytest.raises(RuntimeError, match="destroyed"):
        wp.launch(store, 1, [gone, *args])
    wp.launch(store, 1, [0, *args])
