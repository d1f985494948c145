"""Scans, sums, sorts, run lengths, casts and graph colouring, which weft.utils exports."""

from __future__ import annotations

import enum
import operator
from typing import Any, overload

from weft import _core
from weft._arrays.array import array
from weft._core import empty
from weft._errors import MismatchError, as_mismatch
from weft._runtime import DeviceLike


def _first_element(result: array) -> Any:
    if result.device.is_cpu and result.device.is_capturing:  # a GPU refuses the read itself
        raise RuntimeError("a result cannot be returned while a graph is captured; pass an array to hold it")
    return result.numpy()[0]


def array_scan(
    in_array: array, out_array: array, inclusive: bool = True, temp_storage: array | None = None
) -> None:
    """Writes running sums, which leave out each element's own value unless `inclusive`.

    With `temp_storage`, a contiguous array of `array_scan_temp_storage_size` bytes, it allocates nothing.
    """
    if temp_storage is not None and not isinstance(temp_storage, array):
        raise MismatchError(f"expected an array for `temp_storage`, but found {type(temp_storage).__name__}")
    _core.array_scan(out_array, in_array, inclusive, temp_storage)


def array_scan_temp_storage_size(count: int, dtype: Any, device: DeviceLike = None) -> int:
    """The bytes of `temp_storage` for scans of up to `count` elements with that scalar; 0 on the CPU."""
    return _core.scan_scratch_bytes(dtype=dtype, device=device, count=count)


def array_sum(
    values: array, out: array | None = None, value_count: int | None = None, axis: int | None = None
) -> Any:
    """The sum of the first `value_count` elements, or of those along `axis`, which stays with an extent of 1.

    With neither `out` nor `axis`, it waits for the device and returns a NumPy value. Otherwise it returns an
    array, which a tape can differentiate.
    """
    result = _core.array_sum(dest=out, a=values, axis=axis, count=value_count)
    return _first_element(result) if out is None and axis is None else result


def array_inner(
    a: array, b: array, out: array | None = None, count: int | None = None, axis: int | None = None
) -> Any:
    """As `array_sum`, for the dot products of the elements of `a` and `b`."""
    with as_mismatch():
        result = _core.array_sum(dest=out, a=a, axis=axis, count=count, b=b)
    return _first_element(result) if out is None and axis is None else result


def radix_sort_pairs(
    keys: array, values: array, count: int, begin_bit: int = 0, end_bit: int | None = None
) -> None:
    """A stable sort of the first `count` pairs by those bits of their keys. It needs room for 2 * count."""
    _core.sort_pairs(keys=keys, values=values, count=count, begin_bit=begin_bit, end_bit=end_bit)


def segmented_sort_pairs(
    keys: array,
    values: array,
    count: int,
    segment_start_indices: array,
    segment_end_indices: array | None = None,
) -> None:
    """As `radix_sort_pairs`, for each segment by itself. By default a segment ends where the next starts."""
    with as_mismatch():
        _core.sort_pairs(
            keys=keys, values=values, count=count, starts=segment_start_indices, ends=segment_end_indices
        )


def runlength_encode(
    values: array,
    run_values: array,
    run_lengths: array,
    run_count: array | None = None,
    value_count: int | None = None,
) -> int | array:
    """Writes the value and length of each run of equal values.

    Their number goes into `run_count`, which is returned. Without that, it waits and returns the number.
    """
    counter = empty(1, int, getattr(values, "device", None)) if run_count is None else run_count
    _core.runlength_encode(
        values=values, count=value_count, run_values=run_values, run_lengths=run_lengths, run_count=counter
    )
    return int(_first_element(counter)) if run_count is None else counter


def array_cast(in_array: array, out_array: array, count: int | None = None) -> None:
    """Converts the scalars of the first `count` elements, in order, to those of `out_array`."""
    source, dest = (a.contiguous() if isinstance(a, _core.Indirect) else a for a in (in_array, out_array))
    _core.array_cast(dest, source, count)
    if dest is not out_array:
        out_array.assign(dest)


class GraphColoringAlgorithm(enum.IntEnum):
    """Which node takes a colour next: that with the most coloured neighbours, or with the most neighbours."""

    MCS = 0
    GREEDY = 1


@overload
def graph_coloring_assign(
    edges: array, node_colors: array, algorithm: GraphColoringAlgorithm = ...
) -> int: ...
@overload
def graph_coloring_assign(
    edges: array, node_colors: array, algorithm: GraphColoringAlgorithm = ..., *, color_count: array
) -> array: ...
def graph_coloring_assign(
    edges: array,
    node_colors: array,
    algorithm: GraphColoringAlgorithm = GraphColoringAlgorithm.MCS,
    *,
    color_count: array | None = None,
) -> int | array:
    """Gives the two nodes of each row of `edges` different colours.

    The number of colours goes into `color_count`, which is returned; it is -1 if an edge is out of range.
    Without that, it waits and returns the number.
    """
    if color_count is None:
        return _core.coloring_assign(edges, node_colors, algorithm)
    _core.coloring_assign_into(edges=edges, colors=node_colors, order=algorithm, color_count=color_count)
    return color_count


@overload
def graph_coloring_balance(
    edges: array,
    node_colors: array,
    color_count: int | array,
    target_max_min_ratio: float,
    *,
    max_iterations: int | None = None,
) -> float: ...
@overload
def graph_coloring_balance(
    edges: array,
    node_colors: array,
    color_count: int | array,
    target_max_min_ratio: float,
    *,
    max_iterations: int | None = None,
    ratio: array,
) -> array: ...
def graph_coloring_balance(
    edges: array,
    node_colors: array,
    color_count: int | array,
    target_max_min_ratio: float,
    *,
    max_iterations: int | None = None,
    ratio: array | None = None,
) -> float | array:
    """Evens out the groups of a colouring, by at most `max_iterations` moves; by default, as many as nodes.

    The ratio of the largest to the smallest goes into `ratio`, which is returned; it is NaN if an edge or a
    colour is out of range. Without that, it waits and returns the ratio.
    """
    if isinstance(max_iterations, bool):
        raise TypeError("expected an integer for `max_iterations`, but found a bool")
    moves = getattr(node_colors, "size", 0) if max_iterations is None else operator.index(max_iterations)
    if not 0 <= moves < 2**31:
        raise ValueError(f"expected a limit from 0 to 2^31 - 1 moves, but found {moves}")
    if ratio is None and isinstance(color_count, array):
        color_count = int(_first_element(color_count))
    count, counted = (0, color_count) if isinstance(color_count, array) else (color_count, None)
    reached: float = _core.coloring_balance(
        edges=edges,
        colors=node_colors,
        color_count=count,
        counted=counted,
        target_ratio=target_max_min_ratio,
        max_moves=moves,
        ratio=ratio,
    )
    return reached if ratio is None else ratio


def graph_coloring_pack_groups(node_colors: array, nodes: array, offsets: array) -> None:
    """Puts the nodes of colour c at nodes[offsets[c]:offsets[c + 1]], for each c that `offsets` holds."""
    _core.coloring_pack_groups(node_colors, nodes, offsets)


def graph_coloring_get_groups(
    node_colors: array,
    color_count: int,
    return_wp_array: bool = True,
    device: _core.Device | str | None = "cpu",
) -> tuple[Any, ...]:
    """The nodes of each colour, in arrays on `device` or in NumPy."""
    groups = _core.coloring_groups(node_colors, color_count, device if return_wp_array else "cpu")
    return groups if return_wp_array else tuple(group.numpy() for group in groups)
