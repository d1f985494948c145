// Makes graphs of the commands that a file has, by capturing them as any other work is. So a GPU's driver
// builds its graph, and the CPU finds the chains for the cores that it has here.
#include "runtime/graphs/conditionals.h"
#include "runtime/graphs/graph.h"
#include "runtime/launches/failures.h"
#include "saved/loading.h"

#include <stdio.h>

static weft_status queue_list(const queue *q, void *list);

// The stream has another handle in a body, so that needs a queue of its own.
static weft_status queue_body(const loaded_command *conditional, int which) {
    loaded_list *body = conditional->lists[which];
    return body ? with_queue(conditional->flag->info.device, named_stream, queue_list, body) : WEFT_OK;
}

static weft_status queue_first(void *conditional) { return queue_body(conditional, 0); }
static weft_status queue_second(void *conditional) { return queue_body(conditional, 1); }

static weft_status queue_product(weft_device *device, const gemm_arguments *g) {
    ROUTINE(r, "matmul", device);
    return gemm_run(&r, g, false);
}

static weft_status queue_command(const queue *q, loaded_command *c) {
    if (c->command.kind == COMMAND_PRODUCT) return queue_product(q->device, c->product);
    if (c->command.kind == COMMAND_GRAPH) return weft_graph_launch(c->lists[0]->graph, q->stream);
    if (c->command.kind == COMMAND_CONDITIONAL) {
        bool loops = c->command.conditional.loops;
        weft_condition_desc desc = {.condition = c->flag,
                                    .body = c->lists[0] || loops ? queue_first : NULL,
                                    .otherwise = c->lists[1] ? queue_second : NULL,
                                    .user = c};
        return queue_conditional(&desc, loops);
    }
    if (c->failure) WEFT_TRY(graph_add_reporter(&q->scope, report_loaded_failure, c->kernel, c->failure));
    return queue_submit(q, &c->command);
}

static weft_status queue_list(const queue *q, void *list) {
    FOR_EACH(command, ((loaded_list *)list)->commands) WEFT_TRY(queue_command(q, command));
    return WEFT_OK;
}

typedef struct recapture {
    const loading *l;
    loaded_list *list;
} recapture;

// Of its memory only the parameters can be on a tape, which has to take them all as read and written.
static weft_status declare_outermost(const capture_scope *scope, const loading *l) {
    FOR_EACH(param, l->loaded->params)
        WEFT_TRY(footprint_add(scope, param->array, ACCESS_INPUT | ACCESS_OUTPUT));
    FOR_EACH(record, l->divergences) WEFT_TRY(graph_add_reader(scope, report_divergence, *record));
    return WEFT_OK;
}

static weft_status queue_graph(const queue *q, void *context) {
    const recapture *r = context;
    WEFT_TRY(keeper_add(q->scope.keeper, &kept_loaded_graph, r->l->loaded));
    if (r->list == outermost_list(r->l)) WEFT_TRY(declare_outermost(&q->scope, r->l));
    return queue_list(q, r->list);
}

static weft_status capture_graph(recapture *r, weft_stream *stream) {
    weft_capture_desc desc = {.device = r->l->device, .stream = stream, .mode = WEFT_CAPTURE_RELAXED};
    WEFT_TRY(weft_capture_begin(&desc));
    weft_status status = with_queue(desc.device, stream, queue_graph, r);
    if (status == WEFT_OK) return weft_capture_end(&desc, &r->list->graph);

    // The work's own error says more than one that follows from it.
    char message[ERROR_TEXT_BYTES];
    snprintf(message, sizeof message, "%s", weft_last_error());
    return weft_capture_end(&desc, &r->list->graph) == WEFT_OK ? status : FAIL(status, "%s", message);
}

// The blocks are filled on the current stream, and the graph may be launched on any.
static weft_status await_blocks(weft_device *device) {
    weft_stream *current;
    WEFT_TRY(weft_device_stream(device, &current));
    weft_status status = weft_stream_synchronize(current);
    weft_stream_release(current);
    return status;
}

weft_status capture_graphs(const loading *l) {
    weft_stream *stream = NULL;
    if (device_has_streams(l->device)) {
        WEFT_TRY(await_blocks(l->device));
        WEFT_TRY(weft_stream_create(&(weft_stream_desc){.device = l->device, .non_blocking = true}, &stream));
    }
    weft_status status = WEFT_OK;
    for (int i = 0; i < l->graphs.count && status == WEFT_OK; i++)
        status = capture_graph(&(recapture){l, l->graphs.items[i]}, stream);
    weft_stream_release(stream);
    return status;
}
