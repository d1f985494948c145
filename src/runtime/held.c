// Arrays that are described inside the elements of a struct array. Its memory keeps them alive.
#include "runtime/runtime.h"

#include <pthread.h>

// Copies between struct arrays are rare enough to share one lock.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static bool can_contain(const weft_type *outer, const weft_type *element) {
    if (outer->kind == WEFT_TYPE_ARRAY) return outer->element == element;
    for (int i = 0; outer->array_count && i < outer->field_count; i++) {
        if (can_contain(outer->fields[i].type, element)) return true;
    }
    return false;
}

static int by_address(const void *a, const void *b) {
    uintptr_t x = *(const uintptr_t *)a, y = *(const uintptr_t *)b;
    return (x > y) - (x < y);
}

static bool leads_to(const buffer *from, const buffer *to) {
    for (size_t i = 0; from != to && i < from->held_count; i++) {
        if (leads_to(from->held[i]->buffer, to)) return true;
    }
    return from == to;
}

// Merges `arrays` into the sorted list of `memory`. A type cannot contain itself, but views as other types
// could still close a circle.
static weft_status merge(buffer *memory, weft_array *const *arrays, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (arrays[i] && leads_to(arrays[i]->buffer, memory))
            return FAIL(WEFT_MISMATCH, "the structs of an array cannot describe arrays in their own memory");
    }
    weft_array **held = realloc(memory->held, (memory->held_count + count + 1) * sizeof(weft_array *));
    if (!held) return OUT_OF_MEMORY();
    size_t total = memory->held_count, kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (arrays[i]) held[total++] = weft_array_retain(arrays[i]);
    }
    qsort(held, total, sizeof(weft_array *), by_address);
    for (size_t i = 0; i < total; i++) {
        if (kept && held[kept - 1] == held[i])
            refcount_release(&held[i]->references); // not the last
        else
            held[kept++] = held[i];
    }
    memory->held = held;
    memory->held_count = kept;
    return WEFT_OK;
}

weft_status weft_array_hold(weft_array *array, weft_array *const *inner, size_t inner_count) {
    REQUIRE(array);
    REQUIRE(inner || !inner_count);
    for (size_t i = 0; i < inner_count; i++) {
        if (!inner[i] || can_contain(array->info.type, inner[i]->info.type)) continue;
        return FAIL(WEFT_MISMATCH, "%s has no field for an array of %s", array->info.type->name,
                    inner[i]->info.type->name);
    }
    pthread_mutex_lock(&lock);
    weft_status status = merge(array->buffer, inner, inner_count);
    pthread_mutex_unlock(&lock);
    return status;
}

weft_array *weft_array_held(const weft_array *array, size_t index) {
    pthread_mutex_lock(&lock);
    weft_array *held = array && index < array->buffer->held_count ? array->buffer->held[index] : NULL;
    pthread_mutex_unlock(&lock);
    return held;
}

weft_status held_inherit(const weft_array *dest, const weft_array *source) {
    if (!source->info.type->array_count || dest->info.type != source->info.type ||
        dest->buffer == source->buffer)
        return WEFT_OK;
    pthread_mutex_lock(&lock);
    weft_status status = merge(dest->buffer, source->buffer->held, source->buffer->held_count);
    pthread_mutex_unlock(&lock);
    return status;
}

// The list only grows, so what is on a copy of it stays alive.
weft_status held_visit(const weft_array *array, weft_status (*visit)(void *, weft_array *), void *context) {
    if (!array || !array->info.type->array_count) return WEFT_OK;
    pthread_mutex_lock(&lock);
    size_t count = array->buffer->held_count;
    weft_array **held = calloc(count + 1, sizeof(weft_array *));
    if (held && count) memcpy(held, array->buffer->held, count * sizeof(weft_array *));
    pthread_mutex_unlock(&lock);
    if (!held) return OUT_OF_MEMORY();
    weft_status status = WEFT_OK;
    for (size_t i = 0; i < count && status == WEFT_OK; i++) {
        status = visit(context, held[i]);
        if (status == WEFT_OK) status = held_visit(held[i], visit, context);
    }
    free(held);
    return status;
}
