// Streams, and which of them a free has to wait for.
#include "backend/cuda/cuda.h"

// Guards the list, and each device's current stream.
static pthread_mutex_t streams_lock = PTHREAD_MUTEX_INITIALIZER;
static weft_stream *all_streams;

static int capture_state(cu_handle stream) {
    int state = CU_CAPTURE_NONE;
    return driver.cuStreamIsCapturing(stream, &state) ? CU_CAPTURE_NONE : state;
}

// ---- Streams that a free has to wait for

bool stream_note_use(weft_stream *stream, const weft_device *device) {
    bool strays = !stream->info.is_blocking || stream->info.device != device;
    if (strays && !stream->has_strayed) stream->has_strayed = true;
    return strays;
}

// The owner may begin a capture unseen, and from then on nothing can be ordered after the stream itself.
weft_status stream_note_end(weft_stream *stream) {
    cu_handle handle = stream->info.handle;
    if (stream->info.is_owned || !handle || !stream->has_strayed) return WEFT_OK;
    BORROW(gpu_of(stream->info.device));
    if (capture_state(handle)) return WEFT_OK;
    pthread_mutex_lock(&stream->event_lock);
    cu_result result = stream->work_ended ? 0 : driver.cuEventCreate(&stream->work_ended, CU_EVENT_UNTIMED);
    if (!result) result = driver.cuEventRecordWithFlags(stream->work_ended, handle, 0);
    pthread_mutex_unlock(&stream->event_lock);
    return result ? driver_failure(result, "marking the end of a stream's work") : WEFT_OK;
}

// Has the freeing stream of `g` wait for a stream of `owner`.
static weft_status await_stream(gpu *g, gpu *owner, cu_handle stream) {
    BORROW(owner);
    order_handles(stream, g->freeing);
    return WEFT_OK;
}

void await_stray_streams(gpu *g) {
    await_stream(g, g, NULL);
    pthread_mutex_lock(&streams_lock);
    for (const weft_stream *s = all_streams; s; s = s->next) {
        if (s->has_strayed) await_stream(g, gpu_of(s->info.device), s->info.handle);
    }
    pthread_mutex_unlock(&streams_lock);
}

