#include "backend/keeper.h"

#include "base/hash.h"

#include <pthread.h>

typedef struct kept {
    void *object;
    const kept_kind *kind;
    bool is_used;
} kept;

// An open-addressed table, at most half full. Streams that have forked may add to it from several threads.
struct keeper {
    pthread_mutex_t lock;
    kept *table;
    size_t count, capacity;
    _Atomic(void *) attachment;
    void (*release_attachment)(void *attachment);
};

weft_status keeper_create(keeper **out) {
    *out = malloc(sizeof **out);
    if (!*out) return OUT_OF_MEMORY();
    **out = (keeper){PTHREAD_MUTEX_INITIALIZER};
    return WEFT_OK;
}

void keeper_free(keeper *k) {
    if (!k) return;
    if (k->attachment) k->release_attachment(k->attachment);
    for (size_t i = 0; i < k->capacity; i++) {
        if (k->table[i].object) k->table[i].kind->release(k->table[i].object);
    }
    pthread_mutex_destroy(&k->lock);
    free(k->table);
    free(k);
}

static kept *place_of(kept *table, size_t capacity, const void *object) {
    size_t i = hash_mix(0, (uintptr_t)object) % capacity;
    while (table[i].object && table[i].object != object) i = (i + 1) % capacity;
    return &table[i];
}

static weft_status add(keeper *k, kept item) {
    if (2 * k->count >= k->capacity) {
        size_t capacity = 2 * k->capacity + 31;
        kept *table = calloc(capacity, sizeof *table);
        if (!table) return OUT_OF_MEMORY();
        for (size_t i = 0; i < k->capacity; i++) {
            if (k->table[i].object) *place_of(table, capacity, k->table[i].object) = k->table[i];
        }
        free(k->table);
        k->table = table;
        k->capacity = capacity;
    }
    kept *place = place_of(k->table, k->capacity, item.object);
    place->is_used |= item.is_used;
    if (place->object) return WEFT_OK;
    refcount_retain(item.object);
    *place = item;
    k->count++;
    return WEFT_OK;
}

static weft_status lock_and_add(keeper *k, kept item) {
    pthread_mutex_lock(&k->lock);
    weft_status status = add(k, item);
    pthread_mutex_unlock(&k->lock);
    return status;
}

weft_status keeper_add(keeper *k, const kept_kind *kind, void *object) {
    return lock_and_add(k, (kept){object, kind, .is_used = true});
}

weft_status keeper_add_unused(keeper *k, const kept_kind *kind, void *object) {
    return lock_and_add(k, (kept){object, kind});
}

bool keeper_has(keeper *k, const void *object) {
    pthread_mutex_lock(&k->lock);
    bool has = k->capacity && place_of(k->table, k->capacity, object)->is_used;
    pthread_mutex_unlock(&k->lock);
    return has;
}

void *keeper_find(keeper *k, const kept_kind *kind, bool (*visit)(void *context, void *object),
                  void *context) {
    void *found = NULL;
    pthread_mutex_lock(&k->lock);
    for (size_t i = 0; i < k->capacity && !found; i++) {
        if (k->table[i].kind == kind && visit(context, k->table[i].object)) found = k->table[i].object;
    }
    pthread_mutex_unlock(&k->lock);
    return found;
}

void keeper_attach(keeper *k, void *attachment, void (*release)(void *attachment)) {
    k->release_attachment = release;
    k->attachment = attachment;
}

void *keeper_attachment(keeper *k) { return k->attachment; }
