"""Compares reverse mode with finite differences."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from weft import _core
from weft._recording.tape import Tape
from weft._runtime import DeviceLike
from weft.autograd._blocks import Block, difference_blocks, reverse_blocks
from weft.autograd._plot import plot_blocks
from weft.autograd._subject import Differentiable, Pair, Subject, WholeLaunch, has_backward


@dataclass
class _Check:
    eps: float
    atol: float
    rtol: float
    raise_exception: bool
    max_columns: int
    max_rows: int
    plot_relative_error: bool
    plot_absolute_error: bool
    show_summary: bool

    def compare(self, derived: Block, measured: Block) -> tuple[bool, str]:
        """Whether the entries that both have agree, and a line about the worst."""
        rows, columns = derived.numbers.shape
        if measured.numbers.shape != (rows, columns):
            raise ValueError(f"'{derived.result_name}' has another size from one run to the next")
        wrong_count, summary = _core.compare_jacobians(
            derived=derived.numbers.ctypes.data,
            measured=measured.numbers.ctypes.data,
            rows=rows,
            columns=columns,
            atol=self.atol,
            rtol=self.rtol,
            max_rows=self.max_rows,
            max_columns=self.max_columns,
        )
        return not wrong_count, f"  d {derived.result_name} / d {derived.source_name}: {summary}"

    def plot(self, title: str, derived: dict[Pair, Block], measured: dict[Pair, Block]) -> None:
        for kind, is_wanted in (
            ("Relative", self.plot_relative_error),
            ("Absolute", self.plot_absolute_error),
        ):
            if not is_wanted:
                continue
            errors = {}
            for pair, block in measured.items():
                with np.errstate(invalid="ignore"):
                    gap = abs(derived[pair].numbers - block.numbers)
                    scale = np.maximum(abs(block.numbers), self.atol or self.eps) if kind == "Relative" else 1
                    errors[pair] = replace(block, numbers=gap / scale)
            if errors:
                plot_blocks(
                    errors, f"{kind} error in the Jacobian of {title}", colormap="magma", log_scale=True
                )

    def passes(self, subject: Subject, title: str) -> bool | None:
        """None if there is nothing to compare."""
        derived = reverse_blocks(subject, self.max_rows)
        if not derived:
            return None
        measured = difference_blocks(subject, self.max_columns, self.eps)
        verdicts = [self.compare(block, measured[pair]) for pair, block in derived.items()]
        failures = [line for agrees, line in verdicts if not agrees]
        heading = f"the gradient of {title} {'does not match' if failures else 'matches'} finite differences"
        if self.show_summary:
            print(heading, *(line for _, line in verdicts), sep="\n")
        self.plot(subject.title, derived, measured)
        if failures and self.raise_exception:
            raise ValueError("\n".join([heading, *failures]))
        return not failures


def _warn_of_nothing() -> None:
    warnings.warn(
        "no gradient was checked: no pair of an input and an output has requires_grad", stacklevel=3
    )


def gradcheck(
    function: Differentiable,
    dim: int | Sequence[int] | None = None,
    inputs: Sequence[Any] | None = None,
    outputs: Sequence[Any] | None = None,
    *,
    eps: float = 1e-4,
    atol: float = 1e-3,
    rtol: float = 1e-2,
    raise_exception: bool = True,
    input_output_mask: Sequence[Pair] | None = None,
    device: DeviceLike = None,
    max_blocks: int = 0,
    block_dim: int = 256,
    max_inputs_per_var: int = -1,
    max_outputs_per_var: int = -1,
    plot_relative_error: bool = False,
    plot_absolute_error: bool = False,
    show_summary: bool = True,
    restore_inputs: bool = True,
) -> bool:
    """Whether each entry of `jacobian` is within `atol + rtol * abs(d)` of the entry `d` of `jacobian_fd`.

    A mismatch is a ValueError, unless `raise_exception` is False.
    """
    options = {"dim": dim, "device": device, "max_blocks": max_blocks, "block_dim": block_dim}
    subject = Subject(function, inputs, outputs, input_output_mask, restore_inputs, options)
    limits, plots = (max_inputs_per_var, max_outputs_per_var), (plot_relative_error, plot_absolute_error)
    check = _Check(eps, atol, rtol, raise_exception, *limits, *plots, show_summary)
    outcome = check.passes(subject, f"'{subject.title}'")
    if outcome is None:
        _warn_of_nothing()
    return outcome is not False


def gradcheck_tape(
    tape: Tape,
    *,
    eps: float = 1e-4,
    atol: float = 1e-3,
    rtol: float = 1e-2,
    raise_exception: bool = True,
    input_output_masks: Mapping[str, Sequence[Pair]] | None = None,
    blacklist_kernels: Collection[str] | None = None,
    whitelist_kernels: Collection[str] | None = None,
    max_inputs_per_var: int = -1,
    max_outputs_per_var: int = -1,
    plot_relative_error: bool = False,
    plot_absolute_error: bool = False,
    show_summary: bool = True,
    reverse_launches: bool = False,
    skip_to_launch_index: int = 0,
) -> bool:
    """`gradcheck` for each launch on a tape, from the values that its arrays hold now.

    Masks and lists name kernels by their keys.
    """
    limits, plots = (max_inputs_per_var, max_outputs_per_var), (plot_relative_error, plot_absolute_error)
    check = _Check(eps, atol, rtol, raise_exception, *limits, *plots, show_summary)
    launches, outcomes = list(enumerate(tape.launches)), []
    for index, launch in (launches[::-1] if reverse_launches else launches)[max(skip_to_launch_index, 0) :]:
        if callable(launch):
            continue
        kernel, dim, max_blocks, inputs, outputs, device, block_dim = launch[:7]
        is_listed = not whitelist_kernels or kernel.key in whitelist_kernels
        if not is_listed or kernel.key in (blacklist_kernels or ()) or not has_backward(kernel):
            continue
        if not inputs and not outputs:
            continue
        mask = (input_output_masks or {}).get(kernel.key)
        options = {"dim": dim, "device": device, "max_blocks": max_blocks, "block_dim": block_dim}
        if inputs and outputs:
            subject = Subject(kernel, inputs, outputs, mask, True, options)
        else:
            subject = WholeLaunch(kernel, inputs or outputs, mask, options)
        outcomes.append(check.passes(subject, f"'{kernel.key}' in launch {index}"))
    if all(outcome is None for outcome in outcomes):
        _warn_of_nothing()
    return False not in outcomes
