"""What kernels and Python functions share as functions of JAX."""

from __future__ import annotations

import enum
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from weft import _core
from weft._interop.jax_calls.ffi import Call, import_jax
from weft._interop.jax_calls.signature import OutputDims, Parameter, Signature, as_shape
from weft._types.classes import convert


class JaxModulePreloadMode(enum.IntEnum):
    """The devices for which a `jax_kernel` is built while JAX traces it, and not by its first launch."""

    NONE = 0
    CURRENT_DEVICE = 1
    ALL_DEVICES = 2


class JaxFunction:
    """What the two kinds share."""

    def __init__(
        self,
        signature: Signature,
        vmap_method: str | None,
        output_dims: OutputDims,
        enable_backward: bool,
        has_side_effect: bool,
    ) -> None:
        import_jax()
        self._signature, self.__name__ = signature, signature.owner
        self.vmap_method, self.output_dims = vmap_method, output_dims
        self.enable_backward, self.has_side_effect = enable_backward, has_side_effect

    def _split(self, args: Sequence[Any]) -> tuple[list[Any], list[tuple[Parameter, Any]]]:
        """The operands, and the static values with their parameters."""
        jax = import_jax()
        operands, values = self._signature.split_arguments(args)
        for p in (*self._signature.operands, *self._signature.results):
            if jax.dtypes.canonicalize_dtype(p.dtype) != p.dtype:
                raise TypeError(f"'{self.__name__}': '{p.name}' has {p.dtype}, which needs jax_enable_x64")
        for index, (p, value) in enumerate(values):
            if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value)):
                raise ValueError(
                    f"'{self.__name__}': the value '{p.name}' must be static, but JAX is tracing it; "
                    "name it in static_argnames, or pass it in an array"
                )
            if isinstance(value, jax.Array | np.ndarray | np.generic):
                values[index] = p, value.tolist()
        return operands, values

    def _value_bytes(self, p: Parameter, value: Any) -> bytes:
        try:
            return bytes(convert(p.type, value))
        except (TypeError, ValueError) as error:
            raise TypeError(
                f"'{self.__name__}', argument '{p.name}': expected {p.type.name}, but found {value!r}"
            ) from error

    def _run(self, operands: Sequence[Any], vmap_method: str | None, **details: Any) -> list[Any]:
        call = Call(
            signature=self._signature,
            vmap_method=vmap_method or self.vmap_method,
            has_side_effect=self.has_side_effect,
            **details,
        )
        return call.with_gradient(*operands) if self.enable_backward else call.forward(*operands)


def describe(p: Parameter, skips_copy_in: bool = False, skips_copy_out: bool = False) -> _core._XlaParameter:
    return {
        "name": p.name,
        "type": p.type,
        "role": p.role,
        "skips_copy_in": skips_copy_in,
        "skips_copy_out": skips_copy_out,
    }


Made = TypeVar("Made", bound=JaxFunction)

# Equal requests give one object, so that JAX does not trace and compile again for each.
made_functions: dict[Hashable, Any] = {}


def make_once(
    kind: type[Made],
    owner: str,
    types: Mapping[str, _core.Type],
    num_outputs: int,
    in_out_argnames: Sequence[str] | None,
    output_dims: OutputDims,
    **settings: Hashable,
) -> Made:
    in_outs = as_names(in_out_argnames)
    dims: Any = output_dims
    if isinstance(output_dims, Mapping):
        output_dims = {name: as_shape(given) for name, given in output_dims.items()}
        dims = frozenset(output_dims.items())
    elif output_dims is not None:
        output_dims = dims = as_shape(output_dims)
    key = (num_outputs, in_outs, dims, *settings.items())
    if key not in made_functions:
        arguments: dict[str, Any] = {"signature": Signature(owner, types, num_outputs, in_outs), **settings}
        made_functions.setdefault(key, kind(output_dims=output_dims, **arguments))
    made: Made = made_functions[key]
    return made


def as_names(names: Iterable[str] | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names or ())
