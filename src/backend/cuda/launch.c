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

// ---- Launching

void driver_launch_init(driver_launch *out, cu_handle function, int64_t blocks, int64_t threads,
                        void *parameter) {
    out->parameter = parameter;
    out->kernel = (cu_kernel_node){function, .blocks = {(unsigned)blocks, 1, 1},
                                   .threads = {(unsigned)threads, 1, 1}, .parameters = &out->parameter};
}

weft_status driver_launch_run(const driver_launch *launch, void *stream) {
    const cu_kernel_node *k = &launch->kernel;
    driver_nodes_made++;
    CU_TRY(cuLaunchKernel, k->function, k->blocks[0], 1, 1, k->threads[0], 1, 1, k->shared_bytes, stream,
           k->parameters, NULL);
    return WEFT_OK;
}

static int64_t most_blocks(const launch_job *job) {
    return job->max_blocks > 0 ? job->max_blocks : INT32_MAX;
}

static void *parameter_of(const launch_job *job) {
    return job->facts->has_arguments_in_memory ? (void *)&job->arguments_on_device : job->arguments;
}

// A kernel has to ask for more than 48 KiB of shared memory, of which some is not for tiles. A snippet may
// have any amount.
static weft_status describe_blocks(const launch_job *job, driver_launch *out) {
    enum { MOST_UNASKED_BYTES = 32 << 10, MAX_DYNAMIC_SHARED_SIZE_BYTES = 8 };
    const kernel_facts *facts = job->facts;
    if (facts->tile_bytes > MOST_UNASKED_BYTES || facts->has_snippets)
        CU_TRY(cuFuncSetAttribute, *job->entry, MAX_DYNAMIC_SHARED_SIZE_BYTES, (int)facts->tile_bytes);
    int64_t most = facts->serial ? 1 : most_blocks(job);
    int64_t blocks = min_i64(((const launch_grid *)job->arguments)->total, most);
    driver_launch_init(out, *job->entry, blocks, facts->block_dim, parameter_of(job));
    out->kernel.shared_bytes = facts->tile_bytes;
    return WEFT_OK;
}

// Where neither the caller nor a snippet counts on the size, a small launch gets smaller blocks, which spread
// evenly over all processors.
static int64_t choose_block(const weft_device *device, const launch_job *job) {
    enum { LEAST_BLOCKS_PER_PROCESSOR = 4 };
    const launch_grid *grid = (const launch_grid *)job->arguments;
    int64_t block = grid->block_dim,
            least_blocks = LEAST_BLOCKS_PER_PROCESSOR * (int64_t)device->info.processor_count;
    if (job->block_dim || job->max_blocks > 0 || job->facts->has_snippets) return block;
    while (block > WARP && grid->total < least_blocks * block) block /= 2;
    return block;
}

weft_status cuda_describe_launch(const weft_device *device, const launch_job *job, driver_launch *out) {
    enum { RESIDENT_THREADS = 2048, LEAST_WAVES = 8, MOST_DRAWING_ITEMS = 16 };
    const kernel_facts *facts = job->facts;
    if (facts->block_dim) return describe_blocks(job, out);
    int64_t block = choose_block(device, job), most = most_blocks(job);
    int64_t total = ((const launch_grid *)job->arguments)->total;
    int64_t resident = (int64_t)device->info.processor_count * RESIDENT_THREADS;
    // Each warp ends with an atomic addition for each sum, so those kernels get no more warps than fit at
    // once.
    if (facts->has_sums) most = min_i64(most, resident / block);
    // Threads take several items only where that leaves enough of them to fill the GPU.
    int64_t items = total > resident ? facts->lane_count : 1;
    // Warps that draw from a counter together do so best when they are out of step.
    if (facts->draws_together)
        items = min_i64(max_i64(total / (LEAST_WAVES * resident), 1), MOST_DRAWING_ITEMS);
    int64_t blocks = min_i64((total - 1) / (block * items) + 1, most);
    if (facts->serial) blocks = 1, block = WARP;
    driver_launch_init(out, *job->entry, blocks, block, parameter_of(job));
    return WEFT_OK;
}

static weft_status launch(weft_device *device, void *stream, const launch_job *job) {
    ENTER(gpu_of(device));
    driver_launch described = {0};
    WEFT_TRY(cuda_describe_launch(device, job, &described));
    return driver_launch_run(&described, stream);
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
