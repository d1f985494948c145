"""The extension. Where it takes keywords or a dict, a table in `python/ext` has the same names.

The classes of dicts exist only here.
"""

import os
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypedDict

from typing_extensions import Self

from weft._arrays.array import array
from weft._runtime import devices as _devices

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
LOG_DEBUG: int
LOG_INFO: int
LOG_WARNING: int
LOG_ERROR: int
WORK_KERNEL: int
WORK_BUILTIN: int
WORK_COPY: int
WORK_MEMSET: int
WORK_GRAPH: int
MAX_DIMS: int
MARK_INIT: int
MARK_READ: int
MARK_WRITE: int
BY_VALUE: int
BY_REFERENCE: int
AS_FUNCTION: int
RULE_ADJOINT: int
RULE_REPLAY: int
RULE_TANGENT: int
QUADRATURE_DEFAULT: int
QUADRATURE_GAUSS_LEGENDRE: int
QUADRATURE_GAUSS_LOBATTO: int
QUADRATURE_EQUISPACED_CLOSED: int
QUADRATURE_EQUISPACED_OPEN: int
QUADRATURE_SEGMENT: int
QUADRATURE_SQUARE: int
QUADRATURE_CUBE: int
QUADRATURE_TRIANGLE: int
QUADRATURE_TETRAHEDRON: int
ORDER_AUTO: int
ORDER_ALWAYS: int
ORDER_NEVER: int
LISTING_LOWERED: int
LISTING_IR: int
LISTING_SOURCE: int
MEMORY_UNKNOWN: int
MEMORY_HOST: int
MEMORY_PINNED: int
MEMORY_DEVICE: int
MEMORY_POOLED: int
MEMORY_MANAGED: int
ACCESS_PEER: int
ACCESS_POOL: int
DL_NO_STREAM: int
DL_NULL_STREAM: int
XLA_INPUT: int
XLA_IN_OUT: int
XLA_OUTPUT: int
XLA_NO_GRAPHS: int
XLA_GRAPHS: int
XLA_STAGED_GRAPHS: int
XLA_DEFAULT_GRAPH_LIMIT: int
GL_READ_WRITE: int
GL_READ_ONLY: int
GL_WRITE_DISCARD: int
BVH_DEFAULT: int
BVH_LBVH: int
BVH_SAH: int
BVH_MEDIAN: int
SURFACE_AUTO: int
SURFACE_OBJ: int
SURFACE_STL: int
SURFACE_PLY: int
SURFACE_PLY_TEXT: int
TOPOLOGY_TRIANGLES: int
TOPOLOGY_QUADS: int
SIGN_NORMAL: int
SIGN_WINDING_NUMBER: int
SIGN_PARITY: int
SIGN_NONE: int
CODEC_NONE: int
CODEC_ZIP: int
CODEC_BLOSC: int
FILTER_DEFAULT: int
FILTER_CLOSEST: int
FILTER_LINEAR: int
ADDRESS_CLAMP: int
ADDRESS_WRAP: int
ADDRESS_MIRROR: int
ADDRESS_BORDER: int
ALL_LEVELS: int
VOLUME_CLOSEST: int
VOLUME_LINEAR: int
VOLUME_TOO_MANY_TILES: int
VOLUME_TOO_MANY_LOWER_NODES: int
VOLUME_TOO_MANY_UPPER_NODES: int
VOLUME_TOO_MANY_VOXELS: int
VOLUME_INVALID_POINT: int
FEM_LAGRANGE: int
FEM_SERENDIPITY: int
FEM_NONCONFORMING: int
FEM_BSPLINE: int
FEM_NEDELEC: int
FEM_RAVIART_THOMAS: int
BSR_COMPACT: int
BSR_MASKED: int
BSR_PADDED: int
SOLVER_CG: int
SOLVER_CR: int
SOLVER_BICGSTAB: int
SOLVER_GMRES: int
SOLVE_RUNNING: int
SOLVE_CONVERGED: int
SOLVE_OUT_OF_ITERATIONS: int
SOLVE_BREAKDOWN: int
SOLVE_STALLED: int

