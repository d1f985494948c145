// Stream captures and the graphs that they give.
//
// A graph of Weft's own lets go of its keeper once an event says that its last launch has ended. For another
// library's graph, a user object says when it has died.
#include "backend/cuda/capture.h"

typedef struct cuda_graph {
    retiree retiree;
    device_graph shared;
    cu_handle graph, executable; // a piece gets the second when it is first launched
    bool is_piece, is_empty;
    pthread_mutex_t lock; // the driver's graphs are not for several threads at once
    cu_handle ended;      // launches of one graph never overlap, so the last is the one to wait for
} cuda_graph;

static cuda_graph *own(const device_graph *graph) { return OWNER_OF(graph, cuda_graph, shared); }

static pthread_mutex_t captures_lock = PTHREAD_MUTEX_INITIALIZER;
static capture *captures;

// These two need the lock.
static capture *find_capture(uint64_t id) {
    capture *c = captures;
    while (c && c->scope.id != id) c = c->next;
    return c;
}

static capture *begun_on(const weft_device *device, cu_handle stream) {
    capture *c = captures;
    while (c && !(c->origin && c->origin->info.device == device && c->origin_handle == stream)) c = c->next;
    return c;
}

void capture_link(capture *c) {
    pthread_mutex_lock(&captures_lock);
    c->next = captures;
    captures = c;
    pthread_mutex_unlock(&captures_lock);
}

void capture_unlink(const capture *c) {
    pthread_mutex_lock(&captures_lock);
    capture **link = &captures;
    while (*link && *link != c) link = &(*link)->next;
    if (*link) *link = c->next;
    pthread_mutex_unlock(&captures_lock);
}

static void dispose_capture(retiree *r) {
    capture *c = (capture *)r;
    capture_unlink(c);
    keeper_free(c->scope.keeper);
    free(c->failure);
    if (c->graph) commands_clear(&c->graph->shared.commands);
    free(c->graph);
    free(c);
}

static weft_status new_capture(capture **out) {
    capture *c = calloc(1, sizeof *c);
    cuda_graph *graph = calloc(1, sizeof *graph);
    weft_status status = c && graph ? keeper_create(&c->scope.keeper) : OUT_OF_MEMORY();
    if (status != WEFT_OK) {
        free(graph);
        free(c);
        return status;
    }
    commands_init(&graph->shared.commands);
    c->graph = graph;
    c->retiree.dispose = dispose_capture;
    *out = c->root = c;
    return WEFT_OK;
}

