// Stream captures and the graphs that they give.
//
// A graph of Weft's own lets go of its keeper once an event says that its last launch has ended. For another
// library's graph, a user object says when it has died.
#include "backend/cuda/condition_arguments.h"
#include "backend/cuda/cuda.h"

// A capture or a body that is open, or another library's graph.
typedef struct capture {
    retiree retiree;
    struct capture *next;
    capture_scope scope;
    struct capture *root;
    weft_stream *origin;     // from weft_capture_begin to the end
    cu_handle origin_handle; // a body changes the one in `origin`
    bool is_foreign;
    bool is_piece, has_forks;
    char *failure;     // why a body could not be captured
    cuda_graph *graph; // room for its graph, so that it can always end
} capture;

struct cuda_graph {
    retiree retiree;
    cu_handle graph, executable; // a piece gets the second when it is first launched
    bool is_empty;
    keeper *keeper;
    pthread_mutex_t lock; // the driver's graphs are not for several threads at once
    cu_handle ended;      // launches of one graph never overlap, so the last is the one to wait for
};

static pthread_mutex_t captures_lock = PTHREAD_MUTEX_INITIALIZER;
static capture *captures;

// These two need the lock.
static capture *find_capture(uint64_t id) {
    capture *c = captures;
    while (c && c->scope.id != id) c = c->next;
    return c;
}

static capture *begun_on(const weft_stream *stream) {
    capture *c = captures;
    while (c && !(c->origin && c->origin->info.device == stream->info.device &&
                  c->origin_handle == stream->info.handle))
        c = c->next;
    return c;
}

static void link_capture(capture *c) {
    pthread_mutex_lock(&captures_lock);
    c->next = captures;
    captures = c;
    pthread_mutex_unlock(&captures_lock);
}

static void unlink_capture(const capture *c) {
    pthread_mutex_lock(&captures_lock);
    capture **link = &captures;
    while (*link && *link != c) link = &(*link)->next;
    if (*link) *link = c->next;
    pthread_mutex_unlock(&captures_lock);
}

static void dispose_capture(retiree *r) {
    capture *c = (capture *)r;
    unlink_capture(c);
    keeper_free(c->scope.keeper);
    free(c->failure);
    free(c->graph);
    free(c);
}

static weft_status new_capture(capture **out) {
    capture *c = calloc(1, sizeof *c);
    cuda_graph *graph = malloc(sizeof *graph);
    weft_status status = c && graph ? keeper_create(&c->scope.keeper) : OUT_OF_MEMORY();
    if (status != WEFT_OK) {
        free(graph);
        free(c);
        return status;
    }
    c->graph = graph;
    c->retiree.dispose = dispose_capture;
    *out = c->root = c;
    return WEFT_OK;
}

// Where a capturing stream stands in its graph.
typedef struct position {
    int state;
    uint64_t id;
    cu_handle graph;
    const cu_handle *after; // valid until the next call on the stream
    size_t count;
} position;

static weft_status locate(cu_handle stream, bool with_nodes, position *out) {
    *out = (position){0};
    CU_TRY(cuStreamGetCaptureInfo, stream, &out->state, &out->id, &out->graph,
           with_nodes ? &out->after : NULL, with_nodes ? &out->count : NULL);
    out->id++;
    return out->state == CU_CAPTURE_INVALIDATED
               ? FAIL(WEFT_DEVICE_ERROR,
                      "the capture has been invalidated by a call that is not allowed during one")
               : WEFT_OK;
}

// ---- Other libraries' captures

static void note_death(void *c) { retire_later(c); }

// Needs the lock.
static weft_status adopt_capture(const position *at, capture **out) {
    enum { NO_DESTRUCTOR_SYNC = 1, MOVE = 1 };
    capture *c;
    cu_handle object;
    WEFT_TRY(new_capture(&c));
    c->is_foreign = true;
    cu_result result = driver.cuUserObjectCreate(&object, c, note_death, 1, NO_DESTRUCTOR_SYNC);
    if (result) retire_later(&c->retiree);
    if (!result && (result = driver.cuGraphRetainUserObject(at->graph, object, 1, MOVE)))
        driver.cuUserObjectRelease(object, 1);
    if (result) return driver_failure(result, "giving a graph a user object");
    c->scope.id = at->id;
    c->next = captures;
    *out = captures = c;
    return WEFT_OK;
}

