// Captures and the launches of graphs, alike on all devices.
#include "runtime/graphs/graph.h"

#include "runtime/hook.h"
#include "runtime/kernels/waiting.h"
#include "runtime/launches/failures.h"

struct weft_graph {
    refcount references;
    weft_device *device;
    device_graph *captured; // NULL if another library owns the graph
    bool has_checks;        // it or one of its children: see launches/failures.h
};

static keeper *keeper_of(const weft_graph *graph) { return graph->captured ? graph->captured->keeper : NULL; }

weft_graph *weft_graph_retain(weft_graph *graph) {
    if (graph) refcount_retain(&graph->references);
    return graph;
}

void weft_graph_release(weft_graph *graph) {
    if (!graph || !refcount_release(&graph->references)) return;
    if (graph->captured) graph->device->backend->graphs->release(graph->captured);
    free(graph);
}

weft_device *weft_graph_device(const weft_graph *graph) { return graph ? graph->device : NULL; }

static void release_graph(void *graph) { weft_graph_release(graph); }
static const kept_kind kept_graph = {release_graph};

// ---- The checks of a graph and its children

typedef struct check_visit {
    weft_status (*visit)(keeper *k);
    weft_status status;
} check_visit;

static bool visit_fails(void *context, void *object) {
    check_visit *v = context;
    const weft_graph *graph = object;
    if (!graph->has_checks) return false;
    v->status = v->visit(keeper_of(graph));
    return v->status != WEFT_OK || keeper_find(keeper_of(graph), &kept_graph, visit_fails, v);
}

static weft_status visit_checks(weft_graph *graph, weft_status (*visit)(keeper *k)) {
    check_visit v = {visit, WEFT_OK};
    visit_fails(&v, graph);
    return v.status;
}

static bool child_has_checks(void *context, void *child) {
    (void)context;
    return ((const weft_graph *)child)->has_checks;
}

// ---- Capturing

// Fills in a missing device. `*out_stream` is a new reference, or NULL for a device without streams.
static weft_status find_target(weft_device **device, weft_stream *stream, weft_stream **out_stream) {
    weft_device *owner = stream ? stream->info.device : NULL;
    if (owner && *device && owner != *device)
        return FAIL(WEFT_MISMATCH, "expected a stream of %s, but found one of %s", (*device)->info.alias,
                    owner->info.alias);
    if (owner) *device = owner;
    if (!*device) WEFT_TRY(weft_device_get(NULL, device));
    *out_stream = weft_stream_retain(stream);
    return stream || !device_has_streams(*device) ? WEFT_OK : weft_device_stream(*device, out_stream);
}

// Weft cannot launch another library's graph, so that needs no footprint.
static weft_status begin(weft_device *device, weft_stream *stream, const capture_options *options,
                         keeper **out) {
    footprint *f = NULL;
    *out = NULL;
    if (!options->is_external) WEFT_TRY(footprint_create(&f));
    weft_status status = device->backend->graphs->begin(stream, options, out);
    if (f && *out)
        footprint_attach(f, *out);
    else
        footprint_free(f);
    return status;
}

// The capture ends before anything else can fail.
static weft_status end(weft_device *device, weft_stream *stream, bool is_piece, weft_graph **out) {
    const graph_ops *graphs = device->backend->graphs;
    device_graph *captured;
    WEFT_TRY(graphs->end(stream, is_piece, &captured));
    weft_status status = captured ? keeper_build_waiting(captured->keeper) : WEFT_OK;
    if (captured && status == WEFT_OK)
        status = graphs->complete(captured, environment_number("WEFT_OPTIMIZE_GRAPHS", 1));
    weft_graph *graph = status == WEFT_OK ? malloc(sizeof *graph) : NULL;
    if (!graph) {
        if (captured) graphs->release(captured);
        return status == WEFT_OK ? OUT_OF_MEMORY() : status;
    }
    *graph = (weft_graph){.references = 1, .device = device, .captured = captured};
    graph->has_checks = captured && (has_checks(captured->keeper) ||
                                     keeper_find(captured->keeper, &kept_graph, child_has_checks, NULL));
    *out = graph;
    return WEFT_OK;
}

