"""Ids in launches, graphs and tapes, and gradients of queries. A Mesh stands for all objects."""

import gc

import numpy as np
import pytest
from meshes import ball, crossings, distances, make_mesh, rounded, vectors
from support import central_differences

import weft as wp


@wp.struct
class Scene:
    scale: float
    mesh: wp.uint64


@wp.func
def measure(mesh: wp.uint64, p: wp.vec3, way: wp.vec3):
    total = float(0)
    near = wp.mesh_query_point_sign_normal(mesh, p, 10.0)
    if near.result:
        total = near.sign * wp.length(wp.mesh_eval_position(mesh, near.face, near.u, near.v) - p)
    hit = wp.mesh_query_ray(mesh, p, way, 10.0)
    return total + 2.0 * hit.t + hit.u - 3.0 * hit.v + hit.normal[0]


@wp.kernel
def by_field(scene: Scene, p: wp.array[wp.vec3], ways: wp.array[wp.vec3], loss: wp.array[float]):
    loss[0] += scene.scale * measure(scene.mesh, p[wp.tid()], ways[wp.tid()])


@wp.kernel
def by_array(
    meshes: wp.array[wp.uint64], p: wp.array[wp.vec3], ways: wp.array[wp.vec3], loss: wp.array[float]
):
    for k in range(len(meshes)):
        loss[0] += measure(meshes[k], p[wp.tid()], ways[wp.tid()])


@wp.kernel
def stretch(points: wp.array[wp.vec3]):
    points[wp.tid()] = points[wp.tid()] * 0.75


POINTS, FACES = ball(1)
PROBES = rounded(np.random.default_rng(0).normal(0, 0.3, (12, 3)) + np.repeat(np.eye(3) * 2, 4, axis=0))
WAYS = rounded(np.random.default_rng(1).normal(0, 0.1, (12, 3)) - PROBES)


def reference(points=POINTS, probes=PROBES, ways=WAYS):
    t = crossings(points, FACES, probes, ways)
    a, b, c = points[FACES[t.argmin(axis=1)]].transpose(1, 0, 2)
    at, normal = probes + ways * t.min(axis=1)[:, None], np.cross(b - a, c - a)
    area = np.linalg.norm(normal, axis=1)
    u, v = (np.linalg.norm(np.cross(p - at, q - at), axis=1) / area for p, q in ((b, c), (c, a)))
    return np.sum(
        distances(points, FACES, probes).min(axis=1) + 2 * t.min(axis=1) + u - 3 * v + normal[:, 0] / area
    )


def scene_of(mesh_id):
    scene = Scene()
    scene.scale, scene.mesh = 1.0, mesh_id
    return scene


def ids(*values):
    return wp.array(np.array(values, np.uint64))


def total(kernel, first):
    loss = wp.zeros(1)
    wp.launch(kernel, 12, [first, vectors(PROBES), vectors(WAYS), loss])
    return loss.numpy()[0]


def test_a_launch_checks_ids(device):
    mesh, grid = make_mesh(POINTS, FACES), wp.HashGrid(2, 2, 2)
    scene = scene_of(mesh.id)
    assert total(by_field, scene) == pytest.approx(reference(), rel=1e-5)
    assert total(by_field, scene_of(0)) == 0
    with pytest.raises(
        RuntimeError, match="'scene': expected the id of a Mesh, but found that of a HashGrid"
    ):
        total(by_field, scene_of(grid.id))
    with pytest.raises(RuntimeError, match="expected the id of a Mesh, but found 4096"):
        total(by_field, scene_of(4096))
    del mesh
    with pytest.raises(RuntimeError, match="a Mesh that has been destroyed"):
        total(by_field, scene)


def test_a_launch_checks_the_device(gpu):
    with wp.ScopedDevice("cpu"):
        mesh = make_mesh(POINTS, FACES)
    with wp.ScopedDevice(gpu), pytest.raises(RuntimeError, match=r"expected a Mesh on cuda:0.*it is on cpu"):
        total(by_field, scene_of(mesh.id))