// Gives NULL if the stream is not capturing.
static weft_status capture_of(const weft_stream *stream, capture **out) {
    position at;
    *out = NULL;
    if (!stream->info.handle) return WEFT_OK;
    BORROW(gpu_of(stream->info.device));
    WEFT_TRY(locate(stream->info.handle, false, &at));
    if (!at.state) return WEFT_OK;
    pthread_mutex_lock(&captures_lock);
    weft_status status = (*out = find_capture(at.id)) ? WEFT_OK : adopt_capture(&at, out);
    pthread_mutex_unlock(&captures_lock);
    return status;
}

weft_status cuda_capture_scope(weft_stream *stream, capture_scope *out) {
    capture *c;
    WEFT_TRY(capture_of(stream, &c));
    *out = c ? c->scope : (capture_scope){0};
    return WEFT_OK;
}

// ---- Beginning

static weft_status announce(weft_stream *stream, weft_capture_mode mode) {
    (void)mode;
    capture *c;
    WEFT_TRY(capture_of(stream, &c));
    if (!c) return FAIL(WEFT_MISMATCH, "expected a stream that is capturing already for an external capture");
    if (!c->is_foreign || c->origin)
        return FAIL(WEFT_MISMATCH, "Weft has begun this stream's capture already");
    pthread_mutex_lock(&captures_lock);
    c->origin = weft_stream_retain(stream);
    c->origin_handle = stream->info.handle;
    pthread_mutex_unlock(&captures_lock);
    return WEFT_OK;
}

static weft_status begin(weft_stream *stream, weft_capture_mode mode) {
    if (!stream->info.handle) return FAIL(WEFT_MISMATCH, "the NULL stream cannot be captured");
    if (weft_stream_is_capturing(stream)) return FAIL(WEFT_MISMATCH, "the stream is capturing already");
    ENTER(gpu_of(stream->info.device));
    capture *c;
    position at = {0};
    WEFT_TRY(new_capture(&c));
    cu_result result = driver.cuStreamBeginCapture(stream->info.handle,
                                                   mode == WEFT_CAPTURE_GLOBAL    ? CU_MODE_GLOBAL
                                                   : mode == WEFT_CAPTURE_RELAXED ? CU_MODE_RELAXED
                                                                                  : CU_MODE_THREAD_LOCAL);
    if (result) {
        dispose_capture(&c->retiree);
        return driver_failure(result, "cuStreamBeginCapture");
    }
    locate(stream->info.handle, false, &at); // a failure shows again at the end
    c->scope.id = at.id;
    c->origin = weft_stream_retain(stream);
    c->origin_handle = stream->info.handle;
    link_capture(c);
    return WEFT_OK;
}

weft_status cuda_capture_begin(weft_stream *stream, bool external, weft_capture_mode mode) {
    return retire_hold(external ? announce : begin, stream, mode);
}

// ---- Ending

// Has the stream come after every node that nothing else comes after.
static weft_status join_forks(cu_handle stream) {
    position at;
    size_t count = 0, leaf_count = 0;
    WEFT_TRY(locate(stream, false, &at));
    if (at.state) CU_TRY(cuGraphGetNodes, at.graph, NULL, &count);
    if (!count) return WEFT_OK;
    cu_handle *nodes = malloc(count * sizeof *nodes);
    if (!nodes) return OUT_OF_MEMORY();
    cu_result result = driver.cuGraphGetNodes(at.graph, nodes, &count);
    for (size_t i = 0, later = 0; !result && i < count; i++) {
        result = driver.cuGraphNodeGetDependentNodes(nodes[i], NULL, &later);
        if (!later) nodes[leaf_count++] = nodes[i];
    }
    if (!result) result = driver.cuStreamUpdateCaptureDependencies(stream, nodes, leaf_count, true);
    free(nodes);
    return result ? driver_failure(result, "joining the streams of a capture") : WEFT_OK;
}

