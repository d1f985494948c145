"""What the extractors of level sets share."""

from __future__ import annotations

import abc
from collections.abc import Iterable

from weft import _core
from weft._arrays.array import array
from weft._types.scalars import SCALARS

Corner = Iterable[float] | None


def optional_corner(corner: Corner) -> tuple[float, ...] | None:
    return None if corner is None else tuple(corner)


def check_float32(field: array) -> array:
    """Gives its argument back. The extension refuses what is no array."""
    if isinstance(field, array) and field.dtype is not SCALARS["float32"]:
        raise TypeError(f"expected a field of float32, but found one of {field.dtype.__name__}")
    return field


def dense_level_set(
    field: array, threshold: float, lower: Corner, upper: Corner, topology: int | None = None
) -> tuple[array, array]:
    """Surface nets with a `topology`, and marching cubes without."""
    return _core.dense_level_set(
        field=check_float32(field),
        threshold=threshold,
        lower=optional_corner(lower),
        upper=optional_corner(upper),
        topology=topology,
    )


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