def configure(
    *,
    error_classes: dict[int, type[Exception]],
    array_class: type,
    launch_class: type,
    class_of: Callable[[Type], Any],
    convert: Callable[[Type, Any], Any],
    pick: Callable[[array, Any], Any],
) -> None: ...
def set_cache_path(path: str | None, /) -> None: ...
def enable_cache(enabled: bool, /) -> None: ...
def clear_cache() -> None: ...
def run_command(*words: bytes) -> int: ...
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
def set_cpu_blocks(enabled: bool, /) -> None: ...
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
        self, *, device: _DeviceLike, handle: int | None, timed: bool, interprocess: bool
    ) -> None: ...
    def ipc_handle(self) -> bytes: ...
    def _open(self, handle: bytes, device: _DeviceLike, /) -> None: ...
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
    def _create(self, *, device: _DeviceLike, priority: int, non_blocking: bool) -> None: ...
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
    @property
    def is_loaded(self) -> bool: ...
    def _save(self, path: str, params: tuple[tuple[str, Array], ...], adds_ptx: bool, /) -> None: ...
    def _list_params(self) -> dict[str, tuple[int, int]]: ...
    def _set_param(self, name: str, source: Array, /) -> None: ...
    def _get_param(self, name: str, dest: Array, /) -> None: ...

def graph_load(path: str, device: _DeviceLike, cls: type[Graph], /) -> Any: ...
def graph_parse(data: memoryview, device: _DeviceLike, cls: type[Graph], /) -> Any: ...
def capture_begin(*, device: _DeviceLike, stream: Stream | None, external: bool, mode: int) -> None: ...
def capture_end(device: _DeviceLike, stream: Stream | None, cls: type[Graph], /) -> Any: ...
def capture_condition(
    *,
    condition: Array,
    stream: Stream | None,
    body: Callable[[], None] | None,
    otherwise: Callable[[], None] | None = None,
    loops: bool = False,
) -> None: ...
def is_conditional_graph_supported() -> bool: ...
def pool_is_enabled(device: _DeviceLike, /) -> bool: ...
def pool_set_enabled(device: _DeviceLike, enabled: bool, /) -> None: ...
def set_pools_by_default(enabled: bool, /) -> None: ...

class _PoolInfo(TypedDict):
    release_threshold_bytes: int
    used_bytes: int
    most_used_bytes: int

def pool_describe(device: _DeviceLike, /) -> _PoolInfo: ...
def pool_set_threshold(device: _DeviceLike, size_bytes: int, /) -> None: ...
def access_is_supported(*, kind: int, target: _DeviceLike, peer: _DeviceLike) -> bool: ...
def access_is_enabled(*, kind: int, target: _DeviceLike, peer: _DeviceLike) -> bool: ...
def access_set_enabled(*, kind: int, target: _DeviceLike, peer: _DeviceLike, enabled: bool) -> None: ...

class Type:
    kind: str
    layout: str
    name: str
    size: int
    is_generic: bool
    scalar: Type
    rows: int
    columns: int
    element: Type
    ndim: int
    offsets: tuple[int, ...]
    fields: dict[str, Type]

def texture_type_of_rank(ndim: int, /) -> Type: ...
def texture_create(
    *,
    ndim: int,
    device: _DeviceLike,
    data: Array | None,
    cuda_array: int | None,
    size: tuple[int, int, int],
    channels: int,
    scalar: Any,
    filter: int,
    mip_filter: int,
    address: Sequence[int],
    counts_texels: bool,
    level_count: int,
    surface_access: bool,
) -> object: ...
def texture_find(id: int, /) -> object: ...

class _TextureInfo(TypedDict):
    ndim: int
    device: _devices.Device
    size: tuple[int, int, int]
    channels: int
    scalar: Type
    filter: int
    mip_filter: int
    address: tuple[int, int, int]
    counts_texels: int
    level_count: int
    cuda_array: int
    cuda_texture: int
    cuda_surface: int
    value: bytes
    anchor: array

def texture_describe(texture: object, /) -> _TextureInfo: ...
def texture_copy_array(*, texture: object, texels: Array, into_texture: bool) -> None: ...
def texture_copy(dest: object, source: object, /) -> None: ...
def texture_mark_write(texture: object, /) -> None: ...
def texture_register_gl(
    *, name: int, target: int, device: _DeviceLike, access: int, surface_access: bool, gather: bool
) -> object: ...
def texture_map_gl(shared: object, /) -> object: ...
def texture_unmap_gl(shared: object, /) -> None: ...

class _VolumeCounts(TypedDict):
    voxels: int
    tiles: int
    lower_nodes: int
    upper_nodes: int

class _VolumeDesc(TypedDict):
    background: Any  # a value of Weft's, or None for an index volume
    by_voxels: bool
    voxel_size: Sequence[float]
    transform: Sequence[Sequence[float]]
    translation: Sequence[float]
    rebuildable: bool
    capacity: _VolumeCounts

class _VolumePoints(TypedDict):
    points: Array
    mask: Array | None
    status: Array | None

