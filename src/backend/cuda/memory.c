// The driver's allocators and its pools.
#include "backend/cuda/cuda.h"

// ---- Allocating

// In a capture, an allocation on the capturing stream would become part of the graph.
static weft_status allocate_on(gpu *g, const allocation *a, void **out) {
    enum { PORTABLE = 1, ATTACH_GLOBAL = 1 };
    VISIT(visit);
    WEFT_TRY(gpu_enter(g, a->kind == WEFT_MEMORY_PINNED, &visit));
    RELAX();
    if (a->kind == WEFT_MEMORY_PINNED) CU_TRY(cuMemHostAlloc, out, a->size_bytes, PORTABLE);
    if (a->kind == WEFT_MEMORY_DEVICE) CU_TRY(cuMemAlloc, out, a->size_bytes);
    if (a->kind == WEFT_MEMORY_MANAGED) CU_TRY(cuMemAllocManaged, out, a->size_bytes, ATTACH_GLOBAL);
    if (a->kind != WEFT_MEMORY_POOLED) return WEFT_OK;
    CU_TRY(cuMemAllocAsync, out, a->size_bytes, a->is_capturing ? g->allocating : a->stream);
    if (a->is_capturing) driver.cuStreamSynchronize(g->allocating);
    return WEFT_OK;
}

static weft_status zero_now(gpu *g, void *data, size_t size_bytes) {
    BORROW(g);
    RELAX();
    CU_TRY(cuMemsetD8Async, data, 0, size_bytes, g->allocating);
    CU_TRY(cuStreamSynchronize, g->allocating);
    return WEFT_OK;
}

static weft_status allocate(const allocation *a, void **out) {
    weft_device *chosen = a->device;
    if (device_is_host(chosen)) WEFT_TRY(cuda_find("cuda", &chosen));
    retire_drain();
    weft_status status = allocate_on(gpu_of(chosen), a, out);
    if (status != WEFT_OK)
        return FAIL(status, "cannot allocate %zu bytes on %s: %s", a->size_bytes, a->device->info.alias,
                    weft_last_error());
    return a->zeroed ? zero_now(gpu_of(chosen), *out, a->size_bytes) : WEFT_OK;
}

// ---- Freeing

// The stream that comes after all uses. The NULL stream comes after all blocking streams of its context.
static cu_handle stream_after_uses(gpu *g, bool has_unordered_uses) {
    if (has_unordered_uses) await_unordered_streams(g);
    return has_unordered_uses ? g->freeing : NULL;
}

// Waiting for the context instead would ruin a capture on a stream that Weft does not know.
static weft_status await_uses(gpu *g, bool has_unordered_uses) {
    BORROW(g);
    driver.cuStreamSynchronize(stream_after_uses(g, has_unordered_uses));
    return WEFT_OK;
}

void cuda_await_uses(weft_device *device, bool has_unordered_uses) {
    for (gpu *g = first_gpu(); g; g = g->next) {
        if (device_is_host(device) ? g->is_open : device == &g->device)
            await_uses(g, has_unordered_uses || device_is_host(device));
    }
}

bool cuda_uses_have_ended(weft_device *device, void **fence) {
    if (!*fence) {
        if (driver.cuEventCreate(fence, CU_EVENT_UNTIMED)) return true;
        driver.cuEventRecordWithFlags(*fence, stream_after_uses(gpu_of(device), true), 0);
    }
    if (driver.cuEventQuery(*fence) == CU_ERROR_NOT_READY) return false;
    driver.cuEventDestroy(*fence);
    return true;
}

static weft_status free_pinned(void *data) {
    gpu *g = first_gpu();
    while (!g->is_open) g = g->next;
    BORROW(g);
    driver.cuMemFreeHost(data);
    return WEFT_OK;
}

static void free_block(weft_device *device, weft_memory_kind kind, void *data, size_t size_bytes,
                       bool has_unordered_uses) {
    (void)size_bytes;
    if (kind == WEFT_MEMORY_POOLED) {
        driver.cuMemFreeAsync(data, stream_after_uses(gpu_of(device), has_unordered_uses));
        return;
    }
    cuda_await_uses(device, has_unordered_uses);
    if (kind == WEFT_MEMORY_PINNED)
        free_pinned(data);
    else
        driver.cuMemFree(data);
}

// ---- Pools

enum { RELEASE_THRESHOLD = 4, USED_BYTES = 7, MOST_USED_BYTES = 8 };

static _Atomic pool_choice default_choice = POOL_ON;

static void enable_pools_by_default(bool enabled) { default_choice = enabled ? POOL_ON : POOL_OFF; }
static void enable_pool(weft_device *device, bool enabled) {
    gpu_of(device)->pool_choice = enabled ? POOL_ON : POOL_OFF;
}

void settle_pool_choice(gpu *g) {
    pool_choice unsettled = POOL_AS_DEFAULT;
    atomic_compare_exchange_strong(&g->pool_choice, &unsettled, default_choice);
}

static bool pool_is_enabled(const weft_device *device) {
    pool_choice choice = gpu_of(device)->pool_choice;
    return (choice == POOL_AS_DEFAULT ? default_choice : choice) == POOL_ON;
}

static weft_status describe_pool(weft_device *device, weft_pool_info *out) {
    cu_handle pool;
    retire_drain();
    BORROW(gpu_of(device));
    RELAX();
    CU_TRY(cuDeviceGetMemPool, &pool, gpu_of(device)->handle);
    CU_TRY(cuMemPoolGetAttribute, pool, RELEASE_THRESHOLD, &out->release_threshold_bytes);
    CU_TRY(cuMemPoolGetAttribute, pool, USED_BYTES, &out->used_bytes);
    CU_TRY(cuMemPoolGetAttribute, pool, MOST_USED_BYTES, &out->most_used_bytes);
    return WEFT_OK;
}

static weft_status set_release_threshold(weft_device *device, uint64_t size_bytes) {
    cu_handle pool;
    BORROW(gpu_of(device));
    RELAX();
    CU_TRY(cuDeviceGetMemPool, &pool, gpu_of(device)->handle);
    CU_TRY(cuMemPoolSetAttribute, pool, RELEASE_THRESHOLD, &size_bytes);
    return WEFT_OK;
}

const memory_ops cuda_memory = {
    .allocate = allocate,
    .retire = cuda_retire,
    .free = free_block,
    .await_uses = cuda_await_uses,
    .uses_have_ended = cuda_uses_have_ended,
    .try_await_uses = cuda_try_await_uses,
    .copy = cuda_copy,
    .fill = cuda_fill,
    .zero_all = cuda_zero_all,
    .transfer = cuda_transfer,
    .measure = cuda_measure,
    .find_owner = cuda_find_owner,
    .enable_pools_by_default = enable_pools_by_default,
    .enable_pool = enable_pool,
    .pool_is_enabled = pool_is_enabled,
    .describe_pool = describe_pool,
    .set_release_threshold = set_release_threshold,
    .can_access = cuda_can_access,
    .visit_access = cuda_visit_access,
};
