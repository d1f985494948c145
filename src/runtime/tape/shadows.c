// Where forward mode keeps its tangents.
//
// Each gradient's memory gets shadows: one for the tangents of the values, and for a Hessian-vector product
// two more, for the adjoints and their tangents. So views share tangents just as they share gradients.
//
// A struct array or an object holds the addresses of its arrays' gradients, and a kernel looks for their
// tangents there. For a tape with such a launch, the gradients' own memory is *borrowed* as the shadow: its
// contents are put aside, and come back at the end.
#include "runtime/arrays/copy.h"
#include "runtime/launches/objects.h"
#include "runtime/objects/object.h"
#include "runtime/tape/tape.h"

typedef struct shadow {
    struct shadow *older;
    weft_array *own; // all bytes of the gradient's buffer
    weft_array *bytes[SHADOW_COUNT];
    weft_array *aside; // what `own` held, if it is borrowed
} shadow;

static weft_status find_gradient(void *found, weft_array *array) {
    *(bool *)found |= array->grad != NULL;
    return WEFT_OK;
}

bool launch_follows_addresses(const weft_command *launch) {
    const kernel_facts *facts = launch->job.facts;
    bool follows =
        launch->kernel->signature->has_nested_arrays && (facts->reads_unknown || facts->writes_unknown);
    object_list_visit(launch->objects, false, find_gradient, &follows);
    return follows;
}

// ---- Making

// Another library's strided array may have values in the gaps between its elements.
static bool holds_values(const weft_tape *tape, const weft_array *grad) {
    const buffer *b = grad->buffer;
    const buffer_notes *notes;
    for (size_t i = 0;
         !b->data && !grad->info.is_contiguous && (notes = pointer_map_next(&tape->buffers, &i));) {
        const buffer *other = notes->buffer;
        if (other->device == b->device && other->low < b->low + b->size_bytes &&
            b->low < other->low + other->size_bytes)
            return true;
    }
    return tape_find_used(tape, grad);
}

static weft_status borrow(const shadow_set *set, shadow *s, const weft_array *grad) {
    if (grad->info.read_only || holds_values(set->tape, grad))
        return FAIL(WEFT_UNIMPLEMENTED,
                    "forward mode through struct arrays, meshes or volumes keeps tangents in the memory of "
                    "gradients, but one is read-only, or shares its memory with values on the tape");
    WEFT_TRY(array_snapshot(s->own, &s->aside));
    s->bytes[TANGENT] = weft_array_retain(s->own);
    return array_fill_values(s->own, NULL);
}

static weft_status add_shadow(shadow_set *set, buffer *b, shadow **out) {
    shadow *s = *out = calloc(1, sizeof *s);
    if (!s) return OUT_OF_MEMORY();
    s->older = set->newest;
    set->newest = s;
    view all = {.data = (char *)b->low,
                .element_bytes = 1,
                .ndim = 1,
                .shape = {(int64_t)b->size_bytes},
                .strides_bytes = {1}};
    WEFT_TRY(array_in_buffer(b, weft_type_scalar(WEFT_UINT8), &all, &s->own));
    return pointer_map_set(&set->by_buffer, (uintptr_t)b, s);
}

// The elements of `like`, in bytes that stand for its buffer.
static weft_status view_in(weft_array *bytes, const weft_array *like, weft_array **out) {
    view v = like->view;
    v.data = (char *)((uintptr_t)bytes->info.data + ((uintptr_t)v.data - like->buffer->low));
    return array_in_buffer(bytes->buffer, like->info.type, &v, out);
}

weft_status shadow_find(shadow_set *set, const weft_array *array, shadow_kind kind, weft_array **out) {
    const weft_array *grad = weft_array_grad(array);
    *out = NULL;
    if (!grad) return WEFT_OK;
    bool is_closed = set->is_closed;
    while (set->outer && set->loop_number != maker_number(grad)) {
        set = set->outer;
        is_closed |= set->is_closed;
    }
    shadow *s = pointer_map_get(&set->by_buffer, (uintptr_t)grad->buffer);
    if (!s && is_closed)
        return FAIL(WEFT_UNIMPLEMENTED, "captured forward mode cannot pass through a checkpointed loop in a "
                                        "conditional, if the loop uses one array with two gradients");
    if (!s) WEFT_TRY(add_shadow(set, grad->buffer, &s));
    if (!s->bytes[kind])
        WEFT_TRY(set->borrows ? borrow(set, s, grad) : array_create_shadow(s->own, &s->bytes[kind]));
    return view_in(s->bytes[kind], grad, out);
}

weft_status shadow_put_aside(const shadow_set *set, weft_array *array, weft_array **out) {
    const shadow *s = pointer_map_get(&set->by_buffer, (uintptr_t)array->buffer);
    if (s && s->aside) return view_in(s->aside, array, out);
    *out = weft_array_retain(array);
    return WEFT_OK;
}

// ---- Ending

// Buffers that wrap the same memory get it back from the one that was borrowed first.
weft_status shadows_end(shadow_set *set, weft_status status) {
    for (shadow *s; (s = set->newest); free(s)) {
        set->newest = s->older;
        weft_status restored = s->aside ? array_copy_values(s->own, s->aside) : WEFT_OK;
        if (status == WEFT_OK) status = restored;
        weft_array_release(s->own);
        weft_array_release(s->aside);
        for (int kind = 0; kind < SHADOW_COUNT; kind++) weft_array_release(s->bytes[kind]);
    }
    pointer_map_clear(&set->by_buffer, NULL);
    return status;
}