class _VolumeInfo(TypedDict):
    id: int
    device: _devices.Device
    bytes: array
    size_bytes: int
    type: Type | None
    name: str
    type_name: str
    is_index: bool
    is_rebuildable: bool
    by_voxels: bool
    counts: _VolumeCounts
    grid_index: int
    grid_count: int
    feature_count: int
    transform: tuple[tuple[float, float, float], ...]
    translation: tuple[float, float, float]
    voxel_size: tuple[float, float, float]

class _VolumeFeature(TypedDict):
    name: str
    address: int
    value_bytes: int
    value_count: int
    type_name: str

def volume_decode(file: Any, device: object, /) -> object: ...
def volume_from_bytes(data: object, copy: bool, /) -> object: ...
def volume_from_address(address: int, size_bytes: int, device: object, /) -> object: ...
def volume_next_grid(volume: object, /) -> object | None: ...
def volume_create(*, desc: _VolumeDesc, points: _VolumePoints) -> object: ...
def volume_create_box(
    *,
    desc: _VolumeDesc,
    min: Sequence[float],
    max: Sequence[float],
    in_world_space: bool,
    device: _DeviceLike,
) -> object: ...
def volume_rebuild(volume: object, points: _VolumePoints, /) -> None: ...
def volume_save(volume: object, path: bytes, codec: int, /) -> None: ...
def volume_describe(volume: object, /) -> _VolumeInfo: ...
def volume_count(volume: object, /) -> _VolumeCounts: ...
def volume_bounds(volume: object, /) -> tuple[tuple[int, int, int], tuple[int, int, int]]: ...
def volume_describe_feature(volume: object, index: int, /) -> _VolumeFeature: ...
def volume_feature_array(volume: object, index: int, dtype: object, /) -> Any: ...
def volume_list(*, volume: object, out: Array, of_voxels: bool) -> None: ...
def volume_copy_box(*, volume: object, origin: Sequence[int], dense: Array, into_volume: bool) -> None: ...
def type_of(annotation: object, /) -> Type | None: ...
def type_matches(pattern: object, annotation: object, /) -> bool: ...
def make_type(kind: str, of: object = ..., rows: int = 0, columns: int = 0, /) -> Type: ...
def make_tile(element: Type, /, *shape: int) -> Type: ...
def make_struct(name: str, fields: list[tuple[str, Type]], /) -> Type: ...
def jet_space(slots: int | tuple[Type, ...], dtype: Type | None, width: int, order: int, /) -> Type: ...
def jet_space_member(space: Type, name: str, /) -> Type | int | str | None: ...
def jet_space_type(space: Type, value: Type, /) -> Type: ...

class _ArrayFieldMember(TypedDict):
    name: str
    kind: str  # NumPy's letter
    item_bytes: int
    size_bytes: int
    offset_bytes: int

def array_field_members() -> tuple[_ArrayFieldMember, ...]: ...
def load(value: object, index: int, /) -> Any: ...
def store(value: object, index: int, number: object, /) -> None: ...
def load_all(value: object, /) -> list[Any]: ...
def store_all(value: object, numbers: object, /) -> None: ...
def store_numbers(scalar: object, doubles: object, out: object, /) -> None: ...
def number_base() -> Any: ...

class Source:
    def __init__(self, name: bytes, text: str, /) -> None: ...

class _Parameter(TypedDict):
    type: Type | tuple[Type, ...] | None
    default: Any  # NotImplemented if there is none
    passing: int

class Function:
    def __init__(
        self,
        *,
        name: str,
        source: Source,
        line: int,
        parameters: tuple[_Parameter, ...],
        result: Type | tuple[Type, ...] | None,
        result_is_local: bool,
        overloads: Function | None,
        scope: object,
        snippet: str | None,
        adjoint_snippet: str | None,
        replay_snippet: str | None,
    ) -> None: ...
    def _set_rule(self, kind: int, rule: Function, /) -> None: ...
    def _set_inline(self, inline: bool, /) -> None: ...

def call(callee: object, /, *args: Any, **keywords: Any) -> list[Any]: ...
def language_listing() -> str: ...
def language_lookup(name: str, /) -> Type | float | str | None: ...

class GLBuffer:
    copies: bool
    def unmap(self) -> None: ...
    def _register(self, *, name: int, device: _DeviceLike, access: int, may_copy: bool) -> None: ...
    def _map(self, dtype: Any, shape: _Shape, /) -> array: ...

class Bvh:
    def refit(self) -> None: ...
    def _create(
        self, *, lowers: Array, uppers: Array, groups: Array | None, builder: int, leaf_size: int
    ) -> int: ...
    def _rebuild(self, builder: int, /) -> None: ...

