"""Recorded launches. `wp.launch` itself is the extension's."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Any

from weft import _core
from weft._core import launch
from weft._language.kernel import Kernel
from weft._runtime import DeviceLike
from weft._types.classes import class_of
from weft._types.composites import Composite
from weft._types.handles import require_type


def _zero(annotation: Any) -> Any:
    handle = require_type(annotation)
    made = class_of(handle)
    if issubclass(made, Composite):  # whose default may be an identity
        return made.from_buffer(bytearray(ctypes.sizeof(made)))
    if handle.kind == "struct":
        return made()
    return 0 if handle.kind == "scalar" else None


def _unwrapped(value: Any) -> Any:
    return value.value if isinstance(value, ctypes._SimpleCData) else value


class Launch(_core.Command):
    """A launch that was checked once, from `launch(..., record_cmd=True)`. It keeps its arrays alive.

    One that is constructed starts with no threads, no arrays, and zeros for its values.
    """

    def __new__(
        cls,
        kernel: Kernel,
        device: DeviceLike,
        *,
        max_blocks: int = 0,
        block_dim: int = 0,
        adjoint: bool = False,
    ) -> Any:
        if not isinstance(kernel, Kernel) or kernel.is_generic:
            raise TypeError(f"expected a kernel with concrete types, but found {kernel!r}")
        zeros = [_zero(each) for each in kernel._types or kernel._function.parameter_types.values()]
        options: dict[str, Any] = {"max_blocks": max_blocks, "block_dim": block_dim, "adjoint": adjoint}
        return launch(kernel, 0, zeros, device=device, record_cmd=True, **options)

    def set_params(self, values: Sequence[Any]) -> None:
        """Changes the first arguments."""
        for index, value in enumerate(values):
            self.set_param_at_index(index, value)

    def set_param_by_name(self, name: str, value: Any, adjoint: bool = False) -> None:
        """Changes one argument, or its adjoint."""
        names = self.kernel._function.parameter_names
        if name not in names:
            raise ValueError(f"kernel '{self.kernel.key}' has no parameter '{name}'")
        self.set_param_at_index(names.index(name), value, adjoint)

    # These also take the scalars of ctypes. The `__ctype__()` of an array or a struct is the object itself.

    def set_params_from_ctypes(self, values: Sequence[Any]) -> None:
        self.set_params([_unwrapped(value) for value in values])

    def set_param_at_index_from_ctype(self, index: int, value: Any, adjoint: bool = False) -> None:
        self.set_param_at_index(index, _unwrapped(value), adjoint)

    def set_param_by_name_from_ctype(self, name: str, value: Any) -> None:
        self.set_param_by_name(name, _unwrapped(value))
