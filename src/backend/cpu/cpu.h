// The parts of the CPU back end.
#ifndef WEFT_BACKEND_CPU_CPU_H
#define WEFT_BACKEND_CPU_CPU_H

#include "backend/blas.h"
#include "backend/kernels.h"
#include "backend/memory.h"
#include "backend/toolchain.h"

// device.c
extern const backend cpu_backend;
weft_device *cpu_device(void);

// targets.c
code_target cpu_describe(int arch);
int cpu_rank(int arch, int device_arch);
int cpu_lesser_arch(int arch);
bool cpu_exceeds_lesser(int arch, const char *source);

// toolchain.c
const char *cpu_compiler(void);
weft_status cpu_identify(int arch, digest *toolchain);
weft_status cpu_compile(int arch, const char *source, blob *out);

// loader.c
bool cpu_has_vector_math(const char *name);
weft_status cpu_load(weft_device *device, const code_image *image, void **out_module, void **out_entry);
void cpu_unload(weft_device *device, void *module);

// launch.c
void cpu_prepare(launch_job *job);
weft_status cpu_launch(weft_device *device, void *stream, const launch_job *job);

// recorded_sums.c
weft_status run_recording_sums(const launch_job *job);

// memory.c
extern const memory_ops cpu_memory;

// copy.c
weft_status cpu_copy(weft_device *device, void *stream, const view *dest, const view *source);
weft_status cpu_fill(weft_device *device, void *stream, const view *dest, const void *value);

// openblas.c
extern const blas_ops cpu_blas;

#endif
