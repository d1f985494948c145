"""Bvh queries against brute force. Coordinates are multiples of 1/8, so float32 and NumPy agree exactly."""

import gc

import numpy as np
import pytest
from meshes import vectors

import weft as wp

BUILDERS = ["lbvh", "sah", "median"]
BOX, RAY, SPHERE, CAPSULE = range(4)
EVERY_GROUP = 12345


@wp.kernel
def find(
    bvh: wp.uint64,
    kind: int,
    a: wp.array[wp.vec3],
    b: wp.array[wp.vec3],
    radius: float,
    reach: float,
    group: int,
    seen: wp.array2d[int],
):
    i = wp.tid()
    root = -1
    if group != EVERY_GROUP:
        root = wp.bvh_get_group_root(bvh, group)
        if root < 0:
            return
    if kind == BOX:
        query = wp.bvh_query_aabb(bvh, a[i], b[i], root)
    elif kind == RAY:
        query = wp.bvh_query_ray(bvh, a[i], b[i], root)
    elif kind == SPHERE:
        query = wp.bvh_query_sphere(bvh, a[i], radius, root)
    else:
        query = wp.bvh_query_capsule(bvh, a[i], b[i], radius, root)
    item = int(0)
    while wp.bvh_query_next(query, item, reach):
        seen[i, item] += 1


def found(bvh, kind, a, b, radius=0.0, reach=np.inf, group=EVERY_GROUP):
    seen = wp.zeros((len(a), len(bvh.lowers)), dtype=int)
    wp.launch(find, len(a), [bvh.id, kind, vectors(a), vectors(b), radius, reach, group, seen])
    return seen.numpy()


@np.errstate(all="ignore")
def expected(lowers, uppers, kind, a, b, radius=0.0, reach=np.inf):
    is_valid = np.all(lowers <= uppers, axis=1)
    a, b = a[:, None], b[:, None]
    if kind == BOX:
        return is_valid & np.all((lowers <= b) & (uppers >= a), axis=2)
    if kind == SPHERE:
        return is_valid & (np.sum((np.clip(a, lowers, uppers) - a) ** 2, axis=2) <= radius**2)
    if kind == CAPSULE:
        lowers, uppers = lowers - radius, uppers + radius
    low, high = (lowers - a) / b, (uppers - a) / b
    enter = np.where(b == 0, 0, np.minimum(low, high)).max(axis=2, initial=0)
    leave = np.where(b == 0, np.inf, np.maximum(low, high)).min(axis=2, initial=np.inf)
    is_beside = np.any((b == 0) & ((a < lowers) | (a > uppers)), axis=2)
    return is_valid & ~is_beside & (enter <= leave) & (enter < reach if kind == RAY else enter <= reach)


def random_boxes(rng, count):
    lowers = rng.integers(-40, 40, (count, 3)) / 8
    return lowers, lowers + rng.integers(0, 16, (count, 3)) / 8


def check(bvh, lowers, uppers, group=EVERY_GROUP, members=True):
    rng = np.random.default_rng(len(lowers))
    a, high = random_boxes(rng, 24)
    directions = rng.choice([-2, -1, -0.5, -0.0, 0, 0.5, 1, 2], (24, 3))
    everything = np.full((1, 3), np.inf)
    for question in [
        (BOX, np.vstack([a, -everything]), np.vstack([high, everything])),
        (RAY, a, directions),
        (RAY, a, directions, 0.0, 2.0),
        (SPHERE, a, a, 1.25),
        (CAPSULE, a, directions, 0.5, 2.0),
    ]:
        wanted = expected(lowers, uppers, *question) & members
        np.testing.assert_array_equal(found(bvh, *question, group=group), wanted, f"kind {question[0]}")


@pytest.mark.parametrize("builder", BUILDERS)
@pytest.mark.parametrize(
    ("count", "leaf_size"), [(0, 1), (1, 1), (2, 1), (3, 4), (40, 100), (700, 1), (4500, 3)]
)
def test_queries_after_build_refit_and_rebuild(device, builder, count, leaf_size):
    rng = np.random.default_rng(count)
    lowers, uppers = random_boxes(rng, count)
    bvh = wp.Bvh(vectors(lowers), vectors(uppers), builder, leaf_size=leaf_size)
    check(bvh, lowers, uppers)
    for update in (bvh.refit, bvh.rebuild):
        lowers, uppers = random_boxes(rng, count)
        bvh.lowers.assign(vectors(lowers))
        bvh.uppers.assign(vectors(uppers))
        update()
        check(bvh, lowers, uppers)


