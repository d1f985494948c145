"""Marching cubes in the cells near a surface alone."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from weft import _core
from weft._arrays.array import array
from weft._errors import as_mismatch
from weft._geometry.level_sets import Corner, check_float32, optional_corner
from weft._language.function import Function
from weft._runtime import DeviceLike
from weft._types.scalars import SCALARS

if TYPE_CHECKING:
    from weft._core import _ImplicitField

Field = Callable[[array], array]


def _implicit_field(
    field: Field, threshold: float, lipschitz_bound: float, device: DeviceLike
) -> _ImplicitField:
    if isinstance(field, Function) or not callable(field):
        raise TypeError(
            "expected a field that takes an array of points and gives an array of values, such as a Python "
            f"function that launches a kernel, but found {field!r}"
        )
    return {
        "function": lambda points: check_float32(field(points)),
        "device": device,
        "threshold": threshold,
        "lipschitz_bound": lipschitz_bound or sys.float_info.min,  # in C, 0 stands for the default
    }


def lipschitz_octree(
    field: Field,
    origin: Iterable[float],
    root_width: float,
    max_depth: int,
    threshold: float = 0.0,
    lipschitz_bound: float = 1.0,
    device: DeviceLike = None,
) -> tuple[array, float]:
    """The cells that a level set may meet, as `vec3i` indices, and their width.

    The cube at `origin` is cut into `2**max_depth` cells along each axis. `field` takes an array of `vec3`
    and gives one of `float32`, and none of its slopes is steeper than `lipschitz_bound`.
    """
    cells = _core.lipschitz_octree(
        field=_implicit_field(field, threshold, lipschitz_bound, device),
        origin=tuple(origin),
        root_width=root_width,
        depth=max_depth,
    )
    return cells, math.ldexp(root_width, -int(max_depth))


def sparse_marching_cubes(
    field: Field,
    nx: int,
    ny: int,
    nz: int,
    *,
    lower: Corner = None,
    upper: Corner = None,
    threshold: float = 0.0,
    lipschitz_bound: float = 1.0,
    device: DeviceLike = None,
    return_stats: bool = False,
) -> tuple[array, array] | tuple[array, array, dict[str, Any]]:
    """The points and flat indices of marching cubes on `nx` by `ny` by `nz` nodes, from few of their values.

    `field` is as for `lipschitz_octree`. The points have a gradient if its results have one. With
    `return_stats`, a dict of counts follows.
    """
    surface, stats = _core.sparse_marching_cubes(
        field=_implicit_field(field, threshold, lipschitz_bound, device),
        shape=(nx, ny, nz),
        lower=optional_corner(lower),
        upper=optional_corner(upper),
    )
    return (*surface, {**stats, "requested_ncells": (nx - 1, ny - 1, nz - 1)}) if return_stats else surface


def _cell_array(cells: array | ArrayLike, device: DeviceLike) -> array:
    if isinstance(cells, array):
        return cells.to(device)
    given = np.asarray(cells)
    with np.errstate(invalid="ignore"):
        indices = given.astype(np.int32)
    if not np.array_equal(indices, given):
        raise ValueError("expected the indices of cells to be whole numbers that fit an int32")
    return array(indices if indices.size else indices.reshape(0, 3), device=device)


def sparse_marching_cubes_from_cells(
    cells: array | ArrayLike,
    corner_values: array | ArrayLike,
    origin: Iterable[float] = (0.0, 0.0, 0.0),
    cell_width: float = 1.0,
    threshold: float = 0.0,
    device: DeviceLike = None,
) -> tuple[array, array]:
    """The points and flat indices of marching cubes in the given cells.

    A cell is the three indices of its lowest node, which is at `origin + cell_width * indices`. It has eight
    `corner_values`, in the order of `IsoSurfaceMarchingCubes.CUBE_CORNER_OFFSETS`. The points have a gradient
    if those have one.
    """
    if not isinstance(corner_values, array):
        corner_values = array(np.asarray(corner_values), dtype=SCALARS["float32"], device=device)
    with as_mismatch():
        return _core.marching_cubes_from_cells(
            cells=_cell_array(cells, device),
            corner_values=corner_values.to(device),
            origin=tuple(origin),
            cell_width=cell_width,
            threshold=threshold,
        )
