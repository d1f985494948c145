"""The settings that `weft.config` accepts, and that have no effect."""

# A warning always names its place, Weft always optimizes, and it always gets gradients right where a
# component or an array is overwritten.
verbose_warnings: bool = False
optimization_level: int | None = None
lineinfo: bool = False
default_grid_stride: bool = True
cpu_compiler_flags: str | None = None
enable_vector_component_overwrites: bool = True
verify_autograd_array_access: bool = False

# Tiles need no MathDx, and the compiler finds their memory.
enable_mathdx_fft: bool = True
enable_mathdx_gemm: bool = True
enable_mathdx_solver: bool = True
enable_tiles_in_stack_memory: bool | None = True

# These are about Warp's own compilers.
compile_time_trace: bool = False
cuda_arch_suffix: str | None = None
cuda_output: str | None = None
deterministic_debug: bool = False
enable_wide_array_access: bool = True
legacy_cpu_linker: bool = False
line_directives: bool = True
llvm_cuda: bool = False
load_module_max_workers: int | None = 0
ptx_target_arch: int | None = None
use_precompiled_headers: bool = True
