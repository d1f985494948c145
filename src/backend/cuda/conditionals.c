// Conditional nodes, and the streams that capture their bodies.
#include "backend/cuda/capture.h"
#include "backend/cuda/condition_arguments.h"
#include "backend/programs.h"

bool cuda_has_conditionals(void) {
    if (cuda_driver_version() < 12040 || !driver.cuGraphAddNode || !driver.cuStreamBeginCaptureToGraph ||
        !driver.cuGraphConditionalHandleCreate)
        return false;
    return program_bundled_arch(cuda_gpus.at(0)->info.arch, &(program_launch){"condition.cu"}) ||
           cuda_compiles_conditions(0);
}

typedef struct conditional {
    weft_stream *stream;
    capture *root;
    const weft_condition_desc *desc;
    const conditional_command *listed;
    condition_arguments arguments;
} conditional;

typedef struct branch {
    weft_body *body;
    command_list *commands;
} branch;

static weft_status test_flag(conditional *c) {
    return cuda_launch_program(
        c->stream->info.device, c->stream->info.handle,
        &(program_launch){"condition.cu", KERNEL_ENTRY, NULL, 1, 1, &c->arguments, sizeof c->arguments});
}

// Meanwhile the stream stands for the one that captures the body, whichever way the body comes to name it.
static weft_status capture_body(conditional *c, branch b, cu_handle graph, cu_handle inner) {
    position at = {0};
    CU_TRY(cuStreamBeginCaptureToGraph, inner, graph, NULL, NULL, 0, CU_MODE_RELAXED);
    weft_status status = capture_locate(inner, false, &at);
    capture scope = {
        .scope = {.keeper = c->root->scope.keeper, .commands = b.commands, .id = at.id, .is_body = true},
        .root = c->root};
    capture_link(&scope);
    cu_handle outer = stream_exchange_handle(c->stream, inner);
    if (status == WEFT_OK) status = b.body(c->desc->user);
    if (status == WEFT_OK) status = capture_join_forks(inner, b.commands);
    if (status == WEFT_OK && c->listed->loops) status = test_flag(c);
    stream_exchange_handle(c->stream, outer);
    capture_unlink(&scope);
    cu_result result = driver.cuStreamEndCapture(inner, &graph);
    return status == WEFT_OK && result ? driver_failure(result, "cuStreamEndCapture") : status;
}

static weft_status add_conditional(conditional *c, branch b, uint64_t handle) {
    enum { CONDITIONAL_NODE = 13 };
    gpu *g = gpu_of(c->stream->info.device);
    cu_conditional_node parameters = {CONDITIONAL_NODE, .handle = handle, c->listed->loops, 1,
                                      .context = g->context};
    cu_handle node, inner;
    position at;
    ENTER(g);
    WEFT_TRY(capture_locate(c->stream->info.handle, true, &at));
    CU_TRY(cuGraphAddNode, &node, at.graph, at.after, at.count, &parameters);
    CU_TRY(cuStreamUpdateCaptureDependencies, c->stream->info.handle, &node, 1, true);
    CU_TRY(cuStreamCreateWithPriority, &inner, CU_STREAM_NON_BLOCKING, c->stream->info.priority);
    weft_status status = capture_body(c, b, parameters.bodies[0], inner);
    RELAX();
    driver.cuStreamDestroy(inner);
    return status;
}

// Two nodes of one body each work with more drivers than one node of two. One kernel sets both handles.
static weft_status add_conditionals(conditional *c) {
    const branch branches[2] = {{c->desc->body, c->listed->body}, {c->desc->otherwise, c->listed->otherwise}};
    gpu *g = gpu_of(c->stream->info.device);
    position at;
    ENTER(g);
    WEFT_TRY(capture_locate(c->stream->info.handle, false, &at));
    for (int i = 0; i < 2; i++) {
        uint64_t handle = 0;
        if (branches[i].body) CU_TRY(cuGraphConditionalHandleCreate, &handle, at.graph, g->context, 0, 0);
        c->arguments.handles[i] = handle;
        c->arguments.is_used[i] = branches[i].body != NULL;
    }
    WEFT_TRY(test_flag(c));
    for (int i = 0; i < 2; i++) {
        if (branches[i].body) WEFT_TRY(add_conditional(c, branches[i], c->arguments.handles[i]));
    }
    return WEFT_OK;
}

static weft_status find_outer(const weft_stream *stream, capture **out) {
    if (!cuda_has_conditionals()) {
        int version = cuda_driver_version();
        return FAIL(WEFT_UNAVAILABLE,
                    "conditionals in a graph need a driver for CUDA 12.4 or newer, but this one is for %d.%d",
                    version / 1000, version % 1000 / 10);
    }
    WEFT_TRY(capture_of(stream, out));
    return *out ? WEFT_OK : FAIL(WEFT_MISMATCH, "the stream's capture has ended");
}

static weft_status note_outcome(capture *root, weft_status status) {
    if (status != WEFT_OK && !root->failure) root->failure = strdup(weft_last_error());
    return status;
}

weft_status cuda_capture_conditional(weft_stream *stream, const conditional_command *listed,
                                     const weft_condition_desc *desc) {
    capture *outer;
    WEFT_TRY(find_outer(stream, &outer));
    // The test of the flag, and a node for each body.
    if (outer->scope.commands) outer->scope.commands->own_node_count += 1u + !!desc->body + !!desc->otherwise;
    return note_outcome(outer->root,
                        add_conditionals(&(conditional){stream, outer->root, desc, listed, {listed->flag}}));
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

weft_status cuda_set_capture_aside(weft_stream *stream, weft_body *work, void *user) {
    capture *outer;
    WEFT_TRY(find_outer(stream, &outer));
    return note_outcome(outer->root, call_aside(stream, work, user));
}
