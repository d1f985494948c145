"""Functions that launch kernels, as operators of PyTorch."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from weft._torch_op.call import Call


def torch_op(function: Callable[..., Any] | None = None, *, tolerance: float | None = 1e-4) -> Any:
    """Makes a differentiable operator on tensors of a function that takes arrays and returns one or a tuple.

    A derivative calls the function again, on a tape. It raises if a result then differs by more than
    `tolerance` of its largest value; None leaves out that check, which waits for the device.
    """
    if tolerance is not None and not tolerance >= 0:
        raise ValueError(f"expected None or a tolerance from 0 up, but found {tolerance!r}")
    if function is None:
        return functools.partial(torch_op, tolerance=tolerance)
    from weft._torch_op.nodes import Operator, torch

    signature = inspect.signature(function, eval_str=True)

    @functools.wraps(function)
    def operator(*args: Any, **keywords: Any) -> Any:
        call, tensors = Call.bind(function, signature.bind(*args, **keywords), tolerance)
        results = Operator.apply(call, *tensors)
        return results if call.returns_tuple else results[0]

    return torch.compiler.disable(operator)
