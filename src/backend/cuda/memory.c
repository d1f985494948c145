// The driver's allocators, its pools, and access between GPUs.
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

// ---- Access

enum { LOCATION_DEVICE = 1, READ_AND_WRITE = 3 };

bool weft_access_is_supported(weft_access kind, weft_device *target, weft_device *peer) {
    if (!target || !peer || !target->info.is_cuda || !peer->info.is_cuda || !first_gpu()) return false;
    int can = target->info.ordinal == peer->info.ordinal;
    if (!can) driver.cuDeviceCanAccessPeer(&can, gpu_of(peer)->handle, gpu_of(target)->handle);
    return can && (kind == WEFT_ACCESS_PEER || target->info.has_pool);
}

// No call says whether peer access is on, so a query turns it on and back.
static weft_status visit_peer(gpu *target, gpu *peer, const bool *wanted, bool *out_was_on) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    void *context;
    WEFT_TRY(weft_device_context(&target->device, &context));
    BORROW(peer);
    RELAX();
    pthread_mutex_lock(&lock);
    cu_result result = !wanted || *wanted ? driver.cuCtxEnablePeerAccess(context, 0)
                                          : driver.cuCtxDisablePeerAccess(context);
    if (!wanted && !result) driver.cuCtxDisablePeerAccess(context);
    pthread_mutex_unlock(&lock);
    *out_was_on = result == CU_ERROR_PEER_ACCESS_ENABLED;
    return !result || *out_was_on || result == CU_ERROR_PEER_ACCESS_NOT_ENABLED
               ? WEFT_OK
               : driver_failure(result, "switching peer access");
}

static weft_status visit_pool(gpu *target, const gpu *peer, const bool *wanted, bool *out_is_on) {
    cu_handle pool;
    cu_pool_access access = {{LOCATION_DEVICE, peer->handle}, wanted && *wanted ? READ_AND_WRITE : 0};
    BORROW(target);
    RELAX();
    CU_TRY(cuDeviceGetMemPool, &pool, target->handle);
    if (wanted) CU_TRY(cuMemPoolSetAccess, pool, &access, 1);
    if (!wanted) CU_TRY(cuMemPoolGetAccess, &access.flags, pool, &access.location);
    *out_is_on = access.flags == READ_AND_WRITE;
    return WEFT_OK;
}

// Sets the access if `wanted` is given, and else reads it.
static weft_status visit_access(weft_access kind, weft_device *target, weft_device *peer, const bool *wanted,
                                bool *out) {
    REQUIRE(target);
    REQUIRE(peer);
    *out = weft_access_is_supported(kind, target, peer);
    if (!*out && wanted && *wanted)
        return FAIL(WEFT_MISMATCH, "%s cannot be given access to the %s of %s", peer->info.alias,
                    kind == WEFT_ACCESS_PEER ? "memory" : "memory pool", target->info.alias);
    if (!*out || target->info.ordinal == peer->info.ordinal) return WEFT_OK;
    return kind == WEFT_ACCESS_PEER ? visit_peer(gpu_of(target), gpu_of(peer), wanted, out)
                                    : visit_pool(gpu_of(target), gpu_of(peer), wanted, out);
}

weft_status weft_access_is_enabled(weft_access kind, weft_device *target, weft_device *peer, bool *out) {
    REQUIRE(out);
    return visit_access(kind, target, peer, NULL, out);
}

weft_status weft_access_set_enabled(weft_access kind, weft_device *target, weft_device *peer, bool enabled) {
    return visit_access(kind, target, peer, &enabled, &(bool){false});
}
