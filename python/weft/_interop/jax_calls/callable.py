"""`jax_callable`, and its graphs."""

from __future__ import annotations

import copy
import enum
import inspect
import itertools
import traceback
from collections.abc import Callable, Collection, Sequence
from typing import Any

from weft import _core
from weft._interop.jax_calls.ffi import register_target
from weft._interop.jax_calls.function import (
    JaxFunction,
    JaxModulePreloadMode,
    as_names,
    describe,
    made_functions,
    make_once,
)
from weft._interop.jax_calls.signature import OutputDims, Parameter
from weft._types.classes import convert
from weft._types.handles import evaluate_annotation, require_type, type_of
from weft._types.scalars import SCALARS

_MESSAGE_BYTES = 3500  # the library's messages have 4096


class JaxCallableGraphMode(enum.IntEnum):
    """Who captures the launches of a `jax_callable`, so that later calls need no Python."""

    NONE = 0
    JAX = 1  # XLA may, on a GPU
    WARP = 2  # Weft does, on either device
    WARP_STAGED = 3  # likewise, on arrays of its own, so that XLA's addresses do not matter
    WARP_STAGED_EX = 4  # the same


class JaxCallable(JaxFunction):
    """What `jax_callable` gives."""

    def __init__(
        self,
        func: Callable[..., object],
        graph_mode: JaxCallableGraphMode,
        stage_in_argnames: Collection[str],
        stage_out_argnames: Collection[str],
        **shared: Any,
    ) -> None:
        super().__init__(**shared)
        self.func, self.graph_mode = func, graph_mode
        self.stage_in_argnames = set(stage_in_argnames) or None
        self.stage_out_argnames = set(stage_out_argnames) or None
        self._graph_cache_max: int | None = _core.XLA_DEFAULT_GRAPH_LIMIT
        # The function gets static values as they were given, so XLA passes only a number for each.
        self._value_numbers: dict[tuple[Any, ...], int] = {}
        self._values: dict[int, Any] = {}
        self._numbers = itertools.count()
        self._target = self._register()

    def _register(self) -> str:
        signature, ins, outs = self._signature, self.stage_in_argnames, self.stage_out_argnames
        signature.check_names("stage_in_argnames", ins or (), [p.name for p in signature.parameters])
        signature.check_names("stage_out_argnames", outs or (), [p.name for p in signature.parameters])
        graphs = _core.XLA_GRAPHS if self.graph_mode == JaxCallableGraphMode.WARP else _core.XLA_NO_GRAPHS
        if self.graph_mode in (JaxCallableGraphMode.WARP_STAGED, JaxCallableGraphMode.WARP_STAGED_EX):
            graphs = _core.XLA_STAGED_GRAPHS
        else:
            ins = outs = None
        parameters = tuple(
            describe(
                p if p.is_array else p._replace(type=require_type(SCALARS["int64"])),
                skips_copy_in=ins is not None and p.name not in ins,
                skips_copy_out=outs is not None and p.name not in outs,
            )
            for p in signature.parameters
        )
        names = (f"{self.__name__}_{number}" for number in itertools.count())
        return next(
            name
            for name in names
            if register_target(name, parameters=parameters, function=self._serve, graphs=graphs)
        )

    def __call__(
        self, *args: Any, output_dims: OutputDims = None, vmap_method: str | None = None
    ) -> list[Any]:
        operands, values = self._split(args)
        shapes = self._signature.result_shapes(
            operands,
            self.output_dims if output_dims is None else output_dims,
            [self._signature.first_dims(operands)],
        )
        return self._run(
            operands,
            vmap_method,
            target=self._target,
            dim=None,
            values=[self._number_of(p, value).to_bytes(8, "little") for p, value in values],
            result_shapes=shapes,
            may_be_captured=self.graph_mode == JaxCallableGraphMode.JAX,
        )

    def _number_of(self, p: Parameter, value: Any) -> int:
        data = self._value_bytes(p, value)
        if p.type.kind != "scalar":  # the caller may go on to change its own
            value = copy.copy(value if p.type.kind == "struct" else convert(p.type, value))
        number = self._value_numbers.setdefault((p.name, data, type(value), repr(value)), next(self._numbers))
        self._values.setdefault(number, value)
        return number

    def _serve(self, *args: Any) -> bytes | None:
        """XLA's threads call this. It gives a message if the function raises."""
        try:
            self.func(*[self._values[int.from_bytes(x, "little")] if type(x) is bytes else x for x in args])
        except BaseException as error:
            summary = "".join(traceback.format_exception_only(error))
            frames = traceback.format_tb(error.__traceback__)[1:]
            text = "".join([f"'{self.__name__}' raised {summary}", *reversed(frames)]).replace("\0", " ")
            return text.encode(errors="replace")[:_MESSAGE_BYTES].decode(errors="ignore").encode()
        return None

    @property
    def graph_cache_size(self) -> int:
        """How many graphs it keeps now."""
        return _core.xla_graph_count(self._target)

    @property
    def graph_cache_max(self) -> int | None:
        """How many graphs it may keep; None for any number."""
        return self._graph_cache_max

    @graph_cache_max.setter
    def graph_cache_max(self, limit: int | None) -> None:
        if limit is not None and limit < 0:
            raise ValueError(f"expected a graph_cache_max of 0 or more, or None, but found {limit}")
        _core.xla_set_graph_limit(self._target, -1 if limit is None else limit)
        self._graph_cache_max = limit


