"""Tools for surfaces."""

from weft.geometry._level_sets import IsoSurfaceBase, IsoSurfaceMarchingCubes

__all__ = ["IsoSurfaceBase", "IsoSurfaceMarchingCubes"]
