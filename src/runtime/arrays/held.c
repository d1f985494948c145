// Arrays that are described inside the elements of a struct array. Its memory keeps them alive.
//
// After a copy or fill, a *sweep* reads the memory, and lets go of the arrays that no word of it points into.
// So it does not matter how elements came to be where they are. Memory is *pinned*, and keeps all that it has
// ever held, once its elements may reach other memory unseen, or come back unseen: by a kernel or a graph.
#include "runtime/arrays/held.h"
#include "base/hash.h"
#include "base/pointer_map.h"

#include <pthread.h>

typedef struct held_array {
    region_node node; // in `all_held`
    weft_array *array;
    bool is_permanent; // by weft_array_hold, whose caller may store its description at any later time
} held_array;

typedef struct holdings {
    held_array **items;
    size_t count, capacity;
    pointer_map by_hash; // of the array
    bool is_pinned;
    const void *kernel_thread; // that launches the kernels which write it: NULL, one thread, or ANY_THREAD
    uint64_t version;          // changes with each write, so a sweep can tell that one has crossed it
    size_t unswept_bytes;      // written or newly held; a sweep waits until they pay for it
    bool was_written;          // by a copy or fill; the first replaces nothing
    bool has_news;             // since the last sweep, it has got arrays in addition to earlier ones
} holdings;

// Copies between struct arrays are rare enough to share one lock.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static region_index all_held; // by the address of the first element
static _Thread_local char this_thread;
#define ANY_THREAD ((const void *)&lock)

void held_free(holdings *h) {
    if (!h) return;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < h->count; i++) regions_remove(&all_held, &h->items[i]->node);
    pthread_mutex_unlock(&lock);
    for (size_t i = 0; i < h->count; i++) {
        weft_array_release(h->items[i]->array);
        free(h->items[i]);
    }
    pointer_map_clear(&h->by_hash, NULL);
    free(h->items);
    free(h);
}

// ---- Adding. These need the lock.

static weft_status holdings_of(buffer *memory, holdings **out) {
    if (!memory->held) memory->held = calloc(1, sizeof(holdings));
    *out = memory->held;
    return *out ? WEFT_OK : OUT_OF_MEMORY();
}

static weft_status pin(const weft_array *array) {
    holdings *h;
    if (!array->info.type->array_count && !array->buffer->held) return WEFT_OK;
    WEFT_TRY(holdings_of(array->buffer, &h));
    for (size_t i = 0; !h->is_pinned && i < h->count; i++) WEFT_TRY(pin(h->items[i]->array));
    h->is_pinned = true;
    return WEFT_OK;
}

static bool leads_to(const buffer *from, const buffer *to) {
    const holdings *h = from->held;
    for (size_t i = 0; from != to && h && i < h->count; i++) {
        if (leads_to(h->items[i]->array->buffer, to)) return true;
    }
    return from == to;
}

// Empty arrays have no memory to tell them apart.
static const buffer *memory_of(const weft_array *array) { return array->info.size ? array->buffer : NULL; }

static bool is_alike(const weft_array *a, const weft_array *b) {
    if (!a || !b) return a == b;
    return memory_of(a) == memory_of(b) && a->info.type == b->info.type && views_equal(&a->view, &b->view) &&
           is_alike(a->grad, b->grad);
}

static uintptr_t key_of(const weft_array *array) {
    uint64_t hash = hash_mix(hash_mix(0, (uintptr_t)memory_of(array)), (uintptr_t)array->view.data);
    for (int d = 0; d < array->view.ndim; d++)
        hash =
            hash_mix(hash_mix(hash, (uint64_t)array->view.shape[d]), (uint64_t)array->view.strides_bytes[d]);
    return hash_mix(hash_mix(hash, (uintptr_t)array->info.type), array->grad ? array->grad->low : 0);
}

