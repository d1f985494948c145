"""Kernels, their options, and recorded launches."""

from __future__ import annotations

import ctypes
import itertools
import sys
from collections.abc import Callable, Mapping, Sequence
from types import FunctionType
from typing import Any, Literal, NamedTuple

from weft import _core, config
from weft._annotation import annotation_for
from weft._core import launch, launch_tiled
from weft._devices import DeviceLike
from weft._function import Function
from weft._module import checked_options
from weft._unbuilt import unless_unbuilt
from weft._values import Composite, class_of, require_type

__all__ = ["Kernel", "Launch", "get_suggested_block_size", "kernel", "launch", "launch_tiled", "overload"]

_ORDERS = {None: _core.ORDER_AUTO, True: _core.ORDER_ALWAYS, False: _core.ORDER_NEVER}
_STAGES = {"lowered": _core.LISTING_LOWERED, "ir": _core.LISTING_IR, "source": _core.LISTING_SOURCE}

_numbers = itertools.count()
# Hints that only a kernel has. With this value, one is the same as if it were not given.
_IDLE_HINTS = {"enable_cuda_smem_spilling": False, "entry_point_abi": "warp"}
# By module and name. The definition that declares an overload may already have taken the kernel's name.
_top_level_generics: dict[tuple[str, str], Kernel] = {}


class Parameter(NamedTuple):
    label: str
    type: Any


class Signature(NamedTuple):
    args: list[Parameter]

    @property
    def arg_types(self) -> dict[str, Any]:
        return dict(self.args)


