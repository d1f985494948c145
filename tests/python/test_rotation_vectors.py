"""Rotation vectors at and near the identity, against the series of the quaternion exponential."""

import math

import numpy as np
import pytest

import weft as wp

AXIS = np.array([2.0, -3.0, 6.0]) / 7
# The builtins change from a series to a closed form near 0.1.
ANGLES = np.array([0, 1e-30, 1e-8, 1e-3, 0.0995, 0.1005, 0.5, 3.0])
WEIGHTS, DIRECTION = np.array([0.7, -1.3, 0.4, 1.1]), np.array([0.3, 0.9, -0.5])


def exponential(v):
    """The quaternion, and its first and second derivatives by `v`."""
    square, eye = v @ v / 4, np.eye(3)
    cosine, ratio = (
        np.polynomial.Polynomial([(-1) ** k / math.factorial(2 * k + odd) for k in range(20)])
        for odd in (0, 1)
    )
    c, r = ([p.deriv(order)(square) for order in range(3)] for p in (cosine, ratio / 2))
    first = np.vstack([r[0] * eye + r[1] / 2 * np.outer(v, v), c[1] / 2 * v])
    mixed = sum(np.einsum(text, eye, v) for text in ("ij,k->ijk", "ik,j->ijk", "jk,i->ijk"))
    second = r[1] / 2 * mixed + r[2] / 4 * np.einsum("i,j,k->ijk", v, v, v)
    return np.append(r[0] * v, c[0]), first, np.vstack([second, [c[1] / 2 * eye + c[2] / 4 * np.outer(v, v)]])


def derivatives(load, scalar, expression):
    """The values of an expression of `v`, and a weighted sum's gradient and Hessian-vector product."""
    c = "d" if scalar == "float64" else "f"
    kernel = load(f"""
        @wp.kernel
        def k(vectors: wp.array[wp.vec3{c}], weights: wp.quat{c}, out: wp.array[wp.quat{c}],
              loss: wp.array[wp.{scalar}]):
            v = vectors[wp.tid()]
            q = {expression}
            out[wp.tid()] = q
            wp.atomic_add(loss, 0, wp.dot(q, weights))
    """).k
    vector, quaternion = getattr(wp, f"vec3{c}"), getattr(wp, f"quat{c}")
    vectors = wp.array(np.outer(ANGLES, AXIS), dtype=vector, requires_grad=True)
    out, loss = wp.zeros(len(ANGLES), dtype=quaternion), wp.zeros(1, getattr(wp, scalar), requires_grad=True)
    with wp.Tape() as tape:
        wp.launch(kernel, len(ANGLES), [vectors, quaternion(*WEIGHTS), out, loss])
    product = tape.hvp(loss, {vectors: wp.array(np.tile(DIRECTION, (len(ANGLES), 1)), dtype=vector)})[vectors]
    tape.backward(loss)
    return out.numpy(), vectors.grad.numpy(), product.numpy()


each_precision = pytest.mark.parametrize(("scalar", "tolerance"), [("float32", 2e-5), ("float64", 1e-13)])


@each_precision
def test_the_quaternion_and_its_derivatives(device, load, scalar, tolerance):
    found = derivatives(load, scalar, "wp.quat_from_rotation_vector(v)")
    for angle, value, gradient, product in zip(ANGLES, *found, strict=True):
        expected, first, second = exponential(angle * AXIS)
        np.testing.assert_allclose(value, expected, rtol=tolerance)
        np.testing.assert_allclose(gradient, WEIGHTS @ first, atol=tolerance, rtol=0)
        np.testing.assert_allclose(product, WEIGHTS @ (second @ DIRECTION), atol=tolerance, rtol=0)


@each_precision
@pytest.mark.parametrize("factor", [1, -2])
def test_the_inverse_undoes_it(device, load, scalar, tolerance, factor):
    turned = f"wp.quat_from_rotation_vector(v) * v.dtype({factor})"
    values, gradients, products = derivatives(
        load, scalar, f"wp.quaternion(wp.quat_to_rotation_vector({turned}), v.dtype(0))"
    )
    np.testing.assert_allclose(values[:, :3], np.outer(ANGLES, AXIS), rtol=tolerance)
    np.testing.assert_allclose(gradients, np.tile(WEIGHTS[:3], (len(ANGLES), 1)), atol=tolerance, rtol=0)
    np.testing.assert_allclose(products, 0, atol=tolerance)


def test_extremes_from_python():
    assert list(wp.quat_from_rotation_vector(wp.vec3())) == [0, 0, 0, 1]
    assert wp.length(wp.quat_from_rotation_vector(wp.vec3(1e30, 0, 0))) == pytest.approx(1)
    assert list(wp.quat_to_rotation_vector(wp.quat(0, 0, 0, 0))) == [0, 0, 0]
    assert list(wp.quat_to_rotation_vector(wp.quat(0, 1, 0, 0))) == pytest.approx([0, math.pi, 0])
    half = wp.quat_to_rotation_vector(wp.quat_from_rotation_vector(wp.vec3h(0.0625, 0, 0)))
    assert float(half[0]) == pytest.approx(0.0625, rel=2e-3)
