// GPUs: finding them, their contexts, and loading and launching kernels.
#include "backend/cuda/cuda.h"

#include <pthread.h>
#include <stdio.h>

static struct {
    weft_status status;
    char error[512];
    gpu *gpus;
    atomic_int count;
    bool forked;
} system_gpus;

static weft_status describe_gpu(gpu *g, int ordinal) {
    int major, minor, processors, pools;
    CU_TRY(cuDeviceGet, &g->handle, ordinal);
    CU_TRY(cuDeviceGetName, g->name, sizeof g->name, g->handle);
    CU_TRY(cuDeviceGetAttribute, &major, CU_ATTRIBUTE_CAPABILITY_MAJOR, g->handle);
    CU_TRY(cuDeviceGetAttribute, &minor, CU_ATTRIBUTE_CAPABILITY_MINOR, g->handle);
    CU_TRY(cuDeviceGetAttribute, &processors, CU_ATTRIBUTE_MULTIPROCESSOR_COUNT, g->handle);
    CU_TRY(cuDeviceGetAttribute, &pools, CU_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, g->handle);
    snprintf(g->alias, sizeof g->alias, "cuda:%d", ordinal);
    g->has_pool = pools;
    g->device =
        (weft_device){{g->alias, g->name, true, ordinal, 10 * major + minor, processors}, &cuda_backend};
    return WEFT_OK;
}

static void note_fork(void) { system_gpus.forked = true; }

static weft_status find_gpus(void) {
    int count = 0;
    WEFT_TRY(driver_open());
    pthread_atfork(NULL, NULL, note_fork);
    CU_TRY(cuDeviceGetCount, &count);
    system_gpus.gpus = calloc((size_t)count + 1, sizeof(gpu));
    if (!system_gpus.gpus) return OUT_OF_MEMORY();
    for (int i = 0; i < count; i++) WEFT_TRY(describe_gpu(&system_gpus.gpus[i], i));
    system_gpus.count = count;
    return count ? WEFT_OK : FAIL(WEFT_UNAVAILABLE, "the CUDA driver sees no GPU");
}

static void start(void) {
    system_gpus.status = find_gpus();
    snprintf(system_gpus.error, sizeof system_gpus.error, "%.500s", weft_last_error());
}

weft_status cuda_device_count(int *out_count) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    *out_count = system_gpus.count;
    return system_gpus.status == WEFT_OK ? WEFT_OK : FAIL(system_gpus.status, "%s", system_gpus.error);
}

int cuda_known_device_count(void) { return system_gpus.count; }

weft_device *cuda_device(int ordinal) { return &system_gpus.gpus[ordinal].device; }

// ---- Contexts

static weft_status open_gpu(gpu *g) {
    if (g->is_open) return WEFT_OK;
    if (!g->context) CU_TRY(cuDevicePrimaryCtxRetain, &g->context, g->handle);
    CU_TRY(cuCtxSetCurrent, g->context);
    CU_TRY(cuStreamCreate, &g->stream, 0);
    g->is_open = true;
    return WEFT_OK;
}

weft_status gpu_enter(gpu *g) {
    static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;
    if (system_gpus.forked) {
        return FAIL(
            WEFT_UNAVAILABLE,
            "a forked child cannot use CUDA once its parent has; start the child with spawn or exec instead");
    }
    if (!g->is_open) {
        pthread_mutex_lock(&opening);
        weft_status status = open_gpu(g);
        pthread_mutex_unlock(&opening);
        WEFT_TRY(status);
    }
    cu_handle current = NULL;
    CU_TRY(cuCtxGetCurrent, &current);
    if (current != g->context) CU_TRY(cuCtxSetCurrent, g->context);
    return WEFT_OK;
}

bool gpu_borrow(gpu *g, cu_handle *out_previous) {
    return !system_gpus.forked && !driver.cuCtxGetCurrent(out_previous) &&
           !driver.cuCtxSetCurrent(g->context);
}

static weft_status synchronize(weft_device *device) {
    gpu *g = (gpu *)device;
    cu_handle previous;
    if (!g->is_open || !gpu_borrow(g, &previous)) return WEFT_OK;
    cu_result result = driver.cuCtxSynchronize();
    driver.cuCtxSetCurrent(previous);
    return result ? driver_failure(result, "cuCtxSynchronize") : WEFT_OK;
}

// ---- Kernels

static void unload(weft_device *device, void *module) {
    cu_handle previous;
    if (!gpu_borrow((gpu *)device, &previous)) return;
    driver.cuCtxSynchronize(); // a launch may still be running
    driver.cuModuleUnload(module);
    driver.cuCtxSetCurrent(previous);
}

weft_status cuda_load(weft_device *device, const code_image *image, void **out_module, void **out_entry) {
    WEFT_TRY(gpu_enter((gpu *)device));
    CU_TRY(cuModuleLoadData, out_module, image->data);
    cu_result result = driver.cuModuleGetFunction(out_entry, *out_module, KERNEL_ENTRY);
    if (!result) return WEFT_OK;
    unload(device, *out_module);
    return driver_failure(result, "cuModuleGetFunction");
}

// Granlund and Montgomery, "Division by invariant integers using multiplication", 1994, for 31-bit
// numerators.
static void prepare(launch_job *job) {
    enum { WARP = 32, DEFAULT_BLOCK = 256 };
    launch_grid *grid = (launch_grid *)job->arguments;
    grid->block_dim = job->block_dim ? job->block_dim : DEFAULT_BLOCK;
    // Partial sums are added up by whole warps.
    if (job->facts->has_sums) grid->block_dim = (int32_t)round_up((size_t)grid->block_dim, WARP);
    for (int d = 1; d < WEFT_MAX_DIMS; d++) {
        uint32_t extent = (uint32_t)grid->extent[d];
        grid->shift[d] = extent > 1 ? 63 - (uint32_t)__builtin_clz(extent - 1) : 31;
        grid->multiplier[d] =
            extent > 1 ? (uint32_t)(((uint64_t)1 << grid->shift[d]) / extent + 1) : 1u << 31;
    }
}

static weft_status launch(weft_device *device, const launch_job *job) {
    enum { RESIDENT_THREADS = 2048 };
    gpu *g = (gpu *)device;
    WEFT_TRY(gpu_enter(g));
    int64_t block = ((const launch_grid *)job->arguments)->block_dim;
    int64_t most = job->max_blocks > 0 ? job->max_blocks : INT32_MAX;
    // Each warp ends with an atomic addition for each sum, so those kernels get no more warps than fit at
    // once.
    if (job->facts->has_sums)
        most = min_i64(most, (int64_t)device->info.processor_count * RESIDENT_THREADS / block);
    int64_t blocks = min_i64((((const launch_grid *)job->arguments)->total - 1) / block + 1, most);
    void *parameters[] = {job->arguments};
    CU_TRY(cuLaunchKernel, job->entry, (unsigned)blocks, 1, 1, (unsigned)block, 1, 1, 0, g->stream,
           parameters, NULL);
    return WEFT_OK;
}

const backend cuda_backend = {
    .identify = cuda_identify,
    .compile = cuda_compile,
    .load = cuda_load,
    .unload = unload,
    .prepare = prepare,
    .launch = launch,
    .allocate = cuda_allocate,
    .free = cuda_free,
    .transfer = cuda_transfer,
    .copy = cuda_copy,
    .fill = cuda_fill,
    .synchronize = synchronize,
};
