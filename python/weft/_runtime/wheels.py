"""Finds the shared libraries that Python wheels have installed."""

import functools
import os
import sys

from weft import _core

# NumPy's own OpenBLAS comes first, since its threads are there already.
_BLAS_FOLDERS = (
    "numpy.libs",
    "scipy.libs",
    "scipy_openblas64/lib",
    "scipy_openblas32/lib",
    "nvidia/cublas/lib",  # for CUDA 12; that for 13 lies beside its NVRTC
)


@functools.cache
def find_blas_wheels() -> None:
    """Adds the folders in which wheels keep OpenBLAS and cuBLAS to the library's search path."""
    for folder in _BLAS_FOLDERS:
        found = next(filter(os.path.isdir, (os.path.join(root, folder) for root in sys.path)), None)
        if found:
            _core.add_library_path(found)


def find_nvrtc_wheels() -> None:
    """Adds the folders in which NVIDIA's wheels keep NVRTC to the library's search path."""
    for root in sys.path:
        if os.path.isdir(os.path.join(root, "nvidia")):
            for part in ("cu13", "cuda_nvrtc"):
                _core.add_library_path(os.path.join(root, "nvidia", part, "lib"))
