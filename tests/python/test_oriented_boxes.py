"""Oriented boxes against known boxes and a search by SciPy, and the spiral of rotations."""

import itertools

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.transform import Rotation
from support import live_bytes, strided

import weft as wp
from weft import geometry
from weft.geometry import OBBMeasureType

CUBE = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
BRIEF = {"num_samples": 40, "num_refine_iterations": 2, "num_refine_samples": 9, "num_spin_samples": 3}


def measure_of(sides, kind=OBBMeasureType.VOLUME):
    x, y, z = np.moveaxis(np.asarray(sides, dtype=float), -1, 0)
    return [x * y * z, 2 * (x * y + y * z + z * x), (x + y + z) / 2][kind]


def cloud(count, seed=0):
    points = np.random.default_rng(seed).normal(size=(count, 3)) * [3, 1, 0.5]
    return Rotation.random(random_state=seed).apply(points).astype(np.float32)


def fit(points, kind=OBBMeasureType.VOLUME, **options):
    """The sides of a box, which is checked to touch the points on all six faces."""
    found = geometry.oriented_bounding_box(wp.array(points, dtype=wp.vec3), kind, **options)
    frame, sides, measure = (each.numpy()[0].astype(float) for each in found)
    local = Rotation.from_quat(frame[3:]).inv().apply(np.float32(points) - frame[:3])
    slack = 1e-6 * sides.max() + 2e-7 * abs(frame[:3]).max()
    np.testing.assert_allclose([-local.min(axis=0), local.max(axis=0)], [sides / 2] * 2, rtol=0, atol=slack)
    with np.errstate(over="ignore"):
        assert measure == np.float32(measure_of(sides, kind))
    return sides


def fit_sets(points, offsets, **options):
    arrays = wp.array(points, dtype=wp.vec3), wp.array(offsets, dtype=int)
    return table(geometry.oriented_bounding_boxes(*arrays, **BRIEF | options))


def table(boxes):
    return np.column_stack([each.numpy() for each in boxes])


@pytest.mark.parametrize("kind", OBBMeasureType)
def test_no_slow_search_finds_a_much_better_box(real_device, kind):
    def measure(turn):
        return measure_of(np.ptp(points @ Rotation.from_rotvec(turn).as_matrix(), axis=0), kind)

    points, turns = cloud(25, seed=kind), Rotation.random(5000, random_state=0)
    starts = turns[np.argsort(measure_of(np.ptp(points @ turns.as_matrix(), axis=1), kind))[:4]]
    least = min(minimize(measure, start, method="Nelder-Mead").fun for start in starts.as_rotvec())
    assert measure_of(fit(points, kind), kind) < 1.001 * least


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-18, 0), (1e18, 0), (1, 1000)])
@pytest.mark.parametrize("sides", [(0.2, 1, 5), (1, 1, 1), (0, 1, 2), (0, 0, 3)])
def test_a_box_is_found_again(real_device, sides, scale, shift):
    """The points near one corner mislead the principal axes."""
    local = np.concatenate([CUBE, np.random.default_rng(0).uniform(0, 0.5, (20, 3))]) * sides
    points = Rotation.random(random_state=1).apply(local) * scale + shift
    np.testing.assert_allclose(np.sort(fit(points)) / scale, sides, atol=2e-3)


def test_each_part_of_the_search_helps(device):
    points = cloud(40)
    off = {
        "include_axis_aligned": False,
        "include_pca": False,
        "num_refine_iterations": 0,
        "num_spin_samples": 0,
    }
    off |= {"num_samples": 1, "num_refine_starts": 1, "num_refine_samples": 12}
    only_turn = Rotation.from_quat(list(geometry.super_fibonacci(0, 1))).inv()
    plain = fit(points, **off)
    np.testing.assert_allclose(plain, np.ptp(points @ only_turn.as_matrix(), axis=0), rtol=1e-5)
    for more in ({"num_samples": 30}, {"num_refine_iterations": 3}, {"num_spin_samples": 4}):
        assert measure_of(fit(points, **off | more)) < 0.9 * measure_of(plain)
    principal = np.ptp(points @ np.linalg.eigh(np.cov(points.T))[1], axis=0)
    np.testing.assert_allclose(np.sort(fit(points, **off | {"include_pca": True})), principal, rtol=1e-4)
    assert fit(CUBE * [1, 2, 3], **off | {"include_axis_aligned": True}).tolist() == [1, 2, 3]


def test_more_starts_reach_better_boxes(real_device):
    points, offsets = cloud(2000) * [1, 2, 3], np.arange(0, 2001, 20)
    one, many = (fit_sets(points, offsets, num_refine_starts=count)[:, -1] for count in (1, 50))
    assert (many <= one).all() and many.mean() < 0.97 * one.mean()