@pytest.mark.parametrize("builder", ["lbvh", "sah"])
def test_enough_boxes_for_threads_to_share_every_step(cpu, builder):
    lowers, uppers = random_boxes(np.random.default_rng(6), 20_000)
    check(wp.Bvh(vectors(lowers), vectors(uppers), builder, leaf_size=8), lowers, uppers)


def awkward_boxes(name):
    rng = np.random.default_rng(5)
    lowers, uppers = random_boxes(rng, 2300 if name in ("identical", "outlier") else 300)
    if name == "identical":
        lowers[:], uppers[:] = -2, 2
    elif name == "outlier":
        lowers[7] = uppers[7] = 2.0**45
    elif name == "points on a line":
        lowers[:, 1:] = 0
        uppers = lowers
    elif name == "all NaN":
        lowers[:] = np.nan
    else:
        lowers[::7, 0], uppers[1::11, 2] = np.nan, np.nan
        lowers[2::13, 1], uppers[3::5] = -np.inf, np.inf
        lowers[4::17], uppers[4::17] = np.inf, -np.inf
        uppers[5::19, 1] = lowers[5::19, 1] - 1
        lowers[6::23] = uppers[6::23] = 2.0**127
    return lowers, uppers


@pytest.mark.parametrize("builder", BUILDERS)
@pytest.mark.parametrize(
    "name", ["identical", "outlier", "points on a line", "all NaN", "invalid and infinite"]
)
def test_awkward_boxes(device, builder, name):
    lowers, uppers = awkward_boxes(name)
    leaf_size = 1 + len(name) % 3
    check(wp.Bvh(vectors(lowers), vectors(uppers), builder, leaf_size=leaf_size), lowers, uppers)


@pytest.mark.parametrize("builder", BUILDERS)
@pytest.mark.parametrize("leaf_size", [1, 8])
def test_groups(device, builder, leaf_size):
    rng = np.random.default_rng(8)
    lowers, uppers = random_boxes(rng, 400)
    groups = rng.choice([-(2**31), -1, 0, 3, 2**31 - 1], 400).astype(np.int32)
    groups[:3] = 70, 71, 71
    bvh = wp.Bvh(vectors(lowers), vectors(uppers), builder, wp.array(groups), leaf_size)
    check(bvh, lowers, uppers)
    for group in [*np.unique(groups).tolist(), 5]:
        check(bvh, lowers, uppers, group, groups == group)
    bvh.groups.fill_(5)
    bvh.rebuild()
    check(bvh, lowers, uppers, 5)
    check(bvh, lowers, uppers, 3, False)


def test_without_groups_all_are_in_group_zero(device):
    lowers, uppers = random_boxes(np.random.default_rng(1), 50)
    bvh = wp.Bvh(vectors(lowers), vectors(uppers))
    check(bvh, lowers, uppers, 0)
    check(bvh, lowers, uppers, 1, False)


def test_strided_arrays_and_queries_with_nan(device):
    lowers, uppers = random_boxes(np.random.default_rng(2), 60)
    both = vectors(np.stack([lowers, uppers], axis=1))
    bvh = wp.Bvh(both[::2], both[1::2])
    check(bvh, lowers, uppers)
    for kind in range(4):
        assert not found(bvh, kind, [[0, np.nan, 0]], [[1, 1, 1]], 9.0).any()


