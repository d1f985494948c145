// What the driver offers to those who tune a program. Few do, so the functions are looked up at each call.
#include "backend/cuda/cuda.h"

weft_status cuda_set_profiling(weft_device *device, bool running) {
    const char *name = running ? "cuProfilerStart" : "cuProfilerStop";
    cu_result (*call)(void);
    WEFT_TRY(driver_find(name, 4000, &call));
    BORROW(gpu_of(device));
    RELAX();
    cu_result result = call();
    return result ? driver_failure(result, name) : WEFT_OK;
}

weft_status cuda_suggest_block(weft_device *device, void *entry, int largest, int *out_block_dim,
                               int *out_block_count) {
    static const char name[] = "cuOccupancyMaxPotentialBlockSize";
    cu_result (*call)(int *block_count, int *block_dim, cu_handle function, size_t (*shared_for)(int),
                      size_t shared_bytes, int largest);
    WEFT_TRY(driver_find(name, 6050, &call));
    BORROW(gpu_of(device));
    RELAX();
    cu_result result = call(out_block_count, out_block_dim, entry, NULL, 0, largest);
    return result ? driver_failure(result, name) : WEFT_OK;
}

weft_status cuda_measure_kernel(weft_device *device, void *entry, weft_kernel_resources *out) {
    enum { LOCAL_SIZE_BYTES = 3, NUM_REGS = 4 };
    static const char name[] = "cuFuncGetAttribute";
    cu_result (*call)(int *value, int attribute, cu_handle function);
    WEFT_TRY(driver_find(name, 2020, &call));
    BORROW(gpu_of(device));
    RELAX();
    cu_result result = call(&out->local_bytes, LOCAL_SIZE_BYTES, entry);
    if (!result) result = call(&out->register_count, NUM_REGS, entry);
    return result ? driver_failure(result, name) : WEFT_OK;
}