class Kernel(_core.Kernel):
    """A function that `launch` runs once for each index."""

    def __init__(
        self,
        func: Callable[..., Any],
        key: str | None = None,
        module: Any = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self._function = Function(func, key, module=module)
        self.func, self.key = func, self._function.key
        if key is not None and not key.isidentifier():
            raise ValueError(f"expected an identifier as the name of a kernel, but found {key!r}")
        self.options = checked_options(options or {})
        self.is_generic = self._function.is_generic
        self.module = self._function.module
        if module == "unique":
            self.module.options |= self.options
        self.module.note_definition()
        self.module.live_kernels.add(self)
        self._declared: dict[tuple[_core.Type, ...], Kernel] = {}
        self._launched: dict[tuple[_core.Type, ...], Kernel] = {}
        self._number = next(_numbers)
        if self.is_generic and func.__qualname__ == func.__name__:
            _top_level_generics[func.__module__, func.__name__] = self
        for name in ("__name__", "__qualname__", "__module__", "__doc__"):
            setattr(self, name, getattr(func, name))

    _types: tuple[_core.Type, ...] | None = None  # of an overload
    _generic: Kernel  # likewise

    def _recipe(self) -> tuple[Any, ...]:
        self.module.built_kernels.add(self)
        options = self.module.options | self.options
        mode = options["mode"] or config.mode
        if mode not in ("release", "debug"):
            raise ValueError(f'expected "release" or "debug" as the mode, but found {mode!r}')
        order = _ORDERS[options["cpu_ordered"]]
        verify = config.verify_fp if options["verify_fp"] is None else options["verify_fp"]
        unroll, backward, fuse = options["max_unroll"], options["enable_backward"], options["fuse_fp"]
        return (
            self._function,
            self._types,
            unroll,
            backward,
            fuse,
            order,
            mode == "debug",
            verify,
            options["fast_math"],
            options["deterministic"],
            options.get("block_dim") or 0,
        )

    @property
    def overloads(self) -> dict[tuple[_core.Type, ...], Kernel]:
        """A generic kernel for each set of types that it has been declared for or launched with."""
        self._note_launches()
        return self._launched | self._declared

    def _note_launches(self) -> None:
        for types in reversed(self._specializations()):
            if types not in self._launched:
                self._launched[types] = self._for_types(types)

    def _for_types(self, types: tuple[_core.Type, ...]) -> Kernel:
        made = Kernel.__new__(Kernel)
        vars(made).update(
            vars(self), is_generic=False, _declared={}, _launched={}, _types=types, _generic=self
        )
        return made

    def _forget(self) -> None:
        self._note_launches()
        super()._forget()

    def build(
        self,
        arch: int = 0,
        *,
        adjoint: bool = False,
        general: bool = False,
        tangent: bool = False,
        block_dim: int = 0,
    ) -> None:
        """Builds one form into the cache: for the CPU, or with `arch=90` for sm_90, which needs no GPU."""
        self._compile(arch, adjoint, general, tangent, -1, None, block_dim)

    def listing(
        self,
        stage: Literal["lowered", "ir", "source"] = "source",
        arch: int = 0,
        *,
        adjoint: bool = False,
        general: bool = False,
        tangent: bool = False,
        after: str | None = None,
        block_dim: int = 0,
    ) -> str:
        """The IR of one form before or after the passes, or its C or CUDA source.

        With `after`, the IR as the pass of that name leaves it.
        """
        if stage not in _STAGES:
            raise ValueError(f"expected one of {tuple(_STAGES)} as the stage, but found {stage!r}")
        return str(self._compile(arch, adjoint, general, tangent, _STAGES[stage], after, block_dim))

    @property
    def adj(self) -> Signature:
        """The parameters. Warp has them on this attribute."""
        types = self._function.input_types
        if self._types is not None:
            types = dict(zip(self._function.parameter_names, map(annotation_for, self._types), strict=True))
        return Signature([Parameter(name, annotation_for(t)) for name, t in types.items()])

    def __reduce__(self) -> str | tuple[Any, ...]:
        """By its name, as a Python function. A copy is the kernel itself."""
        if self._types is None:
            return self.func.__qualname__
        return overload, (self._generic, [parameter.type for parameter in self.adj.args])

    def __repr__(self) -> str:
        return f"<Weft kernel {self.key}>"


def kernel(
    f: Callable[..., Any] | None = None,
    *,
    name: str | None = None,
    module: Any = None,
    module_options: Mapping[str, Any] | None = None,
    **options: Any,
) -> Any:
    """Marks a kernel. Any module option, such as `enable_backward`, may be given for it alone."""
    if module_options is not None and module != "unique":
        raise ValueError(
            'module_options needs module="unique"; for other modules, call wp.set_module_options'
        )
    if not isinstance(module_options, Mapping | None):
        raise TypeError(f"expected a dict as module_options, but found {module_options!r}")
    own = {key: value for key, value in options.items() if value not in (None, _IDLE_HINTS.get(key))}
    chosen = {**(module_options or {}), **own}

    def make(function: Callable[..., Any]) -> Kernel:
        made = Kernel(function, name, module, chosen)
        made.options = dict(own)
        if module != "unique":
            return made
        from weft._unique import shared  # most programs never need it

        return shared(made)

    def define(function: Callable[..., Any]) -> Any:
        return unless_unbuilt(function, lambda: make(function))

    return define if f is None else define(f)


def overload(kernel: Any, arg_types: Mapping[str, Any] | Sequence[Any] | None = None) -> Kernel:
    """A generic kernel for concrete types, given in order or by name.

    As a decorator, it takes them from an empty definition with the kernel's name, and gives the kernel back.
    """
    if isinstance(kernel, FunctionType):
        if kernel.__annotations__.get("return") not in (None, type(None), "None"):
            raise TypeError(f"expected no return annotation on the overload of '{kernel.__name__}'")
        generic = sys._getframe(1).f_locals.get(kernel.__name__)
        if not isinstance(generic, Kernel):
            generic = _top_level_generics.get((kernel.__module__, kernel.__name__))
        if not isinstance(generic, Kernel):
            raise RuntimeError(f"there is no kernel called '{kernel.__name__}' to overload")
        overload(generic, Function(kernel).parameter_types)
        return generic
    if not isinstance(kernel, Kernel) or arg_types is None:
        raise TypeError("expected a kernel and the types of its arguments")
    if isinstance(arg_types, Mapping):
        arg_types = list({**kernel._function.parameter_types, **arg_types}.values())
    types = tuple(require_type(each) for each in arg_types)
    if types not in kernel._declared:
        made = kernel._for_types(types)
        made._make()
        kernel._declared[types] = made
    return kernel._declared[types]


def get_suggested_block_size(kernel: Kernel, device: DeviceLike = None) -> tuple[int, int]:
    """The `block_dim` at which most threads fit on a GPU, and how many such blocks fill it."""
    if not isinstance(kernel, Kernel):
        raise TypeError(f"expected a kernel, but found {type(kernel).__name__}")
    bounds = (kernel.module.options | kernel.options).get("launch_bounds") or 0
    return _core.suggest_block(kernel, device, bounds[0] if isinstance(bounds, Sequence) else bounds)


def _zero(annotation: Any) -> Any:
    handle = require_type(annotation)
    made = class_of(handle)
    if issubclass(made, Composite):  # whose default may be an identity
        return made.from_buffer(bytearray(ctypes.sizeof(made)))
    return made() if handle.kind == "struct" else 0 if handle.kind == "scalar" else None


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
