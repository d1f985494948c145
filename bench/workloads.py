"""Each workload's constants, and its inputs at a scale. `ports/` has the code."""

import math

import numpy as np

SHARE = 0.25
COURANT = 0.2
MARCH_STEPS, MARCH_HIT = 64, 0.001
SOFTENING = 0.01
DENSITY_SIDE = 256
MPM_DT, MPM_MU, MPM_LAMBDA, MPM_WALL = 0.05, 2.0, 3.0, 3  # cells and particles have unit size and mass
SPH_REST, SPH_STIFFNESS, SPH_VISCOSITY = 3.0, 2.0, 0.1  # the smoothing radius is one
SWEEPS = 200
CLOTH_STEPS, CLOTH_DT, CLOTH_STIFFNESS, CLOTH_DAMPING = 32, 0.02, 100.0, 1.0


def noise(*shape, seed=0):
    """Uniform in [0, 1). To be quick to make, a long array repeats after some millions of values."""
    period = min(math.prod(shape), 4_000_037)
    return np.resize(np.random.default_rng([seed, *shape]).random(period, dtype=np.float32), shape)


def lattice(*shape):
    return np.ascontiguousarray(np.indices(shape, dtype=np.float32).reshape(len(shape), -1).T)


def launch(scale):
    """a launch of four threads from Python"""
    return {"a": noise(4), "b": noise(4, seed=1)}


def stream(scale):
    """two arrays read and one written"""
    return {"a": noise(8_000_000 * scale), "b": noise(8_000_000 * scale, seed=1)}


def wave(scale):
    """a stencil with clamped indices"""
    return {"before": noise(1500 * scale, 1500), "now": noise(1500 * scale, 1500, seed=1)}


def march(scale):
    """rays that each leave a loop at their own time"""
    return {"shape": (200 * scale, 400)}


def gravity(scale):
    """all pairs of bodies, in a loop that sums"""
    return {"bodies": noise(4096 * scale, 4)}


def scatter(scale):
    """particles added to a grid at random places"""
    return {"points": noise(1_000_000 * scale, 2)}


def gradient(scale):
    """a least-squares loss and its gradient"""
    return {"x": noise(250_000 * scale), "fit": np.float32([0.5, 1.0, 1.0])}


def mpm(scale):
    """elastic MPM: particles to a 3-D grid and back"""
    cells = lattice(24 * scale, 24, 24)
    count = 8 * len(cells)
    return {
        "x": np.repeat(cells, 8, axis=0) + noise(count, 3) + 2,
        "v": noise(count, 3, seed=1) - 0.5,
        "affine": 0.1 * noise(count, 3, 3),
        "strain": 0.1 * noise(count, 3, 3, seed=1) + np.eye(3, dtype=np.float32),
        "shape": (24 * scale + 8, 32, 32),
    }


def sph(scale):
    """SPH: a neighbour grid built, then densities and forces"""
    sites = np.random.default_rng(0).permutation(lattice(32 * scale, 32, 32))
    x = 0.5 * sites + 0.25 * noise(len(sites), 3) + 1
    return {"x": x, "v": noise(len(x), 3, seed=1) - 0.5, "shape": (16 * scale + 2, 18, 18)}


def pressure(scale):
    """a fluid's pressure solve: 200 small sweeps in a graph"""
    return {"u": noise(130, 130) - 0.5, "v": noise(130, 130, seed=1) - 0.5}


def cloth(scale):
    """32 steps of a cloth of springs, and their backward pass"""
    index = np.arange(64 * scale * 64, dtype=np.int32).reshape(64 * scale, 64)
    ends = [
        (index[1:], index[:-1]),
        (index[:, 1:], index[:, :-1]),
        (index[1:, 1:], index[:-1, :-1]),
        (index[1:, :-1], index[:-1, 1:]),
    ]
    springs = np.concatenate([np.stack([a.ravel(), b.ravel()], axis=1) for a, b in ends])
    x = lattice(*index.shape, 1)
    return {
        "x": x,
        "v": noise(len(x), 3) - 0.5,
        "springs": springs,
        "rest": np.linalg.norm(x[springs[:, 0]] - x[springs[:, 1]], axis=1),
        "mobility": np.float32(x[:, 1] > 0),  # one edge is pinned
    }


WORKLOADS = {
    f.__name__: f
    for f in (launch, stream, wave, march, gravity, scatter, gradient, mpm, sph, pressure, cloth)
}
