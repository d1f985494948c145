"""Quadrature rules, against the exact means of monomials."""

import itertools
import math

import numpy as np
import pytest
from scipy.special import roots_jacobi, roots_legendre

from weft.fem.polynomial import Polynomial, cell_quadrature, is_closed, lagrange_scales, quadrature_1d

GAUSS, LOBATTO, CLOSED, OPEN = Polynomial
DIMENSIONS = {"segment": 1, "square": 2, "cube": 3, "triangle": 2, "tetrahedron": 3}


@pytest.mark.parametrize("count", [1, 2, 3, 8, 33, 256])
def test_gauss_points_are_scipys(count):
    points, weights = quadrature_1d(count, GAUSS)
    roots, expected = roots_legendre(count)
    np.testing.assert_allclose(points, (1 + roots) / 2, atol=1e-15)
    np.testing.assert_allclose(weights, expected / 2, rtol=1e-9)
    if count > 2:
        inner = (1 + roots_jacobi(count - 2, 1, 1)[0]) / 2
        np.testing.assert_allclose(quadrature_1d(count, LOBATTO)[0], [0, *inner, 1], atol=1e-15)


@pytest.mark.parametrize("family", Polynomial)
def test_an_interval_is_exact(family):
    for count in range(1 + is_closed(family), 13):
        points, weights = quadrature_1d(count, family)
        assert (points[0] == 0) == (points[-1] == 1) == is_closed(family)
        degree = {GAUSS: 2 * count - 1, LOBATTO: 2 * count - 3}.get(family, count - 1)
        powers = np.arange(degree + 1)
        np.testing.assert_allclose(weights @ points[:, None] ** powers, 1 / (powers + 1), rtol=1e-12)


@pytest.mark.parametrize("family", [None, *Polynomial])
@pytest.mark.parametrize("cell", DIMENSIONS)
def test_a_cell_is_exact(cell, family):
    dimension, is_simplex = DIMENSIONS[cell], cell.startswith("t")
    for order in range(6 if family else 12):
        points, weights = cell_quadrature(cell, order, family)
        tables = points.T[:, None] ** np.arange(order + 1)[:, None]
        for powers in itertools.product(range(order + 1), repeat=dimension):
            if not is_simplex:
                exact = 1 / math.prod(p + 1 for p in powers)
            elif sum(powers) <= order:
                exact = math.prod(map(math.factorial, (*powers, dimension)))
                exact /= math.factorial(sum(powers) + dimension)
            else:
                continue
            mean = weights @ tables[range(dimension), powers].prod(axis=0)
            assert abs(mean / exact - 1) < (1e-11 if family else 3e-14), (order, powers)
        if cell == "triangle":
            np.testing.assert_allclose(points.sum(axis=1), 1)
        else:
            assert not points[:, dimension:].any()
        if is_simplex and family is None:
            assert min(weights.min(), points.min(), 1 - points[:, :dimension].sum(axis=1).max()) > 0


@pytest.mark.parametrize(
    ("cell", "family", "counts"),
    [
        ("segment", None, [1, 1, 2, 2, 3, 3]),
        ("segment", LOBATTO, [2, 2, 3, 3, 4, 4]),
        ("segment", CLOSED, [2, 2, 3, 3, 5, 5]),
        ("segment", OPEN, [1, 1, 3, 3, 5, 5]),
        ("triangle", None, [1, 1, 3, 4, 6, 7, 12, 16, 16, 25]),
        ("triangle", GAUSS, [1, 4, 4, 9]),
        ("tetrahedron", None, [1, 1, 4, 8, 14, 14, 24, 64]),
    ],
)
def test_counts(cell, family, counts):
    assert [len(cell_quadrature(cell, order, family)[1]) for order in range(len(counts))] == counts


def test_lagrange_scales():
    np.testing.assert_allclose(lagrange_scales([0, 0.5, 1]), [2, -4, 2])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: quadrature_1d(1, CLOSED), "2 to 256"),
        (lambda: quadrature_1d(10**6, GAUSS), "1 to 256"),
        (lambda: quadrature_1d(2, "GL"), "Polynomial"),
        (lambda: cell_quadrature("cube", -1), "order"),
        (lambda: cell_quadrature("cube", 251), "order"),
        (lambda: cell_quadrature("prism", 1), "prism"),
        (lambda: lagrange_scales([0, 0]), "distinct"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
