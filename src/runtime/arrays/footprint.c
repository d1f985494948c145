#include "runtime/arrays/footprint.h"

#include "base/hash.h"
#include "base/pointer_map.h"
#include "runtime/arrays/held.h"
#include "runtime/hook.h"

#include <pthread.h>

// All that it takes to make an array again.
typedef struct array_place {
    buffer *buffer; // NULL for no array
    view view;
} array_place;

typedef struct array_access {
    region_node node;
    const weft_type *type;
    array_place values, grad;
    bool had_grad;              // some array in its buffer, at the time of the capture
    unsigned kinds, held_kinds; // the second for the arrays that its structs describe
} array_access;

// Streams that have forked may add to it from several threads. It does not change after the capture.
struct footprint {
    pthread_mutex_t lock;
    region_index arrays;
    pointer_map objects;
    pointer_map buffers, written; // each to itself
    uint64_t number;
    uint64_t tape_number; // of the last tape that has recorded some of the work, or 0
    bool is_off_tape;     // some of the work is not on that tape
};

static atomic_int footprint_count;

weft_status footprint_create(footprint **out) {
    *out = malloc(sizeof **out);
    if (!*out) return OUT_OF_MEMORY();
    static _Atomic uint64_t made_count;
    **out = (footprint){PTHREAD_MUTEX_INITIALIZER, .number = ++made_count};
    footprint_count++;
    return WEFT_OK;
}

static array_access *access_at(region_node *node) { return OWNER_OF(node, array_access, node); }
static void free_array_access(region_node *node) { free(access_at(node)); }

static void free_object_accesses(void *first) {
    for (object_access *a = first, *next; a; a = next) {
        next = a->next;
        free(a);
    }
}

void footprint_free(footprint *f) {
    if (!f) return;
    regions_clear(&f->arrays, free_array_access);
    pointer_map_clear(&f->objects, free_object_accesses);
    pointer_map_clear(&f->buffers, NULL);
    pointer_map_clear(&f->written, NULL);
    pthread_mutex_destroy(&f->lock);
    free(f);
    footprint_count--;
}

static void release_attached(void *f) { footprint_free(f); }
void footprint_attach(footprint *f, keeper *k) { keeper_attach(k, f, release_attached); }
footprint *footprint_of(keeper *k) { return k ? keeper_attachment(k) : NULL; }

// ---- Adding. These need the lock.

static void note_tape(footprint *f) {
    weft_tape *tape = begun_tape();
    uint64_t number = tape ? hook_of(tape)->note_capture(tape) : 0;
    f->is_off_tape |= !number || (f->tape_number && f->tape_number != number);
    if (number) f->tape_number = number;
}

static bool is_same_place(const array_place *a, const array_place *b) {
    return a->buffer == b->buffer && (!a->buffer || views_equal(&a->view, &b->view));
}

static weft_status add_array_access(footprint *f, const array_access *given) {
    buffer *b = given->values.buffer;
    WEFT_TRY(pointer_map_set(&f->buffers, (uintptr_t)b, b));
    if (given->kinds & ACCESS_WRITES) WEFT_TRY(pointer_map_set(&f->written, (uintptr_t)b, b));
    region r = region_of_view(&given->values.view);
    for (region_node *n = NULL; (n = regions_next_alike(&f->arrays, &r, n));) {
        array_access *known = access_at(n);
        if (known->type != given->type || !is_same_place(&known->values, &given->values) ||
            !known->grad.buffer != !given->grad.buffer)
            continue;
        known->grad = given->grad; // an earlier one was that of a temporary
        known->kinds |= given->kinds;
        known->held_kinds |= given->held_kinds;
        return WEFT_OK;
    }
    array_access *made = malloc(sizeof *made);
    if (!made) return OUT_OF_MEMORY();
    *made = *given;
    regions_add(&f->arrays, &made->node, r);
    return WEFT_OK;
}

static weft_status add_object_access(footprint *f, object_access given) {
    uintptr_t key = hash_mix(given.id, given.tag);
    given.next = pointer_map_get(&f->objects, key);
    for (object_access *known = given.next; known; known = known->next) {
        if (known->device != given.device || known->id != given.id || known->tag != given.tag) continue;
        known->kinds |= given.kinds;
        return WEFT_OK;
    }
    object_access *made = malloc(sizeof *made);
    if (!made) return OUT_OF_MEMORY();
    *made = given;
    weft_status status = pointer_map_set(&f->objects, key, made);
    if (status != WEFT_OK) free(made);
    return status;
}

static weft_status add_array(keeper *k, const weft_array *array, unsigned kinds, unsigned held_kinds) {
    if (!array || !array->info.size) return WEFT_OK;
    array_access a = {.type = array->info.type,
                      .values = {array->buffer, array->view},
                      .had_grad = array->buffer->has_had_grad,
                      .kinds = kinds,
                      .held_kinds = array->info.type->array_count ? held_kinds : 0};
    if (array->grad) a.grad = (array_place){array->grad->buffer, array->grad->view};
    WEFT_TRY(keeper_add_unused(k, &kept_buffer, array->buffer));
    if (array->grad) WEFT_TRY(keeper_add_unused(k, &kept_buffer, array->grad->buffer));
    footprint *f = footprint_of(k);
    note_tape(f);
    return add_array_access(f, &a);
}

