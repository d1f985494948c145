// Events, and the order that they put streams in.
#include "backend/cuda/cuda.h"

static bool finish_event(retiree *r) {
    const weft_event *event = OWNER_OF(r, weft_event, retiree);
    if (event->info.is_owned) driver.cuEventDestroy(event->info.handle);
    return true;
}

static void dispose_event(retiree *r) { free(OWNER_OF(r, weft_event, retiree)); }

static weft_status make_event(const weft_event_desc *desc, cu_handle handle, weft_event **out) {
    REQUIRE(desc);
    gpu *g;
    WEFT_TRY(require_gpu(desc->device, "events", &g));
    if (desc->timed && desc->interprocess)
        return FAIL(WEFT_INVALID_ARGUMENT, "an event that processes share cannot be timed");
    BORROW(g);
    RELAX();
    weft_event *event = malloc(sizeof *event);
    if (!event) return OUT_OF_MEMORY();
    *event = (weft_event){1,
                          {&g->device, handle, desc->timed, desc->interprocess, !handle},
                          {NULL, &g->device, finish_event, dispose_event}};
    unsigned flags = (desc->timed ? 0 : CU_EVENT_UNTIMED) | (desc->interprocess ? CU_EVENT_INTERPROCESS : 0);
    cu_result result = handle ? 0 : driver.cuEventCreate(&event->info.handle, flags);
    if (result) free(event);
    if (result) return driver_failure(result, "cuEventCreate");
    *out = event;
    return WEFT_OK;
}

weft_status weft_event_create(const weft_event_desc *desc, weft_event **out) {
    REQUIRE(out);
    *out = NULL;
    return make_event(desc, NULL, out);
}

weft_status weft_event_wrap(const weft_event_desc *desc, void *handle, weft_event **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(handle);
    return make_event(desc, handle, out);
}

weft_event *weft_event_retain(weft_event *event) {
    if (event) refcount_retain(&event->references);
    return event;
}

void weft_event_release(weft_event *event) {
    if (event && refcount_release(&event->references)) retire(&event->retiree);
}

const weft_event_info *weft_event_describe(const weft_event *event) { return event ? &event->info : NULL; }

weft_status weft_event_synchronize(weft_event *event) {
    REQUIRE(event);
    BORROW(gpu_of(event->info.device));
    RELAX();
    CU_TRY(cuEventSynchronize, event->info.handle);
    return WEFT_OK;
}

weft_status weft_event_is_complete(weft_event *event, bool *out) {
    REQUIRE(event);
    REQUIRE(out);
    BORROW(gpu_of(event->info.device));
    RELAX();
    return read_progress(driver.cuEventQuery(event->info.handle), "cuEventQuery", out);
}

weft_status weft_event_elapsed(weft_event *start, weft_event *end, float *out_milliseconds) {
    REQUIRE(start);
    REQUIRE(end);
    REQUIRE(out_milliseconds);
    if (!start->info.is_timed || !end->info.is_timed)
        return FAIL(WEFT_MISMATCH, "expected two events that were made with timing");
    BORROW(gpu_of(start->info.device));
    RELAX();
    CU_TRY(cuEventElapsedTime, out_milliseconds, start->info.handle, end->info.handle);
    return WEFT_OK;
}

// ---- Ordering

cu_result order_handles(cu_handle earlier, cu_handle later) {
    cu_handle event;
    cu_result result = driver.cuEventCreate(&event, CU_EVENT_UNTIMED);
    if (result) return result;
    result = driver.cuEventRecordWithFlags(event, earlier, 0);
    if (!result) result = driver.cuStreamWaitEvent(later, event, 0);
    driver.cuEventDestroy(event);
    return result;
}

static void release_event(void *event) { weft_event_release(event); }

// The flags of a record or a wait. A graph that uses the real event keeps it.
static weft_status ordering_flags(weft_stream *stream, weft_event *event, bool external, unsigned *out) {
    static const kept_kind kept_event = {release_event};
    capture_scope scope;
    WEFT_TRY(cuda_capture_scope(stream, &scope));
    *out = external && scope.keeper ? CU_EVENT_EXTERNAL : 0;
    if (*out && scope.is_body)
        return FAIL(WEFT_MISMATCH, "the body of a conditional cannot use an external or timed event");
    return *out ? keeper_add(scope.keeper, &kept_event, event) : WEFT_OK;
}

weft_status weft_stream_record(weft_stream *stream, weft_event *event, bool external) {
    REQUIRE(stream);
    REQUIRE(event);
    if (event->info.device != stream->info.device)
        return FAIL(WEFT_MISMATCH, "cannot record an event of %s on a stream of %s",
                    event->info.device->info.alias, stream->info.device->info.alias);
    unsigned flags;
    BORROW(gpu_of(stream->info.device));
    WEFT_TRY(ordering_flags(stream, event, external || event->info.is_timed, &flags));
    CU_TRY(cuEventRecordWithFlags, event->info.handle, stream->info.handle, flags);
    cuda_piece_note_fork(stream);
    return WEFT_OK;
}

weft_status weft_stream_wait_event(weft_stream *stream, weft_event *event, bool external) {
    REQUIRE(stream);
    REQUIRE(event);
    unsigned flags;
    BORROW(gpu_of(stream->info.device));
    WEFT_TRY(ordering_flags(stream, event, external, &flags));
    CU_TRY(cuStreamWaitEvent, stream->info.handle, event->info.handle, flags);
    return WEFT_OK;
}

weft_status weft_stream_wait_stream(weft_stream *stream, weft_stream *other, weft_event *event,
                                    bool external) {
    REQUIRE(stream);
    REQUIRE(other);
    if (event) {
        WEFT_TRY(weft_stream_record(other, event, external));
        return weft_stream_wait_event(stream, event, external);
    }
    if (stream->info.device == other->info.device && stream->info.handle == other->info.handle)
        return WEFT_OK;
    pthread_mutex_lock(&other->event_lock);
    weft_status status =
        other->event ? WEFT_OK : weft_event_create(&(weft_event_desc){other->info.device}, &other->event);
    if (status == WEFT_OK) status = weft_stream_wait_stream(stream, other, other->event, external);
    pthread_mutex_unlock(&other->event_lock);
    return status;
}
