"""Weft: a differentiable kernel compiler and GPU runtime. Use it as `import weft as wp`."""

from typing import Any

from weft import _core, _errors, _host, _values, config, types
from weft._array import (
    array,
    array1d,
    array2d,
    array3d,
    array4d,
    clone,
    empty_like,
    from_numpy,
    full,
    full_like,
    ones,
    ones_like,
    zeros_like,
)
from weft._core import (
    Device,
    copy,
    empty,
    get_cuda_device_count,
    get_device,
    launch,
    set_device,
    statistics,
    synchronize,
    synchronize_device,
    zeros,
)
from weft._devices import (
    ScopedDevice,
    get_cuda_device,
    get_cuda_devices,
    get_devices,
    get_preferred_device,
    init,
    is_cpu_available,
    is_cuda_available,
)
from weft._errors import (
    WarpCodegenAttributeError,
    WarpCodegenError,
    WarpCodegenIndexError,
    WarpCodegenKeyError,
    WarpCodegenTypeError,
    WarpCodegenValueError,
)
from weft._kernel import (
    Function,
    Kernel,
    Launch,
    constant,
    func,
    kernel,
    overload,
    static,
)
from weft._module import Module, force_load, get_module, get_module_options, load_module, set_module_options
from weft._struct import struct
from weft._tape import Tape
from weft._timer import ScopedTimer
from weft._values import dtype_from_numpy, dtype_to_numpy

__all__ = [
    "Device",
    "Function",
    "Kernel",
    "Launch",
    "Module",
    "ScopedDevice",
    "ScopedTimer",
    "Tape",
    "WarpCodegenAttributeError",
    "WarpCodegenError",
    "WarpCodegenIndexError",
    "WarpCodegenKeyError",
    "WarpCodegenTypeError",
    "WarpCodegenValueError",
    "array",
    "array1d",
    "array2d",
    "array3d",
    "array4d",
    "clone",
    "config",
    "constant",
    "copy",
    "dtype_from_numpy",
    "dtype_to_numpy",
    "empty",
    "empty_like",
    "force_load",
    "from_numpy",
    "full",
    "full_like",
    "func",
    "get_cuda_device",
    "get_cuda_device_count",
    "get_cuda_devices",
    "get_device",
    "get_devices",
    "get_module",
    "get_module_options",
    "get_preferred_device",
    "init",
    "is_cpu_available",
    "is_cuda_available",
    "kernel",
    "launch",
    "load_module",
    "ones",
    "ones_like",
    "overload",
    "set_device",
    "set_module_options",
    "static",
    "statistics",
    "struct",
    "synchronize",
    "synchronize_device",
    "types",
    "zeros",
    "zeros_like",
]

__version__ = _core.version
_weft_name_ = ""  # tells the compiler that this module is `wp`

_core.configure(_errors.BY_STATUS, array, Launch, _values.class_of, _values.convert)
_host.find_nvrtc_wheels()


def __getattr__(name: str) -> Any:
    """The types, constants and builtins of the kernel language, which the C library lists."""
    found = None if name.startswith("_") else _values.language_object(name)
    if found is None:
        raise AttributeError(f"Weft has no '{name}'")
    globals()[name] = found
    return found
