"""Extractors of level sets from dense fields. Pickles name this module."""

from __future__ import annotations

from typing import Literal

from weft import _core
from weft._arrays.array import array
from weft._geometry.level_sets import Corner, IsoSurfaceBase, dense_level_set
from weft._geometry.marching import MarchingCubes
from weft._naming import publish

__all__ = ["IsoSurfaceBase", "IsoSurfaceMarchingCubes", "IsoSurfaceNets"]

IsoSurfaceMarchingCubes = MarchingCubes
publish({"__name__": "weft", "MarchingCubes": MarchingCubes}, ["MarchingCubes"])  # by whichever name it comes

Topology = Literal["triangle", "quad"]
_TOPOLOGIES = {"triangle": _core.TOPOLOGY_TRIANGLES, "quad": _core.TOPOLOGY_QUADS}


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
