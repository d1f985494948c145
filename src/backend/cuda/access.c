// Access by one GPU to the plain memory, or to the pool, of another.
#include "backend/cuda/cuda.h"

enum { LOCATION_DEVICE = 1, READ_AND_WRITE = 3 };

bool cuda_can_access(weft_device *target, weft_device *peer) {
    if (!first_gpu()) return false;
    int can = target->info.ordinal == peer->info.ordinal;
    if (!can) driver.cuDeviceCanAccessPeer(&can, gpu_of(peer)->handle, gpu_of(target)->handle);
    return can;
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

weft_status cuda_visit_access(weft_access kind, weft_device *target, weft_device *peer, const bool *wanted,
                              bool *out_is_on) {
    return kind == WEFT_ACCESS_PEER ? visit_peer(gpu_of(target), gpu_of(peer), wanted, out_is_on)
                                    : visit_pool(gpu_of(target), gpu_of(peer), wanted, out_is_on);
}
