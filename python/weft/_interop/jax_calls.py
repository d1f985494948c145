"""Kernels, and Python functions that launch them, as functions of JAX."""

from __future__ import annotations

import contextlib
import copy
import enum
import hashlib
import inspect
import itertools
import operator
import traceback
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from weft import _core, config
from weft._interop.jax import device_from_jax
from weft._interop.jax_ffi import Call, import_jax, register_target
from weft._interop.jax_signature import OutputDims, Parameter, Shape, ShapeLike, Signature, as_shape
from weft._language.kernel import Kernel
from weft._types.classes import convert
from weft._types.handles import evaluate_annotation, require_type, type_of
from weft._types.scalars import SCALARS

_DEFAULT_BLOCK_DIM = 256
_MESSAGE_BYTES = 3500  # the library's messages have 4096


class JaxCallableGraphMode(enum.IntEnum):
    """Who captures the launches of a `jax_callable`, so that later calls need no Python."""

    NONE = 0
    JAX = 1  # XLA may, on a GPU
    WARP = 2  # Weft does, on either device
    WARP_STAGED = 3  # likewise, on arrays of its own, so that XLA's addresses do not matter
    WARP_STAGED_EX = 4  # the same


class JaxModulePreloadMode(enum.IntEnum):
    """The devices for which a `jax_kernel` is built while JAX traces it, and not by its first launch."""

    NONE = 0
    CURRENT_DEVICE = 1
    ALL_DEVICES = 2


class _JaxFunction:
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


def _describe(p: Parameter, skips_copy_in: bool = False, skips_copy_out: bool = False) -> _core._XlaParameter:
    return {
        "name": p.name,
        "type": p.type,
        "role": p.role,
        "skips_copy_in": skips_copy_in,
        "skips_copy_out": skips_copy_out,
    }


def _devices_to_preload(mode: JaxModulePreloadMode) -> Iterable[_core.Device]:
    jax = import_jax()
    found = []
    if mode == JaxModulePreloadMode.CURRENT_DEVICE:
        default = jax.config.jax_default_device  # a device, the name of a platform, or None
        found = [default] if hasattr(default, "platform") else jax.local_devices(backend=default)[:1]
    elif mode == JaxModulePreloadMode.ALL_DEVICES:
        found = jax.local_devices()
    devices = {_core.get_device("cpu")} if mode == JaxModulePreloadMode.ALL_DEVICES else set()
    for each in found:
        with contextlib.suppress(RuntimeError):  # the computation may never run on it
            devices.add(device_from_jax(each))
    return devices


class JaxKernel(_JaxFunction):
    """What `jax_kernel` gives."""

    def __init__(
        self,
        kernel: Kernel,
        launch_dims: Shape | None,
        module_preload_mode: JaxModulePreloadMode,
        block_dim: int | None,
        cpu_block_dim: int,
        **shared: Any,
    ) -> None:
        super().__init__(**shared)
        self.kernel, self.launch_dims, self.module_preload_mode = kernel, launch_dims, module_preload_mode
        self.block_dim, self._cpu_block_dim = block_dim, cpu_block_dim

    def __call__(
        self,
        *args: Any,
        output_dims: OutputDims = None,
        launch_dims: ShapeLike | None = None,
        vmap_method: str | None = None,
    ) -> list[Any]:
        operands, values = self._split(args)
        first = self._signature.first_dims(operands)
        dim = (self.launch_dims or first) if launch_dims is None else as_shape(launch_dims)
        if dim is None or not 1 <= len(dim) <= _core.MAX_DIMS:
            raise ValueError(
                f"'{self.__name__}': expected launch_dims with 1 to {_core.MAX_DIMS} dimensions, "
                f"or an array to take them from, but found {dim}"
            )
        packed = [self._value_bytes(p, value) for p, value in values]
        if max(dim) > np.iinfo(np.int32).max:
            self._check_huge_launch(dim, {p.name: convert(p.type, value) for p, value in values})
        shapes = self._signature.result_shapes(
            operands,
            self.output_dims if output_dims is None else output_dims,
            [first, dim] if self.enable_backward else [dim, first],
        )
        return self._run(
            operands,
            vmap_method,
            target=self._target(),
            dim=dim,
            values=packed,
            result_shapes=shapes,
            may_be_captured=not self.kernel._recipe()["debug"],
        )

    def _check_huge_launch(self, dim: Shape, values: Mapping[str, Any]) -> None:
        """Has the library refuse more indices than `wp.tid()` can count, before XLA allocates for them."""
        args = [values.get(p.name) for p in self._signature.parameters]
        _core.launch(self.kernel, dim, args, device="cpu", record_cmd=True, block_dim=self.block_dim or 0)

    def _target(self) -> str:
        """Named for its contents, so that it means the same in every process, and follows new options."""
        parameters = self._signature.parameters
        settings = [(p.name, p.role) for p in parameters], self.block_dim, self._cpu_block_dim
        contents = hashlib.sha256(self.kernel._hash() + repr(settings).encode())
        name = f"{self.__name__}_{contents.hexdigest()[:24]}"
        is_new = register_target(
            name,
            parameters=tuple(map(_describe, parameters)),
            kernel=self.kernel,
            block_dim=self.block_dim or 0,
            cpu_block_dim=self._cpu_block_dim,
        )
        if is_new:
            devices = tuple(_devices_to_preload(self.module_preload_mode))
            _core.build_kernels((self.kernel,) * len(devices), devices, self.block_dim or 0)
        return name


