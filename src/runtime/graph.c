// Captures, graphs and conditionals, alike on the CPU and on GPUs.
#include "backend/cpu/recording.h"
#include "base/interrupt.h"
#include "runtime/bodies.h"
#include "runtime/timing.h"

#include <errno.h>

// One that another library owns has no keeper.
struct weft_graph {
    refcount references;
    weft_device *device;
    keeper *keeper;
    bool has_checks;
    cuda_graph *on_gpu; // owns the keeper
    recording steps;
};

_Thread_local cpu_capture cpu_capturing;

static uint64_t new_scope_id(void) {
    static _Atomic uint64_t count;
    return ++count;
}

weft_graph *weft_graph_retain(weft_graph *graph) {
    if (graph) refcount_retain(&graph->references);
    return graph;
}

void weft_graph_release(weft_graph *graph) {
    if (!graph || !refcount_release(&graph->references)) return;
    recording_free(&graph->steps);
    if (graph->on_gpu)
        cuda_graph_release(graph->on_gpu);
    else
        keeper_free(graph->keeper);
    free(graph);
}

weft_device *weft_graph_device(const weft_graph *graph) { return graph ? graph->device : NULL; }

static void release_graph(void *graph) { weft_graph_release(graph); }
static const kept_kind kept_graph = {release_graph};

// ---- Launches that can fail

typedef struct check {
    refcount references;
    weft_command command; // only its kernel and form
    weft_array *record;
    record_reader *read; // in place of the command
} check;

static void release_check(void *object) {
    check *c = object;
    weft_array_release(c->record);
    free(c);
}

static const kept_kind kept_check = {release_check};

static weft_status add_check(const capture_scope *scope, check given) {
    check *c = malloc(sizeof *c);
    if (!c) return OUT_OF_MEMORY();
    *c = given;
    weft_array_retain(c->record);
    weft_status status = keeper_add(scope->keeper, &kept_check, c);
    if (status != WEFT_OK) release_check(c);
    return status;
}

weft_status graph_add_check(const capture_scope *scope, const weft_command *command, weft_array *record) {
    return add_check(
        scope, (check){.command = {.kernel = command->kernel, .form = command->form}, .record = record});
}

weft_status graph_add_reader(const capture_scope *scope, record_reader *read, weft_array *record) {
    return add_check(scope, (check){.record = record, .read = read});
}

// Each of these stops at the first that it returns true for.
static bool is_any(void *context, void *object) { return context || object; }
static bool has_checks(void *context, void *graph) { return !context && ((weft_graph *)graph)->has_checks; }

typedef struct check_visit {
    bool reports; // else it zeroes
    weft_status status;
} check_visit;

static bool visit_check(void *context, void *object) {
    check_visit *visit = context;
    const check *c = object;
    visit->status = !visit->reports ? array_fill_values(c->record, NULL)
                    : c->read       ? c->read(c->record)
                                    : command_report(&c->command, c->record);
    return visit->status != WEFT_OK;
}

static bool visit_checks(void *context, void *object) {
    const weft_graph *graph = object;
    return graph->has_checks && (keeper_find(graph->keeper, &kept_check, visit_check, context) ||
                                 keeper_find(graph->keeper, &kept_graph, visit_checks, context));
}

// ---- Capturing

// `*out_stream` is a new reference, or NULL for the CPU.
static weft_status find_target(weft_device **device, weft_stream *stream, weft_stream **out_stream) {
    weft_device *owner = stream ? weft_stream_describe(stream)->device : NULL;
    if (owner && *device && owner != *device)
        return FAIL(WEFT_MISMATCH, "expected a stream of %s, but found one of %s", (*device)->info.alias,
                    owner->info.alias);
    if (owner) *device = owner;
    if (!*device) WEFT_TRY(weft_device_get(NULL, device));
    *out_stream = weft_stream_retain(stream);
    return stream || !(*device)->info.is_cuda ? WEFT_OK : weft_device_stream(*device, out_stream);
}

static weft_status new_graph(weft_device *device, weft_graph **out) {
    *out = malloc(sizeof **out);
    if (!*out) return OUT_OF_MEMORY();
    **out = (weft_graph){1, device};
    return WEFT_OK;
}

