// The graphs of a function. Each serves the calls that have its shapes and values.
//
// A graph works on fixed addresses. A *staged* one has arrays of its own, which a call copies to and from.
// Any other works on XLA's memory, and serves only calls with the same addresses. On the CPU those change
// with almost every call, so there all graphs are staged. A function has its device to itself (run.c), and so
// its staging arrays too.
#include "base/hash.h"
#include "xla/xla.h"

#include <stdio.h>

typedef struct kept_graph {
    struct kept_graph *next;
    digest key;
    weft_graph *graph;
    int staging_count;
    weft_array *staging[]; // of bytes, by parameter
} kept_graph;

static void kept_graph_free(kept_graph *kept) {
    weft_graph_release(kept->graph);
    for (int i = 0; i < kept->staging_count; i++) weft_array_release(kept->staging[i]);
    free(kept);
}

static bool is_staged(const xla_call *call) {
    return call->target->desc.graphs == WEFT_XLA_STAGED_GRAPHS || !call->stream;
}

// ---- The target's list

static void digest_tensor(digest *key, const xla_tensor *t, bool with_address) {
    digest_word(key, with_address ? (uintptr_t)t->data : 0);
    digest_bytes(key, t->shape, sizeof t->shape);
    digest_word(key, (uint64_t)t->batch_rank);
    for (int d = 0; d < t->batch_rank; d++) digest_word(key, (uint64_t)t->batch_shape[d]);
}

// Work on two streams may overlap, so each has its own graphs.
static digest key_of(const xla_call *call) {
    digest key = {0};
    digest_word(&key, (uint64_t)call->ordinal);
    digest_word(&key, (uintptr_t)call->device);
    digest_word(&key, call->stream ? (uintptr_t)call->stream->info.handle : 0);
    for (int i = 0; i < parameter_count(call); i++) {
        const xla_argument *a = &call->arguments[i];
        if (a->value) digest_bytes(&key, a->value, parameter_at(call, i)->type->size_bytes);
        digest_tensor(&key, &a->operand, !is_staged(call));
        digest_tensor(&key, &a->result, !is_staged(call));
    }
    return key;
}

// Takes it out of the list, so that no other thread drops it while it is in use. NULL if there is none.
static kept_graph *take_graph(xla_target *target, digest key) {
    pthread_mutex_lock(&target->lock);
    kept_graph **link = &target->graphs;
    while (*link && memcmp(&(*link)->key, &key, sizeof key) != 0) link = &(*link)->next;
    kept_graph *found = *link;
    if (found) *link = found->next;
    pthread_mutex_unlock(&target->lock);
    return found;
}

static void keep_graph(xla_target *target, kept_graph *kept) {
    pthread_mutex_lock(&target->lock);
    kept->next = target->graphs;
    target->graphs = kept;
    pthread_mutex_unlock(&target->lock);
    graphs_trim(target, target->graph_limit);
}

void graphs_trim(xla_target *target, int limit) {
    if (limit < 0) return;
    pthread_mutex_lock(&target->lock);
    kept_graph **link = &target->graphs;
    for (int i = 0; *link && i < limit; i++) link = &(*link)->next;
    kept_graph *dropped = *link;
    *link = NULL;
    pthread_mutex_unlock(&target->lock);
    while (dropped) {
        kept_graph *next = dropped->next;
        kept_graph_free(dropped);
        dropped = next;
    }
}

int graphs_count(xla_target *target) {
    int count = 0;
    pthread_mutex_lock(&target->lock);
    for (const kept_graph *kept = target->graphs; kept; kept = kept->next) count++;
    pthread_mutex_unlock(&target->lock);
    return count;
}

// ---- Staging

static weft_status make_staging(const xla_call *call, kept_graph *kept) {
    for (int i = 0; i < kept->staging_count; i++) {
        weft_array_desc desc = {weft_type_scalar(WEFT_UINT8), call->device,
                                .shape = {(int64_t)tensor_bytes(passed_tensor(call, i))}};
        WEFT_TRY(weft_array_create(&desc, &kept->staging[i]));
    }
    return WEFT_OK;
}

