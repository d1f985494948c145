"""Solves for the symmetric quadrature rules of the triangle and the tetrahedron. It needs SciPy.

    python tools/solve_simplex_rules.py > src/fem/quadrature_orbits.h

A rule is a few orbits, each of them all the permutations of one point's barycentric coordinates. The unknowns
are those coordinates and a weight for each orbit. The equations say that every monomial has its exact mean.
Of the solutions with positive weights that random starts find, the one farthest from the boundary is taken.
"""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import least_squares  # type: ignore[import-untyped, unused-ignore]

STARTS = 40
# By order. An orbit is written with one letter for coordinates that are equal.
TRIANGLE = {1: "aaa", 2: "aab", 4: "aab aab", 5: "aaa aab aab", 6: "aab aab abc", 8: "aaa aab aab aab abc"}
TETRAHEDRON = {1: "aaaa", 2: "aaab", 3: "aaab aaab", 5: "aaab aaab aabb", 6: "aaab aaab aaab aabc"}


class Orbit(NamedTuple):
    weight: float
    coordinates: list[float]


def orbits_of(patterns: list[str], unknowns: Any) -> list[Orbit]:
    """The unknowns are squared and scaled, so that weights are positive and points are inside."""
    squares, orbits = iter(np.square(unknowns).tolist()), []
    for pattern in patterns:
        shares = {letter: next(squares) for letter in sorted(set(pattern))}
        total = math.fsum(shares[letter] for letter in pattern)
        orbits.append(Orbit(next(squares), [shares[letter] / total for letter in pattern]))
    return orbits


def solve(order: int, patterns: list[str]) -> list[Orbit]:
    corners = len(patterns[0])
    # The coordinates sum to 1, so the monomials of the highest degree span the others.
    powers = [
        p for p in itertools.combinations_with_replacement(range(order + 1), corners) if sum(p) == order
    ]
    means = np.array([math.prod(map(math.factorial, p)) for p in powers]) / math.perm(
        order + corners - 1, order
    )
    places = [
        np.array(sorted(set(itertools.permutations([pattern.index(letter) for letter in pattern]))))
        for pattern in patterns
    ]

    def errors(unknowns: Any) -> Any:
        sums = sum(
            orbit.weight * (np.array(orbit.coordinates)[place][:, None] ** powers).prod(axis=2).sum(axis=0)
            for orbit, place in zip(orbits_of(patterns, unknowns), places, strict=True)
        )
        return sums / means - 1

    random, solutions = np.random.default_rng(0), []
    for _ in range(STARTS):
        start = random.uniform(0.05, 0.4, sum(len(set(pattern)) + 1 for pattern in patterns))
        found = least_squares(errors, start, xtol=3e-16, ftol=3e-16, gtol=None, max_nfev=100)
        if np.abs(found.fun).max() < 2e-15:
            solutions.append(orbits_of(patterns, found.x))
    best = max(solutions, key=lambda orbits: min(min(orbit.coordinates) for orbit in orbits))
    total = math.fsum(orbit.weight * len(place) for orbit, place in zip(best, places, strict=True))
    return [orbit._replace(weight=orbit.weight / total) for orbit in best]


def main() -> None:
    print(
        "// Written by tools/solve_simplex_rules.py. Each row initializes an `orbit` of quadrature_cells.c."
    )
    print("// clang-format off")
    for dimension, rules in ((2, TRIANGLE), (3, TETRAHEDRON)):
        for order, patterns in rules.items():
            for weight, coordinates in solve(order, patterns.split()):
                listed = ", ".join(map(repr, sorted(coordinates, reverse=True)))
                print(f"{{{dimension}, {order}, {weight!r}, {{{listed}}}}},")


if __name__ == "__main__":
    main()
