#include "runtime/footprint.h"

#include "base/hash.h"
#include "base/pointer_map.h"
#include "runtime/object.h"
#include "runtime/regions.h"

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

// Of the object with an id, or where the id comes from an array, of all that fit a tag.
typedef struct object_access {
    weft_device *device;
    uint64_t id, tag;
    unsigned kinds;
    struct object_access *next; // with the same key
} object_access;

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
    uint64_t number = tape_note_capture();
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

// What the launch does with memory that it reaches through structs and ids.
static unsigned indirect_kinds(const weft_command *launch) {
    return ACCESS_INPUT | (launch->job.facts->writes_unknown ? ACCESS_OUTPUT : 0);
}

static unsigned argument_kinds(const weft_command *launch, int slot, uint64_t sources) {
    const kernel_facts *facts = launch->job.facts;
    const memory_facts *memory = &facts->memories[2 * (size_t)slot];
    bool has_hidden_sources = facts->reads_unknown || facts->object_use_count || facts->has_rules;
    bool has_hidden_results = facts->writes_unknown || facts->has_rules;
    unsigned kinds = 0;
    if (memory->read) kinds |= ACCESS_READS;
    if (memory->read && (has_hidden_results || sources & slot_bit(slot))) kinds |= ACCESS_FEEDS;
    if (!memory->first_write) return kinds;
    if (!memory->only_sums) kinds |= ACCESS_REPLACES;
    if (memory->sources || has_hidden_sources) kinds |= ACCESS_DERIVES;
    return kinds | ACCESS_WRITES;
}

static weft_status add_launch(keeper *k, const weft_command *launch) {
    const kernel_facts *facts = launch->job.facts;
    int slot_count = launch->kernel->signature->slots.count;
    bool is_constant = launch->skip_tape || launch->kernel->options.disable_backward;
    unsigned possible = is_constant ? ACCESS_READS | ACCESS_WRITES : ACCESS_INPUT | ACCESS_OUTPUT;
    unsigned indirect = indirect_kinds(launch) & possible;
    uint64_t sources = 0;
    for (int slot = 0; slot < slot_count; slot++) sources |= facts->memories[2 * (size_t)slot].sources;
    for (int slot = 0; slot < slot_count; slot++) {
        WEFT_TRY(add_array(k, launch->arrays[2 * (size_t)slot],
                           argument_kinds(launch, slot, sources) & possible,
                           facts->reads_unknown || facts->writes_unknown ? indirect : 0));
    }
    for (uint32_t i = 0; i < facts->object_use_count; i++) {
        const object_use *use = &facts->object_uses[i];
        object_access a = {launch->device, .kinds = indirect};
        if (use->offset_bytes)
            memcpy(&a.id, launch->job.arguments + use->offset_bytes, sizeof a.id);
        else
            a.tag = use->tag;
        WEFT_TRY(add_object_access(footprint_of(k), a));
    }
    return WEFT_OK;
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

weft_status footprint_add(const capture_scope *scope, const weft_array *array, unsigned kinds) {
    footprint *f = to_add_to(scope);
    if (!f) return WEFT_OK;
    pthread_mutex_lock(&f->lock);
    weft_status status = add_array(scope->keeper, array, kinds, 0);
    pthread_mutex_unlock(&f->lock);
    return status;
}

weft_status footprint_add_launch(const capture_scope *scope, const weft_command *launch) {
    footprint *f = to_add_to(scope);
    if (!f || launch->job.adjoint || launch->job.tangent) return WEFT_OK;
    pthread_mutex_lock(&f->lock);
    weft_status status = add_launch(scope->keeper, launch);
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
    if (to == from || to->info.is_cuda) WEFT_TRY(queue_find_scope(to, &scope));
    if (to != from && from->info.is_cuda && !scope.keeper) WEFT_TRY(queue_find_scope(from, &scope));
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

// No kernel writes a descriptor.
static weft_status visit_object(void *context, object *o) {
    const visit_context *v = context;
    weft_array *memories[OBJECT_MEMORIES];
    object_memories(o, memories);
    weft_status status = v->visit(v->context, memories[0], ACCESS_READS);
    for (int i = 1; i <= OBJECT_ARRAYS && status == WEFT_OK; i++) {
        if (memories[i]) status = visit_inner(context, memories[i]);
    }
    for (int i = 0; i < OBJECT_MEMORIES; i++) weft_array_release(memories[i]);
    return status;
}

static weft_status visit_objects(const object_access *a, visit_context v) {
    v.kinds = a->kinds;
    if (a->tag) return objects_visit(a->device, a->tag, visit_object, &v);
    const object_kind *former;
    object *o = a->id ? object_find(a->id, &former) : NULL;
    weft_status status = o ? visit_object(&v, o) : WEFT_OK;
    object_release(o);
    return status;
}

weft_status footprint_visit(const footprint *f, access_visitor *visit, void *context) {
    visit_context v = {visit, context};
    for (region_node *n = NULL; (n = regions_next(&f->arrays, n));) WEFT_TRY(visit_array(access_at(n), v));
    const object_access *a;
    for (size_t i = 0; (a = pointer_map_next(&f->objects, &i));) {
        for (; a; a = a->next) WEFT_TRY(visit_objects(a, v));
    }
    return WEFT_OK;
}
