"""Settings of the whole process. Assign to them: `wp.config.max_unroll = 4`."""

import enum
import os
import sys
from collections.abc import Callable as _Callable
from numbers import Integral
from types import ModuleType
from typing import Any

from weft import _core
from weft._shims import settings as _without_effect
from weft._shims.settings import (
    compile_time_trace as compile_time_trace,
    cpu_compiler_flags as cpu_compiler_flags,
    cuda_arch_suffix as cuda_arch_suffix,
    cuda_output as cuda_output,
    default_grid_stride as default_grid_stride,
    deterministic_debug as deterministic_debug,
    enable_mathdx_fft as enable_mathdx_fft,
    enable_mathdx_gemm as enable_mathdx_gemm,
    enable_mathdx_solver as enable_mathdx_solver,
    enable_tiles_in_stack_memory as enable_tiles_in_stack_memory,
    enable_vector_component_overwrites as enable_vector_component_overwrites,
    enable_wide_array_access as enable_wide_array_access,
    legacy_cpu_linker as legacy_cpu_linker,
    line_directives as line_directives,
    lineinfo as lineinfo,
    llvm_cuda as llvm_cuda,
    load_module_max_workers as load_module_max_workers,
    optimization_level as optimization_level,
    ptx_target_arch as ptx_target_arch,
    use_precompiled_headers as use_precompiled_headers,
    verbose_warnings as verbose_warnings,
    verify_autograd_array_access as verify_autograd_array_access,
)


class LaunchArrayAccessMode(enum.IntEnum):
    """Whether a launch takes another device's arrays. The first two both do, if it can access them.

    With the first, a recorded launch is not checked until it runs.
    """

    RELAXED = 0
    CHECKED = 1
    STRICT = 2


class DeterministicMode(enum.IntEnum):
    """Whether atomic updates give the same bits on every run. The last two both make them."""

    NOT_GUARANTEED = 0
    RUN_TO_RUN = 1
    GPU_TO_GPU = 2


version: str = _core.version

# Defaults of the module options. A module takes them when it gets its first kernel.
max_unroll: int = 16
enable_backward: bool = True
deterministic: DeterministicMode = DeterministicMode.NOT_GUARANTEED
deterministic_max_records: int = 0  # a hint; Weft keeps no records

# These hold for kernels whose module does not set them.
mode: str = "release"
verify_fp: bool = False

# Whether components and results that are read in Python are plain numbers, whatever their width.
legacy_scalar_return_types: bool = False

# Whether launches on the CPU have the `block_dim` that they ask for, and not blocks of one lane.
enable_cpu_blocks: bool = False

# Whether built kernels are kept in the cache, and taken from it.
cache_kernels: bool = True

# Whether each GPU launch is waited for, so that a fault is reported against its kernel.
verify_cuda: bool = False

# Whether GPUs start with their memory pools on.
enable_mempools_at_init: bool = os.environ.get("WARP_ENABLE_MEMPOOLS_AT_INIT") != "0"

launch_array_access_mode: LaunchArrayAccessMode = LaunchArrayAccessMode.RELAXED

# Whether allocations are tracked for `print_memory_report`, also outside a ScopedMemoryTracker.
track_memory: bool = False

# Whether `capture_begin` builds all kernels first.
enable_graph_capture_module_load_by_default: bool = False

# Messages below this level are dropped. `verbose` stands for LOG_DEBUG.
log_level: int = _core.LOG_INFO
verbose: bool = False

# Whether the greeting is left out.
quiet: bool = False

# Whether each launch is logged.
print_launches: bool = False

# Whether errors of the CUDA driver are written to stderr as well as raised.
echo_errors: bool = False

# Whether the `__warp_function__` of an argument's class can take over a launch, a copy and the like.
enable_array_function_overrides: bool = False

# The folder of the kernel cache; None restores the default.
kernel_cache_dir: str | None


_SETTINGS = frozenset(sys.modules[__name__].__annotations__ | _without_effect.__annotations__)
# Called when a setting changes that kernels which are already built have read.
_on_build_setting_change: list[_Callable[[], None]] = []
_SWITCHES: dict[str, _Callable[[bool], None]] = {
    "cache_kernels": _core.enable_cache,
    "enable_cpu_blocks": _core.set_cpu_blocks,
    "verify_cuda": _core.set_verify_launches,
    "enable_mempools_at_init": _core.set_pools_by_default,
    "track_memory": _core.tracking_set_always,
}


def _check_option(name: str, value: Any) -> None:
    if name == "deterministic" and not isinstance(value, DeterministicMode):
        raise ValueError(f"expected a DeterministicMode as {name}, but found {value!r}")
    if name in ("deterministic_max_records", "max_unroll") and (
        isinstance(value, bool) or not isinstance(value, Integral)
    ):
        raise TypeError(f"expected an integer as {name}, but found {value!r}")
    if name == "deterministic_max_records" and value < 0:
        raise ValueError(f"expected {name} from 0 up, but found {value}")
    if name == "cpu_ordered" and value not in (None, True, False):
        raise ValueError(f"expected True, False or None as {name}, but found {value!r}")
    if name == "entry_point_abi" and value not in ("warp", "external_constant_params"):
        raise ValueError(f'expected "warp" or "external_constant_params" as {name}, but found {value!r}')


def _set_access_mode(mode: LaunchArrayAccessMode) -> None:
    _core.set_launches_reach_out(mode is not LaunchArrayAccessMode.STRICT)
    _core.set_reach_checked_late(mode is LaunchArrayAccessMode.RELAXED)


def _configure_log() -> None:
    _core.configure_log(
        level=_core.LOG_DEBUG if verbose else log_level,
        quiet=quiet,
        logs_launches=print_launches,
        echoes_errors=echo_errors,
    )


class _Config(ModuleType):
    @property
    def kernel_cache_dir(self) -> str:
        return _core.cache_path()

    @kernel_cache_dir.setter
    def kernel_cache_dir(self, path: str | None) -> None:
        _core.set_cache_path(path)

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_") and name not in _SETTINGS:
            raise AttributeError(f"Weft has no setting '{name}'")
        _check_option(name, value)
        if name == "log_level" and not (isinstance(value, int) and 0 <= value < 2**31):
            raise ValueError(f"expected a level such as wp.LOG_WARNING as log_level, but found {value!r}")
        if name == "launch_array_access_mode":
            if not isinstance(value, LaunchArrayAccessMode):
                raise ValueError(f"expected a LaunchArrayAccessMode as {name}, but found {value!r}")
            _set_access_mode(value)
        changes = getattr(self, name, None) != value
        super().__setattr__(name, value)
        if name in _SWITCHES:
            _SWITCHES[name](bool(value))
        if name in ("log_level", "verbose", "quiet", "print_launches", "echo_errors"):
            _configure_log()
        if changes and name in ("mode", "verify_fp"):
            for listener in _on_build_setting_change:
                listener()


sys.modules[__name__].__class__ = _Config
_configure_log()
_core.set_pools_by_default(enable_mempools_at_init)
_set_access_mode(launch_array_access_mode)
