"""Jacobians as arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from weft import _core
from weft._arrays.array import array
from weft._runtime import DeviceLike
from weft.autograd._blocks import Block, difference_blocks, reverse_blocks
from weft.autograd._plot import plot_blocks
from weft.autograd._subject import Differentiable, Pair, Subject


def _refuse_metadata(metadata: object) -> None:
    if metadata is not None:
        raise NotImplementedError("Weft takes names and types from the function; leave `metadata` out")


def _to_arrays(subject: Subject, blocks: dict[Pair, Block], plot: bool) -> dict[Pair, array]:
    arrays = {}
    for pair, block in blocks.items():
        source = subject.sources[pair[0]].values
        arrays[pair] = _core.zeros((len(block.numbers), source.size), source.dtype, source.device)
        _core.write_floats(arrays[pair], block.numbers)
    if plot and blocks:
        plot_blocks(blocks, f"Jacobian of {subject.title}")
    return arrays


def jacobian(
    function: Differentiable,
    dim: int | Sequence[int] | None = None,
    inputs: Sequence[Any] | None = None,
    outputs: Sequence[Any] | None = None,
    input_output_mask: Sequence[Pair] | None = None,
    device: DeviceLike = None,
    max_blocks: int = 0,
    block_dim: int = 256,
    max_outputs_per_var: int = -1,
    plot_jacobians: bool = False,
    metadata: None = None,
    restore_inputs: bool = True,
) -> dict[Pair, array]:
    """The Jacobians of a kernel, or of a function that returns arrays, by reverse mode.

    There is one for each (input, output) pair of arrays with gradients. It has a row for each float of the
    output, and a column, of the input's type, for each element of the input. Rows past
    `max_outputs_per_var` are NaN.
    """
    _refuse_metadata(metadata)
    options = {"dim": dim, "device": device, "max_blocks": max_blocks, "block_dim": block_dim}
    subject = Subject(function, inputs, outputs, input_output_mask, restore_inputs, options)
    return _to_arrays(subject, reverse_blocks(subject, max_outputs_per_var), plot_jacobians)


def jacobian_fd(
    function: Differentiable,
    dim: int | Sequence[int] | None = None,
    inputs: Sequence[Any] | None = None,
    outputs: Sequence[Any] | None = None,
    input_output_mask: Sequence[Pair] | None = None,
    device: DeviceLike = None,
    max_blocks: int = 0,
    block_dim: int = 256,
    max_inputs_per_var: int = -1,
    eps: float = 1e-4,
    plot_jacobians: bool = False,
    metadata: None = None,
    restore_inputs: bool = True,
) -> dict[Pair, array]:
    """As `jacobian`, by central differences of step `eps`. Floats past `max_inputs_per_var` are NaN."""
    _refuse_metadata(metadata)
    options = {"dim": dim, "device": device, "max_blocks": max_blocks, "block_dim": block_dim}
    subject = Subject(function, inputs, outputs, input_output_mask, restore_inputs, options)
    return _to_arrays(subject, difference_blocks(subject, max_inputs_per_var, eps), plot_jacobians)
