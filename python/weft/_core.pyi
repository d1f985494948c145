import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from typing_extensions import Self

from weft import _devices
from weft._array import array

_Shape: TypeAlias = int | Sequence[int]
_DeviceLike: TypeAlias = Device | str | None

version: str
INVALID_ARGUMENT: int
OUT_OF_RANGE: int
UNIMPLEMENTED: int
HOST_ERROR: int
SYNTAX_ERROR: int
NAME_ERROR: int
ATTRIBUTE_ERROR: int
TYPE_ERROR: int
INDEX_ERROR: int
VALUE_ERROR: int
COMPILE_ERROR: int
GRADIENT_ERROR: int
ASSERTION_FAILED: int
DIVISION_BY_ZERO: int

def configure(
    errors: dict[int, type[Exception]],
    array_class: type,
    launch_class: type,
    class_of: Callable[[Type], Any],
    convert: Callable[[Type, Any], Any],
    /,
) -> None: ...
def set_cache_path(path: str | None, /) -> None: ...
def enable_cache(enabled: bool, /) -> None: ...
def clear_cache() -> None: ...
def is_hint(name: str, /) -> bool: ...
def cache_path() -> str: ...
def add_library_path(path: str, /) -> None: ...
def statistics() -> dict[str, int]: ...

class Device:
    alias: str
    name: str
    is_cuda: bool
    is_cpu: bool
    ordinal: int
    arch: int
    sm_count: int
    thread_count: int
    uuid: str | None
    pci_bus_id: str | None
    max_shared_memory_per_block: int
    is_primary: bool
    is_uva: bool
    is_cubin_supported: bool
    is_mempool_supported: bool
    is_ipc_supported: bool
    is_managed_memory_supported: bool
    is_concurrent_managed_access_supported: bool
    is_cpu_memory_access_from_gpu_supported: bool
    is_gpu_memory_access_from_cpu_supported: bool
    is_cpu_gpu_atomic_supported: bool
    is_capturing: bool
    has_context: bool
    has_stream: bool
    context: int | None
    total_memory: int
    free_memory: int
    def make_current(self) -> None: ...
    def _set_alias(self, alias: str, /) -> None: ...

def get_device(ident: _DeviceLike = None) -> _devices.Device: ...
def cuda_device(ordinal: int, /) -> _devices.Device: ...
def device_from_context(context: int | None, /) -> _devices.Device: ...
def remove_alias(alias: str, /) -> None: ...
def driver_version() -> int: ...
def set_device_class(cls: type[Device], /) -> None: ...
def set_verify_launches(verify: bool, /) -> None: ...
def set_device(ident: _DeviceLike) -> None: ...
def get_cuda_device_count() -> int: ...
def synchronize() -> None: ...
def synchronize_device(device: _DeviceLike = None) -> None: ...

class Event:
    device: _devices.Device
    cuda_event: int
    enable_timing: bool
    owner: bool
    is_complete: bool
    def synchronize(self) -> None: ...
    def _create(
        self, device: _DeviceLike, handle: int | None, timed: bool, interprocess: bool, /
    ) -> None: ...
    def _elapsed(self, end: Event, /) -> float: ...

class Stream:
    device: _devices.Device
    cuda_stream: int | None
    priority: int
    owner: bool
    is_blocking: bool
    is_capturing: bool
    is_complete: bool
    _identity: int
    def synchronize(self) -> None: ...
    def _create(self, device: _DeviceLike, priority: int, non_blocking: bool, /) -> None: ...
    def _wrap(self, device: _DeviceLike, handle: int | None, /) -> None: ...
    def _take_current(self, device: _DeviceLike, /) -> None: ...
    def _make_current(self, device: _DeviceLike, order: bool, /) -> None: ...
    def _record(self, event: Event, external: bool, /) -> None: ...
    def _wait_event(self, event: Event, external: bool, /) -> None: ...
    def _wait_stream(self, other: Stream, event: Event | None, external: bool, /) -> None: ...

class Graph:
    device: _devices.Device
    def _launch(self, stream: Stream | None, /) -> None: ...
    def _write_dot(self, path: str | os.PathLike[str], verbose: bool, /) -> None: ...

def capture_begin(device: _DeviceLike, stream: Stream | None, external: bool, mode: int, /) -> None: ...
def capture_end(device: _DeviceLike, stream: Stream | None, cls: type[Graph], /) -> Any: ...
def capture_condition(
    condition: Array,
    stream: Stream | None,
    body: Callable[[], None] | None,
    otherwise: Callable[[], None] | None,
    loops: bool,
    /,
) -> None: ...
def is_conditional_graph_supported() -> bool: ...
def pool_is_enabled(device: _DeviceLike, /) -> bool: ...
def pool_set_enabled(device: _DeviceLike, enabled: bool, /) -> None: ...
def set_pools_by_default(enabled: bool, /) -> None: ...
def pool_describe(device: _DeviceLike, /) -> tuple[int, int, int]: ...
def pool_set_threshold(device: _DeviceLike, size_bytes: int, /) -> None: ...
def access_is_supported(is_pool: bool, target: _DeviceLike, peer: _DeviceLike, /) -> bool: ...
def access_is_enabled(is_pool: bool, target: _DeviceLike, peer: _DeviceLike, /) -> bool: ...
def access_set_enabled(is_pool: bool, target: _DeviceLike, peer: _DeviceLike, enabled: bool, /) -> None: ...

class Type:
    kind: str
    name: str
    size: int
    is_generic: bool
    scalar: Type
    rows: int
    columns: int
    element: Type
    ndim: int
    offsets: tuple[int, ...]