class JaxCallable(_JaxFunction):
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
        self._value_numbers: dict[Hashable, int] = {}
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
            _describe(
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


# ---- Making them

Made = TypeVar("Made", bound=_JaxFunction)

# Equal requests give one object, so that JAX does not trace and compile again for each.
_made: dict[Hashable, Any] = {}


def _make_once(
    kind: type[Made],
    owner: str,
    types: Mapping[str, _core.Type],
    num_outputs: int,
    in_out_argnames: Sequence[str] | None,
    output_dims: OutputDims,
    **settings: Hashable,
) -> Made:
    in_outs = _as_names(in_out_argnames)
    dims: Any = output_dims
    if isinstance(output_dims, Mapping):
        output_dims = {name: as_shape(given) for name, given in output_dims.items()}
        dims = frozenset(output_dims.items())
    elif output_dims is not None:
        output_dims = dims = as_shape(output_dims)
    key = (num_outputs, in_outs, dims, *settings.items())
    if key not in _made:
        arguments: dict[str, Any] = {"signature": Signature(owner, types, num_outputs, in_outs), **settings}
        _made.setdefault(key, kind(output_dims=output_dims, **arguments))
    made: Made = _made[key]
    return made


def _as_names(names: Iterable[str] | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names or ())


def _checked_block_dim(block_dim: Any) -> int | None:
    if block_dim is None:
        return None
    if isinstance(block_dim, bool) or not hasattr(block_dim, "__index__"):
        raise TypeError(f"expected an integer or None as block_dim, but found {block_dim!r}")
    if block_dim < 1:
        raise ValueError(f"expected a block_dim of 1 or more, but found {block_dim}")
    return operator.index(block_dim)


def jax_kernel(
    kernel: Kernel,
    num_outputs: int = 1,
    vmap_method: str | None = "broadcast_all",
    launch_dims: ShapeLike | None = None,
    output_dims: OutputDims = None,
    in_out_argnames: Sequence[str] | None = None,
    module_preload_mode: JaxModulePreloadMode = JaxModulePreloadMode.CURRENT_DEVICE,
    enable_backward: bool = False,
    has_side_effect: bool = False,
    block_dim: int | None = None,
) -> JaxKernel:
    """A function of JAX that launches the kernel. It takes the inputs, and gives a list of the results.

    The results are the arrays of `in_out_argnames`, and then the last parameters: `num_outputs` in all.
    With `enable_backward` it has gradients by its arrays of floats.
    """
    if not isinstance(kernel, Kernel):
        raise TypeError(f"expected a kernel, but found {kernel!r}; jax_callable takes a Python function")
    block_dim = _checked_block_dim(block_dim)
    cpu_block_dim = 0
    if enable_backward:  # the setting may change between a call and its gradient
        cpu_block_dim = (block_dim or _DEFAULT_BLOCK_DIM) if config.enable_cpu_blocks else 1
    return _make_once(
        JaxKernel,
        kernel.key,
        {name: require_type(annotation) for name, annotation in kernel.adj.args},
        num_outputs,
        in_out_argnames,
        output_dims,
        kernel=kernel,
        launch_dims=None if launch_dims is None else as_shape(launch_dims),
        module_preload_mode=JaxModulePreloadMode(module_preload_mode),
        block_dim=block_dim,
        cpu_block_dim=cpu_block_dim,
        vmap_method=vmap_method,
        enable_backward=enable_backward,
        has_side_effect=has_side_effect,
    )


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
    made = _make_once(
        JaxCallable,
        owner,
        _annotated_types(func, owner),
        num_outputs,
        in_out_argnames,
        output_dims,
        func=func,
        graph_mode=JaxCallableGraphMode(graph_mode),
        stage_in_argnames=frozenset(_as_names(stage_in_argnames)),
        stage_out_argnames=frozenset(_as_names(stage_out_argnames)),
        vmap_method=vmap_method,
        enable_backward=enable_backward,
        has_side_effect=has_side_effect,
    )
    made.graph_cache_max = graph_cache_max
    return made


def clear_jax_callable_graph_cache(callable: JaxCallable | None = None) -> None:
    """Drops the graphs of one `jax_callable`, or of all. Each is captured anew when it is next needed."""
    for made in list(_made.values()) if callable is None else [callable]:
        if isinstance(made, JaxCallable):
            limit, made.graph_cache_max = made.graph_cache_max, 0
            made.graph_cache_max = limit
