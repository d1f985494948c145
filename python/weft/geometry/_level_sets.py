"""Extractors of level sets from dense fields."""

from __future__ import annotations

import abc
from typing import Literal

from weft import _core
from weft._arrays.array import array
from weft._geometry.marching import Corner, MarchingTables, dense_level_set

Topology = Literal["triangle", "quad"]
_TOPOLOGIES = {"triangle": _core.TOPOLOGY_TRIANGLES, "quad": _core.TOPOLOGY_QUADS}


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
        self.verts, self.indices = self._extract(field, threshold)

    def _extract(self, field: array, threshold: float) -> tuple[array, array]:
        return self.extract(field, threshold, lower=self.lower, upper=self.upper)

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
        return dense_level_set(field, threshold, lower, upper)


def _topology_named(name: str) -> int:
    if name not in _TOPOLOGIES:
        raise ValueError(f"expected the topology 'triangle' or 'quad', but found {name!r}")
    return _TOPOLOGIES[name]


class IsoSurfaceNets(IsoSurfaceBase):
    """Surface nets: a point for each pass of the surface through a cell, and a quad around each crossed edge.

    With the `topology` "triangle", each quad is two triangles. With "quad", it has four indices.
    """

    def __init__(
        self,
        nx: int,
        ny: int,
        nz: int,
        *,
        lower: Corner = None,
        upper: Corner = None,
        topology: Topology = "triangle",
    ) -> None:
        _topology_named(topology)
        super().__init__(nx, ny, nz, lower=lower, upper=upper)
        self.topology = topology

    def _extract(self, field: array, threshold: float) -> tuple[array, array]:
        return self.extract(field, threshold, lower=self.lower, upper=self.upper, topology=self.topology)

    @classmethod
    def extract(
        cls,
        field: array,
        threshold: float = 0.0,
        *,
        lower: Corner = None,
        upper: Corner = None,
        topology: Topology = "triangle",
    ) -> tuple[array, array]:
        return dense_level_set(field, threshold, lower, upper, _topology_named(topology))