def type_of(annotation: object, /) -> Type | None: ...
def type_matches(pattern: object, annotation: object, /) -> bool: ...
def make_type(kind: str, of: object = ..., rows: int = 0, columns: int = 0, /) -> Type: ...
def make_struct(name: str, fields: list[tuple[str, Type]], /) -> Type: ...
def array_field_members() -> tuple[tuple[str, str, int, int, int], ...]: ...
def load(value: object, index: int, /) -> Any: ...
def store(value: object, index: int, number: object, /) -> None: ...
def load_all(value: object, /) -> list[Any]: ...
def store_all(value: object, numbers: object, /) -> None: ...
def number_base() -> Any: ...

class Source:
    def __init__(self, name: bytes, text: str, /) -> None: ...

class Function:
    def __init__(
        self,
        name: str,
        source: Source,
        line: int,
        parameters: Sequence[tuple[Type | None, Any] | tuple[Type | None, Any, int]],
        result: Type | None,
        earlier: Function | None,
        scope: object,
        snippets: tuple[str | None, str | None, str | None] = ...,
        result_is_local: bool = ...,
        /,
    ) -> None: ...
    def _set_rule(self, kind: int, rule: Function, /) -> None: ...

def call(callee: object, /, *args: Any, **keywords: Any) -> list[Any]: ...
def language_lookup(name: str, /) -> Type | float | str | None: ...

class Array:
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    ndim: int
    size: int
    ptr: int | None
    device: _devices.Device
    pinned: bool
    _memory: int
    is_contiguous: bool
    dtype: Any
    grad: array | None
    requires_grad: bool
    retain_grad: bool
    _read_only: bool
    def __len__(self) -> int: ...
    def __getitem__(self, key: int | slice | tuple[int | slice, ...], /) -> array: ...
    def reshape(self, shape: _Shape) -> array: ...
    def transpose(self, axes: Sequence[int] | None = None) -> array: ...
    def _adopt(self, other: Array, /) -> None: ...
    def _fill(self, value: object, /) -> None: ...
    def _hold(self, inner: list[Any], /) -> None: ...
    def _read(self, target: object, /) -> None: ...
    def _to_field(self) -> bytes: ...

def zeros(
    shape: _Shape | None = 0,
    dtype: Any = ...,
    device: _DeviceLike = None,
    requires_grad: bool = False,
    pinned: bool = False,
    retain_grad: bool = False,
    n: int | None = None,
) -> array: ...

empty = zeros

def wrap(
    shape: _Shape | None,
    dtype: Any,
    device: _DeviceLike,
    address: int,
    strides: Sequence[int] | None,
    read_only: bool,
    owner: object,
    pinned: bool = False,
    /,
) -> array: ...
def copy(
    dest: Array,
    src: Array,
    dest_offset: int = 0,
    src_offset: int = 0,
    count: int = 0,
    stream: Stream | None = None,
) -> None: ...
def make_mapper(callee: Function | Type | str, /) -> object: ...
def run_map(
    mapper: object,
    inputs: tuple[Any, ...],
    outputs: tuple[Any, ...] | None = None,
    device: _DeviceLike = None,
    block_dim: int = 0,
    /,
) -> Any: ...
def define_map(
    mapper: object, inputs: tuple[Any, ...], outputs: tuple[Any, ...] | None, blank: Function, /
) -> tuple[str, dict[str, Type]]: ...
def optimizer_state(param: array, old: array | None, /) -> array: ...
def adam_step(
    rows: tuple[tuple[array, ...], ...], lr: float, beta1: float, beta2: float, eps: float, t: int, /
) -> int: ...
def sgd_step(
    rows: tuple[tuple[array, ...], ...],
    lr: float,
    momentum: float,
    dampening: float,
    weight_decay: float,
    nesterov: bool,
    t: int,
    /,
) -> int: ...

class Kernel:
    def _hash(self) -> bytes: ...
    def _forget(self) -> None: ...
    def _make(self) -> None: ...
    def _compile(
        self, arch: int, adjoint: bool, general: bool, tangent: bool, listing: int, /
    ) -> str | None: ...

def build_kernels(kernels: tuple[Kernel, ...], archs: tuple[int, ...], /) -> None: ...

class Command:
    kernel: Any
    def launch(self, stream: Stream | None = None) -> None: ...
    def set_dim(self, dim: _Shape, /) -> None: ...
    def set_param_at_index(self, index: int, value: Any, /) -> None: ...

def launch(
    kernel: Kernel,
    dim: _Shape,
    inputs: Sequence[Any] = (),
    outputs: Sequence[Any] = (),
    adj_inputs: Sequence[Any] = (),
    adj_outputs: Sequence[Any] = (),
    device: _DeviceLike = None,
    stream: Stream | None = None,
    adjoint: bool = False,
    record_tape: bool = True,
    record_cmd: bool = False,
    max_blocks: int = 0,
    block_dim: int = 0,
) -> Any: ...

class Tape:
    launches: list[Any]
    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> None: ...
    def backward(self, loss: array | None = None, grads: Mapping[array, array] | None = None) -> None: ...
    def zero(self) -> None: ...
    def _reset(self) -> None: ...
    def _record_command(self, command: Command, /) -> None: ...
    def _record_callback(self, backward: Callable[[], object], arrays: tuple[array, ...], /) -> None: ...
    def _scope(self, name: str | None, /) -> None: ...
    def _forward(
        self,
        loss: array | None,
        inputs: tuple[tuple[array, array], ...],
        outputs: tuple[tuple[array, array], ...],
        /,
    ) -> None: ...
    def _picture(
        self,
        labels: tuple[tuple[array, str | None, bool], ...],
        flags: tuple[bool, bool, bool, bool],
        direction: str,
        /,
    ) -> str: ...

def checkpointed_loop(
    steps: int, step: Callable[[int], object], state: tuple[array, ...], interval: int, tolerance: float, /
) -> None: ...