static weft_status copy_in(const xla_call *call, const kept_graph *kept) {
    for (int i = 0; i < kept->staging_count; i++) {
        const weft_xla_parameter *p = parameter_at(call, i);
        const xla_tensor *t = passed_tensor(call, i);
        if (is_operand(p) && !(p->skips_copy_in && kept->graph))
            WEFT_TRY(call_copy_bytes(call, kept->staging[i]->view.data, t->data, tensor_bytes(t)));
    }
    return WEFT_OK;
}

static weft_status copy_out(const xla_call *call, const kept_graph *kept) {
    for (int i = 0; i < kept->staging_count; i++) {
        const weft_xla_parameter *p = parameter_at(call, i);
        const xla_tensor *t = &call->arguments[i].result;
        if (!is_result(p) || (p->skips_copy_out && is_operand(p))) continue;
        WEFT_TRY(call_copy_bytes(call, t->data, p->skips_copy_out ? NULL : kept->staging[i]->view.data,
                                 tensor_bytes(t)));
    }
    return WEFT_OK;
}

static weft_status forward_on_staging(const xla_call *call, const kept_graph *kept) {
    xla_call staged = *call;
    staged.arguments = malloc((size_t)kept->staging_count * sizeof *staged.arguments);
    if (!staged.arguments) return OUT_OF_MEMORY();
    for (int i = 0; i < kept->staging_count; i++) {
        xla_tensor t = *passed_tensor(call, i);
        t.data = kept->staging[i]->view.data;
        staged.arguments[i] = (xla_argument){call->arguments[i].value, .operand = t, .result = t};
    }
    weft_status status = call_forward(&staged);
    free(staged.arguments);
    return status;
}

// ---- Capturing

// The capture ends also if the function fails, whose message is then the one to report.
static weft_status capture_on(weft_stream *stream, const xla_call *call, kept_graph *kept) {
    ON_THREADS_STREAM(stream);
    weft_capture_desc desc = {call->device, stream};
    WEFT_TRY(weft_capture_begin(&desc));
    weft_status status = kept->staging_count ? forward_on_staging(call, kept) : call_forward(call);
    char message[ERROR_TEXT_BYTES];
    snprintf(message, sizeof message, "%s", weft_last_error());
    weft_status ended = weft_capture_end(&desc, &kept->graph);
    return status == WEFT_OK ? ended : FAIL(status, "%s", message);
}

// Other threads of XLA may queue work on its stream meanwhile, so a GPU captures another.
static weft_status capture(const xla_call *call, kept_graph *kept) {
    weft_stream *stream = NULL;
    if (call->stream)
        WEFT_TRY(weft_stream_create(&(weft_stream_desc){call->device, .non_blocking = true}, &stream));
    weft_status status = capture_on(stream, call, kept);
    weft_stream_release(stream);
    return status;
}

// ---- Replaying

static weft_status replay(const xla_call *call, kept_graph *kept) {
    if (!kept->graph) WEFT_TRY(make_staging(call, kept));
    if (kept->staging_count) WEFT_TRY(call_start_in_outs(call));
    WEFT_TRY(copy_in(call, kept));
    if (!kept->graph) WEFT_TRY(capture(call, kept));
    WEFT_TRY(weft_graph_launch(kept->graph, call->stream));
    return copy_out(call, kept);
}

weft_status call_replay(const xla_call *call) {
    digest key = key_of(call);
    kept_graph *kept = take_graph(call->target, key);
    if (!kept) {
        int staging_count = is_staged(call) ? parameter_count(call) : 0;
        kept = calloc(1, sizeof *kept + (size_t)staging_count * sizeof(weft_array *));
        if (!kept) return OUT_OF_MEMORY();
        kept->key = key;
        kept->staging_count = staging_count;
    }
    weft_status status = replay(call, kept);
    if (status == WEFT_OK)
        keep_graph(call->target, kept);
    else
        kept_graph_free(kept);
    return status;
}
