"""Calls and arguments that Warp programs use, and that Weft has no need of."""

# Hints that only a kernel has. With this value, one is the same as if it were not given.
DEFAULT_KERNEL_HINTS = {"enable_cuda_smem_spilling": False, "entry_point_abi": "warp"}

# Warp's "cubql" is its builder of good trees on a GPU, as "sah" is here.
BUILDER_ALIASES = {"cubql": "sah"}


def is_cubql_available() -> bool:
    """Whether "cubql" may be named as a constructor. It stands for Weft's own "sah"."""
    return True


def check_cubql_limits(constructor: str | None, *, has_groups: bool, has_winding_numbers: bool) -> None:
    if constructor == "cubql" and (has_groups or has_winding_numbers):
        raise RuntimeError('Mesh: as in Warp, "cubql" has no groups or winding numbers; use "sah"')


def ignore_del(self: object) -> None:
    """Programs written for Warp call `__del__` themselves. The object goes with its last reference."""


def clear_lto_cache() -> None:
    """Has nothing to clear: tile kernels are whole in the kernel cache."""


class bsr_axpy_work_arrays:
    """For programs that pass one to `bsr_axpy`, whose scratch memory comes from the pool."""
