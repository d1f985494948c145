// Loading and launching kernels on a GPU.
#include "backend/cuda/cuda.h"

enum { WARP = 32 };

typedef struct loaded_module {
    retiree retiree;
    cu_handle handle;
} loaded_module;

static bool finish_module(retiree *r) {
    cuda_await_uses(r->device, true); // a launch may still be running
    driver.cuModuleUnload(((loaded_module *)r)->handle);
    return true;
}

static void dispose_module(retiree *r) { free(r); }

static void unload(weft_device *device, void *module) {
    (void)device;
    cuda_retire(module);
}

static weft_status load(weft_device *device, const code_image *image, void **out_module, void **out_entry) {
    ENTER(gpu_of(device));
    RELAX();
    loaded_module *module = malloc(sizeof *module);
    if (!module) return OUT_OF_MEMORY();
    *module = (loaded_module){{NULL, device, finish_module, dispose_module}};
    cu_result result = driver.cuModuleLoadData(&module->handle, image->data);
    if (result) {
        free(module);
        return driver_failure(result, "cuModuleLoadData");
    }
    result =
        driver.cuModuleGetFunction(out_entry, module->handle, image->entry ? image->entry : KERNEL_ENTRY);
    if (result) cuda_retire(&module->retiree);
    *out_module = result ? NULL : module;
    return result ? driver_failure(result, "cuModuleGetFunction") : WEFT_OK;
}

// Granlund and Montgomery, "Division by invariant integers using multiplication", 1994, for 31-bit
// numerators.
static void prepare(launch_job *job) {
    enum { QUERY_BLOCK = 64 };
    launch_grid *grid = (launch_grid *)job->arguments;
    // Queries take uneven times, and a block keeps its registers until its last warp ends.
    bool queries = job->facts->object_use_count && job->facts->has_loops && !job->facts->is_likely_ordered;
    grid->block_dim = job->block_dim;
    if (!grid->block_dim) grid->block_dim = queries ? QUERY_BLOCK : DEFAULT_BLOCK_DIM;
    // Partial sums are added up by whole warps.
    if (job->facts->has_sums) grid->block_dim = (int32_t)round_up((size_t)grid->block_dim, WARP);
    for (int d = 1; d < WEFT_MAX_DIMS; d++) {
        uint32_t extent = grid->extent[d];
        grid->shift[d] = extent > 1 ? 63 - (uint32_t)__builtin_clz(extent - 1) : 31;
        grid->multiplier[d] =
            extent > 1 ? (uint32_t)(((uint64_t)1 << grid->shift[d]) / extent + 1) : 1u << 31;
    }
}

static int64_t most_blocks(const launch_job *job) {
    return job->max_blocks > 0 ? job->max_blocks : INT32_MAX;
}

static void *parameter_of(const launch_job *job) {
    return job->facts->has_arguments_in_memory ? (void *)&job->arguments_on_device : job->arguments;
}

// A kernel has to ask for more than 48 KiB of shared memory, of which some is not for tiles. A snippet may
// have any amount.
static weft_status launch_blocks(void *stream, const launch_job *job) {
    enum { MOST_UNASKED_BYTES = 32 << 10, MAX_DYNAMIC_SHARED_SIZE_BYTES = 8 };
    const kernel_facts *facts = job->facts;
    if (facts->tile_bytes > MOST_UNASKED_BYTES || facts->has_snippets)
        CU_TRY(cuFuncSetAttribute, *job->entry, MAX_DYNAMIC_SHARED_SIZE_BYTES, (int)facts->tile_bytes);
    int64_t most = facts->serial ? 1 : most_blocks(job);
    int64_t blocks = min_i64(((const launch_grid *)job->arguments)->total, most);
    void *parameters[] = {parameter_of(job)};
    CU_TRY(cuLaunchKernel, *job->entry, (unsigned)blocks, 1, 1, facts->block_dim, 1, 1, facts->tile_bytes,
           stream, parameters, NULL);
    return WEFT_OK;
}

static weft_status launch(weft_device *device, void *stream, const launch_job *job) {
    enum { RESIDENT_THREADS = 2048 };
    ENTER(gpu_of(device));
    driver_nodes_made++;
    if (job->facts->block_dim) return launch_blocks(stream, job);
    int64_t block = ((const launch_grid *)job->arguments)->block_dim;
    int64_t most = most_blocks(job);
    // Each warp ends with an atomic addition for each sum, so those kernels get no more warps than fit at
    // once.
    if (job->facts->has_sums)
        most = min_i64(most, (int64_t)device->info.processor_count * RESIDENT_THREADS / block);
    // Threads take several items only where that leaves enough of them to fill the GPU.
    int64_t total = ((const launch_grid *)job->arguments)->total;
    bool is_large = total > (int64_t)device->info.processor_count * RESIDENT_THREADS;
    int64_t blocks = min_i64((total - 1) / (block * (is_large ? job->facts->lane_count : 1)) + 1, most);
    if (job->facts->serial) blocks = 1, block = WARP;
    void *parameters[] = {parameter_of(job)};
    CU_TRY(cuLaunchKernel, *job->entry, (unsigned)blocks, 1, 1, (unsigned)block, 1, 1, 0, stream, parameters,
           NULL);
    return WEFT_OK;
}

const kernel_ops cuda_kernels = {
    .load = load,
    .unload = unload,
    .prepare = prepare,
    .launch = launch,
    .launch_program = cuda_launch_program,
    .suggest_block = cuda_suggest_block,
    .measure = cuda_measure_kernel,
};
