"""Tools for surfaces."""

from weft._naming import publish as _publish
from weft.geometry._level_sets import IsoSurfaceBase, IsoSurfaceMarchingCubes

__all__ = ["IsoSurfaceBase", "IsoSurfaceMarchingCubes"]
_publish(globals(), __all__)
