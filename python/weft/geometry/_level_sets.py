"""Extractors of level sets from dense fields."""

from __future__ import annotations

import abc

from weft._arrays.array import array
from weft._geometry.marching import Corner, MarchingCubes, MarchingTables


class IsoSurfaceBase(abc.ABC):
    """Extracts level sets from fields of `nx` by `ny` by `nz` nodes, into `verts` and `indices`.

    `lower` and `upper` place the first node and the last.
    """

    def __init__(self, nx: int, ny: int, nz: int, *, lower: Corner = None, upper: Corner = None) -> None:
        self.resize(nx, ny, nz)
        self.lower, self.upper = lower, upper
        self.verts: array | None = None
        self.indices: array | None = None

    def resize(self, nx: int, ny: int, nz: int) -> None:
        """Changes the shape of the fields that `surface` takes."""
        self.nx, self.ny, self.nz = nx, ny, nz

    def surface(self, field: array, threshold: float) -> None:
        """Sets `verts` and `indices` to new arrays for the surface where `field` crosses `threshold`."""
        if field.shape != (self.nx, self.ny, self.nz):
            raise ValueError(
                f"expected a field of shape {self.nx, self.ny, self.nz}, but found {field.shape}"
            )
        self.verts, self.indices = self.extract(field, threshold, lower=self.lower, upper=self.upper)

    @classmethod
    @abc.abstractmethod
    def extract(
        cls, field: array, threshold: float = 0.0, *, lower: Corner = None, upper: Corner = None
    ) -> tuple[array, array]:
        """The points and flat indices of a level set."""


class IsoSurfaceMarchingCubes(IsoSurfaceBase, MarchingTables):
    """Marching cubes."""

    def __init__(self, nx: int, ny: int, nz: int, lower: Corner = None, upper: Corner = None) -> None:
        super().__init__(nx, ny, nz, lower=lower, upper=upper)

    @classmethod
    def extract(
        cls, field: array, threshold: float = 0.0, *, lower: Corner = None, upper: Corner = None
    ) -> tuple[array, array]:
        return MarchingCubes.extract_surface_marching_cubes(field, threshold, lower, upper)