weft_status capture_locate(cu_handle stream, bool with_nodes, position *out) {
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

weft_status capture_of(const weft_stream *stream, capture **out) {
    position at;
    *out = NULL;
    if (!stream->info.handle) return WEFT_OK;
    BORROW(gpu_of(stream->info.device));
    WEFT_TRY(capture_locate(stream->info.handle, false, &at));
    if (!at.state) return WEFT_OK;
    pthread_mutex_lock(&captures_lock);
    weft_status status = (*out = find_capture(at.id)) ? WEFT_OK : adopt_capture(&at, out);
    pthread_mutex_unlock(&captures_lock);
    return status;
}

static weft_status find_scope(weft_stream *stream, capture_scope *out) {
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

static int driver_mode(weft_capture_mode mode) {
    if (mode == WEFT_CAPTURE_GLOBAL) return CU_MODE_GLOBAL;
    return mode == WEFT_CAPTURE_RELAXED ? CU_MODE_RELAXED : CU_MODE_THREAD_LOCAL;
}

static weft_status begin_own(weft_stream *stream, weft_capture_mode mode) {
    if (!stream->info.handle) return FAIL(WEFT_MISMATCH, "the NULL stream cannot be captured");
    if (weft_stream_is_capturing(stream)) return FAIL(WEFT_MISMATCH, "the stream is capturing already");
    ENTER(gpu_of(stream->info.device));
    capture *c;
    position at = {0};
    WEFT_TRY(new_capture(&c));
    cu_result result = driver.cuStreamBeginCapture(stream->info.handle, driver_mode(mode));
    if (result) {
        dispose_capture(&c->retiree);
        return driver_failure(result, "cuStreamBeginCapture");
    }
    capture_locate(stream->info.handle, false, &at); // a failure shows again at the end
    c->scope.id = at.id;
    c->scope.commands = &c->graph->shared.commands;
    c->origin = weft_stream_retain(stream);
    c->origin_handle = stream->info.handle;
    capture_link(c);
    return WEFT_OK;
}

static weft_status begin(weft_stream *stream, const capture_options *options, keeper **out_keeper) {
    WEFT_TRY(retire_hold(options->is_external ? announce : begin_own, stream, options->mode));
    pthread_mutex_lock(&captures_lock);
    capture *c = begun_on(stream->info.device, stream->info.handle);
    if (c) c->is_piece = c->scope.is_body = options->is_piece;
    *out_keeper = c ? c->scope.keeper : NULL;
    pthread_mutex_unlock(&captures_lock);
    return WEFT_OK;
}

void capture_note_fork(const weft_device *device, cu_handle stream) {
    pthread_mutex_lock(&captures_lock);
    capture *c = begun_on(device, stream);
    if (c) c->has_forks = true;
    pthread_mutex_unlock(&captures_lock);
}

static bool piece_has_forks(weft_stream *stream) {
    pthread_mutex_lock(&captures_lock);
    bool has_forks = begun_on(stream->info.device, stream->info.handle)->has_forks;
    pthread_mutex_unlock(&captures_lock);
    return has_forks;
}

// ---- Ending

weft_status capture_join_forks(cu_handle stream, command_list *list) {
    position at;
    size_t count = 0, leaf_count = 0;
    WEFT_TRY(capture_locate(stream, false, &at));
    if (at.state) CU_TRY(cuGraphGetNodes, at.graph, NULL, &count);
    if (list) list->driver_node_count = count;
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
    commands_clear(&graph->shared.commands);
    keeper_free(graph->shared.keeper);
    pthread_mutex_destroy(&graph->lock);
    free(graph);
}

static void release(device_graph *graph) { cuda_retire(&own(graph)->retiree); }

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
static weft_status end_own(capture *c, device_graph **out, bool *out_goes_on) {
    weft_device *device = c->origin->info.device;
    cuda_graph *graph = c->graph;
    graph->retiree = (retiree){NULL, device, finish_graph, dispose_graph};
    graph->graph = NULL;
    weft_status status = capture_join_forks(c->origin->info.handle, c->scope.commands);
    cu_result result = driver.cuStreamEndCapture(c->origin->info.handle, &graph->graph);
    *out_goes_on = result == CU_ERROR_CAPTURE_WRONG_THREAD && weft_stream_is_capturing(c->origin);
    if (*out_goes_on) return driver_failure(result, "cuStreamEndCapture");
    pthread_mutex_init(&graph->lock, NULL);
    graph->shared.keeper = c->scope.keeper;
    c->scope.keeper = NULL;
    c->graph = NULL;
    if (status == WEFT_OK && result) status = driver_failure(result, "cuStreamEndCapture");
    if (c->failure)
        status = FAIL(WEFT_MISMATCH, "the body of a conditional could not be captured: %s", c->failure);
    graph->is_piece = c->is_piece;
    if (status != WEFT_OK) retire_later(&graph->retiree);
    *out = status == WEFT_OK ? &graph->shared : NULL;
    return status;
}

static weft_status end(weft_stream *stream, bool is_piece, device_graph **out) {
    *out = NULL;
    ENTER(gpu_of(stream->info.device));
    position at = {0};
    capture_locate(stream->info.handle, false, &at);
    pthread_mutex_lock(&captures_lock);
    const capture *innermost = at.state ? find_capture(at.id) : NULL;
    bool is_in_body = innermost && innermost->scope.is_body && !(is_piece && innermost->is_piece);
    capture *c = is_in_body ? NULL : begun_on(stream->info.device, stream->info.handle);
    weft_stream *origin = c ? c->origin : NULL;
    bool goes_on = c && !c->is_foreign;
    if (c && c->is_foreign) c->origin = NULL;
    pthread_mutex_unlock(&captures_lock);
    if (!c)
        return FAIL(WEFT_MISMATCH, "no capture that can end here was begun on this stream of %s",
                    stream->info.device->info.alias);

    bool is_own = goes_on;
    weft_status status = is_own ? end_own(c, out, &goes_on) : capture_join_forks(stream->info.handle, NULL);
    if (goes_on) return status;
    if (is_own) dispose_capture(&c->retiree);
    weft_stream_release(origin);
    retire_resume();
    return status;
}

static weft_status complete(device_graph *shared, bool optimizes) {
    cuda_graph *graph = own(shared);
    ENTER(gpu_of(graph->retiree.device));
    RELAX();
    WEFT_TRY(replace_placeholders(&shared->commands));
    if (optimizes) WEFT_TRY(rewire_graph(graph->retiree.device, &shared->commands));
    return graph->is_piece ? count_nodes(graph) : instantiate(graph);
}

// ---- Replaying

static weft_status add_child(const cuda_graph *graph, cu_handle stream) {
    position at;
    cu_handle node;
    WEFT_TRY(capture_locate(stream, true, &at));
    driver_nodes_made++;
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

static weft_status launch(weft_device *device, void *stream, bool is_capturing, device_graph *shared) {
    cuda_graph *graph = own(shared);
    if (graph->is_empty) return WEFT_OK;
    ENTER(gpu_of(device));
    pthread_mutex_lock(&graph->lock);
    weft_status status = is_capturing ? add_child(graph, stream) : replay(graph, stream);
    pthread_mutex_unlock(&graph->lock);
    return status;
}

static weft_status write_dot(const device_graph *shared, const char *path, bool verbose) {
    const cuda_graph *graph = own(shared);
    BORROW(gpu_of(graph->retiree.device));
    RELAX();
    CU_TRY(cuGraphDebugDotPrint, graph->graph, path, verbose);
    return WEFT_OK;
}

const graph_ops cuda_graphs = {
    .has_conditionals = cuda_has_conditionals,
    .find_scope = find_scope,
    .is_capturing = cuda_is_capturing,
    .begin = begin,
    .add_node = cuda_capture_command,
    .end = end,
    .complete = complete,
    .capture_conditional = cuda_capture_conditional,
    .set_capture_aside = cuda_set_capture_aside,
    .piece_has_forks = piece_has_forks,
    .launch = launch,
    .write_dot = write_dot,
    .release = release,
};
