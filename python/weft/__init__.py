"""Weft: a differentiable kernel compiler and GPU runtime. Use it as `import weft as wp`."""

import sys as _sys
from importlib import import_module as _import_module
from typing import TYPE_CHECKING, Any

from weft import _core, _errors, _naming, _pickles, config as config, types as types, utils as utils
from weft._arrays import indirect as _indirect_arrays
from weft._arrays.array import (
    array as array,
    array1d as array1d,
    array2d as array2d,
    array3d as array3d,
    array4d as array4d,
    clone as clone,
)
from weft._arrays.creation import (
    empty_like as empty_like,
    from_numpy as from_numpy,
    from_ptr as from_ptr,
    full as full,
    full_like as full_like,
    ones as ones,
    ones_like as ones_like,
    zeros_like as zeros_like,
)
from weft._arrays.indirect import (
    fabricarray as fabricarray,
    fabricarrayarray as fabricarrayarray,
    indexedarray as indexedarray,
    indexedarray1d as indexedarray1d,
    indexedarray2d as indexedarray2d,
    indexedarray3d as indexedarray3d,
    indexedarray4d as indexedarray4d,
    indexedfabricarray as indexedfabricarray,
    indexedfabricarrayarray as indexedfabricarrayarray,
)
from weft._core import (
    LOG_DEBUG as LOG_DEBUG,
    LOG_ERROR as LOG_ERROR,
    LOG_INFO as LOG_INFO,
    LOG_WARNING as LOG_WARNING,
    copy as copy,
    empty as empty,
    get_cuda_device_count as get_cuda_device_count,
    get_device as get_device,
    is_conditional_graph_supported as is_conditional_graph_supported,
    launch as launch,
    launch_tiled as launch_tiled,
    set_device as set_device,
    statistics as statistics,
    synchronize as synchronize,
    synchronize_device as synchronize_device,
    zeros as zeros,
)
from weft._errors import (
    WarpCodegenAttributeError as WarpCodegenAttributeError,
    WarpCodegenError as WarpCodegenError,
    WarpCodegenIndexError as WarpCodegenIndexError,
    WarpCodegenKeyError as WarpCodegenKeyError,
    WarpCodegenTypeError as WarpCodegenTypeError,
    WarpCodegenValueError as WarpCodegenValueError,
    WarpDeterminismError as WarpDeterminismError,
)
from weft._language.decorator import kernel as kernel
from weft._language.function import (
    Function as Function,
    constant as constant,
    func as func,
    func_grad as func_grad,
    func_native as func_native,
    func_replay as func_replay,
    func_tangent as func_tangent,
    grad as grad,
    ref as ref,
    static as static,
)
from weft._language.kernel import (
    Kernel as Kernel,
    get_cuda_kernel_properties as get_cuda_kernel_properties,
    get_suggested_block_size as get_suggested_block_size,
    overload as overload,
)
from weft._language.launch import Launch as Launch
from weft._language.map import map as map
from weft._language.module import (
    Module as Module,
    clear_kernel_cache as clear_kernel_cache,
    force_load as force_load,
    get_module as get_module,
    get_module_options as get_module_options,
    load_module as load_module,
    set_module_options as set_module_options,
)
from weft._recording.graphs import (
    CaptureMode as CaptureMode,
    Graph as Graph,
    ScopedCapture as ScopedCapture,
    capture_begin as capture_begin,
    capture_debug_dot_print as capture_debug_dot_print,
    capture_end as capture_end,
    capture_if as capture_if,
    capture_launch as capture_launch,
    capture_while as capture_while,
)
from weft._recording.saved_graphs import (
    capture_load as capture_load,
    capture_load_from_bytes as capture_load_from_bytes,
    capture_save as capture_save,
)
from weft._recording.tape import Tape as Tape, checkpointed_loop as checkpointed_loop
from weft._runtime import DeviceLike as DeviceLike, wheels as _wheels
from weft._runtime.allocators import (
    Allocator as Allocator,
    CudaManagedAllocator as CudaManagedAllocator,
    MemoryKind as MemoryKind,
    ScopedAllocator as ScopedAllocator,
    get_device_allocator as get_device_allocator,
    set_cuda_allocator as set_cuda_allocator,
    set_device_allocator as set_device_allocator,
)
from weft._runtime.devices import (
    Device as Device,
    ScopedDevice as ScopedDevice,
    get_cuda_device as get_cuda_device,
    get_cuda_devices as get_cuda_devices,
    get_cuda_driver_version as get_cuda_driver_version,
    get_cuda_supported_archs as get_cuda_supported_archs,
    get_cuda_toolkit_version as get_cuda_toolkit_version,
    get_devices as get_devices,
    get_preferred_device as get_preferred_device,
    init as init,
    is_cpu_available as is_cpu_available,
    is_cuda_available as is_cuda_available,
    is_device_available as is_device_available,
    map_cuda_device as map_cuda_device,
    print_diagnostics as print_diagnostics,
    unmap_cuda_device as unmap_cuda_device,
)
from weft._runtime.log import (
    Logger as Logger,
    ScopedLogger as ScopedLogger,
    ScopedLogLevel as ScopedLogLevel,
    get_logger as get_logger,
    set_logger as set_logger,
)
from weft._runtime.pools import (
    ScopedMempool as ScopedMempool,
    ScopedMempoolAccess as ScopedMempoolAccess,
    ScopedPeerAccess as ScopedPeerAccess,
    can_access as can_access,
    get_mempool_release_threshold as get_mempool_release_threshold,
    get_mempool_used_mem_current as get_mempool_used_mem_current,
    get_mempool_used_mem_high as get_mempool_used_mem_high,
    is_mempool_access_enabled as is_mempool_access_enabled,
    is_mempool_access_supported as is_mempool_access_supported,
    is_mempool_enabled as is_mempool_enabled,
    is_mempool_supported as is_mempool_supported,
    is_peer_access_enabled as is_peer_access_enabled,
    is_peer_access_supported as is_peer_access_supported,
    set_mempool_access_enabled as set_mempool_access_enabled,
    set_mempool_enabled as set_mempool_enabled,
    set_mempool_release_threshold as set_mempool_release_threshold,
    set_peer_access_enabled as set_peer_access_enabled,
)
from weft._runtime.streams import (
    Event as Event,
    ScopedStream as ScopedStream,
    Stream as Stream,
    get_event_elapsed_time as get_event_elapsed_time,
    get_stream as get_stream,
    record_event as record_event,
    set_stream as set_stream,
    synchronize_event as synchronize_event,
    synchronize_stream as synchronize_stream,
    wait_event as wait_event,
    wait_stream as wait_stream,
)
from weft._runtime.timer import (
    TIMING_ALL as TIMING_ALL,
    TIMING_GRAPH as TIMING_GRAPH,
    TIMING_KERNEL as TIMING_KERNEL,
    TIMING_KERNEL_BUILTIN as TIMING_KERNEL_BUILTIN,
    TIMING_MEMCPY as TIMING_MEMCPY,
    TIMING_MEMSET as TIMING_MEMSET,
    ScopedCudaProfiler as ScopedCudaProfiler,
    ScopedTimer as ScopedTimer,
    TimingResult as TimingResult,
    cuda_profiler_start as cuda_profiler_start,
    cuda_profiler_stop as cuda_profiler_stop,
    timing_begin as timing_begin,
    timing_end as timing_end,
    timing_print as timing_print,
)
from weft._types import classes as _classes
from weft._types.annotation import fixedarray as fixedarray
from weft._types.classes import handle as handle, mat as mat, transform_expand as transform_expand, vec as vec
from weft._types.numpy import dtype_from_numpy as dtype_from_numpy, dtype_to_numpy as dtype_to_numpy
from weft._types.struct import struct as struct
from weft._types.tiles import tile as tile, tile_stack as tile_stack
from weft.config import DeterministicMode as DeterministicMode