static weft_status begin_on_cpu(bool external) {
    if (external) return FAIL(WEFT_MISMATCH, "the CPU has no external captures");
    if (cpu_capturing.steps) return FAIL(WEFT_MISMATCH, "this thread is capturing on the CPU already");
    weft_graph *graph;
    WEFT_TRY(new_graph(cpu_device(), &graph));
    weft_status status = keeper_create(&graph->keeper);
    if (status == WEFT_OK)
        cpu_capturing = (cpu_capture){.scope = {graph->keeper, new_scope_id()},
                                      .steps = &graph->steps,
                                      .graph = graph,
                                      .outer = cpu_capturing.outer};
    else
        free(graph);
    return status;
}

static weft_status begin_on(const weft_capture_desc *desc, weft_stream *stream, keeper **out) {
    if (!stream) {
        WEFT_TRY(begin_on_cpu(desc->external));
        *out = cpu_capturing.scope.keeper;
        return WEFT_OK;
    }
    if (verifies_launches) return FAIL(WEFT_MISMATCH, "a capture cannot begin while each launch is verified");
    WEFT_TRY(cuda_capture_begin(stream, desc->external, desc->mode));
    capture_scope scope;
    *out = cuda_capture_scope(stream, &scope) == WEFT_OK ? scope.keeper : NULL; // it shows again at the end
    return WEFT_OK;
}

// Weft cannot launch another library's graph, so that needs none.
static weft_status begin_with_footprint(const weft_capture_desc *desc, weft_stream *stream) {
    footprint *f = NULL;
    keeper *kept = NULL;
    if (!desc->external) WEFT_TRY(footprint_create(&f));
    weft_status status = begin_on(desc, stream, &kept);
    if (f && kept)
        footprint_attach(f, kept);
    else
        footprint_free(f);
    return status;
}

weft_status weft_capture_begin(const weft_capture_desc *desc) {
    REQUIRE(desc);
    if ((unsigned)desc->mode > WEFT_CAPTURE_RELAXED)
        return FAIL(WEFT_INVALID_ARGUMENT, "there is no capture mode %d", desc->mode);
    weft_device *device = desc->device;
    weft_stream *stream;
    WEFT_TRY(find_target(&device, desc->stream, &stream));
    weft_status status = begin_with_footprint(desc, stream);
    weft_stream_release(stream);
    return status;
}

static weft_status end_on_cpu(weft_graph **out) {
    if (!cpu_capturing.steps || cpu_capturing.scope.is_body)
        return FAIL(WEFT_MISMATCH, "no capture that can end here was begun on the CPU by this thread");
    *out = cpu_capturing.graph;
    bool has_failed = cpu_capturing.has_failed;
    cpu_capturing = (cpu_capture){0};
    return has_failed ? FAIL(WEFT_MISMATCH, "the body of a conditional could not be captured") : WEFT_OK;
}

// The capture ends before anything else can fail.
static weft_status end_on_gpu(weft_stream *stream, weft_device *device, bool is_piece, weft_graph **out) {
    cuda_graph *on_gpu;
    keeper *kept;
    WEFT_TRY(is_piece ? cuda_piece_end(stream, &on_gpu, &kept) : cuda_capture_end(stream, &on_gpu, &kept));
    weft_status status = new_graph(device, out);
    if (status != WEFT_OK) cuda_graph_release(on_gpu);
    WEFT_TRY(status);
    (*out)->on_gpu = on_gpu;
    (*out)->keeper = kept;
    return WEFT_OK;
}

static weft_status end_on(weft_device *device, weft_stream *stream, bool is_piece, weft_graph **out) {
    weft_graph *graph = NULL;
    weft_status status = stream ? end_on_gpu(stream, device, is_piece, &graph) : end_on_cpu(&graph);
    if (status != WEFT_OK) weft_graph_release(graph);
    WEFT_TRY(status);
    graph->has_checks = graph->keeper && (keeper_find(graph->keeper, &kept_check, is_any, NULL) ||
                                          keeper_find(graph->keeper, &kept_graph, has_checks, NULL));
    *out = graph;
    return WEFT_OK;
}