def _annotated_types(func: Callable[..., object], owner: str) -> dict[str, _core.Type]:
    outer = getattr(inspect.unwrap(getattr(func, "func", func)), "__globals__", {})
    types = {}
    for name, p in inspect.signature(func).parameters.items():
        if p.kind == p.KEYWORD_ONLY and p.default is not p.empty:
            continue
        handle = type_of(evaluate_annotation(p.annotation, outer, {}))
        if handle is None or p.kind not in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD):
            raise TypeError(f"'{owner}': expected positional parameters with Weft's types, but found `{p}`")
        types[name] = handle
    return types


def jax_callable(
    func: Callable[..., object],
    num_outputs: int = 1,
    graph_mode: JaxCallableGraphMode = JaxCallableGraphMode.JAX,
    vmap_method: str | None = "auto",
    output_dims: OutputDims = None,
    in_out_argnames: Sequence[str] | None = None,
    stage_in_argnames: Sequence[str] | None = None,
    stage_out_argnames: Sequence[str] | None = None,
    graph_cache_max: int | None = _core.XLA_DEFAULT_GRAPH_LIMIT,
    module_preload_mode: JaxModulePreloadMode = JaxModulePreloadMode.CURRENT_DEVICE,
    has_side_effect: bool = False,
    *,
    enable_backward: bool = False,
) -> JaxCallable:
    """As `jax_kernel`, for a Python function that launches kernels and is annotated like one.

    Under `vmap` it is called once, with the batch folded into the first dimension of each array. With
    `vmap_method="sequential"`, which "auto" means under `enable_backward`, it is called for each member.
    """
    if not callable(func):
        raise TypeError(f"expected a Python function, but found {func!r}; jax_kernel takes a kernel")
    if vmap_method == "auto":  # a Jacobian is a `vmap` of gradients, which the function may not expect
        vmap_method = "sequential" if enable_backward else "broadcast_all"
    owner = getattr(func, "__name__", type(func).__name__)
    made = make_once(
        JaxCallable,
        owner,
        _annotated_types(func, owner),
        num_outputs,
        in_out_argnames,
        output_dims,
        func=func,
        graph_mode=JaxCallableGraphMode(graph_mode),
        stage_in_argnames=frozenset(as_names(stage_in_argnames)),
        stage_out_argnames=frozenset(as_names(stage_out_argnames)),
        vmap_method=vmap_method,
        enable_backward=enable_backward,
        has_side_effect=has_side_effect,
    )
    made.graph_cache_max = graph_cache_max
    return made


def clear_jax_callable_graph_cache(callable: JaxCallable | None = None) -> None:
    """Drops the graphs of one `jax_callable`, or of all. Each is captured anew when it is next needed."""
    for made in list(made_functions.values()) if callable is None else [callable]:
        if isinstance(made, JaxCallable):
            limit, made.graph_cache_max = made.graph_cache_max, 0
            made.graph_cache_max = limit
