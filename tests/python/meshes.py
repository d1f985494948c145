"""Meshes for the tests, and their queries by brute force in float64."""

import numpy as np

import weft as wp


def vectors(values, **options):
    return wp.array(np.asarray(values, np.float32).reshape(-1, 3), dtype=wp.vec3, **options)


def make_mesh(points, faces, **options):
    return wp.Mesh(vectors(points), wp.array(np.reshape(faces, (-1, 3)), dtype=int), **options)


def rounded(values):
    return np.asarray(values, np.float32).astype(np.float64)


def soup(rng, count, size=0.3):
    points = rng.uniform(-1, 1, (count, 1, 3)) + rng.normal(0, size, (count, 3, 3))
    return rounded(points.reshape(-1, 3)), np.arange(3 * count).reshape(-1, 3)


def ball(levels):
    """An octahedron, subdivided and pushed out to the unit sphere."""
    points = list(np.concatenate([np.eye(3), -np.eye(3)]))
    faces = [(x, y, z)[:: 1 if (x + y + z) % 2 else -1] for x in (0, 3) for y in (1, 4) for z in (2, 5)]
    for _ in range(levels):
        middles = {}
        for face in faces:
            for edge in map(frozenset, zip(face, face[1:] + face[:1], strict=True)):
                if middles.setdefault(edge, len(points)) == len(points):
                    points.append(sum(points[i] for i in edge))
        points = [p / np.linalg.norm(p) for p in points]
        old, faces = faces, []
        for a, b, c in old:
            ab, bc, ca = (middles[frozenset(edge)] for edge in ((a, b), (b, c), (c, a)))
            faces += [(a, ab, ca), (b, bc, ab), (c, ca, bc), (ab, bc, ca)]
    return rounded(points), np.array(faces)


def urchin(rng, levels=2):
    """A closed solid with sharp spikes, pits and saddles."""
    points, faces = ball(levels)
    return rounded(points * np.exp(rng.uniform(-2, 0.5, (len(points), 1)))), faces


def dot(a, b):
    return np.sum(a * b, axis=-1)


def corners(points, faces, origins):
    """Each of shape (origin, face, 3)."""
    return [points[faces[:, k]] - origins[:, None] for k in range(3)]


def distances(points, faces, probes):
    """From each probe to each face."""
    a, b, c = corners(points, faces, probes)
    normal = np.cross(b - a, c - a)
    best, is_over = np.inf, dot(normal, normal) > 0
    with np.errstate(all="ignore"):
        for p, q in (a, b), (b, c), (c, a):
            t = np.clip(np.nan_to_num(-dot(p, q - p) / dot(q - p, q - p)), 0, 1)
            best = np.fmin(best, np.linalg.norm(p + t[..., None] * (q - p), axis=-1))
            is_over &= dot(np.cross(p, q), normal) > 0
        return np.where(is_over, np.abs(dot(a, normal)) / np.linalg.norm(normal, axis=-1), best)


def crossings(points, faces, starts, directions):
    """The t of each ray at each face, or inf."""
    a, b, c = corners(points, faces, starts)
    sides = np.array([dot(np.cross(p, q), directions[:, None]) for p, q in ((a, b), (b, c), (c, a))])
    with np.errstate(all="ignore"):
        t = dot(a, np.cross(b, c)) / sides.sum(axis=0)
    return np.where(((sides > 0).all(axis=0) | (sides < 0).all(axis=0)) & (t >= 0), t, np.inf)


def winding_numbers(points, faces, probes):
    """By Girard's theorem."""
    a, b, c = corners(points, faces, probes)
    volume = dot(a, np.cross(b, c))
    angles = [
        np.arctan2(np.abs(volume) * np.linalg.norm(p, axis=-1), dot(np.cross(p, q), np.cross(p, r)))
        for p, q, r in ((a, b, c), (b, c, a), (c, a, b))
    ]
    return np.sum(np.sign(volume) * (sum(angles) - np.pi), axis=1) / (4 * np.pi)
