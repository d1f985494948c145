"""Random numbers: the published hash, the state's way through control flow, and the distributions."""

import math

import numpy as np
import pytest

import weft as wp


def pcg(x):
    state = (x * 747796405 + 2891336453) % 2**32
    word = ((state >> ((state >> 28) + 4)) ^ state) * 277803737 % 2**32
    return (word >> 22) ^ word


class Generator:
    def __init__(self, seed, offset):
        self.state = pcg((seed + pcg(offset)) % 2**32)

    def next(self):
        self.state = pcg(self.state)
        return self.state

    def real(self):
        return (self.next() >> 8) / 2**24


def test_the_state_advances_only_where_a_call_runs(device):
    @wp.func
    def by_value(state: wp.uint32):
        return wp.randf(state)

    @wp.kernel
    def draw(seed: int, out: wp.array2d[int]):
        i = wp.tid()
        state = wp.rand_init(seed, i)
        by_value(state)
        tries = 0
        while wp.randf(state) < 0.7:
            tries += 1
        if i % 2 == 0 and wp.randf(state) < 0.5:
            tries += 100
        out[i, 0] = tries + (wp.randi(state, -5, 1000) if i % 3 == 0 else 0)
        out[i, 1] = int(wp.randu(state) >> 1)

    def expected(i):
        g, tries = Generator(42, i), 0
        while g.real() < 0.7:
            tries += 1
        tries += 100 * (i % 2 == 0 and g.real() < 0.5)
        return [tries + (g.next() % 1005 - 5 if i % 3 == 0 else 0), g.next() >> 1]

    out = wp.zeros((50, 2), dtype=int)
    wp.launch(draw, 50, [42, out])
    assert out.numpy().tolist() == [expected(i) for i in range(50)]


# The expression, then the mean and the mean square of each component.
@pytest.mark.parametrize(
    ("sample", "mean", "square"),
    [
        (
            "wp.vec3(wp.randf(s, 2.0, 4.0), wp.randn(s), float(wp.sample_cdf(s, cdf)))",
            [3, 0, 1.25],
            [28 / 3, 1, 2.25],
        ),
        ("wp.vec3(wp.sample_triangle(s), 0.0)", [1 / 3, 1 / 3, 0], [1 / 6, 1 / 6, 0]),
        ("wp.vec3(wp.sample_unit_ring(s), 0.0)", 0, [1 / 2, 1 / 2, 0]),
        ("wp.vec3(wp.sample_unit_disk(s), 0.0)", 0, [1 / 4, 1 / 4, 0]),
        ("wp.sample_unit_cube(s)", 0, 1 / 12),
        ("wp.sample_unit_sphere_surface(s)", 0, 1 / 3),
        ("wp.sample_unit_sphere(s)", 0, 1 / 5),
        ("wp.sample_unit_hemisphere_surface(s)", [0, 0, 1 / 2], 1 / 3),
        ("wp.sample_unit_hemisphere(s)", [0, 0, 3 / 8], 1 / 5),
    ],
)
def test_distributions(device, load, sample, mean, square):
    module = load(f"""
        @wp.kernel
        def k(cdf: wp.array[float], out: wp.array[wp.vec3]):
            s = wp.rand_init(1, wp.tid())
            out[wp.tid()] = {sample}
        """)
    out = wp.zeros(200_000, dtype=wp.vec3)
    wp.launch(module.k, len(out), [wp.array([0.25, 0.5, 1.0], dtype=float), out])
    values = out.numpy().astype(np.float64)
    np.testing.assert_allclose(values.mean(0), mean, atol=0.01)
    np.testing.assert_allclose((values**2).mean(0), square, rtol=0.015)


@wp.kernel
def draw_poisson(mean: float, out: wp.array2d[wp.uint32]):
    i = wp.tid()
    state = wp.rand_init(3, i)
    out[i, 0] = wp.poisson(state, lam=mean)
    out[i, 1] = state


def poisson_counts_and_states(mean, count):
    out = wp.zeros((count, 2), dtype=wp.uint32)
    wp.launch(draw_poisson, count, [mean, out])
    return out.numpy().T


@pytest.mark.parametrize("mean", [0.25, 9.5, 10, 47.5, 1e7])
def test_poisson_has_the_right_distribution(device, mean):
    counts = np.sort(poisson_counts_and_states(mean, 200_000)[0])
    reach = 8 * math.sqrt(mean) + 5
    values = np.arange(max(0, int(mean - reach)), int(mean + reach))
    expected = np.cumsum([math.exp(k * math.log(mean) - mean - math.lgamma(k + 1)) for k in values])
    np.testing.assert_allclose(np.searchsorted(counts, values, "right") / len(counts), expected, atol=0.004)


@pytest.mark.parametrize("mean", [0, -1, np.nan])
def test_poisson_without_a_positive_mean_draws_nothing(device, mean):
    counts, states = poisson_counts_and_states(mean, 10)
    assert not counts.any() and states.tolist() == [Generator(3, i).state for i in range(10)]


def test_poisson_saturates(device):
    assert (poisson_counts_and_states(np.inf, 10)[0] == 2**32 - 1).all()