def test_a_sample_decides_but_all_points_are_inside(device):
    points = np.repeat(CUBE * [1, 2, 3], 2, axis=0)
    points[1] = 9, 9, 9
    assert fit(points, max_search_points=8, **BRIEF).tolist() == [9.5, 10, 10.5]
    assert measure_of(fit(points, **BRIEF)) < 200


def test_a_box_does_not_depend_on_the_other_sets(real_device):
    """There are several groups of sets, and a set that alone is cut into pieces."""
    offsets = np.cumsum([3, 1, 2, 5000, *np.arange(1100) % 7 + 1])
    points = cloud(offsets[-1] + 2)
    together = fit_sets(points, offsets)
    np.testing.assert_array_equal(fit_sets(points, offsets, max_points_per_shape=1), together)
    for i in (0, 1, 2, 600, 1102):
        alone = geometry.oriented_bounding_box(strided(points[offsets[i] : offsets[i + 1]], wp.vec3), **BRIEF)
        np.testing.assert_array_equal(table(alone)[0], together[i])
    assert together[0].tolist() == [*points[3], 0, 0, 0, 1, 0, 0, 0, 0]


def test_a_set_without_a_box_gives_nan(device):
    points = cloud(12)
    points[5, 1], points[7, 0] = np.nan, np.inf
    found = fit_sets(points, [-1, 0, 4, 6, 8, 8, 12, 13, 2], validate=False, max_search_points=1)
    assert np.isnan(found).all(axis=1).tolist() == [True, False, True, True, True, False, True, True]
    assert np.isfinite(found[[1, 5]]).all()


def test_a_graph_follows_its_inputs(device):
    points, offsets = wp.zeros(20, dtype=wp.vec3), wp.zeros(3, dtype=int)
    with wp.ScopedCapture() as capture:
        boxes = geometry.oriented_bounding_boxes(points, offsets, **BRIEF)
    for middle in (6, 13):
        points.assign(cloud(20, middle))
        offsets.assign([0, middle, 20])
        wp.capture_launch(capture.graph)
        np.testing.assert_array_equal(table(boxes), fit_sets(cloud(20, middle), [0, middle, 20]))


def test_no_sets(device):
    assert fit_sets(np.zeros((0, 3)), [0]).shape == (0, 11)


def test_bad_input_is_refused(device):
    before = live_bytes()
    for offsets, options, message in [
        ([], {}, "one more offset than sets"),
        ([0, 4, 4], {}, "set 1 is empty"),
        ([0, 5, 4], {}, "set 1 goes from 5 to 4"),
        ([-1, 4], {}, "set 0 goes from -1"),
        ([0, 9], {}, "which has 8"),
        ([0, 8], {"num_samples": 0}, "`num_samples` from 1"),
        ([0, 8], {"num_samples": 2**40}, "`num_samples` to be an integer"),
        ([0, 8], {"num_refine_starts": 2000}, "from 1 to 1024"),
        ([0, 8], {"num_refine_iterations": 0.5}, "`num_refine_iterations` to be an integer"),
        ([0, 8], {"num_spin_samples": 2**30}, "`num_spin_samples` from 0"),
        ([0, 8], {"max_search_points": 0}, "`max_search_points`"),
        ([0, 8], {"measure_type": 3}, "OBBMeasureType"),
    ]:
        with pytest.raises(ValueError, match=message):
            fit_sets(CUBE, offsets, **options)
    with pytest.raises(ValueError, match="at least one point"):
        fit(np.zeros((0, 3)))
    with pytest.raises(TypeError, match="`points` of vec3f"):
        geometry.oriented_bounding_box(wp.array(CUBE, dtype=wp.vec3d))
    assert live_bytes() == before


def test_the_spiral_follows_its_formula_and_covers_the_rotations(device):
    @wp.kernel(enable_backward=False)
    def spiral(first: int, count: int, turns: wp.array[wp.quat]):
        turns[wp.tid()] = geometry.super_fibonacci(first + wp.tid(), count)

    turns = wp.zeros(2000, dtype=wp.quat)
    psi = max(np.roots([1, 0, 0, -1, -4]).real)
    for first, count in ((10**7, 2 * 10**7), (0, 2000)):
        wp.launch(spiral, 2000, [first, count, turns])
        s = first + np.arange(2000) + 0.5
        pairs = [(np.sqrt(s / count), 2 * np.pi * s / 2**0.5), (np.sqrt(1 - s / count), 2 * np.pi * s / psi)]
        expected = np.stack([radius * f(angle) for radius, angle in pairs for f in (np.sin, np.cos)], -1)
        np.testing.assert_allclose(turns.numpy(), expected, atol=2e-6)
    nearest = abs(Rotation.random(500, random_state=0).as_quat() @ turns.numpy().T).max(axis=1)
    assert 2 * np.arccos(nearest.min()) < 1.5 * np.cbrt(6 * np.pi / 2000)
