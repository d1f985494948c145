#include "runtime/routines/routine.h"

#include "runtime/arrays/footprint.h"
#include "runtime/hook.h"

typedef struct scratch {
    struct scratch *next;
    buffer *buffer;
} scratch;

static weft_status check_array(const routine_desc *desc, const weft_array *array, bool is_written) {
    if (array && array->info.device != desc->device)
        return FAIL(WEFT_MISMATCH, "%s: expected all arrays on %s, but one is on %s", desc->name,
                    desc->device->info.alias, array->info.device->info.alias);
    if (array && is_written && array->info.read_only)
        return FAIL(WEFT_MISMATCH, "%s: an array that it would write is read-only", desc->name);
    return WEFT_OK;
}

weft_status routine_begin(routine *r, const routine_desc *desc) {
    for (int i = 0; i < ROUTINE_ARRAYS; i++) {
        WEFT_TRY(check_array(desc, desc->reads[i], false));
        WEFT_TRY(check_array(desc, desc->writes[i], true));
    }
    *r = (routine){desc->name, desc->device, .paused = tape_switch(NULL)};
    WEFT_TRY(queue_open(desc->device, &r->q));
    for (int i = 0; i < ROUTINE_ARRAYS; i++) {
        WEFT_TRY(routine_use(r, desc->reads[i]));
        WEFT_TRY(routine_use(r, desc->writes[i]));
        WEFT_TRY(footprint_add(&r->q.scope, desc->reads[i], ACCESS_INPUT));
        WEFT_TRY(footprint_add(&r->q.scope, desc->writes[i], ACCESS_OUTPUT));
        if (desc->writes[i]) array_count_write(desc->writes[i]);
    }
    return r->paused ? hook_of(r->paused)->before_routine(r->paused, desc) : WEFT_OK;
}

void routine_end(routine *r) {
    if (!r->device) return;
    for (scratch *s; (s = r->scratch); free(s)) {
        r->scratch = s->next;
        buffer_release(s->buffer);
    }
    queue_close(&r->q, WEFT_OK);
    tape_switch(r->paused);
}

weft_status routine_use(routine *r, const weft_array *array) { return queue_use(&r->q, array); }

weft_status routine_scratch(routine *r, size_t size_bytes, void *out) {
    scratch *s = calloc(1, sizeof *s);
    if (!s) return OUT_OF_MEMORY();
    s->next = r->scratch;
    r->scratch = s;
    weft_memory_kind kind = r->device->info.has_pool ? WEFT_MEMORY_POOLED : WEFT_MEMORY_UNKNOWN;
    WEFT_TRY(buffer_create(r->device, kind, size_bytes, CONTENTS_ANY, &s->buffer));
    memcpy(out, &s->buffer->data, sizeof(void *));
    return WEFT_OK;
}

weft_status routine_zero(routine *r, void *data, size_t size_bytes) {
    view dest = view_of_bytes(data, size_bytes);
    return size_bytes ? queue_fill(&r->q, &dest, NULL) : WEFT_OK;
}

weft_status routine_copy(routine *r, void *dest, const void *source, size_t size_bytes) {
    view to = view_of_bytes(dest, size_bytes), from = view_of_bytes(source, size_bytes);
    return size_bytes ? queue_copy(&r->q, &to, &from) : WEFT_OK;
}

weft_status routine_on_cpu(routine *r, host_function *function, const void *arguments,
                           size_t argument_bytes) {
    return queue_submit(
        &r->q, &(device_command){COMMAND_CALL, r->name, .call = {function, arguments, argument_bytes}});
}

weft_status routine_on_gpu(routine *r, const program_launch *launch) {
    if (!launch->blocks) return WEFT_OK;
    weft_status status = queue_submit(&r->q, &(device_command){COMMAND_PROGRAM, r->name, .program = launch});
    if (status == WEFT_OK && verifies_launches && !queue_is_capturing(&r->q))
        status = weft_stream_synchronize(r->q.stream);
    if (status != WEFT_OK) error_annotate("in %s on %s", r->name, r->device->info.alias);
    return status;
}

weft_status routine_multiply(routine *r, blas_product product) {
    const blas_ops *blas = r->device->backend->blas;
    if (queue_is_capturing(&r->q) && blas->capture_workspace_bytes)
        WEFT_TRY(routine_scratch(r, blas->capture_workspace_bytes(r->device), &product.workspace));
    return queue_submit(&r->q, &(device_command){COMMAND_PRODUCT, r->name, .product = &product});
}
