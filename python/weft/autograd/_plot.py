"""Pictures of Jacobians. Matplotlib is imported on use."""

from __future__ import annotations

import importlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from weft._arrays.array import array
from weft._language.kernel import Kernel
from weft.autograd._blocks import Block
from weft.autograd._memory import Numbers, read_floats
from weft.autograd._subject import Differentiable, Key, Pair, input_names, output_names, title_of


def _matplotlib(part: str) -> Any:
    try:
        return importlib.import_module(f"matplotlib.{part}")
    except ImportError as error:
        raise ImportError("plots of Jacobians need Matplotlib: pip install matplotlib") from error


def _scale(images: Sequence[Numbers], log_scale: bool) -> Any:
    """A linear scale is symmetric, so that zero always has the middle colour."""
    sizes = np.concatenate([abs(image[np.isfinite(image) & (image != 0)]) for image in images])
    low, high = (sizes.min(), sizes.max()) if sizes.size else (1.0, 1.0)
    colors = _matplotlib("colors")
    return colors.LogNorm(min(low, high / 10), high) if log_scale else colors.Normalize(-high, high)


def plot_blocks(
    blocks: Mapping[Pair, Block],
    title: str,
    show_plot: bool = True,
    show_colorbar: bool = True,
    separate_scales: bool = False,
    colormap: str = "coolwarm",
    log_scale: bool = False,
) -> Any:
    """A grid of images: inputs across, and outputs down."""
    pyplot = _matplotlib("pyplot")
    sources = {source: block.source_name for (source, _), block in blocks.items()}
    results = {result: block.result_name for (_, result), block in blocks.items()}
    size = 2 + 2.5 * len(sources), 1 + 2.5 * len(results)
    figure, grid = pyplot.subplots(
        len(results), len(sources), figsize=size, squeeze=False, layout="constrained"
    )
    figure.suptitle(title)
    shared = _scale([block.numbers for block in blocks.values()], log_scale)
    for axes in grid.flat:
        axes.set_axis_off()
    for (source, result), block in blocks.items():
        axes = grid[list(results).index(result), list(sources).index(source)]
        axes.set_axis_on()
        axes.set(xlabel=block.source_name, ylabel=block.result_name)
        axes.locator_params(integer=True, min_n_ticks=1)
        image = axes.imshow(
            abs(block.numbers) if log_scale else block.numbers,
            cmap=colormap,
            norm=_scale([block.numbers], log_scale) if separate_scales else shared,
            aspect="auto",
            interpolation="nearest",
        )
        if show_colorbar and separate_scales:
            figure.colorbar(image, ax=axes)
    if show_colorbar and not separate_scales:
        figure.colorbar(image, ax=grid)
    if show_plot:
        pyplot.show()
    return figure


def jacobian_plot(
    jacobians: Mapping[Pair, array],
    kernel: Differentiable,
    inputs: Sequence[Any] | None = None,
    show_plot: bool = True,
    show_colorbar: bool = True,
    scale_colors_per_submatrix: bool = False,
    title: str | None = None,
    colormap: str = "coolwarm",
    log_scale: bool = False,
) -> Any:
    """Draws the result of `jacobian` or `jacobian_fd`, and returns the Matplotlib figure.

    `kernel` may also be a function. With a kernel, `inputs` shows where its outputs begin.
    """
    if isinstance(kernel, Kernel) and inputs is None:
        raise ValueError(f"expected the inputs of kernel '{kernel.key}', to tell them from its outputs")
    if not jacobians:
        raise ValueError("there are no Jacobians to plot")

    def name(key: Key, is_output: bool) -> str:
        if isinstance(key, str):
            return key
        return (
            output_names(kernel, len(inputs or ()), key + 1) if is_output else input_names(kernel, key + 1)
        )[key]

    blocks = {
        (source, result): Block(name(source, False), name(result, True), read_floats(a).reshape(len(a), -1))
        for (source, result), a in jacobians.items()
    }
    title = f"Jacobian of {title_of(kernel)}" if title is None else title
    return plot_blocks(
        blocks, title, show_plot, show_colorbar, scale_colors_per_submatrix, colormap, log_scale
    )