if TYPE_CHECKING:  # what `__getattr__` gives
    from weft import (
        autograd as autograd,
        compat as compat,
        geometry as geometry,
        optim as optim,
        render as render,
        sparse as sparse,
    )
    from weft._arrays.matmul import (
        adj_batched_matmul as adj_batched_matmul,
        adj_matmul as adj_matmul,
        batched_matmul as batched_matmul,
        matmul as matmul,
    )
    from weft._builtins import *  # noqa: F403 - generated
    from weft._geometry.marching import MarchingCubes as MarchingCubes
    from weft._geometry.mesh import Mesh as Mesh
    from weft._geometry.mesh_files import read_mesh as read_mesh, write_mesh as write_mesh
    from weft._geometry.texture import (
        GLTextureResource as GLTextureResource,
        Texture as Texture,
        Texture1D as Texture1D,
        Texture2D as Texture2D,
        Texture3D as Texture3D,
        TextureAddressMode as TextureAddressMode,
        TextureFilterMode as TextureFilterMode,
        TextureResourceFlags as TextureResourceFlags,
    )
    from weft._geometry.trees import Bvh as Bvh, HashGrid as HashGrid
    from weft._geometry.volume import Volume as Volume
    from weft._interop.dlpack import from_dlpack as from_dlpack, to_dlpack as to_dlpack
    from weft._interop.jax import (
        device_from_jax as device_from_jax,
        device_to_jax as device_to_jax,
        dtype_from_jax as dtype_from_jax,
        dtype_to_jax as dtype_to_jax,
        from_jax as from_jax,
        to_jax as to_jax,
    )
    from weft._interop.jax_calls import (
        JaxCallableGraphMode as JaxCallableGraphMode,
        JaxModulePreloadMode as JaxModulePreloadMode,
        clear_jax_callable_graph_cache as clear_jax_callable_graph_cache,
        jax_callable as jax_callable,
        jax_kernel as jax_kernel,
    )
    from weft._interop.sharing import (
        RegisteredGLBuffer as RegisteredGLBuffer,
        event_from_ipc_handle as event_from_ipc_handle,
        from_ipc_handle as from_ipc_handle,
    )
    from weft._interop.torch import (
        device_from_torch as device_from_torch,
        device_to_torch as device_to_torch,
        dtype_from_torch as dtype_from_torch,
        dtype_to_torch as dtype_to_torch,
        from_torch as from_torch,
        stream_from_torch as stream_from_torch,
        stream_to_torch as stream_to_torch,
        to_torch as to_torch,
    )
    from weft._language.jets import JetSpace as JetSpace, JetSpace2 as JetSpace2
    from weft._runtime.tracking import (
        ScopedMemoryTracker as ScopedMemoryTracker,
        print_memory_report as print_memory_report,
    )
    from weft._shims.calls import (
        clear_lto_cache as clear_lto_cache,
        is_cubql_available as is_cubql_available,
    )
    from weft._shims.unbuilt import (
        device_from_paddle as device_from_paddle,
        device_to_paddle as device_to_paddle,
        dtype_from_paddle as dtype_from_paddle,
        dtype_to_paddle as dtype_to_paddle,
        from_paddle as from_paddle,
        stream_from_paddle as stream_from_paddle,
        to_paddle as to_paddle,
    )
    from weft._torch_op import torch_op as torch_op

