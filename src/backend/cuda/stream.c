// Streams, and which of them a free has to wait for.
//
// A free goes on the NULL stream, which comes after all blocking streams of its context. A stream that does
// not block, or that has used another GPU's memory, is *unordered*: a free has to wait for it by an event.
#include "backend/cuda/cuda.h"

typedef struct cuda_stream {
    weft_stream shared;
    retiree retiree;
    struct cuda_stream *next; // of all
    atomic_bool is_unordered;
    cu_handle work_ended; // an event behind Weft's latest work on a wrapped stream that is unordered
    weft_stream *owner;   // of a wrapped handle that Weft made itself
} cuda_stream;

static pthread_mutex_t streams_lock = PTHREAD_MUTEX_INITIALIZER;
static cuda_stream *all_streams;

static cuda_stream *own(weft_stream *stream) { return (cuda_stream *)stream; }

static int capture_state(cu_handle stream) {
    int state = CU_CAPTURE_NONE;
    return driver.cuStreamIsCapturing(stream, &state) ? CU_CAPTURE_NONE : state;
}

// ---- Streams that a free has to wait for

static bool note_use(weft_stream *stream, const weft_device *device) {
    bool is_unordered = !stream->info.is_blocking || stream->info.device != device;
    if (is_unordered && !own(stream)->is_unordered) own(stream)->is_unordered = true;
    return is_unordered;
}

// The owner may begin a capture unseen, and from then on nothing can be ordered after the stream itself.
static weft_status note_end(weft_stream *stream) {
    cuda_stream *s = own(stream);
    cu_handle handle = stream->info.handle;
    if (stream->info.is_owned || !handle || !s->is_unordered) return WEFT_OK;
    BORROW(gpu_of(stream->info.device));
    if (capture_state(handle)) return WEFT_OK;
    pthread_mutex_lock(&stream->event_lock);
    cu_result result = s->work_ended ? 0 : driver.cuEventCreate(&s->work_ended, CU_EVENT_UNTIMED);
    if (!result) result = driver.cuEventRecordWithFlags(s->work_ended, handle, 0);
    pthread_mutex_unlock(&stream->event_lock);
    return result ? driver_failure(result, "marking the end of a stream's work") : WEFT_OK;
}

// Has the freeing stream of `g` wait for a stream of `owner`.
static weft_status await_stream(gpu *g, const weft_device *owner, cu_handle stream) {
    BORROW(gpu_of(owner));
    order_handles(stream, g->freeing);
    return WEFT_OK;
}

void await_unordered_streams(gpu *g) {
    await_stream(g, &g->device, NULL);
    pthread_mutex_lock(&streams_lock);
    for (const cuda_stream *s = all_streams; s; s = s->next) {
        if (s->is_unordered) await_stream(g, s->shared.info.device, s->shared.info.handle);
    }
    pthread_mutex_unlock(&streams_lock);
}

bool any_stream_captures(const gpu *g) {
    bool captures = false;
    pthread_mutex_lock(&streams_lock);
    for (const cuda_stream *s = all_streams; s && !captures; s = s->next) {
        const weft_stream_info *info = &s->shared.info;
        captures = info->device == &g->device && !info->is_blocking && capture_state(info->handle);
    }
    pthread_mutex_unlock(&streams_lock);
    return captures;
}

// Other threads look at every stream of the list.
cu_handle stream_exchange_handle(weft_stream *stream, cu_handle handle) {
    pthread_mutex_lock(&streams_lock);
    cu_handle earlier = stream->info.handle;
    stream->info.handle = handle;
    pthread_mutex_unlock(&streams_lock);
    return earlier;
}

// ---- Releasing streams

// Frees that come later cannot find the stream any more, so the freeing streams wait for it now.
static void forget_stream(cuda_stream *s) {
    for (gpu *g = first_gpu(); g && s->is_unordered; g = g->next) {
        if (g->is_open) await_stream(g, s->shared.info.device, s->shared.info.handle);
    }
    pthread_mutex_lock(&streams_lock);
    cuda_stream **link = &all_streams;
    while (*link && *link != s) link = &(*link)->next;
    if (*link) *link = s->next;
    pthread_mutex_unlock(&streams_lock);
}

static bool finish_stream(retiree *r) {
    cuda_stream *s = OWNER_OF(r, cuda_stream, retiree);
    forget_stream(s);
    if (s->work_ended) driver.cuEventDestroy(s->work_ended);
    if (s->shared.info.is_owned) driver.cuStreamDestroy(s->shared.info.handle);
    return true;
}

static void dispose_stream(retiree *r) {
    cuda_stream *s = OWNER_OF(r, cuda_stream, retiree);
    stream_clear(&s->shared);
    weft_stream_release(s->owner);
    free(s);
}

static weft_status let_go(cuda_stream *s) {
    BORROW(gpu_of(s->shared.info.device));
    RELAX();
    if (capture_state(s->shared.info.handle)) {
        s->is_unordered = false;
        for (gpu *g = first_gpu(); g && s->work_ended; g = g->next) {
            if (g->is_open) driver.cuStreamWaitEvent(g->freeing, s->work_ended, 0);
        }
    }
    forget_stream(s);
    s->is_unordered = false;
    return WEFT_OK;
}