class Mesh:
    def refit(self) -> None: ...
    def rebuild(self) -> None: ...
    def _create(
        self,
        *,
        points: Array,
        indices: Array,
        velocities: Array | None,
        groups: Array | None,
        support_winding_number: bool,
        builder: int,
        leaf_size: int,
    ) -> int: ...
    def _set_points(self, points: Array, /) -> None: ...
    def _set_velocities(self, velocities: Array | None, /) -> None: ...

class HashGrid:
    def _create(self, *, dims: tuple[int, int, int], device: _DeviceLike, dtype: Any) -> int: ...
    def _build(self, points: Array, cell_size: float, groups: Array | None, /) -> None: ...
    def _reserve(self, point_count: int, with_groups: bool, /) -> None: ...

def dlpack_export(
    *, source: Array, stream: int, is_versioned: bool = False, is_copy: bool = False
) -> Any: ...
def dlpack_import(capsule: object, dtype: Any, /) -> array: ...
def dlpack_device(device: _DeviceLike, /) -> tuple[int, int]: ...
def dlpack_stream(kind: int, ordinal: int, /) -> int | None: ...

class _XlaParameter(TypedDict):
    name: str
    type: Type
    role: int
    skips_copy_in: bool
    skips_copy_out: bool

def xla_register(
    *,
    name: str,
    parameters: tuple[_XlaParameter, ...],
    kernel: Kernel = ...,
    block_dim: int = ...,
    cpu_block_dim: int = ...,
    function: Callable[..., bytes | None] = ...,
    graphs: int = ...,
) -> None: ...
def xla_unregister(name: str, /) -> None: ...
def xla_set_graph_limit(name: str, limit: int, /) -> None: ...
def xla_graph_count(name: str, /) -> int: ...
def xla_handlers() -> tuple[object, object, object]: ...
def wrap_tensor(
    *,
    address: int,
    scalar: Any,
    shape: Sequence[int],
    strides: Sequence[int] | None,
    device: _DeviceLike,
    dtype: Any,
    read_only: bool = False,
    owner: object,
) -> array: ...
def device_from_address(address: int, /) -> _devices.Device: ...
def take_over(device: _DeviceLike, foreign: int, /) -> None: ...
def hand_over(device: _DeviceLike, foreign: int, /) -> None: ...
def set_borrower(function: Callable[[Any, Any, str, str], object], /) -> None: ...
def ipc_handle(source: Array, /) -> bytes: ...
def ipc_open(
    *, handle: bytes, dtype: Any, shape: _Shape, strides: Sequence[int] | None, device: _DeviceLike
) -> array: ...

class Array:
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    ndim: int
    size: int
    ptr: int | Any  # None for an empty array, but never in kernel code
    device: _devices.Device
    pinned: bool
    _memory: int
    is_contiguous: bool
    dtype: Any
    grad: array | None
    requires_grad: bool
    retain_grad: bool
    _read_only: bool
    _extent: int
    def __len__(self) -> int: ...
    def __getitem__(self, key: Any, /) -> Any:
        """A view, or in kernel code also an element."""
    def __setitem__(self, key: Any, value: Any, /) -> None:
        """In kernel code only."""
    def reshape(self, shape: _Shape) -> array: ...
    def transpose(self, axes: Sequence[int] | None = None) -> array: ...
    def _adopt(self, other: Array, /) -> None: ...
    def _fill(self, value: object, /) -> None: ...
    def _hold(self, inner: list[Any], /) -> None: ...
    def _read(self, target: object, /) -> None: ...
    def view(self, dtype: Any) -> array: ...
    def _mark(self, mark: int, /) -> None: ...
    def _find_stored(self) -> None: ...
    def _held(self) -> list[Any]: ...
    def _to_field(self) -> bytes: ...

class _Bucket(TypedDict):
    address: int
    count: int
    lengths_address: int

class Indirect:
    _weft_type_: Type
    device: _devices.Device
    size: int
    shape: tuple[int, ...]
    _parts: list[Any]
    # In kernel code only.
    def __getitem__(self, key: Any, /) -> Any: ...
    def __setitem__(self, key: Any, value: Any, /) -> None: ...
    def _to_as_field(self, device: _DeviceLike) -> Indirect: ...
    def contiguous(self) -> array: ...
    def _index(self, base: Array | Indirect, indices: tuple[Any, ...], /) -> None: ...
    def _fabric(
        self,
        *,
        dtype: Any,
        device: _DeviceLike,
        buckets: tuple[_Bucket, ...],
        is_jagged: bool,
        read_only: bool,
        owner: object,
    ) -> None: ...
    def _fill(self, value: object, /) -> None: ...

