// Routines on the tape.
#include "runtime/tape/tape.h"

// Whether a derivative can start at the array or has reached it.
static bool may_vary(const weft_tape *tape, const weft_array *array) {
    return array && type_has_floats(array->info.type) && (array->grad || tape_find_used(tape, array));
}

static weft_status refuse(const routine_desc *desc, weft_status status, const char *derivative) {
    return FAIL(status, "%s would have to pass through %s, which has no derivative here; %s", derivative,
                desc->name,
                desc->obstacle ? desc->obstacle : "call it off the tape, or on arrays without gradients");
}

// For a routine without a tangent, which is no obstacle if it writes only constants.
static weft_status require_no_tangents(const routine_desc *desc, weft_array *const *of_reads,
                                       weft_array *const *of_writes) {
    (void)of_reads;
    for (int i = 0; i < ROUTINE_ARRAYS; i++) {
        if (of_writes[i]) return refuse(desc, WEFT_UNIMPLEMENTED, "forward mode");
    }
    return WEFT_OK;
}

static weft_status add_entry(weft_tape *tape, const routine_desc *desc) {
    routine_desc *copy = malloc(sizeof *copy + desc->settings_bytes);
    if (!copy) return OUT_OF_MEMORY();
    *copy = *desc;
    if (!desc->tangent) copy->tangent = require_no_tangents;
    if (desc->settings) copy->settings = memcpy(copy + 1, desc->settings, desc->settings_bytes);
    weft_array *arrays[2 * ROUTINE_ARRAYS];
    weft_callback_desc callback = {.user = copy, .release = free, .arrays = arrays};
    for (int i = 0; i < ROUTINE_ARRAYS; i++) {
        if (desc->reads[i]) arrays[callback.array_count++] = desc->reads[i];
        if (desc->writes[i]) arrays[callback.array_count++] = desc->writes[i];
    }
    return tape_add_callback(tape, ENTRY_ROUTINE, &callback);
}

static weft_status record_routine(weft_tape *tape, const routine_desc *desc) {
    bool reads_varying = false, writes_floats = false;
    for (int i = 0; i < ROUTINE_ARRAYS; i++) {
        if (tape->loop) WEFT_TRY(loop_note_read(tape->loop, desc->reads[i]));
        reads_varying |= may_vary(tape, desc->reads[i]);
        writes_floats |= desc->writes[i] && type_has_floats(desc->writes[i]->info.type);
    }
    bool is_recorded = reads_varying && writes_floats && !tape->loop;
    if (is_recorded) WEFT_TRY(add_entry(tape, desc));
    for (int i = 0; is_recorded && i < ROUTINE_ARRAYS; i++) {
        if (desc->reads[i] && desc->needed_reads >> i & 1) WEFT_TRY(tape_need(tape, desc->reads[i]));
    }
    for (int i = 0; i < ROUTINE_ARRAYS; i++) {
        if (desc->writes[i]) WEFT_TRY(tape_before_write(tape, desc->writes[i]));
        if (desc->writes[i] && !is_recorded) WEFT_TRY(tape_record_overwrite(tape, desc->writes[i], NULL));
    }
    return WEFT_OK;
}

// A routine's derivatives know only the arrays' own gradients, so one that the tape has given stops there.
weft_status tape_routine(weft_tape *tape, const routine_desc *desc) {
    CLAIM(tape);
    if (!tape->options.differentiates_all) return record_routine(tape, desc);
    routine_desc adopted = *desc;
    weft_status status = WEFT_OK;
    bool is_changed = false;
    for (int i = 0; i < ROUTINE_ARRAYS; i++) {
        for (int k = 0; k < ROUTINE_ARRAYS; k++) adopt_note_write(tape, desc->writes[i], desc->reads[k]);
        adopted.reads[i] = adopted.writes[i] = NULL;
    }
    for (int i = 0; i < ROUTINE_ARRAYS && status == WEFT_OK && !tape->loop; i++) {
        status = adopt_array(tape, desc->reads[i], &adopted.reads[i]);
        if (status == WEFT_OK) status = adopt_array(tape, desc->writes[i], &adopted.writes[i]);
        is_changed |= adopted.reads[i] != desc->reads[i] || adopted.writes[i] != desc->writes[i];
    }
    adopted.adjoint = NULL;
    adopted.tangent = NULL;
    if (desc->adjoint) adopted.obstacle = "create all of its arrays of floats with requires_grad";
    if (status == WEFT_OK) status = record_routine(tape, is_changed ? &adopted : desc);
    for (int i = 0; i < ROUTINE_ARRAYS; i++) {
        weft_array_release(adopted.reads[i]);
        weft_array_release(adopted.writes[i]);
    }
    return status;
}