// A type cannot contain itself, but views as other types could still close a circle.
static weft_status add(buffer *memory, weft_array *array, bool is_permanent) {
    holdings *h;
    WEFT_TRY(holdings_of(memory, &h));
    h->version++;
    held_array *item = pointer_map_get(&h->by_hash, key_of(array));
    if (item && is_alike(item->array, array)) {
        item->is_permanent |= is_permanent;
        return WEFT_OK;
    }
    if (leads_to(array->buffer, memory))
        return FAIL(WEFT_MISMATCH, "the structs of an array cannot describe arrays in their own memory");
    if (h->is_pinned) WEFT_TRY(pin(array));
    if (h->count == h->capacity) {
        held_array **grown = realloc(h->items, (2 * h->capacity + 1) * sizeof(held_array *));
        if (!grown) return OUT_OF_MEMORY();
        h->items = grown;
        h->capacity = 2 * h->capacity + 1;
    }
    item = malloc(sizeof *item);
    if (!item) return OUT_OF_MEMORY();
    *item = (held_array){.array = weft_array_retain(array), .is_permanent = is_permanent};
    regions_add(&all_held, &item->node, region_at((uintptr_t)array->view.data));
    h->items[h->count++] = item;
    h->unswept_bytes += array->extent_bytes;
    return pointer_map_set(&h->by_hash, key_of(array), item);
}

static size_t count_held(const buffer *memory) { return memory->held ? memory->held->count : 0; }

static weft_status inherit(const weft_array *dest, const weft_array *source) {
    if (dest->buffer == source->buffer || !count_held(source->buffer)) return WEFT_OK;
    if (dest->info.type != source->info.type) return pin(source);
    size_t before = count_held(dest->buffer);
    const holdings *from = source->buffer->held;
    for (size_t i = 0; i < from->count; i++)
        WEFT_TRY(add(dest->buffer, from->items[i]->array, from->items[i]->is_permanent));
    dest->buffer->held->has_news |= before && count_held(dest->buffer) > before;
    return WEFT_OK;
}

// ---- Holding

static bool can_contain(const weft_type *outer, const weft_type *element) {
    if (outer->kind == WEFT_TYPE_ARRAY) return outer->element == element;
    for (int i = 0; outer->array_count && i < outer->field_count; i++) {
        if (can_contain(outer->fields[i].type, element)) return true;
    }
    return false;
}

static weft_status hold(weft_array *array, weft_array *const *inner, size_t inner_count, bool is_permanent) {
    for (size_t i = 0; i < inner_count; i++) {
        if (!inner[i] || can_contain(array->info.type, inner[i]->info.type)) continue;
        return FAIL(WEFT_MISMATCH, "%s has no field for an array of %s", array->info.type->name,
                    inner[i]->info.type->name);
    }
    weft_status status = WEFT_OK;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < inner_count && status == WEFT_OK; i++) {
        if (inner[i]) status = add(array->buffer, inner[i], is_permanent);
    }
    pthread_mutex_unlock(&lock);
    return status;
}

weft_status weft_array_hold(weft_array *array, weft_array *const *inner, size_t inner_count) {
    REQUIRE(array);
    REQUIRE(inner || !inner_count);
    return hold(array, inner, inner_count, true);
}

weft_status weft_array_hold_stored(weft_array *array, weft_array *const *inner, size_t inner_count) {
    REQUIRE(array);
    REQUIRE(inner || !inner_count);
    return hold(array, inner, inner_count, false);
}

weft_status held_inherit(const weft_array *dest, const weft_array *source) {
    if (!source->info.type->array_count) return WEFT_OK;
    bool is_replayed = is_captured(dest->info.device) || is_captured(source->info.device);
    pthread_mutex_lock(&lock);
    weft_status status = inherit(dest, source);
    if (status == WEFT_OK && is_replayed) status = pin(source);
    if (status == WEFT_OK && is_replayed) status = pin(dest);
    pthread_mutex_unlock(&lock);
    return status;
}

// ---- Kernels that move elements