@pytest.mark.parametrize("builder", ["lbvh", "sah"])
def test_graphs_replay_builds_and_refits(device, builder):
    rng = np.random.default_rng(3)
    low, high = map(vectors, random_boxes(rng, 200))
    refitted, rebuilt = wp.Bvh(low, high, builder), wp.Bvh(low, high, builder)
    with wp.ScopedCapture() as capture:
        refitted.refit()
        rebuilt.rebuild()
        made = wp.Bvh(low, high, builder)
    made.refit()
    check(made, low.numpy(), high.numpy(), members=False)
    for _ in range(2):
        lowers, uppers = random_boxes(rng, 200)
        low.assign(vectors(lowers))
        high.assign(vectors(uppers))
        wp.capture_launch(capture.graph)
        for bvh in (refitted, rebuilt, made):
            check(bvh, lowers, uppers)


@wp.kernel
def two_hops(bvh: wp.uint64, x: wp.array[wp.vec3], root: int, out: wp.array[float]):
    i = wp.tid()
    product = float(1.0)
    for j in wp.bvh_query_sphere(bvh, x[i], 0.5, root):
        for k in wp.bvh_query_aabb(bvh, x[j] - wp.vec3(0.25), x[j] + wp.vec3(0.25)):
            product *= 1.0 + 0.125 * wp.dot(x[i], x[k])
    wp.atomic_add(out, 0, product)


def two_hops_reference(x, at):
    near = np.linalg.norm(at[:, None] - at, axis=2) <= 0.5
    close = np.all(np.abs(at[:, None] - at) <= 0.25, axis=2)
    return np.prod((1 + 0.125 * x @ x.T) ** (near.astype(int) @ close), axis=1).sum()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("update", ["refit", "rebuild"])
def test_gradients_of_nested_queries_with_updates_on_the_tape(device, update):
    steps = np.random.default_rng(4).integers(-6, 6, (2, 30, 3)) / 8
    xs = [vectors(step, requires_grad=True) for step in steps]
    current, loss = wp.clone(xs[0]), wp.zeros(1, requires_grad=True)
    bvh = wp.Bvh(current, current)
    with wp.Tape() as tape:
        for x in xs:
            wp.copy(current, x)
            getattr(bvh, update)()
            wp.launch(two_hops, len(x), [bvh.id, x, -1, loss])
    tape.backward(loss)
    assert loss.numpy()[0] == pytest.approx(sum(two_hops_reference(s, s) for s in steps), rel=1e-5)
    for x, step in zip(xs, steps, strict=True):
        nudges = 1e-6 * np.eye(step.size).reshape(-1, *step.shape)
        slopes = [
            (two_hops_reference(step + d, step) - two_hops_reference(step - d, step)) / 2e-6 for d in nudges
        ]
        np.testing.assert_allclose(x.grad.numpy().ravel(), slopes, rtol=1e-3, atol=1e-5)
    check(bvh, steps[1], steps[1])


@pytest.mark.parametrize("root", [1, 6, 2**31 - 1])
def test_a_root_that_does_not_exist_has_nothing(device, root):
    x, out = vectors(np.ones((3, 3))), wp.zeros(1)
    bvh = wp.Bvh(x, x)
    wp.launch(two_hops, 3, [bvh.id, x, root, out])
    assert out.numpy()[0] == 3


def test_mistakes(device):
    x, ints = wp.zeros(4, dtype=wp.vec3), wp.zeros(4, dtype=int)
    for error, text, arguments in [
        (RuntimeError, r"`uppers`.*shape \(4", (x, x[:3])),
        (RuntimeError, "`lowers`.*found int32", (ints, x)),
        (RuntimeError, "`lowers`", (x.reshape((2, 2)), x)),
        (RuntimeError, "`groups`", (x, x, None, ints[:2])),
        (ValueError, "lbvh, sah", (x, x, "best")),
        (ValueError, "leaf size", (x, x, None, None, 0)),
        (TypeError, "array", (x, [])),
    ]:
        with pytest.raises(error, match=text):
            wp.Bvh(*arguments)
    gone = wp.Bvh(x, x).id
    gc.collect()
    with pytest.raises(Exception, match="destroyed"):
        wp.launch(two_hops, 4, [gone, x, -1, wp.zeros(1)])


def test_arrays_on_two_devices(gpu):
    with pytest.raises(RuntimeError, match="expected all arrays on cuda:0"):
        wp.Bvh(wp.zeros(2, dtype=wp.vec3, device=gpu), wp.zeros(2, dtype=wp.vec3, device="cpu"))