def test_ids_from_an_array_miss_unless_they_fit(device):
    mesh, gone, grid = make_mesh(POINTS, FACES), make_mesh(POINTS, FACES).id, wp.HashGrid(2, 2, 2)
    others = [make_mesh(POINTS, FACES) for _ in range(3)]
    assert gone not in [other.id for other in others]
    assert total(by_array, ids(0, gone, mesh.id, grid.id, 7, 2**64 - 1)) == pytest.approx(
        reference(), rel=1e-5
    )


def test_ids_are_used_again_in_the_end(cpu):
    kept = make_mesh(POINTS, FACES)
    assert len({wp.HashGrid(1, 1, 1).id for _ in range(6000)}) < 5000
    assert total(by_field, scene_of(kept.id)) == pytest.approx(reference(), rel=1e-5)


def test_graphs_and_recorded_launches_keep_objects(device):
    points, loss = vectors(POINTS), wp.zeros(1)
    meshes = [
        wp.Mesh(points, wp.array(FACES, dtype=int), support_winding_number=True),
        make_mesh(POINTS, FACES),
    ]
    scenes, rest = [scene_of(mesh.id) for mesh in meshes], [vectors(PROBES), vectors(WAYS), loss]
    with wp.ScopedCapture() as capture:
        wp.launch(stretch, len(POINTS), [points])
        meshes[0].refit()
        wp.launch(by_field, 12, [scenes[0], *rest])
    launch = wp.launch(by_field, 12, [scenes[1], *rest], record_cmd=True)
    del meshes
    wp.capture_launch(capture.graph)
    launch.launch()
    assert loss.numpy()[0] == pytest.approx(reference(POINTS * 0.75) + reference(), rel=1e-5)
    del capture, launch
    gc.collect()
    wp.synchronize()
    for scene in scenes:
        with pytest.raises(RuntimeError, match="destroyed"):
            total(by_field, scene)


@pytest.mark.parametrize("kernel", [by_field, by_array])
@pytest.mark.parametrize("replaces", [False, True])
def test_gradients_across_a_refit(device, kernel, replaces):
    mesh = make_mesh(POINTS, FACES)
    points, later = mesh.points, vectors(POINTS * 0.75, requires_grad=True)
    points.requires_grad = True
    probes, ways = vectors(PROBES, requires_grad=True), vectors(WAYS, requires_grad=True)
    loss = wp.zeros(1, requires_grad=True)
    arguments = [scene_of(mesh.id) if kernel is by_field else ids(mesh.id), probes, ways, loss]
    with wp.Tape() as tape:
        wp.launch(kernel, 12, arguments)
        if replaces:
            mesh.points = later
        else:
            wp.launch(stretch, len(POINTS), [points])
            mesh.refit()
        wp.launch(kernel, 12, arguments)
    del mesh
    tape.backward(loss)

    def both(points=POINTS, **others):
        return reference(points, **others) + reference(points * 0.75, **others)

    for found, expected in (
        (points.grad.numpy() + 0.75 * later.grad.numpy(), central_differences(both, POINTS)),
        (probes.grad.numpy(), central_differences(lambda x: both(probes=x), PROBES)),
        (ways.grad.numpy(), central_differences(lambda x: both(ways=x), WAYS)),
    ):
        assert np.abs(expected).max() > 1
        np.testing.assert_allclose(found, expected, atol=2e-3)
    assert total(kernel, arguments[0]) == pytest.approx(reference(POINTS * 0.75), rel=1e-5)
    tape.zero()
    assert not points.grad.numpy().any()


