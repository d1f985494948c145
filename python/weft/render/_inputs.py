"""Checks what a renderer is given, and turns it into NumPy arrays of the types that USD stores."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from weft._arrays.data import readable
from weft._arrays.elements import Elements

Floats = NDArray[np.float32]


def _on_host(data: Any) -> NDArray[Any]:
    return np.asarray(data._numbers() if isinstance(data, Elements) else readable(data))


def numbers(data: Any, count: int, what: str) -> list[float]:
    values = _on_host(data).astype(np.float64).ravel()
    if len(values) != count:
        raise ValueError(f"{what} takes {count} numbers, not {len(values)}")
    return [float(value) for value in values]


def triples(data: Any, what: str) -> Floats:
    values = _on_host(data)
    if values.size % 3 or (values.ndim > 1 and values.shape[-1] != 3):
        raise ValueError(f"{what} must be triples of numbers, not of shape {values.shape}")
    return np.ascontiguousarray(values, dtype=np.float32).reshape(-1, 3)


def colors(data: Any, count: int = 1) -> Floats | None:
    """One colour for all, or one for each of `count` points."""
    if data is None:
        return None
    values = triples(data, "colours")
    if len(values) not in (1, count):
        allowed = "one" if count == 1 else f"one or {count}"
        raise ValueError(f"there are {len(values)} colours; give {allowed}")
    return values


def radii(data: Any, count: int) -> Floats:
    """One radius for all, or one for each of `count` points."""
    values = _on_host(data).astype(np.float32).ravel()
    if len(values) not in (1, count):
        raise ValueError(f"there are {len(values)} radii for {count} points")
    return values


def indices(data: Any, width: int, point_count: int) -> NDArray[np.int32]:
    """Rows of `width` indices of points."""
    values = _on_host(data).ravel()
    if len(values) % width:
        raise ValueError(f"the number of indices, {len(values)}, is not a multiple of {width}")
    if len(values) and values.dtype.kind not in "iu":
        raise TypeError(f"indices must be integers, not {values.dtype}")
    outside = values[(values < 0) | (values >= point_count)]
    if len(outside):
        raise ValueError(f"index {outside[0]} is outside the {point_count} points")
    return values.astype(np.int32).reshape(-1, width)


def axis_name(axis: int) -> str:
    if axis not in (0, 1, 2):
        raise ValueError(f"up_axis must be 0, 1 or 2, not {axis!r}")
    return "XYZ"[axis]


class Pose(NamedTuple):
    position: list[float]
    rotation: list[float]  # x, y, z, w
    scale: list[float]


def pose(pos: Any, rot: Any, scale: Any = (1, 1, 1)) -> Pose:
    return Pose(numbers(pos, 3, "pos"), numbers(rot, 4, "rot"), numbers(scale, 3, "scale"))


def turns_from_z(directions: Floats) -> Floats:
    """The shortest rotations, as x, y, z, w, that take the z axis along each direction."""
    x, y, z = directions.astype(np.float64).T
    turns = np.stack([-y, x, np.zeros_like(x), np.sqrt(x * x + y * y + z * z) + z], axis=1)
    turns[~turns.any(axis=1)] = (1, 0, 0, 0)  # a half turn, for -z and for no direction at all
    return np.asarray(turns / np.linalg.norm(turns, axis=1, keepdims=True), dtype=np.float32)