weft_status weft_capture_begin(const weft_capture_desc *desc) {
    REQUIRE(desc);
    if ((unsigned)desc->mode > WEFT_CAPTURE_RELAXED)
        return FAIL(WEFT_INVALID_ARGUMENT, "there is no capture mode %d", desc->mode);
    weft_device *device = desc->device;
    weft_stream *stream;
    WEFT_TRY(find_target(&device, desc->stream, &stream));
    capture_options options = {.is_external = desc->external, .mode = desc->mode};
    weft_status status = stream && verifies_launches
                             ? FAIL(WEFT_MISMATCH, "a capture cannot begin while each launch is verified")
                             : begin(device, stream, &options, &(keeper *){NULL});
    weft_stream_release(stream);
    return status;
}

weft_status weft_capture_end(const weft_capture_desc *desc, weft_graph **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(desc);
    weft_device *device = desc->device;
    weft_stream *stream;
    WEFT_TRY(find_target(&device, desc->stream, &stream));
    weft_status status = end(device, stream, false, out);
    weft_stream_release(stream);
    return status;
}

bool weft_device_is_capturing(weft_device *device) {
    return device && device->backend->graphs->is_capturing(device);
}

// ---- Launching

static weft_status require_own(const weft_graph *graph) {
    REQUIRE(graph);
    return footprint_of(keeper_of(graph))
               ? WEFT_OK
               : FAIL(WEFT_MISMATCH, "the graph of an external capture belongs to the library that began it");
}

// No tape sees this.
static weft_status queue_graph(const queue *q, void *context) {
    weft_graph *graph = context;
    device_command launch = {COMMAND_GRAPH, .graph = graph->captured};
    if (queue_is_capturing(q)) {
        WEFT_TRY(keeper_add(q->scope.keeper, &kept_graph, graph));
        WEFT_TRY(footprint_add_child(&q->scope, footprint_of(keeper_of(graph))));
        return queue_submit(q, &launch);
    }
    WEFT_TRY(visit_checks(graph, checks_reset));
    WEFT_TRY(queue_submit(q, &launch));
    return visit_checks(graph, checks_report);
}

static weft_status replay(const queue *q, void *graph) {
    const footprint *f = footprint_of(keeper_of(graph));
    weft_tape *tape = recording_tape();
    if (tape) WEFT_TRY(hook_of(tape)->before_graph(tape, f));
    footprint_count_writes(f);
    return queue_graph(q, graph);
}

static weft_status work_on(weft_device *device, weft_stream *stream,
                           weft_status (*work)(const queue *, void *), void *context) {
    ON_STREAM(stream);
    queue q;
    weft_status status = queue_open(device, &q);
    return queue_close(&q, status == WEFT_OK ? work(&q, context) : status);
}

weft_status with_queue(weft_device *device, weft_stream *stream, weft_status (*work)(const queue *, void *),
                       void *context) {
    weft_stream *chosen;
    WEFT_TRY(find_target(&device, stream, &chosen));
    weft_status status = work_on(device, chosen, work, context);
    weft_stream_release(chosen);
    return status;
}

weft_status weft_graph_launch(weft_graph *graph, weft_stream *stream) {
    WEFT_TRY(require_own(graph));
    return with_queue(graph->device, stream, replay, graph);
}

weft_status weft_graph_write_dot(const weft_graph *graph, const char *path, bool verbose) {
    WEFT_TRY(require_own(graph));
    REQUIRE(path);
    return graph->device->backend->graphs->write_dot(graph->captured, path, verbose);
}

const device_graph *graph_captured(const weft_graph *graph) { return graph->captured; }

const command_list *graph_commands(const weft_graph *graph) {
    return graph->captured ? &graph->captured->commands : NULL;
}

// ---- Pieces of bodies

weft_status piece_begin(const queue *q, keeper **out) {
    return begin(q->device, q->stream, &(capture_options){.mode = WEFT_CAPTURE_RELAXED, .is_piece = true},
                 out);
}

weft_status piece_end(const queue *q, weft_graph **out) { return end(q->device, q->stream, true, out); }

weft_status piece_queue(weft_graph *piece) {
    return with_queue(piece->device, named_stream_of(piece->device), queue_graph, piece);
}

const footprint *piece_footprint(const weft_graph *piece) { return footprint_of(keeper_of(piece)); }