def zeros(
    shape: _Shape | None = 0,
    dtype: Any = ...,
    device: _DeviceLike = None,
    requires_grad: bool = False,
    pinned: bool = False,
    retain_grad: bool = False,
    n: int | None = None,
    strides: Sequence[int] | None = None,
) -> array: ...

empty = zeros

def wrap(
    *,
    shape: _Shape | None,
    dtype: Any,
    device: _DeviceLike,
    address: int,
    strides: Sequence[int] | None = None,
    read_only: bool = False,
    owner: object,
    pinned: bool = False,
) -> array: ...
def pick(source: Array, key: Any, /) -> Any:
    """The indexed array for a key, even if the key has only slices."""

def copy(
    dest: Any,
    src: Any,
    dest_offset: int = 0,
    src_offset: int = 0,
    count: int = 0,
    stream: Stream | None = None,
) -> None: ...
def make_mapper(callee: Function | Type | str, /) -> object: ...
def run_map(
    *,
    mapper: object,
    inputs: tuple[Any, ...],
    outputs: tuple[Any, ...] | None,
    device: _DeviceLike,
    block_dim: int,
) -> Any: ...
def define_map(
    mapper: object, inputs: tuple[Any, ...], outputs: tuple[Any, ...] | None, blank: Function, /
) -> tuple[str, dict[str, Type]]: ...
def quadrature_interval(family: int, count: int, /) -> tuple[bytes, bytes]: ...
def quadrature_points(cell: int, order: int, family: int, /) -> bytearray: ...
def matmul(
    *, a: array, b: array, c: array | None, d: array, alpha: float, beta: float, allow_tf32x3: bool
) -> None: ...
def matmul_adjoint(
    *,
    a: array,
    b: array,
    adj_a: array | None,
    adj_b: array | None,
    adj_c: array | None,
    adj_d: array,
    alpha: float,
    beta: float,
    allow_tf32x3: bool,
) -> None: ...
def array_scan(dest: array, source: array, inclusive: bool, scratch: array | None, /) -> None: ...
def scan_scratch_bytes(*, dtype: Any, device: _DeviceLike, count: int) -> int: ...
def array_sum(
    *, dest: array | None, a: array, b: array = ..., axis: int | None, count: int | None
) -> Any: ...
def sort_pairs(
    *,
    keys: array,
    values: array,
    count: int,
    begin_bit: int = 0,
    end_bit: int | None = None,
    starts: array = ...,
    ends: array | None = None,
) -> None: ...
def runlength_encode(
    *, values: array, count: int | None, run_values: array, run_lengths: array, run_count: array
) -> None: ...
def array_cast(dest: array, source: array, count: int | None, /) -> None: ...
def coloring_assign(edges: array, colors: array, order: int, /) -> int: ...
def coloring_assign_into(*, edges: array, colors: array, order: int, color_count: array) -> None: ...
def coloring_balance(
    *,
    edges: array,
    colors: array,
    color_count: int,
    counted: array | None,
    target_ratio: float,
    max_moves: int,
    ratio: array | None,
) -> Any: ...
def coloring_pack_groups(colors: array, nodes: array, offsets: array, /) -> None: ...
def coloring_groups(colors: array, color_count: int, device: _DeviceLike, /) -> tuple[Any, ...]: ...

class _Operator(TypedDict, total=False):
    """One of the first three."""

    sparse: _Bsr
    array: Array
    matvec: Callable[..., object]
    transpose: _Bsr
    repeats: int

class _SolveOutputs(TypedDict):
    iterations: array
    squared_residuals: array
    squared_tolerances: array
    states: array | None

class _SolveResult(TypedDict):
    state: int
    iterations: int
    residual: float
    tolerance: float

class _SidesDiagnostics(TypedDict):
    iterations: array
    absolute_residuals: array
    relative_residuals: array
    tolerances: array
    converged: array
    totals: array
    largest_residuals: array

class _FsaiInfo(TypedDict):
    factor: _BsrChanges
    transpose: _BsrChanges
    truncated_rows: int
    update_status: array
    pattern_ready: array
    pattern_status: array