__version__ = _core.version
_weft_name_ = ""  # the compiler takes this module for `wp`
_SUBPACKAGES = ("autograd", "compat", "fem", "geometry", "optim", "render", "sparse")
# The modules that many programs never need, with the names that they give on first use.
_DEFERRED_MODULES = {
    "weft._geometry.marching": ["MarchingCubes"],
    "weft._geometry.mesh": ["Mesh"],
    "weft._geometry.mesh_files": ["read_mesh", "write_mesh"],
    "weft._geometry.texture": [
        "GLTextureResource",
        "Texture",
        "Texture1D",
        "Texture2D",
        "Texture3D",
        "TextureAddressMode",
        "TextureFilterMode",
        "TextureResourceFlags",
    ],
    "weft._geometry.trees": ["Bvh", "HashGrid"],
    "weft._geometry.volume": ["Volume"],
    "weft._interop.sharing": ["RegisteredGLBuffer", "event_from_ipc_handle", "from_ipc_handle"],
    "weft._interop.dlpack": ["from_dlpack", "to_dlpack"],
    "weft._interop.jax": [
        "device_from_jax",
        "device_to_jax",
        "dtype_from_jax",
        "dtype_to_jax",
        "from_jax",
        "to_jax",
    ],
    "weft._interop.jax_calls": [
        "JaxCallableGraphMode",
        "JaxModulePreloadMode",
        "clear_jax_callable_graph_cache",
        "jax_callable",
        "jax_kernel",
    ],
    "weft._interop.torch": [
        "device_from_torch",
        "device_to_torch",
        "dtype_from_torch",
        "dtype_to_torch",
        "from_torch",
        "stream_from_torch",
        "stream_to_torch",
        "to_torch",
    ],
    "weft._torch_op": ["torch_op"],
    "weft._language.jets": ["JetSpace", "JetSpace2"],
    "weft._runtime.tracking": ["ScopedMemoryTracker", "print_memory_report"],
    "weft._shims.calls": ["clear_lto_cache", "is_cubql_available"],
    "weft._shims.unbuilt": [
        "device_from_paddle",
        "device_to_paddle",
        "dtype_from_paddle",
        "dtype_to_paddle",
        "from_paddle",
        "stream_from_paddle",
        "to_paddle",
    ],
    "weft._arrays.matmul": ["adj_batched_matmul", "adj_matmul", "batched_matmul", "matmul"],
}
_DEFERRED = {name: home for home, names in _DEFERRED_MODULES.items() for name in names}

_core.configure(
    error_classes=_errors.BY_STATUS,
    array_class=array,
    launch_class=Launch,
    class_of=_classes.class_of,
    convert=_classes.convert,
    pick=_indirect_arrays.pick,
)
config._SWITCHES["enable_array_function_overrides"] = lambda on: _import_module("weft._overrides").switch(on)
_wheels.find_nvrtc_wheels()
_naming.publish(globals(), [name for name in globals() if not name.startswith("_")])
_pickles.serve_old_modules(types, utils, _sys.modules[__name__])


def _load_deferred(home: str) -> None:
    module, names = _import_module(home), _DEFERRED_MODULES[home]
    globals().update({name: getattr(module, name) for name in names})
    _naming.publish(globals(), names)


def __getattr__(name: str) -> Any:
    """Subpackages, deferred names, and those of the kernel language, on first use."""
    if name in _SUBPACKAGES:
        return _import_module(f"weft.{name}")
    if name == "__all__":
        return [known for known in (*globals(), *_DEFERRED) if not known.startswith("_")]
    if name in _DEFERRED:
        _load_deferred(_DEFERRED[name])
        return globals()[name]
    found = None if name.startswith("_") else _classes.language_object(name)
    if found is None:
        raise AttributeError(f"Weft has no '{name}'")
    globals()[name] = found
    return found


def __dir__() -> list[str]:
    language = (line.split()[1].partition("(")[0] for line in _core.language_listing().splitlines())
    return sorted({*globals(), *_SUBPACKAGES, *_DEFERRED, *language})