weft_status held_note_store(const weft_array *dest, bool runs_now) {
    const void *thread = runs_now ? &this_thread : ANY_THREAD;
    holdings *h;
    pthread_mutex_lock(&lock);
    weft_status status = holdings_of(dest->buffer, &h);
    if (status == WEFT_OK) {
        h->kernel_thread = !h->kernel_thread || h->kernel_thread == thread ? thread : ANY_THREAD;
        h->version++;
    }
    pthread_mutex_unlock(&lock);
    return status;
}

weft_status held_pin(const weft_array *array) {
    pthread_mutex_lock(&lock);
    weft_status status = pin(array);
    pthread_mutex_unlock(&lock);
    return status;
}

// ---- Sweeping

static int by_value(const void *a, const void *b) {
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

// The sorted words of some memory, without those that are zero.
typedef struct word_set {
    uint64_t *words;
    size_t count;
} word_set;

// Other streams may still be writing it.
static weft_status read_words(buffer *memory, word_set *out) {
    size_t count = memory->size_bytes / sizeof(uint64_t), size_bytes = count * sizeof(uint64_t);
    bool is_shared = memory->has_unordered_uses || memory->kind == WEFT_MEMORY_PINNED;
    if (is_shared && !memory_manager(memory->device, memory->kind)->try_await_uses(memory->device))
        return FAIL(WEFT_MISMATCH, "cannot wait for the work on an array while a capture is open");
    out->words = malloc(size_bytes + 1);
    if (!out->words) return OUT_OF_MEMORY();
    view bytes = view_of_bytes((char *)memory->low, size_bytes);
    weft_array *whole;
    WEFT_TRY(array_in_buffer(memory, weft_type_scalar(WEFT_UINT8), &bytes, &whole));
    ON_STREAM(NULL);
    weft_status status = weft_array_read(whole, out->words, size_bytes);
    weft_array_release(whole);
    WEFT_TRY(status);
    for (size_t i = 0; i < count; i++) {
        if (out->words[i]) out->words[out->count++] = out->words[i];
    }
    qsort(out->words, out->count, sizeof(uint64_t), by_value);
    return WEFT_OK;
}

// A kernel may have stored a slice of the array, or its gradient. An empty array has no address to look for.
static bool is_pointed_into(const word_set *set, const weft_array *array) {
    size_t low = 0, high = set->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (set->words[middle] < array->low)
            low = middle + 1;
        else
            high = middle;
    }
    if (!array->info.size || (low < set->count && set->words[low] < array->low + array->extent_bytes))
        return true;
    return array->grad && is_pointed_into(set, array->grad);
}

// Needs the lock. Moves the arrays that are no longer needed into `*out_dropped`.
static weft_status drop_unused(holdings *h, const word_set *set, holdings **out_dropped) {
    holdings *dropped = *out_dropped = calloc(1, sizeof *dropped);
    if (dropped) dropped->items = malloc(h->count * sizeof(held_array *));
    if (!dropped || !dropped->items) return OUT_OF_MEMORY();
    size_t kept = 0;
    for (size_t i = 0; i < h->count; i++) {
        if (h->items[i]->is_permanent || is_pointed_into(set, h->items[i]->array))
            h->items[kept++] = h->items[i];
        else
            dropped->items[dropped->count++] = h->items[i];
    }
    h->count = kept;
    h->unswept_bytes = 0;
    h->has_news = false;
    pointer_map_clear(&h->by_hash, NULL);
    for (size_t i = 0; i < kept; i++)
        WEFT_TRY(pointer_map_set(&h->by_hash, key_of(h->items[i]->array), h->items[i]));
    return WEFT_OK;
}

// A sweep that fails lets go of nothing, and a later write tries again.
static void sweep(buffer *memory, uint64_t version) {
    word_set set = {0};
    holdings *dropped = NULL;
    if (read_words(memory, &set) == WEFT_OK) {
        pthread_mutex_lock(&lock);
        holdings *h = memory->held;
        if (h->version == version && !h->is_pinned && h->count) drop_unused(h, &set, &dropped);
        pthread_mutex_unlock(&lock);
    }
    free(set.words);
    held_free(dropped);
}

