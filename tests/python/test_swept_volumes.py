"""Swept volumes, against the distance to boxes in NumPy and against a query of every pose."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from surface_checks import assert_closed

import weft as wp
from weft.geometry import SweptVolumeSignMode, swept_volume_bounds, swept_volume_field, swept_volume_mesh

CUBE = 2.0 * np.array(wp.MarchingCubes.CUBE_CORNER_OFFSETS) - 1
QUADS = np.array([[0, 3, 2, 1], [4, 5, 6, 7], [0, 1, 5, 4], [1, 2, 6, 5], [2, 3, 7, 6], [3, 0, 4, 7]])
TRIANGLES = QUADS[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
HALVES = np.array([[0.5, 0.2, 0.3], [0.1, 0.6, 0.25]])


def make_mesh(points, triangles=TRIANGLES, requires_grad=False):
    points = wp.array(points, wp.vec3, requires_grad=requires_grad)
    return wp.Mesh(points, wp.array(triangles.ravel(), int), support_winding_number=True)


def boxes():
    return [make_mesh(CUBE * half) for half in HALVES]


def random_poses(count):
    poses = np.random.default_rng(4).normal(size=(2, count, 7))
    poses[..., :3] *= 0.4
    poses[..., 3:] /= np.linalg.norm(poses[..., 3:], axis=2, keepdims=True)
    return poses


def box_distances(points, poses, halves=HALVES):
    """Signed, to each box in each pose."""
    for half, row in zip(halves, poses, strict=True):
        for pose in row:
            past = np.abs(Rotation.from_quat(pose[3:]).inv().apply(points - pose[:3])) - half
            yield np.linalg.norm(np.maximum(past, 0), axis=1) + np.minimum(past.max(axis=1), 0)


def nodes_of(field, lower, upper):
    axes = map(np.linspace, lower, upper, field.shape)
    return np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, 3)


@pytest.mark.parametrize("mode", SweptVolumeSignMode)
def test_the_field_is_the_least_distance_to_the_boxes(device, mode):
    poses = random_poses(3)
    field, lower, upper = swept_volume_field(boxes(), poses, resolution=(11, 12, 13), sign_mode=mode)
    distances = np.array(list(box_distances(nodes_of(field, lower, upper), poses)))
    expected = np.min(np.abs(distances) if mode == SweptVolumeSignMode.NO_SIGN else distances, axis=0)
    assert field.shape == (11, 12, 13) and distances.min() < 0
    np.testing.assert_allclose(field.numpy().ravel(), expected, atol=1e-5)


@wp.kernel(enable_backward=False)
def both_ways(
    points: wp.array[wp.vec3],
    ids: wp.array[wp.uint64],
    poses: wp.array2d[wp.transform],
    mode: int,
    out: wp.array[wp.vec2],
):
    point = points[wp.tid()]
    least = float(0.7)
    for m in range(len(ids)):
        for n in range(poses.shape[1]):
            local = wp.transform_point(wp.transform_inverse(poses[m, n]), point)
            if mode == SweptVolumeSignMode.NORMAL:
                found = wp.mesh_query_point_sign_normal(ids[m], local, 0.7)
            elif mode == SweptVolumeSignMode.PARITY:
                found = wp.mesh_query_point_sign_parity(ids[m], local, 0.7)
            else:
                found = wp.mesh_query_point_sign_winding_number(ids[m], local, 0.7)
            if found.result:
                closest = wp.mesh_eval_position(ids[m], found.face, found.u, found.v)
                least = wp.min(least, found.sign * wp.length(local - closest))
    out[wp.tid()] = wp.vec2(
        wp.geometry.swept_volume_sdf(point, ids, poses, max_dist=0.7, sign_mode=mode), least
    )


@pytest.mark.parametrize("mode", list(SweptVolumeSignMode)[:3])
def test_in_a_kernel_no_pose_of_a_triangle_soup_is_wrongly_passed_over(device, mode):
    rng = np.random.default_rng(5)
    stacked = np.tile(np.arange(12).reshape(4, 3), (3, 1))  # its winding number is high outside its box too
    meshes = [make_mesh(rng.normal(size=(12, 3)) * 0.3, stacked) for _ in range(2)]
    ids, poses = wp.array([mesh.id for mesh in meshes], wp.uint64), wp.array(random_poses(4), wp.transform)
    out = wp.zeros(400, wp.vec2)
    wp.launch(both_ways, 400, [wp.array(rng.normal(size=(400, 3)), wp.vec3), ids, poses, mode, out])
    got, expected = out.numpy().T
    assert expected.min() < 0 and expected.max() == np.float32(0.7)
    np.testing.assert_allclose(got, expected, atol=1e-5)


def test_the_bounds_and_the_grid_around_them(device):
    poses = random_poses(5)
    corners = [
        Rotation.from_quat(pose[3:]).apply(CUBE * half) + pose[:3]
        for half, row in zip(HALVES, poses, strict=True)
        for pose in row
    ]
    box = np.array([np.min(corners, axis=(0, 1)), np.max(corners, axis=(0, 1))])
    padded = swept_volume_bounds(boxes(), wp.array(poses, wp.transform), 0.25)
    np.testing.assert_allclose(padded, box + np.array([[-0.25], [0.25]]), atol=1e-6)
    field, *domain = swept_volume_field(boxes(), poses, 0.4)
    assert list(field.shape) == (np.ceil((box[1] - box[0]) / 0.4) + 5).tolist()
    np.testing.assert_allclose(np.ptp(domain, axis=0), 0.4 * np.subtract(field.shape, 1), atol=1e-6)
    np.testing.assert_allclose(np.mean(domain, axis=0), box.mean(axis=0), atol=1e-6)


def test_the_mesh_is_closed_and_at_the_threshold(real_device):
    poses = random_poses(3)
    points, indices = (each.numpy() for each in swept_volume_mesh(boxes(), poses, 0.1, threshold=0.4))
    assert_closed(points, indices.reshape(-1, 3))
    np.testing.assert_allclose(np.min(list(box_distances(points, poses)), axis=0), 0.4, atol=0.05)


def test_a_flat_mesh_has_room_for_its_offset(device):
    sheet, pose = make_mesh(CUBE * [1, 1, 0], TRIANGLES[:2]), [[[0, 0, 0, 0, 0, 0, 1]]]
    options = {"resolution": (9, 9, 9), "threshold": 0.3, "sign_mode": SweptVolumeSignMode.NO_SIGN}
    points, indices = swept_volume_mesh([sheet], pose, **options)
    assert_closed(points.numpy(), indices.numpy().reshape(-1, 3))
    assert np.ptp(points.numpy()[:, 2]) == pytest.approx(0.6)


def test_the_gradient_by_the_poses_and_the_points(device):
    values = random_poses(2)
    meshes = [make_mesh(CUBE * half, requires_grad=True) for half in HALVES]
    poses = wp.array(values, wp.transform, requires_grad=True)
    with wp.Tape() as tape:
        field, lower, upper = swept_volume_field(
            meshes, poses, resolution=(6, 6, 6), lower=(-1,) * 3, upper=(1,) * 3
        )
    rng = np.random.default_rng(6)
    seeds, nodes = rng.normal(size=field.shape), nodes_of(field, lower, upper)
    tape.backward(grads={field: wp.array(seeds, float)})

    def slope(of_poses, of_halves):
        up, down = (
            np.min(list(box_distances(nodes, values + h * of_poses, HALVES + h * of_halves)), axis=0)
            for h in (1e-6, -1e-6)
        )
        return (up - down) @ seeds.ravel() / 2e-6

    turn, growth = rng.normal(size=values.shape), rng.normal(size=HALVES.shape)
    turn[..., 3:] -= values[..., 3:] * (turn * values)[..., 3:].sum(
        axis=2, keepdims=True
    )  # keeps the lengths
    assert (poses.grad.numpy() * turn).sum() == pytest.approx(slope(turn, 0), rel=1e-3)
    by_points = sum(
        (mesh.points.grad.numpy() * CUBE * g).sum() for mesh, g in zip(meshes, growth, strict=True)
    )
    assert by_points == pytest.approx(slope(0, growth), rel=1e-3)


def test_the_gradient_of_nodes_on_a_face_is_its_normal(device):
    pose = wp.array([[[0.1, 0, 0, 0, 0, 0, 1]]], wp.transform, requires_grad=True)
    grid = {"resolution": (2, 3, 3), "lower": (0.6, -0.1, -0.2), "upper": (0.9, 0.15, 0.1)}
    with wp.Tape() as tape:
        field, _, _ = swept_volume_field(boxes()[:1], pose, **grid)
    tape.backward(grads={field: wp.ones_like(field)})
    np.testing.assert_allclose(field.numpy()[0], 0, atol=1e-6)
    np.testing.assert_allclose(pose.grad.numpy()[0, 0, :3], [-18, 0, 0], atol=1e-4)


def test_an_empty_mesh_adds_nothing(device):
    nothing, poses = make_mesh(CUBE[:0], TRIANGLES[:0]), random_poses(1)
    with_it, alone = (
        swept_volume_field([boxes()[0], nothing], poses, 0.5),
        swept_volume_field(boxes()[:1], poses[:1], 0.5),
    )
    assert (with_it[0].numpy() == alone[0].numpy()).all()
    with pytest.raises(ValueError, match="no points"):
        swept_volume_bounds([nothing], poses[:1])


def test_bad_input(device):
    meshes, poses = boxes(), random_poses(2)
    plain = wp.Mesh(meshes[0].points, meshes[0].indices)
    grid = {"resolution": (3, 3, 3)}
    for error, message, call in [
        (ValueError, "at least one mesh", lambda: swept_volume_bounds([], poses[:0])),
        (TypeError, "Mesh", lambda: swept_volume_bounds([meshes[0], 7], poses)),
        (ValueError, "each of 1 meshes", lambda: swept_volume_bounds(meshes[:1], poses)),
        (ValueError, "at least one pose", lambda: swept_volume_bounds(meshes, poses[:, :0])),
        (ValueError, "shape", lambda: swept_volume_bounds(meshes, poses[0])),
        (ValueError, "pose 0 of mesh 0", lambda: swept_volume_bounds(meshes, 0 * poses)),
        (ValueError, "support_winding_number", lambda: swept_volume_field([meshes[0], plain], poses, 0.1)),
        (ValueError, "either", lambda: swept_volume_field(meshes, poses)),
        (ValueError, "either", lambda: swept_volume_field(meshes, poses, 0.1, **grid)),
        (ValueError, "above 0", lambda: swept_volume_field(meshes, poses, -0.1)),
        (ValueError, "more than", lambda: swept_volume_field(meshes, poses, 1e-30)),
        (ValueError, "at least 2 nodes", lambda: swept_volume_field(meshes, poses, resolution=(3, 1, 3))),
        (ValueError, "both corners", lambda: swept_volume_field(meshes, poses, lower=(0, 0, 0), **grid)),
        (
            ValueError,
            "need a resolution",
            lambda: swept_volume_field(meshes, poses, 1, lower=CUBE[0], upper=CUBE[6]),
        ),
        (
            ValueError,
            "empty",
            lambda: swept_volume_field(meshes, poses, lower=CUBE[0], upper=CUBE[2], **grid),
        ),
        (ValueError, "7", lambda: swept_volume_field(meshes, poses, 0.1, sign_mode=7)),
        (ValueError, "without a sign", lambda: swept_volume_mesh(meshes, poses, 0.1, sign_mode=3)),
    ]:
        with pytest.raises(error, match=message):
            call()


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_point_that_is_not_finite_is_refused(device, value):
    points = wp.array([[0, 0, value], [1, 0, 0], [0, 1, 0]], dtype=wp.vec3)
    mesh = wp.Mesh(points, wp.array([0, 1, 2], dtype=int), support_winding_number=True)
    with pytest.raises(ValueError, match="mesh 0 has a point that is not finite"):
        wp.geometry.swept_volume_field([mesh], np.float32([[[0, 0, 0, 0, 0, 0, 1]]]), voxel_size=0.5)