def test_a_gradient_is_retained_where_a_kernel_writes_through_an_id(device):
    @wp.kernel
    def place(mesh: wp.uint64, source: wp.array[wp.vec3]):
        found = wp.mesh_get(mesh)
        found.points[wp.tid()] = 2.0 * source[wp.tid()]

    @wp.kernel
    def drift(mesh: wp.uint64, source: wp.array[wp.vec3]):
        found = wp.mesh_get(mesh)
        found.points[wp.tid()] = 3.0 * found.velocities[wp.tid()]

    @wp.kernel
    def read(mesh: wp.uint64, source: wp.array[wp.vec3]):
        source[wp.tid()] = 4.0 * wp.mesh_get(mesh).points[wp.tid()]

    def gradients(kernel):
        points, velocities, source = (
            vectors(np.eye(3), requires_grad=True, retain_grad=True) for _ in range(3)
        )
        mesh = wp.Mesh(points, wp.array([0, 1, 2], dtype=int), velocities)
        with wp.Tape() as tape:
            wp.launch(kernel, 3, [mesh.id, source])
        tape.backward(grads={each: wp.ones(3, dtype=wp.vec3) for each in (points, source)})
        return [each.grad.numpy().mean() for each in (points, velocities, source)]

    assert gradients(place) == [1, 0, 3]
    assert gradients(read) == [5, 0, 1]
    with pytest.warns(UserWarning, match="not retained"):
        assert gradients(drift)[1:] == [3, 1]


def test_forward_mode(device):
    mesh, loss = make_mesh(POINTS, FACES), wp.zeros(1, requires_grad=True)
    probes = vectors(PROBES, requires_grad=True)
    with wp.Tape() as tape:
        wp.launch(by_field, 12, [scene_of(mesh.id), probes, vectors(WAYS), loss])
    tangents = {probes: vectors(np.ones((12, 3)))}
    expected = central_differences(lambda x: reference(probes=x), PROBES).sum()
    assert tape.jvp(tangents, [loss])[loss].numpy()[0] == pytest.approx(expected, rel=1e-4)
    mesh.points.requires_grad = True
    tangents[mesh.points] = vectors(POINTS)
    expected += np.sum(central_differences(reference, POINTS) * POINTS)
    assert tape.jvp(tangents, [loss])[loss].numpy()[0] == pytest.approx(expected, rel=1e-4)
    with pytest.raises(NotImplementedError, match="own arrays have gradients"):
        tape.hvp(loss, tangents)


@wp.kernel
def smooth(mesh: wp.uint64, points: wp.array[wp.vec3]):
    points[wp.tid()] = wp.mesh_eval_position(mesh, wp.tid(), 0.25, 0.25)


def test_no_gradient_for_a_kernel_that_writes_what_it_queries(device):
    mesh = wp.Mesh(vectors(POINTS, requires_grad=True), wp.array(FACES, dtype=int))
    with wp.Tape() as tape:
        wp.launch(smooth, len(POINTS), [mesh.id, mesh.points])
    with pytest.raises(RuntimeError, match="writes an array of an object that it also queries"):
        tape.backward()


@wp.kernel
def crowd(grid: wp.uint64, x: wp.array[wp.vec3], loss: wp.array[float]):
    for j in wp.hash_grid_query(grid, x[wp.tid()], 0.5):
        loss[0] += wp.max(0.25 - wp.length_sq(x[j] - x[wp.tid()]), 0.0)


def test_a_checkpointed_loop_keeps_the_state_of_objects(device):
    def gradient(run):
        mesh = wp.Mesh(vectors(POINTS, requires_grad=True), wp.array(FACES, dtype=int))
        grid, loss = wp.HashGrid(8, 8, 8), wp.zeros(1, requires_grad=True)
        arguments = [scene_of(mesh.id), vectors(PROBES), vectors(-PROBES), loss]

        def step(i):
            wp.launch(by_field, 12, arguments)
            grid.build(mesh.points, 0.5 + 0.1 * (i // 4))
            wp.launch(crowd, len(POINTS), [grid.id, mesh.points, loss])
            wp.launch(stretch, len(POINTS), [mesh.points])
            (mesh.rebuild if i in (1, 5) else mesh.refit)()

        with wp.Tape() as tape:
            run(step, [mesh.points, loss])
        tape.backward(loss)
        return mesh.points.grad.numpy()

    expected = gradient(lambda step, _: [step(i) for i in range(7)])
    assert np.abs(expected).max() > 1
    found = gradient(lambda step, state: wp.checkpointed_loop(7, step, state, interval=2))
    np.testing.assert_allclose(found, expected, atol=1e-3)