weft_status gradient_is_zero(weft_array *gradient, bool *out) {
    size_t bytes = gradient ? (size_t)gradient->info.size * gradient->info.type->size_bytes : 0, zeros = 0;
    if (bytes && !is_captured(gradient->info.device)) {
        char *values = malloc(bytes);
        weft_status status = values ? weft_array_read(gradient, values, bytes) : OUT_OF_MEMORY();
        while (status == WEFT_OK && zeros < bytes && !values[zeros]) zeros++;
        free(values);
        WEFT_TRY(status);
    }
    *out = zeros == bytes;
    return WEFT_OK;
}

// A routine without an adjoint is no obstacle to a loss that does not depend on it.
static weft_status require_zeros(const routine_desc *desc, weft_array *gradient) {
    bool is_zero;
    WEFT_TRY(gradient_is_zero(gradient, &is_zero));
    return is_zero ? WEFT_OK : refuse(desc, WEFT_GRADIENT_ERROR, "the gradient");
}

weft_status routine_reverse(const entry *e, retention *r) {
    const routine_desc *desc = e->callback->user;
    bool writes_gradient = false;
    for (int i = 0; i < ROUTINE_ARRAYS; i++) {
        weft_array *gradient = weft_array_grad(desc->writes[i]);
        writes_gradient |= gradient != NULL;
        WEFT_TRY(desc->adjoint ? retention_before(r, gradient) : require_zeros(desc, gradient));
    }
    if (desc->adjoint && writes_gradient) WEFT_TRY(desc->adjoint(desc));
    return retention_after(r);
}

static bool lists(const weft_callback_desc *callback, const weft_array *array) {
    for (int i = 0; i < callback->array_count; i++) {
        if (arrays_overlap(callback->arrays[i], array)) return true;
    }
    return false;
}

static void warn_of_second_adjoint(const weft_tape *tape, const entry *e) {
    const routine_desc *desc = e->callback->user;
    const entry *next = e + 1, *end = tape->entries.items + tape->entries.count;
    while (next < end && (next->kind == ENTRY_SAVED || next->kind == ENTRY_SCOPE)) next++;
    if (next < end && next->kind == ENTRY_CALLBACK && lists(next->callback, desc->reads[0]) &&
        lists(next->callback, desc->writes[0]))
        warn("the tape differentiates %s itself; if the function that was recorded after it is its adjoint "
             "too, "
             "the gradient may count twice, so drop that function or call %s off the tape",
             desc->name, desc->name);
}

void routine_review(const weft_tape *tape, const weft_tape *part, const entry *e) {
    static atomic_bool warned;
    const routine_desc *desc = e->callback->user;
    if (desc->is_often_reversed_by_hand) warn_of_second_adjoint(part, e);
    bool from_cut = false, varies = false;
    for (int i = 0; i < ROUTINE_ARRAYS; i++) {
        if (desc->inert_reads >> i & 1) continue;
        from_cut |= tape_is_cut(tape, desc->reads[i]);
        varies |= from_cut || weft_array_grad(desc->reads[i]);
    }
    for (int i = 0; i < ROUTINE_ARRAYS; i++) {
        if (!desc->writes[i] || !type_has_floats(desc->writes[i]->info.type)) continue;
        tape_find_used(tape, desc->writes[i])->is_cut |= varies;
        if (from_cut && desc->writes[i]->grad && !atomic_exchange(&warned, true))
            warn("an input of %s was computed from an array that has a gradient, but has none itself, so the "
                 "gradient stops there; create it with requires_grad",
                 desc->name);
    }
}
