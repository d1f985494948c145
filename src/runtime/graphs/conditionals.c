#include "runtime/graphs/conditionals.h"

#include "base/interrupt.h"
#include "runtime/graphs/bodies.h"
#include "runtime/graphs/graph.h"
#include "runtime/hook.h"

typedef struct conditional {
    const weft_condition_desc *desc;
    bool loops;
    bool is_own; // the library's, which no tape sees
    weft_stream *named_in_bodies;
} conditional;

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

// ---- In a capture

static weft_status add_to_graph(const queue *q, const conditional *c) {
    const graph_ops *graphs = q->device->backend->graphs;
    device_command wanted = {COMMAND_CONDITIONAL, .conditional = {c->desc->condition->info.data, c->loops}};
    if (!q->scope.commands) return graphs->capture_conditional(q->stream, &wanted.conditional, c->desc);
    listed_command *item;
    WEFT_TRY(command_copy(&wanted, &item));
    weft_status status = graphs->capture_conditional(q->stream, &item->command.conditional, c->desc);
    return commands_append(q->scope.commands, item, status);
}

static weft_status capture_conditional(const queue *q, const conditional *c) {
    weft_tape *tape = c->is_own ? NULL : recording_tape();
    if (tape) return hook_of(tape)->capture_conditional(tape, q, c->desc, c->loops);
    WEFT_TRY(queue_use(q, c->desc->condition));
    WEFT_TRY(footprint_add(&q->scope, c->desc->condition, ACCESS_READS));
    ON_STREAM(c->named_in_bodies);
    return body_is_in_pieces(q) ? body_add_conditional(c->desc, c->loops) : add_to_graph(q, c);
}

// ---- At once

static weft_status run_body(const conditional *c, weft_body *body) {
    if (!body) return WEFT_OK;
    ON_STREAM(c->named_in_bodies);
    weft_tape *tape = c->is_own ? NULL : recording_tape();
    return tape ? hook_of(tape)->run_body(tape, body, c->desc->user) : body(c->desc->user);
}

static weft_status test_on_host(const conditional *c) {
    while (true) {
        bool is_set;
        WEFT_TRY(read_flag(c->desc->condition, &is_set));
        WEFT_TRY(run_body(c, is_set ? c->desc->body : c->desc->otherwise));
        if (!c->loops || !is_set) return WEFT_OK;
        WEFT_TRY(poll_interrupt());
    }
}

// ---- Either

static weft_status branch(const queue *q, void *c) {
    return queue_is_capturing(q) ? capture_conditional(q, c) : test_on_host(c);
}

weft_status queue_conditional(const weft_condition_desc *desc, bool loops) {
    weft_device *device = desc->condition->info.device;
    conditional c = {.desc = desc, .loops = loops, .is_own = true, .named_in_bodies = named_stream};
    return with_queue(device, named_stream_of(device), branch, &c);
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
