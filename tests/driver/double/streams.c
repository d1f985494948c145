// The double's streams and events.
#include "double.h"

#include <time.h>

// ---- Streams

struct stream *new_stream(struct context *c, unsigned flags, int priority) {
    struct stream *s = new_object(STREAM, sizeof *s);
    *s = (struct stream){s->object, c, flags, priority};
    list_add(&c->streams, s);
    return s;
}

// The stream of each thread, handle 2, is the legacy one here.
cu_result find_stream(cu_handle handle, struct stream **out) {
    bool is_legacy = (uintptr_t)handle <= 2;
    if (is_legacy && !current) return INVALID_CONTEXT;
    *out = is_legacy ? current->legacy : live_object(handle, STREAM);
    return double_controls.sticky_error;
}

#define CALL_ON(handle, s)                                                                                   \
    CALL();                                                                                                  \
    struct stream *s;                                                                                        \
    TRY(find_stream(handle, &s))

cu_result cuStreamCreateWithPriority(cu_handle *stream, unsigned flags, int priority) {
    enum { MOST_URGENT = -5 };
    CALL_IN_CONTEXT();
    if (flags > CU_STREAM_NON_BLOCKING) return INVALID_VALUE;
    *stream = new_stream(current, flags, (int)max_i64(min_i64(priority, 0), MOST_URGENT));
    return SUCCESS;
}

cu_result cuStreamDestroy(cu_handle stream) {
    CALL_ON(stream, s);
    if (s->capture || s == s->context->legacy) misuse("the stream is capturing, or the legacy one");
    end_object(s, STREAM);
    return SUCCESS;
}

cu_result cuStreamGetCtx(cu_handle stream, cu_handle *context) {
    CALL_ON(stream, s);
    *context = s->context;
    return SUCCESS;
}

cu_result cuStreamGetFlags(cu_handle stream, unsigned *flags) {
    CALL_ON(stream, s);
    if (s->capture) return invalidate(s->capture, CAPTURE_UNSUPPORTED);
    *flags = s->flags;
    return SUCCESS;
}

cu_result cuStreamGetPriority(cu_handle stream, int *priority) {
    CALL_ON(stream, s);
    *priority = s->priority;
    return SUCCESS;
}

static cu_result check_stream_wait(const struct stream *s) {
    TRY(check_stream_use(s));
    return s->capture ? invalidate(s->capture, CAPTURE_UNSUPPORTED) : check_unsafe_call();
}

cu_result cuStreamQuery(cu_handle stream) {
    CALL_ON(stream, s);
    TRY(check_stream_wait(s));
    return poll_task(s->last);
}

cu_result cuStreamSynchronize(cu_handle stream) {
    CALL_ON(stream, s);
    TRY(check_stream_wait(s));
    if (s == s->context->legacy) TRY(submit(s, (task){0}));
    wait_for(s->last);
    return SUCCESS;
}

// ---- Events

cu_result cuEventCreate(cu_handle *event, unsigned flags) {
    CALL_IN_CONTEXT();
    if (flags & CU_EVENT_INTERPROCESS && !(flags & CU_EVENT_UNTIMED)) return INVALID_VALUE;
    struct event *e = *event = new_object(EVENT, sizeof *e);
    *e = (struct event){e->object, current, flags};
    return SUCCESS;
}

cu_result cuEventDestroy(cu_handle event) {
    CALL();
    end_object(event, EVENT);
    return SUCCESS;
}

static void note_time(const task *t) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    ((struct event *)t->subject)->milliseconds = 1e3 * (double)now.tv_sec + 1e-6 * (double)now.tv_nsec;
}

cu_result cuEventRecordWithFlags(cu_handle event, cu_handle stream, unsigned flags) {
    CALL_ON(stream, s);
    struct event *e = live_object(event, EVENT);
    if (e->context != s->context) return INVALID_HANDLE;
    if (flags && !s->capture) return ILLEGAL_STATE;
    TRY(check_stream_use(s));
    if (flags || !s->capture) TRY(submit(s, (task){.kind = TASK_RECORD, note_time, e}));
    if (flags) return SUCCESS;
    e->last = s->capture ? NULL : s->last;
    e->capture = s->capture;
    list_clear(&e->after);
    list_extend(&e->after, s->after.items, s->after.count);
    return SUCCESS;
}

static cu_result wait_in_capture(struct stream *s, const struct event *e) {
    if (e->capture->object.is_dead) return INVALID_VALUE;
    if (e->capture->is_invalid) return CAPTURE_INVALIDATED;
    if (s == s->context->legacy) return invalidate(e->capture, CU_ERROR_CAPTURE_IMPLICIT);
    if (s->capture && s->capture != e->capture)
        return invalidate(s->capture, invalidate(e->capture, CAPTURE_MERGE));
    if (!s->capture) join_capture(e->capture, s);
    list_extend(&s->after, e->after.items, e->after.count);
    return SUCCESS;
}

cu_result cuStreamWaitEvent(cu_handle stream, cu_handle event, unsigned flags) {
    CALL_ON(stream, s);
    struct event *e = live_object(event, EVENT);
    TRY(check_stream_use(s));
    if (flags) return s->capture ? submit(s, (task){.kind = TASK_WAIT, .subject = e}) : ILLEGAL_STATE;
    if (e->capture) return wait_in_capture(s, e);
    if (!e->last) return SUCCESS;
    if (s->capture) return invalidate(s->capture, CAPTURE_ISOLATION);
    TRY(submit(s, (task){0}));
    list_add(&s->last->after, e->last);
    return SUCCESS;
}

static cu_result check_event_wait(cu_handle handle) {
    const struct event *e = live_object(handle, EVENT);
    TRY(double_controls.sticky_error);
    if (!e->capture) return check_unsafe_call();
    return e->capture->object.is_dead ? INVALID_VALUE : invalidate(e->capture, CAPTURED_EVENT);
}

cu_result cuEventQuery(cu_handle event) {
    CALL();
    TRY(check_event_wait(event));
    return poll_task(((struct event *)event)->last);
}

cu_result cuEventSynchronize(cu_handle event) {
    CALL();
    TRY(check_event_wait(event));
    wait_for(((struct event *)event)->last);
    return SUCCESS;
}

cu_result cuEventElapsedTime(float *milliseconds, cu_handle start, cu_handle end) {
    CALL();
    TRY(check_event_wait(start));
    TRY(check_event_wait(end));
    const struct event *from = start, *to = end;
    if (!from->last || !to->last || (from->flags | to->flags) & CU_EVENT_UNTIMED) return INVALID_HANDLE;
    TRY(poll_task(from->last));
    TRY(poll_task(to->last));
    *milliseconds = (float)(to->milliseconds - from->milliseconds);
    return SUCCESS;
}
