// Captures on a device that works on the calling thread. The graph is its list of commands, and a launch runs
// them in turn, or as chains.
#include "backend/graphs.h"
#include "base/interrupt.h"
#include "base/pool.h"

#include <errno.h>
#include <stdio.h>

typedef struct thread_capture {
    capture_scope scope; // the innermost
    device_graph *graph;
    bool has_failed;                    // in the body of a conditional
    const struct thread_capture *aside; // the capture that this one interrupts
} thread_capture;

static _Thread_local thread_capture current;
static _Thread_local bool is_paused;

static uint64_t new_scope_id(void) {
    static _Atomic uint64_t count;
    return ++count;
}

bool thread_capture_pause(bool pauses) {
    bool was_paused = is_paused;
    is_paused = pauses;
    return was_paused;
}

bool thread_capture_uses(const void *object) {
    for (const thread_capture *c = &current; !is_paused && c && c->graph; c = c->aside) {
        if (keeper_has(c->scope.keeper, object)) return true;
    }
    return false;
}

// ---- Capturing

static bool has_conditionals(void) { return true; }

static weft_status find_scope(weft_stream *stream, capture_scope *out) {
    (void)stream;
    *out = is_paused ? (capture_scope){0} : current.scope;
    return WEFT_OK;
}

static bool is_capturing(weft_device *device) {
    (void)device;
    return current.graph && !is_paused;
}

static void release(device_graph *graph) {
    commands_clear(&graph->commands);
    keeper_free(graph->keeper);
    free(graph);
}

static weft_status begin(weft_stream *stream, const capture_options *options, keeper **out_keeper) {
    (void)stream;
    if (options->is_external) return FAIL(WEFT_MISMATCH, "the CPU has no external captures");
    if (current.graph) return FAIL(WEFT_MISMATCH, "this thread is capturing on the CPU already");
    device_graph *graph = malloc(sizeof *graph);
    weft_status status = graph ? keeper_create(&graph->keeper) : OUT_OF_MEMORY();
    if (status != WEFT_OK) {
        free(graph);
        return status;
    }
    commands_init(&graph->commands);
    current = (thread_capture){.scope = {.keeper = graph->keeper,
                                         .commands = &graph->commands,
                                         .id = new_scope_id(),
                                         .is_body = options->is_piece},
                               .graph = graph,
                               .aside = current.aside};
    *out_keeper = graph->keeper;
    return WEFT_OK;
}

static weft_status end(weft_stream *stream, bool is_piece, device_graph **out) {
    (void)stream;
    *out = NULL;
    if (!current.graph || (current.scope.is_body && !is_piece))
        return FAIL(WEFT_MISMATCH, "no capture that can end here was begun on the CPU by this thread");
    thread_capture ended = current;
    current = (thread_capture){0};
    if (ended.has_failed) {
        release(ended.graph);
        return FAIL(WEFT_MISMATCH, "the body of a conditional could not be captured");
    }
    *out = ended.graph;
    return WEFT_OK;
}

static weft_status complete(device_graph *graph, bool optimizes) {
    if (optimizes) host_device()->backend->kernels->find_chains(&graph->commands);
    return WEFT_OK;
}

static weft_status capture_body(weft_body *body, void *user, command_list *commands) {
    if (!body) return WEFT_OK;
    capture_scope outer = current.scope;
    current.scope =
        (capture_scope){.keeper = outer.keeper, .commands = commands, .id = new_scope_id(), .is_body = true};
    weft_status status = body(user);
    current.scope = outer;
    return status;
}

static weft_status capture_conditional(weft_stream *stream, const conditional_command *conditional,
                                       const weft_condition_desc *desc) {
    (void)stream;
    WEFT_TRY(capture_body(desc->body, desc->user, conditional->body));
    return capture_body(desc->otherwise, desc->user, conditional->otherwise);
}

static weft_status set_capture_aside(weft_stream *stream, weft_body *work, void *user) {
    (void)stream;
    thread_capture outer = current;
    current = (thread_capture){.aside = &outer};
    weft_status status = work(user);
    current = outer;
    current.has_failed |= status != WEFT_OK;
    return status;
}

// ---- Launching

static weft_status run_list(weft_device *device, const command_list *list);

static weft_status run_conditional(weft_device *device, const conditional_command *c) {
    if (!c->loops) return run_list(device, *c->flag ? c->body : c->otherwise);
    while (*c->flag) {
        WEFT_TRY(run_list(device, c->body));
        WEFT_TRY(poll_interrupt());
    }
    return WEFT_OK;
}

static weft_status run_list(weft_device *device, const command_list *list) {
    for (const listed_command *item = list->first; item; item = item->next) {
        const device_command *c = &item->command;
        if (item->chain)
            WEFT_TRY(device->backend->kernels->run_chain(device, item->chain, &item));
        else if (c->kind == COMMAND_CONDITIONAL)
            WEFT_TRY(run_conditional(device, &c->conditional));
        else
            WEFT_TRY(command_run(device, NULL, false, c));
    }
    return WEFT_OK;
}

static weft_status launch(weft_device *device, void *stream, bool captures, device_graph *graph) {
    (void)stream, (void)captures;
    pool_expect_jobs(true);
    weft_status status = run_list(device, &graph->commands);
    pool_expect_jobs(false);
    return status;
}

// ---- Drawing

static const char *label_of(const device_command *c) {
    switch (c->kind) {
    case COMMAND_LAUNCH: return "launch";
    case COMMAND_COPY: return "copy";
    case COMMAND_FILL: return "fill";
    case COMMAND_GRAPH: return "graph";
    case COMMAND_CONDITIONAL: return c->conditional.loops ? "while" : "if";
    default: return "call";
    }
}

// The first node gets an edge with the label `edge` from node `previous`, unless that is 0.
static void write_list(const command_list *list, FILE *file, int previous, const char *edge, int *count) {
    for (const listed_command *item = list->first; item; item = item->next) {
        const device_command *c = &item->command;
        int number = ++*count;
        fprintf(file, "step%d [label=\"%s\"]\n", number, label_of(c));
        if (previous) fprintf(file, "step%d -> step%d [label=\"%s\"]\n", previous, number, edge);
        if (c->kind == COMMAND_GRAPH) write_list(&c->graph->commands, file, number, "runs", count);
        if (c->kind == COMMAND_CONDITIONAL) {
            write_list(c->conditional.body, file, number, "true", count);
            write_list(c->conditional.otherwise, file, number, "false", count);
        }
        previous = number;
        edge = "";
    }
}

static weft_status write_dot(const device_graph *graph, const char *path, bool verbose) {
    (void)verbose;
    FILE *file = fopen(path, "we");
    if (file) {
        fputs("digraph steps {\n", file);
        write_list(&graph->commands, file, 0, "", &(int){0});
        fputs("}\n", file);
    }
    if (file && fclose(file) == 0) return WEFT_OK;
    return FAIL(WEFT_IO_ERROR, "cannot write %s: %s", path, strerror(errno));
}

const graph_ops thread_graphs = {
    .nests_conditionals = true,
    .has_conditionals = has_conditionals,
    .find_scope = find_scope,
    .is_capturing = is_capturing,
    .begin = begin,
    .end = end,
    .complete = complete,
    .capture_conditional = capture_conditional,
    .set_capture_aside = set_capture_aside,
    .launch = launch,
    .write_dot = write_dot,
    .release = release,
};
