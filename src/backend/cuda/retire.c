// The queue of what has been released, and waiting for devices.
//
// Freeing uses the NULL stream, which would ruin a capture. So it is put off while Weft has a capture open,
// or another library has one on the device.
#include "backend/cuda/cuda.h"

static _Atomic(retiree *) queue;
static pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER; // shared by those who must not meet a capture
static atomic_int holds;

weft_status retire_hold(weft_status (*begin)(weft_stream *, weft_capture_mode), weft_stream *stream,
                        weft_capture_mode mode) {
    pthread_rwlock_wrlock(&gate);
    weft_status status = begin(stream, mode);
    if (status == WEFT_OK) holds++;
    pthread_rwlock_unlock(&gate);
    return status;
}

void retire_resume(void) {
    holds--;
    retire_drain();
}

void retire_later(retiree *r) {
    r->next = queue;
    while (!atomic_compare_exchange_weak(&queue, &r->next, r)) continue;
}

void cuda_retire(retiree *r) {
    retire_later(r);
    retire_drain();
}

// The NULL stream cannot be asked about while a blocking stream captures.
static bool is_capturing_here(const gpu *g) {
    return driver.cuStreamIsCapturing(NULL, &(int){0}) == CU_ERROR_CAPTURE_IMPLICIT || any_stream_captures(g);
}

bool cuda_is_capturing(weft_device *device) {
    VISIT(visit);
    gpu *g = gpu_of(device);
    return first_gpu() && g->is_open && gpu_enter(g, true, &visit) == WEFT_OK && is_capturing_here(g);
}

// Work on one GPU may use the memory of another, so all have to be quiet.
static bool is_quiet(void) {
    for (gpu *g = first_gpu(); g && !holds; g = g->next) {
        if (cuda_is_capturing(&g->device)) return false;
    }
    return !holds;
}

// After an error that ends the context, there is nothing left to tell the driver.
static bool finish(retiree *r) {
    VISIT(visit);
    bool is_of_gpu = r->device && !device_is_host(r->device);
    if (!r->finish || (is_of_gpu && gpu_enter(gpu_of(r->device), true, &visit) != WEFT_OK)) return true;
    RELAX();
    return r->finish(r);
}

static void dispose(retiree *r) {
    VISIT(visit);
    if (weft_device_has_context(r->device)) gpu_enter(gpu_of(r->device), true, &visit);
    r->dispose(r);
}

void retire_drain(void) {
    if (!queue || holds || !first_gpu()) return;
    retiree *finished = NULL;
    pthread_rwlock_rdlock(&gate);
    for (retiree *r = is_quiet() ? atomic_exchange(&queue, NULL) : NULL, *next; r; r = next) {
        next = r->next;
        if (finish(r)) {
            r->next = finished;
            finished = r;
        } else {
            retire_later(r);
        }
    }
    pthread_rwlock_unlock(&gate);
    for (retiree *next; finished; finished = next) {
        next = finished->next;
        dispose(finished);
    }
}

// ---- Waiting

bool cuda_try_await_uses(weft_device *device) {
    pthread_rwlock_rdlock(&gate);
    bool may_wait = is_quiet();
    if (may_wait) {
        RELAX();
        cuda_await_uses(device, true);
    }
    pthread_rwlock_unlock(&gate);
    return may_wait;
}

static weft_status wait_for(gpu *g) {
    BORROW(g);
    RELAX();
    if (is_capturing_here(g))
        return FAIL(WEFT_MISMATCH, "cannot synchronize %s while it is capturing a graph",
                    g->device.info.alias);
    CU_TRY(cuCtxSynchronize);
    return WEFT_OK;
}

static weft_status wait_for_each(const weft_device *device) {
    weft_status status = WEFT_OK;
    pthread_rwlock_rdlock(&gate);
    for (gpu *g = first_gpu(); g && status == WEFT_OK; g = g->next) {
        if (g->is_open && (!device || device == &g->device)) status = wait_for(g);
    }
    pthread_rwlock_unlock(&gate);
    return status;
}

static weft_status follow_null_stream(gpu *g, cu_handle stream) {
    BORROW(g);
    RELAX();
    if (driver.cuStreamIsCapturing(NULL, &(int){0}) == CU_ERROR_CAPTURE_IMPLICIT) return WEFT_OK;
    cu_result result = order_handles(NULL, stream);
    return result ? driver_failure(result, "waiting for the NULL stream") : WEFT_OK;
}

weft_status cuda_follow_blocking_streams(weft_stream *stream) {
    pthread_rwlock_rdlock(&gate);
    weft_status status = follow_null_stream(gpu_of(stream->info.device), stream->info.handle);
    pthread_rwlock_unlock(&gate);
    return status;
}

// A graph lets go of its arrays only once it has run, and their frees are work again.
weft_status cuda_synchronize(weft_device *device) {
    enum { MOST_ROUNDS = 8 };
    if (!first_gpu()) return WEFT_OK;
    WEFT_TRY(wait_for_each(device));
    for (int round = 0; queue && !holds && round < MOST_ROUNDS; round++) {
        retire_drain();
        WEFT_TRY(wait_for_each(device));
    }
    return WEFT_OK;
}
