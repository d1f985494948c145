"""Settings of the whole process. Assign to them: `wp.config.max_unroll = 4`."""

import sys
from types import ModuleType
from typing import Any

from weft import _core

version: str = _core.version

# Defaults of the module options. A module takes them when it gets its first kernel.
max_unroll: int = 16
enable_backward: bool = True

# These hold for kernels whose module does not set them, and are read when a kernel is first built.
mode: str = "release"
verify_fp: bool = False

# Whether components and results that are read in Python are plain numbers, whatever their width.
legacy_scalar_return_types: bool = False

# Weft prints no greeting, so this has nothing to silence.
quiet: bool = False

# Gradients through a component that is assigned again are always right, so this changes nothing.
enable_vector_component_overwrites: bool = True

# The folder of the kernel cache; None restores the default.
kernel_cache_dir: str | None


class _Config(ModuleType):
    @property
    def kernel_cache_dir(self) -> str:
        return _core.cache_path()

    @kernel_cache_dir.setter
    def kernel_cache_dir(self, path: str | None) -> None:
        _core.set_cache_path(path)

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_") and not hasattr(self, name):
            raise AttributeError(f"Weft has no setting '{name}'")
        super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Config
