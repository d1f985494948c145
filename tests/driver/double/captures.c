// The double's stream captures, and the calls that they forbid.
#include "double.h"

static list open_captures;
static _Thread_local int thread_mode = CU_MODE_GLOBAL;

cu_result invalidate(capture *c, cu_result error) {
    c->is_invalid = true;
    return error;
}

void join_capture(capture *c, struct stream *s) {
    s->capture = c;
    list_add(&c->streams, s);
}

// ---- What is forbidden

cu_result check_unsafe_call(void) {
    cu_result result = SUCCESS;
    for (size_t i = 0; thread_mode != CU_MODE_RELAXED && i < open_captures.count; i++) {
        capture *c = open_captures.items[i];
        if (pthread_equal(c->thread, pthread_self())
                ? c->mode != CU_MODE_RELAXED
                : c->mode == CU_MODE_GLOBAL && thread_mode == CU_MODE_GLOBAL)
            result = invalidate(c, CAPTURE_UNSUPPORTED);
    }
    return result;
}

static capture *capture_in(const struct context *c, bool only_blocking) {
    for (size_t i = 0; open_captures.count && i < c->streams.count; i++) {
        const struct stream *s = c->streams.items[i];
        if (s->capture && !(only_blocking && s->flags & CU_STREAM_NON_BLOCKING)) return s->capture;
    }
    return NULL;
}

static capture *capture_behind_legacy(const struct stream *s) {
    return s == s->context->legacy ? capture_in(s->context, true) : NULL;
}

cu_result check_stream_use(const struct stream *s) {
    capture *c = capture_behind_legacy(s);
    if (c) return invalidate(c, CU_ERROR_CAPTURE_IMPLICIT);
    return s->capture && s->capture->is_invalid ? CAPTURE_INVALIDATED : SUCCESS;
}

cu_result check_context_wait(const struct context *c) {
    capture *open = capture_in(c, false);
    return open ? invalidate(open, CAPTURE_UNSUPPORTED) : check_unsafe_call();
}

cu_result cuThreadExchangeStreamCaptureMode(int *mode) {
    int earlier = thread_mode;
    thread_mode = *mode;
    *mode = earlier;
    return SUCCESS;
}

// ---- Beginning and ending

static cu_result begin(cu_handle handle, struct graph *into, int mode) {
    static uint64_t count;
    struct stream *s;
    TRY(find_stream(handle, &s));
    if (s == s->context->legacy) return CAPTURE_UNSUPPORTED;
    if (s->capture) return ILLEGAL_STATE;
    capture *c = new_object(OTHER, sizeof *c);
    *c = (capture){c->object, count++,       into ? into : new_object(GRAPH, sizeof *into), !into, false,
                   mode,      pthread_self()};
    list_add(&open_captures, c);
    join_capture(c, s);
    return SUCCESS;
}

cu_result cuStreamBeginCapture(cu_handle stream, int mode) {
    CALL();
    return begin(stream, NULL, mode);
}

cu_result cuStreamBeginCaptureToGraph(cu_handle stream, cu_handle graph, const cu_handle *after,
                                      const void *edges, size_t count, int mode) {
    CALL();
    if (edges) return NOT_SUPPORTED;
    TRY(begin(stream, live_object(graph, GRAPH), mode));
    list_extend(&((struct stream *)stream)->after, after, count);
    return SUCCESS;
}

static bool is_joined(const struct stream *origin) {
    const list *nodes = &origin->capture->graph->nodes;
    uint64_t mark = new_mark();
    for (size_t i = 0; i < origin->after.count; i++) walk(origin->after.items[i], mark, false);
    for (size_t i = 0; i < nodes->count; i++) {
        if (((task *)nodes->items[i])->mark != mark) return false;
    }
    return true;
}

cu_result cuStreamEndCapture(cu_handle stream, cu_handle *graph) {
    CALL();
    struct stream *s;
    *graph = NULL;
    TRY(find_stream(stream, &s));
    capture *c = s->capture;
    if (!c) return ILLEGAL_STATE;
    if (c->streams.items[0] != s) return invalidate(c, CAPTURE_UNMATCHED);
    if (c->mode != CU_MODE_RELAXED && !pthread_equal(c->thread, pthread_self()))
        return CU_ERROR_CAPTURE_WRONG_THREAD;
    cu_result result = c->is_invalid ? CAPTURE_INVALIDATED : is_joined(s) ? SUCCESS : CAPTURE_UNJOINED;
    for (size_t i = 0; i < c->streams.count; i++) {
        struct stream *member = c->streams.items[i];
        member->capture = NULL;
        list_clear(&member->after);
    }
    list_remove(&open_captures, c);
    end_object(c, OTHER);
    if (!result) *graph = c->graph;
    if (result && c->owns_graph) destroy_graph(c->graph);
    return result;
}

// ---- Asking

static cu_result read_state(cu_handle handle, struct stream **out_stream, int *out_state) {
    TRY(find_stream(handle, out_stream));
    const capture *c = (*out_stream)->capture;
    if (capture_behind_legacy(*out_stream)) return CU_ERROR_CAPTURE_IMPLICIT;
    *out_state = !c ? CU_CAPTURE_NONE : c->is_invalid ? CU_CAPTURE_INVALIDATED : CU_CAPTURE_ACTIVE;
    return SUCCESS;
}

cu_result cuStreamIsCapturing(cu_handle stream, int *state) {
    CALL();
    return read_state(stream, &(struct stream *){NULL}, state);
}

cu_result cuStreamGetCaptureInfo(cu_handle stream, int *state, uint64_t *id, cu_handle *graph,
                                 const cu_handle **after, size_t *count) {
    CALL();
    struct stream *s;
    TRY(read_state(stream, &s, state));
    if (*state != CU_CAPTURE_ACTIVE) return SUCCESS;
    if (id) *id = s->capture->id;
    if (graph) *graph = s->capture->graph;
    if (after) *after = s->after.items;
    if (count) *count = s->after.count;
    return SUCCESS;
}

cu_result cuStreamUpdateCaptureDependencies(cu_handle stream, cu_handle *after, size_t count,
                                            unsigned replaces) {
    CALL();
    struct stream *s;
    TRY(find_stream(stream, &s));
    if (!s->capture) return ILLEGAL_STATE;
    TRY(check_stream_use(s));
    for (size_t i = 0; i < count; i++) {
        if (!list_has(&s->capture->graph->nodes, after[i])) return INVALID_VALUE;
    }
    if (replaces) list_clear(&s->after);
    list_extend(&s->after, after, count);
    return SUCCESS;
}