weft_status weft_capture_end(const weft_capture_desc *desc, weft_graph **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(desc);
    weft_device *device = desc->device;
    weft_stream *stream;
    WEFT_TRY(find_target(&device, desc->stream, &stream));
    weft_status status = end_on(device, stream, false, out);
    weft_stream_release(stream);
    return status;
}

bool weft_device_is_capturing(weft_device *device) {
    return device && (device->info.is_cuda ? cuda_is_capturing(device) : cpu_capturing.steps != NULL);
}

// ---- Replaying

static weft_status require_own(const weft_graph *graph) {
    REQUIRE(graph);
    return footprint_of(graph->keeper)
               ? WEFT_OK
               : FAIL(WEFT_MISMATCH, "the graph of an external capture belongs to the library that began it");
}

static weft_status queue_graph(const queue *q, void *context) {
    weft_graph *graph = context;
    if (q->scope.keeper) {
        WEFT_TRY(keeper_add(q->scope.keeper, &kept_graph, graph));
        WEFT_TRY(footprint_add_child(&q->scope, footprint_of(graph->keeper)));
        return q->stream ? cuda_graph_launch(graph->on_gpu, q->stream, true)
                         : recording_add_child(q->handle, &graph->steps);
    }
    check_visit visit = {false};
    if (visit_checks(&visit, graph)) return visit.status;
    WEFT_TRY(
        TIMED(timing_start(q, WEFT_WORK_GRAPH, "", "graph"),
              q->stream ? cuda_graph_launch(graph->on_gpu, q->stream, false) : recording_run(&graph->steps)));
    visit.reports = true;
    visit_checks(&visit, graph);
    return visit.status;
}

static weft_status replay(const queue *q, void *context) {
    const footprint *f = footprint_of(((weft_graph *)context)->keeper);
    if (recording_tape()) WEFT_TRY(tape_graph(recording_tape(), f));
    footprint_count_writes(f);
    return queue_graph(q, context);
}

// Runs `work` with the device's queue, and with all else that it does going to `stream`.
static weft_status with_queue(weft_device *device, weft_stream *stream,
                              weft_status (*work)(const queue *, void *), void *context) {
    weft_stream *outer = named_stream, *chosen;
    WEFT_TRY(find_target(&device, stream, &chosen));
    named_stream = chosen;
    queue q;
    weft_status status = queue_open(device, &q);
    status = queue_close(&q, status == WEFT_OK ? work(&q, context) : status);
    named_stream = outer;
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
    if (graph->on_gpu) return cuda_graph_write_dot(graph->on_gpu, path, verbose);
    FILE *file = fopen(path, "we");
    if (file) recording_write_dot(&graph->steps, file);
    return file && fclose(file) == 0 ? WEFT_OK
                                     : FAIL(WEFT_IO_ERROR, "cannot write %s: %s", path, strerror(errno));
}

// ---- Pieces of bodies

weft_status piece_begin(weft_stream *stream, keeper **out) {
    footprint *f;
    WEFT_TRY(footprint_create(&f));
    weft_status status = stream ? cuda_piece_begin(stream, out) : begin_on_cpu(false);
    if (status != WEFT_OK) footprint_free(f);
    WEFT_TRY(status);
    if (!stream) {
        cpu_capturing.scope.is_body = true;
        *out = cpu_capturing.scope.keeper;
    }
    footprint_attach(f, *out);
    return WEFT_OK;
}

weft_status piece_end(weft_device *device, weft_stream *stream, weft_graph **out) {
    if (!stream) cpu_capturing.scope.is_body = false;
    return end_on(device, stream, true, out);
}

// A stream that is named for another device does not take the work.
static weft_stream *named_for(const weft_device *device) {
    return named_stream && weft_stream_describe(named_stream)->device == device ? named_stream : NULL;
}

weft_status piece_queue(weft_graph *piece) {
    return with_queue(piece->device, named_for(piece->device), queue_graph, piece);
}