bool any_stream_captures(const gpu *g) {
    bool captures = false;
    pthread_mutex_lock(&streams_lock);
    for (const weft_stream *s = all_streams; s && !captures; s = s->next)
        captures = s->info.device == &g->device && !s->info.is_blocking && capture_state(s->info.handle);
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

// ---- Making and releasing streams

// Frees that come later cannot find the stream any more, so the freeing streams wait for it now.
static void forget_stream(weft_stream *stream) {
    for (gpu *g = first_gpu(); g && stream->has_strayed; g = g->next) {
        if (g->is_open) await_stream(g, gpu_of(stream->info.device), stream->info.handle);
    }
    pthread_mutex_lock(&streams_lock);
    weft_stream **link = &all_streams;
    while (*link && *link != stream) link = &(*link)->next;
    if (*link) *link = stream->next;
    pthread_mutex_unlock(&streams_lock);
}

static bool finish_stream(retiree *r) {
    weft_stream *stream = OWNER_OF(r, weft_stream, retiree);
    forget_stream(stream);
    if (stream->work_ended) driver.cuEventDestroy(stream->work_ended);
    if (stream->info.is_owned) driver.cuStreamDestroy(stream->info.handle);
    return true;
}

static void dispose_stream(retiree *r) {
    weft_stream *stream = OWNER_OF(r, weft_stream, retiree);
    weft_event_release(stream->event);
    weft_stream_release(stream->owner);
    pthread_mutex_destroy(&stream->event_lock);
    free(stream);
}

static weft_status adopt_stream(gpu *g, cu_handle handle, bool is_owned, weft_stream **out) {
    unsigned flags = 0;
    int priority = 0;
    // Asking a stream for its flags would ruin its capture, but the NULL stream tells whether that blocks it.
    if (handle && capture_state(handle)) {
        flags = driver.cuStreamIsCapturing(NULL, &(int){0}) == CU_ERROR_CAPTURE_IMPLICIT
                    ? 0
                    : CU_STREAM_NON_BLOCKING;
    } else if (handle) {
        CU_TRY(cuStreamGetFlags, handle, &flags);
        CU_TRY(cuStreamGetPriority, handle, &priority);
    }
    weft_stream *stream = malloc(sizeof *stream);
    if (!stream) return OUT_OF_MEMORY();
    pthread_mutex_lock(&streams_lock);
    *stream = (weft_stream){1,
                            {&g->device, handle, priority, !(flags & CU_STREAM_NON_BLOCKING), is_owned},
                            {NULL, &g->device, finish_stream, dispose_stream},
                            all_streams,
                            .event_lock = PTHREAD_MUTEX_INITIALIZER};
    *out = all_streams = stream;
    pthread_mutex_unlock(&streams_lock);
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

weft_status weft_stream_create(const weft_stream_desc *desc, weft_stream **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(desc);
    gpu *g;
    WEFT_TRY(require_gpu(desc->device, "streams", &g));
    BORROW(g);
    RELAX();
    return stream_make(g, desc, out);
}

// The stream that Weft made with this handle, if there is one that has not been released.
static weft_stream *retain_owner(cu_handle handle) {
    pthread_mutex_lock(&streams_lock);
    weft_stream *s = all_streams;
    while (s && !(s->info.is_owned && s->info.handle == handle)) s = s->next;
    bool is_live = s && refcount_retain_if_live(&s->references);
    pthread_mutex_unlock(&streams_lock);
    return is_live ? s : NULL;
}

weft_status weft_stream_wrap(weft_device *device, void *handle, weft_stream **out) {
    REQUIRE(out);
    *out = NULL;
    gpu *g;
    WEFT_TRY(require_gpu(device, "streams", &g));
    BORROW(g);
    RELAX();
    if ((uintptr_t)handle == CU_STREAM_LEGACY) handle = NULL;
    cu_handle context = g->context;
    if (handle) CU_TRY(cuStreamGetCtx, handle, &context);
    if (context != g->context)
        return FAIL(WEFT_MISMATCH, "the stream does not belong to %s", g->device.info.alias);
    WEFT_TRY(adopt_stream(g, handle, false, out));
    (*out)->owner = retain_owner(handle);
    return WEFT_OK;
}

weft_stream *weft_stream_retain(weft_stream *stream) {
    if (stream) refcount_retain(&stream->references);
    return stream;
}

static weft_status let_go(weft_stream *stream) {
    BORROW(gpu_of(stream->info.device));
    RELAX();
    if (capture_state(stream->info.handle)) {
        stream->has_strayed = false;
        for (gpu *g = first_gpu(); g && stream->work_ended; g = g->next) {
            if (g->is_open) driver.cuStreamWaitEvent(g->freeing, stream->work_ended, 0);
        }
    }
    forget_stream(stream);
    stream->has_strayed = false;
    return WEFT_OK;
}

// The owner of a wrapped stream may destroy it as soon as this returns.
void weft_stream_release(weft_stream *stream) {
    if (!stream || !refcount_release(&stream->references)) return;
    if (!stream->info.is_owned && stream->info.handle) let_go(stream);
    retire(&stream->retiree);
}

const weft_stream_info *weft_stream_describe(const weft_stream *stream) {
    return stream ? &stream->info : NULL;
}

// ---- Using streams

weft_status weft_device_stream(weft_device *device, weft_stream **out) {
    REQUIRE(out);
    *out = NULL;
    gpu *g;
    WEFT_TRY(require_gpu(device, "streams", &g));
    pthread_mutex_lock(&streams_lock);
    *out = weft_stream_retain(g->stream);
    pthread_mutex_unlock(&streams_lock);
    return WEFT_OK;
}

weft_status weft_device_set_stream(weft_device *device, weft_stream *stream, bool order) {
    gpu *g;
    weft_stream *old;
    WEFT_TRY(require_gpu(device, "streams", &g));
    REQUIRE(stream);
    if (stream->info.device != &g->device)
        return FAIL(WEFT_MISMATCH, "expected a stream of %s, but found one of %s", g->device.info.alias,
                    stream->info.device->info.alias);
    WEFT_TRY(weft_device_stream(&g->device, &old));
    weft_status status = order ? weft_stream_wait_stream(stream, old, NULL, false) : WEFT_OK;
    weft_stream_release(old);
    WEFT_TRY(status);
    pthread_mutex_lock(&streams_lock);
    old = g->stream;
    g->stream = weft_stream_retain(stream);
    pthread_mutex_unlock(&streams_lock);
    weft_stream_release(old);
    return WEFT_OK;
}

bool weft_stream_is_capturing(weft_stream *stream) {
    VISIT(visit);
    return stream && gpu_enter(gpu_of(stream->info.device), true, &visit) == WEFT_OK &&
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

weft_status weft_stream_synchronize(weft_stream *stream) {
    REQUIRE(stream);
    BORROW(gpu_of(stream->info.device));
    RELAX();
    WEFT_TRY(refuse_capturing(stream));
    CU_TRY(cuStreamSynchronize, stream->info.handle);
    return WEFT_OK;
}

weft_status weft_stream_is_complete(weft_stream *stream, bool *out) {
    REQUIRE(stream);
    REQUIRE(out);
    BORROW(gpu_of(stream->info.device));
    RELAX();
    WEFT_TRY(refuse_capturing(stream));
    return read_progress(driver.cuStreamQuery(stream->info.handle), "cuStreamQuery", out);
}
