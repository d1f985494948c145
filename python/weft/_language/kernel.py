"""Kernels, their options, and the overloads of generic ones."""

from __future__ import annotations

import itertools
import math
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import FunctionType
from typing import Any, Literal, NamedTuple

from weft import _core, config
from weft._language.function import Function
from weft._language.module import ModuleMember, checked_options
from weft._runtime import DeviceLike
from weft._types.annotation import annotation_for
from weft._types.handles import require_type

_ORDERS = {None: _core.ORDER_AUTO, True: _core.ORDER_ALWAYS, False: _core.ORDER_NEVER}
_STAGES = {"lowered": _core.LISTING_LOWERED, "ir": _core.LISTING_IR, "source": _core.LISTING_SOURCE}

_numbers = itertools.count()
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


def _product_of_hint(hint: object) -> int:
    """Of one integer or several; 0 for anything else, since a hint is never an error."""
    factors: Sequence[Any] = hint if isinstance(hint, Sequence) else [hint]
    if not all(isinstance(factor, int) and factor > 0 for factor in factors):
        return 0
    return min(math.prod(factors), 1 << 30)


class Kernel(ModuleMember):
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

    def _recipe(self) -> _core._KernelRecipe:
        """What the extension makes the library's kernel from, on first use."""
        self.module.built_kernels.add(self)
        options = self.module.options | self.options
        mode = options["mode"] or config.mode
        if mode not in ("release", "debug"):
            raise ValueError(f'expected "release" or "debug" as the mode, but found {mode!r}')
        return {
            "function": self._function,
            "types": self._types,
            "max_unroll": options["max_unroll"],
            "disable_backward": not options["enable_backward"],
            "disable_fusion": not options["fuse_fp"],
            "cpu_order": _ORDERS[options["cpu_ordered"]],
            "debug": mode == "debug",
            "verify_floats": config.verify_fp if options["verify_fp"] is None else options["verify_fp"],
            "fast_math": options["fast_math"],
            "deterministic": options["deterministic"],
            "block_dim": options.get("block_dim") or 0,
            "max_registers": _product_of_hint(options.get("cuda_max_registers")),
            "resident_threads": _product_of_hint(options.get("launch_bounds")),
        }

    @property
    def overloads(self) -> dict[tuple[_core.Type, ...], Kernel]:
        """A generic kernel for each set of types that it has been declared for or launched with."""
        self._note_launches()
        return self._launched | self._declared

    def add_overload(self, arg_types: Mapping[str, Any] | Sequence[Any]) -> Kernel:
        """As `wp.overload(self, arg_types)`."""
        return overload(self, arg_types)

    def _concrete_forms(self, *, declared_only: bool) -> Iterable[Kernel]:
        if not self.is_generic:
            return [self]
        return (self._declared if declared_only else self.overloads).values()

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
        self._build(arch=arch, adjoint=adjoint, general=general, tangent=tangent, block_dim=block_dim)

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
        return self._listing(
            arch=arch,
            adjoint=adjoint,
            general=general,
            tangent=tangent,
            block_dim=block_dim,
            stage=_STAGES[stage],
            after=after,
        )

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


def get_cuda_kernel_properties(
    kernel: Kernel, device: DeviceLike = None, block_dim: int | None = None
) -> dict[str, int]:
    """The registers and the bytes of local memory that each thread of a kernel takes on a GPU."""
    if not isinstance(kernel, Kernel):
        raise TypeError(f"expected a kernel, but found {type(kernel).__name__}")
    if block_dim is not None and (type(block_dim) is not int or block_dim < 1):
        raise ValueError(f"expected a positive integer as block_dim, but found {block_dim!r}")
    registers, local_bytes = _core.measure_kernel(kernel, device, block_dim or 0)
    return {"register_count": registers, "local_memory_size": local_bytes}


def get_suggested_block_size(kernel: Kernel, device: DeviceLike = None) -> tuple[int, int]:
    """The `block_dim` at which most threads fit on a GPU, and how many such blocks fill it."""
    if not isinstance(kernel, Kernel):
        raise TypeError(f"expected a kernel, but found {type(kernel).__name__}")
    bounds = (kernel.module.options | kernel.options).get("launch_bounds") or 0
    return _core.suggest_block(kernel, device, bounds[0] if isinstance(bounds, Sequence) else bounds)