def operator_apply(
    *, a: _Operator, x: array, y: array | None, z: array, alpha: float, beta: float
) -> None: ...
def inverse_diagonal(operator: _Operator | None, of_magnitudes: bool, /) -> Any: ...
def solve(
    *,
    solver: int,
    a: _Operator | None,
    b: array,
    x: array,
    dtype: object,
    preconditioner: _Operator | None,
    preconditions_left: bool,
    tolerance: float,
    absolute_tolerance: float,
    max_iterations: int,
    restart: int,
    check_every: int,
    batch_offsets: array | None,
    max_batch_length: int,
    monitor: Callable[[int, float, float], object] | None,
    unrolls: bool,
    outputs: _SolveOutputs | None,
) -> _SolveResult | None: ...
def solve_sides(
    *,
    solver: int,
    a: _Operator | None,
    preconditioner: _Operator | None,
    preconditioner_is_batch: bool,
    b: array,
    x: array,
    guess: array | None,
    count: int,
    working_type: Any,
    tolerance: float,
    absolute_tolerance: float,
    max_iterations: int,
    restart: int,
    outputs: _SolveOutputs,
    fresh_squared_residuals: array | None,
    diagnostics: _SidesDiagnostics | None,
) -> None: ...
def bsr_invert_diagonal(*, matrix: _Bsr, must_be_definite: bool) -> array: ...
def fsai_create(
    *,
    matrix: _Bsr,
    max_row_size: int,
    max_step_size: int,
    kap_tolerance: float,
    pivot_floor: float,
    factor_type: Any,
    allows_updates: bool,
    regularizes: bool,
    trusts_topology: bool,
    defers_pattern: bool,
) -> object: ...
def fsai_describe(fsai: object, /) -> _FsaiInfo: ...
def fsai_update(*, fsai: object, matrix: _Bsr) -> None: ...
def optimizer_state(param: array, old: array | None, /) -> array: ...
def adam_step(
    *,
    params: tuple[array, ...],
    grads: tuple[array, ...],
    first_moments: tuple[array, ...],
    second_moments: tuple[array, ...],
    lr: float,
    beta1: float,
    beta2: float,
    eps: float,
    step_count: int,
) -> int: ...
def sgd_step(
    *,
    params: tuple[array, ...],
    grads: tuple[array, ...],
    velocities: tuple[array, ...],
    lr: float,
    momentum: float,
    dampening: float,
    weight_decay: float,
    nesterov: bool,
    step_count: int,
) -> int: ...

class _KernelRecipe(TypedDict):
    function: Function
    types: tuple[Type, ...] | None  # of an overload's parameters
    max_unroll: int
    disable_backward: bool
    disable_fusion: bool
    cpu_order: int
    debug: bool
    verify_floats: bool
    fast_math: bool
    deterministic: bool
    block_dim: int
    max_registers: int
    resident_threads: int

class Kernel:
    def _hash(self) -> bytes: ...
    def _forget(self) -> None: ...
    def _make(self) -> None: ...
    def _specializations(self) -> list[tuple[Type, ...]]: ...
    def _build(self, *, arch: int, adjoint: bool, general: bool, tangent: bool, block_dim: int) -> None: ...
    def _listing(
        self,
        *,
        arch: int,
        adjoint: bool,
        general: bool,
        tangent: bool,
        block_dim: int,
        stage: int,
        after: str | None,
    ) -> str: ...

def fem_cell(*, cell: int) -> tuple[int, bytes, tuple[int, ...]]: ...
def fem_basis(
    *, cell: int, family: int, degree: int, spacing: int
) -> tuple[int, int, float, bool, bytes, bytes, bytes]: ...
def fem_count_entities(*, cell: int, cell_vertices: Array, vertex_count: int, dimension: int) -> int: ...
def fem_find_sides(*, cell: int, cell_vertices: Array, vertex_count: int) -> tuple[array, array, int]: ...
def fem_number_nodes(
    *, cell: int, cell_vertices: Array, vertex_count: int, family: int, degree: int, spacing: int
) -> tuple[array, int, array | None]: ...
def fem_group(*, keys: Array, offsets: Array, items: Array, ranks: Array | None) -> None: ...
def fem_sum_groups(*, dest: Array, values: Array, offsets: Array, items: Array, adds: bool) -> None: ...
def fem_pair_nodes(*, row_nodes: Array, column_nodes: Array) -> tuple[array, array]: ...
def triangle_adjacency(*, indices: Array, vertex_count: int, with_edges: bool) -> tuple[array, ...]: ...
def delaunay_flip(
    *,
    positions: Array,
    indices: Array,
    ref_positions: Array | None,
    max_passes: int,
    area_epsilon: float,
    ref_area_epsilon: float,
) -> array: ...
def oriented_boxes(
    *,
    points: Array,
    offsets: Array | None,
    measure: int,
    num_samples: int,
    include_axis_aligned: bool,
    include_pca: bool,
    num_refine_starts: int,
    num_refine_iterations: int,
    num_refine_samples: int,
    num_spin_samples: int,
    max_search_points: int,
    max_points_per_shape: int,
    trusts_offsets: bool,
) -> tuple[array, array, array]: ...
def surface_decode(
    *, data: Any, name: str | None, format: int, device: _DeviceLike
) -> tuple[array, array]: ...
def surface_encode(*, points: Array, indices: Array, name: str | None, format: int) -> bytes: ...

