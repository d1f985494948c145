#include "runtime/routine.h"

#include "backend/cpu/recording.h"
#include "runtime/footprint.h"
#include "runtime/timing.h"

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
    return r->paused ? tape_routine(r->paused, desc) : WEFT_OK;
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

static view bytes_at(const void *data, size_t size_bytes) {
    return (view){(char *)data, 1, 1, {(int64_t)size_bytes}, {1}};
}

weft_status routine_zero(routine *r, void *data, size_t size_bytes) {
    view dest = bytes_at(data, size_bytes);
    if (!size_bytes) return WEFT_OK;
    return TIMED(timing_start_write(&r->q, &dest, NULL, NULL),
                 r->q.backend->fill(r->device, r->q.handle, &dest, NULL));
}

weft_status routine_copy(routine *r, void *dest, const void *source, size_t size_bytes) {
    view to = bytes_at(dest, size_bytes), from = bytes_at(source, size_bytes);
    if (!size_bytes) return WEFT_OK;
    return TIMED(timing_start_write(&r->q, &to, &from, NULL),
                 r->q.backend->copy(r->device, r->q.handle, &to, &from));
}

weft_status routine_on_cpu(routine *r, cpu_function *function, const void *arguments, size_t argument_bytes) {
    if (r->q.handle) return recording_add_call(r->q.handle, function, arguments, argument_bytes);
    return TIMED(timing_start(&r->q, WEFT_WORK_BUILTIN, "builtin kernel ", r->name), function(arguments));
}

weft_status routine_on_gpu(routine *r, const cuda_call *call) {
    if (!call->blocks) return WEFT_OK;
    weft_status status = TIMED(timing_start(&r->q, WEFT_WORK_BUILTIN, "builtin kernel ", call->entry),
                               cuda_run(r->device, r->q.handle, call));
    if (status == WEFT_OK && verifies_launches && !r->q.scope.keeper)
        status = weft_stream_synchronize(r->q.stream);
    if (status != WEFT_OK) error_annotate("in %s on %s", r->name, r->device->info.alias);
    return status;
}
