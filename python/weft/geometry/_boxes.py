"""Oriented boxes around sets of points."""

from __future__ import annotations

import enum

from weft import _core
from weft._arrays.array import array
from weft._runtime import DeviceLike
from weft.geometry._counts import count, limit


class OBBMeasureType(enum.IntEnum):
    """What an oriented box is to have least of. The mean width is half the sum of its three sides."""

    VOLUME = 0
    SURFACE_AREA = 1
    MEAN_WIDTH = 2


def oriented_bounding_box(
    points: array,
    measure_type: OBBMeasureType = OBBMeasureType.VOLUME,
    num_samples: int = 4096,
    *,
    include_axis_aligned: bool = True,
    include_pca: bool = True,
    max_search_points: int | None = None,
    num_refine_starts: int = 4,
    num_refine_iterations: int = 12,
    num_refine_samples: int = 128,
    num_spin_samples: int = 64,
    device: DeviceLike = None,
) -> tuple[array, array, array]:
    """Searches for a tight box around `points`: arrays of its transform, its side lengths and its measure.

    The options are those of `oriented_bounding_boxes`.
    """
    return oriented_bounding_boxes(
        points,
        None,
        measure_type,
        num_samples,
        include_axis_aligned=include_axis_aligned,
        include_pca=include_pca,
        max_search_points=max_search_points,
        num_refine_starts=num_refine_starts,
        num_refine_iterations=num_refine_iterations,
        num_refine_samples=num_refine_samples,
        num_spin_samples=num_spin_samples,
        device=device,
    )


def oriented_bounding_boxes(
    points: array,
    offsets: array | None,
    measure_type: OBBMeasureType = OBBMeasureType.VOLUME,
    num_samples: int = 4096,
    *,
    include_axis_aligned: bool = True,
    include_pca: bool = True,
    max_search_points: int | None = None,
    num_refine_starts: int = 4,
    num_refine_iterations: int = 12,
    num_refine_samples: int = 128,
    num_spin_samples: int = 64,
    max_points_per_shape: int | None = None,
    validate: bool = True,
    device: DeviceLike = None,
) -> tuple[array, array, array]:
    """The transform, side lengths and measure of a tight box around each `points[offsets[i]:offsets[i + 1]]`.

    It tries `num_samples` orientations, the coordinate axes and the principal axes, on up to
    `max_search_points` of a set. The best `num_refine_starts` then get `num_refine_iterations` rounds of
    `num_refine_samples` small turns, and three rounds of `num_spin_samples` turns about each of their axes.
    `validate` waits for `offsets` to check them, except in a capture.
    """
    if device is not None and isinstance(points, array) and _core.get_device(device) != points.device:
        raise ValueError(f"`device` must match the device of `points`, {points.device}, but is {device}")
    return _core.oriented_boxes(
        points=points,
        offsets=offsets,
        measure=OBBMeasureType(measure_type),
        num_samples=count("num_samples", num_samples),
        include_axis_aligned=include_axis_aligned,
        include_pca=include_pca,
        num_refine_starts=count("num_refine_starts", num_refine_starts),
        num_refine_iterations=count("num_refine_iterations", num_refine_iterations),
        num_refine_samples=count("num_refine_samples", num_refine_samples),
        num_spin_samples=count("num_spin_samples", num_spin_samples),
        max_search_points=limit("max_search_points", max_search_points),
        max_points_per_shape=limit("max_points_per_shape", max_points_per_shape),
        trusts_offsets=not validate,
    )