_Corner: TypeAlias = Sequence[float] | None

def dense_level_set(
    *, field: Array, threshold: float, lower: _Corner, upper: _Corner, topology: int | None
) -> tuple[array, array]: ...

class _ImplicitField(TypedDict):
    function: Callable[[array], Array]
    device: _DeviceLike
    threshold: float
    lipschitz_bound: float

def lipschitz_octree(
    *, field: _ImplicitField, origin: Sequence[float], root_width: float, depth: int
) -> array: ...
def marching_cubes_from_cells(
    *, cells: Array, corner_values: Array, origin: Sequence[float], cell_width: float, threshold: float
) -> tuple[array, array]: ...
def sparse_marching_cubes(
    *, field: _ImplicitField, shape: Sequence[int], lower: _Corner, upper: _Corner
) -> tuple[tuple[array, array], dict[str, int]]: ...

class _Sweep(TypedDict):
    meshes: tuple[Mesh, ...]
    transforms: Array

class _SweptVolume(TypedDict):
    sweep: _Sweep
    sign_mode: int
    voxel_size: float
    resolution: Sequence[int] | None
    lower: _Corner
    upper: _Corner

_Box: TypeAlias = tuple[Sequence[float], Sequence[float]]

def swept_bounds(*, sweep: _Sweep, padding: float) -> _Box: ...
def swept_field(volume: _SweptVolume, /) -> tuple[array, _Box]: ...
def swept_surface(volume: _SweptVolume, threshold: float, /) -> tuple[array, array]: ...

class _MarchingTables(TypedDict):
    corners: bytes
    edges: bytes
    triangle_counts: bytes
    triangles: bytes

def marching_tables() -> _MarchingTables: ...
def build_kernels(kernels: tuple[Kernel, ...], devices: tuple[Device, ...], block_dim: int, /) -> None: ...
def set_log_sink(sink: Callable[[int, str], None], /) -> None: ...
def configure_log(*, level: int, quiet: bool, logs_launches: bool, echoes_errors: bool) -> None: ...
def describe_system() -> str: ...
def timing_begin(kinds: int, includes_cpu: bool, /) -> None: ...

class _Timing(TypedDict):
    device: _devices.Device
    name: str
    kind: int
    milliseconds: float

def timing_end() -> list[_Timing]: ...
def set_profiler_running(device: _DeviceLike, running: bool, /) -> None: ...
def compiler_version() -> int: ...
def compiler_archs() -> list[int]: ...
def measure_kernel(kernel: Kernel, device: _DeviceLike, block_dim: int, /) -> tuple[int, int]: ...
def suggest_block(kernel: Kernel, device: _DeviceLike, largest: int, /) -> tuple[int, int]: ...
def set_allocator(device: _DeviceLike, allocator: object, kind: int, /) -> None: ...
def allocate(device: _DeviceLike, kind: int, size_bytes: int, /) -> int: ...
def deallocate(device: _DeviceLike, kind: int, address: int, size_bytes: int, /) -> None: ...
def can_access(device: _DeviceLike, owner: _DeviceLike, kind: int, /) -> bool: ...
def set_reach_checked_late(late: bool, /) -> None: ...
def set_launches_reach_out(allowed: bool, /) -> None: ...
def set_site_finder(finder: Callable[[], str], /) -> None: ...
def tracking_set_always(always: bool, /) -> None: ...
def tracking_is_on() -> bool: ...
def tracking_begin(name: str, /) -> None: ...
def tracking_end() -> None: ...
def tracking_clear() -> None: ...
def tracking_report(by_size: bool, most_listed: int, /) -> str: ...
def recording_tape() -> Any: ...

class Command:
    block_dim: int
    kernel: Any
    def launch(self, stream: Stream | None = None) -> None: ...
    def set_dim(self, dim: _Shape, /) -> None: ...
    def set_param_at_index(self, index: int, value: Any, adjoint: bool = False) -> None: ...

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
def launch_tiled(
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

class _ArrayLabel(TypedDict):
    array: Array
    text: str | None
    is_marked: bool

class Tape:
    _launches: Any
    _steps: list[Any]
    _ends: list[int]
    def _configure(self, differentiates_all: bool, log_length: int, /) -> None: ...
    def _use_list(self, launches: list[Any], /) -> None: ...
    def _list_step(self, step: Any, /) -> None: ...
    def _length(self) -> int: ...
    def _leave_out(self, first: int, end: int, is_left_out: bool, /) -> None: ...
    def _append(self, other: Tape, /) -> int: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> None: ...
    def backward(self, loss: array | None = None, grads: dict[array, array] | None = None) -> None: ...
    def zero(self) -> None: ...
    def _reset(self, zeroes: bool, /) -> None: ...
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
        *,
        labels: tuple[_ArrayLabel, ...],
        prefers_long_names: bool,
        keeps_repeats: bool,
        hides_inputs: bool,
        ignores_scopes: bool,
        direction: str,
    ) -> str: ...

