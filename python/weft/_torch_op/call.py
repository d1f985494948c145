"""One call of an operator: its results and their derivatives, from plain tensors.

Nothing of Weft's outlives a method. So the calls of a rollout may share scratch arrays, and PyTorch alone
decides how long memory is kept.
"""

from __future__ import annotations

import contextlib
import dataclasses
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from weft import _core
from weft._arrays.array import array, clone
from weft._interop import torch as tensors
from weft._recording.tape import Tape
from weft._runtime.devices import ScopedDevice
from weft._runtime.streams import ScopedStream
from weft._types.annotation import ArrayAnnotation
from weft._types.handles import require_type

Tensor = Any


def _element_type(parameter: inspect.Parameter) -> Any:
    """None stands for the tensor's scalar type."""
    if not isinstance(parameter.annotation, ArrayAnnotation | array):
        return None
    handle = _core.type_of(parameter.annotation.dtype)
    return None if handle is None or handle.is_generic else parameter.annotation.dtype


def _read_only(tensor: Tensor, dtype: Any) -> array:
    shared = tensors.from_torch(tensor.detach().resolve_neg().contiguous(), dtype)
    made: array = _core.wrap(
        shape=shared.shape,
        dtype=shared.dtype,
        device=shared.device,
        address=shared.ptr or 0,
        owner=shared,
        read_only=True,
    )
    return made


def _copied(source: Any) -> Tensor:
    return tensors.to_torch(source, requires_grad=False).clone()


@dataclasses.dataclass
class Call:
    function: Callable[..., Any]
    signature: inspect.Signature
    constants: dict[str, Any]  # the arguments that are no tensors
    names: list[str]  # of the others
    tolerance: float | None
    returns_tuple: bool = False

    @classmethod
    def bind(
        cls, function: Callable[..., Any], bound: inspect.BoundArguments, tolerance: float | None
    ) -> tuple[Call, list[Tensor]]:
        bound.apply_defaults()
        given = {name: value for name, value in bound.arguments.items() if tensors.is_tensor(value)}
        devices = sorted({str(tensor.device) for tensor in given.values()})
        if len(devices) != 1:
            found = " and ".join(devices) or "no tensor"
            raise ValueError(f"{function.__name__}: expected tensors on one device, but found {found}")
        constants = {name: value for name, value in bound.arguments.items() if name not in given}
        return cls(function, bound.signature, constants, list(given), tolerance), list(given.values())

    def evaluate(self, inputs: Sequence[Tensor]) -> tuple[Tensor, ...]:
        with self._where(inputs):
            return tuple(map(_copied, self._run(self._arrays(inputs))))

    def pull_back(
        self,
        wanted: Sequence[bool],
        inputs: Sequence[Tensor],
        results: Sequence[Tensor],
        seeds: Sequence[Tensor],
    ) -> tuple[Tensor, ...]:
        """The gradients of the wanted inputs. There is a seed for each result that holds floats."""
        with self._replayed(wanted, inputs, results) as (tape, sources, outputs):
            tape.zero()
            for output, seed in zip(outputs, seeds, strict=True):
                _core.copy(output.grad, _read_only(seed, output.dtype))
            tape.backward()
            shapes = (tensor.shape for tensor, is_wanted in zip(inputs, wanted, strict=True) if is_wanted)
            return tuple(
                _copied(source.grad).reshape(shape) for source, shape in zip(sources, shapes, strict=True)
            )

    def push_forward(
        self,
        moves: Sequence[bool],
        inputs: Sequence[Tensor],
        results: Sequence[Tensor],
        tangents: Sequence[Tensor],
    ) -> tuple[Tensor, ...]:
        """The tangents of the results that hold floats. There is a tangent for each input that moves."""
        with self._replayed(moves, inputs, results) as (tape, sources, outputs):
            directions = {
                source: _read_only(tangent, source.dtype)
                for source, tangent in zip(sources, tangents, strict=True)
            }
            return tuple(map(_copied, tape.jvp(directions, outputs).values()))

    def _where(self, inputs: Sequence[Tensor]) -> contextlib.AbstractContextManager[Any]:
        """Makes the tensors' device the default, and PyTorch's stream there the current one."""
        device = inputs[0].device
        if device.type == "cuda":
            is_capturing = tensors.module().cuda.is_current_stream_capturing()
            return ScopedStream(tensors.stream_from_torch(device), sync_enter=not is_capturing)
        return ScopedDevice(tensors.device_from_torch(device))

    def _arrays(self, inputs: Sequence[Tensor]) -> list[array]:
        arrays = []
        for name, tensor in zip(self.names, inputs, strict=True):
            try:
                arrays.append(_read_only(tensor, _element_type(self.signature.parameters[name])))
            except (TypeError, ValueError, RuntimeError) as error:
                raise type(error)(f"{self.function.__name__}, argument '{name}': {error}") from error
        return arrays

    def _run(self, arrays: Sequence[array]) -> Sequence[array]:
        values = self.constants | dict(zip(self.names, arrays, strict=True))
        bound = inspect.BoundArguments(self.signature, values)
        with tensors.refusing_gradients():
            returned = self.function(*bound.args, **bound.kwargs)
        self.returns_tuple = isinstance(returned, tuple | list)
        outputs = returned if self.returns_tuple else [returned]
        if not outputs or not all(isinstance(output, array) for output in outputs):
            raise TypeError(
                f"expected {self.function.__name__} to return a Weft array or a tuple of them, "
                f"but found {returned!r}"
            )
        for output in outputs:
            if require_type(output.dtype).kind == "struct":
                raise TypeError(
                    f"{self.function.__name__} returns {output!r}, and a tensor cannot hold structs"
                )
        return outputs

    @contextlib.contextmanager
    def _replayed(
        self, varies: Sequence[bool], inputs: Sequence[Tensor], results: Sequence[Tensor]
    ) -> Iterator[tuple[Tape, list[array], list[array]]]:
        """A tape of the call, with the arrays of the inputs that vary and of the results that hold floats."""
        with self._where(inputs):
            arrays = self._arrays(inputs)
            sources = [source for source, does_vary in zip(arrays, varies, strict=True) if does_vary]
            for source in sources:
                source.requires_grad = True
            tape = Tape(differentiate_all=True)
            try:
                with tape:
                    outputs = self._run(arrays)
                    self._check_replay(outputs, results)
                    floats = [
                        clone(output, requires_grad=True)
                        for output, result in zip(outputs, results, strict=True)
                        if result.is_floating_point()
                    ]
                yield tape, sources, floats
            finally:
                tape.reset()

    def _check_replay(self, outputs: Sequence[array], results: Sequence[Tensor]) -> None:
        replayed = [tensors.to_torch(output, requires_grad=False) for output in outputs]
        if [(t.shape, t.dtype) for t in replayed] != [(t.shape, t.dtype) for t in results]:
            raise self._impure("its results had other shapes or types")
        for index, (now, before) in enumerate(zip(replayed, results, strict=True)):
            if self.tolerance is None or not before.is_floating_point() or not before.numel():
                continue
            if before.is_cuda and tensors.module().cuda.is_current_stream_capturing():
                continue
            allowed = self.tolerance * before.abs().nan_to_num(posinf=0.0).max().item()
            if not now.allclose(before, rtol=0.0, atol=allowed, equal_nan=True):
                raise self._impure(f"result {index} changed by more than the tolerance of {self.tolerance}")

    def _impure(self, finding: str) -> RuntimeError:
        return RuntimeError(
            f"{self.function.__name__} was called again for its derivative, and {finding}; an operator must "
            "depend only on its arguments, and on arrays that stay as they are"
        )
