// The driver's allocators and its pools.
#include "backend/cuda/cuda.h"

// ---- Allocating

// In a capture, an allocation on the capturing stream would become part of the graph.
static weft_status allocate(gpu *g, weft_stream *stream, bool is_capturing, weft_memory_kind kind,
                            size_t size_bytes, void **out) {
    enum { PORTABLE = 1, ATTACH_GLOBAL = 1 };
    VISIT(visit);
    WEFT_TRY(gpu_enter(g, kind == WEFT_MEMORY_PINNED, &visit));
    RELAX();
    if (kind == WEFT_MEMORY_PINNED) CU_TRY(cuMemHostAlloc, out, size_bytes, PORTABLE);
    if (kind == WEFT_MEMORY_DEVICE) CU_TRY(cuMemAlloc, out, size_bytes);
    if (kind == WEFT_MEMORY_MANAGED) CU_TRY(cuMemAllocManaged, out, size_bytes, ATTACH_GLOBAL);
    if (kind != WEFT_MEMORY_POOLED) return WEFT_OK;
    CU_TRY(cuMemAllocAsync, out, size_bytes, is_capturing ? g->allocating : stream->info.handle);
    if (is_capturing) driver.cuStreamSynchronize(g->allocating);
    return WEFT_OK;
}

weft_status cuda_allocate(weft_device *device, weft_stream *stream, bool is_capturing, weft_memory_kind kind,
                          size_t size_bytes, void **out) {
    weft_device *chosen = device;
    if (!device->info.is_cuda) WEFT_TRY(cuda_find("cuda", &chosen));
    retire_drain();
    weft_status status = allocate(gpu_of(chosen), stream, is_capturing, kind, size_bytes, out);
    return status == WEFT_OK ? status
                             : FAIL(status, "cannot allocate %zu bytes on %s: %s", size_bytes,
                                    device->info.alias, weft_last_error());
}

weft_status cuda_allocate_zeros(weft_device *device, size_t size_bytes, void **out) {
    WEFT_TRY(cuda_allocate(device, NULL, false, WEFT_MEMORY_DEVICE, size_bytes, out));
    gpu *g = gpu_of(device);
    BORROW(g);
    RELAX();
    CU_TRY(cuMemsetD8Async, *out, 0, size_bytes, g->allocating);
    CU_TRY(cuStreamSynchronize, g->allocating);
    return WEFT_OK;
}

// ---- Freeing

// The stream that comes after all uses. The NULL stream comes after all blocking streams of its context.
static cu_handle stream_after_uses(gpu *g, bool is_astray) {
    if (is_astray) await_stray_streams(g);
    return is_astray ? g->freeing : NULL;
}

// Waiting for the context instead would ruin a capture on a stream that Weft does not know.
static weft_status await_uses(gpu *g, bool is_astray) {
    BORROW(g);
    driver.cuStreamSynchronize(stream_after_uses(g, is_astray));
    return WEFT_OK;
}

void cuda_await_uses(weft_device *device, bool is_astray) {
    for (gpu *g = first_gpu(); g; g = g->next) {
        if (device->info.is_cuda ? device == &g->device : g->is_open)
            await_uses(g, is_astray || !device->info.is_cuda);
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

void cuda_free(weft_device *device, weft_memory_kind kind, void *data, bool is_astray) {
    if (kind == WEFT_MEMORY_POOLED) {
        driver.cuMemFreeAsync(data, stream_after_uses(gpu_of(device), is_astray));
        return;
    }
    cuda_await_uses(device, is_astray);
    if (kind == WEFT_MEMORY_PINNED)
        free_pinned(data);
    else
        driver.cuMemFree(data);
}

// ---- Pools

enum { RELEASE_THRESHOLD = 4, USED_BYTES = 7, MOST_USED_BYTES = 8 };

static weft_status require_pool(const weft_device *device) {
    REQUIRE(device);
    return device->info.has_pool ? WEFT_OK : FAIL(WEFT_MISMATCH, "%s has no memory pool", device->info.alias);
}

weft_status weft_pool_set_enabled(weft_device *device, bool enabled) {
    REQUIRE(device);
    if (enabled) WEFT_TRY(require_pool(device));
    if (device->info.is_cuda) gpu_of(device)->pool_choice = enabled ? 1 : -1;
    return WEFT_OK;
}

weft_status weft_pool_describe(weft_device *device, weft_pool_info *out) {
    REQUIRE(out);
    WEFT_TRY(require_pool(device));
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

weft_status weft_pool_set_release_threshold(weft_device *device, uint64_t size_bytes) {
    WEFT_TRY(require_pool(device));
    cu_handle pool;
    BORROW(gpu_of(device));
    RELAX();
    CU_TRY(cuDeviceGetMemPool, &pool, gpu_of(device)->handle);
    CU_TRY(cuMemPoolSetAttribute, pool, RELEASE_THRESHOLD, &size_bytes);
    return WEFT_OK;
}