// The owner of a wrapped stream may destroy it as soon as this returns.
static void destroy(weft_stream *stream) {
    if (!stream->info.is_owned && stream->info.handle) let_go(own(stream));
    cuda_retire(&own(stream)->retiree);
}

// ---- Making streams

static weft_status adopt_stream(gpu *g, cu_handle handle, bool is_owned, weft_stream **out) {
    weft_stream_info info = {
        .device = &g->device, .handle = handle, .is_blocking = true, .is_owned = is_owned};
    if (handle && capture_state(handle)) {
        // Asking it for its flags would ruin its capture, but the NULL stream shows whether that blocks it.
        info.is_blocking = driver.cuStreamIsCapturing(NULL, &(int){0}) == CU_ERROR_CAPTURE_IMPLICIT;
    } else if (handle) {
        unsigned flags = 0;
        CU_TRY(cuStreamGetFlags, handle, &flags);
        CU_TRY(cuStreamGetPriority, handle, &info.priority);
        info.is_blocking = !(flags & CU_STREAM_NON_BLOCKING);
    }
    cuda_stream *s = malloc(sizeof *s);
    if (!s) return OUT_OF_MEMORY();
    pthread_mutex_lock(&streams_lock);
    *s = (cuda_stream){.shared = {.references = 1, .info = info, .event_lock = PTHREAD_MUTEX_INITIALIZER},
                       .retiree = {NULL, &g->device, finish_stream, dispose_stream},
                       .next = all_streams};
    all_streams = s;
    pthread_mutex_unlock(&streams_lock);
    *out = &s->shared;
    return WEFT_OK;
}

weft_status stream_make(gpu *g, const weft_stream_desc *desc, weft_stream **out) {
    cu_handle handle;
    CU_TRY(cuStreamCreateWithPriority, &handle, desc->non_blocking ? CU_STREAM_NON_BLOCKING : 0,
           desc->priority);
    weft_status status = adopt_stream(g, handle, true, out);
    if (status != WEFT_OK) driver.cuStreamDestroy(handle);
    return status;
}

static weft_status create(weft_device *device, const weft_stream_desc *desc, weft_stream **out) {
    BORROW(gpu_of(device));
    RELAX();
    return stream_make(gpu_of(device), desc, out);
}

// The stream that Weft made with this handle, if there is one that has not been released.
static weft_stream *retain_owner(cu_handle handle) {
    pthread_mutex_lock(&streams_lock);
    cuda_stream *s = all_streams;
    while (s && !(s->shared.info.is_owned && s->shared.info.handle == handle)) s = s->next;
    bool is_live = s && refcount_retain_if_live(&s->shared.references);
    pthread_mutex_unlock(&streams_lock);
    return is_live ? &s->shared : NULL;
}

static weft_status wrap(weft_device *device, void *handle, weft_stream **out) {
    gpu *g = gpu_of(device);
    BORROW(g);
    RELAX();
    if ((uintptr_t)handle == CU_STREAM_LEGACY) handle = NULL;
    cu_handle context = g->context;
    if (handle) CU_TRY(cuStreamGetCtx, handle, &context);
    if (context != g->context)
        return FAIL(WEFT_MISMATCH, "the stream does not belong to %s", device->info.alias);
    WEFT_TRY(adopt_stream(g, handle, false, out));
    own(*out)->owner = retain_owner(handle);
    return WEFT_OK;
}

// ---- Using streams

static bool is_capturing(weft_stream *stream) {
    VISIT(visit);
    return gpu_enter(gpu_of(stream->info.device), true, &visit) == WEFT_OK &&
           capture_state(stream->info.handle);
}

// Touching the NULL stream would ruin the capture of any blocking stream.
static weft_status refuse_capturing(const weft_stream *stream) {
    int state = CU_CAPTURE_NONE;
    if (driver.cuStreamIsCapturing(stream->info.handle, &state) != CU_ERROR_CAPTURE_IMPLICIT && !state)
        return WEFT_OK;
    return FAIL(WEFT_MISMATCH,
                "cannot wait for a stream of %s, or ask whether it is done, during its capture",
                stream->info.device->info.alias);
}

static weft_status synchronize(weft_stream *stream) {
    BORROW(gpu_of(stream->info.device));
    RELAX();
    WEFT_TRY(refuse_capturing(stream));
    CU_TRY(cuStreamSynchronize, stream->info.handle);
    return WEFT_OK;
}

static weft_status is_complete(weft_stream *stream, bool *out) {
    BORROW(gpu_of(stream->info.device));
    RELAX();
    WEFT_TRY(refuse_capturing(stream));
    return read_progress(driver.cuStreamQuery(stream->info.handle), "cuStreamQuery", out);
}

const stream_ops cuda_streams = {
    .create = create,
    .wrap = wrap,
    .destroy = destroy,
    .synchronize = synchronize,
    .is_complete = is_complete,
    .is_capturing = is_capturing,
    .note_use = note_use,
    .note_end = note_end,
    .follow_blocking_streams = cuda_follow_blocking_streams,
    .order_with_foreign = cuda_order_with_foreign,
    .make_event = cuda_make_event,
    .destroy_event = cuda_destroy_event,
    .synchronize_event = cuda_synchronize_event,
    .event_is_complete = cuda_event_is_complete,
    .elapsed = cuda_elapsed,
    .record = cuda_record,
    .wait = cuda_wait,
};
