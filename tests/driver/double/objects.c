// Handles, which are never freed so that a stale one is recognized, and lists of them.
#include "double.h"

static struct object *all_objects;

void *new_object(object_kind kind, size_t size_bytes) {
    struct object *o = calloc(1, size_bytes);
    if (!o) misuse("out of host memory");
    *o = (struct object){all_objects, kind};
    double_controls.made[kind]++;
    double_controls.live[kind]++;
    return all_objects = o;
}

void *live_object(void *handle, object_kind kind) {
    const struct object *o = handle;
    if (!o || o->kind != kind) misuse("a handle is of the wrong kind");
    if (o->is_dead) misuse("a handle is used after it was destroyed");
    return handle;
}

void end_object(void *handle, object_kind kind) {
    ((struct object *)live_object(handle, kind))->is_dead = true;
    double_controls.live[kind]--;
}

// There is room up to the next power of two.
void list_add(list *l, void *item) {
    if (!(l->count & (l->count - 1))) {
        void **items = realloc(l->items, (l->count ? 2 * l->count : 1) * sizeof *items);
        if (!items) misuse("out of host memory");
        l->items = items;
    }
    l->items[l->count++] = item;
}

void list_extend(list *l, void *const *items, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (!list_has(l, items[i])) list_add(l, items[i]);
    }
}

bool list_has(const list *l, const void *item) {
    for (size_t i = 0; i < l->count; i++) {
        if (l->items[i] == item) return true;
    }
    return false;
}

void list_remove(list *l, const void *item) {
    size_t kept = 0;
    for (size_t i = 0; i < l->count; i++) {
        if (l->items[i] != item) l->items[kept++] = l->items[i];
    }
    l->count = kept;
}

void list_clear(list *l) {
    free(l->items);
    *l = (list){0};
}
