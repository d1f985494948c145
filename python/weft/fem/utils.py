"""The cells of meshes on a grid of vertices, which are numbered with the last axis varying fastest."""

import operator
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

__all__ = ["grid_to_hexes", "grid_to_quads", "grid_to_tets", "grid_to_tris"]

_Indices: TypeAlias = NDArray[np.int64]


def _split_grid(resolution: tuple[int, ...], pieces: list[str], mirrors: bool = False) -> _Indices:
    """The vertices of the pieces of each grid cell, in an array of shape (*resolution, pieces, corners).

    A piece lists its corners as offsets along the axes. With `mirrors`, neighbours are mirror images.
    """
    if min(map(operator.index, resolution)) < 0:
        raise ValueError(f"expected a resolution that is not negative, but found {resolution}")
    offsets = np.array([[list(map(int, corner)) for corner in piece.split()] for piece in pieces])
    vertices = np.zeros((), np.int64)
    for axis, count in enumerate(resolution):
        cells = np.arange(count)[:, None, None]
        along = cells + (offsets[..., axis] ^ (cells % 2) if mirrors else offsets[..., axis])
        vertices = np.expand_dims(vertices, axis) * (count + 1) + along
    return vertices


def grid_to_tris(Nx: int, Ny: int) -> _Indices:
    """Two counter-clockwise triangles for each cell, of shape (2 Nx Ny, 3). Here cells go along x first."""
    return _split_grid((Nx, Ny), ["00 10 11", "00 11 01"]).swapaxes(0, 1).reshape(-1, 3)


def grid_to_quads(Nx: int, Ny: int) -> _Indices:
    """Counter-clockwise quadrilaterals, of shape (Nx Ny, 4)."""
    return _split_grid((Nx, Ny), ["00 10 11 01"]).reshape(-1, 4)


def grid_to_tets(Nx: int, Ny: int, Nz: int) -> _Indices:
    """Five tetrahedra for each cell, of shape (5 Nx Ny Nz, 4).

    Neighbouring cells are mirror images, so that their faces match. Both orientations occur.
    """
    pieces = ["000 001 010 100", "011 010 001 111", "101 001 111 100", "110 111 100 010", "100 001 010 111"]
    return _split_grid((Nx, Ny, Nz), pieces, mirrors=True).reshape(-1, 4)


def grid_to_hexes(Nx: int, Ny: int, Nz: int) -> _Indices:
    """Hexahedra, of shape (Nx Ny Nz, 8): the lower face in z counter-clockwise, and then the upper one."""
    return _split_grid((Nx, Ny, Nz), ["000 100 110 010 001 101 111 011"]).reshape(-1, 8)
