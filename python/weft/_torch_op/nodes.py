"""The nodes that an operator adds to PyTorch's graph of derivatives.

A derivative is a node too. So it gets plain tensors under `torch.func`, and differentiating it is an error.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from weft._interop.torch import module
from weft._torch_op.call import Call, Tensor

torch = module()


def _spread(values: Sequence[Tensor], is_present: Sequence[bool]) -> tuple[Tensor | None, ...]:
    remaining = iter(values)
    return tuple(next(remaining) if present else None for present in is_present)


class _Node(torch.autograd.Function):  # type: ignore[name-defined, misc]
    @classmethod
    def vmap(cls, info: Any, axes: Sequence[int | None], work: Any, *tensors: Tensor) -> tuple[Any, Any]:
        """One call for each item of the batch."""
        if not info.batch_size:
            raise ValueError("vmap of a torch_op needs a batch of at least one item, to learn its shapes")
        rows = []
        for index in range(info.batch_size):
            pairs = zip(tensors, axes[1:], strict=True)
            rows.append(cls.apply(work, *(t if axis is None else t.select(axis, index) for t, axis in pairs)))
        stacked = tuple(torch.stack(column) for column in zip(*rows, strict=True))
        return stacked, (0,) * len(stacked)


class _Derivative(_Node):
    @staticmethod
    def forward(work: Callable[[Sequence[Tensor]], Any], *tensors: Tensor) -> Any:
        return work(tensors)

    @staticmethod
    def setup_context(context: Any, arguments: Any, results: Any) -> None:
        pass

    @staticmethod
    def backward(context: Any, *changes: Tensor) -> Any:
        raise NotImplementedError("a torch_op has no second derivatives; see Tape.hvp")

    jvp = backward


def _differentiate(
    context: Any, mode: Callable[..., Any], varies: Sequence[bool], changes: Sequence[Tensor]
) -> Any:
    inputs_end, results_end = len(varies), len(context.saved_tensors)

    def work(given: Sequence[Tensor]) -> Any:
        return mode(varies, given[:inputs_end], given[inputs_end:results_end], given[results_end:])

    return _Derivative.apply(work, *context.saved_tensors, *changes)


class Operator(_Node):
    @staticmethod
    def forward(call: Call, *inputs: Tensor) -> tuple[Tensor, ...]:
        return call.evaluate(inputs)

    @staticmethod
    def setup_context(context: Any, arguments: Sequence[Any], results: Sequence[Tensor]) -> None:
        context.call, *inputs = arguments
        context.float_inputs = [tensor.is_floating_point() for tensor in inputs]
        context.float_results = [tensor.is_floating_point() for tensor in results]
        context.mark_non_differentiable(*(tensor for tensor in results if not tensor.is_floating_point()))
        context.save_for_backward(*inputs, *results)
        context.save_for_forward(*inputs, *results)

    @staticmethod
    def backward(context: Any, *seeds: Tensor) -> tuple[Tensor | None, ...]:
        wanted = context.needs_input_grad[1:]
        given = list(itertools.compress(seeds, context.float_results))
        return None, *_spread(_differentiate(context, context.call.pull_back, wanted, given), wanted)

    @staticmethod
    def jvp(context: Any, _: None, *tangents: Tensor) -> tuple[Tensor | None, ...]:
        moves = context.float_inputs
        given = list(itertools.compress(tangents, moves))
        return _spread(
            _differentiate(context, context.call.push_forward, moves, given), context.float_results
        )
