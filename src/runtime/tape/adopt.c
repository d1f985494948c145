// What a tape does that is to differentiate all of its work: kernels get their derivatives back, and memory
// that is computed from a gradient's array gets a gradient of its own.
//
// That gradient belongs to the buffer. The program's arrays stay as they are, and the tape records views that
// have it. The body of a captured `while` is recorded once, before it is known what a later trip will find
// varying, so there all floats get one.
#include "runtime/arrays/copy.h"
#include "runtime/launches/launch.h"
#include "runtime/tape/tape.h"

// Memory in which some array has had a gradient is left alone, since that would be a second one.
static bool can_adopt(const weft_array *array) {
    return array && !array->grad && array->info.size && type_has_floats(array->info.type) &&
           !array->buffer->has_had_grad && !array->buffer->image && !array->info.type->array_count;
}

static bool varies(const weft_array *array) { return array && (array->grad || array->buffer->varies); }

void adopt_note_unseen_write(const weft_tape *tape, const weft_array *written) {
    if (tape->options.differentiates_all && can_adopt(written)) written->buffer->varies = true;
}

void adopt_note_write(const weft_tape *tape, const weft_array *written, const weft_array *source) {
    if (varies(source) || (source && tape->repeats)) adopt_note_unseen_write(tape, written);
}

// The body of a conditional may run any number of times, so it leaves the zeroing to its outermost tape.
static weft_status require_gradient(const weft_tape *tape, buffer *b) {
    if (b->gradient) return WEFT_OK;
    weft_array *made, *none = NULL;
    weft_array_desc desc = {
        .type = weft_type_scalar(WEFT_UINT8), .device = b->device, .shape = {(int64_t)b->size_bytes}};
    weft_tape *outermost = tape->parent;
    while (outermost && outermost->parent) outermost = outermost->parent;
    WEFT_TRY(array_create(&desc, outermost ? CONTENTS_UNTOUCHED : CONTENTS_ZEROS, &made));
    made->buffer->born_in = b->born_in;
    if (!atomic_compare_exchange_strong(&b->gradient, &none, made)) weft_array_release(made);
    return outermost ? keep_array(&outermost->unzeroed, b->gradient) : WEFT_OK;
}

weft_status adopt_after_bodies(weft_tape *tape) {
    weft_status status = WEFT_OK;
    const weft_array *gradient;
    for (size_t i = 0; status == WEFT_OK && (gradient = pointer_map_next(&tape->unzeroed, &i));)
        status = array_fill_values(gradient, NULL);
    release_arrays(&tape->unzeroed);
    return status;
}

weft_status adopt_array(const weft_tape *tape, weft_array *array, weft_array **out) {
    if (!tape->options.differentiates_all || !can_adopt(array) || !(array->buffer->varies || tape->repeats)) {
        *out = weft_array_retain(array);
        return WEFT_OK;
    }
    *out = NULL;
    WEFT_TRY(require_gradient(tape, array->buffer));
    const weft_array *whole = array->buffer->gradient;
    view of_gradient = array->view;
    of_gradient.data = whole->view.data + ((uintptr_t)array->view.data - array->buffer->low);
    WEFT_TRY(array_view(array, &array->view, out));
    return array_in_buffer(whole->buffer, array->info.type, &of_gradient, &(*out)->grad);
}

// What a launch writes, it may read again for another output.
static void note_launch_writes(const weft_tape *tape, const weft_command *launch) {
    for (uint64_t varying = tape->repeats ? UINT64_MAX : 0, known = 1; known != varying;) {
        known = varying;
        for (int slot = 0; slot < slot_count(launch); slot++) {
            const weft_array *array = launch->slots[slot].values;
            if (can_adopt(array) && (slot_facts(launch, slot)->sources & varying))
                array->buffer->varies = true;
            if (varies(array)) varying |= slot_bit(slot);
        }
    }
}

// The library's own kernels that have no derivative move indices and the like.
weft_status adopt_launch(const weft_tape *tape, const weft_command *launch, weft_command **out) {
    *out = NULL;
    weft_kernel *kernel = launch->kernel;
    if (!tape->options.differentiates_all || launch->skip_tape) return WEFT_OK;
    if (kernel->options.disable_backward && kernel->function.is_builtin) return WEFT_OK;
    note_launch_writes(tape, launch);
    if (tape->loop) return WEFT_OK;
    if (kernel->options.disable_backward)
        WEFT_TRY(kernel_derive(kernel, (kernel_changes){.enables_backward = true}, &kernel));
    WEFT_TRY(command_with_kernel(launch, kernel, out));
    for (int slot = 0; slot < slot_count(launch); slot++) {
        bound_array *bound = &(*out)->slots[slot];
        weft_array_release(bound->values);
        WEFT_TRY(adopt_array(tape, launch->slots[slot].values, &bound->values));
        weft_array_release(bound->gradient);
        bound->gradient = weft_array_retain(weft_array_grad(bound->values));
    }
    return launch_resolve(*out);
}

weft_status adopt_zero_gradients(const weft_tape *tape, uint32_t loop_number) {
    const buffer_notes *notes;
    for (size_t i = 0; tape->options.differentiates_all && (notes = pointer_map_next(&tape->buffers, &i));) {
        const weft_array *gradient = notes->buffer->gradient;
        if (gradient && (!loop_number || maker_number(gradient) == loop_number))
            WEFT_TRY(array_fill_values(gradient, NULL));
    }
    return WEFT_OK;
}