const footprint *piece_footprint(const weft_graph *piece) { return footprint_of(piece->keeper); }

// ---- Conditionals

typedef struct conditional {
    const weft_condition_desc *desc;
    bool loops;
    bool is_own; // the library's, which no tape sees
    weft_stream *named_in_bodies;
} conditional;

static weft_status record_on_cpu(const conditional *c) {
    weft_body *bodies[2] = {c->desc->body, c->desc->otherwise};
    cpu_capture outer = cpu_capturing;
    recording *recordings;
    weft_status status =
        recording_add_condition(outer.steps, c->desc->condition->info.data, c->loops, &recordings);
    for (int i = 0; i < 2 && status == WEFT_OK; i++) {
        cpu_capturing.scope = (capture_scope){outer.scope.keeper, new_scope_id(), true};
        cpu_capturing.steps = &recordings[i];
        if (bodies[i]) status = bodies[i](c->desc->user);
    }
    outer.has_failed = cpu_capturing.has_failed || status != WEFT_OK;
    cpu_capturing = outer;
    return status;
}

weft_status condition_flag(weft_array *condition, weft_array **out) {
    return array_view(condition, &(view){condition->view.data, sizeof(int32_t), 1, {1}, {sizeof(int32_t)}},
                      out);
}

static weft_status read_flag(weft_array *condition, bool *out) {
    weft_array *first;
    int32_t flag = 0;
    WEFT_TRY(condition_flag(condition, &first));
    weft_status status = weft_array_read(first, &flag, sizeof flag);
    weft_array_release(first);
    *out = flag;
    return status;
}

static weft_status branch(const queue *q, void *context) {
    const conditional *c = context;
    const weft_condition_desc *desc = c->desc;
    if (q->scope.keeper) {
        if (recording_tape() && !c->is_own)
            return tape_capture_conditional(recording_tape(), q, desc, c->loops);
        WEFT_TRY(queue_use(q, desc->condition));
        WEFT_TRY(footprint_add(&q->scope, desc->condition, ACCESS_READS));
        named_stream = c->named_in_bodies;
        if (body_is_in_pieces(q)) return body_add_conditional(desc, c->loops);
        return q->stream ? cuda_capture_condition(q->stream, desc->condition->info.data, c->loops, desc)
                         : record_on_cpu(c);
    }
    for (bool is_set;;) {
        named_stream = q->stream;
        WEFT_TRY(read_flag(desc->condition, &is_set));
        named_stream = c->named_in_bodies;
        weft_body *body = is_set ? desc->body : desc->otherwise;
        if (body) WEFT_TRY(tape_run_body(c->is_own ? NULL : recording_tape(), body, desc->user));
        if (!c->loops || !is_set) return WEFT_OK;
        WEFT_TRY(poll_interrupt());
    }
}

weft_status queue_conditional(const weft_condition_desc *desc, bool loops) {
    weft_device *device = desc->condition->info.device;
    conditional c = {.desc = desc, .loops = loops, .is_own = true, .named_in_bodies = named_stream};
    return with_queue(device, named_for(device), branch, &c);
}

static weft_status run_conditional(const weft_condition_desc *desc, bool loops) {
    REQUIRE(desc);
    REQUIRE(desc->condition);
    const weft_array_info *info = &desc->condition->info;
    if (info->type != weft_type_scalar(WEFT_INT32) || !info->size)
        return FAIL(WEFT_MISMATCH,
                    "expected an array with an int32 as the condition, but found shape %s of %s",
                    describe_shape(info->ndim, info->shape).chars, info->type->name);
    if (loops && (!desc->body || desc->otherwise))
        return FAIL(WEFT_INVALID_ARGUMENT, "expected a `body` and no `otherwise` for a loop");
    return desc->body || desc->otherwise
               ? with_queue(info->device, desc->stream, branch, &(conditional){.desc = desc, .loops = loops})
               : WEFT_OK;
}

weft_status weft_graph_if(const weft_condition_desc *desc) { return run_conditional(desc, false); }
weft_status weft_graph_while(const weft_condition_desc *desc) { return run_conditional(desc, true); }
