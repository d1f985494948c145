"""The parameters of a kernel or function as JAX sees them: its operands, static values and results."""

from __future__ import annotations

import operator
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, SupportsIndex

import numpy as np

from weft import _core
from weft._interop.jax import dtype_to_jax
from weft._types.numpy import numpy_layout

Shape = tuple[int, ...]
ShapeLike = SupportsIndex | Sequence[SupportsIndex]
OutputDims = ShapeLike | Mapping[str, ShapeLike] | None


def as_shape(dims: ShapeLike) -> Shape:
    shape = tuple(map(operator.index, dims if np.ndim(dims) else [dims]))  # type: ignore[arg-type]
    if any(extent < 0 for extent in shape):
        raise ValueError(f"expected extents of 0 or more, but found {shape}")
    return shape


class Parameter(NamedTuple):
    name: str
    type: _core.Type
    role: int

    @property
    def is_array(self) -> bool:
        return self.type.kind == "array"

    @property
    def dtype(self) -> np.dtype[Any]:
        """Of an array's scalars. A struct is bytes."""
        element = self.type.element
        return np.dtype(np.uint8 if element.kind == "struct" else dtype_to_jax(element.scalar))

    @property
    def has_gradient(self) -> bool:
        return "float" in self.dtype.name

    @property
    def element_shape(self) -> Shape:
        element = self.type.element
        return (element.size,) if element.kind == "struct" else numpy_layout(element)[1]

    def is_whole_shape(self, shape: Shape) -> bool:
        """Whether JAX's array for it can have the shape, which includes the axes of an element."""
        return len(shape) >= self.type.ndim and shape[self.type.ndim :] == self.element_shape

    def whole_shape(self, dims: Shape) -> Shape | None:
        """From dimensions with or without the axes of an element. None if they are neither."""
        if len(dims) == self.type.ndim:
            return dims + self.element_shape
        return dims if self.is_whole_shape(dims) else None


class Signature:
    """In-outs are among the inputs, and are also the first results. Outputs come last."""

    def __init__(
        self, owner: str, types: Mapping[str, _core.Type], num_outputs: int, in_out_names: Sequence[str]
    ) -> None:
        self.owner = owner
        self.check_names("in_out_argnames", in_out_names, types)
        if len(set(in_out_names)) != len(in_out_names):
            raise ValueError(f"'{owner}': in_out_argnames has a name twice: {list(in_out_names)}")
        least = max(1, len(in_out_names))
        if not least <= num_outputs <= len(types):
            raise ValueError(
                f"'{owner}': expected num_outputs from {least} to {len(types)}, which counts the "
                f"in_out_argnames too, but found {num_outputs}"
            )
        input_count = len(types) - (num_outputs - len(in_out_names))
        self.parameters: list[Parameter] = []
        for index, (name, handle) in enumerate(types.items()):
            role = _core.XLA_INPUT if index < input_count else _core.XLA_OUTPUT
            if name in in_out_names and role == _core.XLA_OUTPUT:
                raise ValueError(
                    f"'{owner}': '{name}' is in in_out_argnames, so it must come before the outputs"
                )
            parameter = Parameter(name, handle, _core.XLA_IN_OUT if name in in_out_names else role)
            self._check_type(parameter)
            self.parameters.append(parameter)
        self.inputs = self.parameters[:input_count]
        self.operands = [p for p in self.inputs if p.is_array]
        self.results = [p for p in self.parameters if p.role != _core.XLA_INPUT]

    def _check_type(self, p: Parameter) -> None:
        if p.type.is_generic:
            raise TypeError(
                f"'{self.owner}': JAX needs a concrete type for '{p.name}', not {p.type.name}; "
                "wp.overload gives a generic kernel one"
            )
        if p.type.layout or not (p.is_array or p.role == _core.XLA_INPUT):
            raise TypeError(f"'{self.owner}': expected a plain array as '{p.name}', but found {p.type.name}")

    def check_names(self, setting: str, names: Iterable[str], known: Collection[str]) -> None:
        if unknown := [name for name in names if name not in known]:
            raise ValueError(f"'{self.owner}': {setting} has {unknown}, but expected some of {list(known)}")

    def split_arguments(self, args: Sequence[Any]) -> tuple[list[Any], list[tuple[Parameter, Any]]]:
        """The operands, and the values with their parameters."""
        if len(args) != len(self.inputs):
            names = [p.name for p in self.inputs]
            raise ValueError(f"'{self.owner}' takes the inputs {names}, but was given {len(args)}")
        pairs = list(zip(self.inputs, args, strict=True))
        operands = [self._checked_operand(p, given) for p, given in pairs if p.is_array]
        return operands, [(p, given) for p, given in pairs if not p.is_array]

    def _checked_operand(self, p: Parameter, given: Any) -> Any:
        if not isinstance(getattr(given, "dtype", None), np.dtype):
            found = type(given).__name__
        elif given.dtype != p.dtype or not p.is_whole_shape(given.shape):
            found = f"{given.dtype} with shape {given.shape}"
        else:
            return given
        axes = ", ".join(["*"] * p.type.ndim + [str(extent) for extent in p.element_shape])
        raise TypeError(
            f"'{self.owner}', argument '{p.name}': expected an array of {p.dtype} with shape ({axes}), "
            f"but found {found}"
        )

    def first_dims(self, operands: Sequence[Any]) -> Shape | None:
        """The shape of the first array, without the axes of an element."""
        return operands[0].shape[: self.operands[0].type.ndim] if operands else None

    def result_shapes(
        self, operands: Sequence[Any], output_dims: OutputDims, defaults: Sequence[Shape | None]
    ) -> list[Shape]:
        """An output that `output_dims` leaves open gets the first of `defaults` that has its rank."""
        if isinstance(output_dims, Mapping):
            self.check_names("output_dims", output_dims, [p.name for p in self.parameters])
        shapes = []
        for p in self.results:
            given = output_dims.get(p.name) if isinstance(output_dims, Mapping) else output_dims
            if p.role == _core.XLA_IN_OUT:
                shape = operands[self.operands.index(p)].shape
            elif given is not None:
                shape = p.whole_shape(as_shape(given))
            else:
                fitting = [dims for dims in defaults if dims and len(dims) == p.type.ndim]
                shape = p.whole_shape(fitting[0]) if fitting else None
            if shape is None:
                raise ValueError(
                    f"'{self.owner}': expected output_dims with {p.type.ndim} dimensions for '{p.name}', "
                    f"but found {given}"
                )
            shapes.append(shape)
        return shapes