def switch_tape(tape: Tape | None, /) -> None: ...
def has_started() -> bool: ...
def checkpointed_loop(
    *,
    step_count: int,
    step: Callable[[int], object],
    state: tuple[array, ...],
    interval: int,
    tolerance: float,
) -> None: ...

class _Bsr(TypedDict):
    nrow: int
    ncol: int
    nnz: int
    offsets: array
    row_counts: array | None
    columns: array
    values: array | None  # None in a pattern
    overflow: array | None

# What a call that writes a matrix returns: those items of its `_Bsr` that are new.
_BsrChanges: TypeAlias = dict[str, Any]

def bsr_create(*, block: Any, device: _DeviceLike, nrow: int, ncol: int) -> _BsrChanges: ...
def bsr_reserve(*, matrix: _Bsr, capacity: int) -> _BsrChanges: ...
def bsr_sync_nnz(*, matrix: _Bsr) -> int: ...
def bsr_count_blocks(*, matrix: _Bsr) -> int: ...
def bsr_set_zero(*, matrix: _Bsr, nrow: int, ncol: int, topology: int) -> _BsrChanges: ...
def bsr_set_padding(
    *, matrix: _Bsr, nrow: int, ncol: int, per_row: int, of_rows: array | None, capacity: int | None
) -> _BsrChanges: ...
def bsr_block_rows(*, matrix: _Bsr, out: array) -> None: ...
def bsr_set_triplets(
    *,
    matrix: _Bsr,
    rows: array,
    columns: array,
    values: array | None,
    count: array | None,
    prunes_zeros: bool,
    topology: int,
    map: object,
) -> _BsrChanges: ...
def triplet_map_create(*, device: _DeviceLike, capacity: int) -> object: ...
def triplet_map_describe(map: object, /) -> dict[str, int]: ...
def triplet_map_check(*, matrix: _Bsr, map: object) -> None: ...
def bsr_set_mapped_values(*, matrix: _Bsr, map: object, values: array) -> _BsrChanges: ...
def bsr_compress(*, matrix: _Bsr, prunes_zeros: bool, structure_only: bool, topology: int) -> _BsrChanges: ...
def bsr_set_diagonal(*, matrix: _Bsr, nrow: int, ncol: int, blocks: array) -> _BsrChanges: ...
def bsr_get_diagonal(*, matrix: _Bsr, scale: float, out: array) -> None: ...
def bsr_set_dense(*, matrix: _Bsr, dense: array) -> _BsrChanges: ...
def bsr_get_dense(*, matrix: _Bsr, scale: float, out: array) -> None: ...
def bsr_assign(*, dest: _Bsr, source: _Bsr, scale: float, transposes: bool, topology: int) -> _BsrChanges: ...
def bsr_scale(*, matrix: _Bsr, alpha: float) -> None: ...
def bsr_add(*, x: _Bsr, y: _Bsr, z: _Bsr, alpha: float, beta: float, topology: int) -> _BsrChanges: ...
def bsr_mm(
    *,
    x: _Bsr,
    y: _Bsr,
    z: _Bsr,
    alpha: float,
    beta: float,
    topology: int,
    pattern: _Bsr | None,
    max_new_nnz: int | None,
) -> _BsrChanges: ...
def bsr_mv(
    *, matrix: _Bsr, x: array, y: array, count: int, alpha: float, beta: float, transposes: bool
) -> None: ...
def float_count(a: array, /) -> int: ...
def read_floats(a: array, numbers: Any, /) -> None: ...
def write_floats(a: array, numbers: Any, /) -> None: ...
def take_snapshot(arrays: tuple[array, ...], /) -> object: ...
def restore_snapshot(snapshot: object, /) -> None: ...
def fill_jacobians(
    *,
    inputs: tuple[array, ...],
    outputs: tuple[array, ...],
    state: tuple[array, ...],
    blocks: tuple[tuple[int, int, int], ...],
    run: Callable[[], tuple[array, ...]] = ...,
    tape: Tape = ...,
    eps: float = ...,
    limit: int = ...,
) -> None: ...
def compare_jacobians(
    *,
    derived: int,
    measured: int,
    rows: int,
    columns: int,
    atol: float,
    rtol: float,
    max_rows: int,
    max_columns: int,
) -> tuple[int, str]: ...
