"""Marching cubes."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable
from typing import Any

from weft import _core
from weft._arrays.array import array
from weft._runtime import DeviceLike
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


def _rows(table: bytes, width: int) -> tuple[tuple[int, ...], ...]:
    return tuple(tuple(table[i : i + width]) for i in range(0, len(table), width))


@functools.cache
def _tables() -> dict[str, tuple[Any, ...]]:
    raw = _core.marching_tables()
    padded = zip(_rows(raw["triangles"], 15), raw["triangle_counts"], strict=True)
    cases = [row[: 3 * count] for row, count in padded]
    return {
        "corners": _rows(raw["corners"], 3),
        "edges": _rows(raw["edges"], 2),
        "case_starts": tuple(itertools.accumulate(map(len, cases), initial=0)),
        "triangles": tuple(itertools.chain(*cases)),
    }


class _Table:
    """A class attribute that is derived on first use."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type) -> tuple[Any, ...]:
        return _tables()[self._name]


class MarchingTables:
    """The tables of marching cubes."""

    CUBE_CORNER_OFFSETS = _Table("corners")
    EDGE_TO_CORNERS = _Table("edges")
    CASE_TO_TRI_RANGE = _Table("case_starts")
    TRI_LOCAL_INDICES = _Table("triangles")


class MarchingCubes(MarchingTables):
    """Extracts level sets from fields of `nx` by `ny` by `nz` nodes, into `verts` and `indices`.

    The results are as large as they need to be and on the field's device, so `max_verts`, `max_tris` and
    `device` are only kept.
    """

    def __init__(
        self,
        nx: int,
        ny: int,
        nz: int,
        max_verts: int = 0,
        max_tris: int = 0,
        device: DeviceLike = None,
        domain_bounds_lower_corner: Corner = None,
        domain_bounds_upper_corner: Corner = None,
    ) -> None:
        self.resize(nx, ny, nz, max_verts, max_tris)
        self.device = _core.get_device(device)
        self.domain_bounds_lower_corner = domain_bounds_lower_corner
        self.domain_bounds_upper_corner = domain_bounds_upper_corner
        self.verts: array | None = None
        self.indices: array | None = None

    def resize(self, nx: int, ny: int, nz: int, max_verts: int = 0, max_tris: int = 0) -> None:
        """Changes the shape of the fields that `surface` takes."""
        self.nx, self.ny, self.nz, self.max_verts, self.max_tris = nx, ny, nz, max_verts, max_tris

    def surface(self, field: array, threshold: float) -> None:
        """Sets `verts` and `indices` to new arrays for the surface where `field` crosses `threshold`."""
        if field.shape != (self.nx, self.ny, self.nz):
            raise ValueError(
                f"expected a field of shape {self.nx, self.ny, self.nz}, but found {field.shape}"
            )
        self.verts, self.indices = self.extract_surface_marching_cubes(
            field, threshold, self.domain_bounds_lower_corner, self.domain_bounds_upper_corner
        )

    @staticmethod
    def extract_surface_marching_cubes(
        field: array,
        threshold: float = 0.0,
        domain_bounds_lower_corner: Corner = None,
        domain_bounds_upper_corner: Corner = None,
    ) -> tuple[array, array]:
        """The points and flat indices of a level set. The corners place the first node and the last."""
        return dense_level_set(field, threshold, domain_bounds_lower_corner, domain_bounds_upper_corner)