static bool finish_graph(retiree *r) {
    cuda_graph *graph = (cuda_graph *)r;
    if (graph->ended && driver.cuEventQuery(graph->ended) == CU_ERROR_NOT_READY) return false;
    if (graph->ended) driver.cuEventDestroy(graph->ended);
    if (graph->executable) driver.cuGraphExecDestroy(graph->executable);
    if (graph->graph) driver.cuGraphDestroy(graph->graph);
    return true;
}

static void dispose_graph(retiree *r) {
    cuda_graph *graph = (cuda_graph *)r;
    keeper_free(graph->keeper);
    pthread_mutex_destroy(&graph->lock);
    free(graph);
}

void cuda_graph_release(cuda_graph *graph) {
    if (graph) retire(&graph->retiree);
}

static weft_status instantiate(cuda_graph *graph) {
    RELAX();
    if (!graph->ended) CU_TRY(cuEventCreate, &graph->ended, CU_EVENT_UNTIMED);
    CU_TRY(cuGraphInstantiateWithFlags, &graph->executable, graph->graph, 0);
    return WEFT_OK;
}

static weft_status count_nodes(cuda_graph *graph) {
    size_t count = 0;
    CU_TRY(cuGraphGetNodes, graph->graph, NULL, &count);
    graph->is_empty = !count;
    return WEFT_OK;
}

// `*out_goes_on` says that the capture is still open.
static weft_status end_own(capture *c, cuda_graph **out, bool *out_goes_on) {
    weft_device *device = c->origin->info.device;
    cuda_graph *graph = c->graph;
    *graph = (cuda_graph){{NULL, device, finish_graph, dispose_graph}, .lock = PTHREAD_MUTEX_INITIALIZER};
    weft_status status = join_forks(c->origin->info.handle);
    cu_result result = driver.cuStreamEndCapture(c->origin->info.handle, &graph->graph);
    *out_goes_on = result == CU_ERROR_CAPTURE_WRONG_THREAD && weft_stream_is_capturing(c->origin);
    if (*out_goes_on) return driver_failure(result, "cuStreamEndCapture");
    graph->keeper = c->scope.keeper;
    c->scope.keeper = NULL;
    c->graph = NULL;
    if (status == WEFT_OK && result) status = driver_failure(result, "cuStreamEndCapture");
    if (c->failure)
        status = FAIL(WEFT_MISMATCH, "the body of a conditional could not be captured: %s", c->failure);
    if (status == WEFT_OK) status = c->is_piece ? count_nodes(graph) : instantiate(graph);
    if (status != WEFT_OK) retire_later(&graph->retiree);
    *out = status == WEFT_OK ? graph : NULL;
    return status;
}

weft_status cuda_capture_end(weft_stream *stream, cuda_graph **out, keeper **out_keeper) {
    *out = NULL;
    *out_keeper = NULL;
    ENTER(gpu_of(stream->info.device));
    position at = {0};
    locate(stream->info.handle, false, &at);
    pthread_mutex_lock(&captures_lock);
    const capture *innermost = at.state ? find_capture(at.id) : NULL;
    capture *c = innermost && innermost->scope.is_body ? NULL : begun_on(stream);
    weft_stream *origin = c ? c->origin : NULL;
    bool goes_on = c && !c->is_foreign;
    if (c && c->is_foreign) c->origin = NULL;
    pthread_mutex_unlock(&captures_lock);
    if (!c)
        return FAIL(WEFT_MISMATCH, "no capture that can end here was begun on this stream of %s",
                    stream->info.device->info.alias);

    bool is_own = goes_on;
    weft_status status = is_own ? end_own(c, out, &goes_on) : join_forks(stream->info.handle);
    if (goes_on) return status;
    if (*out) *out_keeper = (*out)->keeper;
    if (is_own) dispose_capture(&c->retiree);
    weft_stream_release(origin);
    retire_resume();
    return status;
}

// ---- Replaying