// Needs the lock. A kernel that runs meanwhile could move an element past the sweep, unless it would also
// race with the write. A copy on a GPU that brings no new arrays is not worth waiting for.
static bool is_sweep_due(const holdings *h, const weft_array *dest, const weft_array *source, bool is_whole) {
    size_t size_bytes = dest->buffer->size_bytes;
    bool is_alone = !h->kernel_thread || h->kernel_thread == &this_thread || is_whole;
    bool is_wanted = h->has_news || !source || (h->was_written && device_is_host(source->info.device));
    return h->count && !h->is_pinned && is_alone && is_wanted && h->unswept_bytes >= size_bytes &&
           h->unswept_bytes >= h->count * sizeof(uint64_t);
}

// It inherits again, since another thread's sweep may have come between the first time and the write.
weft_status held_after_write(const weft_array *dest, const weft_array *source, size_t written_bytes,
                             bool is_whole) {
    if (!dest->info.type->array_count) return WEFT_OK;
    if (source) WEFT_TRY(held_inherit(dest, source));
    bool is_replayed = is_captured(dest->info.device);
    pthread_mutex_lock(&lock);
    weft_status status = is_replayed ? pin(dest) : WEFT_OK;
    holdings *h = dest->buffer->held;
    uint64_t version = 0;
    if (h) {
        h->version++;
        h->unswept_bytes += written_bytes;
        if (!is_replayed && is_sweep_due(h, dest, source, is_whole)) version = h->version;
        h->was_written = true;
    }
    pthread_mutex_unlock(&lock);
    if (version) sweep(dest->buffer, version);
    return status;
}

// ---- Elements that were given as plain bytes

// Needs the lock.
static weft_status adopt(const weft_array *array, uintptr_t address) {
    region place = region_at(address);
    for (region_node *n = NULL; (n = regions_next_alike(&all_held, &place, n));) {
        weft_array *inner = OWNER_OF(n, held_array, node)->array;
        if (can_contain(array->info.type, inner->info.type) && !leads_to(inner->buffer, array->buffer))
            WEFT_TRY(add(array->buffer, inner, false));
    }
    return WEFT_OK;
}

weft_status weft_array_find_stored(weft_array *array) {
    REQUIRE(array);
    if (!array->info.type->array_count || !array->info.size) return WEFT_OK;
    word_set set = {0};
    weft_status status = read_words(array->buffer, &set);
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < set.count && status == WEFT_OK; i++) {
        if (!i || set.words[i] != set.words[i - 1]) status = adopt(array, set.words[i]);
    }
    pthread_mutex_unlock(&lock);
    free(set.words);
    return status;
}

// ---- Listing

weft_array *weft_array_held(const weft_array *array, size_t index) {
    pthread_mutex_lock(&lock);
    weft_array *held =
        array && index < count_held(array->buffer) ? array->buffer->held->items[index]->array : NULL;
    pthread_mutex_unlock(&lock);
    return held;
}

weft_status weft_array_list_held(const weft_array *array, weft_array ***out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(array);
    pthread_mutex_lock(&lock);
    size_t count = count_held(array->buffer);
    weft_array **held = *out = calloc(count + 1, sizeof(weft_array *));
    for (size_t i = 0; held && i < count; i++)
        held[i] = weft_array_retain(array->buffer->held->items[i]->array);
    pthread_mutex_unlock(&lock);
    return held ? WEFT_OK : OUT_OF_MEMORY();
}

weft_status held_visit(const weft_array *array, weft_status (*visit)(void *, weft_array *), void *context) {
    if (!array || !array->info.type->array_count) return WEFT_OK;
    weft_array **held;
    WEFT_TRY(weft_array_list_held(array, &held));
    weft_status status = WEFT_OK;
    for (size_t i = 0; held[i]; i++) {
        if (status == WEFT_OK) status = visit(context, held[i]);
        if (status == WEFT_OK) status = held_visit(held[i], visit, context);
        weft_array_release(held[i]);
    }
    free(held);
    return status;
}
