"""What is differentiated: a launch or a call, and the pairs of its inputs and outputs."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias

from weft import _core
from weft._arrays.array import array
from weft._language.kernel import Kernel
from weft._recording.tape import Tape
from weft.autograd._memory import Snapshot, alias, arrays_in, reachable

# The position of an array among the inputs or the outputs; for an array inside one of them, its name.
Key: TypeAlias = int | str
Pair: TypeAlias = tuple[Key, Key]
Differentiable: TypeAlias = Kernel | Callable[..., Any]


class Variable(NamedTuple):
    key: Key
    name: str
    position: int
    values: array
    grad: array


def title_of(function: Differentiable) -> str:
    return function.key if isinstance(function, Kernel) else getattr(function, "__name__", repr(function))


def has_backward(kernel: Kernel) -> bool:
    return bool((kernel.module.options | kernel.options)["enable_backward"])


def input_names(function: Differentiable, count: int) -> list[str]:
    if isinstance(function, Kernel):
        names = list(function._function.parameter_names)
    else:
        parameters = inspect.signature(function).parameters.values()
        names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return names[:count] + [f"input_{i}" for i in range(len(names), count)]


def output_names(function: Differentiable, input_count: int, count: int) -> list[str]:
    if isinstance(function, Kernel):
        return input_names(function, input_count + count)[input_count:]
    return [f"output_{i}" for i in range(count)]


def variables(arguments: Sequence[Any], names: Sequence[str]) -> dict[Key, Variable]:
    """The arrays that hold floats and have a gradient."""
    found = [
        Variable(name + path if path else position, name + path, position, values, values.grad)
        for position, (argument, name) in enumerate(zip(arguments, names, strict=True))
        for path, values in arrays_in(argument)
        if values.grad is not None and _core.float_count(values)
    ]
    return {variable.key: variable for variable in found}


def _select(chosen: Key, arguments: Sequence[Any], names: Sequence[str], role: str) -> list[Key]:
    """The variables that one side of a mask's entry stands for."""
    known = list(names)
    known += [
        name + path for a, name in zip(arguments, names, strict=True) for path, _ in arrays_in(a) if path
    ]
    if chosen not in known and chosen not in range(len(arguments)):
        raise ValueError(
            f"expected an {role} ({', '.join(known)}) or its position in the mask, but found {chosen!r}"
        )
    return [
        v.key
        for v in variables(arguments, names).values()
        if chosen in (v.name, v.position, names[v.position])
    ]


class Subject:
    """A launch or a call that can be repeated from the same state."""

    def __init__(
        self,
        function: Differentiable,
        inputs: Sequence[Any] | None,
        outputs: Sequence[Any] | None,
        mask: Sequence[Pair] | None,
        restore_inputs: bool,
        launch_options: dict[str, Any],
    ) -> None:
        if not isinstance(function, Kernel) and not callable(function):
            raise TypeError(f"expected a kernel or a Python function, but found {function!r}")
        self.function, self.title = function, title_of(function)
        if isinstance(inputs, array) or isinstance(outputs, array):
            raise TypeError("expected lists as the inputs and outputs, but found one array; put it in a list")
        if not inputs or (isinstance(function, Kernel) and not outputs):
            raise ValueError(
                f"expected the {'outputs' if inputs else 'inputs'} of '{self.title}', but found none"
            )
        self.inputs, self.outputs = list(inputs), list(outputs or ())
        if isinstance(function, Kernel):
            # All writes are undone, so a tape that is waiting to go backward must not warn of them.
            made: dict[Any, array] = {}
            self.inputs, self.outputs = (
                [alias(a, made) for a in each] for each in (self.inputs, self.outputs)
            )
        self.input_names = input_names(function, len(inputs))
        self.sources = variables(self.inputs, self.input_names)
        self.mask, self.launch_options = mask, dict(launch_options)
        if launch_options["device"] is None:
            self.launch_options["device"] = next((a.device for _, a in arrays_in(self.inputs)), None)
        self.restores = restore_inputs or isinstance(function, Kernel)

    def output_names(self, count: int) -> list[str]:
        return output_names(self.function, len(self.inputs), count)

    def run(self) -> list[Any]:
        """Returns the outputs."""
        if isinstance(self.function, Kernel):
            _core.launch(self.function, inputs=self.inputs, outputs=self.outputs, **self.launch_options)
            return self.outputs
        result = self.function(*self.inputs)
        if result is None and not self.outputs:
            raise ValueError(
                f"'{self.title}' returned no arrays; return its outputs, or pass them as `outputs`"
            )
        if result is None:
            return self.outputs
        return list(result) if isinstance(result, list | tuple) else [result]

    def results(self, outputs: Sequence[Any]) -> dict[Key, Variable]:
        return variables(outputs, self.output_names(len(outputs)))

    def pairs(self, outputs: Sequence[Any]) -> list[Pair]:
        if not self.mask:
            return [(source, result) for source in self.sources for result in self.results(outputs)]
        pairs: dict[Pair, None] = {}
        for first, second in self.mask:
            sources = _select(first, self.inputs, self.input_names, "input")
            results = _select(second, outputs, self.output_names(len(outputs)), "output")
            pairs |= {(source, result): None for source in sources for result in results}
        return list(pairs)

    @contextmanager
    def preserved(self) -> Iterator[Snapshot]:
        """Restores the arguments and their gradients at the end. Gives the values to start each run from."""
        with Tape():  # fails if another is recording, which would take in all that follows
            pass
        arguments = [*self.inputs, *self.outputs]
        with (
            Snapshot(a.grad for a in reachable(arguments)),
            Snapshot(reachable(arguments if self.restores else self.outputs)) as values,
        ):
            yield values


class WholeLaunch(Subject):
    """A launch that names no outputs, as a map from all of its arrays to themselves."""

    def __init__(
        self,
        kernel: Kernel,
        arguments: Sequence[Any],
        mask: Sequence[Pair] | None,
        launch_options: dict[str, Any],
    ) -> None:
        super().__init__(kernel, arguments, arguments, mask, True, launch_options)
        self.kernel = kernel

    def output_names(self, count: int) -> list[str]:
        return self.input_names

    def run(self) -> list[Any]:
        _core.launch(self.kernel, inputs=self.inputs, **self.launch_options)
        return self.inputs
