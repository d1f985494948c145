"""Noise: its range, smoothness and period, and its derivatives against finite differences."""

import numpy as np
import pytest
from support import random

import weft as wp

POINTS = {1: "p[0]", 2: "p[:2]", 3: "p[:3]", 4: "p"}


@pytest.fixture
def field(load):
    """Makes a function of points from an expression. With `weights`, it gives the weighted sum's gradient."""

    def make(expression):
        module = load(f"""
            @wp.kernel
            def k(seed: int, count: int, points: wp.array[wp.vec4], out: wp.array[wp.vec3]):
                state, p = wp.rand_init(seed), points[wp.tid()]
                out[wp.tid()] = {expression}
            """)

        def sample(points, seed=1, count=1, weights=None):
            given = wp.array(points, dtype=wp.vec4, requires_grad=True)
            out = wp.zeros(len(points), dtype=wp.vec3, requires_grad=True)
            with wp.Tape() as tape:
                wp.launch(module.k, len(points), [seed, count, given, out])
            if weights is None:
                return out.numpy()
            tape.backward(grads={out: wp.array(np.tile(weights, (len(points), 1)), dtype=wp.vec3)})
            return given.grad.numpy()

        return sample

    return make


def jacobian(sample, points, step=2.0**-9, **options):
    return np.stack(
        [
            (sample(points + h, **options) - sample(points - h, **options)) / (2 * step)
            for h in step * np.eye(4)
        ],
        axis=-1,
    )


@pytest.mark.parametrize(("n", "deviation"), [(1, 0.139), (2, 0.215), (3, 0.191), (4, 0.169)])
def test_noise(device, field, n, deviation):
    sample = field(f"wp.vec3(wp.noise(state, {POINTS[n]}))")
    points = random(50_000, 4, low=-1000, high=1000)
    values = sample(points)[:, 0]
    assert abs(values).max() <= np.sqrt(n) / 2 and abs(values.mean()) < 0.005
    assert values.std() == pytest.approx(deviation, rel=0.03)
    assert not sample(np.round(points)).any()
    for other in [sample(points, seed=2), *(sample(points + shift) for shift in 2 * np.eye(4)[:n])]:
        assert abs(np.corrcoef(values, other[:, 0])[0, 1]) < 0.06

    # Some coordinates are whole, where cells meet.
    points = np.round(random(200, 4, low=-3, high=3) * 8) / 8
    np.testing.assert_allclose(sample(points, weights=[1, 0, 0]), jacobian(sample, points)[:, 0], atol=3e-4)


@pytest.mark.parametrize("n", POINTS)
def test_periodic_noise(device, field, n):
    periods = [3, 5, 2, 4][:n]
    sample = field(f"wp.vec3(wp.pnoise(state, {POINTS[n]}, count, {str(periods[1:])[1:-1]}))")
    points = np.round(random(500, 4, low=-8, high=8) * 8) / 8
    values = sample(points, count=3)
    for period, axis in zip(periods, np.eye(4), strict=False):
        np.testing.assert_array_equal(sample(points + period * axis, count=3), values)
        assert abs(sample(points + axis, count=3) - values).max() > 0.05
    near = jacobian(sample, points, step=2.0**-12, count=3)
    np.testing.assert_allclose(jacobian(sample, points, count=3), near, atol=2e-3)


def test_curl_noise_in_the_plane_is_the_turned_gradient_of_noise(device, field):
    points = random(100, 4, low=-3, high=3)
    slope = field("wp.vec3(wp.noise(state, p[:2]))")(points, weights=[1, 0, 0])
    curl = field("wp.vec3(wp.curlnoise(state, xy=p[:2]), 0.0)")(points)
    np.testing.assert_allclose(curl[:, :2], slope[:, [1, 0]] * [-1, 1], atol=1e-5)


@pytest.mark.parametrize(("n", "deviation"), [(2, 0.625), (3, 0.703), (4, 0.587)])
def test_curl_noise(device, field, n, deviation):
    curl = f"wp.curlnoise(state, {POINTS[n]}, octaves=wp.uint32(count), lacunarity=1.5, gain=0.25)"
    sample = field(f"wp.vec3({curl}, 0.0)" if n == 2 else curl)
    np.testing.assert_allclose(sample(random(20_000, 4, low=-99, high=99)).std(0)[:n], deviation, rtol=0.03)

    points = np.round(random(100, 4, low=-3, high=3) * 1024) / 1024
    octaves = sum(0.25**i * sample(points * 1.5**i) for i in range(3))
    np.testing.assert_allclose(sample(points, count=3), octaves, atol=1e-5)
    assert not sample(points, count=0).any()

    expected, weights = jacobian(sample, points, count=3), np.array([1, -2, 0.5])
    np.testing.assert_allclose(np.trace(expected, axis1=1, axis2=2), 0, atol=5e-3)
    np.testing.assert_allclose(sample(points, count=3, weights=weights), weights @ expected, atol=0.05)