static weft_status add_child(const cuda_graph *graph, cu_handle stream) {
    position at;
    cu_handle node;
    WEFT_TRY(locate(stream, true, &at));
    cu_result result = driver.cuGraphAddChildGraphNode(&node, at.graph, at.after, at.count, graph->graph);
    if (result) {
        driver_failure(result, "cuGraphAddChildGraphNode");
        return FAIL(WEFT_DEVICE_ERROR, "%s; a graph with conditionals cannot be part of another",
                    weft_last_error());
    }
    CU_TRY(cuStreamUpdateCaptureDependencies, stream, &node, 1, true);
    return WEFT_OK;
}

static weft_status replay(cuda_graph *graph, cu_handle stream) {
    if (!graph->executable) WEFT_TRY(instantiate(graph));
    RELAX();
    CU_TRY(cuGraphLaunch, graph->executable, stream);
    CU_TRY(cuEventRecordWithFlags, graph->ended, stream, 0);
    return WEFT_OK;
}

weft_status cuda_graph_launch(cuda_graph *graph, weft_stream *stream, bool is_capturing) {
    if (graph->is_empty) return WEFT_OK;
    ENTER(gpu_of(stream->info.device));
    pthread_mutex_lock(&graph->lock);
    weft_status status =
        is_capturing ? add_child(graph, stream->info.handle) : replay(graph, stream->info.handle);
    pthread_mutex_unlock(&graph->lock);
    return status;
}

weft_status cuda_graph_write_dot(const cuda_graph *graph, const char *path, bool verbose) {
    BORROW(gpu_of(graph->retiree.device));
    RELAX();
    CU_TRY(cuGraphDebugDotPrint, graph->graph, path, verbose);
    return WEFT_OK;
}

// ---- Conditionals

bool weft_cuda_has_conditions(void) {
    return weft_cuda_driver_version() >= 12040 && driver.cuGraphAddNode &&
           driver.cuStreamBeginCaptureToGraph && driver.cuGraphConditionalHandleCreate;
}

typedef struct conditional {
    weft_stream *stream;
    capture *root;
    const weft_condition_desc *desc;
    bool loops;
    condition_arguments arguments;
} conditional;

static weft_status test_flag(conditional *c) {
    return cuda_run(c->stream->info.device, c->stream->info.handle,
                    &(cuda_call){"condition.cu", KERNEL_ENTRY, NULL, 1, 1, &c->arguments});
}

// Meanwhile the stream stands for the one that captures the body, whichever way the body comes to name it.
static weft_status capture_body(conditional *c, weft_body *body, cu_handle graph, cu_handle inner) {
    position at = {0};
    CU_TRY(cuStreamBeginCaptureToGraph, inner, graph, NULL, NULL, 0, CU_MODE_RELAXED);
    weft_status status = locate(inner, false, &at);
    capture scope = {.scope = {c->root->scope.keeper, at.id, true}, .root = c->root};
    link_capture(&scope);
    cu_handle outer = stream_exchange_handle(c->stream, inner);
    if (status == WEFT_OK) status = body(c->desc->user);
    if (status == WEFT_OK) status = join_forks(inner);
    if (status == WEFT_OK && c->loops) status = test_flag(c);
    stream_exchange_handle(c->stream, outer);
    unlink_capture(&scope);
    cu_result result = driver.cuStreamEndCapture(inner, &graph);
    return status == WEFT_OK && result ? driver_failure(result, "cuStreamEndCapture") : status;
}

static weft_status add_conditional(conditional *c, weft_body *body, uint64_t handle) {
    enum { CONDITIONAL_NODE = 13 };
    gpu *g = gpu_of(c->stream->info.device);
    cu_conditional_node parameters = {CONDITIONAL_NODE, .handle = handle, c->loops, 1, .context = g->context};
    cu_handle node, inner;
    position at;
    ENTER(g);
    WEFT_TRY(locate(c->stream->info.handle, true, &at));
    CU_TRY(cuGraphAddNode, &node, at.graph, at.after, at.count, &parameters);
    CU_TRY(cuStreamUpdateCaptureDependencies, c->stream->info.handle, &node, 1, true);
    CU_TRY(cuStreamCreateWithPriority, &inner, CU_STREAM_NON_BLOCKING, c->stream->info.priority);
    weft_status status = capture_body(c, body, parameters.bodies[0], inner);
    RELAX();
    driver.cuStreamDestroy(inner);
    return status;
}

