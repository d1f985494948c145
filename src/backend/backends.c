// The back ends of this build. No other file outside their folders names one.
#include "backend/cpu/cpu.h"
#include "backend/cuda/cuda.h"
#include "weft/config.h"

weft_device *host_device(void) { return cpu_device(); }
const backend *gpu_backend(void) { return &cuda_backend; }
const backend *backend_for(int arch) { return arch > 0 ? &cuda_backend : &cpu_backend; }

// ---- Public calls that are about one back end by name

const char *weft_cpu_compiler(void) { return cpu_compiler(); }

int weft_cuda_device_count(void) { return gpu_count(); }
weft_status weft_cuda_device(int ordinal, weft_device **out) { return gpu_at(ordinal, out); }
int weft_cuda_driver_version(void) { return cuda_driver_version(); }
bool weft_cuda_has_conditions(void) { return cuda_has_conditionals(); }
int weft_cuda_compiler_version(void) { return cuda_compiler_version(); }
int weft_cuda_compiler_archs(int out[WEFT_MAX_CUDA_ARCHS]) { return cuda_compiler_archs(out); }