static weft_status add_child(footprint *f, const footprint *child) {
    note_tape(f);
    if (!f->tape_number) f->tape_number = child->tape_number;
    for (region_node *n = NULL; (n = regions_next(&child->arrays, n));)
        WEFT_TRY(add_array_access(f, access_at(n)));
    const object_access *a;
    for (size_t i = 0; (a = pointer_map_next(&child->objects, &i));) {
        for (; a; a = a->next) WEFT_TRY(add_object_access(f, *a));
    }
    return WEFT_OK;
}

// ---- During a capture

static _Thread_local bool is_paused;

bool footprints_pause(bool pauses) {
    bool was_paused = is_paused;
    is_paused = pauses;
    return was_paused;
}

static footprint *to_add_to(const capture_scope *scope) {
    return is_paused ? NULL : footprint_of(scope->keeper);
}

bool footprint_is_wanted(const capture_scope *scope) { return to_add_to(scope); }

weft_status footprint_add_with_held(const capture_scope *scope, const weft_array *array, unsigned kinds,
                                    unsigned held_kinds) {
    footprint *f = to_add_to(scope);
    if (!f) return WEFT_OK;
    pthread_mutex_lock(&f->lock);
    weft_status status = add_array(scope->keeper, array, kinds, held_kinds);
    pthread_mutex_unlock(&f->lock);
    return status;
}

weft_status footprint_add(const capture_scope *scope, const weft_array *array, unsigned kinds) {
    return footprint_add_with_held(scope, array, kinds, 0);
}

weft_status footprint_add_object(const capture_scope *scope, object_access access) {
    footprint *f = to_add_to(scope);
    if (!f) return WEFT_OK;
    pthread_mutex_lock(&f->lock);
    weft_status status = add_object_access(f, access);
    pthread_mutex_unlock(&f->lock);
    return status;
}

weft_status footprint_add_child(const capture_scope *scope, const footprint *child) {
    footprint *f = to_add_to(scope);
    if (!f || !child) return WEFT_OK;
    pthread_mutex_lock(&f->lock);
    weft_status status = add_child(f, child);
    pthread_mutex_unlock(&f->lock);
    return status;
}

// Between devices, only a GPU can capture the copy.
weft_status footprint_add_write(const weft_array *dest, const weft_array *source) {
    if (!footprint_count) return WEFT_OK;
    weft_device *to = dest->info.device, *from = source ? source->info.device : to;
    capture_scope scope = {0};
    if (to == from || device_has_streams(to)) WEFT_TRY(queue_find_scope(to, &scope));
    if (to != from && device_has_streams(from) && !scope.keeper) WEFT_TRY(queue_find_scope(from, &scope));
    WEFT_TRY(footprint_add(&scope, source, ACCESS_INPUT));
    return footprint_add(&scope, dest, source ? ACCESS_OUTPUT : ACCESS_CONSTANT);
}

// ---- When the graph is launched

uint64_t footprint_number(const footprint *f) { return f->number; }
uint64_t footprint_tape(const footprint *f) { return f->is_off_tape ? 0 : f->tape_number; }

void footprint_count_writes(const footprint *f) {
    buffer *b;
    for (size_t i = 0; (b = pointer_map_next(&f->written, &i));) buffer_count_write(b);
    for (size_t i = 0; f->tape_number && (b = pointer_map_next(&f->buffers, &i));)
        atomic_store_explicit(&b->count_at_replay, b->write_count, memory_order_relaxed);
}

typedef struct visit_context {
    access_visitor *visit;
    void *context;
    unsigned kinds;
} visit_context;

static weft_status visit_inner(void *context, weft_array *array) {
    const visit_context *v = context;
    return v->visit(v->context, array, v->kinds);
}

static weft_status visit_array(const array_access *a, visit_context v) {
    weft_array *array;
    WEFT_TRY(array_in_buffer(a->values.buffer, a->type, &a->values.view, &array));
    weft_status status =
        a->grad.buffer ? array_in_buffer(a->grad.buffer, a->type, &a->grad.view, &array->grad) : WEFT_OK;
    v.kinds = a->kinds | (a->values.buffer->has_had_grad && !a->had_grad ? ACCESS_LATE_GRADIENT : 0);
    if (status == WEFT_OK) status = visit_inner(&v, array);
    v.kinds = a->held_kinds;
    if (status == WEFT_OK && v.kinds) status = held_visit(array, visit_inner, &v);
    weft_array_release(array);
    return status;
}

weft_status footprint_visit_arrays(const footprint *f, access_visitor *visit, void *context) {
    visit_context v = {visit, context};
    for (region_node *n = NULL; (n = regions_next(&f->arrays, n));) WEFT_TRY(visit_array(access_at(n), v));
    return WEFT_OK;
}

weft_status footprint_visit_objects(const footprint *f, weft_status (*visit)(void *, const object_access *),
                                    void *context) {
    const object_access *a;
    for (size_t i = 0; (a = pointer_map_next(&f->objects, &i));) {
        for (; a; a = a->next) WEFT_TRY(visit(context, a));
    }
    return WEFT_OK;
}