// Two nodes of one body each work with more drivers than one node of two. One kernel sets both handles.
static weft_status add_conditionals(conditional *c) {
    weft_body *bodies[2] = {c->desc->body, c->desc->otherwise};
    gpu *g = gpu_of(c->stream->info.device);
    position at;
    ENTER(g);
    WEFT_TRY(locate(c->stream->info.handle, false, &at));
    for (int i = 0; i < 2; i++) {
        uint64_t handle = 0;
        if (bodies[i]) CU_TRY(cuGraphConditionalHandleCreate, &handle, at.graph, g->context, 0, 0);
        c->arguments.handles[i] = handle;
        c->arguments.is_used[i] = bodies[i] != NULL;
    }
    WEFT_TRY(test_flag(c));
    for (int i = 0; i < 2; i++) {
        if (bodies[i]) WEFT_TRY(add_conditional(c, bodies[i], c->arguments.handles[i]));
    }
    return WEFT_OK;
}

static weft_status find_root(const weft_stream *stream, capture **out) {
    if (!weft_cuda_has_conditions()) {
        int version = weft_cuda_driver_version();
        return FAIL(WEFT_UNAVAILABLE,
                    "conditionals in a graph need a driver for CUDA 12.4 or newer, but this one is for %d.%d",
                    version / 1000, version % 1000 / 10);
    }
    capture *outer;
    WEFT_TRY(capture_of(stream, &outer));
    if (!outer) return FAIL(WEFT_MISMATCH, "the stream's capture has ended");
    *out = outer->root;
    return WEFT_OK;
}

static weft_status note_outcome(capture *root, weft_status status) {
    if (status != WEFT_OK && !root->failure) root->failure = strdup(weft_last_error());
    return status;
}

weft_status cuda_capture_condition(weft_stream *stream, const int32_t *flag, bool loops,
                                   const weft_condition_desc *desc) {
    capture *root;
    WEFT_TRY(find_root(stream, &root));
    return note_outcome(root, add_conditionals(&(conditional){stream, root, desc, loops, {flag}}));
}

// ---- Bodies that are captured apart

static weft_status call_aside(weft_stream *stream, weft_body *work, void *user) {
    cu_handle inner;
    ENTER(gpu_of(stream->info.device));
    CU_TRY(cuStreamCreateWithPriority, &inner, CU_STREAM_NON_BLOCKING, stream->info.priority);
    cu_handle outer = stream_exchange_handle(stream, inner);
    weft_status status = work(user);
    stream_exchange_handle(stream, outer);
    RELAX();
    driver.cuStreamDestroy(inner);
    return status;
}

weft_status cuda_capture_aside(weft_stream *stream, weft_body *work, void *user) {
    capture *root;
    WEFT_TRY(find_root(stream, &root));
    return note_outcome(root, call_aside(stream, work, user));
}

weft_status cuda_piece_begin(weft_stream *stream, keeper **out_keeper) {
    WEFT_TRY(cuda_capture_begin(stream, false, WEFT_CAPTURE_RELAXED));
    pthread_mutex_lock(&captures_lock);
    capture *c = begun_on(stream);
    c->is_piece = c->scope.is_body = true;
    *out_keeper = c->scope.keeper;
    pthread_mutex_unlock(&captures_lock);
    return WEFT_OK;
}

weft_status cuda_piece_end(weft_stream *stream, cuda_graph **out, keeper **out_keeper) {
    pthread_mutex_lock(&captures_lock);
    begun_on(stream)->scope.is_body = false;
    pthread_mutex_unlock(&captures_lock);
    return cuda_capture_end(stream, out, out_keeper);
}

void cuda_piece_note_fork(weft_stream *stream) {
    pthread_mutex_lock(&captures_lock);
    capture *c = begun_on(stream);
    if (c) c->has_forks = true;
    pthread_mutex_unlock(&captures_lock);
}

bool cuda_piece_has_forks(weft_stream *stream) {
    pthread_mutex_lock(&captures_lock);
    bool has_forks = begun_on(stream)->has_forks;
    pthread_mutex_unlock(&captures_lock);
    return has_forks;
}
