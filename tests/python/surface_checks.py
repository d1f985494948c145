"""Checks that the tests of level sets share."""

import numpy as np
import pytest

import weft as wp


def noise(*shape):
    """Random nodes within a border of high ones."""
    inner = np.random.default_rng(3).normal(size=[n - 2 for n in shape])
    return np.pad(inner, 1, constant_values=1).astype(np.float32)


def assert_closed(points, faces):
    """Each side of a face occurs once in each direction, and each point is used."""
    sides = np.stack([faces, np.roll(faces, 1, axis=1)], axis=2).reshape(-1, 2).astype(np.int64)
    forward, backward = np.sort(sides @ [1 << 32, 1]), np.sort(sides @ [1, 1 << 32])
    assert (forward == backward).all() and (np.diff(forward) > 0).all()
    assert (np.unique(faces) == np.arange(len(points))).all()


def assert_gradient_of_points(points_of, values):
    """Against central differences, with steps that change no value's sign."""
    given = wp.array(values, requires_grad=True)
    with wp.Tape() as tape:
        points = points_of(given)
        given.fill_(1.0)  # the gradient is that of the values as they were
    seeds = np.random.default_rng(0).normal(size=(len(points), 3))
    tape.backward(grads={points: wp.array(seeds, wp.vec3)})
    gradient = given.grad.numpy()
    assert gradient.any()
    for node in np.ndindex(values.shape):
        step = np.zeros_like(values)
        step[node] = 0.01 * values[node]
        up, down = ((points_of(wp.array(values + s)).numpy() * seeds).sum() for s in (step, -step))
        assert gradient[node] == pytest.approx((up - down) / (2 * step[node]), rel=0.01, abs=0.01)
