"""The volumes that rigid meshes sweep out."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from weft import _core
from weft._arrays.array import array
from weft._errors import as_mismatch
from weft._geometry.level_sets import Corner, optional_corner
from weft._geometry.mesh import Mesh
from weft._runtime import DeviceLike
from weft._types.classes import language_object
from weft._types.scalars import Builtin

if TYPE_CHECKING:
    from weft._core import _Box, _Sweep, _SweptVolume


class SweptVolumeSignMode(enum.IntEnum):
    """How the inside of a mesh is told, as by the mesh queries of these names."""

    NORMAL = _core.SIGN_NORMAL
    WINDING_NUMBER = _core.SIGN_WINDING_NUMBER
    PARITY = _core.SIGN_PARITY
    NO_SIGN = _core.SIGN_NONE


swept_volume_sdf = Builtin("_geometry_swept_volume_sdf")
swept_volume_sdf.__doc__ = """For kernels; it takes `(point, mesh_ids, transforms, max_dist, sign_mode)`.

The least signed distance from `point` to any mesh in any pose whose surface is within `max_dist`, or else
`max_dist`. `transforms` has a row of poses for each of `mesh_ids`.
"""


def _sweep(meshes: Iterable[Mesh], transforms: array | ArrayLike, device: DeviceLike) -> _Sweep:
    meshes = tuple(meshes)
    if device is None and meshes and isinstance(meshes[0], Mesh):
        device = meshes[0].device
    if not isinstance(transforms, array):
        numbers = np.asarray(transforms, np.float32)
        if numbers.ndim != 3 or numbers.shape[2] != 7:
            raise ValueError(f"expected transforms of shape (meshes, poses, 7), but found {numbers.shape}")
        transforms = array(numbers, dtype=language_object("transformf"), device=device)
    return {"meshes": meshes, "transforms": transforms.to(device)}


def _swept_volume(
    sweep: _Sweep,
    voxel_size: float | None,
    resolution: Iterable[int] | None,
    lower: Corner,
    upper: Corner,
    sign_mode: int,
) -> _SweptVolume:
    return {
        "sweep": sweep,
        "sign_mode": SweptVolumeSignMode(sign_mode),
        "voxel_size": voxel_size or 0.0,
        "resolution": None if resolution is None else tuple(resolution),
        "lower": optional_corner(lower),
        "upper": optional_corner(upper),
    }


def _corners(box: _Box) -> tuple[Any, Any]:
    vec3 = language_object("vec3f")
    return vec3(box[0]), vec3(box[1])


def swept_volume_bounds(
    meshes: Sequence[Mesh], transforms: array | ArrayLike, padding: float = 0.0, device: DeviceLike = None
) -> tuple[Any, Any]:
    """The lower and upper corner of a box around every mesh in every pose, with `padding` on each side.

    `transforms` has a row of poses for each mesh: as `wp.transform`, or as seven numbers each.
    """
    with as_mismatch():
        return _corners(_core.swept_bounds(sweep=_sweep(meshes, transforms, device), padding=padding))


def swept_volume_field(
    meshes: Sequence[Mesh],
    transforms: array | ArrayLike,
    voxel_size: float | None = None,
    *,
    resolution: Iterable[int] | None = None,
    lower: Corner = None,
    upper: Corner = None,
    sign_mode: SweptVolumeSignMode = SweptVolumeSignMode.WINDING_NUMBER,
    device: DeviceLike = None,
) -> tuple[array, Any, Any]:
    """The least signed distance to any mesh in any pose on a grid, and the places of its first and last node.

    The grid has cells of `voxel_size`, or `resolution` nodes. With the latter, `lower` and `upper` may place
    it; by default it reaches two cells past `swept_volume_bounds`.
    """
    sweep = _sweep(meshes, transforms, device)
    with as_mismatch():
        field, box = _core.swept_field(_swept_volume(sweep, voxel_size, resolution, lower, upper, sign_mode))
    return field, *_corners(box)


def swept_volume_mesh(
    meshes: Sequence[Mesh],
    transforms: array | ArrayLike,
    voxel_size: float | None = None,
    *,
    resolution: Iterable[int] | None = None,
    lower: Corner = None,
    upper: Corner = None,
    threshold: float = 0.0,
    sign_mode: SweptVolumeSignMode = SweptVolumeSignMode.WINDING_NUMBER,
    device: DeviceLike = None,
) -> tuple[array, array]:
    """The points and flat indices of marching cubes on `swept_volume_field`.

    A `threshold` above half the diagonal of a cell gives a surface that encloses every pose.
    """
    sweep = _sweep(meshes, transforms, device)
    with as_mismatch():
        return _core.swept_surface(
            _swept_volume(sweep, voxel_size, resolution, lower, upper, sign_mode), threshold
        )
