"""Marching cubes."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable
from typing import Any

from weft import _core
from weft._arrays.array import array
from weft._geometry.level_sets import Corner, IsoSurfaceBase, dense_level_set
from weft._runtime import DeviceLike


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


def _other_name(name: str) -> property:
    return property(
        lambda self: getattr(self, name), lambda self, value: setattr(self, name, value), doc=f"`{name}`."
    )


def _one_corner(name: str, *spellings: Any) -> Corner:
    """Of the arguments that can give a corner, the one that does."""
    given = [value for value in spellings if isinstance(value, Iterable)]
    if len(given) > 1:
        raise TypeError(
            f"expected `{name}` once, but found it also by position or as `domain_bounds_{name}_corner`"
        )
    return given[0] if given else None


class MarchingCubes(IsoSurfaceBase):
    """Marching cubes on fields of `nx` by `ny` by `nz` nodes, also called `geometry.IsoSurfaceMarchingCubes`.

    `lower` and `upper` place the first node and the last. They can also be the fourth and fifth argument, or
    go by the names `domain_bounds_lower_corner` and `domain_bounds_upper_corner`. The results are as large as
    they need to be and on the field's device, so `max_verts`, `max_tris` and `device` are only kept.
    """

    CUBE_CORNER_OFFSETS = _Table("corners")
    EDGE_TO_CORNERS = _Table("edges")
    CASE_TO_TRI_RANGE = _Table("case_starts")
    TRI_LOCAL_INDICES = _Table("triangles")

    domain_bounds_lower_corner = _other_name("lower")
    domain_bounds_upper_corner = _other_name("upper")

    def __init__(
        self,
        nx: int,
        ny: int,
        nz: int,
        max_verts: int | Corner = 0,
        max_tris: int | Corner = 0,
        device: DeviceLike = None,
        domain_bounds_lower_corner: Corner = None,
        domain_bounds_upper_corner: Corner = None,
        *,
        lower: Corner = None,
        upper: Corner = None,
    ) -> None:
        lower = _one_corner("lower", lower, max_verts, domain_bounds_lower_corner)
        upper = _one_corner("upper", upper, max_tris, domain_bounds_upper_corner)
        super().__init__(nx, ny, nz, lower=lower, upper=upper)
        self.max_verts = 0 if max_verts is lower else max_verts
        self.max_tris = 0 if max_tris is upper else max_tris
        self.device = _core.get_device(device)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle can have the corners under either name."""
        for name, value in state.items():
            setattr(self, name, value)

    def resize(self, nx: int, ny: int, nz: int, max_verts: int = 0, max_tris: int = 0) -> None:
        """Changes the shape of the fields that `surface` takes."""
        super().resize(nx, ny, nz)
        self.max_verts, self.max_tris = max_verts, max_tris

    @classmethod
    def extract(
        cls, field: array, threshold: float = 0.0, *, lower: Corner = None, upper: Corner = None
    ) -> tuple[array, array]:
        return dense_level_set(field, threshold, lower, upper)

    @staticmethod
    def extract_surface_marching_cubes(
        field: array,
        threshold: float = 0.0,
        domain_bounds_lower_corner: Corner = None,
        domain_bounds_upper_corner: Corner = None,
    ) -> tuple[array, array]:
        """`extract`, with other names for the corners."""
        return dense_level_set(field, threshold, domain_bounds_lower_corner, domain_bounds_upper_corner)
