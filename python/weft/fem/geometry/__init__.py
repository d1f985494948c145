"""Geometries. All but `DeformedGeometry` go by their names in `weft.fem`."""

from weft.fem.geometry._deformed import DeformedGeometry

__all__ = ["DeformedGeometry"]
